//! Finding the PSF from the picture itself. Each way proposes PSFs, and one judge chooses among them.

mod algebra;
mod blind;
mod depth;
mod descent;
mod equations;
mod finder;
mod fits;
mod focus;
mod gauge;
mod lens;
pub mod network;
mod outcome;
mod patches;
mod pyramid;
mod refinement;
mod stars;
mod taps;
mod trails;
mod trials;
mod turning;
mod variation;
mod varying;
mod verdict;

use std::ops::ControlFlow;

use descent::{Descent, LEAST_SIDE};
pub use finder::Finder;
use gauge::{Gauge, Stage};
pub use outcome::{Estimate, Finding};
use pyramid::Pyramid;
use stars::Sky;
pub use stars::Stars;
use taps::Taps;
use trials::Trials;
use verdict::{Candidate, choice, judged, ranked};

use crate::error::ensure;
use crate::image::plane::At;
use crate::pipeline::is_field;
use crate::{Context, Error, Image, Progress, Result, Size};

/// `Auto` goes by stars if it finds this many.
const ENOUGH_STARS: usize = 5;
/// In a photo it needs this many, since its lamps and highlights pass for a few.
const ENOUGH_IN_A_PHOTO: usize = 30;
/// It takes trails into account if they stand out this far.
const CLEAR_TRAILS: f32 = 3.0;
/// Two trails are of one shake if the cosine between them is above this.
const LIKE_TRAILS: f32 = 0.8;
/// The judge's forecast is for the share of a restoration that it would take. A little of almost any PSF
/// sharpens a blurred picture, so a trail must be good for at least this share.
const LEAST_TRAIL_TRUST: f32 = 0.75;
/// With this evidence, a picture has too little noise to speckle its PSF, and the network's correction
/// would only thicken it.
const CLEAN_EVIDENCE: f32 = 0.6;

/// Finds the PSF that blurred an image. Dropping the future cancels the search.
///
/// ```no_run
/// # async fn sharpen(gpu: &unsmear::Context, photo: unsmear::Image) -> unsmear::Result<unsmear::Image> {
/// let found = unsmear::estimate(gpu, &photo, unsmear::Finder::Auto).await?;
/// println!("{found}");
/// Ok(match found.psf {
///     Some(psf) => unsmear::restore(gpu, &photo, &psf, &Default::default()).await?.image,
///     None => photo,
/// })
/// # }
/// ```
///
/// # Errors
///
/// Fails if trails or stars were asked for and there are none, or the device is lost.
pub async fn estimate(context: &Context, image: &Image, finder: Finder) -> Result<Estimate> {
    estimate_with_progress(context, image, finder, |_| ControlFlow::Continue(())).await
}

/// As [`estimate`], calling `progress` between short pieces of work. The share never falls, but it jumps
/// where the picture lets the search leave out a stage.
///
/// # Errors
///
/// As for [`estimate`], or [`Error::Cancelled`].
pub async fn estimate_with_progress(
    context: &Context,
    image: &Image,
    finder: Finder,
    progress: impl Progress,
) -> Result<Estimate> {
    let gauge = Gauge::default();
    gauge.watch(find(context, image, finder, &gauge), progress).await
}

async fn find(context: &Context, image: &Image, finder: Finder, gauge: &Gauge) -> Result<Estimate> {
    let Some(mut pyramid) = Pyramid::new(image) else { return Ok(Estimate::without_psf(Finding::Unclear)) };
    let missing = |advice: &str| Error::Input(advice.to_owned());
    if matches!(finder, Finder::Auto | Finder::Stars | Finder::Moffat) {
        let are_enough = |taps: &Taps, count: usize| {
            let is_photo = || pyramid.is_photo && !taps.to_psf().is_ok_and(|psf| is_field(image, &psf));
            finder != Finder::Auto || count >= ENOUGH_IN_A_PHOTO || count >= ENOUGH_STARS && !is_photo()
        };
        let sky = Sky::of(&pyramid);
        match sky.stacked().filter(|(taps, stars)| are_enough(taps, stars.count)) {
            Some((taps, stars)) => {
                let shape = fits::moffat(&taps, stars.fwhm).filter(|_| finder == Finder::Moffat);
                let taps = shape.map_or(Ok(taps), fits::drawn)?;
                let found = Candidate { shape, ..Candidate::new(taps, Finding::Stars) }.accepted()?;
                let varying = (finder != Finder::Moffat).then(|| sky.varying()).flatten();
                return Ok(Estimate { stars: Some(stars), psf: varying.or(found.psf), ..found });
            }
            None if finder == Finder::Auto => {}
            None => {
                return Err(missing(
                    "it has no isolated, unclipped star or bead; find the PSF blind, or give one",
                ));
            }
        }
    }
    pyramid.remove_hot_pixels();
    let pyramid = &pyramid;
    let trials = &mut Trials::new(context, pyramid, gauge);
    let descent = &mut Descent::new(context, pyramid, gauge);
    gauge.begin(Stage::Network);
    match finder {
        Finder::StreakAt { x, y } => {
            let Size { width, height, .. } = image.size();
            ensure!(x < width && y < height, "the pixel at {x},{y} is outside its {width}x{height}");
            pointed_trail(trials, descent, [y as i32, x as i32]).await
        }
        Finder::Streak => {
            let advice = "it has no whole trail of a light; find the PSF blind, or give one";
            let (trail, _) = trails::commonest(pyramid).ok_or_else(|| missing(advice))?;
            Candidate::new(blind::refined(trials, &trail).await?, Finding::Streak).accepted()
        }
        _ if pyramid.shorter_side() < LEAST_SIDE || !pyramid.has_edges() => {
            Ok(Estimate::without_psf(Finding::Unclear))
        }
        Finder::Lens | Finder::Turning => varying::asked(image, trials, descent, finder).await,
        Finder::Auto => {
            let single = focus::searched(trials, descent).await?;
            varying::if_better(image.size(), trials, single).await
        }
        _ => search(trials, descent, finder).await,
    }
}

