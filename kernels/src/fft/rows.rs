//! The row passes. One ends a convolution, does the pointwise work that follows, and begins the next.

use std::sync::Arc;

use rayon::prelude::*;

use super::{Line, Strips};
use crate::memory::Shared;
use crate::pointwise::{Area, CHUNK, Formula};
use crate::scratch::with_scratch;
use crate::vector::*;
use crate::{Array, Cpu, Kernel, Loans};

pub struct Rows {
    pub strips: Strips,
    pub line: Arc<Line>,
    pub spectrum: Array,
    /// The formula's head is the inverse of the spectrum.
    pub inverse: bool,
    /// Its tail, transformed and doubled, becomes the spectrum.
    pub forward: bool,
    pub formula: Formula,
}

impl Kernel for Rows {
    fn run(&self, cpu: Cpu, arrays: &mut Loans<'_>) {
        let Strips { shape: [_, channels, _, width], lanes } = self.strips;
        let band = self.strips.band();
        let pitch = width.max(lanes);
        let padded = band * width.next_multiple_of(lanes);
        let spectrum = Shared::new(arrays.write(self.spectrum));
        let areas = self.formula.areas([band, width]);
        let bound = self.formula.bind(arrays);
        let run = |area: &Area| {
            let mut pieces = Vec::from_iter((0..self.strips.count()).map(|strip| {
                let index = (area.image * self.strips.count() + strip) * channels + area.channel;
                let start = index * self.strips.strip_len() + area.rows.start * 2 * lanes;
                // SAFETY: each area has its own band of each strip of its plane.
                unsafe { spectrum.part(start, band * 2 * lanes) }
            }));
            with_scratch([padded + CHUNK, padded, bound.registers_len()], |[rows, line, registers]| {
                if self.inverse {
                    vectorized!(cpu, simd => self.join(simd, &pieces, line));
                    self.line.inverse(cpu, &mut line[..band * width]);
                    vectorized!(cpu, simd => line_to_rows(simd, line, rows, pitch));
                }
                let mut machine = bound.machine(cpu, registers);
                // SAFETY: the areas do not overlap.
                unsafe { machine.run(area, rows, pitch) };
                if self.forward {
                    rows[area.rows.len() * pitch..].fill(0.0);
                    vectorized!(cpu, simd => rows_to_line(simd, rows, line, pitch));
                    self.line.forward(cpu, &mut line[..band * width]);
                    vectorized!(cpu, simd => self.separate(simd, line, &mut pieces));
                }
                machine.sums()
            })
        };
        let sums: Vec<_> = areas.par_iter().map(run).collect();
        self.formula.store_sums(&areas, &sums, arrays);
    }
}

impl Rows {
    /// The offsets in the line of a frequency and of its mirror.
    #[inline(always)]
    fn mirrors(&self, bin: usize, lanes: usize) -> [usize; 2] {
        let places = &self.line.places;
        let mirror = if bin == 0 { 0 } else { places.len() - bin };
        [places[bin] * 2 * lanes, places[mirror] * 2 * lanes]
    }

    /// Parts the spectrum of each complex line into those of its two real rows.
    #[inline(always)]
    fn separate<S: Simd>(&self, simd: S, line: &[f32], pieces: &mut [&mut [f32]]) {
        let lanes = lanes(simd);
        let mut squares = [[0.0; 256]; 4];
        for (strip, piece) in pieces.iter_mut().enumerate() {
            for (lane, bin) in (strip * lanes..self.strips.bins()).take(lanes).enumerate() {
                let [here, mirror] = self.mirrors(bin, lanes);
                let [re, im] = [load(simd, line, here), load(simd, line, here + lanes)];
                let [mirror_re, mirror_im] = [load(simd, line, mirror), load(simd, line, mirror + lanes)];
                let parts = [re + mirror_re, im - mirror_im, im + mirror_im, mirror_re - re];
                for (square, part) in squares.iter_mut().zip(parts) {
                    store(simd, square, lane * lanes, part);
                }
            }
            for (part, square) in squares.iter().enumerate() {
                transpose(simd, square, &mut piece[part * lanes..], [lanes, 4 * lanes]);
            }
        }
    }

    /// The reverse of that.
    #[inline(always)]
    fn join<S: Simd>(&self, simd: S, pieces: &[&mut [f32]], line: &mut [f32]) {
        let lanes = lanes(simd);
        let mut squares = [[0.0; 256]; 4];
        for (strip, piece) in pieces.iter().enumerate() {
            for (part, square) in squares.iter_mut().enumerate() {
                transpose(simd, &piece[part * lanes..], square, [4 * lanes, lanes]);
            }
            for (lane, bin) in (strip * lanes..self.strips.bins()).take(lanes).enumerate() {
                let [here, mirror] = self.mirrors(bin, lanes);
                let at = lane * lanes;
                let [even_re, mut even_im] = [load(simd, &squares[0], at), load(simd, &squares[1], at)];
                let [odd_re, mut odd_im] = [load(simd, &squares[2], at), load(simd, &squares[3], at)];
                // A frequency that is its own mirror is real.
                if here == mirror {
                    [even_im, odd_im] = [splat(simd, 0.0); 2];
                }
                store(simd, line, here, even_re - odd_im);
                store(simd, line, here + lanes, odd_re + even_im);
                store(simd, line, mirror, even_re + odd_im);
                store(simd, line, mirror + lanes, odd_re - even_im);
            }
        }
    }
}

/// Even rows become real parts, and odd rows imaginary ones.
#[inline(always)]
fn rows_to_line<S: Simd>(simd: S, rows: &[f32], line: &mut [f32], pitch: usize) {
    let lanes = lanes(simd);
    for column in (0..pitch).step_by(lanes) {
        for odd in 0..2 {
            let to = &mut line[(2 * column + odd) * lanes..];
            transpose(simd, &rows[odd * pitch + column..], to, [2 * pitch, 2 * lanes]);
        }
    }
}

/// The end of a row can spill into the next, so the ends go first.
#[inline(always)]
fn line_to_rows<S: Simd>(simd: S, line: &[f32], rows: &mut [f32], pitch: usize) {
    let lanes = lanes(simd);
    for column in (0..pitch).step_by(lanes).rev() {
        for odd in 0..2 {
            let from = &line[(2 * column + odd) * lanes..];
            transpose(simd, from, &mut rows[odd * pitch + column..], [2 * lanes, 2 * pitch]);
        }
    }
}
