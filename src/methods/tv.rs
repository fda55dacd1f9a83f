//! The Poisson paper's baseline: `|anscombe(K x) - anscombe(y)|² / 2 + lambda TV(x)` on a box, by
//! scaled gradient projection (Bonettini, Zanella and Zanni, 2009).

use super::variation::{DELTA, anscombe, differences, tv_gradient};
use super::{Iterations, Observation};
use crate::graph::{Shape, Spectrum, Tensor};

/// The iterations between two corrections of lambda.
const ROUND: u32 = 10;
/// The share of the iterations in which lambda is sought; the rest converge at its last value.
const SEARCH_SHARE: f32 = 0.7;
/// How far the search may go from its first guess. With a wrong noise level or PSF, no lambda
/// gives the residual that it looks for; on a rough image there is no search at all.
const SEARCH_RANGE: [f32; 2] = [0.5, 10.0];
/// The step lengths that the line search tries, all in one pass.
const TRIALS: [f32; 3] = [1.0, 0.3, 0.09];
const ARMIJO: f32 = 1e-4;

pub enum Lambda<'g> {
    Given(Tensor<'g>),
    /// By the discrepancy principle. The first guess needs the scene's mean squared gradient.
    Discrepancy {
        detail: Tensor<'g>,
    },
}

pub struct Problem<'g> {
    pub obs: Observation<'g>,
    /// Added to the image for the duration, to make it non-negative.
    pub lift: Tensor<'g>,
    /// The top of the box.
    pub ceiling: Tensor<'g>,
}

impl<'g> Problem<'g> {
    /// The restored image and its lambda.
    pub fn record(
        &self,
        start: Tensor<'g>,
        lambda: Lambda<'g>,
        iterations: Iterations<'g>,
    ) -> [Tensor<'g>; 2] {
        let (obs, graph) = (&self.obs, self.obs.y.graph());
        let x = (start + self.lift).clamp(0.0, self.ceiling + self.lift);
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
        let reblurred = blur.apply(x);
        let gradient = self.gradient(x, reblurred, first_lambda, blur);

        let [alpha, threshold, short] = [1.0, 0.5, 1e5].map(|value| graph.full(obs.per_image(), value));
        let initial = [
            x,
            reblurred,
            gradient,
            alpha,
            threshold,
            short,
            short,
            first_lambda,
            graph.full(Shape::SCALAR, 0.0),
        ];
        let [x, .., last_lambda, _] = graph.iterate(iterations.most.div_ceil(ROUND), initial, |state| {
            let [x, reblurred, gradient, alpha, threshold, older, old, mut weight, mut count] = state;
            let mut point = Point {
                x,
                reblurred,
                gradient,
                lengths: StepLengths { alpha, threshold, recent: [older, old] },
            };
            let began = count;
            for _ in 0..ROUND {
                point = self.step(point, weight, count.less(iterations.wanted), blur);
                count = count + 1.0;
            }
            if matches!(lambda, Lambda::Discrepancy { .. }) {
                let ratio = (noise / (obs.overall_mean(self.misfit(point.reblurred).square()) + 1e-30))
                    .clamp(0.5, 2.0);
                let [low, high] = SEARCH_RANGE.map(|bound| obs.rough.select(1.0, bound) * first_lambda);
                let sought = (weight * ratio * ratio.square()).clamp(low, high);
                let searching = |count: Tensor<'g>| count.less(SEARCH_SHARE * iterations.wanted);
                let settled = searching(began).select(weight / obs.strength.square(), weight);
                let next = searching(count).select(sought, settled);
                point.gradient = point.gradient + (next - weight) * self.tv_gradient(point.x);
                weight = next;
            }
            let Point {
                x,
                reblurred,
                gradient,
                lengths: StepLengths { alpha, threshold, recent: [older, old] },
            } = point;
            (
                [x, reblurred, gradient, alpha, threshold, older, old, weight + 0.0, count],
                1.0 - count.less(iterations.wanted),
            )
        });
        [x - self.lift, last_lambda]
    }

