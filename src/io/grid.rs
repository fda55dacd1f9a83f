//! A PSF that varies over the frame, as an NPY array: `[rows, columns, height, width]`, and then any channels.

use super::picture::Native;
use super::{Depth, Picture, npy};
use crate::{Image, Psf, Result, Size};

/// Its cells as one picture, each below the last; `None` if the file is no such array.
pub(super) fn decode(bytes: &[u8]) -> Option<Result<Picture>> {
    let shape = npy::shape(bytes)?;
    let axes = axes(shape.len())?;
    let joined = npy::decode(bytes, Some(&axes.parse().ok()?)).and_then(|pages| {
        let size = pages[0].image.size();
        let samples = pages.iter().flat_map(|page| page.image.samples()).copied().collect();
        let image = Image::new(Size { height: size.height * pages.len() as u32, ..size }, samples)?;
        let native = Native::Grid { cell_height: size.height, columns: shape[1] as u32 };
        Ok(Picture { native, ..Picture::new(image, Depth::F32) })
    });
    Some(joined)
}

/// Whether the file has the shape of one.
pub(super) fn is_in(bytes: &[u8]) -> bool {
    npy::shape(bytes).is_some_and(|shape| axes(shape.len()).is_some())
}

/// The rows and the columns go as pages.
fn axes(count: usize) -> Option<&'static str> {
    ["TZYX", "TZYXS"].into_iter().find(|axes| axes.len() == count)
}

/// The cells are used as they are, since their offsets from each other are part of the blur.
pub(super) fn to_psf(cells: &Image, cell_height: u32, columns: u32) -> Result<Psf> {
    let Size { width, height, channels } = cells.size();
    let cell = |top: u32| {
        let cell = cells.crop(0, top, width, cell_height)?;
        let planes = (0..channels).map(|channel| Psf::from_image(&cell.channel(channel)));
        Psf::per_channel(&planes.collect::<Result<Vec<_>>>()?)
    };
    Psf::from_grid(columns, &(0..height).step_by(cell_height as usize).map(cell).collect::<Result<Vec<_>>>()?)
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
        let size = Size { width: cell.width(), height: cell.height(), channels: cell.channels() };
        bytes.extend(bytemuck::cast_slice(super::interleave(size, cell.taps().to_vec())?.samples()));
    }
    Ok(bytes)
}
