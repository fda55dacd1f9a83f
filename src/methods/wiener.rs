//! The Wiener filter for a scene whose spectrum falls as `1 / |∇|²`.

use super::Observation;
use crate::graph::{Shape, Spectrum, Tensor};

/// Minimises `|seen (y - K x)|² + lambda |∇x|²`.
///
/// The filter needs every sample, so the unseen and clipped ones first get their most likely
/// values given the rest, by `fill_steps` of preconditioned conjugate gradients.
pub fn record<'g>(obs: &Observation<'g>, lambda: Tensor<'g>, fill_steps: u32) -> Tensor<'g> {
    let graph = obs.y.graph();
    let laplacian =
        graph.constant(Shape::new(1, 1, 3, 3), vec![0.0, -1.0, 0.0, -1.0, 4.0, -1.0, 0.0, -1.0, 0.0]);
    let blur = obs.blur();
    let roughness = Spectrum::of(laplacian, obs.canvas()).power().sqrt();
    let normal = blur.power() + lambda * roughness;
    let filter = blur.adjoint().scaled(1.0 / normal);
    // The inverse of the samples' covariance, and a tamed form of that covariance.
    let precision = Spectrum::real(roughness / normal);
    let preconditioner = Spectrum::real(normal / (roughness + 3.0));

    let unknown = obs.clipped().greater(0.5).max(1.0 - obs.seen);
    let mut filled = obs.y;
    let mut r = 0.0 - unknown * precision.apply(filled);
    let mut previous: Option<[Tensor<'g>; 2]> = None;
    for _ in 0..fill_steps {
        let z = unknown * preconditioner.apply(r);
        let rz = (r * z).sum();
        let p = previous.map_or(z, |[p, earlier_rz]| z + rz / (earlier_rz + 1e-30) * p);
        let q = unknown * precision.apply(p);
        let alpha = rz / ((p * q).sum().relu() + 1e-30);
        (filled, r) = (filled + alpha * p, r - alpha * q);
        previous = Some([p, rz]);
    }
    // A clipped sample was at least as bright as it reads.
    filter.apply(obs.seen.select(filled.max(obs.y), filled))
}
