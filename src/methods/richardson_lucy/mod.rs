//! Richardson-Lucy with Nesterov's momentum and Bertero and Boccacci's open borders.

mod ground;
pub mod points;
pub mod volume;

use super::{Algorithm, Controls, Solution};
use crate::graph::{Shape, Tensor};
use crate::method::Method;
use crate::physics::{Blur, Observation, Operator};

pub static ALGORITHM: Algorithm = Algorithm {
    iterations: Some([MOST_ITERATIONS, 100_000]),
    ..Algorithm::classical(Method::RichardsonLucy, solve)
};

/// After n accelerated iterations, it smooths about as a Wiener filter with lambda = (this / n)²
/// would. It was chosen on the validation photos of BSDS500.
const PACE: f32 = 0.65;
const MOST_ITERATIONS: u32 = 200;
const ROUND: u32 = 4;
/// After n iterations, the momentum is n over n and this.
const INERTIA: f32 = 2.5;
/// Below this, the FFT's rounding outweighs the light.
const DARKEST: f32 = 1e-6;
/// A pixel at zero would stay there, so each starts with this share of the darkest light.
const LEAST_START: f32 = 0.05;
/// Scene pixels that send less than this share of their light into the frame move more slowly.
const LEAST_EXPOSURE: f32 = 0.1;

fn solve<'g>(obs: &Observation<'g>, controls: &Controls<'g>) -> Solution<'g> {
    let automatic = (PACE / controls.noise_to_detail.sqrt()).floor().min(MOST_ITERATIONS as f32);
    let iterations = controls.iterations(automatic);
    let graph = obs.y.graph();
    let model = Model::new(obs, controls.lift, graph.full(Shape::SCALAR, DARKEST));
    let start = model.start();
    let initial = [start, start, graph.full(Shape::SCALAR, 0.0)];
    let [x, ..] = graph.iterate(iterations.most.div_ceil(ROUND), initial, |mut state| {
        for _ in 0..ROUND {
            let [x, last, count] = state;
            // Momentum on a schedule needs no sums, so one iteration's FFT runs into the next.
            let momentum = count / (count + INERTIA);
            let growth = model.growth(extrapolated(x, last, momentum)).max(-1.0);
            // The guess costs less to compute again than to keep.
            let guess = extrapolated(x, last, momentum);
            state = [count.less(iterations.wanted).select(guess + guess * growth, x), x, count + 1.0];
        }
        (state, 1.0 - state[2].less(iterations.wanted))
    });
    Solution { iterations: Some(iterations.wanted), ..Solution::plain(obs, x - model.lift) }
}

/// A guess at the next scene, which stays above zero.
fn extrapolated<'g>(x: Tensor<'g>, last: Tensor<'g>, momentum: Tensor<'g>) -> Tensor<'g> {
    (x + momentum * (x - last)).max(0.5 * x)
}

struct Model<'g> {
    obs: Observation<'g>,
    blur: Blur<'g>,
    /// The share of each pixel's light that was seen.
    exposure: Tensor<'g>,
    /// Added to the image while it is restored, and the result is then not negative.
    lift: Tensor<'g>,
    /// Less light than this is no less noisy.
    darkest: Tensor<'g>,
}

impl<'g> Model<'g> {
    fn new(obs: &Observation<'g>, lift: Tensor<'g>, darkest: Tensor<'g>) -> Self {
        let blur = obs.blur();
        let exposure = blur.adjoint().apply(obs.seen).max(LEAST_EXPOSURE);
        Self { obs: *obs, blur, exposure, lift, darkest }
    }

    fn start(&self) -> Tensor<'g> {
        (self.blur.adjoint().apply(self.obs.y) + self.lift).max((LEAST_START * self.darkest).max(DARKEST))
    }

    /// The share of itself by which each pixel of a scene should grow.
    fn growth(&self, x: Tensor<'g>) -> Tensor<'g> {
        let reblurred = self.blur.apply(x);
        let excess = self.obs.residual(reblurred.max(DARKEST) - self.lift) / reblurred.max(self.darkest);
        self.blur.adjoint().apply(self.obs.seen * excess) / self.exposure
    }
}
