//! sRGB's tone curve, on values that keep their full scale. Values with none are linear already.

use std::borrow::Cow;

use rayon::prelude::*;

use super::options::{Light, Options};
use crate::image::{Image, PIECE, srgb};

/// The values to restore.
pub fn to_working<'a>(image: &'a Image, options: &Options) -> Cow<'a, Image> {
    let mut image = Cow::Borrowed(image);
    if let Some(full_scale) = scale_to_convert(&image, options) {
        apply(image.to_mut(), full_scale, srgb::to_light);
    }
    image
}

pub fn to_stored(image: &mut Image, options: &Options) {
    if let Some(full_scale) = scale_to_convert(image, options) {
        apply(image, full_scale, srgb::to_stored);
    }
}

fn scale_to_convert(image: &Image, options: &Options) -> Option<f32> {
    let is_linear =
        options.light == Light::Linear || options.light == Light::Auto && image.encoding.has_known_curve();
    image.encoding.full_scale.filter(|_| is_linear && !options.models_tone())
}

fn apply(image: &mut Image, full_scale: f32, curve: impl Fn(f32) -> f32 + Sync) {
    image
        .samples_mut()
        .par_iter_mut()
        .with_min_len(PIECE)
        .for_each(|sample| *sample = full_scale * curve(*sample / full_scale));
}
