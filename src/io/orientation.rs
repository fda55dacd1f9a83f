//! EXIF's and TIFF's eight ways for stored pixels to lie.

use crate::Size;

/// How to get from the upright picture to the stored one: flip, and then transpose.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Orientation {
    pub flip_rows: bool,
    flip_columns: bool,
    transpose: bool,
}

impl Orientation {
    pub fn from_tag(tag: u16) -> Self {
        Self {
            flip_rows: matches!(tag, 3 | 4 | 7 | 8),
            flip_columns: matches!(tag, 2 | 3 | 6 | 7),
            transpose: (5..=8).contains(&tag),
        }
    }

    pub fn inverse(self) -> Self {
        if self.transpose {
            Self { flip_rows: self.flip_columns, flip_columns: self.flip_rows, ..self }
        } else {
            self
        }
    }

    pub fn size(self, size: Size) -> Size {
        if self.transpose { Size { width: size.height, height: size.width, ..size } } else { size }
    }

    /// Which pixels of an image of this size make up row `y` of the turned one.
    pub fn row(self, size: Size, y: u32) -> impl Iterator<Item = usize> + Clone {
        (0..self.size(size).width).map(move |x| {
            let (row, column) = if self.transpose { (x, y) } else { (y, x) };
            let row = if self.flip_rows { size.height - 1 - row } else { row };
            let column = if self.flip_columns { size.width - 1 - column } else { column };
            row as usize * size.width as usize + column as usize
        })
    }
}
