//! Finding the kernels' shapes that suit a GPU, by timing a network's layers and a blur in each.

use std::collections::HashMap;
use std::ops::ControlFlow;

use web_time::Instant;

use super::{Compiled, Plan, Program, Storage, Target, probes};
use crate::gpu::{Gpu, Tuning};
use crate::graph::{Graph, Layout, Shape, Tensor};
use crate::{Error, Precision, Result};

/// Each time is the least of this many runs. The first also warms the caches.
const RUNS: usize = 4;

type Work = for<'g> fn(Tensor<'g>, u32) -> Tensor<'g>;

/// A shape that fails, or that changes a result, is passed over.
pub async fn fastest(gpu: &Gpu) -> Result<Tuning> {
    let own = gpu.target(Precision::Auto);
    // A small image is bound by latency, so it needs a longer chain to be timed at all.
    let sizes: &[_] = if own.cpu { &[(64, 1)] } else { &[(256, 16), (1024, 4)] };
    let works: [Work; 2] = [probes::layers, probes::blur];
    let mut jobs =
        Vec::from_iter(sizes.iter().flat_map(|&(side, count)| works.map(|work| Job::new(work, side, count))));
    let time = async |turned: Option<(&str, u32)>, tuning| {
        // In the geometric mean, a small job counts as much as a large one.
        let mut product = 1.0;
        for job in &mut jobs {
            product *= match job.seconds(&gpu.tuned(tuning)).await {
                Err(Error::Driver(_)) if turned.is_some() => f64::INFINITY,
                seconds => seconds?,
            };
        }
        Ok(product.powf(1.0 / jobs.len() as f64))
    };
    own.tuning.fastest(Tuning::KNOBS.iter(), time).await
}

struct Job {
    work: Work,
    side: u32,
    count: u32,
    /// The result of the first shapes that were timed.
    expected: Option<Vec<f32>>,
    /// By the program's fingerprint, since most knobs leave a job as it is.
    times: HashMap<u64, f64>,
}

impl Job {
    fn new(work: Work, side: u32, count: u32) -> Self {
        Self { work, side, count, expected: None, times: HashMap::new() }
    }

    /// Its outputs are the result, and one number that is quick to read.
    fn compile(&self, target: Target) -> (Program, [Storage; 2]) {
        let graph = Graph::default();
        let rows = probes::scattered(&graph, Shape::new(1, 3, self.side, 1), 1.0);
        let columns = probes::scattered(&graph, Shape::new(1, 1, 1, self.side), 1.0);
        let result = (self.work)((rows * columns).settle(), self.count);
        let outputs = [result, result.mean()].map(|output| output.output(Layout::Planes));
        let Compiled { program, storage } = target.compile(&graph);
        (program, outputs.map(|id| storage[&id]))
    }

    async fn seconds(&mut self, gpu: &Gpu) -> Result<f64> {
        let target = Target::Gpu(gpu.target(Precision::Auto)).with_fixed_sizes();
        let (program, [result, mean]) = self.compile(target);
        let Program::Gpu(launches) = &program else { unreachable!("the target is a GPU") };
        let fingerprint = launches.fingerprint();
        if let Some(&seconds) = self.times.get(&fingerprint) {
            return Ok(seconds);
        }
        let plan = Plan::new(&gpu.clone().into(), &program).await?;
        let mut least = f64::INFINITY;
        for _ in 0..RUNS {
            let start = Instant::now();
            plan.run(&mut |_| ControlFlow::Continue(())).await?;
            plan.read(&[mean], |_| ()).await?;
            least = least.min(start.elapsed().as_secs_f64());
        }
        let result = plan.read(&[result], <[f32]>::to_vec).await?;
        let expected = self.expected.get_or_insert_with(|| result.clone());
        let seconds = if probes::agree(&result, expected, target.tier()) { least } else { f64::INFINITY };
        self.times.insert(fingerprint, seconds);
        Ok(seconds)
    }
}
