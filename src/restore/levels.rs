//! What an image's values say of it as a whole: its range, where it clips, whether it is rough.

use serde::{Deserialize, Serialize};

use super::digest::Digest;
use super::{Fidelity, Light, Options};
use crate::Psf;
use crate::methods::tone::{SRGB_EXPONENT, SRGB_TOE};

// A camera smooths its noise, which then measures low, and a rough PSF's errors act as noise too.
// These are the least noise of a rough image, as shares of its range.
/// With lossy compression or an estimated PSF.
const VERY_ROUGH_NOISE: f32 = 0.006;
/// With neither.
const ROUGH_NOISE: f32 = 0.002;
/// More for the classical methods, which have no other way to allow for roughness.
const CLASSICAL_ALLOWANCE: f32 = 0.004;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Levels {
    pub black: f32,
    /// The level that the methods see as 0, and the span above it that they see as 1.
    pub zero: f32,
    pub range: f32,
    pub white: Option<f32>,
    pub rough: bool,
    /// The rest are in the methods' units. The least noise to believe an estimate of.
    pub least_noise: f32,
    /// What must be added to leave no sample negative.
    pub lift: f32,
    /// No scene value is above this.
    pub ceiling: f32,
    /// That of the tone curve, if there is one.
    pub toe: f32,
    /// The exponent that is expected of that curve, and whether the picture may show another.
    pub exponent: f32,
    pub seeks_curve: bool,
    /// Each channel's mean and variance.
    pub moments: Vec<[f32; 2]>,
}

impl Levels {
    pub fn of(digest: &Digest, psf: &Psf, options: &Options) -> Self {
        let encoding = digest.encoding;
        let (least, most) = digest.extremes.span();
        let black = options.black.or(encoding.black.filter(|&black| black < most)).unwrap_or(0.0);
        let white = digest.extremes.white(&encoding, options.white).filter(|&white| white > black);

        // Floats of about 1 are taken to end there. Values that fill little of their nominal
        // range get one of their own, with room for points to sharpen into.
        let on_pedestal =
            !encoding.processed && options.black.is_none() && least - black > 4.0 * (most - least);
        let span = (most - black).max(black - least);
        let nominal = white
            .or(encoding.full_scale)
            .or((most <= 1.5 && least > -0.5).then_some(1.0))
            .map(|top| top - black);
        let nominal = nominal.filter(|&range| !on_pedestal && (range / 4.0..=4.0 * range).contains(&span));
        let zero = match nominal {
            Some(_) => black,
            None if on_pedestal => least - (most - least) / 2.0,
            // The paper networks cut off what is negative.
            None if options.method.is_paper_network() => black.min(least),
            None => black,
        };
        let filled = most - zero.min(least);
        let range = nominal.unwrap_or(if filled > 0.0 { 2.0 * filled } else { 1.0 });

        let rough = match options.fidelity {
            Fidelity::Auto => encoding.processed || psf.rough,
            fidelity => fidelity == Fidelity::Rough,
        };
        let rounding = if encoding.rounded { 12f32.sqrt().recip() / range } else { 0.0 };
        let moments = Vec::from_iter(digest.sums.iter().map(|&[count, mean, squares]| {
            let (zero, range) = (f64::from(zero), f64::from(range));
            [(mean - zero) / range, squares / count.max(1.0) / (range * range)].map(|moment| moment as f32)
        }));
        // Linear data can be mostly dark, so there the picture's own contrast sets the scale.
        let contrast = moments.iter().map(|[_, variance]| variance).sum::<f32>() / moments.len() as f32;
        let scale = match encoding.full_scale {
            Some(full_scale) if encoding.processed => full_scale / range,
            _ => (4.0 * contrast.sqrt()).min(1.0),
        };
        let share = if encoding.compressed || psf.rough { VERY_ROUGH_NOISE } else { ROUGH_NOISE };
        let allowance = if options.method.is_network() { 0.0 } else { CLASSICAL_ALLOWANCE };
        let roughness = if rough { scale * (share + allowance) } else { 0.0 };
        let clipped = white.is_some_and(|white| most - zero > 0.96 * (white - zero));
        let ceiling = encoding.full_scale.filter(|_| !clipped).map_or(1e30, |top| (top - zero) / range);
        let lift = (zero - least).max(0.0) / range;
        let is_curved = match options.light {
            _ if !options.models_tone() => false,
            Light::Linear => encoding.full_scale.is_some(),
            // Instruments save 8 bits too, but seldom with loss.
            _ => encoding.processed && encoding.compressed,
        };
        Self {
            toe: SRGB_TOE * encoding.full_scale.unwrap_or(range) / range,
            exponent: if is_curved { SRGB_EXPONENT } else { 1.0 },
            seeks_curve: options.models_tone() && options.light == Light::Auto && encoding.processed,
            black,
            zero,
            range,
            white,
            rough,
            least_noise: rounding.max(roughness),
            lift,
            ceiling,
            moments,
        }
    }

    pub fn inverse_white(&self) -> f32 {
        self.white.filter(|&white| white > self.zero).map_or(0.0, |white| self.range / (white - self.zero))
    }

    pub fn mean(&self) -> f32 {
        self.moments.iter().map(|[mean, _]| mean).sum::<f32>() / self.moments.len() as f32
    }
}
