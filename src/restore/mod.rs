//! The library's main call: prepare a [`Restorer`] once, and run it on many images.

mod blur;
mod channels;
mod digest;
mod extremes;
mod field;
mod frames;
mod holes;
mod levels;
mod light;
mod options;
mod parts;
mod place;
mod report;
mod settings;
mod solver;
mod stage;
mod survey;
mod tiling;

use std::ops::ControlFlow;

pub use blur::blur;
pub use digest::Digest;
pub(crate) use extremes::Extremes;
use field::Field;
pub use frames::{Alpha, FrameRestorer, Route, Surface};
#[cfg(feature = "cli")]
pub use options::parse_bytes;
pub use options::{Boundary, Fidelity, Light, Options, White};
pub use parts::Statistics;
pub use report::{NoiseSource, Report, Restored};
use stage::Stage;

use crate::error::ensure;
use crate::{Context, Cost, Image, Progress, Psf, PsfSize, Result, Size};

/// A method made ready for one image size: its buffers are allocated and its kernels compiled.
pub struct Restorer {
    size: Size,
    psf_size: PsfSize,
    context: Context,
    options: Options,
    stage: Stage,
}

impl Restorer {
    /// Prepares for images of this size. `psf_size` is a [`Psf`], or the greatest side in pixels
    /// that one will have.
    ///
    /// # Errors
    ///
    /// Fails if an option or size is out of range, or the job cannot fit the memory budget.
    pub async fn new(
        context: &Context,
        size: Size,
        psf_size: impl Into<PsfSize>,
        options: &Options,
    ) -> Result<Self> {
        let psf_size @ PsfSize { side, .. } = psf_size.into();
        ensure_can_prepare(size, side, options)?;
        let part_size = channels::part_size(size, psf_size.channels, false)?;
        let stage = Stage::new(context, part_size, side, options.clone()).await?;
        Ok(Self { size, psf_size, context: context.clone(), options: options.clone(), stage })
    }

    /// The same, but each run gives a map in place of the image: how far the network trusted each
    /// sample, from 0 to 1.
    ///
    /// # Errors
    ///
    /// As for [`Self::new`], or if the method has no [confidence](crate::Method::has_confidence).
    pub async fn for_confidence(
        context: &Context,
        size: Size,
        psf_size: impl Into<PsfSize>,
        options: &Options,
    ) -> Result<Self> {
        let method = options.method;
        ensure!(method.has_confidence(), "{method} trusts every sample alike; choose unified or nbdn");
        Self::new(context, size, psf_size, &Options { confidence: true, ..options.clone() }).await
    }

    /// Restores an image that was blurred by `psf`. NaN and infinite samples count as unseen:
    /// they do not spread, and come back as they were.
    ///
    /// # Errors
    ///
    /// Fails if the image or PSF is not what was prepared for, the PSF is larger than the image,
    /// or the device is lost.
    pub async fn run(&mut self, image: &Image, psf: &Psf) -> Result<Restored> {
        self.run_with_progress(image, psf, |_| ControlFlow::Continue(())).await
    }

    /// The same, calling `progress` between short pieces of work. The future is the job: it does
    /// nothing more while it is not polled, and dropping it cancels, as `Break` does. Either way
    /// the restorer can be run again.
    ///
    /// # Errors
    ///
    /// As for [`Self::run`], or [`Error::Cancelled`](crate::Error::Cancelled).
    pub async fn run_with_progress(
        &mut self,
        image: &Image,
        psf: &Psf,
        mut progress: impl Progress,
    ) -> Result<Restored> {
        self.ensure_prepared_for(image, psf)?;
        let part_size = channels::part_size(self.size, psf.channels(), image.encoding.independent)?;
        let channels = self.size.channels / part_size.channels;
        let (mut parts, mut reports) = (Vec::new(), Vec::new());
        for (index, (part, psf)) in channels::split(image, psf, part_size).enumerate() {
            let restored = self
                .solve(&part, &psf, None, &mut |share| progress((index as f32 + share) / channels as f32))
                .await?;
            parts.push(restored.image);
            reports.push(restored.report);
        }
        let unseen = reports.iter().map(|report| report.unseen).sum();
        let hot_pixels = reports.iter().map(|report| report.hot_pixels).sum();
        Ok(Restored {
            image: channels::join(parts)?,
            report: Report { unseen, hot_pixels, ..reports.remove(0) },
        })
    }

    /// Restores a part of a larger image with that image's settings. Cut it out with
    /// [`Statistics::overlap`] to spare on each side, and drop that from the result.
    ///
    /// # Errors
    ///
    /// As for [`Self::run`], or if the statistics are of other channels.
    pub async fn run_part(&mut self, part: &Image, psf: &Psf, whole: &Statistics) -> Result<Restored> {
        self.ensure_prepared_for(part, psf)?;
        ensure!(
            psf.channels() == 1 && whole.measures.levels.moments.len() == part.size().channels as usize,
            "a part needs one PSF, and the channels of the image that was measured"
        );
        self.solve(part, psf, Some(whole), &mut |_| ControlFlow::Continue(())).await
    }

