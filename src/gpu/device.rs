//! Finding an adapter, and holding the device with what is cached for it.

use std::future::Future;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use wgpu::{Adapter, AdapterInfo, Backend, Device, DeviceType, ErrorFilter, Features, Queue};

use super::cache::Cache;
use super::pipelines::Pipelines;
use super::wait::{Finished, Waiter};
use super::{Target, Tuning};
use crate::program::Precision;
use crate::{Error, Result};

/// A GPU device and the pipelines compiled for it. Clones share both.
#[derive(Clone)]
pub struct Gpu {
    pub(super) device: Device,
    pub(super) queue: Queue,
    pub(super) pipelines: Pipelines,
    pub(crate) cache: Cache,
    waiter: Waiter,
    submitting: Arc<Mutex<()>>,
    target: Target,
    /// For tests: how many submissions are still to go before one is lost.
    until_loss: Option<Arc<AtomicU32>>,
    /// For tests: a plan that takes more bytes finds no memory.
    pub(super) free_bytes: u64,
}

const TUNING: &str = "tuning";

/// The adapters that can run compute shaders, the best one first. Software ones come last.
pub async fn adapters() -> Vec<Adapter> {
    // Merely starting OpenGL is slow, so it is the last resort.
    let chosen = wgpu::Backends::from_env();
    for backends in chosen.map_or(vec![wgpu::Backends::PRIMARY, wgpu::Backends::GL], |b| vec![b]) {
        let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle_from_env();
        descriptor.backends = backends;
        // Past this share of its budget, a buffer is refused. The driver would sooner lose the device.
        descriptor.memory_budget_thresholds.for_resource_creation = Some(95);
        let mut found = wgpu::Instance::new(descriptor).enumerate_adapters(backends).await;
        found.retain(|adapter| {
            let flags = adapter.get_downlevel_capabilities().flags;
            flags.contains(wgpu::DownlevelFlags::COMPUTE_SHADERS)
        });
        found.sort_by_key(|adapter| rank(&adapter.get_info()));
        if !found.is_empty() {
            return found;
        }
    }
    Vec::new()
}

fn rank(info: &AdapterInfo) -> (u8, bool) {
    let kind = match info.device_type {
        DeviceType::DiscreteGpu => 0,
        DeviceType::IntegratedGpu => 1,
        DeviceType::Cpu => 3,
        _ => 2,
    };
    // Of one GPU's back ends, Vulkan is the one with cooperative matrices.
    (kind, info.backend != Backend::Vulkan)
}

impl Gpu {
    pub const HELPFUL_FEATURES: Features = Features::TIMESTAMP_QUERY
        .union(Features::SHADER_F16)
        .union(Features::SUBGROUP)
        .union(Features::PIPELINE_CACHE)
        .union(Features::EXPERIMENTAL_COOPERATIVE_MATRIX);

