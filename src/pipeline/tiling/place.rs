//! Cutting a tile from an image or a volume, and adding its result back.

use std::ops::Range;

use rayon::prelude::*;

use super::Axis;
use crate::error::Result;
use crate::image::{Image, PIECE, Volume, shared_rows};
use crate::psf::Places;

/// One tile.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub slices: Option<(&'a Axis, usize)>,
    pub rows: (&'a Axis, usize),
    pub columns: (&'a Axis, usize),
}

/// What can be worked on in tiles.
pub trait Tiled: Sized {
    /// Zeros in the same shape.
    fn zeros(&self) -> Result<Self>;

    /// A tile's samples: its own if they lie together, or else a copy in `spare`.
    fn gather<'a>(&'a self, place: Place<'_>, spare: &'a mut Vec<f32>) -> Result<&'a [f32]>;

    /// Adds a tile's share of each sample.
    fn add(&mut self, place: Place<'_>, tile: &[f32]) -> Result<()>;
}

impl Tiled for Image {
    fn zeros(&self) -> Result<Self> {
        // Lazy zeros would fault twice a page, as they were first read and then written.
        let zeros = rayon::iter::repeat_n(0.0, self.samples().len()).with_min_len(PIECE).collect();
        Ok(Self::new(self.size(), zeros)?.with_encoding(self.encoding))
    }

    fn gather<'a>(&'a self, place: Place<'_>, spare: &'a mut Vec<f32>) -> Result<&'a [f32]> {
        let [top, left] = place.corner();
        let row_len = place.columns.0.frame as usize * self.size().channels as usize;
        let len = place.rows.0.frame as usize * row_len;
        if place.inner_rows().is_some() && left == 0 && place.columns.0.frame == self.size().width {
            return Ok(&self.samples()[top as usize * row_len..][..len]);
        }
        spare.resize(len, 0.0);
        self.copy_wrapped([left, top], spare, row_len);
        Ok(spare)
    }

    fn add(&mut self, place: Place<'_>, tile: &[f32]) -> Result<()> {
        place.scatter(tile, 1.0, self, 0);
        Ok(())
    }
}

impl Tiled for Volume {
    fn zeros(&self) -> Result<Self> {
        self.blank(self.extent())
    }

    fn gather<'a>(&'a self, place: Place<'_>, spare: &'a mut Vec<f32>) -> Result<&'a [f32]> {
        let (slices, index) = place.slices.expect("a volume is tiled in depth");
        let [top, left] = place.corner();
        let rows = place.band();
        spare.resize(slices.frame as usize * place.area(), 0.0);
        for (slice, samples) in (slices.starts[index]..).zip(spare.chunks_mut(place.area())) {
            let band = self.band(slice.rem_euclid(slices.len.into()) as u32, rows.clone())?;
            band.copy_wrapped([left, top - i64::from(rows.start)], samples, place.columns.0.frame as usize);
        }
        Ok(spare)
    }

    fn add(&mut self, place: Place<'_>, tile: &[f32]) -> Result<()> {
        let (slices, index) = place.slices.expect("a volume is tiled in depth");
        let rows = place.band();
        for (own, slice, share) in slices.shares(index) {
            let mut band = self.band(slice as u32, rows.clone())?;
            place.scatter(&tile[own * place.area()..], share, &mut band, rows.start as usize);
            self.set_band(slice as u32, rows.start, &band)?;
        }
        Ok(())
    }
}

impl Place<'_> {
    /// Its first row and column.
    fn corner(self) -> [i64; 2] {
        [self.rows, self.columns].map(|(axis, index)| axis.starts[index])
    }

    /// Where the rows and the columns of its canvas are in the image.
    pub fn canvas(self) -> Places {
        [self.rows, self.columns].map(|(axis, index)| {
            let first = axis.starts[index] - i64::from(axis.margin);
            (first..).take(axis.canvas as usize).map(|at| (at as f32 + 0.5) / axis.len as f32).collect()
        })
    }

    fn area(self) -> usize {
        self.rows.0.frame as usize * self.columns.0.frame as usize
    }

    /// Its rows, unless they go round an edge.
    fn inner_rows(self) -> Option<Range<u32>> {
        let top = u32::try_from(self.corner()[0]).ok()?;
        Some(top..top + self.rows.0.frame).filter(|rows| rows.end <= self.rows.0.len)
    }

    /// Rows that hold it.
    fn band(self) -> Range<u32> {
        self.inner_rows().unwrap_or(0..self.rows.0.len)
    }

    /// Adds this much of the tile's share of each pixel to the rows from `first_row` on.
    fn scatter(self, tile: &[f32], weight: f32, band: &mut Image, first_row: usize) {
        let channels = band.size().channels as usize;
        let [down, across] =
            [self.rows, self.columns].map(|(axis, index)| Vec::from_iter(axis.shares(index)));
        let (&[(tile_top, top, _), ..], &[(tile_left, left, _), ..]) = (&down[..], &across[..]) else {
            return;
        };
        let shares = across.iter().flat_map(|&(.., share)| std::iter::repeat_n(weight * share, channels));
        let shares = Vec::from_iter(shares);
        let row_len = band.size().width as usize * channels;
        let own_rows = &mut band.samples_mut()[(top - first_row) * row_len..][..down.len() * row_len];
        shared_rows(own_rows, row_len).for_each(|(y, row)| {
            let from = &tile[((tile_top + y) * self.columns.0.frame as usize + tile_left) * channels..];
            let (.., row_share) = down[y];
            let terms = shares.iter().zip(from).map(|(share, value)| row_share * share * value);
            row[left * channels..].iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        });
    }
}
