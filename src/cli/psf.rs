//! `unsmear psf`

use std::path::PathBuf;

use unsmear::io::{Depth, Format, Picture};
use unsmear::{Image, PsfShape, Size};

use super::arguments::shape;
use super::output::{check_outputs, save};
use super::{Failure, Outcome};

#[derive(clap::Args)]
pub struct Args {
    #[arg(help = format!("A shape, in pixels: {}", PsfShape::FORMS))]
    spec: String,
    /// The file to write. In PNG, JPEG and WebP the brightest tap is white; else they sum to 1.
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

pub fn run(args: Args) -> Outcome {
    if std::path::Path::new(&args.spec).is_file() {
        return Err(Failure::Usage(format!(
            "this version cannot estimate a PSF from an image; give a shape: {}",
            PsfShape::FORMS
        )));
    }
    let psf = shape(&args.spec)?;
    check_outputs([args.output.as_path()], [])?;
    let peak = psf.taps().iter().copied().fold(0.0, f32::max);
    let (depth, factor) = match Format::of(&args.output)? {
        Format::Png => (Depth::U16, 65535.0 / peak),
        Format::Jpeg | Format::WebP => (Depth::U8, 255.0 / peak),
        _ => (Depth::F32, 1.0),
    };
    let size = Size { width: psf.width(), height: psf.height(), channels: 1 };
    let image = Image::new(size, psf.taps().iter().map(|tap| tap * factor).collect())?;
    Ok(save(&Picture::of_shape(image, depth).into(), &args.output)?)
}
