//! The command line: a thin shell over the library.

mod adapters;
mod arguments;
mod batch;
mod bench;
mod blur;
mod evaluate;
mod output;
mod plot;
mod psf;
mod restore;
mod sensor;
mod train;

use std::io::Write;
use std::process::ExitCode;
use std::sync::OnceLock;

use clap::{CommandFactory, Parser, Subcommand};

/// Image deconvolution on any GPU or CPU.
#[derive(Parser)]
#[command(version, max_term_width = 104, before_help = restore::EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Restore blurred images.
    Restore(Box<restore::Args>),
    /// Blur an image, and add noise and clipping as a camera would.
    Blur(blur::Args),
    /// Find an image's PSF, or draw a shape, and save it.
    Psf(psf::Args),
    /// Adapt a network to your pictures, lens or sensor, or train it from scratch.
    Train(Box<train::Args>),
    /// Score a method on simulated blur.
    Evaluate(evaluate::Args),
    /// Time the methods, and show what they cost.
    Bench(bench::Args),
    /// List the GPUs that can be used, and test them.
    Adapters(adapters::Args),
    /// Print a script that completes commands and flags in a shell.
    Completions { shell: clap_complete::Shell },
}

/// Why a command stopped.
enum Failure {
    /// The arguments were wrong: exit status 2.
    Usage(String),
    /// The work could not be done: exit status 1.
    Work(String),
    /// The same, and the reason has been given.
    Reported,
}

type Outcome<T = ()> = Result<T, Failure>;

impl From<unsmear::Error> for Failure {
    fn from(error: unsmear::Error) -> Self {
        Self::Work(error.to_string())
    }
}

impl Failure {
    fn usage(error: unsmear::Error) -> Self {
        Self::Usage(error.to_string())
    }
}

pub fn main() -> ExitCode {
    env_logger::Builder::from_env(env_logger::Env::default().default_filter_or("off")).init();
    // When hardware is lost wgpu panics on the library's waiting thread, and the library turns
    // that into an error that says it better.
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if std::thread::current().name() != Some("unsmear-wait") {
            report_panic(panic);
        }
    }));

    output::finish_writes_on_interrupt();
    let outcome = match Cli::parse().command {
        Command::Restore(args) => restore::run(*args),
        Command::Blur(args) => blur::run(args),
        Command::Psf(args) => psf::run(args),
        Command::Train(args) => train::run(*args),
        Command::Evaluate(args) => evaluate::run(args),
        Command::Bench(args) => bench::run(args),
        Command::Adapters(args) => adapters::run(args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "unsmear", &mut script);
            print(String::from_utf8_lossy(&script));
            Ok(())
        }
    };
    let (status, message) = match outcome {
        Ok(()) => match UNPRINTED.get() {
            Some(error) => (1, format!("cannot write to standard output: {error}")),
            None => return ExitCode::SUCCESS,
        },
        Err(Failure::Reported) => return ExitCode::FAILURE,
        Err(Failure::Usage(message)) => (2, message),
        Err(Failure::Work(message)) => (1, message),
    };
    tell(format_args!("error: {message}"));
    ExitCode::from(status)
}

/// Why standard output could not be written, as on a full disk.
static UNPRINTED: OnceLock<std::io::Error> = OnceLock::new();

/// Writes a line to standard output. Unlike `println!`, it survives a reader that has left.
fn print(line: impl std::fmt::Display) {
    let error = writeln!(std::io::stdout(), "{line}").err();
    if let Some(error) = error.filter(|error| error.kind() != std::io::ErrorKind::BrokenPipe) {
        UNPRINTED.get_or_init(|| error);
    }
}

fn print_json(value: &impl serde::Serialize) {
    print(serde_json::to_string(value).expect("our reports have string keys"));
}

/// Writes a line to standard error.
fn tell(line: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

fn note(path: &std::path::Path, text: impl std::fmt::Display) {
    tell(format_args!("note: {path:?}: {text}"));
}

/// A bar on standard error that shows only on a terminal, and clears itself.
fn progress_bar(label: String, steps: u64) -> indicatif::ProgressBar {
    let style = indicatif::ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}% {eta:>3}");
    let bar = indicatif::ProgressBar::new(steps).with_style(style.expect("the template is valid"));
    bar.with_message(label).with_finish(indicatif::ProgressFinish::AndClear)
}
