//! Image files. What is read can be written back with only its samples changed.
//!
//! ```no_run
//! use std::path::Path;
//! use unsmear::io::Document;
//!
//! let stack = Document::read(Path::new("stack.tif"))?;
//! println!("{} pages of {}", stack.pages.len(), stack.pages[0].image.size());
//! for note in stack.write(Path::new("stack.fits"))? {
//!     println!("{note}");
//! }
//! # Ok::<(), unsmear::Error>(())
//! ```

mod axes;
mod depth;
mod exr;
mod fits;
mod format;
mod grid;
mod gzip;
mod jpeg;
mod notes;
mod npy;
mod orientation;
mod photo;
mod picture;
mod png;
mod raster;
#[cfg_attr(not(feature = "raw"), path = "raw/absent.rs")]
mod raw;
mod stack;
mod storage;
mod table;
mod taps;
mod tiff;

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::RwLock;

pub use axes::Axes;
pub use depth::Depth;
pub use format::Format;
pub use grid::encode_grid;
use picture::Native;
pub use picture::Picture;
use raster::Raster;
pub use stack::{Series, Stack};
pub use storage::OutputDepth;
pub use taps::{decode_beads, decode_taps, read_beads, read_taps};

use crate::error::ensure;
use crate::image::statistics::Spread;
use crate::{Error, Image, Result, Size};

/// A file's pictures: one, or a page for each TIFF plane, FITS image or EXR part.
#[derive(Clone, Debug)]
pub struct Document {
    /// There is at least one.
    pub pages: Vec<Picture>,
}

impl From<Picture> for Document {
    fn from(picture: Picture) -> Self {
        Self { pages: vec![picture] }
    }
}

impl Document {
    /// Reads a file, whose format is told from its contents.
    ///
    /// # Errors
    ///
    /// Fails if it cannot be read, is damaged or cut short, or holds no image that can be restored.
    pub fn read(path: &Path) -> Result<Self> {
        Self::decode_file(path, &read(path)?)
    }

    /// The same for a file that has been read already.
    ///
    /// # Errors
    ///
    /// As for [`Self::read`].
    pub fn decode_file(path: &Path, bytes: &[u8]) -> Result<Self> {
        Self::decode_with_axes(path, bytes, None)
    }

    /// The same, where the file has these axes. Any but an NPY array can have only one besides Y, X and S.
    ///
    /// # Errors
    ///
    /// As for [`Self::read`], or if the file is no array with such axes.
    pub fn decode_with_axes(path: &Path, bytes: &[u8], axes: Option<&Axes>) -> Result<Self> {
        let decoded = if Format::is_raw(path) { decode_raw(bytes, axes) } else { decode(bytes, axes) };
        decoded.map_err(|error| in_file(path, error))
    }

    /// The same for bytes with no name.
    ///
    /// # Errors
    ///
    /// As for [`Self::read`].
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        decode(bytes, None)
    }

    /// For each page, the one whose PSF and settings it should be restored with. The frames of each
    /// channel of a stack go by the one with the most contrast, so that none flickers. If `is_series`,
    /// so do pages that the file says nothing of.
    pub fn references(&self, is_series: bool) -> Vec<usize> {
        let series = Vec::from_iter(self.pages.iter().map(|page| page.series().or(is_series.then_some(0))));
        let mut best = HashMap::new();
        for (index, page) in self.pages.iter().enumerate() {
            let Some(channel) = series[index] else { continue };
            let contrast: f64 = Spread::of_channels(&page.image).into_iter().map(Spread::variance).sum();
            let (most, reference) = best.entry(channel).or_insert((contrast, index));
            if contrast > *most {
                (*most, *reference) = (contrast, index);
            }
        }
        series
            .iter()
            .enumerate()
            .map(|(index, channel)| channel.map_or(index, |channel| best[&channel].1))
            .collect()
    }

    /// Whether its file held a sensor's mosaic or a camera's own colours, rather than these pictures.
    pub fn is_of_sensor(&self) -> bool {
        self.pages.iter().any(|page| page.image.encoding.demosaiced)
    }

    /// Whether it is a z-stack that states all of its optics.
    pub fn states_optics(&self) -> bool {
        self.pages
            .iter()
            .all(|page| matches!(page.layer, picture::Layer::Slice(_)) && page.optics.is_complete())
    }

    /// Says what type of sample each page is to be written as.
    pub fn set_output_depth(&mut self, depth: OutputDepth) {
        self.pages.iter_mut().for_each(|page| page.output_depth = depth);
    }

    /// Writes the file whole or not at all, in the format of its extension. Returns a note on
    /// each thing that the format made it change or leave out.
    ///
    /// # Errors
    ///
    /// Fails if the format cannot hold the pages or channels, or the file cannot be written.
    pub fn write(&self, path: &Path) -> Result<Vec<String>> {
        let (bytes, notes) = self.encode(Format::of(path)?).map_err(|error| cannot_write(path, error))?;
        write_atomically(path, &bytes)?;
        Ok(notes)
    }

    /// The bytes of the file, and the same notes.
    ///
    /// # Errors
    ///
    /// Fails if the format cannot hold the pages or channels.
    pub fn encode(&self, format: Format) -> Result<(Vec<u8>, Vec<String>)> {
        format.ensure_holds(self)?;
        if format == Format::GzipFits {
            return self.encode(Format::Fits).and_then(|(bytes, notes)| Ok((gzip::packed(&bytes)?, notes)));
        }
        if let [page @ Picture { native: Native::Raw(camera), .. }] = &self.pages[..] {
            return match format {
                Format::Dng => Ok((raw::encode(page, camera)?, Vec::new())),
                _ => Self::from(raw::developed(page, camera, format)?).encode(format),
            };
        }
        let pages = self.pages.iter().zip(storage::choose(&self.pages, format));
        let rasters = Vec::from_iter(pages.map(|(page, storage)| Raster::new(page, format, storage)));
        let bytes = match format {
            Format::Tiff => tiff::encode(&rasters),
            Format::Fits => fits::encode(&rasters),
            Format::Exr => exr::encode(&rasters),
            Format::Npy => npy::encode(&rasters),
            format => photo::encode(&rasters[0], format),
        }?;
        Ok((bytes, notes::of(&rasters, format)))
    }
}

