//! 3x3 layers of stride 1, by Winograd's transform. A block of tiles goes all the way from the
//! input to the pointwise work after the layer while it is in the cache.

use std::ops::Range;

use rayon::prelude::*;

use super::transforms::{Input, Output, Transform};
use super::{Features, Source, block_len, odd_lines, runs};
use crate::matrix::{Left, Rows, Sizes, multiply};
use crate::pointwise::{Area, Formula, Machine};
use crate::prefetch::Wanted;
use crate::scratch::with_scratch;
use crate::vector::*;
use crate::{Array, Cpu, Kernel, Loans};

pub const POINTS: usize = 36;
/// The tiles in a block: enough to be worth fetching the filters for.
const BLOCK: usize = 24;
/// The floats in each row of outputs that the pointwise work gets at a time.
const STAGED: usize = 768;

/// How outputs are divided into tiles. A dilated layer is a plain one on each sub-lattice, so there
/// a group of tiles side by side interleaves to fill its rows.
#[derive(Clone, Copy)]
pub struct Tiles {
    /// Images, rows and columns.
    pub extent: [usize; 3],
    pub dilation: usize,
}

impl Tiles {
    fn along(self, axis: usize) -> usize {
        self.extent[axis].div_ceil(4 * self.dilation) * self.dilation
    }

    pub(super) fn count(self) -> usize {
        self.extent[0] * self.along(1) * self.along(2)
    }

    /// The image, row and column of each tile's first output.
    #[inline(always)]
    fn corners(self, tiles: Range<usize>) -> impl Iterator<Item = [usize; 3]> {
        let [down, across] = [self.along(1), self.along(2)];
        let place = move |index: usize| index / self.dilation * 4 * self.dilation + index % self.dilation;
        tiles.map(move |tile| [tile / across / down, place(tile / across % down), place(tile % across)])
    }

    /// The image, row and columns of each row of the `side`x`side` pixels about some tiles.
    fn rows(
        self,
        tiles: Range<usize>,
        side: usize,
    ) -> impl Iterator<Item = (usize, Range<usize>, Range<usize>)> {
        let Self { extent: [_, height, width], dilation } = self;
        runs(tiles, self.along(2)).flat_map(move |run| {
            let [image, top, left] = self.corners(run.clone()).next().expect("a tile");
            let columns = left..width.min(left + 4 * run.len());
            let rows =
                (0..side).map(move |row| (top + row * dilation).wrapping_sub((side - 4) / 2 * dilation));
            rows.filter(move |&y| y < height).map(move |y| (image, y..y + 1, columns.clone()))
        })
    }

    fn want_sources(self, sources: &[Source], tiles: Range<usize>, wanted: &mut Wanted) {
        for (image, rows, columns) in self.rows(tiles, 6) {
            sources.iter().for_each(|source| source.want(image, rows.start, columns.clone(), wanted));
        }
    }

    /// Transforms the `N`x`N` pixels about each tile into a row of each point's matrix. `strides`
    /// leads from one matrix to the next, and from one row to the next.
    #[inline(always)]
    pub(super) fn unfold<S: Simd, T: Transform<N, 6>, const N: usize>(
        self,
        simd: S,
        source: Source,
        tiles: Range<usize>,
        (matrices, strides): (&mut [f32], [usize; 2]),
        spare: &mut [f32],
    ) {
        let Features { shape: [.., width], depth, .. } = source.features;
        let lead = (N - 4) / 2 * self.dilation;
        let reach = (N - 1) * self.dilation;
        for (row, [image, y, x]) in self.corners(tiles).enumerate() {
            let [top, left] = [y.wrapping_sub(lead), x.wrapping_sub(lead)];
            let last = source.from(image, top.wrapping_add(reach), left.wrapping_add(reach));
            let (pixels, steps) = match (source.from(image, top, left), last) {
                (Some(pixels), Some(_)) => (pixels, [width * depth * self.dilation, depth * self.dilation]),
                _ => {
                    self.pad::<S, N>(simd, source, [image, top, left], spare);
                    (&*spare, [N * depth, depth])
                }
            };
            for channel in (0..depth).step_by(lanes(simd)) {
                let points = &mut matrices[row * strides[1] + channel..];
                let points = Lattice::new(points, [6 * strides[0], strides[0]]);
                T::apply(simd, Lattice::new(&pixels[channel..], steps), points);
            }
        }
    }

    /// Copies pixels of which some are outside the image, and count as zeros.
    #[inline(always)]
    fn pad<S: Simd, const N: usize>(
        self,
        simd: S,
        source: Source,
        [image, top, left]: [usize; 3],
        to: &mut [f32],
    ) {
        for (index, to) in to.chunks_exact_mut(source.features.depth).take(N * N).enumerate() {
            let y = top.wrapping_add(index / N * self.dilation);
            let x = left.wrapping_add(index % N * self.dilation);
            let pixel = source.from(image, y, x);
            for channel in (0..to.len()).step_by(lanes(simd)) {
                let vector =
                    if let Some(pixel) = pixel { load(simd, pixel, channel) } else { splat(simd, 0.0) };
                store(simd, to, channel, vector);
            }
        }
    }

    /// Unfolds several sources side by side.
    pub(super) fn unfold_sources(
        self,
        cpu: Cpu,
        sources: &[Source],
        tiles: Range<usize>,
        (matrices, strides): (&mut [f32], [usize; 2]),
        spare: &mut [f32],
    ) {
        let mut column = 0;
        for &source in sources {
            let to = (&mut matrices[column..], strides);
            vectorized!(cpu, simd => self.unfold::<_, Input, 6>(simd, source, tiles.clone(), to, spare));
            column += source.features.depth;
        }
    }
}

