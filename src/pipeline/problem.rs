//! What is to be restored.

use std::borrow::Cow;

use rayon::prelude::*;

use crate::error::{Result, ensure};
use crate::image::{Image, Region, all_finite, shared_rows};
use crate::psf::Psf;

/// An image, its blur, and which of its pixels count. What is known of the sensor is in the image's
/// [`Encoding`](crate::Encoding), and in the options.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Problem<'a> {
    /// NaN and infinite samples are no data.
    pub image: &'a Image,
    /// One for all channels, or one for each.
    pub psf: &'a Psf,
    /// One channel that says where to restore: fully at 1, and not at all at 0.
    pub mask: Option<&'a Image>,
    /// One channel that is above 0 where a pixel is no data. Those stay as they are.
    pub ignore: Option<&'a Image>,
}

impl<'a> Problem<'a> {
    /// With every pixel to be restored.
    pub fn new(image: &'a Image, psf: &'a Psf) -> Self {
        Self { image, psf, mask: None, ignore: None }
    }

    /// The same with this [`Self::mask`].
    #[must_use]
    pub fn masked(self, mask: Option<&'a Image>) -> Self {
        Self { mask, ..self }
    }

    /// The same with these pixels to [`Self::ignore`].
    #[must_use]
    pub fn ignoring(self, ignore: Option<&'a Image>) -> Self {
        Self { ignore, ..self }
    }

    /// In how many parts the channels go through. Those that have their own PSFs, or are not colours,
    /// go one by one as grey.
    pub(super) fn planes(self) -> u32 {
        let channels = self.image.size().channels;
        if self.image.encoding.independent { channels } else { planes(channels, self.psf.channels()) }
    }

    /// Those parts, each with its PSF.
    pub(super) fn split(self, count: u32) -> impl Iterator<Item = (Cow<'a, Image>, Psf)> {
        self.image.split(count).zip(self.psf.for_each_channel())
    }

    pub(super) fn validate(self) -> Result<()> {
        self.psf.ensure_flat()?;
        ensure_psf_suits(self.psf.channels(), self.image.size().channels)?;
        self.mask.iter().chain(&self.ignore).try_for_each(|mask| self.image.ensure_fits_mask(mask))
    }

    /// Gives a region's result the image's own values where they are no data, and as far as they are masked.
    pub(super) fn protect(self, result: &mut Image, region: Region) -> Result<()> {
        let original = self.image.part(region)?;
        if self.mask.is_none() && self.ignore.is_none() && all_finite(original.samples()) {
            return Ok(());
        }
        let mask = self.mask.map(|mask| mask.part(region)).transpose()?;
        let ignore = self.ignore.map(|ignore| ignore.part(region)).transpose()?;
        let channels = original.size().channels as usize;
        shared_rows(result.samples_mut(), channels).for_each(|(index, pixel)| {
            let is_ignored = ignore.as_ref().is_some_and(|ignore| ignore.samples()[index] > 0.0);
            let share = mask.as_ref().map_or(1.0, |mask| mask.samples()[index].min(1.0));
            for (sample, &original) in pixel.iter_mut().zip(original.pixel(index)) {
                let is_restored = original.is_finite() && !is_ignored && share > 0.0;
                *sample = if is_restored { share * *sample + (1.0 - share) * original } else { original };
            }
        });
        Ok(())
    }
}

/// As [`Problem::planes`], where three channels are colours.
pub(super) fn planes(channels: u32, psfs: u32) -> u32 {
    if channels == 3 { psfs } else { channels }
}

pub(super) fn ensure_psf_suits(psfs: u32, channels: u32) -> Result<()> {
    ensure!(
        psfs == 1 || psfs == channels,
        "the PSF has {psfs} different channels, but the image has {channels}; give one PSF, or one for each"
    );
    Ok(())
}
