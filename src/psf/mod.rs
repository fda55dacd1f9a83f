//! Point spread functions.

mod shapes;

pub use shapes::PsfShape;

use crate::error::ensure;
use crate::{Image, Result};

/// The picture of a point source, scaled to sum to 1 so that blurring keeps the total flux.
///
/// Its origin is at `(width / 2, height / 2)`, rounded down.
#[derive(Clone, Debug, PartialEq)]
pub struct Psf {
    width: u32,
    height: u32,
    taps: Vec<f32>,
    /// It is an estimate or a drawing rather than a measurement.
    pub rough: bool,
}

impl Psf {
    /// The greatest width and height.
    pub const MAX_SIDE: u32 = 511;

    /// Builds a PSF from rows of taps, from the top. Do not flip them.
    ///
    /// # Errors
    ///
    /// Fails if the size is empty, over [`Self::MAX_SIDE`] or not that of the taps, if a tap is
    /// not finite, or if the sum is not positive.
    pub fn from_taps(width: u32, height: u32, taps: &[f32]) -> Result<Self> {
        let most = Self::MAX_SIDE;
        ensure!(width > 0 && height > 0, "the PSF is empty; it must be the picture of a point of light");
        ensure!(
            width <= most && height <= most,
            "the PSF is {width}x{height}, over the limit of {most}x{most}; crop it round its centre"
        );
        ensure!(
            taps.len() == (width * height) as usize,
            "a {width}x{height} PSF cannot have {} taps",
            taps.len()
        );
        ensure!(taps.iter().all(|tap| tap.is_finite()), "the PSF has NaN or infinite taps; set them to 0");
        ensure!(
            taps.iter().any(|&tap| tap != 0.0),
            "the PSF is all zeros; it must be the picture of a point of light"
        );
        let total = |part: fn(f32) -> f32| taps.iter().map(|&tap| f64::from(part(tap))).sum::<f64>();
        let sum = total(|tap| tap);
        ensure!(
            sum > 1e-3 * total(f32::abs),
            "the PSF's {width}x{height} taps sum to {sum:.3}, but the sum must be clearly positive; if you subtracted a background, subtract less"
        );
        Ok(Self {
            width,
            height,
            taps: taps.iter().map(|&tap| (f64::from(tap) / sum) as f32).collect(),
            rough: false,
        })
    }

    /// Builds a PSF from the mean of an image's channels. That of a processed image is rough.
    ///
    /// # Errors
    ///
    /// As for [`Self::from_taps`].
    pub fn from_image(image: &Image) -> Result<Self> {
        let size = image.size();
        let taps =
            Vec::from_iter(image.samples().chunks(size.channels as usize).map(|pixel| pixel.iter().sum()));
        Ok(Self { rough: image.encoding.processed, ..Self::from_taps(size.width, size.height, &taps)? })
    }

    /// In pixels.
    pub fn width(&self) -> u32 {
        self.width
    }

    /// In pixels.
    pub fn height(&self) -> u32 {
        self.height
    }

    /// The greater of the two.
    pub fn side(&self) -> u32 {
        self.width.max(self.height)
    }

    /// Rows of taps, from the top.
    pub fn taps(&self) -> &[f32] {
        &self.taps
    }

    /// The taps in a square of this side, with the same origin.
    pub(crate) fn centred(&self, side: u32) -> Vec<f32> {
        let mut square = vec![0.0; (side * side) as usize];
        let corner = (side / 2 - self.height / 2) * side + side / 2 - self.width / 2;
        for (row, taps) in
            square[corner as usize..].chunks_mut(side as usize).zip(self.taps.chunks(self.width as usize))
        {
            row[..taps.len()].copy_from_slice(taps);
        }
        square
    }
}
