//! A PSF that varies over the frame.

use std::sync::Arc;

use rayon::prelude::*;

use super::Psf;
use super::mixture::Mixture;
use crate::error::ensure;
use crate::image::shared_rows;
use crate::{Region, Result, Size};

const MOST_CELLS: usize = 4096;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Grid {
    /// Its rows and columns.
    size: [u32; 2],
    /// Row by row. They have one size.
    cells: Arc<[Psf]>,
    /// One for each channel.
    mixtures: Vec<Arc<Mixture>>,
    /// For the image's rows and for its columns: where they start in the frame and how far they go, in
    /// shares of it.
    spans: [[f32; 2]; 2],
}

/// Where some rows and some columns are, in shares of an image's height and width.
pub type Places = [Vec<f32>; 2];

impl Psf {
    /// Builds a PSF that varies over the frame. The frame is cut into equal cells, with this many
    /// `columns`, and each of these is the PSF in the middle of one, row by row. Between those it changes
    /// evenly. Its own [`Self::taps`] are their mean.
    ///
    /// # Errors
    ///
    /// Fails if they do not fill their rows, are over 4096, have slices, or differ in their channels.
    pub fn from_grid(columns: u32, cells: &[Self]) -> Result<Self> {
        let count = cells.len();
        ensure!(
            count > 0 && count.is_multiple_of(columns as usize),
            "{count} PSFs do not fill a grid of {columns} columns"
        );
        ensure!(
            count <= MOST_CELLS,
            "the grid has {count} PSFs, over the limit of {MOST_CELLS}; make it coarser"
        );
        cells.iter().try_for_each(Self::ensure_flat)?;
        let channels = cells[0].channels();
        ensure!(cells.iter().all(|cell| cell.channels() == channels), "a grid's PSFs need the same channels");

        let side = cells.iter().map(Self::side).max().expect("there are some") | 1;
        let rough = cells.iter().any(|cell| cell.rough);
        let square = |taps| Self { width: side, height: side, rough, ..cells[0].with_taps(taps) };
        let padded = |cell: &Self| {
            square((0..channels).flat_map(|channel| cell.channel(channel).centred(side)).collect())
        };
        let cells = Arc::<[Self]>::from_iter(cells.iter().map(padded));
        let mean = |tap: usize| cells.iter().map(|cell| cell.taps[tap]).sum::<f32>() / count as f32;
        let mean = square((0..cells[0].taps.len()).map(mean).collect());

        let len = (side * side) as usize;
        let mixture = |channel: usize| {
            Arc::new(Mixture::of(&Vec::from_iter(
                cells.iter().map(|cell| &cell.taps[channel * len..][..len]),
            )))
        };
        let mixtures = Vec::from_iter((0..channels as usize).map(mixture));
        let size = [count as u32 / columns, columns];
        let grid = Grid { size, cells, mixtures, spans: [[0.0, 1.0]; 2] };
        Ok(Self { grid: (count > 1).then_some(grid), ..mean })
    }

    /// Whether it was [built from a grid](Self::from_grid).
    pub fn varies(&self) -> bool {
        self.grid.is_some()
    }

    /// The rows and the columns of its grid: one of each unless it varies.
    pub fn grid_size(&self) -> [u32; 2] {
        self.grid.as_ref().map_or([1; 2], |grid| grid.size)
    }

    /// The PSF of each cell of that grid, row by row.
    pub fn cells(&self) -> &[Self] {
        self.grid.as_ref().map_or(std::slice::from_ref(self), |grid| &grid.cells)
    }

    /// The PSF for a part that is cut out of an image of size `whole`.
    #[must_use]
    pub fn part(&self, region: Region, whole: Size) -> Self {
        self.window([region.top, region.left].map(i64::from), [region.height, region.width], whole)
    }

    /// The same for a part with this first row and column, and this height and width.
    #[doc(hidden)]
    pub fn window(&self, corner: [i64; 2], size: [u32; 2], whole: Size) -> Self {
        let mut psf = self.clone();
        for (axis, [start, length]) in psf.grid.iter_mut().flat_map(|grid| &mut grid.spans).enumerate() {
            let pixel = *length / [whole.height, whole.width][axis] as f32;
            *start += corner[axis] as f32 * pixel;
            *length = size[axis] as f32 * pixel;
        }
        psf
    }

    /// How many PSFs are mixed at these places, for its first channel; none unless it varies.
    pub(crate) fn parts_at(&self, places: &Places) -> u32 {
        self.grid.as_ref().map_or(0, |grid| grid.parts_at(places).len() as u32)
    }

