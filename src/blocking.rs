//! The same calls for programs that are not async. A browser cannot block, so this is native only.

use pollster::block_on;

use crate::{
    Boundary, Context, Cost, Estimate, Finder, Image, Options, Problem, Progress, Psf, PsfSize, Region,
    Restored, RestoredVolume, Result, Size, Statistics, VolumeProblem,
};

/// Opens the best GPU or takes the CPU, as [`Context::new`] does.
pub fn context() -> Result<Context> {
    block_on(Context::new())
}

/// Blocks on [`crate::restore`].
pub fn restore(context: &Context, image: &Image, psf: &Psf, options: &Options) -> Result<Restored> {
    block_on(crate::restore(context, image, psf, options))
}

/// Blocks on [`crate::estimate`].
pub fn estimate(context: &Context, image: &Image, finder: Finder) -> Result<Estimate> {
    block_on(crate::estimate(context, image, finder))
}

/// Blocks on [`crate::estimate_with_progress`].
pub fn estimate_with_progress(
    context: &Context,
    image: &Image,
    finder: Finder,
    progress: impl Progress,
) -> Result<Estimate> {
    block_on(crate::estimate_with_progress(context, image, finder, progress))
}

/// Blocks on [`crate::blur`].
pub fn blur(context: &Context, image: &Image, psf: &Psf, boundary: Boundary) -> Result<Image> {
    block_on(crate::blur(context, image, psf, boundary))
}

/// A [`crate::Pipeline`] whose calls block.
pub struct Pipeline(crate::Pipeline);

impl Pipeline {
    /// As [`crate::Pipeline::new`].
    pub fn new(context: &Context, options: &Options) -> Result<Self> {
        crate::Pipeline::new(context, options).map(Self)
    }

    /// Blocks on [`crate::Pipeline::restore`].
    pub fn restore(&mut self, problem: Problem<'_>, progress: impl Progress) -> Result<Restored> {
        block_on(self.0.restore(problem, progress))
    }

    /// Blocks on [`crate::Pipeline::analyse`].
    pub fn analyse(&mut self, problem: Problem<'_>) -> Result<Statistics> {
        block_on(self.0.analyse(problem))
    }

    /// As [`crate::Pipeline::regions`].
    pub fn regions(&self, problem: Problem<'_>) -> Vec<Region> {
        self.0.regions(problem)
    }

    /// Blocks on [`crate::Pipeline::restore_region`].
    pub fn restore_region(
        &mut self,
        problem: Problem<'_>,
        statistics: &Statistics,
        region: Region,
        progress: impl Progress,
    ) -> Result<Restored> {
        block_on(self.0.restore_region(problem, statistics, region, progress))
    }

    /// Blocks on [`crate::Pipeline::analyse_volume`].
    pub fn analyse_volume(&mut self, problem: VolumeProblem<'_>) -> Result<Statistics> {
        block_on(self.0.analyse_volume(problem))
    }

    /// Blocks on [`crate::Pipeline::restore_volume`].
    pub fn restore_volume(
        &mut self,
        problem: VolumeProblem<'_>,
        statistics: &Statistics,
        progress: impl Progress,
    ) -> Result<RestoredVolume> {
        block_on(self.0.restore_volume(problem, statistics, progress))
    }
}

/// A [`crate::Restorer`] whose calls block.
pub struct Restorer(crate::Restorer);

impl Restorer {
    /// Blocks on [`crate::Restorer::new`].
    pub fn new(
        context: &Context,
        size: Size,
        psf_size: impl Into<PsfSize>,
        options: &Options,
    ) -> Result<Self> {
        block_on(crate::Restorer::new(context, size, psf_size, options)).map(Self)
    }

    /// Blocks on [`crate::Restorer::run`].
    pub fn run(&mut self, image: &Image, psf: &Psf) -> Result<Restored> {
        block_on(self.0.run(image, psf))
    }

    /// Blocks on [`crate::Restorer::run_with_progress`].
    pub fn run_with_progress(
        &mut self,
        image: &Image,
        psf: &Psf,
        progress: impl Progress,
    ) -> Result<Restored> {
        block_on(self.0.run_with_progress(image, psf, progress))
    }

    /// As [`crate::Restorer::is_for`].
    pub fn is_for(&self, size: Size, psf_size: impl Into<PsfSize>) -> bool {
        self.0.is_for(size, psf_size)
    }

    /// As [`crate::Restorer::cost`].
    pub fn cost(&self) -> Cost {
        self.0.cost()
    }
}
