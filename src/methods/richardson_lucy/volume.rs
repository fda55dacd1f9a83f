//! Richardson-Lucy for a z-stack. The specimen stands on a background, below which it cannot ring.
//! Stopping early would trade haze against speckle, so Good's roughness keeps it smooth instead.

use super::{DARKEST, Model, ROUND, extrapolated};
use crate::graph::{Shape, Tensor};
use crate::method::Method;
use crate::methods::variation::goods_slope;
use crate::methods::{Algorithm, Controls, Iterations, Solution};
use crate::physics::Observation;

pub static ALGORITHM: Algorithm = Algorithm {
    iterations: Some([MOST_ITERATIONS, 100_000]),
    ..Algorithm::classical(Method::RichardsonLucy, solve)
};

// These were chosen on tests/reference/volumes.py, with a seed of 0.
/// The weight of roughness, over the root of the ratio of noise to detail.
const CAUTION: f32 = 0.5;
/// Its range. A PSF's errors act as noise in the cleanest stack, and a greater weight is not stable.
const SMOOTHNESS: [f32; 2] = [0.003, 0.1];
/// It is also at least this many times what noise alone would add to a voxel in one step.
const SPECKLE: f32 = 5.0;
/// It has all but converged after this many iterations, over the root of that weight.
const PACE: f32 = 8.0;
const MOST_ITERATIONS: u32 = 64;
/// In deviations of the background's noise: how far below that the result may go,
const PEDESTAL: f32 = 0.25;
/// and the light whose noise is as great.
const FAINT: f32 = 2.0;
/// The background is measured under some haze, so it is a little too high. A floor there would cut off
/// each object's skirt and leave it hollow, so the deviation is at least this share of the typical gradient.
const HAZE: f32 = 0.06;

fn solve<'g>(obs: &Observation<'g>, controls: &Controls<'g>) -> Solution<'g> {
    let smoothness = (CAUTION * controls.noise_to_detail.sqrt()).clamp(SMOOTHNESS[0], SMOOTHNESS[1]);
    let iterations = controls.iterations((PACE / smoothness.sqrt()).floor().min(MOST_ITERATIONS as f32));
    let noise = obs.variance_at(controls.sky).max(HAZE * HAZE * controls.detail).sqrt();
    let lift = PEDESTAL * noise - controls.sky;
    let darkest = (FAINT * noise).max(DARKEST);
    obs.y.graph().settle(&[smoothness, lift, darkest]);

    // Dim places are far noisier beside their light, and would turn to speckle under that weight.
    let nearby = [(2, 2), (2, -2), (-2, 2), (-2, -2)].map(|(down, right)| obs.y.neighbour(down, right));
    let level = (nearby[0] + nearby[1] + nearby[2] + nearby[3]) / 4.0;
    let chance = (obs.variance_at(level) * obs.concentration()).sqrt() / (level + lift).max(darkest);
    let weights = (SPECKLE * chance).clamp(smoothness, SMOOTHNESS[1]).settle();
    let result = converged(&Model::new(obs, lift, darkest), weights, iterations);
    Solution { lambda: Some(smoothness), iterations: Some(iterations.wanted), ..Solution::plain(obs, result) }
}

/// The momentum is Biggs and Andrews's: as much as the last two steps agree. On a fixed schedule, bright
/// stacks lose up to 1.4 dB.
fn converged<'g>(model: &Model<'g>, smoothness: Tensor<'g>, iterations: Iterations<'g>) -> Tensor<'g> {
    let start = model.start();
    let graph = start.graph();
    let zero = graph.full(Shape::SCALAR, 0.0);
    let initial = [start, start, graph.full(start.shape(), 0.0), zero, zero];
    let [x, ..] = graph.iterate(iterations.most.div_ceil(ROUND), initial, |mut state| {
        for _ in 0..ROUND {
            let [x, last, last_step, momentum, count] = state;
            let guess = extrapolated(x, last, momentum);
            let growth = model.growth(guess) + smoothness * goods_slope(guess, model.obs.slice_weight);
            let step = guess * growth.max(-1.0);
            let next = count.less(iterations.wanted).select(guess + step, x);
            let alignment = (step * last_step).sum() / (last_step.square().sum() + 1e-30);
            state = [next, x, step, alignment.clamp(0.0, 1.0), count + 1.0];
        }
        (state, 1.0 - state[4].less(iterations.wanted))
    });
    x - model.lift
}
