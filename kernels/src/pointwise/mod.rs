//! Fused pointwise work. A [`Formula`] is a list of instructions, which a small interpreter takes
//! for many vectors at a time. That needs no compiler, and is nearly as fast as compiled code.

mod access;
mod accumulator;
mod formula;
mod function;
mod machine;
mod schedule;
mod sweep;

pub use access::{Access, Steps};
pub(crate) use accumulator::CHUNK;
pub use formula::{Domain, Formula, Instruction, Terms, Value};
pub use function::Function;
pub(crate) use function::softplus;
pub(crate) use machine::{Area, Machine};
pub use sweep::Sweep;
