//! A small job that a GPU must get right before it is trusted with a picture. No test of ours can have
//! met every driver.

use std::ops::ControlFlow;

use super::{Compiled, Context, Plan};
use crate::graph::{Convolution, Graph, Layout, Shape, Spectrum, Tensor};
use crate::{Precision, Result, Tier};

const SIZE: [u32; 2] = [24, 80];

/// What is wrong with each tier that does not give the CPU's result.
pub async fn faults(context: &Context, tiers: Vec<Tier>) -> Vec<(Tier, String)> {
    let expected = run(&Context::cpu(), Precision::F32).await.expect("the CPU has room for it");
    let mut faults = Vec::new();
    for tier in tiers {
        // Beside the result's size, these are far above rounding and far below any real fault.
        let (precision, tolerance) = match tier {
            Tier::F32 => (Precision::F32, 1e-3),
            Tier::F16 => (Precision::F16, 3e-2),
            Tier::CooperativeMatrix => (Precision::CooperativeMatrix, 3e-2),
        };
        let largest = expected.iter().fold(0.0, |most: f32, value| most.max(value.abs()));
        let is_close = |(a, b): (&f32, &f32)| (a - b).abs() <= tolerance * largest;
        match run(context, precision).await {
            Ok(result) if result.iter().zip(&expected).all(is_close) => {}
            Ok(_) => faults.push((tier, "gives a wrong result".into())),
            Err(error) => {
                log::debug!("the trial of {tier}: {error}");
                faults.push((tier, "does not run".into()));
            }
        }
    }
    faults
}

async fn run(context: &Context, precision: Precision) -> Result<Vec<f32>> {
    let (program, result) = {
        let graph = Graph::default();
        let result = record(&graph).output(Layout::Planes);
        let Compiled { program, storage } = context.target(precision).compile(&graph);
        (program, storage[&result])
    };
    let plan = Plan::new(context, &program).await?;
    plan.run(&mut |_| ControlFlow::Continue(())).await?;
    plan.read(&[result], <[f32]>::to_vec).await
}

/// Each kind of layer at the networks' widths, a blur, a sum and a median.
fn record(graph: &Graph) -> Tensor<'_> {
    let scattered = |shape: Shape, size: f32| {
        let value =
            |index: u32| (index.wrapping_mul(index).wrapping_mul(2_654_435_761) >> 16) as f32 / 32768.0 - 1.0;
        graph.constant(shape, (1..=shape.len() as u32).map(|index| size * value(index)).collect())
    };
    let filters = |outputs: u32, inputs: u32, side: u32| {
        scattered(Shape::new(outputs, inputs, side, side), 2.0 / side as f32 / (inputs as f32).sqrt())
    };
    let image = scattered(Shape::new(1, 3, SIZE[0], SIZE[1]), 1.0);
    let half = Convolution::PLAIN.apply(filters(48, 12, 3), &[graph.pack(&[image], 2)]).relu();
    let quarter = Convolution::STRIDED.apply(filters(96, 48, 2), &[half]);
    let quarter = Convolution::PLAIN.apply(filters(96, 96, 3), &[quarter]).relu() + quarter;
    let half = Convolution::TRANSPOSED.apply(filters(96, 48, 2), &[quarter]) + half;
    let planes = Convolution::PLAIN.apply(filters(12, 48, 3), &[half]).unpack(0..3, 2);
    let blurred = Spectrum::of(scattered(Shape::new(1, 1, 3, 3), 0.5), SIZE).apply(planes.settle());
    blurred / blurred.square().mean().sqrt() + blurred.abs().median()
}
