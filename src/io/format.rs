//! The formats: how each is recognised, and what it can hold.

use std::path::{Path, PathBuf};

use super::picture::Native;
use super::{Depth, Document};
use crate::error::ensure;
use crate::{Error, Result};

/// A file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names say it")]
pub enum Format {
    Png,
    Jpeg,
    Tiff,
    WebP,
    Exr,
    Hdr,
    Fits,
    Npy,
    /// FITS, compressed whole by gzip.
    GzipFits,
    /// A camera's linear colours, for a raw developer.
    Dng,
}

const NAMES: &str = "PNG, JPEG, TIFF, WebP, OpenEXR, Radiance HDR, FITS or NPY";
/// Each format's usual ending comes first.
#[rustfmt::skip]
const ENDINGS: [(&str, Format); 23] = {
    use Format::*;
    [
        (".png", Png), (".webp", WebP), (".exr", Exr), (".hdr", Hdr), (".npy", Npy), (".dng", Dng),
        (".jpg", Jpeg), (".jpeg", Jpeg), (".jpe", Jpeg), (".jfif", Jpeg),
        (".tif", Tiff), (".tiff", Tiff), (".ome.tif", Tiff), (".ome.tiff", Tiff),
        (".fits", Fits), (".fit", Fits), (".fts", Fits), (".fz", Fits), (".fits.fz", Fits), (".fit.fz", Fits),
        (".fits.gz", GzipFits), (".fit.gz", GzipFits), (".fts.gz", GzipFits),
    ]
};
const RAW_EXTENSIONS: [&str; 14] =
    ["arw", "cr2", "cr3", "crw", "dng", "iiq", "nef", "nrw", "orf", "pef", "raf", "rw2", "srw", "3fr"];

/// The longest of the known endings that a file's name has.
fn ending(path: &Path) -> Option<(&'static str, Format)> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    let matches =
        ENDINGS.into_iter().filter(|(ending, _)| name.len() > ending.len() && name.ends_with(ending));
    matches.max_by_key(|(ending, _)| ending.len())
}

impl Format {
    /// Whether a path names a camera's RAW file. Most are TIFFs whose first page is a small preview, so only
    /// their names give them away.
    pub fn is_raw(path: &Path) -> bool {
        let extension = path.extension().unwrap_or_default();
        RAW_EXTENSIONS.iter().any(|raw| extension.eq_ignore_ascii_case(raw))
    }

    /// The format that a path's extension names.
    ///
    /// # Errors
    ///
    /// Fails if it names none.
    pub fn of(path: &Path) -> Result<Self> {
        let endings = ".png, .jpg, .tif, .webp, .exr, .hdr, .fits, .npy or .dng";
        let unknown = || Error::Input(format!("cannot write {path:?}: its name must end in {endings}"));
        ending(path).map(|(_, format)| format).ok_or_else(unknown)
    }

    /// The name for a file that is made from another: with `suffix` before the ending, and with
    /// this format's ending if the name has none that tells a format.
    pub fn name_after(self, input: &Path, suffix: &str) -> PathBuf {
        let mut stem = PathBuf::from(input.file_name().unwrap_or("image".as_ref()));
        let mut extensions = Vec::new();
        match ending(input) {
            Some((ending, _)) => {
                for _ in ending.matches('.') {
                    extensions.push(stem.extension().unwrap_or_default().to_owned());
                    stem.set_extension("");
                }
            }
            None => extensions.extend(
                ENDINGS.iter().find(|(_, format)| *format == self).map(|(ending, _)| ending[1..].into()),
            ),
        }
        stem.as_mut_os_string().push(suffix);
        extensions.iter().rfold(stem, |name, extension| name.with_added_extension(extension))
    }

