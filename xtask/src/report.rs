//! Everything that needs a real GPU, in one file that a user can send.

use std::fs::File;
use std::io::Write;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::{Outcome, cargo, output, root, run as execute, target, unsmear};

/// With these limits, the steps end within ten minutes on any machine.
const ALL_STEPS: Duration = Duration::from_secs(570);
const ONE_STEP: Duration = Duration::from_secs(90);
const METHODS: [&str; 6] = ["unified", "richardson-lucy", "nbdn", "irestnet", "tv", "wiener"];

/// With no `adapter`, it is of the default one.
pub fn run(adapter: Option<&str>) -> Outcome {
    execute(cargo().args(["build", "--locked", "--release"]))?;
    let path = target().join("gpu-report.md");
    let file = File::create(&path).map_err(|error| format!("cannot write {path:?}: {error}"))?;
    let mut report = Report { file, start: Instant::now() };
    let version = output(unsmear("release").arg("--version"))?;
    report.line(format_args!(
        "# {} on {}, {}",
        version.trim(),
        std::env::consts::OS,
        std::env::consts::ARCH
    ))?;

    let bench = || {
        let mut command = unsmear("release");
        command.arg("bench").args(adapter.iter().flat_map(|name| ["--adapter", name]));
        command
    };
    report.step("Checks", unsmear("release").args(["adapters", "--check"]))?;
    report.step("Tuning", unsmear("release").args(["adapters", "--json", "--tune"]).args(adapter))?;
    report.step("Methods", bench().arg("--profile"))?;
    report.step("Training", bench().args(["--train", "--repeats", "3"]))?;
    match ["python3", "python"].into_iter().find(has_peers) {
        Some(python) => METHODS.into_iter().try_for_each(|method| {
            report.step(&format!("{method} beside PyTorch"), &mut comparison(python, method))
        })?,
        None => report.line(format_args!(
            "\nPyTorch was not timed. For that, install tests/reference/requirements.txt."
        ))?,
    }
    println!("The report is in {path:?}.");
    Ok(())
}

fn has_peers(python: &&str) -> bool {
    output(
        Command::new(python).args(["-B", "-c", "import compare"]).current_dir(root().join("tests/reference")),
    )
    .is_ok()
}

fn comparison(python: &str, method: &str) -> Command {
    let mut command = Command::new(python);
    command.current_dir(root().join("tests/reference"));
    command.args(["-B", "-u", "compare.py", "--tables", "methods", "--methods", method]);
    command.arg("--unsmear").arg(unsmear("release").get_program());
    command
}

struct Report {
    file: File,
    start: Instant,
}

impl Report {
    fn line(&mut self, text: std::fmt::Arguments<'_>) -> Outcome {
        writeln!(self.file, "{text}").map_err(|error| format!("cannot write the report: {error}"))
    }

    /// A step that fails is part of the report, and the rest go on.
    fn step(&mut self, title: &str, command: &mut Command) -> Outcome {
        println!("{title}...");
        self.line(format_args!("\n## {title}\n\n```text"))?;
        let start = Instant::now();
        let deadline = (start + ONE_STEP).min(self.start + ALL_STEPS);
        let ending =
            self.capture(command, deadline).unwrap_or_else(|error| format!("Could not run ({error})"));
        self.line(format_args!("```\n\n{ending} after {} s.", start.elapsed().as_secs()))
    }

    /// Says how the command ended.
    fn capture(&self, command: &mut Command, deadline: Instant) -> std::io::Result<String> {
        let mut child = command.stdout(self.file.try_clone()?).stderr(self.file.try_clone()?).spawn()?;
        while Instant::now() < deadline {
            match child.try_wait()? {
                Some(status) if status.success() => return Ok("Done".into()),
                Some(status) => return Ok(format!("Failed ({status})")),
                None => std::thread::sleep(Duration::from_millis(100)),
            }
        }
        child.kill()?;
        child.wait()?;
        Ok("Stopped for lack of time".into())
    }
}
