//! The one way from a blurred image to a restored one: analyse the whole, and then restore regions
//! of it by what that found.

mod analysis;
mod blur;
mod frames;
mod light;
mod options;
mod problem;
mod recording;
mod report;
mod restorer;
mod settings;
mod solver;
mod tiling;
mod volume;
mod window;

pub(crate) use analysis::is_field;
pub use analysis::{Digest, Statistics};
pub use blur::blur;
pub use frames::{Alpha, FrameRestorer, Route, Surface};
pub use options::{Boundary, Fidelity, Light, Options, White};
pub use problem::Problem;
pub use report::{NoiseSource, Report, Restored};
pub use restorer::{Restorer, restore};
pub use volume::{RestoredVolume, VolumeProblem};

use self::analysis::{Analyst, Group};
use self::recording::{Figures, Subject, Task, Usage};
use self::solver::{Budget, Solver};
use self::window::Window;
use crate::engine::Context;
use crate::error::{Result, ensure};
use crate::image::{Image, Region, Size, all_finite};
use crate::models::Weights;
use crate::program::Progress;
use crate::psf::Psf;

/// Restores images of any size with one set of options. It keeps its last plan on the device, so
/// images or regions of one size share it.
///
/// ```
/// use std::ops::ControlFlow;
/// use unsmear::{Context, Image, Options, Pipeline, Problem, Psf};
///
/// async fn preview(gpu: &Context, image: &Image, psf: &Psf, mask: &Image) -> unsmear::Result<()> {
///     let mut pipeline = Pipeline::new(gpu, &Options::default())?;
///     let problem = Problem::new(image, psf).masked(Some(mask));
///     let statistics = pipeline.analyse(problem).await?;
///     for region in pipeline.regions(problem) {
///         let part = pipeline.restore_region(problem, &statistics, region, |_| ControlFlow::Continue(())).await?;
///         println!("{region:?}: {}", part.report);
///     }
///     Ok(())
/// }
/// ```
pub struct Pipeline {
    context: Context,
    options: Options,
    /// A graph is recorded for each tiling that is tried, so the built-in weights are read beforehand.
    weights: Option<Weights>,
    /// Plans have room for a PSF of at least this side.
    least_psf_side: u32,
    usage: Usage,
    analyst: Analyst,
    solver: Option<(Task, Solver)>,
}

impl Pipeline {
    /// # Errors
    ///
    /// Fails if an option is out of range.
    pub fn new(context: &Context, options: &Options) -> Result<Self> {
        options.validate()?;
        Ok(Self {
            context: context.clone(),
            options: options.clone(),
            weights: options.network(),
            least_psf_side: 1,
            usage: Usage { is_repeated: false, reports: true },
            analyst: Analyst::new(context, options),
            solver: None,
        })
    }

    /// Analyses an image, and restores all of it.
    ///
    /// # Errors
    ///
    /// As for [`Self::analyse`] and [`Self::restore_region`].
    pub async fn restore(&mut self, problem: Problem<'_>, progress: impl Progress) -> Result<Restored> {
        let statistics = self.analyse(problem).await?;
        self.restore_region(problem, &statistics, problem.image.size().into(), progress).await
    }

    /// Finds the automatic settings. They also serve other frames of the same series, and those of one
    /// grey frame serve every plane of an image.
    ///
    /// # Errors
    ///
    /// Fails if the PSF or a mask does not fit the image, or the device is lost.
    pub async fn analyse(&mut self, problem: Problem<'_>) -> Result<Statistics> {
        problem.validate()?;
        let scene = problem.image.ignoring(problem.ignore)?;
        self.analyst.of_image(Problem::new(&scene, problem.psf)).await
    }

    /// Regions of about half a megapixel that cover the image, to show it bit by bit. They share one plan.
    pub fn regions(&self, problem: Problem<'_>) -> Vec<Region> {
        window::regions(problem.image.size(), Statistics::overlap(problem.psf.side(), &self.options))
    }

