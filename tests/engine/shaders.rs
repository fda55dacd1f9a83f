//! Every method's kernels, checked with no device: they translate to each back end's language, fit
//! WebGPU's default limits, and stay within their dispatch counts.

use std::collections::HashSet;

use naga::back::{glsl, hlsl, msl, spv};
use naga::valid::{Capabilities, ValidationFlags, Validator};
use unsmear::gpu::{Program, Shader, Target, Tuning, probe};
use unsmear::graph::{Graph, Layout, Shape};
use unsmear::methods::{Controls, Iterations};
use unsmear::physics::Observation;
use unsmear::physics::tone::ToneCurve;
use unsmear::train::parts::step_program;
use unsmear::{Method, Tier, Weights, engine};

fn program(method: Method, side: u32, target: Target) -> Program {
    let graph = Graph::default();
    let input = |channels, side| graph.input(Shape::new(1, channels, side, side), Layout::Planes);
    let [shot, read, inverse_white, rough, strength, other] = [(); 6].map(|()| input(1, 1));
    let obs = Observation {
        mixture: None,
        slice_weight: None,
        y: input(3, side),
        seen: input(1, side),
        psf: input(1, 25),
        shot,
        read,
        inverse_white,
        rough,
        tone: Some(ToneCurve::new(other)),
        strength,
        moments: None,
    };
    let controls = Controls {
        weights: Weights::built_in(method),
        is_open: true,
        detail: other,
        noise_to_detail: other,
        lambda: None,
        asked: Iterations { wanted: other, most: 10 },
        has_iterations: true,
        lift: other,
        ceiling: other,
        sky: other,
        steepness: other,
    };
    let result = (method.algorithm().solve)(&obs, &controls).result;
    result.output(Layout::Planes);
    unsmear::program::compile(&graph, target, Program::default()).program
}

fn shaders(program: engine::Program) -> Program {
    let engine::Program::Gpu(program) = program else { panic!("a GPU's target gives a GPU's program") };
    program
}

/// Validates a shader against its target's limits, and writes it in each language that can say it.
fn translate(shader: &Shader, target: Target) {
    let source = shader.source();
    let module = naga::front::wgsl::parse_str(&source)
        .unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source)));
    let capabilities = if target.tier == Tier::F32 { Capabilities::empty() } else { Capabilities::all() };
    let info = Validator::new(ValidationFlags::all(), capabilities)
        .validate(&module)
        .unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source)));

    let in_space = |wanted: fn(naga::AddressSpace) -> bool| {
        module.global_variables.iter().filter(move |(_, global)| wanted(global.space))
    };
    let shared = in_space(|space| space == naga::AddressSpace::WorkGroup)
        .map(|(_, global)| module.types[global.ty].inner.size(module.to_ctx()));
    assert!(shared.sum::<u32>() <= target.workgroup_bytes, "{source}");
    assert!(
        in_space(|space| matches!(space, naga::AddressSpace::Storage { .. })).count()
            <= target.storage_bindings as usize,
        "{source}"
    );
    assert!(module.entry_points[0].workgroup_size.iter().product::<u32>() <= 256, "{source}");

    spv::write_vec(&module, &info, &spv::Options { lang_version: (1, 6), ..Default::default() }, None)
        .unwrap();
    if target.tier == Tier::CooperativeMatrix {
        return;
    }
    msl::write_string(
        &module,
        &info,
        &msl::Options { lang_version: (2, 3), ..Default::default() },
        &Default::default(),
    )
    .unwrap();
    let options = hlsl::Options { shader_model: hlsl::ShaderModel::V6_2, ..Default::default() };
    let mut hlsl = String::new();
    hlsl::Writer::new(&mut hlsl, &options, &Default::default()).write(&module, &info, None).unwrap();
    // naga defines a type's zero once for each of its aliases, which Microsoft's compilers refuse.
    let zeros =
        Vec::from_iter(hlsl.lines().filter(|line| line.contains(" ZeroValue") && line.ends_with("() {")));
    assert_eq!(
        HashSet::<_>::from_iter(&zeros).len(),
        zeros.len(),
        "write `Alias(0)`, not `Alias()`: {source}"
    );
    if target.tier == Tier::F32 {
        let options = glsl::Options { version: glsl::Version::Desktop(430), ..Default::default() };
        let entry = glsl::PipelineOptions {
            shader_stage: naga::ShaderStage::Compute,
            entry_point: "main".into(),
            multiview: None,
        };
        glsl::Writer::new(&mut String::new(), &module, &info, &options, &entry, Default::default())
            .unwrap()
            .write()
            .unwrap();
    }
}

#[test]
fn kernels_translate_and_fit_their_limits() {
    let portable = Target::portable();
    let tensor_cores = Target {
        tier: Tier::CooperativeMatrix,
        matrix_side: Some(16),
        subgroup_size: 32,
        workgroup_bytes: 48 << 10,
        ..portable
    };
    let mut seen = HashSet::new();
    // Between them they have each kind of FFT and of layer.
    let tuning = Tuning { winograd: 1, ..portable.tuning };
    let tuned_f16 = Target { tier: Tier::F16, has_fixed_sizes: true, tuning, ..portable };
    for target in [portable, tuned_f16, tensor_cores] {
        for method in Method::ALL {
            let training =
                method.is_network().then(|| shaders(step_program(method, engine::Target::Gpu(target))));
            for program in training.into_iter().chain([program(method, 2048, target), probe(target, 256, 1)])
            {
                let new = program.shaders().filter(|&shader| seen.insert(shader.clone()));
                new.for_each(|shader| translate(shader, target));
            }
        }
    }

    // A step of the finder's training has all of its kernels.
    let finder = shaders(step_program(Method::Finder, engine::Target::Gpu(portable)));
    finder
        .shaders()
        .filter(|&shader| seen.insert(shader.clone()))
        .for_each(|shader| translate(shader, portable));

    // `cargo xtask conformance` gives these to a browser's compiler.
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("shaders");
    let _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir_all(&folder).unwrap();
    for (index, shader) in seen.iter().enumerate() {
        std::fs::write(folder.join(format!("{}-{index}.wgsl", shader.name)), shader.source()).unwrap();
    }
}

#[test]
fn networks_stay_within_their_dispatch_counts() {
    for (method, most) in [(Method::Unified, 200), (Method::Irestnet, 300), (Method::Nbdn, 380)] {
        let dispatches = program(method, 256, Target::portable()).cost().dispatches;
        assert!(dispatches <= most, "{method} takes {dispatches} dispatches");
    }
}
