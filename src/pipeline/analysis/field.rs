//! Telling a field of points on a ground, such as stars, beads or filaments, from other pictures.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use unsmear_kernels::Cpu;

use super::overview::Overview;
use crate::image::plane::Plane;
use crate::image::statistics::quantile;
use crate::image::{Image, PIECE};
use crate::method::Method;
use crate::pipeline::options::Options;
use crate::pipeline::settings::Settings;
use crate::psf::Psf;

/// The asymmetry from which a picture is wholly such a field. A photo's is about 4 in linear light,
/// and 12 at night. Colour is more often a photo, whose lamps must not pass for stars.
const FULL_ASYMMETRY: f32 = 125.0;
const FULL_COLOUR_ASYMMETRY: f32 = 1250.0;
/// The same for its evenness. A night photo's seldom passes 100.
const FULL_EVENNESS: f32 = 300.0;
/// A picture begins to be a field at this many times less than those.
const TRANSITION: f32 = 2.5;
/// At least this share of a field shows its sky. In a crowd of bright stars, most of it is their wings.
const SKY_SHARE: f32 = 0.05;
/// So many sums side by side let the compiler use vectors.
const LANES: usize = 128;

/// A picture's detail at two scales. The wider brings points out of the noise, and the narrower tells
/// them apart in a crowd.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Relief([Heights; 2]);

impl Relief {
    pub fn of(image: &Image, psf: &Psf) -> Self {
        let wide = Heights::of(image, 2.0 * width(psf) + 2.0, |[_, own, _]| own);
        // So near, a hot pixel would outweigh all else. It is never the median of three in a row.
        let median =
            |[left, own, right]: [f32; 3]| lesser(greater(own, lesser(left, right)), greater(left, right));
        Self([wide, Heights::of(image, 0.4 * width(psf) + 1.5, median)])
    }

    pub fn merged(self, other: Self) -> Self {
        Self([0, 1].map(|scale| self.0[scale].merged(other.0[scale])))
    }

    fn asymmetry(self) -> f64 {
        self.0[0].asymmetry().max(self.0[1].asymmetry())
    }
}

/// How far samples stand above their surroundings, and how far below.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Heights {
    count: f64,
    cubes_above: f64,
    cubes_below: f64,
    sum_below: f64,
}

impl Heights {
    /// The surroundings are this many pixels away. `level` is given each sample, between those beside it.
    fn of(image: &Image, distance: f32, level: impl Fn([f32; 3]) -> f32 + Sync) -> Self {
        let samples = image.samples();
        let pixel = image.size().channels as usize;
        let across = distance as usize * pixel;
        let down = across * image.size().width as usize;
        let end = samples.len().saturating_sub(down);
        let of_piece = |start: usize| {
            let len = PIECE.min(end - start);
            let run = |at: usize| &samples[at..][..len];
            let [left, own, right] = [start - pixel, start, start + pixel].map(run);
            let [a, b, c, d] = [start - down, start + down, start - across, start + across].map(run);
            let mut heights = vec![0.0; len];
            Cpu::detect().run(
                #[inline(always)]
                || {
                    for (i, place) in (0..len).zip(&mut heights) {
                        *place = height(level([left[i], own[i], right[i]]), [a[i], b[i], c[i], d[i]]);
                    }
                    Self::summed(&heights)
                },
            )
        };
        let pieces: Vec<_> = (down..end).into_par_iter().step_by(PIECE).map(of_piece).collect();
        pieces.into_iter().fold(Self::default(), Self::merged)
    }

    #[inline(always)]
    fn summed(heights: &[f32]) -> Self {
        let count = f64::from(heights.iter().map(|height| u32::from(!height.is_nan())).sum::<u32>());
        let [mut cubes_above, mut cubes_below, mut sum_below] = [[0.0; LANES]; 3];
        for run in heights.chunks(LANES) {
            for (lane, &height) in (0..LANES).zip(run) {
                let above = f64::from(greater(height, 0.0));
                let below = f64::from(greater(-height, 0.0));
                cubes_above[lane] += above * above * above;
                cubes_below[lane] += below * below * below;
                sum_below[lane] += below;
            }
        }
        let [cubes_above, cubes_below, sum_below] =
            [cubes_above, cubes_below, sum_below].map(|lanes| lanes.iter().sum());
        Self { count, cubes_above, cubes_below, sum_below }
    }

    fn merged(self, other: Self) -> Self {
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

/// How many times as high thin things stand as their ground is uneven. This finds points that
/// are too faint to outweigh the noise, and filaments, whose gaps count as dark detail.
fn evenness(overview: &Overview, psf: &Psf) -> f32 {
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
    // A ground that is as even as noise lets one tell is a field's, however faint its points are.
    let least = 0.05 * noise;
    // Dense filaments make plateaus too, so those count for less than dips.
    let unevenness = (dips - noise).max((plateaus - noise) / 3.0);
    height.max(FULL_EVENNESS * least) / unevenness.max(least)
}

/// The FWHM of a Gaussian as concentrated as the PSF.
fn width(psf: &Psf) -> f32 {
    0.664 / psf.taps().iter().map(|tap| tap * tap).sum::<f32>().sqrt()
}

/// Whether a picture is restored as points on a fitted background.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Plain,
    /// Both ways, and the results are mixed, so that no small change in a picture makes a large one in its result.
    Between,
    Field,
}

/// A picture that is at least partly such a field.
#[derive(Clone, Copy)]
pub struct Field {
    /// The level of its darker parts, in its own units.
    sky: f32,
    /// How fully it is one, up to 1.
    share: f32,
}

impl Field {
    pub fn find(relief: Relief, overview: &Overview, psf: &Psf, options: &Options) -> Option<Self> {
        if options.single_layer || overview.encoding.processed {
            return None;
        }
        let full = if overview.size.channels == 3 { FULL_COLOUR_ASYMMETRY } else { FULL_ASYMMETRY };
        let likeness = (relief.asymmetry() as f32 / full).max(evenness(overview, psf) / FULL_EVENNESS);
        let share = (1.0 + likeness.log(TRANSITION)).clamp(0.0, 1.0);
        (share > 0.0).then(|| Self { sky: overview.mosaic.quantile(SKY_SHARE), share })
    }

    pub fn is_whole(self) -> bool {
        self.share >= 1.0
    }

    pub fn kind(self, options: &Options) -> Kind {
        // The user's weights may have been trained for points, and a lambda asks for Wiener's own filter.
        let is_chosen =
            options.weights.is_some() || options.method == Method::Wiener && options.lambda.is_some();
        if is_chosen || options.method.algorithm().for_fields().is_none() {
            Kind::Plain
        } else if self.is_whole() {
            Kind::Field
        } else {
            Kind::Between
        }
    }

    pub fn put_into(self, settings: Settings<f32>) -> Settings<f32> {
        let sky = (self.sky - settings.zero) / settings.range;
        Settings { sky, field_share: self.share, ..settings }
    }
}