pub struct TileLayer {
    pub tiles: Tiles,
    pub sources: Vec<Features>,
    /// `[point][input][output]`
    pub filters: Array,
    /// The floats of an output pixel.
    pub depth: usize,
    /// Its head is the layer's output.
    pub formula: Formula,
}

impl Kernel for TileLayer {
    fn run(&self, cpu: Cpu, arrays: &mut Loans<'_>) {
        let sources = Vec::from_iter(self.sources.iter().map(|source| source.read(arrays)));
        let filters = arrays.read(self.filters);
        let bound = self.formula.bind(arrays);
        let count = self.tiles.count();
        let block = block_len(count, BLOCK).next_multiple_of(self.tiles.dilation);
        let pitch: usize = self.sources.iter().map(|source| source.depth).sum();
        let matrix_len = odd_lines(block * pitch.max(self.depth));
        let spare_len = (POINTS * pitch).max(16 * self.staged_tiles() * self.depth);
        (0..count.div_ceil(block)).into_par_iter().for_each(|index| {
            let tiles = index * block..count.min((index + 1) * block);
            let lengths = [(POINTS + 1) * matrix_len, spare_len, bound.registers_len()];
            with_scratch(lengths, |[matrices, spare, registers]| {
                let inputs = (&mut matrices[matrix_len..], [matrix_len, pitch]);
                self.tiles.unfold_sources(cpu, &sources, tiles.clone(), inputs, spare);
                let mut wanted = Wanted::default();
                self.tiles.want_sources(&sources, tiles.end..count.min(tiles.end + block), &mut wanted);
                for (image, rows, columns) in self.tiles.rows(tiles.clone(), 4) {
                    bound.want(&Area { image, channel: 0, rows, columns }, &mut wanted);
                }
                let share = wanted.lines().div_ceil(POINTS);
                // Each product takes the place of the matrix before its own, which is spent.
                for point in 0..POINTS {
                    let filters = &filters[point * filters.len() / POINTS..];
                    wanted.fetch(share);
                    let (products, inputs) = matrices[point * matrix_len..].split_at_mut(matrix_len);
                    self.multiply(cpu, tiles.len(), Rows { floats: inputs, pitch }, filters, products);
                }
                self.finish(cpu, tiles, (matrices, matrix_len), spare, &mut bound.machine(cpu, registers));
            });
        });
    }
}

impl TileLayer {
    fn multiply(&self, cpu: Cpu, rows: usize, inputs: Rows<&[f32]>, filters: &[f32], products: &mut [f32]) {
        let mut column = 0;
        let mut channel = 0;
        for source in &self.sources {
            let sizes = Sizes { rows, depth: source.channels(), columns: self.depth };
            let left = Left { floats: &inputs.floats[column..], strides: [inputs.pitch, 1] };
            let right = Rows { floats: &filters[channel * self.depth..], pitch: self.depth };
            multiply(cpu, sizes, left, right, Rows { floats: products, pitch: self.depth }, column > 0);
            column += source.depth;
            channel += source.channels();
        }
    }

    /// Whole groups.
    fn staged_tiles(&self) -> usize {
        (STAGED / (4 * self.depth * self.tiles.dilation)).max(1) * self.tiles.dilation
    }

    /// Turns products into outputs, a few tiles of one row at a time, and hands those on.
    fn finish(
        &self,
        cpu: Cpu,
        tiles: Range<usize>,
        (products, matrix_len): (&[f32], usize),
        staged: &mut [f32],
        machine: &mut Machine,
    ) {
        let Tiles { extent: [_, height, width], dilation } = self.tiles;
        let across = self.tiles.along(2);
        let pitch = 4 * self.staged_tiles() * self.depth;
        let mut first = tiles.start;
        while first < tiles.end {
            let count = self.staged_tiles().min(tiles.end - first).min(across - first % across);
            let [image, top, left] = self.tiles.corners(first..tiles.end).next().expect("a tile");
            let products = &products[(first - tiles.start) * self.depth..];
            vectorized!(cpu, simd => self.fold(simd, count, (products, matrix_len), (staged, pitch)));
            for (y, outputs) in (top..height).step_by(dilation).zip(staged.chunks_mut(pitch).take(4)) {
                let area =
                    Area { image, channel: 0, rows: y..y + 1, columns: left..width.min(left + 4 * count) };
                // SAFETY: every pixel belongs to one group of tiles, and every group to one block.
                unsafe { machine.run(&area, outputs, pitch) };
            }
            first += count;
        }
    }

    #[inline(always)]
    fn fold<S: Simd>(
        &self,
        simd: S,
        count: usize,
        (products, matrix_len): (&[f32], usize),
        (staged, pitch): (&mut [f32], usize),
    ) {
        let dilation = self.tiles.dilation;
        for tile in 0..count {
            let column = tile / dilation * 4 * dilation + tile % dilation;
            for channel in (0..self.depth).step_by(lanes(simd)) {
                let points =
                    Lattice::new(&products[tile * self.depth + channel..], [6 * matrix_len, matrix_len]);
                let outputs = &mut staged[column * self.depth + channel..];
                Output::apply(simd, points, Lattice::new(outputs, [pitch, dilation * self.depth]));
            }
        }
    }
}
