//! What the shaders are to a GPU, these kernels are to a CPU. They know nothing of graphs or images.
//!
//! They are a crate of their own so that a debug build can optimise them alone. No result depends
//! on the number of threads: wherever values are added up, the pieces follow from the sizes.

#![warn(clippy::undocumented_unsafe_blocks)]

pub mod fft;
pub mod layers;
mod matrix;
mod memory;
pub mod order;
pub mod pointwise;
mod prefetch;
pub mod product;
mod scratch;
pub mod stencil;
mod vector;

pub use memory::{Array, Loans, Memory, zeros};
pub use vector::Cpu;

/// One step of a program. It spreads its work over rayon's threads.
pub trait Kernel: Send + Sync {
    fn run(&self, cpu: Cpu, arrays: &mut Loans<'_>);
}
