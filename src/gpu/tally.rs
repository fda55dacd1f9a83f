//! Noticing a submission that failed without a word. Metal's count as finished, and would leave zeros
//! or an earlier result. So each ends by raising a count on the device, which comes back with every reading.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use wgpu::{BindGroup, Buffer, BufferUsages, CommandEncoder, ComputePipeline};

use super::pipelines::Pipeline;
use super::{Gpu, Shader};

pub struct Tally {
    pub finished: Buffer,
    submitted: AtomicU32,
    pipeline: ComputePipeline,
    bind_group: BindGroup,
}

impl Tally {
    pub const BYTES: u64 = 4;

    pub fn shader() -> Shader {
        Shader { writes: vec![true], ..Shader::named("tally") }
    }

    pub fn new(gpu: &Gpu, Pipeline { pipeline, layout }: Pipeline) -> Self {
        // Every pipeline's layout has uniforms, though this one reads none.
        let [uniforms, finished] = [BufferUsages::UNIFORM, BufferUsages::STORAGE | BufferUsages::COPY_SRC]
            .map(|usage| {
                gpu.device.create_buffer(&wgpu::BufferDescriptor {
                    label: None,
                    size: 16,
                    usage,
                    mapped_at_creation: false,
                })
            });
        let entries = [(0, &uniforms), (1, &finished)]
            .map(|(binding, buffer)| wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() });
        let bind_group = gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &layout,
            entries: &entries,
        });
        Self { finished, submitted: AtomicU32::new(0), pipeline, bind_group }
    }

    /// Ends some commands that are about to be submitted. Returns what the count should be after them.
    pub fn raise(&self, encoder: &mut CommandEncoder) -> u32 {
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bind_group, &[]);
        pass.dispatch_workgroups(1, 1, 1);
        self.submitted.fetch_add(1, Relaxed).wrapping_add(1)
    }
}
