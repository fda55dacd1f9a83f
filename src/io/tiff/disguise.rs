//! The decoder refuses palettes and packed samples, and turns over floats whose zero is white. So it
//! is shown those directories as plain grey, which it decompresses all the same.

use std::io::{Cursor, Read, Seek, SeekFrom};

use tiff::TiffResult;
use tiff::tags::{ByteOrder, Tag, Type};

use super::{number, samples};
use crate::Size;

pub type Decoder<'a> = tiff::decoder::Decoder<Disguise<'a>>;

/// A file that reads as if some of its bytes were others.
pub struct Disguise<'a> {
    file: Cursor<&'a [u8]>,
    changes: Vec<(u64, u8)>,
}

impl<'a> Disguise<'a> {
    pub fn new(file: &'a [u8]) -> Self {
        Self { file: Cursor::new(file), changes: Vec::new() }
    }

    pub fn file(&self) -> &'a [u8] {
        self.file.get_ref()
    }
}

impl Read for Disguise<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let start = self.file.position();
        let len = self.file.read(buffer)?;
        for &(at, byte) in self.changes.iter().filter(|(at, _)| (start..start + len as u64).contains(at)) {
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
    decoder.inner().changes = changes(decoder, &values)?;
    decoder.seek_to_image(index)
}

/// What makes each of these tags hold one 32-bit number.
fn changes(decoder: &mut Decoder<'_>, values: &[(Tag, u64)]) -> TiffResult<Vec<(u64, u8)>> {
    const BIG_TIFF: u8 = 43;
    let order = decoder.byte_order();
    let bytes_of = |value: u64, len: usize| match order {
        ByteOrder::LittleEndian => value.to_le_bytes()[..len].to_vec(),
        ByteOrder::BigEndian => value.to_be_bytes()[8 - len..].to_vec(),
    };
    let is_big = decoder.inner().file()[2..4].contains(&BIG_TIFF);
    let start = decoder.ifd_pointer().map_or(0, |pointer| pointer.0);
    decoder.goto_offset_u64(start)?;
    let entries = if is_big { decoder.read_long8()? } else { decoder.read_short()?.into() };
    let [first, entry_len, count_len] = if is_big { [8, 20, 8] } else { [2, 12, 4] };

    let mut changes = Vec::new();
    for entry in (0..entries).map(|entry| start + first + entry * entry_len) {
        decoder.goto_offset_u64(entry)?;
        let found = decoder.read_short()?;
        if let Some(&(_, value)) = values.iter().find(|(tag, _)| tag.to_u16() == found) {
            let fields = [
                bytes_of(Type::LONG.to_u16().into(), 2),
                bytes_of(1, count_len as usize),
                bytes_of(value, 4),
            ];
            changes.extend((entry + 2..).zip(fields.concat()));
        }
    }
    Ok(changes)
}
