//! Choosing the kernels' shapes by timing them, one knob after another.

use pollster::block_on;
use unsmear::gpu::{Gpu, Tuning};

use super::measure::measure;
use super::{Args, Job};
use crate::cli::{Outcome, print, print_json};

/// Prints the milliseconds of each job under each choice, and then the best tuning.
pub fn run(gpu: &Gpu, args: &Args, jobs: &[Job]) -> Outcome {
    let time = async |turned: Option<(&str, u32)>, tuning: Tuning| {
        let label = turned.map_or("as it is".into(), |(knob, choice)| format!("{knob} {choice}"));
        let rows = jobs.iter().map(|&(method, size)| measure(&gpu.tuned(tuning).into(), args, method, size));
        let times: Vec<f64> = rows.map(|row| Ok(row?.milliseconds)).collect::<unsmear::Result<_>>()?;
        print(format_args!("{label:<22}{}", String::from_iter(times.iter().map(|ms| format!("{ms:>10.2}")))));
        // In the geometric mean, a small job counts as much as a large one.
        Ok((times.iter().map(|ms| ms.ln()).sum::<f64>() / times.len() as f64).exp())
    };
    let is_asked = |name: &str| args.tune.iter().flatten().all(|part| name.contains(part));
    let knobs = Tuning::KNOBS.iter().filter(|knob| is_asked(knob.name));
    print_json(&block_on(gpu.target(args.precision).tuning.fastest(knobs, time))?);
    Ok(())
}
