//! The Poisson paper's baseline: `|anscombe(K x) - anscombe(y)|² / 2 + lambda TV(x)` on a box, by
//! scaled gradient projection with Nesterov's momentum.
//!
//! The steps are fixed. Lengths chosen from the last gradients, as in the paper's solver, amplify
//! rounding errors until two adapters give visibly different pictures.

use super::richardson_lucy::points::{Layers, Points};
use super::variation::{DELTA, anscombe, tv_gradient};
use super::{Algorithm, Controls, Iterations, Solution, wiener};
use crate::graph::{Shape, Tensor};
use crate::method::Method;
use crate::physics::{Observation, Operator};

pub static ALGORITHM: Algorithm = Algorithm {
    iterations: Some([ITERATIONS, 100_000]),
    has_lambda: true,
    ..Algorithm::classical(Method::Tv, solve)
};

/// In a field of points the box's floor is the background, so nothing can ring below that.
pub static FOR_FIELDS: Algorithm = Algorithm {
    solve: solve_field,
    iterations: Some([FIELD_ITERATIONS, 100_000]),
    spares_hot_pixels: false,
    ..ALGORITHM
};

const ITERATIONS: u32 = 200;
/// In a field, Richardson-Lucy first finds the background, and leaves less to do.
const START_ITERATIONS: u32 = 72;
const FIELD_ITERATIONS: u32 = 80;
/// A few bright stars hold nearly all of a field's detail, and a lambda made for them would bury the
/// rest in noise. So the detail counts as no more than this many times the noise.
const MOST_FIELD_DETAIL: f32 = 50.0;
/// The iterations between two corrections of lambda.
const ROUND: u32 = 10;
/// The share of the iterations in which lambda is sought; the rest converge at its last value.
const SEARCH_SHARE: f32 = 0.7;
/// How far the search may go from its first guess. The principle smooths too much, and with a wrong
/// noise level or PSF no lambda gives the residual that it looks for. On a rough image there is no search at all.
const SEARCH_RANGE: [f32; 2] = [0.5, 2.0];
/// The least curvature to assume, where the image says next to nothing of a pixel.
const LEAST_CURVATURE: f32 = 0.01;

fn solve<'g>(obs: &Observation<'g>, controls: &Controls<'g>) -> Solution<'g> {
    let iterations = controls.iterations(ITERATIONS as f32);
    let lambda = Lambda::of(controls, controls.detail);
    let [result, lambda] =
        Objective::new(obs, controls).record(wiener::automatic(obs, controls), lambda, iterations);
    Solution { lambda: Some(lambda), iterations: Some(iterations.wanted), ..Solution::plain(obs, result) }
}

fn solve_field<'g>(obs: &Observation<'g>, controls: &Controls<'g>) -> Solution<'g> {
    let points = Points::new(obs, controls);
    let obs = &points.hot.rest;
    let wanted = obs.y.graph().full(Shape::SCALAR, START_ITERATIONS as f32);
    let Layers { sources, background } = points.fit(Iterations { wanted, most: START_ITERATIONS });

    let iterations = controls.iterations(FIELD_ITERATIONS as f32);
    let noise = obs.variance_at(obs.overall_mean(obs.y)).max(1e-14);
    let lambda = Lambda::of(controls, controls.detail.min(MOST_FIELD_DETAIL * noise));
    let objective = Objective { floor: background, ..Objective::new(obs, controls) };
    let [result, lambda] = objective.record(sources + background, lambda, iterations);
    let layers = points.trimmed(Layers { sources: result - background, background });
    Solution { lambda: Some(lambda), iterations: Some(iterations.wanted), ..points.solution(layers) }
}

enum Lambda<'g> {
    Given(Tensor<'g>),
    /// By the discrepancy principle. The first guess needs the scene's mean squared gradient.
    Discrepancy {
        detail: Tensor<'g>,
    },
}

impl<'g> Lambda<'g> {
    fn of(controls: &Controls<'g>, detail: Tensor<'g>) -> Self {
        controls.lambda.map_or(Self::Discrepancy { detail }, Self::Given)
    }
}

