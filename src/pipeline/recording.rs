//! All that is done to a tile, as a graph: from the image's units to a method's, the method, and back.

use super::analysis::Kind;
use super::options::{Boundary, Options};
use super::settings::{self, Settings, numbers};
use super::solver::{Budget, Recording, Solver, Tile};
use super::tiling::Request;
use crate::engine::Context;
use crate::error::Result;
use crate::graph::{Border, Shape, Tensor};
use crate::image::{Extent, Size};
use crate::methods::{Algorithm, Controls, Iterations, Solution};
use crate::models::Weights;
use crate::physics::tone::ToneCurve;
use crate::physics::{Moments, Observation, holes};
use crate::psf::Psf;

/// f32 itself is a little noisy.
const LEAST_VARIANCE: f32 = 1e-14;

/// What decides a plan, besides the options.
#[derive(Clone, Copy, PartialEq)]
pub struct Task {
    pub subject: Subject,
    pub boundary: Boundary,
    pub kind: Kind,
    /// Some samples may be no data.
    pub has_holes: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    Image { size: Size, psf_side: u32 },
    Volume { extent: Extent, psf: Extent },
}

/// How a plan will be used.
#[derive(Clone, Copy)]
pub struct Usage {
    /// For many images of one size.
    pub is_repeated: bool,
    /// It works out the figures of the report, which are otherwise zeros.
    pub reports: bool,
}

numbers! {
    /// What a run tells of itself, averaged over its tiles.
    #[derive(Clone, Copy, Default)]
    Figures {
        lambda, iterations,
        /// The shares of the samples that are hot pixels, and that are clipped.
        hot_share, clipped_share,
        /// The mean square of the image less the result blurred again: in shares of the range, and
        /// over the noise's variance.
        residual, misfit,
    }
}

/// A picture that is partly a field also gets the plain method.
pub fn algorithm(options: &Options, kind: Kind) -> &'static Algorithm {
    let plain = options.method.algorithm();
    plain.for_fields().filter(|_| kind != Kind::Plain).unwrap_or(plain)
}

impl Task {
    /// Its images are the result, and the confidence if the options ask for that. Its numbers are
    /// the [`Figures`], if it reports them. A `psf` that varies needs a plan made for it.
    pub async fn plan(
        self,
        context: &Context,
        options: &Options,
        psf: Option<&Psf>,
        weights: Option<&Weights>,
        budget: Budget,
        usage: Usage,
    ) -> Result<Solver> {
        let mut algorithm = algorithm(options, self.kind);
        let request = match self.subject {
            Subject::Image { size, psf_side } => {
                Request::of_image(size, self.boundary, psf_side, (algorithm.overlap)(psf_side), algorithm.gap)
            }
            Subject::Volume { extent, psf } => {
                algorithm = algorithm.for_volumes();
                Request::of_volume(extent, self.boundary, psf)
            }
        };
        let target = context.target(options.precision);
        let target = if usage.is_repeated { target.with_fixed_sizes() } else { target };
        Solver::new(context, target, request, psf, budget, settings::COUNT, |tile| {
            let set = Settings::from_channels(tile.scalars);
            let obs = self.observe(&tile, &set, options);
            let solve = |by: &Algorithm| by.record(&obs, &controls(&set, options, by, weights));
            let mut solution = solve(algorithm);
            if self.kind == Kind::Between {
                solution = solution.mixed(solve(options.method.algorithm()), 1.0 - set.field_share);
            }
            let result = if obs.is_volume() { obs.as_recorded(solution.result) } else { solution.result };
            let mut images = vec![self.restored(&tile, &set, result)];
            if options.confidence {
                images.push(tile.cropped(solution.confidence.expand(obs.y.shape())));
            }
            let none = || Figures::from_values(std::iter::repeat(0.0 * set.amount));
            let figures = if usage.reports { figures(&obs, &set, solution) } else { none() };
            Recording { images, numbers: Tensor::join(&figures.into_vec()) }
        })
        .await
    }

