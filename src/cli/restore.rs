//! `unsmear restore`. While the device works on one file, one thread reads the next and another
//! writes the last.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::mpsc::sync_channel;
use std::time::Instant;

use serde::Serialize;
use unsmear::blocking::{self, Restorer};
use unsmear::io::{self, Document, Format, OutputDepth, Picture, history};
use unsmear::{Context, Error, Estimate, Image, Method, Options, Psf, Report, Restored, Result, Size};

use super::arguments::{Adapter, PsfArgument, PsfSource, Samples, Settings};
use super::batch::{self, Job};
use super::output::{self, check_outputs};
use super::{Failure, Outcome, note, print_json, progress_bar, tell};

/// How much of the picture round a crop is restored with it.
const CROP_CONTEXT: u32 = 64;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Args {
    /// Blurred images, or folders of them.
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The file to write, or a folder for several inputs.
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    psf: PsfArgument,
    /// Also write the input and the result side by side.
    #[arg(long, value_name = "FILE")]
    compare: Option<PathBuf>,
    /// Restore only this region, for a quick trial.
    #[arg(long, value_name = "X,Y,WIDTH,HEIGHT", value_parser = parse_region)]
    crop: Option<[u32; 4]>,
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

fn parse_region(text: &str) -> Result<[u32; 4], &'static str> {
    let numbers: Option<Vec<u32>> = text.split(',').map(|number| number.trim().parse().ok()).collect();
    numbers
        .and_then(|numbers| numbers.try_into().ok())
        .ok_or("give four whole numbers of pixels, such as 800,600,400,300")
}

#[derive(Serialize)]
struct Record {
    input: String,
    output: String,
    page: usize,
    width: u32,
    height: u32,
    channels: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    estimate: Option<Estimate>,
    /// None if the page was left as it is.
    #[serde(flatten)]
    report: Option<Report>,
    adapter: String,
    seconds: f32,
}

/// A file that has been read.
struct Input {
    document: Document,
    /// Its bytes, if they can stand for the result should no page need restoring.
    original: Option<Vec<u8>>,
}

/// A file that is ready to be written.
struct Finished {
    document: Document,
    /// The input's bytes, if nothing has changed.
    original: Option<Vec<u8>>,
    comparison: Option<Picture>,
    records: Vec<Record>,
}

