//! Compiling shaders, each once per device.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use wgpu::{BindGroupLayout, BufferBindingType, ComputePipeline, Device, Features, PipelineCache};

use super::cache::Cache;
use super::{Gpu, Shader};
use crate::Result;

#[derive(Clone)]
pub struct Pipeline {
    pub pipeline: ComputePipeline,
    pub layout: BindGroupLayout,
}

const SAVED: &str = "pipelines";
/// Every size of image adds to what is saved, so past this it begins afresh.
const MOST_SAVED_BYTES: usize = 16 << 20;

#[derive(Clone, Default)]
pub struct Pipelines {
    ready: Arc<Mutex<HashMap<Shader, Pipeline>>>,
    /// The driver's machine code, where it lets that be saved.
    binaries: Option<PipelineCache>,
    saved_bytes: Arc<AtomicUsize>,
}

impl Pipelines {
    /// The same, and whatever earlier runs have compiled.
    pub fn with_saved(self, device: &Device, cache: &Cache) -> Self {
        if !device.features().contains(Features::PIPELINE_CACHE) {
            return self;
        }
        let saved = cache.read(SAVED).filter(|saved| saved.len() <= MOST_SAVED_BYTES);
        let descriptor =
            wgpu::PipelineCacheDescriptor { label: None, data: saved.as_deref(), fallback: true };
        // SAFETY: `save` wrote the data for this adapter and driver, and its checksum holds.
        let binaries = Some(unsafe { device.create_pipeline_cache(&descriptor) });
        Self { binaries, saved_bytes: Arc::new(saved.map_or(0, |saved| saved.len()).into()), ..self }
    }

    fn save(&self, cache: &Cache) {
        if let Some(data) = self.binaries.as_ref().and_then(PipelineCache::get_data)
            && self.saved_bytes.swap(data.len(), Relaxed) != data.len()
        {
            cache.write(SAVED, &data);
        }
    }

    pub fn len(&self) -> usize {
        self.ready().len()
    }

    fn ready(&self) -> MutexGuard<'_, HashMap<Shader, Pipeline>> {
        self.ready.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The pipeline of each shader, compiling those that are new.
    pub async fn get(&self, gpu: &Gpu, shaders: &[&Shader]) -> Result<Vec<Pipeline>> {
        let missing: HashSet<&Shader> = {
            let ready = self.ready();
            shaders.iter().copied().filter(|shader| !ready.contains_key(shader)).collect()
        };
        let missing = Vec::from_iter(missing);
        let binaries = self.binaries.as_ref();
        let compiled =
            each(gpu, &missing, |shader| gpu.checked(move || compile(&gpu.device, shader, binaries)));
        if !missing.is_empty() {
            self.save(&gpu.cache);
        }
        for (shader, pipeline) in missing.into_iter().zip(compiled) {
            let pipeline = pipeline.await?;
            self.ready().insert(shader.clone(), pipeline);
        }
        let ready = self.ready();
        Ok(shaders.iter().map(|shader| ready[shader].clone()).collect())
    }
}

/// Drivers take up to a sixth of a second per pipeline, so all cores share them.
#[cfg(not(target_arch = "wasm32"))]
fn each<'s, T: Send>(gpu: &Gpu, shaders: &[&'s Shader], work: impl Fn(&'s Shader) -> T + Sync) -> Vec<T> {
    use rayon::prelude::*;
    let together = if super::has_one_lock(&gpu.device) { shaders.len() } else { 1 };
    shaders.par_iter().with_min_len(together).map(|shader| work(shader)).collect()
}

#[cfg(target_arch = "wasm32")]
fn each<'s, T>(_: &Gpu, shaders: &[&'s Shader], work: impl Fn(&'s Shader) -> T) -> Vec<T> {
    shaders.iter().copied().map(work).collect()
}

fn compile(device: &Device, shader: &Shader, binaries: Option<&PipelineCache>) -> Pipeline {
    let label = Some(shader.name);
    let source = shader.source();
    log::trace!("compiling {}:\n{source}", shader.name);
    let source = wgpu::ShaderSource::Wgsl(source.into());
    // SAFETY: every loop bound, divisor and index comes from the plan's shapes, never from
    // pixels, and the op tests run each kernel between guard values.
    let module = unsafe {
        let checks = wgpu::ShaderRuntimeChecks::unchecked();
        device.create_shader_module_trusted(wgpu::ShaderModuleDescriptor { label, source }, checks)
    };

    let storage = shader.writes.iter().map(|writes| BufferBindingType::Storage { read_only: !writes });
    let entries: Vec<_> = (0..)
        .zip(std::iter::once(BufferBindingType::Uniform).chain(storage))
        .map(|(binding, ty)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
            count: None,
        })
        .collect();
    let layout =
        device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries: &entries });
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label,
        layout: Some(&device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &[Some(&layout)],
            immediate_size: 0,
        })),
        module: &module,
        entry_point: Some("main"),
        compilation_options: wgpu::PipelineCompilationOptions {
            zero_initialize_workgroup_memory: false,
            ..Default::default()
        },
        cache: binaries,
    });
    Pipeline { pipeline, layout }
}
