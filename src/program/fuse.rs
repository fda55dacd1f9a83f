//! Deciding which nodes share a kernel.
//!
//! Nodes join the open group in the order in which they were recorded, until one needs a value
//! that other workgroups would still be computing. Scalars wait for their first use. A group
//! stores only what later groups read, with one dispatch for each size of stored value.

use std::collections::BTreeSet;

use super::lowering::in_heap;
use crate::graph::{Id, Layout, Node, Op, Shape};

pub enum Unit {
    Fused(Sweep),
    Alone(Id),
}

/// One dispatch of fused pointwise work.
#[derive(Clone)]
pub struct Sweep {
    /// The positions that it visits.
    pub domain: Shape,
    pub quads: bool,
    /// A convolution or the end of an FFT, whose kernel hands each value to the pointwise work.
    pub head: Option<Id>,
    /// The start of an FFT, which takes each value from it.
    pub tail: Option<Id>,
    /// The nodes that it may compute rather than load.
    pub members: BTreeSet<Id>,
    /// The nodes that it stores.
    pub results: Vec<Id>,
}

pub fn schedule(nodes: &[Node], bindings: u32) -> Vec<Unit> {
    let order = order(nodes);
    let mut readers = vec![Vec::new(); nodes.len()];
    for &id in &order {
        nodes[id].inputs.iter().for_each(|&input| readers[input].push(id));
    }
    let mut fuser =
        Fuser { nodes, readers, bindings: bindings as usize, open: Vec::new(), units: Vec::new() };
    for id in order {
        if fuser.must_wait(id) {
            fuser.close();
        }
        match role(nodes, id) {
            Role::Given => {}
            Role::Alone | Role::Mark => fuser.units.push(Unit::Alone(id)),
            Role::Head | Role::Pointwise | Role::Sink => fuser.open.push(id),
        }
    }
    fuser.close();
    fuser.units
}

#[derive(PartialEq)]
enum Role {
    /// Needs no kernel.
    Given,
    Head,
    Pointwise,
    /// Pointwise, but its value is whole only in memory.
    Sink,
    /// Has kernels of its own.
    Alone,
    /// Orders the work.
    Mark,
}

fn role(nodes: &[Node], id: Id) -> Role {
    match nodes[id].op {
        Op::Imaginary if role(nodes, id - 1) == Role::Head => Role::Pointwise,
        Op::Input | Op::Constant(_) | Op::State(_) | Op::Literal(_) | Op::Variable => Role::Given,
        Op::Alias { .. } | Op::Imaginary => Role::Given,
        Op::Convolution { .. } | Op::InverseRows | Op::ForwardColumns(_) => Role::Head,
        Op::Map(_) | Op::View(_) | Op::Index { .. } | Op::Random { .. } => Role::Pointwise,
        Op::Gather | Op::Total | Op::Unpack { .. } | Op::Resident => Role::Pointwise,
        Op::Partials { .. } | Op::Pack { .. } | Op::Output | Op::Assign(_) => Role::Sink,
        Op::ForwardRows | Op::InverseColumns { .. } => Role::Sink,
        Op::FilterColumns { .. } | Op::FilterGradient { .. } => Role::Alone,
        Op::FilterSlices { .. } | Op::ForwardSlices => Role::Alone,
        Op::Median | Op::Greatest | Op::Product { .. } => Role::Alone,
        Op::BarrierMap | Op::BarrierCells | Op::StencilAdjoint(_) | Op::StencilGradient(_) => Role::Alone,
        Op::Fence | Op::LoopStart | Op::LoopEnd { .. } => Role::Mark,
    }
}

fn has_effect(nodes: &[Node], id: Id) -> bool {
    matches!(nodes[id].op, Op::Output | Op::Assign(_)) || role(nodes, id) == Role::Mark
}

fn is_tail(node: &Node) -> bool {
    matches!(node.op, Op::ForwardRows | Op::InverseColumns { .. })
}

