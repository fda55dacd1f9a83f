//! Adapts `unified` to one blur:
//! `cargo run --release --example fine_tune -- disk:4 200 lens.safetensors photos/*.jpg`

use std::ops::ControlFlow;
use std::path::Path;

use unsmear::io::{self, Document};
use unsmear::train::{Event, Options, Pictures, Trainer};
use unsmear::{PsfShape, blocking};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [shape, steps, output, photos @ ..] = arguments.as_slice() else {
        return Err("usage: fine_tune SPEC STEPS OUTPUT PHOTO...".into());
    };
    if Path::new(output).exists() {
        return Err(format!("{output} exists already").into());
    }

    let mut pictures = Pictures::default();
    for photo in photos {
        pictures.add(&Document::read(Path::new(photo))?.pages[0].scene())?;
    }
    let mut options = Options::default();
    options.psfs = vec![shape.parse::<PsfShape>()?.to_psf()?];
    options.steps = Some(steps.parse()?);

    let trainer = Trainer::new(&blocking::context()?, &pictures, &options)?;
    let run = pollster::block_on(trainer.run(|event| {
        if let Event::Validated { validation, .. } = event {
            println!("step {}: {:.2} dB", validation.step, validation.psnr);
        }
        ControlFlow::Continue(())
    }))?;
    Ok(io::write_atomically(Path::new(output), &run.best_weights().to_safetensors())?)
}
