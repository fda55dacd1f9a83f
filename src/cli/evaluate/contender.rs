//! What is being scored: one of our methods, or another program.

use std::ffi::OsString;
use std::process::Command;

use unsmear::io::{Depth, Document, Picture};
use unsmear::{Context, Error, Image, Options, Psf, Result, Size, blocking};

pub struct Contender {
    pub context: Context,
    /// A program and its first arguments, or nothing.
    pub program: Vec<OsString>,
}

impl Contender {
    pub fn restore(&self, image: &Image, psf: &Psf, options: &Options) -> Result<Image> {
        let Some((program, arguments)) = self.program.split_first() else {
            return Ok(blocking::restore(&self.context, image, psf, options)?.image);
        };
        let failed = |error: &dyn std::fmt::Display| Error::Input(format!("cannot run {program:?}: {error}"));
        let folder = tempfile::tempdir().map_err(|error| failed(&error))?;
        let paths = ["image.npy", "psf.npy", "result.npy"].map(|name| folder.path().join(name));
        let taps =
            Image::new(Size { width: psf.width(), height: psf.height(), channels: 1 }, psf.taps().to_vec())?;
        for (image, path) in [image.clone(), taps].into_iter().zip(&paths) {
            Document::from(Picture::new(image, Depth::F32)).write(path)?;
        }
        let status =
            Command::new(program).args(arguments).args(&paths).status().map_err(|error| failed(&error))?;
        if !status.success() {
            return Err(failed(&format_args!("it ended with {status}")));
        }
        let result = Document::read(&paths[2])?.pages.swap_remove(0).image;
        if result.size() != image.size() {
            return Err(failed(&format_args!("it made {} of {}", result.size(), image.size())));
        }
        Ok(result)
    }
}
