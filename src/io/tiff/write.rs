//! Writing uncompressed strips, which every reader takes. Noisy samples would barely shrink.

use std::io::{Cursor, Seek, Write};

use tiff::TiffResult;
use tiff::encoder::{DirectoryEncoder, TiffEncoder, TiffKind, TiffKindBig, TiffKindStandard};
use tiff::tags::{Tag, Type};

use super::tags::{Colours, Field};
use super::{Tags, description};
use crate::io::picture::Native;
use crate::io::{Depth, Raster, refused};
use crate::{Result, Size};

const STRIP_BYTES: usize = 1 << 20;
/// TIFF/EP's ImageHistory.
const HISTORY: Tag = Tag::Unknown(37395);

pub trait Sink: Write + Seek {}

impl<T: Write + Seek> Sink for T {}

type Directory<'a, 'b, Kind> = DirectoryEncoder<'a, &'b mut dyn Sink, Kind>;

pub fn encode(rasters: &[Raster<'_>]) -> Result<Vec<u8>> {
    let mut file = Cursor::new(Vec::with_capacity(rasters.iter().map(page_bytes).sum::<usize>() + (1 << 16)));
    write(&mut file, rasters, |index| Ok(pixels(&rasters[index])))?;
    Ok(file.into_inner())
}

/// Each page's [`pixels`] are asked for once, in turn.
pub fn write(
    file: &mut dyn Sink,
    rasters: &[Raster<'_>],
    pixels: impl Fn(usize) -> Result<Vec<u8>>,
) -> Result<()> {
    let bytes: u64 = rasters.iter().map(|raster| page_bytes(raster) as u64).sum();
    let write = if bytes > 7 << 29 { write_as::<TiffKindBig> } else { write_as::<TiffKindStandard> };
    write(file, rasters, &|index| Ok(pixels(index).map_err(std::io::Error::other)?)).map_err(refused)
}

fn page_bytes(raster: &Raster<'_>) -> usize {
    raster.size.samples().unwrap_or(0) * raster.depth.bytes()
}

fn tags_of<'a>(raster: &Raster<'a>) -> Option<&'a Tags> {
    if let Native::Tiff(tags) = &raster.picture.native { Some(tags) } else { None }
}

