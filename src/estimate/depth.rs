//! A focus that changes with the scene's depth, as a blend of the patches' own PSFs. One that is too
//! narrow only leaves some blur, whereas one that is too wide rings, so the narrower count for more.

use super::algebra::{eliminate, normal_equations};
use super::patches::{Patch, Patches, Place};
use super::taps::Taps;

/// How far a patch's PSF holds, in shares of the way from the middle to a corner.
const REACH: f32 = 0.2;
/// Resampling blurs a PSF's rim, so it is narrowed only if it is this many times as wide as the plane.
const LEEWAY: f32 = 1.15;

pub struct Depth {
    samples: Vec<Sample>,
    /// The width in the middle, and its slopes down and across.
    plane: [f32; 3],
    pub unevenness: Unevenness,
    /// As in [`Patches`].
    factor: f32,
}

struct Sample {
    place: Place,
    taps: Taps,
    width: f32,
    weight: f32,
}

/// How the patches' widths differ, as shares of a width.
#[derive(Clone, Copy, Debug)]
pub struct Unevenness {
    /// The RMS of what a plane explains.
    pub slope: f32,
    /// That of the rest. A floor, a wall or a page has little, and a subject before a background has much.
    pub bumps: f32,
}

impl Depth {
    pub fn of(patches: &Patches) -> Self {
        let sample = |patch: &Patch| {
            let taps = patch.taps.symmetric();
            // A grain that runs one way passes for a blur along it.
            let weight = patch.weight * patch.taps.roundness().powi(12);
            Sample { place: patch.place, width: taps.width(), taps, weight }
        };
        let samples = Vec::from_iter(patches.all.iter().map(sample));
        let (_, by_level) = fitted(&samples, 1);
        let (plane, by_plane) = fitted(&samples, 3);
        let unevenness = Unevenness { slope: (by_level - by_plane).max(0.0).sqrt(), bumps: by_plane.sqrt() };
        Self { samples, plane, unevenness, factor: patches.factor }
    }

    /// How many patches of equal weight would say as much.
    pub fn telling_patches(&self) -> f32 {
        let weights = || self.samples.iter().map(|sample| sample.weight);
        weights().sum::<f32>().powi(2) / weights().map(|weight| weight * weight).sum::<f32>()
    }

    /// The PSF at one place, in the picture's pixels. It narrows on past the outermost patches, as the plane does.
    pub fn taps_at(&self, place: Place) -> Taps {
        let near = self.blended(|sample| {
            let distance = (sample.place[0] - place[0]).hypot(sample.place[1] - place[1]) / REACH;
            (-0.5 * distance * distance).exp() / sample.width.powi(2)
        });
        let [middle, down, across] = self.plane;
        let width = (middle + down * place[0] + across * place[1]).max(1.0);
        let share = if near.width() > LEEWAY * width { width / near.width() } else { 1.0 };
        near.scaled(self.factor * share)
    }

    /// The PSF of the parts that are nearest to focus.
    pub fn sharpest(&self) -> Taps {
        self.blended(|sample| sample.width.powi(-6)).scaled(self.factor)
    }

    fn blended(&self, share: impl Fn(&Sample) -> f32) -> Taps {
        let shares = Vec::from_iter(self.samples.iter().map(|sample| sample.weight * share(sample)));
        let reach = self.samples.iter().map(|sample| sample.taps.reach()).max().unwrap_or(0);
        let tap =
            |at| self.samples.iter().zip(&shares).map(|(sample, share)| share * sample.taps.at(at)).sum();
        Taps::from_fn(reach, tap).trimmed()
    }
}

/// The first so many terms of a plane through the widths, and the mean square of the shares that it misses by.
fn fitted(samples: &[Sample], terms: usize) -> ([f32; 3], f32) {
    let total: f32 = samples.iter().map(|sample| sample.weight).sum();
    let row = |&Sample { place: [down, across], width, weight, .. }: &Sample| {
        (weight / total, [1.0, down, across, width].map(|term| term / width))
    };
    let mut products = normal_equations(samples.iter().map(row));
    eliminate(&mut products, terms);
    ([0, 1, 2].map(|term| products[term][3] as f32), products[3][3].max(0.0) as f32)
}
