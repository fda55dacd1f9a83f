//! `unsmear adapters`

use pollster::block_on;
use serde::Serialize;
use unsmear::{Check, Context, Error, Precision, Tier};

use super::{Failure, Outcome, print, print_json, tell};

#[derive(clap::Args)]
pub struct Args {
    /// Test that each gives the right picture with every method, and trains as it should.
    #[arg(long)]
    check: bool,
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

pub fn run(args: Args) -> Outcome {
    let adapters = block_on(unsmear::adapters());
    if adapters.is_empty() {
        return Err(Error::NoAdapter.into());
    }
    if let Some(path) = &args.record {
        return Ok(unsmear::io::write_atomically(
            path,
            &block_on(unsmear::record_checks(&block_on(Context::open(&adapters[0]))?))?,
        )?);
    }
    let mut failures = 0;
    for (index, adapter) in adapters.iter().enumerate() {
        let info = adapter.get_info();
        let context = match block_on(Context::open(adapter)) {
            Ok(context) => context,
            Err(error) => {
                tell(format_args!("note: {} cannot be opened: {error}", info.name));
                continue;
            }
        };
        let (target, checks) = (
            context.target(Precision::Auto),
            if args.check { block_on(unsmear::check(&context)) } else { Vec::new() },
        );
        failures += checks.iter().filter(|check| !check.passed).count();
        let record = Record {
            name: info.name,
            backend: info.backend.to_string(),
            kind: format!("{:?}", info.device_type),
            driver: format!("{} {}", info.driver, info.driver_info).trim().to_owned(),
            tiers: target.tiers(),
            tier: target.tier,
            default: index == 0,
            checks,
        };
        if args.json {
            print_json(&record);
        } else {
            let Record { name, backend, kind, driver, tiers, tier, default, checks } = record;
            let tiers = Vec::from_iter(tiers.iter().map(Tier::to_string)).join(", ");
            let mark = if default { " [default]" } else { "" };
            print(format_args!(
                "{name} ({backend}){mark}\n  {kind}, {driver}\n  convolution: {tier}, of {tiers}"
            ));
            checks.iter().for_each(|check| print(format_args!("  {check}")));
        }
    }
    match failures {
        0 => Ok(()),
        _ => Err(Failure::Work(format!(
            "{failures} checks failed; update the driver, or choose another adapter or precision"
        ))),
    }
}
