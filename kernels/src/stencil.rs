//! The filters of iRestNet's barrier network, from some planes to one, forward and backward.
//!
//! With a stride, column `x` meets the taps `(x + 2) % stride` and every `stride`th after it. Each
//! such turn is a row times a pattern that repeats, which needs no shuffling.

use std::ops::Range;

use rayon::prelude::*;

use crate::memory::LINE;
use crate::pointwise::softplus;
use crate::vector::*;
use crate::{Array, Cpu, Kernel, Loans};

/// How far above and left of its output a filter's first tap is.
const LEAD: usize = 2;
/// The rows of a task.
const ROWS: usize = 8;

#[derive(Clone, Copy)]
pub struct Stencil {
    pub size: usize,
    /// It divides the size, the width and 4.
    pub stride: usize,
    /// The input's images, channels, rows and columns.
    pub shape: [usize; 4],
}

impl Stencil {
    fn turns(self) -> usize {
        self.size / self.stride
    }

    /// The output's rows and columns.
    fn extent(self) -> [usize; 2] {
        [self.shape[2] / self.stride, self.shape[3] / self.stride]
    }

    /// The tap that a column meets on a turn.
    fn tap(self, turn: usize, x: usize) -> usize {
        turn * self.stride + (x + LEAD) % self.stride
    }

    /// The taps that a vector of columns meets, as `[channel][row][turn]`.
    fn patterns(self, taps: &[f32]) -> Vec<[f32; LINE]> {
        let turns = taps.chunks(self.size).flat_map(|row| (0..self.turns()).map(move |turn| (row, turn)));
        turns.map(|(row, turn)| std::array::from_fn(|x| row[self.tap(turn, x)])).collect()
    }

    /// The filter's rows that fall inside the image for a row of outputs, each with the image's.
    fn rows(self, output: usize) -> impl Iterator<Item = (usize, usize)> {
        let rows = (0..self.size).map(move |row| (row, (output * self.stride + row).wrapping_sub(LEAD)));
        rows.filter(move |&(_, y)| y < self.shape[2])
    }

    /// A row's length with room for every tap of every output, the image starting at [`LEAD`].
    fn padded_width(self) -> usize {
        self.shape[3] + self.size
    }

    /// Where the image is in such a row.
    fn inside(self) -> Range<usize> {
        LEAD..LEAD + self.shape[3]
    }

    /// Each row of outputs as the image's columns meet it on the first turn. On each later turn,
    /// they meet it one stride further left.
    fn spread(self, outputs: &[f32]) -> Vec<Vec<f32>> {
        let spread = |row: &[f32]| {
            let mut spread = vec![0.0; self.size + self.padded_width()];
            let cells = spread[self.size..].chunks_exact_mut(self.stride);
            cells.zip(row).for_each(|(cell, &value)| cell.fill(value));
            spread
        };
        outputs.chunks(self.extent()[1]).map(spread).collect()
    }

    fn on_turn(self, spread: &[f32], turn: usize) -> &[f32] {
        &spread[self.size - turn * self.stride..][self.inside()]
    }
}

/// Adds a row times a pattern.
#[inline(always)]
fn add_patterned<S: Simd>(simd: S, sums: &mut [f32], row: &[f32], pattern: &[f32; LINE]) {
    let whole = row.len() / lanes(simd) * lanes(simd);
    let taps = load(simd, pattern, 0);
    for x in (0..whole).step_by(lanes(simd)) {
        store(simd, sums, x, load(simd, row, x).mul_add(taps, load(simd, sums, x)));
    }
    for ((sum, value), tap) in sums[whole..].iter_mut().zip(&row[whole..]).zip(pattern) {
        *sum += value * tap;
    }
}

#[inline(always)]
fn softplus_in_place<S: Simd>(simd: S, values: &mut [f32], bias: f32) {
    for chunk in values.chunks_mut(lanes(simd)) {
        let mut vector = splat(simd, 0.0);
        vector.as_mut_slice()[..chunk.len()].copy_from_slice(chunk);
        chunk.copy_from_slice(&softplus(simd, vector + bias).as_slice()[..chunk.len()]);
    }
}

pub struct Filter {
    pub stencil: Stencil,
    pub image: Array,
    pub taps: Array,
    /// If there is one, it is added and softplus follows.
    pub bias: Option<Array>,
    pub result: Array,
}

impl Kernel for Filter {
    fn run(&self, cpu: Cpu, arrays: &mut Loans<'_>) {
        let stencil @ Stencil { size, stride, shape: [_, channels, height, width] } = self.stencil;
        let [rows, columns] = stencil.extent();
        let image = arrays.read(self.image);
        let patterns = stencil.patterns(arrays.read(self.taps));
        let bias = self.bias.map(|bias| arrays.read(bias)[0]);
        let outputs = arrays.write(self.result).par_chunks_mut(columns).enumerate().with_min_len(ROWS);
        let fresh = || vec![0.0; stencil.padded_width()];
        outputs.for_each_init(fresh, |sums, (index, output)| {
            // Shifted back by its turn, each column's term lands in the cell of its output.
            let mut cells = vec![0.0; columns * stride];
            for turn in 0..stencil.turns() {
                sums.fill(0.0);
                for channel in 0..channels {
                    for (row, y) in stencil.rows(index % rows) {
                        let line = &image[((index / rows * channels + channel) * height + y) * width..][..width];
                        let pattern = &patterns[(channel * size + row) * stencil.turns() + turn];
                        vectorized!(cpu, simd => add_patterned(simd, &mut sums[stencil.inside()], line, pattern));
                    }
                }
                cells.iter_mut().zip(&sums[turn * stride..]).for_each(|(cell, sum)| *cell += sum);
            }
            output.iter_mut().zip(cells.chunks_exact(stride)).for_each(|(to, cell)| *to = cell.iter().sum());
            if let Some(bias) = bias {
                vectorized!(cpu, simd => softplus_in_place(simd, output, bias));
            }
        });
    }
}

