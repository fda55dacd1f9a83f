//! Restores one file: `cargo run --release --example restore -- blurred.png motion:15,30 sharp.png`

use std::path::Path;

use unsmear::io::Picture;
use unsmear::{Options, PsfShape, blocking};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [input, shape, output] = arguments.as_slice() else {
        return Err("usage: restore INPUT SPEC OUTPUT".into());
    };
    if Path::new(output).exists() {
        return Err(format!("{output} exists already").into());
    }

    let mut picture = Picture::read(Path::new(input))?;
    let psf = shape.parse::<PsfShape>()?.to_psf()?;
    let restored = blocking::restore(&blocking::context()?, &picture.image, &psf, &Options::default())?;
    println!("{:#?}", restored.report);
    picture.image = restored.image;
    picture.write(Path::new(output))?;
    Ok(())
}
