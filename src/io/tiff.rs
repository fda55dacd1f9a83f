//! TIFF, a page for each directory. Tags that do not describe the storage go back as they came.

use std::io::Cursor;
use std::sync::Arc;

use tiff::decoder::{Decoder, DecodingResult as Samples, IfdDecoder, Limits};
use tiff::encoder::{DirectoryEncoder, TiffEncoder, TiffKind, TiffKindBig, TiffKindStandard};
use tiff::tags::{ByteOrder, Tag, Type, ValueBuffer};
use tiff::{ColorType, TiffError, TiffResult};

use super::orientation::Orientation;
use super::picture::Native;
use super::{Claims, Depth, Picture, Raster, damaged, format, refused};
use crate::error::ensure;
use crate::{Error, Result, Size};

/// Tags that say how the samples are stored, or that point into the old file.
const STORAGE_TAGS: [u16; 39] = [
    256, 257, 258, 259, 262, 266, 273, 277, 278, 279, 280, 281, 284, 288, 289, 292, 293, 317, 320, 322, 323,
    324, 325, 330, 338, 339, 340, 341, 347, 513, 514, 529, 530, 531, 532, 34665, 34675, 34853, 40965,
];
/// Photoshop's layers hold the blurred picture, and it would show them in place of the result.
const PHOTOSHOP_LAYERS: u16 = 37724;
const DNG_VERSION: u16 = 50706;
const STRIP_BYTES: usize = 1 << 20;

struct Field {
    tag: Tag,
    value: ValueBuffer,
}

#[derive(Clone)]
pub struct Tags {
    pub cmyk: bool,
    pub lost: Vec<&'static str>,
    /// The file's zero was white. The decoder has turned the samples over.
    inverted: bool,
    main: Arc<[Field]>,
    /// The EXIF and GPS directories.
    children: Vec<(Tag, Arc<[Field]>)>,
}

impl std::fmt::Debug for Tags {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.main.iter().map(|field| field.tag)).finish()
    }
}

fn explain(error: TiffError) -> Error {
    match error {
        TiffError::UnsupportedError(feature) => Error::Input(format!(
            "it uses a TIFF feature that is not supported ({feature}); save it as plain grey or RGB"
        )),
        other => damaged(other),
    }
}

pub fn decode(bytes: &[u8]) -> Result<Vec<Picture>> {
    // The samples are bounded by `Claims`, and nothing else can be larger than the file.
    let mut limits = Limits::unlimited();
    (limits.ifd_value_size, limits.intermediate_buffer_size) = (bytes.len(), bytes.len());
    limits.decoding_buffer_size = (64 * bytes.len()).max(1 << 20);
    let mut decoder = Decoder::new(Cursor::new(bytes)).map_err(explain)?;
    let (mut pages, mut claims) = (Vec::new(), Claims::default());
    loop {
        let number = |decoder: &mut Decoder<_>, tag| decoder.find_tag_unsigned::<u32>(tag).map_err(explain);
        let is_raw = decoder.image_ifd().find_entry(Tag::Unknown(DNG_VERSION)).is_some();
        ensure!(!is_raw, "{}", format::RAW);
        let (width, height) = decoder.dimensions().map_err(explain)?;
        let size = claims.add(
            width.into(),
            height.into(),
            number(&mut decoder, Tag::SamplesPerPixel)?.unwrap_or(1).into(),
        )?;
        // A preview would no longer show the picture.
        if pages.is_empty() || number(&mut decoder, Tag::NewSubfileType)?.is_none_or(|kind| kind & 1 == 0) {
            let mut limits = limits.clone();
            limits.decoding_buffer_size = limits.decoding_buffer_size.max(8 * size.samples()?);
            decoder = decoder.with_limits(limits);
            pages.push(page(&mut decoder, size)?);
        } else if let Some(Picture { native: Native::Tiff(tags), .. }) = pages.last_mut() {
            tags.lost.push("previews");
        }
        if !decoder.more_images() {
            return Ok(pages);
        }
        decoder.next_image().map_err(explain)?;
    }
}