    fn observe<'g>(self, tile: &Tile<'g>, set: &Settings<Tensor<'g>>, options: &Options) -> Observation<'g> {
        let is_data = set.is_data(tile.samples);
        let is_volume = matches!(self.subject, Subject::Volume { .. });
        let seen =
            tile.padded(if is_volume { is_data } else { is_data.reduce_channels(Tensor::min) }, Border::Zero);
        let mut y = set.scaled(tile.padded(tile.samples, Border::Nearest));
        if self.has_holes {
            y = holes::filled(y, tile.padded(is_data, Border::Nearest), set.sky);
        }
        let mean = Tensor::join(&[set.red_mean, set.green_mean, set.blue_mean]);
        let follows_tone = options.models_tone() && self.kind == Kind::Plain && !is_volume;
        Observation {
            y,
            seen,
            psf: tile.psf,
            mixture: tile.mixture,
            slice_weight: is_volume.then_some(set.slice_weight),
            shot: set.shot,
            read: set.read,
            inverse_white: set.inverse_white,
            rough: set.rough,
            tone: follows_tone.then_some(ToneCurve { exponent: set.exponent, toe: set.toe }),
            strength: set.strength,
            moments: Some(Moments { mean, variance: set.variance }),
        }
    }

    /// The tile's result in the image's units. NaN and infinity are left for the caller to put back.
    fn restored<'g>(self, tile: &Tile<'g>, set: &Settings<Tensor<'g>>, result: Tensor<'g>) -> Tensor<'g> {
        let samples = tile.padded(tile.samples, Border::Nearest);
        let whole = result * set.range_of(samples) + set.zero;
        let mixed = set.amount * whole + (1.0 - set.amount) * samples;
        tile.cropped(if self.has_holes { set.is_data(samples).select(mixed, 0.0) } else { mixed })
    }
}

/// They follow on the device, where a frame's noise stays.
fn controls<'g>(
    set: &Settings<Tensor<'g>>,
    options: &Options,
    algorithm: &Algorithm,
    weights: Option<&Weights>,
) -> Controls<'g> {
    let noise = (set.shot * set.mean.relu() + set.read.square()).max(LEAST_VARIANCE);
    let detail = (set.activity - noise).max(0.01 * noise) / set.activity_gain;
    let noise_to_detail = (noise / detail / set.strength.square()).max(1e-8);
    // Otherwise they would ride in an FFT, and make its kernel a new one.
    noise.graph().settle(&[detail, noise_to_detail]);
    Controls {
        weights: weights.cloned(),
        is_open: options.boundary == Boundary::Open,
        detail,
        noise_to_detail,
        lambda: options.lambda.map(|_| set.lambda),
        asked: Iterations { wanted: set.iterations, most: options.most_iterations(algorithm) },
        has_iterations: options.iterations.is_some(),
        lift: set.lift,
        ceiling: set.ceiling,
        sky: set.sky,
        steepness: set.steepness,
    }
}

fn figures<'g>(
    obs: &Observation<'g>,
    set: &Settings<Tensor<'g>>,
    solution: Solution<'g>,
) -> Figures<Tensor<'g>> {
    let zero = obs.y.graph().full(Shape::SCALAR, 0.0);
    let reblurred = obs.reblurred(obs.blur(), solution.scene);
    let errors = obs.residual(reblurred);
    let squares = solution.is_hot.map_or(errors, |is_hot| is_hot.select(0.0, errors)).square();
    let variance = (set.shot * reblurred.relu() + set.read.square()).max(LEAST_VARIANCE);
    Figures {
        lambda: solution.lambda.unwrap_or(zero),
        iterations: solution.iterations.unwrap_or(zero),
        hot_share: solution.is_hot.map_or(zero, |is_hot| obs.overall_mean(is_hot)),
        clipped_share: obs.overall_mean(obs.clipped().greater(0.5)),
        residual: obs.overall_mean(squares * (set.range_of(obs.y) / set.range).square()),
        misfit: obs.overall_mean(squares / variance),
    }
}
