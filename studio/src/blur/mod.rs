//! The ways that a user says what the blur is.

mod drawing;
mod search;

pub(crate) use search::Search;
use serde::{Deserialize, Serialize};
use unsmear::io::{self, Document, Picture};
use unsmear::{Error, Psf, PsfShape, Result};

use crate::screen::picture_of;
use crate::volumes::Volumes;
use crate::{File, PsfView};

#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Blur {
    /// What the finder makes of a place, or else the one of its guesses with this index.
    Find {
        place: Place,
        choice: Option<usize>,
    },
    Motion {
        length: f64,
        degrees: f64,
    },
    Disk {
        radius: f64,
    },
    Gaussian {
        sigma: f64,
    },
    /// The path of a light, to the right and down, in shares of `size` pixels. It is empty until it is drawn.
    Drawn {
        path: Vec<[f32; 2]>,
        size: f32,
    },
    /// There is none until one is opened.
    File {
        file: Option<File>,
    },
}

/// Where to look for the blur.
#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Place {
    Whole,
    /// The rectangle between two opposite corners.
    Area {
        from: [f32; 2],
        to: [f32; 2],
    },
    /// The trail of the light at this pixel.
    Light {
        x: u32,
        y: u32,
    },
}

impl Default for Blur {
    fn default() -> Self {
        Place::Whole.into()
    }
}

impl From<Place> for Blur {
    fn from(place: Place) -> Self {
        Self::Find { place, choice: None }
    }
}

/// What a [`Blur`] comes to. Its PSFs' rows lie as the page's do.
#[derive(Default)]
pub(crate) struct Found {
    pub psf: Option<Psf>,
    /// The PSF's file, which may hold another for each channel of a stack.
    pub source: Option<Picture>,
    /// For a z-stack that is restored in 3-D. `psf` is then only to look at.
    pub volumes: Option<Volumes>,
    pub notes: Vec<String>,
    text: String,
    advice: &'static str,
    choices: Vec<Psf>,
    chosen: Option<usize>,
}

impl Blur {
    pub fn is_same_way(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }

    /// Whether the file's own optics say what it is, so that there is nothing to search for.
    pub(crate) fn is_stated_by(&self, document: &Document) -> bool {
        *self == Self::default() && document.states_optics()
    }

    /// What it comes to, if that is a 3-D PSF.
    pub(crate) fn resolve_in_depth(&self, document: &Document) -> Result<Option<Found>> {
        let beads = match self {
            Self::File { file: Some(File { name, bytes }) } => io::decode_beads(name, bytes, None)?,
            _ => None,
        };
        if beads.is_none() && !self.is_stated_by(document) {
            return Ok(None);
        }
        let volumes = Volumes::new(document, beads)?;
        let (psf, account) = volumes.glimpse()?;
        let text = format!("{}.", [vec!["In 3-D".to_owned()], account].concat().join(": "));
        Ok(Some(Found { psf: Some(psf), volumes: Some(volumes), text, ..Found::default() }))
    }

    /// `searches` must hold that of any place that it names.
    pub(crate) fn resolve(&self, page: &Picture, searches: &[Search]) -> Result<Found> {
        let given = |psf: Psf, text| Found { psf: Some(page.orient(&psf, None)), text, ..Found::default() };
        let wanting = |text: &str| Found { text: text.into(), ..Found::default() };
        Ok(match *self {
            Self::Find { place, choice } => {
                searches.iter().find(|search| search.place == place).expect("it was searched").found(choice)
            }
            Self::Motion { length, degrees } => given(
                PsfShape::Motion { length, degrees }.to_psf()?,
                format!("A straight shake of {length} px at {degrees}°."),
            ),
            Self::Disk { radius } => {
                given(PsfShape::Disk { radius }.to_psf()?, format!("A disk with a radius of {radius} px."))
            }
            Self::Gaussian { sigma } => {
                given(PsfShape::Gaussian { sigma }.to_psf()?, format!("A soft spread of {sigma} px."))
            }
            Self::Drawn { ref path, .. } if path.is_empty() => wanting("Nothing is drawn yet."),
            Self::Drawn { ref path, size } => given(drawing::drawn(path, size)?, "As drawn.".into()),
            Self::File { file: None } => wanting("No file is open yet."),
            Self::File { file: Some(ref file) } => Found::in_file(file, page)?,
        })
    }
}

impl Found {
    fn in_file(File { name, bytes }: &File, page: &Picture) -> Result<Self> {
        let source = io::decode_taps(name, bytes)?;
        let (psf, notes) = source
            .psf_for(page, false)
            .map_err(|error| Error::Input(format!("cannot use {name:?} as a PSF: {error}")))?;
        let text = name.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { psf: Some(psf), source: Some(source), text, notes, ..Self::default() })
    }

    pub fn view(&self, page: &Picture) -> PsfView {
        let upright = |psf| picture_of(&page.orient(psf, None));
        PsfView {
            pixels: self.psf.as_ref().map(upright),
            text: self.text.clone(),
            advice: self.advice,
            choices: self.choices.iter().map(upright).collect(),
            chosen: self.chosen,
        }
    }
}
