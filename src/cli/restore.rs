//! `unsmear restore`

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::Serialize;
use unsmear::blocking::Restorer;
use unsmear::io::{Format, Picture};
use unsmear::{Context, Error, Image, Method, Options, Psf, Report, Size};

use super::arguments::{Adapter, Settings, check_outputs, load_psf, save};
use super::{Failure, Outcome, print_json, progress_bar, tell};

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Args {
    /// Blurred images: PNG, JPEG or NPY.
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The file to write, or a folder for several inputs.
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// The blur: a picture of a point of light, or a shape such as gaussian:1.5 or motion:15,30.
    #[arg(long, value_name = "FILE | SPEC")]
    psf: Option<OsString>,
    /// Also write the input and the result side by side.
    #[arg(long, value_name = "FILE")]
    compare: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    adapter: Adapter,
    /// Print what was used, as a line of JSON for each image.
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Record {
    input: String,
    output: String,
    width: u32,
    height: u32,
    channels: u32,
    #[serde(flatten)]
    report: Report,
    adapter: String,
    seconds: f32,
}

pub fn run(args: Args) -> Outcome {
    let options = args.settings.load()?;
    if args.compare.is_some() && args.inputs.len() > 1 {
        return Err(Failure::Usage("--compare takes one input at a time".into()));
    }
    let psf = load_psf(args.psf.as_deref())?;
    let outputs = outputs(&args)?;
    let also_read = [args.psf.as_deref().map(Path::new), args.settings.weights.path.as_deref()];
    let read = args.inputs.iter().map(PathBuf::as_path).chain(also_read.into_iter().flatten());
    check_outputs(outputs.iter().chain(&args.compare).map(PathBuf::as_path), read)?;
    if matches!(options.method, Method::Irestnet | Method::Nbdn) && options.noise.or(options.gain).is_some() {
        tell(format_args!(
            "note: {} finds the noise itself, so --noise and --gain are not used",
            options.method
        ));
    }

    let mut batch = Batch { context: args.adapter.open()?, args: &args, options, psf, prepared: None };
    let mut failed = 0;
    for (input, output) in args.inputs.iter().zip(&outputs) {
        match batch.restore(input, output) {
            Err(Error::Input(message)) if args.inputs.len() > 1 => {
                tell(format_args!("error: {message}"));
                failed += 1;
            }
            outcome => outcome?,
        }
    }
    if failed > 0 {
        Err(Failure::Work(format!("{failed} of {} images were not restored", outputs.len())))
    } else {
        Ok(())
    }
}

/// Where each input's result goes.
fn outputs(args: &Args) -> Outcome<Vec<PathBuf>> {
    let out = &args.output;
    let names_folder = out.is_dir() || out.to_string_lossy().ends_with(std::path::is_separator);
    if !names_folder && args.inputs.len() == 1 {
        return Ok(vec![out.clone()]);
    }
    if !names_folder && Format::of(out).is_ok() {
        return Err(Failure::Usage(format!(
            "several inputs need a folder to go into, but {out:?} names a file"
        )));
    }
    std::fs::create_dir_all(out)
        .map_err(|error| Failure::Work(format!("cannot make the folder {out:?}: {error}")))?;
    let name = |input: &PathBuf| {
        let same = out.join(input.file_name().unwrap_or("image".as_ref()));
        if Format::of(&same).is_ok() { same } else { same.with_extension("png") }
    };
    Ok(args.inputs.iter().map(name).collect())
}

struct Batch<'a> {
    args: &'a Args,
    context: Context,
    options: Options,
    psf: Psf,
    prepared: Option<(Size, Restorer)>,
}

impl Batch<'_> {
    fn restore(&mut self, input: &Path, output: &Path) -> unsmear::Result<()> {
        let start = Instant::now();
        let mut picture = Picture::read(input)?;
        let size = picture.image.size();
        let restored = [output]
            .into_iter()
            .chain(self.args.compare.as_deref())
            .try_for_each(|path| Format::of(path)?.ensure_holds(size.channels));
        let restored =
            restored.and_then(|()| self.solve(&picture.image, input)).map_err(|error| match error {
                Error::Input(message) => Error::Input(format!("cannot restore {input:?}: {message}")),
                other => other,
            })?;

        let blurred = std::mem::replace(&mut picture.image, restored.image);
        save(&picture, output)?;
        if let Some(path) = &self.args.compare {
            // Its notes would only repeat the result's.
            picture.with_colours_of(side_by_side(&blurred, &picture.image)?).write(path)?;
        }
        if self.args.json {
            let Size { width, height, channels } = size;
            let [input, output] = [input, output].map(|path| path.to_string_lossy().into_owned());
            let (adapter, seconds) =
                (self.context.device().adapter_info().name, start.elapsed().as_secs_f32());
            print_json(&Record {
                input,
                output,
                width,
                height,
                channels,
                report: restored.report,
                adapter,
                seconds,
            });
        }
        Ok(())
    }

    fn solve(&mut self, image: &Image, name: &Path) -> unsmear::Result<unsmear::Restored> {
        const STEPS: f32 = 1000.0;
        let bar = progress_bar(format!("{:?}", name.file_name().unwrap_or_default()), STEPS as u64);
        bar.tick();
        let size = image.size();
        let kept = self.prepared.take().filter(|(prepared, _)| *prepared == size);
        let (_, restorer) = self.prepared.insert(match kept {
            Some(kept) => kept,
            None => (size, Restorer::new(&self.context, size, self.psf.side(), &self.options)?),
        });
        restorer.run_with_progress(image, &self.psf, |share| {
            bar.set_position((share * STEPS) as u64);
            ControlFlow::Continue(())
        })
    }
}

fn side_by_side(left: &Image, right: &Image) -> unsmear::Result<Image> {
    let size = Size { width: 2 * left.size().width, ..left.size() };
    let rows = Vec::from_iter(left.rows().zip(right.rows()).flat_map(|(left, right)| [left, right]));
    Ok(Image::new(size, rows.concat())?.with_encoding(left.encoding))
}
