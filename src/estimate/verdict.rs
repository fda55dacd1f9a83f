//! Choosing among PSFs, and deciding whether the best can be trusted.

use serde::Serialize;

use super::judge::{self, Forecast};
use super::pyramid::{factor, level_for};
use super::taps::Taps;
use super::trials::Trials;
use super::{Stars, fits};
use crate::{Psf, PsfShape, Result};

/// With this share of its light within 3x3 pixels, a PSF is no more than any lens's.
const SHARP_CORE: f32 = 0.6;
/// Scores this close are a tie, in which leaving the picture alone is the safer choice.
const TIE: f32 = 0.03;
/// With this share, it may be a sharp subject's mixed with a blurred background's.
const SPIKED_CORE: f32 = 0.4;
/// No sharp photo is explained this much better by some blur than by none.
const STRONG_EVIDENCE: f32 = 0.45;
/// Clipped lights and tone curves hold the evidence for a trail down by about this much.
const TRAILS_CREDIT: f32 = 0.15;
const LEAST_TRAILS_EVIDENCE: f32 = 0.08;
/// `Auto` takes any other PSF only if it is at least this sure that the picture will not be worse,
const LEAST_SAFETY: f32 = 0.75;
/// and expects it to gain this many dB.
const LEAST_GAIN: f32 = 0.1;
/// The judge learned on PSFs of up to about this extent, so it looks at wider ones from further off.
const JUDGED_EXTENT: f32 = 36.0;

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
    /// Where `Auto` chose among several: the dB that restoring by it is expected to gain,
    pub expected_gain: Option<f32>,
    /// and the probability that it does no harm.
    pub safety: Option<f32>,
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
        }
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
        if let Some(safety) = self.safety {
            write!(f, " ({:.0}% sure)", (100.0 * safety).min(99.0))?;
        }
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
        let mut psf = self.taps.to_psf()?;
        psf.rough = true;
        Ok(Estimate {
            psf: Some(psf),
            shape: self.shape,
            evidence: self.evidence,
            ..Estimate::without_psf(self.finding)
        })
    }

    /// Real shakes vary over the frame and clip their lights, which the judge has not seen and takes for
    /// a sharp subject. But such a subject also puts a spike into the PSF. A short shake looks much like
    /// a spike, so there the judge must give at least even odds.
    fn is_plain_shake(&self, rival: f32, safety: f32) -> bool {
        let evidence = self.evidence.unwrap_or(0.0);
        let is_evident = match self.finding {
            Finding::Blind => evidence >= STRONG_EVIDENCE.max(rival),
            Finding::Streak => {
                rival < STRONG_EVIDENCE && evidence >= (rival - TRAILS_CREDIT).max(LEAST_TRAILS_EVIDENCE)
            }
            _ => false,
        };
        is_evident && self.taps.core() < if safety >= 0.5 { SHARP_CORE } else { SPIKED_CORE }
    }

    /// `rival` is the best evidence for any other, or for no blur.
    async fn forecast(&self, trials: &mut Trials<'_>, rival: f32) -> Result<Forecast> {
        let level = level_for(self.taps.extent() as f32, JUDGED_EXTENT);
        let concentration = self.taps.0.map(|tap| tap * tap).sum() * factor(level).powi(2);
        let mut inputs = trials.signs(level, &self.taps).await?;
        let evidence = self.evidence.unwrap_or(0.0);
        inputs.extend([evidence, evidence - rival, self.taps.core(), concentration.ln()]);
        let kinds = [
            self.finding == Finding::Blind,
            self.finding == Finding::Streak,
            matches!(self.shape, Some(PsfShape::Gaussian { .. })),
            matches!(self.shape, Some(PsfShape::Disk { .. })),
        ];
        inputs.extend(kinds.map(f32::from));
        // The script that fits the judge reads these.
        log::trace!("{}", serde_json::json!({ "inputs": inputs, "taps": self.taps.0.values }));
        Ok(judge::forecast(&inputs))
    }
}

/// The candidate that should gain most among those that are safe, if any is. They have been scored.
pub async fn judged(trials: &mut Trials<'_>, candidates: Vec<Candidate>) -> Result<Estimate> {
    let likeliest = candidates.last();
    let is_sharp = likeliest.is_none_or(|likeliest| likeliest.taps.core() >= SHARP_CORE);
    let refusal = Estimate {
        evidence: likeliest.and_then(|likeliest| likeliest.evidence),
        ..Estimate::without_psf(if is_sharp { Finding::Sharp } else { Finding::Unclear })
    };
    let evidences = Vec::from_iter(candidates.iter().map(|candidate| candidate.evidence.unwrap_or(0.0)));
    let mut choices = Vec::new();
    for (index, candidate) in candidates.into_iter().enumerate() {
        let others = evidences[..index].iter().chain(&evidences[index + 1..]);
        let rival = others.copied().fold(0.0, f32::max);
        let forecast = candidate.forecast(trials, rival).await?;
        log::debug!("{:?} {:?}: {forecast:.2?}", candidate.finding, candidate.shape);
        let is_safe = forecast.safety >= LEAST_SAFETY && forecast.gain >= LEAST_GAIN;
        let is_plain = candidate.is_plain_shake(rival, forecast.safety);
        if is_safe || is_plain {
            choices.push(Choice { candidate, forecast, is_safe, is_plain });
        }
    }
    // Beside a plain shake, a slight blur is safe only because it does next to nothing, and a trail
    // shows only part of the shake.
    if choices.iter().any(|choice| choice.is_plain) {
        choices.retain(|Choice { candidate, is_plain, .. }| {
            *is_plain || candidate.finding != Finding::Streak && candidate.taps.core() < SHARP_CORE
        });
    }
    let Some(best) = choices.into_iter().max_by(|a, b| a.worth().total_cmp(&b.worth())) else {
        return Ok(refusal);
    };
    Ok(Estimate {
        expected_gain: best.is_safe.then_some(best.forecast.gain),
        safety: best.is_safe.then_some(best.forecast.safety),
        ..best.candidate.accepted()?
    })
}

struct Choice {
    candidate: Candidate,
    forecast: Forecast,
    is_safe: bool,
    is_plain: bool,
}

impl Choice {
    /// A forecast is good to about a dB, so between close ones the evidence decides.
    fn worth(&self) -> f32 {
        self.forecast.gain + self.candidate.evidence.unwrap_or(0.0)
    }
}

/// Scores each on three scales: a camera's processing confuses the finest, and the coarsest sees
/// only a PSF's outline. The likeliest comes last.
pub async fn scored(trials: &mut Trials<'_>, mut candidates: Vec<Candidate>) -> Result<Vec<Candidate>> {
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
    Ok(candidates)
}

pub async fn best_of(trials: &mut Trials<'_>, candidates: Vec<Candidate>) -> Result<Candidate> {
    let mut candidates = scored(trials, candidates).await?;
    let mut best = candidates.pop();
    if let Some(best) = best.as_mut().filter(|best| best.finding == Finding::Blind) {
        let rivals = candidates
            .iter()
            .filter(|other| other.finding == Finding::Blind && other.merit() > best.merit() - TIE);
        best.taps = best.taps.averaged_with(rivals.map(|other| &other.taps)).evened();
    }
    Ok(best.unwrap_or(Candidate::new(Taps::point(), Finding::Sharp)))
}
