//! Z-stacks of one channel, in memory or, when they are too large for it, in a file.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Encoding, Image, Size};
use crate::error::{Result, ensure};

/// The dimensions of a volume, in voxels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    /// Along a row.
    pub width: u32,
    /// The rows of a slice.
    pub height: u32,
    /// The slices.
    pub depth: u32,
}

impl Extent {
    /// The most voxels that a volume may have.
    pub const MAX_VOXELS: u64 = 1 << 38;

    /// The number of voxels.
    ///
    /// # Errors
    ///
    /// Fails if there are none, a slice is too large for an image, or the whole is over [`Self::MAX_VOXELS`].
    pub fn voxels(self) -> Result<u64> {
        let voxels = self.slice().samples()? as u64 * u64::from(self.depth);
        ensure!(voxels > 0, "a stack of {self} is empty");
        ensure!(
            voxels <= Self::MAX_VOXELS && self.depth.checked_mul(self.height).is_some(),
            "a stack of {self} is over the limit of {} voxels; cut it into parts",
            Self::MAX_VOXELS
        );
        Ok(voxels)
    }

    /// The size of one slice.
    pub fn slice(self) -> Size {
        Size { width: self.width, height: self.height, channels: 1 }
    }

    /// The depth, the height and the width.
    pub fn axes(self) -> [u32; 3] {
        [self.depth, self.height, self.width]
    }
}

/// From the depth, the height and the width.
impl From<[u32; 3]> for Extent {
    fn from([depth, height, width]: [u32; 3]) -> Self {
        Self { width, height, depth }
    }
}

impl std::fmt::Display for Extent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} slices of {}x{}", self.depth, self.width, self.height)
    }
}

/// Where a volume's samples lie.
pub(crate) trait Store: Send + Sync {
    fn read(&self, first: u64, samples: &mut [f32]) -> Result<()>;

    /// It grows if it has to.
    fn write(&mut self, first: u64, samples: &[f32]) -> Result<()>;

    /// Another of this kind, full of zeros.
    fn blank(&self, len: u64) -> Result<Box<dyn Store>>;
}

impl Store for Vec<f32> {
    fn read(&self, first: u64, samples: &mut [f32]) -> Result<()> {
        samples.copy_from_slice(&self[first as usize..][..samples.len()]);
        Ok(())
    }

    fn write(&mut self, first: u64, samples: &[f32]) -> Result<()> {
        let end = first as usize + samples.len();
        self.resize(end.max(self.len()), 0.0);
        self[first as usize..end].copy_from_slice(samples);
        Ok(())
    }

    fn blank(&self, len: u64) -> Result<Box<dyn Store>> {
        Ok(Box::new(vec![0.0; len as usize]))
    }
}

/// A z-stack of one channel, in any units: slice after slice, each with its rows from the top.
pub struct Volume {
    extent: Extent,
    store: Box<dyn Store>,
    /// By default nothing is known, as for a float file.
    pub encoding: Encoding,
}

impl std::fmt::Debug for Volume {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Volume").field("extent", &self.extent).finish_non_exhaustive()
    }
}

impl Volume {
    /// # Errors
    ///
    /// Fails if the extent is empty or over the limit, or does not match the samples.
    pub fn new(extent: Extent, samples: Vec<f32>) -> Result<Self> {
        let (wanted, given) = (extent.voxels()?, samples.len() as u64);
        ensure!(wanted == given, "a stack of {extent} needs {wanted} samples, but {given} were given");
        Ok(Self::in_store(extent, Box::new(samples)))
    }

    pub(crate) fn in_store(extent: Extent, store: Box<dyn Store>) -> Self {
        Self { extent, store, encoding: Encoding::default() }
    }

    #[cfg(feature = "io")]
    pub(crate) fn into_store(self) -> Box<dyn Store> {
        self.store
    }

    /// The same volume, known to have this encoding.
    #[must_use]
    pub fn with_encoding(self, encoding: Encoding) -> Self {
        Self { encoding, ..self }
    }

    /// Its dimensions.
    pub fn extent(&self) -> Extent {
        self.extent
    }

    /// A copy of all its samples.
    ///
    /// # Errors
    ///
    /// Fails if they are in a file that cannot be read.
    pub fn to_samples(&self) -> Result<Vec<f32>> {
        let mut samples = vec![0.0; self.extent.voxels()? as usize];
        self.store.read(0, &mut samples).map(|()| samples)
    }

    /// A copy of one slice.
    ///
    /// # Errors
    ///
    /// Fails if there is no such slice, or it is in a file that cannot be read.
    pub fn slice(&self, index: u32) -> Result<Image> {
        ensure!(index < self.extent.depth, "a stack of {} has no slice {index}", self.extent);
        self.band(index, 0..self.extent.height)
    }

    /// A copy of each slice in turn.
    pub fn slices(&self) -> impl Iterator<Item = Result<Image>> {
        (0..self.extent.depth).map(|index| self.slice(index))
    }

    /// Some rows of a slice.
    pub(crate) fn band(&self, slice: u32, rows: Range<u32>) -> Result<Image> {
        let size = Size { height: rows.len() as u32, ..self.extent.slice() };
        let mut samples = vec![0.0; size.samples()?];
        self.store.read(self.start_of(slice, rows.start), &mut samples)?;
        Ok(Image::new(size, samples)?.with_encoding(self.encoding))
    }

    /// Overwrites whole rows of a slice, from `top` on.
    pub(crate) fn set_band(&mut self, slice: u32, top: u32, band: &Image) -> Result<()> {
        self.store.write(self.start_of(slice, top), band.samples())
    }

    fn start_of(&self, slice: u32, row: u32) -> u64 {
        let Extent { width, height, .. } = self.extent;
        (u64::from(slice) * u64::from(height) + u64::from(row)) * u64::from(width)
    }

    /// Zeros, with this one's encoding and in its kind of store.
    pub(crate) fn blank(&self, extent: Extent) -> Result<Self> {
        Ok(Self::in_store(extent, self.store.blank(extent.voxels()?)?).with_encoding(self.encoding))
    }

    /// Another such volume, made slice by slice.
    pub(crate) fn derived(&self, extent: Extent, slice: impl Fn(u32) -> Result<Image>) -> Result<Self> {
        let mut derived = self.blank(extent)?;
        (0..extent.depth).try_for_each(|index| derived.set_band(index, 0, &slice(index)?))?;
        Ok(derived)
    }

    /// The greatest value along z, and below it the greatest along y, with each slice as `stretch` rows.
    ///
    /// # Errors
    ///
    /// Fails if the samples are in a file that cannot be read.
    pub fn projections(&self, stretch: u32) -> Result<Image> {
        let Extent { width, height, depth } = self.extent;
        let brighten = |most: &mut [f32], samples: &[f32]| {
            most.iter_mut().zip(samples).for_each(|(most, &sample)| *most = most.max(sample));
        };
        let mut top = vec![f32::NAN; self.extent.slice().samples()?];
        let mut side = Vec::new();
        for slice in self.slices() {
            let slice = slice?;
            let mut row = vec![f32::NAN; width as usize];
            brighten(&mut top, slice.samples());
            slice.rows().for_each(|samples| brighten(&mut row, samples));
            side.extend(row.repeat(stretch as usize));
        }
        let size = Size { width, height: height + depth * stretch, channels: 1 };
        Ok(Image::new(size, [top, side].concat())?.with_encoding(self.encoding))
    }
}