pub fn run(args: Args) -> Outcome {
    let (options, psf) = (args.settings.load()?, args.psf.source()?);
    if args.compare.is_some() && (args.inputs.len() > 1 || args.inputs[0].is_dir()) {
        return Err(Failure::Usage("--compare takes one input at a time".into()));
    }
    let mut jobs = batch::jobs(&args.inputs, &args.output, args.psf.path())?;
    let read = jobs
        .iter()
        .map(|job| job.input.as_path())
        .chain([args.psf.path()])
        .chain(args.settings.weights.path.as_deref());
    check_outputs(jobs.iter().map(|job| &job.output).chain(&args.compare).map(PathBuf::as_path), read)?;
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

    let may_stay = matches!(psf, PsfSource::Found(_));
    let (jobs, args) = (&jobs, &args);
    let written = std::thread::scope(|scope| {
        let (hand_over, inputs) = sync_channel(0);
        let (pass_on, results) = sync_channel::<(&Job, Result<Finished>)>(0);
        scope.spawn(move || {
            jobs.iter().try_for_each(|job| hand_over.send(read_input(args, job, may_stay)).ok())
        });
        let writer = scope.spawn(move || {
            let outcomes = results.iter().map(|(job, finished)| write(args, job, finished?));
            outcomes
                .filter(|outcome| {
                    outcome.as_ref().inspect_err(|error| tell(format_args!("error: {error}"))).is_ok()
                })
                .count()
        });
        let mut worker = Worker { context: args.adapter.open()?, args, options, psf, prepared: None };
        for (index, (job, input)) in jobs.iter().zip(inputs).enumerate() {
            let finished = match input.and_then(|input| worker.restore(job, input)) {
                Err(error) if !matches!(error, Error::Input(_)) => return Err(Failure::from(error)),
                finished => finished,
            };
            // On a software adapter, the device's memory is the host's.
            worker.prepared.take_if(|_| index + 1 == jobs.len());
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

fn read_input(args: &Args, job: &Job, may_stay: bool) -> Result<Input> {
    let bytes = io::read(&job.input)?;
    let document = args.samples.decode(&job.input, &bytes)?;
    let is_converted = Format::of_contents(&bytes)? != Format::of(&job.output)?
        || args.crop.is_some()
        || !matches!(args.samples.depth, OutputDepth::Auto | OutputDepth::Same);
    Ok(Input { document, original: Some(bytes).filter(|_| may_stay && !is_converted) })
}

fn write(args: &Args, job: &Job, finished: Finished) -> Result<()> {
    match &finished.original {
        Some(bytes) => io::write_atomically(&job.output, bytes)?,
        None => output::save(&finished.document, &job.output)?,
    }
    if let Some((picture, path)) = finished.comparison.zip(args.compare.as_ref()) {
        // Its notes would only repeat the result's.
        Document::from(picture).write(path)?;
    }
    finished.records.iter().filter(|_| args.json).for_each(print_json);
    Ok(())
}

struct Worker<'a> {
    args: &'a Args,
    context: Context,
    options: Options,
    psf: PsfSource,
    prepared: Option<Restorer>,
}

impl Worker<'_> {
    fn restore(&mut self, job: &Job, input: Input) -> Result<Finished> {
        self.restore_pages(job, input).map_err(|error| match error {
            Error::Input(message) => Error::Input(format!("cannot restore {:?}: {message}", job.input)),
            other => other,
        })
    }

    fn restore_pages(&mut self, job: &Job, Input { mut document, original }: Input) -> Result<Finished> {
        const STEPS: f32 = 1000.0;
        Format::of(&job.output)?.ensure_holds(&document)?;
        let (pages, planes) = (document.pages.len(), document.pages[0].image.size().channels);
        if pages > 1 || planes > 4 {
            let layers = if pages > 1 { format!("{pages} pages") } else { format!("{planes} planes") };
            note(
                &job.input,
                format_args!(
                    "its {layers} are restored one by one, in 2-D; blur between the slices of a z-stack stays"
                ),
            );
        }
        if self.options.method == Method::Nbdn && planes != 3 {
            note(
                &job.input,
                "nbdn learned only from colour photos, and amplifies a grey image's noise; unified does not",
            );
        }
        let bar = progress_bar(
            format!("{:?}", job.input.file_name().unwrap_or_default()),
            pages as u64 * STEPS as u64,
        );
        bar.tick();

        let (mut comparison, mut records) = (None, Vec::new());
        for (index, page) in document.pages.iter_mut().enumerate() {
            let start = Instant::now();
            let progress = |share| bar.set_position(((index as f32 + share) * STEPS) as u64);
            let (psf, estimate) = self.psf_for(page)?;
            if let Some(found) = &estimate {
                let outcome =
                    if psf.is_some() { "" } else { ", so it is left as it is; --psf gives or forces one" };
                bar.suspend(|| note(&job.input, format_args!("{found}{outcome}")));
            }
            let (before, report) = self.restore_page(page, psf.as_ref(), progress)?;
            for text in report.iter().flat_map(|report| remarks(report, self.options.method)) {
                bar.suspend(|| note(&job.input, text));
            }
            if index == 0 && self.args.compare.is_some() {
                comparison = Some(page.with_colours_of(side_by_side(&before, &page.image)?));
            }
            let Size { width, height, channels } = page.image.size();
            let [input, output] = [&job.input, &job.output].map(|path| path.to_string_lossy().into_owned());
            let (adapter, seconds) = (self.context.name(), start.elapsed().as_secs_f32());
            records.push(Record {
                input,
                output,
                page: index,
                width,
                height,
                channels,
                estimate,
                report,
                adapter,
                seconds,
            });
        }
        let original = original.filter(|_| records.iter().all(|record| record.report.is_none()));
        Ok(Finished { document, original, comparison, records })
    }

    fn psf_for(&self, page: &Picture) -> Result<(Option<Psf>, Option<Estimate>)> {
        Ok(match &self.psf {
            PsfSource::Given(given) => (Some(given.for_page(page)?), None),
            PsfSource::Found(finder) => {
                let found = blocking::estimate(&self.context, &page.scene(), *finder)?;
                (found.psf.clone(), Some(found))
            }
        })
    }

    /// Replaces the page's image, and returns the one that it had.
    fn restore_page(
        &mut self,
        page: &mut Picture,
        psf: Option<&Psf>,
        progress: impl Fn(f32),
    ) -> Result<(Image, Option<Report>)> {
        let restored = match (psf, self.args.crop) {
            (None, _) => None,
            (Some(psf), None) => Some(self.solve(&page.scene(), psf, progress)?),
            (Some(psf), Some(region)) => Some(self.solve_region(&page.scene(), region, psf, progress)?),
        };
        if let Some([x, y, width, height]) = self.args.crop {
            page.crop(x, y, width, height)?;
        }
        let Some(Restored { image, report, .. }) = restored else { return Ok((page.image.clone(), None)) };
        let before = page.replace_scene(image, &history(format_args!("restored by {}", report.method)))?;
        Ok((before, Some(report)))
    }

    fn solve_region(
        &mut self,
        scene: &Image,
        region: [u32; 4],
        psf: &Psf,
        progress: impl Fn(f32),
    ) -> Result<Restored> {
        let [x, y, width, height] = region;
        scene.crop(x, y, width, height)?;
        let reach = CROP_CONTEXT + psf.side();
        let [left, top] = [x, y].map(|start| start.saturating_sub(reach));
        let right = (x + width + reach).min(scene.size().width);
        let bottom = (y + height + reach).min(scene.size().height);
        let mut restored = self.solve(&scene.crop(left, top, right - left, bottom - top)?, psf, progress)?;
        restored.image = restored.image.crop(x - left, y - top, width, height)?;
        Ok(restored)
    }

    fn solve(&mut self, image: &Image, psf: &Psf, progress: impl Fn(f32)) -> Result<Restored> {
        let kept = self.prepared.take().filter(|restorer| restorer.is_for(image.size(), psf));
        let prepare = || Restorer::new(&self.context, image.size(), psf, &self.options);
        let restorer = self.prepared.insert(kept.map_or_else(prepare, Ok)?);
        restorer.run_with_progress(image, psf, |share| {
            progress(share);
            ControlFlow::Continue(())
        })
    }
}

/// What was done that nobody asked for.
fn remarks(report: &Report, asked: Method) -> Vec<String> {
    let Report { method, unseen, hot_pixels, .. } = *report;
    let field =
        format!("it shows points on a background, so {method} restores it; --single-layer keeps {asked}");
    let remarks = [
        (method != asked, field),
        (unseen > 0, format!("{unseen} missing, infinite or transparent samples were left as they are")),
        (hot_pixels > 0, format!("{hot_pixels} hot pixels or cosmic rays were left as they are")),
    ];
    remarks.into_iter().filter_map(|(applies, text)| applies.then_some(text)).collect()
}

fn side_by_side(left: &Image, right: &Image) -> Result<Image> {
    let size = Size { width: 2 * left.size().width, ..left.size() };
    let rows = Vec::from_iter(left.rows().zip(right.rows()).flat_map(|(left, right)| [left, right]));
    Ok(Image::new(size, rows.concat())?.with_encoding(left.encoding))
}
