//! Choosing among PSFs, and deciding whether the best can be trusted.

use super::descent::Forecast;
use super::pyramid::{factor, level_for};
use super::taps::Taps;
use super::trials::Trials;
use super::{Estimate, Finding, fits};
use crate::{Psf, PsfShape, Result};

/// `Auto` takes a PSF only if it is at least this sure that the picture will not be worse,
const LEAST_SAFETY: f32 = 0.75;
/// and expects it to gain this many dB.
const LEAST_GAIN: f32 = 0.3;
/// The judge learned on pictures of at least this many widths of their PSFs. In a smaller one, a
/// blur cannot be told from the scene's own shapes.
const LEAST_WIDTHS: i32 = 4;
/// Below this safety, or this trust, `Auto` also offers the other candidates.
const SURE: f32 = 0.9;
const MOST_ALTERNATIVES: usize = 3;
/// Two PSFs give much the same picture if the cosine between them is above this.
const ALIKE: f32 = 0.95;
/// The dB in a nat of amplitude.
const DECIBELS: f32 = 20.0 / std::f32::consts::LN_10;

pub struct Candidate {
    pub taps: Taps,
    pub finding: Finding,
    pub shape: Option<PsfShape>,
    pub evidence: Option<f32>,
    pub forecast: Option<Forecast>,
}

impl Candidate {
    pub fn new(taps: Taps, finding: Finding) -> Self {
        Self { taps, finding, shape: None, evidence: None, forecast: None }
    }

    pub fn of_shape(shape: PsfShape) -> Result<Self> {
        Ok(Self { shape: Some(shape), ..Self::new(fits::drawn(shape)?, Finding::Shape) })
    }

    pub fn foreseen(taps: Taps, finding: Finding, forecast: Forecast) -> Self {
        Self { forecast: Some(forecast), ..Self::new(taps, finding) }
    }

    fn is_sharp(&self) -> bool {
        self.taps.is_sharp()
    }

    /// Whether it should gain, and explains the picture no worse than no blur does.
    pub fn is_plausible(&self) -> bool {
        self.evidence.is_none_or(|evidence| evidence > 0.0)
            && self.forecast.is_some_and(|forecast| forecast.gain >= LEAST_GAIN)
    }

    pub fn is_safe(&self) -> bool {
        self.is_plausible() && self.forecast.is_some_and(|forecast| forecast.safety >= LEAST_SAFETY)
    }

    /// In dB. The judge knows what is plausible, but only the evidence tells apart the fine lines of
    /// PSFs that are much alike.
    fn worth(&self) -> f32 {
        self.forecast.map_or(0.0, |forecast| forecast.gain) + DECIBELS * self.evidence.unwrap_or(0.0)
    }

    /// As the user asked for it, whatever it is worth.
    pub fn accepted(self) -> Result<Estimate> {
        Ok(Estimate {
            psf: Some(rough(&self.taps)?),
            shape: self.shape,
            evidence: self.evidence,
            ..Estimate::without_psf(self.finding)
        })
    }
}

fn rough(taps: &Taps) -> Result<Psf> {
    let mut psf = taps.to_psf()?;
    psf.rough = true;
    Ok(psf)
}

/// The verdict on candidates that have been ranked on a picture with this shorter side.
pub fn judged(candidates: Vec<Candidate>, side: i32) -> Result<Estimate> {
    let blurs = candidates.iter().rev().filter(|candidate| !candidate.is_sharp());
    let blurs = Vec::from_iter(blurs.map(|candidate| candidate.taps.clone()));
    let estimate = safest(candidates, side)?;
    let is_sure = match &estimate.psf {
        Some(psf) => estimate.safety >= Some(SURE) && psf.trust() >= SURE,
        None => estimate.finding == Finding::Sharp,
    };
    if is_sure {
        return Ok(estimate);
    }
    Ok(Estimate { alternatives: alternatives(blurs, estimate.psf.as_ref())?, ..estimate })
}

/// The first few that differ from each other, and from any that was taken in full.
fn alternatives(blurs: Vec<Taps>, taken: Option<&Psf>) -> Result<Vec<Psf>> {
    let taken = taken.filter(|psf| psf.trust() >= SURE).map(Taps::from_psf);
    let mut kept = Vec::new();
    for taps in blurs {
        let is_new = taken.iter().chain(&kept).all(|other| other.likeness(&taps, 2).0 < ALIKE);
        if is_new {
            kept.push(taps);
        }
    }
    kept.iter().take(MOST_ALTERNATIVES).map(rough).collect()
}

/// The index of the best of the ranked candidates that are safe, if any is.
pub fn choice(candidates: &[Candidate], side: i32) -> Option<usize> {
    candidates
        .iter()
        .rposition(|candidate| candidate.is_safe() && LEAST_WIDTHS * candidate.taps.extent() <= side)
}

fn safest(mut candidates: Vec<Candidate>, side: i32) -> Result<Estimate> {
    let likeliest = candidates.last();
    let has_trails = candidates.iter().any(|candidate| candidate.finding == Finding::Streak);
    let is_sharp = !has_trails && likeliest.is_none_or(Candidate::is_sharp);
    let refusal = Estimate {
        evidence: likeliest.and_then(|likeliest| likeliest.evidence),
        ..Estimate::without_psf(if is_sharp { Finding::Sharp } else { Finding::Unclear })
    };
    let Some(best) = choice(&candidates, side) else { return Ok(refusal) };
    let best = candidates.swap_remove(best);
    let Forecast { amount, gain, safety } = best.forecast.expect("what is safe has a forecast");
    Ok(Estimate { expected_gain: Some(gain), safety: Some(safety), ..best.accepted()?.trusted(amount)? })
}

/// Scores each on three scales: a camera's processing confuses the finest, and the coarsest sees
/// only a PSF's outline. The best comes last.
pub async fn ranked(trials: &mut Trials<'_>, mut candidates: Vec<Candidate>) -> Result<Vec<Candidate>> {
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
    for Candidate { taps, finding, shape, evidence, forecast } in &candidates {
        log::debug!(
            "{finding:?} {shape:?}: {} pixels, evidence {evidence:.3?}, {forecast:.2?}",
            taps.extent()
        );
    }
    candidates.sort_by(|a, b| a.worth().total_cmp(&b.worth()));
    Ok(candidates)
}
