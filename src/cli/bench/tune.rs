//! Choosing the kernels' shapes by timing them, one knob after another.

use unsmear::gpu::{Gpu, Tuning};

use super::measure::measure;
use super::{Args, Job};
use crate::cli::{Outcome, print, print_json};

/// A smaller gain may be chance.
const LEAST_GAIN: f64 = 1.03;

/// Prints the milliseconds of each job under each choice, and then the best tuning.
pub fn run(gpu: &Gpu, args: &Args, jobs: &[Job]) -> Outcome {
    let time = |label: &str, tuning: Tuning| -> unsmear::Result<f64> {
        let rows = jobs.iter().map(|&(method, size)| measure(&gpu.tuned(tuning).into(), args, method, size));
        let times: Vec<f64> = rows.map(|row| Ok(row?.milliseconds)).collect::<unsmear::Result<_>>()?;
        print(format_args!("{label:<22}{}", String::from_iter(times.iter().map(|ms| format!("{ms:>10.2}")))));
        // In the geometric mean, a small job counts as much as a large one.
        Ok((times.iter().map(|ms| ms.ln()).sum::<f64>() / times.len() as f64).exp())
    };
    let mut best = gpu.target(args.precision).tuning;
    let mut least = time("as built", best)?;
    let is_asked = |name: &str| args.tune.iter().flatten().all(|part| name.contains(part));
    for knob in Tuning::KNOBS.iter().filter(|knob| is_asked(knob.name)) {
        for (choice, tuning) in knob.alternatives(best) {
            let mean = time(&format!("{} {choice}", knob.name), tuning)?;
            if mean * LEAST_GAIN < least {
                (best, least) = (tuning, mean);
            }
        }
    }
    print_json(&best);
    Ok(())
}