/// Whether one pass of an FFT can be both, and so work in place.
fn share_a_pass(head: &Node, tail: &Node) -> bool {
    matches!(
        (&head.op, &tail.op),
        (Op::InverseRows, Op::ForwardRows) | (Op::ForwardColumns(_), Op::InverseColumns { .. })
    )
}

/// The nodes that matter to an output, as recorded, but with each scalar just before its use.
fn order(nodes: &[Node]) -> Vec<Id> {
    fn place(nodes: &[Node], id: Id, placed: &mut [bool], order: &mut Vec<Id>) {
        if !std::mem::replace(&mut placed[id], true) {
            nodes[id].inputs.iter().for_each(|&input| place(nodes, input, placed, order));
            order.push(id);
        }
    }
    let mut live: Vec<bool> = (0..nodes.len()).map(|id| has_effect(nodes, id)).collect();
    for id in (0..nodes.len()).rev() {
        // A fence waits only for what is needed anyway.
        if live[id] && !matches!(nodes[id].op, Op::Fence) {
            nodes[id].inputs.iter().for_each(|&input| live[input] = true);
        }
    }
    let (mut placed, mut order) = (Vec::from_iter(live.iter().map(|live| !live)), Vec::new());
    for (id, node) in nodes.iter().enumerate() {
        if !(node.is_scalar() && role(nodes, id) == Role::Pointwise) {
            place(nodes, id, &mut placed, &mut order);
        }
    }
    order
}

struct Fuser<'a> {
    nodes: &'a [Node],
    readers: Vec<Vec<Id>>,
    bindings: usize,
    open: Vec<Id>,
    units: Vec<Unit>,
}

