//! `unsmear blur`

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use unsmear::io::Picture;
use unsmear::{Boundary, Options, White, blocking};

use super::arguments::{Adapter, check_outputs, load_psf, save};
use super::sensor::Sensor;
use super::{Failure, Outcome};

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Args {
    /// A sharp image: PNG, JPEG or NPY.
    input: PathBuf,
    /// The file to write.
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// A picture of a point of light, or a shape such as gaussian:1.5 or motion:15,30.
    #[arg(long, value_name = "FILE | SPEC")]
    psf: OsString,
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
    adapter: Adapter,
}

pub fn run(args: Args) -> Outcome {
    let Args { noise, gain, white, .. } = args;
    let mut same_ranges = Options::default();
    (same_ranges.noise, same_ranges.gain, same_ranges.white) = (noise, gain, white);
    same_ranges.validate().map_err(Failure::usage)?;
    let psf = load_psf(Some(&args.psf))?;
    check_outputs([args.output.as_path()], [args.input.as_path(), Path::new(&args.psf)])?;

    let mut picture = Picture::read(&args.input)?;
    picture.image = blocking::blur(&args.adapter.open()?, &picture.image, &psf, args.boundary)?;
    let white = if let White::Level(level) = white { Some(level) } else { None };
    Sensor { gain, noise, white }.expose(&mut picture.image, &mut ChaCha8Rng::seed_from_u64(args.seed));
    Ok(save(&picture, &args.output)?)
}
