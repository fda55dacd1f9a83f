//! The library's main call: prepare a [`Restorer`] once, and run it on many images.

mod blur;
mod channels;
mod holes;
mod levels;
mod light;
mod options;
mod place;
mod report;
mod settings;
mod solver;
mod stage;
mod survey;
mod tiling;

use std::borrow::Cow;
use std::ops::ControlFlow;

pub use blur::blur;
pub use options::{Boundary, Fidelity, Light, Options, White};
pub use report::{NoiseSource, Report, Restored};
use solver::Scene;
use stage::Stage;

use crate::error::ensure;
use crate::{Context, Cost, Image, Progress, Psf, PsfSize, Result, Size, Weights};

/// A method made ready for one image size: its buffers are allocated and its kernels compiled.
pub struct Restorer {
    size: Size,
    psf_size: PsfSize,
    light: Light,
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
        let light = options.light;
        let stage = Stage::new(context, channels::part_size(size, psf_size.channels)?, side, options).await?;
        Ok(Self { size, psf_size, light, stage })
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
        let (mut image, unseen) = (Cow::Borrowed(original), holes::count(original));
        if unseen > 0 {
            holes::fill(image.to_mut());
        }
        // Values with no full scale are linear already.
        let full_scale = original.encoding.full_scale.filter(|_| self.light == Light::Linear);
        if let Some(full_scale) = full_scale {
            light::to_linear(image.to_mut(), full_scale);
        }
        let scene = Scene { image: &image, with_holes: (unseen > 0).then_some(original) };
        let mut restored = self.stage.run(scene, psf, progress).await?;
        if let Some(full_scale) = full_scale {
            light::to_display(&mut restored.image, full_scale);
        }
        if unseen > 0 {
            holes::reopen(&mut restored.image, original);
        }
        restored.report.unseen = unseen;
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

/// Prepares a [`Restorer`] and runs it once.
///
/// # Errors
///
/// As for [`Restorer::new`] and [`Restorer::run`].
pub async fn restore(context: &Context, image: &Image, psf: &Psf, options: &Options) -> Result<Restored> {
    Restorer::new(context, image.size(), psf, options).await?.run(image, psf).await
}
