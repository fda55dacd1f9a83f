//! A rectangle of an image's pixels.

use super::Size;
use crate::error::{Result, ensure};

/// A rectangle of pixels. A [`Size`] converts to the whole of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    /// Its first column.
    pub left: u32,
    /// Its first row.
    pub top: u32,
    /// In pixels.
    pub width: u32,
    /// In pixels.
    pub height: u32,
}

impl From<Size> for Region {
    fn from(size: Size) -> Self {
        Self { left: 0, top: 0, width: size.width, height: size.height }
    }
}

impl Region {
    pub(crate) fn ensure_inside(self, size: Size) -> Result<()> {
        let Self { left, top, width, height } = self;
        let fits = |start: u32, len: u32, whole: u32| start <= whole && len <= whole - start;
        ensure!(
            fits(left, width, size.width) && fits(top, height, size.height),
            "{width}x{height} pixels at ({left}, {top}) are not all inside an image of {size}"
        );
        Ok(())
    }
}
