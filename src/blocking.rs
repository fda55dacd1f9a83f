//! The same calls for programs that are not async. A browser cannot block, so this is native only.

use pollster::block_on;

use crate::{
    Boundary, Context, Cost, Estimate, Finder, Image, Options, Progress, Psf, PsfSize, Restored, Result, Size,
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

/// Blocks on [`crate::blur`].
pub fn blur(context: &Context, image: &Image, psf: &Psf, boundary: Boundary) -> Result<Image> {
    block_on(crate::blur(context, image, psf, boundary))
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
