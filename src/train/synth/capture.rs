//! From a scene to the samples of a file: an instrument's linear data, or a camera's finished photo.

use super::filters::soften;
use super::{Dice, camera, scenes};
use crate::graph::Tensor;
use crate::physics::tone::{SRGB_EXPONENT, ToneCurve};

/// What kind of picture each crop is. Each field is 0 or 1.
#[derive(Clone, Copy)]
pub struct Kind<'g> {
    /// Stars, beads or filaments, rather than an everyday scene.
    pub is_specimen: Tensor<'g>,
    /// A camera has processed it.
    pub is_photo: Tensor<'g>,
    /// It is a photo, or linear data that was resampled or has only an estimated PSF.
    pub is_rough: Tensor<'g>,
    pub is_grey: Tensor<'g>,
    /// It is dim, and surely has lamps.
    pub is_night: Tensor<'g>,
    pub clips: Tensor<'g>,
}

impl<'g> Kind<'g> {
    /// `specimens` is their share of all crops, and `photos` is theirs of the rest.
    pub fn draw(dice: &Dice<'g>, specimens: f32, photos: f32) -> Self {
        let is_specimen = dice.chance(specimens);
        let is_photo = (1.0 - is_specimen) * dice.chance(photos);
        Self {
            is_specimen,
            is_photo,
            is_rough: is_photo.max(dice.chance(is_specimen.select(0.3, 0.13))),
            is_night: dice.number(0.0),
            is_grey: dice.chance(is_specimen.select(0.65, 0.12)),
            clips: is_photo.max(dice.chance(is_specimen.select(0.2, 0.45))),
        }
    }
}

pub struct Capture<'g> {
    kind: Kind<'g>,
    curve: ToneCurve<'g>,
    pub told_curve: ToneCurve<'g>,
    /// Where the curve's shoulder begins.
    knee: Tensor<'g>,
}

impl<'g> Capture<'g> {
    pub fn draw(dice: &Dice<'g>, kind: Kind<'g>) -> Self {
        let [curve, told_curve] = tone_curves(dice, kind.is_photo);
        let knee = kind.is_photo.select(dice.uniform(0.6, 1.4).min(1.0), 1.0);
        Self { kind, curve, told_curve, knee }
    }

    /// The scene as the lens gets it. Where the sensor clips, some of it is far brighter than white.
    pub fn light(&self, dice: &Dice<'g>, everyday: Tensor<'g>) -> Tensor<'g> {
        let Self { kind, curve, .. } = *self;
        let is_exact = 1.0 - kind.is_rough;
        let highlights = ((everyday - 0.88) / 0.12).clamp(0.0, 1.0);
        let boost = 1.0 + dice.chance(0.45) * dice.log_uniform(0.5, 15.0) * highlights;
        let exposure = dice.chance(0.1).select(dice.uniform(0.3, 1.0), dice.uniform(0.9, 1.3));
        let exposure = kind.is_night.select(0.5 * exposure, exposure);
        let lights = dice.chance(kind.is_photo.select(0.22, 0.1)).max(kind.is_night)
            * scenes::lights(dice, everyday.shape().width);
        let plain = (is_exact * dice.chance(0.15)).select(everyday.pow(2.2), everyday);
        let scene = kind.clips.select(curve.to_light(plain * exposure) * boost + lights, plain);
        let scene = kind.is_specimen.select(scenes::specimen(dice, everyday), scene);

        let is_unbalanced = (1.0 - kind.is_photo) * dice.chance(0.08);
        let scene = (scene * (-2.5 * is_unbalanced * dice.field([3, 1, 1]).square()).exp()).settle();
        kind.is_grey.select(scene.mean_channels(), scene).settle()
    }

    /// `shot` and `read`, in the light's units.
    pub fn noise_levels(&self, dice: &Dice<'g>) -> [Tensor<'g>; 2] {
        let is_photo = self.kind.is_photo;
        let level = dice.chance(0.83).select(dice.log_uniform(0.0007, 0.04), dice.log_uniform(0.03, 0.3));
        let photon_share = dice.uniform(-0.5, 1.5).clamp(0.0, 1.0);
        let shot = (2.0 * photon_share * level.square()).max(1e-7);
        let read = level * (1.0 - photon_share).sqrt();
        let photon = 1.0 / dice.log_uniform(70.0, 30_000.0);
        [is_photo.select(photon, shot), is_photo.select(photon * dice.log_uniform(0.5, 4.0), read)]
    }

    /// The values that light would be stored as, before any clipping.
    pub fn stored(&self, light: Tensor<'g>) -> Tensor<'g> {
        self.kind.is_photo.select(camera::shoulder(self.curve.to_stored(light), self.knee), light)
    }

    /// The samples, for the light that reaches the sensor.
    pub fn exposed(&self, dice: &Dice<'g>, blurred: Tensor<'g>, noise: [Tensor<'g>; 2]) -> Tensor<'g> {
        let Kind { is_photo, is_rough, is_grey, clips, .. } = self.kind;
        let grain = camera::sensor_noise(dice, blurred, noise).settle();
        let grain = is_grey.select(grain.channel(0), grain);
        let is_smoothed = is_rough * dice.chance(is_photo.select(0.8, 0.5));
        let y = self.stored(blurred + is_smoothed.select(soften(grain, dice.uniform(0.3, 1.0)), grain));
        let y = clips.select(y.min(1.0), y).settle();
        is_photo.select(camera::finished(dice, y), y)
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
