//! Whether a result of the science suite is fit to be measured.

use serde::Serialize;
use unsmear::Image;

use super::specimens::{Exposure, READ_NOISE, SIDE, SKY};

#[derive(Clone, Copy, Default, Serialize)]
pub struct Photometry {
    /// The error of the sources' flux, as a share. A value between the truth's and the input's, which
    /// differ by the noise, has none.
    pub flux: f64,
    /// How far a 3x3 square lies below the sky, in deviations of the sky's noise.
    pub ring: f64,
    /// How far one lies above all that the truth and the blurred truth have nearby, in deviations
    /// of the noise there.
    pub false_source: f64,
    /// The same for each colour's share of the brightest source's core.
    pub colour: f64,
    /// The RMS error, as a share of the input's.
    pub error: f64,
}

impl Photometry {
    pub fn of(image: &Image, exposure: &Exposure) -> Self {
        let Exposure { truth, light, observed, .. } = exposure;
        let noise_at = |level: f32| (level + READ_NOISE * READ_NOISE).sqrt();
        let channels = image.size().channels;
        let (mut ring, mut false_source) = (0f32, 0f32);
        for (x, y, c) in places(channels) {
            let mean = square(image, [x, y, c], 1).sum::<f32>() / 9.0;
            let allowed = square(truth, [x, y, c], 2).chain(square(light, [x, y, c], 2)).fold(SKY, f32::max);
            ring = ring.max((SKY - mean) / noise_at(SKY));
            false_source = false_source.max((mean - allowed) / noise_at(allowed));
        }

        // The aperture ends where the sources' light is lost in the noise.
        let is_lit = |index: &usize| light.samples()[*index] > SKY + 0.02 * noise_at(SKY);
        let flux = |of: &Image| -> f64 {
            (0..of.samples().len()).filter(is_lit).map(|index| f64::from(of.samples()[index] - SKY)).sum()
        };
        let squared_error = |of: &Image| -> f64 {
            of.samples().iter().zip(truth.samples()).map(|(a, b)| f64::from(a - b).powi(2)).sum()
        };
        Self {
            flux: beyond(flux(image), [flux(truth), flux(observed)]) / flux(truth),
            ring: ring.into(),
            false_source: false_source.into(),
            colour: colour_error(image, exposure),
            error: (squared_error(image) / squared_error(observed)).sqrt(),
        }
    }

    /// Each figure's worst.
    pub fn worst(self, other: Self) -> Self {
        Self {
            flux: self.flux.max(other.flux),
            ring: self.ring.max(other.ring),
            false_source: self.false_source.max(other.false_source),
            colour: self.colour.max(other.colour),
            error: self.error.max(other.error),
        }
    }
}

impl std::fmt::Display for Photometry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { flux, ring, false_source, colour, error } = self;
        let [flux, colour] = [flux, colour].map(|share| 100.0 * share);
        write!(
            f,
            "flux {flux:.1}%, ring {ring:.1}, false source {false_source:.1}, colour {colour:.1}%, error {error:.2}"
        )
    }
}

fn beyond(value: f64, [a, b]: [f64; 2]) -> f64 {
    (value - value.clamp(a.min(b), a.max(b))).abs()
}

fn colour_error(image: &Image, exposure: &Exposure) -> f64 {
    let channels = image.size().channels;
    let height = |&(x, y, c): &(u32, u32, u32)| square(&exposure.light, [x, y, c], 0).sum::<f32>();
    let (x, y, _) = places(channels).max_by(|a, b| height(a).total_cmp(&height(b))).expect("it has pixels");
    let [found, truth, observed] = [image, &exposure.truth, &exposure.observed].map(|of| {
        let core =
            Vec::from_iter((0..channels).map(|c| square(of, [x, y, c], 2).map(|v| v - SKY).sum::<f32>()));
        let total: f32 = core.iter().sum();
        Vec::from_iter(core.into_iter().map(|flux| f64::from(flux / total)))
    });
    (0..found.len()).map(|c| beyond(found[c], [truth[c], observed[c]]) / truth[c]).fold(0.0, f64::max)
}

/// Each column, row and channel that a 5x5 square fits round.
fn places(channels: u32) -> impl Iterator<Item = (u32, u32, u32)> {
    (2..SIDE - 2).flat_map(move |y| (2..SIDE - 2).flat_map(move |x| (0..channels).map(move |c| (x, y, c))))
}

fn square(image: &Image, [x, y, c]: [u32; 3], reach: u32) -> impl Iterator<Item = f32> {
    let channels = image.size().channels;
    let row = move |y| {
        (x - reach..=x + reach).map(move |x| image.samples()[((y * SIDE + x) * channels + c) as usize])
    };
    (y - reach..=y + reach).flat_map(row)
}