fn page(decoder: &mut Decoder<Cursor<&[u8]>>, size: Size) -> Result<Picture> {
    let colour = decoder.colortype().map_err(explain)?;
    ensure!(
        !matches!(colour, ColorType::Lab(_)),
        "its colours are L*a*b*, which is not supported; convert it to RGB"
    );
    let number = |decoder: &mut Decoder<_>, tag| {
        decoder.find_tag_unsigned_vec::<u16>(tag).ok().flatten().and_then(|values| values.last().copied())
    };
    let orientation = Orientation::from_tag(number(decoder, Tag::Orientation).unwrap_or(1));
    let extra = number(decoder, Tag::ExtraSamples);
    let alpha = extra.filter(|kind| matches!(kind, 1 | 2) && size.channels > 1).map(|kind| kind == 1);
    let lossy = matches!(number(decoder, Tag::Compression), Some(6 | 7));
    let inverted = number(decoder, Tag::PhotometricInterpretation) == Some(0);

    let (depth, mut samples) = samples(decoder, size, colour.bit_depth().into())?;
    if let ColorType::YCbCr(_) = colour {
        ensure!(lossy, "its colours are YCbCr without JPEG, which is not supported; convert it to RGB");
        samples.as_chunks_mut().0.iter_mut().for_each(|pixel| *pixel = rgb(*pixel));
    }

    let mut picture = Picture::upright(&samples, |v| v, (size, depth), orientation, alpha)?;
    // Eight-bit grey is as likely from a microscope as from a camera.
    picture.image.encoding.processed =
        lossy || depth == Depth::U8 && matches!(colour, ColorType::RGB(_) | ColorType::RGBA(_));
    picture.image.encoding.compressed = lossy;
    let cmyk = matches!(colour, ColorType::CMYK(_) | ColorType::CMYKA(_));
    let mut profile = ValueBuffer::empty(Type::UNDEFINED);
    let icc_profile = decoder
        .image_ifd()
        .find_tag_buf(Tag::IccProfile, &mut profile)
        .map_err(explain)?
        .map(|_| profile.as_bytes().to_vec());
    let tags = tags(decoder, cmyk, inverted && depth.is_unsigned()).map_err(explain)?;
    Ok(Picture { icc_profile, native: Native::Tiff(tags), ..picture })
}

/// A page's samples, pixel by pixel.
fn samples(decoder: &mut Decoder<Cursor<&[u8]>>, size: Size, bits: usize) -> Result<(Depth, Vec<f32>)> {
    let planes = decoder.image_buffer_layout().map_err(explain)?.planes;
    let (width, channels) = (size.width as usize, size.channels as usize);
    let (chunk_width, chunk_height) = decoder.chunk_dimensions();
    let (across, down) = (size.width.div_ceil(chunk_width), size.height.div_ceil(chunk_height));
    let (mut depth, mut samples) = (Depth::U8, Vec::new());
    // Chunk by chunk, because the decoder cannot join the tiles of separate planes.
    for index in 0..across * down * planes as u32 {
        let (plane, top, left) =
            (index / across / down, index / across % down * chunk_height, index % across * chunk_width);
        let chunk = decoder.read_chunk(index).map_err(explain)?;
        let (columns, rows) = decoder.chunk_data_dimensions(index);
        let values;
        let row_len = columns as usize * channels / planes;
        (depth, values) = floats(chunk, bits, row_len);
        let whole = values.len() == row_len * rows as usize && bits.max(8) == 8 * depth.bytes();
        ensure!(
            whole,
            "its {channels} samples of {bits} bits to a pixel are not supported; save it as plain grey or RGB"
        );
        // Only now that there are some: the header alone could claim anything.
        if index == 0 {
            samples = vec![0.0; size.samples()?];
        }
        for (y, row) in (top..size.height).zip(values.chunks(row_len)) {
            let start = (y as usize * width + left as usize) * channels + plane as usize;
            samples[start..].iter_mut().step_by(planes).zip(row).for_each(|(sample, value)| *sample = *value);
        }
    }
    Ok((depth, samples))
}

