//! All that the automatic settings need to know of an image, in a form that adds up over its parts.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::background::Background;
use super::field::Relief;
use super::overview::Overview;
use super::padding;
use super::patches::Patches;
use crate::error::{Result, ensure};
use crate::image::statistics::{Extremes, Spread};
use crate::image::{Encoding, Extent, Image, Region, Size, Volume};
use crate::pipeline::light;
use crate::pipeline::options::Options;
use crate::pipeline::problem::Problem;
use crate::psf::Psf;

/// What a part of an image adds to its [`Statistics`](crate::Statistics). However large the image
/// is, a digest stays under 10 MB, or 2.4 MB for each plane if they are restored apart.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Digest {
    /// One for all channels, or one for each.
    pub(super) summaries: Vec<Summary>,
}

/// The digest of channels that share a PSF and their settings.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    whole: Size,
    patches: Patches,
    encoding: Encoding,
    /// These two are of each channel.
    extremes: Vec<Extremes>,
    spreads: Vec<Spread>,
    pub relief: Relief,
    /// Only of a volume.
    pub background: Option<Background>,
    has_padding: bool,
    /// Runs of the mosaic's samples, each with the index of its first.
    runs: Vec<(usize, Vec<f32>)>,
}

impl Digest {
    /// Of the part whose top left pixel is at `(left, top)` in an image of size `whole`, which may
    /// be over [`Size::MAX_SAMPLES`].
    ///
    /// # Errors
    ///
    /// Fails if the part is not inside the whole, or the PSF is for other channels.
    pub fn of_part(
        part: &Image,
        (left, top): (u32, u32),
        whole: Size,
        psf: &Psf,
        options: &Options,
    ) -> Result<Self> {
        let size = part.size();
        Region { left, top, ..size.into() }.ensure_inside(whole)?;
        ensure!(size.channels == whole.channels, "a part of {size} cannot be of an image of {whole}");
        let problem = Problem::new(part, psf);
        problem.validate()?;
        let summarise = |(planes, psf): (Cow<'_, Image>, Psf)| {
            let whole = Size { channels: planes.size().channels, ..whole };
            Summary::of_part(&planes, [top, left], whole, &psf, options)
        };
        Ok(Self { summaries: problem.split(problem.planes()).map(summarise).collect() })
    }

    /// Of the part of a volume whose first slice, row and column are at `corner`.
    ///
    /// # Errors
    ///
    /// Fails if the part is not inside the whole.
    pub fn of_volume_part(part: &Volume, corner: [u32; 3], whole: Extent) -> Result<Self> {
        let [first, top, left] = corner;
        whole.voxels()?;
        Region { left, top, ..part.extent().slice().into() }.ensure_inside(whole.slice())?;
        ensure!(
            first.saturating_add(part.extent().depth) <= whole.depth,
            "a part of {} from slice {first} on cannot be of a stack of {whole}",
            part.extent()
        );
        let of_slice = |index: u32| -> Result<Summary> {
            let corner = [(first + index) * whole.height + top, left];
            Ok(Summary::of_slice(&part.slice(index)?, corner, whole))
        };
        let mut summary = of_slice(0)?;
        for index in 1..part.extent().depth {
            summary.merge(of_slice(index)?);
        }
        Ok(Self { summaries: vec![summary] })
    }

    /// Adds other parts of the same image. Each pixel should come in once.
    ///
    /// # Errors
    ///
    /// Fails if they are of an image of another size.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        let whole = |digest: &Self| Vec::from_iter(digest.summaries.iter().map(|summary| summary.whole));
        ensure!(whole(self) == whole(&other), "those parts are of images of different sizes");
        self.summaries.iter_mut().zip(other.summaries).for_each(|(summary, other)| summary.merge(other));
        Ok(())
    }
}

impl Summary {
    /// `corner` is the part's first row and column.
    pub fn of_part(part: &Image, corner: [u32; 2], whole: Size, psf: &Psf, options: &Options) -> Self {
        let (part, has_padding) = padding::removed(part);
        let part = light::to_working(&part, options);
        Self {
            relief: if part.encoding.processed { Relief::default() } else { Relief::of(&part, psf) },
            has_padding,
            ..Self::plain(&part, corner, whole, Patches::of(whole))
        }
    }

    /// A volume's rows are numbered on from slice to slice.
    fn of_slice(part: &Image, corner: [u32; 2], whole: Extent) -> Self {
        let (part, has_padding) = padding::removed(part);
        let rows = Size { height: whole.depth * whole.height, ..whole.slice() };
        Self {
            background: Some(Background::of(&part)),
            has_padding,
            ..Self::plain(&part, corner, rows, Patches::of_volume(whole))
        }
    }

    fn plain(part: &Image, corner: [u32; 2], whole: Size, patches: Patches) -> Self {
        Self {
            whole,
            encoding: part.encoding,
            extremes: Extremes::of_channels(part),
            spreads: Spread::of_channels(part),
            relief: Relief::default(),
            background: None,
            has_padding: false,
            runs: patches.runs(part, corner),
            patches,
        }
    }

    fn merge(&mut self, other: Self) {
        self.extremes.iter_mut().zip(other.extremes).for_each(|(own, other)| *own = own.merged(other));
        self.spreads.iter_mut().zip(other.spreads).for_each(|(own, other)| *own = own.merged(other));
        self.relief = self.relief.merged(other.relief);
        self.background = self.background.zip(other.background).map(|(own, other)| own.merged(other));
        self.has_padding |= other.has_padding;
        self.runs.extend(other.runs);
    }

    pub fn overview(&self) -> Overview {
        let size = self.patches.mosaic();
        let mut samples = vec![f32::NAN; (size.width * size.height * size.channels) as usize];
        self.runs.iter().for_each(|(first, run)| samples[*first..][..run.len()].copy_from_slice(run));
        Overview {
            size: self.whole,
            encoding: self.encoding,
            extremes: self.extremes.clone(),
            spreads: self.spreads.clone(),
            mosaic: Image::new(size, samples).expect("a few patches").with_encoding(self.encoding),
            patches: self.patches.clone(),
            has_padding: self.has_padding,
        }
    }
}
