//! What every method starts from.

use super::tone::ToneCurve;
use super::{Blur, Mixture, Operator};
use crate::graph::{Shape, Spectrum, Tensor};

/// A batch of blurred images on a periodic canvas, in units where white is about 1. In a
/// volume, the channels of `y`, `seen` and `psf` are its slices.
///
/// Canvas pixels outside the camera's frame are unseen: the solvers estimate them but no
/// measurement constrains them, which is what keeps real borders free of ringing.
#[derive(Clone, Copy)]
pub struct Observation<'g> {
    /// Outside the frame, the nearest frame pixel.
    pub y: Tensor<'g>,
    /// One channel: 1 inside the frame, else 0.
    pub seen: Tensor<'g>,
    /// One channel that sums to 1.
    pub psf: Tensor<'g>,
    /// If the PSF varies. `psf` is then its mean over the whole frame.
    pub mixture: Option<Mixture<'g>>,
    /// Only in a volume: what a difference between slices counts for, beside one between pixels.
    pub slice_weight: Option<Tensor<'g>>,
    /// The noise's variance is `shot * intensity + read²`.
    pub shot: Tensor<'g>,
    pub read: Tensor<'g>,
    /// One over the level at which the sensor clips; 0 if it does not.
    pub inverse_white: Tensor<'g>,
    /// 1 if the PSF is an estimate or the image was processed, else 0.
    pub rough: Tensor<'g>,
    /// The curve from `y` to the light that was blurred, if they may differ. Only `unified` follows it.
    pub tone: Option<ToneCurve<'g>>,
    /// Divides the noise level, however a method comes by it.
    pub strength: Tensor<'g>,
    /// The whole image's, of which this may be a tile. In training they are each crop's own.
    pub moments: Option<Moments<'g>>,
}

#[derive(Clone, Copy)]
pub struct Moments<'g> {
    /// Of each channel.
    pub mean: Tensor<'g>,
    /// About those means, averaged over the channels.
    pub variance: Tensor<'g>,
}

impl<'g> Observation<'g> {
    pub fn canvas(&self) -> [u32; 2] {
        [self.y.shape().height, self.y.shape().width]
    }

    /// The shape of a number for each image.
    pub fn per_image(&self) -> Shape {
        Shape { batch: self.y.shape().batch, ..Shape::SCALAR }
    }

    pub fn blur(&self) -> Blur<'g> {
        Blur::new(self.filter_of(self.psf), self.mixture)
    }

    pub fn is_volume(&self) -> bool {
        self.slice_weight.is_some()
    }

    /// The filter with these taps, on the canvas.
    pub fn filter_of(&self, taps: Tensor<'g>) -> Spectrum<'g> {
        let [_, depth, height, width] = self.y.shape().axes();
        if self.is_volume() {
            Spectrum::of_volume(taps, [depth, height, width])
        } else {
            Spectrum::of(taps, [height, width])
        }
    }

    /// A scene with just the light that was recorded of it: each point keeps the share that reached
    /// the frame, and what came from beyond the frame stays where it fell.
    ///
    /// A widefield PSF has as much light in every slice, however far from focus, so its sum is
    /// only a matter of where it was cut. This keeps the flux and an even level, wherever that was.
    pub fn as_recorded(&self, scene: Tensor<'g>) -> Tensor<'g> {
        let blur = self.blur();
        scene * blur.adjoint().filter(self.seen) + blur.filter(scene * (1.0 - self.seen))
    }

    /// What the camera would store of this scene. It is the light that blurs, not the stored values.
    pub fn reblurred(&self, blur: impl Operator<'g>, x: Tensor<'g>) -> Tensor<'g> {
        match self.tone {
            Some(tone) => tone.to_stored(blur.apply(tone.to_light(x))),
            None => blur.apply(x),
        }
    }

    /// The PSF's sum of squares: one over the number of pixels that it spreads a point over.
    pub fn concentration(&self) -> Tensor<'g> {
        self.psf.square().sum()
    }

    /// The mean of each channel over the frame.
    pub fn frame_mean(&self, x: Tensor<'g>) -> Tensor<'g> {
        (x * self.seen).sum_planes() / self.seen.sum()
    }

    /// The mean of all channels over the frame.
    pub fn overall_mean(&self, x: Tensor<'g>) -> Tensor<'g> {
        let colours = x.shape().channels / self.seen.shape().channels;
        (x * self.seen).sum() / (self.seen.sum() * colours as f32)
    }

    /// The noise's variance at this intensity, as the strength would have it.
    pub fn variance_at(&self, intensity: Tensor<'g>) -> Tensor<'g> {
        let gentleness = 1.0 / self.strength.square();
        self.shot * gentleness * intensity.relu() + self.read.square() * gentleness
    }

    /// How surely each sample is clipped, from 0 to 1.
    pub fn clipped(&self) -> Tensor<'g> {
        ((self.y * self.inverse_white - 0.96) / 0.02).clamp(0.0, 1.0)
    }

    /// `y` less an estimate of it. A clipped sample only says that the scene is at least that
    /// bright, so there a brighter estimate is no error.
    pub fn residual(&self, reblurred: Tensor<'g>) -> Tensor<'g> {
        let r = self.y - reblurred;
        r - self.clipped() * r.min(0.0)
    }
}
