//! Dividing fused work among kernels. On a GPU one sweep can store values of several shapes, but a
//! formula stores only those of its own.

use unsmear_kernels::pointwise;

use super::Lowering;
use crate::graph::{Id, Layout, Node, Op, Shape};
use crate::program::Sweep;

impl Lowering<'_> {
    pub(super) fn sweep(&mut self, sweep: &Sweep) {
        let nodes = self.nodes;
        let mut rest = sweep.clone();
        match sweep.head.or(sweep.tail) {
            Some(pass) if nodes[pass].op.is_column_pass() => return self.between_column_passes(rest),
            // A layer's formula cannot sum, so the rest of the work reads its output from memory.
            Some(head) if sweep.quads && sweep.results.iter().any(|&id| is_sum(&nodes[id])) => {
                let domain = nodes[head].shape;
                self.layer(head, &Sweep { domain, results: vec![head], ..sweep.clone() });
                rest.head = None;
                rest.results.retain(|&id| id != head);
                rest.members.remove(&head);
            }
            Some(head) if sweep.quads => self.layer(head, &rest.split(&nodes[head], nodes)),
            Some(transform) => self.fft_rows(&rest.split(&nodes[transform], nodes)),
            None => {}
        }
        while let Some(&first) = rest.results.first() {
            let formula = self.formula(&rest.split(&nodes[first], nodes));
            self.dispatch("sweep", formula.flops(), pointwise::Sweep(formula));
        }
    }

    /// A column pass takes no formula, so the spectra go through memory.
    fn between_column_passes(&mut self, mut sweep: Sweep) {
        let nodes = self.nodes;
        if let Some(head) = sweep.head.take()
            && let Op::ForwardColumns(scaling) = nodes[head].op
        {
            self.forward_columns(head, scaling);
            sweep.members.retain(|&id| id != head && id != head + 1);
        }
        let tail = sweep.tail.take();
        for &part in tail.iter().flat_map(|&tail| &nodes[tail].inputs) {
            if !sweep.results.contains(&part) {
                sweep.results.push(part);
            }
        }
        sweep.results.retain(|id| sweep.members.contains(id));
        self.sweep(&sweep);
        if let Some(tail) = tail
            && let Op::InverseColumns { scaling, width } = nodes[tail].op
        {
            self.inverse_columns(tail, scaling, width);
        }
    }
}

impl Sweep {
    /// Takes away the head, the tail and the results that are computed where this node is.
    fn split(&mut self, like: &Node, nodes: &[Node]) -> Self {
        let wanted @ (domain, quads) = domain(like);
        let fits = |id: &mut Id| self::domain(&nodes[*id]) == wanted;
        let results = self.results.extract_if(.., fits).collect();
        let members = self.members.clone();
        Self { domain, quads, head: self.head.take(), tail: self.tail.take(), members, results }
    }
}

fn is_sum(node: &Node) -> bool {
    matches!(node.op, Op::Partials { .. })
}

/// The positions at which a node is computed, and whether it is features there.
fn domain(node: &Node) -> (Shape, bool) {
    let Shape { batch, height, width, .. } = node.shape;
    match node.op {
        Op::Pack { fold } => (Shape::new(batch, 1, height * fold, width * fold), false),
        _ => (node.shape, node.layout == Layout::Quads),
    }
}
