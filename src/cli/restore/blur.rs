//! Where `restore` gets its PSFs, which also decides whether a file is restored in 2-D or in 3-D.

use std::path::{Path, PathBuf};

use unsmear::io::{self, Axes, Series, Stack};
use unsmear::{Error, Extent, Finder, Microscope, Optics, Options, Psf, Result};

use super::record::logged_name;
use crate::cli::arguments::{GivenPsf, PsfArgument};
use crate::cli::{Failure, Outcome};

#[derive(clap::Args)]
pub struct OpticsArguments {
    /// For a z-stack: a pixel's side and the slices' spacing in nanometres, where the file does not say.
    #[arg(long, value_name = "XY,Z", value_parser = parse_voxel)]
    voxel: Option<[f64; 2]>,
}

fn parse_voxel(text: &str) -> Result<[f64; 2], &'static str> {
    let numbers: Option<Vec<f64>> = text.split(',').map(|number| number.trim().parse().ok()).collect();
    match numbers.as_deref() {
        Some(&[side, spacing]) if side >= 5.0 && spacing >= 5.0 => Ok([side, spacing]),
        _ => Err("give two lengths in nanometres, such as 65,200"),
    }
}

impl OpticsArguments {
    pub fn given(&self) -> Optics {
        let mut optics = Optics::default();
        optics.pixel = self.voxel.map(|[side, _]| [side; 2]);
        optics.spacing = self.voxel.map(|[_, spacing]| spacing);
        optics
    }
}

pub enum PsfSource {
    Given(GivenPsf),
    /// For each page by itself, or for a z-stack from the optics that it states.
    Found(Finder),
    /// With what they leave out from each file.
    Optics(Optics),
    Beads {
        path: PathBuf,
        beads: Stack,
        as_is: bool,
    },
}

/// Which inputs are restored as volumes.
#[derive(Clone, Copy)]
pub enum Volumes {
    All,
    /// Those z-stacks whose optics are all known, with these.
    Described(Optics),
    None,
}

impl Volumes {
    pub fn include(self, input: &Path) -> bool {
        match self {
            Self::All => true,
            Self::Described(given) => Stack::stated_optics(input)
                .is_some_and(|channels| channels.into_iter().all(|stated| given.or(stated).is_complete())),
            Self::None => false,
        }
    }
}

impl PsfSource {
    pub fn new(argument: &PsfArgument, axes: Option<&Axes>) -> Outcome<Self> {
        let path = argument.path();
        let Some(text) = argument.as_text() else {
            return match io::read_beads(path, axes)? {
                Some(beads) => Ok(Self::Beads { path: path.into(), beads, as_is: argument.psf_as_is }),
                None => argument.load().map(Self::Given),
            };
        };
        let name = text.split(':').next().unwrap_or_default();
        match text.parse() {
            Ok(finder) => Ok(Self::Found(finder)),
            Err(error) if name == "streak" => Err(Failure::usage(error)),
            _ if name.parse::<Microscope>().is_ok() => text.parse().map(Self::Optics).map_err(Failure::usage),
            _ => argument.load().map(Self::Given),
        }
    }

    pub fn volumes(&self, given: Optics, axes: Option<&Axes>, options: &Options) -> Volumes {
        let may_be_deep = axes.is_none_or(Axes::has_depth) && options.for_volumes().is_ok();
        match self {
            Self::Optics(_) | Self::Beads { .. } => Volumes::All,
            Self::Found(Finder::Auto) if may_be_deep => Volumes::Described(given),
            _ => Volumes::None,
        }
    }

    /// The PSF; where it came from, and then each repair. `known` is what else is known of the optics.
    pub fn for_volume(
        &self,
        stack: &Stack,
        series: &Series,
        known: Optics,
        extent: Extent,
    ) -> Result<(Psf, Vec<String>)> {
        if let Self::Beads { path, beads, as_is } = self {
            let unusable = |error| Error::Input(format!("cannot use {path:?} as a PSF: {error}"));
            let (psf, repairs) = beads.psf_for(stack, series, known, *as_is).map_err(unusable)?;
            return Ok((psf, [vec![logged_name(path)], repairs].concat()));
        }
        let optics = if let Self::Optics(given) = self { given.or(known) } else { known };
        if optics.voxel().is_none() {
            let advice = "give it in nanometres, as in --voxel 65,200";
            return Err(Error::Input(format!("the file does not state its voxel's size; {advice}")));
        }
        Ok((optics.to_psf(extent)?, vec![optics.to_string()]))
    }
}
