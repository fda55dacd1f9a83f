//! A small job that a GPU must get right before it is trusted with a picture. No test of ours can have
//! met every driver.

use std::ops::ControlFlow;

use super::{Compiled, Context, Plan, probes};
use crate::graph::{Graph, Layout, Shape, Tensor};
use crate::{Precision, Result, Tier};

const SIZE: [u32; 2] = [24, 80];

/// What is wrong with each tier that does not give the CPU's result.
pub async fn faults(context: &Context, tiers: Vec<Tier>) -> Vec<(Tier, String)> {
    let expected = run(&Context::cpu(), Precision::F32).await.expect("the CPU has room for it");
    let mut faults = Vec::new();
    for tier in tiers {
        match run(context, tier.into()).await {
            Ok(result) if probes::agree(&result, &expected, tier) => {}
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

/// Each kind of layer, a blur, a sum and a median.
fn record(graph: &Graph) -> Tensor<'_> {
    let image = probes::scattered(graph, Shape::new(1, 3, SIZE[0], SIZE[1]), 1.0);
    let blurred = probes::blur(probes::layers(image, 1), 1);
    blurred / blurred.square().mean().sqrt() + blurred.abs().median()
}
