//! Figures that sum up many samples.

use std::ops::{Add, Div, Sub};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use unsmear_kernels::Cpu;

use super::{Encoding, Image, PIECE};

/// The median magnitude of normal noise, in its deviations.
pub const NORMAL_MEDIAN: f32 = 0.6745;

/// Samples are taken in runs of whole pixels, with at least this many to fill some vectors.
const RUN: usize = 96;

/// The value that this share of them lie below; 0 if there are none.
pub fn quantile<T: Copy + Default + Into<f64>>(values: impl IntoIterator<Item = T>, share: f32) -> T {
    let mut values = Vec::from_iter(values);
    let Some(last) = values.len().checked_sub(1) else { return T::default() };
    let rank = (last as f64 * f64::from(share)).round() as usize;
    *values.select_nth_unstable_by(rank, |&a, &b| a.into().total_cmp(&b.into())).1
}

/// In dB, of these errors of values that are 1 at white.
pub fn psnr(errors: impl ExactSizeIterator<Item = f32>) -> f64 {
    let count = errors.len() as f64;
    -10.0 * (errors.map(|error| f64::from(error).powi(2)).sum::<f64>() / count).log10()
}

/// The diagonal Haar coefficient of a 2x2 block, which holds little but its noise. It serves numbers
/// and tensors alike.
pub fn diagonal_haar<T>([a, b, c, d]: [T; 4]) -> T
where
    T: Add<Output = T> + Sub<Output = T> + Div<f32, Output = T>,
{
    (a - b - c + d) / 2.0
}

/// The mean and the spread of finite samples, in a form that adds up over parts.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Spread {
    count: f64,
    pub mean: f64,
    /// The sum of squares about the mean.
    squares: f64,
}

impl Spread {
    pub fn of_channels(image: &Image) -> Vec<Self> {
        let (samples, channels) = (image.samples(), image.size().channels as usize);
        // Sums about a sample do not cancel on a large pedestal.
        let origin =
            |channel| samples[channel..].iter().step_by(channels).copied().find(|v: &f32| v.is_finite());
        let origins = Vec::from_iter((0..channels).map(|channel| origin(channel).unwrap_or(0.0)));
        let lanes = origins.repeat(RUN.div_ceil(channels));
        let of_piece = |piece: &[f32]| {
            Cpu::detect().run(
                #[inline(always)]
                || {
                    let [mut counts, mut sums, mut squares] = [(); 3].map(|()| vec![0f64; lanes.len()]);
                    for run in piece.chunks(lanes.len()) {
                        let totals = counts.iter_mut().zip(&mut sums).zip(&mut squares);
                        for (((count, sum), square), (&value, &origin)) in totals.zip(run.iter().zip(&lanes))
                        {
                            let offset =
                                f64::from(if value.is_finite() { value } else { origin }) - f64::from(origin);
                            *count += f64::from(f32::from(value.is_finite()));
                            *sum += offset;
                            *square += offset * offset;
                        }
                    }
                    [counts, sums, squares]
                },
            )
        };
        let pieces: Vec<_> = samples.par_chunks(lanes.len().saturating_mul(1024)).map(of_piece).collect();
        let finish = |(channel, origin): (usize, f32)| {
            let terms = |kind: usize| {
                pieces.iter().flat_map(move |piece| piece[kind][channel..].iter().step_by(channels))
            };
            let [count, sum, squares] = [0, 1, 2].map(|kind| terms(kind).sum::<f64>());
            let shift = sum / count.max(1.0);
            Self { count, mean: f64::from(origin) + shift, squares: (squares - shift * sum).max(0.0) }
        };
        origins.into_iter().enumerate().map(finish).collect()
    }

    pub fn merged(self, other: Self) -> Self {
        let count = self.count + other.count;
        let share = other.count / count.max(1.0);
        let gap = other.mean - self.mean;
        let squares = self.squares + other.squares + gap * gap * self.count * share;
        Self { count, mean: self.mean + share * gap, squares }
    }

