//! A layer's weights in the form that its kernel multiplies by. Fixed weights are put so once, while
//! the program is made; those that are being trained are put so in every run.

use std::ops::Range;

use unsmear_kernels::layers::{ArrangeFilters, POINTS, TransformFilters};
use unsmear_kernels::{Array, Kernel, Memory};

use super::Lowering;
use crate::graph::{Convolution, Id, Shape, known, owner};
use crate::program::Storage;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Packing {
    pub geometry: Convolution,
    pub outputs: Range<u32>,
    /// The floats of an output pixel.
    pub depth: usize,
    /// The layer goes by Winograd's transform.
    pub in_tiles: bool,
}

impl Packing {
    /// The count and stride of the input channels, and the stride of the output channels.
    fn channels(&self, filter: Shape) -> ([usize; 2], usize) {
        let area = (filter.height * filter.width) as usize;
        let [first, second] = [filter.batch as usize, filter.channels as usize];
        if self.geometry.transposed {
            ([first, second * area], area)
        } else {
            ([second, area], second * area)
        }
    }

    /// For each tap and part, the offset of the weight that joins the first input and output.
    fn taps(&self, filter: Shape) -> Vec<Vec<Option<usize>>> {
        let [spread, _] = self.geometry.spread_and_stride();
        let side = filter.width;
        let size = side.div_ceil(spread);
        let first = self.outputs.start as usize * self.channels(filter).1;
        let offset = |tap: u32, down: u32, across: u32| {
            let y = self.geometry.weight_at(side, tap / size, down)?;
            let x = self.geometry.weight_at(side, tap % size, across)?;
            Some(first + (y * side + x) as usize)
        };
        let taps = (0..spread).flat_map(|down| (0..size * size).map(move |tap| (tap, down)));
        taps.map(|(tap, down)| (0..spread).map(|across| offset(tap, down, across)).collect()).collect()
    }

    /// The floats of the arranged taps, and of Winograd's points.
    fn lengths(&self, filter: Shape) -> [usize; 2] {
        let ([inputs, _], _) = self.channels(filter);
        let matrices = [self.taps(filter).concat().len(), if self.in_tiles { POINTS } else { 0 }];
        matrices.map(|count| count * inputs * self.depth)
    }

    fn arrange(&self, filter: Shape, weights: Array, result: Array) -> ArrangeFilters {
        let (inputs, output_stride) = self.channels(filter);
        let outputs = [self.outputs.len(), output_stride];
        ArrangeFilters { weights, taps: self.taps(filter), inputs, outputs, depth: self.depth, result }
    }
}

impl Lowering<'_> {
    pub(super) fn filters(&mut self, weight: Id, packing: Packing) -> Storage {
        let key = (owner(self.nodes, weight), packing);
        if let Some(&storage) = self.shared.filters.get(&key) {
            return storage;
        }
        let storage = match known(self.nodes, weight) {
            Some(values) => self.fixed_filters(self.nodes[weight].shape, values, &key.1),
            None => self.live_filters(weight, &key.1),
        };
        *self.shared.filters.entry(key).or_insert(storage)
    }

    fn fixed_filters(&mut self, filter: Shape, values: &[f32], packing: &Packing) -> Storage {
        let [taps_len, points_len] = packing.lengths(filter);
        let lengths = [values.len(), taps_len, points_len];
        let [weights, taps, points] =
            [0, 1, 2].map(|region| Array { region, start: 0, len: lengths[region] });
        let mut memory = Memory::new(&lengths, &[0, 1, 2]).expect("room for one layer's weights");
        memory.lend().write(weights).copy_from_slice(values);
        packing.arrange(filter, weights, taps).run(self.target, &mut memory.lend());
        if packing.in_tiles {
            TransformFilters { taps, points }.run(self.target, &mut memory.lend());
        }
        let packed = memory.lend().read(if packing.in_tiles { points } else { taps });
        let storage = self.program.scratch(packed.len() as u64, false);
        self.program.fill(storage, bytemuck::cast_slice(packed));
        storage
    }

    fn live_filters(&mut self, weight: Id, packing: &Packing) -> Storage {
        let filter = self.nodes[weight].shape;
        let [taps_len, points_len] = packing.lengths(filter);
        let taps = self.program.scratch(taps_len as u64, false);
        let kernel = packing.arrange(filter, self.array(weight), self.touch(taps));
        self.dispatch("filter_pack", 0, kernel);
        if !packing.in_tiles {
            return taps;
        }
        let points = self.program.scratch(points_len as u64, false);
        let kernel = TransformFilters { taps: self.touch(taps), points: self.touch(points) };
        self.dispatch("filter_transform", 0, kernel);
        points
    }
}