/// Samples of under eight bits are spread over the range of eight; each row starts a new byte.
fn floats(chunk: Samples, bits: usize, row_len: usize) -> (Depth, Vec<f32>) {
    macro_rules! convert {
        ($($kind:ident $convert:expr),*) => {
            match chunk {
                Samples::U8(bytes) if matches!(bits, 1 | 2 | 4) => {
                    let top = (1 << bits) - 1;
                    let sample = |row: &[u8], i: usize| (row[i * bits / 8] >> (8 - bits - i * bits % 8) & top) * (255 / top);
                    let rows = bytes.chunks_exact((row_len * bits).div_ceil(8));
                    (Depth::U8, rows.flat_map(|row| (0..row_len).map(move |i| f32::from(sample(row, i)))).collect())
                }
                $(Samples::$kind(values) => (Depth::$kind, values.into_iter().map($convert).collect())),*
            }
        };
    }
    convert!(
        U8 f32::from, U16 f32::from, U32 |v| v as f32, U64 |v| v as f32, I8 f32::from, I16 f32::from,
        I32 |v| v as f32, I64 |v| v as f32, F16 half::f16::to_f32, F32 |v| v, F64 |v| v as f32
    )
}

/// JPEG's colour transform, undone.
fn rgb([luma, blue, red]: [f32; 3]) -> [f32; 3] {
    let (blue, red) = (blue - 128.0, red - 128.0);
    [1.402 * red, -0.344_136 * blue - 0.714_136 * red, 1.772 * blue]
        .map(|chroma| (luma + chroma).round().clamp(0.0, 255.0))
}

fn tags(decoder: &mut Decoder<Cursor<&[u8]>>, cmyk: bool, inverted: bool) -> TiffResult<Tags> {
    let mut children = Vec::new();
    for tag in [Tag::ExifDirectory, Tag::GpsDirectory] {
        if let Some(pointer) = decoder.find_tag(tag)? {
            let directory = decoder.read_directory(pointer.into_ifd_pointer()?)?;
            children.push((tag, fields(decoder.read_directory_tags(&directory))?));
        }
    }
    let dropped = [(Tag::Unknown(PHOTOSHOP_LAYERS), "Photoshop's layers"), (Tag::SubIfd, "previews")];
    let lost = dropped
        .into_iter()
        .filter_map(|(tag, name)| decoder.image_ifd().find_entry(tag).map(|_| name))
        .collect();
    Ok(Tags { cmyk, lost, inverted, main: fields(decoder.image_ifd())?, children })
}

fn fields(mut directory: IfdDecoder<'_>) -> TiffResult<Arc<[Field]>> {
    // Pointers lead into the old file, and only BigTIFF has 64-bit numbers.
    let portable = |kind| !matches!(kind, Type::IFD | Type::IFD8 | Type::LONG8 | Type::SLONG8);
    let entries = directory.directory().iter().filter(|(_, entry)| portable(entry.field_type()));
    let kept = entries
        .map(|(tag, _)| tag)
        .filter(|tag| !STORAGE_TAGS.contains(&tag.to_u16()) && tag.to_u16() != PHOTOSHOP_LAYERS);
    let kept = Vec::from_iter(kept);
    let read = |tag| {
        let mut value = ValueBuffer::empty(Type::UNDEFINED);
        directory.find_tag_buf(tag, &mut value)?;
        value.set_byte_order(ByteOrder::native());
        Ok(Field { tag, value })
    };
    kept.into_iter().map(read).collect()
}