    /// The residual in the Anscombe domain. Brighter than a clipped sample is no error.
    fn misfit(&self, reblurred: Tensor<'g>) -> Tensor<'g> {
        let r = anscombe(reblurred) - anscombe(self.obs.y + self.lift);
        self.obs.seen * (r - self.obs.clipped().greater(0.5) * r.relu())
    }

    fn tv_gradient(&self, x: Tensor<'g>) -> Tensor<'g> {
        tv_gradient(x, x.graph().full(Shape::SCALAR, DELTA * DELTA))
    }

    fn gradient(
        &self,
        x: Tensor<'g>,
        reblurred: Tensor<'g>,
        lambda: Tensor<'g>,
        blur: Spectrum<'g>,
    ) -> Tensor<'g> {
        blur.adjoint().apply(2.0 * self.misfit(reblurred) / anscombe(reblurred))
            + lambda * self.tv_gradient(x)
    }

    fn step(&self, from: Point<'g>, lambda: Tensor<'g>, active: Tensor<'g>, blur: Spectrum<'g>) -> Point<'g> {
        let scaling = |x: Tensor<'g>| x.clamp(0.1, 10.0);
        let projected = (from.x - from.lengths.alpha * scaling(from.x) * from.gradient)
            .clamp(0.0, self.ceiling + self.lift);
        let direction = projected - from.x;
        let slope = (from.gradient * direction).sum();
        let blurred_direction = blur.apply(direction);

        // The objective's change is summed pixel by pixel: f32 would lose it between two totals.
        let ([down, across], [d_down, d_across]) = (differences(from.x), differences(direction));
        let squares = down.square() + across.square() + DELTA * DELTA;
        let (norm, misfit) = (squares.sqrt(), self.misfit(from.reblurred));
        let changes = TRIALS.map(|t| {
            let growth = t * (d_down * (2.0 * down + t * d_down) + d_across * (2.0 * across + t * d_across));
            let moved = self.misfit(from.reblurred + t * blurred_direction);
            ((moved - misfit) * (moved + misfit) / 2.0
                + lambda / DELTA * growth / (norm + (squares + growth).relu().sqrt()))
            .sum()
        });
        let none = from.x.graph().full(Shape::SCALAR, 0.0);
        let trials = TRIALS.into_iter().zip(changes).rev();
        let t = active
            * trials.fold(none, |shorter, (t, change)| change.less(ARMIJO * t * slope).select(t, shorter));

        let (x, reblurred) = (from.x + t * direction, from.reblurred + t * blurred_direction);
        let gradient = self.gradient(x, reblurred, lambda, blur);
        let (s, z) = (t * direction / scaling(x), (gradient - from.gradient) * scaling(x));
        let long = s.square().sum() / (s * z / scaling(x)).sum().max(1e-30);
        let short = (s * z * scaling(x)).sum() / z.square().sum().max(1e-30);
        Point { x, reblurred, gradient, lengths: from.lengths.next(long, short, t) }
    }
}

#[derive(Clone, Copy)]
struct Point<'g> {
    x: Tensor<'g>,
    reblurred: Tensor<'g>,
    gradient: Tensor<'g>,
    lengths: StepLengths<'g>,
}

/// The alternation between Barzilai and Borwein's long and short step lengths.
#[derive(Clone, Copy)]
struct StepLengths<'g> {
    alpha: Tensor<'g>,
    threshold: Tensor<'g>,
    /// The last two short lengths.
    recent: [Tensor<'g>; 2],
}

impl<'g> StepLengths<'g> {
    /// `t` is the share of the last step that the line search took.
    fn next(self, long: Tensor<'g>, short: Tensor<'g>, t: Tensor<'g>) -> Self {
        // Without a curvature to go by: shorter after a failed search, else longer.
        let fallback = self.alpha * t.select(10.0, 0.1);
        let [long, short] = [long, short].map(|length| short.select(length, fallback).clamp(1e-5, 1e5));
        let prefers_short = short.less(self.threshold * long);
        Self {
            alpha: prefers_short.select(short.min(self.recent[0]).min(self.recent[1]), long),
            threshold: self.threshold * prefers_short.select(0.9, 1.1),
            recent: [self.recent[1], short],
        }
    }
}
