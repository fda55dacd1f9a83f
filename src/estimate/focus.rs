//! A blur is found where a picture has the most edges, but another part may be nearer to focus. That
//! part would ring under the wider PSF, and is likely to be the subject, so it has the last word.

use rayon::prelude::*;

use super::descent::Descent;
use super::pyramid::{Octave, Pyramid};
use super::taps::Taps;
use super::trials::Trials;
use super::{Estimate, Finder, search};
use crate::Result;
use crate::image::plane::{At, grid, plus};

/// Crispness is measured where the PSF is at most this wide, since finer scales hold mostly noise.
const TELLING_EXTENT: i32 = 8;
/// It is measured against the contrast this many octaves up, which the blur leaves alone.
const CONTRAST_OCTAVES: Octave = 2;
/// Under one blur, a scene's parts differ in crispness by up to about this factor.
const CRISPER: f32 = 4.0;
/// A part keeps the PSF if it can take this share of what the first part takes.
const LEAST_AGREEMENT: f32 = 0.75;

/// The best PSF that is safe for the picture's sharpest part too.
pub async fn searched(trials: &mut Trials<'_>, descent: &mut Descent<'_>) -> Result<Estimate> {
    let found = search(trials, descent, Finder::Auto).await?;
    let Some(psf) = found.psf.clone() else { return Ok(found) };
    let taps = Taps::from_psf(&psf);
    let usual = trials.pyramid.richest(descent.octave_for(&taps));
    let Some(part) = crisper_part(trials.pyramid, usual, taps.extent()) else { return Ok(found) };

    let descent = &mut Descent::new(trials.context, &part, trials.gauge);
    let there = descent.review(&taps).await?.of_start;
    log::debug!("in the crispest part: {there:.2?}");
    if there.amount >= LEAST_AGREEMENT * psf.trust() {
        return found.trusted(psf.trust().min(there.amount));
    }
    let own = search(&mut Trials::new(trials.context, &part, trials.gauge), descent, Finder::Auto).await?;
    Ok(Estimate { alternatives: vec![psf.trusted(1.0)?], ..own })
}

/// The crispest window of the usual one's size, if it is clearly crisper than that.
fn crisper_part(pyramid: &Pyramid, [usual, size]: [At; 2], extent: i32) -> Option<Pyramid> {
    let last = pyramid.layers.len() - 1;
    let fine = (0..last).find(|&octave| extent >> octave <= TELLING_EXTENT).unwrap_or(last);
    let coarse = (fine + CONTRAST_OCTAVES).min(last);
    // Without this, an empty part's noise would pass for crisp detail.
    let least_contrast = 0.01 * detail(pyramid, coarse, [usual, size]);
    let crispness = |corner: At| {
        let [fine, coarse] = [fine, coarse].map(|octave| detail(pyramid, octave, [corner, size]));
        fine / (coarse + least_contrast + f32::MIN_POSITIVE)
    };

    let slack = [0, 1].map(|axis| pyramid.layers[0].grey.size()[axis] - size[axis]);
    let steps = [0, 1].map(|axis| 2 * slack[axis] / size[axis] + 1);
    let corner = |step: At| [0, 1].map(|axis| step[axis] * slack[axis] / steps[axis]);
    let corners = Vec::from_iter(grid(steps.map(|count| count + 1)).map(corner));
    let scores: Vec<_> = corners.into_par_iter().map(|corner| (corner, crispness(corner))).collect();
    let (crispest, score) = scores.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    (score > CRISPER * crispness(usual)).then(|| pyramid.part(0, [crispest, size])).filter(Pyramid::has_edges)
}

/// A window's mean detail at one octave. A fourth power puts a few crisp edges above much noise.
fn detail(pyramid: &Pyramid, octave: Octave, window: [At; 2]) -> f32 {
    const MOST_SAMPLES: i32 = 140;
    let layer = &pyramid.layers[octave];
    let [corner, size] = window.map(|at| at.map(|v| v >> octave));
    // A border is left out, where a picture may have a frame.
    let border = size.map(|len| len / 32 + 1);
    let stride = size[0].max(size[1]) / MOST_SAMPLES + 1;
    let counts = [0, 1].map(|axis| ((size[axis] - 2 * border[axis]) / stride).max(1));
    let term = |place: At| {
        let at = plus(plus(corner, border), place.map(|v| stride * v));
        let around = [[-1, 0], [1, 0], [0, -1], [0, 1]].map(|step| layer.grey.at(plus(at, step)));
        let curvature = 4.0 * layer.grey.at(at) - around.iter().sum::<f32>();
        (1.0 - layer.spoilt.at(at)) * curvature.powi(4)
    };
    grid(counts).map(term).sum::<f32>() / (counts[0] * counts[1]) as f32
}
