//! The FFT of a vector of lines, in place. The forward one leaves the frequencies in digit-reversed
//! order and the inverse takes them so, which spares both the reordering.

use std::f64::consts::TAU;

use super::butterflies::{Butterfly, Complex};
use crate::Cpu;
use crate::vector::*;

/// Each radix, and about what a sweep of it costs for each value.
const RADICES: [(usize, u32); 11] =
    [(8, 12), (10, 15), (9, 15), (7, 13), (6, 11), (5, 11), (4, 10), (3, 10), (2, 9), (11, 20), (13, 24)];
/// A part of a line with no more floats than this takes all its sweeps at once, since it stays in the cache.
const CACHED: usize = 10 << 10;

/// One sweep of butterflies.
struct Stage {
    radix: usize,
    /// The distance between the values of one butterfly.
    stride: usize,
    /// For each butterfly of a group, the roots for all its values but the first.
    twiddles: Vec<[f32; 2]>,
}

pub struct Line {
    stages: Vec<Stage>,
    /// Where the forward transform leaves each frequency.
    pub(super) places: Vec<usize>,
}

/// The cheapest factors of a length, and their cost.
fn factors(length: usize, radices: &[(usize, u32)]) -> Option<(u32, Vec<usize>)> {
    if length == 1 {
        return Some((0, Vec::new()));
    }
    let starts = radices.iter().enumerate().filter(|(_, (radix, _))| length.is_multiple_of(*radix));
    let ways = starts.filter_map(|(index, &(radix, cost))| {
        let (more, rest) = factors(length / radix, &radices[index..])?;
        Some((cost + more, [vec![radix], rest].concat()))
    });
    ways.min_by_key(|(cost, _)| *cost)
}

impl Line {
    /// No prime factor of the length may be above 13.
    pub fn new(length: usize) -> Self {
        let (_, radices) = factors(length, &RADICES).expect("a smooth length");
        let mut stages = Vec::new();
        let mut group = length;
        for radix in radices {
            let stride = group / radix;
            let turns = (0..stride).flat_map(|first| (1..radix).map(move |value| first * value));
            let angles = turns.map(|turn| -TAU * turn as f64 / group as f64);
            let twiddles = angles.map(|angle| [angle.cos() as f32, angle.sin() as f32]).collect();
            stages.push(Stage { radix, stride, twiddles });
            group = stride;
        }
        let place = |mut frequency: usize| {
            let mut place = 0;
            for stage in &stages {
                place += frequency % stage.radix * stage.stride;
                frequency /= stage.radix;
            }
            place
        };
        let places = (0..length).map(place).collect();
        Self { stages, places }
    }

    pub(super) fn forward(&self, cpu: Cpu, line: &mut [f32]) {
        self.descend(cpu, 0, line, 0, [true, false], &mut |_, _| {});
    }

    /// It leaves the values too large by the line's length.
    pub(super) fn inverse(&self, cpu: Cpu, line: &mut [f32]) {
        self.descend(cpu, 0, line, 0, [false, true], &mut |_, _| {});
    }

    /// Transforms a line and back. In between, `filter` gets each part of it and that part's offset.
    pub(super) fn filter(&self, cpu: Cpu, line: &mut [f32], mut filter: impl FnMut(&mut [f32], usize)) {
        self.descend(cpu, 0, line, 0, [true, true], &mut filter);
    }

    /// Goes depth first, so that each part is finished while it is in the cache.
    fn descend(
        &self,
        cpu: Cpu,
        level: usize,
        part: &mut [f32],
        offset: usize,
        directions @ [forward, inverse]: [bool; 2],
        between: &mut dyn FnMut(&mut [f32], usize),
    ) {
        let is_cached = part.len() <= CACHED;
        let stages = if is_cached { &self.stages[level..] } else { &self.stages[level..=level] };
        if forward {
            stages.iter().for_each(|stage| stage.sweep::<false>(cpu, part));
        }
        if is_cached {
            between(part, offset);
        } else {
            let len = part.len() / stages[0].radix;
            for (index, part) in part.chunks_exact_mut(len).enumerate() {
                self.descend(cpu, level + 1, part, offset + index * len, directions, between);
            }
        }
        if inverse {
            stages.iter().rev().for_each(|stage| stage.sweep::<true>(cpu, part));
        }
    }
}

impl Stage {
    fn sweep<const INVERSE: bool>(&self, cpu: Cpu, part: &mut [f32]) {
        macro_rules! radices {
            ($($radix:literal)*) => {
                match self.radix {
                    $($radix => vectorized!(cpu, simd => self.sweep_of::<_, $radix, INVERSE>(simd, part)),)*
                    _ => unreachable!("every radix is listed"),
                }
            };
        }
        radices!(2 3 4 5 6 7 8 9 10 11 13);
    }

    #[inline(always)]
    fn sweep_of<S: Simd, const RADIX: usize, const INVERSE: bool>(&self, simd: S, part: &mut [f32])
    where
        [Complex<S>; RADIX]: Butterfly,
    {
        let value_len = 2 * lanes(simd);
        let strides = [self.stride * value_len, lanes(simd)];
        for group in part.chunks_exact_mut(RADIX * strides[0]) {
            butterfly::<S, RADIX, INVERSE>(simd, Lattice::new(group, strides), None);
            for (first, twiddles) in self.twiddles.chunks_exact(RADIX - 1).enumerate().skip(1) {
                let values = Lattice::new(&mut group[first * value_len..], strides);
                butterfly::<S, RADIX, INVERSE>(simd, values, Some(twiddles));
            }
        }
    }
}

/// Swapping the real and imaginary parts, before and after, turns a transform into its inverse.
#[inline(always)]
fn butterfly<S: Simd, const RADIX: usize, const INVERSE: bool>(
    simd: S,
    mut values: Lattice<&mut [f32], RADIX, 2>,
    twiddles: Option<&[[f32; 2]]>,
) where
    [Complex<S>; RADIX]: Butterfly,
{
    let [re, im] = if INVERSE { [1, 0] } else { [0, 1] };
    let mut x = [Complex { re: splat(simd, 0.0), im: splat(simd, 0.0) }; RADIX];
    unrolled!(index < RADIX, {
        x[index] = Complex { re: values.get(simd, index, re), im: values.get(simd, index, im) };
    });
    if !INVERSE {
        x = x.transform();
    }
    if let Some(twiddles) = twiddles {
        unrolled!(index < RADIX - 1, {
            let [cos, sin] = twiddles[index];
            x[index + 1] = x[index + 1].times(Complex { re: splat(simd, cos), im: splat(simd, sin) });
        });
    }
    if INVERSE {
        x = x.transform();
    }
    unrolled!(index < RADIX, {
        values.set(simd, index, re, x[index].re);
        values.set(simd, index, im, x[index].im);
    });
}
