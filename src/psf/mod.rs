//! Point spread functions.

mod beads;
mod grid;
mod measured;
mod mixture;
mod optics;
pub(crate) mod resample;
mod shapes;
mod volume;

use grid::Grid;
pub(crate) use grid::Places;
pub(crate) use mixture::MOST_PARTS;
pub use optics::{Microscope, Optics};
pub use shapes::PsfShape;

use crate::error::ensure;
use crate::{Extent, Image, Result};

/// The picture of a point source, scaled to sum to 1 so that blurring keeps the total flux.
///
/// Its origin is at `(width / 2, height / 2)`, rounded down. That of a [`Volume`](crate::Volume) has
/// several slices, and its origin in the slice `depth / 2`.
#[derive(Clone, Debug, PartialEq)]
pub struct Psf {
    width: u32,
    height: u32,
    depth: u32,
    /// One plane, or one for each of an image's channels.
    taps: Vec<f32>,
    /// It is an estimate or a drawing rather than a measurement.
    pub rough: bool,
    trust: f32,
    /// If it varies over the frame.
    grid: Option<Grid>,
}

/// What a [`Restorer`](crate::Restorer) must be prepared for. It converts from a `&Psf`, and from
/// the side of a PSF that all channels share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PsfSize {
    pub(crate) side: u32,
    pub(crate) channels: u32,
}

impl From<u32> for PsfSize {
    fn from(side: u32) -> Self {
        Self { side, channels: 1 }
    }
}

impl From<&Psf> for PsfSize {
    fn from(psf: &Psf) -> Self {
        Self { side: psf.side(), channels: psf.channels() }
    }
}

impl Psf {
    /// The greatest width and height.
    pub const MAX_SIDE: u32 = 511;

    /// Builds a PSF from rows of taps, from the top. Do not flip them.
    ///
    /// # Errors
    ///
    /// Fails if the size is empty, over [`Self::MAX_SIDE`] or not that of the taps, if a tap is
    /// not finite, or if the sum is not positive.
    pub fn from_taps(width: u32, height: u32, taps: &[f32]) -> Result<Self> {
        Self::from_slices(Extent { width, height, depth: 1 }, taps)
    }

    /// The same for a volume, from one slice after another.
    ///
    /// # Errors
    ///
    /// As for [`Self::from_taps`].
    pub fn from_slices(extent: Extent, taps: &[f32]) -> Result<Self> {
        let Extent { width, height, depth } = extent;
        let most = Self::MAX_SIDE;
        ensure!(
            depth <= most,
            "the PSF has {depth} slices, over the limit of {most}; crop it round its centre"
        );
        ensure!(width > 0 && height > 0, "the PSF is empty; it must be the picture of a point of light");
        ensure!(
            width <= most && height <= most,
            "the PSF is {width}x{height}, over the limit of {most}x{most}; crop it round its centre"
        );
        ensure!(
            taps.len() == (width * height * depth) as usize,
            "a {width}x{height} PSF cannot have {} taps",
            taps.len()
        );
        ensure!(taps.iter().all(|tap| tap.is_finite()), "the PSF has NaN or infinite taps; set them to 0");
        ensure!(
            taps.iter().any(|&tap| tap != 0.0),
            "the PSF is all zeros; it must be the picture of a point of light"
        );
        let total = |part: fn(f32) -> f32| taps.iter().map(|&tap| f64::from(part(tap))).sum::<f64>();
        let sum = total(|tap| tap);
        ensure!(
            sum > 1e-3 * total(f32::abs),
            "the PSF's {width}x{height} taps sum to {sum:.3}, but the sum must be clearly positive; if you subtracted a background, subtract less"
        );
        Ok(Self {
            width,
            height,
            depth,
            taps: taps.iter().map(|&tap| (f64::from(tap) / sum) as f32).collect(),
            rough: false,
            trust: 1.0,
            grid: None,
        })
    }

    /// Builds a PSF from the mean of an image's channels, as it is; [`Self::from_measured`] also
    /// repairs it. That of a processed image is rough.
    ///
    /// # Errors
    ///
    /// As for [`Self::from_taps`].
    pub fn from_image(image: &Image) -> Result<Self> {
        let size = image.size();
        let taps =
            Vec::from_iter(image.samples().chunks(size.channels as usize).map(|pixel| pixel.iter().sum()));
        Ok(Self { rough: image.encoding.processed, ..Self::from_taps(size.width, size.height, &taps)? })
    }

