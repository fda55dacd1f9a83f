//! Layers with a stride, as a product of the matrix that has each pixel's patch as a row.

use std::ops::Range;

use rayon::prelude::*;

use super::{Features, Source, block_len, runs};
use crate::matrix::{Left, Rows, Sizes, multiply};
use crate::memory::LINE;
use crate::pointwise::{Area, Formula};
use crate::scratch::with_scratch;
use crate::vector::*;
use crate::{Array, Cpu, Kernel, Loans};

/// The patches in a block.
const BLOCK: usize = 48;

/// Square patches, padded with zeros as a layer of their size would be.
#[derive(Clone, Copy)]
pub struct Patches {
    /// The images, rows and columns of patches.
    pub extent: [usize; 3],
    pub size: usize,
    pub stride: usize,
}

impl Patches {
    pub(super) fn count(self) -> usize {
        self.extent.iter().product()
    }

    /// The values in a patch, which lie as `[tap][channel]` without padding.
    pub(super) fn values(self, sources: &[Features]) -> usize {
        self.size * self.size * sources.iter().map(|source| source.channels()).sum::<usize>()
    }

    /// The floats from one patch to the next. The last pixel's padding spills past its values.
    pub(super) fn pitch(self, sources: &[Features]) -> usize {
        (self.values(sources).div_ceil(LINE) + 1) * LINE
    }

    /// Splits some patches by row, into each one's image, row and columns.
    fn runs(self, patches: Range<usize>) -> impl Iterator<Item = (usize, usize, Range<usize>)> {
        let [_, height, width] = self.extent;
        runs(patches, width).map(move |run| {
            let row = run.start / width;
            (row / height, row % height, run.start - row * width..run.end - row * width)
        })
    }

    pub(super) fn unfold(
        self,
        cpu: Cpu,
        sources: &[Source],
        patches: Range<usize>,
        matrix: Rows<&mut [f32]>,
    ) {
        let mut rows = matrix.floats.chunks_exact_mut(matrix.pitch);
        for (image, y, columns) in self.runs(patches) {
            vectorized!(cpu, simd => for (x, row) in columns.zip(&mut rows) {
                self.copy(simd, sources, [image, y, x], row);
            });
        }
    }

    #[inline(always)]
    fn copy<S: Simd>(self, simd: S, sources: &[Source], [image, y, x]: [usize; 3], row: &mut [f32]) {
        let lead = (self.size - 1) / 2;
        let [top, left] = [(y * self.stride).wrapping_sub(lead), (x * self.stride).wrapping_sub(lead)];
        let mut at = 0;
        for down in 0..self.size {
            for across in 0..self.size {
                for source in sources {
                    let pixel = source.from(image, top.wrapping_add(down), left.wrapping_add(across));
                    for channel in (0..source.features.depth).step_by(lanes(simd)) {
                        let vector = if let Some(pixel) = pixel {
                            load(simd, pixel, channel)
                        } else {
                            splat(simd, 0.0)
                        };
                        store(simd, row, at + channel, vector);
                    }
                    at += source.features.channels();
                }
            }
        }
    }
}

pub struct PatchLayer {
    pub patches: Patches,
    pub sources: Vec<Features>,
    /// The side of the block of outputs that each patch gives: 2 in a transposed layer.
    pub spread: usize,
    /// `[row of the block][tap][input][column of the block][output]`
    pub filters: Array,
    /// The outputs' rows and columns.
    pub extent: [usize; 2],
    /// The floats of an output pixel.
    pub depth: usize,
    /// Its head is the layer's output.
    pub formula: Formula,
}

impl Kernel for PatchLayer {
    fn run(&self, cpu: Cpu, arrays: &mut Loans<'_>) {
        let Self { patches, spread, extent: [height, width], .. } = *self;
        let sources = Vec::from_iter(self.sources.iter().map(|source| source.read(arrays)));
        let filters = arrays.read(self.filters);
        let bound = self.formula.bind(arrays);
        let block = block_len(patches.count(), BLOCK);
        let pitch = patches.pitch(&self.sources);
        let columns = spread * self.depth;
        (0..patches.count().div_ceil(block)).into_par_iter().for_each(|index| {
            let own = index * block..patches.count().min((index + 1) * block);
            with_scratch(
                [block * pitch, block * columns, bound.registers_len()],
                |[matrix, outputs, registers]| {
                    patches.unfold(cpu, &sources, own.clone(), Rows { floats: matrix, pitch });
                    let mut machine = bound.machine(cpu, registers);
                    for (down, filters) in filters.chunks(filters.len() / spread).enumerate() {
                        let sizes = Sizes { rows: own.len(), depth: patches.values(&self.sources), columns };
                        let left = Left { floats: matrix, strides: [pitch, 1] };
                        let right = Rows { floats: filters, pitch: columns };
                        multiply(cpu, sizes, left, right, Rows { floats: outputs, pitch: columns }, false);
                        let mut done = 0;
                        for (image, row, run) in patches.runs(own.clone()) {
                            let y = row * spread + down;
                            let pixels = run.start * spread..width.min(run.end * spread);
                            if y < height {
                                let area = Area { image, channel: 0, rows: y..y + 1, columns: pixels };
                                // SAFETY: every pixel comes from one patch, and every patch is in one block.
                                unsafe { machine.run(&area, &mut outputs[done * columns..], 0) };
                            }
                            done += run.len();
                        }
                    }
                },
            );
        });
    }
}
