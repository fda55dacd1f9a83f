//! The ways that a user says what the blur is.

use serde::Deserialize;
use unsmear::io::{self, Picture};
use unsmear::{Context, Error, Finder, Psf, PsfShape, Result, estimate};

use crate::File;
use crate::messages::sentence;
use crate::screen::Screen;

#[derive(Clone, Default, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Blur {
    #[default]
    Estimate,
    /// The trail of the light at this pixel.
    Light {
        x: u32,
        y: u32,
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
    /// The path of a light at a steady pace, in pixels to the right and down.
    Drawn {
        path: Vec<[f32; 2]>,
    },
    File(File),
}

/// A PSF whose rows lie as the page's do.
pub(crate) struct Found {
    pub psf: Option<Psf>,
    /// The PSF's file, which may hold another for each channel of a stack.
    pub source: Option<Picture>,
    pub text: String,
    pub notes: Vec<String>,
}

impl Blur {
    pub(crate) async fn find(&self, context: &Context, page: &Picture, screen: &Screen) -> Result<Found> {
        let given = |psf: Psf, text| Found {
            psf: Some(page.orient(&psf, None)),
            source: None,
            text,
            notes: Vec::new(),
        };
        let shaped = |shape: PsfShape| Ok(given(shape.to_psf()?, shape.to_string()));
        let finder = match *self {
            Self::Estimate => Finder::Auto,
            Self::Light { x, y } => Finder::StreakAt { x, y: screen.flipped(y, 1) },
            Self::Motion { length, degrees } => return shaped(PsfShape::Motion { length, degrees }),
            Self::Disk { radius } => return shaped(PsfShape::Disk { radius }),
            Self::Gaussian { sigma } => return shaped(PsfShape::Gaussian { sigma }),
            Self::Drawn { ref path } => return Ok(given(drawn(path)?, "As drawn".into())),
            Self::File(File { ref name, ref bytes }) => {
                let source = io::decode_taps(name, bytes)?;
                let (psf, notes) = source
                    .psf_for(page, false)
                    .map_err(|error| Error::Input(format!("cannot use {name:?} as a PSF: {error}")))?;
                let text = name.file_name().unwrap_or_default().to_string_lossy().into_owned();
                return Ok(Found { psf: Some(psf), source: Some(source), text, notes });
            }
        };
        let found = estimate(context, &page.scene(), finder).await?;
        let outcome = if found.psf.is_some() { "" } else { ", so it is left as it is" };
        Ok(Found {
            text: sentence(format_args!("{found}{outcome}")),
            psf: found.psf,
            source: None,
            notes: Vec::new(),
        })
    }
}

/// Centred on its own weight, so that the picture does not shift.
fn drawn(path: &[[f32; 2]]) -> Result<Psf> {
    const STEP: f32 = 0.25;
    let reach = (Psf::MAX_SIDE / 4) as f32;
    let path = Vec::from_iter(path.iter().map(|point| point.map(|at| at.max(-reach).min(reach))));
    let mut dots = vec![(path.first().copied().unwrap_or_default(), 1e-6)];
    for (from, to) in path.iter().zip(path.iter().skip(1)) {
        let length = (to[0] - from[0]).hypot(to[1] - from[1]);
        let count = (length / STEP).ceil();
        let along = |index: u32| [0, 1].map(|a| from[a] + (to[a] - from[a]) * (index as f32 + 0.5) / count);
        dots.extend((0..count as u32).map(|index| (along(index), length / count)));
    }
    let total: f32 = dots.iter().map(|(_, weight)| weight).sum();
    let centre = [0, 1].map(|a| dots.iter().map(|(at, weight)| at[a] * weight).sum::<f32>() / total);
    let offsets = dots.iter().flat_map(|(at, _)| [0, 1].map(|a| (at[a] - centre[a]).abs()));
    let half = offsets.fold(0.0, f32::max).floor() + 1.0;
    let side = 2 * half as usize + 1;
    let mut taps = vec![0.0; side * side];
    for (at, weight) in dots {
        let [x, y] = [0, 1].map(|a| at[a] - centre[a] + half);
        for (column, row) in
            [(x.floor(), y.floor()), (x.ceil(), y.floor()), (x.floor(), y.ceil()), (x.ceil(), y.ceil())]
        {
            let share = |tap: f32, at: f32| if at.fract() == 0.0 { 0.5 } else { 1.0 - (tap - at).abs() };
            taps[row as usize * side + column as usize] += weight * share(column, x) * share(row, y);
        }
    }
    let mut psf = Psf::from_taps(side as u32, side as u32, &taps)?;
    psf.rough = true;
    Ok(psf)
}
