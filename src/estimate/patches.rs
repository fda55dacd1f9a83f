//! Patches from all over a picture, each small enough to have one PSF.

use super::descent::Descent;
use super::gauge::{Gauge, Stage};
use super::pyramid::{Octave, Pyramid};
use super::taps::Taps;
use crate::image::plane::{At, grid};
use crate::{Context, Psf, Result, Size};

pub const SIDE: i32 = 192;
/// The picture is cut into at most so many cells along its shorter and its longer side.
const MOST_CELLS: [i32; 2] = [3, 4];
/// Patches overlap by at most a third.
const LEAST_CELL: i32 = 2 * SIDE / 3;
/// With fewer than this, any field would fit them.
const LEAST_PATCHES: usize = 6;
/// A sharp patch counts as much as one that should gain this many dB.
const SHARP_WEIGHT: f32 = 3.0;
/// A picture needs this many pixels a side to hold enough.
pub const LEAST_PICTURE: i32 = 3 * LEAST_CELL;

/// Down and across from the middle of the frame, in shares of the way to a corner.
pub type Place = [f32; 2];

pub struct Patch {
    pub place: Place,
    pub pyramid: Pyramid,
    /// The PSF that it shows.
    pub taps: Taps,
    /// How far that can be believed: mostly, the dB that it is expected to gain.
    pub weight: f32,
}

pub struct Patches {
    pub all: Vec<Patch>,
    /// How many of the picture's pixels lie along one of theirs.
    pub factor: f32,
}

impl Patches {
    /// That with the most edges in each cell of a grid. `None` if too few show any.
    pub async fn survey(
        context: &Context,
        picture: &Pyramid,
        octave: Octave,
        gauge: &Gauge,
    ) -> Result<Option<Self>> {
        gauge.begin(Stage::Survey);
        let mut parts = windows(picture, octave);
        parts.retain(|(_, pyramid)| pyramid.has_edges());
        if parts.len() < LEAST_PATCHES {
            return Ok(None);
        }
        let mut descent = Descent::new(context, picture, gauge);
        let mut opinions = Vec::new();
        for (_, pyramid) in &parts {
            descent.turn_to(pyramid);
            opinions.push(descent.glance(None).await?);
        }
        let all = parts.into_iter().zip(opinions).map(|((place, pyramid), opinion)| Patch {
            place,
            pyramid,
            // A bare patch shows a wide blur, so one that shows none is believed, though it gains nothing.
            weight: opinion.forecast.gain.max(SHARP_WEIGHT / opinion.taps.width().powi(2)),
            taps: opinion.taps,
        });
        Ok(Some(Self { all: all.collect(), factor: (1 << octave) as f32 }))
    }

    /// The mean of something over them, by their weights.
    pub fn mean(&self, of: impl Fn(usize, &Patch) -> f32) -> f32 {
        let terms = self.all.iter().enumerate().map(|(index, patch)| patch.weight * of(index, patch));
        terms.sum::<f32>() / self.total_weight()
    }

    pub fn total_weight(&self) -> f32 {
        self.all.iter().map(|patch| patch.weight).sum()
    }
}

fn windows(picture: &Pyramid, octave: Octave) -> Vec<(Place, Pyramid)> {
    let lengths = picture.layers[0].grey.size();
    let size = Size { height: lengths[0] as u32, width: lengths[1] as u32, channels: 1 };
    let side = SIDE << octave;
    if picture.shorter_side() < LEAST_PICTURE << octave {
        return Vec::new();
    }
    let is_longer = [lengths[0] > lengths[1], lengths[0] <= lengths[1]];
    let most = is_longer.map(|is_longer| MOST_CELLS[usize::from(is_longer)]);
    let counts = [0, 1].map(|axis| (lengths[axis] / (LEAST_CELL << octave)).min(most[axis]));
    let spans = [0, 1].map(|axis| (lengths[axis] / counts[axis]).max(side));
    let window = |cell: At| {
        let start = [0, 1].map(|axis| cell[axis] * (lengths[axis] - spans[axis]) / (counts[axis] - 1));
        let end = [0, 1].map(|axis| start[axis] + spans[axis]);
        let corner = picture.best_corner([side as f32; 2], [start, end]);
        let place = outwards(corner.map(|at| (at + side / 2) as f32), size);
        (place, picture.part(octave, [corner.map(|at| at >> octave), [SIDE; 2]]))
    };
    grid(counts).map(window).collect()
}

/// The place of a pixel.
pub fn outwards(pixel: [f32; 2], size: Size) -> Place {
    let half = [size.height, size.width].map(|len| len as f32 / 2.0);
    [0, 1].map(|axis| (pixel[axis] - half[axis]) / half[0].hypot(half[1]))
}

/// A grid with so many cells along each side, from the PSF in the middle of each.
pub fn gridded(cells: i32, size: Size, psf_at: impl Fn(Place) -> Result<Psf>) -> Result<Psf> {
    let psfs = grid([cells; 2]).map(|cell| psf_at(cell_place(cell, cells, size)));
    Psf::from_grid(cells as u32, &psfs.collect::<Result<Vec<_>>>()?)
}

/// The middle of a cell, in a grid with so many along each side.
fn cell_place(cell: At, cells: i32, size: Size) -> Place {
    let lengths = [size.height, size.width];
    outwards([0, 1].map(|axis| (cell[axis] as f32 + 0.5) / cells as f32 * lengths[axis] as f32), size)
}
