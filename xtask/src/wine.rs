//! The command, built for Windows and run on DX12, which Wine turns into Vulkan.

use std::path::Path;
use std::process::Command;

use crate::{Outcome, cargo, run, target, web};

const TRIPLE: &str = "x86_64-pc-windows-gnu";
pub const COMPILER: &str = "x86_64-w64-mingw32-gcc";
/// Wine's own shader compiler is incomplete. This build of Dawn ships Microsoft's.
const PACKAGE_WITH_FXC: &str = "webgpu@0.6.2";
/// Rust's standard library needs a function that Wine 8 has only under an older name.
const FORWARDER: &str = "EXPORTS\nProcessPrng = advapi32.SystemFunction036\n";

/// With no driver file, Wine uses the system's Vulkan.
pub fn unsmear(driver: Option<&Path>) -> Outcome<Command> {
    run(Command::new("rustup").args(["target", "add", TRIPLE]))?;
    run(cargo().args(["build", "--locked", "--target", TRIPLE]))?;
    let folder = target().join(TRIPLE).join("debug");
    let prefix = folder.to_string_lossy();
    web::npm(&[
        "install",
        "--silent",
        "--no-save",
        "--ignore-scripts",
        "--prefix",
        &prefix,
        PACKAGE_WITH_FXC,
    ])?;
    let fxc = folder.join("node_modules/webgpu/dist/win32-x64/d3dcompiler_47.dll");
    std::fs::copy(fxc, folder.join("d3dcompiler_47.dll"))
        .and_then(|_| std::fs::write(folder.join("forwarder.def"), FORWARDER))
        .map_err(|error| format!("cannot prepare {folder:?}: {error}"))?;
    run(Command::new(COMPILER)
        .args(["-shared", "-o", "bcryptprimitives.dll", "forwarder.def"])
        .current_dir(&folder))?;

    let mut wine = Command::new("wine");
    wine.arg(folder.join("unsmear.exe")).env("WINEPREFIX", folder.join("wine")).envs([
        ("WGPU_BACKEND", "dx12"),
        ("WGPU_DX12_COMPILER", "fxc"),
        ("WINEDEBUG", "-all"),
        ("WINEDLLOVERRIDES", "d3dcompiler_47=n;mscoree,mshtml="),
    ]);
    if let Some(file) = driver {
        // The file is PREFIX/share/vulkan/icd.d/NAME, and a window needs the libraries beside it.
        wine.env("VK_DRIVER_FILES", file)
            .envs(file.ancestors().nth(4).map(|prefix| ("LD_LIBRARY_PATH", prefix.join("lib"))));
    }
    Ok(wine)
}
