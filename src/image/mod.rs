//! Images in host memory.

mod levels;
mod mask;
pub mod plane;
mod region;
#[doc(hidden)]
pub mod srgb;
#[doc(hidden)]
pub mod statistics;
mod volume;

use std::borrow::Cow;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use self::region::Region;
#[cfg(feature = "io")]
pub(crate) use self::volume::Store;
pub use self::volume::{Extent, Volume};
use crate::error::{Result, ensure};

/// Host work on samples is shared out among threads in pieces of about this many. The pieces do not
/// depend on the machine, so neither do sums over them.
pub(crate) const PIECE: usize = 1 << 16;

pub(crate) fn all_finite(samples: &[f32]) -> bool {
    // With no early exit, a piece is checked a vector at a time.
    samples.par_chunks(PIECE).all(|piece| piece.iter().fold(true, |all, sample| all & sample.is_finite()))
}

/// The rows of this length in some values, numbered, for threads to fill.
pub(crate) fn shared_rows<T: Send>(
    values: &mut [T],
    len: usize,
) -> impl IndexedParallelIterator<Item = (usize, &mut [T])> {
    values.par_chunks_mut(len.max(1)).enumerate().with_min_len(PIECE.div_ceil(len.max(1)))
}

/// The dimensions of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    /// In pixels.
    pub width: u32,
    /// In pixels.
    pub height: u32,
    /// Three are taken as RGB, unless the [`Encoding`] says otherwise. Any other number are restored one
    /// by one as grey, each with its own settings.
    pub channels: u32,
}

impl Size {
    /// The most samples (width × height × channels) that an image may have.
    /// It is less where addresses have 32 bits, as in a browser.
    pub const MAX_SAMPLES: u64 = if usize::BITS > 32 { 1 << 30 } else { 3 << 26 };

    /// The number of samples.
    ///
    /// # Errors
    ///
    /// Fails if there are none, or more than [`Self::MAX_SAMPLES`].
    pub fn samples(self) -> Result<usize> {
        let samples = u128::from(self.width) * u128::from(self.height) * u128::from(self.channels);
        ensure!(samples > 0, "an image of {self} is empty");
        let most = Self::MAX_SAMPLES;
        ensure!(
            samples <= most.into(),
            "an image of {self} is over the limit of {most} samples; cut it into parts"
        );
        Ok(samples as usize)
    }
}

impl std::fmt::Display for Size {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}x{}x{}", self.width, self.height, self.channels)
    }
}

/// What is known of where an image's values came from. The automatic settings start from it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Encoding {
    /// The value of white, if the format has one: 255 for 8 bits.
    pub full_scale: Option<f32>,
    /// The values were rounded to whole numbers.
    pub rounded: bool,
    /// They have been through a camera's processing: tone curve, denoising, sharpening.
    pub processed: bool,
    /// They have also been through lossy compression.
    pub compressed: bool,
    /// They were interpolated from a colour mosaic, which smooths their finest noise.
    pub demosaiced: bool,
    /// The channels are planes that have nothing to do with each other, and not colours. Each is
    /// restored by itself, with its own settings.
    pub independent: bool,
    /// A header's photons per unit. This and the next two are used only if they fit the data.
    pub gain: Option<f32>,
    /// A header's read noise.
    pub read_noise: Option<f32>,
    /// A header's clipping level.
    pub saturation: Option<f32>,
    /// A header's value of no light.
    pub black: Option<f32>,
}

impl Encoding {
    /// An 8-bit photo, with values from 0 to 255.
    pub const PHOTO: Self = Self {
        full_scale: Some(255.0),
        rounded: true,
        processed: true,
        compressed: false,
        demosaiced: false,
        independent: false,
        gain: None,
        read_noise: None,
        saturation: None,
        black: None,
    };

    /// A camera's RAW file is given sRGB's curve when it is read.
    pub(crate) fn has_known_curve(&self) -> bool {
        self.demosaiced && self.processed
    }
}

/// Samples in any units: rows from the top, with each pixel's channels together.
#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    size: Size,
    samples: Vec<f32>,
    /// By default nothing is known, as for a float file.
    pub encoding: Encoding,
}

impl Image {
    /// # Errors
    ///
    /// Fails if the size is empty or over the limit, or does not match the samples.
    pub fn new(size: Size, samples: Vec<f32>) -> Result<Self> {
        let (wanted, given) = (size.samples()?, samples.len());
        ensure!(wanted == given, "an image of {size} needs {wanted} samples, but {given} were given");
        Ok(Self { size, samples, encoding: Encoding::default() })
    }

    /// The same image, known to have this encoding.
    #[must_use]
    pub fn with_encoding(self, encoding: Encoding) -> Self {
        Self { encoding, ..self }
    }

