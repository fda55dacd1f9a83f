//! One network for any PSF, Poisson-Gaussian noise, clipped highlights and real borders.
//!
//! Each stage takes a few preconditioned gradient steps on the misfit, weighted by a learned
//! confidence, and then a pass of a learned prior. Step sizes are predicted, not found by dot
//! products, so after a few whole-image statistics every operation is a convolution or local.

use super::{Algorithm, Pass, Units};
use crate::graph::{Convolution, Shape, Tensor};
use crate::method::Method;
use crate::models::{Parameters, UNIFIED_DIALS, UNIFIED_STEPS};
use crate::physics::{Moments, Observation, Operator};

pub static ALGORITHM: Algorithm = Algorithm {
    has_confidence: true,
    follows_tone: true,
    units: Units::Any,
    ..Algorithm::learned(Method::Unified)
};

/// Each stage gives one estimate.
pub fn record<'g>(obs: &Observation<'g>, net: &Parameters<'g>) -> Pass<'g> {
    let (y, seen, graph) = (obs.y, obs.seen, obs.y.graph());
    let blur = obs.blur();
    let mean = obs.moments.map_or_else(|| obs.frame_mean(y), |whole| whole.mean);
    let variance = obs.variance_at(blur.apply(y.mean_channels()));
    let sigma = variance.sqrt();
    let (noise, contrast) = match obs.moments {
        // Blurring keeps the mean.
        Some(Moments { mean, variance }) => (obs.variance_at(mean.mean_channels()), variance),
        None => (obs.frame_mean(variance), obs.overall_mean((y - mean).square())),
    };
    let scale = (contrast + noise + 1e-30).sqrt();
    let level = (noise.sqrt() / scale).max(1e-3).ln() + 3.0;
    let spread = obs.concentration().ln() + 3.0;
    let predicted = hyperparameters(net, [level / 2.0, spread / 2.0, obs.rough]);

    let (mut x, mut trust, mut state) = (y, seen, None);
    let (mut estimates, mut confidence) = (Vec::new(), seen);
    for stage in 0..net.stages() {
        graph.begin_stage();
        let predicted = |index: u32| predicted.channel(stage * UNIFIED_DIALS + index);
        let weight = (net.get("log_weights").channel(stage) + 1.5 * level + predicted(0)).exp();
        let metric = |power: Tensor<'g>| (1.0 + weight) / (power + weight);
        let inverse = blur.adjoint().scaled(metric);
        let amplification = blur.local(|power| (power * metric(power).square()).mean().sqrt());

        let (before, mut misfit, mut last) = (x, x, None);
        for j in 0..UNIFIED_STEPS {
            misfit = trust * obs.residual(obs.reblurred(blur, x));
            let push = 2.0 * predicted(1 + 2 * j).sigmoid() * inverse.apply(misfit);
            // Under a curve, a step in a highlight moves far more light than its misfit stood for.
            let push = obs.tone.map_or(push, |tone| push * tone.relative_slope(y, x).min(1.0));
            let momentum = (predicted(2 + 2 * j) - 1.0).sigmoid();
            let moved = last.map_or(push, |last| push + momentum * (x - last));
            (x, last) = (x + moved, Some(x));
        }
        x = x.settle();

        let signals = [x - mean, x - before, sigma * amplification, 4.0 * sigma, 4.0 * misfit];
        let inputs = [signals.map(|signal| signal * (1.0 / scale)), hints(obs)].concat();
        let prior = format!("priors.{stage}");
        let mut features = net.conv3(&format!("{prior}.head"), graph.pack(&inputs, 2));
        if let Some(state) = state {
            features = features + net.per_channel(&format!("{prior}.carry")) * state;
        }
        let outputs = net.conv3(&format!("{prior}.tail"), *state.insert(body(net, features)));
        x = x + 0.25 * scale * outputs.unpack(0..3, 2);
        (confidence, trust) = (trust, seen * (2.0 + 2.0 * outputs.unpack(3..4, 2)).sigmoid());
        estimates.push(x);
    }
    Pass { estimates, confidence }
}

/// Each stage's prior weight, step sizes and momenta, from the noise level and the PSF's spread.
fn hyperparameters<'g>(net: &Parameters<'g>, inputs: [Tensor<'g>; 3]) -> Tensor<'g> {
    net.dense("hyper.2", net.dense("hyper.0", Tensor::join(&inputs)).tanh())
}

/// What the prior is told besides the image. These cost less to compute again than to load.
fn hints<'g>(obs: &Observation<'g>) -> [Tensor<'g>; 5] {
    let brightest = (obs.y.reduce_channels(Tensor::max) * obs.inverse_white).clamp(0.0, 1.0);
    let one = obs.y.graph().full(Shape::SCALAR, 1.0);
    [1.0 - obs.seen, obs.clipped().mean_channels(), obs.rough, one, 2.0 * brightest.square()]
        .map(|hint| 0.25 * hint)
}

/// A residual U-Net at 1/2, 1/4 and 1/8 resolution. Without biases it scales with its input.
fn body<'g>(net: &Parameters<'g>, features: Tensor<'g>) -> Tensor<'g> {
    let block = |name: &str, x: Tensor<'g>| net.residual_block(&format!("body.{name}"), x);
    let half = block("enc1", features);
    let quarter = block("enc2", net.conv("body.down1", Convolution::STRIDED, &[half]));
    let eighth =
        block("middle.1", block("middle.0", net.conv("body.down2", Convolution::STRIDED, &[quarter])));
    let quarter = block("dec2", net.conv("body.up2", Convolution::TRANSPOSED, &[eighth]) + quarter);
    block("dec1", net.conv("body.up1", Convolution::TRANSPOSED, &[quarter]) + half)
}
