//! The library's main call: prepare a [`Restorer`] once, and run it on many images.

mod levels;
mod options;
mod settings;
mod solver;
mod survey;
mod tiling;

use std::ops::ControlFlow;

use levels::Levels;
pub use options::{Boundary, Fidelity, Options, White};
use serde::Serialize;
use settings::Settings;
use solver::Solver;
use survey::Survey;
use tiling::Request;

use crate::error::ensure;
use crate::{Context, Cost, Image, Method, Precision, Progress, Psf, Result, Size, Tier, Weights};

/// A restored image, and how it was made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Restored {
    /// It has the input's size and units, and is neither rounded nor clipped.
    pub image: Image,
    /// The settings that were used, the automatic ones included.
    pub report: Report,
}

/// The settings of one restoration, in the image's units. What the method does not use is `None`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[expect(missing_docs, reason = "most fields are those of `Options`")]
pub struct Report {
    pub method: Method,
    pub noise: Option<f32>,
    /// Also `None` if there is no Poisson noise.
    pub gain: Option<f32>,
    pub noise_estimated: bool,
    pub white: Option<f32>,
    pub black: f32,
    /// The span above black that the method saw as 1.
    pub range: f32,
    pub boundary: Boundary,
    pub fidelity: Fidelity,
    pub strength: f32,
    pub lambda: Option<f32>,
    pub iterations: Option<u32>,
    pub tier: Option<Tier>,
    pub tiles: usize,
}

/// A method made ready for one image size: its buffers are allocated and its kernels compiled.
pub struct Restorer {
    options: Options,
    tier: Tier,
    survey: Option<Survey>,
    solver: Solver,
}

impl Restorer {
    /// Prepares for images of this size and PSFs up to `psf_side` pixels wide and high.
    ///
    /// # Errors
    ///
    /// Fails if an option or size is out of range, or the job cannot fit the memory budget.
    pub async fn new(context: &Context, size: Size, psf_side: u32, options: &Options) -> Result<Self> {
        options.validate()?;
        size.samples()?;
        let most = Psf::MAX_SIDE;
        ensure!(
            (1..=most).contains(&psf_side),
            "a PSF's side must be from 1 to {most} pixels, not {psf_side}"
        );
        let mut options = options.clone();
        options.weights = options.weights.or_else(|| Weights::built_in(options.method));

        let survey = match settings::needs_survey(&options) {
            true => Some(Survey::new(context, size).await?),
            false => None,
        };
        let target = context.target(options.precision);
        let budget = options.memory.unwrap_or(target.default_budget);
        let overlap = (2 * psf_side).clamp(64, 64 + psf_side).next_multiple_of(8);
        let request = Request { size, boundary: options.boundary, psf_side, overlap };
        let budget = solver::Budget { bytes: budget, spent: survey.as_ref().map_or(0, Survey::peak_memory) };
        let solver = Solver::new(context, target, request, budget, settings::COUNT, |canvas| {
            settings::record(&options, canvas)
        })
        .await?;
        Ok(Self { options, tier: target.tier, survey, solver })
    }

    /// Restores an image that was blurred by `psf`.
    ///
    /// # Errors
    ///
    /// Fails if the image or PSF is not what was prepared for, a sample is not finite, the PSF is
    /// larger than the image, or the device is lost.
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
        let (size, prepared, side) = (image.size(), self.solver.size(), self.solver.psf_side());
        ensure!(
            size == prepared,
            "the image is {size}, but the restorer is for {prepared}; prepare one for each size"
        );
        ensure!(
            psf.side() <= side,
            "the PSF is {} pixels across, but the restorer is for at most {side}; prepare it for more",
            psf.side()
        );
        image.ensure_finite()?;
        let levels = Levels::of(image, psf, &self.options);
        // No PSF changes an image of one colour, whereas a network may.
        if levels.moments.iter().all(|&[_, variance]| variance == 0.0) {
            let report = self.report(&levels, &Settings::choose(&self.options, &levels, None), 0.0);
            return Ok(Restored { image: image.clone(), report });
        }
        ensure_psf_fits(image, psf)?;

