//! Each network against the PyTorch oracle's f64 results; tests/reference/golden.py writes them.

use safetensors::SafeTensors;
use unsmear::graph::{Graph, Layout, Shape, Tensor};
use unsmear::methods::{Observation, Parameters, irestnet, nbdn, unified};
use unsmear::{Method, Tier, Weights};

use crate::harness;

fn psnr(a: &[f32], b: &[f32]) -> f64 {
    assert_eq!(a.len(), b.len());
    let squares = a.iter().zip(b).map(|(a, b)| f64::from(a - b).powi(2));
    -10.0 * (squares.sum::<f64>() / a.len() as f64).log10()
}

fn check(method: Method, record: for<'g> fn(&Observation<'g>, &Parameters<'g>) -> Vec<Tensor<'g>>) {
    let bytes =
        std::fs::read(format!("{}/tests/golden/{method}.safetensors", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let file = SafeTensors::deserialize(&bytes).unwrap();
    let values = |name: &str| bytemuck::pod_collect_to_vec::<u8, f32>(file.tensor(name).unwrap().data());

    let graph = Graph::default();
    let mut inputs = Vec::new();
    let mut input = |name: &str, convert: fn(f32) -> f32| {
        let axes: [usize; 4] = file.tensor(name).unwrap().shape().try_into().unwrap();
        let [batch, channels, height, width] = axes.map(|len| len as u32);
        let tensor = graph.input(Shape::new(batch, channels, height, width), Layout::Planes);
        inputs.push((tensor, values(name).into_iter().map(convert).collect()));
        tensor
    };
    let [y, seen, psf, shot, read, rough] =
        ["y", "seen", "psf", "shot", "read", "inexact"].map(|name| input(name, |v| v));
    let (inverse_white, strength) = (input("white", f32::recip), graph.full(Shape::SCALAR, 1.0));
    let obs = Observation { y, seen, psf, shot, read, inverse_white, rough, strength, moments: None };
    let stages =
        harness::outputs(&record(&obs, &Parameters::new(&graph, Weights::built_in(method).unwrap())));

    for (name, target) in harness::targets() {
        let least = if target.tier == Tier::F32 { 70.0 } else { 50.0 };
        let mut results = harness::run(&graph, target, &inputs, &stages);
        let (result, expected) = (results.pop().unwrap(), values("result"));
        let len = result.len() / 2;
        let images = result.chunks(len).zip(expected.chunks(len)).map(|(ours, exact)| psnr(ours, exact));
        let stages =
            results.iter().enumerate().map(|(i, stage)| psnr(&stage[..len], &values(&format!("stage.{i}"))));
        let agreements = Vec::from_iter(stages.chain(images));
        eprintln!("{method}, {name}: stages and then both results agree to {agreements:.0?} dB");
        assert!(agreements.iter().all(|&db| db >= least), "{method}, {name}: {agreements:.0?} dB");
    }
}

#[test]
fn unified_matches_the_oracle() {
    check(Method::Unified, unified::record);
}

#[test]
fn irestnet_matches_the_oracle() {
    check(Method::Irestnet, irestnet::record);
}

#[test]
fn nbdn_matches_the_oracle() {
    check(Method::Nbdn, nbdn::record);
}
