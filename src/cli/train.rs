//! `unsmear train`

use std::collections::HashMap;
use std::fmt::Write;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pollster::block_on;
use unsmear::io::{self, Depth, Document, Picture};
use unsmear::train::{Checkpoint, Event, Options, Pictures, Trainer, Validation};
use unsmear::{Error, Image};

use super::arguments::{Adapter, GivenPsf, read_weights, tuned_for, unusable_weights};
use super::batch::images_in;
use super::output::check_places;
use super::{Failure, Outcome, note, plot, print_json, progress_bar, tell};

#[derive(clap::Args)]
pub struct Args {
    /// Folders or files of sharp pictures. One in ten is held back to validate on.
    #[arg(long, required = true, value_name = "FOLDER", num_args = 1..)]
    images: Vec<PathBuf>,
    /// The weights to write, such as lens.safetensors. The checkpoint, log, plot and samples go
    /// into lens.run beside them.
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Adapt to these blurs: files, or shapes such as disk:4. By default, to random ones.
    #[arg(long, value_name = "FILE | SPEC", num_args = 1..)]
    psf: Vec<PathBuf>,
    /// Use each PSF's file as it is: subtract no background, and do not centre it.
    #[arg(long)]
    psf_as_is: bool,
    /// Start from these weights, not from the built-in ones.
    #[arg(long, value_name = "FILE", conflicts_with = "from_scratch")]
    init: Option<PathBuf>,
    /// Begin again, even if an unfinished run with this output could be resumed.
    #[arg(long)]
    restart: bool,
    #[command(flatten)]
    adapter: Adapter,
    /// Print a line of JSON for each validation.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Outcome {
    let files = Files::beside(&args.output)?;
    let options = args.load(&files)?;
    let pictures = read_pictures(&args.images)?;
    let context = args.adapter.open()?;
    // A run of so many steps must repeat exactly, which timings would not.
    let length = Duration::from_secs_f64(60.0 * options.minutes.unwrap_or(0.0));
    let context = tuned_for(&context, length).unwrap_or(context);
    let trainer = Trainer::new(&context, &pictures, &options)?;
    std::fs::create_dir_all(&files.folder)
        .map_err(|error| Failure::Work(format!("cannot make the folder {:?}: {error}", files.folder)))?;
    announce(&trainer, &options);

    let (bar, mut unwritten) = (progress_bar("starting".into(), 1000), None);
    let mut phase = String::new();
    let run = block_on(trainer.run(|event| {
        match event {
            Event::Phase(name) => name.clone_into(&mut phase),
            Event::Steps { steps, progress } => {
                let psnr = steps.iter().map(|step| step.psnr).sum::<f32>() / steps.len() as f32;
                bar.set_message(format!("training {phase}: {psnr:.1} dB"));
                bar.set_position((1000.0 * progress) as u64);
            }
            Event::Validated { validation, samples, checkpoint } => {
                unwritten = files.write(checkpoint, samples).err();
                bar.suspend(|| report(validation, args.json));
            }
            _ => {}
        }
        if unwritten.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }));
    drop(bar);
    match unwritten.map_or(run, Err) {
        Ok(run) => conclude(&run, &files),
        Err(error @ Error::Diverged { .. }) if files.checkpoint().exists() => {
            let kept = files.checkpoint();
            return Err(Failure::Work(format!(
                "{error}, adding --restart. The last good checkpoint is {kept:?}"
            )));
        }
        Err(error) => return Err(error.into()),
    }
    Ok(())
}

impl Args {
    /// The options with what their files hold.
    fn load(&self, files: &Files) -> Outcome<Options> {
        let mut options = self.options.clone();
        check_places(
            [self.output.as_path()],
            self.init.iter().chain(&self.psf).chain(&self.images).map(PathBuf::as_path),
        )?;
        for path in &self.psf {
            options.psfs.push(GivenPsf::load(path, self.psf_as_is)?.for_any_page()?);
        }
        options.validate().map_err(Failure::usage)?;
        if let Some(path) = &self.init {
            options.init = Some(read_weights(path)?);
            options.validate().map_err(|error| unusable_weights(path, &error))?;
        }
        let path = files.checkpoint();
        if path.exists() && !self.restart {
            let refuse = |error: &dyn std::error::Error| {
                Failure::Work(format!("cannot resume from {path:?}: {error}; to begin again, add --restart"))
            };
            let bytes = std::fs::read(&path).map_err(|error| refuse(&error))?;
            let checkpoint = Checkpoint::from_bytes(&bytes).map_err(|error| refuse(&error))?;
            options.resume = Some(checkpoint).filter(Checkpoint::can_go_on);
        }
        Ok(options)
    }
}

