//! Cutting a tile from an image, and adding its result back.

use rayon::prelude::*;

use super::tiling::Axis;
use crate::image::{Image, shared_rows};

/// One tile.
pub struct Place<'a> {
    pub axes: [&'a Axis; 2],
    pub index: [usize; 2],
}

impl Place<'_> {
    /// The tile's samples: the image's own if they lie together there, or else a copy in `spare`.
    pub fn gather<'a>(&self, image: &'a Image, spare: &'a mut Vec<f32>) -> &'a [f32] {
        let [rows, columns] = self.axes;
        let channels = image.size().channels as usize;
        let top = rows.starts[self.index[0]];
        let left = columns.starts[self.index[1]];
        let row_len = columns.frame as usize * channels;
        let len = rows.frame as usize * row_len;
        let is_inside = top >= 0 && top + i64::from(rows.frame) <= rows.len.into();
        if is_inside && left == 0 && columns.frame == columns.len {
            return &image.samples()[top as usize * row_len..][..len];
        }
        spare.resize(len, 0.0);
        image.copy_wrapped([left, top], spare, row_len);
        spare
    }

    /// Adds the tile's share of each pixel to the image.
    pub fn scatter(&self, tile: &[f32], image: &mut Image) {
        let [rows, columns] = self.axes;
        let channels = image.size().channels as usize;
        let [down, across] = [0, 1].map(|axis| Vec::from_iter(self.axes[axis].shares(self.index[axis])));
        let (&[(tile_top, top, _), ..], &[(tile_left, left, _), ..]) = (&down[..], &across[..]) else {
            return;
        };
        let shares =
            Vec::from_iter(across.iter().flat_map(|&(.., share)| std::iter::repeat_n(share, channels)));
        let row_len = image.samples().len() / rows.len as usize;
        let own_rows = &mut image.samples_mut()[top * row_len..][..down.len() * row_len];
        shared_rows(own_rows, row_len).for_each(|(y, row)| {
            let from = &tile[((tile_top + y) * columns.frame as usize + tile_left) * channels..];
            let (.., row_share) = down[y];
            let terms = shares.iter().zip(from).map(|(share, value)| row_share * share * value);
            row[left * channels..].iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        });
    }
}
