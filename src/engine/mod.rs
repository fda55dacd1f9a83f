//! One face for both back ends. Whatever records a graph runs it through here.

mod choice;
mod context;
mod plan;
mod probes;
mod target;
mod trial;
mod tuner;

pub use choice::Choice;
pub use context::Context;
pub use plan::{Plan, Reading};
pub use target::{Program, Target};

pub use crate::program::{Compiled, KernelTime, Storage};
