//! A program made ready on a device: buffers, pipelines and bind groups. A run only encodes.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use wgpu::{BindGroup, Buffer, BufferUsages, ComputePipeline};

use super::pipelines::Pipeline;
use super::tally::Tally;
use super::upload::Uploads;
use super::{Gpu, Program, Shader};
use crate::program::{Dispatch, POISON, Place, Repeat, Storage, assign_memory};
use crate::{Error, Result};

/// The size and alignment that WebGPU allows everywhere for one dispatch's uniforms.
const UNIFORM_BYTES: usize = 256;

pub(super) struct Prepared {
    pipeline: ComputePipeline,
    bind_group: BindGroup,
    workgroups: [u32; 3],
}

pub(super) type Step = Dispatch<Prepared>;

impl Step {
    pub(super) fn encode(&self, pass: &mut wgpu::ComputePass<'_>) {
        let [x, y, z] = self.work.workgroups;
        pass.set_pipeline(&self.work.pipeline);
        pass.set_bind_group(0, &self.work.bind_group, &[]);
        pass.dispatch_workgroups(x, y, z);
    }
}

impl Program {
    pub fn shaders(&self) -> impl Iterator<Item = &Shader> {
        self.dispatches.iter().map(|dispatch| &dispatch.work.shader)
    }

    /// It is the same for two programs that launch the same kernels.
    pub fn fingerprint(&self) -> u64 {
        let launches = Vec::from_iter(self.dispatches.iter().map(|dispatch| &dispatch.work));
        BuildHasherDefault::<DefaultHasher>::default().hash_one(launches)
    }
}

/// A prepared [`Program`].
pub struct Plan {
    pub(super) gpu: Gpu,
    pub(super) steps: Vec<Step>,
    pub(super) repeats: Vec<Repeat>,
    heap: Buffer,
    regions: Vec<Buffer>,
    pub(super) readback: Buffer,
    /// For loops' flags, which are read while an earlier run's result may still be on its way.
    pub(super) flag_readback: Buffer,
    pub(super) tally: Tally,
    pub(super) uploads: Uploads,
    guard_bytes: u64,
}

impl Plan {
    pub async fn new(gpu: &Gpu, program: &Program) -> Result<Self> {
        if program.cost().peak_memory > gpu.free_bytes {
            return Err(Error::OutOfMemory);
        }
        let tally = Tally::shader();
        let mut pipelines =
            gpu.pipelines.get(gpu, &Vec::from_iter(program.shaders().chain([&tally]))).await?;
        let tally = pipelines.pop().expect("it was asked for");
        gpu.checked(|| Self::build(gpu, program, pipelines, Tally::new(gpu, tally))).await
    }

    fn build(gpu: &Gpu, program: &Program, pipelines: Vec<Pipeline>, tally: Tally) -> Self {
        let guard_bytes = 4 * u64::from(program.guard_words);
        let create = |size: u64, usage| {
            let (label, usage) = (Some("unsmear"), usage | BufferUsages::COPY_DST);
            let descriptor =
                wgpu::BufferDescriptor { label, size: size.max(16), usage, mapped_at_creation: false };
            gpu.device.create_buffer(&descriptor)
        };
        let storage = |bytes: u64| {
            let buffer = create(bytes + 2 * guard_bytes, BufferUsages::STORAGE | BufferUsages::COPY_SRC);
            if guard_bytes > 0 {
                let poison = vec![POISON; buffer.size() as usize / 4];
                gpu.queue.write_buffer(&buffer, 0, bytemuck::cast_slice(&poison));
            }
            buffer
        };
        let assignment = assign_memory(program);
        let buffers: Vec<_> = assignment.sizes.iter().map(|&bytes| storage(bytes)).collect();
        let mut plan = Self {
            gpu: gpu.clone(),
            steps: Vec::new(),
            repeats: program.repeats.clone(),
            heap: storage(4 * u64::from(program.heap_words)),
            regions: assignment.buffer_of.iter().map(|&index| buffers[index].clone()).collect(),
            readback: create(program.readback_bytes + guard_bytes + Tally::BYTES, BufferUsages::MAP_READ),
            flag_readback: create(
                program.repeats.iter().map(|repeat| repeat.done.bytes()).sum::<u64>() + Tally::BYTES,
                BufferUsages::MAP_READ,
            ),
            tally,
            uploads: Uploads::default(),
            guard_bytes,
        };
        for (storage, bytes) in &program.contents {
            let (buffer, offset) = plan.locate(*storage);
            gpu.queue.write_buffer(buffer, offset, bytes);
        }

        let slot = |params: &[u32]| (4 * params.len()).next_multiple_of(UNIFORM_BYTES) as u64;
        let uniforms =
            create(program.dispatches.iter().map(|d| slot(&d.work.params)).sum(), BufferUsages::UNIFORM);
        let mut words = Vec::new();
        for (dispatch, Pipeline { pipeline, layout }) in program.dispatches.iter().zip(pipelines) {
            let (offset, size) = (4 * words.len() as u64, slot(&dispatch.work.params));
            words.extend(&dispatch.work.params);
            words.resize((offset + size) as usize / 4, 0u32);
            let params = wgpu::BufferBinding { buffer: &uniforms, offset, size: wgpu::BufferSize::new(size) };
            let arrays = dispatch.regions.iter().map(|region| match *region {
                Some(index) => {
                    wgpu::BufferBinding { buffer: &plan.regions[index], offset: guard_bytes, size: None }
                }
                None => plan.heap.as_entire_buffer_binding(),
            });
            let entries: Vec<_> = (0..)
                .zip(std::iter::once(params).chain(arrays))
                .map(|(binding, array)| wgpu::BindGroupEntry {
                    binding,
                    resource: wgpu::BindingResource::Buffer(array),
                })
                .collect();
            let label = Some(dispatch.work.shader.name);
            let descriptor = wgpu::BindGroupDescriptor { label, layout: &layout, entries: &entries };
            let bind_group = gpu.device.create_bind_group(&descriptor);
            let workgroups = dispatch.work.workgroups;
            plan.steps.push(dispatch.with_work(Prepared { pipeline, bind_group, workgroups }));
        }
        gpu.queue.write_buffer(&uniforms, 0, bytemuck::cast_slice(&words));
        plan
    }

    /// The buffer that holds an array, and the array's first byte in it.
    pub fn locate(&self, storage: Storage) -> (&Buffer, u64) {
        match storage.place {
            Place::Heap(word) => (&self.heap, 4 * u64::from(word)),
            Place::Region(index) => (&self.regions[index], self.guard_bytes),
        }
    }

    /// Appends a whole run to someone else's commands. Each loop takes all its rounds.
    pub fn encode_whole(&self, encoder: &mut wgpu::CommandEncoder) {
        let (mut pass, mut next) = (encoder.begin_compute_pass(&Default::default()), 0);
        let mut encode = |steps: &[Step]| steps.iter().for_each(|step| step.encode(&mut pass));
        for Repeat { dispatches, rounds, .. } in &self.repeats {
            encode(&self.steps[next..dispatches.start]);
            (0..*rounds).for_each(|_| encode(&self.steps[dispatches.clone()]));
            next = dispatches.end;
        }
        encode(&self.steps[next..]);
    }
}