    pub fn variance(self) -> f64 {
        self.squares / self.count.max(1.0)
    }
}

/// The ends of the finite samples' range.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Extremes {
    least: f32,
    /// The two highest values, each with its count.
    top: [(f32, u64); 2],
}

impl Extremes {
    const NONE: Self = Self { least: f32::MAX, top: [(f32::MIN, 0); 2] };

    pub fn of_channels(image: &Image) -> Vec<Self> {
        let channels = image.size().channels as usize;
        let of_piece = |piece: &[f32]| {
            Cpu::detect().run(
                #[inline(always)]
                || Self::of_piece(piece, channels),
            )
        };
        let merge = |a: Vec<Self>, b: Vec<Self>| a.into_iter().zip(b).map(|(a, b)| a.merged(b)).collect();
        let pieces = image.samples().par_chunks(PIECE.next_multiple_of(channels));
        pieces.map(of_piece).reduce(|| vec![Self::NONE; channels], merge)
    }

    pub fn of_all(parts: &[Self]) -> Self {
        parts.iter().copied().fold(Self::NONE, Self::merged)
    }

    #[inline(always)]
    fn of_piece(piece: &[f32], channels: usize) -> Vec<Self> {
        let mut found = vec![Self::NONE; channels];
        let len = RUN.next_multiple_of(channels);
        let (mut lows, mut highs) = (vec![f32::MAX; len], vec![f32::MIN; len]);
        for run in piece.chunks(len) {
            // Most runs hold nothing new, which is seen a vector at a time.
            let bounded = run.iter().zip(lows.iter().zip(&highs));
            if !bounded.fold(false, |any, (value, (low, high))| any | (value < low) | (value >= high)) {
                continue;
            }
            for (channel, extremes) in found.iter_mut().enumerate() {
                let known = (extremes.least, extremes.top[1].0);
                run[channel..].iter().step_by(channels).for_each(|&value| extremes.add(value));
                if known != (extremes.least, extremes.top[1].0) {
                    lows[channel..].iter_mut().step_by(channels).for_each(|low| *low = extremes.least);
                    highs[channel..].iter_mut().step_by(channels).for_each(|high| *high = extremes.top[1].0);
                }
            }
        }
        found
    }

    fn add(&mut self, value: f32) {
        if (value < self.least || value >= self.top[1].0) && value.is_finite() {
            self.least = self.least.min(value);
            self.count(value, 1);
        }
    }

    fn count(&mut self, value: f32, count: u64) {
        match self.top.iter().position(|&(known, _)| value >= known) {
            Some(rank) if self.top[rank].0 == value => self.top[rank].1 += count,
            Some(0) => self.top = [(value, count), self.top[0]],
            Some(_) => self.top[1] = (value, count),
            None => {}
        }
    }

    pub fn merged(mut self, other: Self) -> Self {
        self.least = self.least.min(other.least);
        other.top.into_iter().for_each(|(value, count)| self.count(value, count));
        self
    }

    /// The least and the greatest; zeros if there are none.
    pub fn span(&self) -> (f32, f32) {
        if self.top[0].1 == 0 { (0.0, 0.0) } else { (self.least, self.top[0].0) }
    }

    /// The level at which the image clips.
    pub fn white(&self, encoding: &Encoding) -> Option<f32> {
        // Only 8-bit photos are sure to use their format's whole range.
        if encoding.processed {
            return encoding.full_scale;
        }
        let (least, most) = self.span();
        let stated = encoding.saturation.filter(|&level| level > least && most <= 1.1 * level);
        // After clipping, far more samples have the highest value than the next one down.
        let [(_, top), (_, below)] = self.top;
        let piles_up = below > 0 && top >= 8 && top > 4 * below;
        stated.or(piles_up.then_some(most)).or(encoding.full_scale)
    }
}
