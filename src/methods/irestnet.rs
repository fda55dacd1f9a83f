//! iRestNet for Poisson noise: 40 unfolded proximal interior-point steps, then a dilated CNN.

use super::variation::{DELTA, anscombe, squared_gradient, tv_gradient};
use super::{Algorithm, Pass, Units};
use crate::graph::{Convolution, Tensor};
use crate::image::statistics::{NORMAL_MEDIAN, diagonal_haar};
use crate::method::Method;
use crate::models::Parameters;
use crate::physics::{Observation, Operator};

/// It takes means over each tile, so no overlap would make tiles agree exactly.
pub static ALGORITHM: Algorithm = Algorithm {
    overlap: |psf_side| 3 * psf_side.max(32) / 4,
    units: Units::Filled,
    ..Algorithm::learned(Method::Irestnet)
};

// The paper has one network per noise level. To serve all, noise raises the TV weight and caps
// the step.
const WEIGHT_GROWTH: f32 = 2000.0;
const STEP_CAP: f32 = 300.0;
const STABILITY: f32 = 4.0;
const DILATIONS: [u32; 8] = [1, 2, 3, 4, 5, 4, 3, 2];

/// Every unfolded iterate, and then the restored image.
pub fn record<'g>(obs: &Observation<'g>, net: &Parameters<'g>) -> Pass<'g> {
    let blur = obs.blur();
    let target = anscombe(obs.y).settle();
    // 8-bit data can give 0.
    let sigma = haar_noise(target, obs.seen).max(5e-4) / obs.strength;
    let mut x = obs.y.clamp(1e-3, 1.0 - 1e-3);
    let mut estimates = Vec::new();
    for layer in 0..net.stages() {
        if layer % 8 == 0 {
            x.graph().begin_stage();
        }
        let get = |name: &str| net.get(&format!("layers.{layer}.{name}"));
        let slope = obs.seen * (2.0 - 2.0 * target / anscombe(blur.apply(x)));
        let eta = (squared_gradient(x).mean() / 2.0 + 1e-12).sqrt();
        let fidelity_gradient = blur.adjoint().apply(slope);

        let [first, second] =
            ["conv1", "conv2"].map(|conv| ["weight", "bias"].map(|p| get(&format!("{conv}.{p}"))));
        let barrier =
            (x.barrier_network(first, second, get("linear.weight")) + get("linear.bias")).softplus() + 1e-10;
        let growth = (1.0 + WEIGHT_GROWTH * sigma.square()).sqrt();
        let weight = get("b").softplus() * sigma / (eta + get("c").softplus()) * growth;
        let step = 1.0 / (1.0 / get("a").softplus() + STEP_CAP * sigma.square());
        // Without this, a long step makes the TV term oscillate.
        let smoothing = DELTA * DELTA + (STABILITY * step * weight / DELTA).square();
        x = (x - step * (fidelity_gradient + weight * tv_gradient(x, None, smoothing)))
            .barrier_prox(step * barrier);
        estimates.push(x);
    }
    estimates.push(post_process(net, x.settle()));
    Pass { estimates, confidence: obs.seen }
}

/// The noise's deviation, from the diagonal Haar coefficients of the frame.
pub fn haar_noise<'g>(z: Tensor<'g>, seen: Tensor<'g>) -> Tensor<'g> {
    let coefficients = diagonal_haar(z.block_corners());
    let inside = seen.block_corners().into_iter().reduce(Tensor::min).expect("four corners");
    inside.select(coefficients.abs(), -1.0).median() / NORMAL_MEDIAN
}

/// Nine dilated convolutions. The skip joins as a logit.
fn post_process<'g>(net: &Parameters<'g>, x: Tensor<'g>) -> Tensor<'g> {
    let graph = x.graph();
    let mut features = graph.pack(&[x - 0.5], 1);
    for (layer, dilation) in DILATIONS.into_iter().enumerate() {
        if layer % 3 == 0 {
            graph.begin_stage();
        }
        let geometry = Convolution { dilation, ..Convolution::PLAIN };
        let filtered = net.conv(&format!("post.convs.{layer}"), geometry, &[features]);
        features = net.batch_norm(&format!("post.norms.{layer}"), filtered).relu();
    }
    let residual = net.conv3("post.convs.8", features).unpack(0..3, 1);
    let inner = 0.002 + 0.996 * x;
    ((inner / (1.0 - inner)).ln() + 0.1 * residual).sigmoid()
}
