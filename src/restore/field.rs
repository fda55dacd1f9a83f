//! Telling a field of points on a ground, such as stars, beads or filaments, from other pictures.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Options;
use super::digest::Digest;
use crate::image::PIECE;
use crate::plane::quantile;
use crate::{Image, Method, Psf};

/// The asymmetry from which a picture counts as such a field. A photo's is about 4 in linear light,
/// and 12 at night. Colour is more often a photo, whose lamps must not pass for stars.
const LEAST_ASYMMETRY: f64 = 100.0;
const LEAST_COLOUR_ASYMMETRY: f64 = 1000.0;

/// How far samples stand above their surroundings, and how far below.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Relief {
    count: f64,
    cubes_above: f64,
    cubes_below: f64,
    sum_below: f64,
}

impl Relief {
    pub fn of(image: &Image, psf: &Psf) -> Self {
        let samples = image.samples();
        let across = (2.0 * width(psf) + 2.0) as usize * image.size().channels as usize;
        let down = across * image.size().width as usize;
        // Against the middle two of four neighbours, neither a slope nor a star nearby counts.
        let of_sample = |i: usize| {
            let [a, b, c, d] = [i - down, i + down, i - across, i + across].map(|at| samples[at]);
            let middle = [a.min(b).max(c.min(d)), a.max(b).min(c.max(d))];
            let above = f64::from((samples[i] - middle[0].max(middle[1])).max(0.0));
            let below = f64::from((middle[0].min(middle[1]) - samples[i]).max(0.0));
            let is_seen = (samples[i] + a + b + c + d).is_finite();
            is_seen.then_some(Self {
                count: 1.0,
                cubes_above: above.powi(3),
                cubes_below: below.powi(3),
                sum_below: below,
            })
        };
        let end = samples.len().saturating_sub(down);
        let of_piece = |start: usize| {
            (start..end.min(start + PIECE)).filter_map(of_sample).fold(Self::default(), Self::merged)
        };
        let pieces: Vec<_> = (down..end).into_par_iter().step_by(PIECE).map(of_piece).collect();
        pieces.into_iter().fold(Self::default(), Self::merged)
    }

    pub fn merged(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            cubes_above: self.cubes_above + other.cubes_above,
            cubes_below: self.cubes_below + other.cubes_below,
            sum_below: self.sum_below + other.sum_below,
        }
    }

    /// How many times the bright detail outweighs the dark, leaving out what noise adds to both.
    fn asymmetry(self) -> f64 {
        /// For Gaussian noise the mean cube is 21 times the cube of the mean. This leaves some room.
        const OF_NOISE: f64 = 24.0;
        let noise = OF_NOISE * self.sum_below.powi(3) / self.count.powi(2);
        (self.cubes_above - self.cubes_below) / (self.cubes_below - noise).max(0.1 * self.cubes_below)
    }
}

/// The FWHM of a Gaussian as concentrated as the PSF.
fn width(psf: &Psf) -> f32 {
    0.664 / psf.taps().iter().map(|tap| tap * tap).sum::<f32>().sqrt()
}

/// Such a picture. Richardson-Lucy restores it over a fitted background.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Field {
    /// The level of most of it, in its own units.
    pub sky: f32,
    /// How many times as high as its neighbours a pixel of a star can stand above the sky.
    pub steepness: f32,
}

impl Field {
    pub fn find(digest: &Digest, psf: &Psf, options: &Options) -> Option<Self> {
        let is_colour = digest.sums.len() == 3 && !digest.encoding.independent;
        let least = if is_colour { LEAST_COLOUR_ASYMMETRY } else { LEAST_ASYMMETRY };
        let is_field = !options.single_layer && digest.relief.asymmetry() > least;
        is_field.then(|| Self { sky: median(&digest.mosaic()), steepness: steepness(psf) })
    }
}

/// The options that a picture is restored with, which for a field may not be those asked for.
pub fn options_for(field: Option<Field>, asked: &Options) -> Options {
    // The built-in network rings round bright points, and does not keep the flux of faint ones.
    let is_default = asked.method == Method::Unified && asked.weights.is_none() && !asked.confidence;
    match field.is_some() && (is_default || asked.method == Method::RichardsonLucy) {
        true => Options { method: Method::RichardsonLucy, fits_background: true, ..asked.clone() },
        false => asked.clone(),
    }
}

fn median(image: &Image) -> f32 {
    quantile(image.some_samples(), 0.5)
}

/// The greatest ratio of a bright tap to two opposite neighbours, with room for a PSF that is too wide.
fn steepness(psf: &Psf) -> f32 {
    const ROOM: f32 = 2.5;
    let side = psf.side() as usize + 2;
    let taps = psf.centred(side as u32);
    let peak = taps.iter().copied().fold(0.0, f32::max);
    let bright = (0..taps.len()).filter(|&at| taps[at] > peak / 2.0);
    let ratios = bright.flat_map(|at| {
        [1, side - 1, side, side + 1]
            .map(|step| 2.0 * taps[at] / (taps[at - step] + taps[at + step]).max(0.0))
    });
    ROOM * ratios.fold(1.0, f32::max).min(1e6)
}
