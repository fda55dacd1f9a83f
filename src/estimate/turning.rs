//! A shake as the time that the camera spent in each pose: a shift, and a turn about its axis. Every
//! part of the frame sees those same poses, so each patch's PSF corrects the errors of the others'.

use super::patches::{Patches, Place};
use super::taps::Taps;
use crate::image::plane::{At, plus, square};

/// How far a pose may shift the picture, and how far its turn may move the corners, in a patch's pixels.
const MOST_SHIFT: i32 = 18;
const MOST_TURN: i32 = 14;
const REACH: i32 = MOST_SHIFT + MOST_TURN + 1;
const STEPS: usize = 150;
/// A pose with less than this share of the longest one's time is dropped.
const NEGLIGIBLE: f32 = 1e-4;
/// Light that is this faint is no evidence for the poses that could have cast it.
const HAZE: f32 = 1e-5;

#[derive(Clone, Copy)]
struct Pose {
    shift: At,
    turn: f32,
    time: f32,
}

impl Pose {
    /// The four taps that its light falls on, and the share of each.
    fn taps(self, [down, across]: Place) -> [(At, f32); 4] {
        let moved = [-self.turn * across, self.turn * down];
        let first = plus(self.shift, moved.map(|far| far.floor() as i32));
        let [lower, right] = moved.map(|far| far - far.floor());
        [
            (first, (1.0 - lower) * (1.0 - right)),
            (plus(first, [0, 1]), (1.0 - lower) * right),
            (plus(first, [1, 0]), lower * (1.0 - right)),
            (plus(first, [1, 1]), lower * right),
        ]
    }
}

pub struct Shake {
    poses: Vec<Pose>,
    /// As in [`Patches`].
    factor: f32,
}

impl Shake {
    /// The likeliest poses to have cast the patches' PSFs, by expectation and maximisation.
    pub fn fitted(patches: &Patches) -> Self {
        let shifts =
            |turn: i32| square(MOST_SHIFT).map(move |shift| Pose { shift, turn: turn as f32, time: 1.0 });
        let mut shake =
            Self { poses: (-MOST_TURN..=MOST_TURN).flat_map(shifts).collect(), factor: patches.factor };
        // The mean pose is taken for no blur, so each PSF has its centre of mass at the origin.
        let shown = Vec::from_iter(patches.all.iter().map(|patch| patch.taps.balanced().with_reach(REACH)));
        for _ in 0..STEPS {
            shake.step(patches, &shown);
        }
        shake
    }

    fn step(&mut self, patches: &Patches, shown: &[Taps]) {
        let total_weight = patches.total_weight();
        let mut factors = vec![0.0; self.poses.len()];
        for (patch, shown) in patches.all.iter().zip(shown) {
            let cast = self.light_at(patch.place);
            for (factor, pose) in factors.iter_mut().zip(&self.poses) {
                let ratio = |(at, share)| share * shown.at(at).max(0.0) / (cast.at(at) + HAZE);
                *factor +=
                    patch.weight / total_weight * pose.taps(patch.place).map(ratio).iter().sum::<f32>();
            }
        }
        self.poses.iter_mut().zip(factors).for_each(|(pose, factor)| pose.time *= factor);
        let longest = self.poses.iter().map(|pose| pose.time).fold(0.0, f32::max);
        self.poses.retain(|pose| pose.time > NEGLIGIBLE * longest);
    }

    fn light_at(&self, place: Place) -> Taps {
        let mut light = Taps::from_fn(REACH, |_| 0.0).0;
        for pose in &self.poses {
            for (at, share) in pose.taps(place) {
                let index = light.index(plus(at, [REACH; 2]));
                light.values[index] += share * pose.time;
            }
        }
        Taps(light)
    }

    /// How much the patches' PSFs differ: one less their mean likeness to their sum.
    pub fn variation(&self, patches: &Patches) -> f32 {
        let psfs = Vec::from_iter(patches.all.iter().map(|patch| self.light_at(patch.place)));
        let sum = Taps::from_fn(REACH, |at| psfs.iter().map(|taps| taps.at(at)).sum());
        1.0 - psfs.iter().map(|taps| taps.likeness(&sum, 0).0).sum::<f32>() / psfs.len() as f32
    }

    /// The mean likeness of its PSFs to those that the patches show.
    pub fn agreement(&self, patches: &Patches) -> f32 {
        patches.mean(|_, patch| patch.taps.likeness(&self.light_at(patch.place), 1).0)
    }

    /// The PSF at one place, in the picture's pixels.
    pub fn taps_at(&self, place: Place) -> Taps {
        self.light_at(place).above(0.02).scaled(self.factor)
    }
}
