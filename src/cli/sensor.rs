//! A simulated sensor: photon noise, read noise and clipping.

use rand::Rng;
use rand_distr::{Distribution, Poisson, StandardNormal};
use unsmear::Image;

#[derive(Clone, Copy, Default)]
pub struct Sensor {
    /// Photons per unit.
    pub gain: Option<f32>,
    pub noise: Option<f32>,
    pub white: Option<f32>,
}

impl Sensor {
    /// Counts photons, saturates, adds read noise, and clips again as a converter does.
    pub fn expose(self, image: &mut Image, random: &mut impl Rng) {
        let white = self.white.unwrap_or(f32::INFINITY);
        for sample in image.samples_mut().iter_mut().filter(|sample| sample.is_finite()) {
            if let Some(gain) = self.gain.map(f64::from) {
                // With no light, or too much to count, there is nothing to draw.
                let light = f64::from(sample.max(0.0)) * gain;
                *sample = (Poisson::new(light).map_or(light, |photons| photons.sample(random)) / gain) as f32;
            }
            if let Some(sigma) = self.noise {
                let normal: f32 = StandardNormal.sample(random);
                *sample = sample.min(white) + sigma * normal;
            }
            *sample = sample.min(white);
        }
    }
}
