//! Where an image or a volume, or each tile of it, lies on the periodic canvas that the methods work on.

mod place;
mod request;

pub use self::place::{Place, Tiled};
pub use self::request::Request;
use self::request::Span;
use super::options::Boundary;
use crate::graph::{fft_size_from, fft_supports};
use crate::psf::Psf;

/// The networks halve their input three times, so tiles start on this grid to agree.
pub const ALIGNMENT: u32 = 8;
/// Neighbouring tiles of an image fade into each other over this many pixels.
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
    blend: u32,
}

impl Axis {
    fn split(span: &Span, count: u32, boundary: Boundary) -> Self {
        let &Span { len, psf, margin, overlap, blend } = span;
        let wrapped = if boundary == Boundary::Periodic { overlap } else { 0 };
        let whole = len + 2 * wrapped;
        let shared = u64::from(2 * overlap + ALIGNMENT) * u64::from(count - 1);
        let least_frame = (u64::from(whole) + shared).div_ceil(count.into()).min(whole.into()) as u32;
        let last_start = (whole - least_frame) / ALIGNMENT;
        let start = |index: u32| i64::from(last_start) * i64::from(index) / i64::from(count - 1).max(1);
        let frame = whole - last_start * ALIGNMENT;
        let starts =
            (0..count).map(|index| start(index) * i64::from(ALIGNMENT) - i64::from(wrapped)).collect();
        Self { len, frame, canvas: fft_size_from(psf.max(frame + 2 * margin)), margin, starts, blend }
    }

    /// The axis as its own canvas, if the FFT takes that.
    fn exact(&Span { len, psf, blend, .. }: &Span) -> Option<Self> {
        let is_canvas = len.is_multiple_of(ALIGNMENT) && fft_supports([len; 2]) && psf <= len;
        is_canvas.then(|| Self { len, frame: len, canvas: len, margin: 0, starts: vec![0], blend })
    }

    /// For each position of a tile that counts: that position, the image's, and the tile's share.
    pub fn shares(&self, tile: usize) -> impl Iterator<Item = (usize, usize, f32)> {
        // How far a position is past the seam before a tile, from 0 to 1.
        let past = move |tile: usize, at: i64| match self.starts.get(tile) {
            _ if tile == 0 => 1.0,
            None => 0.0,
            Some(start) => {
                let seam = (start + self.starts[tile - 1] + i64::from(self.frame)) / 2;
                ((at - seam) as f32 / self.blend as f32 + 0.5).clamp(0.0, 1.0)
            }
        };
        let start = self.starts[tile];
        let inside = start.max(0)..(start + i64::from(self.frame)).min(self.len.into());
        let shares =
            inside.map(move |at| ((at - start) as usize, at as usize, past(tile, at) - past(tile + 1, at)));
        shares.filter(|&(_, _, share)| share > 0.0)
    }
}

#[derive(Clone)]
pub struct Tiling {
    /// Only a volume has these.
    pub slices: Option<Axis>,
    pub rows: Axis,
    pub columns: Axis,
}

impl Tiling {
    /// The tiling that does the least work on a canvas within this height and width, and this many points.
    pub fn best(request: &Request, [tallest, widest]: [u32; 2], most_points: u64) -> Option<Self> {
        // Any other periodic image is continued round its edges, and treated as an open frame.
        let exact = Self::exact(request).filter(|exact| {
            let others = exact.slices.iter().chain([&exact.columns]).map(|axis| axis.canvas);
            exact.rows.canvas <= tallest && others.max() <= Some(widest) && exact.points() <= most_points
        });
        exact.or_else(|| {
            let rows = splits(&request.rows, tallest, request.boundary);
            let columns = splits(&request.columns, widest, request.boundary);
            let slices = match &request.slices {
                Some(span) => Vec::from_iter(splits(span, widest, request.boundary).into_iter().map(Some)),
                None => vec![None],
            };
            let pairs = || rows.iter().flat_map(|rows| columns.iter().map(move |columns| [rows, columns]));
            let ways = slices.iter().flat_map(|slices| pairs().map(move |pair| (slices, pair)));
            let product = |(slices, pair): &(&Option<Axis>, [&Axis; 2]), factor: fn(&Axis) -> u64| {
                slices.iter().chain(*pair).map(factor).product::<u64>()
            };
            let (slices, [rows, columns]) = ways
                .filter(|way| product(way, |axis| axis.canvas.into()) <= most_points)
                .min_by_key(|way| product(way, |axis| u64::from(axis.canvas) * axis.starts.len() as u64))?;
            Some(Self { slices: slices.clone(), rows: rows.clone(), columns: columns.clone() })
        })
    }

