//! Fused pointwise work. A [`Formula`] is a list of instructions, each of which goes through a
//! block of values small enough for the nearest cache before the next one starts.

mod access;
mod formula;
mod function;
mod machine;
mod sweep;

pub use access::{Access, Steps};
pub use formula::{Domain, Formula, Instruction, Terms, Value};
pub use function::Function;
pub(crate) use function::softplus;
pub(crate) use machine::{Area, Machine};
pub use sweep::Sweep;
