//! Running a graph between guard values.

use std::sync::LazyLock;

use pollster::block_on;
use unsmear::gpu::{Plan, Program, Storage, Target, Tuning};
use unsmear::graph::{Graph, Id, Layout, Tensor};
use unsmear::{Context, Precision, Tier, wgpu};

use crate::plain::Array;

pub static GPU: LazyLock<Context> =
    LazyLock::new(|| block_on(Context::new()).unwrap_or_else(|error| panic!("{error}")));

/// The adapter's own kernels, those that any GPU gets under WebGPU's default limits, and each
/// fast tier that the adapter offers. However small a test is, they take the tiles of a large image.
pub fn targets() -> Vec<(String, Target)> {
    let tuning = Tuning { least_workgroups: 0, ..Target::portable().tuning };
    let (own, portable) = (GPU.target(Precision::F32), Target { tuning, ..Target::portable() });
    let mut targets = vec![("own f32".to_owned(), own), ("portable f32".to_owned(), portable)];
    for (tier, lacking) in
        [(Tier::F16, "f16 in shaders"), (Tier::CooperativeMatrix, "square f16 cooperative matrices")]
    {
        match own.tiers().contains(&tier) {
            true => targets.push((tier.to_string(), Target { tier, cpu: false, tuning, ..own })),
            false => eprintln!("skipped the {tier} tier: this adapter lacks {lacking}"),
        }
    }
    targets
}

/// Those targets with every other choice of each knob whose name has one of these parts.
pub fn retuned_targets(parts: &[&str]) -> Vec<(String, Target)> {
    let mut retuned = Vec::new();
    for (name, target) in targets() {
        for knob in Tuning::KNOBS.iter().filter(|knob| parts.iter().any(|part| knob.name.contains(part))) {
            for (choice, tuning) in knob.alternatives(target.tuning) {
                retuned.push((format!("{name}, {} {choice}", knob.name), Target { tuning, ..target }));
            }
        }
    }
    retuned
}

/// Runs a graph, checks that nothing was written outside any array, and returns the results.
/// Unwritten memory is NaN, so reading outside an array shows in them.
pub fn run(graph: &Graph, target: Target, inputs: &[(Tensor, Vec<f32>)], results: &[Id]) -> Vec<Vec<f32>> {
    let compiled = unsmear::ops::compile(graph, target, Program::guarded());
    let plan = block_on(Plan::new(&GPU, &compiled.program)).unwrap_or_else(|error| panic!("{error}"));
    let inputs = Vec::from_iter(
        inputs.iter().map(|(tensor, values)| (compiled.storage[&tensor.id()], values.as_slice())),
    );
    block_on(plan.write(&inputs)).unwrap();
    block_on(plan.run(&mut |_| std::ops::ControlFlow::Continue(()))).unwrap();
    assert_guards_hold(&plan, compiled.storage.values().copied());
    results.iter().map(|id| block_on(plan.read(&[compiled.storage[id]], <[f32]>::to_vec)).unwrap()).collect()
}

fn assert_guards_hold(plan: &Plan, arrays: impl Iterator<Item = Storage>) {
    const GUARD: u64 = 256;
    let guards = arrays.flat_map(|storage| {
        let (buffer, start) = plan.locate(storage);
        [((buffer, start - GUARD), GUARD), ((buffer, start + storage.bytes()), GUARD)]
    });
    let guards = Vec::from_iter(guards);
    let staging = GPU.device().create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: GUARD * guards.len() as u64,
        usage: wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST,
        mapped_at_creation: false,
    });
    let intact = |words: &[f32]| words.iter().all(|word| word.to_bits() == Plan::POISON);
    assert!(
        block_on(block_on(plan.start_copy(&staging, &guards)).unwrap().finish(intact)).unwrap(),
        "a kernel wrote outside its array"
    );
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