    /// Its dimensions.
    pub fn size(&self) -> Size {
        self.size
    }

    /// Its samples.
    pub fn samples(&self) -> &[f32] {
        &self.samples
    }

    /// Its samples, without a copy.
    pub fn into_samples(self) -> Vec<f32> {
        self.samples
    }

    /// Its samples, to change.
    pub fn samples_mut(&mut self) -> &mut [f32] {
        &mut self.samples
    }

    /// The part of this width and height whose top left pixel is at `(left, top)`.
    ///
    /// # Errors
    ///
    /// Fails if that part is not all inside the image.
    pub fn crop(&self, left: u32, top: u32, width: u32, height: u32) -> Result<Self> {
        Region { left, top, width, height }.ensure_inside(self.size)?;
        let channels = self.size.channels as usize;
        let rows = self.rows().skip(top as usize).take(height as usize);
        let parts =
            Vec::from_iter(rows.map(|row| &row[left as usize * channels..][..width as usize * channels]));
        Ok(Self::new(Size { width, height, ..self.size }, parts.concat())?.with_encoding(self.encoding))
    }

    /// The same for a region, with no copy if that is the whole.
    pub(crate) fn part(&self, region: Region) -> Result<Cow<'_, Self>> {
        if region == self.size.into() {
            return Ok(Cow::Borrowed(self));
        }
        self.crop(region.left, region.top, region.width, region.height).map(Cow::Owned)
    }

    /// Fills rows of this length with what lies from a column and a row on, going round the edges.
    pub(crate) fn copy_wrapped(&self, [left, top]: [i64; 2], rows: &mut [f32], row_len: usize) {
        let first = left.rem_euclid(self.size.width.into()) as usize * self.size.channels as usize;
        shared_rows(rows, row_len).for_each(|(index, row)| {
            let y = (top + index as i64).rem_euclid(self.size.height.into());
            let source = self.rows().nth(y as usize).expect("it is inside");
            let (head, rest) = row.split_at_mut(row_len.min(source.len() - first));
            head.copy_from_slice(&source[first..][..head.len()]);
            rest.chunks_mut(source.len()).for_each(|run| run.copy_from_slice(&source[..run.len()]));
        });
    }

    /// The image itself if `count` is 1, and otherwise its channels one by one.
    pub(crate) fn split(&self, count: u32) -> impl Iterator<Item = Cow<'_, Self>> {
        (0..count)
            .map(move |index| if count == 1 { Cow::Borrowed(self) } else { Cow::Owned(self.channel(index)) })
    }

    /// The channels of images of one width and height, in one image.
    pub(crate) fn join(mut parts: Vec<Self>) -> Self {
        if parts.len() == 1 {
            return parts.remove(0);
        }
        let size = Size { channels: parts.iter().map(|part| part.size.channels).sum(), ..parts[0].size };
        let pixels = 0..size.width as usize * size.height as usize;
        let samples = pixels.flat_map(|index| parts.iter().flat_map(move |part| part.pixel(index)));
        Self { size, samples: samples.copied().collect(), encoding: parts[0].encoding }
    }

    pub(crate) fn pixel(&self, index: usize) -> &[f32] {
        let channels = self.size.channels as usize;
        &self.samples[index * channels..][..channels]
    }

    /// One of its channels, as a grey image.
    pub(crate) fn channel(&self, index: u32) -> Self {
        let samples = self.samples[index as usize..].iter().step_by(self.size.channels as usize);
        let size = Size { channels: 1, ..self.size };
        Self { size, samples: samples.copied().collect(), encoding: self.encoding }
    }

    /// Enough of its finite samples for a quantile, from all over it.
    #[doc(hidden)]
    pub fn some_samples(&self) -> impl Iterator<Item = f32> + Clone {
        const ENOUGH: usize = 100_000;
        // One more than a multiple of 12, the stride visits up to four channels evenly.
        let stride = self.samples.len() / ENOUGH / 12 * 12 + 1;
        self.samples.iter().step_by(stride).copied().filter(|sample| sample.is_finite())
    }

    pub(crate) fn quantile(&self, share: f32) -> f32 {
        statistics::quantile(self.some_samples(), share)
    }

    /// Whether the finite samples of each channel are all the same. No PSF changes such an image.
    pub fn is_of_one_colour(&self) -> bool {
        let channels = self.size.channels as usize;
        (0..channels).all(|channel| {
            let mut finite = self.samples[channel..].iter().step_by(channels).filter(|v| v.is_finite());
            let first = finite.next();
            finite.all(|sample| Some(sample) == first)
        })
    }

    /// Its rows, from the top.
    pub fn rows(&self) -> std::slice::Chunks<'_, f32> {
        self.samples.chunks(self.size.width as usize * self.size.channels as usize)
    }
}
