//! The same picture on every back end that this machine has.

use crate::{Outcome, cargo, setup, unsmear};

pub fn run(drivers: &[String]) -> Outcome {
    crate::run(cargo().args(["build", "--locked", "--release"]))?;
    setup::find_adapter("release")?;
    let own = ["vulkan", "metal", "dx12", "gl"].map(|backend| (backend, None));
    let mut failed = Vec::new();
    for (backend, driver) in own.into_iter().chain(drivers.iter().map(|file| ("vulkan", Some(file)))) {
        let adapters = || {
            let mut command = unsmear("release");
            command
                .arg("adapters")
                .env("WGPU_BACKEND", backend)
                .envs(driver.map(|file| ("VK_DRIVER_FILES", file)));
            command
        };
        if !adapters().output().is_ok_and(|listing| listing.status.success()) && driver.is_none() {
            println!("{backend}: no adapter");
        } else if crate::run(adapters().arg("--check")).is_err() {
            failed.push(backend);
        }
    }
    if failed.is_empty() { Ok(()) } else { Err(format!("checks failed on {}", failed.join(", "))) }
}
