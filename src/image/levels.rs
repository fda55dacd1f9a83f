//! An 8-bit picture is still one in floats or in 16 bits, where it shows by its 256 even levels.

use super::plane::Plane;
use super::{Encoding, Image};

/// A chart of a few round values would fit those levels by chance.
const LEAST_LEVELS: usize = 16;

impl Encoding {
    /// The same, but a photo's if the samples show that. They may be only some of an image with this span.
    pub(crate) fn by_levels(self, samples: &Image, (least, most): (f32, f32)) -> Self {
        // A header with a gain is an instrument's.
        if self.processed || self.gain.is_some() || least < 0.0 {
            return self;
        }
        let white = match self.full_scale {
            Some(white @ 65535.0) => white,
            None if most <= 1.0 => 1.0,
            None if most >= 128.0 => 255.0,
            _ => return self,
        };
        let mut is_used = [false; 256];
        for level in samples.some_samples().chain([most]).map(|sample| 255.0 * sample / white) {
            match is_used.get_mut(level.round() as usize) {
                Some(is_used) if (level - level.round()).abs() < 1e-3 => *is_used = true,
                _ => return self,
            }
        }
        // Counts of photons are whole numbers too, but as noisy as their root.
        let may_be_counts = white == 255.0 && 4.0 * samples.grain().powi(2) > samples.quantile(0.5);
        let is_photo =
            is_used.into_iter().filter(|&is_used| is_used).count() >= LEAST_LEVELS && !may_be_counts;
        if is_photo { Self { full_scale: Some(white), processed: true, ..self } } else { self }
    }
}

impl Image {
    /// The deviation of the noise from pixel to pixel, roughly.
    pub(crate) fn grain(&self) -> f32 {
        let channels = 0..self.size().channels;
        channels.map(|channel| Plane::of_channel(self, channel).noise()).fold(0.0, f32::max)
    }
}