    fn exact(request: &Request) -> Option<Self> {
        let slices = match &request.slices {
            Some(span) => Some(Axis::exact(span)?),
            None => None,
        };
        let exact =
            Self { slices, rows: Axis::exact(&request.rows)?, columns: Axis::exact(&request.columns)? };
        (request.boundary == Boundary::Periodic).then_some(exact)
    }

    fn axes(&self) -> impl Iterator<Item = &Axis> {
        self.slices.iter().chain([&self.rows, &self.columns])
    }

    /// As [`Self::best`]. Smaller tiles mix fewer of a varying PSF's parts, which may repay their overlap.
    pub fn best_for(request: &Request, psf: Option<&Psf>, limit: [u32; 2], most_points: u64) -> Option<Self> {
        /// The rest of a method's work costs about as much as this many parts.
        const OTHER_WORK: u64 = 2;
        let largest = Self::best(request, limit, most_points)?;
        let Some(psf) = psf.filter(|psf| psf.varies()) else { return Some(largest) };
        let smaller = |last: &Self| Self::best(request, limit, 2 * last.points() / 3);
        let work = |tiling: &Self| {
            tiling.points() * tiling.count() as u64 * (OTHER_WORK + u64::from(tiling.most_parts(psf)))
        };
        std::iter::successors(Some(largest), smaller).take(10).min_by_key(work)
    }

    /// The most PSFs that any tile mixes; none unless the PSF varies.
    pub fn most_parts(&self, psf: &Psf) -> u32 {
        let tiles = if psf.varies() { 0..self.count() } else { 0..0 };
        tiles.map(|tile| psf.parts_at(&self.place(tile).canvas())).max().unwrap_or(0)
    }

    /// The canvas's pixels or voxels.
    pub fn points(&self) -> u64 {
        self.axes().map(|axis| u64::from(axis.canvas)).product()
    }

    pub fn count(&self) -> usize {
        self.axes().map(|axis| axis.starts.len()).product()
    }

    /// The share of all tiles' canvases that is not the image.
    pub fn overlap(&self) -> f32 {
        let own = self.axes().map(|axis| axis.len as f32).product::<f32>();
        1.0 - own / (self.points() as f32 * self.count() as f32)
    }

    pub fn place(&self, tile: usize) -> Place<'_> {
        let [down, across] = [&self.rows, &self.columns].map(|axis| axis.starts.len());
        Place {
            slices: self.slices.as_ref().map(|slices| (slices, tile / across / down)),
            rows: (&self.rows, tile / across % down),
            columns: (&self.columns, tile % across),
        }
    }

    /// A property of the rows and of the columns.
    pub fn both(&self, property: impl Fn(&Axis) -> u32) -> [u32; 2] {
        [property(&self.rows), property(&self.columns)]
    }
}

/// Ways to split an axis, down to tiles that keep as much as they share with one neighbour.
fn splits(span: &Span, longest: u32, boundary: Boundary) -> Vec<Axis> {
    let counts =
        std::iter::successors(Some(span.len.div_ceil(longest)), |count| Some(count + 1 + count / 16));
    let counts = counts.take_while(|&count| count == 1 || span.len / count >= span.overlap.max(span.blend));
    counts.map(|count| Axis::split(span, count, boundary)).filter(|axis| axis.canvas <= longest).collect()
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::image::Size;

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
            let mut request = Request::of_image(size, boundary, psf_side, random.random_range(24..150), 0);
            if case % 3 == 0 {
                let extent = [random.random_range(2..400), size.height, size.width].into();
                request = Request::of_volume(extent, boundary, [psf_side / 2 + 1; 3].into());
            }
            // A volume's smallest tile has a third axis to hold.
            let least = if request.slices.is_some() { 1_000_000 } else { 300_000 };
            let most_points = random.random_range(least..3_000_000);
            let tiling = Tiling::best(&request, [2048; 2], most_points).expect("there is room for a tile");
            assert!(tiling.points() <= most_points && fft_supports(tiling.both(|axis| axis.canvas)));
            tiled += usize::from(tiling.count() > 1);

            for (axis, span) in tiling.axes().zip(request.spans()) {
                assert!(axis.frame + 2 * axis.margin <= axis.canvas && axis.canvas <= 2048);
                let mut totals = vec![0.0; axis.len as usize];
                for (tile, start) in axis.starts.iter().enumerate() {
                    assert_eq!((start - axis.starts[0]) % i64::from(ALIGNMENT), 0);
                    axis.shares(tile).for_each(|(_, at, share)| totals[at] += share);
                }
                assert!(totals.iter().all(|total| (total - 1.0).abs() < 1e-6));
                let shared = |pair: &[i64]| pair[0] + i64::from(axis.frame) - pair[1];
                assert!(axis.starts.windows(2).all(|pair| shared(pair) >= 2 * i64::from(span.overlap)));
            }
        }
        assert!(tiled > 100);
    }
}
