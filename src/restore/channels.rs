//! Channels that have their own PSFs, or nothing to do with each other, go through one by one as grey.

use std::borrow::Cow;

use crate::error::ensure;
use crate::{Image, Psf, Result, Size};

/// The size of what goes through at once.
pub fn part_size(size: Size, psfs: u32, are_independent: bool) -> Result<Size> {
    let channels = size.channels;
    ensure!(
        psfs == 1 || psfs == channels,
        "the PSF has {psfs} different channels, but the image has {channels}; give one PSF, or one for each"
    );
    Ok(Size { channels: if are_independent { 1 } else { channels / psfs }, ..size })
}

pub fn split<'a>(image: &'a Image, psf: &'a Psf, part: Size) -> impl Iterator<Item = (Cow<'a, Image>, Psf)> {
    let count = image.size().channels / part.channels;
    (0..count).map(move |channel| {
        let part = if count == 1 { Cow::Borrowed(image) } else { Cow::Owned(image.channel(channel)) };
        (part, psf.channel(channel % psf.channels()))
    })
}

pub fn join(mut parts: Vec<Image>) -> Result<Image> {
    if parts.len() == 1 {
        return Ok(parts.remove(0));
    }
    let samples =
        (0..parts[0].samples().len()).flat_map(|pixel| parts.iter().map(move |part| part.samples()[pixel]));
    Ok(Image::new(Size { channels: parts.len() as u32, ..parts[0].size() }, samples.collect())?
        .with_encoding(parts[0].encoding))
}
