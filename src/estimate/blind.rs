//! Finding a PSF from edges, from coarse to fine.

use super::pyramid::{Level, factor, level_for};
use super::taps::Taps;
use super::trials::Trials;
use crate::Result;
use crate::plane::{plus, square};

pub const LARGEST: f32 = 150.0;
/// A search begins at the level where the largest PSF that it allows is about this wide.
const FIRST_EXTENT: f32 = 7.0;
/// It ends where the PSF is wider than this: finer detail would be lost in noise.
const LAST_EXTENT: i32 = 32;
const ROUNDS: usize = 5;
/// The cost of an edge pixel begins high, so that only strong edges count, and falls each round.
const FIRST_LAMBDA: f32 = 4e-3;
const LAST_LAMBDA: f32 = 4e-4;

/// PSFs for three guesses at the size. A search that begins too coarse can take the scene's own
/// shapes for blur, and one that begins too fine misses part of the blur.
pub async fn candidates(trials: &mut Trials<'_>) -> Result<Vec<Taps>> {
    let largest = LARGEST.min(trials.pyramid.shorter_side() as f32 / 4.0);
    let mut found = Vec::new();
    for size in [largest, largest / 2.0, largest / 4.0].into_iter().filter(|&size| size >= 5.0) {
        found.push(search(trials, size).await?);
    }
    Ok(found)
}

async fn search(trials: &mut Trials<'_>, largest: f32) -> Result<Taps> {
    let (mut taps, mut lambda) = (Taps::point(), FIRST_LAMBDA);
    let mut level = level_for(largest, FIRST_EXTENT);
    loop {
        let reach = (largest / factor(level) / 2.0).round() as i32;
        for _ in 0..ROUNDS {
            taps = round(trials, level, &taps, lambda, [3, reach]).await?;
            lambda = (lambda / 1.1).max(LAST_LAMBDA);
        }
        if level == 0 || taps.extent() > LAST_EXTENT {
            return Ok(taps.scaled(factor(level)).cleaned());
        }
        (taps, level) = (taps.scaled(factor(1)).cleaned(), level - 1);
    }
}

/// Corrects the brightness along a PSF whose shape is known.
pub async fn refined(trials: &mut Trials<'_>, taps: &Taps) -> Result<Taps> {
    let level = level_for(taps.extent() as f32, 1.25 * LAST_EXTENT as f32);
    let mut taps = taps.scaled(1.0 / factor(level));
    for _ in 0..3 {
        taps = round(trials, level, &taps, LAST_LAMBDA, [1, i32::MAX]).await?;
    }
    Ok(taps.scaled(factor(level)).cleaned())
}

/// The PSF may spread by `growth` pixels, but no further than `reach` from its origin.
async fn round(
    trials: &mut Trials<'_>,
    level: Level,
    taps: &Taps,
    lambda: f32,
    [growth, reach]: [i32; 2],
) -> Result<Taps> {
    let lambda = lambda.max(4.0 * trials.frame(level).noise.powi(2));
    let next = trials.refine(level, taps, lambda).await?;
    let near = square(growth).filter(|[y, x]| y * y + x * x <= growth * growth);
    let allowed = |at| near.clone().any(|step| taps.at(plus(at, step)) > 0.0);
    Ok(Taps::from_fn((taps.reach() + growth).min(reach), |at| if allowed(at) { next.at(at) } else { 0.0 })
        .cleaned())
}
