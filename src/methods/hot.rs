//! Hot pixels and cosmic rays. They are steeper than any light that came through the PSF, so they
//! are no data, and stay as they are.

use super::Solution;
use crate::graph::Tensor;
use crate::physics::Observation;

/// A hot pixel is this many deviations of its noise above the most that the PSF allows.
const MARGIN: f32 = 4.0;
/// Below this share of the range, rounding acts as noise.
const LEAST_NOISE: f32 = 1e-6;

#[derive(Clone, Copy)]
pub struct HotPixels<'g> {
    /// The observation without them.
    pub rest: Observation<'g>,
    is_hot: Tensor<'g>,
    observed: Tensor<'g>,
}

impl<'g> HotPixels<'g> {
    /// The scene is nowhere much below `ground`. Above that, the PSF lets a pixel be `steepness`
    /// times as high as its neighbours.
    pub fn find(obs: &Observation<'g>, ground: Tensor<'g>, steepness: Tensor<'g>) -> Self {
        let noise_at = |level: Tensor<'g>| obs.variance_at(level).sqrt().max(LEAST_NOISE);
        let around = low_neighbours(obs.y);
        // The neighbours' noise may hide some of their light.
        let allowed = ground + steepness * ((around - ground).relu() + noise_at(around));
        let is_hot = obs.seen * obs.y.greater(allowed + MARGIN * noise_at(obs.y));
        let y = is_hot.select(around, obs.y);
        let seen = obs.seen - is_hot.reduce_channels(Tensor::max);
        obs.y.graph().settle(&[y, seen, is_hot]);
        Self { rest: Observation { y, seen, ..*obs }, is_hot, observed: obs.y }
    }

    /// Completes a solution for the rest.
    pub fn put_back(&self, solution: Solution<'g>) -> Solution<'g> {
        let result = self.is_hot.select(self.observed, solution.result);
        Solution { result, is_hot: Some(self.is_hot), ..solution }
    }
}

/// The second least mean of two opposite neighbours. A thin track leaves at least two such pairs
/// low, whichever way it runs, whereas the corner of something larger leaves one.
fn low_neighbours(y: Tensor<'_>) -> Tensor<'_> {
    let pair = |(v, h): (i32, i32)| (y.neighbour(v, h) + y.neighbour(-v, -h)) / 2.0;
    let [a, b, c, d] = [(0, 1), (1, 0), (1, 1), (1, -1)].map(pair);
    a.min(b).max(c.min(d)).min(a.max(b).min(c.max(d)))
}
