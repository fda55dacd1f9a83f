//! Cutting a tile from an image or a volume, and adding its result back.

use std::ops::Range;

use rayon::prelude::*;

use super::Axis;
use crate::error::{Error, Result};
use crate::image::{Image, Volume, all_finite, shared_rows};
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

    /// A tile's samples, in runs of one length: its own rows if they are unbroken, or else a copy in `spare`.
    fn gather<'a>(&'a self, place: Place<'_>, spare: &'a mut Vec<f32>) -> Result<Vec<&'a [f32]>>;

    /// Adds a tile's share of each sample, and tells whether those were all finite.
    fn add(&mut self, place: Place<'_>, tile: &[f32]) -> Result<bool>;
}

impl Tiled for Image {
    fn zeros(&self) -> Result<Self> {
        let zeros = unsmear_kernels::zeros(self.samples().len()).ok_or(Error::OutOfMemory)?;
        Ok(Self::new(self.size(), zeros)?.with_encoding(self.encoding))
    }

    fn gather<'a>(&'a self, place: Place<'_>, spare: &'a mut Vec<f32>) -> Result<Vec<&'a [f32]>> {
        let channels = self.size().channels as usize;
        let row_len = place.columns.0.frame as usize * channels;
        if let [Some(rows), Some(columns)] = [place.rows, place.columns].map(unbroken) {
            let rows = self.rows().skip(rows.start as usize).take(rows.len());
            return Ok(rows.map(|row| &row[columns.start as usize * channels..][..row_len]).collect());
        }
        let [top, left] = place.corner();
        spare.resize(place.area() * channels, 0.0);
        self.copy_wrapped([left, top], spare, row_len);
        Ok(vec![spare])
    }

    fn add(&mut self, place: Place<'_>, tile: &[f32]) -> Result<bool> {
        Ok(place.scatter(tile, 1.0, self, 0))
    }
}

impl Tiled for Volume {
    fn zeros(&self) -> Result<Self> {
        self.blank(self.extent())
    }

    fn gather<'a>(&'a self, place: Place<'_>, spare: &'a mut Vec<f32>) -> Result<Vec<&'a [f32]>> {
        let (slices, index) = place.slices.expect("a volume is tiled in depth");
        let [top, left] = place.corner();
        let rows = place.band();
        spare.resize(slices.frame as usize * place.area(), 0.0);
        for (slice, samples) in (slices.starts[index]..).zip(spare.chunks_mut(place.area())) {
            let band = self.band(slice.rem_euclid(slices.len.into()) as u32, rows.clone())?;
            band.copy_wrapped([left, top - i64::from(rows.start)], samples, place.columns.0.frame as usize);
        }
        Ok(vec![spare])
    }

    fn add(&mut self, place: Place<'_>, tile: &[f32]) -> Result<bool> {
        let (slices, index) = place.slices.expect("a volume is tiled in depth");
        let rows = place.band();
        let mut is_finite = true;
        for (own, slice, share) in slices.shares(index) {
            let mut band = self.band(slice as u32, rows.clone())?;
            is_finite &= place.scatter(&tile[own * place.area()..], share, &mut band, rows.start as usize);
            self.set_band(slice as u32, rows.start, &band)?;
        }
        Ok(is_finite)
    }
}

/// A tile's stretch of an axis, unless it goes round an edge.
fn unbroken((axis, index): (&Axis, usize)) -> Option<Range<u32>> {
    let start = u32::try_from(axis.starts[index]).ok()?;
    Some(start..start + axis.frame).filter(|stretch| stretch.end <= axis.len)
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

    /// Rows that hold it.
    fn band(self) -> Range<u32> {
        unbroken(self.rows).unwrap_or(0..self.rows.0.len)
    }

    /// Adds this much of the tile's share of each pixel to the rows from `first_row` on, and tells
    /// whether all that was finite.
    fn scatter(self, tile: &[f32], weight: f32, band: &mut Image, first_row: usize) -> bool {
        let channels = band.size().channels as usize;
        let [down, across] =
            [self.rows, self.columns].map(|(axis, index)| Vec::from_iter(axis.shares(index)));
        let (&[(tile_top, top, _), ..], &[(tile_left, left, _), ..]) = (&down[..], &across[..]) else {
            return true;
        };
        let shares = across.iter().flat_map(|&(.., share)| std::iter::repeat_n(weight * share, channels));
        let shares = Vec::from_iter(shares);
        let row_len = band.size().width as usize * channels;
        let own_rows = &mut band.samples_mut()[(top - first_row) * row_len..][..down.len() * row_len];
        let add_row = |(y, row): (usize, &mut [f32])| {
            let from = &tile[((tile_top + y) * self.columns.0.frame as usize + tile_left) * channels..]
                [..shares.len()];
            let (.., row_share) = down[y];
            let terms = shares.iter().zip(from).map(|(share, value)| row_share * share * value);
            row[left * channels..].iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
            all_finite(from)
        };
        shared_rows(own_rows, row_len).map(add_row).reduce(|| true, |a, b| a & b)
    }
}
