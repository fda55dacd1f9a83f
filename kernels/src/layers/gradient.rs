//! The gradient of a layer's weights. Both the sources and the output's gradient are unfolded, a
//! batch of blocks at a time, and each thread then sums over all of them for its own weights.

use std::ops::Range;

use rayon::prelude::*;

use super::tiles::POINTS;
use super::transforms::{FilterAdjoint, OutputAdjoint, Transform};
use super::{Features, Patches, Source, Tiles, odd_lines};
use crate::matrix::{Left, Rows, Sizes, multiply};
use crate::memory::LINE;
use crate::scratch::with_scratch;
use crate::vector::*;
use crate::{Array, Cpu, Kernel, Loans};

/// The tiles or patches in a block.
const BLOCK: usize = 48;
/// The floats of a batch of blocks, which should stay in the caches.
const BATCH: usize = 1 << 19;
/// The output channels that a task sums for, where there is only one matrix.
const OUTPUTS: usize = 16;

#[derive(Clone, Copy)]
pub enum Unfolding {
    Tiles(Tiles),
    Patches(Patches),
}

pub struct FilterGradient {
    pub unfolding: Unfolding,
    pub gradient: Features,
    pub sources: Vec<Features>,
    /// [`Self::workspace_len`] floats.
    pub workspace: Array,
    /// `[output][input][tap]`
    pub result: Array,
}

/// The sizes of what is in the workspace: the sums, and then a batch of blocks.
struct Layout {
    /// The tiles or patches, and the matrices that each has a row in.
    count: usize,
    matrices: usize,
    /// A row holds the sources' floats and then the gradient's.
    inputs: usize,
    pitch: usize,
    matrix_len: usize,
    /// The floats of the sums for one matrix.
    sums_len: usize,
    batch: usize,
}

impl Layout {
    fn new(unfolding: Unfolding, gradient: Features, sources: &[Features]) -> Self {
        let (count, matrices, inputs) = match unfolding {
            Unfolding::Tiles(tiles) => {
                (tiles.count(), POINTS, sources.iter().map(|source| source.depth).sum())
            }
            Unfolding::Patches(patches) => (patches.count(), 1, patches.pitch(sources)),
        };
        let pitch = inputs + gradient.depth;
        let matrix_len = odd_lines(BLOCK.min(count) * pitch);
        let batch = BATCH.div_ceil(matrices * matrix_len).next_multiple_of(2).min(count.div_ceil(BLOCK));
        Self {
            count,
            matrices,
            inputs,
            pitch,
            matrix_len,
            sums_len: odd_lines(gradient.channels() * inputs),
            batch,
        }
    }

    fn block(&self, index: usize) -> Range<usize> {
        index * BLOCK..self.count.min((index + 1) * BLOCK)
    }
}

impl FilterGradient {
    pub fn workspace_len(unfolding: Unfolding, gradient: Features, sources: &[Features]) -> usize {
        let layout = Layout::new(unfolding, gradient, sources);
        layout.matrices * (layout.sums_len + layout.batch * layout.matrix_len)
    }

    fn unfold(&self, cpu: Cpu, layout: &Layout, features: &[Source], own: Range<usize>, block: &mut [f32]) {
        let (&gradient, sources) = features.split_last().expect("the gradient");
        let strides = [layout.matrix_len, layout.pitch];
        match self.unfolding {
            Unfolding::Tiles(tiles) => with_scratch([POINTS * layout.pitch], |[spare]| {
                tiles.unfold_sources(cpu, sources, own.clone(), (block, strides), spare);
                let to = (&mut block[layout.inputs..], strides);
                vectorized!(cpu, simd => tiles.unfold::<_, OutputAdjoint, 4>(simd, gradient, own, to, spare));
            }),
            Unfolding::Patches(patches) => {
                patches.unfold(cpu, sources, own.clone(), Rows { floats: block, pitch: layout.pitch });
                let pixels = gradient.floats.chunks(self.gradient.depth).skip(own.start).take(own.len());
                for (row, pixel) in block.chunks_mut(layout.pitch).zip(pixels) {
                    row[layout.inputs..].copy_from_slice(pixel);
                }
            }
        }
    }

