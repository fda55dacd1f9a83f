//! What is known of a whole image on the host, without its being there.

use super::patches::Patches;
use crate::error::{Result, ensure};
use crate::image::statistics::{Extremes, Spread};
use crate::image::{Encoding, Image, Size, all_finite};
use crate::pipeline::options::{Light, Options, White};
use crate::psf::Psf;

pub struct Overview {
    pub size: Size,
    pub encoding: Encoding,
    /// These two are of each channel.
    pub extremes: Vec<Extremes>,
    pub spreads: Vec<Spread>,
    /// Patches from all over it, side by side, with NaN where nothing was seen.
    pub mosaic: Image,
    pub patches: Patches,
    pub has_padding: bool,
}

impl Overview {
    /// Of an image that is no larger than a mosaic.
    pub fn of(image: Image) -> Self {
        Self {
            size: image.size(),
            encoding: image.encoding,
            extremes: Extremes::of_channels(&image),
            spreads: Spread::of_channels(&image),
            patches: Patches::of(image.size()),
            mosaic: image,
            has_padding: false,
        }
    }

    pub fn channel(&self, index: u32) -> Self {
        Self {
            size: Size { channels: 1, ..self.size },
            extremes: vec![self.extremes[index as usize]],
            spreads: vec![self.spreads[index as usize]],
            mosaic: self.mosaic.channel(index),
            patches: Patches { channels: 1, ..self.patches.clone() },
            ..*self
        }
    }

    /// The least and the greatest sample.
    pub fn span(&self) -> (f32, f32) {
        Extremes::of_all(&self.extremes).span()
    }

    /// The header's value of no light, if it fits the data.
    pub fn black(&self) -> Option<f32> {
        self.encoding.black.filter(|&black| black < self.span().1)
    }

    pub fn white(&self, options: &Options) -> Option<f32> {
        match options.white {
            White::Auto => Extremes::of_all(&self.extremes).white(&self.encoding),
            White::None => None,
            White::Level(level) => Some(level),
        }
    }

    pub fn is_clipped(&self, options: &Options) -> bool {
        self.white(options).is_some_and(|white| self.span().1 > 0.96 * white)
    }

    pub fn has_holes(&self) -> bool {
        !all_finite(self.mosaic.samples())
    }

    pub fn is_of_one_colour(&self) -> bool {
        self.spreads.iter().all(|spread| spread.variance() == 0.0)
    }

    /// Any PSF will do for an image of one colour, which comes back as it is.
    pub fn ensure_fits(&self, psf: &Psf) -> Result<()> {
        let Size { width, height, .. } = self.size;
        ensure!(
            psf.width() <= width || psf.height() <= height || self.is_of_one_colour(),
            "the PSF ({}x{}) is larger than the image ({width}x{height}), which leaves too little to restore from; \
             check that the two are not swapped, or crop the PSF",
            psf.width(),
            psf.height()
        );
        Ok(())
    }

    pub fn recognise_photo(&mut self, options: &Options) {
        // By that option floats are linear.
        if options.light != Light::Linear {
            self.encoding = self.encoding.by_levels(&self.mosaic, self.span());
        }
    }
}