fn write_as<Kind: TiffKind>(
    file: &mut dyn Sink,
    rasters: &[Raster<'_>],
    pixels: &dyn Fn(usize) -> TiffResult<Vec<u8>>,
) -> TiffResult<()> {
    let mut encoder = TiffEncoder::<_, Kind>::new_generic(file)?;
    let is_only_shape =
        rasters.iter().all(|other| (other.size, other.depth) == (rasters[0].size, rasters[0].depth));
    let mut starts = Vec::new();
    for (index, raster) in rasters.iter().enumerate() {
        let tags = tags_of(raster);
        let mut pointers = Vec::new();
        for (tag, fields) in tags.iter().flat_map(|tags| &tags.children) {
            let mut child = encoder.extra_directory()?;
            fields.iter().try_for_each(|field| write_field(&mut child, field))?;
            pointers.push((*tag, child.finish_with_offsets()?.offset));
        }
        let mut directory = encoder.image_directory()?;
        // ImageJ reads only the first directory, and takes the planes to lie back to back.
        if index == 0 {
            for page in 0..rasters.len() {
                starts.push(directory.write_data(&pixels(page)?[..])?);
            }
        }
        write_storage(&mut directory, raster, starts[index])?;
        for field in tags.iter().flat_map(|tags| &tags.main) {
            let text = str::from_utf8(&field.bytes).ok().filter(|_| field.tag == Tag::ImageDescription);
            let updated =
                text.and_then(|text| description::updated(text, raster.size, raster.depth, is_only_shape));
            let bytes = updated.map_or(field.bytes.clone(), |text| text.as_bytes().into());
            write_field(&mut directory, &Field { bytes, ..*field })?;
        }
        if let Some(text) = &raster.history() {
            let earlier = tags.iter().flat_map(|tags| &tags.main).find(|field| field.tag == HISTORY);
            let earlier = earlier.map(|field| String::from_utf8_lossy(&field.bytes).replace('\0', "\n"));
            let bytes = format!(
                "{}{}\0",
                earlier.unwrap_or_default(),
                text.replace(|c: char| !c.is_ascii() || c == '\0', "?")
            );
            write_field(
                &mut directory,
                &Field { tag: HISTORY, kind: Type::ASCII, bytes: bytes.as_bytes().into() },
            )?;
        }
        pointers.into_iter().try_for_each(|(tag, offset)| directory.write_tag(tag, offset))?;
        if let Some(profile) = &raster.picture.icc_profile {
            let field = Field { tag: Tag::IccProfile, kind: Type::UNDEFINED, bytes: profile[..].into() };
            write_field(&mut directory, &field)?;
        }
        directory.finish()?;
    }
    Ok(())
}

fn write_field<Kind: TiffKind>(directory: &mut Directory<'_, '_, Kind>, field: &Field) -> TiffResult<()> {
    let entry = directory.write_entry_bytes(field.kind, &field.bytes)?;
    directory.extend_from(&[(field.tag, entry)].into_iter().collect());
    Ok(())
}

fn is_inverted(raster: &Raster<'_>) -> bool {
    raster.depth.is_unsigned() && tags_of(raster).is_some_and(|tags| tags.colours == Colours::Inverted)
}

fn planes(raster: &Raster<'_>) -> usize {
    if tags_of(raster).is_some_and(|tags| tags.is_planar) { raster.size.channels as usize } else { 1 }
}

/// As they lie in the file.
pub fn pixels(raster: &Raster<'_>) -> Vec<u8> {
    let mut pixels = match planes(raster) {
        1 => raster.pixels(),
        planes => (0..planes).flat_map(|channel| raster.samples(channel..channel + 1)).collect(),
    };
    if is_inverted(raster) {
        pixels.iter_mut().for_each(|byte| *byte = !*byte);
    }
    pixels
}

/// The tags that describe a page whose samples begin at `start`.
fn write_storage<Kind: TiffKind>(
    directory: &mut Directory<'_, '_, Kind>,
    raster: &Raster<'_>,
    start: u64,
) -> TiffResult<()> {
    let Size { width, height, channels } = raster.size;
    let depth = raster.depth;
    let (photometric, colours) = match tags_of(raster).map(|tags| tags.colours) {
        Some(Colours::Cmyk) => (5u16, 4),
        Some(Colours::ShownInColour) if depth == Depth::U8 => (3, 1),
        Some(Colours::ShownInverted) => (0, 1),
        _ if is_inverted(raster) => (0, 1),
        _ if raster.picture.image.size().channels == 3 => (2, 3),
        _ => (1, 1),
    };
    let len = page_bytes(raster) / planes(raster);
    let row_bytes = len / height as usize;
    let rows = (STRIP_BYTES / row_bytes).clamp(1, height as usize);
    let mut offsets = Vec::new();
    let mut counts = Vec::new();
    for plane in 0..planes(raster) {
        for first in (0..len).step_by(rows * row_bytes) {
            offsets.push(Kind::convert_offset(start + (plane * len + first) as u64)?);
            counts.push(Kind::convert_offset((rows * row_bytes).min(len - first) as u64)?);
        }
    }
    let each = |value: u16| vec![value; channels as usize];
    let sample_format = if depth.is_float() { 3 } else { 2 - u16::from(depth.is_unsigned()) };
    directory.write_tag(Tag::ImageWidth, width)?;
    directory.write_tag(Tag::ImageLength, height)?;
    directory.write_tag(Tag::BitsPerSample, &each(8 * depth.bytes() as u16)[..])?;
    directory.write_tag(Tag::SampleFormat, &each(sample_format)[..])?;
    directory.write_tag(Tag::SamplesPerPixel, channels as u16)?;
    directory.write_tag(Tag::Compression, 1u16)?;
    directory.write_tag(Tag::PhotometricInterpretation, photometric)?;
    directory.write_tag(Tag::PlanarConfiguration, planes(raster).min(2) as u16)?;
    directory.write_tag(Tag::RowsPerStrip, rows as u32)?;
    directory.write_tag(Tag::StripOffsets, Kind::convert_slice(&offsets))?;
    directory.write_tag(Tag::StripByteCounts, Kind::convert_slice(&counts))?;
    let mut extras = vec![0u16; channels as usize - colours];
    if let Some(last) = extras.last_mut() {
        *last = raster.premultiplied.map_or(0, |premultiplied| if premultiplied { 1 } else { 2 });
        directory.write_tag(Tag::ExtraSamples, &extras[..])?;
    }
    Ok(())
}
