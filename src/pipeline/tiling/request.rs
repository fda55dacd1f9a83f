//! What is to be tiled, and what each of its axes needs.

use super::BLEND;
use crate::image::{Extent, Size};
use crate::pipeline::options::Boundary;

/// The least unseen margin round an image: the networks were trained with this one.
const LEAST_MARGIN: u32 = 16;

#[derive(Clone, Copy, PartialEq)]
pub struct Request {
    pub boundary: Boundary,
    pub channels: u32,
    /// Only a volume has these.
    pub slices: Option<Span>,
    pub rows: Span,
    pub columns: Span,
}

/// One axis.
#[derive(Clone, Copy, PartialEq)]
pub struct Span {
    pub len: u32,
    /// The PSF's length.
    pub psf: u32,
    /// What is unseen at each end of a tile.
    pub margin: u32,
    /// How far a tile must reach past a seam for its own edge not to show there.
    pub overlap: u32,
    /// Neighbouring tiles fade into each other over this length.
    pub blend: u32,
}

impl Request {
    /// `gap` is more margin, beyond what the PSF reaches, to keep opposite edges apart as the canvas wraps.
    pub fn of_image(size: Size, boundary: Boundary, psf_side: u32, overlap: u32, gap: u32) -> Self {
        let margin = LEAST_MARGIN.max(psf_side / 2 + gap);
        let span = |len| Span { len, psf: psf_side, margin, overlap, blend: BLEND };
        Self {
            boundary,
            channels: size.channels,
            slices: None,
            rows: span(size.height),
            columns: span(size.width),
        }
    }

    /// A microscope's PSF is about as large as its stack, and nearly all of that is faint haze. So
    /// opposite faces share the outer part of their margins, which halves the work.
    pub fn of_volume(extent: Extent, boundary: Boundary, psf: Extent) -> Self {
        let [slices, rows, columns] = [0, 1, 2].map(|axis| {
            let psf = psf.axes()[axis];
            let overlap = Self::volume_overlap(psf);
            let margin = (psf / 2).div_ceil(2).max(4);
            Span { len: extent.axes()[axis], psf, margin, overlap, blend: overlap }
        });
        Self { boundary, channels: 1, slices: Some(slices), rows, columns }
    }

    /// For a PSF of this length.
    pub fn volume_overlap(psf: u32) -> u32 {
        (3 * (psf / 2) / 4).max(8)
    }

    pub fn spans(&self) -> impl Iterator<Item = &Span> {
        self.slices.iter().chain([&self.rows, &self.columns])
    }
}
