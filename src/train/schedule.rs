//! What is trained when: the phases of a run, and the rate within each.

use super::loss::Objective;
use super::{Schedule, Settings};
use crate::models::{Ablation, Confidence, NBDN_STAGES};
use crate::{Method, Weights};

#[derive(Clone)]
#[doc(hidden)]
pub struct Phase {
    pub(super) name: String,
    /// How the names of the tensors that it trains begin.
    trained: Vec<String>,
    pub(super) objective: Objective,
    /// `nbdn` as it runs meanwhile, if not as it is.
    ablation: Option<Ablation>,
    /// It begins by copying the tensors with the first of these beginnings to those with the second.
    inherits: Option<[String; 2]>,
    rate: Rate,
    /// Its length, as against the others'.
    length: f64,
}

#[derive(Clone, Copy)]
enum Rate {
    Constant,
    /// Up over 300 steps or the first tenth, whichever is less, and down to zero over the last 70%.
    Trapezoid,
    /// Up over 300 steps, and then constant.
    Steady,
    /// Nine tenths of the last, ten times.
    Stairs,
}

impl Phase {
    pub fn end_to_end() -> Self {
        Self { rate: Rate::Trapezoid, ..Self::new("everything", [""], Objective::Own) }
    }

    fn new(
        name: impl ToString,
        trained: impl IntoIterator<Item = impl ToString>,
        objective: Objective,
    ) -> Self {
        let (name, trained) =
            (name.to_string(), trained.into_iter().map(|start| start.to_string()).collect());
        Self { name, trained, objective, ablation: None, inherits: None, rate: Rate::Constant, length: 1.0 }
    }

    pub(super) fn trains(&self, tensor: &str) -> bool {
        self.trained.iter().any(|start| tensor.starts_with(start))
    }

    /// A rate that never falls leaves noise in the weights, which their average lacks.
    pub(super) fn is_averaged(&self) -> bool {
        matches!(self.rate, Rate::Steady)
    }

    pub(super) fn network(&self, weights: &Weights) -> Weights {
        let mut weights = weights.clone();
        weights.notes.ablation = self.ablation.unwrap_or(weights.ablation());
        weights
    }

    pub(super) fn begin(&self, weights: &mut Weights) {
        let Some([from, to]) = &self.inherits else { return };
        let copy = |(name, array): (&String, &_)| {
            Some((format!("{to}{}", name.strip_prefix(from)?), Clone::clone(array)))
        };
        let copies = Vec::from_iter(weights.arrays.iter().filter_map(copy));
        weights.arrays_mut().extend(copies);
    }

    /// The share of the full rate after this many of its steps, which are this share of it.
    pub(super) fn rate(&self, steps: u64, share: f64) -> f32 {
        let warming = (steps + 10) as f64 / 300.0;
        let rate = match self.rate {
            Rate::Constant => 1.0,
            Rate::Trapezoid => warming.max(10.0 * share).min((1.0 - share) / 0.7).clamp(0.0, 1.0),
            Rate::Steady => warming.min(1.0),
            Rate::Stairs => 0.9f64.powf((10.0 * share).floor()),
        };
        rate as f32
    }
}

/// The phases of a run, each with the span of the run's progress that it takes.
pub fn phases(settings: &Settings, stages: u32) -> Vec<(Phase, std::ops::Range<f64>)> {
    let phases = match (settings.schedule, settings.method) {
        (Schedule::Paper, Method::Irestnet) => greedy(settings.from_scratch, stages as usize),
        (Schedule::Paper, Method::Nbdn) => stagewise(settings.ablation),
        (Schedule::Steady, _) => vec![Phase { rate: Rate::Steady, ..Phase::end_to_end() }],
        _ => vec![Phase::end_to_end()],
    };
    let (total, mut end) = (phases.iter().map(|phase| phase.length).sum::<f64>(), 0.0);
    let place = |phase: Phase| {
        end += phase.length;
        let span = (end - phase.length) / total..end / total;
        (phase, span)
    };
    phases.into_iter().map(place).collect()
}

/// The Poisson paper trains 30 of its 40 layers one at a time, for 40 epochs each, and then the rest
/// for 500.
fn greedy(from_scratch: bool, layers: usize) -> Vec<Phase> {
    let singles = 3 * layers / 4;
    let tensors = |layer: usize| format!("layers.{layer}.");
    let single = |layer: usize| Phase {
        // A layer that has been trained has a better start in itself.
        inherits: (from_scratch && layer > 0).then(|| [tensors(layer - 1), tensors(layer)]),
        length: 40.0,
        ..Phase::new(format!("layer {layer}"), [tensors(layer)], Objective::Ssim { estimate: layer })
    };
    let rest = (singles..layers).map(tensors).chain(["post.".to_owned()]);
    let rest = Phase::new("the last layers and the CNN", rest, Objective::Ssim { estimate: layers });
    (0..singles).map(single).chain([Phase { rate: Rate::Stairs, length: 500.0, ..rest }]).collect()
}

fn stagewise(whole: Ablation) -> Vec<Phase> {
    let result = |stages: u32| Objective::L1 { estimate: 2 * stages as usize };
    let mut phases = Vec::new();
    for stage in 0..whole.stages.min(NBDN_STAGES) {
        let part = |unit: &str, trusting_last| Phase {
            ablation: Some(Ablation { stages: stage + 1, constant_lambda: true, trusting_last, ..whole }),
            ..Phase::new(format!("{unit} {stage}"), [format!("{unit}.{stage}.")], result(stage + 1))
        };
        phases.push(part("regularizer", true));
        phases.extend((whole.confidence == Confidence::Learned).then(|| part("confidence", false)));
    }
    let weights = if whole.constant_lambda { &["log_weights"][..] } else { &["log_weights", "hyper."] };
    phases.push(Phase::new("the priors' weights", weights, result(whole.stages)));
    phases.push(Phase::new("everything", [""], result(whole.stages)));
    phases
}
