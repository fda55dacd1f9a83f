//! The PSF as the median of isolated stars or beads, or as a fit to them over the frame.

use std::f32::consts::PI;

use rayon::prelude::*;
use serde::Serialize;

use super::pyramid::{Layer, Pyramid};
use super::taps::{Taps, interpolated};
use super::variation::{Sample, Surface};
use crate::image::plane::{At, Plane, grid, plus, square};
use crate::image::statistics::quantile;
use crate::{Psf, Result};

const MOST_STARS: usize = 200;
/// So many stars show how the PSF varies, which is given for so many cells along each side.
const MOST_FITTED: usize = 1500;
const CELLS: i32 = 15;
const MOST_TRIED: usize = 3000;
/// How far a star's peak must stand above the scatter round it.
const LEAST_CONTRAST: f32 = 12.0;
/// The widest half-maximum radius.
const WIDEST: i32 = 20;

/// What was measured on the stars.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Stars {
    /// How many were stacked.
    pub count: usize,
    /// The diameter of the disk whose area is that above half the peak, in pixels.
    pub fwhm: f32,
    /// One less the ratio of the short axis to the long one.
    pub ellipticity: f32,
}

/// The points of light in a picture, the brightest first.
pub struct Sky<'a> {
    layer: &'a Layer,
    /// Each one's summit, and its width at half of that.
    points: Vec<(At, f32)>,
    /// The usual width of a star.
    fwhm: f32,
}

/// A star without its background, centred, and scaled by the light in its core.
struct Star {
    taps: Taps,
    /// How far it was moved.
    offset: f32,
    /// The deviation of its noise.
    scatter: f32,
}

impl<'a> Sky<'a> {
    pub fn of(pyramid: &'a Pyramid) -> Self {
        let Layer { grey, spoilt } = &pyramid.layers[0];
        let index = (pyramid.layers.len() - 1).min(4);
        let ground = pyramid.layers[index].grey.eroded(1).blurred(1.0);
        let ground = |at: At| ground.at([0, 1].map(|axis| (at[axis] >> index).min(ground.size()[axis] - 1)));
        let raised = Plane::from_fn(grey.size(), |at| grey.at(at) - ground(at));

        // Hot pixels and cosmic rays fall off faster than any optics allow.
        let is_soft = |&at: &At| {
            [[0, 1], [1, 0]].iter().all(|&[y, x]| {
                raised.at(plus(at, [y, x])) + raised.at(plus(at, [-y, -x])) > 0.25 * raised.at(at)
            })
        };
        let diameter = |at: At| {
            let core = raised.region(at, raised.at(at) / 2.0, WIDEST)?;
            let is_whole =
                core.iter().all(|&other| spoilt.at(other) == 0.0 && raised.at(other) <= raised.at(at));
            is_whole.then(|| (at, 2.0 * (core.len() as f32 / PI).sqrt()))
        };
        let summits = raised.summits((LEAST_CONTRAST * grey.noise()).max(1e-4));
        let points =
            Vec::from_iter(summits.into_iter().filter(is_soft).take(MOST_TRIED).filter_map(diameter));
        let fwhm = quantile(points.iter().take(2 * MOST_STARS).map(|point| point.1), 0.3).max(1.5);
        Self { layer: &pyramid.layers[0], points, fwhm }
    }

    pub fn stacked(&self) -> Option<(Taps, Stars)> {
        let alike = self.points.iter().filter(|point| (0.5..1.6).contains(&(point.1 / self.fwhm)));
        let cut = alike.filter_map(|&(at, _)| cut_out(self.layer, at, self.fwhm)).take(2 * MOST_STARS);
        let mut stars = Vec::from_iter(cut.map(|star| (width(&star.taps, self.fwhm), star)));
        // Doubles, galaxies and overexposed stars are wider than the PSF, and little is narrower.
        let usual = quantile(stars.iter().map(|star| star.0), 0.3);
        stars.retain(|star| (star.0 / usual - 1.0).abs() < 0.08);
        let mut stars = Vec::from_iter(stars.into_iter().take(MOST_STARS).map(|(_, star)| star));
        // Moving an undersampled star widens it, so those that lie nearest a pixel's centre do best.
        if self.fwhm < 3.0 {
            stars.sort_by(|a, b| a.offset.total_cmp(&b.offset));
            stars.truncate((stars.len() / 3).max(10));
        }

        let median = |at| quantile(stars.iter().map(|star| star.taps.at(at)), 0.5);
        let stack = Taps::from_fn(stars.first()?.taps.reach(), median);
        let (fwhm, ellipticity) = half_maximum(&stack);
        let light = without_noise(&stack);
        (light.0.sum() > 0.0)
            .then_some((Taps::centred(&light.0), Stars { count: stars.len(), fwhm, ellipticity }))
    }

    /// The PSF of each part of the frame, if they clearly differ.
    pub fn varying(&self) -> Option<Psf> {
        let size = self.layer.grey.size().map(|len| len as f32);
        let alike = self.points.iter().filter(|point| (0.5..2.5).contains(&(point.1 / self.fwhm)));
        let alike = Vec::from_iter(alike.take(MOST_FITTED));
        // The cuts must hold the widest stars, which are those of the corners.
        let fwhm = quantile(alike.iter().map(|point| point.1), 0.8).max(self.fwhm);
        let sample = |&&(at, _): &&(At, f32)| {
            let Star { taps, scatter, .. } = cut_out(self.layer, at, fwhm)?;
            let place = [0, 1].map(|axis| (2 * at[axis] + 1) as f32 / size[axis] - 1.0);
            Some(Sample { taps, place, variance: scatter * scatter })
        };
        let surface = Surface::of(&alike.par_iter().filter_map(sample).collect::<Vec<_>>())?;
        let cell = |at: At| {
            without_noise(&surface.at(at.map(|at| (2 * at + 1) as f32 / CELLS as f32 - 1.0))).to_psf()
        };
        let cells = grid([CELLS; 2]).map(cell).collect::<Result<Vec<_>>>().ok()?;
        let mut psf = Psf::from_grid(CELLS as u32, &cells).ok()?;
        psf.rough = true;
        Some(psf)
    }
}

