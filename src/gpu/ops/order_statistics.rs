//! The median and the greatest value.

use super::Lowering;
use crate::gpu::{Element, Kernel};
use crate::graph::Id;

impl Lowering<'_> {
    pub(super) fn greatest(&mut self, id: Id) {
        let (values, shape) = (self.input(id, 0), self.nodes[id].shape);
        let len = (values.len / shape.len()) as u32;
        Kernel::new("greatest")
            .constant("threads", self.threads(256))
            .param("len", len)
            .read("values", values, Element::F32)
            .write("greatest", self.storage(id), Element::F32)
            .dispatch(&mut self.program, [shape.len() as u32, 1, 1]);
    }

    /// Exact, by radix select: a byte at a time.
    pub(super) fn median(&mut self, id: Id) {
        let (values, batch) = (self.input(id, 0), self.nodes[id].shape.batch);
        let len = (values.len / u64::from(batch)) as u32;
        let groups = len.div_ceil(4096).min(256);
        let state = self.program.scratch(u64::from(2 * batch), false);
        let counts = self.program.scratch(u64::from(256 * groups * batch), false);
        for shift in [24, 16, 8, 0] {
            Kernel::new("median_count")
                .param("len", len)
                .param("groups", groups)
                .param("shift", shift)
                .read("values", values, Element::F32)
                .read("state", state, Element::U32)
                .write("counts", counts, Element::U32)
                .dispatch(&mut self.program, [groups, batch, 1]);
            Kernel::new("median_pick")
                .param("groups", groups)
                .param("shift", shift)
                .read("counts", counts, Element::U32)
                .update("state", state, Element::U32)
                .write("median", self.storage(id), Element::F32)
                .dispatch(&mut self.program, [batch, 1, 1]);
        }
    }
}
