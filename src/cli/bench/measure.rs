//! Timing one method at one size.

use std::time::Instant;

use pollster::block_on;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde::Serialize;
use unsmear::engine::KernelTime;
use unsmear::statistics::quantile;
use unsmear::train::{self, Pictures, Trainer};
use unsmear::{Context, Cost, Image, Method, Options, Psf, Restorer, Result, Size, Tier};

use super::Args;

/// Its automatic count depends on the picture.
const RICHARDSON_LUCY_ITERATIONS: u32 = 48;
/// After this many seconds on one row, more repeats are not worth the wait.
const PATIENCE: f64 = 5.0;

#[derive(Serialize)]
pub struct Row {
    pub method: Method,
    /// The width.
    pub size: u32,
    pub height: u32,
    pub adapter: String,
    pub tier: Option<Tier>,
    pub tiles: usize,
    /// Of a training step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch: Option<u32>,
    /// Preparing and the first run, from host memory to host memory.
    pub first_milliseconds: f64,
    pub milliseconds: f64,
    #[serde(flatten)]
    pub cost: Cost,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kernels: Vec<KernelTime>,
}

/// With no size, it is a step of training on the trainer's own crop.
pub fn measure(context: &Context, args: &Args, method: Method, size: Option<Size>) -> Result<Row> {
    match size {
        Some(size) if !args.train => restoring(context, args, method, size),
        crop => training(context, args, method, crop.map(|crop| crop.width)),
    }
}

fn random_values(count: usize, seed: u64) -> Vec<f32> {
    ChaCha8Rng::seed_from_u64(seed).random_iter().take(count).collect()
}

fn random_image(size: Size) -> Result<Image> {
    Image::new(size, random_values(size.samples()?, 0))
}

impl Args {
    fn wants_more_than(&self, seconds: &[f64]) -> bool {
        seconds.len() < self.repeats as usize && seconds.iter().sum::<f64>() < PATIENCE
    }
}

fn median_milliseconds(seconds: Vec<f64>) -> f64 {
    if seconds.is_empty() { f64::NAN } else { 1e3 * quantile(seconds, 0.5) }
}

/// A whole step: the batch, both passes and the optimiser.
fn training(context: &Context, args: &Args, method: Method, crop: Option<u32>) -> Result<Row> {
    let (mut pictures, image) =
        (Pictures::default(), random_image(Size { width: 512, height: 512, channels: 3 })?);
    (0..2).try_for_each(|_| pictures.add(&image))?;
    let mut options = train::Options::default();
    (options.method, options.batch, options.crop, options.precision) =
        (method, args.batch, crop, args.precision);
    options.memory = args.memory;
    let trainer = Trainer::new(context, &pictures, &options)?;
    let go_on = |seconds: &[f64]| seconds.is_empty() || args.wants_more_than(&seconds[1..]);
    let (mut seconds, kernels) = block_on(trainer.time(go_on, args.profile))?;
    Ok(Row {
        method,
        size: trainer.settings().crop,
        height: trainer.settings().crop,
        adapter: context.name(),
        tier: Some(context.tier(args.precision)),
        tiles: 1,
        batch: Some(trainer.settings().batch),
        first_milliseconds: 1e3 * seconds.remove(0),
        milliseconds: median_milliseconds(seconds),
        cost: trainer.cost(),
        kernels,
    })
}

fn restoring(context: &Context, args: &Args, method: Method, size: Size) -> Result<Row> {
    let psf = Psf::from_taps(args.psf_side, args.psf_side, &random_values(args.psf_side.pow(2) as usize, 1))?;
    let image = random_image(size)?;
    let mut options = Options::default();
    (options.method, options.boundary, options.precision, options.noise) =
        (method, args.boundary, args.precision, Some(0.01));
    options.memory = args.memory;
    // Noise is an even ground, and would be restored as a field of points.
    options.single_layer = true;
    options.iterations = (method == Method::RichardsonLucy).then_some(RICHARDSON_LUCY_ITERATIONS);

    let start = Instant::now();
    let mut restorer = match args.host {
        true => block_on(Restorer::new(context, size, &psf, &options))?,
        false => block_on(Restorer::without_report(context, size, &psf, &options))?,
    };
    if args.repeats > 0 || args.profile {
        block_on(restorer.run(&image, &psf))?;
    }
    let first_milliseconds = 1e3 * start.elapsed().as_secs_f64();
    let mut seconds = Vec::new();
    while args.wants_more_than(&seconds) {
        let start = Instant::now();
        match args.host {
            true => drop(block_on(restorer.run(&image, &psf))?),
            false => block_on(restorer.rerun())?,
        }
        seconds.push(start.elapsed().as_secs_f64());
    }
    Ok(Row {
        method,
        size: size.width,
        height: size.height,
        adapter: context.name(),
        tier: method.is_network().then(|| context.tier(args.precision)),
        tiles: restorer.tiles(),
        batch: None,
        first_milliseconds,
        milliseconds: median_milliseconds(seconds),
        cost: restorer.cost(),
        kernels: if args.profile { block_on(restorer.profile())? } else { Vec::new() },
    })
}
