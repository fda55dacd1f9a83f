//! The level that a z-stack's specimen stands on: the camera's offset, and any light that is everywhere.

use serde::{Deserialize, Serialize};

use crate::image::Image;

/// Squares of this side fit beside a cell that fills the frame. Noise puts the darkest of them about
/// one deviation too low, which does far less harm than a level that is too high.
const SIDE: usize = 4;

/// The least mean of any square, in a form that adds up over parts.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Background(Option<f32>);

impl Background {
    /// Squares with a hole in them do not count, unless all have one.
    pub fn of(slice: &Image) -> Self {
        let [height, width] = [slice.size().height, slice.size().width].map(|len| len as usize);
        let [rows, columns] = [height.min(SIDE), width.min(SIDE)];
        let mut means = Vec::new();
        for band in slice.samples().chunks_exact(rows * width) {
            let mut sums = vec![0.0; width];
            for row in band.chunks(width) {
                sums.iter_mut().zip(row).for_each(|(sum, sample)| *sum += sample / (rows * columns) as f32);
            }
            means.extend(sums.chunks_exact(columns).map(|square| square.iter().sum::<f32>()));
        }
        let least =
            |values: &[f32]| values.iter().copied().filter(|value| value.is_finite()).reduce(f32::min);
        Self(least(&means).or_else(|| least(slice.samples())))
    }

    pub fn merged(self, other: Self) -> Self {
        Self(self.0.into_iter().chain(other.0).reduce(f32::min))
    }

    /// There is none where nothing was seen.
    pub fn level(self) -> Option<f32> {
        self.0
    }
}
