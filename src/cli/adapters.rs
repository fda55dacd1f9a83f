//! `unsmear adapters`

use pollster::block_on;
use serde::Serialize;
use unsmear::{Context, Error, Precision, Tier};

use super::{Outcome, print, print_json, tell};

#[derive(clap::Args)]
pub struct Args {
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
}

pub fn run(args: Args) -> Outcome {
    let adapters = block_on(unsmear::adapters());
    if adapters.is_empty() {
        return Err(Error::NoAdapter.into());
    }
    for (index, adapter) in adapters.iter().enumerate() {
        let info = adapter.get_info();
        let target = match block_on(Context::open(adapter)) {
            Ok(context) => context.target(Precision::Auto),
            Err(error) => {
                tell(format_args!("note: {} cannot be opened: {error}", info.name));
                continue;
            }
        };
        let record = Record {
            name: info.name,
            backend: info.backend.to_string(),
            kind: format!("{:?}", info.device_type),
            driver: format!("{} {}", info.driver, info.driver_info).trim().to_owned(),
            tiers: target.tiers(),
            tier: target.tier,
            default: index == 0,
        };
        if args.json {
            print_json(&record);
        } else {
            let Record { name, backend, kind, driver, tiers, tier, default } = record;
            let tiers = Vec::from_iter(tiers.iter().map(Tier::to_string)).join(", ");
            let mark = if default { " [default]" } else { "" };
            print(format_args!(
                "{name} ({backend}){mark}\n  {kind}, {driver}\n  convolution: {tier}, of {tiers}"
            ));
        }
    }
    Ok(())
}
