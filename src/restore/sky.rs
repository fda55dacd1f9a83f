//! Linear pictures of points on a ground, such as stars or beads. There, whatever falls below the
//! ground beside a point is a ring, not the scene.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Options;
use super::digest::Digest;
use crate::image::PIECE;
use crate::plane::{Plane, quantile};
use crate::{Image, Psf, PsfShape, Result};

/// The skewness of fine detail from which a picture counts as such. A photo's is about 0.
const LEAST_SKEW: f64 = 2.0;
/// A point stands this many deviations of the noise above the ground.
const POINT_HEIGHT: f32 = 16.0;
/// Light that a result leaves unexplained by this many deviations is not noise.
const LOST_HEIGHT: f32 = 4.5;

/// The count, and the sums of the squares and cubes, of samples less their surroundings.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Skew([f64; 3]);

impl Skew {
    pub fn of(image: &Image, psf: &Psf) -> Self {
        let (samples, size) = (image.samples(), image.size());
        let across = (2.0 * width(psf) + 2.0) as usize * size.channels as usize;
        let down = across * size.width as usize;
        let detail = |i: usize| {
            let around = samples[i - down] + samples[i + down] + samples[i - across] + samples[i + across];
            f64::from(samples[i] - around / 4.0)
        };
        let add =
            |[count, squares, cubes]: [f64; 3], d: f64| [count + 1.0, squares + d * d, cubes + d * d * d];
        let end = samples.len().saturating_sub(down);
        let of_piece = |start: usize| {
            let details = (start..end.min(start + PIECE)).map(detail);
            Self(details.filter(|detail| detail.is_finite()).fold([0.0; 3], add))
        };
        let pieces: Vec<_> = (down..end).into_par_iter().step_by(PIECE).map(of_piece).collect();
        pieces.into_iter().fold(Self::default(), Self::merged)
    }

    pub fn merged(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] + other.0[index]))
    }
}

/// The FWHM of a Gaussian as concentrated as the PSF.
fn width(psf: &Psf) -> f32 {
    0.664 / psf.taps().iter().map(|tap| tap * tap).sum::<f32>().sqrt()
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sky {
    width: f32,
}

impl Sky {
    pub fn find(digest: &Digest, psf: &Psf, options: &Options) -> Option<Self> {
        let Skew([count, squares, cubes]) = digest.skew;
        let is_sky = cubes / count > LEAST_SKEW * (squares / count).powf(1.5);
        (is_sky && !options.single_layer).then(|| Self { width: width(psf) })
    }

    /// One channel, halved until points are a few pixels wide, and its step in pixels.
    fn reduced(&self, image: &Image, channel: usize) -> (Plane, f32) {
        let size = image.size();
        let values = image.samples()[channel..].iter().step_by(size.channels as usize).copied().collect();
        let (mut small, mut step) =
            (Plane { height: size.height as i32, width: size.width as i32, values }, 1.0);
        while self.width / step > 3.0 && small.height.min(small.width) >= 4 {
            (small, step) = (small.halved(), 2.0 * step);
        }
        (small, step)
    }

    /// A network takes a point that is narrower than the PSF for a faulty pixel, and erases it. This
    /// puts such points back as they were observed.
    pub fn return_lost_points(&self, result: &mut Image, reblurred: &Image, observed: &Image) {
        let (size, channels) = (observed.size(), observed.size().channels as usize);
        for channel in 0..channels {
            let [(seen, step), (explained, _)] =
                [observed, reblurred].map(|image| self.reduced(image, channel));
            let (missing, reach) =
                (seen.zip(&explained, |a, b| a - b).blurred(0.7), (self.width / step).ceil() as i32);
            let deviation = quantile(missing.values.iter().step_by(7).map(|value| value.abs()), 0.68);
            // Round a point that was kept, what is missing is the PSF's error.
            let kept = explained.dilated(reach).zip(&explained.eroded(reach), |top, ground| top - ground);
            let lost =
                missing.zip(&kept, |missing, kept| f32::from(missing > kept.max(LOST_HEIGHT * deviation)));
            let shares = lost.dilated(1).blurred(0.7).enlarged([size.height as i32, size.width as i32], step);
            for (index, share) in (channel..).step_by(channels).zip(shares.values) {
                result.samples_mut()[index] +=
                    share * (observed.samples()[index] - reblurred.samples()[index]);
            }
        }
    }

    /// Raises the result to the ground wherever a point is near.
    pub fn fill_rings(&self, result: &mut Image, observed: &Image) {
        let (size, channels) = (observed.size(), observed.size().channels as usize);
        for channel in 0..channels {
            let (small, step) = self.reduced(observed, channel);
            let (reach, noise) = ((1.5 * self.width / step).ceil() as i32, small.noise());
            let smooth = small.blurred(0.7);
            let ground = smooth.eroded(reach).blurred(reach as f32 / 2.0);
            let floor = ground.zip(&smooth.dilated(reach + 1), |ground, top| {
                ground - (POINT_HEIGHT * noise - (top - ground)).max(0.0)
            });
            let floor = floor.enlarged([size.height as i32, size.width as i32], step);
            let samples = result.samples_mut()[channel..].iter_mut().step_by(channels);
            samples.zip(floor.values).for_each(|(sample, floor)| *sample = sample.max(floor));
        }
    }

    /// What to blur the result by if the PSF is rough. Points any narrower would show its errors.
    pub fn resolution(&self) -> Result<Psf> {
        PsfShape::Gaussian { sigma: f64::from(0.4 * self.width).clamp(1.2, 12.0) / 2.355 }.to_psf()
    }
}
