//! Where an image, or each tile of it, lies on the periodic canvas that the methods work on.

use super::options::Boundary;
use crate::graph::{fft_size_from, fft_supports};
use crate::image::Size;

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

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn tiles_fit_their_limits_and_share_out_every_pixel_once() {
        let mut random = ChaCha8Rng::seed_from_u64(0);
        let mut tiled = 0;
        for case in 0..300 {
            let size = Size {
                width: random.random_range(1..3000),
                height: random.random_range(1..3000),
                channels: 1,
            };
            let boundary = [Boundary::Open, Boundary::Periodic][case % 2];
            let psf_side = random.random_range(1..80);
            let request = Request { size, boundary, psf_side, overlap: random.random_range(24..150), gap: 0 };
            let most_area = random.random_range(300_000..3_000_000);
            let tiling = Tiling::best(&request, [2048; 2], most_area).expect("there is room for a tile");
            assert!(tiling.area() <= most_area && fft_supports(tiling.both(|axis| axis.canvas)));
            tiled += usize::from(tiling.count() > 1);

            for axis in [&tiling.rows, &tiling.columns] {
                assert!(axis.frame + 2 * axis.margin <= axis.canvas && axis.canvas <= 2048);
                let mut totals = vec![0.0; axis.len as usize];
                for (tile, start) in axis.starts.iter().enumerate() {
                    assert_eq!((start - axis.starts[0]) % i64::from(ALIGNMENT), 0);
                    axis.shares(tile).for_each(|(_, at, share)| totals[at] += share);
                }
                assert!(totals.iter().all(|total| (total - 1.0).abs() < 1e-6));
                let shared = |pair: &[i64]| pair[0] + i64::from(axis.frame) - pair[1];
                assert!(axis.starts.windows(2).all(|pair| shared(pair) >= 2 * i64::from(request.overlap)));
            }
        }
        assert!(tiled > 100);
    }
}
