//! A PSF's file, and fitting it to the page that it is to restore.

use std::path::Path;

use super::picture::Native;
use super::{Axes, Depth, Document, Format, Picture, Stack, cannot_read, grid, interleave, read, table};
use crate::error::ensure;
use crate::psf::resample::{self, resampled};
use crate::{Psf, Result, Size};

/// Reads the taps of a PSF: any image, a stack with a page for each channel, a text table of numbers, or
/// an NPY grid. The picture of a grid is its mean, and [`Picture::psf_for`] gives all of it.
///
/// # Errors
///
/// As for [`Document::read`].
pub fn read_taps(path: &Path) -> Result<Picture> {
    decode_taps(path, &read(path)?)
}

/// Reads a PSF's file as a stack, if it has slices. An array or a cube of several planes has those if the
/// image's `axes` do.
///
/// # Errors
///
/// As for [`Document::read`].
pub fn read_beads(path: &Path, axes: Option<&Axes>) -> Result<Option<Stack>> {
    // A pipe can be read only once.
    if !path.is_file() {
        return Ok(None);
    }
    decode_beads(path, &read(path)?, axes)
}

/// The same for a file that has been read already.
///
/// # Errors
///
/// As for [`Document::read`].
pub fn decode_beads(path: &Path, bytes: &[u8], axes: Option<&Axes>) -> Result<Option<Stack>> {
    if is_table(path) || grid::is_in(bytes) {
        return Ok(None);
    }
    let is_deep = axes.is_some_and(Axes::has_depth);
    let as_slices = || Document::decode_with_axes(path, bytes, Some(&"ZYX".parse().ok()?)).ok();
    let is_array = matches!(Format::of_contents(bytes), Ok(Format::Npy));
    let document = match (is_deep && is_array).then(as_slices).flatten() {
        Some(document) => document,
        None => Document::decode_file(path, bytes)?,
    };
    let has_slices = match &document.pages[..] {
        [page] => is_deep && page.image.size().channels > 4,
        pages => !are_channels(pages),
    };
    has_slices.then(|| Stack::new(document)).transpose().map_err(|error| cannot_read(path, error))
}

fn is_table(path: &Path) -> bool {
    path.extension()
        .is_some_and(|given| table::EXTENSIONS.iter().any(|name| given.eq_ignore_ascii_case(name)))
}

fn are_channels(pages: &[Picture]) -> bool {
    pages.iter().all(|page| {
        page.channel.is_some_and(|channel| channel.count as usize == pages.len())
            && page.image.size() == Size { channels: 1, ..pages[0].image.size() }
    })
}

/// As [`read_taps`], for a file that has been read already.
///
/// # Errors
///
/// As for [`Document::read`].
pub fn decode_taps(path: &Path, bytes: &[u8]) -> Result<Picture> {
    if is_table(path) {
        let text = str::from_utf8(bytes)
            .map_err(|error| cannot_read(path, format!("{error}; save it as UTF-8 text")))?;
        return Ok(Picture::new(table::parse(text).map_err(|error| cannot_read(path, error))?, Depth::F32));
    }
    if let Some(cells) = grid::decode(bytes) {
        return cells.map_err(|error| cannot_read(path, error));
    }
    let mut pages = Document::decode_file(path, bytes)?.pages;
    let count = pages.len();
    let size = pages[0].image.size();
    if count == 1 {
        return Ok(pages.remove(0));
    }
    ensure!(
        are_channels(&pages),
        "cannot use {path:?} as a PSF: it has {count} pages that are not channels, but this needs a 2-D one; save the one in focus"
    );
    let planes = pages.iter().flat_map(|page| page.image.samples()).copied().collect();
    let image =
        interleave(Size { channels: count as u32, ..size }, planes)?.with_encoding(pages[0].image.encoding);
    Ok(Picture { image, ..pages.swap_remove(0) })
}

impl Picture {
    /// The PSF that this picture of a point of light gives for a page: that of the page's channel, on
    /// the page's pixels and the same way up, and repaired as by [`Psf::from_measured`]. There is a
    /// note on each change. `as_is` leaves out the repairs and the change of scale.
    ///
    /// # Errors
    ///
    /// As for [`Psf::from_measured`].
    pub fn psf_for(&self, page: &Self, as_is: bool) -> Result<(Psf, Vec<String>)> {
        let channel = page.channel.filter(|channel| channel.count == self.image.size().channels);
        if let Native::Grid(grid) = &self.native {
            let psf = channel.map_or_else(|| Psf::clone(grid), |channel| grid.channel(channel.index));
            return Ok((psf, Vec::new()));
        }
        let mut light = self.light();
        if let Some(channel) = channel {
            light = light.channel(channel.index);
        }
        if as_is {
            return Ok((page.orient(&Psf::from_image(&light)?, Some(self)), Vec::new()));
        }
        let mut notes = Vec::new();
        if let Some(zoom) = self.zoom_to(page).filter(|zoom| zoom.iter().copied().any(resample::is_needed)) {
            light = resampled(&light, [zoom[1], zoom[0]])?;
            let ratio = zoom[0] as f32;
            notes.push(format!(
                "the image's pixels are {ratio} times the size of the PSF's, so it has been resampled"
            ));
        }
        let (psf, repairs) = Psf::from_measured(&light)?;
        notes.extend(repairs);
        Ok((page.orient(&psf, Some(self)), notes))
    }

    /// How many of this picture's pixels make one of the page's, across and down.
    fn zoom_to(&self, page: &Self) -> Option<[f64; 2]> {
        let sizes = self.pixel_size.zip(page.pixel_size).filter(|(own, other)| own.unit == other.unit);
        let stated = sizes.map(|(own, other)| [0, 1].map(|axis| other.sides[axis] / own.sides[axis]));
        stated.or(self.oversampling.map(|factor| [factor / page.oversampling.unwrap_or(1.0); 2]))
    }
}
