//! `unsmear adapters`

use pollster::block_on;
use serde::Serialize;
use unsmear::engine::Choice;
use unsmear::{Check, Context, Precision, Tier};

use super::arguments::Adapter;
use super::{Failure, Outcome, print, print_json, tell};

#[derive(clap::Args)]
pub struct Args {
    /// Test that each gives the right picture with every method, and trains as it should.
    #[arg(long)]
    check: bool,
    /// Find the fastest shapes of the kernels on the default GPU, or on the one with this in its name,
    /// and keep them for later runs.
    #[arg(long, value_name = "NAME", conflicts_with = "check")]
    tune: Option<Option<String>>,
    /// Write the results that the test expects, from the default adapter.
    #[arg(long, hide = true, value_name = "FILE")]
    record: Option<std::path::PathBuf>,
    /// Print a line of JSON for each.
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Record {
    name: String,
    backend: String,
    kind: String,
    driver: String,
    tiers: Vec<Tier>,
    tier: Tier,
    default: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    checks: Vec<Check>,
}

impl Record {
    fn of(context: &Context, default: bool, checks: Vec<Check>) -> Self {
        let native = Self {
            name: context.name(),
            backend: "native".into(),
            kind: "Cpu".into(),
            driver: format!("{} threads", rayon::current_num_threads()),
            tiers: vec![Tier::F32],
            tier: context.tier(Precision::Auto),
            default,
            checks,
        };
        let Some(gpu) = context.gpu() else { return native };
        let info = gpu.device().adapter_info();
        Self {
            backend: info.backend.to_string(),
            kind: format!("{:?}", info.device_type),
            driver: format!("{} {}", info.driver, info.driver_info).trim().to_owned(),
            tiers: gpu.target(Precision::Auto).tiers(),
            ..native
        }
    }

    fn print(&self) {
        let Self { name, backend, kind, driver, tiers, tier, default, checks } = self;
        let tiers = Vec::from_iter(tiers.iter().map(Tier::to_string)).join(", ");
        let mark = if *default { " [default]" } else { "" };
        print(format_args!(
            "{name} ({backend}){mark}\n  {kind}, {driver}\n  convolution: {tier}, of {tiers}"
        ));
        checks.iter().for_each(|check| print(format_args!("  {check}")));
    }
}

fn open(choice: &Choice) -> Option<Context> {
    let opened = block_on(choice.open());
    opened.inspect_err(|error| tell(format_args!("note: {} cannot be opened: {error}", choice.label()))).ok()
}

fn tune(context: &Context, json: bool) -> Outcome {
    let tuned = block_on(context.tuned())?;
    let gpu = tuned.gpu().ok_or(Failure::Work("only a GPU can be tuned, and the CPU is in use".into()))?;
    match json {
        true => print_json(&gpu.target(Precision::Auto).tuning),
        false => print(format_args!("{} is tuned", tuned.name())),
    }
    Ok(())
}

pub fn run(args: Args) -> Outcome {
    if let Some(path) = &args.record {
        let results = block_on(unsmear::record_checks(&block_on(Context::new())?))?;
        return Ok(unsmear::io::write_atomically(path, &results)?);
    }
    if let Some(name) = args.tune {
        return tune(&Adapter { adapter: name }.open()?, args.json);
    }
    let mut failures = 0;
    for (index, context) in block_on(Choice::all()).iter().filter_map(open).enumerate() {
        let checks = if args.check { block_on(unsmear::check(&context)) } else { Vec::new() };
        failures += checks.iter().filter(|check| !check.passed).count();
        let record = Record::of(&context, index == 0, checks);
        if args.json { print_json(&record) } else { record.print() }
    }
    match failures {
        0 => Ok(()),
        _ => Err(Failure::Work(format!(
            "{failures} checks failed; update the driver, or choose another adapter or precision"
        ))),
    }
}
