//! What to train, and how. The command's flags are derived from it.

use serde::{Deserialize, Serialize};

use super::{Ablation, Architecture, Checkpoint};
use crate::error::ensure;
use crate::{Method, Precision, Psf, Result, Weights};

pub(super) const CROPS: std::ops::RangeInclusive<u32> = 48..=512;
/// The least of a crop that a PSF's margins must leave.
pub(super) const LEAST_FRAME: u32 = 16;

/// What is trained when.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub enum Schedule {
    /// The whole network at once.
    #[default]
    EndToEnd,
    /// The same at a flat rate, with averaged weights: it can be stopped at any time, and made
    /// longer or given other pictures and options later.
    Steady,
    /// As in the network's paper: irestnet layer by layer, nbdn stage by stage.
    Paper,
}

/// What turns gradients into steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub enum Optimizer {
    /// Muon for the filters of wide layers, and Adam for the rest.
    Muon,
    /// Adam for everything.
    Adam,
}

/// How to train. By default `unified` is fine-tuned for five minutes, on random PSFs.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "cli", derive(clap::Args), group(id = "training"))]
#[non_exhaustive]
pub struct Options {
    /// The network to train: unified, irestnet, nbdn, or the finder of PSFs.
    #[cfg_attr(
        feature = "cli",
        arg(value_enum, ignore_case = true, required = true, hide_possible_values = true)
    )]
    pub method: Method,
    /// Train for this many steps. With the same seed and adapter, such a run repeats exactly.
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", conflicts_with = "minutes"))]
    pub steps: Option<u64>,
    /// Train for this long; by default five minutes.
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub minutes: Option<f64>,
    /// Start from random weights, not from the built-in ones.
    #[cfg_attr(feature = "cli", arg(long))]
    pub from_scratch: bool,
    /// From scratch: the network's stages and widths, such as 3:32,64,96; by default the built-in one's.
    #[cfg_attr(feature = "cli", arg(long, value_name = "STAGES:WIDTHS"))]
    pub architecture: Option<Architecture>,
    /// Your sensor's photons at white. With neither this nor the read noise, noise is random.
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub photons: Option<f32>,
    /// Your sensor's Gaussian noise, as a share of white.
    #[cfg_attr(feature = "cli", arg(long, value_name = "SHARE"))]
    pub read_noise: Option<f32>,
    /// What is trained when.
    #[cfg_attr(feature = "cli", arg(long, value_enum, ignore_case = true, default_value_t))]
    pub schedule: Schedule,
    /// By default Muon end to end, and Adam on a paper's schedule.
    #[cfg_attr(feature = "cli", arg(long, value_enum, ignore_case = true))]
    pub optimizer: Option<Optimizer>,
    /// The highest learning rate; by default from the schedule and the batch.
    #[cfg_attr(feature = "cli", arg(long))]
    pub rate: Option<f32>,
    /// Crops in a step; by default from the adapter and the memory.
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub batch: Option<u32>,
    /// A crop's side with its unseen margins, a multiple of 8; by default from the adapter and the PSF.
    #[cfg_attr(feature = "cli", arg(long, value_name = "PIXELS"))]
    pub crop: Option<u32>,
    /// Crops to validate on; by default from the adapter.
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub validation_crops: Option<u32>,
    /// Decides the batches, and the weights of a start from scratch.
    #[cfg_attr(feature = "cli", arg(long, default_value_t))]
    pub seed: u64,
    /// The most device memory to use, such as 8GiB; by default from the adapter.
    #[cfg_attr(feature = "cli", arg(long, value_name = "SIZE", value_parser = crate::program::parse_bytes))]
    pub memory: Option<u64>,
    /// The arithmetic of the convolution layers.
    #[cfg_attr(feature = "cli", arg(long, value_enum, ignore_case = true, default_value_t))]
    pub precision: Precision,
    /// For `nbdn`. If it changes nothing, that of the first weights holds.
    #[cfg_attr(feature = "cli", command(flatten))]
    #[serde(skip)]
    pub ablation: Ablation,
    /// The PSFs to adapt to, one at random for each crop. With none, they are random shakes and optics.
    #[cfg_attr(feature = "cli", arg(skip))]
    #[serde(skip)]
    pub psfs: Vec<Psf>,
    /// Weights to start from, in place of the built-in ones.
    #[cfg_attr(feature = "cli", arg(skip))]
    #[serde(skip)]
    pub init: Option<Weights>,
    /// A run to go on with. Its pictures and its other options must be the same, unless it is steady.
    #[cfg_attr(feature = "cli", arg(skip))]
    #[serde(skip)]
    pub resume: Option<Checkpoint>,
}

impl Options {
    /// Checks the options without a device.
    ///
    /// # Errors
    ///
    /// Fails if one is out of range, or two contradict each other.
    pub fn validate(&self) -> Result<()> {
        let method = self.method;
        ensure!(method.is_network(), "{method} has nothing to train; choose unified, irestnet or nbdn");
        ensure!(
            self.schedule != Schedule::Paper || method.is_paper_network(),
            "{method} has no paper, so it is trained end to end; leave the schedule out"
        );
        ensure!(
            method != Method::Finder || self.psfs.is_empty(),
            "the finder learns from random PSFs; give none"
        );
        ensure!(self.steps.is_none() || self.minutes.is_none(), "give the steps or the minutes, not both");
        ensure!(!(self.from_scratch && self.init.is_some()), "start from scratch or from weights, not both");
        if let Some(architecture) = &self.architecture {
            ensure!(self.from_scratch, "weights keep their architecture; for another, train from scratch");
            architecture.validate(method)?;
        }
        if let Some(other) = self.init.as_ref().map(Weights::method) {
            ensure!(
                other == method,
                "the weights are for {other}, not {method}; train {other}, or give others"
            );
        }
        for (name, value, low, high) in [
            ("number of minutes", self.minutes.map(|minutes| minutes as f32), 1e-3, 1e6),
            ("rate", self.rate, 1e-9, 1e3),
            ("number of photons at white", self.photons, 1.0, 1e7),
            ("read noise, as a share of white,", self.read_noise, 0.0, 1.0),
            ("batch", self.batch.map(|count| count as f32), 1.0, 256.0),
            ("number of validation crops", self.validation_crops.map(|count| count as f32), 1.0, 65536.0),
        ] {
            let value = value.unwrap_or(low);
            ensure!((low..=high).contains(&value), "the {name} must be from {low} to {high}, not {value}");
        }
        let (least, most) = (self.least_crop(), *CROPS.end());
        ensure!(
            least <= most,
            "a PSF to train on can be at most {} pixels across; crop it",
            most - LEAST_FRAME - 1
        );
        if let Some(crop) = self.crop {
            ensure!(
                (least..=most).contains(&crop) && crop % 8 == 0,
                "the crop must be a multiple of 8 from {least} to {most}, to hold the PSF's margins, not {crop}"
            );
            let next = crate::graph::fft_size_from(crop);
            ensure!(
                crate::graph::fft_supports([crop; 2]),
                "the FFT cannot take a crop of {crop}; use {next}"
            );
        }
        self.ablation.validate(method)
    }

    pub(super) fn least_crop(&self) -> u32 {
        if self.method == Method::Finder {
            return super::synth::LEAST_FINDER_CROP;
        }
        let margins = self.psfs.iter().map(|psf| psf.side() / 2 * 2).max().unwrap_or(0);
        (margins + LEAST_FRAME).next_multiple_of(8).max(*CROPS.start())
    }
}
