//! A PSF while it is being found: an odd square whose origin is in the middle.

use std::f32::consts::PI;

use crate::image::plane::{At, Plane, plus, square};
use crate::{Psf, Result};

/// With this share of its light within 3x3 pixels, a PSF is no more than any lens's.
const SHARP_CORE: f32 = 0.6;
const LEAST_SYMMETRY: f32 = 0.96;

#[derive(Clone)]
pub struct Taps(pub Plane);

impl Taps {
    pub fn point() -> Self {
        Self::from_fn(0, |_| 1.0)
    }

    pub fn from_fn(reach: i32, tap: impl Fn(At) -> f32 + Sync) -> Self {
        Self(Plane::from_fn([2 * reach + 1; 2], |at| tap(at.map(|v| v - reach))))
    }

    /// The light of a plane round its centre of mass, with a sum of 1. With no light, a point.
    pub fn centred(light: &Plane) -> Self {
        let lit = light.cells().filter(|&(_, tap)| tap > 0.0);
        let total: f32 = lit.clone().map(|(_, tap)| tap).sum();
        let centre = [0, 1].map(|axis| {
            (lit.clone().map(|(at, tap)| at[axis] as f32 * tap).sum::<f32>() / total).round() as i32
        });
        let reach = lit.map(|([y, x], _)| (y - centre[0]).abs().max((x - centre[1]).abs())).max();
        reach.map_or_else(Self::point, |reach| {
            Self::from_fn(reach, |at| light.at(plus(centre, at)).max(0.0) / total)
        })
    }

    pub fn from_psf(psf: &Psf) -> Self {
        Self(Plane { height: psf.height() as i32, width: psf.width() as i32, values: psf.taps().to_vec() })
    }

    pub fn to_psf(&self) -> Result<Psf> {
        Psf::from_taps(self.0.width as u32, self.0.height as u32, &self.0.values)
    }

    pub fn reach(&self) -> i32 {
        self.0.width / 2
    }

    pub fn at(&self, offset: At) -> f32 {
        self.0.at(offset.map(|v| v + self.reach()))
    }

    pub fn cells(&self) -> impl Iterator<Item = (At, f32)> + Clone {
        square(self.reach()).zip(self.0.values.iter().copied())
    }

    pub fn with_reach(&self, reach: i32) -> Self {
        Self::from_fn(reach, |at| self.at(at))
    }

    /// The side of the square that holds its clearly bright part.
    pub fn extent(&self) -> i32 {
        self.above(0.1).0.width
    }

    /// The side of a square over which its light, spread evenly, would be as concentrated.
    pub fn width(&self) -> f32 {
        self.0.sum() / self.0.map(|tap| tap * tap).sum().sqrt()
    }

    /// The greatest share of its light that lies within 3x3 pixels.
    pub fn core(&self) -> f32 {
        self.cells().map(|(at, _)| square(1).map(|step| self.at(plus(at, step))).sum()).fold(0.0, f32::max)
    }

    pub fn is_sharp(&self) -> bool {
        self.core() >= SHARP_CORE
    }

    /// For the same picture at another size.
    pub fn scaled(&self, factor: f32) -> Self {
        let (from, padded) = (self.reach() + 1, self.reach() + 3 + (2.0 / factor) as i32);
        let to = (from as f32 * factor).ceil() as i32;
        let first = padded as f32 - to as f32 / factor;
        let plane = self.with_reach(padded).0.resampled([2 * to + 1; 2], [first; 2], 1.0 / factor);
        if factor == 1.0 { self.clone() } else { Self::centred(&plane) }
    }

    /// With its origin at this offset, which need not be whole.
    pub fn moved(&self, [down, across]: [f32; 2]) -> Self {
        let rows = Self::from_fn(self.reach(), |[y, x]| interpolated(y as f32 + down, |y| self.at([y, x])));
        Self::from_fn(self.reach(), |[y, x]| interpolated(x as f32 + across, |x| rows.at([y, x])))
    }

    /// With its origin exactly at its centre of mass.
    pub fn balanced(&self) -> Self {
        let centre = [0, 1]
            .map(|axis| self.cells().map(|(at, tap)| at[axis] as f32 * tap).sum::<f32>() / self.0.sum());
        self.with_reach(self.reach() + 1).moved(centre)
    }

