//! PSFs given by a formula.

use std::str::FromStr;

use super::Psf;
use crate::error::ensure;
use crate::{Error, Result};

/// A PSF's shape, with lengths in pixels. It parses from text such as `motion:15,30`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant documents its fields")]
pub enum PsfShape {
    /// A Gaussian with this standard deviation.
    Gaussian { sigma: f64 },
    /// An even disk, as from a lens out of focus.
    Disk { radius: f64 },
    /// An even square.
    Box { size: f64 },
    /// A straight line, at an angle anticlockwise from the horizontal.
    Motion { length: f64, degrees: f64 },
    /// A star seen through the atmosphere; a lower `beta` has wider wings.
    Moffat { fwhm: f64, beta: f64 },
    /// A round aperture's diffraction pattern, whose first dark ring has this radius.
    Airy { radius: f64 },
}

impl PsfShape {
    /// The forms that parse.
    pub const FORMS: &str =
        "gaussian:SIGMA, disk:RADIUS, box:SIZE, motion:LENGTH,DEGREES, moffat:FWHM,BETA or airy:RADIUS";

    /// Draws the shape on the least odd square that holds it. Smooth shapes are sampled at the
    /// pixels' centres; hard-edged ones cover each pixel by its share.
    ///
    /// # Errors
    ///
    /// Fails if a number is out of range, or the square would be over [`Psf::MAX_SIDE`].
    pub fn to_psf(self) -> Result<Psf> {
        let (length, reach) = match self {
            Self::Gaussian { sigma } => (sigma, 4.0 * sigma),
            Self::Disk { radius } => (radius, radius - 0.5),
            Self::Box { size } => (size, size / 2.0 - 0.5),
            Self::Motion { length, degrees } => {
                ensure!(degrees.is_finite(), "a motion's angle must be a number of degrees, not {degrees}");
                (length, length / 2.0 + 0.5)
            }
            Self::Moffat { fwhm, beta } => {
                ensure!(
                    beta > 1.0 && beta <= 1e3,
                    "a Moffat's beta must be above 1 and at most 1000, not {beta}; stars have about 3"
                );
                // Out to a ten-thousandth of the peak.
                (fwhm, (moffat_core(fwhm, beta) * (1e4f64.powf(1.0 / beta) - 1.0).sqrt()).min(8.0 * fwhm))
            }
            Self::Airy { radius } => (radius, 6.0 * radius),
        };
        ensure!(length >= 0.01, "a PSF's size must be at least 0.01 pixels, not {length}");
        let (reach, most) = (reach.ceil().max(0.0), Psf::MAX_SIDE);
        let side = 2.0 * reach + 1.0;
        ensure!(
            side <= f64::from(most),
            "that PSF would be {side} pixels wide, over the limit of {most}; scale the image down"
        );
        let side = side as u32;
        let taps = (0..side * side)
            .map(|i| self.at(f64::from(i % side) - reach, reach - f64::from(i / side)) as f32);
        Psf::from_taps(side, side, &Vec::from_iter(taps))
    }

    /// The unscaled tap at `x` to the right of the origin and `y` above it.
    fn at(self, x: f64, y: f64) -> f64 {
        let r = x.hypot(y);
        // How much of the pixel at `centre` lies within `half` of 0.
        let cover = |centre: f64, half: f64| ((centre + 0.5).min(half) - (centre - 0.5).max(-half)).max(0.0);
        match self {
            Self::Gaussian { sigma } => (-0.5 * (r / sigma).powi(2)).exp(),
            Self::Disk { radius } => {
                let chord = |x: f64| cover(y, (radius * radius - x * x).max(0.0).sqrt());
                (-16..=16).map(|slice| chord(x + f64::from(slice) / 33.0)).sum()
            }
            Self::Box { size } => cover(x, size / 2.0) * cover(y, size / 2.0),
            Self::Motion { length, degrees } => {
                let (sin, cos) = degrees.to_radians().sin_cos();
                let share = cover(x * cos + y * sin, length / 2.0) * cover(y * cos - x * sin, 0.5);
                // The sine of 180° is not quite 0.
                if share < 1e-9 { 0.0 } else { share }
            }
            Self::Moffat { fwhm, beta } => (1.0 + (r / moffat_core(fwhm, beta)).powi(2)).powf(-beta),
            Self::Airy { radius } => {
                const FIRST_ZERO: f64 = 3.831_705_970_207_512;
                let phase = FIRST_ZERO * r / radius;
                if r == 0.0 { 1.0 } else { (2.0 * libm::j1(phase) / phase).powi(2) }
            }
        }
    }
}

fn moffat_core(fwhm: f64, beta: f64) -> f64 {
    fwhm / 2.0 / (2f64.powf(1.0 / beta) - 1.0).sqrt()
}

impl std::fmt::Display for PsfShape {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Gaussian { sigma } => write!(f, "gaussian:{sigma}"),
            Self::Disk { radius } => write!(f, "disk:{radius}"),
            Self::Box { size } => write!(f, "box:{size}"),
            Self::Motion { length, degrees } => write!(f, "motion:{length},{degrees}"),
            Self::Moffat { fwhm, beta } => write!(f, "moffat:{fwhm},{beta}"),
            Self::Airy { radius } => write!(f, "airy:{radius}"),
        }
    }
}

impl serde::Serialize for PsfShape {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl FromStr for PsfShape {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, numbers) = text.split_once(':').unwrap_or((text, ""));
        let numbers: Result<Vec<f64>, _> = numbers.split(',').map(|number| number.trim().parse()).collect();
        Ok(match (name.trim().to_lowercase().as_str(), numbers.as_deref()) {
            ("gaussian", Ok(&[sigma])) => Self::Gaussian { sigma },
            ("disk" | "defocus", Ok(&[radius])) => Self::Disk { radius },
            ("box", Ok(&[size])) => Self::Box { size },
            ("motion", Ok(&[length, degrees])) => Self::Motion { length, degrees },
            ("moffat", Ok(&[fwhm, beta])) => Self::Moffat { fwhm, beta },
            ("airy", Ok(&[radius])) => Self::Airy { radius },
            _ => {
                return Err(Error::Input(format!(
                    "{text:?} is not a PSF shape; write {}, with a point for decimals",
                    Self::FORMS
                )));
            }
        })
    }
}
