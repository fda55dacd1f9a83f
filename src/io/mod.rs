//! Image files: PNG, JPEG and NumPy's NPY.

mod npy;
mod photo;

use std::io::Write;
use std::path::Path;

use crate::error::ensure;
use crate::{Encoding, Error, Image, Result, Size};

/// A file's type of sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "they are Rust's number types")]
pub enum Depth {
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F16,
    F32,
    F64,
}

impl Depth {
    /// The least and greatest value, for whole numbers.
    fn limits(self) -> Option<[f32; 2]> {
        Some(match self {
            Self::U8 => [0.0, 255.0],
            Self::U16 => [0.0, 65535.0],
            Self::U32 => [0.0, u32::MAX as f32],
            Self::U64 => [0.0, u64::MAX as f32],
            Self::I8 => [-128.0, 127.0],
            Self::I16 => [-32768.0, 32767.0],
            Self::I32 => [i32::MIN as f32, i32::MAX as f32],
            Self::I64 => [i64::MIN as f32, i64::MAX as f32],
            Self::F16 | Self::F32 | Self::F64 => return None,
        })
    }

    fn encoding(self) -> Encoding {
        let full_scale = self.limits().filter(|_| matches!(self, Self::U8 | Self::U16)).map(|[_, top]| top);
        Encoding { full_scale, rounded: self.limits().is_some(), ..Encoding::default() }
    }
}

/// A file format that can be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names say it")]
pub enum Format {
    Png,
    Jpeg,
    Npy,
}

impl Format {
    /// The format that a path's extension names.
    ///
    /// # Errors
    ///
    /// Fails if it names none.
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().and_then(|extension| extension.to_str()).map(str::to_lowercase).as_deref() {
            Some("png") => Ok(Self::Png),
            Some("jpg" | "jpeg") => Ok(Self::Jpeg),
            Some("npy") => Ok(Self::Npy),
            _ => Err(Error::Input(format!("cannot write {path:?}: its name must end in .png, .jpg or .npy"))),
        }
    }

    /// Checks that the format can hold this many channels.
    ///
    /// # Errors
    ///
    /// Fails if it cannot.
    pub fn ensure_holds(self, channels: u32) -> Result<()> {
        let holds = match self {
            Self::Png => channels <= 4,
            Self::Jpeg => channels == 1 || channels == 3,
            Self::Npy => true,
        };
        ensure!(holds, "that format cannot hold {channels} channels; write .npy instead");
        Ok(())
    }
}

/// An image with the rest of its file, which goes back out unchanged.
#[derive(Clone, Debug)]
pub struct Picture {
    /// The colour channels, in the file's own units, turned upright.
    pub image: Image,
    /// The type that they were stored as.
    pub depth: Depth,
    alpha: Option<Vec<f32>>,
    icc_profile: Option<Vec<u8>>,
    exif: Option<Vec<u8>>,
}

impl Picture {
    /// A picture with nothing but samples.
    pub fn new(image: Image, depth: Depth) -> Self {
        Self { image, depth, alpha: None, icc_profile: None, exif: None }
    }

