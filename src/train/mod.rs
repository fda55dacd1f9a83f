//! Training and fine-tuning the networks, on the device that runs them.
//!
//! ```no_run
//! use std::ops::ControlFlow;
//! use unsmear::train::{Event, Options, Pictures, Trainer};
//!
//! # async fn adapt(gpu: &unsmear::Context, sharp: &[unsmear::Image], lens: unsmear::Psf) -> unsmear::Result<()> {
//! let mut pictures = Pictures::default();
//! sharp.iter().try_for_each(|image| pictures.add(image))?;
//! let mut options = Options::default();
//! options.psfs = vec![lens];
//!
//! let report = |event: Event| {
//!     if let Event::Validated { validation, .. } = event {
//!         println!("step {}: {:.2} dB", validation.step, validation.psnr);
//!     }
//!     ControlFlow::Continue(())
//! };
//! let run = Trainer::new(gpu, &pictures, &options)?.run(report).await?;
//! let bytes = run.best_weights().to_safetensors();
//! # Ok(())
//! # }
//! ```

mod checkpoint;
mod event;
mod learner;
mod lesson;
mod loss;
mod optimizer;
mod options;
mod pictures;
mod pool;
mod schedule;
mod search;
mod settings;
mod synth;
mod trainer;
mod validation;

pub use checkpoint::Checkpoint;
pub use event::{Event, Step, Validation};
pub use options::{Optimizer, Options, Schedule};
pub use pictures::{Census, Pictures};
pub use settings::{Length, Settings};
pub use trainer::Trainer;

pub use crate::models::{Ablation, Architecture, Confidence};

/// The parts of a run, for the project's own tests.
#[doc(hidden)]
pub mod parts {
    pub use super::learner::{Blueprint, Learner, State};
    pub use super::lesson::Lesson;
    pub use super::loss::ssim;
    pub use super::optimizer::{Pace, Row};
    pub use super::schedule::Phase;
    pub use super::synth::{Batch, Dice};
    pub use super::trainer::step_program;
}
