//! Building the page and the JavaScript package, in `web/dist`.

use std::process::Command;

use crate::{Outcome, cargo, copy, root, run, target, unsmear};

const TRIPLE: &str = "wasm32-unknown-unknown";
const STATIC_FILES: [&str; 4] = [
    "web/page/index.html",
    "web/page/style.css",
    "assets/samples/shaken.jpg",
    "assets/samples/defocused.jpg",
];

/// The tests use the `dev` profile, which builds much sooner.
pub fn build(is_release: bool) -> Outcome {
    let (profile, folder) = if is_release { ("web", "web") } else { ("dev", "debug") };
    run(Command::new("rustup").args(["target", "add", TRIPLE]))?;
    run(wasm_cargo("build").args(["--profile", profile]))?;
    let wasm = target().join("wasm").join(TRIPLE).join(folder).join("unsmear_web.wasm");
    run(cargo()
        .args(["run", "--locked", "--package", "unsmear-bindgen", "--"])
        .arg(wasm)
        .arg("web/dist/wasm"))?;
    if are_packages_stale() {
        npm(&["ci", "--no-audit", "--no-fund"])?;
    }
    for file in STATIC_FILES.map(|file| root().join(file)) {
        copy(&file, &root().join("web/dist").join(file.file_name().unwrap_or_default()))?;
    }
    npm(&["run", "build"])
}

/// It compares with the command, so `cargo xtask test` comes first.
pub fn test() -> Outcome {
    build(false)?;
    run(wasm_cargo("clippy").args(["--", "-D", "warnings"]))?;
    npm(&["run", "lint"])?;
    npm(&["test"])
}

/// npm keeps a list of what it installed, which a newer lock file outdates.
fn are_packages_stale() -> bool {
    let modified = |file: &str| root().join(file).metadata().and_then(|data| data.modified()).ok();
    modified("web/node_modules/.package-lock.json") < modified("web/package-lock.json")
}

pub fn npm(arguments: &[&str]) -> Outcome {
    let mut command = Command::new(if cfg!(windows) { "npm.cmd" } else { "npm" });
    command.args(arguments).current_dir(root().join("web"));
    // The tests must find the command wherever Cargo builds.
    command.env("UNSMEAR", unsmear("debug").get_program());
    run(&mut command).map_err(|error| format!("{error}; see above, and check that Node.js is 26 or later"))
}

fn wasm_cargo(action: &str) -> Command {
    let mut command = cargo();
    command.args([action, "--locked", "--package", "unsmear-web", "--target", TRIPLE]);
    // In a folder of its own, it need not wait for a native build.
    command.arg("--target-dir").arg(target().join("wasm"));
    command
}
