//! A focus that changes with the scene's depth, as a blend of the patches' own PSFs. One that is too
//! narrow only leaves some blur, whereas one that is too wide rings, so the narrower count for more.

use super::algebra::eliminate;
use super::patches::{Patch, Patches, Place};
use super::taps::Taps;

/// How far a patch's PSF holds, in shares of the way from the middle to a corner.
const REACH: f32 = 0.2;

pub struct Depth {
    samples: Vec<Sample>,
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
#[derive(Debug)]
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
            Sample { place: patch.place, width: taps.width(), taps, weight: patch.weight }
        };
        Self { samples: patches.all.iter().map(sample).collect(), factor: patches.factor }
    }

    pub fn unevenness(&self) -> Unevenness {
        let total: f32 = self.samples.iter().map(|sample| sample.weight).sum();
        let mut products = [[0.0; 4]; 4];
        for &Sample { place: [down, across], width, weight, .. } in &self.samples {
            let row = [1.0, down, across, width].map(|term| f64::from(term / width));
            for (a, b) in (0..4).flat_map(|a| (0..4).map(move |b| (a, b))) {
                products[a][b] += f64::from(weight / total) * row[a] * row[b];
            }
        }
        let [by_level, by_plane] = [1, 3].map(|terms| {
            let mut left = products;
            eliminate(&mut left, terms);
            left[3][3].max(0.0) as f32
        });
        Unevenness { slope: (by_level - by_plane).max(0.0).sqrt(), bumps: by_plane.sqrt() }
    }

    /// The PSF at one place, in the picture's pixels.
    pub fn taps_at(&self, place: Place) -> Taps {
        self.blended(|sample| {
            let distance = (sample.place[0] - place[0]).hypot(sample.place[1] - place[1]) / REACH;
            (-0.5 * distance * distance).exp() / sample.width.powi(2)
        })
    }

    /// The PSF of the parts that are nearest to focus.
    pub fn sharpest(&self) -> Taps {
        self.blended(|sample| sample.width.powi(-6))
    }

    fn blended(&self, share: impl Fn(&Sample) -> f32) -> Taps {
        let shares = Vec::from_iter(self.samples.iter().map(|sample| sample.weight * share(sample)));
        let reach = self.samples.iter().map(|sample| sample.taps.reach()).max().unwrap_or(0);
        let tap =
            |at| self.samples.iter().zip(&shares).map(|(sample, share)| share * sample.taps.at(at)).sum();
        Taps::from_fn(reach, tap).trimmed().scaled(self.factor)
    }
}