/// Any thin bright thing can be pointed at, but only a trail has the shape of the other trails, or of the
/// picture's blur.
async fn pointed_trail(trials: &mut Trials<'_>, descent: &mut Descent<'_>, at: At) -> Result<Estimate> {
    let advice = "point at a thin one on a dark ground";
    let trail = trails::near(trials.pyramid, at)
        .ok_or_else(|| Error::Input(format!("no whole trail of a light is at that pixel; {advice}")))?;
    let is_like_others =
        clear_trail(trials.pyramid).is_some_and(|usual| usual.likeness(&trail, 3).0 > LIKE_TRAILS);
    let mut trail = Candidate::new(blind::refined(trials, &trail).await?, Finding::Streak);
    // A lone lamp on a plain ground leaves nothing to compare it with.
    let can_be_judged = trials.pyramid.shorter_side() >= LEAST_SIDE && trials.pyramid.has_edges();
    let mut trust = 1.0;
    if can_be_judged && !is_like_others {
        trials.gauge.begin(Stage::Review);
        let forecast = descent.review(&trail.taps).await?.of_start;
        trail.forecast = Some(forecast);
        trust = forecast.amount;
        trail = ranked(trials, vec![trail]).await?.remove(0);
        ensure!(
            trail.is_plausible() && trust >= LEAST_TRAIL_TRUST,
            "what is at that pixel does not match the picture's blur, so it is no light's trail; {advice}"
        );
    }
    trail.accepted()?.trusted(trust)
}

fn clear_trail(pyramid: &Pyramid) -> Option<Taps> {
    let (trail, merit) = trails::commonest(pyramid)?;
    (merit > CLEAR_TRAILS).then_some(trail)
}

/// The ways that go by the whole picture.
async fn search(trials: &mut Trials<'_>, descent: &mut Descent<'_>, finder: Finder) -> Result<Estimate> {
    let candidates = match finder {
        Finder::Disk => {
            trials.gauge.begin(Stage::Edges);
            fits::disks(trials).await?.into_iter().map(Candidate::of_shape).collect::<Result<_>>()?
        }
        Finder::Auto if !trials.pyramid.is_photo => vec![of_optics(descent).await?],
        _ => of_edges(trials, descent, finder).await?,
    };
    trials.gauge.begin(Stage::Ranking);
    let mut candidates = ranked(trials, candidates).await?;
    let side = trials.pyramid.shorter_side();
    let chosen = match finder {
        Finder::Auto if trials.pyramid.is_photo => {
            choice(&candidates, side).map(|index| &mut candidates[index])
        }
        Finder::Blind => candidates.last_mut(),
        _ => None,
    };
    // A lens's PSF is found well enough, and a picture of trails has too few other edges.
    if let Some(shake) = chosen.filter(|chosen| chosen.finding == Finding::Blind && !chosen.taps.is_round()) {
        shake.taps = refinement::refined(trials, &shake.taps).await?;
    }
    if finder == Finder::Auto {
        return judged(candidates, side);
    }
    let best = candidates.pop().unwrap_or(Candidate::new(Taps::point(), Finding::Sharp));
    let shape = match finder {
        Finder::Gaussian => fits::gaussian(&best.taps),
        Finder::Motion => Some(fits::motion(trials, &best.taps).await?),
        _ => None,
    };
    shape.map_or(Ok(best), Candidate::of_shape)?.accepted()
}

/// An instrument does not shake, so its PSF is symmetric.
async fn of_optics(descent: &mut Descent<'_>) -> Result<Candidate> {
    let own = descent.search().await?;
    let taps = own.taps.symmetric();
    let forecast = if own.taps.is_round() { own.forecast } else { descent.review(&taps).await?.of_start };
    Ok(Candidate::foreseen(taps, Finding::Blind, forecast))
}

/// The network's PSF. It draws a shake too thickly, so for one there are also the classical search's
/// and any trail, each as it is and, under noise, as the network corrects it.
async fn of_edges(
    trials: &mut Trials<'_>,
    descent: &mut Descent<'_>,
    finder: Finder,
) -> Result<Vec<Candidate>> {
    let own = descent.search().await?;
    let own = Candidate::foreseen(own.taps, Finding::Blind, own.forecast);
    let is_forced = finder != Finder::Auto && !own.is_safe();
    trials.gauge.begin(Stage::Edges);
    let mut others = Vec::new();
    if !own.taps.is_round() {
        others.push((blind::polished(trials, &own.taps).await?, Finding::Blind));
    }
    if finder == Finder::Auto
        && let Some(trail) = clear_trail(trials.pyramid)
    {
        others.push((blind::refined(trials, &trail).await?, Finding::Streak));
    }
    if is_forced {
        others.push((blind::searched(trials).await?, Finding::Blind));
    }

    trials.gauge.begin(Stage::Review);
    let mut candidates = vec![own];
    for (taps, finding) in others {
        let review = descent.review(&taps).await?;
        let plain =
            ranked(trials, vec![Candidate::foreseen(taps.evened(), finding, review.of_start)]).await?;
        let is_clean = plain[0].evidence > Some(CLEAN_EVIDENCE);
        candidates.extend(plain);
        candidates.extend((!is_clean).then(|| Candidate::foreseen(review.taps, finding, review.forecast)));
    }
    Ok(candidates)
}
