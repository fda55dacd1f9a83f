//! A picture as one format will store it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use super::orientation::Orientation;
use super::picture::{Native, Rows};
use super::storage::Storage;
use super::{Depth, Format, Picture};
use crate::Size;
use crate::image::shared_rows;

/// A stored value is `(value - zero) / step`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scaling {
    pub zero: f64,
    pub step: f64,
    /// What is stored for NaN.
    pub blank: Option<f64>,
}

impl Scaling {
    pub const NONE: Self = Self { zero: 0.0, step: 1.0, blank: None };
}

pub struct Raster<'a> {
    pub picture: &'a Picture,
    /// As stored, alpha included.
    pub size: Size,
    pub depth: Depth,
    /// These three are as in [`Storage`].
    pub storage: (Depth, Scaling),
    pub factor: f32,
    pub is_widened: bool,
    /// If the last channel is alpha, whether the colours are multiplied by it.
    pub premultiplied: Option<bool>,
    format: Format,
    orientation: Orientation,
    clipped: AtomicU64,
    blanked: AtomicU64,
}

impl<'a> Raster<'a> {
    pub fn new(picture: &'a Picture, format: Format, storage: Storage) -> Self {
        Self::sized(picture, picture.image.size(), format, storage)
    }

    /// For a page of this size, whose samples are elsewhere.
    pub fn sized(picture: &'a Picture, size: Size, format: Format, storage: Storage) -> Self {
        let rows = match (format, &picture.native) {
            (Format::Npy, _) | (Format::Fits, Native::Fits(_)) => Rows::Unstated,
            (Format::Fits, _) => Rows::BottomFirst,
            _ => Rows::TopFirst,
        };
        // It goes back as it was stored wherever the tag that says so goes with it.
        let tagged =
            if let Native::Tiff(_) = picture.native { format == Format::Tiff } else { format.holds_exif() };
        let mut orientation = if tagged { picture.orientation } else { Orientation::default() };
        orientation.flip_rows ^= picture.rows.opposes(rows);

        let premultiplied = picture.alpha.as_ref().and_then(|alpha| match format {
            Format::Jpeg | Format::Hdr => None,
            Format::Png | Format::WebP => Some(false),
            Format::Exr => Some(true),
            _ => Some(alpha.premultiplied),
        });
        let mut size = orientation.size(size);
        size.channels += u32::from(premultiplied.is_some());
        let Storage { depth, factor, stored, is_widened } = storage;
        Self {
            picture,
            size,
            depth,
            premultiplied,
            format,
            orientation,
            storage: stored,
            factor,
            is_widened,
            clipped: 0.into(),
            blanked: 0.into(),
        }
    }

    /// Every sample as it is stored, but in the machine's byte order, pixel by pixel.
    pub fn pixels(&self) -> Vec<u8> {
        self.samples(0..self.size.channels as usize)
    }

    /// The same for some channels.
    pub fn samples(&self, channels: std::ops::Range<usize>) -> Vec<u8> {
        let (depth, scaling) = self.storage;
        let (image, width) = (&self.picture.image, self.size.width as usize);
        let (colours, factor) = (image.size().channels as usize, f64::from(self.factor));
        let plain = self.orientation == Orientation::default()
            && self.picture.alpha.is_none()
            && channels.len() == colours;
        let row_bytes = width * channels.len() * depth.bytes();
        let mut bytes = vec![0; self.size.height as usize * row_bytes];
        shared_rows(&mut bytes, row_bytes).for_each_init(Vec::new, |row, (y, stored)| {
            row.clear();
            if plain {
                let samples = &image.samples()[y * width * colours..][..width * colours];
                row.extend(samples.iter().map(|&sample| f64::from(sample) * factor));
            } else {
                let pixels = self.orientation.row(image.size(), y as u32);
                pixels.for_each(|pixel| {
                    row.extend(channels.clone().map(|channel| self.sample(pixel, channel)))
                });
            }
            self.fit(row, depth, scaling);
            depth.store(stored, row);
        });
        bytes
    }

    fn sample(&self, pixel: usize, channel: usize) -> f64 {
        let (image, colours) = (&self.picture.image, self.picture.image.size().channels as usize);
        let colour = || f64::from(image.samples()[pixel * colours + channel]) * f64::from(self.factor);
        let Some(alpha) = &self.picture.alpha else { return colour() };
        let opacity = f64::from(alpha.opacity[pixel]);
        match (alpha.premultiplied, self.premultiplied) {
            _ if channel == colours => opacity * f64::from(self.depth.opaque()),
            (false, Some(true)) => colour() * opacity,
            (true, Some(false)) if opacity > 0.0 => colour() / opacity,
            _ => colour(),
        }
    }

    /// Rounds and clips values to what a depth holds.
    fn fit(&self, values: &mut [f64], depth: Depth, Scaling { zero, step, blank }: Scaling) {
        let ([mut least, mut most], whole) = (depth.limits(), !depth.is_float());
        // Radiance's floats have no sign and no NaN.
        let unsigned_floats = self.format == Format::Hdr;
        if unsigned_floats {
            least = 0.0;
        }
        (least, most) = (least + f64::from(blank == Some(least)), most - f64::from(blank == Some(most)));
        let (mut clipped, mut blanked, per_step) = (0, 0, step.recip());
        for value in values {
            let stored = (*value - zero) * per_step;
            let stored = if whole { rounded(stored) } else { stored };
            *value = if stored.is_finite() || (whole || unsigned_floats) && !stored.is_nan() {
                clipped += u64::from(stored < least || stored > most);
                // A sample that lands on the blank value would read as missing.
                stored.clamp(least, most)
                    + f64::from(whole && blank == Some(stored) && stored > least && stored < most)
            } else if whole || unsigned_floats {
                blanked += u64::from(blank.is_none());
                blank.unwrap_or(0.0)
            } else {
                blank.filter(|_| stored.is_nan()).unwrap_or(stored)
            };
        }
        self.clipped.fetch_add(clipped, Relaxed);
        self.blanked.fetch_add(blanked, Relaxed);
    }

    /// The page's log, with what writing did to the samples so far.
    pub fn history(&self) -> Option<String> {
        let mut history = self.picture.history.clone()?;
        if self.factor != 1.0 {
            history += &format!("; then multiplied by {}", self.factor);
        }
        if let clipped @ 1.. = self.clipped() {
            history += &format!("; {clipped} samples were clipped to what the file can hold");
        }
        Some(history)
    }

    pub fn samples_in_colours(&self) -> usize {
        self.size.width as usize * self.size.height as usize * self.picture.image.size().channels as usize
    }

    /// Counts what another raster of the same page has done to its samples.
    pub fn count_as(&self, other: &Raster<'_>) {
        self.clipped.fetch_add(other.clipped(), Relaxed);
        self.blanked.fetch_add(other.blanked(), Relaxed);
    }

    /// How many of the samples so far were beyond what the file can hold.
    pub fn clipped(&self) -> u64 {
        self.clipped.load(Relaxed)
    }

    /// How many were NaN, which it cannot hold.
    pub fn blanked(&self) -> u64 {
        self.blanked.load(Relaxed)
    }
}

/// `f64::round_ties_even`, which on x86-64 is a call for each value.
fn rounded(value: f64) -> f64 {
    const ALL_WHOLE: f64 = (1u64 << 52) as f64;
    if value.abs() < ALL_WHOLE { (value.abs() + ALL_WHOLE - ALL_WHOLE).copysign(value) } else { value }
}
