//! NBDN for night images: learned confidence, prior and weight around conjugate-gradient solves.

use super::{Algorithm, Pass, Units};
use crate::graph::{Convolution, Shape, Spectrum, Tensor};
use crate::method::Method;
use crate::models::{Ablation, Confidence, NBDN_STAGES as STAGES, Parameters};
use crate::physics::{Blur, Observation, Operator};

/// It takes sums over each tile, so no overlap would make tiles agree exactly.
pub static ALGORITHM: Algorithm = Algorithm {
    overlap: |psf_side| psf_side.max(32),
    has_confidence: true,
    units: Units::Bounded,
    ..Algorithm::learned(Method::Nbdn)
};

/// Where the paper's ablation stops trusting a sample.
const THRESHOLD: f32 = 0.85;
/// So many residuals wait to be added up together, which moves less memory than one at a time.
const STEPS_AT_ONCE: u32 = 5;

/// I1, U1, I2, ... U4, I5 in the paper's names; the last is the restored image.
pub fn record<'g>(obs: &Observation<'g>, net: &Parameters<'g>) -> Pass<'g> {
    let graph = obs.y.graph();
    let Ablation { stages, cg_steps, constant_lambda, .. } = net.ablation();
    let weight = |stage: u32, offset: Tensor<'g>| {
        let constant = net.get("log_weights").channel(stage.min(STAGES));
        if constant_lambda { constant } else { constant + offset }.exp() / obs.strength.square()
    };
    let centred = |x: Tensor<'g>, gain: f32| graph.pack(&[gain * (x - 0.5)], 1);

    // A step of the solver then needs just the eight bindings that WebGPU promises.
    let blur = obs.blur().resident();
    graph.begin_stage();
    let (offset, mut state) = hyperparameter(net, centred(obs.y, 4.0), None);
    let problem = LeastSquares { y: obs.y, blur };
    let zero = graph.full(Shape::SCALAR, 0.0);
    let mut x = problem.solve(obs.y, blur.apply(obs.y), || zero, obs.seen, weight(0, offset), cg_steps);
    let (mut estimates, mut mask) = (vec![x], obs.seen);
    for stage in 0..stages {
        graph.begin_stage();
        let (reblurred, own) = (blur.apply(x).settle(), stage.min(STAGES - 1));
        let inputs =
            [graph.pack(&[obs.y - 0.5, x - 0.5, reblurred - 0.5], 1), centred(x, 1.0), centred(x, 4.0)];
        let logits = confidence(net, &format!("confidence.{own}"), inputs[0]);
        let residual = regularizer(net, &format!("regularizer.{own}"), inputs[1]);
        let offset;
        (offset, state) = hyperparameter(net, inputs[2], Some(state));

        mask = match net.ablation().confidence_at(stage) {
            Confidence::Learned => (obs.seen * logits.unpack(0..3, 1).sigmoid()).square(),
            Confidence::One => obs.seen,
            Confidence::Threshold => obs.seen * obs.y.less(THRESHOLD),
        };
        let prior = move || x + 0.25 * residual.unpack(0..3, 1);
        x = problem.solve(x, reblurred, prior, mask, weight(stage + 1, offset), cg_steps);
        estimates.extend([prior(), x]);
    }
    Pass { estimates, confidence: mask.sqrt() }
}

pub struct LeastSquares<'g> {
    pub y: Tensor<'g>,
    pub blur: Blur<'g>,
}

impl<'g> LeastSquares<'g> {
    /// Conjugate gradients on `Σ mask (y - K x)² + weight |x - prior|²`, jointly over the channels.
    ///
    /// The residuals `r` stay spectra, and each follows from the two before it. So a step
    /// is one FFT there and back, and its dot products cost no dispatch. The prior is recorded only where
    /// it is used, which keeps it out of memory.
    pub fn solve(
        &self,
        x: Tensor<'g>,
        reblurred: Tensor<'g>,
        prior: impl FnOnce() -> Tensor<'g>,
        mask: Tensor<'g>,
        weight: Tensor<'g>,
        steps: u32,
    ) -> Tensor<'g> {
        let first = self.blur.adjoint().apply(mask * (self.y - reblurred)) + weight * (prior() - x);
        let mut r = Spectrum::orthonormal(first);
        let (mut last, mut pending) = (None, Vec::<Step<'g>>::new());
        let mut paths = [None; 2];
        for count in 1..=steps {
            let rr = r.dot(r);
            let blurred = self.blur.apply_to_spectrum(r, x.shape());
            let masked = mask * blurred;
            let step = Step::after(last, r, rr, (masked * blurred).sum(), weight);
            let mut turn = self.blur.adjoint().spectrum_after(masked).plus(r.scaled(weight));
            if let Some(last) = last {
                turn = turn.plus(last.r.minus(r).scaled(step.carry));
            }
            r = r.minus(turn.scaled(step.alpha));
            last = Some(step);
            pending.push(step);
            if count % STEPS_AT_ONCE == 0 || count == steps {
                x.graph().settle(&[]);
                // One part after the other needs half the bindings.
                for (part, path) in paths.iter_mut().enumerate() {
                    *path = pending.iter().fold(*path, |path, step| Some(step.extend(path, part)));
                }
                pending.clear();
            }
        }
        let total = paths.map(|path| path.expect("there is a step").total);
        x + r.with_parts(total).image(x.shape())
    }
}

