//! `unsmear bench`. The set-up is that of tests/reference/bench.py: a periodic RGB square and a
//! 25x25 PSF, with the data already on the device.

use std::time::Instant;

use pollster::block_on;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde::Serialize;
use unsmear::gpu::KernelTime;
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
    /// The most runs to take the median of.
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    repeats: u32,
    /// What lies beyond the image's edges.
    #[arg(long, value_enum, ignore_case = true, default_value_t = Boundary::Periodic)]
    boundary: Boundary,
    /// The arithmetic of the networks' convolution layers.
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    precision: Precision,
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
    let methods = if args.method.is_empty() { &Method::ALL[..] } else { &args.method };
    let default_sizes: &[u32] = if software { &[256] } else { &[256, 2048] };
    let sizes = if args.sizes.is_empty() { default_sizes } else { &args.sizes };
    if !args.json {
        let info = context.device().adapter_info();
        tell(format_args!("{} ({}), {} convolutions", info.name, info.backend, context.tier(args.precision)));
        print(
            "method            size  tiles   first ms         ms  dispatches   moved MB     GFLOP   GFLOP/s   peak MB",
        );
    }
    for (&method, &size) in methods.iter().flat_map(|method| sizes.iter().map(move |size| (method, size))) {
        let row = measure(&context, &args, method, size)?;
        if args.json {
            print_json(&row);
            continue;
        }
        let Row { tiles, first_milliseconds: first, milliseconds, cost, .. } = row;
        let (work, peak) = (
            columns(milliseconds, cost.dispatches, cost.bytes_moved, cost.flops),
            cost.peak_memory as f64 / 1e6,
        );
        print(format_args!("{method:<15} {size:>6} {tiles:>6} {first:>10.0} {work} {peak:>9.1}"));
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

fn measure(context: &Context, args: &Args, method: Method, side: u32) -> unsmear::Result<Row> {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let mut values = |count: usize| Vec::from_iter((0..count).map(|_| random.random::<f32>()));
    let size = Size { width: side, height: side, channels: 3 };
    let (image, psf) = (Image::new(size, values(size.samples()?))?, Psf::from_taps(25, 25, &values(625))?);
    let mut options = Options::default();
    (options.method, options.boundary, options.precision, options.noise) =
        (method, args.boundary, args.precision, Some(0.01));
    options.iterations = (method == Method::RichardsonLucy).then_some(RICHARDSON_LUCY_ITERATIONS);

    let start = Instant::now();
    let mut restorer = block_on(Restorer::new(context, size, &psf, &options))?;
    let report = block_on(restorer.run(&image, &psf))?.report;
    let first_milliseconds = 1e3 * start.elapsed().as_secs_f64();
    let mut seconds = Vec::new();
    while seconds.len() < args.repeats as usize && seconds.iter().sum::<f64>() < PATIENCE {
        let start = Instant::now();
        block_on(restorer.rerun())?;
        seconds.push(start.elapsed().as_secs_f64());
    }
    seconds.sort_by(f64::total_cmp);
    Ok(Row {
        method,
        size: side,
        adapter: context.device().adapter_info().name,
        tier: report.tier,
        tiles: report.tiles,
        first_milliseconds,
        milliseconds: 1e3 * seconds[seconds.len() / 2],
        cost: restorer.cost(),
        kernels: if args.profile { block_on(restorer.profile())? } else { Vec::new() },
    })
}
