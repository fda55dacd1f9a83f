//! The image of a point that radiates every way alike, by Richards and Wolf's integrals. Gibson and
//! Lanni's path difference adds the aberration of a specimen whose index is not the immersion's.
//! Lengths are in nanometres.

use std::f64::consts::{PI, TAU};

use rayon::prelude::*;
use rustfft::num_complex::Complex64;

use crate::Result;
use crate::error::ensure;

pub struct Lens {
    pub aperture: f64,
    /// These two are refractive indices.
    pub immersion: f64,
    pub specimen: f64,
    /// From the coverslip to the point.
    pub distance: f64,
}

/// The rays at one angle from the axis.
struct Ring {
    /// The phase that they gain for each nanometre across the axis, and along it.
    across: f64,
    along: f64,
    /// Their amplitudes in the terms with J0, J1 and J2.
    amplitudes: [Complex64; 3],
}

/// Evenly spaced distances from the axis, from 0 on.
#[derive(Clone, Copy)]
pub struct Radii {
    step: f64,
    pub count: usize,
}

impl Lens {
    pub fn validate(&self) -> Result<()> {
        let Self { aperture, immersion, specimen, distance } = *self;
        for index in [immersion, specimen] {
            ensure!((1.0..=2.0).contains(&index), "a refractive index must be from 1 to 2, not {index}");
        }
        ensure!(aperture >= 0.02, "the NA must be at least 0.02, not {aperture}");
        ensure!(
            aperture < immersion,
            "an NA of {aperture} cannot be above the immersion's index of {immersion}; oil has about 1.518 and water 1.333"
        );
        ensure!(
            distance >= 0.0 && distance.is_finite(),
            "the distance from the coverslip cannot be {distance}"
        );
        Ok(())
    }

    pub fn airy_radius(&self, wavelength: f64) -> f64 {
        0.61 * wavelength / self.aperture
    }

    /// From the focus to the first dark point on the axis.
    pub fn depth_of_field(&self, wavelength: f64) -> f64 {
        wavelength / (self.immersion - (self.immersion.powi(2) - self.aperture.powi(2)).sqrt())
    }

    /// The intensity at each radius, in each plane that is so far from the brightest one.
    pub fn profiles(&self, wavelength: f64, radii: Radii, planes: &[f64]) -> Vec<Vec<f64>> {
        let farthest =
            planes.iter().fold(radii.step * radii.count as f64, |most, plane| plane.abs().max(most));
        let aberration = self.distance * (self.immersion - self.specimen).abs();
        // A few rings for each turn of the phase.
        let count = 64 + (6.0 * (self.aperture * farthest + aberration) / wavelength) as u32;
        let rings = self.rings(wavelength, count.min(2000));
        let bessels: Vec<Vec<[f64; 3]>> = (0..radii.count)
            .into_par_iter()
            .map(|index| {
                let phases = rings.iter().map(|ring| ring.across * radii.step * index as f64);
                phases.map(|phase| [libm::j0(phase), libm::j1(phase), libm::jn(2, phase)]).collect()
            })
            .collect();
        let profile = |plane: f64, bessels: &[Vec<[f64; 3]>]| {
            let turned =
                rings.iter().map(|ring| ring.amplitudes.map(|a| a * Complex64::cis(ring.along * plane)));
            let turned = Vec::from_iter(turned);
            Vec::from_iter(bessels.iter().map(|bessels| intensity(&turned, bessels)))
        };

        // An aberration moves the focus, and the PSF must not move the picture.
        let span = 3.0 * aberration;
        let steps = (20.0 * span / self.depth_of_field(wavelength)).min(2000.0) as i32 + 1;
        let tried = (-steps..=steps).map(|step| span * f64::from(step) / f64::from(steps));
        let heights = tried.map(|plane| (plane, profile(plane, &bessels[..1])[0]));
        let (focus, _) = heights.max_by(|a, b| a.1.total_cmp(&b.1)).expect("some planes");
        planes.par_iter().map(|plane| profile(focus + plane, &bessels)).collect()
    }

    fn rings(&self, wavelength: f64, count: u32) -> Vec<Ring> {
        let Self { aperture, immersion, specimen, distance } = *self;
        let wavenumber = TAU / wavelength;
        let ring = |index: u32| {
            let angle = (aperture / immersion).asin() * (f64::from(index) + 0.5) / f64::from(count);
            let (sin, cos) = angle.sin_cos();
            // In the specimen. Past the critical angle the cosine is imaginary, and the ray dies away.
            let inner_sin = immersion / specimen * sin;
            let inner_cos = Complex64::from(1.0 - inner_sin * inner_sin).sqrt();
            // Fresnel's transmissions, for the two polarisations.
            let s = 2.0 * specimen * inner_cos / (specimen * inner_cos + immersion * cos);
            let p = 2.0 * specimen * inner_cos / (immersion * inner_cos + specimen * cos);
            let path = distance * (specimen * inner_cos - immersion * cos);
            let amplitude = cos.sqrt() * sin * (Complex64::I * wavenumber * path).exp();
            Ring {
                across: wavenumber * immersion * sin,
                along: wavenumber * immersion * cos,
                amplitudes: [s + p * inner_cos, p * inner_sin, s - p * inner_cos]
                    .map(|term| amplitude * term),
            }
        };
        (0..count).map(ring).collect()
    }
}

fn intensity(amplitudes: &[[Complex64; 3]], bessels: &[[f64; 3]]) -> f64 {
    let mut sums = [Complex64::ZERO; 3];
    for (amplitudes, bessels) in amplitudes.iter().zip(bessels) {
        (0..3).for_each(|order| sums[order] += amplitudes[order] * bessels[order]);
    }
    sums[0].norm_sqr() + 2.0 * sums[1].norm_sqr() + sums[2].norm_sqr()
}

impl Radii {
    pub fn up_to(greatest: f64, step: f64) -> Self {
        Self { step, count: (greatest / step) as usize + 2 }
    }

    /// A profile between its radii, and 0 beyond them.
    pub fn at(self, profile: &[f64], radius: f64) -> f64 {
        let place = radius / self.step;
        let Some(&[inner, outer]) = profile.get(place as usize..place as usize + 2) else { return 0.0 };
        inner + (outer - inner) * place.fract()
    }

    /// The laser's spot, times as much of the emission as passes a pinhole of this radius.
    pub fn confocal(self, spot: &[f64], emission: &[f64], pinhole: f64) -> Vec<f64> {
        let passed = |offset: f64| {
            let step = self.step.min(pinhole / 8.0);
            let nearest = (offset - pinhole).max(0.0);
            let circles = (0..((offset + pinhole - nearest) / step) as u32)
                .map(|i| nearest + (f64::from(i) + 0.5) * step);
            let light = circles.map(|radius| {
                let cos =
                    (radius * radius + offset * offset - pinhole * pinhole) / (2.0 * radius * offset + 1e-9);
                let inside = cos.clamp(-1.0, 1.0).acos() / PI;
                inside * radius * self.at(emission, radius)
            });
            light.sum::<f64>()
        };
        spot.iter().enumerate().map(|(index, spot)| spot * passed(self.step * index as f64)).collect()
    }
}
