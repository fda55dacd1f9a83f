//! Finding a PSF from edges, from coarse to fine.

use super::pyramid::{Level, factor, level_for};
use super::taps::Taps;
use super::trials::Trials;
use crate::Result;
use crate::image::plane::{plus, square};

pub const LARGEST: f32 = 150.0;
/// A search begins at the level where the largest PSF that it allows is about this wide.
const FIRST_EXTENT: f32 = 7.0;
/// It ends where the PSF is wider than this: finer detail would be lost in noise.
const LAST_EXTENT: i32 = 32;
/// A PSF that the network found is taken up where it is about this wide.
const POLISHED_FROM: f32 = 16.0;
const ROUNDS: usize = 5;
/// How many pixels a PSF can spread in one round.
const GROWTH: i32 = 3;
/// The cost of an edge pixel begins high, so that only strong edges count, and falls each round.
const FIRST_LAMBDA: f32 = 4e-3;
const POLISHING_LAMBDA: f32 = 1.5e-3;
const LAST_LAMBDA: f32 = 4e-4;

/// A search from no blur at all.
pub async fn searched(trials: &mut Trials<'_>) -> Result<Taps> {
    let largest = LARGEST.min(trials.pyramid.shorter_side() as f32 / 5.0);
    descend(trials, Taps::point(), level_for(largest, FIRST_EXTENT), largest, FIRST_LAMBDA).await
}

/// Goes on from a PSF that has the right outline, which gives it thin lines.
pub async fn polished(trials: &mut Trials<'_>, taps: &Taps) -> Result<Taps> {
    let extent = taps.extent() as f32;
    let level = level_for(extent, POLISHED_FROM);
    let start = taps.scaled(1.0 / factor(level)).cleaned();
    descend(trials, start, level, (1.5 * extent + 8.0).min(LARGEST), POLISHING_LAMBDA).await
}

/// From taps of this level's size, to full-size ones that are at most `largest` wide.
async fn descend(
    trials: &mut Trials<'_>,
    mut taps: Taps,
    mut level: Level,
    largest: f32,
    mut lambda: f32,
) -> Result<Taps> {
    loop {
        let reach = (largest / factor(level) / 2.0).round() as i32;
        for _ in 0..ROUNDS {
            taps = round(trials, level, &taps, lambda, reach).await?;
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
    let given = taps.scaled(1.0 / factor(level));
    let mut taps = given.clone();
    for _ in 0..3 {
        let next = trials.refine(level, &taps, LAST_LAMBDA).await?;
        // Where trails are all that there is to see, they would pass for edges with no blur.
        taps = Taps::from_fn(given.reach(), |at| next.at(at).clamp(0.5 * given.at(at), 2.0 * given.at(at)));
        let total = taps.0.sum();
        taps.0 = taps.0.map(|tap| tap / total);
    }
    Ok(taps.scaled(factor(level)).cleaned())
}

/// The PSF may spread a little, but no further than `reach` from its origin.
async fn round(trials: &mut Trials<'_>, level: Level, taps: &Taps, lambda: f32, reach: i32) -> Result<Taps> {
    let lambda = lambda.max(4.0 * trials.frame(level).noise.powi(2));
    let next = trials.refine(level, taps, lambda).await?;
    let near = square(GROWTH).filter(|[y, x]| y * y + x * x <= GROWTH * GROWTH);
    let allowed = |at| near.clone().any(|step| taps.at(plus(at, step)) > 0.0);
    Ok(Taps::from_fn((taps.reach() + GROWTH).min(reach), |at| if allowed(at) { next.at(at) } else { 0.0 })
        .cleaned())
}
