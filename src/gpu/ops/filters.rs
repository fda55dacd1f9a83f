//! A layer's weights in the order in which its kernel reads them. Fixed weights are arranged once,
//! on the host; those that are being trained are arranged in every run, from the same table.

use std::ops::Range;

use half::f16;

use super::{Lowering, Table};
use crate::gpu::{Element, Kernel};
use crate::graph::{Convolution, Id, Shape, known, owner};
use crate::program::{Storage, Tier};

/// The order `[block][chunk][tap][input channel][output channel]`, padded with zeros.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Packing {
    pub geometry: Convolution,
    pub outputs: Range<u32>,
    /// The output channels in a block, and the input channels in a chunk.
    pub block: u32,
    pub chunk: u32,
}

const PADDING: u32 = u32::MAX;

impl Packing {
    /// For each place, the weight that goes there.
    fn order(&self, filter: Shape) -> Vec<u32> {
        let Convolution { transposed, .. } = self.geometry;
        let [spread, _] = self.geometry.spread_and_stride();
        let side = filter.width;
        let size = side.div_ceil(spread);
        let parts = spread * spread;
        let inputs = if transposed { filter.batch } else { filter.channels };
        let weight = |place: u32, input: u32, tap: u32| {
            let output = self.outputs.start + place / 4 / parts * 4 + place % 4;
            let part = place / 4 % parts;
            let y = self.geometry.weight_at(side, tap / size, part / spread)?;
            let x = self.geometry.weight_at(side, tap % size, part % spread)?;
            let (first, second) = if transposed { (input, output) } else { (output, input) };
            let exists = self.outputs.contains(&output) && input < inputs;
            exists.then(|| ((first * filter.channels + second) * side + y) * side + x)
        };
        let mut order = Vec::new();
        for block in (0..(self.outputs.len() as u32).next_multiple_of(4) * parts).step_by(self.block as usize)
        {
            for chunk in (0..inputs).step_by(self.chunk as usize) {
                for tap in 0..size * size {
                    for input in chunk..chunk + self.chunk {
                        let places = block..block + self.block;
                        order.extend(places.map(|place| weight(place, input, tap).unwrap_or(PADDING)));
                    }
                }
            }
        }
        order
    }
}

impl Lowering<'_> {
    pub(super) fn filters(&mut self, weight: Id, layout: Packing) -> Storage {
        self.table(Table::Filters { weight: owner(self.nodes, weight), layout: layout.clone() }, |this| {
            let order = layout.order(this.nodes[weight].shape);
            let packed = this.program.scratch(order.len() as u64, this.target.tier != Tier::F32);
            let Some(values) = known(this.nodes, weight) else {
                let (table, quads) = (this.program.scratch(packed.len, false), order.len() as u32 / 4);
                this.program.fill(table, bytemuck::cast_slice(&order));
                Kernel::new("filter_pack")
                    .param("quads", quads)
                    .read("order", table, Element::U32)
                    .read("weights", this.storage(weight), Element::F32)
                    .write("packed", packed, Element::Vec4)
                    .dispatch(&mut this.program, [quads.div_ceil(64), 1, 1]);
                return packed;
            };
            let values = order.iter().map(|&index| values.get(index as usize).copied().unwrap_or(0.0));
            match packed.half {
                true => this
                    .program
                    .fill(packed, bytemuck::cast_slice(&Vec::from_iter(values.map(f16::from_f32)))),
                false => this.program.fill(packed, bytemuck::cast_slice(&Vec::from_iter(values))),
            }
            packed
        })
    }
}
