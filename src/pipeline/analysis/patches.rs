//! The sample of an image on which its noise is measured.

use serde::{Deserialize, Serialize};

use crate::image::{Extent, Image, Size};

/// The side of a patch.
pub const PATCH: u32 = 256;
const MOST_PATCHES_ACROSS: u32 = 3;

/// Patches spread over an image, which stand in for it side by side as a mosaic.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Patches {
    pub channels: u32,
    pub tops: Vec<u32>,
    pub lefts: Vec<u32>,
    /// The height and width of each.
    pub extent: [u32; 2],
}

impl Patches {
    pub fn of(size: Size) -> Self {
        let extent = [size.height.min(PATCH), size.width.min(PATCH)];
        let spread = |len: u32, extent: u32| {
            spread(len - extent, (len / extent + len % extent * 2 / extent).min(MOST_PATCHES_ACROSS))
        };
        Self {
            channels: size.channels,
            tops: spread(size.height, extent[0]),
            lefts: spread(size.width, extent[1]),
            extent,
        }
    }

    /// From several slices of a volume. Its rows are numbered on from slice to slice.
    pub fn of_volume(extent: Extent) -> Self {
        let one = Self::of(extent.slice());
        let count = (MOST_PATCHES_ACROSS.pow(2) / one.lefts.len() as u32).min(extent.depth);
        let slices = spread(extent.depth, count).into_iter().zip(one.tops.iter().cycle());
        Self { tops: slices.map(|(slice, top)| slice * extent.height + top).collect(), ..one }
    }

    pub fn mosaic(&self) -> Size {
        let [down, across] = [&self.tops, &self.lefts].map(|starts| starts.len() as u32);
        Size { width: across * self.extent[1], height: down * self.extent[0], channels: self.channels }
    }

    /// What a part with this first row and column holds of the mosaic: runs of samples, each with
    /// the index of its first.
    pub fn runs(&self, part: &Image, [top, left]: [u32; 2]) -> Vec<(usize, Vec<f32>)> {
        let size = part.size();
        let mosaic = self.mosaic();
        let [height, width] = self.extent;
        let mut runs = Vec::new();
        let rows = self.tops.iter().flat_map(|&start| start..start + height);
        for (mosaic_y, y) in (0..).zip(rows) {
            let Some(row) = y.checked_sub(top).and_then(|y| part.rows().nth(y as usize)) else { continue };
            for (patch, &start) in (0..).zip(&self.lefts) {
                let columns = start.max(left)..(start + width).min(left + size.width);
                if columns.is_empty() {
                    continue;
                }
                let mosaic_x = patch * width + columns.start - start;
                let first = (mosaic_y * mosaic.width + mosaic_x) * mosaic.channels;
                let [from, to] = [columns.start, columns.end].map(|x| ((x - left) * size.channels) as usize);
                runs.push((first as usize, row[from..to].to_vec()));
            }
        }
        runs
    }
}

/// The middles of so many equal parts of a length.
fn spread(len: u32, count: u32) -> Vec<u32> {
    let middle = |index: u32| u64::from(len) * u64::from(2 * index + 1) / u64::from(2 * count);
    (0..count).map(|index| middle(index) as u32).collect()
}
