//! The library's main call: prepare a [`Restorer`] once, and run it on many images.

mod blur;
mod channels;
mod holes;
mod levels;
mod light;
mod options;
mod place;
mod points;
mod report;
mod settings;
mod sky;
mod solver;
mod stage;
mod survey;
mod tiling;

use std::borrow::Cow;
use std::ops::ControlFlow;

pub use blur::blur;
pub(crate) use levels::{extremes, white};
#[cfg(feature = "cli")]
pub use options::parse_bytes;
pub use options::{Boundary, Fidelity, Light, Options, White};
use points::Points;
pub use report::{NoiseSource, Report, Restored};
use sky::Sky;
use solver::{Budget, Scene};
use stage::Stage;

use crate::error::ensure;
use crate::{Context, Cost, Image, Progress, Psf, PsfSize, Result, Size, Weights};

/// A method made ready for one image size: its buffers are allocated and its kernels compiled.
pub struct Restorer {
    size: Size,
    psf_size: PsfSize,
    context: Context,
    /// Bytes of device memory.
    budget: u64,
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
        options.validate()?;
        size.samples()?;
        let psf_size = psf_size.into();
        let (side, most) = (psf_size.side, Psf::MAX_SIDE);
        ensure!((1..=most).contains(&side), "a PSF's side must be from 1 to {most} pixels, not {side}");
        let mut options = options.clone();
        options.weights = options.weights.or_else(|| Weights::built_in(options.method));
        let budget = options.memory.unwrap_or(context.target(options.precision).default_budget);
        // The rest is for bright points, whose plan is made only for an image that has some.
        let share = if options.single_layer { budget } else { budget - budget / 8 };
        let stage =
            Stage::new(context, channels::part_size(size, psf_size.channels)?, side, options, share).await?;
        Ok(Self { size, psf_size, context: context.clone(), budget, stage })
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
        let (size, prepared, PsfSize { side, channels }) = (image.size(), self.size, self.psf_size);
        ensure!(
            size == prepared,
            "the image is {size}, but the restorer is for {prepared}; prepare one for each size"
        );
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

        let (mut parts, mut reports) = (Vec::new(), Vec::new());
        for (index, (part, psf)) in channels::split(image, psf).enumerate() {
            let restored = self
                .run_part(&part, &psf, &mut |share| progress((index as f32 + share) / channels as f32))
                .await?;
            parts.push(restored.image);
            reports.push(restored.report);
        }
        let unseen = reports.iter().map(|report| report.unseen).sum();
        Ok(Restored { image: channels::join(parts)?, report: Report { unseen, ..reports.remove(0) } })
    }

    async fn run_part(
        &mut self,
        original: &Image,
        psf: &Psf,
        progress: &mut impl Progress,
    ) -> Result<Restored> {
        // Values with no full scale are linear already.
        let full_scale = original.encoding.full_scale.filter(|_| self.stage.options.light == Light::Linear);
        let mut image = Cow::Borrowed(original);
        if let Some(full_scale) = full_scale {
            light::to_linear(image.to_mut(), full_scale);
        }
        let filled = holes::Filled::new(&image);
        ensure_psf_fits(filled.scene().image, psf)?;
        let mut restored = match self.stage.options.single_layer || image.encoding.processed {
            true => self.stage.run(filled.scene(), psf, progress).await?,
            false => self.run_linear(filled.scene(), psf, progress).await?,
        };
        if let Some(full_scale) = full_scale {
            light::to_display(&mut restored.image, full_scale);
        }
        restored.report.unseen = holes::reopen(&mut restored.image, original);
        Ok(restored)
    }

    /// The method, and what keeps stars and beads from ringing.
    async fn run_linear(
        &mut self,
        scene: Scene<'_>,
        psf: &Psf,
        progress: &mut impl Progress,
    ) -> Result<Restored> {
        let budget = Budget { bytes: self.budget, spent: self.stage.cost().peak_memory };
        let mut restored = match Points::find(scene.image) {
            Some(points) => self.run_layers(points, (scene, psf), budget, progress).await?,
            None => self.stage.run(scene, psf, progress).await?,
        };
        if let Some(sky) = Sky::find(scene.image, psf) {
            sky.fill_rings(&mut restored.image, scene.image);
            if restored.report.fidelity == Fidelity::Rough {
                let boundary = self.stage.options.boundary;
                restored.image =
                    blur::within(&self.context, &restored.image, &sky.resolution()?, boundary, budget)
                        .await?;
            }
        }
        Ok(restored)
    }

    async fn run_layers(
        &mut self,
        points: Points,
        (scene, psf): (Scene<'_>, &Psf),
        budget: Budget,
        progress: &mut impl Progress,
    ) -> Result<Restored> {
        /// About the share of the time that fitting points takes.
        const POINTS: f32 = 0.2;
        let mut fitting = |share| progress(POINTS * share);
        let (layer, rest) =
            points.separate(&self.context, (scene, psf), (&self.stage.options, budget), &mut fitting).await?;
        let mut progress = |share| progress(POINTS + (1.0 - POINTS) * share);
        let mut restored = self.stage.run(holes::Filled::new(&rest).scene(), psf, &mut progress).await?;
        restored
            .image
            .samples_mut()
            .iter_mut()
            .zip(layer.samples())
            .for_each(|(sample, point)| *sample += point);
        restored.report.points_apart = true;
        Ok(restored)
    }

    /// What one run costs on the device. The measuring of noise counts only towards the memory.
    pub fn cost(&self) -> Cost {
        self.stage.cost().times(self.psf_size.channels.into())
    }

    /// Does the device's part of the last run again, for benchmarks.
    #[doc(hidden)]
    pub async fn rerun(&mut self) -> Result<()> {
        self.stage.solver.rerun().await
    }

    /// Times the kernels of one tile, for benchmarks.
    #[doc(hidden)]
    pub async fn profile(&mut self) -> Result<Vec<crate::gpu::KernelTime>> {
        self.stage.solver.profile().await
    }
}

/// Any PSF will do for an image of one colour, which comes back as it is.
fn ensure_psf_fits(image: &Image, psf: &Psf) -> Result<()> {
    let Size { width, height, .. } = image.size();
    ensure!(
        psf.width() <= width || psf.height() <= height || image.is_of_one_colour(),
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