struct Objective<'g> {
    obs: Observation<'g>,
    /// Added to the image while it is restored, to make it non-negative.
    lift: Tensor<'g>,
    /// The bottom and the top of the box.
    floor: Tensor<'g>,
    ceiling: Tensor<'g>,
}

impl<'g> Objective<'g> {
    fn new(obs: &Observation<'g>, controls: &Controls<'g>) -> Self {
        Self { obs: *obs, lift: controls.lift, floor: 0.0 - controls.lift, ceiling: controls.ceiling }
    }

    /// The restored image and its lambda.
    fn record(&self, start: Tensor<'g>, lambda: Lambda<'g>, iterations: Iterations<'g>) -> [Tensor<'g>; 2] {
        let (obs, graph) = (&self.obs, self.obs.y.graph());
        let x = self.boxed(start + self.lift);
        let blur = obs.blur();
        let noise =
            obs.overall_mean(obs.variance_at(obs.y) / (obs.y + self.lift + 0.375)) * obs.strength.square();
        let first_lambda = match lambda {
            Lambda::Given(lambda) => lambda.expand(obs.per_image()),
            // This weighs a typical gradient as the Wiener filter does.
            Lambda::Discrepancy { detail } => {
                noise * DELTA * (detail / 3.0 + DELTA * DELTA).sqrt() / (detail / 3.0)
            }
        };
        // The misfit curves no more than this in any direction, and TV no more than 4 / delta² an axis.
        let curvature = blur
            .adjoint()
            .apply(obs.seen * 4.4 / anscombe(obs.y + self.lift).square())
            .max(LEAST_CURVATURE)
            .settle();
        let stiffness = if obs.is_volume() { 12.0 } else { 8.0 } / (DELTA * DELTA);

        let initial = [x, x + 0.0, first_lambda, graph.full(Shape::SCALAR, 0.0)];
        let [x, _, last_lambda, _] = graph.iterate(iterations.most.div_ceil(ROUND), initial, |state| {
            let [mut x, mut ahead, mut weight, mut count] = state;
            let (began, mut misfit) = (count, x);
            for _ in 0..ROUND {
                let reblurred = blur.apply(ahead);
                misfit = self.misfit(reblurred);
                let gradient = blur.adjoint().apply(2.0 * misfit / anscombe(reblurred))
                    + weight * tv_gradient(ahead, obs.slice_weight, graph.full(Shape::SCALAR, DELTA * DELTA));
                let moved = ahead - gradient / (curvature + stiffness * weight);
                let next = count.less(iterations.wanted).select(self.boxed(moved), x);
                (x, ahead, count) = (next, next + count / (count + 3.0) * (next - x), count + 1.0);
            }
            if matches!(lambda, Lambda::Discrepancy { .. }) {
                let ratio = (noise / (obs.overall_mean(misfit.square()) + 1e-30)).clamp(0.5, 2.0);
                let [low, high] = SEARCH_RANGE.map(|bound| obs.rough.select(1.0, bound) * first_lambda);
                let sought = (weight * ratio).clamp(low, high);
                let searching = |count: Tensor<'g>| count.less(SEARCH_SHARE * iterations.wanted);
                let settled = searching(began).select(weight / obs.strength.square(), weight);
                weight = searching(count).select(sought, settled);
            }
            ([x, ahead, weight + 0.0, count], 1.0 - count.less(iterations.wanted))
        });
        [x - self.lift, last_lambda]
    }

    fn boxed(&self, lifted: Tensor<'g>) -> Tensor<'g> {
        lifted.min(self.ceiling + self.lift).max(self.floor + self.lift)
    }

    /// The residual in the Anscombe domain. Brighter than a clipped sample is no error.
    fn misfit(&self, reblurred: Tensor<'g>) -> Tensor<'g> {
        let r = anscombe(reblurred) - anscombe(self.obs.y + self.lift);
        self.obs.seen * (r - self.obs.clipped().greater(0.5) * r.relu())
    }
}
