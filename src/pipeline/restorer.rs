//! A pipeline for one size of image, which is prepared before the first one comes.

use std::ops::ControlFlow;

use super::analysis::Kind;
use super::problem::{ensure_psf_suits, planes};
use super::recording::{Subject, Task};
use super::solver::Solver;
use super::{Options, Pipeline, Problem, Restored, Statistics, ensure_can_prepare};
use crate::engine::{Context, KernelTime};
use crate::error::{Result, ensure};
use crate::image::{Image, Size};
use crate::program::{Cost, Progress};
use crate::psf::{Psf, PsfSize};

/// A method made ready for one image size: its buffers are allocated and its kernels compiled. For
/// masks, regions or several sizes, use a [`Pipeline`].
pub struct Restorer {
    pipeline: Pipeline,
    size: Size,
    psf_size: PsfSize,
    cost: Cost,
    gives_confidence: bool,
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
        Self::of(Pipeline::new(context, options)?, size, psf_size.into()).await
    }

    /// For benchmarks: it leaves out the figures of the report, as a frame does.
    #[doc(hidden)]
    pub async fn without_report(context: &Context, size: Size, psf: &Psf, options: &Options) -> Result<Self> {
        let mut pipeline = Pipeline::new(context, options)?;
        pipeline.usage.reports = false;
        Self::of(pipeline, size, psf.into()).await
    }

    async fn of(mut pipeline: Pipeline, size: Size, psf_size: PsfSize) -> Result<Self> {
        pipeline.least_psf_side = psf_size.side;
        pipeline.usage.is_repeated = true;
        ensure_can_prepare(size, psf_size.side)?;
        ensure_psf_suits(psf_size.channels, size.channels)?;
        let planes = planes(size.channels, psf_size.channels);
        let group = Size { channels: size.channels / planes, ..size };
        // Only an image can tell that it has holes, or is a field of points, and needs another plan.
        let task = Task {
            subject: Subject::Image { size: group, psf_side: psf_size.side },
            boundary: pipeline.options.boundary,
            kind: Kind::Plain,
            has_holes: false,
        };
        pipeline.analyst.prepare(group).await?;
        let mut cost = pipeline.prepare(task, None).await?.cost().times(planes.into());
        cost.peak_memory += pipeline.analyst.peak_memory();
        Ok(Self { pipeline, size, psf_size, cost, gives_confidence: false })
    }

    /// The same, but each run gives its [confidence](Restored::confidence) in place of the image.
    ///
    /// # Errors
    ///
    /// As for [`Self::new`].
    pub async fn for_confidence(
        context: &Context,
        size: Size,
        psf_size: impl Into<PsfSize>,
        options: &Options,
    ) -> Result<Self> {
        let options = Options { confidence: true, ..options.clone() };
        Ok(Self { gives_confidence: true, ..Self::new(context, size, psf_size, &options).await? })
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
        progress: impl Progress,
    ) -> Result<Restored> {
        self.ensure_prepared_for(image, psf)?;
        let restored = self.pipeline.restore(Problem::new(image, psf), progress).await?;
        Ok(self.as_asked(restored))
    }

    /// Restores a part of a larger image with that image's settings. Cut it out with
    /// [`Statistics::overlap`] to spare on each side, and drop that from the result. A PSF that varies
    /// must be that of the [part](Psf::part).
    ///
    /// # Errors
    ///
    /// As for [`Self::run`], or if the statistics are of other channels.
    pub async fn run_part(&mut self, part: &Image, psf: &Psf, whole: &Statistics) -> Result<Restored> {
        self.ensure_prepared_for(part, psf)?;
        let problem = Problem::new(part, psf);
        let job =
            self.pipeline.restore_region(problem, whole, self.size.into(), |_| ControlFlow::Continue(()));
        let restored = job.await?;
        Ok(self.as_asked(restored))
    }

    fn as_asked(&self, mut restored: Restored) -> Restored {
        if let Some(map) = restored.confidence.take_if(|_| self.gives_confidence) {
            restored.image = map;
        }
        restored
    }

    /// Whether it was prepared for just these sizes.
    pub fn is_for(&self, size: Size, psf_size: impl Into<PsfSize>) -> bool {
        (self.size, self.psf_size) == (size, psf_size.into())
    }

    fn ensure_prepared_for(&self, image: &Image, psf: &Psf) -> Result<()> {
        ensure!(
            image.size() == self.size,
            "the image is {}, but the restorer is for {}; prepare one for each size",
            image.size(),
            self.size
        );
        ensure_psf_within(psf, self.psf_size)
    }

    /// What one run costs on the device. The measuring of noise counts only towards the memory.
    pub fn cost(&self) -> Cost {
        self.cost
    }

    fn solver(&self) -> &Solver {
        &self.pipeline.solver.as_ref().expect("no run has failed").1
    }

    #[doc(hidden)]
    pub fn tiles(&self) -> usize {
        self.solver().tiles()
    }

    /// Does the device's part of the last run again, for benchmarks.
    #[doc(hidden)]
    pub async fn rerun(&mut self) -> Result<()> {
        self.solver().rerun().await
    }

    /// Times the kernels of one tile, for benchmarks.
    #[doc(hidden)]
    pub async fn profile(&mut self) -> Result<Vec<KernelTime>> {
        self.solver().profile().await
    }
}

pub(super) fn ensure_psf_within(psf: &Psf, PsfSize { side, channels }: PsfSize) -> Result<()> {
    psf.ensure_flat()?;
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

/// Restores one image.
///
/// # Errors
///
/// As for [`Pipeline::new`] and [`Pipeline::restore`].
pub async fn restore(context: &Context, image: &Image, psf: &Psf, options: &Options) -> Result<Restored> {
    Pipeline::new(context, options)?.restore(Problem::new(image, psf), |_| ControlFlow::Continue(())).await
}
