//! What a run tells its caller.

use serde::{Deserialize, Serialize};

use super::Checkpoint;
use crate::Image;

/// Something that has happened in a run.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// These parts of the network are trained from now on.
    Phase(&'a str),
    /// More steps are done. They come in bunches, about once a second.
    Steps {
        /// The new ones.
        steps: &'a [Step],
        /// The share of the run that is done, from 0 to 1.
        progress: f64,
    },
    /// The weights have been scored on the pictures held back, and the run is sound.
    Validated {
        /// The scores.
        validation: Validation,
        /// Some of those crops: a row of observations, one of results, and one of truths.
        samples: &'a Image,
        /// Keep this to be able to resume. It also holds the best weights so far.
        checkpoint: &'a Checkpoint,
    },
}

/// One step's figures, as means over its batch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// Of the current phase.
    pub loss: f32,
    /// In dB.
    pub psnr: f32,
    /// Before it was clipped to 1. If it is not finite, the step used no gradient.
    pub gradient_norm: f32,
    /// The learning rate.
    pub rate: f32,
}

/// The whole network's mean scores on crops of the pictures held back.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Validation {
    /// How many steps had been taken.
    pub step: u64,
    /// That of training end to end.
    pub loss: f32,
    /// Of the results, in dB.
    pub psnr: f32,
    /// Of the observations.
    pub input_psnr: f32,
}
