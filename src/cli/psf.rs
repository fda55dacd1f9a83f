//! `unsmear psf`

use std::ops::ControlFlow;
use std::path::PathBuf;

use unsmear::io::{self, Depth, Document, Format, Picture};
use unsmear::{Finder, Image, Psf, PsfShape, Size, blocking};

use super::arguments::{Adapter, looks_like_shape, shape};
use super::output::{check_outputs, save};
use super::{Failure, Outcome, note, print_json, progress_bar};

/// An enlarged PSF is at least this wide.
const SHOWN_SIDE: u32 = 400;

#[derive(clap::Args)]
pub struct Args {
    #[arg(help = format!("A blurred image, or a shape in pixels: {}", PsfShape::FORMS))]
    input: PathBuf,
    /// The file to write. In PNG, JPEG and WebP the brightest tap is white; else they sum to 1. Only NPY
    /// holds a PSF that varies over the frame.
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[arg(long, value_name = "WAY", default_value = "auto", help = format!("How to find an image's PSF: {}", Finder::FORMS))]
    from: Finder,
    /// Also write it enlarged, to look at.
    #[arg(long, value_name = "FILE")]
    show: Option<PathBuf>,
    #[command(flatten)]
    adapter: Adapter,
    /// Print what was found as JSON.
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Outcome {
    check_outputs(
        [&args.output].into_iter().chain(&args.show).map(PathBuf::as_path),
        [args.input.as_path()],
    )?;
    let (psf, page) = match args.input.to_str().filter(|text| !args.input.is_file() && looks_like_shape(text))
    {
        Some(text) => (shape(text)?, None),
        None => estimate(&args).map(|(psf, page)| (psf, Some(page)))?,
    };
    let write = |image, depth, path| match &page {
        Some(page) => save(&page.of_own_psf(image, depth).into(), path),
        None => save(&Picture::of_shape(image, depth).into(), path),
    };
    match Format::of(&args.output)? {
        Format::Npy if psf.varies() => io::write_atomically(&args.output, &io::encode_grid(&psf)?)?,
        format => {
            if psf.varies() {
                note(&args.output, "this is the mean PSF; to keep how it varies over the frame, write .npy");
            }
            let (depth, factor) = match format {
                Format::Png => (Depth::U16, 65535.0 / psf.peak()),
                Format::Jpeg | Format::WebP => (Depth::U8, 255.0 / psf.peak()),
                _ => (Depth::F32, 1.0),
            };
            write(sheet(&[&psf], 1, 1, |tap| tap * factor)?, depth, &args.output)?;
        }
    }
    let Some(path) = &args.show else { return Ok(()) };
    let cells = Vec::from_iter(psf.cells());
    let [_, columns] = psf.grid_size();
    let brightest = psf.cells().iter().map(Psf::peak).fold(0.0, f32::max);
    let zoom = SHOWN_SIDE.div_ceil(columns * psf.side()).max(if psf.varies() { 2 } else { 1 });
    // The root brings out its faint parts.
    write(sheet(&cells, columns, zoom, |tap| 255.0 * (tap.max(0.0) / brightest).sqrt())?, Depth::U8, path)?;
    Ok(())
}

/// The first page's PSF, and that page.
fn estimate(args: &Args) -> Outcome<(Psf, Picture)> {
    let (page, context) = (Document::read(&args.input)?.pages.swap_remove(0), args.adapter.open()?);
    let refuse = |cause: &dyn std::fmt::Display| {
        Failure::Work(format!("cannot find the PSF of {:?}: {cause}", args.input))
    };
    let bar = progress_bar("finding the PSF".into(), 100);
    let found = blocking::estimate_with_progress(&context, &page.scene(), args.from, |share| {
        bar.set_position((100.0 * share) as u64);
        ControlFlow::Continue(())
    });
    bar.finish_and_clear();
    let found = found.map_err(|error| refuse(&error))?;
    let Some(psf) = found.psf.clone() else {
        return Err(refuse(&format_args!("{found}; to have one all the same, say how with --from")));
    };
    note(&args.input, &found);
    if args.json {
        print_json(&found);
    }
    Ok((psf, page))
}

/// PSFs of one size side by side, enlarged.
fn sheet(cells: &[&Psf], columns: u32, zoom: u32, level: impl Fn(f32) -> f32) -> unsmear::Result<Image> {
    let (width, height, channels) = (cells[0].width(), cells[0].height(), cells[0].channels());
    let size = Size {
        width: zoom * width * columns,
        height: zoom * height * cells.len() as u32 / columns,
        channels,
    };
    let tap = |index: u32| {
        let pixel = index / channels;
        let [y, x] = [pixel / size.width / zoom, pixel % size.width / zoom];
        let cell = cells[(y / height * columns + x / width) as usize];
        cell.taps()[((index % channels * height + y % height) * width + x % width) as usize]
    };
    Image::new(size, (0..size.width * size.height * channels).map(tap).map(level).collect())
}
