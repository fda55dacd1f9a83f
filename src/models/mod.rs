//! The networks' parameters: which tensors there are, and their values in files and in a graph.

mod ablation;
mod architecture;
pub(crate) mod archive;
mod parameters;
mod schema;
mod weights;

pub use ablation::{Ablation, Confidence};
pub use architecture::Architecture;
pub use parameters::Parameters;
pub(crate) use weights::Notes;
pub use weights::Weights;

/// The steps that `unified` takes on the data in each stage.
pub const UNIFIED_STEPS: u32 = 3;
/// Each stage of `unified` has a predicted weight, and a size and a momentum for each step.
pub const UNIFIED_DIALS: u32 = 1 + 2 * UNIFIED_STEPS;
/// The stages of `nbdn` that have weights of their own. Any further ones use the last's again.
pub const NBDN_STAGES: u32 = 4;
/// The finder's steps at each scale, from the coarsest.
pub const FINDER_STEPS: [u32; 3] = [4, 3, 2];
