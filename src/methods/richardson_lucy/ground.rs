//! The smooth background that stars, beads and filaments stand on.

use crate::graph::{Operand, Spectrum, Tensor};
use crate::physics::{Observation, Operator};

/// The scale of the background's relief, in widths of the PSF. For a rough image it is the second,
/// since it would otherwise follow the PSF's errors.
const SCALE: [f32; 2] = [3.0, 7.0];
/// The scale of its trend, which carries it across a bright star's wings.
const TREND_SCALE: f32 = 12.0;
/// This share of the trend's weight reaches three times as far, to cross a crowd of such stars.
const TREND_TAIL: f32 = 0.02;
/// The trend's weight in the first estimate.
const FIRST_TREND: f32 = 0.1;
const FIRST_FITS: usize = 6;
/// The trend counts as this much of a clear view of the sky, where the relief is one deviation of the noise.
const STIFFNESS: f32 = 0.02;
/// Below this share of the brightest value, the FFT's rounding acts as noise.
const ROUNDING: f32 = 5e-8;

#[derive(Clone, Copy)]
pub struct Ground<'g> {
    obs: Observation<'g>,
    near: Spectrum<'g>,
    far: Spectrum<'g>,
}

/// A background, and the broad trend that it follows where it cannot be seen.
#[derive(Clone, Copy)]
pub struct Background<'g> {
    pub level: Tensor<'g>,
    pub trend: Tensor<'g>,
}

impl<'g> Ground<'g> {
    pub fn new(obs: &Observation<'g>) -> Self {
        let near = bell(obs, obs.rough.select(SCALE[1], SCALE[0]));
        let far = (1.0 - TREND_TAIL) * bell(obs, TREND_SCALE) + TREND_TAIL * bell(obs, 3.0 * TREND_SCALE);
        let [near, far] = [near, far].map(|taps| obs.filter_of(taps.settle()));
        Self { obs: *obs, near, far }
    }

    /// The noise's deviation at this level.
    pub fn noise_at(&self, level: Tensor<'g>) -> Tensor<'g> {
        (self.obs.variance_at(level) + ROUNDING * ROUNDING).sqrt()
    }

    /// A first estimate from a smoothed image, in which whatever stands out counts for little.
    /// `usual` is the level of the sky where it shows.
    pub fn first(&self, smoothed: Tensor<'g>, usual: Tensor<'g>) -> Background<'g> {
        let response = self.near.power().sqrt() + FIRST_TREND * self.far.power().sqrt();
        let nearby = Spectrum::real((response * self.obs.blur().power() / (1.0 + FIRST_TREND)).settle());
        let trend = usual.expand(smoothed.shape());
        let level = (0..=FIRST_FITS).fold(trend, |level, fit| {
            let height = (smoothed - level).relu() / self.noise_at(level);
            // The first fit must be able to climb a nebula.
            let trust = if fit == 0 { 1e3 / (1.0 + height / 30.0).square() } else { weight(height / 2.0) };
            let trust = self.obs.seen * trust;
            level + nearby.filter(trust * (smoothed - level)) / (nearby.filter(trust).relu() + 1e-3)
        });
        Background { level, trend }
    }

    /// Moves a background towards the `sky` that each pixel shows, as far as that is trusted.
    ///
    /// It departs from its trend only as much as the sky in plain view round about does. So it
    /// follows a nebula, whereas on an even sky it neither climbs the sources nor sinks between them.
    pub fn refit(&self, background: Background<'g>, sky: Tensor<'g>, trust: Tensor<'g>) -> Background<'g> {
        let Background { level, trend } = background;
        // Far below the usual weight, a sum is mostly the FFT's rounding.
        let least = 1e-4 * trust.mean() + 1e-30;
        let far_weight = self.far.filter(trust).relu() + least;
        let trend = trend + self.far.filter(trust * (sky - trend)) / far_weight;

        let near_weight = self.near.filter(trust).relu() + least;
        let pull = self.near.filter(trust * (sky - level));
        let relief = (level + pull / (near_weight + 1e-3) - trend) / self.noise_at(level);
        let unevenness = self.far.filter(trust * relief.square()).relu() / far_weight;
        let stiffness = STIFFNESS / (unevenness + 1e-4);
        let level = level + (pull + stiffness * (trend - level)) / (near_weight + stiffness);
        Background { level, trend }
    }
}

/// 1 for a small offset, and falling so fast that a large one has no pull at all.
pub fn weight(offset: Tensor<'_>) -> Tensor<'_> {
    1.0 / (1.0 + offset.square().min(1e12)).square()
}

/// A Gaussian on the whole canvas, this many times as wide as one that is as concentrated as the PSF.
pub fn bell<'g>(obs: &Observation<'g>, widths: impl Operand<'g>) -> Tensor<'g> {
    let graph = obs.y.graph();
    let [v, h] = [0, 1].map(|axis| {
        let len = obs.canvas()[axis];
        graph.index(2 + axis, len) - (len / 2) as f32
    });
    let sharpness = std::f32::consts::TAU * (obs.concentration().sqrt() / widths).square();
    let taps = (-1.0 * sharpness.settle() * (v.square() + h.square())).exp();
    taps / taps.sum()
}
