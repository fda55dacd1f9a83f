//! At night, the trail of a small light is a picture of the PSF.

use std::collections::HashSet;

use super::blind::LARGEST;
use super::pyramid::Pyramid;
use super::taps::Taps;
use crate::image::plane::{At, Plane, plus, square};

/// Trails are sought on a copy with at most this many pixels.
const MOST_PIXELS: usize = 2_500_000;
/// What is wider than twice this is no trail.
const HALF_WIDTH: i32 = 6;
/// A trail ends where it is fainter than these shares of its peak: the second, unless it then runs
/// into something else.
const FAINTEST: [f32; 2] = [0.15, 0.05];
const MOST_TRAILS: usize = 40;

struct Trail {
    taps: Taps,
    /// The brightness just round it, as a share of its peak.
    clutter: f32,
}

/// What is bright and thin.
struct Lights {
    thin: Plane,
    /// The picture's pixels to one of these.
    step: i32,
}

impl Lights {
    fn new(pyramid: &Pyramid) -> Self {
        let last = pyramid.layers.len() - 1;
        let index =
            pyramid.layers.iter().position(|layer| layer.grey.values.len() <= MOST_PIXELS).unwrap_or(last);
        // A tone curve, and the light's own size, make a trail look fatter than the PSF is.
        let light = pyramid.layers[index].grey.blurred(0.7).map(|v| v.max(0.0) * v.max(0.0).sqrt());
        Self {
            thin: light.zip(&light.eroded(HALF_WIDTH).dilated(HALF_WIDTH), |a, b| a - b),
            step: 1 << index,
        }
    }

    /// The trail that is brightest at `summit`, if it is whole, and its pixels.
    fn trail(&self, summit: At) -> Option<(Trail, HashSet<At>)> {
        let (peak, reach) = (self.thin.at(summit), LARGEST as i32 / self.step);
        let [bright, faint] =
            FAINTEST.map(|share| Some((self.thin.region(summit, share * peak, reach)?, share * peak)));
        let bright = bright?;
        let (pixels, least) = faint.filter(|faint| faint.0.len() < 2 * bright.0.len()).unwrap_or(bright);
        let [low, high] = [i32::min, i32::max]
            .map(|pick| [0, 1].map(|axis| pixels.iter().map(|at| at[axis]).fold(summit[axis], pick)));
        let is_whole = self.thin.contains(plus(low, [-1; 2])) && self.thin.contains(plus(high, [1; 2]));
        let (corner, size) = (plus(low, [-5; 2]), [0, 1].map(|axis| high[axis] - low[axis] + 11));
        let (light, mut own) = (self.thin.crop(corner, size), Plane::from_fn(size, |_| 0.0));
        for at in &pixels {
            let index = own.index([at[0] - corner[0], at[1] - corner[1]]);
            own.values[index] = 1.0;
        }
        let ring = own.dilated(4).zip(&own.dilated(2), |outer, inner| outer - inner);
        let clutter = light.zip(&ring, |a, b| a * b).sum() / ring.sum() / peak;
        let taps = Taps::centred(&light.zip(&own.dilated(1), |light, own| own * (light - 0.67 * least)));
        let fits =
            is_whole && size[0].max(size[1]) <= reach + 11 && light.zip(&own, |a, b| a * b).peak() <= peak;
        fits.then(|| (Trail { taps, clutter }, pixels.into_iter().collect()))
    }
}

/// The trail nearest a pixel.
pub fn near(pyramid: &Pyramid, at: At) -> Option<Taps> {
    let lights = Lights::new(pyramid);
    let brightness = |a: &At, b: &At| lights.thin.at(*a).total_cmp(&lights.thin.at(*b));
    let seed = square(HALF_WIDTH).map(|step| plus(at.map(|v| v / lights.step), step)).max_by(brightness)?;
    let around =
        lights.thin.region(seed, FAINTEST[0] * lights.thin.at(seed), LARGEST as i32).unwrap_or(vec![seed]);
    let summit = around.into_iter().max_by(brightness).filter(|&at| lights.thin.at(at) > 0.02)?;
    Some(lights.trail(summit)?.0.taps.scaled(lights.step as f32))
}

/// The thin, lone trail that most others look like, and how far it stands out as one. Trails of
/// real shake reach about 4, and the chance shapes of a sharp photo about 2.
pub fn commonest(pyramid: &Pyramid) -> Option<(Taps, f32)> {
    let (lights, mut taken, mut trails) = (Lights::new(pyramid), HashSet::new(), Vec::new());
    for summit in lights.thin.summits(0.05).into_iter().take(1000) {
        if trails.len() < MOST_TRAILS
            && !taken.contains(&summit)
            && let Some((trail, pixels)) = lights.trail(summit)
        {
            taken.extend(pixels);
            trails.extend(Some(trail).filter(|trail| trail.taps.reach() > 2));
        }
    }
    // Without their fine detail, any two blobs would look alike.
    let details = Vec::from_iter(trails.iter().map(|Trail { taps, .. }| {
        let wide = taps.with_reach(taps.reach() + 5).0;
        (Taps(wide.zip(&wide.blurred(2.2), |a, b| a - b)), taps.extent() as f32)
    }));
    let merit = |index: usize| {
        let ((own, extent), Trail { taps, clutter }) = (&details[index], &trails[index]);
        let similar = (0..details.len())
            .filter(|&other| other != index && (details[other].1 / extent).ln().abs() < 0.4);
        let mut votes =
            Vec::from_iter(similar.map(|other| (own.likeness(&details[other].0, 3).0 - 0.5).max(0.0)));
        votes.sort_by(|a, b| b.total_cmp(a));
        let least = 0.3 * taps.0.peak();
        let area = taps.0.values.iter().filter(|&&tap| tap > least).count() as f32;
        (0.01 + votes.iter().take(4).sum::<f32>()) * extent / area.sqrt() / (1.0 + 30.0 * clutter)
    };
    let (best, merit) =
        (0..trails.len()).map(|index| (index, merit(index))).max_by(|a, b| a.1.total_cmp(&b.1))?;
    Some((trails[best].taps.scaled(lights.step as f32), merit))
}
