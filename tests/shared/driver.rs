//! Finding something that runs WGSL.

use unsmear::wgpu::{Adapter, Backend, DeviceType};

/// A GPU or a software driver. The tests are not written for the software OpenGL of many systems.
pub fn adapter() -> Option<Adapter> {
    let is_usable = |adapter: &Adapter| {
        let info = adapter.get_info();
        (info.backend, info.device_type) != (Backend::Gl, DeviceType::Cpu)
    };
    let found = pollster::block_on(unsmear::adapters()).into_iter().find(is_usable);
    if found.is_none() {
        eprintln!("skipped WGSL: there is no GPU, and no Vulkan driver such as Mesa's lavapipe");
    }
    found
}
