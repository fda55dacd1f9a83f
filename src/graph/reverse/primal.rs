//! The forward values that adjoints need. Memory traffic costs more than arithmetic, so one that
//! the forward pass would not have stored is recorded again, from those that it would.

use std::collections::HashMap;

use super::Keep;
use crate::graph::{Graph, Id, Node, Op, Tensor};

pub struct Primal<'w, 'g> {
    graph: &'g Graph,
    nodes: &'w [Node],
    stored: Vec<bool>,
    /// The bounds of the stages that are still to be computed again.
    bounds: Vec<Id>,
    /// The current stage's nodes, as they were recorded again.
    twins: HashMap<Id, Tensor<'g>>,
    /// What has been recorded again for the current kernel.
    copies: HashMap<Id, Tensor<'g>>,
}

impl<'w, 'g> Primal<'w, 'g> {
    pub fn new(graph: &'g Graph, nodes: &'w [Node], keep: Keep) -> Self {
        let is_cheap =
            |op: &Op| matches!(op, Op::Map(_) | Op::View(_) | Op::Unpack { .. } | Op::Index { .. });
        let mut bounds = graph.stages.borrow().clone();
        bounds.retain(|&start| start < nodes.len());
        let mut stored = Vec::from_iter(nodes.iter().map(|node| node.is_scalar() || !is_cheap(&node.op)));
        let mut kernel_start = 0;
        for (id, node) in nodes.iter().enumerate() {
            if matches!(node.op, Op::Convolution { .. } | Op::InverseRows | Op::ForwardColumns(_) | Op::Fence)
            {
                kernel_start = id;
            }
            let is_pointwise =
                matches!(node.op, Op::Map(_) | Op::View(_) | Op::Partials { .. } | Op::Pack { .. });
            let fuses = is_pointwise
                || matches!(node.op, Op::ForwardRows | Op::InverseColumns { .. } | Op::Imaginary);
            let stage_start = bounds.iter().copied().rfind(|&start| start <= id).unwrap_or(0);
            for &input in &node.inputs {
                stored[input] |= !fuses || input < kernel_start.max(stage_start);
            }
        }
        if keep == Keep::Everything {
            bounds.clear();
        }
        Self { graph, nodes, stored, bounds, twins: HashMap::new(), copies: HashMap::new() }
    }

    /// Prepares for this node's adjoint. The last stage has only just been computed, and what
    /// comes before the first is kept.
    pub fn enter(&mut self, id: Id) {
        let mut stage = None;
        while let Some(end) = self.bounds.pop_if(|end| id < *end) {
            stage = Some(self.bounds.last().map_or(0..0, |&start| start..end));
        }
        let Some(stage) = stage else { return };
        self.twins.clear();
        self.begin_kernel();
        for id in stage {
            let node = &self.nodes[id];
            let is_given = node.inputs.is_empty() && !matches!(node.op, Op::Index { .. });
            if !is_given && !matches!(node.op, Op::Assign(_) | Op::Output) {
                let inputs = Vec::from_iter(node.inputs.iter().map(|&input| self.twin(input)));
                self.twins.insert(id, self.graph.push(node.op.clone(), &inputs, node.shape, node.layout));
            }
        }
    }

    /// An earlier kernel's copies would have to be stored to be used.
    pub fn begin_kernel(&mut self) {
        self.copies.clear();
    }

    pub fn value(&mut self, id: Id) -> Tensor<'g> {
        if self.stored[id] {
            return self.twin(id);
        }
        if let Some(&copy) = self.copies.get(&id) {
            return copy;
        }
        let node = &self.nodes[id];
        let inputs = Vec::from_iter(node.inputs.iter().map(|&input| self.value(input)));
        *self.copies.entry(id).or_insert(self.graph.push(node.op.clone(), &inputs, node.shape, node.layout))
    }

    fn twin(&self, id: Id) -> Tensor<'g> {
        self.twins.get(&id).copied().unwrap_or(Tensor { graph: self.graph, id })
    }
}
