//! A run as far as it has come.

use serde::{Deserialize, Serialize};

use super::learner::State;
use super::{Length, Schedule, Settings, Step, Validation};
use crate::models::Notes;
use crate::models::archive::{self, Array, Arrays};
use crate::{Error, Result, Weights};

/// How the names begin of the optimiser's two moments, and of the averaged weights.
const COMPANIONS: [&str; 3] = ["first.", "second.", "average."];

/// All that is needed to go on with a run as if it had not been broken off.
#[derive(Clone)]
pub struct Checkpoint {
    pub(super) position: Position,
    pub(super) state: State,
    pub(super) best: Weights,
    pub(super) steps: Vec<Step>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Position {
    pub settings: Settings,
    pub seconds: f64,
    /// The phase that the optimiser's moments belong to, and the step at which it began.
    pub phase: Option<(usize, u64)>,
    pub validations: Vec<Validation>,
    /// How many of those were under an earlier recipe, and cannot be compared with the rest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outdated: Option<usize>,
}

#[derive(Serialize, Deserialize)]
struct Header {
    #[serde(flatten)]
    position: Position,
    loss_scale: f32,
    current: Notes,
    best: Notes,
}

impl std::fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Checkpoint").field("steps", &self.steps.len()).finish_non_exhaustive()
    }
}

impl Checkpoint {
    pub(super) fn start(settings: Settings, weights: Weights) -> Self {
        let position =
            Position { settings, seconds: 0.0, phase: None, validations: Vec::new(), outdated: None };
        Self { position, best: weights.clone(), state: State::new(weights), steps: Vec::new() }
    }

    /// What the run was asked for, with every default filled in.
    pub fn settings(&self) -> &Settings {
        &self.position.settings
    }

    /// The share of the run that is done, from 0 to 1.
    pub fn progress(&self) -> f64 {
        self.progress_after(self.steps.len() as u64)
    }

    pub(super) fn progress_after(&self, steps: u64) -> f64 {
        match self.settings().length {
            Length::Steps(0) => 1.0,
            Length::Steps(all) => (steps as f64 / all as f64).min(1.0),
            // However long setting up took, there is one step.
            Length::Minutes(_) if steps == 0 => 0.0,
            Length::Minutes(all) => (self.position.seconds / 60.0 / all).min(1.0),
        }
    }

    /// Whether there is more to do: it was broken off, or it is steady and can be made longer.
    pub fn can_go_on(&self) -> bool {
        !self.steps.is_empty() && (self.progress() < 1.0 || self.settings().schedule == Schedule::Steady)
    }

    /// Every step so far.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Every validation so far. The first is of the weights that the run began with.
    pub fn validations(&self) -> &[Validation] {
        &self.position.validations
    }

    /// Those since the recipe last changed, as it may in a steady run. The first is of the best
    /// weights up to then.
    pub fn comparable_validations(&self) -> &[Validation] {
        self.validations().get(self.position.outdated.unwrap_or(0)..).unwrap_or_default()
    }

    /// The one of those with the lowest loss.
    pub fn best_validation(&self) -> Option<Validation> {
        self.comparable_validations().iter().copied().min_by(|a, b| a.loss.total_cmp(&b.loss))
    }

    /// The weights that had it.
    pub fn best_weights(&self) -> &Weights {
        &self.best
    }

    /// The checkpoint as a safetensors file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let State { weights, moments, average, scale } = &self.state;
        let (current, best) = (weights.notes.clone(), self.best.notes.clone());
        let values = self.steps.iter().flat_map(|step| [step.loss, step.psnr, step.gradient_norm, step.rate]);
        let steps = Arrays::from([(
            "steps".into(),
            Array { shape: vec![self.steps.len(), 4], values: values.collect() },
        )]);
        let groups = [
            ("current.", &*weights.arrays),
            ("best.", &self.best.arrays),
            (COMPANIONS[0], &moments[0]),
            (COMPANIONS[1], &moments[1]),
            (COMPANIONS[2], average),
            ("", &steps),
        ];
        archive::write(
            &Header { position: self.position.clone(), loss_scale: *scale, current, best },
            &groups,
        )
    }

    /// Reads such a file.
    ///
    /// # Errors
    ///
    /// Fails if it is no checkpoint, is damaged, or comes from a later release.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let other = || Error::Input("it is no checkpoint of a training run".into());
        let (file, header) = archive::open(bytes)?;
        let Header { position, loss_scale: scale, current, best } = header.ok_or_else(other)?;
        let weights = Weights::from_tensors(&file, "current.", current)?;
        let mut companions: [Arrays; 3] = Default::default();
        for (prefix, arrays) in COMPANIONS.into_iter().zip(&mut companions) {
            for (name, weight) in weights.arrays.iter() {
                match file.tensor(&format!("{prefix}{name}")) {
                    Ok(tensor) if tensor.shape() != weight.shape => return Err(other()),
                    Ok(tensor) => drop(arrays.insert(name.clone(), Array::read(name, &tensor)?)),
                    Err(_) => {}
                }
            }
        }
        let [first, second, average] = companions;
        let steps = Array::read("steps", &file.tensor("steps").map_err(|_| other())?)?.values;
        let step = |&[loss, psnr, gradient_norm, rate]: &[f32; 4]| Step { loss, psnr, gradient_norm, rate };
        Ok(Self {
            position,
            state: State { weights, moments: [first, second], average, scale },
            best: Weights::from_tensors(&file, "best.", best)?,
            steps: steps.as_chunks().0.iter().map(step).collect(),
        })
    }
}
