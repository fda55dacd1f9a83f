//! Choosing among PSFs, and deciding whether the best can be trusted.

use serde::Serialize;

use super::pyramid::{factor, level_for};
use super::taps::Taps;
use super::trials::Trials;
use super::{Stars, fits};
use crate::{Psf, PsfShape, Result};

/// With this share of its light within 3x3 pixels, a PSF is no more than any lens's.
const SHARP_CORE: f32 = 0.6;
/// Scores this close are a tie, in which leaving the picture alone is the safer choice.
const TIE: f32 = 0.03;
/// Even a sharp photo is explained a little better by some blur than by none.
const LEAST_EVIDENCE: f32 = 0.15;
/// But none by this much.
pub const STRONG_EVIDENCE: f32 = 0.45;

/// What an estimate rests on, or why there is none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Finding {
    /// The picture's edges.
    Blind,
    /// The trail of a light.
    Streak,
    /// Stars or beads.
    Stars,
    /// A shape that was fitted to the picture.
    Shape,
    /// The picture is sharp, so there is no PSF.
    Sharp,
    /// Nothing explains the picture well enough to be trusted, so there is no PSF.
    Unclear,
}

/// What [`estimate`](crate::estimate) found. It displays as a sentence for the user.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Estimate {
    /// With none, the picture is best left as it is.
    #[serde(skip)]
    pub psf: Option<Psf>,
    /// Where it came from.
    pub finding: Finding,
    /// Its formula, if one was fitted.
    pub shape: Option<PsfShape>,
    /// What was measured, if it came from stars.
    pub stars: Option<Stars>,
    /// How much better than no blur it explains the picture, in nats for each pixel.
    pub evidence: Option<f32>,
}

impl Estimate {
    pub(super) fn without_psf(finding: Finding) -> Self {
        Self { psf: None, finding, shape: None, stars: None, evidence: None }
    }
}

impl std::fmt::Display for Estimate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let side = self.psf.as_ref().map_or(1, |psf| Taps::from_psf(psf).extent());
        match (self.finding, self.shape) {
            (_, Some(shape)) => write!(f, "the blur fits {shape}"),
            (Finding::Sharp, _) => write!(f, "it is sharp already"),
            (Finding::Unclear, _) => write!(f, "no estimate of its blur can be trusted"),
            (Finding::Streak, _) => write!(f, "a light's trail shows a blur of {side} pixels"),
            (Finding::Stars, _) => write!(f, "the PSF is a stack of its stars"),
            _ => write!(f, "its edges show a blur of {side} pixels"),
        }?;
        let Some(Stars { count, fwhm, ellipticity }) = self.stars else { return Ok(()) };
        write!(f, " ({count} of them: FWHM {fwhm:.2} pixels, ellipticity {ellipticity:.2})")
    }
}

pub struct Candidate {
    pub taps: Taps,
    pub finding: Finding,
    pub shape: Option<PsfShape>,
    /// What speaks for it besides its score.
    pub credit: f32,
    pub evidence: Option<f32>,
}

impl Candidate {
    pub fn new(taps: Taps, finding: Finding) -> Self {
        Self {
            credit: if taps.core() >= SHARP_CORE { TIE } else { 0.0 },
            taps,
            finding,
            shape: None,
            evidence: None,
        }
    }

    /// Taps that were fitted freely can explain some of any picture, so each costs what Schwarz's
    /// criterion asks.
    pub fn of_edges(taps: Taps, pixels: usize) -> Self {
        let fitted = taps.scaled(1.0 / factor(level_for(taps.extent() as f32, 45.0)));
        let count = fitted.0.values.iter().filter(|&&tap| tap > 0.0).count() as f32;
        let free = Self::new(taps, Finding::Blind);
        Self { credit: free.credit - count * (pixels as f32).ln() / 2.0 / pixels as f32, ..free }
    }

    pub fn of_shape(shape: PsfShape) -> Result<Self> {
        Ok(Self { shape: Some(shape), ..Self::new(fits::drawn(shape)?, Finding::Shape) })
    }

    fn merit(&self) -> f32 {
        self.evidence.map_or(f32::MIN, |evidence| evidence + self.credit)
    }

    pub fn accepted(self) -> Result<Estimate> {
        let (Self { finding, shape, evidence, .. }, mut psf) = (&self, self.taps.to_psf()?);
        psf.rough = true;
        Ok(Estimate { psf: Some(psf), finding: *finding, shape: *shape, stars: None, evidence: *evidence })
    }

    pub fn judged(self) -> Result<Estimate> {
        let refused = |finding| Ok(Estimate { evidence: self.evidence, ..Estimate::without_psf(finding) });
        if self.taps.core() >= SHARP_CORE && self.evidence < Some(STRONG_EVIDENCE) {
            refused(Finding::Sharp)
        } else if self.merit() < LEAST_EVIDENCE {
            refused(Finding::Unclear)
        } else {
            self.accepted()
        }
    }
}

/// Scores each on three scales: a camera's processing confuses the finest, and the coarsest sees
/// only a PSF's outline.
pub async fn best_of(trials: &mut Trials<'_>, mut candidates: Vec<Candidate>) -> Result<Candidate> {
    let widest = candidates.iter().map(|candidate| candidate.taps.extent()).max().unwrap_or(1);
    let (first, side) = (level_for(widest as f32, 160.0), trials.pyramid.shorter_side() as f32);
    let levels = [0, 2, 4].map(|step| first + step);
    let levels =
        Vec::from_iter(levels.into_iter().filter(|&level| level == first || side / factor(level) >= 100.0));
    for &level in &levels {
        let none = trials.score(level, &Taps::point()).await?;
        for candidate in &mut candidates {
            let gain = (trials.score(level, &candidate.taps).await? - none) / levels.len() as f32;
            candidate.evidence = Some(candidate.evidence.filter(|_| level > first).unwrap_or(0.0) + gain);
        }
    }
    for Candidate { taps, finding, shape, evidence, .. } in &candidates {
        log::debug!(
            "{finding:?} {shape:?}: {} pixels, core {:.2}, evidence {evidence:.3?}",
            taps.extent(),
            taps.core()
        );
    }
    candidates.sort_by(|a, b| a.merit().total_cmp(&b.merit()));
    let mut best = candidates.pop();
    if let Some(best) = best.as_mut().filter(|best| best.finding == Finding::Blind) {
        let rivals = candidates
            .iter()
            .filter(|other| other.finding == Finding::Blind && other.merit() > best.merit() - TIE);
        best.taps = best.taps.averaged_with(rivals.map(|other| &other.taps));
    }
    Ok(best.unwrap_or(Candidate::new(Taps::point(), Finding::Sharp)))
}
