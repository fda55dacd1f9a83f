//! `unsmear bench`. The set-up is that of tests/reference/bench.py: by default a periodic RGB square
//! and a 25x25 PSF, with the data already on the device.

mod measure;
mod tune;

use measure::{Row, measure};
use pollster::block_on;
use unsmear::engine::KernelTime;
use unsmear::gpu::Ceilings;
use unsmear::{Boundary, Method, Precision, Psf, Size};

use super::arguments::Adapter;
use super::{Failure, Outcome, print, print_json, tell};

type Job = (Method, Option<Size>);

#[derive(clap::Args)]
pub struct Args {
    /// The methods to time; by default, all.
    #[arg(long, value_enum, ignore_case = true, num_args = 1.., value_delimiter = ',')]
    method: Vec<Method>,
    /// The images' sizes, such as 512 or 1920x1080; by default 256 and 2048, or only 256 on a software adapter.
    #[arg(long, num_args = 1.., value_delimiter = ',', value_parser = parse_size)]
    sizes: Vec<Size>,
    /// The width and height of the PSF.
    #[arg(long, value_name = "N", default_value_t = 25, conflicts_with = "train")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(Psf::MAX_SIDE)))]
    psf_side: u32,
    /// Time a step of training instead. The sizes are then the crops, by default the trainer's.
    #[arg(long, conflicts_with = "boundary")]
    train: bool,
    /// The crops in that step; by default as many as the trainer would take.
    #[arg(long, value_name = "N", requires = "train")]
    batch: Option<u32>,
    /// Time the library's whole call, from host memory to host memory.
    #[arg(long, conflicts_with = "train")]
    host: bool,
    /// The most runs to take the median of. With 0, only what a run would cost is given.
    #[arg(long, default_value_t = 10)]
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
    /// Also time each kind of kernel on one tile; on a GPU, beside the least that its FLOPs and bytes allow.
    #[arg(long)]
    profile: bool,
    /// Time other shapes of the kernels, and print the best; or only those with this in their name.
    #[arg(long, value_name = "NAME", conflicts_with_all = ["profile", "json"])]
    tune: Option<Option<String>>,
    /// Print a line of JSON for each method and size.
    #[arg(long)]
    json: bool,
}

fn parse_size(text: &str) -> Result<Size, &'static str> {
    let (width, height) = text.split_once(['x', 'X']).unwrap_or((text, text));
    match [width, height].map(|side| side.trim().parse()) {
        [Ok(width @ 1..=16384), Ok(height @ 1..=16384)] => Ok(Size { width, height, channels: 3 }),
        _ => Err("give a side, or WIDTHxHEIGHT, of 1 to 16384 pixels"),
    }
}

pub fn run(args: Args) -> Outcome {
    let context = args.adapter.open()?;
    let target = context.target(args.precision);
    let all = if args.train { &Method::ALL[..3] } else { &Method::ALL };
    let methods = if args.method.is_empty() { all } else { &args.method };
    let square = |side| Some(Size { width: side, height: side, channels: 3 });
    let sizes = match args.sizes.as_slice() {
        [] if args.train => vec![None],
        [] if target.is_on_cores() && !context.is_cpu() => vec![square(256)],
        [] => vec![square(256), square(2048)],
        sizes => sizes.iter().copied().map(Some).collect(),
    };
    let jobs =
        Vec::from_iter(methods.iter().flat_map(|&method| sizes.iter().map(move |&size| (method, size))));
    if !args.json {
        let backend = context.gpu().map(|gpu| format!(" ({})", gpu.device().adapter_info().backend));
        tell(format_args!(
            "{}{}, {} convolutions",
            context.name(),
            backend.unwrap_or_default(),
            target.tier()
        ));
    }
    if args.tune.is_some() {
        let refusal =
            || Failure::Usage("only shaders have shapes to tune; choose a GPU with --adapter".into());
        return tune::run(context.gpu().ok_or_else(refusal)?, &args, &jobs);
    }
    let probed = context.gpu().filter(|_| args.profile);
    let ceilings =
        probed.map(|gpu| block_on(Ceilings::measure(gpu, gpu.target(args.precision)))).transpose()?;
    if !args.json {
        print_header(&args, ceilings);
    }
    for (method, size) in jobs {
        let mut row = measure(&context, &args, method, size)?;
        for kernel in &mut row.kernels {
            kernel.least_seconds = ceilings.map(|ceilings| ceilings.bound(kernel));
        }
        if args.json { print_json(&row) } else { print_row(row) }
    }
    Ok(())
}

fn print_header(args: &Args, ceilings: Option<Ceilings>) {
    if let Some(Ceilings { f32_flops_per_second: plain, tier_flops_per_second: layers, bytes_per_second }) =
        ceilings
    {
        let [plain, layers, memory] = [plain, layers, bytes_per_second].map(|rate| rate / 1e9);
        print(format_args!(
            "ceilings: {plain:.0} GFLOP/s, {layers:.0} in convolutions, and {memory:.1} GB/s"
        ));
    }
    let count = if args.train { "batch" } else { "tiles" };
    let bounds = if ceilings.is_some() { "  bound ms" } else { "" };
    print(format_args!(
        "method                 size  {count}   first ms         ms  dispatches   moved MB     GFLOP   GFLOP/s   peak MB{bounds}",
    ));
}

fn print_row(row: Row) {
    let Row { method, first_milliseconds: first, milliseconds, cost, .. } = row;
    let (size, count) =
        (format!("{}x{}", row.size, row.height), row.batch.map_or(row.tiles, |batch| batch as usize));
    let (work, peak) =
        (columns(milliseconds, cost.dispatches, cost.bytes_moved, cost.flops), cost.peak_memory as f64 / 1e6);
    print(format_args!("{method:<15} {size:>11} {count:>6} {first:>10.0} {work} {peak:>9.1}"));
    for KernelTime { kernel, dispatches, seconds, least_seconds, flops, bytes_moved } in row.kernels {
        let work = columns(1e3 * seconds, dispatches, bytes_moved, flops);
        let bound = least_seconds.map(|seconds| format!(" {:>19.2}", 1e3 * seconds));
        print(format_args!("  {kernel:<43} {work}{}", bound.unwrap_or_default()));
    }
}

fn columns(milliseconds: f64, dispatches: u64, bytes: u64, flops: u64) -> String {
    let (megabytes, gigaflops) = (bytes as f64 / 1e6, flops as f64 / 1e9);
    let rate = gigaflops / milliseconds * 1e3;
    format!("{milliseconds:>10.2} {dispatches:>11} {megabytes:>10.0} {gigaflops:>9.2} {rate:>9.1}")
}
