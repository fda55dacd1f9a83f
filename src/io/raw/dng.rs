//! Writing a DNG of one uncompressed strip, behind a camera's own EXIF.

use std::collections::BTreeMap;

use crate::error::ensure;
use crate::io::Depth;
use crate::{Result, Size};

// The numbers are those of TIFF/EP and of DNG 1.4.
pub const DESCRIPTION: u16 = 270;
pub const PHOTOMETRIC: u16 = 262;
pub const MAKE: u16 = 271;
pub const MODEL: u16 = 272;
pub const PATTERN_SIZE: u16 = 33421;
pub const PATTERN: u16 = 33422;
pub const CAMERA: u16 = 50708;
pub const COLOUR_MATRICES: [u16; 2] = [50721, 50722];
pub const CALIBRATIONS: [u16; 2] = [50723, 50724];
pub const ANALOG_BALANCE: u16 = 50727;
pub const NEUTRAL: u16 = 50728;
pub const BASELINE_EXPOSURE: u16 = 50730;
pub const ILLUMINANTS: [u16; 2] = [50778, 50779];
pub const FORWARD_MATRICES: [u16; 2] = [50964, 50965];
/// These two are values of [`PHOTOMETRIC`].
pub const MOSAIC: u16 = 32803;
pub const LINEAR: u16 = 34892;

/// The date, the artist, the copyright, and the directories of EXIF and GPS. The rest of the camera's first
/// directory describes its own samples.
const KEPT: [u16; 5] = [306, 315, 33432, 34665, 34853];
const EMPTY_EXIF: &[u8] = b"II*\0\x08\0\0\0\0\0\0\0\0\0";

#[derive(Clone, Debug)]
pub enum Value {
    Bytes(Vec<u8>),
    Text(String),
    Shorts(Vec<u16>),
    Long(u32),
    Fractions(Vec<f32>),
    SignedFractions(Vec<f32>),
}

pub type Tags = BTreeMap<u16, Value>;

impl Value {
    /// TIFF's type and count; and then its numbers in the machine's byte order, with the bytes of each.
    fn stored(&self) -> (u16, usize, Vec<u8>, usize) {
        const DENOMINATOR: i32 = 1_000_000;
        let fractions = |values: &[f32]| {
            let pairs =
                values.iter().flat_map(|value| [(value * DENOMINATOR as f32).round() as i32, DENOMINATOR]);
            pairs.flat_map(i32::to_ne_bytes).collect()
        };
        match self {
            Self::Bytes(bytes) => (1, bytes.len(), bytes.clone(), 1),
            Self::Text(text) => (2, text.len() + 1, [text.as_bytes(), &[0]].concat(), 1),
            Self::Shorts(values) => (3, values.len(), bytemuck::cast_slice(values).to_vec(), 2),
            Self::Long(value) => (4, 1, value.to_ne_bytes().to_vec(), 4),
            Self::Fractions(values) => (5, values.len(), fractions(values), 4),
            Self::SignedFractions(values) => (10, values.len(), fractions(values), 4),
        }
    }
}

/// The file begins as `exif` does, which keeps the offsets in a maker's note true. `samples` are in the
/// machine's byte order, and end at the greatest value of their depth, or at 1.
pub fn encode(
    samples: Vec<u8>,
    size: Size,
    depth: Depth,
    mut tags: Tags,
    exif: Option<&[u8]>,
) -> Result<Vec<u8>> {
    ensure!(samples.len() < 1 << 31, "a DNG ends at 2 GiB; write .tif instead");
    let mut file = File::after(exif);
    let each = |value: u16| Value::Shorts(vec![value; size.channels as usize]);
    let one = |value: u16| Value::Shorts(vec![value]);
    tags.extend([
        (254, Value::Long(0)),
        (256, Value::Long(size.width)),
        (257, Value::Long(size.height)),
        (258, each(8 * depth.bytes() as u16)),
        // No compression.
        (259, one(1)),
        // One strip: its bytes, its place and its rows.
        (279, Value::Long(samples.len() as u32)),
        (273, Value::Long(file.append(samples, depth.bytes()))),
        (278, Value::Long(size.height)),
        // Upright, with each pixel's samples together.
        (274, one(1)),
        (277, one(size.channels as u16)),
        (284, one(1)),
        (339, each(if depth.is_float() { 3 } else { 1 })),
        // The version, and the least that a reader needs.
        (50706, Value::Bytes(vec![1, 4, 0, 0])),
        (50707, Value::Bytes(vec![1, if depth.is_float() { 4 } else { 1 }, 0, 0])),
    ]);
    Ok(file.finish(tags))
}

