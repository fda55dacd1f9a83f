//! `unsmear evaluate`

mod camera;
mod contender;
mod metrics;
mod photometry;
mod specimens;
mod suites;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use serde::Serialize;
use unsmear::io::Document;
use unsmear::{Encoding, Image, Method, Options, Precision, Size, White};

use self::contender::Contender;
use self::metrics::Score;
use self::photometry::Photometry;
use self::specimens::{BRIGHTNESSES, Specimen};
use self::suites::{Case, Suite, mapped};
use super::arguments::{Adapter, WeightsFile};
use super::batch::images_in;
use super::{Failure, Outcome, print, print_json, progress_bar};

/// The exposures of each case of the science suite, unless there is a limit.
const EXPOSURES: u32 = 4;

#[derive(clap::Args)]
pub struct Args {
    /// The protocols to follow.
    #[arg(long, required = true, value_enum, ignore_case = true, num_args = 1.., value_delimiter = ',')]
    suite: Vec<Suite>,
    /// A folder of sharp photos, taken in the order of their names.
    #[arg(long, value_name = "FOLDER")]
    images: Option<PathBuf>,
    /// Use only the first N of them; for science, N exposures of each case.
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
    /// Score this program instead. It is given three NPY files: the image, the PSF, and the result to write.
    #[arg(long, value_name = "PROGRAM [ARGUMENTS]", num_args = 1.., conflicts_with = "method")]
    program: Vec<OsString>,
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
struct Row<T> {
    /// None for another program.
    method: Option<Method>,
    suite: Suite,
    case: String,
    images: usize,
    input: T,
    restored: T,
}

pub fn run(args: Args) -> Outcome {
    let lambdas =
        if args.lambda.is_empty() { vec![None] } else { args.lambda.iter().copied().map(Some).collect() };
    let candidates = lambdas.into_iter().map(|lambda| {
        let mut options = Options::default();
        options.method = args.method;
        options.precision = args.precision;
        options.lambda = lambda;
        options.iterations = args.iterations;
        args.weights.add_to(options)
    });
    let candidates = candidates.collect::<Outcome<Vec<_>>>()?;
    let mut paths = args.images.as_deref().map(images_in).transpose()?.unwrap_or_default();
    if paths.is_empty() && args.suite.iter().any(|&suite| suite != Suite::Science) {
        return Err(Failure::Usage(
            "every suite but science needs --images, a folder of sharp photos".into(),
        ));
    }
    paths.truncate(args.limit.map_or(usize::MAX, |limit| limit as usize));
    let contender = Contender { context: args.adapter.open()?, program: args.program.clone() };
    args.suite.iter().try_for_each(|&suite| match suite {
        Suite::Science => score_specimens(&args, &contender, &candidates[0]),
        _ => score_photos(&args, &contender, &candidates, suite, &paths),
    })
}

impl Args {
    fn wants(&self, case: &String) -> bool {
        self.case.is_empty() || self.case.contains(case)
    }

    fn print<T: Serialize + std::fmt::Display>(
        &self,
        suite: Suite,
        case: String,
        images: usize,
        [input, restored]: [T; 2],
    ) {
        let method = self.program.is_empty().then_some(self.method);
        if self.json {
            return print_json(&Row { method, suite, case, images, input, restored });
        }
        let name = method.map_or("program".into(), |method| method.to_string());
        let before = if suite == Suite::Science { String::new() } else { format!("{input} -> ") };
        print(format_args!("{name} {} {case:<9} {images} images: {before}{restored}", name_of(suite)));
    }
}

fn name_of(suite: Suite) -> String {
    suite.to_possible_value().expect("no suite is hidden").get_name().to_owned()
}

fn no_such_case(suite: Suite, names: impl Iterator<Item = String>) -> Failure {
    let names = std::collections::BTreeSet::from_iter(names);
    Failure::Usage(format!("the {} suite has none of those cases; it has {names:?}", name_of(suite)))
}

/// Each case's mean over the photos.
fn score_photos(
    args: &Args,
    contender: &Contender,
    candidates: &[Options],
    suite: Suite,
    paths: &[PathBuf],
) -> Outcome {
    let bar = progress_bar(name_of(suite), paths.len() as u64);
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let mut scores: Vec<(String, Vec<[Score; 2]>)> = Vec::new();
    for (index, path) in bar.wrap_iter(paths.iter().enumerate()) {
        let cases = suite.cases(&contender.context, &load(path)?, index, &mut random);
        let cases = cases.map_err(|error| Failure::Work(format!("cannot use {path:?}: {error}")))?;
        for case in cases.iter().filter(|case| args.wants(&case.name)) {
            let score = score(contender, case, candidates, args.estimate_noise)?;
            match scores.iter_mut().find(|(name, _)| *name == case.name) {
                Some((_, earlier)) => earlier.push(score),
                None => scores.push((case.name.clone(), vec![score])),
            }
        }
        if scores.is_empty() {
            return Err(no_such_case(suite, cases.into_iter().map(|case| case.name)));
        }
    }
    for (case, scores) in scores {
        let means = [0, 1].map(|column| Score::mean(scores.iter().map(|pair| pair[column])));
        args.print(suite, case, paths.len(), means);
    }
    Ok(())
}

/// Each case's worst over its exposures. The method is told nothing but the PSF.
fn score_specimens(args: &Args, contender: &Contender, options: &Options) -> Outcome {
    let named = |specimen: Specimen| {
        BRIGHTNESSES.map(|times| (format!("{}-{times}", specimen.name()), specimen, times))
    };
    let cases = Specimen::ALL.into_iter().flat_map(named);
    let wanted = Vec::from_iter(cases.clone().filter(|(name, ..)| args.wants(name)));
    if wanted.is_empty() {
        return Err(no_such_case(Suite::Science, cases.map(|(name, ..)| name)));
    }
    let exposures = args.limit.unwrap_or(EXPOSURES);
    for (name, specimen, brightness) in wanted {
        let mut worst = [Photometry::default(); 2];
        for seed in 0..exposures {
            let exposure = specimen.expose(&contender.context, brightness, seed.into())?;
            let restored = contender.restore(&exposure.observed, &exposure.psf, options)?;
            for (worst, image) in worst.iter_mut().zip([&exposure.observed, &restored]) {
                *worst = worst.worst(Photometry::of(image, &exposure));
            }
        }
        args.print(Suite::Science, name, exposures as usize, worst);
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
    contender: &Contender,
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
        let score = Score::of(&inside(&contender.restore(&case.observed, &case.psf, &options)?)?, &truth);
        best = if score.ssim > best.ssim { score } else { best };
    }
    Ok([Score::of(&inside(&case.observed)?, &truth), best])
}
