//! Pictures that say which pixels count.

use std::borrow::Cow;

use super::{Image, Size};
use crate::error::{Result, ensure};

impl Image {
    /// This picture as a mask: one channel that is 0 where it is black, and 1 where it is white.
    pub fn to_mask(&self) -> Self {
        // An array of zeros and ones has its white at 1, whatever its type.
        let is_binary = self.samples.iter().all(|&sample| sample == 0.0 || sample == 1.0);
        let white = self.encoding.full_scale.filter(|_| !is_binary).unwrap_or(1.0);
        let share = |pixel: &[f32]| (pixel.iter().copied().fold(0.0, f32::max) / white).min(1.0);
        let samples = self.samples.chunks(self.size.channels as usize).map(share).collect();
        Self { size: Size { channels: 1, ..self.size }, samples, encoding: Default::default() }
    }

    /// The image with NaN wherever a mask is above 0, which makes those pixels no data.
    ///
    /// # Errors
    ///
    /// Fails if the mask has another width or height, or more than one channel.
    pub fn ignoring(&self, mask: Option<&Self>) -> Result<Cow<'_, Self>> {
        let Some(mask) = mask else { return Ok(Cow::Borrowed(self)) };
        self.ensure_fits_mask(mask)?;
        let mut image = self.clone();
        for (pixel, &share) in image.samples.chunks_mut(self.size.channels as usize).zip(&mask.samples) {
            if share > 0.0 {
                pixel.fill(f32::NAN);
            }
        }
        Ok(Cow::Owned(image))
    }

    pub(crate) fn ensure_fits_mask(&self, mask: &Self) -> Result<()> {
        let Size { width, height, channels } = mask.size;
        ensure!(
            [width, height] == [self.size.width, self.size.height],
            "the mask is {width}x{height}, but the image is {}x{}",
            self.size.width,
            self.size.height
        );
        ensure!(channels == 1, "a mask has one channel, not {channels}");
        Ok(())
    }
}
