//! One page of a file.

use std::borrow::Cow;

use rayon::prelude::*;

use super::orientation::Orientation;
use super::{Depth, Document, OutputDepth, exr, fits, jpeg, npy, raw, tiff};
use crate::error::ensure;
use crate::image::shared_rows;
use crate::{Image, Optics, Psf, Result, Size};

/// Below this opacity a pixel's colour says nothing of the scene.
const FAINTEST: f32 = 0.5 / 255.0;

/// An image with the rest of its page, which goes back out unchanged.
#[derive(Clone, Debug)]
pub struct Picture {
    /// The colour channels, in the file's own units. A photo has been turned upright.
    pub image: Image,
    /// The type that they were stored as.
    pub depth: Depth,
    pub(super) alpha: Option<Alpha>,
    pub(super) rows: Rows,
    /// How the file stored the upright image.
    pub(super) orientation: Orientation,
    pub(super) icc_profile: Option<Vec<u8>>,
    pub(super) exif: Option<Vec<u8>>,
    pub(super) native: Native,
    pub(super) history: Option<String>,
    pub(super) output_depth: OutputDepth,
    /// Which channel it is, if it is part of a stack. One with no channels on pages has a count of 1.
    pub(super) channel: Option<Channel>,
    pub(super) layer: Layer,
    pub(super) pixel_size: Option<PixelSize>,
    pub(super) optics: Optics,
    /// How many of a simulated PSF's pixels span one of the detector's.
    pub(super) oversampling: Option<f64>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Channel {
    pub index: u32,
    pub count: u32,
}

/// Whether a page is a slice of a z-stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Layer {
    Unstated,
    Slice(u32),
    /// The file says what its pages are, and they are not slices.
    Other,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct PixelSize {
    /// Across and down.
    pub sides: [f64; 2],
    pub unit: &'static str,
}

impl PixelSize {
    pub fn new(sides: [f64; 2], unit: &'static str) -> Option<Self> {
        sides.iter().all(|&side| side.is_normal() && side > 0.0).then_some(Self { sides, unit })
    }
}

#[derive(Clone, Debug)]
pub(super) struct Alpha {
    /// From 0 to 1.
    pub opacity: Vec<f32>,
    pub premultiplied: bool,
}

/// Which way is up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rows {
    TopFirst,
    BottomFirst,
    /// A bare array lies the same way as whatever it meets.
    Unstated,
}

impl Rows {
    pub fn opposes(self, other: Self) -> bool {
        self != other && self != Self::Unstated && other != Self::Unstated
    }
}

/// What only the format that a page came from can hold.
#[derive(Clone, Debug)]
pub(super) enum Native {
    None,
    /// Named for a note, but never written.
    Lost(&'static str),
    Png(Vec<img_parts::png::PngChunk>),
    Jpeg(jpeg::Extras),
    Npy(npy::Array),
    /// A PSF that varies over the frame. The picture is its mean.
    Grid(Box<Psf>),
    #[cfg_attr(not(feature = "raw"), expect(dead_code))]
    Raw(raw::Camera),
    Tiff(tiff::Tags),
    Fits(Box<fits::Header>),
    Exr(Box<exr::Part>),
}

impl Picture {
    /// A picture with nothing but samples.
    pub fn new(image: Image, depth: Depth) -> Self {
        Self {
            image,
            depth,
            alpha: None,
            rows: Rows::Unstated,
            orientation: Orientation::default(),
            icc_profile: None,
            exif: None,
            native: Native::None,
            history: None,
            output_depth: OutputDepth::Auto,
            channel: None,
            layer: Layer::Unstated,
            pixel_size: None,
            optics: Optics::default(),
            oversampling: None,
        }
    }

