//! Cutting a tile from an image, and adding its result back.

use rayon::prelude::*;

use super::tiling::Axis;
use crate::Image;
use crate::image::shared_rows;

/// One tile of some channels.
pub struct Place<'a> {
    pub axes: [&'a Axis; 2],
    pub index: [usize; 2],
    pub channels: std::ops::Range<usize>,
}

impl Place<'_> {
    /// The tile's samples: the image's own if they lie together there, or else a copy in `spare`.
    pub fn gather<'a>(&self, image: &'a Image, spare: &'a mut Vec<f32>) -> &'a [f32] {
        let [rows, columns] = self.axes;
        let (stride, count, width) =
            (image.size().channels as usize, self.channels.len(), columns.len as usize);
        let (top, left) = (rows.starts[self.index[0]], columns.starts[self.index[1]]);
        let (row_len, len) = (columns.frame as usize * count, (rows.frame * columns.frame) as usize * count);
        let is_inside = top >= 0 && top + i64::from(rows.frame) <= rows.len.into();
        if is_inside && left == 0 && columns.frame == columns.len && count == stride {
            return &image.samples()[top as usize * row_len..][..len];
        }
        spare.resize(len, 0.0);
        shared_rows(spare, row_len).for_each(|(tile_y, mut rest)| {
            let y = (top + tile_y as i64).rem_euclid(rows.len.into()) as usize;
            let (row, mut x) =
                (&image.samples()[y * width * stride..], left.rem_euclid(width as i64) as usize);
            while !rest.is_empty() {
                let (run, from);
                ((run, rest), from) =
                    (rest.split_at_mut(rest.len().min((width - x) * count)), &row[x * stride..]);
                match count == stride {
                    true => run.copy_from_slice(&from[..run.len()]),
                    false => (run.iter_mut().zip(from[self.channels.start..].iter().step_by(stride)))
                        .for_each(|(to, from)| *to = *from),
                }
                x = 0;
            }
        });
        spare
    }

    /// Adds the tile's share of each pixel to the image.
    pub fn scatter(&self, tile: &[f32], image: &mut Image) {
        let [rows, columns] = self.axes;
        let (stride, count) = (image.size().channels as usize, self.channels.len());
        let [down, across] = [0, 1].map(|axis| Vec::from_iter(self.axes[axis].shares(self.index[axis])));
        let (&[(tile_top, top, _), ..], &[(tile_left, left, _), ..]) = (&down[..], &across[..]) else {
            return;
        };
        let shares = Vec::from_iter(across.iter().flat_map(|&(.., share)| std::iter::repeat_n(share, count)));
        let row_len = image.samples().len() / rows.len as usize;
        shared_rows(&mut image.samples_mut()[top * row_len..][..down.len() * row_len], row_len).for_each(
            |(y, row)| {
                let from = &tile[((tile_top + y) * columns.frame as usize + tile_left) * count..];
                let (to, row_share) = (&mut row[left * stride + self.channels.start..], down[y].2);
                let terms = shares.iter().zip(from).map(|(share, value)| row_share * share * value);
                match count == stride {
                    true => to.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term),
                    false => to.iter_mut().step_by(stride).zip(terms).for_each(|(sum, term)| *sum += term),
                }
            },
        );
    }
}
