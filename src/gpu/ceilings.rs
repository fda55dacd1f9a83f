//! The most that a device can do, which bounds the time of any kernel on it.

use super::{Element, Gpu, Kernel, Plan, Program, Target};
use crate::Result;
use crate::program::{KernelTime, Tier};

/// A probe's loop has this many sums, and adds to each this often.
const SUMS: u32 = 3;
const REPEATS: u32 = 16;
/// Each figure is the best of this many runs.
const RUNS: usize = 4;

/// As small probe kernels measure them.
#[derive(Clone, Copy, Debug)]
pub struct Ceilings {
    pub f32_flops_per_second: f64,
    /// Of convolution layers in the target's tier.
    pub tier_flops_per_second: f64,
    pub bytes_per_second: f64,
}

impl Ceilings {
    pub async fn measure(gpu: &Gpu, target: Target) -> Result<Self> {
        let (threads, rounds) = if target.cpu { (1 << 15, 64) } else { (1 << 20, 128) };
        let rate = async |tier, threads, rounds| {
            let plan = Plan::new(gpu, &probe(Target { tier, ..target }, threads, rounds)).await?;
            let mut best = 0f64;
            for _ in 0..RUNS {
                let KernelTime { seconds, flops, bytes_moved, .. } = plan.profile().await?.remove(0);
                best = best.max(if rounds == 0 { bytes_moved } else { flops } as f64 / seconds);
            }
            Result::<_>::Ok(best)
        };
        let f32_flops_per_second = rate(Tier::F32, threads, rounds).await?;
        Ok(Self {
            f32_flops_per_second,
            tier_flops_per_second: match target.tier {
                Tier::F32 => f32_flops_per_second,
                tier => rate(tier, threads, rounds).await?,
            },
            // More than any cache holds.
            bytes_per_second: rate(Tier::F32, 1 << 23, 0).await?,
        })
    }

    /// The seconds that these dispatches would take if only arithmetic, or only memory, held them back.
    pub fn bound(&self, time: &KernelTime) -> f64 {
        let is_layer = ["conv_", "filter_gradient_"].iter().any(|start| time.kernel.starts_with(start));
        let flops_per_second = if is_layer { self.tier_flops_per_second } else { self.f32_flops_per_second };
        f64::max(time.flops as f64 / flops_per_second, time.bytes_moved as f64 / self.bytes_per_second)
    }
}

/// One dispatch of so many threads, each of which goes so many rounds.
pub fn probe(target: Target, threads: u32, rounds: u32) -> Program {
    let mut program = Program::default();
    let [source, result] = [(); 2].map(|()| program.scratch(4 * u64::from(threads), false));

    let mut kernel = Kernel::new("ceiling");
    let side = target.side_in_use();
    let (group, products) = match side {
        Some(side) => (target.subgroup_size, side.pow(3) / target.subgroup_size),
        None => (256, 4),
    };
    if target.tier != Tier::F32 {
        kernel.enable("f16");
    }
    if side.is_some() {
        kernel.enable("wgpu_cooperative_matrix");
    }
    let groups = threads / group;
    kernel
        .constant("side", side.unwrap_or(0))
        .constant("quad", if target.tier == Tier::F32 { "vec4f" } else { "vec4h" })
        .constant("threads", group)
        .constant("sums", SUMS)
        .constant("repeats", REPEATS)
        .param("rounds", rounds)
        .read("source", source, Element::Vec4)
        .write("result", result, Element::Vec4)
        .flops(2 * u64::from(groups * group) * u64::from(rounds * REPEATS * SUMS * products))
        .dispatch(&mut program, [groups, 1, 1]);
    program
}
