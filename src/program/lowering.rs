//! Turning a graph into a program. A back end supplies only the kernels.

use std::collections::HashMap;

use super::fuse::{self, Sweep, Unit};
use super::{Place, Program, Storage, loops};
use crate::graph::{Graph, Id, Layout, Node, Op, owner};

/// A device, as far as the choice of kernels depends on it.
pub trait Backend: Copy {
    /// What a dispatch holds.
    type Work;
    /// What its kernels share while a graph is lowered.
    type Shared: Default;

    /// The most buffers that one kernel may touch.
    fn bindings(self) -> u32;
    fn feature_format(self) -> FeatureFormat;
    /// Appends the kernels of some fused pointwise work, with its head and its tail.
    fn lower_sweep(lowering: &mut Lowering<'_, Self>, sweep: &Sweep);
    /// Appends those of an op that is never fused.
    fn lower_alone(lowering: &mut Lowering<'_, Self>, id: Id);
}

/// How a network's features are stored.
pub struct FeatureFormat {
    pub channel_multiple: u32,
    pub half: bool,
}

/// A graph as a program.
pub struct Compiled<P> {
    pub program: P,
    /// Where the nodes that are stored lie, inputs and outputs among them.
    pub storage: HashMap<Id, Storage>,
}

/// Appends the kernels of `graph` to `program`.
pub fn compile<B: Backend>(
    graph: &Graph,
    target: B,
    program: Program<B::Work>,
) -> Compiled<Program<B::Work>> {
    let nodes = graph.nodes();
    let mut lowering =
        Lowering { nodes: &nodes, target, program, storage: HashMap::new(), shared: B::Shared::default() };
    for (id, _) in nodes.iter().enumerate().filter(|(_, node)| matches!(node.op, Op::Input | Op::State(_))) {
        lowering.storage(id);
    }
    let mut units = fuse::schedule(&nodes, target.bindings());
    for [value, variable] in loops::in_place(&nodes, &mut units) {
        let storage = lowering.storage(variable);
        lowering.storage.insert(value, storage);
    }
    let mut loop_start = 0;
    for unit in units {
        match unit {
            Unit::Fused(sweep) => {
                lowering.program.is_backward = sweep.members.last().is_some_and(|&id| graph.is_backward(id));
                B::lower_sweep(&mut lowering, &sweep);
            }
            Unit::Alone(id) => match nodes[id].op {
                Op::Fence => {}
                Op::LoopStart => loop_start = lowering.program.dispatches.len(),
                Op::LoopEnd { rounds } => {
                    let done = lowering.input(id, 0);
                    lowering.program.repeat(loop_start, rounds, done);
                }
                _ => B::lower_alone(&mut lowering, id),
            },
        }
    }
    Compiled { program: lowering.program, storage: lowering.storage }
}

/// A program in the making.
pub struct Lowering<'a, B: Backend> {
    pub(crate) nodes: &'a [Node],
    pub(crate) target: B,
    pub(crate) program: Program<B::Work>,
    pub(crate) storage: HashMap<Id, Storage>,
    pub(crate) shared: B::Shared,
}

impl<B: Backend> Lowering<'_, B> {
    /// Where a node's value lies, making room for it on first need.
    pub(crate) fn storage(&mut self, id: Id) -> Storage {
        if let Some(&storage) = self.storage.get(&id) {
            return storage;
        }
        let node = &self.nodes[id];
        let format = self.target.feature_format();
        let is_features = node.layout == Layout::Quads;
        let channels = if is_features { format.channel_multiple } else { 1 };
        let len = node.shape.with_channels(node.shape.channels.next_multiple_of(channels)).len();
        let storage = match &node.op {
            Op::Alias { offset } => {
                let whole = self.input(id, 0);
                let place = match whole.place {
                    Place::Heap(word) => Place::Heap(word + *offset as u32),
                    Place::Region(_) => (*offset == 0).then_some(whole.place).expect("a whole buffer"),
                };
                return Storage { place, len: node.shape.len(), ..whole };
            }
            Op::Constant(values) | Op::State(values) => self.upload(values),
            _ if in_heap(self.nodes, id) => self.program.small(len),
            _ => self.program.scratch(len, is_features && format.half),
        };
        match node.op {
            Op::Input => self.program.pin(storage),
            Op::Output | Op::State(_) => self.program.expose(storage),
            _ => {}
        }
        self.storage.insert(id, storage);
        storage
    }

    /// Where a node's `index`th input lies.
    pub(crate) fn input(&mut self, id: Id, index: usize) -> Storage {
        self.storage(self.nodes[id].inputs[index])
    }

    /// Puts a few values in the heap.
    pub(crate) fn upload(&mut self, values: &[f32]) -> Storage {
        let storage = self.program.small(values.len() as u64);
        self.program.fill(storage, bytemuck::cast_slice(values));
        storage
    }
}

/// Whether a node's value lies in the heap, and so needs no binding of its own.
pub(super) fn in_heap(nodes: &[Node], id: Id) -> bool {
    let node = &nodes[owner(nodes, id).0];
    match node.op {
        Op::Constant(_) | Op::State(_) | Op::Literal(_) | Op::Partials { .. } | Op::BarrierCells => true,
        Op::Resident => true,
        Op::Assign(target) => in_heap(nodes, target),
        _ => node.is_scalar(),
    }
}
