//! Finding the PSF from the picture itself. Each way proposes PSFs, and one judge chooses among them.

mod blind;
mod equations;
mod finder;
mod fits;
mod judge;
mod pyramid;
mod signs;
mod stars;
mod taps;
mod trails;
mod trials;
mod verdict;

pub use finder::Finder;
use pyramid::Pyramid;
pub use stars::Stars;
use trials::Trials;
use verdict::{Candidate, best_of, judged, scored};
pub use verdict::{Estimate, Finding};

use crate::error::ensure;
use crate::{Context, Error, Image, Result, Size};

/// A smaller picture has too few edges to go by.
const LEAST_SIDE: i32 = 48;
/// `Auto` goes by stars if it finds this many. A photo has more things that could pass for them.
const ENOUGH_STARS: [usize; 2] = [5, 30];
/// It takes trails into account if they stand out this far.
const CLEAR_TRAILS: f32 = 3.0;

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
    let Some(pyramid) = &Pyramid::new(image) else { return Ok(Estimate::without_psf(Finding::Unclear)) };
    let (trials, missing) =
        (&mut Trials::new(context, pyramid), |advice: &str| Error::Input(advice.to_owned()));
    if matches!(finder, Finder::Auto | Finder::Stars | Finder::Moffat) {
        let enough =
            if finder == Finder::Auto { ENOUGH_STARS[usize::from(image.encoding.processed)] } else { 1 };
        match stars::stacked(pyramid).filter(|(_, stars)| stars.count >= enough) {
            Some((taps, stars)) => {
                let shape = fits::moffat(&taps, stars.fwhm).filter(|_| finder == Finder::Moffat);
                let taps = shape.map_or(Ok(taps), fits::drawn)?;
                let found = Candidate { shape, ..Candidate::new(taps, Finding::Stars) }.accepted()?;
                return Ok(Estimate { stars: Some(stars), ..found });
            }
            None if finder == Finder::Auto => {}
            None => {
                return Err(missing(
                    "it has no isolated, unclipped star or bead; find the PSF blind, or give one",
                ));
            }
        }
    }
    let trail = match finder {
        Finder::StreakAt { x, y } => {
            let Size { width, height, .. } = image.size();
            ensure!(x < width && y < height, "the pixel at {x},{y} is outside its {width}x{height}");
            let advice = "no whole trail of a light is at that pixel; point at a thin one on a dark ground";
            Some(trails::near(pyramid, [y as i32, x as i32]).ok_or_else(|| missing(advice))?)
        }
        Finder::Streak => {
            let advice = "it has no whole trail of a light; find the PSF blind, or give one";
            Some(trails::commonest(pyramid).ok_or_else(|| missing(advice))?.0)
        }
        _ => None,
    };
    match trail {
        Some(trail) => Candidate::new(blind::refined(trials, &trail).await?, Finding::Streak).accepted(),
        None if pyramid.shorter_side() < LEAST_SIDE || !pyramid.has_edges() => {
            Ok(Estimate::without_psf(Finding::Unclear))
        }
        None => search(trials, finder).await,
    }
}

/// The ways that go by the whole picture.
async fn search(trials: &mut Trials<'_>, finder: Finder) -> Result<Estimate> {
    let mut candidates = Vec::new();
    if finder != Finder::Disk {
        let pixels = trials.frame(0).grey.values.len();
        let found =
            blind::candidates(trials).await?.into_iter().map(|taps| Candidate::of_edges(taps, pixels));
        let blind = best_of(trials, found.collect()).await?;
        if matches!(finder, Finder::Auto | Finder::Gaussian) {
            candidates.extend(fits::gaussian(&blind.taps).map(Candidate::of_shape).transpose()?);
        }
        if finder == Finder::Motion || finder == Finder::Auto && fits::is_like_a_line(&blind.taps) {
            candidates.push(Candidate::of_shape(fits::motion(trials, &blind.taps).await?)?);
        }
        candidates.extend(matches!(finder, Finder::Auto | Finder::Blind).then_some(blind));
    }
    if matches!(finder, Finder::Auto | Finder::Disk) {
        for shape in fits::disks(trials).await? {
            candidates.push(Candidate::of_shape(shape)?);
        }
    }
    if finder == Finder::Auto
        && let Some((trail, merit)) = trails::commonest(trials.pyramid)
    {
        log::debug!("the commonest trail stands out by {merit:.1}");
        if merit > CLEAR_TRAILS {
            let refined = Candidate::new(blind::refined(trials, &trail).await?, Finding::Streak);
            candidates.push(refined);
        }
    }
    if finder != Finder::Auto {
        return best_of(trials, candidates).await?.accepted();
    }
    let candidates = scored(trials, candidates).await?;
    judged(trials, candidates).await
}
