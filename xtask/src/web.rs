//! Building the page and the JavaScript package, in `web/dist`.

use std::path::PathBuf;
use std::process::Command;

use crate::{Outcome, cargo, copy, root, run, target};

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
    run(wasm_cargo("build")?.args(["--profile", profile]))?;
    let wasm = target().join("wasm").join(TRIPLE).join(folder).join("unsmear_web.wasm");
    run(cargo()
        .args(["run", "--locked", "--package", "unsmear-bindgen", "--"])
        .arg(wasm)
        .arg("web/dist/wasm"))?;
    if !root().join("web/node_modules").is_dir() {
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
    run(wasm_cargo("clippy")?.args(["--", "-D", "warnings"]))?;
    npm(&["run", "lint"])?;
    npm(&["test"])
}

pub fn npm(arguments: &[&str]) -> Outcome {
    let mut command = Command::new(if cfg!(windows) { "npm.cmd" } else { "npm" });
    command.args(arguments).current_dir(root().join("web"));
    run(&mut command).map_err(|error| format!("{error}; see above, and check that Node.js is 26 or later"))
}

/// `UNSMEAR_WASM_TOOLCHAIN` names a folder with a cargo that has the target, which may be an older one.
/// Otherwise rustup adds the target.
fn wasm_cargo(action: &str) -> Outcome<Command> {
    let mut command = match std::env::var_os("UNSMEAR_WASM_TOOLCHAIN").map(PathBuf::from) {
        Some(folder) => {
            let (mut command, path) =
                (Command::new(folder.join("cargo")), std::env::var_os("PATH").unwrap_or_default());
            let path = std::env::join_paths([folder].into_iter().chain(std::env::split_paths(&path)));
            command.env("PATH", path.map_err(|error| error.to_string())?).current_dir(root());
            command.args([action, "--ignore-rust-version"]);
            command
        }
        None => {
            run(Command::new("rustup").args(["target", "add", TRIPLE])).map_err(|error| {
                format!(
                    "{error}; set UNSMEAR_WASM_TOOLCHAIN to the folder of a cargo that can build for {TRIPLE}"
                )
            })?;
            let mut command = cargo();
            command.arg(action);
            command
        }
    };
    command
        .args(["--locked", "--package", "unsmear-web", "--target", TRIPLE, "--target-dir"])
        .arg(target().join("wasm"));
    Ok(command)
}
