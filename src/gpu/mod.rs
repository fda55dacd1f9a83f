//! The device, and the machinery that runs a [`Program`] on it. Nothing here knows about images.

mod ceilings;
mod context;
mod job;
mod kernel;
mod memory;
mod pipelines;
mod plan;
mod profile;
mod program;
mod readback;
mod shader;
mod target;
mod tuning;
mod wait;

pub use ceilings::{Ceilings, probe};
pub use context::{Context, adapters};
pub use job::Progress;
pub use kernel::{Element, Kernel};
pub use plan::Plan;
pub use profile::KernelTime;
pub use program::{Cost, Place, Program, Storage};
pub use readback::Reading;
pub use shader::Shader;
pub use target::{Precision, Target, Tier};
pub use tuning::Tuning;

/// On OpenGL, wgpu does everything under one lock, and panics if a thread waits six seconds for it.
#[cfg(not(target_arch = "wasm32"))]
fn has_one_lock(device: &wgpu::Device) -> bool {
    device.adapter_info().backend == wgpu::Backend::Gl
}
