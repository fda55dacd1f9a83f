//! Richardson-Lucy with Biggs and Andrews's acceleration and Bertero and Boccacci's open borders.

mod ground;
pub mod points;
pub mod volume;

use super::variation::goods_slope;
use super::{Algorithm, Controls, Iterations, Solution};
use crate::graph::{Shape, Tensor};
use crate::method::Method;
use crate::physics::{Observation, Operator};

pub static ALGORITHM: Algorithm = Algorithm {
    iterations: Some([MOST_ITERATIONS, 100_000]),
    ..Algorithm::classical(Method::RichardsonLucy, solve)
};

/// After n accelerated iterations, it smooths about as a Wiener filter with lambda = (this / n)²
/// would. It was chosen on the validation photos of BSDS500.
const PACE: f32 = 0.65;
const MOST_ITERATIONS: u32 = 200;
const ROUND: u32 = 4;
/// Below this, the FFT's rounding outweighs the light.
const DARKEST: f32 = 1e-6;
/// A pixel at zero would stay there, so each starts with this share of the darkest light.
const LEAST_START: f32 = 0.05;
/// Scene pixels that send less than this share of their light into the frame move more slowly.
const LEAST_EXPOSURE: f32 = 0.1;

fn solve<'g>(obs: &Observation<'g>, controls: &Controls<'g>) -> Solution<'g> {
    let automatic = (PACE / controls.noise_to_detail.sqrt()).floor().min(MOST_ITERATIONS as f32);
    let iterations = controls.iterations(automatic);
    let darkest = obs.y.graph().full(Shape::SCALAR, DARKEST);
    let result = Model { lift: controls.lift, darkest, smoothness: None }.record(obs, iterations);
    Solution { iterations: Some(iterations.wanted), ..Solution::plain(obs, result) }
}

struct Model<'g> {
    /// Added to the image while it is restored, and the result is then not negative.
    lift: Tensor<'g>,
    /// Less light than this is no less noisy.
    darkest: Tensor<'g>,
    /// The weight of Good's roughness, if that is part of it.
    smoothness: Option<Tensor<'g>>,
}

impl<'g> Model<'g> {
    fn record(self, obs: &Observation<'g>, iterations: Iterations<'g>) -> Tensor<'g> {
        let Self { lift, darkest, smoothness } = self;
        let blur = obs.blur();
        let start = (blur.adjoint().apply(obs.y) + lift).max((LEAST_START * darkest).max(DARKEST));
        let excess =
            |reblurred: Tensor<'g>| obs.residual(reblurred.max(DARKEST) - lift) / reblurred.max(darkest);
        let graph = obs.y.graph();
        let exposure = blur.adjoint().apply(obs.seen).max(LEAST_EXPOSURE);
        let (still, zero) = (graph.full(start.shape(), 0.0), graph.full(obs.per_image(), 0.0));
        let initial = [start, still, still, zero, graph.full(Shape::SCALAR, 0.0)];
        let [x, ..] = graph.iterate(iterations.most.div_ceil(ROUND), initial, |mut state| {
            for _ in 0..ROUND {
                let [x, velocity, last_step, momentum, count] = state;
                let guess = (x + momentum * velocity).max(0.5 * x);
                let correction = blur.adjoint().apply(obs.seen * excess(blur.apply(guess)));
                let pull = smoothness.map(|weight| weight * goods_slope(guess, obs.slice_weight));
                let step = guess * pull.iter().fold(correction / exposure, |sum, &pull| sum + pull).max(-1.0);
                let next = count.less(iterations.wanted).select(guess + step, x);
                let alignment = (step * last_step).sum() / (last_step.square().sum() + 1e-30);
                state = [next, next - x, step, alignment.clamp(0.0, 1.0), count + 1.0];
            }
            (state, 1.0 - state[4].less(iterations.wanted))
        });
        x - lift
    }
}