    /// A picture from pixels as they were stored. `premultiplied` is given if the last channel
    /// is alpha.
    pub(super) fn upright<T: Copy + Sync>(
        stored: &[T],
        convert: impl Fn(T) -> f32 + Sync,
        (size, depth): (Size, Depth),
        orientation: Orientation,
        premultiplied: Option<bool>,
    ) -> Result<Self> {
        let (turn, stride) = (orientation.inverse(), size.channels as usize);
        let upright =
            Size { channels: size.channels - u32::from(premultiplied.is_some()), ..turn.size(size) };
        let read = |channels: std::ops::Range<usize>| {
            let row_len = upright.width as usize * channels.len();
            let mut values = vec![0.0; upright.height as usize * row_len];
            shared_rows(&mut values, row_len).for_each(|(y, row)| {
                let copy = |to: &mut [f32], from: &[T]| {
                    to.iter_mut().zip(from).for_each(|(to, &from)| *to = convert(from))
                };
                if orientation == Orientation::default() && channels.len() == stride {
                    return copy(row, &stored[y * row_len..][..row_len]);
                }
                for (to, pixel) in row.chunks_exact_mut(channels.len()).zip(turn.row(size, y as u32)) {
                    copy(to, &stored[pixel * stride..][channels.clone()]);
                }
            });
            values
        };
        upright.samples()?;
        let samples = read(0..upright.channels as usize);
        let alpha = premultiplied.map(|premultiplied| {
            let opacity = read(stride - 1..stride).into_iter().map(|alpha| alpha / depth.opaque()).collect();
            Alpha { opacity, premultiplied }
        });
        let image = Image::new(upright, samples)?.with_encoding(depth.encoding());
        Ok(Self { alpha, rows: Rows::TopFirst, orientation, ..Self::new(image, depth) })
    }

    /// The first page of a file in memory.
    ///
    /// # Errors
    ///
    /// As for [`Document::decode`].
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        Ok(Document::decode(bytes)?.pages.swap_remove(0))
    }

