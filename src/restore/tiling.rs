//! Where an image, or each tile of it, lies on the periodic canvas that the methods work on.

use super::Boundary;
use crate::graph::{fft_size_from, fft_supports};
use crate::{Method, Size};

/// The least unseen margin round a frame: the networks were trained with this one.
const LEAST_MARGIN: u32 = 16;
/// The networks halve their input three times, so tiles start on this grid to agree.
pub const ALIGNMENT: u32 = 8;
/// Neighbouring tiles fade into each other over this many pixels.
pub const BLEND: u32 = 32;

/// The tiles along one axis. All have one size, so that one plan serves them.
#[derive(Clone)]
pub struct Axis {
    /// The image's length.
    pub len: u32,
    /// A tile's length.
    pub frame: u32,
    pub canvas: u32,
    /// Where the frame starts on the canvas.
    pub margin: u32,
    /// Where each tile starts in the image. A periodic image's tiles run past its ends.
    pub starts: Vec<i64>,
}

impl Axis {
    fn split(len: u32, count: u32, request: &Request) -> Self {
        let wrapped = if request.boundary == Boundary::Periodic { request.overlap } else { 0 };
        let span = len + 2 * wrapped;
        let shared = u64::from(2 * request.overlap + ALIGNMENT) * u64::from(count - 1);
        let least_frame = (u64::from(span) + shared).div_ceil(count.into()).min(span.into()) as u32;
        let last_start = (span - least_frame) / ALIGNMENT;
        let start = |index: u32| i64::from(last_start) * i64::from(index) / i64::from(count - 1).max(1);
        let (frame, margin) =
            (span - last_start * ALIGNMENT, LEAST_MARGIN.max(request.psf_side / 2 + request.gap));
        let starts =
            (0..count).map(|index| start(index) * i64::from(ALIGNMENT) - i64::from(wrapped)).collect();
        Self { len, frame, canvas: fft_size_from(frame + 2 * margin), margin, starts }
    }

    /// For each position of a tile that counts: that position, the image's, and the tile's share.
    pub fn shares(&self, tile: usize) -> impl Iterator<Item = (usize, usize, f32)> {
        // How far a position is past the seam before a tile, from 0 to 1.
        let past = move |tile: usize, at: i64| match self.starts.get(tile) {
            _ if tile == 0 => 1.0,
            None => 0.0,
            Some(start) => {
                let seam = (start + self.starts[tile - 1] + i64::from(self.frame)) / 2;
                ((at - seam) as f32 / BLEND as f32 + 0.5).clamp(0.0, 1.0)
            }
        };
        let start = self.starts[tile];
        let inside = start.max(0)..(start + i64::from(self.frame)).min(self.len.into());
        let shares =
            inside.map(move |at| ((at - start) as usize, at as usize, past(tile, at) - past(tile + 1, at)));
        shares.filter(|&(_, _, share)| share > 0.0)
    }
}

/// What is to be tiled.
pub struct Request {
    pub size: Size,
    pub boundary: Boundary,
    pub psf_side: u32,
    /// How far a tile must reach past a seam for its own edge not to show there.
    pub overlap: u32,
    /// More margin, beyond what the PSF reaches, to keep opposite edges apart as the canvas wraps.
    pub gap: u32,
}

impl Request {
    pub fn restoring(method: Method, size: Size, boundary: Boundary, psf_side: u32) -> Self {
        let gap = if method == Method::Wiener { 16 } else { 0 };
        Self { size, boundary, psf_side, overlap: Self::overlap(method, psf_side), gap }
    }

    /// A method's reach fades with distance, and grows with the PSF.
    pub fn overlap(method: Method, psf_side: u32) -> u32 {
        let reach = (2 * psf_side).clamp(64, 64 + psf_side).next_multiple_of(ALIGNMENT);
        match method {
            // These reduce over each tile, so no overlap would make theirs agree exactly.
            Method::Irestnet => 3 * psf_side.max(BLEND) / 4,
            Method::Nbdn => psf_side.max(BLEND),
            // A linear filter's ripples carry far.
            Method::Wiener => reach + 32,
            _ => reach,
        }
    }
}

#[derive(Clone)]
pub struct Tiling {
    pub rows: Axis,
    pub columns: Axis,
}

impl Tiling {
    /// The tiling that does the least work on a canvas within these sides and this area.
    pub fn best(request: &Request, longest: [u32; 2], most_area: u64) -> Option<Self> {
        let Size { height, width, .. } = request.size;
        let fits = |tiling: &Self| {
            tiling.rows.canvas <= longest[0]
                && tiling.columns.canvas <= longest[1]
                && tiling.area() <= most_area
        };
        // Any other periodic image is continued round its edges, and treated as an open frame.
        let is_canvas = request.boundary == Boundary::Periodic
            && height % ALIGNMENT == 0
            && width % ALIGNMENT == 0
            && fft_supports([height, width])
            && request.psf_side <= height.min(width);
        let whole = |len| Axis { len, frame: len, canvas: len, margin: 0, starts: vec![0] };
        let exact = is_canvas.then(|| Self { rows: whole(height), columns: whole(width) });
        exact.filter(fits).or_else(|| {
            let [rows, columns] = [(height, longest[0]), (width, longest[1])]
                .map(|(len, longest)| splits(len, longest, request));
            let pairs = rows.iter().flat_map(|rows| columns.iter().map(move |columns| (rows, columns)));
            let small = pairs
                .filter(|(rows, columns)| u64::from(rows.canvas) * u64::from(columns.canvas) <= most_area);
            let work = |axis: &Axis| u64::from(axis.canvas) * axis.starts.len() as u64;
            let (rows, columns) = small.min_by_key(|(rows, columns)| work(rows) * work(columns))?;
            Some(Self { rows: rows.clone(), columns: columns.clone() })
        })
    }

    /// The canvas's.
    pub fn area(&self) -> u64 {
        u64::from(self.rows.canvas) * u64::from(self.columns.canvas)
    }

    pub fn count(&self) -> usize {
        self.rows.starts.len() * self.columns.starts.len()
    }

    /// A property of both axes.
    pub fn both(&self, property: impl Fn(&Axis) -> u32) -> [u32; 2] {
        [property(&self.rows), property(&self.columns)]
    }
}

/// Ways to split an axis, down to tiles that keep as much as they share with one neighbour.
fn splits(len: u32, longest: u32, request: &Request) -> Vec<Axis> {
    let counts = std::iter::successors(Some(len.div_ceil(longest)), |count| Some(count + 1 + count / 16));
    let counts = counts.take_while(|&count| count == 1 || len / count >= request.overlap.max(BLEND));
    counts.map(|count| Axis::split(len, count, request)).filter(|axis| axis.canvas <= longest).collect()
}
