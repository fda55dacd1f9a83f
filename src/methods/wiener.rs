//! The Wiener filter for a scene whose spectrum falls as `1 / |∇|²`.

use super::variation::roughness;
use super::{Algorithm, Controls, Iterations, Solution, usual_overlap};
use crate::graph::{Shape, Tensor};
use crate::method::Method;
use crate::physics::{Blur, Observation, Operator};

pub static ALGORITHM: Algorithm = Algorithm {
    // A linear filter's ripples carry far.
    overlap: |psf_side| usual_overlap(psf_side) + 32,
    gap: 16,
    iterations: Some([MOST_FILL_STEPS, 200]),
    has_lambda: true,
    spares_hot_pixels: false,
    ..Algorithm::classical(Method::Wiener, solve)
};

/// Ringing is in proportion to a point's height, so in a field of points the aim is a PSF that is a
/// little narrower and has no dark ring: `|K|` to a power below 1.
pub static FOR_FIELDS: Algorithm = Algorithm { solve: solve_field, ..ALGORITHM };

/// That power. It narrows a point by about a tenth.
const FIELD_POWER: f32 = 0.8;
/// So mild a filter needs next to no smoothing, which is what rings. These are its caution, and the
/// range of its lambda.
const FIELD_CAUTION: f32 = 0.003;
const FIELD_LAMBDA: [f32; 2] = [1e-6, 2e-3];
/// A field's unseen samples are filled in with this lambda.
const FIELD_FILL_LAMBDA: f32 = 0.01;

// These were chosen on the validation photos of BSDS500.
/// Lambda over the ratio of noise to detail.
const CAUTION: f32 = 2.5;
const ROUGH_CAUTION: f32 = 7.5;
/// Filling in the margin converges in about this many steps, over the root of lambda.
const FILL_PACE: f32 = 1.5;
const MOST_FILL_STEPS: u32 = 64;
/// What those steps leave wrong in the margin acts as noise, however clean the image is.
const LEAST_OPEN_LAMBDA: f32 = 1e-4;
const ROUND: u32 = 4;
/// The fall in the squared residual at which the filling has converged.
const CONVERGED: f32 = 1e-7;

fn solve<'g>(obs: &Observation<'g>, controls: &Controls<'g>) -> Solution<'g> {
    let lambda = controls.lambda.unwrap_or_else(|| automatic_lambda(obs, controls));
    let steps = chosen_steps(lambda, controls);
    let result = record(obs, lambda, steps);
    Solution { lambda: Some(lambda), iterations: Some(steps.wanted), ..Solution::plain(obs, result) }
}

fn solve_field<'g>(obs: &Observation<'g>, controls: &Controls<'g>) -> Solution<'g> {
    let fill_lambda = obs.y.graph().full(Shape::SCALAR, FIELD_FILL_LAMBDA);
    let steps = chosen_steps(fill_lambda, controls);
    let lambda = (FIELD_CAUTION * controls.noise_to_detail).clamp(FIELD_LAMBDA[0], FIELD_LAMBDA[1]).settle();
    // At a power of 1 nothing is sharpened, so no strength goes beyond that.
    let exponent = ((FIELD_POWER / obs.strength.sqrt()).min(1.0) / 2.0).settle();
    let wiener = Wiener::new(obs);
    let filter =
        wiener.blur.adjoint().scaled(|power| power.pow(exponent) / (power + lambda * wiener.roughness));
    let filled = wiener.filled(fill_lambda, steps);
    Solution {
        scene: wiener.filter(fill_lambda).apply(filled),
        lambda: Some(lambda),
        iterations: Some(steps.wanted),
        ..Solution::plain(obs, filter.apply(filled))
    }
}

/// The result with no setting given.
pub(super) fn automatic<'g>(obs: &Observation<'g>, controls: &Controls<'g>) -> Tensor<'g> {
    let lambda = automatic_lambda(obs, controls);
    record(obs, lambda, fill_steps(lambda, controls))
}

