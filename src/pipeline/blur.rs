//! The forward model alone.

use std::ops::ControlFlow;

use super::options::Boundary;
use super::problem::Problem;
use super::solver::{Budget, Recording, Solver};
use super::tiling::{self, Request};
use crate::engine::Context;
use crate::error::Result;
use crate::graph::{Border, Spectrum};
use crate::image::{Image, Size, all_finite};
use crate::physics::{Blur, Operator, holes};
use crate::program::Precision;
use crate::psf::Psf;

/// Convolves an image with a PSF. Beyond an open border the nearest pixel goes on. NaN and
/// infinite samples stay as they are, and do not spread.
///
/// # Errors
///
/// Fails if the PSF is for another number of channels, or the device is lost.
pub async fn blur(context: &Context, image: &Image, psf: &Psf, boundary: Boundary) -> Result<Image> {
    let problem = Problem::new(image, psf);
    problem.validate()?;
    // Converting a file with a PSF of one pixel then costs nothing and rounds nothing.
    if psf.side() == 1 {
        return Ok(image.clone());
    }
    let target = context.target(Precision::F32);
    let budget = Budget { bytes: target.default_budget(), spent: 0 };
    let size = Size { channels: image.size().channels / problem.planes(), ..image.size() };
    let request = Request::of_image(size, boundary, psf.side(), psf.side() / 2 + tiling::BLEND, 0);
    let has_holes = !all_finite(image.samples());
    let plan = async |psf: &Psf| {
        Solver::new(context, target, request, Some(psf), budget, 1, |tile| {
            let mut x = tile.padded(tile.samples, Border::Nearest);
            if has_holes {
                x = holes::filled(x, x.is_finite(), tile.scalars);
            }
            let blur = Blur::new(Spectrum::of(tile.psf, [x.shape().height, x.shape().width]), tile.mixture);
            Recording { images: vec![tile.cropped(blur.apply(x))], numbers: tile.scalars }
        })
        .await
    };
    let mut solver = plan(psf).await?;

    let usual = if has_holes { image.quantile(0.5) } else { 0.0 };
    let mut parts = Vec::new();
    for (part, psf) in problem.split(problem.planes()) {
        if !solver.suits(Some(&psf)) {
            solver = plan(&psf).await?;
        }
        let (images, _) = solver.run(&*part, &psf, &[usual], &mut |_| ControlFlow::Continue(())).await?;
        parts.extend(images);
    }
    let mut blurred = Image::join(parts);
    problem.protect(&mut blurred, image.size().into())?;
    Ok(blurred)
}
