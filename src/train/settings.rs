//! A run's options with every default filled in. Weights and checkpoints record them.

use serde::{Deserialize, Serialize};

use super::optimizer::Pace;
use super::options::{CROPS, LEAST_FRAME};
use super::{Ablation, Architecture, Optimizer, Options, Pictures, Schedule};
use crate::engine::Target;
use crate::error::ensure;
use crate::graph::fft_size_from;
use crate::{Method, Result, Weights};

/// How long a run is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Length {
    /// In steps.
    Steps(u64),
    /// By the clock.
    Minutes(f64),
}

/// The [`Options`] that decide a run's result, with every default filled in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[expect(missing_docs, reason = "they are those of the options")]
pub struct Settings {
    pub method: Method,
    pub length: Length,
    pub from_scratch: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub architecture: Option<Architecture>,
    pub photons: Option<f32>,
    pub read_noise: Option<f32>,
    pub schedule: Schedule,
    pub optimizer: Optimizer,
    pub rate: f32,
    pub batch: u32,
    pub crop: u32,
    pub validation_crops: u32,
    pub seed: u64,
    pub ablation: Ablation,
    /// Checksums of what the run was given.
    pictures: u32,
    psfs: u32,
    init: u32,
}

impl Settings {
    /// What a resumed run does not say is as it was, whatever the adapter.
    pub(super) fn new(options: &Options, pictures: &Pictures, target: Target) -> Self {
        let &Options { method, from_scratch, photons, read_noise, schedule, seed, .. } = options;
        let earlier = options.resume.as_ref().map(|checkpoint| checkpoint.settings());
        let (batch, frame, validation_crops) = match target.is_on_cores() {
            true => (2, 64, 16),
            false => (if method == Method::Unified { 16 } else { 8 }, 128, 128),
        };
        let crop = fft_size_from(options.least_crop() - LEAST_FRAME + frame).min(*CROPS.end());
        let (optimizer, rate) = match (schedule, method) {
            (Schedule::Paper, Method::Nbdn) => (Optimizer::Adam, 1e-4),
            (Schedule::Paper, _) => (Optimizer::Adam, 1e-3),
            _ if from_scratch || !target.is_on_cores() => (Optimizer::Muon, 1e-3),
            // The noise of a small batch would undo much of what the weights have learned.
            _ => (Optimizer::Muon, 1e-4),
        };
        let unchanged = options.init.as_ref().filter(|_| options.ablation == Ablation::default());
        let init = options.init.iter().flat_map(|weights| weights.arrays.values());
        Self {
            method,
            length: options.steps.map_or(Length::Minutes(options.minutes.unwrap_or(5.0)), Length::Steps),
            from_scratch,
            architecture: options.architecture.clone(),
            photons,
            read_noise,
            schedule,
            optimizer: options.optimizer.unwrap_or(optimizer),
            rate: options.rate.or(earlier.map(|run| run.rate)).unwrap_or(rate),
            batch: options.batch.or(earlier.map(|run| run.batch)).unwrap_or(batch),
            crop: options.crop.or(earlier.map(|run| run.crop)).unwrap_or(crop),
            validation_crops: (options.validation_crops.or(earlier.map(|run| run.validation_crops)))
                .unwrap_or(validation_crops),
            seed,
            ablation: unchanged.map_or(options.ablation, Weights::ablation),
            pictures: checksum(pictures.sample()),
            psfs: checksum(options.psfs.iter().flat_map(|psf| psf.taps()).copied()),
            init: checksum(init.flat_map(|array| &array.values).copied()),
        }
    }

    pub(super) fn pace(&self) -> Pace {
        const DIAL_RATE: f32 = 5e-3;
        // With nothing in particular to adapt to, such a rate only makes those values wander.
        let is_general =
            self.psfs == checksum(std::iter::empty()) && self.photons.or(self.read_noise).is_none();
        match self.optimizer {
            Optimizer::Adam => Pace::Adam,
            Optimizer::Muon if self.from_scratch || is_general => Pace::Muon,
            Optimizer::Muon => {
                Pace::Adapting { dials: ((DIAL_RATE / self.rate).round() as u32).clamp(2, 50) }
            }
        }
    }

    /// A steady run goes on under any recipe, and another only under its own.
    pub(super) fn ensure_can_follow(&self, earlier: &Self) -> Result<()> {
        const FIXED: [&str; 7] =
            ["method", "architecture", "schedule", "optimizer", "ablation", "from_scratch", "init"];
        let matters = |name: &str| self.schedule != Schedule::Steady || FIXED.contains(&name);
        let [now, then] =
            [self, earlier].map(|settings| serde_json::to_value(settings).expect("string keys"));
        let fields = now.as_object().into_iter().flatten();
        let changed = Vec::from_iter(
            fields
                .filter(|(name, value)| matters(name) && then[name] != **value)
                .map(|(name, _)| name.as_str()),
        );
        ensure!(
            changed.is_empty(),
            "the checkpoint is of a run that differs in its {}; give the same again to resume it, or restart",
            changed.join(", ").replace('_', " ")
        );
        Ok(())
    }
}

fn checksum(values: impl Iterator<Item = f32>) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    values.for_each(|value| hasher.update(&value.to_le_bytes()));
    hasher.finalize()
}
