//! `unsmear restore`. While the device works on one file, one thread reads the next and another
//! writes the last.

mod blur;
mod masks;
mod record;
mod stacks;
mod worker;

use std::path::{Path, PathBuf};
use std::sync::mpsc::sync_channel;
use std::time::Instant;

use unsmear::io::{self, Document, Format, OutputDepth, Picture, Stack};
use unsmear::{Context, Error, Region, Result};

use self::blur::{OpticsArguments, PsfSource, Volumes};
use self::masks::MaskFiles;
use self::record::Record;
use self::worker::Worker;
use super::arguments::{Adapter, PsfArgument, Samples, Settings, tuned_for, with_flag};
use super::batch::{self, Job};
use super::output::check_outputs;
use super::{Failure, Outcome, note, print_json, tell};

pub const EXAMPLES: &str = "\
Examples:
  Find the blur and undo it, in a photo, a star field or a z-stack:
    unsmear restore photo.jpg -o sharp.jpg --compare both.png
    unsmear restore stars.fits -o sharp.fits
    unsmear restore cells.ome.tiff -o sharp.ome.tiff
  More gently:
    unsmear restore photo.jpg -o sharp.jpg --amount 0.6
  For a lens that was out of focus:
    unsmear restore soft.jpg -o sharp.jpg --psf defocus
  By the trail of the lamp at that pixel:
    unsmear restore night.jpg -o sharp.jpg --psf streak:412,230";

/// The flags that most people need come first in the help.
fn with_heading(argument: clap::Arg) -> clap::Arg {
    let is_common = ["inputs", "output", "psf", "amount", "compare", "mask", "crop"]
        .contains(&argument.get_id().as_str());
    if is_common { argument } else { argument.help_heading("Further options") }
}

#[derive(clap::Args)]
#[command(allow_negative_numbers = true, before_help = EXAMPLES, mut_args = with_heading)]
pub struct Args {
    /// Blurred images, or folders of them.
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The file to write, or a folder for several inputs.
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    psf: PsfArgument,
    #[command(flatten)]
    optics: OpticsArguments,
    /// Also write the input and the result side by side; for a z-stack, as seen along z and along y.
    #[arg(long, value_name = "FILE")]
    compare: Option<PathBuf>,
    /// Also write how far the method trusted each sample, from 0 to 1.
    #[arg(long = "confidence", value_name = "FILE")]
    confidence_map: Option<PathBuf>,
    /// Restore only this region, for a quick trial.
    #[arg(long, value_name = "X,Y,WIDTH,HEIGHT", value_parser = parse_region)]
    crop: Option<Region>,
    /// Restore every input with the first one's PSF and settings, as frames of one series.
    #[arg(long)]
    series: bool,
    #[command(flatten)]
    masks: MaskFiles,
    /// Leave out inputs whose output is there already.
    #[arg(long)]
    skip_existing: bool,
    #[command(flatten)]
    samples: Samples,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    adapter: Adapter,
    /// Print what was used, as a line of JSON for each page.
    #[arg(long)]
    json: bool,
}

fn parse_region(text: &str) -> Result<Region, &'static str> {
    let numbers: Option<Vec<u32>> = text.split(',').map(|number| number.trim().parse().ok()).collect();
    match numbers.as_deref() {
        Some(&[left, top, width, height]) => Ok(Region { left, top, width, height }),
        _ => Err("give four whole numbers of pixels, such as 800,600,400,300"),
    }
}

/// A file that has been read.
enum Input {
    Pages {
        document: Document,
        /// Its bytes, if they can stand for the result should no page need restoring.
        original: Option<Vec<u8>>,
    },
    Stack(Stack),
}

enum Output {
    Pages(Document),
    Stack(Stack),
    /// The input's bytes, since nothing has changed.
    Original(Vec<u8>),
}

/// A file that is ready to be written.
struct Finished {
    output: Output,
    /// These two are of the first page.
    comparison: Option<Picture>,
    confidence: Option<Picture>,
    records: Vec<Record>,
}

