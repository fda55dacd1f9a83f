//! What is known of a whole image on the host, without its being there.

use crate::error::{Result, ensure};
use crate::image::plane::Plane;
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

    /// The deviation of the noise from pixel to pixel, roughly.
    pub fn grain(&self) -> f32 {
        let channels = 0..self.mosaic.size().channels;
        channels.map(|channel| Plane::of_channel(&self.mosaic, channel).noise()).fold(0.0, f32::max)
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

    /// An 8-bit picture is still one in floats or in 16 bits, where it shows by its 256 even levels.
    pub fn recognise_photo(&mut self, options: &Options) {
        /// A chart of a few round values would fit those levels by chance.
        const LEAST_LEVELS: usize = 16;
        let (least, most) = self.span();
        // By that option floats are linear, and a header with a gain is an instrument's.
        if self.encoding.processed
            || options.light == Light::Linear
            || self.encoding.gain.is_some()
            || least < 0.0
        {
            return;
        }
        let white = match self.encoding.full_scale {
            Some(white @ 65535.0) => white,
            None if most <= 1.0 => 1.0,
            None if most >= 128.0 => 255.0,
            _ => return,
        };
        let mut is_used = [false; 256];
        for level in self.mosaic.some_samples().chain([most]).map(|sample| 255.0 * sample / white) {
            match is_used.get_mut(level.round() as usize) {
                Some(is_used) if (level - level.round()).abs() < 1e-3 => *is_used = true,
                _ => return,
            }
        }
        // Counts of photons are whole numbers too, but as noisy as their root.
        let may_be_counts = white == 255.0 && 4.0 * self.grain().powi(2) > self.mosaic.median();
        if is_used.into_iter().filter(|&is_used| is_used).count() >= LEAST_LEVELS && !may_be_counts {
            self.encoding.full_scale = Some(white);
            self.encoding.processed = true;
        }
    }
}