    /// Its likeness to itself after this turn about its centre of mass.
    fn symmetry(&self, turn: fn(At) -> At) -> f32 {
        let balanced = self.balanced();
        balanced.likeness(&Self::from_fn(balanced.reach(), |at| balanced.at(turn(at))), 0).0
    }

    /// It is 1 if a quarter turn leaves it as it is.
    pub fn roundness(&self) -> f32 {
        self.symmetry(|[y, x]| [x, -y])
    }

    /// Whether it looks like the blur of a lens rather than of a shake.
    pub fn is_round(&self) -> bool {
        self.roundness() >= LEAST_SYMMETRY
    }

    /// The mean of it and itself turned half round, which cannot shift a picture.
    pub fn symmetric(&self) -> Self {
        let balanced = self.balanced();
        Self::centred(&balanced.0.zip(&balanced.0.mirrored([true; 2]), |a, b| a + b))
    }

    /// If it is nearly symmetric, it is made exactly so. Its errors then partly cancel.
    pub fn evened(self) -> Self {
        if self.symmetry(|[y, x]| [-y, -x]) >= LEAST_SYMMETRY { self.symmetric() } else { self }
    }

    /// Without the haze that a network leaves everywhere.
    pub fn trimmed(&self) -> Self {
        self.above(0.005)
    }

    /// Just the taps above this share of the peak, centred anew.
    pub fn above(&self, share: f32) -> Self {
        let least = share * self.0.peak();
        Self::centred(&self.0.map(|tap| if tap > least { tap } else { 0.0 }))
    }

    /// Without what is faint, alone among faint neighbours, or part of a small island.
    pub fn cleaned(&self) -> Self {
        let light = self.with_reach(self.reach() + 1).0.map(|tap| tap.max(0.0));
        let around = light.blurred(0.8);
        let (least, least_around) = (0.05 * light.peak(), 0.04 * around.peak());
        let mut light =
            light.zip(&around, |tap, around| if tap > least && around > least_around { tap } else { 0.0 });
        let (mut land, total) = (light.dilated(1), light.sum());
        let mut islands = Vec::new();
        while let Some(seed) = land.values.iter().position(|&value| value > 0.0) {
            let island = land.region([seed as i32 / land.width, seed as i32 % land.width], 0.0, land.width);
            let island = Vec::from_iter(island.into_iter().flatten().map(|at| land.index(at)));
            island.iter().for_each(|&index| land.values[index] = 0.0);
            islands.push((island.iter().map(|&index| light.values[index]).sum::<f32>(), island));
        }
        let least = islands.iter().map(|(mass, _)| *mass).fold(0.0, f32::max).min(0.05 * total);
        let small = islands.into_iter().filter(|(mass, _)| *mass < least).flat_map(|(_, island)| island);
        small.for_each(|index| light.values[index] = 0.0);
        Self::centred(&light)
    }

    /// The cosine of the angle between two at the best shift of up to `slack` pixels, and that shift.
    pub fn likeness(&self, other: &Self, slack: i32) -> (f32, At) {
        let least = 1e-3 * self.0.peak();
        let lit = Vec::from_iter(self.cells().filter(|(_, tap)| tap.abs() > least));
        let [own, others] = [self, other].map(|taps| taps.0.map(|tap| tap * tap).sum());
        let overlap = |shift| lit.iter().map(|&(at, tap)| tap * other.at(plus(at, shift))).sum::<f32>();
        let cosines = square(slack).map(|shift| (overlap(shift) / (own * others).sqrt().max(1e-30), shift));
        cosines.max_by(|a, b| a.0.total_cmp(&b.0)).expect("a square has a middle")
    }
}

/// By Lanczos's window of four lobes, which hardly widens a well-sampled star.
pub fn interpolated(at: f32, sample: impl Fn(i32) -> f32) -> f32 {
    let sinc = |x: f32| if x.abs() < 1e-4 { 1.0 } else { (PI * x).sin() / (PI * x) };
    let taps = (-3..=4)
        .map(|step| at.floor() as i32 + step)
        .map(|i| (i, sinc(at - i as f32) * sinc((at - i as f32) / 4.0)));
    let [sum, weights] =
        taps.fold([0.0; 2], |[sum, weights], (i, weight)| [sum + weight * sample(i), weights + weight]);
    sum / weights
}
