//! Restores one file: `cargo run --release --example restore -- blurred.png motion:15,30 sharp.png`

use std::path::Path;

use unsmear::io::Document;
use unsmear::{Options, PsfShape, blocking};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [input, shape, output] = arguments.as_slice() else {
        return Err("usage: restore INPUT SPEC OUTPUT".into());
    };
    if Path::new(output).exists() {
        return Err(format!("{output} exists already").into());
    }

    let (gpu, psf) = (blocking::context()?, shape.parse::<PsfShape>()?.to_psf()?);
    let mut document = Document::read(Path::new(input))?;
    for page in &mut document.pages {
        let restored = blocking::restore(&gpu, &page.scene(), &page.orient(&psf, None), &Options::default())?;
        println!("{:#?}", restored.report);
        page.replace_scene(restored.image, "restored")?;
    }
    document.write(Path::new(output))?;
    Ok(())
}
