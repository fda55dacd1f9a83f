//! A blur that varies over a photo, and whether it explains the photo better than one PSF does.

use super::descent::{Descent, Forecast};
use super::gauge::Stage;
use super::lens::Lens;
use super::patches::{self, LEAST_PICTURE, Patches, Place};
use super::pyramid::Octave;
use super::refinement::Round;
use super::taps::Taps;
use super::trials::Trials;
use super::turning::Shake;
use super::{Estimate, Finder, Finding};
use crate::error::ensure;
use crate::{Image, Result};

/// In a patch's pixels.
const MOST_EXTENT: i32 = 24;
/// The errors of the patches' PSFs give a steady shake up to about two thirds of this variation.
const LEAST_VARIATION: f32 = 0.05;
/// With less agreement, the patches show something other than one camera's shake.
const LEAST_AGREEMENT: f32 = 0.88;
/// Those errors make an even softness up to about this many times as wide in the corners.
const LEAST_WIDENING: f32 = 1.5;
/// A score is this unsure, in nats for each pixel.
const SLACK: f32 = 0.05;
/// A patch that can take less than this share of a field's restoration holds something sharper, such as a subject.
const LEAST_AMOUNT: f32 = 0.3;

enum Field {
    Lens(Lens),
    Shake(Shake),
}

impl Field {
    fn taps_at(&self, place: Place) -> Taps {
        match self {
            Self::Lens(lens) => lens.taps_at(place),
            Self::Shake(shake) => shake.taps_at(place),
        }
    }

    /// The PSF of each patch, in its own pixels.
    fn of_patches(&self, patches: &Patches) -> Vec<Taps> {
        patches.all.iter().map(|patch| self.taps_at(patch.place).scaled(1.0 / patches.factor)).collect()
    }

    fn estimate(&self, image: &Image) -> Result<Estimate> {
        let (mut psf, finding) = match self {
            Self::Lens(lens) => (lens.to_psf(image.size())?, Finding::Shape),
            Self::Shake(shake) => (shake.to_psf(image.size())?, Finding::Blind),
        };
        psf.rough = true;
        Ok(Estimate { psf: Some(psf), ..Estimate::without_psf(finding) })
    }
}

/// The kind of field that the user asked for, whatever it is worth.
pub async fn asked(
    image: &Image,
    trials: &Trials<'_>,
    descent: &mut Descent<'_>,
    finder: Finder,
) -> Result<Estimate> {
    ensure!(
        trials.pyramid.shorter_side() >= LEAST_PICTURE,
        "it is too small to show how its blur varies; that takes {LEAST_PICTURE} pixels a side"
    );
    let usual = descent.search().await?.taps;
    let Some(mut patches) = survey(trials, &usual).await? else {
        return Ok(Estimate::without_psf(Finding::Unclear));
    };
    match finder {
        Finder::Lens => Field::Lens(Lens::fitted(&patches).with_fringes(image)),
        _ => Field::Shake(refined(trials, Shake::fitted(&patches), &mut patches).await?),
    }
    .estimate(image)
}

/// A field in place of what was found for the whole picture, if one is clearly better.
pub async fn if_better(image: &Image, trials: &Trials<'_>, single: Estimate) -> Result<Estimate> {
    let rival = single.psf.as_ref().or(single.alternatives.first()).map(Taps::from_psf);
    let Some(rival) = rival.filter(|_| trials.pyramid.is_photo) else { return Ok(single) };
    let Some(mut patches) = survey(trials, &rival).await? else { return Ok(single) };
    let shake = Shake::fitted(&patches);
    let lens = Lens::fitted(&patches);
    let [variation, agreement] = [shake.variation(&patches), shake.agreement(&patches)];
    log::debug!("a turning shake varies by {variation:.3}, and agrees with the patches by {agreement:.2}");
    let field = if variation > LEAST_VARIATION && agreement > LEAST_AGREEMENT {
        Field::Shake(refined(trials, shake, &mut patches).await?)
    } else if single.psf.is_some() && rival.is_round() && lens.widening() > LEAST_WIDENING {
        Field::Lens(lens)
    } else {
        return Ok(single);
    };

    trials.gauge.begin(Stage::Comparison);
    let psfs = field.of_patches(&patches);
    // Under noise, the score favours any smooth blur over a shake's thin lines.
    let is_comparable = rival.is_round() == matches!(field, Field::Lens(_));
    if is_comparable {
        let rivals = vec![rival.scaled(1.0 / patches.factor); psfs.len()];
        if score(trials, &patches, &psfs).await? < score(trials, &patches, &rivals).await? - SLACK {
            return Ok(single);
        }
    }
    trials.gauge.begin(Stage::Verdict);
    let forecasts = forecasts(trials, &patches, &psfs).await?;
    if forecasts.iter().any(|forecast| forecast.amount < LEAST_AMOUNT) {
        return Ok(single);
    }
    let mean = |of: fn(&Forecast) -> f32| forecasts.iter().map(of).sum::<f32>() / forecasts.len() as f32;
    let found = Estimate {
        expected_gain: Some(mean(|forecast| forecast.gain)),
        safety: Some(mean(|forecast| forecast.safety)),
        alternatives: single.psf.into_iter().map(|psf| psf.trusted(1.0)).collect::<Result<_>>()?,
        ..field.estimate(image)?
    };
    found.trusted(mean(|forecast| forecast.amount))
}

/// The patches are as fine as leaves them many widths of the usual PSF.
async fn survey(trials: &Trials<'_>, usual: &Taps) -> Result<Option<Patches>> {
    let coarsest = (trials.pyramid.shorter_side() / LEAST_PICTURE).max(1).ilog2() as Octave;
    let octave = (0..coarsest).find(|&octave| usual.extent() >> octave <= MOST_EXTENT).unwrap_or(coarsest);
    Patches::survey(trials.context, trials.pyramid, octave, trials.gauge).await
}

/// The network draws a shake too thickly, so each patch's PSF is refined, and the poses are fitted again.
async fn refined(trials: &Trials<'_>, shake: Shake, patches: &mut Patches) -> Result<Shake> {
    trials.gauge.begin(Stage::Turning);
    let round = Round::new(trials.context, [patches::SIDE; 2]).await?;
    for patch in &mut patches.all {
        let start = shake.taps_at(patch.place).scaled(1.0 / patches.factor);
        round.load(&patch.pyramid, &patch.pyramid.frame(0)).await?;
        patch.taps = round.run(trials.gauge, &start).await?.unwrap_or(start);
    }
    Ok(Shake::fitted(patches))
}

/// How well the patches are explained by a PSF for each.
async fn score(whole: &Trials<'_>, patches: &Patches, psfs: &[Taps]) -> Result<f32> {
    let mut trials = Trials::new(whole.context, whole.pyramid, whole.gauge);
    let mut total = 0.0;
    for (patch, taps) in patches.all.iter().zip(psfs) {
        trials.turn_to(&patch.pyramid);
        total += trials.score(0, taps).await?;
    }
    Ok(total / psfs.len() as f32)
}

async fn forecasts(whole: &Trials<'_>, patches: &Patches, psfs: &[Taps]) -> Result<Vec<Forecast>> {
    let mut descent = Descent::new(whole.context, whole.pyramid, whole.gauge);
    let mut forecasts = Vec::new();
    for (patch, taps) in patches.all.iter().zip(psfs) {
        descent.turn_to(&patch.pyramid);
        forecasts.push(descent.glance(Some(taps)).await?.of_start);
    }
    Ok(forecasts)
}
