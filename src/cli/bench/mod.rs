//! `unsmear bench`. The set-up is that of tests/reference/bench.py: a periodic RGB square and a
//! 25x25 PSF, with the data already on the device.

use std::time::Instant;

use pollster::block_on;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde::Serialize;
use unsmear::gpu::KernelTime;
use unsmear::train::{self, Pictures, Trainer};
use unsmear::{Boundary, Context, Cost, Image, Method, Options, Precision, Psf, Restorer, Size, Tier};

use super::arguments::Adapter;
use super::{Outcome, print, print_json, tell};

/// Its automatic count depends on the picture.
const RICHARDSON_LUCY_ITERATIONS: u32 = 48;
/// After this many seconds on one row, more repeats are not worth the wait.
const PATIENCE: f64 = 5.0;

#[derive(clap::Args)]
pub struct Args {
    /// The methods to time; by default, all.
    #[arg(long, value_enum, ignore_case = true, num_args = 1.., value_delimiter = ',')]
    method: Vec<Method>,
    /// The sides of the square images; by default 256 and 2048, or only 256 on a software adapter.
    #[arg(long, num_args = 1.., value_delimiter = ',', value_parser = clap::value_parser!(u32).range(25..=16384))]
    sizes: Vec<u32>,
    /// Time a step of training instead. The sizes are then the crops, by default the trainer's.
    #[arg(long, conflicts_with = "boundary")]
    train: bool,
    /// The crops in that step; by default as many as the trainer would take.
    #[arg(long, value_name = "N", requires = "train")]
    batch: Option<u32>,
    /// Time the library's whole call, from host memory to host memory.
    #[arg(long, conflicts_with = "train")]
    host: bool,
    /// The most runs to take the median of.
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    repeats: u32,
    /// What lies beyond the image's edges.
    #[arg(long, value_enum, ignore_case = true, default_value_t = Boundary::Periodic)]
    boundary: Boundary,
    /// The arithmetic of the networks' convolution layers.
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    precision: Precision,
    /// The device memory to stay within, such as 8GiB.
    #[arg(long, value_name = "SIZE", value_parser = unsmear::parse_bytes)]
    memory: Option<u64>,
    #[command(flatten)]
    adapter: Adapter,
    /// Also time each kind of kernel, on one tile.
    #[arg(long)]
    profile: bool,
    /// Print a line of JSON for each method and size.
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Row {
    method: Method,
    size: u32,
    adapter: String,
    tier: Option<Tier>,
    tiles: usize,
    /// Of a training step.
    #[serde(skip_serializing_if = "Option::is_none")]
    batch: Option<u32>,
    /// Preparing and the first run, from host memory to host memory.
    first_milliseconds: f64,
    milliseconds: f64,
    #[serde(flatten)]
    cost: Cost,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    kernels: Vec<KernelTime>,
}

pub fn run(args: Args) -> Outcome {
    let context = args.adapter.open()?;
    let software = context.target(args.precision).cpu;
    let all = if args.train { &Method::ALL[..3] } else { &Method::ALL };
    let methods = if args.method.is_empty() { all } else { &args.method };
    let sizes = match args.sizes.as_slice() {
        [] if args.train => vec![None],
        [] if software => vec![Some(256)],
        [] => vec![Some(256), Some(2048)],
        sizes => sizes.iter().copied().map(Some).collect(),
    };
    if !args.json {
        let info = context.device().adapter_info();
        tell(format_args!("{} ({}), {} convolutions", info.name, info.backend, context.tier(args.precision)));
        let count = if args.train { "batch" } else { "tiles" };
        print(format_args!(
            "method            size  {count}   first ms         ms  dispatches   moved MB     GFLOP   GFLOP/s   peak MB",
        ));
    }
    for (&method, &size) in methods.iter().flat_map(|method| sizes.iter().map(move |size| (method, size))) {
        let row = match size {
            Some(side) if !args.train => measure(&context, &args, method, side)?,
            crop => measure_training(&context, &args, method, crop)?,
        };
        if args.json {
            print_json(&row);
            continue;
        }
        let Row { size, first_milliseconds: first, milliseconds, cost, .. } = row;
        let count = row.batch.map_or(row.tiles, |batch| batch as usize);
        let (work, peak) = (
            columns(milliseconds, cost.dispatches, cost.bytes_moved, cost.flops),
            cost.peak_memory as f64 / 1e6,
        );
        print(format_args!("{method:<15} {size:>6} {count:>6} {first:>10.0} {work} {peak:>9.1}"));
        for KernelTime { kernel, dispatches, seconds, flops, bytes_moved } in row.kernels {
            print(format_args!("  {kernel:<38} {}", columns(1e3 * seconds, dispatches, bytes_moved, flops)));
        }
    }
    Ok(())
}

fn columns(milliseconds: f64, dispatches: u64, bytes: u64, flops: u64) -> String {
    let (megabytes, gigaflops) = (bytes as f64 / 1e6, flops as f64 / 1e9);
    let rate = gigaflops / milliseconds * 1e3;
    format!("{milliseconds:>10.2} {dispatches:>11} {megabytes:>10.0} {gigaflops:>9.2} {rate:>9.1}")
}

fn random_values(count: usize, seed: u64) -> Vec<f32> {
    ChaCha8Rng::seed_from_u64(seed).random_iter().take(count).collect()
}

fn random_image(side: u32) -> unsmear::Result<Image> {
    let size = Size { width: side, height: side, channels: 3 };
    Image::new(size, random_values(size.samples()?, 0))
}

impl Args {
    fn wants_more_than(&self, seconds: &[f64]) -> bool {
        seconds.len() < self.repeats as usize && seconds.iter().sum::<f64>() < PATIENCE
    }
}

fn median_milliseconds(mut seconds: Vec<f64>) -> f64 {
    seconds.sort_by(f64::total_cmp);
    1e3 * seconds[seconds.len() / 2]
}

/// A whole step: the batch, both passes and the optimiser.
fn measure_training(
    context: &Context,
    args: &Args,
    method: Method,
    crop: Option<u32>,
) -> unsmear::Result<Row> {
    let (mut pictures, image) = (Pictures::default(), random_image(512)?);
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
        adapter: context.device().adapter_info().name,
        tier: Some(context.tier(args.precision)),
        tiles: 1,
        batch: Some(trainer.settings().batch),
        first_milliseconds: 1e3 * seconds.remove(0),
        milliseconds: median_milliseconds(seconds),
        cost: trainer.cost(),
        kernels,
    })
}

fn measure(context: &Context, args: &Args, method: Method, side: u32) -> unsmear::Result<Row> {
    let (image, psf) = (random_image(side)?, Psf::from_taps(25, 25, &random_values(625, 1))?);
    let mut options = Options::default();
    (options.method, options.boundary, options.precision, options.noise) =
        (method, args.boundary, args.precision, Some(0.01));
    options.memory = args.memory;
    options.iterations = (method == Method::RichardsonLucy).then_some(RICHARDSON_LUCY_ITERATIONS);

    let start = Instant::now();
    let mut restorer = block_on(Restorer::new(context, image.size(), &psf, &options))?;
    let report = block_on(restorer.run(&image, &psf))?.report;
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
        size: side,
        adapter: context.device().adapter_info().name,
        tier: report.tier,
        tiles: report.tiles,
        batch: None,
        first_milliseconds,
        milliseconds: median_milliseconds(seconds),
        cost: restorer.cost(),
        kernels: if args.profile { block_on(restorer.profile())? } else { Vec::new() },
    })
}