    /// Reads a file, whose format is told from its contents.
    ///
    /// # Errors
    ///
    /// Fails if it cannot be read, is damaged or cut short, or holds no image.
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path).map_err(|error| Error::Input(error.to_string()));
        bytes
            .and_then(|bytes| Self::decode(&bytes))
            .map_err(|error| Error::Input(format!("cannot read {path:?}: {error}")))
    }

    /// The same for a file in memory.
    ///
    /// # Errors
    ///
    /// As for [`Self::read`].
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        ensure!(!bytes.is_empty(), "the file is empty");
        if bytes.starts_with(b"\x93NUMPY") { npy::decode(bytes) } else { photo::decode(bytes) }
    }

    /// Another image with this picture's depth and colour profile.
    pub fn with_colours_of(&self, image: Image) -> Self {
        Self { icc_profile: self.icc_profile.clone(), ..Self::new(image, self.depth) }
    }

    /// Writes the file whole or not at all, in the format of its extension. Returns a note on
    /// each thing that the format made it change.
    ///
    /// # Errors
    ///
    /// Fails if the format cannot hold the channels, or the file cannot be written.
    pub fn write(&self, path: &Path) -> Result<Vec<String>> {
        let format = Format::of(path)?;
        let written = self.encode(format).and_then(|(bytes, notes)| {
            write_atomically(path, &bytes).map_err(|error| Error::Input(error.to_string()))?;
            Ok(notes)
        });
        written.map_err(|error| Error::Input(format!("cannot write {path:?}: {error}")))
    }

    /// The bytes of the file, and the same notes.
    ///
    /// # Errors
    ///
    /// Fails if the format cannot hold the channels.
    pub fn encode(&self, format: Format) -> Result<(Vec<u8>, Vec<String>)> {
        let (mut size, mut notes) = (self.image.size(), Vec::new());
        format.ensure_holds(size.channels)?;
        let mut samples = match &self.alpha {
            Some(alpha) if format != Format::Jpeg => {
                ensure!(
                    alpha.len() as u64 == u64::from(size.width) * u64::from(size.height),
                    "the image no longer matches its alpha"
                );
                let pixels = self.image.samples().chunks(size.channels as usize).zip(alpha);
                size.channels += 1;
                pixels.flat_map(|(colour, alpha)| colour.iter().chain([alpha])).copied().collect()
            }
            alpha => {
                notes.extend(alpha.as_ref().map(|_| "JPEG has no alpha, so it was left out".to_owned()));
                self.image.samples().to_vec()
            }
        };
        let (depth, factor) = self.depth_for(format);
        if factor != 1.0 {
            notes.push(format!(
                "values were multiplied by {factor} to suit the format; .npy keeps their units"
            ));
        }
        if let Some([least, most]) = depth.limits() {
            let mut clipped = 0;
            for sample in &mut samples {
                let rounded = (*sample * factor).round_ties_even();
                *sample = rounded.clamp(least, most);
                clipped += usize::from(*sample != rounded);
            }
            notes.extend(
                (clipped > 0).then(|| {
                    format!("{clipped} of {} samples were clipped to {least}..{most}", samples.len())
                }),
            );
        }
        let bytes = match format {
            Format::Npy => npy::encode(size, &samples, depth),
            _ => photo::encode(self, format, size, &samples, depth),
        };
        Ok((bytes?, notes))
    }

    /// The nearest depth that a format has, and what values must be multiplied by for it. They
    /// keep their units if whole numbers can show them.
    fn depth_for(&self, format: Format) -> (Depth, f32) {
        let (deepest, top) = if format == Format::Png { (Depth::U16, 65535.0) } else { (Depth::U8, 255.0) };
        if format == Format::Npy || self.depth == Depth::U8 || self.depth == deepest {
            return (self.depth, 1.0);
        }
        let most = self.image.samples().iter().copied().fold(0.0, f32::max);
        // Restoring overshoots, so a range is recognised with some room above it.
        match self.image.encoding.full_scale {
            Some(full_scale) => (deepest, top / full_scale),
            None if most == 0.0 || (0.1..4.0).contains(&most) && self.depth.limits().is_none() => {
                (deepest, top)
            }
            None if (64.0..2.0 * 255.0).contains(&most) => (Depth::U8, 1.0),
            None if (64.0..=top).contains(&most) => (deepest, 1.0),
            None => (deepest, top / most),
        }
    }
}

fn size_of(width: u64, height: u64, channels: u64) -> Result<Size> {
    let [width, height, channels] =
        [width, height, channels].map(|len| u32::try_from(len).unwrap_or(u32::MAX));
    let size = Size { width, height, channels };
    size.samples().map(|_| size)
}

fn write_atomically(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // Made by `File`, it gets the usual permissions and not a temporary file's private ones.
    let mut file = tempfile::Builder::new()
        .prefix(".unsmear")
        .make_in(folder, |path| std::fs::File::create_new(path))?;
    file.write_all(bytes)?;
    if let Ok(replaced) = std::fs::metadata(path) {
        file.as_file().set_permissions(replaced.permissions())?;
    }
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}
