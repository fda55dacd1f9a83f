//! Arguments that several commands take: the adapter, the options, weights and the PSF.

use std::cell::RefCell;
use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pollster::block_on;
use unsmear::io::{self, Axes, Depth, Document, OutputDepth, Picture};
use unsmear::{Context, Error, Finder, Image, Options, Psf, PsfShape, Size, Weights};

use super::{Failure, Outcome, note, tell};

#[derive(clap::Args)]
pub struct Adapter {
    /// `cpu`, or part of the name of the GPU to use; `unsmear adapters` lists them.
    #[arg(long, value_name = "NAME")]
    pub adapter: Option<String>,
}

impl Adapter {
    pub fn open(&self) -> Outcome<Context> {
        let context = match &self.adapter {
            Some(name) => block_on(Context::named(name))?,
            None => block_on(Context::new())?,
        };
        context.notes().iter().for_each(|text| tell(format_args!("note: {text}")));
        Ok(context)
    }
}

/// The context to go on with, if work of this length repays tuning it and that succeeds.
pub fn tuned_for(context: &Context, work: Duration) -> Option<Context> {
    if !context.repays_tuning(work) {
        return None;
    }
    tell(format_args!("note: this job is long, so {} is tuned first", context.name()));
    block_on(context.tuned()).inspect_err(|error| tell(format_args!("note: it stays untuned: {error}"))).ok()
}

/// The library's options, and the one that needs a file.
#[derive(clap::Args)]
pub struct Settings {
    #[command(flatten)]
    pub options: Options,
    #[command(flatten)]
    pub weights: WeightsFile,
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
    /// The blur: a picture or table of what it makes of a point of light (its PSF), or a shape such as
    /// defocus:4 or motion:15,30. `restore` can also find it, by auto (the default), defocus, motion,
    /// blind, streak, streak:X,Y, stars, moffat or gaussian, and by lens or turning if it varies over a photo.
    /// For a z-stack it takes a stack of beads, or
    /// widefield:NA,NANOMETRES or confocal:NA,NANOMETRES.
    #[arg(long, value_name = "FILE | SPEC")]
    psf: Option<OsString>,
    /// Use the PSF's file as it is: subtract no background, and do not centre or resample it.
    #[arg(long)]
    pub psf_as_is: bool,
}

pub enum GivenPsf {
    Shape(Psf),
    File {
        path: PathBuf,
        source: Box<Picture>,
        as_is: bool,
        /// The notes so far, which the pages of a stack would repeat.
        told: RefCell<HashSet<String>>,
    },
}

impl PsfArgument {
    pub fn path(&self) -> &Path {
        Path::new(self.psf.as_deref().unwrap_or("auto".as_ref()))
    }

    pub fn load(&self) -> Outcome<GivenPsf> {
        GivenPsf::load(self.path(), self.psf_as_is)
    }

    /// What was given, unless a file has that name.
    pub fn as_text(&self) -> Option<&str> {
        self.path().to_str().filter(|_| self.psf.is_none() || !self.path().is_file())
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
            Some(text) if looks_like_shape(text) => Ok(Self::Shape(shape(text)?)),
            _ => Ok(Self::File {
                path: path.into(),
                source: io::read_taps(path)?.into(),
                as_is,
                told: RefCell::default(),
            }),
        }
    }

    /// The PSF, and a note on each repair.
    pub fn for_page(&self, page: &Picture) -> unsmear::Result<(Psf, Vec<String>)> {
        match self {
            Self::Shape(psf) => Ok((page.orient(psf, None), Vec::new())),
            Self::File { path, source, as_is, told } => {
                let unusable = |error| Error::Input(format!("cannot use {path:?} as a PSF: {error}"));
                let (psf, notes) = source.psf_for(page, *as_is).map_err(unusable)?;
                notes
                    .iter()
                    .filter(|&text| told.borrow_mut().insert(text.clone()))
                    .for_each(|text| note(path, text));
                Ok((psf, notes))
            }
        }
    }

    /// For pictures of which nothing is known.
    pub fn for_any_page(&self) -> unsmear::Result<Psf> {
        let pixel = Image::new(Size { width: 1, height: 1, channels: 1 }, vec![0.0])?;
        Ok(self.for_page(&Picture::new(pixel, Depth::F32))?.0)
    }
}

/// How files are read and written.
#[derive(clap::Args)]
pub struct Samples {
    /// The output's type of sample.
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub depth: OutputDepth,
    /// The order of the axes where the file does not say, from T, Z, C, Y, X, and S for RGB, such as ZYX.
    #[arg(long, value_name = "LETTERS")]
    pub axes: Option<Axes>,
}

impl Samples {
    pub fn decode(&self, path: &Path, bytes: &[u8]) -> unsmear::Result<Document> {
        let mut document = Document::decode_with_axes(path, bytes, self.axes.as_ref()).map_err(with_flag)?;
        document.set_output_depth(self.depth);
        Ok(document)
    }
}

/// The library's advice on axes serves the app too, and so names no flag.
pub fn with_flag(error: Error) -> Error {
    match error {
        Error::UnnamedAxes(message) => Error::Input(message + ", with --axes"),
        other => other,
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
