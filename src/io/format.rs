//! The formats: how each is recognised, and what it can hold.

use std::path::Path;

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
}

const NAMES: &str = "PNG, JPEG, TIFF, WebP, OpenEXR, Radiance HDR, FITS or NPY";
const RAW_EXTENSIONS: [&str; 14] =
    ["arw", "cr2", "cr3", "crw", "dng", "iiq", "nef", "nrw", "orf", "pef", "raf", "rw2", "srw", "3fr"];
pub(super) const RAW: &str =
    "it is a camera's RAW file; develop it to a 16-bit TIFF first, as `darktable-cli FILE out.tif` does";

/// Most RAW files are TIFFs whose first page is a small preview, so only their names give them away.
pub(super) fn refuse_by_name(path: &Path) -> Result<()> {
    ensure!(!RAW_EXTENSIONS.contains(&extension(path).as_str()), "{RAW}");
    Ok(())
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

impl Format {
    /// The format that a path's extension names.
    ///
    /// # Errors
    ///
    /// Fails if it names none.
    pub fn of(path: &Path) -> Result<Self> {
        Ok(match extension(path).as_str() {
            "png" => Self::Png,
            "jpg" | "jpeg" => Self::Jpeg,
            "tif" | "tiff" => Self::Tiff,
            "webp" => Self::WebP,
            "exr" => Self::Exr,
            "hdr" => Self::Hdr,
            "fits" | "fit" | "fts" => Self::Fits,
            "npy" => Self::Npy,
            _ => {
                let endings = ".png, .jpg, .tif, .webp, .exr, .hdr, .fits or .npy";
                return Err(Error::Input(format!("cannot write {path:?}: its name must end in {endings}")));
            }
        })
    }

    pub(super) fn sniff(bytes: &[u8]) -> Result<Self> {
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
            [0x1f, 0x8b, ..] => refuse("it is compressed with gzip; unpack it first with `gunzip`"),
            _ => refuse(&format!("it is not a {NAMES} file; convert it to one of those")),
        }
    }

    /// The types of sample that it has, the deepest last. None means all.
    pub(super) fn depths(self) -> &'static [Depth] {
        match self {
            Self::Png => &[Depth::U8, Depth::U16],
            Self::Jpeg | Self::WebP => &[Depth::U8],
            Self::Exr => &[Depth::F16, Depth::F32],
            Self::Hdr => &[Depth::F32],
            Self::Tiff | Self::Fits | Self::Npy => &[],
        }
    }

    /// Checks that the format can hold a document's pages and channels.
    ///
    /// # Errors
    ///
    /// Fails if it cannot.
    pub fn ensure_holds(self, document: &Document) -> Result<()> {
        let count = document.pages.len();
        ensure!(count > 0, "there is no page to write");
        let has_pages = matches!(self, Self::Tiff | Self::Fits | Self::Exr);
        ensure!(count == 1 || has_pages, "{self} cannot hold {count} pages; write .tif or .fits instead");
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
                Self::Fits | Self::Npy => true,
            };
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
            Self::Fits => "FITS",
            Self::Npy => "NPY",
        })
    }
}