    /// Joins PSFs of one size, each for one channel of an image.
    ///
    /// # Errors
    ///
    /// Fails if there are none, their sizes differ, or they vary.
    pub fn per_channel(psfs: &[Self]) -> Result<Self> {
        let alike = psfs.windows(2).all(|pair| pair[0].extent() == pair[1].extent());
        ensure!(
            alike && !psfs.is_empty(),
            "each channel needs a PSF, and all of one size; pad the smaller ones with zeros"
        );
        ensure!(
            !psfs.iter().any(Self::varies),
            "join the channels of each cell first, and then build the grid"
        );
        let taps = psfs.iter().flat_map(Self::taps).copied().collect();
        let trust = psfs.iter().map(Self::trust).fold(1.0, f32::min);
        Ok(Self { trust, rough: psfs.iter().any(|psf| psf.rough), ..psfs[0].with_taps(taps) })
    }

    /// The share of a restoration by it that is taken, besides the options' amount. It is below 1 for
    /// an estimate that is unsure.
    pub fn trust(&self) -> f32 {
        self.trust
    }

    /// The same with this [`Self::trust`].
    ///
    /// # Errors
    ///
    /// Fails unless it is from 0 to 1.
    pub fn trusted(self, trust: f32) -> Result<Self> {
        ensure!((0.0..=1.0).contains(&trust), "a PSF's trust must be from 0 to 1, not {trust}");
        Ok(Self { trust, ..self })
    }

    /// 1 if all of an image's channels share it, or else how many there must be.
    pub fn channels(&self) -> u32 {
        self.taps.len() as u32 / (self.width * self.height * self.depth)
    }

    pub(crate) fn channel(&self, index: u32) -> Self {
        let len = (self.width * self.height * self.depth) as usize;
        let taps = self.taps[index as usize * len..][..len].to_vec();
        Self { grid: self.grid.as_ref().map(|grid| grid.channel(index)), ..self.with_taps(taps) }
    }

    /// One of the same size that does not vary.
    fn with_taps(&self, taps: Vec<f32>) -> Self {
        Self { taps, grid: None, ..*self }
    }

    /// The PSF of each of an image's channels, without end.
    pub(crate) fn for_each_channel(&self) -> impl Iterator<Item = Self> {
        (0..self.channels()).cycle().map(|index| self.channel(index))
    }

    /// The PSF for the same image with its rows in the other order. An even height gains a row,
    /// so that the origin stays on its tap.
    #[must_use]
    pub fn upside_down(&self) -> Self {
        let (width, height) = (self.width as usize, self.height as usize);
        let empty_row = vec![0.0; width * (1 - height % 2)];
        let flip =
            |plane: &[f32]| [vec![&empty_row[..]], plane.chunks(width).rev().collect()].concat().concat();
        Self {
            height: self.height | 1,
            taps: self.taps.chunks(width * height).flat_map(flip).collect(),
            grid: self.grid.as_ref().map(Grid::upside_down),
            ..*self
        }
    }

    /// In pixels.
    pub fn width(&self) -> u32 {
        self.width
    }

    /// In pixels.
    pub fn height(&self) -> u32 {
        self.height
    }

    /// Its slices: 1 unless it is for a volume.
    pub fn depth(&self) -> u32 {
        self.depth
    }

    /// All three.
    pub fn extent(&self) -> Extent {
        Extent { width: self.width, height: self.height, depth: self.depth }
    }

    pub(crate) fn ensure_flat(&self) -> Result<()> {
        let depth = self.depth;
        ensure!(depth == 1, "the PSF has {depth} slices, but this is no z-stack; give the one in focus");
        Ok(())
    }

    /// The greater of its width and height.
    pub fn side(&self) -> u32 {
        self.width.max(self.height)
    }

    /// Rows of taps, from the top, for one slice or channel after another.
    pub fn taps(&self) -> &[f32] {
        &self.taps
    }

    /// The greatest of those.
    pub fn peak(&self) -> f32 {
        self.taps.iter().copied().fold(0.0, f32::max)
    }

    /// The taps in a square of this side, with the same origin.
    pub(crate) fn centred(&self, side: u32) -> Vec<f32> {
        let mut square = vec![0.0; (side * side) as usize];
        let corner = (side / 2 - self.height / 2) * side + side / 2 - self.width / 2;
        for (row, taps) in
            square[corner as usize..].chunks_mut(side as usize).zip(self.taps.chunks(self.width as usize))
        {
            row[..taps.len()].copy_from_slice(taps);
        }
        square
    }
}
