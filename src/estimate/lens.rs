//! A lens's softness, as a Gaussian that widens from the middle of the frame to its corners. Red and blue
//! may be wider than green, and drawn at another scale, which gives coloured fringes.

use super::algebra::{eliminate, normal_equations};
use super::fits;
use super::patches::{Patches, Place, gridded, outwards};
use super::pyramid::is_rgb;
use super::taps::Taps;
use crate::image::plane::{At, Plane, grid, plus};
use crate::image::statistics::quantile;
use crate::{Image, Psf, PsfShape, Result, Size};

/// The cells along each side of the PSF's grid.
const CELLS: i32 = 15;
/// The variance of a PSF that is all but a point.
const LEAST_VARIANCE: f32 = 0.1;
/// Colours are restored apart, which costs time and noise, only if they differ by this many pixels.
const LEAST_FRINGE: f32 = 0.4;

#[derive(Clone, Copy)]
pub struct Lens {
    /// The Gaussian's variance in the middle, and what it gains by the corners.
    variance: f32,
    growth: f32,
    /// Of red, green and blue, if they differ.
    fringes: Option<[Fringe; 3]>,
}

/// How a colour differs from green.
#[derive(Clone, Copy, Default)]
struct Fringe {
    /// How far outwards it lies in the corners, in pixels.
    shift: f32,
    variance: f32,
}

impl Lens {
    /// What is out of focus is softer than the lens, so the fit keeps to the sharper of the patches.
    pub fn fitted(patches: &Patches) -> Self {
        let variance = |taps: &Taps| match fits::gaussian(taps) {
            Some(PsfShape::Gaussian { sigma }) => (sigma as f32 * patches.factor).powi(2),
            _ => LEAST_VARIANCE,
        };
        let points =
            Vec::from_iter(patches.all.iter().map(|patch| [squared(patch.place), variance(&patch.taps)]));
        let cost = |lens: &Self| -> f32 {
            let excess = |&[radius, variance]: &[f32; 2]| (variance / lens.variance_at(radius)).ln();
            let costs = points.iter().map(excess).map(|excess| excess.max(-2.0 * excess));
            costs.zip(&patches.all).map(|(cost, patch)| patch.weight * cost).sum()
        };
        // The best line passes through two of the points, or is level.
        let through = |&[radius, variance]: &[f32; 2], growth: f32| Self {
            variance: variance - growth * radius,
            growth,
            fringes: None,
        };
        let level = points.iter().map(|point| through(point, 0.0));
        let sloping = points.iter().flat_map(|a| {
            let outer = points.iter().filter(move |b| b[0] > a[0] + 0.1 && b[1] > a[1]);
            outer.map(move |b| through(a, (b[1] - a[1]) / (b[0] - a[0])))
        });
        let best = |lenses: &mut dyn Iterator<Item = Self>| lenses.min_by(|a, b| cost(a).total_cmp(&cost(b)));
        let level = best(&mut { level }).expect("there is a point");
        // A slope always fits a little better.
        best(&mut { sloping }).filter(|sloping| cost(sloping) < 0.7 * cost(&level)).unwrap_or(level)
    }

    pub fn with_fringes(self, image: &Image) -> Self {
        Self { fringes: fringes(image), ..self }
    }

    /// How much wider it is in the corners than in the middle, as a share.
    pub fn widening(self) -> f32 {
        (self.variance_at(1.0) / self.variance_at(0.0)).sqrt() - 1.0
    }

    pub fn to_psf(self, size: Size) -> Result<Psf> {
        let fringes = self.fringes.map_or_else(|| vec![Fringe::default()], Vec::from);
        let widest = fringes.iter().map(|fringe| fringe.shift.abs() + 3.5 * self.sigma(1.0, *fringe));
        let reach = widest.fold(1.0, f32::max).ceil() as i32;
        let cell = |place: Place| {
            let of_colour = |&fringe: &Fringe| self.coloured(place, fringe, reach).to_psf();
            Psf::per_channel(&fringes.iter().map(of_colour).collect::<Result<Vec<_>>>()?)
        };
        let cells = if self.growth > 0.0 || fringes.len() > 1 { CELLS } else { 1 };
        gridded(cells, size, cell)
    }

