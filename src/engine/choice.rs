//! The places where work could be done, in order of preference.

use wgpu::{Adapter, DeviceType};

use super::Context;
use crate::Result;
use crate::gpu::adapters;

pub enum Choice {
    Adapter(Adapter),
    Cpu,
}

impl Choice {
    /// GPUs come first, then the CPU, and then software drivers.
    pub async fn all() -> Vec<Self> {
        let adapters = adapters().await;
        let gpus =
            adapters.iter().filter(|adapter| adapter.get_info().device_type != DeviceType::Cpu).count();
        let mut all = Vec::from_iter(adapters.into_iter().map(Self::Adapter));
        all.insert(gpus, Self::Cpu);
        all
    }

    /// A name that [`Context::named`] takes.
    pub fn label(&self) -> String {
        let Self::Adapter(adapter) = self else { return "cpu".into() };
        let info = adapter.get_info();
        format!("{} ({})", info.name, info.backend)
    }

    pub async fn open(&self) -> Result<Context> {
        match self {
            Self::Adapter(adapter) => Context::open(adapter).await,
            Self::Cpu => Ok(Context::cpu()),
        }
    }
}
