//! iRestNet's barrier network. It is one channel wide, which the convolution tiers would waste.

use super::Lowering;
use crate::gpu::{Element, Kernel};
use crate::graph::{Id, Shape};

impl Lowering<'_> {
    pub(super) fn barrier(&mut self, id: Id) {
        let inputs = &self.nodes[id].inputs;
        let Shape { batch, height, width, .. } = self.nodes[inputs[0]].shape;
        assert!(width % 4 == 0);
        let small = Shape::new(batch, 1, height / 4, width / 4);
        let pooled = self.program.scratch(small.len(), false);
        let taps = self.upload(&with_pooling(self.constant(inputs[1])));
        Kernel::new("barrier_map")
            .param("height", height)
            .param("width", width)
            .read("image", self.input(id, 0), Element::Vec2)
            .read("taps", taps, Element::Vec2)
            .read("bias", self.input(id, 2), Element::F32)
            .write("pooled", pooled, Element::F32)
            .flops(2 * taps.len * small.len())
            .dispatch(&mut self.program, [small.width.div_ceil(16), small.height.div_ceil(4), batch]);
        Kernel::new("barrier_cells")
            .constant("threads", self.threads(small.height * small.width / 256))
            .param("height", small.height)
            .param("width", small.width)
            .read("pooled", pooled, Element::F32)
            .read("taps", self.input(id, 3), Element::F32)
            .read("bias", self.input(id, 4), Element::F32)
            .read("linear", self.input(id, 5), Element::F32)
            .write("terms", self.storage(id), Element::F32)
            .flops(2 * 25 * small.len())
            .dispatch(&mut self.program, [16, 16, batch]);
    }
}

/// The 8x8 filters that equal these 5x5 ones followed by a 4x4 mean.
fn with_pooling(filters: &[f32]) -> Vec<f32> {
    let mut wide = vec![0.0; filters.len() / 25 * 64];
    for (index, weight) in filters.iter().enumerate() {
        let corner = index / 25 * 64 + index % 25 / 5 * 8 + index % 5;
        (0..16).for_each(|cell| wide[corner + cell / 4 * 8 + cell % 4] += weight / 16.0);
    }
    wide
}