    /// The format that a file's first bytes show.
    ///
    /// # Errors
    ///
    /// Fails if they show none, and says how to convert such a file.
    pub fn of_contents(bytes: &[u8]) -> Result<Self> {
        let refuse = |reason: &str| Err(Error::Input(reason.to_owned()));
        match bytes {
            [] => refuse("the file is empty"),
            [0x89, b'P', b'N', b'G', ..] => Ok(Self::Png),
            [0xff, 0xd8, ..] => Ok(Self::Jpeg),
            [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => Ok(Self::Tiff),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Ok(Self::WebP),
            [0x76, 0x2f, 0x31, 0x01, ..] => Ok(Self::Exr),
            [b'#', b'?', ..] => Ok(Self::Hdr),
            [b'S', b'I', b'M', b'P', b'L', b'E', ..] => Ok(Self::Fits),
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Ok(Self::Npy),
            [_, _, _, _, b'f', b't', b'y', b'p', ..] => refuse(
                "it is a HEIC or AVIF file, or a video; convert it first, as `heif-convert FILE out.png` does",
            ),
            [0x1f, 0x8b, ..] => Ok(Self::GzipFits),
            _ => refuse(&format!("it is not a {NAMES} file; convert it to one of those")),
        }
    }

    /// The types of sample that it has, the deepest last.
    fn depths(self) -> &'static [Depth] {
        match self {
            Self::Png => &[Depth::U8, Depth::U16],
            Self::Jpeg | Self::WebP => &[Depth::U8],
            Self::Exr => &[Depth::F16, Depth::F32],
            Self::Hdr => &[Depth::F32],
            Self::Dng => &[Depth::U16],
            Self::Tiff | Self::Fits | Self::GzipFits | Self::Npy => &Depth::ALL,
        }
    }

    pub(super) fn has_depth(self, depth: Depth) -> bool {
        self.depths().contains(&depth)
    }

    pub(super) fn deepest(self) -> Depth {
        self.depths()[self.depths().len() - 1]
    }

    pub(super) fn holds_exif(self) -> bool {
        matches!(self, Self::Png | Self::Jpeg | Self::WebP)
    }

    /// Checks that the format can hold a document's pages and channels.
    ///
    /// # Errors
    ///
    /// Fails if it cannot.
    pub fn ensure_holds(self, document: &Document) -> Result<()> {
        let count = document.pages.len();
        ensure!(count > 0, "there is no page to write");
        let has_pages = match (self, &document.pages[0].native) {
            (Self::Npy, Native::Npy(array)) => array.pages() == count,
            _ => matches!(self, Self::Tiff | Self::Fits | Self::GzipFits | Self::Exr),
        };
        ensure!(count == 1 || has_pages, "{self} cannot hold {count} pages; write .tif or .fits instead");
        let is_raw = matches!(document.pages[0].native, Native::Raw(_));
        ensure!(is_raw || self != Self::Dng, "only a camera's RAW file can become a DNG; write .tif instead");
        let longest = match self {
            Self::WebP => 16383,
            Self::Jpeg => 65535,
            _ => u32::MAX,
        };
        for page in &document.pages {
            let size = page.image.size();
            let holds = match self {
                Self::Png | Self::WebP if page.alpha.is_none() => size.channels <= 4 && !page.is_cmyk(),
                Self::Png | Self::WebP | Self::Jpeg | Self::Hdr => size.channels == 1 || size.channels == 3,
                Self::Tiff | Self::Exr => size.channels < u16::MAX.into(),
                Self::Fits | Self::GzipFits | Self::Npy | Self::Dng => true,
            };
            let has_depth = page.output_depth.named().is_none_or(|depth| self.has_depth(depth));
            ensure!(has_depth, "{self} has no samples of that depth; write .tif instead");
            ensure!(holds, "{self} cannot hold these {} channels; write .tif or .npy instead", size.channels);
            ensure!(
                size.width.max(size.height) <= longest,
                "{self} ends at {longest} pixels a side; write .png or .tif instead"
            );
        }
        Ok(())
    }
}

impl std::fmt::Display for Format {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Png => "PNG",
            Self::Jpeg => "JPEG",
            Self::Tiff => "TIFF",
            Self::WebP => "WebP",
            Self::Exr => "OpenEXR",
            Self::Hdr => "Radiance HDR",
            Self::Fits | Self::GzipFits => "FITS",
            Self::Npy => "NPY",
            Self::Dng => "DNG",
        })
    }
}