impl Fuser<'_> {
    fn head(&self, group: &[Id]) -> Option<Id> {
        group.first().copied().filter(|&id| role(self.nodes, id) == Role::Head)
    }

    /// The group's head and what follows from it. These exist at one position at a time, whereas
    /// other members can be computed again at any.
    fn streamed(&self, group: &[Id]) -> BTreeSet<Id> {
        let mut streamed = BTreeSet::from_iter(self.head(group));
        for &id in group {
            if self.nodes[id].inputs.iter().any(|input| streamed.contains(input)) {
                streamed.insert(id);
            }
        }
        streamed
    }

    /// Whether the open group has to finish before this node can be computed.
    fn must_wait(&self, id: Id) -> bool {
        let node = &self.nodes[id];
        let fresh: Vec<Id> = node.inputs.iter().copied().filter(|input| self.open.contains(input)).collect();
        let head = self.head(&self.open).map(|head| &self.nodes[head]);
        let in_layer = head.is_some_and(|head| head.layout == Layout::Quads);
        match role(self.nodes, id) {
            Role::Given => !fresh.is_empty(),
            Role::Mark | Role::Head => true,
            _ if is_tail(node) && self.open.iter().any(|&other| is_tail(&self.nodes[other])) => true,
            _ if is_tail(node) && head.is_some_and(|head| !share_a_pass(head, node)) => true,
            // There a thread visits several channels, so it cannot sum them apart.
            _ if in_layer && matches!(node.op, Op::Partials { apart: true }) => true,
            // Only features can ride in a convolution.
            _ if fresh.is_empty() => in_layer && node.layout != Layout::Quads,
            Role::Alone => true,
            _ if matches!(node.op, Op::Total | Op::Unpack { .. }) => true,
            _ if matches!(node.op, Op::Gather) && fresh.contains(&node.inputs[0]) => true,
            _ if fresh.iter().any(|&input| role(self.nodes, input) == Role::Sink) => true,
            _ => head.is_some_and(|head| {
                let moves = matches!(node.op, Op::View(_) | Op::Pack { .. }) || node.shape != head.shape;
                moves && self.streamed(&self.open).iter().any(|id| fresh.contains(id))
            }),
        }
    }

    fn results(&self, group: &[Id], members: &BTreeSet<Id>) -> Vec<Id> {
        let escapes = |id: Id| self.readers[id].iter().any(|reader| !members.contains(reader));
        group.iter().copied().filter(|&id| escapes(id) || has_effect(self.nodes, id)).collect()
    }

    /// Whether one dispatch could bind every buffer that the group touches, and the heap.
    fn fits(&self, group: &[Id]) -> bool {
        let members = BTreeSet::from_iter(group.iter().copied());
        let loads = group.iter().flat_map(|&id| &self.nodes[id].inputs).filter(|id| !members.contains(id));
        let arrays = BTreeSet::from_iter(loads.copied().chain(self.results(group, &members)));
        let has = |op: fn(&Op) -> bool| group.iter().any(|&id| op(&self.nodes[id].op));
        let filters = has(|op| matches!(op, Op::Convolution { .. }));
        let in_place = self.head(group).is_some() && group.iter().any(|&id| is_tail(&self.nodes[id]));
        let buffers = arrays.into_iter().filter(|&id| !in_heap(self.nodes, id)).count();
        1 + buffers + usize::from(filters) - usize::from(in_place) <= self.bindings
    }

    fn close(&mut self) {
        while !self.open.is_empty() {
            let len = (2..=self.open.len()).rfind(|&len| self.fits(&self.open[..len])).unwrap_or(1);
            let group: Vec<Id> = self.open.drain(..len).collect();
            let sweeps = self.sweeps(&group);
            self.units.extend(sweeps.into_iter().map(Unit::Fused));
        }
    }

    fn sweeps(&self, group: &[Id]) -> Vec<Sweep> {
        let members = BTreeSet::from_iter(group.iter().copied());
        let streamed = self.streamed(group);
        let start = |id: Id, head| {
            let (domain, quads) = domain(&self.nodes[id]);
            Sweep { domain, quads, head, tail: None, members: members.clone(), results: Vec::new() }
        };
        let mut sweeps = Vec::from_iter(self.head(group).map(|id| start(id, Some(id))));
        // A transform fixes its sweep's domain, so it goes first. Scalars can ride in any.
        let is_tail = |id: Id| is_tail(&self.nodes[id]);
        let mut results = self.results(group, &members);
        results.sort_by_key(|&id| (!is_tail(id), self.nodes[id].is_scalar()));
        for id in results {
            let joins = |sweep: &mut Sweep| streamed.contains(&id) || sweep.widen_for(&self.nodes[id]);
            let index = sweeps.iter_mut().position(joins).unwrap_or_else(|| {
                sweeps.push(start(id, None));
                sweeps.len() - 1
            });
            match is_tail(id) {
                true => sweeps[index].tail = Some(id),
                false => sweeps[index].results.push(id),
            }
        }
        sweeps
    }
}

/// The positions at which a node is computed, and whether a channel there is a quad.
fn domain(node: &Node) -> (Shape, bool) {
    match (&node.op, node.layout) {
        (Op::Pack { .. }, _) => (node.shape.with_channels(1), false),
        (_, Layout::Quads) => (node.shape.with_channels(node.shape.channels.div_ceil(4)), true),
        _ => (node.shape, false),
    }
}

impl Sweep {
    /// Whether nothing comes of it.
    pub(super) fn is_idle(&self) -> bool {
        self.results.is_empty() && self.tail.is_none()
    }

    /// Makes the domain cover a node as well, if it can.
    fn widen_for(&mut self, node: &Node) -> bool {
        let (shape, quads) = domain(node);
        let same_size = (shape.height, shape.width) == (self.domain.height, self.domain.width);
        let Some(wider) = self.domain.broadcast(shape) else { return false };
        let fixed = self.head.is_some() || self.tail.is_some();
        let exact = is_tail(node);
        let joins = quads == self.quads
            && (same_size || node.is_scalar())
            && (wider == self.domain || !(fixed || node.is_scalar()))
            && (wider == shape || !exact);
        if joins {
            self.domain = wider;
        }
        joins
    }
}
