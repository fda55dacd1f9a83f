//! The kernels of iRestNet's barrier network, forward and backward.

use super::Lowering;
use crate::gpu::{Element, Kernel};
use crate::graph::{Id, Shape, Stencil};

impl Lowering<'_> {
    pub(super) fn barrier_map(&mut self, id: Id) {
        let (image, small) = (self.nodes[self.nodes[id].inputs[0]].shape, self.nodes[id].shape);
        let taps = self.input(id, 1);
        Kernel::new("barrier_map")
            .param("height", image.height)
            .param("width", image.width)
            .read("image", self.input(id, 0), Element::Vec2)
            .read("taps", taps, Element::Vec2)
            .read("bias", self.input(id, 2), Element::F32)
            .write("pooled", self.storage(id), Element::F32)
            .flops(2 * taps.len * small.len())
            .dispatch(&mut self.program, [small.width.div_ceil(16), small.height.div_ceil(4), small.batch]);
    }

    pub(super) fn barrier_cells(&mut self, id: Id) {
        let small = self.nodes[self.nodes[id].inputs[0]].shape;
        Kernel::new("barrier_cells")
            .constant("threads", self.threads(small.height * small.width / 256))
            .param("height", small.height)
            .param("width", small.width)
            .read("pooled", self.input(id, 0), Element::F32)
            .read("taps", self.input(id, 1), Element::F32)
            .read("bias", self.input(id, 2), Element::F32)
            .read("linear", self.input(id, 3), Element::F32)
            .write("terms", self.storage(id), Element::F32)
            .flops(2 * 25 * small.len())
            .dispatch(&mut self.program, [16, 16, small.batch]);
    }

    pub(super) fn stencil_adjoint(&mut self, id: Id, stencil: Stencil) {
        let image = self.nodes[id].shape;
        let groups = [image.width.div_ceil(16), image.height.div_ceil(4), image.batch * image.channels];
        self.stencil("stencil_adjoint", id, stencil, image)
            .read("taps", self.input(id, 1), Element::F32)
            .dispatch(&mut self.program, groups);
    }

    pub(super) fn stencil_gradient(&mut self, id: Id, stencil: Stencil) {
        let image = self.nodes[self.nodes[id].inputs[1]].shape;
        self.stencil("stencil_gradient", id, stencil, image)
            .constant("threads", self.threads(256))
            .read("image", self.input(id, 1), Element::F32)
            .dispatch(&mut self.program, [stencil.size * stencil.size, image.channels, image.batch]);
    }

    fn stencil(
        &mut self,
        name: &'static str,
        id: Id,
        Stencil { size, stride }: Stencil,
        image: Shape,
    ) -> Kernel {
        let (gradient, mut kernel) = (self.input(id, 0), Kernel::new(name));
        kernel
            .constant("size", size)
            .constant("stride", stride)
            .param("channels", image.channels)
            .param("height", image.height)
            .param("width", image.width)
            .read("gradient", gradient, Element::F32)
            .write("result", self.storage(id), Element::F32)
            .flops(2 * gradient.len * u64::from(image.channels * size * size));
        kernel
    }
}
