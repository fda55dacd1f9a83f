//! Arguments that several commands take: the adapter, the options, weights and the PSF.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use pollster::block_on;
use unsmear::io::{self, Picture};
use unsmear::{Context, Finder, Options, Psf, PsfShape, Weights};

use super::{Failure, Outcome, note};

#[derive(clap::Args)]
pub struct Adapter {
    /// `cpu`, or part of the name of the GPU to use; `unsmear adapters` lists them.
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
            options.weights = Some(read_weights(path)?);
            options.validate().map_err(|error| unusable_weights(path, &error))?;
        }
        Ok(options)
    }
}

pub fn read_weights(path: &Path) -> Outcome<Weights> {
    let bytes = std::fs::read(path).map_err(|error| unusable_weights(path, &error))?;
    Weights::from_safetensors(&bytes).map_err(|error| unusable_weights(path, &error))
}

pub fn unusable_weights(path: &Path, error: &dyn std::error::Error) -> Failure {
    Failure::Work(format!("cannot use {path:?} as weights: {error}"))
}

#[derive(clap::Args)]
pub struct PsfArgument {
    /// The blur: a picture or table of a point of light, or a shape such as gaussian:1.5 or
    /// motion:15,30. `restore` can also find it, by auto (the default), blind, streak, streak:X,Y,
    /// stars, moffat, gaussian, disk or motion.
    #[arg(long, value_name = "FILE | SPEC")]
    psf: Option<OsString>,
    /// Use the PSF's file as it is: subtract no background, and do not centre it.
    #[arg(long)]
    psf_as_is: bool,
}

pub enum PsfSource {
    Given(Box<GivenPsf>),
    /// For each page by itself.
    Found(Finder),
}

/// A PSF, and the file that says which way up it is.
pub struct GivenPsf {
    pub psf: Psf,
    source: Option<Picture>,
}

impl GivenPsf {
    pub fn for_page(&self, page: &Picture) -> Psf {
        page.orient(&self.psf, self.source.as_ref())
    }
}

impl PsfArgument {
    pub fn path(&self) -> &Path {
        Path::new(self.psf.as_deref().unwrap_or("auto".as_ref()))
    }

    pub fn load(&self) -> Outcome<GivenPsf> {
        GivenPsf::load(self.path(), self.psf_as_is)
    }

    pub fn source(&self) -> Outcome<PsfSource> {
        let text = self.path().to_str().filter(|_| self.psf.is_none() || !self.path().is_file());
        match text.map(|text| (text, text.parse())) {
            Some((_, Ok(finder))) => Ok(PsfSource::Found(finder)),
            Some((text, Err(error))) if text.starts_with("streak:") => Err(Failure::usage(error)),
            _ => self.load().map(|given| PsfSource::Given(given.into())),
        }
    }
}

impl GivenPsf {
    pub fn load(path: &Path, as_is: bool) -> Outcome<Self> {
        match path.to_str().filter(|_| !path.is_file()) {
            Some(text) if text.parse::<Finder>().is_ok() => Err(Failure::Usage(format!(
                "only `restore` finds a PSF itself; give --psf a picture or text table of one point of light, \
                 or a shape in pixels: {}",
                PsfShape::FORMS
            ))),
            Some(text) if looks_like_shape(text) => Ok(GivenPsf { psf: shape(text)?, source: None }),
            _ => {
                let source = io::read_taps(path)?;
                let taps = source.light();
                let made = if as_is {
                    Psf::from_image(&taps).map(|psf| (psf, Vec::new()))
                } else {
                    Psf::from_measured(&taps)
                };
                let (psf, notes) =
                    made.map_err(|error| Failure::Work(format!("cannot use {path:?} as a PSF: {error}")))?;
                notes.iter().for_each(|text| note(path, text));
                Ok(GivenPsf { psf, source: Some(source) })
            }
        }
    }
}

/// A word, alone or before a colon. A Windows drive is only one letter.
pub fn looks_like_shape(text: &str) -> bool {
    let name = text.split(':').next().unwrap_or_default().trim();
    name.len() > 1 && name.chars().all(char::is_alphabetic)
}

pub fn shape(text: &str) -> Outcome<Psf> {
    text.parse().and_then(PsfShape::to_psf).map_err(Failure::usage)
}