/// The gradient of a filter's input.
pub struct Adjoint {
    pub stencil: Stencil,
    pub gradient: Array,
    pub taps: Array,
    pub result: Array,
}

impl Kernel for Adjoint {
    fn run(&self, cpu: Cpu, arrays: &mut Loans<'_>) {
        let stencil @ Stencil { size, shape: [_, channels, height, width], .. } = self.stencil;
        let [rows, _] = stencil.extent();
        let spread = stencil.spread(arrays.read(self.gradient));
        let patterns = stencil.patterns(arrays.read(self.taps));
        arrays.write(self.result).par_chunks_mut(height * width).enumerate().for_each(|(index, plane)| {
            plane.fill(0.0);
            for (output, spread) in spread[index / channels * rows..][..rows].iter().enumerate() {
                for (row, y) in stencil.rows(output) {
                    for turn in 0..stencil.turns() {
                        let pattern = &patterns[(index % channels * size + row) * stencil.turns() + turn];
                        let sums = &mut plane[y * width..][..width];
                        vectorized!(cpu, simd => add_patterned(simd, sums, stencil.on_turn(spread, turn), pattern));
                    }
                }
            }
        });
    }
}

/// The gradient of a filter's taps, for each image by itself.
pub struct Gradient {
    pub stencil: Stencil,
    pub gradient: Array,
    pub image: Array,
    pub result: Array,
}

impl Kernel for Gradient {
    fn run(&self, cpu: Cpu, arrays: &mut Loans<'_>) {
        let stencil @ Stencil { size, shape: [_, channels, height, width], .. } = self.stencil;
        let [rows, _] = stencil.extent();
        let spread = stencil.spread(arrays.read(self.gradient));
        let planes = arrays.read(self.image).par_chunks(height * width);
        let filters = arrays.write(self.result).par_chunks_mut(size * size);
        filters.zip(planes).enumerate().for_each(|(index, (taps, plane))| {
            let mut sums = vec![[0.0; LINE]; size * stencil.turns()];
            for (output, spread) in spread[index / channels * rows..][..rows].iter().enumerate() {
                for (row, y) in stencil.rows(output) {
                    for turn in 0..stencil.turns() {
                        let sums = &mut sums[row * stencil.turns() + turn];
                        let line = &plane[y * width..][..width];
                        vectorized!(cpu, simd => add_products(simd, sums, line, stencil.on_turn(spread, turn)));
                    }
                }
            }
            taps.fill(0.0);
            for (index, sums) in sums.iter().enumerate() {
                let row = &mut taps[index / stencil.turns() * size..];
                sums.iter().enumerate().for_each(|(x, sum)| row[stencil.tap(index % stencil.turns(), x)] += sum);
            }
        });
    }
}

/// Adds the products of two rows, each to the sum of its lane.
#[inline(always)]
fn add_products<S: Simd>(simd: S, sums: &mut [f32; LINE], first: &[f32], second: &[f32]) {
    let whole = first.len() / lanes(simd) * lanes(simd);
    let mut sum = load(simd, sums, 0);
    for x in (0..whole).step_by(lanes(simd)) {
        sum = load(simd, first, x).mul_add(load(simd, second, x), sum);
    }
    store(simd, sums, 0, sum);
    for ((sum, a), b) in sums.iter_mut().zip(&first[whole..]).zip(&second[whole..]) {
        *sum += a * b;
    }
}

/// Adaptive mean pooling to a square of cells, a bias, softplus, and a weight for each cell.
pub struct Cells {
    pub side: usize,
    pub planes: Array,
    /// Their rows and columns.
    pub extent: [usize; 2],
    pub bias: Array,
    pub weights: Array,
    pub result: Array,
}

impl Kernel for Cells {
    fn run(&self, cpu: Cpu, arrays: &mut Loans<'_>) {
        let Self { side, extent: [height, width], .. } = *self;
        let bias = arrays.read(self.bias)[0];
        let weights = arrays.read(self.weights);
        // As in PyTorch, cells round outwards and may overlap.
        let span = |cell: usize, len: usize| cell * len / side..((cell + 1) * len).div_ceil(side);
        let planes = arrays.read(self.planes).chunks(height * width);
        for (cells, plane) in arrays.write(self.result).chunks_mut(side * side).zip(planes) {
            for (down, cells) in cells.chunks_mut(side).enumerate() {
                let rows = span(down, height);
                let mut sums = vec![0.0; width];
                for row in plane[rows.start * width..rows.end * width].chunks(width) {
                    sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
                }
                for (across, cell) in cells.iter_mut().enumerate() {
                    let sums = &sums[span(across, width)];
                    *cell = sums.iter().sum::<f32>() / (rows.len() * sums.len()) as f32;
                }
            }
            vectorized!(cpu, simd => softplus_in_place(simd, cells, bias));
            cells.iter_mut().zip(weights).for_each(|(cell, weight)| *cell *= weight);
        }
    }
}