/// The EXIF for an upright photo that was developed from a DNG with these tags.
pub fn exif_of_photo(tags: &Tags, exif: Option<&[u8]>) -> Vec<u8> {
    let names = tags.iter().filter(|(tag, _)| [MAKE, MODEL].contains(tag));
    File::after(exif).finish(names.map(|(&tag, value)| (tag, value.clone())).collect())
}

struct File(Vec<u8>);

impl File {
    fn after(exif: Option<&[u8]>) -> Self {
        let own = exif.map(|exif| Self(exif.to_vec())).filter(|file| file.kept().is_some());
        own.unwrap_or_else(|| Self(EMPTY_EXIF.to_vec()))
    }

    /// Puts a new first directory in place of the old one.
    fn finish(mut self, tags: Tags) -> Vec<u8> {
        let mut entries = self.kept().expect("it was checked");
        entries.extend(tags.into_iter().map(|(tag, value)| (tag, self.entry(tag, &value))));
        let directory = self.append((entries.len() as u16).to_ne_bytes().to_vec(), 2);
        self.0.extend(entries.into_values().flatten().chain([0; 4]));
        let offset = self.ordered(directory.to_ne_bytes().to_vec(), 4);
        self.0[4..8].copy_from_slice(&offset);
        self.0
    }

    /// From the machine's byte order to the file's, or back, for numbers of so many bytes.
    fn ordered(&self, mut bytes: Vec<u8>, width: usize) -> Vec<u8> {
        if self.0.starts_with(b"MM") != cfg!(target_endian = "big") {
            bytes.chunks_mut(width).for_each(<[u8]>::reverse);
        }
        bytes
    }

    /// Returns where they start.
    fn append(&mut self, bytes: Vec<u8>, width: usize) -> u32 {
        let start = self.0.len().next_multiple_of(4);
        self.0.resize(start, 0);
        self.0.append(&mut self.ordered(bytes, width));
        start as u32
    }

    /// A value of over four bytes goes into the file, and the entry points to it.
    fn entry(&mut self, tag: u16, value: &Value) -> Vec<u8> {
        let (kind, count, mut bytes, mut width) = value.stored();
        if bytes.len() > 4 {
            bytes = self.append(bytes, width).to_ne_bytes().to_vec();
            width = 4;
        }
        let head = self.ordered([tag, kind].map(u16::to_ne_bytes).concat(), 2);
        let mut entry =
            [head, self.ordered((count as u32).to_ne_bytes().to_vec(), 4), self.ordered(bytes, width)]
                .concat();
        entry.resize(12, 0);
        entry
    }

    fn number<const N: usize>(&self, at: usize) -> Option<[u8; N]> {
        self.ordered(self.0.get(at..at + N)?.to_vec(), N).try_into().ok()
    }

    /// The entries of its first directory that still hold; `None` if that is damaged.
    fn kept(&self) -> Option<BTreeMap<u16, Vec<u8>>> {
        let start = u32::from_ne_bytes(self.number(4)?) as usize;
        let mut kept = BTreeMap::new();
        for index in 0..usize::from(u16::from_ne_bytes(self.number(start)?)) {
            let at = start + 2 + 12 * index;
            let tag = u16::from_ne_bytes(self.number(at)?);
            if KEPT.contains(&tag) {
                kept.insert(tag, self.0.get(at..at + 12)?.to_vec());
            }
        }
        Some(kept)
    }
}
