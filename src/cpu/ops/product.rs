//! Matrix products.

use unsmear_kernels::product::{Factor, Product};

use super::positions::plane_strides;
use super::{Lowering, axes};
use crate::graph::Id;

impl Lowering<'_> {
    pub(super) fn product(&mut self, id: Id, transposed: [bool; 2]) {
        let [left, right] = [0, 1].map(|index| {
            let shape = self.operand_shape(id, index);
            let [image, channel, row, column] = plane_strides(shape);
            let image = if shape.batch > 1 { image } else { 0 };
            let channel = if shape.channels > 1 { channel } else { 0 };
            let [row, column] = if transposed[index] { [column, row] } else { [row, column] };
            Factor { array: self.operand(id, index), strides: [image, channel, row, column] }
        });
        let [.., height, width] = axes(self.operand_shape(id, 0));
        let depth = if transposed[0] { height } else { width };
        let shape = self.nodes[id].shape;
        let kernel = Product { left, right, result: self.array(id), shape: axes(shape), depth };
        self.dispatch("product", 2 * shape.len() * depth as u64, kernel);
    }
}
