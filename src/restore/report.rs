//! What a restoration tells of itself.

use serde::Serialize;

use super::{Boundary, Fidelity, Light};
use crate::{Image, Method, Tier};

/// A restored image, and how it was made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Restored {
    /// It has the input's size and units, and is neither rounded nor clipped.
    pub image: Image,
    /// The settings that were used, the automatic ones included.
    pub report: Report,
}

/// The settings of one restoration, in the image's units. What the method does not use is `None`.
/// With a PSF for each channel, they are the first channel's.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[expect(missing_docs, reason = "most fields are those of `Options`")]
pub struct Report {
    pub method: Method,
    pub noise: Option<f32>,
    /// Also `None` if there is no Poisson noise.
    pub gain: Option<f32>,
    pub noise_source: Option<NoiseSource>,
    pub white: Option<f32>,
    /// The level from which the gain counts photons.
    pub black: f32,
    /// The span that the method saw as 1.
    pub range: f32,
    pub boundary: Boundary,
    pub fidelity: Fidelity,
    /// What was taken to be blurred. It is never `Auto`.
    pub light: Light,
    /// The exponent of the tone curve that `unified` followed: 1 for none, and 2.55 for sRGB's.
    pub tone_exponent: Option<f32>,
    pub strength: f32,
    pub amount: f32,
    pub lambda: Option<f32>,
    pub iterations: Option<u32>,
    /// The samples that were no data, and are as they were: NaN, infinite, or a stack's empty border.
    pub unseen: usize,
    /// The hot pixels and cosmic rays that were found in a field of points, and left as they are.
    pub hot_pixels: usize,
    /// Whether it is a field of points, such as stars, which were restored apart from a fitted
    /// background. The method is then Richardson-Lucy, also by default.
    pub points_apart: bool,
    pub tier: Option<Tier>,
    pub tiles: usize,
    /// The share of the work that went on margins and on tiles' overlap.
    pub overlap: f32,
}

/// The method, and every setting that it used, for a file's log.
impl std::fmt::Display for Report {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // Through text, a number keeps the few digits of an f32.
        let text = serde_json::to_string(self).map_err(|_| std::fmt::Error)?;
        let fields: serde_json::Map<_, _> = serde_json::from_str(&text).map_err(|_| std::fmt::Error)?;
        write!(f, "restored by {} with", self.method)?;
        let mut used = fields.iter().filter(|(name, value)| *name != "method" && !value.is_null());
        used.try_for_each(|(name, value)| write!(f, " {name}={}", value.to_string().trim_matches('"')))
    }
}

/// Where the noise and gain came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum NoiseSource {
    /// The options.
    Given,
    /// The image's [`Encoding`](crate::Encoding), which agreed with the measurement.
    Header,
    /// The measurement.
    Estimated,
}
