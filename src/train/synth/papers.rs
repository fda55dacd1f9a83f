//! The recipes of the two papers' networks.

use super::camera::sensor_noise;
use super::filters::blur;
use super::{Dice, Exposure, Recipe};
use crate::graph::Tensor;

/// The Poisson paper's photons at white.
const PAPER_PEAK: f32 = 262_144.0;

impl Recipe<'_> {
    /// Half as in the paper, periodic and almost free of noise; half with any number of photons.
    pub(super) fn irestnet<'g>(&self, dice: &Dice<'g>, scene: Tensor<'g>) -> Exposure<'g> {
        let is_papers = dice.chance(0.5);
        let (psf, reach) = self.psfs(dice, is_papers.select(0.75, 0.5));
        let photons = is_papers.select(PAPER_PEAK, dice.log_uniform(8.0, 32768.0));
        let noise = self.noise(dice, [1.0 / photons, dice.number(0.0)]);
        let blurred = blur(scene, psf).relu();
        let y = (blurred + sensor_noise(dice, blurred, noise)).min(1.0);
        exact(dice, [y, scene, psf], reach * (1.0 - is_papers), noise)
    }

    /// The paper's recipe (range times 1.2, clipped, noise up to 1%), with stronger highlights in a
    /// third, and more noise or none in some. A quarter is grey, whose noise is alike in each channel.
    pub(super) fn nbdn<'g>(&self, dice: &Dice<'g>, scene: Tensor<'g>) -> Exposure<'g> {
        let (psf, reach) = self.psfs(dice, dice.number(0.25));
        let is_grey = dice.chance(0.25);
        let x = 1.2 * is_grey.select(scene.mean_channels(), scene);
        let highlights = ((x - 1.05) / 0.15).clamp(0.0, 1.0);
        let x = x * (1.0 + dice.chance(0.33) * dice.log_uniform(0.5, 8.0) * highlights);
        let read = dice.uniform(-0.0005, 0.01).relu() * dice.chance(0.2).select(5.0, 1.0);
        let noise = self.noise(dice, [dice.number(0.0), read]);
        let blurred = blur(x, psf).clamp(0.0, 1.0);
        let errors = sensor_noise(dice, blurred, noise).settle();
        let y = (blurred + is_grey.select(errors.channel(0), errors)).clamp(0.0, 1.0);
        exact(dice, [y, x, psf], reach * dice.chance(0.9), noise)
    }
}

/// Linear data that clips at 1, with its true PSF.
fn exact<'g>(
    dice: &Dice<'g>,
    [y, truth, psf]: [Tensor<'g>; 3],
    margin: Tensor<'g>,
    noise: [Tensor<'g>; 2],
) -> Exposure<'g> {
    Exposure { y, truth, psf, margin, noise, tone: None, clips: dice.number(1.0), rough: dice.number(0.0) }
}