    /// What to restore: the colours with any alpha divided out, and NaN where they are
    /// transparent, so that whatever lies there cannot bleed in.
    pub fn scene(&self) -> Cow<'_, Image> {
        let Some(alpha) = self.mask() else { return Cow::Borrowed(&self.image) };
        let mut scene = self.image.clone();
        for (pixel, &opacity) in
            scene.samples_mut().chunks_mut(self.image.size().channels as usize).zip(&alpha.opacity)
        {
            let divisor = if opacity >= FAINTEST { alpha.weight(opacity) } else { f32::NAN };
            pixel.iter_mut().for_each(|sample| *sample /= divisor);
        }
        Cow::Owned(scene)
    }

    /// Puts a changed [`Self::scene`] back under the same alpha, and returns the image that it
    /// replaces. `history` says what was done, for formats that keep a log.
    ///
    /// # Errors
    ///
    /// Fails if the size has changed.
    pub fn replace_scene(&mut self, mut scene: Image, history: &str) -> Result<Image> {
        let size = self.image.size();
        ensure!(scene.size() == size, "a scene of {} cannot replace one of {size}", scene.size());
        if let Some(alpha) = self.mask() {
            let pixels = scene
                .samples_mut()
                .chunks_mut(size.channels as usize)
                .zip(self.image.samples().chunks(size.channels as usize));
            for ((pixel, original), &opacity) in pixels.zip(&alpha.opacity) {
                match opacity >= FAINTEST {
                    true => pixel.iter_mut().for_each(|sample| *sample *= alpha.weight(opacity)),
                    false => pixel.copy_from_slice(original),
                }
            }
        }
        self.history = Some(history.to_owned());
        Ok(std::mem::replace(&mut self.image, scene))
    }

    /// The light that the picture shows against black: what a PSF drawn on a transparent ground is.
    pub fn light(&self) -> Image {
        let (mut light, channels) = (self.image.clone(), self.image.size().channels as usize);
        if let Some(alpha) = self.mask().filter(|alpha| !alpha.premultiplied) {
            let pixels = light.samples_mut().chunks_mut(channels).zip(&alpha.opacity);
            pixels.for_each(|(pixel, opacity)| pixel.iter_mut().for_each(|sample| *sample *= opacity));
        }
        light
    }

    /// Alpha that is 0 throughout is an unused channel, not a mask.
    fn mask(&self) -> Option<&Alpha> {
        self.alpha.as_ref().filter(|alpha| alpha.opacity.iter().any(|&opacity| opacity >= FAINTEST))
    }

    /// A PSF the way up that this picture's rows lie. `source` is the file that it came from, or
    /// none for a shape. FITS starts from the bottom row, and other formats from the top.
    pub fn orient(&self, psf: &Psf, source: Option<&Self>) -> Psf {
        let rows = source.map_or(Rows::TopFirst, |source| source.rows);
        if self.rows.opposes(rows) { psf.upside_down() } else { psf.clone() }
    }

    /// This picture as a mask for a page, the same way up: 0 where it is black, and 1 where it is white.
    ///
    /// # Errors
    ///
    /// Fails if their sizes differ.
    pub fn mask_for(&self, page: &Self) -> Result<Image> {
        let mut mask = self.light().to_mask();
        page.image.ensure_fits_mask(&mask)?;
        if self.rows.opposes(page.rows) {
            mask = Image::new(mask.size(), mask.rows().rev().flatten().copied().collect())?;
        }
        Ok(mask)
    }

    /// If its file says that it is a frame or a slice of a stack, which channel of that it belongs to.
    pub fn series(&self) -> Option<u32> {
        self.channel.map(|channel| channel.index)
    }

    /// Whether its first row is the bottom one, as in FITS.
    pub fn is_bottom_first(&self) -> bool {
        self.rows == Rows::BottomFirst
    }

    /// Another image with this picture's depth, way up and colours, and nothing else.
    pub fn with_colours_of(&self, image: Image) -> Self {
        let icc_profile = self.icc_profile.clone().filter(|_| !self.is_cmyk());
        let native = if let Native::Raw(_) = self.native { self.native.clone() } else { Native::None };
        Self { icc_profile, native, rows: self.rows, ..Self::new(image, self.depth) }
    }

    /// Cuts the page down to the part of this size whose top left pixel is at `(left, top)`. Its
    /// metadata stays as far as that still holds, and a plate solution is moved along.
    ///
    /// # Errors
    ///
    /// Fails if that part is not all inside the image.
    pub fn crop(&mut self, left: u32, top: u32, width: u32, height: u32) -> Result<()> {
        let whole = Size { channels: 1, ..self.image.size() };
        self.image = self.image.crop(left, top, width, height)?;
        if let Some(alpha) = &mut self.alpha {
            let opacity = Image::new(whole, std::mem::take(&mut alpha.opacity))?;
            alpha.opacity = opacity.crop(left, top, width, height)?.into_samples();
        }
        match &mut self.native {
            Native::Fits(header) => header.crop([left, top], [width, height]),
            Native::Tiff(tags) => tags.crop(),
            Native::Exr(_) => self.native = Native::Lost(exr::EXTRAS),
            Native::Jpeg(extras) if extras.has_trailer() => {
                self.native = Native::Lost("XMP, and the gain map or video of the whole picture");
            }
            _ => {}
        }
        Ok(())
    }

    /// A picture of a PSF shape, whose rows start from the top.
    pub fn of_shape(image: Image, depth: Depth) -> Self {
        Self { rows: Rows::TopFirst, ..Self::new(image, depth) }
    }

    /// The same, for a PSF whose rows lie as this picture's do.
    pub fn of_own_psf(&self, image: Image, depth: Depth) -> Self {
        Self { rows: self.rows, ..Self::new(image, depth) }
    }

    pub(super) fn is_cmyk(&self) -> bool {
        matches!(&self.native, Native::Tiff(tags) if tags.is_cmyk())
    }

    /// Whether its values are a photo's, which end at black and white, rather than measurements.
    pub(super) fn is_for_display(&self) -> bool {
        let is_colour = match &self.native {
            Native::Tiff(tags) => tags.is_for_display(),
            _ => self.rows == Rows::TopFirst && self.image.size().channels == 3,
        };
        let is_measured = self.depth.is_float() || matches!(self.native, Native::Fits(_));
        self.image.encoding.processed || !is_measured && (is_colour || self.icc_profile.is_some())
    }
}

impl Alpha {
    /// What the stored colours have been multiplied by.
    pub fn weight(&self, opacity: f32) -> f32 {
        if self.premultiplied { opacity } else { 1.0 }
    }
}
