//! The decoder refuses palettes and packed samples, and turns over floats whose zero is white. So it
//! is shown those directories as plain grey, which it decompresses all the same. It is also kept from
//! seeing a second description, which would take the place of the first.

use std::collections::BTreeMap;
use std::io::{Read, Seek, SeekFrom};

use tiff::TiffResult;
use tiff::tags::{ByteOrder, Tag, Type};

use super::{number, samples};
use crate::Size;

pub type Decoder<'a> = tiff::decoder::Decoder<Disguise<'a>>;

pub trait Source: Read + Seek {}

impl<T: Read + Seek> Source for T {}

/// A file that reads as if some of its bytes were others.
pub struct Disguise<'a> {
    file: &'a mut dyn Source,
    changes: BTreeMap<u64, u8>,
}

impl<'a> Disguise<'a> {
    pub fn new(file: &'a mut dyn Source) -> Self {
        Self { file, changes: BTreeMap::new() }
    }

    /// So many of the file's own bytes, if it has them.
    pub fn bytes_at(&mut self, start: u64, len: usize) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        self.file.seek(SeekFrom::Start(start)).ok()?;
        (&mut *self.file).take(len as u64).read_to_end(&mut bytes).ok()?;
        (bytes.len() == len).then_some(bytes)
    }
}

impl Read for Disguise<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        if self.changes.is_empty() {
            return self.file.read(buffer);
        }
        let start = self.file.stream_position()?;
        let len = self.file.read(buffer)?;
        for (at, &byte) in self.changes.range(start..start + len as u64) {
            buffer[(at - start) as usize] = byte;
        }
        Ok(len)
    }
}

impl Seek for Disguise<'_> {
    fn seek(&mut self, to: SeekFrom) -> std::io::Result<u64> {
        self.file.seek(to)
    }
}

/// Reads the current directory, the `index`th, again as grey. Packed samples become rows of bytes.
pub fn as_plain_grey(decoder: &mut Decoder<'_>, index: usize, size: Size, bits: u32) -> TiffResult<()> {
    let mut values = vec![(Tag::PhotometricInterpretation, 1)];
    if samples::is_packed(bits) {
        let is_planar = number(decoder, Tag::PlanarConfiguration) == Some(2);
        let pixel_bits = u64::from(bits) * if is_planar { 1 } else { u64::from(size.channels) };
        for tag in [Tag::ImageWidth, Tag::TileWidth] {
            values
                .extend(number(decoder, tag).map(|width| (tag, (u64::from(width) * pixel_bits).div_ceil(8))));
        }
        values.push((Tag::BitsPerSample, 8));
        values.extend((!is_planar).then_some((Tag::SamplesPerPixel, 1)));
    }
    let entries = Entries::of(decoder)?;
    for &(start, tag) in &entries.tags {
        if let Some(&(_, value)) = values.iter().find(|(changed, _)| *changed == tag) {
            let fields = [(Type::LONG.to_u16().into(), 2), (1, entries.count_len), (value, 4)];
            change(decoder, start + 2, &fields);
        }
    }
    decoder.seek_to_image(index)
}

/// tifffile puts a note of the array's shape after the description that it is given, such as OME's.
pub fn with_one_description(decoder: &mut Decoder<'_>) -> TiffResult<()> {
    let tags = Entries::of(decoder)?.tags;
    for (start, _) in tags.into_iter().filter(|&(_, tag)| tag == Tag::ImageDescription).skip(1) {
        // Nothing reads or keeps that tag.
        change(decoder, start, &[(Tag::FreeOffsets.to_u16().into(), 2)]);
    }
    decoder.seek_to_image(0)
}

/// Makes the file read as these numbers from `start` on, each in so many bytes.
fn change(decoder: &mut Decoder<'_>, start: u64, fields: &[(u64, usize)]) {
    let order = decoder.byte_order();
    let bytes = fields.iter().flat_map(|&(value, len)| match order {
        ByteOrder::LittleEndian => value.to_le_bytes()[..len].to_vec(),
        ByteOrder::BigEndian => value.to_be_bytes()[8 - len..].to_vec(),
    });
    decoder.inner().changes.extend((start..).zip(bytes));
}

/// Those of the current directory.
struct Entries {
    /// Where each starts, and its tag.
    tags: Vec<(u64, Tag)>,
    /// The bytes in which an entry counts its values.
    count_len: usize,
}

impl Entries {
    fn of(decoder: &mut Decoder<'_>) -> TiffResult<Self> {
        const BIG_TIFF: u8 = 43;
        let is_big = decoder.inner().bytes_at(2, 2).is_some_and(|version| version.contains(&BIG_TIFF));
        let start = decoder.ifd_pointer().map_or(0, |pointer| pointer.0);
        decoder.goto_offset_u64(start)?;
        let count = if is_big { decoder.read_long8()? } else { decoder.read_short()?.into() };
        let (first, entry_len, count_len) = if is_big { (8, 20, 8) } else { (2, 12, 4) };
        let mut tags = Vec::new();
        for entry in (0..count).map(|entry| start + first + entry * entry_len) {
            decoder.goto_offset_u64(entry)?;
            tags.push((entry, Tag::from_u16_exhaustive(decoder.read_short()?)));
        }
        Ok(Self { tags, count_len })
    }
}
