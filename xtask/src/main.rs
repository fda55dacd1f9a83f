//! The project's chores.

mod capi;
mod conformance;
mod demo;
mod gegl;
mod pictures;
mod report;
mod train;
mod web;
mod wine;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::LazyLock;

type Outcome<T = ()> = Result<T, String>;

const USAGE: &str = "\
usage: cargo xtask demo                       blur a sample photo, restore it, and show both
       cargo xtask test [ARGS...]             run the tests; ARGS go to `cargo test`
       cargo xtask web [build | test]         build the page and serve it; or only build; or lint and test
       cargo xtask capi install FOLDER        install the C library there, with its header and pkg-config file
       cargo xtask capi header                write that header anew
       cargo xtask gegl install [FOLDER]      install the operation for GEGL and GIMP
       cargo xtask (capi | gegl) test [ARGS]  build and test either; ARGS choose the packages for `cargo build`
       cargo xtask conformance [ICD.json...]  check every back end, and Vulkan on these drivers too
       cargo xtask gpu-report [ADAPTER]       check, tune and time the GPU, and write a report
       cargo xtask train NET DAY NIGHT ...    train a network further by these flags of `unsmear train`, and adopt it
       cargo xtask adopt NET DAY NIGHT FILE   build these weights in, unless they score lower on those folders of photos";

fn main() -> ExitCode {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let outcome = match arguments.split_first().map(|(chore, rest)| (chore.as_str(), rest)) {
        Some(("adopt", [network, day, night, weights])) => {
            train::adopt(network, [day, night], Path::new(weights))
        }
        Some(("capi", [action])) if action == "header" => capi::header(),
        Some(("capi", [action, folder])) if action == "install" => capi::install(Path::new(folder)),
        Some(("capi", [action, packages @ ..])) if action == "test" => capi::test(packages),
        Some(("gegl", [action, folder @ ..])) if action == "install" && folder.len() < 2 => {
            gegl::install(folder.first().map(Path::new))
        }
        Some(("gegl", [action, packages @ ..])) if action == "test" => gegl::test(packages),
        Some(("conformance", drivers)) => conformance::run(drivers),
        Some(("demo", [])) => demo::run(),
        Some(("gpu-report", adapter)) if adapter.len() < 2 => report::run(adapter.first().map(AsRef::as_ref)),
        Some(("test", rest)) => test(rest),
        Some(("train", [network, day, night, flags @ ..])) => train::train(network, [day, night], flags),
        Some(("web", [])) => web::build(true).and_then(|()| web::npm(&["run", "serve"])),
        Some(("web", [action])) if action == "build" => web::build(true),
        Some(("web", [action])) if action == "test" => web::test(),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    outcome.inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn test(arguments: &[String]) -> Outcome {
    // Without `--show-output`, a test that skips WGSL or a tier could not say why.
    let separator = (!arguments.iter().any(|argument| argument == "--")).then_some("--");
    run(cargo().args(["test", "--locked"]).args(arguments).args(separator).arg("--show-output"))
}

/// Cargo is asked at run time, since checkouts that share a build folder also share this program.
fn root() -> &'static Path {
    static OWN_FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or(env!("CARGO_MANIFEST_DIR").into()).into()
    });
    OWN_FOLDER.parent().expect("xtask is inside the workspace")
}

fn cargo() -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(root());
    command
}

/// Cargo's build folder, which xtask itself is in.
fn target() -> PathBuf {
    std::env::current_exe().unwrap_or_default().ancestors().nth(2).unwrap_or(root()).to_owned()
}

fn unsmear(profile: &str) -> Command {
    let mut command = Command::new(target().join(profile).join("unsmear"));
    command.current_dir(root());
    command
}

fn run(command: &mut Command) -> Outcome {
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("{command:?} ended with {status}")),
        Err(error) => Err(format!("{command:?} could not start: {error}")),
    }
}

/// What a command prints. Its errors are shown only if it fails.
fn output(command: &mut Command) -> Outcome<String> {
    let output = command.output().map_err(|error| format!("{command:?} could not start: {error}"))?;
    if !output.status.success() {
        let errors = String::from_utf8_lossy(&output.stderr);
        return Err(format!("{command:?} ended with {}: {}", output.status, errors.trim()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn read(path: &Path) -> Outcome<Vec<u8>> {
    std::fs::read(path).map_err(|error| format!("cannot read {path:?}: {error}"))
}

/// Makes any missing folders. An old file is unlinked first, since a running program may have it mapped.
fn write(path: &Path, bytes: &[u8]) -> Outcome {
    let _ = std::fs::remove_file(path);
    let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    folder
        .and_then(|()| std::fs::write(path, bytes))
        .map_err(|error| format!("cannot write {path:?}: {error}"))
}

fn copy(from: &Path, to: &Path) -> Outcome {
    write(to, &read(from)?)
}