    /// Whether it was prepared for just these sizes.
    pub fn is_for(&self, size: Size, psf_size: impl Into<PsfSize>) -> bool {
        (self.size, self.psf_size) == (size, psf_size.into())
    }

    fn ensure_prepared_for(&self, image: &Image, psf: &Psf) -> Result<()> {
        let (size, prepared) = (image.size(), self.size);
        ensure!(
            size == prepared,
            "the image is {size}, but the restorer is for {prepared}; prepare one for each size"
        );
        ensure_psf_within(psf, self.psf_size)
    }

    /// Restores the channels that go through together, by their own statistics or a larger image's.
    async fn solve(
        &mut self,
        original: &Image,
        psf: &Psf,
        whole: Option<&Statistics>,
        progress: &mut impl Progress,
    ) -> Result<Restored> {
        let holed = holes::without_padding(original);
        let image = light::to_working(&holed, &self.options);
        let measures = match whole {
            Some(whole) => {
                self.prepare_for(image.size(), whole.measures.field).await?;
                whole.measures.clone()
            }
            None => {
                let digest = Digest::of(&image, psf);
                ensure_psf_fits(&digest, psf)?;
                let field = Field::find(&digest, psf, &self.options);
                self.prepare_for(image.size(), field).await?;
                self.stage.measure(&digest, field, psf).await?
            }
        };
        let filled = holes::Filled::new(&image);
        let Restored { mut image, mut report } =
            self.stage.run(filled.scene(), psf, measures, progress).await?;
        if self.options.confidence {
            return Ok(Restored { image: image.with_encoding(Default::default()), report });
        }
        light::to_stored(&mut image, &self.options);
        report.unseen = filled.scene().with_holes.map_or(0, |_| holes::reopen(&mut image, &holed, original));
        Ok(Restored { image, report })
    }

    /// Only the image can tell that it is a field of points, or that its planes are independent.
    async fn prepare_for(&mut self, size: Size, field: Option<Field>) -> Result<()> {
        let options = field::options_for(field, &self.options);
        if (self.stage.size, self.stage.options.fits_background) != (size, options.fits_background) {
            self.stage = Stage::new(&self.context, size, self.psf_size.side, options).await?;
        }
        Ok(())
    }

    /// What one run costs on the device. The measuring of noise counts only towards the memory.
    pub fn cost(&self) -> Cost {
        self.stage.cost().times((self.size.channels / self.stage.size.channels).into())
    }

    #[doc(hidden)]
    pub fn tiles(&self) -> usize {
        self.stage.solver.tiles()
    }

    /// Does the device's part of the last run again, for benchmarks.
    #[doc(hidden)]
    pub async fn rerun(&mut self) -> Result<()> {
        self.stage.solver.rerun().await
    }

    /// Times the kernels of one tile, for benchmarks.
    #[doc(hidden)]
    pub async fn profile(&mut self) -> Result<Vec<crate::engine::KernelTime>> {
        self.stage.solver.profile().await
    }
}

fn ensure_can_prepare(size: Size, psf_side: u32, options: &Options) -> Result<()> {
    options.validate()?;
    size.samples()?;
    let most = Psf::MAX_SIDE;
    ensure!((1..=most).contains(&psf_side), "a PSF's side must be from 1 to {most} pixels, not {psf_side}");
    Ok(())
}

fn ensure_psf_within(psf: &Psf, PsfSize { side, channels }: PsfSize) -> Result<()> {
    ensure!(
        psf.side() <= side,
        "the PSF is {} pixels across, but the restorer is for at most {side}; prepare it for more",
        psf.side()
    );
    ensure!(
        psf.channels() == channels,
        "the PSF has {} channels, but the restorer is for {channels}; prepare it with this PSF",
        psf.channels()
    );
    Ok(())
}

/// Any PSF will do for an image of one colour, which comes back as it is.
fn ensure_psf_fits(digest: &Digest, psf: &Psf) -> Result<()> {
    let Size { width, height, .. } = digest.whole;
    ensure!(
        psf.width() <= width || psf.height() <= height || digest.is_of_one_colour(),
        "the PSF ({}x{}) is larger than the image ({width}x{height}), which leaves too little to restore from; \
         check that the two are not swapped, or crop the PSF",
        psf.width(),
        psf.height()
    );
    Ok(())
}

/// Prepares a [`Restorer`] and runs it once.
///
/// # Errors
///
/// As for [`Restorer::new`] and [`Restorer::run`].
pub async fn restore(context: &Context, image: &Image, psf: &Psf, options: &Options) -> Result<Restored> {
    Restorer::new(context, image.size(), psf, options).await?.run(image, psf).await
}
