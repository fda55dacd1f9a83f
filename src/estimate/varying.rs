//! A blur that varies over a picture, and whether it explains the picture better than one PSF does.

use super::depth::Depth;
use super::descent::{Descent, Forecast};
use super::gauge::Stage;
use super::lens::Lens;
use super::patches::{self, LEAST_PICTURE, Patches, Place, gridded};
use super::pyramid::Octave;
use super::refinement::Round;
use super::taps::Taps;
use super::trials::Trials;
use super::turning::Shake;
use super::{Estimate, Finder, Finding};
use crate::error::ensure;
use crate::{Image, Result, Size};

/// The cells along each side of the PSF's grid.
const CELLS: i32 = 12;
/// The picture is halved until its usual PSF is this wide.
const MOST_EXTENT: i32 = 24;

// The errors of the patches' PSFs make an even blur seem to vary, but seldom by as much as these.
const LEAST_VARIATION: f32 = 0.05;
const LEAST_WIDENING: f32 = 0.5;
const LEAST_SLOPE: f32 = 0.09;

/// With less, the patches show a shake. A real lens's blur is seldom quite round.
const LEAST_ROUNDNESS: f32 = 0.8;
/// With less agreement, the patches show something other than one camera's shake.
const LEAST_AGREEMENT: f32 = 0.88;
/// With more than this, the depth has steps, and a wide PSF would reach over them.
const MOST_BUMPS: f32 = 0.12;
/// A plane passes near any so many points.
const PLANE_POINTS: f32 = 4.0;
/// The sharpest parts get the last word if their PSF is at most this share of the whole picture's.
const NARROWER: f32 = 0.8;
/// A score is this unsure, in nats for each pixel.
const SLACK: f32 = 0.05;
/// A patch that can take less than this share of a restoration holds something sharper, such as a subject.
const LEAST_AMOUNT: f32 = 0.3;

enum Field {
    Shake(Shake),
    Lens(Lens),
    /// A focus that changes evenly across the frame.
    Slope(Depth),
    /// The same PSF everywhere. What is softer than that stays so, as a background should.
    Sharpest(Taps),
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
    let field = match finder {
        Finder::Lens => Field::Lens(Lens::fitted(&patches).with_fringes(image)),
        _ => Field::Shake(refined(trials, Shake::fitted(&patches), &mut patches).await?),
    };
    field.estimate(image.size())
}

/// A field in place of what was found for the whole picture, if one is clearly better.
pub async fn if_better(size: Size, trials: &Trials<'_>, single: Estimate) -> Result<Estimate> {
    let taken = single.psf.as_ref().map(Taps::from_psf);
    let Some(usual) = single.alternatives.first().map(Taps::from_psf).or(taken.clone()) else {
        return Ok(single);
    };
    let Some(mut patches) = survey(trials, &usual).await? else { return Ok(single) };

    let roundness = patches.mean(|_, patch| patch.taps.roundness());
    log::debug!("the patches' roundness is {roundness:.2}");
    let is_photo = trials.pyramid.is_photo;
    let mut fields = Vec::new();
    if roundness > LEAST_ROUNDNESS || !is_photo {
        // The network draws a tight shake as a round blur, whereas a trail can be any thin thing that repeats.
        let is_shake = |taken: &Taps| {
            is_photo && single.finding == Finding::Blind && taken.roundness() < LEAST_ROUNDNESS
        };
        if let Some(taken) = taken.as_ref().filter(|taken| !is_shake(taken)) {
            fields = of_optics(&patches, taken);
        }
    } else if let Some(shake) = turning(&patches) {
        fields.push(Field::Shake(refined(trials, shake, &mut patches).await?));
    }
    for field in fields {
        let Some(found) = field.judged(size, trials, &patches, taken.as_ref().unwrap_or(&usual)).await?
        else {
            continue;
        };
        let alternatives = single.psf.into_iter().map(|psf| psf.trusted(1.0)).collect::<Result<_>>()?;
        return Ok(Estimate { alternatives, ..found });
    }
    Ok(single)
}

async fn survey(trials: &Trials<'_>, usual: &Taps) -> Result<Option<Patches>> {
    let coarsest = (trials.pyramid.shorter_side() / LEAST_PICTURE).max(1).ilog2() as Octave;
    let octave = (0..coarsest).find(|&octave| usual.extent() >> octave <= MOST_EXTENT).unwrap_or(coarsest);
    Patches::survey(trials.context, trials.pyramid, octave, trials.gauge).await
}

