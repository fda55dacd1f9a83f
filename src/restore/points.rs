//! Stars, beads and lamps far brighter than the rest of a linear image.
//!
//! Any method rings by some share of an edge's height, and beside such a point that share buries
//! the sky. So they are fitted first, as a layer that cannot be negative, and taken out. The method
//! restores what is left, at that picture's own contrast, and the layer is added back.

use serde::{Deserialize, Serialize};

use super::digest::Digest;
use super::solver::{Budget, Canvas, Recording, Scene, Solver};
use super::tiling::Request;
use super::{Options, blur};
use crate::graph::Shape;
use crate::methods::{Iterations, Observation, richardson_lucy};
use crate::plane::quantile;
use crate::{Context, Image, Method, Precision, Progress, Psf, Result};

// In units of the image's spread: the span from its 10th to its 90th percentile.
/// There is no layer unless something stands this far above the median.
const BRIGHTEST: f32 = 40.0;
/// Then everything above this belongs to it.
const THRESHOLD: f32 = 6.0;
const ITERATIONS: u32 = 24;
const MOST_SAMPLES: usize = 100_000;

/// Where an image's points begin.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Points {
    median: f32,
    /// The threshold, above the median.
    height: f32,
    white: Option<f32>,
}

impl Points {
    pub fn find(digest: &Digest, options: &Options) -> Option<Self> {
        if options.single_layer || digest.encoding.processed {
            return None;
        }
        let mosaic = digest.mosaic();
        // One more than a multiple of 12, the stride visits up to four channels evenly.
        let some =
            mosaic.samples().iter().copied().step_by(mosaic.samples().len() / MOST_SAMPLES / 12 * 12 + 1);
        let [low, median, high] =
            [0.1, 0.5, 0.9].map(|share| quantile(some.clone().filter(|v| v.is_finite()), share));
        let (spread, height) = (high - low, THRESHOLD * (high - low));
        let white =
            digest.extremes.white(&digest.encoding, options.white).filter(|&white| white > median + height);
        let has_points = spread > 0.0 && digest.extremes.span().1 > median + BRIGHTEST * spread;
        has_points.then_some(Self { median, height, white })
    }

    /// The layer, and the image without its light. There, the points' cores are NaN: their own
    /// noise and the fit's errors drown whatever else is in them.
    pub async fn separate(
        self,
        context: &Context,
        (scene, psf): (Scene<'_>, &Psf),
        (options, budget): (&Options, Budget),
        progress: &mut impl Progress,
    ) -> Result<(Image, Image)> {
        let request =
            Request::restoring(Method::RichardsonLucy, scene.image.size(), options.boundary, psf.side());
        let mut solver =
            Solver::new(context, context.target(Precision::F32), request, budget, 3, record).await?;
        let scalars = vec![
            self.median,
            self.height,
            self.white.map_or(0.0, |white| self.height / (white - self.median)),
        ];
        let (layer, _) = solver.run(scene, psf, |_| scalars.clone(), progress).await?;
        drop(solver);

        let mut rest = blur::within(context, &layer, psf, options.boundary, budget).await?;
        for (light, &sample) in
            rest.samples_mut().iter_mut().zip(scene.with_holes.unwrap_or(scene.image).samples())
        {
            let is_core = *light > self.height / 8.0 || sample > self.median + self.height;
            *light = if is_core { f32::NAN } else { sample - *light };
        }
        Ok((layer, rest))
    }
}

fn record(canvas: Canvas<'_>) -> Recording<'_> {
    let graph = canvas.samples.graph();
    let [median, height, inverse_white] = [0, 1, 2].map(|index| canvas.scalars.channel(index));
    let [zero, one, wanted] = [0.0, 1.0, ITERATIONS as f32].map(|value| graph.full(Shape::SCALAR, value));
    let (y, seen, psf) = ((canvas.samples - median) / height, canvas.seen, canvas.psf);
    let obs = Observation {
        y,
        seen,
        psf,
        shot: zero,
        read: zero,
        inverse_white,
        rough: zero,
        tone: None,
        strength: one,
        moments: None,
    };
    (height * richardson_lucy::points(&obs, Iterations { wanted, most: ITERATIONS }), height)
}
