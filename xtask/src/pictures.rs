//! A shaken photo, and comparing what a host makes of it with what the command does.

use std::path::{Path, PathBuf};

use crate::{Outcome, copy, output, read, root, unsmear};

pub struct Pictures {
    folder: PathBuf,
    pub width: usize,
    pub height: usize,
}

impl Pictures {
    /// Writes the photo as `blurred.png`.
    pub fn new(folder: &Path) -> Outcome<Self> {
        let (width, height) = (320, 256);
        let pictures = Self { folder: folder.to_owned(), width, height };
        copy(&root().join("assets/samples/shaken.jpg"), &folder.join("shaken.jpg"))?;
        // An amount of 0 only crops.
        pictures.unsmear(&format!("restore shaken.jpg --psf box:1 --method wiener --amount 0 --crop 96,32,{width},{height} -o blurred.png"))?;
        Ok(pictures)
    }

    pub fn unsmear(&self, line: &str) -> Outcome {
        output(unsmear("debug").args(line.split(' ')).current_dir(&self.folder)).map(drop)
    }

    /// The bytes of an RGB picture of 8 bits. Blurring by one pixel only converts a file.
    pub fn samples(&self, name: &str) -> Outcome<Vec<u8>> {
        self.unsmear(&format!("blur {name} --psf box:1 -o samples.npy"))?;
        let mut bytes = read(&self.folder.join("samples.npy"))?;
        Ok(bytes.split_off(bytes.len().saturating_sub(3 * self.width * self.height)))
    }

    /// Fails unless these samples are those of a file, and unlike the blurred ones.
    pub fn ensure_same(&self, samples: &[u8], expected: &str) -> Outcome {
        if samples != self.samples(expected)? || samples == self.samples("blurred.png")? {
            return Err(format!("the result is not the command's {:?}", self.folder.join(expected)));
        }
        Ok(())
    }
}