/// Far out there is only noise, whose positive half would pass for wings.
fn without_noise(stack: &Taps) -> Taps {
    let (reach, around) = (stack.reach(), stack.0.blurred(1.0));
    let rim = stack.cells().filter(|([y, x], _)| y.abs().max(x.abs()) == reach);
    let noise = 1.48 * quantile(rim.map(|cell| cell.1.abs()), 0.5);
    let light = Taps(stack.0.zip(&around, |tap, around| if around > noise { tap.max(0.0) } else { 0.0 }));
    Taps::from_fn(reach, |[y, x]| if y * y + x * x <= reach * reach { light.at([y, x]) } else { 0.0 })
}

fn cut_out(Layer { grey, spoilt }: &Layer, summit: At, fwhm: f32) -> Option<Star> {
    let reach = (3.0 * fwhm).ceil() as i32;
    let outer = reach + 4;
    let core = (1.5 * fwhm).ceil() as i32;
    let is_inside = [-core, core].iter().all(|&far| grey.contains(plus(summit, [far; 2])));
    let seen =
        |at: At| Some(plus(summit, at)).filter(|&place| grey.contains(place)).map(|place| grey.at(place));
    let rim = square(outer).filter(|[y, x]| y.abs().max(x.abs()) > reach).filter_map(seen);
    let sky = quantile(rim.clone(), 0.5);
    let scatter = 1.48 * quantile(rim.map(|value| (value - sky).abs()), 0.5);
    // A wing that lies beyond the picture's edge is taken to be like the opposite one.
    let star =
        Taps::from_fn(outer, |[y, x]| seen([y, x]).or(seen([-y, -x])).map_or(0.0, |value| value - sky));
    let peak = star.at([0; 2]);
    let is_clear = |at: At| {
        let distance = (at[0] as f32).hypot(at[1] as f32) / fwhm;
        spoilt.at(plus(summit, at)) == 0.0 && (!(1.5..2.5).contains(&distance) || star.at(at) < 0.3 * peak)
    };
    if !(is_inside && peak > LEAST_CONTRAST * scatter && square(reach).all(is_clear)) {
        return None;
    }
    let mut centre = [0.0; 2];
    for _ in 0..8 {
        let [total, y, x, _] = moments(&star, centre, fwhm);
        centre = [centre[0] + 1.5 * y / total, centre[1] + 1.5 * x / total];
    }
    let total = moments(&star, centre, fwhm)[0];
    (centre[0].hypot(centre[1]) < 1.0 + fwhm / 4.0 && total > 0.0).then(|| {
        let moved = Taps(star.moved(centre).with_reach(reach).0.map(|tap| tap / total));
        Star { taps: moved, offset: centre[0].hypot(centre[1]), scatter: scatter / total }
    })
}

/// The sums of 1, y, x and r², under a Gaussian window of this FWHM.
fn moments(star: &Taps, centre: [f32; 2], fwhm: f32) -> [f32; 4] {
    square((2.0 * fwhm) as i32).fold([0.0; 4], |sums, at| {
        let [y, x] = [0, 1].map(|axis| at[axis] as f32 - centre[axis]);
        let squared = y * y + x * x;
        let light = star.at(at) * (-4.0 * squared / (fwhm * fwhm)).exp2();
        [sums[0] + light, sums[1] + y * light, sums[2] + x * light, sums[3] + squared * light]
    })
}

fn width(star: &Taps, fwhm: f32) -> f32 {
    let [total, .., squares] = moments(star, [0.0; 2], 1.5 * fwhm);
    (squares / total).max(0.0).sqrt()
}

/// The FWHM and the ellipticity of the outline at half the peak.
fn half_maximum(star: &Taps) -> (f32, f32) {
    const RAYS: usize = 24;
    let (half, mut sums) = (star.at([0; 2]) / 2.0, [0.0; 3]);
    for angle in (0..RAYS).map(|ray| 2.0 * PI * ray as f32 / RAYS as f32) {
        let value =
            |r: f32| interpolated(r * angle.sin(), |y| interpolated(r * angle.cos(), |x| star.at([y, x])));
        let halve = |[low, high]: [f32; 2], _| {
            if value((low + high) / 2.0) > half {
                [(low + high) / 2.0, high]
            } else {
                [low, (low + high) / 2.0]
            }
        };
        // On an ellipse, 1 / r² is a constant plus a sinusoid of twice the angle.
        let inverse = (0..16).fold([0.0, star.reach() as f32], halve)[1].powi(-2) / RAYS as f32;
        sums = [
            sums[0] + inverse,
            sums[1] + 2.0 * inverse * (2.0 * angle).cos(),
            sums[2] + 2.0 * inverse * (2.0 * angle).sin(),
        ];
    }
    let swing = sums[1].hypot(sums[2]).min(0.99 * sums[0]);
    let [long, short] = [sums[0] - swing, sums[0] + swing].map(|inverse| inverse.sqrt().recip());
    (2.0 * (long * short).sqrt(), 1.0 - short / long)
}
