//! Running a graph between guard values.

use std::sync::LazyLock;

use pollster::block_on;
use unsmear::gpu::{Plan, Program, Storage, Target};
use unsmear::graph::{Graph, Id, Layout, Tensor};
use unsmear::{Context, Precision, Tier, wgpu};

use crate::plain::Array;

pub static GPU: LazyLock<Context> =
    LazyLock::new(|| block_on(Context::new()).unwrap_or_else(|error| panic!("{error}")));

/// The adapter's own kernels, those that any GPU gets under WebGPU's default limits, and each
/// fast tier that the adapter offers.
pub fn targets() -> Vec<(String, Target)> {
    let own = GPU.target(Precision::F32);
    let mut targets = vec![("own f32".to_owned(), own), ("portable f32".to_owned(), Target::portable())];
    for (tier, lacking) in
        [(Tier::F16, "f16 in shaders"), (Tier::CooperativeMatrix, "square f16 cooperative matrices")]
    {
        match own.tiers().contains(&tier) {
            true => targets.push((tier.to_string(), Target { tier, cpu: false, ..own })),
            false => eprintln!("skipped the {tier} tier: this adapter lacks {lacking}"),
        }
    }
    targets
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
