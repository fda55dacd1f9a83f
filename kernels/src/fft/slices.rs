//! The column passes of a volume, whose channels are its slices. One strip of every slice stays in
//! the cache while its columns are transformed, then its lines in depth, and then both back.
//!
//! A whole spectrum lies as `[image][strip][row][slice][bin]`.

use std::sync::Arc;

use rayon::prelude::*;

use super::columns::{multiply, narrowed, widened};
use super::{Line, Strips};
use crate::memory::Shared;
use crate::scratch::with_scratch;
use crate::vector::*;
use crate::{Array, Cpu, Kernel, Loans};

/// Lines in depth are fetched for this many rows at once, which lie side by side in each slice.
const ROWS: usize = 8;

/// What lies between the row passes of a volume.
pub struct Slices {
    pub strips: Strips,
    pub columns: Arc<Line>,
    pub depth: Arc<Line>,
    pub spectrum: Array,
}

/// Where a line in depth lies in one volume's whole spectrum.
struct Bins {
    image: usize,
    start: usize,
    width: usize,
}

impl Slices {
    /// Transforms the columns, and gives `work` each line in depth. If it `returns`, what the work
    /// leaves there goes back, and the columns are transformed back too.
    fn each_line(
        &self,
        cpu: Cpu,
        spectrum: &mut [f32],
        returns: bool,
        work: impl Fn(Bins, &mut [f32]) + Sync,
    ) {
        let Strips { shape: [_, depth, height, _], lanes } = self.strips;
        let strip_len = self.strips.strip_len();
        let value_len = 2 * lanes;
        spectrum.par_chunks_mut(depth * strip_len).enumerate().for_each(|(index, block)| {
            let strip = self.strips.strip(index * depth);
            let each_slice = |block: &mut [f32], transform: fn(&Line, Cpu, &mut [f32])| {
                let slices = block.par_chunks_mut(strip_len);
                slices.for_each(|slice| transform(&self.columns, cpu, &mut slice[..height * value_len]));
            };
            each_slice(block, Line::forward);

            let shared = Shared::new(block);
            (0..height.div_ceil(ROWS)).into_par_iter().for_each(|band| {
                let top = band * ROWS;
                let rows = ROWS.min(height - top);
                // SAFETY: each band has its own rows of each slice.
                let part =
                    |slice| unsafe { shared.part(slice * strip_len + top * value_len, rows * value_len) };
                with_scratch([rows * depth * value_len], |[lines]| {
                    vectorized!(cpu, simd => for slice in 0..depth {
                        copy(simd, [rows, 1, depth], part(slice), &mut lines[slice * value_len..]);
                    });
                    for (row, line) in (top..top + rows).zip(lines.chunks_exact_mut(depth * value_len)) {
                        let start = (strip.first_bin * height + row * strip.width) * depth;
                        work(Bins { image: strip.image, start, width: strip.width }, line);
                    }
                    if returns {
                        vectorized!(cpu, simd => for slice in 0..depth {
                            copy(simd, [rows, depth, 1], &lines[slice * value_len..], part(slice));
                        });
                    }
                });
            });
            if returns {
                each_slice(block, Line::inverse);
            }
        });
    }

    /// The floats in one volume's whole spectrum.
    fn len(&self) -> usize {
        self.strips.bins() * self.strips.shape[1] * self.strips.shape[2]
    }
}

/// Copies some complex vectors, which lie so many apart on each side.
#[inline(always)]
fn copy<S: Simd>(simd: S, [count, from_step, to_step]: [usize; 3], from: &[f32], to: &mut [f32]) {
    let value_len = 2 * lanes(simd);
    for index in 0..count {
        to[index * to_step * value_len..][..value_len]
            .copy_from_slice(&from[index * from_step * value_len..][..value_len]);
    }
}

/// Finishes a volume's transform, multiplies it by a filter, and goes back as far as the rows.
pub struct FilterSlices {
    pub slices: Slices,
    /// The real and imaginary parts, which all images share.
    pub filter: [Array; 2],
    pub conjugate: bool,
}

impl Kernel for FilterSlices {
    fn run(&self, cpu: Cpu, arrays: &mut Loans<'_>) {
        let Strips { shape: [_, depth, height, width], lanes } = self.slices.strips;
        let filter = self.filter.map(|part| arrays.read(part));
        let scale = 0.5 / (depth * height * width) as f32;
        let scales = [scale, if self.conjugate { -scale } else { scale }];
        self.slices.each_line(cpu, arrays.write(self.slices.spectrum), true, |bins, line| {
            let spare_len = if bins.width < lanes { depth * lanes } else { 0 };
            let [mut wide_re, mut wide_im] = [(); 2].map(|()| vec![0.0; spare_len]);
            let [re, im] = filter.map(|part| &part[bins.start..][..depth * bins.width]);
            let re = widened(re, &mut wide_re, bins.width, lanes);
            let im = widened(im, &mut wide_im, bins.width, lanes);
            self.slices.depth.filter(cpu, line, |part, offset| {
                let filter = [&re[offset / 2..], &im[offset / 2..]];
                vectorized!(cpu, simd => multiply(simd, part, filter, scales));
            });
        });
    }
}

/// Finishes a volume's transform, and stores its real and imaginary parts.
pub struct ForwardSlices {
    pub slices: Slices,
    pub parts: [Array; 2],
}

impl Kernel for ForwardSlices {
    fn run(&self, cpu: Cpu, arrays: &mut Loans<'_>) {
        let Strips { shape: [_, depth, ..], lanes } = self.slices.strips;
        let parts = self.parts.map(|part| Shared::new(arrays.write(part)));
        // The row pass has doubled it.
        let scales = vec![0.5; lanes];
        self.slices.each_line(cpu, arrays.write(self.slices.spectrum), false, |bins, line| {
            self.slices.depth.forward(cpu, line);
            let start = bins.image * self.slices.len() + bins.start;
            for (part, floats) in parts.iter().enumerate() {
                // SAFETY: each line has its own stretch of the spectrum.
                let stretch = unsafe { floats.part(start, depth * bins.width) };
                vectorized!(cpu, simd => narrowed(simd, &line[part * lanes..], &scales, stretch, bins.width));
            }
        });
    }
}