    /// Restores a region as it would be in the whole. NaN and infinite samples count as unseen:
    /// they do not spread, and come back as they were.
    ///
    /// `progress` is called between short pieces of work. The future is the job: it does nothing
    /// more while it is not polled, and dropping it cancels, as `Break` does.
    ///
    /// # Errors
    ///
    /// Fails if the region is not inside the image, the statistics are of other channels, the job
    /// cannot fit the memory budget, the device is lost, or it was cancelled.
    pub async fn restore_region(
        &mut self,
        problem: Problem<'_>,
        statistics: &Statistics,
        region: Region,
        mut progress: impl Progress,
    ) -> Result<Restored> {
        problem.validate()?;
        let size = problem.image.size();
        region.ensure_inside(size)?;
        let count = statistics.planes_of(problem)?;
        let overlap = Statistics::overlap(problem.psf.side(), &self.options);
        let window = Window::round(region, size, overlap, self.options.boundary);
        let seen = window.cut(problem.image)?;
        let ignore = problem.ignore.map(|ignore| window.cut(ignore)).transpose()?;
        let scene = seen.ignoring(ignore.as_deref())?;

        let mut parts = Vec::new();
        let psf = window.psf(problem.psf, size);
        let inputs = Problem::new(&scene, &psf).split(count);
        for (index, (group, (channels, psf))) in statistics.groups.iter().cycle().zip(inputs).enumerate() {
            let mut progress = |share| progress((index as f32 + share) / count as f32);
            let part = self.restore_group(&channels, &psf, group, window, &mut progress).await?;
            parts.push(part);
        }
        let mut restored = Restored::join(parts);
        // Even the search for what to protect is a pass over the image.
        if problem.mask.is_some() || problem.ignore.is_some() || restored.report.unseen > 0 {
            problem.protect(&mut restored.image, region)?;
        }
        Ok(restored)
    }

    /// Restores the channels that go through together. `scene` is their window.
    async fn restore_group(
        &mut self,
        scene: &Image,
        psf: &Psf,
        group: &Group,
        window: Window,
        progress: &mut impl Progress,
    ) -> Result<Restored> {
        let has_padding = group.has_padding || analysis::has_padding(scene);
        let task = Task {
            subject: Subject::Image { size: scene.size(), psf_side: psf.side().max(self.least_psf_side) },
            boundary: window.boundary,
            kind: group.kind,
            has_holes: has_padding || !all_finite(scene.samples()),
        };
        let options = &self.options.clone();
        let solver = self.prepare(task, Some(psf)).await?;

        // No PSF changes an image of one colour, whereas a network may.
        let (mut images, figures) = if scene.is_of_one_colour() {
            let mut trust = scene.clone();
            trust.samples_mut().iter_mut().for_each(|sample| *sample = f32::from(sample.is_finite()));
            (vec![scene.clone(), trust], Figures::default())
        } else {
            let settings = group.settings.with_options(options, psf).with_padding(has_padding);
            let working = light::to_working(scene, options);
            let (mut images, numbers) = solver.run(&*working, psf, &settings.into_vec(), progress).await?;
            light::to_stored(&mut images[0], options);
            (images, Figures::from_values(numbers))
        };

        let mut report = Report::new(options, psf, group, figures, solver);
        let inner = scene.part(window.inner)?;
        if task.has_holes {
            report.unseen = analysis::count_unseen(&inner, has_padding);
        }
        let count = |share: f32| (share * (inner.samples().len() - report.unseen) as f32).round() as usize;
        [report.hot_pixels, report.clipped] = [figures.hot_share, figures.clipped_share].map(count);
        let confidence = match options.confidence {
            true => Some(window.keep(images.remove(1))?.with_encoding(Default::default())),
            false => None,
        };
        Ok(Restored { image: window.keep(images.remove(0))?, confidence, report })
    }

    async fn prepare(&mut self, task: Task, psf: Option<&Psf>) -> Result<&Solver> {
        // Any other plan goes first, since the budget has no room for both.
        let solver =
            match self.solver.take().filter(|(planned, solver)| *planned == task && solver.suits(psf)) {
                Some((_, solver)) => solver,
                None => {
                    let bytes = self.options.budget(&self.context);
                    let budget = Budget { bytes, spent: self.analyst.peak_memory() };
                    task.plan(&self.context, &self.options, psf, self.weights.as_ref(), budget, self.usage)
                        .await?
                }
            };
        Ok(&self.solver.insert((task, solver)).1)
    }
}

fn ensure_can_prepare(size: Size, psf_side: u32) -> Result<()> {
    size.samples()?;
    let most = Psf::MAX_SIDE;
    ensure!((1..=most).contains(&psf_side), "a PSF's side must be from 1 to {most} pixels, not {psf_side}");
    Ok(())
}