    /// Adds the terms of some blocks to the sums.
    fn add(&self, cpu: Cpu, layout: &Layout, blocks: Range<usize>, unfolded: &[f32], sums: &mut [f32]) {
        let (outputs, columns) = match self.unfolding {
            Unfolding::Tiles(_) => (self.gradient.channels(), layout.inputs),
            Unfolding::Patches(patches) => {
                (OUTPUTS, patches.values(&self.sources).next_multiple_of(cpu.lanes()))
            }
        };
        sums.par_chunks_mut(layout.sums_len).enumerate().for_each(|(matrix, sums)| {
            let tasks =
                sums[..self.gradient.channels() * layout.inputs].par_chunks_mut(outputs * layout.inputs);
            tasks.enumerate().for_each(|(task, sums)| {
                for (index, block) in blocks.clone().zip(unfolded.chunks(layout.matrices * layout.matrix_len))
                {
                    let rows = &block[matrix * layout.matrix_len..];
                    let sizes =
                        Sizes { rows: sums.len() / layout.inputs, depth: layout.block(index).len(), columns };
                    let left =
                        Left { floats: &rows[layout.inputs + task * outputs..], strides: [1, layout.pitch] };
                    let right = Rows { floats: rows, pitch: layout.pitch };
                    multiply(cpu, sizes, left, right, Rows { floats: sums, pitch: layout.inputs }, index > 0);
                }
            });
        });
    }

    /// Takes one output's sums from Winograd's points to its taps.
    #[inline(always)]
    fn fold<S: Simd>(&self, simd: S, layout: &Layout, mut sums: &[f32], filters: &mut [f32]) {
        let mut filters = filters.as_chunks_mut::<9>().0.iter_mut();
        let mut taps = [[0.0; LINE]; 9];
        for source in &self.sources {
            for first in (0..source.channels()).step_by(lanes(simd)) {
                let points = Lattice::new(&sums[first..], [6 * layout.sums_len, layout.sums_len]);
                FilterAdjoint::apply(simd, points, Lattice::new(taps.as_flattened_mut(), [3 * LINE, LINE]));
                for (lane, filter) in (0..lanes(simd).min(source.channels() - first)).zip(&mut filters) {
                    filter.iter_mut().zip(&taps).for_each(|(weight, tap)| *weight = tap[lane]);
                }
            }
            sums = &sums[source.depth..];
        }
    }
}

impl Kernel for FilterGradient {
    fn run(&self, cpu: Cpu, arrays: &mut Loans<'_>) {
        let layout = &Layout::new(self.unfolding, self.gradient, &self.sources);
        let features = Vec::from_iter(self.sources.iter().chain([&self.gradient]).map(|x| x.read(arrays)));
        let (sums, unfolded) = arrays.write(self.workspace).split_at_mut(layout.matrices * layout.sums_len);
        let all = layout.count.div_ceil(BLOCK);
        for first in (0..all).step_by(layout.batch) {
            let blocks = first..all.min(first + layout.batch);
            let places = unfolded.par_chunks_mut(layout.matrices * layout.matrix_len).zip(blocks.clone());
            places.for_each(|(block, index)| self.unfold(cpu, layout, &features, layout.block(index), block));
            self.add(cpu, layout, blocks, unfolded, sums);
        }

        let outputs = arrays.write(self.result).par_chunks_mut(self.result.len / self.gradient.channels());
        outputs.enumerate().with_min_len(8).for_each(|(output, filters)| {
            let sums = &sums[output * layout.inputs..];
            match self.unfolding {
                Unfolding::Tiles(_) => vectorized!(cpu, simd => self.fold(simd, layout, sums, filters)),
                Unfolding::Patches(Patches { size, .. }) => {
                    let inputs = filters.len() / (size * size);
                    for (input, filter) in filters.chunks_mut(size * size).enumerate() {
                        filter
                            .iter_mut()
                            .zip(sums[input..].iter().step_by(inputs))
                            .for_each(|(to, &sum)| *to = sum);
                    }
                }
            }
        });
    }
}