fn decode(bytes: &[u8], axes: Option<&Axes>) -> Result<Document> {
    let format = Format::of_contents(bytes)?;
    let mut pages = match format {
        Format::Tiff => tiff::decode(bytes)?,
        Format::Fits => fits::decode(bytes)?,
        Format::GzipFits => fits::decode(&gzip::unpacked_fits(bytes)?)?,
        Format::Exr => exr::decode(bytes)?,
        Format::Npy => npy::decode(bytes, axes)?,
        format => vec![photo::decode(bytes, format)?],
    };
    axes.iter().filter(|_| format != Format::Npy).try_for_each(|axes| axes.label(&mut pages))?;
    Ok(Document { pages })
}

fn decode_raw(bytes: &[u8], axes: Option<&Axes>) -> Result<Document> {
    let mut pages = vec![raw::decode(bytes)?];
    axes.iter().try_for_each(|axes| axes.label(&mut pages))?;
    Ok(Document { pages })
}

/// Read by every write while its temporary file exists.
static WRITING: RwLock<()> = RwLock::new(());

/// Waits for the writes that are under way, and lets no other begin while the result is held. A
/// process that exits meanwhile leaves no part of a file behind.
pub fn hold_writes() -> impl Sized {
    WRITING.write()
}

/// Writes bytes to a file that then has all of them, or is as it was.
///
/// # Errors
///
/// Fails if the file cannot be written.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    write_atomically_with(path, |file| file.write_all(bytes))
}

fn write_atomically_with(path: &Path, fill: impl FnOnce(&mut File) -> std::io::Result<()>) -> Result<()> {
    let _writing = WRITING.read();
    let write = || {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        // Made by `File`, it gets the usual permissions and not a temporary file's private ones.
        let mut file =
            tempfile::Builder::new().prefix(".unsmear").make_in(folder, |path| File::create_new(path))?;
        if let Ok(replaced) = std::fs::metadata(path) {
            file.as_file().set_permissions(replaced.permissions())?;
        }
        fill(file.as_file_mut())?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|error: std::io::Error| cannot_write(path, error))
}

/// A line for a file's log, for [`Picture::replace_scene`].
pub fn history(action: impl std::fmt::Display) -> String {
    format!("unsmear {}: {action}", env!("CARGO_PKG_VERSION"))
}

/// A file's bytes.
///
/// # Errors
///
/// Fails if it cannot be read.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| cannot_read(path, error))
}

fn cannot_read(path: &Path, error: impl std::fmt::Display) -> Error {
    Error::Input(format!("cannot read {path:?}: {error}"))
}

/// As [`cannot_read`], for a file whose axes the caller could name.
fn in_file(path: &Path, error: Error) -> Error {
    match error {
        Error::UnnamedAxes(cause) => Error::UnnamedAxes(cannot_read(path, cause).to_string()),
        other => cannot_read(path, other),
    }
}

fn cannot_write(path: &Path, error: impl std::fmt::Display) -> Error {
    Error::Input(format!("cannot write {path:?}: {error}"))
}

fn damaged(error: impl std::fmt::Display) -> Error {
    Error::Input(format!("it is damaged or cut short ({error}); copy or export it again"))
}

/// An encoder's refusal.
fn refused(error: impl std::fmt::Display) -> Error {
    Error::Input(error.to_string())
}

/// Counts the samples that a file's headers claim, before any memory is set aside for them.
struct Claims {
    samples: u64,
    most_samples: u64,
    pages: u64,
}

impl Default for Claims {
    fn default() -> Self {
        Self { samples: 0, most_samples: Size::MAX_SAMPLES, pages: 0 }
    }
}

const MOST_PAGES: u64 = 1 << 20;

impl Claims {
    fn add(&mut self, width: u64, height: u64, channels: u64) -> Result<Size> {
        let [width, height, channels] =
            [width, height, channels].map(|len| u32::try_from(len).unwrap_or(u32::MAX));
        let size = Size { width, height, channels };
        self.add_more(size, 1).map(|()| size)
    }

    fn add_more(&mut self, size: Size, pages: u32) -> Result<()> {
        let most = self.most_samples;
        self.samples += size.samples()? as u64 * u64::from(pages);
        self.pages += u64::from(pages);
        ensure!(
            self.samples <= most,
            "its pages together are over the limit of {most} samples; split the file"
        );
        ensure!(self.pages <= MOST_PAGES, "it has more than {MOST_PAGES} pages; split the file");
        Ok(())
    }
}

/// An image from one whole plane after another.
fn interleave(size: Size, planes: Vec<f32>) -> Result<Image> {
    let (channels, pixels) = (size.channels as usize, planes.len() / size.channels as usize);
    if channels == 1 {
        return Image::new(size, planes);
    }
    Image::new(size, (0..pixels).flat_map(|pixel| planes[pixel..].iter().step_by(pixels)).copied().collect())
}
