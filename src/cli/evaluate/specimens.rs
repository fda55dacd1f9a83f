//! The science suite's scenes: what telescopes and microscopes see, in photons.

use std::f32::consts::TAU;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use unsmear::{Boundary, Context, Image, Psf, PsfShape, Result, Size, blocking};

use super::suites::mapped;
use crate::cli::sensor::Sensor;

pub const SIDE: u32 = 160;
pub const SKY: f32 = 200.0;
pub const READ_NOISE: f32 = 5.0;
/// The peak of the brightest source as it is observed, in multiples of the sky. The first is four
/// deviations of the noise.
pub const BRIGHTNESSES: [f32; 6] = [0.3, 1.0, 10.0, 1e2, 1e4, 1e6];

#[derive(Clone, Copy, PartialEq)]
pub enum Specimen {
    Stars,
    ColouredStars,
    Beads,
    Galaxy,
    Filaments,
}

/// One simulated exposure.
pub struct Exposure {
    pub psf: Psf,
    pub truth: Image,
    /// The truth blurred, before any noise.
    pub light: Image,
    pub observed: Image,
}

/// A source's light at a column and a row, and its share in each colour.
type Source = (Box<dyn Fn(f32, f32) -> f32>, [f32; 3]);

impl Specimen {
    pub const ALL: [Self; 5] = [Self::Stars, Self::ColouredStars, Self::Beads, Self::Galaxy, Self::Filaments];

    pub fn name(self) -> &'static str {
        match self {
            Self::Stars => "stars",
            Self::ColouredStars => "coloured",
            Self::Beads => "beads",
            Self::Galaxy => "galaxy",
            Self::Filaments => "filaments",
        }
    }

    pub fn expose(self, context: &Context, brightness: f32, seed: u64) -> Result<Exposure> {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let is_microscopic = matches!(self, Self::Beads | Self::Filaments);
        let psf =
            if is_microscopic { "gaussian:1.8" } else { "moffat:4,4.5" }.parse::<PsfShape>()?.to_psf()?;
        let scene = draw(&self.sources(random), if self == Self::ColouredStars { 3 } else { 1 })?;
        let blurred = blocking::blur(context, &scene, &psf, Boundary::Open)?;
        let gain = brightness * SKY / blurred.samples().iter().copied().fold(0.0, f32::max);
        let [truth, light] = [scene, blurred].map(|image| mapped(image, |value| SKY + gain * value));
        let mut observed = light.clone();
        Sensor { gain: Some(1.0), noise: Some(READ_NOISE), white: None }.expose(&mut observed, random);
        Ok(Exposure { psf, truth, light, observed })
    }

    fn sources(self, random: &mut ChaCha8Rng) -> Vec<Source> {
        let mut sources: Vec<Source> = Vec::new();
        let middle = SIDE as f32 / 2.0;
        match self {
            Self::Stars | Self::ColouredStars | Self::Beads => {
                for index in 0..9 {
                    let [column, row] = [index % 3, index / 3]
                        .map(|cell| middle + 44.0 * (cell - 1) as f32 + random.random_range(-4.0..4.0));
                    let distance = move |x: f32, y: f32| (x - column).hypot(y - row);
                    let shares = [(); 3].map(|()| random.random_range(0.3..1.0));
                    sources.push(match self {
                        Self::Beads => (Box::new(move |x, y| (2.5 - distance(x, y)).clamp(0.0, 1.0)), shares),
                        _ => (Box::new(move |x, y| bell(distance(x, y), 0.6)), shares),
                    });
                }
            }
            Self::Galaxy => {
                let (sine, cosine) = random.random_range(0.0..TAU).sin_cos();
                let flattening = random.random_range(1.0..2.5);
                let index = random.random_range(1.0..3.0f32);
                let sersic = move |x: f32, y: f32| {
                    let [along, across] = [
                        (x - middle) * cosine + (y - middle) * sine,
                        (y - middle) * cosine - (x - middle) * sine,
                    ];
                    let radius = along.hypot(across * flattening).hypot(0.7);
                    // It must end inside the frame, for its flux to be known.
                    (-2.0 * index * (radius / 8.0).powf(1.0 / index)).exp() * bell(radius, 12.0)
                };
                sources.push((Box::new(sersic), [1.0; 3]));
            }
            Self::Filaments => {
                for _ in 0..4 {
                    let [column, row] = [(); 2].map(|()| middle + random.random_range(-18.0..18.0));
                    let radius = random.random_range(15.0..45.0);
                    let ring = move |x: f32, y: f32| bell((x - column).hypot(y - row) - radius, 0.7);
                    sources.push((Box::new(ring), [random.random_range(0.4..1.0); 3]));
                }
            }
        }
        sources
    }
}

fn bell(distance: f32, deviation: f32) -> f32 {
    (-0.5 * (distance / deviation).powi(2)).exp()
}

fn draw(sources: &[Source], channels: u32) -> Result<Image> {
    let sample = |index: u32| {
        let [x, y] = [index / channels % SIDE, index / channels / SIDE].map(|at| at as f32);
        sources.iter().map(|(light, shares)| light(x, y) * shares[(index % channels) as usize]).sum()
    };
    Image::new(
        Size { width: SIDE, height: SIDE, channels },
        (0..SIDE * SIDE * channels).map(sample).collect(),
    )
}