/// The shake that the patches show, if the camera clearly turned.
fn turning(patches: &Patches) -> Option<Shake> {
    let shake = Shake::fitted(patches);
    let variation = shake.variation(patches);
    let agreement = shake.agreement(patches);
    log::debug!("a turning shake varies by {variation:.3}, and agrees with the patches by {agreement:.2}");
    (variation > LEAST_VARIATION && agreement > LEAST_AGREEMENT).then_some(shake)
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

/// The ways in which a round blur clearly varies, the most ambitious first.
fn of_optics(patches: &Patches, taken: &Taps) -> Vec<Field> {
    let lens = Lens::fitted(patches);
    let depth = Depth::of(patches);
    let uneven = depth.unevenness;
    let sharpest = depth.sharpest();
    log::debug!("the corners are {:.0}% wider; {uneven:.2?}", 100.0 * lens.widening());
    let is_slope =
        uneven.slope > LEAST_SLOPE && uneven.bumps < MOST_BUMPS && depth.telling_patches() > PLANE_POINTS;
    // Where a trail was found, patches of its thin lines can look sharp.
    let is_optical = taken.roundness() > LEAST_ROUNDNESS;
    let is_narrower = is_optical && sharpest.width() < NARROWER * taken.width();
    let fields = [
        is_slope.then_some(Field::Slope(depth)),
        (is_optical && lens.widening() > LEAST_WIDENING).then_some(Field::Lens(lens)),
        is_narrower.then_some(Field::Sharpest(sharpest)),
    ];
    fields.into_iter().flatten().collect()
}

impl Field {
    fn taps_at(&self, place: Place) -> Taps {
        match self {
            Self::Shake(shake) => shake.taps_at(place),
            Self::Lens(lens) => lens.taps_at(place),
            Self::Slope(depth) => depth.taps_at(place),
            Self::Sharpest(taps) => taps.clone(),
        }
    }

    fn estimate(&self, size: Size) -> Result<Estimate> {
        let grid = || gridded(CELLS, size, |place| self.taps_at(place).to_psf());
        let (mut psf, finding) = match self {
            Self::Shake(_) => (grid()?, Finding::Blind),
            Self::Lens(lens) => (lens.to_psf(size)?, Finding::Shape),
            Self::Slope(_) => (grid()?, Finding::Focus),
            Self::Sharpest(taps) if taps.is_sharp() => return Ok(Estimate::without_psf(Finding::Sharp)),
            Self::Sharpest(taps) => (taps.to_psf()?, Finding::Blind),
        };
        psf.rough = true;
        Ok(Estimate { psf: Some(psf), ..Estimate::without_psf(finding) })
    }

    /// Its estimate with the judge's forecast, unless one PSF is as good or is safer.
    async fn judged(
        &self,
        size: Size,
        trials: &Trials<'_>,
        patches: &Patches,
        rival: &Taps,
    ) -> Result<Option<Estimate>> {
        let estimate = self.estimate(size)?;
        if estimate.psf.is_none() {
            return Ok(Some(estimate));
        }
        let reduced = |taps: &Taps| taps.scaled(1.0 / patches.factor);
        let psfs = Vec::from_iter(patches.all.iter().map(|patch| reduced(&self.taps_at(patch.place))));
        // A model draws PSFs that no patch showed. A blend of the patches' own needs no more proof.
        let is_model = matches!(self, Self::Shake(_) | Self::Lens(_));
        // Under noise, the score favours any smooth blur over a shake's thin lines.
        let is_comparable = rival.is_round() == matches!(self, Self::Lens(_));

        trials.gauge.begin(Stage::Comparison);
        if is_model && is_comparable {
            let rivals = vec![reduced(rival); psfs.len()];
            if score(trials, patches, &psfs).await? < score(trials, patches, &rivals).await? - SLACK {
                return Ok(None);
            }
        }
        trials.gauge.begin(Stage::Verdict);
        let forecasts = forecasts(trials, patches, &psfs).await?;
        if is_model && forecasts.iter().any(|forecast| forecast.amount < LEAST_AMOUNT) {
            return Ok(None);
        }
        let mean = |of: fn(&Forecast) -> f32| patches.mean(|index, _| of(&forecasts[index]));
        let expected_gain = Some(mean(|forecast| forecast.gain));
        let safety = Some(mean(|forecast| forecast.safety));
        Estimate { expected_gain, safety, ..estimate }
            .trusted(mean(|forecast| forecast.amount).min(1.0))
            .map(Some)
    }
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
