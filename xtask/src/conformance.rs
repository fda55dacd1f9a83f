//! The same picture on every back end that this machine has.

use std::process::Command;

use crate::{Outcome, cargo, root, run as execute, target, unsmear, web, wine};

/// Without this one, a run could pass having checked nothing.
const OWN_BACKEND: &str = cfg_select! {
    target_os = "macos" => "metal",
    windows => "dx12",
    _ => "vulkan",
};

pub fn run(drivers: &[String]) -> Outcome {
    execute(cargo().args(["build", "--locked", "--release"]))?;
    let mut outcomes =
        Vec::from_iter(["vulkan", "metal", "dx12", "gl"].map(|backend| (backend, native(backend))));
    for file in drivers {
        outcomes.push((file, execute(adapters("vulkan").arg("--check").env("VK_DRIVER_FILES", file))));
    }
    outcomes.extend([("chromium", in_chromium()), ("wine", under_wine(drivers.last()))]);
    let failures = Vec::from_iter(
        outcomes.into_iter().filter_map(|(name, outcome)| Some(format!("{name}: {}", outcome.err()?))),
    );
    if failures.is_empty() { Ok(()) } else { Err(failures.join("\n")) }
}

fn adapters(backend: &str) -> Command {
    let mut command = unsmear("release");
    command.arg("adapters").env("WGPU_BACKEND", backend);
    command
}

fn native(backend: &str) -> Outcome {
    let listing = adapters(backend).arg("--json").output().map_err(|error| error.to_string())?;
    if !String::from_utf8_lossy(&listing.stdout).contains(&format!(r#""backend":"{backend}""#)) {
        if backend == OWN_BACKEND {
            return Err("this system's own back end has no adapter; install a driver".into());
        }
        println!("{backend}: no adapter");
        return Ok(());
    }
    execute(adapters(backend).arg("--check"))
}

fn in_chromium() -> Outcome {
    if std::env::var_os("CHROMIUM").is_none() && !is_installed("chromium") {
        println!("webgpu: needs chromium");
        return Ok(());
    }
    // This test leaves every shader in the folder.
    execute(cargo().args(["test", "--locked", "--quiet", "--test", "engine", "kernels_translate"]))?;
    web::build(true)?;
    execute(
        Command::new("node").arg(root().join("web/tests/conformance.js")).arg(target().join("tmp/shaders")),
    )
}

fn under_wine(driver: Option<&String>) -> Outcome {
    if !is_installed("wine") || !is_installed(wine::COMPILER) || std::env::var_os("DISPLAY").is_none() {
        println!("dx12 under Wine: needs wine, mingw-w64 and a display, as from xvfb-run");
        return Ok(());
    }
    execute(wine::unsmear(driver.map(AsRef::as_ref))?.args(["adapters", "--check"]))
}

fn is_installed(program: &str) -> bool {
    succeeds(Command::new(program).arg("--version"))
}

fn succeeds(command: &mut Command) -> bool {
    command.output().is_ok_and(|output| output.status.success())
}
