//! Cutting a tile from an image, and adding its result back.

use super::tiling::Axis;
use crate::Image;

/// One tile of some channels.
pub struct Place<'a> {
    pub axes: [&'a Axis; 2],
    pub index: [usize; 2],
    pub channels: std::ops::Range<usize>,
}

impl Place<'_> {
    pub fn gather(&self, image: &Image, tile: &mut Vec<f32>) {
        let [rows, columns] = self.axes;
        let (stride, width) = (image.size().channels as usize, columns.len as usize);
        tile.clear();
        for y in (rows.starts[self.index[0]]..).take(rows.frame as usize) {
            let row =
                &image.samples()[y.rem_euclid(rows.len.into()) as usize * width * stride..][..width * stride];
            let (mut x, mut left) =
                (columns.starts[self.index[1]].rem_euclid(width as i64) as usize, columns.frame as usize);
            while left > 0 {
                let run = &row[x * stride..][..left.min(width - x) * stride];
                match self.channels.len() == stride {
                    true => tile.extend_from_slice(run),
                    false => tile.extend(run[self.channels.start..].iter().step_by(stride)),
                }
                (x, left) = (0, left - run.len() / stride);
            }
        }
    }

    /// Adds the tile's share of each pixel to the image.
    pub fn scatter(&self, tile: &[f32], image: &mut Image) {
        let [rows, columns] = self.axes;
        let (stride, count) = (image.size().channels as usize, self.channels.len());
        let across = Vec::from_iter(columns.shares(self.index[1]));
        for (tile_y, y, row_share) in rows.shares(self.index[0]) {
            let from = &tile[tile_y * columns.frame as usize * count..];
            let to = &mut image.samples_mut()[y * columns.len as usize * stride + self.channels.start..];
            for &(tile_x, x, share) in &across {
                let pairs = to[x * stride..][..count].iter_mut().zip(&from[tile_x * count..]);
                pairs.for_each(|(sum, value)| *sum += row_share * share * value);
            }
        }
    }
}