/// A file that cannot be used is reported, and the rest go on.
fn read_pictures(sources: &[PathBuf]) -> Outcome<Pictures> {
    let mut paths = Vec::new();
    for source in sources {
        paths.extend(if source.is_file() { vec![source.clone()] } else { images_in(source)? });
    }
    let (mut pictures, bar) = (Pictures::default(), progress_bar("reading".into(), paths.len() as u64));
    let at_once = std::thread::available_parallelism().map_or(1, usize::from).min(8);
    for paths in paths.chunks(at_once) {
        std::thread::scope(|scope| {
            let readers = Vec::from_iter(paths.iter().map(|path| scope.spawn(|| Document::read(path))));
            for (path, reader) in bar.wrap_iter(paths.iter().zip(readers)) {
                match reader.join().expect("reading does not panic") {
                    Err(error) => bar.suspend(|| tell(format_args!("note: left out: {error}"))),
                    Ok(document) => {
                        for error in
                            document.pages.iter().filter_map(|page| pictures.add(&page.scene()).err())
                        {
                            bar.suspend(|| note(path, format_args!("left out: {error}")));
                        }
                    }
                }
            }
        });
    }
    Ok(pictures)
}

fn announce(trainer: &Trainer<'_>, options: &Options) {
    let (settings, census) = (trainer.settings(), trainer.census());
    if census.too_small > 0 {
        let (count, crop) = (census.too_small, settings.crop);
        tell(format_args!("note: left out {count} pictures that are smaller than the crop of {crop} pixels"));
    }
    if trainer.recomputes() {
        tell("note: each stage is computed twice to fit the memory budget; more --memory would be faster");
    }
    let verb = options
        .resume
        .as_ref()
        .map_or("training".into(), |run| format!("resuming at step {},", run.steps().len()));
    tell(format_args!(
        "{verb} {} on {} pictures with {} held back, in batches of {} crops of {} pixels",
        settings.method, census.training, census.validation, settings.batch, settings.crop
    ));
}

fn report(validation: Validation, json: bool) {
    let Validation { step, loss, psnr, input_psnr, .. } = validation;
    match json {
        true => print_json(&validation),
        false => {
            tell(format_args!("step {step}: validation loss {loss:.4}, {input_psnr:.2} dB -> {psnr:.2} dB"))
        }
    }
}

fn conclude(run: &Checkpoint, files: &Files) {
    let output = &files.weights;
    let (Some(first), Some(best)) = (run.comparable_validations().first(), run.best_validation()) else {
        return;
    };
    match best.step {
        0 if !files.is_new => {
            note(output, "no step did better than the start, so this file is left as it was")
        }
        0 if !run.steps().is_empty() => note(
            output,
            "no step did better, so these are the starting weights; train for longer, or at a lower rate",
        ),
        step => tell(format_args!(
            "wrote {output:?}, from step {step}: {:+.2} dB on the start",
            best.psnr - first.psnr
        )),
    }
}

/// What a run writes.
struct Files {
    weights: PathBuf,
    folder: PathBuf,
    /// There were no weights of that name when the run began.
    is_new: bool,
}

impl Files {
    fn beside(weights: &Path) -> Outcome<Self> {
        if weights.is_dir()
            || !weights.extension().is_some_and(|given| given.eq_ignore_ascii_case("safetensors"))
        {
            return Err(Failure::Usage(format!(
                "the weights need a file name that ends in .safetensors, not {weights:?}"
            )));
        }
        Ok(Self {
            weights: weights.to_owned(),
            folder: weights.with_extension("run"),
            is_new: !weights.exists(),
        })
    }

    fn checkpoint(&self) -> PathBuf {
        self.folder.join("checkpoint.safetensors")
    }

    fn write(&self, run: &Checkpoint, samples: &Image) -> unsmear::Result<()> {
        // Weights from an earlier run stay until this one has something to show.
        let has_gained = run.best_validation().is_some_and(|best| best.step > 0);
        if has_gained || run.progress() >= 1.0 && self.is_new {
            io::write_atomically(&self.weights, &run.best_weights().to_safetensors())?;
        }
        io::write_atomically(&self.checkpoint(), &run.to_bytes())?;
        io::write_atomically(&self.folder.join("log.csv"), log(run).as_bytes())?;
        io::write_atomically(&self.folder.join("loss.svg"), plot::losses(run).as_bytes())?;
        Document::from(Picture::new(samples.clone(), Depth::U8))
            .write(&self.folder.join("samples.png"))
            .map(drop)
    }
}

fn log(run: &Checkpoint) -> String {
    let mut text = String::from("step,loss,psnr,gradient_norm,rate,validation_loss,validation_psnr\n");
    let validations = HashMap::<_, _>::from_iter(run.validations().iter().map(|v| (v.step, v)));
    let steps = run.steps().iter().map(|s| format!("{},{},{},{}", s.loss, s.psnr, s.gradient_norm, s.rate));
    for (step, figures) in (0..).zip(std::iter::once(",,,".to_owned()).chain(steps)) {
        let scores = validations.get(&step).map_or(",".into(), |v| format!("{},{}", v.loss, v.psnr));
        writeln!(text, "{step},{figures},{scores}").expect("a string takes any text");
    }
    text
}
