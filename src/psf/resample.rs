//! A measured PSF on another grid.

use super::Psf;
use crate::error::ensure;
use crate::{Image, Result, Size};

/// Whether cells that are `zoom` times as long differ enough to be worth it.
pub(crate) fn is_needed(zoom: f64) -> bool {
    const SAME_SIZE: f64 = 0.02;
    (zoom - 1.0).abs() > SAME_SIZE
}

/// The picture on pixels that are `zoom` times as high and as wide, about its middle.
#[cfg_attr(not(feature = "io"), expect(dead_code, reason = "only files state their pixels' size"))]
pub(crate) fn resampled(image: &Image, [down, across]: [f64; 2]) -> Result<Image> {
    let Size { width, height, channels } = image.size();
    let axes = [height, width, channels];
    let ([height, width, _], samples) = on_grid(axes, image.samples(), [Some(down), Some(across), None])?;
    Ok(Image::new(Size { width, height, channels }, samples)?.with_encoding(image.encoding))
}

/// An array with these axes, on cells that are so many times as long on each axis that has a zoom.
pub(super) fn on_grid(
    mut axes: [u32; 3],
    values: &[f32],
    zooms: [Option<f64>; 3],
) -> Result<([u32; 3], Vec<f32>)> {
    let mut values = values.to_vec();
    for (axis, zoom) in zooms.into_iter().enumerate() {
        let Some(zoom) = zoom else { continue };
        let len = f64::from(axes[axis]) / zoom;
        let count = values.len() as f64 / zoom;
        ensure!(
            (1.0..=f64::from(8 * Psf::MAX_SIDE)).contains(&len) && count <= f64::from(Psf::MAX_SIDE.pow(3)),
            "by the pixel sizes that the files state, it would be {len:.1} of the image's pixels across; correct \
             those, or use it as it is"
        );
        let cells = shares(axes[axis], zoom);
        let stride = axes[axis + 1..].iter().product::<u32>() as usize;
        let mut resampled = Vec::new();
        for block in values.chunks(axes[axis] as usize * stride) {
            for cell in &cells {
                let term = |at: usize, &(old, share): &(u32, f64)| {
                    share * f64::from(block[old as usize * stride + at])
                };
                resampled
                    .extend((0..stride).map(|at| cell.iter().map(|old| term(at, old)).sum::<f64>() as f32));
            }
        }
        values = resampled;
        axes[axis] = cells.len() as u32;
    }
    Ok((axes, values))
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