    /// Asks for every feature and limit of `adapter` that helps.
    pub fn device_descriptor(adapter: &Adapter) -> wgpu::DeviceDescriptor<'static> {
        let mut required_features = adapter.features() & Self::HELPFUL_FEATURES;
        // With 128-bit vectors, lavapipe lists matrices and then refuses them, and wgpu panics.
        if adapter.get_info().subgroup_max_size < 8 {
            required_features.remove(Features::EXPERIMENTAL_COOPERATIVE_MATRIX);
        }
        wgpu::DeviceDescriptor {
            label: Some("unsmear"),
            required_features,
            required_limits: adapter.limits(),
            // SAFETY: only cooperative matrices are asked for, and only our own kernel uses them.
            experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        }
    }

    /// Opens such a device.
    pub async fn open(adapter: &Adapter) -> Result<Self> {
        let opened = adapter.request_device(&Self::device_descriptor(adapter)).await;
        let (device, queue) = opened.map_err(|error| Error::Driver(error.to_string()))?;
        Ok(Self::from_device(adapter, device, queue))
    }

    pub fn from_device(adapter: &Adapter, device: Device, queue: Queue) -> Self {
        let matrices = adapter.cooperative_matrix_properties();
        let target = Target::new(&adapter.get_info(), device.features(), &device.limits(), &matrices);
        let submitting = Arc::default();
        let waiter = Waiter::new(&device, &queue, &submitting);
        Self {
            device,
            queue,
            pipelines: Pipelines::default(),
            cache: Cache::default(),
            waiter,
            submitting,
            target,
            until_loss: None,
            free_bytes: u64::MAX,
        }
    }

    /// The same device, with the tuning and the pipelines that are saved in this folder. It saves new ones there.
    #[must_use]
    pub fn with_cache(&self, folder: &Path) -> Self {
        let cache = Cache::new(folder, (self.device.adapter_info(), self.target));
        let pipelines = self.pipelines.clone().with_saved(&self.device, &cache);
        let gpu = Self { cache, pipelines, ..self.clone() };
        gpu.tuned(gpu.saved_tuning().unwrap_or(self.target.tuning))
    }

    pub(crate) fn saved_tuning(&self) -> Option<Tuning> {
        let saved: Tuning = serde_json::from_slice(&self.cache.read(TUNING)?).ok()?;
        saved.is_valid().then_some(saved)
    }

    pub(crate) fn save_tuning(&self) {
        self.cache.write(TUNING, &serde_json::to_vec(&self.target.tuning).expect("plain numbers"));
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    /// Other threads cannot submit while the result is held.
    #[must_use]
    pub fn hold_submissions(&self) -> impl Sized {
        self.submitting.lock()
    }

    /// How many pipelines it has compiled.
    pub fn pipeline_count(&self) -> usize {
        self.pipelines.len()
    }

    pub fn target(&self, precision: Precision) -> Target {
        self.target.with_precision(precision)
    }

    /// The same device, with other shapes of kernels.
    #[must_use]
    pub fn tuned(&self, tuning: Tuning) -> Self {
        self.with_target(Target { tuning, ..self.target })
    }

    /// The same device, taken to have other limits and habits.
    #[must_use]
    pub fn with_target(&self, target: Target) -> Self {
        Self { target, ..self.clone() }
    }

    /// For tests: the same device, but after so many submissions one is dropped, as a driver may do.
    #[must_use]
    pub fn losing_a_submission_after(&self, sound: u32) -> Self {
        Self { until_loss: Some(Arc::new(sound.into())), ..self.clone() }
    }

    /// For tests: the same device, as if other programs had left only this much of its memory.
    #[must_use]
    pub fn with_free_bytes(&self, free_bytes: u64) -> Self {
        Self { free_bytes, ..self.clone() }
    }

    /// Submits commands, and calls `then` before anyone starts to wait for them.
    pub(super) async fn submit(
        &self,
        encode: impl FnOnce() -> wgpu::CommandBuffer,
        then: impl FnOnce(),
    ) -> Result<Finished> {
        let submit = || {
            let (commands, _turn) = (encode(), self.hold_submissions());
            let is_lost = self.until_loss.as_ref().is_some_and(|left| left.fetch_sub(1, Relaxed) == 0);
            let index = self.queue.submit((!is_lost).then_some(commands));
            then();
            self.waiter.watch(index)
        };
        self.checked(submit).await
    }

    /// Makes wgpu calls whose errors come back as a result, not to a handler that panics.
    pub(crate) fn checked<T, F: FnOnce() -> T>(&self, calls: F) -> impl Future<Output = Result<T>> {
        let outcome = self.scoped(calls);
        async move {
            match outcome.await {
                Err(Error::Driver(_)) if self.is_lost().await => Err(Error::DeviceLost),
                outcome => outcome,
            }
        }
    }

    /// wgpu tells of a loss only through a callback, which is the host's to set. But whatever is
    /// made on a lost device is invalid.
    async fn is_lost(&self) -> bool {
        let usage = wgpu::BufferUsages::COPY_DST;
        let descriptor = wgpu::BufferDescriptor { label: None, size: 4, usage, mapped_at_creation: false };
        self.scoped(|| self.queue.write_buffer(&self.device.create_buffer(&descriptor), 0, &[0; 4]))
            .await
            .is_err()
    }

    fn scoped<T, F: FnOnce() -> T>(&self, calls: F) -> impl Future<Output = Result<T>> + use<T, F> {
        let filters = [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory];
        let [validation, internal, memory] = filters.map(|f| self.device.push_error_scope(f));
        let value = calls();
        // Running out of memory also fails validation later, so it is reported first.
        let errors = [memory.pop(), internal.pop(), validation.pop()];
        async move {
            for error in errors {
                if let Some(error) = error.await {
                    return Err(error.into());
                }
            }
            Ok(value)
        }
    }
}
