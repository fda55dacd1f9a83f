//! What a search for the PSF tells its caller.

use serde::Serialize;

use super::Stars;
use super::taps::Taps;
use crate::{Psf, PsfShape, Result};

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
    /// A focus that changes across the picture.
    Focus,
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
    /// Where `Auto` went by edges or a trail: the dB that restoring by it is expected to gain,
    pub expected_gain: Option<f32>,
    /// and the probability that it does no harm.
    pub safety: Option<f32>,
    /// Where `Auto` is unsure, the best few PSFs that it weighed, to be undone in full. They are for
    /// a user to try, since any of them may do harm.
    #[serde(skip)]
    pub alternatives: Vec<Psf>,
}

impl Estimate {
    pub(super) fn without_psf(finding: Finding) -> Self {
        Self {
            psf: None,
            finding,
            shape: None,
            stars: None,
            evidence: None,
            expected_gain: None,
            safety: None,
            alternatives: Vec::new(),
        }
    }

    /// The same, with only this share of its blur to be undone.
    pub(super) fn trusted(self, trust: f32) -> Result<Self> {
        Ok(Self { psf: self.psf.map(|psf| psf.trusted(trust)).transpose()?, ..self })
    }
}

impl std::fmt::Display for Estimate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let side = self.psf.as_ref().map_or(1, |psf| Taps::from_psf(psf).extent());
        let varies = self.psf.as_ref().is_some_and(Psf::varies);
        match (self.finding, self.shape) {
            (_, Some(shape)) => write!(f, "the blur fits {shape}"),
            (Finding::Sharp, _) => write!(f, "it is sharp already"),
            (Finding::Unclear, _) => write!(f, "no estimate of its blur can be trusted"),
            (Finding::Streak, _) => write!(f, "a light's trail shows a blur of {side} pixels"),
            (Finding::Focus, _) => write!(f, "its focus changes across the frame"),
            (Finding::Stars, _) if varies => write!(f, "the PSF follows its stars over the frame"),
            (Finding::Shape, _) if varies => {
                write!(f, "its lens blurs the corners more, or the colours apart")
            }
            (Finding::Blind, _) if varies => write!(f, "its edges show a shake in which the camera turned"),
            (Finding::Stars, _) => write!(f, "the PSF is a stack of its stars"),
            _ => write!(f, "its edges show a blur of {side} pixels"),
        }?;
        if let Some(safety) = self.safety {
            write!(f, " ({:.0}% sure)", (100.0 * safety).min(99.0))?;
        }
        if let Some(trust) = self.psf.as_ref().map(Psf::trust).filter(|&trust| trust < 0.995) {
            write!(f, ", of which {:.0}% is undone", 100.0 * trust)?;
        }
        let Some(Stars { count, fwhm, ellipticity }) = self.stars else { return Ok(()) };
        write!(f, " ({count} of them: FWHM {fwhm:.2} pixels, ellipticity {ellipticity:.2})")
    }
}
