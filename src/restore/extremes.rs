//! The ends of an image's range, and where it clips.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::White;
use crate::Encoding;
use crate::image::PIECE;

/// Of the finite samples.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Extremes {
    least: f32,
    /// The two highest values, each with its count.
    top: [(f32, u64); 2],
}

impl Extremes {
    const NONE: Self = Self { least: f32::MAX, top: [(f32::MIN, 0); 2] };

    pub fn of(samples: &[f32]) -> Self {
        samples.par_chunks(PIECE).map(Self::of_piece).reduce(|| Self::NONE, Self::merged)
    }

    fn of_piece(samples: &[f32]) -> Self {
        let mut found = Self::NONE;
        for &value in samples {
            if (value < found.least || value >= found.top[1].0) && value.is_finite() {
                found.least = found.least.min(value);
                found.count(value, 1);
            }
        }
        found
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
    pub fn white(&self, encoding: &Encoding, asked: White) -> Option<f32> {
        let ((least, most), [(_, top), (_, below)]) = (self.span(), self.top);
        match asked {
            // Only 8-bit photos are sure to use their format's whole range.
            White::Auto if encoding.processed => encoding.full_scale,
            White::Auto => {
                let stated = encoding.saturation.filter(|&level| level > least && most <= 1.1 * level);
                // After clipping, far more samples have the highest value than the next one down.
                let piles_up = below > 0 && top >= 8 && top > 4 * below;
                stated.or(piles_up.then_some(most)).or(encoding.full_scale)
            }
            White::None => None,
            White::Level(level) => Some(level),
        }
    }
}
