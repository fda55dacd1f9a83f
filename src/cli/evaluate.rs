//! `unsmear evaluate`

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use serde::Serialize;
use unsmear::io::Document;
use unsmear::{Context, Encoding, Image, Method, Options, Precision, Size, White, blocking};

use super::arguments::{Adapter, WeightsFile};
use super::batch::images_in;
use super::metrics::Score;
use super::suites::{Case, Suite, mapped};
use super::{Failure, Outcome, print, print_json, progress_bar};

#[derive(clap::Args)]
pub struct Args {
    /// The protocols to follow.
    #[arg(long, required = true, value_enum, ignore_case = true, num_args = 1.., value_delimiter = ',')]
    suite: Vec<Suite>,
    /// A folder of sharp photos, taken in the order of their names.
    #[arg(long, value_name = "FOLDER")]
    images: PathBuf,
    /// Use only the first N of them.
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
    /// Score only these cases, such as gauss_a or lamps.
    #[arg(long, num_args = 1.., value_delimiter = ',')]
    case: Vec<String>,
    /// The method to score.
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    method: Method,
    #[command(flatten)]
    weights: WeightsFile,
    /// Let the method estimate the noise, rather than telling it.
    #[arg(long)]
    estimate_noise: bool,
    /// For tv and wiener: try each of these weights, and keep each image's best SSIM.
    #[arg(long, value_name = "WEIGHT", num_args = 1.., value_delimiter = ',')]
    lambda: Vec<f32>,
    /// For the classical methods: how many iterations.
    #[arg(long, value_name = "N")]
    iterations: Option<u32>,
    /// The arithmetic of the networks' convolution layers.
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    precision: Precision,
    #[command(flatten)]
    adapter: Adapter,
    /// Print a line of JSON for each case.
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Row {
    method: Method,
    suite: Suite,
    case: String,
    images: usize,
    input: Score,
    restored: Score,
}

pub fn run(args: Args) -> Outcome {
    let lambdas =
        if args.lambda.is_empty() { vec![None] } else { args.lambda.iter().copied().map(Some).collect() };
    let candidates = lambdas.into_iter().map(|lambda| {
        let mut options = Options::default();
        (options.method, options.precision, options.lambda, options.iterations) =
            (args.method, args.precision, lambda, args.iterations);
        args.weights.add_to(options)
    });
    let candidates = candidates.collect::<Outcome<Vec<_>>>()?;
    let mut paths = images_in(&args.images)?;
    paths.truncate(args.limit.map_or(usize::MAX, |limit| limit as usize));
    let context = args.adapter.open()?;

    for &suite in &args.suite {
        let suite_name = suite.to_possible_value().expect("no suite is hidden").get_name().to_owned();
        let bar = progress_bar(suite_name.clone(), paths.len() as u64);
        let mut random = ChaCha8Rng::seed_from_u64(0);
        let mut scores: Vec<(String, Vec<[Score; 2]>)> = Vec::new();
        for (index, path) in bar.wrap_iter(paths.iter().enumerate()) {
            let cases = suite.cases(&context, &load(path)?, index, &mut random);
            let cases = cases.map_err(|error| Failure::Work(format!("cannot use {path:?}: {error}")))?;
            for case in cases.iter().filter(|case| args.case.is_empty() || args.case.contains(&case.name)) {
                let score = score(&context, case, &candidates, args.estimate_noise)?;
                match scores.iter_mut().find(|(name, _)| *name == case.name) {
                    Some((_, earlier)) => earlier.push(score),
                    None => scores.push((case.name.clone(), vec![score])),
                }
            }
            if scores.is_empty() {
                let names = std::collections::BTreeSet::from_iter(cases.iter().map(|case| &case.name));
                return Err(Failure::Usage(format!(
                    "the {suite_name} suite has none of those cases; it has {names:?}"
                )));
            }
        }
        for (case, scores) in scores {
            let [input, restored] = [0, 1].map(|column| Score::mean(scores.iter().map(|pair| pair[column])));
            if args.json {
                print_json(&Row { method: args.method, suite, case, images: paths.len(), input, restored });
            } else {
                let [input, restored] =
                    [input, restored].map(|Score { psnr, ssim }| format!("{psnr:.2} dB {ssim:.4}"));
                print(format_args!(
                    "{} {suite_name} {case:<9} {} images: {input} -> {restored}",
                    args.method,
                    paths.len()
                ));
            }
        }
    }
    Ok(())
}

/// A photo as RGB in [0, 1], to be taken as the scene itself.
fn load(path: &Path) -> unsmear::Result<Image> {
    let mut image = Document::read(path)?.pages.swap_remove(0).image;
    let full_scale = image.encoding.full_scale.unwrap_or(1.0);
    if image.size().channels == 1 {
        image = Image::new(
            Size { channels: 3, ..image.size() },
            image.samples().iter().flat_map(|&v| [v; 3]).collect(),
        )?;
    }
    let mut encoding = Encoding::default();
    encoding.full_scale = Some(1.0);
    Ok(mapped(image, |v| v / full_scale).with_encoding(encoding))
}

/// The input's score, and the best of the candidates'.
fn score(
    context: &Context,
    case: &Case,
    candidates: &[Options],
    estimate_noise: bool,
) -> unsmear::Result<[Score; 2]> {
    let (Size { width, height, .. }, border) = (case.truth.size(), case.border);
    let inside = |image: &Image| image.crop(border, border, width - 2 * border, height - 2 * border);
    let truth = inside(&case.truth)?;
    let mut best = Score { psnr: 0.0, ssim: f64::MIN };
    for mut options in candidates.iter().cloned() {
        (options.boundary, options.white) =
            (case.boundary, case.sensor.white.map_or(White::None, White::Level));
        if !estimate_noise {
            (options.noise, options.gain) = (case.sensor.noise, case.sensor.gain);
        }
        let score = Score::of(
            &inside(&blocking::restore(context, &case.observed, &case.psf, &options)?.image)?,
            &truth,
        );
        best = if score.ssim > best.ssim { score } else { best };
    }
    Ok([Score::of(&inside(&case.observed)?, &truth), best])
}
