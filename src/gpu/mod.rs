//! The WGSL back end: the device, each op's shaders, and the machinery that runs them.

mod cache;
mod ceilings;
mod device;
mod job;
mod kernel;
mod ops;
mod pipelines;
mod plan;
mod profile;
mod readback;
mod shader;
mod tally;
mod target;
mod tuning;
mod upload;
mod wait;

pub use ceilings::{Ceilings, probe};
pub use device::{Gpu, adapters};
pub use kernel::{Element, Kernel, Launch};
pub use ops::fft_limit;
pub use plan::Plan;
pub use readback::Reading;
pub use shader::Shader;
pub use target::Target;
pub use tuning::Tuning;

pub type Program = crate::program::Program<Launch>;

/// On OpenGL, wgpu does everything under one lock, and panics if a thread waits six seconds for it.
#[cfg(not(target_arch = "wasm32"))]
fn has_one_lock(device: &wgpu::Device) -> bool {
    device.adapter_info().backend == wgpu::Backend::Gl
}
