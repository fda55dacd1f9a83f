//! Arguments that several commands take: the adapter, the PSF, weights and output files.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use pollster::block_on;
use unsmear::io::{Format, Picture};
use unsmear::{Context, Options, Psf, PsfShape, Weights};

use super::{Failure, Outcome, tell};

#[derive(clap::Args)]
pub struct Adapter {
    /// Part of the name of the GPU to use; `unsmear adapters` lists them.
    #[arg(long, value_name = "NAME")]
    adapter: Option<String>,
}

impl Adapter {
    pub fn open(&self) -> Outcome<Context> {
        Ok(match &self.adapter {
            Some(name) => block_on(Context::named(name))?,
            None => block_on(Context::new())?,
        })
    }
}

/// The library's options, and the one that needs a file.
#[derive(clap::Args)]
pub struct Settings {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    pub weights: WeightsFile,
}

impl Settings {
    pub fn load(&self) -> Outcome<Options> {
        self.weights.add_to(self.options.clone())
    }
}

#[derive(clap::Args)]
pub struct WeightsFile {
    /// A safetensors file to use in place of the network's built-in weights.
    #[arg(long = "weights", value_name = "FILE")]
    pub path: Option<PathBuf>,
}

impl WeightsFile {
    /// Checks the options, and gives them the file's weights.
    pub fn add_to(&self, mut options: Options) -> Outcome<Options> {
        options.validate().map_err(Failure::usage)?;
        if let Some(path) = &self.path {
            let refuse = |error: &dyn std::error::Error| {
                Failure::Work(format!("cannot use {path:?} as weights: {error}"))
            };
            let bytes = std::fs::read(path).map_err(|error| refuse(&error))?;
            options.weights = Some(Weights::from_safetensors(&bytes).map_err(|error| refuse(&error))?);
            options.validate().map_err(|error| refuse(&error))?;
        }
        Ok(options)
    }
}

/// The PSF that a `--psf` names: a file, or a shape.
pub fn load_psf(argument: Option<&OsStr>) -> Outcome<Psf> {
    let path = Path::new(argument.unwrap_or("auto".as_ref()));
    match path.to_str().filter(|_| !path.is_file()) {
        Some("auto" | "blind" | "streak" | "stars") => Err(Failure::Usage(format!(
            "a PSF is needed, and this version cannot estimate one from the image. Give --psf either\n  \
             a file: a PNG, JPEG or NPY picture of one point of light, such as a crop of a star or a lamp's trail, or\n  \
             a shape, in pixels: {}",
            PsfShape::FORMS
        ))),
        Some(text) if looks_like_shape(text) => shape(text),
        _ => Psf::from_image(&Picture::read(path)?.image)
            .map_err(|error| Failure::Work(format!("cannot use {path:?} as a PSF: {error}"))),
    }
}

/// A word, alone or before a colon. A Windows drive is only one letter.
fn looks_like_shape(text: &str) -> bool {
    let name = text.split(':').next().unwrap_or_default().trim();
    name.len() > 1 && name.chars().all(char::is_alphabetic)
}

pub fn shape(text: &str) -> Outcome<Psf> {
    text.parse().and_then(PsfShape::to_psf).map_err(Failure::usage)
}

/// Refuses, before any work is done, outputs that could not be written or that would replace an
/// input or each other.
pub fn check_outputs<'a>(
    outputs: impl IntoIterator<Item = &'a Path>,
    inputs: impl IntoIterator<Item = &'a Path>,
) -> Outcome {
    let inputs =
        std::collections::HashSet::<PathBuf>::from_iter(inputs.into_iter().flat_map(Path::canonicalize));
    let mut taken = std::collections::HashSet::new();
    for output in outputs {
        Format::of(output).map_err(Failure::usage)?;
        let folder = Path::new(".").join(output).with_file_name(".").canonicalize();
        let folder = folder.map_err(|error| {
            Failure::Work(format!("cannot write {output:?}: its folder cannot be opened: {error}"))
        })?;
        let place =
            output.canonicalize().unwrap_or_else(|_| folder.join(output.file_name().unwrap_or_default()));
        if inputs.contains(&place) {
            return Err(Failure::Usage(format!(
                "writing {output:?} would replace an input; choose another name or folder"
            )));
        }
        if !taken.insert(place) {
            return Err(Failure::Usage(format!(
                "two results would both be written to {output:?}; give them different names"
            )));
        }
    }
    Ok(())
}

/// Writes a picture, and passes on what its format changed.
pub fn save(picture: &Picture, path: &Path) -> unsmear::Result<()> {
    picture.write(path)?.iter().for_each(|note| tell(format_args!("note: {path:?}: {note}")));
    Ok(())
}
