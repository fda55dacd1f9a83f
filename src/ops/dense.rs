//! A fully connected layer.

use super::Lowering;
use crate::gpu::{Element, Kernel};
use crate::graph::Id;

impl Lowering<'_> {
    pub(super) fn dense(&mut self, id: Id) {
        let (shape, inputs) = (self.nodes[id].shape, self.nodes[self.nodes[id].inputs[0]].shape.channels);
        Kernel::new("dense")
            .param("inputs", inputs)
            .param("outputs", shape.channels)
            .read("source", self.input(id, 0), Element::F32)
            .read("weight", self.input(id, 1), Element::F32)
            .read("bias", self.input(id, 2), Element::F32)
            .write("result", self.storage(id), Element::F32)
            .flops(2 * shape.len() * u64::from(inputs))
            .dispatch(&mut self.program, [shape.channels.div_ceil(64), shape.batch, 1]);
    }
}
