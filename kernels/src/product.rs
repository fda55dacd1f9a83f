//! The matrix product of each pair of planes.

use rayon::prelude::*;

use crate::matrix::{Left, Rows, Sizes, multiply};
use crate::memory::Shared;
use crate::scratch::with_scratch;
use crate::vector::*;
use crate::{Array, Cpu, Kernel, Loans};

/// A task computes this much of the result, and takes this many terms of its sums at a time.
const ROWS: usize = 128;
const COLUMNS: usize = 64;
const DEPTH: usize = 128;
/// Fewer multiplications than this are not worth handing to another thread.
const LEAST_WORK: usize = 1 << 17;

pub struct Factor {
    pub array: Array,
    /// From one image, channel, row and column to the next, as the product sees them.
    pub strides: [usize; 4],
}

pub struct Product {
    pub left: Factor,
    pub right: Factor,
    pub result: Array,
    /// The result's images, channels, rows and columns.
    pub shape: [usize; 4],
    pub depth: usize,
}

impl Kernel for Product {
    fn run(&self, cpu: Cpu, arrays: &mut Loans<'_>) {
        let [images, channels, height, width] = self.shape;
        let [left, right] = [&self.left, &self.right].map(|factor| arrays.read(factor.array));
        let result = Shared::new(arrays.write(self.result));
        let across = width.div_ceil(COLUMNS);
        let per_plane = across * height.div_ceil(ROWS);
        let work = height.min(ROWS) * COLUMNS * self.depth;
        let tasks = (0..images * channels * per_plane).into_par_iter();
        tasks.with_min_len(LEAST_WORK.div_ceil(work)).for_each(|task| {
            let plane = task / per_plane;
            let top = task % per_plane / across * ROWS;
            let first = task % across * COLUMNS;
            let rows = ROWS.min(height - top);
            let columns = COLUMNS.min(width - first);
            with_scratch([DEPTH * COLUMNS, ROWS * COLUMNS], |[panel, sums]| {
                for k in (0..self.depth).step_by(DEPTH) {
                    let depth = DEPTH.min(self.depth - k);
                    let (floats, strides) =
                        self.right.from(right, [plane / channels, plane % channels, k, first]);
                    vectorized!(cpu, simd => pack(simd, floats, strides, [depth, columns], panel));
                    let (floats, strides) =
                        self.left.from(left, [plane / channels, plane % channels, top, k]);
                    let sizes = Sizes { rows, depth, columns: columns.next_multiple_of(cpu.lanes()) };
                    let panel = Rows { floats: &*panel, pitch: COLUMNS };
                    let sums = Rows { floats: &mut *sums, pitch: COLUMNS };
                    multiply(cpu, sizes, Left { floats, strides }, panel, sums, k > 0);
                }
                for (row, sums) in sums.chunks(COLUMNS).take(rows).enumerate() {
                    let start = (plane * height + top + row) * width + first;
                    // SAFETY: each task has its own rows and columns of its plane.
                    unsafe { result.part(start, columns) }.copy_from_slice(&sums[..columns]);
                }
            });
        });
    }
}

impl Factor {
    /// Its floats from this entry on, and the strides of its rows and columns.
    fn from<'a>(&self, floats: &'a [f32], at: [usize; 4]) -> (&'a [f32], [usize; 2]) {
        let start: usize = at.iter().zip(self.strides).map(|(at, stride)| at * stride).sum();
        (&floats[start..], [self.strides[2], self.strides[3]])
    }
}

/// Copies a part of a matrix that lies by rows or by columns into rows of [`COLUMNS`].
#[inline(always)]
fn pack<S: Simd>(simd: S, from: &[f32], strides: [usize; 2], [rows, columns]: [usize; 2], panel: &mut [f32]) {
    let lanes = lanes(simd);
    if strides[1] == 1 {
        for (row, to) in panel.chunks_mut(COLUMNS).take(rows).enumerate() {
            to[..columns].copy_from_slice(&from[row * strides[0]..][..columns]);
        }
        return;
    }
    for top in (0..rows).step_by(lanes) {
        for first in (0..columns).step_by(lanes) {
            let from = &from[top + first * strides[1]..];
            let to = &mut panel[top * COLUMNS + first..];
            // Reading past the part's edge does no harm, as long as the array goes on.
            if (lanes - 1) * strides[1] + lanes <= from.len() {
                transpose(simd, from, to, [strides[1], COLUMNS]);
                continue;
            }
            for column in 0..lanes.min(columns - first) {
                for row in 0..lanes.min(rows - top) {
                    to[row * COLUMNS + column] = from[column * strides[1] + row];
                }
            }
        }
    }
}