pub fn run(args: Args) -> Outcome {
    let psf = PsfSource::new(&args.psf, args.samples.axes.as_ref())?;
    let mut options = args.settings.options.clone();
    let volumes = psf.volumes(args.optics.given(), args.samples.axes.as_ref(), &options);
    // The default method then takes iterations.
    if args.inputs.iter().all(|input| volumes.include(input)) {
        options = options.for_volumes().map_err(Failure::usage)?;
    }
    let mut options = args.settings.weights.add_to(options)?;
    options.confidence = args.confidence_map.is_some();
    for (flag, path) in [("--compare", &args.compare), ("--confidence", &args.confidence_map)] {
        if path.is_some() && (args.inputs.len() > 1 || args.inputs[0].is_dir()) {
            return Err(Failure::Usage(format!("{flag} takes one input at a time")));
        }
    }
    let mut jobs = batch::jobs(&args.inputs, &args.output, args.psf.path())?;
    let read = jobs
        .iter()
        .map(|job| job.input.as_path())
        .chain([args.psf.path()])
        .chain(args.masks.paths())
        .chain(args.settings.weights.path.as_deref());
    let outputs = jobs.iter().map(|job| &job.output).chain(&args.compare).chain(&args.confidence_map);
    check_outputs(outputs.map(PathBuf::as_path), read)?;
    let given = jobs.len();
    jobs.retain(|job| !(args.skip_existing && job.output.exists()));
    if jobs.len() < given {
        tell(format_args!(
            "note: {} of {given} outputs are there already, and were skipped",
            given - jobs.len()
        ));
    }
    if options.method.is_paper_network() && options.noise.or(options.gain).is_some() {
        tell(format_args!(
            "note: {} finds the noise itself, so --noise and --gain are not used",
            options.method
        ));
    }

    let masks = args.masks.load()?;
    let may_stay = matches!(psf, PsfSource::Found(_));
    let (jobs, args) = (&jobs, &args);
    let written = std::thread::scope(|scope| {
        let (hand_over, inputs) = sync_channel(0);
        let (pass_on, results) = sync_channel::<(&Job, Result<Finished>)>(0);
        scope.spawn(move || {
            jobs.iter().try_for_each(|job| hand_over.send(read_input(args, job, volumes, may_stay)).ok())
        });
        let writer = scope.spawn(move || {
            let outcomes = results.iter().map(|(job, finished)| write(args, job, finished?));
            outcomes
                .filter(|outcome| {
                    outcome.as_ref().inspect_err(|error| tell(format_args!("error: {error}"))).is_ok()
                })
                .count()
        });
        let mut worker = Worker::new(args, args.adapter.open()?, options, psf, masks)?;
        for (index, (job, input)) in jobs.iter().zip(inputs).enumerate() {
            let start = Instant::now();
            let mut finished = input.and_then(|input| worker.restore(job, input));
            // A pipe cannot be read again.
            if let Err(error) = &finished
                && error.is_of_device()
                && !worker.context.is_cpu()
                && job.input.is_file()
            {
                note(&job.input, format_args!("the CPU takes over, since {error}"));
                worker.move_to(Context::cpu())?;
                finished =
                    read_input(args, job, volumes, may_stay).and_then(|input| worker.restore(job, input));
            }
            if let Some(error) = finished.as_ref().err().filter(|error| !matches!(error, Error::Input(_))) {
                return Err(Failure::Work(error.to_string()));
            }
            // The first file also pays for compiling, so the second sets the pace.
            let rest = start.elapsed() * (jobs.len() - index - 1) as u32;
            if index == 1
                && let Some(tuned) = tuned_for(&worker.context, rest)
            {
                worker.move_to(tuned)?;
            }
            // On a software adapter, the device's memory is the host's.
            if index + 1 == jobs.len() {
                worker.move_to(worker.context.clone())?;
            }
            let _ = pass_on.send((job, finished));
        }
        drop(pass_on);
        Ok(writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })?;
    match jobs.len() - written {
        0 => Ok(()),
        _ if given == 1 => Err(Failure::Reported),
        failed => Err(Failure::Work(format!("{failed} of {given} images were not restored"))),
    }
}

fn read_input(args: &Args, job: &Job, volumes: Volumes, may_stay: bool) -> Result<Input> {
    if volumes.include(&job.input) {
        let folder = Path::new(".").join(&job.output).with_file_name(".");
        let mut stack = Stack::read(&job.input, args.samples.axes.as_ref(), &folder).map_err(with_flag)?;
        stack.set_output_depth(args.samples.depth);
        return Ok(Input::Stack(stack));
    }
    let bytes = io::read(&job.input)?;
    let document = args.samples.decode(&job.input, &bytes)?;
    let is_converted = document.is_of_sensor()
        || Format::of_contents(&bytes)? != Format::of(&job.output)?
        || args.crop.is_some()
        || !matches!(args.samples.depth, OutputDepth::Auto | OutputDepth::Same);
    Ok(Input::Pages { document, original: (may_stay && !is_converted).then_some(bytes) })
}

fn write(args: &Args, job: &Job, finished: Finished) -> Result<()> {
    let file_notes = match &finished.output {
        Output::Original(bytes) => io::write_atomically(&job.output, bytes).map(|()| Vec::new())?,
        Output::Pages(document) => document.write(&job.output)?,
        Output::Stack(stack) => stack.write(&job.output)?,
    };
    file_notes.iter().for_each(|text| note(&job.output, text));
    let extras = [
        finished.comparison.zip(args.compare.as_ref()),
        finished.confidence.zip(args.confidence_map.as_ref()),
    ];
    for (picture, path) in extras.into_iter().flatten() {
        // Its notes would only repeat the result's.
        Document::from(picture).write(path)?;
    }
    for record in finished.records.into_iter().filter(|_| args.json) {
        print_json(&Record { file_notes: file_notes.clone(), ..record });
    }
    Ok(())
}
