//! Finding the blur in one place, and what to tell the user of it.

use std::borrow::Cow;

use unsmear::io::Picture;
use unsmear::{
    Context, Error, Estimate, Finder, Finding, Image, Progress, Psf, Result, estimate_with_progress,
};

use super::{Found, Place};
use crate::messages::sentence;
use crate::screen::Screen;

/// The finder needs an area with at least this side.
const LEAST_AREA: u32 = 64;

pub struct Search {
    pub place: Place,
    estimate: Estimate,
}

impl Search {
    pub async fn new(
        context: &Context,
        page: &Picture,
        screen: &Screen,
        place: Place,
        progress: impl Progress,
    ) -> Result<Self> {
        let scene = page.scene();
        let (scene, finder) = match place {
            Place::Whole => (scene, Finder::Auto),
            Place::Area { from, to } => (Cow::Owned(between(&scene, screen, from, to)?), Finder::Auto),
            Place::Light { x, y } => (scene, Finder::StreakAt { x, y: screen.flipped(y, 1) }),
        };
        let mut estimate = estimate_with_progress(context, &scene, finder, progress).await?;
        if matches!(place, Place::Area { .. }) {
            estimate.psf = estimate.psf.as_ref().map(in_the_middle).transpose()?;
        }
        Ok(Self { place, estimate })
    }

    /// The choices are any PSF that the finder took, and then its alternatives.
    pub fn found(&self, choice: Option<usize>) -> Found {
        let Estimate { psf, alternatives, .. } = &self.estimate;
        let taken = psf.iter().filter(|_| !alternatives.is_empty());
        let choices = Vec::from_iter(taken.chain(alternatives).cloned());
        let default = psf.as_ref().map(|_| 0);
        let chosen = choice.filter(|&index| index < choices.len()).or(default);
        if let Some(index) = chosen.filter(|_| chosen != default) {
            return Found {
                psf: Some(choices[index].clone()),
                text: format!("Guess {}, undone in full.", index + 1),
                advice: "The finder is unsure of it. If edges ripple or look doubled, lower the amount.",
                choices,
                chosen,
                ..Found::default()
            };
        }
        let outcome = if psf.is_some() { "" } else { ", so it is left as it is" };
        let text = sentence(format_args!("{}{outcome}", self.estimate));
        Found { psf: psf.clone(), text, advice: self.advice(), choices, chosen, ..Found::default() }
    }

    fn advice(&self) -> &'static str {
        let has_guesses = !self.estimate.alternatives.is_empty();
        match self.estimate.finding {
            Finding::Sharp => {
                "If only a part is blurred, look in that area. If all of it is a little soft, choose Soft."
            }
            Finding::Unclear if has_guesses => {
                "Try a guess. Or look in an area with clear edges, click the trail of a light, or set Motion or Defocus by eye."
            }
            Finding::Unclear => {
                "Look in an area with clear edges, click the trail of a light, or set Motion or Defocus by eye."
            }
            _ if matches!(self.place, Place::Area { .. }) => {
                "All of the picture is restored by it. If the rest was sharp, paint where to restore."
            }
            _ if has_guesses => "The finder is unsure, so another guess may look better.",
            _ => "",
        }
    }
}

/// How a PSF varies over an area says nothing of the rest of the picture.
fn in_the_middle(psf: &Psf) -> Result<Psf> {
    let [rows, columns] = psf.grid_size();
    let mut cell = psf.cells()[(rows / 2 * columns + columns / 2) as usize].clone();
    cell.rough = psf.rough;
    cell.trusted(psf.trust())
}

/// The part of an image between two corners, which may lie outside it.
fn between(image: &Image, screen: &Screen, from: [f32; 2], to: [f32; 2]) -> Result<Image> {
    let size = image.size();
    let span = |axis: usize, len: u32| {
        let [from, to] = [from, to].map(|corner| (corner[axis] as u32).min(len));
        (from.min(to), from.abs_diff(to))
    };
    let (left, width) = span(0, size.width);
    let (top, height) = span(1, size.height);
    if width.min(height) < LEAST_AREA {
        return Err(Error::Input(format!(
            "an area of {width} by {height} pixels is too small to show a blur; drag one of at least {LEAST_AREA} by {LEAST_AREA}"
        )));
    }
    image.crop(left, screen.flipped(top, height), width, height)
}
