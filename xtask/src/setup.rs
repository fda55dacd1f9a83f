//! Making sure that there is a GPU, or something to stand in for one.

use std::process::Command;

use crate::{Outcome, run, unsmear};

const PACKAGES: [&str; 2] = ["mesa-vulkan-drivers", "libvulkan1"];

/// The command must have been built.
pub fn find_adapter(profile: &str) -> Outcome {
    let listing =
        unsmear(profile).args(["adapters", "--json"]).output().map_err(|error| error.to_string())?;
    let adapters = String::from_utf8_lossy(&listing.stdout);
    // Many systems come with a software OpenGL, which the tests are not written for.
    let is_software_gl = |line: &str| line.contains(r#""backend":"gl""#) && line.contains(r#""kind":"Cpu""#);
    if !adapters.lines().all(is_software_gl) {
        return Ok(());
    }
    if !Command::new("apt-get").arg("--version").output().is_ok_and(|output| output.status.success()) {
        return Err("no GPU adapter was found; install your GPU's driver, or Mesa's lavapipe".into());
    }
    eprintln!(
        "No GPU adapter was found, so a software Vulkan driver is being installed: {}.",
        PACKAGES.join(" and ")
    );
    eprintln!("It gives the same pictures as a GPU, far more slowly.");
    // Stale lists from one broken source need not stop the install.
    let _ = run(apt_get().arg("update"));
    run(apt_get().args(["install", "--yes", "--no-install-recommends"]).args(PACKAGES))?;
    run(unsmear(profile).arg("adapters"))
}

fn apt_get() -> Command {
    let is_root =
        Command::new("id").arg("-u").output().is_ok_and(|output| output.stdout.trim_ascii() == b"0");
    let mut command = Command::new(if is_root { "env" } else { "sudo" });
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]);
    command
}