fn automatic_lambda<'g>(obs: &Observation<'g>, controls: &Controls<'g>) -> Tensor<'g> {
    let least = if controls.is_open { LEAST_OPEN_LAMBDA } else { 0.0 };
    let cautious = obs.rough.select(ROUGH_CAUTION, CAUTION) * controls.noise_to_detail;
    cautious.max(least / obs.strength.square()).settle()
}

fn chosen_steps<'g>(lambda: Tensor<'g>, controls: &Controls<'g>) -> Iterations<'g> {
    let automatic = fill_steps(lambda, controls);
    if controls.is_open || controls.has_iterations {
        controls.iterations(automatic.wanted)
    } else {
        automatic
    }
}

fn fill_steps<'g>(lambda: Tensor<'g>, controls: &Controls<'g>) -> Iterations<'g> {
    let most = if controls.is_open { MOST_FILL_STEPS } else { 0 };
    Iterations { wanted: (FILL_PACE / lambda.sqrt()).floor().clamp(4.0, most as f32).settle(), most }
}

/// Minimises `|seen (y - K x)|² + lambda |∇x|²`.
fn record<'g>(obs: &Observation<'g>, lambda: Tensor<'g>, fill_steps: Iterations<'g>) -> Tensor<'g> {
    let wiener = Wiener::new(obs);
    wiener.filter(lambda).apply(wiener.filled(lambda, fill_steps))
}

struct Wiener<'g> {
    obs: Observation<'g>,
    blur: Blur<'g>,
    roughness: Tensor<'g>,
}

impl<'g> Wiener<'g> {
    fn new(obs: &Observation<'g>) -> Self {
        Self { obs: *obs, blur: obs.blur(), roughness: roughness(obs) }
    }

    fn filter(&self, lambda: Tensor<'g>) -> Blur<'g> {
        self.blur.adjoint().scaled(|power| 1.0 / (power + lambda * self.roughness))
    }

    /// A filter needs every sample, so the unseen and clipped ones get their most likely values
    /// given the rest, by up to `fill_steps` of preconditioned conjugate gradients.
    fn filled(&self, lambda: Tensor<'g>, fill_steps: Iterations<'g>) -> Tensor<'g> {
        let Self { obs, blur, roughness } = *self;
        let graph = obs.y.graph();
        if fill_steps.most == 0 {
            return obs.y;
        }
        // The inverse of the samples' covariance, and that covariance without its huge low frequencies.
        let normal = blur.power() + lambda * roughness;
        let precision = blur.with_response(roughness / normal);
        let preconditioner = blur.with_response(normal / (roughness + normal));
        let unknown = obs.clipped().greater(0.5).max(1.0 - obs.seen);

        let residual = 0.0 - unknown * precision.apply(obs.y);
        let [still, zero, one] = [(obs.y.shape(), 0.0), (obs.per_image(), 0.0), (obs.per_image(), 1.0)]
            .map(|(shape, v)| graph.full(shape, v));
        let [filled, ..] = graph.iterate(
            fill_steps.most.div_ceil(ROUND),
            [obs.y, residual, still, one, zero, zero],
            |mut state| {
                let mut active = one;
                for _ in 0..ROUND {
                    let [filled, r, p, earlier_rz, largest_rz, count] = state;
                    let z = unknown * preconditioner.apply(r);
                    let rz = (r * z).sum();
                    active = count.less(fill_steps.wanted) * rz.greater(CONVERGED * largest_rz);
                    let p = z + active * rz / (earlier_rz + 1e-30) * p;
                    let q = unknown * precision.apply(p);
                    let alpha = active.select(rz / ((p * q).sum().relu() + 1e-30), 0.0);
                    state = [filled + alpha * p, r - alpha * q, p, rz, largest_rz.max(rz), count + 1.0];
                }
                (state, (1.0 - active).max(1.0 - state[5].less(fill_steps.wanted)))
            },
        );
        // A clipped sample was at least as bright as it reads.
        obs.seen.select(filled.max(obs.y), filled)
    }
}
