//! What a caller can say about how a program runs, on either back end.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

/// Told the share of the work that is done, from 0 to 1. `Break` cancels the job.
pub trait Progress: FnMut(f32) -> ControlFlow<()> {}

impl<F: FnMut(f32) -> ControlFlow<()>> Progress for F {}

/// The arithmetic of the networks' convolution layers. Solver steps are always f32.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Precision {
    /// The fastest that the adapter offers.
    #[default]
    Auto,
    /// 32-bit floats throughout, which every adapter has.
    F32,
    /// The f16 tier where the adapter has it, even if another is faster.
    F16,
    /// Likewise the cooperative-matrix tier.
    CooperativeMatrix,
}

/// A way to run convolution layers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Tier {
    /// 32-bit floats, as on the CPU and within WebGPU's default limits.
    F32,
    /// Packed 16-bit floats.
    F16,
    /// Tensor cores: f16 products summed in f32.
    CooperativeMatrix,
}

impl std::fmt::Display for Tier {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::F32 => "f32",
            Self::F16 => "f16",
            Self::CooperativeMatrix => "cooperative-matrix",
        })
    }
}

/// A memory budget from text such as `512MiB`.
#[cfg(feature = "cli")]
pub fn parse_bytes(text: &str) -> Result<u64, String> {
    text.parse().map(|size: bytesize::ByteSize| size.0)
}

impl From<Tier> for Precision {
    fn from(tier: Tier) -> Self {
        match tier {
            Tier::F32 => Self::F32,
            Tier::F16 => Self::F16,
            Tier::CooperativeMatrix => Self::CooperativeMatrix,
        }
    }
}
