//! The recipe of `unified`: an instrument's linear data, and a camera's finished photos.

use super::filters::{blur, soften};
use super::{Dice, Exposure, Recipe, camera, psfs, scenes};
use crate::graph::Tensor;
use crate::physics::tone::{SRGB_EXPONENT, ToneCurve};

/// What kind of picture each crop is. Each field is 0 or 1.
#[derive(Clone, Copy)]
struct Kind<'g> {
    /// Stars, beads or filaments, rather than an everyday scene.
    is_specimen: Tensor<'g>,
    /// A camera has processed it.
    is_photo: Tensor<'g>,
    /// It is a photo, or linear data that was resampled or has only an estimated PSF.
    is_rough: Tensor<'g>,
    is_grey: Tensor<'g>,
    clips: Tensor<'g>,
}

impl<'g> Kind<'g> {
    fn draw(dice: &Dice<'g>) -> Self {
        let is_specimen = dice.chance(0.13);
        let is_photo = (1.0 - is_specimen) * dice.chance(0.45);
        Self {
            is_specimen,
            is_photo,
            is_rough: is_photo.max(dice.chance(is_specimen.select(0.3, 0.07))),
            is_grey: dice.chance(is_specimen.select(0.65, 0.12)),
            clips: is_photo.max(dice.chance(is_specimen.select(0.2, 0.45))),
        }
    }
}

impl Recipe<'_> {
    pub(super) fn unified<'g>(&self, dice: &Dice<'g>, everyday: Tensor<'g>) -> Exposure<'g> {
        let kind = Kind::draw(dice);
        let Kind { is_specimen, is_photo, is_rough, is_grey, clips } = kind;
        let (psf, reach) = self.psfs(dice, is_specimen.select(0.9, 0.5));
        let [curve, told_curve] = tone_curves(dice, is_photo);
        let knee = is_photo.select(dice.uniform(0.6, 1.4).min(1.0), 1.0);
        let stored = |light| is_photo.select(camera::shoulder(curve.to_stored(light), knee), light);
        let light = light(dice, kind, everyday, curve);
        let blurred = blur(light, psf).relu();

        let [shot, read] = self.noise(dice, noise_levels(dice, is_photo));
        let grain = camera::sensor_noise(dice, blurred, [shot, read]).settle();
        let grain = is_grey.select(grain.channel(0), grain);
        let is_smoothed = is_rough * dice.chance(is_photo.select(0.8, 0.5));
        let y = stored(blurred + is_smoothed.select(soften(grain, dice.uniform(0.3, 1.0)), grain));
        let y = clips.select(y.min(1.0), y).settle();
        let photo = camera::finished(dice, y);

        // A photo's noise is told as it is measured on the finished picture.
        let apparent = camera::apparent_noise(photo, stored(blurred));
        let misjudged = (is_rough.select(0.35, 0.08) * dice.normal([1; 3])).exp();
        let apparent = (misjudged * apparent).max(dice.log_uniform(0.002, 0.007));
        let is_estimated = is_rough * dice.chance(0.55);
        Exposure {
            y: is_photo.select(photo, y),
            truth: stored(light),
            psf: is_estimated.select(psfs::misestimated(dice, psf), psf),
            margin: reach * is_rough.max(dice.chance(0.75)),
            noise: [
                (1.0 - is_photo) * shot * misjudged.square(),
                is_photo.select(apparent, read * misjudged),
            ],
            tone: Some(told_curve),
            clips,
            rough: is_rough,
        }
    }
}

/// The camera's curve, and the one that the network is told of, which now and then is far off.
fn tone_curves<'g>(dice: &Dice<'g>, is_photo: Tensor<'g>) -> [ToneCurve<'g>; 2] {
    let is_curved = is_photo * dice.chance(0.8);
    let actual = dice.chance(0.5).select(SRGB_EXPONENT, dice.uniform(1.7, 3.0));
    let guess = dice.uniform(0.6, 3.0).clamp(1.0, SRGB_EXPONENT);
    let told = (is_photo * dice.chance(0.22)).select(guess, is_curved.select(SRGB_EXPONENT, 1.0));
    [is_curved.select(actual, 1.0), told].map(|exponent| ToneCurve::new(exponent.settle()))
}

/// The scene as the lens gets it. Where the sensor clips, some of it is far brighter than white.
fn light<'g>(dice: &Dice<'g>, kind: Kind<'g>, everyday: Tensor<'g>, curve: ToneCurve<'g>) -> Tensor<'g> {
    let is_exact = 1.0 - kind.is_rough;
    let highlights = ((everyday - 0.88) / 0.12).clamp(0.0, 1.0);
    let boost = 1.0 + dice.chance(0.45) * dice.log_uniform(0.5, 15.0) * highlights;
    let exposure = dice.chance(0.1).select(dice.uniform(0.3, 1.0), dice.uniform(0.9, 1.3));
    let lights = dice.chance(kind.is_photo.select(0.22, 0.1)) * scenes::lights(dice, everyday.shape().width);
    let plain = (is_exact * dice.chance(0.15)).select(everyday.pow(2.2), everyday);
    let scene = kind.clips.select(curve.to_light(plain * exposure) * boost + lights, plain);
    let scene = kind.is_specimen.select(scenes::specimen(dice, everyday), scene);

    let is_unbalanced = (1.0 - kind.is_photo) * dice.chance(0.08);
    let scene = (scene * (-2.5 * is_unbalanced * dice.field([3, 1, 1]).square()).exp()).settle();
    kind.is_grey.select(scene.mean_channels(), scene).settle()
}

/// `shot` and `read`, in the light's units.
fn noise_levels<'g>(dice: &Dice<'g>, is_photo: Tensor<'g>) -> [Tensor<'g>; 2] {
    let level = dice.chance(0.83).select(dice.log_uniform(0.0007, 0.04), dice.log_uniform(0.03, 0.3));
    let photon_share = dice.uniform(-0.5, 1.5).clamp(0.0, 1.0);
    let shot = (2.0 * photon_share * level.square()).max(1e-7);
    let read = level * (1.0 - photon_share).sqrt();
    let photon = 1.0 / dice.log_uniform(70.0, 30_000.0);
    [is_photo.select(photon, shot), is_photo.select(photon * dice.log_uniform(0.5, 4.0), read)]
}
