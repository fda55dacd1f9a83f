//! Running a graph between guard values.

use std::sync::LazyLock;

use pollster::block_on;
use unsmear::cpu::Cpu;
use unsmear::engine::{Plan, Storage, Target};
use unsmear::gpu::{self, Tuning};
use unsmear::graph::{Graph, Id, Layout, Tensor};
use unsmear::program::POISON;
use unsmear::{Context, Precision, Tier, wgpu};

use crate::driver::adapter;
use crate::plain::Array;

/// The bytes on each side of an array that must keep their poison.
const GUARD: u64 = 256;

static DEVICE: LazyLock<Context> = LazyLock::new(|| block_on(Context::open(&adapter().unwrap())).unwrap());

pub type Targets = Vec<(String, Target)>;

/// The native kernels at each width of vector that this processor has.
pub fn native() -> Targets {
    Cpu::all().into_iter().map(|cpu| (cpu.name().to_owned(), Target::Cpu(cpu))).collect()
}

/// The adapter's own shaders, those that any GPU gets under WebGPU's default limits, and each
/// fast tier that the adapter offers. However small a test is, they take the tiles of a large image.
pub fn wgsl() -> Targets {
    let Some(gpu) = adapter().and_then(|_| DEVICE.gpu()) else { return Vec::new() };
    let tuning = Tuning { least_workgroups: 0, ..gpu::Target::portable().tuning };
    let own = gpu::Target { has_fixed_sizes: true, ..gpu.target(Precision::F32) };
    let portable = gpu::Target { tuning, has_fixed_sizes: true, ..gpu::Target::portable() };
    let mut targets = vec![("own f32".to_owned(), own), ("portable f32".to_owned(), portable)];
    for (tier, lacking) in
        [(Tier::F16, "f16 in shaders"), (Tier::CooperativeMatrix, "square f16 cooperative matrices")]
    {
        match own.tiers().contains(&tier) {
            true => targets.push((tier.to_string(), gpu::Target { tier, cpu: false, tuning, ..own })),
            false => eprintln!("skipped the {tier} tier: this adapter lacks {lacking}"),
        }
    }
    targets.into_iter().map(|(name, target)| (name, Target::Gpu(target))).collect()
}

/// The portable one, with FFTs for any length.
pub fn for_any_size() -> Targets {
    let target = Target::Gpu(gpu::Target::portable());
    adapter().map(|_| ("portable f32, any size".to_owned(), target)).into_iter().collect()
}

/// Those targets with every other choice of each knob whose name has one of these parts.
pub fn retuned(parts: &[&str]) -> Targets {
    let mut retuned = Vec::new();
    for (name, target) in wgsl() {
        let Target::Gpu(target) = target else { continue };
        for knob in Tuning::KNOBS.iter().filter(|knob| parts.iter().any(|part| knob.name.contains(part))) {
            for (choice, tuning) in knob.alternatives(target.tuning) {
                let name = format!("{name}, {} {choice}", knob.name);
                retuned.push((name, Target::Gpu(gpu::Target { tuning, ..target })));
            }
        }
    }
    retuned
}

pub fn context(target: Target) -> Context {
    match target {
        Target::Gpu(_) => DEVICE.clone(),
        Target::Cpu(_) => Context::cpu(),
    }
}

/// Runs a graph, checks that nothing was written outside any array, and returns the results.
/// Unwritten memory is NaN, so reading outside an array shows in them.
pub fn run(graph: &Graph, target: Target, inputs: &[(Tensor, Vec<f32>)], results: &[Id]) -> Vec<Vec<f32>> {
    let compiled = target.compile_guarded(graph);
    let plan =
        block_on(Plan::new(&context(target), &compiled.program)).unwrap_or_else(|error| panic!("{error}"));
    let inputs = Vec::from_iter(
        inputs.iter().map(|(tensor, values)| (compiled.storage[&tensor.id()], values.as_slice())),
    );
    block_on(plan.write(&inputs)).unwrap();
    block_on(plan.run(&mut |_| std::ops::ControlFlow::Continue(()))).unwrap();

    let arrays = compiled.storage.values().copied();
    let guards = match plan.on_cpu() {
        Some(plan) => arrays.flat_map(|storage| plan.margins(storage, GUARD as usize / 4)).collect(),
        None => margins_on_device(context(target).device(), plan.on_gpu().unwrap(), arrays),
    };
    assert!(guards.iter().all(|word| word.to_bits() == POISON), "a kernel wrote outside its array");
    results.iter().map(|id| block_on(plan.read(&[compiled.storage[id]], <[f32]>::to_vec)).unwrap()).collect()
}

fn margins_on_device(
    device: &wgpu::Device,
    plan: &gpu::Plan,
    arrays: impl Iterator<Item = Storage>,
) -> Vec<f32> {
    let guards = arrays.flat_map(|storage| {
        let (buffer, start) = plan.locate(storage);
        [((buffer, start - GUARD), GUARD), ((buffer, start + storage.bytes()), GUARD)]
    });
    let guards = Vec::from_iter(guards);
    let staging = device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        // The count of submissions follows them.
        size: GUARD * guards.len() as u64 + 4,
        usage: wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST,
        mapped_at_creation: false,
    });
    block_on(block_on(plan.start_copy(&staging, &guards)).unwrap().finish(<[f32]>::to_vec)).unwrap()
}

pub fn inputs<'g, 'a>(
    graph: &'g Graph,
    arrays: impl Iterator<Item = &'a Array>,
) -> Vec<(Tensor<'g>, Vec<f32>)> {
    arrays.map(|array| (graph.input(array.shape, Layout::Planes), array.singles())).collect()
}

pub fn outputs(tensors: &[Tensor]) -> Vec<Id> {
    tensors.iter().map(|tensor| tensor.output(Layout::Planes)).collect()
}
