//! A PSF that varies over the frame, as an NPY array: `[rows, columns, height, width]`, and then any channels.

use super::picture::Native;
use super::{Depth, Picture, npy};
use crate::{Encoding, Image, Psf, Result, Size};

/// The picture of its mean, which holds the grid too; `None` if the file is no such array.
pub(super) fn decode(bytes: &[u8]) -> Option<Result<Picture>> {
    let shape = npy::shape(bytes)?;
    let axes = axes(shape.len())?.parse().ok()?;
    Some(npy::decode(bytes, Some(&axes)).and_then(|cells| joined(&cells, shape[1] as u32)))
}

/// The cells are used as they are, since their offsets from each other are part of the blur.
fn joined(cells: &[Picture], columns: u32) -> Result<Picture> {
    let psf_of = |cell: &Picture| {
        let planes = (0..cell.image.size().channels).map(|channel| cell.image.channel(channel));
        // Eight bits would otherwise mark it as a rough PSF from a photo.
        let planes = planes.map(|plane| Psf::from_image(&plane.with_encoding(Encoding::default())));
        Psf::per_channel(&planes.collect::<Result<Vec<_>>>()?)
    };
    let psf = Psf::from_grid(columns, &cells.iter().map(psf_of).collect::<Result<Vec<_>>>()?)?;
    let mean = Picture::new(image_of(&psf)?, Depth::F32);
    Ok(Picture { native: Native::Grid(psf.into()), ..mean })
}

fn image_of(psf: &Psf) -> Result<Image> {
    let size = Size { width: psf.width(), height: psf.height(), channels: psf.channels() };
    super::interleave(size, psf.taps().to_vec())
}

/// Whether the file has the shape of one.
pub(super) fn is_in(bytes: &[u8]) -> bool {
    npy::shape(bytes).is_some_and(|shape| axes(shape.len()).is_some())
}

/// The rows and the columns go as pages.
fn axes(count: usize) -> Option<&'static str> {
    ["TZYX", "TZYXS"].into_iter().find(|axes| axes.len() == count)
}

/// The bytes of an NPY file with the PSF of each cell of its grid.
///
/// # Errors
///
/// Fails if it is too large for that format.
pub fn encode_grid(psf: &Psf) -> Result<Vec<u8>> {
    let [rows, columns] = psf.grid_size();
    let mut shape = vec![rows, columns, psf.height(), psf.width()];
    shape.extend(Some(psf.channels()).filter(|&channels| channels > 1));
    let mut bytes = npy::header(Depth::F32, shape.into_iter().map(u64::from))?;
    for cell in psf.cells() {
        bytes.extend(bytemuck::cast_slice(image_of(cell)?.samples()));
    }
    Ok(bytes)
}
