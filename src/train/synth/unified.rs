//! The recipe of `unified`: an instrument's linear data, and a camera's finished photos.

use super::capture::{Capture, Kind};
use super::{Dice, Exposure, Recipe, camera, psfs, uneven};
use crate::graph::Tensor;

impl Recipe<'_> {
    pub(super) fn unified<'g>(&self, dice: &Dice<'g>, everyday: Tensor<'g>) -> Exposure<'g> {
        let kind = Kind::draw(dice, 0.1, 0.45);
        let Kind { is_specimen, is_photo, is_rough, clips, .. } = kind;
        let (psf, reach) = self.psfs(dice, is_specimen.select(0.9, 0.5));
        let capture = Capture::draw(dice, kind);
        let light = capture.light(dice, everyday);
        let is_estimated = is_rough * dice.chance(0.6);
        let blurred = uneven::blurred(dice, light, psf, is_estimated * dice.chance(0.6)).relu();
        let [shot, read] = self.noise(dice, capture.noise_levels(dice));
        let y = capture.exposed(dice, blurred, [shot, read]);

        // A photo's noise is told as it is measured on the finished picture.
        let apparent = camera::apparent_noise(y, capture.stored(blurred));
        let misjudged = (is_rough.select(0.35, 0.08) * dice.normal([1; 3])).exp();
        let apparent = (misjudged * apparent).max(dice.log_uniform(0.002, 0.007));
        Exposure {
            y,
            truth: capture.stored(light),
            psf: is_estimated.select(psfs::misestimated(dice, psf), psf),
            margin: reach * is_rough.max(dice.chance(0.75)),
            noise: [
                (1.0 - is_photo) * shot * misjudged.square(),
                is_photo.select(apparent, read * misjudged),
            ],
            tone: Some(capture.told_curve),
            clips,
            rough: is_rough,
        }
    }
}
