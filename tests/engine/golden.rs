//! Each network against the PyTorch oracle's f64 results, which tests/reference/golden.py writes,
//! and its training against the PyTorch trainer's, from train.py there.

use std::collections::BTreeMap;

use pollster::block_on;
use safetensors::SafeTensors;
use unsmear::engine::Target;
use unsmear::graph::{Graph, Keep, Layout, Shape, Tensor};
use unsmear::methods;
use unsmear::models::Parameters;
use unsmear::physics::Observation;
use unsmear::physics::tone::ToneCurve;
use unsmear::train::parts::{Batch, Blueprint, Learner, Pace, Phase, Row, State};
use unsmear::{Method, Tier, Weights};

use crate::harness::{self, Targets};

fn file(name: impl std::fmt::Display) -> Vec<u8> {
    std::fs::read(format!("{}/tests/golden/{name}.safetensors", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

struct Golden(BTreeMap<String, (Vec<usize>, Vec<f32>)>);

impl Golden {
    fn read(name: impl std::fmt::Display) -> Self {
        let bytes = file(name);
        let tensors = SafeTensors::deserialize(&bytes).unwrap().tensors().into_iter();
        Self(
            tensors
                .map(|(name, t)| (name, (t.shape().to_vec(), bytemuck::pod_collect_to_vec(t.data()))))
                .collect(),
        )
    }

    fn values(&self, name: &str) -> &[f32] {
        &self.0[name].1
    }

    fn batch<'g>(&self, graph: &'g Graph) -> Batch<'g> {
        let constant = |name: &str, convert: fn(f32) -> f32| {
            let [batch, channels, height, width] = std::array::from_fn(|axis| self.0[name].0[axis] as u32);
            let values = self.values(name).iter().copied().map(convert).collect();
            // A copy has a buffer of its own, as an image has in the product.
            graph.constant(Shape::new(batch, channels, height, width), values) * 1.0
        };
        let [y, seen, psf, shot, read, rough, exponent, truth] =
            ["y", "seen", "psf", "shot", "read", "inexact", "exponent", "truth"]
                .map(|name| constant(name, |v| v));
        let (inverse_white, strength) = (constant("white", f32::recip), graph.full(Shape::SCALAR, 1.0));
        graph.settle(&[y, seen, psf, shot, read, rough, exponent, truth, inverse_white]);
        let tone = Some(ToneCurve::new(exponent));
        let obs = Observation {
            y,
            seen,
            psf,
            mixture: None,
            slice_weight: None,
            shot,
            read,
            inverse_white,
            rough,
            tone,
            strength,
            moments: None,
        };
        Batch { obs, truth, frame: seen }
    }
}

/// Those that the results were computed with, which new built-in weights do not outdate.
fn weights(method: Method) -> Weights {
    Weights::from_safetensors(&file(format_args!("weights/{method}"))).unwrap()
}

fn psnr(a: &[f32], b: &[f32]) -> f64 {
    assert_eq!(a.len(), b.len());
    unsmear::statistics::psnr(a.iter().zip(b).map(|(a, b)| a - b))
}

fn results(method: Method, targets: Targets) {
    let (golden, graph) = (Golden::read(method), Graph::default());
    let net = Parameters::new(&graph, weights(method));
    let estimates = methods::network(&golden.batch(&graph).obs, &net).estimates;
    let earlier = golden.0.keys().filter(|name| name.starts_with("stage.")).count();
    let stages = harness::outputs(&estimates[estimates.len() - 1 - earlier..]);

    for (name, target) in targets {
        let least = if target.tier() == Tier::F32 { 110.0 } else { 60.0 };
        let mut results = harness::run(&graph, target, &[], &stages);
        let result = results.pop().unwrap();
        let len = result.len() / 2;
        let images = result
            .chunks(len)
            .zip(golden.values("result").chunks(len))
            .map(|(ours, exact)| psnr(ours, exact));
        let stages = results
            .iter()
            .enumerate()
            .map(|(i, stage)| psnr(&stage[..len], golden.values(&format!("stage.{i}"))));
        let agreements = Vec::from_iter(stages.chain(images));
        eprintln!("{method}, {name}: stages and then both results agree to {agreements:.0?} dB");
        assert!(agreements.iter().all(|&db| db >= least), "{method}, {name}: {agreements:.0?} dB");
    }
}

/// The error of each parameter's gradient, relative to its norm, from the least to the greatest.
fn gradient_errors(method: Method, target: Target, keep: Keep) -> Vec<(f64, String)> {
    // As in training, this keeps f16 gradients in range.
    const SCALE: f32 = 65536.0;
    let (golden, graph, weights) = (Golden::read(method), Graph::default(), weights(method));
    let Batch { obs, truth, .. } = golden.batch(&graph);
    let row = Row::new(&weights, Pace::Muon, |_| true);
    let live = row.parts(graph.state(row.weights(&weights)));
    let (names, leaves): (Vec<_>, Vec<Tensor>) = row.learned().map(|name| (name, live[name])).unzip();
    let result = methods::network(&obs, &Parameters::in_training(&graph, weights, live)).result();
    let loss = (obs.seen * (result - truth).square()).mean().sum_to(Shape::SCALAR) / 2.0;
    let (mut outputs, mut delivered) = (vec![loss.output(Layout::Planes)], Vec::new());
    loss.backward(graph.full(Shape::SCALAR, SCALE), &leaves, keep, |index, gradient| {
        delivered.push(names[index]);
        outputs.push(gradient.output(Layout::Planes));
    });

    let results = harness::run(&graph, target, &[], &outputs);
    let tolerance = if target.tier() == Tier::F32 { 1e-4 } else { 1e-2 };
    assert!(
        (results[0][0] / golden.values("loss")[0] - 1.0).abs() < tolerance,
        "{method}: loss {}",
        results[0][0]
    );
    let expected =
        golden.0.iter().filter_map(|(name, (_, exact))| Some((name.strip_prefix("grad.")?, exact)));
    let errors = expected.map(|(name, exact)| {
        let gradient = delivered.iter().position(|&other| other == name).map_or(&[][..], |i| &results[1 + i]);
        let terms = || gradient.iter().map(|&value| f64::from(value / SCALE));
        let norm = terms().map(|value| value * value).sum::<f64>().sqrt();
        let dot: f64 = terms().enumerate().map(|(i, value)| value * (i as f64).cos()).sum();
        let [exact_norm, exact_dot] = [exact[0], exact[1]].map(f64::from);
        (((norm - exact_norm).abs().max((dot - exact_dot).abs()) / exact_norm.max(1e-30)), name.to_owned())
    });
    let mut errors = Vec::from_iter(errors);
    errors.sort_by(|a, b| a.0.abs().total_cmp(&b.0.abs()));
    eprintln!(
        "{method}, {}, {keep:?}: median {:.1e}, worst {:?}",
        target.tier(),
        errors[errors.len() / 2].0,
        errors.last()
    );
    errors
}

fn gradients(method: Method, target: Target, keep: Keep) {
    let errors = gradient_errors(method, target, keep);
    // f32 in PyTorch itself is off by up to 0.03 for irestnet.
    let worst = if method == Method::Irestnet { 0.1 } else { 1e-3 };
    assert!(errors[errors.len() / 2].0 <= 1e-3 && errors[errors.len() - 1].0 <= worst, "{errors:?}");
}

/// From scratch on the golden batch: our losses and the PyTorch trainer's.
fn curves(method: Method, target: Target, steps: usize) -> [Vec<f32>; 2] {
    let (golden, phase) = (Golden::read(method), Phase::end_to_end());
    let exact = Golden::read("curves").values(&method.to_string()).to_vec();
    let state = State::new(Weights::untrained(method, None, 0));
    let blueprint = Blueprint::new(target, Keep::Stages, (&phase, Pace::Muon), &state, |key| {
        (Box::new(golden.batch(key[0].graph())), None)
    });
    let mut learner = block_on(Learner::new(&harness::context(target), blueprint)).unwrap();
    let losses = (0..steps as u64).map(|step| {
        let rate =
            1e-3 * f32::min((step + 10) as f32 / 300.0, (1.0 - step as f32 / exact.len() as f32) / 0.7);
        block_on(learner.step([0.0; 2], rate, step + 1)).unwrap();
        block_on(learner.steps()).unwrap()[0].loss
    });
    [losses.collect(), exact[..steps].to_vec()]
}

fn first_steps(method: Method, target: Target) {
    let [ours, exact] = curves(method, target, 4);
    eprintln!("{method}: {ours:?} beside {exact:?}");
    assert!((ours[0] / exact[0] - 1.0).abs() < 1e-3);
    assert!(((ours[3] - ours[0]) / (exact[3] - exact[0]) - 1.0).abs() < 0.02);
}

fn whole_curve(method: Method) {
    let [ours, exact] = curves(method, harness::native()[0].1, 200)
        .map(|curve| Vec::from_iter(curve.chunks(20).map(|c| c.iter().sum::<f32>() / 20.0)));
    eprintln!("{method}, means of 20 steps:\n{ours:.4?}\n{exact:.4?}");
    assert!(ours.iter().zip(&exact).all(|(a, b)| (a - b).abs() < 0.05 * (exact[0] - exact[9])));
}

/// The adapter's own f32 shaders, if there is an adapter.
fn own_wgsl() -> Option<Target> {
    harness::wgsl().first().map(|&(_, target)| target)
}

macro_rules! networks {
    ($($name:ident $method:ident),*) => {$(
        mod $name {
            use super::*;

            const METHOD: Method = Method::$method;

            #[test]
            fn results_match_the_oracle_natively() {
                results(METHOD, harness::native());
            }

            #[test]
            fn results_match_the_oracle_in_wgsl() {
                // A software driver takes a minute to compile a network for each further target.
                let count = if METHOD == Method::default() { usize::MAX } else { 1 };
                results(METHOD, harness::wgsl().into_iter().take(count).collect());
            }

            #[test]
            fn gradients_match_the_oracle_natively() {
                // The op table has the other widths. Here, one ReLU that rounds across zero would show.
                let (_, widest) = harness::native()[0];
                gradients(METHOD, widest, Keep::Stages);
                gradients(METHOD, widest, Keep::Everything);
            }

            #[test]
            #[ignore = "a software driver takes a minute to compile it; CI runs it"]
            fn gradients_match_the_oracle_in_wgsl() {
                own_wgsl().into_iter().for_each(|target| gradients(METHOD, target, Keep::Stages));
            }

            #[test]
            fn first_steps_match_the_pytorch_trainer_natively() {
                first_steps(METHOD, harness::native()[0].1);
            }

            #[test]
            #[ignore = "a software driver takes a minute to compile it; CI runs it"]
            fn first_steps_match_the_pytorch_trainer_in_wgsl() {
                own_wgsl().into_iter().for_each(|target| first_steps(METHOD, target));
            }

            #[test]
            #[ignore = "takes up to a minute"]
            fn learning_curve_follows_the_pytorch_trainer() {
                whole_curve(METHOD);
            }

            #[test]
            #[ignore = "takes minutes in software"]
            fn results_and_gradients_match_on_every_wgsl_target() {
                results(METHOD, harness::wgsl());
                for (_, target) in harness::wgsl() {
                    match target.tier() {
                        Tier::F32 => gradients(METHOD, target, Keep::Everything),
                        _ => {
                            let errors = gradient_errors(METHOD, target, Keep::Everything);
                            assert!(errors[errors.len() / 2].0 <= 0.05, "{errors:?}");
                        }
                    }
                }
            }
        }
    )*};
}

networks!(unified Unified, irestnet Irestnet, nbdn Nbdn);
