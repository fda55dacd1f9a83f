mod error;
#[doc(hidden)]
pub mod gpu;
#[doc(hidden)]
pub mod graph;
#[doc(hidden)]
pub mod methods;
#[doc(hidden)]
pub mod ops;

pub use error::{Error, Result};
pub use gpu::{Context, Cost, Precision, Progress, Tier, adapters};
pub use methods::{Method, Weights};
pub use wgpu;
