//! `unsmear blur`

use std::path::PathBuf;

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use unsmear::io;
use unsmear::{Boundary, Options, White, blocking};

use super::arguments::{Adapter, PsfArgument, Samples};
use super::output::{check_outputs, save};
use super::sensor::Sensor;
use super::{Failure, Outcome};

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Args {
    /// A sharp image.
    input: PathBuf,
    /// The file to write.
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    psf: PsfArgument,
    /// Add Gaussian noise of this deviation, in the file's units.
    #[arg(long, value_name = "SIGMA")]
    noise: Option<f32>,
    /// Add photon noise, with this many photons per unit.
    #[arg(long, value_name = "PHOTONS")]
    gain: Option<f32>,
    /// Clip at this level.
    #[arg(long, value_name = "LEVEL", default_value = "none")]
    white: White,
    /// Beyond an open border the nearest pixel goes on.
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    boundary: Boundary,
    /// The same seed gives the same noise.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    samples: Samples,
    #[command(flatten)]
    adapter: Adapter,
}

pub fn run(args: Args) -> Outcome {
    let Args { noise, gain, white, .. } = args;
    let mut same_ranges = Options::default();
    (same_ranges.noise, same_ranges.gain, same_ranges.white) = (noise, gain, white);
    same_ranges.validate().map_err(Failure::usage)?;
    let psf = args.psf.load()?;
    check_outputs([args.output.as_path()], [args.input.as_path(), args.psf.path()])?;

    let mut document = args.samples.decode(&args.input, &io::read(&args.input)?)?;
    let context = args.adapter.open()?;
    let white = if let White::Level(level) = white { Some(level) } else { None };
    let mut random = ChaCha8Rng::seed_from_u64(args.seed);
    for page in &mut document.pages {
        let mut blurred = blocking::blur(&context, &page.scene(), &psf.for_page(page)?.0, args.boundary)?;
        Sensor { gain, noise, white }.expose(&mut blurred, &mut random);
        page.replace_scene(blurred, &io::history("blurred"))?;
    }
    save(&document, &args.output)?;
    Ok(())
}
