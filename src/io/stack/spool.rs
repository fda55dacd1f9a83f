//! Samples that move to a nameless temporary file once they are too many for memory.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::image::Store;
use crate::{Error, Result};

/// Up to 32 MiB stay in memory.
const MOST_IN_MEMORY: u64 = 8 << 20;

/// It grows as it is written to.
pub struct Spool {
    /// Where the file goes. The system's own temporary folder is often in memory.
    folder: PathBuf,
    memory: Vec<f32>,
    file: Option<Mutex<File>>,
}

impl Spool {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), memory: Vec::new(), file: None }
    }

    fn grow(&mut self, len: u64) -> std::io::Result<()> {
        if self.file.is_none() && len > MOST_IN_MEMORY {
            let mut file = tempfile::tempfile_in(&self.folder)?;
            file.write_all(bytemuck::cast_slice(&std::mem::take(&mut self.memory)))?;
            file.set_len(4 * len)?;
            self.file = Some(file.into());
        } else if self.file.is_none() && len > self.memory.len() as u64 {
            self.memory.resize(len as usize, 0.0);
        }
        Ok(())
    }

    fn at(
        &self,
        file: &Mutex<File>,
        first: u64,
        work: impl FnOnce(&mut File) -> std::io::Result<()>,
    ) -> Result<()> {
        let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(4 * first))
            .and_then(|_| work(&mut file))
            .map_err(|error| self.explain(&error))
    }

    fn explain(&self, error: &std::io::Error) -> Error {
        let folder = &self.folder;
        Error::Input(format!("a large stack needs room in {folder:?}, 12 bytes for each voxel: {error}"))
    }
}

impl Store for Spool {
    fn read(&self, first: u64, samples: &mut [f32]) -> Result<()> {
        match &self.file {
            Some(file) => self.at(file, first, |file| file.read_exact(bytemuck::cast_slice_mut(samples))),
            None => self.memory.read(first, samples),
        }
    }

    fn write(&mut self, first: u64, samples: &[f32]) -> Result<()> {
        self.grow(first + samples.len() as u64).map_err(|error| self.explain(&error))?;
        match &self.file {
            Some(file) => self.at(file, first, |file| file.write_all(bytemuck::cast_slice(samples))),
            None => Store::write(&mut self.memory, first, samples),
        }
    }

    fn blank(&self, len: u64) -> Result<Box<dyn Store>> {
        let mut blank = Self::new(&self.folder);
        blank.grow(len).map_err(|error| self.explain(&error))?;
        Ok(Box::new(blank))
    }
}
