//! What is particular to a volume's PSF.

use super::Psf;
use crate::{Extent, Result};

/// A microscope's PSF is about this many times as long as it is wide.
const ELONGATION: f32 = 2.5;

impl Psf {
    /// The part of it within so many slices, rows and columns of its origin.
    pub(crate) fn within(&self, reach: [u32; 3]) -> Result<Self> {
        let old = self.extent().axes();
        let new = [0, 1, 2].map(|axis| old[axis].min(2 * reach[axis].min(Self::MAX_SIDE) + 1));
        if new == old {
            return Ok(self.clone());
        }
        let [slices, rows, columns] = [0, 1, 2].map(|axis| {
            let first = old[axis] / 2 - new[axis] / 2;
            first..first + new[axis]
        });
        let mut taps = Vec::new();
        for slice in slices {
            rows.clone()
                .for_each(|row| taps.extend(columns.clone().map(|column| self.at([slice, row, column]))));
        }
        Ok(Self { rough: self.rough, trust: self.trust, ..Self::from_slices(new.into(), &taps)? })
    }

    /// The same without the outer slices, rows and columns, as long as they hold no more than this
    /// share of the light on each axis.
    pub(super) fn trimmed(&self, share: f32) -> Result<Self> {
        let axes = self.extent().axes();
        let mut sums = axes.map(|len| vec![0.0; len as usize / 2 + 1]);
        for (at, tap) in positions(self.extent()).zip(&self.taps) {
            (0..3).for_each(|axis| sums[axis][at[axis].abs_diff(axes[axis] / 2) as usize] += tap.abs());
        }
        self.within(sums.map(|sums| {
            let mut outer = 0.0;
            let last = sums.iter().rposition(|sum| {
                outer += sum;
                outer > share
            });
            last.unwrap_or(0) as u32
        }))
    }

    /// A pixel's side over the slices' spacing, as far as the PSF's own shape tells. It is at most 1.
    pub(crate) fn slice_weight(&self) -> f32 {
        let (peak, _) =
            positions(self.extent()).zip(&self.taps).max_by(|a, b| a.1.total_cmp(b.1)).expect("taps");
        // The lengths of the lines through the peak, in units of its height.
        let [depth, height, width] = [0, 1, 2].map(|axis| {
            let along =
                |place| self.at(std::array::from_fn(|other| if other == axis { place } else { peak[other] }));
            (0..self.extent().axes()[axis]).map(|place| (along(place) / self.at(peak)).powi(2)).sum::<f32>()
        });
        (depth / (height * width).sqrt() / ELONGATION).min(1.0)
    }

    fn at(&self, [slice, row, column]: [u32; 3]) -> f32 {
        self.taps[((slice * self.height + row) * self.width + column) as usize]
    }
}

/// Each voxel's slice, row and column, in the order in which they lie.
pub(super) fn positions(Extent { width, height, depth }: Extent) -> impl Iterator<Item = [u32; 3]> + Clone {
    (0..depth).flat_map(move |slice| {
        (0..height).flat_map(move |row| (0..width).map(move |column| [slice, row, column]))
    })
}
