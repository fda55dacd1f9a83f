//! The forward model alone.

use std::ops::ControlFlow;

use super::solver::{Budget, Scene, Solver};
use super::tiling::{self, Request};
use super::{Boundary, channels, holes};
use crate::graph::Spectrum;
use crate::{Context, Image, Precision, Psf, Result};

/// Convolves an image with a PSF. Beyond an open border the nearest pixel goes on. NaN and
/// infinite samples stay as they are, and do not spread.
///
/// # Errors
///
/// Fails if the PSF is for another number of channels, or the device is lost.
pub async fn blur(context: &Context, image: &Image, psf: &Psf, boundary: Boundary) -> Result<Image> {
    let size = channels::part_size(image.size(), psf.channels(), false)?;
    // Converting a file with a PSF of one pixel then costs nothing and rounds nothing.
    if psf.side() == 1 {
        return Ok(image.clone());
    }
    let target = context.target(Precision::F32);
    let budget = Budget { bytes: target.default_budget(), spent: 0 };
    let request =
        Request { size, boundary, psf_side: psf.side(), overlap: psf.side() / 2 + tiling::BLEND, gap: 0 };
    let mut solver = Solver::new(context, target, request, budget, 1, |canvas| {
        let shape = canvas.samples.shape();
        (Spectrum::of(canvas.psf, [shape.height, shape.width]).apply(canvas.samples), canvas.scalars)
    })
    .await?;

    let mut parts = Vec::new();
    for (part, psf) in channels::split(image, psf, size) {
        let filled = holes::Filled::new(&part);
        let scene = Scene { with_holes: None, ..filled.scene() };
        parts.push(solver.run(scene, &psf, |_| vec![0.0], &mut |_| ControlFlow::Continue(())).await?.0);
    }
    let mut blurred = channels::join(parts)?;
    holes::reopen(&mut blurred, image, image);
    Ok(blurred)
}
