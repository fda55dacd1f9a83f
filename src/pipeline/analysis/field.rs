//! Telling a field of points on a ground, such as stars, beads or filaments, from other pictures.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::overview::Overview;
use crate::image::plane::Plane;
use crate::image::statistics::quantile;
use crate::image::{Image, PIECE};
use crate::method::Method;
use crate::pipeline::options::Options;
use crate::pipeline::settings::Settings;
use crate::psf::Psf;

/// A few bright stars hold nearly all of a field's detail, and a filter made for them would bury
/// the rest in noise. So the detail counts as no more than this many times the noise.
const MOST_DETAIL: f32 = 50.0;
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
        let end = samples.len().saturating_sub(down);
        let of_piece = |start: usize| {
            let len = PIECE.min(end - start);
            let [own, a, b, c, d] = [start, start - down, start + down, start - across, start + across]
                .map(|at| &samples[at..][..len]);
            Self::of_heights((0..len).map(|i| height(own[i], [a[i], b[i], c[i], d[i]])).collect())
        };
        let pieces: Vec<_> = (down..end).into_par_iter().step_by(PIECE).map(of_piece).collect();
        pieces.into_iter().fold(Self::default(), Self::merged)
    }

    /// Several sums side by side let the compiler use vectors.
    fn of_heights(mut heights: Vec<f32>) -> Self {
        const LANES: usize = 4;
        let count = heights.iter().filter(|height| !height.is_nan()).count() as f64;
        heights.resize(heights.len().next_multiple_of(LANES), 0.0);
        let mut sums = [[0.0; LANES]; 3];
        for run in heights.as_chunks::<LANES>().0 {
            for (lane, &height) in run.iter().enumerate() {
                let above = f64::from(greater(height, 0.0));
                let below = f64::from(greater(-height, 0.0));
                sums[0][lane] += above * above * above;
                sums[1][lane] += below * below * below;
                sums[2][lane] += below;
            }
        }
        let [cubes_above, cubes_below, sum_below] = sums.map(|lanes| lanes.iter().sum());
        Self { count, cubes_above, cubes_below, sum_below }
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

/// How far a sample stands above the middle two of its neighbours, or below them, so that neither a
/// slope nor a star nearby counts. It is NaN where any of them is no data.
fn height(sample: f32, [a, b, c, d]: [f32; 4]) -> f32 {
    let first = greater(lesser(a, b), lesser(c, d));
    let second = lesser(greater(a, b), greater(c, d));
    let nearest = lesser(greater(sample, lesser(first, second)), greater(first, second));
    if (sample + a + b + c + d).is_finite() { sample - nearest } else { f32::NAN }
}

// Unlike `max` and `min`, each of these is one instruction. If `a` is NaN they give `b`.
fn greater(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

fn lesser(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

/// Whether thin things stand on a ground that is even, beside their height. This finds points that
/// are too faint to outweigh the noise, and filaments, whose gaps count as dark detail.
fn has_even_ground(overview: &Overview, psf: &Psf) -> bool {
    if overview.encoding.processed {
        return false;
    }
    let planes = (0..overview.size.channels).map(|channel| Plane::of_channel(&overview.mosaic, channel));
    let mut grey = planes.reduce(|a, b| a.zip(&b, |a, b| a + b)).expect("it has a channel");
    // Means over about the PSF's width bring out faint points.
    let mut noise = grey.noise();
    for _ in 0..width(psf).log2().round().clamp(1.0, 4.0) as u32 {
        grey = grey.halved();
        noise /= 2.0;
    }
    let level =
        |plane: &Plane, share| quantile(plane.values.iter().copied().filter(|v| v.is_finite()), share);
    let [low, ground, top] = [0.02, 0.4, 0.999].map(|share| level(&grey, share));
    // Noise alone would put those levels 1.8 deviations below the ground, and 3.3 above.
    let height = top - ground - 3.3 * noise;
    let dips = ground - low - 1.8 * noise;
    // What is wider than a few blurs is a thing, not a point. Filaments that cross make a few such places.
    let wide = grey.eroded(2);
    let plateaus = (level(&wide, 0.9) - ground).max((level(&wide, 0.97) - ground) / 8.0);
    height > LEAST_ASYMMETRY as f32 * (dips.max(plateaus) - noise).max(0.05 * noise)
}

/// The FWHM of a Gaussian as concentrated as the PSF.
fn width(psf: &Psf) -> f32 {
    0.664 / psf.taps().iter().map(|tap| tap * tap).sum::<f32>().sqrt()
}

/// Such a picture. Richardson-Lucy restores it over a fitted background.
#[derive(Clone, Copy)]
pub struct Field {
    /// The level of most of it, in its own units.
    pub sky: f32,
    /// How many times as high as its neighbours a pixel of a star can stand above the sky.
    pub steepness: f32,
}

impl Field {
    pub fn find(relief: Relief, overview: &Overview, psf: &Psf, options: &Options) -> Option<Self> {
        let least = if overview.size.channels == 3 { LEAST_COLOUR_ASYMMETRY } else { LEAST_ASYMMETRY };
        let is_field =
            !options.single_layer && (relief.asymmetry() > least || has_even_ground(overview, psf));
        is_field.then(|| Self {
            sky: overview.mosaic.median(),
            steepness: psf.cells().iter().map(steepness).fold(0.0, f32::max),
        })
    }

    pub fn put_into(self, settings: Settings<f32>) -> Settings<f32> {
        let sky = (self.sky - settings.zero) / settings.range;
        Settings { sky, steepness: self.steepness, most_detail: MOST_DETAIL, ..settings }
    }
}

/// The built-in network rings round bright points, and does not keep the flux of faint ones.
pub fn leaves_to_richardson_lucy(options: &Options) -> bool {
    options.method == Method::RichardsonLucy || options.method == Method::Unified && options.weights.is_none()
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
