//! The smooth background that stars, beads and filaments stand on.

use crate::graph::{Spectrum, Tensor};
use crate::physics::{Observation, Operator};

/// The background's scale, in widths of the PSF. For a rough image it is the second, since it would
/// otherwise follow the PSF's errors.
const SCALE: [f32; 2] = [3.0, 7.0];
/// A tenth of its weight reaches four times as far, to carry it across a bright star's wings.
const FAR: [f32; 2] = [0.1, 4.0];
const FITS: usize = 6;
/// Below this share of the brightest value, the FFT's rounding acts as noise.
const ROUNDING: f32 = 5e-8;

#[derive(Clone, Copy)]
pub struct Ground<'g> {
    obs: Observation<'g>,
    nearby: Spectrum<'g>,
}

impl<'g> Ground<'g> {
    pub fn new(obs: &Observation<'g>) -> Self {
        let scale = obs.rough.select(SCALE[1], SCALE[0]);
        let [near, far] = [scale, scale * FAR[1]].map(|widths| bell(obs, widths));
        let nearby = Spectrum::of(((near + FAR[0] * far) / (1.0 + FAR[0])).settle(), obs.canvas());
        Self { obs: *obs, nearby: nearby.scaled(obs.blur().power()) }
    }

    /// The noise's deviation at this level.
    pub fn noise_at(&self, level: Tensor<'g>) -> Tensor<'g> {
        (self.obs.variance_at(level) + ROUNDING * ROUNDING).sqrt()
    }

    /// The weighted mean round each pixel. It fades to 0 where nothing near has any weight.
    pub fn mean(&self, weights: Tensor<'g>, values: Tensor<'g>) -> Tensor<'g> {
        let [sums, totals] = [weights * values, weights].map(|x| self.nearby.filter(x));
        sums / (totals.relu() + 1e-3)
    }

    /// A first estimate from a smoothed image, in which whatever stands out counts for little.
    /// `usual` is the level of most of the image.
    pub fn fit(&self, smoothed: Tensor<'g>, usual: Tensor<'g>) -> Tensor<'g> {
        (0..=FITS).fold(usual.expand(smoothed.shape()), |level, fit| {
            let height = (smoothed - level).relu() / self.noise_at(level);
            // The first fit must be able to climb a nebula.
            let weight = if fit == 0 { 1e3 / (1.0 + height / 30.0).square() } else { weight(height / 2.0) };
            level + self.mean(self.obs.seen * weight, smoothed - level)
        })
    }
}

/// 1 for a small offset, and falling so fast that a large one has no pull at all.
pub fn weight(offset: Tensor<'_>) -> Tensor<'_> {
    1.0 / (1.0 + offset.square().min(1e12)).square()
}

/// A Gaussian on the whole canvas, this many times as wide as one that is as concentrated as the PSF.
pub fn bell<'g>(obs: &Observation<'g>, widths: Tensor<'g>) -> Tensor<'g> {
    let graph = obs.y.graph();
    let [v, h] = [0, 1].map(|axis| {
        let len = obs.canvas()[axis];
        graph.index(2 + axis, len) - (len / 2) as f32
    });
    let sharpness = std::f32::consts::TAU * obs.concentration() / widths.square();
    let taps = (-1.0 * sharpness.settle() * (v.square() + h.square())).exp();
    taps / taps.sum()
}
