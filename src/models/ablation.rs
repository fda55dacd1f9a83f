//! NBDN with parts of it left out or changed, as in its paper's ablations.

use serde::{Deserialize, Serialize};

use super::NBDN_STAGES as STAGES;
use crate::error::{Result, ensure};
use crate::method::Method;

const CG_STEPS: u32 = 15;

/// How far `nbdn` trusts each sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub enum Confidence {
    /// As its confidence unit says.
    #[default]
    Learned,
    /// Fully.
    One,
    /// Fully below 0.85 of white, and not at all above.
    Threshold,
}

/// Changes to `nbdn`. Weights remember theirs, and restore with them. The default changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args), command(next_help_heading = "Ablations of nbdn"))]
#[non_exhaustive]
pub struct Ablation {
    /// How far each sample is trusted.
    #[cfg_attr(feature = "cli", arg(long, value_enum, ignore_case = true, default_value_t))]
    pub confidence: Confidence,
    /// Learn one weight of the prior for each stage, rather than predict it from the image.
    #[cfg_attr(feature = "cli", arg(long))]
    pub constant_lambda: bool,
    /// The number of learned stages. Those after the fourth share its weights.
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", default_value_t = STAGES))]
    pub stages: u32,
    /// The conjugate-gradient steps of each solve.
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", default_value_t = CG_STEPS))]
    pub cg_steps: u32,
    /// The last stage trusts every sample, as it does while the paper's schedule trains its prior.
    #[serde(skip)]
    #[cfg_attr(feature = "cli", arg(skip))]
    pub(crate) trusting_last: bool,
}

impl Default for Ablation {
    fn default() -> Self {
        let confidence = Confidence::Learned;
        Self { confidence, constant_lambda: false, stages: STAGES, cg_steps: CG_STEPS, trusting_last: false }
    }
}

impl Ablation {
    pub(crate) fn validate(self, method: Method) -> Result<()> {
        let Self { stages, cg_steps, .. } = self;
        ensure!(method == Method::Nbdn || self == Self::default(), "ablations are for nbdn, not {method}");
        ensure!((1..=8).contains(&stages), "the number of stages must be from 1 to 8, not {stages}");
        ensure!((1..=50).contains(&cg_steps), "the number of CG steps must be from 1 to 50, not {cg_steps}");
        Ok(())
    }

    pub(crate) fn confidence_at(self, stage: u32) -> Confidence {
        if self.trusting_last && stage + 1 == self.stages { Confidence::One } else { self.confidence }
    }
}
