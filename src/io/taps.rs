//! A PSF's file, and fitting it to the page that it is to restore.

use std::path::Path;

use super::{Depth, Document, Picture, cannot_read, interleave, read, table};
use crate::error::ensure;
use crate::{Image, Psf, Result, Size};

/// Pixels whose sizes differ by less than this share count as alike.
const SAME_SIZE: f64 = 0.02;

/// Reads the taps of a PSF: any image, a stack with a page for each channel, or a text table of numbers.
///
/// # Errors
///
/// As for [`Document::read`].
pub fn read_taps(path: &Path) -> Result<Picture> {
    decode_taps(path, &read(path)?)
}

/// The same for a file that has been read already.
///
/// # Errors
///
/// As for [`Document::read`].
pub fn decode_taps(path: &Path, bytes: &[u8]) -> Result<Picture> {
    let is_table = path
        .extension()
        .is_some_and(|given| table::EXTENSIONS.iter().any(|name| given.eq_ignore_ascii_case(name)));
    if is_table {
        let text = str::from_utf8(bytes)
            .map_err(|error| cannot_read(path, format!("{error}; save it as UTF-8 text")))?;
        return Ok(Picture::new(table::parse(text).map_err(|error| cannot_read(path, error))?, Depth::F32));
    }
    let mut pages = Document::decode_file(path, bytes)?.pages;
    let count = pages.len();
    let size = pages[0].image.size();
    if count == 1 {
        return Ok(pages.remove(0));
    }
    let is_channel = |page: &Picture| {
        page.channel.is_some_and(|channel| channel.count as usize == count)
            && page.image.size() == Size { channels: 1, ..size }
    };
    ensure!(
        pages.iter().all(is_channel),
        "cannot use {path:?} as a PSF: it has {count} pages that are not channels, but restoring is 2-D; save the one in focus"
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
        let mut light = self.light();
        let size = light.size();
        if let Some(channel) = page.channel.filter(|channel| channel.count == size.channels) {
            light = light.channel(channel.index);
        }
        if as_is {
            return Ok((page.orient(&Psf::from_image(&light)?, Some(self)), Vec::new()));
        }
        let mut notes = Vec::new();
        if let Some(zoom) =
            self.zoom_to(page).filter(|zoom| zoom.iter().any(|zoom| (zoom - 1.0).abs() > SAME_SIZE))
        {
            light = resampled(&light, zoom)?;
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

/// The picture on pixels that are `zoom` times as large, about its middle.
fn resampled(image: &Image, zoom: [f64; 2]) -> Result<Image> {
    let size = image.size();
    let [across, down] =
        [(size.width, zoom[0]), (size.height, zoom[1])].map(|(len, zoom)| f64::from(len) / zoom);
    ensure!(
        across.max(down) <= f64::from(8 * Psf::MAX_SIDE) && across.min(down) >= 1.0,
        "by the pixel sizes that the files state, it would be {across:.1}x{down:.1} of the image's pixels; correct \
         those, or use it as it is"
    );
    let columns = shares(size.width, zoom[0]);
    let rows = shares(size.height, zoom[1]);
    let mut samples = Vec::new();
    for (row, column) in rows.iter().flat_map(|row| columns.iter().map(move |column| (row, column))) {
        for channel in 0..size.channels {
            let at = |y: u32, x: u32| {
                f64::from(image.samples()[((y * size.width + x) * size.channels + channel) as usize])
            };
            let line = |y| column.iter().map(|&(x, share)| share * at(y, x)).sum::<f64>();
            samples.push(row.iter().map(|&(y, share)| share * line(y)).sum::<f64>() as f32);
        }
    }
    let size = Size { width: columns.len() as u32, height: rows.len() as u32, ..size };
    Ok(Image::new(size, samples)?.with_encoding(image.encoding))
}

/// For each of an odd number of new pixels along an axis, the old ones that it is the mean of.
/// Larger pixels bin the old ones, and smaller ones interpolate between them.
fn shares(len: u32, zoom: f64) -> Vec<Vec<(u32, f64)>> {
    let middle = f64::from(len - 1) / 2.0;
    let half = zoom.max(1.0) / 2.0;
    let reach = ((middle + 0.5 - half) / zoom + 1e-6).max(0.0) as i32;
    let pixel = |index: i32| {
        let centre = middle + f64::from(index) * zoom;
        let overlap = |old: u32| (half + 0.5 - (f64::from(old) - centre).abs()).min(1.0) / (2.0 * half);
        let near = (centre - half) as u32..len.min((centre + half) as u32 + 2);
        near.map(|old| (old, overlap(old))).filter(|&(_, share)| share > 0.0).collect()
    };
    (-reach..=reach).map(pixel).collect()
}