pub fn encode(rasters: &[Raster<'_>]) -> Result<Vec<u8>> {
    let bytes: usize =
        rasters.iter().map(|raster| raster.size.samples().unwrap_or(0) * raster.depth.bytes()).sum();
    let write = if bytes as u64 > 7 << 29 { write::<TiffKindBig> } else { write::<TiffKindStandard> };
    write(rasters, Vec::with_capacity(bytes + (1 << 16))).map_err(refused)
}

fn write<Kind: TiffKind>(rasters: &[Raster<'_>], mut bytes: Vec<u8>) -> TiffResult<Vec<u8>> {
    let mut encoder = TiffEncoder::<_, Kind>::new_generic(Cursor::new(&mut bytes))?;
    for raster in rasters {
        let tags = if let Native::Tiff(tags) = &raster.picture.native { Some(tags) } else { None };
        let mut pointers = Vec::new();
        for (tag, fields) in tags.iter().flat_map(|tags| &tags.children) {
            let mut child = encoder.extra_directory()?;
            write_fields(&mut child, fields)?;
            pointers.push((*tag, child.finish_with_offsets()?.offset));
        }
        let mut directory = encoder.image_directory()?;
        write_storage(&mut directory, raster, tags)?;
        write_fields(&mut directory, tags.map_or(&[], |tags| &tags.main))?;
        pointers.into_iter().try_for_each(|(tag, offset)| directory.write_tag(tag, offset))?;
        if let Some(profile) = &raster.picture.icc_profile {
            let entry = directory.write_entry_bytes(Type::UNDEFINED, profile)?;
            directory.extend_from(&[(Tag::IccProfile, entry)].into_iter().collect());
        }
        directory.finish()?;
    }
    Ok(bytes)
}

type Directory<'a, 'b, Kind> = DirectoryEncoder<'a, Cursor<&'b mut Vec<u8>>, Kind>;

fn write_fields<Kind: TiffKind>(directory: &mut Directory<'_, '_, Kind>, fields: &[Field]) -> TiffResult<()> {
    fields.iter().try_for_each(|field| directory.write_tag_buf(field.tag, &field.value))
}

/// Uncompressed strips, which every reader takes. Noisy samples would barely shrink.
fn write_storage<Kind: TiffKind>(
    directory: &mut Directory<'_, '_, Kind>,
    raster: &Raster<'_>,
    tags: Option<&Tags>,
) -> TiffResult<()> {
    let (Size { width, height, channels }, depth) = (raster.size, raster.depth);
    let (photometric, colours) = match tags {
        Some(Tags { cmyk: true, .. }) => (5u16, 4),
        Some(Tags { inverted: true, .. }) => (0, 1),
        _ if raster.picture.image.size().channels == 3 => (2, 3),
        _ => (1, 1),
    };
    let mut pixels = raster.pixels();
    if photometric == 0 {
        pixels.iter_mut().for_each(|byte| *byte = !*byte);
    }
    let row_bytes = pixels.len() / height as usize;
    let rows = (STRIP_BYTES / row_bytes).clamp(1, height as usize);
    let (mut offsets, mut counts) = (Vec::new(), Vec::new());
    for strip in pixels.chunks(rows * row_bytes) {
        offsets.push(Kind::convert_offset(directory.write_data(strip)?)?);
        counts.push(Kind::convert_offset(strip.len() as u64)?);
    }
    let each = |value: u16| vec![value; channels as usize];
    directory.write_tag(Tag::ImageWidth, width)?;
    directory.write_tag(Tag::ImageLength, height)?;
    directory.write_tag(Tag::BitsPerSample, &each(8 * depth.bytes() as u16)[..])?;
    directory.write_tag(
        Tag::SampleFormat,
        &each(if depth.is_float() { 3 } else { 2 - u16::from(depth.is_unsigned()) })[..],
    )?;
    directory.write_tag(Tag::SamplesPerPixel, channels as u16)?;
    directory.write_tag(Tag::Compression, 1u16)?;
    directory.write_tag(Tag::PhotometricInterpretation, photometric)?;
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