    /// Green's PSF at one place.
    pub fn taps_at(self, place: Place) -> Taps {
        let sigma = self.sigma(squared(place), Fringe::default());
        self.coloured(place, Fringe::default(), (3.5 * sigma).ceil() as i32)
    }

    fn coloured(self, place: Place, fringe: Fringe, reach: i32) -> Taps {
        let sigma = self.sigma(squared(place), fringe);
        let distance = |at: At| [0, 1].map(|axis| (at[axis] as f32 - fringe.shift * place[axis]) / sigma);
        let light = Taps::from_fn(reach, |at| (-0.5 * squared(distance(at))).exp()).0;
        let total = light.sum();
        Taps(light.map(|tap| tap / total))
    }

    fn variance_at(self, squared_radius: f32) -> f32 {
        (self.variance + self.growth * squared_radius).max(LEAST_VARIANCE)
    }

    fn sigma(self, squared_radius: f32, fringe: Fringe) -> f32 {
        (self.variance_at(squared_radius) + fringe.variance).max(LEAST_VARIANCE).sqrt()
    }
}

/// One for each colour, if they clearly differ.
fn fringes(image: &Image) -> Option<[Fringe; 3]> {
    let detail = |channel| {
        let plane = Plane::of_channel(image, channel).blurred(1.5);
        plane.zip(&plane.blurred(2.0), |fine, coarse| fine - coarse)
    };
    let green = is_rgb(image).then(|| detail(1))?;
    let [red, blue] = [0, 2].map(|channel| Fringe::of(&detail(channel), &green, image.size()));
    let shows = |fringe: Fringe| fringe.shift.abs().max(fringe.variance.abs() / 2.0) > LEAST_FRINGE;
    (shows(red) || shows(blue)).then(|| [red, Fringe::default(), blue])
}

impl Fringe {
    /// Where the scene's edges are grey, a colour's detail is green's, less its slope times the shift, plus its
    /// curvature times half the variance. The median over blocks passes over the edges that are not.
    fn of(detail: &Plane, green: &Plane, size: Size) -> Self {
        const BLOCK: i32 = 32;
        let of_block = |block: At| {
            let corner = block.map(|index| 1 + BLOCK * index);
            let place = outwards(corner.map(|at| (at + BLOCK / 2) as f32), size);
            let terms = |step: At| {
                let at = plus(corner, step);
                let [up, down, left, right] =
                    [[-1, 0], [1, 0], [0, -1], [0, 1]].map(|step| green.at(plus(at, step)));
                let slope = ((down - up) * place[0] + (right - left) * place[1]) / 2.0;
                let curvature = up + down + left + right - 4.0 * green.at(at);
                ([green.at(at), -slope, curvature / 2.0], detail.at(at))
            };
            let ([gain, shift, variance], explained) = regression(grid([BLOCK; 2]).map(terms));
            let is_telling = squared(place) > 0.1 && gain > 0.0 && explained > 0.8;
            is_telling.then_some([shift / gain, variance / gain])
        };
        let blocks = Vec::from_iter(grid(green.size().map(|len| (len - 2) / BLOCK)).filter_map(of_block));
        let [shift, variance] = [0, 1].map(|index| quantile(blocks.iter().map(|block| block[index]), 0.5));
        if blocks.len() < 12 { Self::default() } else { Self { shift, variance } }
    }
}

/// The weights of three terms that best give a value, and the share of its energy that they explain.
fn regression(samples: impl Iterator<Item = ([f32; 3], f32)>) -> ([f32; 3], f32) {
    let mut products = normal_equations(samples.map(|([a, b, c], value)| (1.0, [a, b, c, value])));
    let energy = products[3][3];
    eliminate(&mut products, 3);
    ([0, 1, 2].map(|term| products[term][3] as f32), 1.0 - (products[3][3] / energy) as f32)
}

fn squared([y, x]: [f32; 2]) -> f32 {
    y * y + x * x
}