        let findings = match &mut self.survey {
            Some(survey) => Some(survey.run(image, psf, &levels).await?),
            None => None,
        };
        let settings = Settings::choose(&self.options, &levels, findings);
        let scalars =
            |channels: std::ops::Range<usize>| settings.with_moments(&levels.moments[channels]).to_vec();
        let (image, lambda) = self.solver.run(image, psf, scalars, &mut progress).await?;
        Ok(Restored { image, report: self.report(&levels, &settings, lambda) })
    }

    /// What one run costs on the device. The measuring of noise counts only towards the memory.
    pub fn cost(&self) -> Cost {
        let cost = self.solver.cost();
        Cost { peak_memory: cost.peak_memory + self.survey.as_ref().map_or(0, Survey::peak_memory), ..cost }
    }

    /// Does the device's part of the last run again, for benchmarks.
    #[doc(hidden)]
    pub async fn rerun(&mut self) -> Result<()> {
        self.solver.rerun().await
    }

    /// Times the kernels of one tile, for benchmarks.
    #[doc(hidden)]
    pub async fn profile(&mut self) -> Result<Vec<crate::gpu::KernelTime>> {
        self.solver.profile().await
    }

    fn report(&self, levels: &Levels, settings: &Settings<f32>, lambda: f32) -> Report {
        let Options { method, noise, gain, boundary, strength, .. } = self.options;
        let uses_noise = !matches!(method, Method::Irestnet | Method::Nbdn);
        let noise_estimated = uses_noise && noise.is_none() && gain.is_none();
        let found_gain = Some(1.0 / (settings.shot * levels.range)).filter(|gain| gain.is_finite());
        Report {
            method,
            noise: uses_noise.then_some(noise.unwrap_or(settings.read * levels.range)),
            gain: gain.or(found_gain).filter(|_| uses_noise),
            noise_estimated,
            white: levels.white,
            black: levels.black,
            range: levels.range,
            boundary,
            fidelity: if levels.rough { Fidelity::Rough } else { Fidelity::Exact },
            strength,
            lambda: matches!(method, Method::Tv | Method::Wiener)
                .then_some(self.options.lambda.unwrap_or(lambda)),
            iterations: (!method.is_network()).then_some(settings.iterations as u32),
            tier: method.is_network().then_some(self.tier),
            tiles: self.solver.tiles(),
        }
    }
}

fn ensure_psf_fits(image: &Image, psf: &Psf) -> Result<()> {
    let Size { width, height, .. } = image.size();
    ensure!(
        psf.width() <= width || psf.height() <= height,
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
    Restorer::new(context, image.size(), psf.side(), options).await?.run(image, psf).await
}

/// Convolves an image with a PSF. Beyond an open border the nearest pixel goes on.
///
/// # Errors
///
/// Fails if a sample is not finite or the device is lost.
pub async fn blur(context: &Context, image: &Image, psf: &Psf, boundary: Boundary) -> Result<Image> {
    image.ensure_finite()?;
    let target = context.target(Precision::F32);
    let request = Request {
        size: image.size(),
        boundary,
        psf_side: psf.side(),
        overlap: psf.side() / 2 + tiling::BLEND,
    };
    let budget = solver::Budget { bytes: target.default_budget, spent: 0 };
    let solver = Solver::new(context, target, request, budget, 1, |canvas| {
        let size = canvas.samples.shape();
        (
            crate::graph::Spectrum::of(canvas.psf, [size.height, size.width]).apply(canvas.samples),
            canvas.scalars,
        )
    });
    Ok(solver.await?.run(image, psf, |_| vec![0.0], &mut |_| ControlFlow::Continue(())).await?.0)
}