/// The real or the imaginary part of the steps so far: the last direction, and the sum of all.
#[derive(Clone, Copy)]
struct Path<'g> {
    p: Tensor<'g>,
    total: Tensor<'g>,
}

/// One step along the direction `p = r + beta p'`, where `p'` is that of the step before.
#[derive(Clone, Copy)]
struct Step<'g> {
    r: Spectrum<'g>,
    rr: Tensor<'g>,
    /// `p·Ap`
    curvature: Tensor<'g>,
    alpha: Tensor<'g>,
    beta: Tensor<'g>,
    /// `beta A p'` is this times the last change of the residual.
    carry: Tensor<'g>,
}

impl<'g> Step<'g> {
    /// After Chronopoulos and Gear. `misfit` is `Σ mask (K r)²`.
    fn after(
        last: Option<Self>,
        r: Spectrum<'g>,
        rr: Tensor<'g>,
        misfit: Tensor<'g>,
        weight: Tensor<'g>,
    ) -> Self {
        const TINY: f32 = 1e-12;
        let [beta, carry] = last.map_or([0.0 * rr; 2], |last| {
            let beta = rr / (last.rr + TINY);
            [beta, beta * last.curvature / (last.rr + TINY)]
        });
        // The bound holds but for rounding.
        let curvature = (misfit - carry * rr).relu() + weight * rr + TINY;
        Self { r, rr, curvature, alpha: rr / curvature, beta, carry }
    }

    fn extend(self, path: Option<Path<'g>>, part: usize) -> Path<'g> {
        let r = self.r.parts()[part];
        let p = path.map_or(r, |path| r + self.beta * path.p);
        let moved = self.alpha * p;
        Path { p, total: path.map_or(moved, |path| path.total + moved) }
    }
}

/// CEU: three residual blocks of 16 features give the logit of each sample's confidence.
fn confidence<'g>(net: &Parameters<'g>, name: &str, inputs: Tensor<'g>) -> Tensor<'g> {
    let mut features = net.conv3(&format!("{name}.head"), inputs).relu();
    for block in 0..3 {
        let inner = net.conv3(&format!("{name}.blocks.{block}.0"), features).relu();
        features = net.conv3(&format!("{name}.blocks.{block}.2"), inner) + features;
    }
    net.conv3(&format!("{name}.tail"), features)
}

/// LRU: a three-scale U-Net of 8, 16 and 32 features gives the prior's correction.
fn regularizer<'g>(net: &Parameters<'g>, name: &str, inputs: Tensor<'g>) -> Tensor<'g> {
    let pair = |layer: &str, geometry, sources: &[Tensor<'g>]| {
        let inner = net.conv(&format!("{name}.{layer}.0"), geometry, sources).relu();
        net.conv3(&format!("{name}.{layer}.2"), inner).relu()
    };
    let up = |layer: &str, x| net.conv(&format!("{name}.{layer}"), Convolution::TRANSPOSED, &[x]);
    let full = pair("enc1", Convolution::PLAIN, &[inputs]);
    let half = pair("enc2", Convolution::POOLED, &[full]);
    let quarter = pair("middle", Convolution::POOLED, &[half]);
    let half = pair("dec2", Convolution::PLAIN, &[up("up2", quarter), half]);
    net.conv3(&format!("{name}.tail"), pair("dec1", Convolution::PLAIN, &[up("up1", half), full]))
}

/// HPEU: a ConvGRU with a half-resolution state gives the offset of the weight's logarithm.
fn hyperparameter<'g>(
    net: &Parameters<'g>,
    inputs: Tensor<'g>,
    state: Option<Tensor<'g>>,
) -> (Tensor<'g>, Tensor<'g>) {
    let graph = inputs.graph();
    let layer =
        |name: &str, geometry, sources: &[Tensor<'g>]| net.conv(&format!("hyper.{name}"), geometry, sources);
    let gate = |name, features, state| layer(name, Convolution::PLAIN, &[features, state]);
    let features =
        layer("encode.2", Convolution::STRIDED, &[layer("encode.0", Convolution::PLAIN, &[inputs]).relu()])
            .relu();
    let [state, kept] = match state {
        Some(state) => [state, gate("reset", features, state).sigmoid() * state],
        None => [0.0 * features; 2],
    };
    let update = gate("update", features, state).sigmoid();
    let state = state + update * (gate("candidate", features, kept).tanh() - state);

    let decoded = ["decode.0", "decode.2", "decode.4"]
        .iter()
        .fold(state, |x, name| layer(name, Convolution::STRIDED, &[x]).relu());
    let pixels = graph.constant(Shape::SCALAR, vec![(decoded.shape().height * decoded.shape().width) as f32]);
    let offset =
        (net.per_channel("hyper.linear.weight") * decoded).sum() / pixels + net.get("hyper.linear.bias");
    (4.0 * (offset / 4.0).tanh(), state)
}
