//! Compiling shaders, each once per device.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use wgpu::{BindGroupLayout, BufferBindingType, ComputePipeline, Device};

use super::{Gpu, Shader};
use crate::Result;

#[derive(Clone)]
pub struct Pipeline {
    pub pipeline: ComputePipeline,
    pub layout: BindGroupLayout,
}

#[derive(Clone, Default)]
pub struct Pipelines(Arc<Mutex<HashMap<Shader, Pipeline>>>);

impl Pipelines {
    pub fn len(&self) -> usize {
        self.cache().len()
    }

    fn cache(&self) -> MutexGuard<'_, HashMap<Shader, Pipeline>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The pipeline of each shader, compiling those that are new.
    pub async fn get(&self, gpu: &Gpu, shaders: &[&Shader]) -> Result<Vec<Pipeline>> {
        let missing: HashSet<&Shader> = {
            let cache = self.cache();
            shaders.iter().copied().filter(|shader| !cache.contains_key(shader)).collect()
        };
        let missing = Vec::from_iter(missing);
        let compiled = each(gpu, &missing, |shader| gpu.checked(move || compile(&gpu.device, shader)));
        for (shader, pipeline) in missing.into_iter().zip(compiled) {
            let pipeline = pipeline.await?;
            self.cache().insert(shader.clone(), pipeline);
        }
        let cache = self.cache();
        Ok(shaders.iter().map(|shader| cache[shader].clone()).collect())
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

fn compile(device: &Device, shader: &Shader) -> Pipeline {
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
        cache: None,
    });
    Pipeline { pipeline, layout }
}
