//! The Wiener filter for a scene whose spectrum falls as `1 / |∇|²`.

use super::variation::laplacian;
use super::{Iterations, Observation};
use crate::graph::{Spectrum, Tensor};

const ROUND: u32 = 4;
/// The fall in the squared residual at which the filling has converged.
const CONVERGED: f32 = 1e-7;

/// Minimises `|seen (y - K x)|² + lambda |∇x|²`.
///
/// The filter needs every sample, so the unseen and clipped ones first get their most likely
/// values given the rest, by up to `fill_steps` of preconditioned conjugate gradients.
pub fn record<'g>(obs: &Observation<'g>, lambda: Tensor<'g>, fill_steps: Iterations<'g>) -> Tensor<'g> {
    let graph = obs.y.graph();
    let (blur, roughness) = (obs.blur(), laplacian(obs.y));
    let normal = blur.power() + lambda * roughness;
    let filter = blur.adjoint().scaled(1.0 / normal);
    if fill_steps.most == 0 {
        return filter.apply(obs.y);
    }
    // The inverse of the samples' covariance, and that covariance without its huge low frequencies.
    let precision = Spectrum::real(roughness / normal);
    let preconditioner = Spectrum::real(normal / (roughness + normal));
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
    filter.apply(obs.seen.select(filled.max(obs.y), filled))
}
