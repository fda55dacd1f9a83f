//! A picture as one format will store it, and the account of what that changes.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use super::orientation::Orientation;
use super::picture::{Native, Rows};
use super::{Depth, Format, Picture};
use crate::Size;
use crate::image::shared_rows;

/// A stored value is `(value - zero) / step`.
#[derive(Clone, Copy)]
pub struct Scaling {
    pub zero: f64,
    pub step: f64,
    /// What a whole number stores for NaN.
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
    /// If the last channel is alpha, whether the colours are multiplied by it.
    pub premultiplied: Option<bool>,
    format: Format,
    orientation: Orientation,
    factor: f32,
    clipped: AtomicU64,
    blanked: AtomicU64,
}

impl<'a> Raster<'a> {
    pub fn new(picture: &'a Picture, format: Format, all_pages: &[Picture]) -> Self {
        let rows = match (format, &picture.native) {
            (Format::Npy, _) | (Format::Fits, Native::Fits(_)) => Rows::Unstated,
            (Format::Fits, _) => Rows::BottomFirst,
            _ => Rows::TopFirst,
        };
        // It goes back as it was stored wherever the tag that says so goes with it.
        let tagged =
            if let Native::Tiff(_) = picture.native { format == Format::Tiff } else { holds_exif(format) };
        let mut orientation = if tagged { picture.orientation } else { Orientation::default() };
        orientation.flip_rows ^= picture.rows.opposes(rows);

        let premultiplied = picture.alpha.as_ref().and_then(|alpha| match format {
            Format::Jpeg | Format::Hdr => None,
            Format::Png | Format::WebP => Some(false),
            Format::Exr => Some(true),
            Format::Tiff | Format::Fits | Format::Npy => Some(alpha.premultiplied),
        });
        let mut size = orientation.size(picture.image.size());
        size.channels += u32::from(premultiplied.is_some());
        let (depth, factor) = nearest_depth(picture, format, all_pages);
        Self {
            picture,
            size,
            depth,
            premultiplied,
            format,
            orientation,
            factor,
            clipped: 0.into(),
            blanked: 0.into(),
        }
    }

    /// Every sample in the raster's depth and the machine's byte order, pixel by pixel.
    pub fn pixels(&self) -> Vec<u8> {
        self.samples(0..self.size.channels as usize, self.depth, Scaling::NONE)
    }

    /// The same for some channels, in any depth.
    pub fn samples(&self, channels: std::ops::Range<usize>, depth: Depth, scaling: Scaling) -> Vec<u8> {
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
                    + f64::from(blank == Some(stored) && stored > least && stored < most)
            } else if whole || unsigned_floats {
                blanked += u64::from(blank.is_none());
                blank.unwrap_or(0.0)
            } else {
                stored
            };
        }
        self.clipped.fetch_add(clipped, Relaxed);
        self.blanked.fetch_add(blanked, Relaxed);
    }

    /// What the page has that the format cannot hold.
    fn left_out(&self) -> Vec<&'static str> {
        let (picture, format) = (self.picture, self.format);
        let mut names = match (&picture.native, format) {
            (Native::Lost(name), _) => vec![*name],
            (Native::Photo(blocks), _) => Vec::from_iter(blocks.lost_in(format)),
            (Native::Tiff(tags), Format::Tiff) => tags.lost.clone(),
            (Native::Fits(header), Format::Fits) => {
                Vec::from_iter(header.was_compressed.then_some("tile compression"))
            }
            (Native::Exr(part), Format::Exr) => {
                Vec::from_iter(part.had_levels.then_some("the smaller mip levels"))
            }
            (Native::None, _) => Vec::new(),
            (Native::Tiff(_), _) => vec!["the TIFF tags, such as resolution and description"],
            (Native::Fits(_), _) => vec!["the FITS header and any tables"],
            (Native::Exr(_), _) => vec!["the EXR attributes and any channels besides colour"],
        };
        let optional = [
            (picture.alpha.is_some() && self.premultiplied.is_none(), "alpha"),
            (
                picture.icc_profile.is_some() && !holds_exif(format) && format != Format::Tiff,
                "the ICC profile",
            ),
            (picture.exif.is_some() && !holds_exif(format), "EXIF"),
        ];
        names.extend(optional.into_iter().filter_map(|(lost, name)| lost.then_some(name)));
        names
    }
}

/// `f64::round_ties_even`, which on x86-64 is a call for each value.
fn rounded(value: f64) -> f64 {
    const ALL_WHOLE: f64 = (1u64 << 52) as f64;
    if value.abs() < ALL_WHOLE { (value.abs() + ALL_WHOLE - ALL_WHOLE).copysign(value) } else { value }
}

fn holds_exif(format: Format) -> bool {
    matches!(format, Format::Png | Format::Jpeg | Format::WebP)
}

/// The nearest depth that a format has, and what values must be multiplied by for it. They keep
/// their units if whole numbers can show them.
fn nearest_depth(picture: &Picture, format: Format, all_pages: &[Picture]) -> (Depth, f32) {
    let deepest = match format.depths() {
        [.., deepest] if !format.depths().contains(&picture.depth) => *deepest,
        _ => return (picture.depth, 1.0),
    };
    let top = deepest.opaque();
    if let Some(full_scale) = picture.image.encoding.full_scale {
        return (deepest, top / full_scale);
    }
    let samples = all_pages.iter().flat_map(|page| page.image.samples());
    // Restoring overshoots, so a range is recognised with some room above it.
    match samples.copied().filter(|sample| sample.is_finite()).fold(0.0, f32::max) {
        _ if deepest.is_float() => (deepest, 1.0),
        most if most == 0.0 || (0.1..4.0).contains(&most) && picture.depth.is_float() => (deepest, top),
        // In these formats 1 is white, however bright the lamps are.
        _ if matches!(picture.native, Native::Exr(_)) => (deepest, top),
        64.0..510.0 => (Depth::U8, 1.0),
        most if (64.0..=top).contains(&most) => (deepest, 1.0),
        most => (deepest, top / most),
    }
}

/// What writing these pages changed.
pub fn notes(rasters: &[Raster<'_>]) -> Vec<String> {
    let (first, mut notes) = (&rasters[0], Vec::new());
    if first.factor != 1.0 {
        notes.push(format!(
            "values were multiplied by {} to suit {}; .tif, .fits and .npy keep their units",
            first.factor, first.format
        ));
    }
    let total = |count: fn(&Raster<'_>) -> u64| rasters.iter().map(count).sum::<u64>();
    let (clipped, blanked) =
        (total(|raster| raster.clipped.load(Relaxed)), total(|raster| raster.blanked.load(Relaxed)));
    let samples = total(|raster| raster.picture.image.samples().len() as u64);
    notes.extend(
        (clipped > 0)
            .then(|| format!("{clipped} of {samples} samples were clipped to what the file can hold")),
    );
    notes.extend((blanked > 0).then(|| format!("{blanked} NaN samples were written as 0")));
    let left_out =
        Vec::from_iter(std::collections::BTreeSet::from_iter(rasters.iter().flat_map(Raster::left_out)));
    notes.extend(
        (!left_out.is_empty())
            .then(|| format!("left out of the {} file: {}", first.format, left_out.join("; "))),
    );
    notes
}
