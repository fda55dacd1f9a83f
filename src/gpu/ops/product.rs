//! Matrix products.

use super::Lowering;
use crate::gpu::{Element, Kernel};
use crate::graph::Id;

/// A thread has four sums, so a tile takes the 256 threads that WebGPU promises.
const TILE_SIDE: u32 = 32;

impl Lowering<'_> {
    pub(super) fn product(&mut self, id: Id, transposed: [bool; 2]) {
        let node = &self.nodes[id];
        let mut kernel = Kernel::new("product");
        // Whether the axis that is summed over is the matrix's width.
        let sides = [("left", !transposed[0]), ("right", transposed[1])];
        let mut depth = 0;
        for (index, (name, along_rows)) in sides.into_iter().enumerate() {
            let [batch, channels, height, width] = self.nodes[node.inputs[index]].shape.axes();
            let (outer, inner) = if along_rows { (width, 1) } else { (1, width) };
            depth = if along_rows { width } else { height };
            kernel
                .param(&format!("{name}_image"), if batch > 1 { channels * height * width } else { 0 })
                .param(&format!("{name}_channel"), if channels > 1 { height * width } else { 0 })
                .param(&format!("{name}_outer"), outer)
                .param(&format!("{name}_inner"), inner)
                .read(name, self.input(id, index), Element::F32);
        }
        let [batch, channels, height, width] = node.shape.axes();
        kernel
            .constant("side", TILE_SIDE)
            .param("channels", channels)
            .param("height", height)
            .param("width", width)
            .param("depth", depth);
        kernel.write("result", self.storage(id), Element::F32).flops(2 * node.shape.len() * u64::from(depth));
        let groups = [width.div_ceil(TILE_SIDE), height.div_ceil(TILE_SIDE), batch * channels];
        kernel.dispatch(&mut self.program, groups);
    }
}
