//! The kernels of iRestNet's barrier network, forward and backward.

use unsmear_kernels::Array;
use unsmear_kernels::stencil::{self, Adjoint, Cells, Filter, Gradient};

use super::{Lowering, axes};
use crate::graph::{Id, Shape, Stencil};

impl Lowering<'_> {
    pub(super) fn barrier_map(&mut self, id: Id) {
        let bias = self.operand(id, 2);
        let result = self.array(id);
        self.filter(id, Stencil::POOLED, Some(bias), result);
    }

    pub(super) fn barrier_cells(&mut self, id: Id) {
        let shape = self.operand_shape(id, 0);
        let filtered = self.program.scratch(shape.len(), false);
        let result = self.touch(filtered);
        self.filter(id, Stencil::PLAIN, None, result);
        let kernel = Cells {
            side: self.nodes[id].shape.width as usize,
            planes: self.touch(filtered),
            extent: [shape.height as usize, shape.width as usize],
            bias: self.operand(id, 2),
            weights: self.operand(id, 3),
            result: self.array(id),
        };
        self.dispatch("barrier_cells", shape.len(), kernel);
    }

    /// Filters a node's first input by its second.
    fn filter(&mut self, id: Id, stencil: Stencil, bias: Option<Array>, result: Array) {
        let (stencil, flops) = on_image(stencil, self.operand_shape(id, 0));
        let kernel = Filter { stencil, image: self.operand(id, 0), taps: self.operand(id, 1), bias, result };
        self.dispatch("stencil", flops, kernel);
    }

    pub(super) fn stencil_adjoint(&mut self, id: Id, stencil: Stencil) {
        let (stencil, flops) = on_image(stencil, self.nodes[id].shape);
        let [gradient, taps] = [0, 1].map(|index| self.operand(id, index));
        let result = self.array(id);
        self.dispatch("stencil_adjoint", flops, Adjoint { stencil, gradient, taps, result });
    }

    pub(super) fn stencil_gradient(&mut self, id: Id, stencil: Stencil) {
        let (stencil, flops) = on_image(stencil, self.operand_shape(id, 1));
        let [gradient, image] = [0, 1].map(|index| self.operand(id, index));
        let result = self.array(id);
        self.dispatch("stencil_gradient", flops, Gradient { stencil, gradient, image, result });
    }
}

/// A stencil as the kernels take it, and its FLOPs.
fn on_image(Stencil { size, stride }: Stencil, image: Shape) -> (stencil::Stencil, u64) {
    let flops = 2 * image.len() * u64::from(size / stride).pow(2);
    (stencil::Stencil { size: size as usize, stride: stride as usize, shape: axes(image) }, flops)
}