    /// The taps of those, each in a square of this side, and then each one's share at every place, and each one's
    /// company. Any more that `count` asks for have no share.
    pub(crate) fn mixture_at(&self, places: &Places, count: u32, side: u32) -> [Vec<f32>; 3] {
        let grid = self.grid.as_ref().expect("it varies");
        let parts = grid.parts_at(places);
        let taps_of = |&part: &usize| grid.cells[grid.mixtures[0].cells[part]].centred(side);
        let taps = parts.iter().cycle().take(count as usize).flat_map(taps_of).collect();

        let [rows, columns] = [0, 1].map(|axis| grid.neighbours(axis, &places[axis]));
        let mut shares = vec![0.0; count as usize * rows.len() * columns.len()];
        for (plane, &part) in shares.chunks_mut(rows.len() * columns.len()).zip(&parts) {
            let share = |row: usize, column: usize| {
                grid.mixtures[0].shares[row * grid.size[1] as usize + column][part]
            };
            shared_rows(plane, columns.len()).for_each(|(y, row)| {
                let along =
                    Vec::from_iter((0..grid.size[1] as usize).map(|x| rows[y].between(|y| share(y, x))));
                row.iter_mut()
                    .zip(&columns)
                    .for_each(|(value, column)| *value = column.between(|x| along[x]));
            });
        }

        let company = |[part, other]: [usize; 2]| Some(grid.company(*parts.get(part)?, *parts.get(other)?));
        let pairs = (0..count as usize).flat_map(|part| (0..count as usize).map(move |other| [part, other]));
        [taps, shares, pairs.map(|pair| company(pair).unwrap_or(0.0)).collect()]
    }
}

impl Grid {
    pub(super) fn channel(&self, index: u32) -> Self {
        let cells = self.cells.iter().map(|cell| cell.channel(index)).collect();
        Self { cells, mixtures: vec![self.mixtures[index as usize].clone()], ..*self }
    }

    pub(super) fn upside_down(&self) -> Self {
        let columns = self.size[1] as usize;
        let cells = self.cells.chunks(columns).rev().flatten().map(Psf::upside_down);
        let flipped = Psf::from_grid(self.size[1], &Vec::from_iter(cells)).expect("it was a grid");
        let [[start, length], across] = self.spans;
        Self { spans: [[1.0 - start - length, length], across], ..flipped.grid.expect("it still is") }
    }

    fn neighbours(&self, axis: usize, places: &[f32]) -> Vec<Neighbours> {
        let [start, length] = self.spans[axis];
        let count = self.size[axis] as f32;
        let of_place = |place: &f32| {
            let at = ((start + place * length) * count - 0.5).clamp(0.0, count - 1.0);
            Neighbours { before: at.floor() as usize, after: at.ceil() as usize, share: at.fract() }
        };
        places.iter().map(of_place).collect()
    }

    /// The other's mean share where a part is used, in the cells and between them.
    fn company(&self, part: usize, other: usize) -> f32 {
        let [rows, columns] = self.size.map(|len| len as usize);
        let shares = &self.mixtures[0].shares;
        let mut sums = [0.0; 2];
        for (y, x) in (0..2 * rows - 1).flat_map(|y| (0..2 * columns - 1).map(move |x| (y, x))) {
            let cells =
                [y / 2, y.div_ceil(2)].map(|row| [x / 2, x.div_ceil(2)].map(|column| row * columns + column));
            let share =
                |part: usize| cells.as_flattened().iter().map(|&cell| shares[cell][part]).sum::<f32>() / 4.0;
            sums = [sums[0] + share(part) * share(other), sums[1] + share(part)];
        }
        sums[0] / sums[1]
    }

    /// Those of the mixture's parts that have a share anywhere among these places.
    fn parts_at(&self, places: &Places) -> Vec<usize> {
        let [rows, columns] = [0, 1].map(|axis| {
            let neighbours = self.neighbours(axis, &places[axis]);
            neighbours[0].before..=neighbours[neighbours.len() - 1].after
        });
        let mixture = &self.mixtures[0];
        let shares = Vec::from_iter(
            rows.flat_map(|row| &mixture.shares[row * self.size[1] as usize..][columns.clone()]),
        );
        (0..mixture.cells.len()).filter(|&part| shares.iter().any(|shares| shares[part] > 0.0)).collect()
    }
}

/// The two cells along an axis that a place lies between, and how far it is towards the second.
struct Neighbours {
    before: usize,
    after: usize,
    share: f32,
}

impl Neighbours {
    fn between(&self, value: impl Fn(usize) -> f32) -> f32 {
        (1.0 - self.share) * value(self.before) + self.share * value(self.after)
    }
}
