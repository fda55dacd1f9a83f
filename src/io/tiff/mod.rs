//! TIFF, a page for each plane. Tags that do not describe the storage go back as they came.

mod description;
mod disguise;
mod imagej;
mod ome;
mod samples;
mod tags;
mod write;

use std::io::{Cursor, SeekFrom};

pub use tags::Tags;
use tiff::decoder::Limits;
use tiff::tags::{Tag, Type, ValueBuffer};
use tiff::{ColorType, TiffError};
pub use write::{encode, pixels, write};

use self::description::Description;
use self::disguise::{Decoder, Disguise, Source};
use self::tags::Colours;
use super::depth::Narrower;
use super::orientation::Orientation;
use super::picture::Native;
use super::{Claims, Depth, Picture, damaged};
use crate::error::ensure;
use crate::{Error, Result, Size};

const DNG_VERSION: Tag = Tag::Unknown(50706);

fn explain(error: TiffError) -> Error {
    match error {
        TiffError::UnsupportedError(feature) => Error::Input(format!(
            "it uses a TIFF feature that is not supported ({feature}); save it as plain grey or RGB"
        )),
        other => damaged(other),
    }
}

/// The last of a tag's numbers.
fn number(decoder: &mut Decoder<'_>, tag: Tag) -> Option<u32> {
    decoder.find_tag_unsigned_vec::<u32>(tag).ok()??.last().copied()
}

pub fn decode(bytes: &[u8]) -> Result<Vec<Picture>> {
    let mut pages = Vec::new();
    let keep = |page| {
        pages.push(page);
        Ok(())
    };
    each_page(&mut Cursor::new(bytes), Size::MAX_SAMPLES, keep)?.annotate(&mut pages);
    Ok(pages)
}

pub fn description(file: &mut dyn Source) -> Option<Description> {
    Some(Description::read(&mut open(file).ok()?.0))
}

/// A decoder, and the file's length.
fn open(file: &mut dyn Source) -> Result<(Decoder<'_>, usize)> {
    let len = file.seek(SeekFrom::End(0)).and_then(|len| file.rewind().map(|()| len)).map_err(damaged)?;
    let len = usize::try_from(len).unwrap_or(usize::MAX);
    let mut decoder = Decoder::new(Disguise::new(file)).map_err(explain)?.with_limits(limits(len, 0));
    disguise::with_one_description(&mut decoder).map_err(explain)?;
    Ok((decoder, len))
}

/// Hands over the pages one by one, and returns what has yet to [annotate](Description::annotate) them.
pub fn each_page(
    file: &mut dyn Source,
    most_samples: u64,
    mut take: impl FnMut(Picture) -> Result<()>,
) -> Result<Description> {
    let (mut decoder, file_len) = open(file)?;
    let description = Description::read(&mut decoder);
    let mut claims = Claims { most_samples, ..Claims::default() };
    // Each page waits for the next, which may be its preview.
    let mut last: Option<Picture> = None;
    for index in 0.. {
        ensure!(
            decoder.image_ifd().find_entry(DNG_VERSION).is_none(),
            "it is a camera's DNG; make its name end in .dng"
        );
        let (width, height) = decoder.dimensions().map_err(explain)?;
        let channels = number(&mut decoder, Tag::SamplesPerPixel).unwrap_or(1);
        let size = claims.add(width.into(), height.into(), channels.into())?;
        let is_preview = number(&mut decoder, Tag::NewSubfileType).is_some_and(|kind| kind & 1 == 1);
        match &mut last {
            // A preview would no longer show the picture.
            Some(Picture { native: Native::Tiff(tags), .. }) if is_preview => tags.lost.push("previews"),
            _ => {
                decoder = decoder.with_limits(limits(file_len, size.samples()?));
                let is_alone = index == 0 && !decoder.more_images();
                let planes = if is_alone { description.planes() } else { 1 };
                claims.add_more(size, planes - 1)?;
                let pass_on = |page| last.replace(page).map_or(Ok(()), &mut take);
                directory(&mut decoder, index, size, planes, &description, pass_on)?;
            }
        }
        if !decoder.more_images() {
            break;
        }
        decoder.next_image().map_err(explain)?;
    }
    last.map_or(Ok(()), take).map(|()| description)
}

/// The samples are bounded by `Claims`, and nothing else can be larger than the file.
fn limits(file_len: usize, samples: usize) -> Limits {
    let mut limits = Limits::unlimited();
    limits.ifd_value_size = file_len;
    limits.intermediate_buffer_size = file_len;
    limits.decoding_buffer_size = file_len.saturating_mul(64).max(8 * samples).max(1 << 20);
    limits
}

/// Hands over the pages of the `index`th directory. ImageJ saves a large stack as many planes behind one.
fn directory(
    decoder: &mut Decoder<'_>,
    index: usize,
    size: Size,
    planes: u32,
    description: &Description,
    mut take: impl FnMut(Picture) -> Result<()>,
) -> Result<()> {
    let orientation = Orientation::from_tag(number(decoder, Tag::Orientation).unwrap_or(1) as u16);
    let extra = number(decoder, Tag::ExtraSamples);
    let alpha = extra.filter(|kind| matches!(kind, 1 | 2) && size.channels > 1).map(|kind| kind == 1);
    let is_lossy = matches!(number(decoder, Tag::Compression), Some(6 | 7));
    let bits = number(decoder, Tag::BitsPerSample).unwrap_or(1);
    let mut profile = ValueBuffer::empty(Type::UNDEFINED);
    let has_profile =
        decoder.image_ifd().find_tag_buf(Tag::IccProfile, &mut profile).map_err(explain)?.is_some();
    let (mut tags, palette) = Tags::read(decoder, description).map_err(explain)?;
    tags.lost.extend((!bits.is_multiple_of(8)).then_some("the packing of its bits"));

    if tags.colours.needs_disguise() || palette.is_some() || samples::is_packed(bits) {
        disguise::as_plain_grey(decoder, index, size, bits).map_err(explain)?;
    }
    let colour = decoder.colortype().map_err(explain)?;
    let is_ycbcr = matches!(colour, ColorType::YCbCr(_));
    let advice = "which is not supported; convert it to RGB";
    ensure!(!matches!(colour, ColorType::Lab(_)), "its colours are L*a*b*, {advice}");
    ensure!(is_lossy || !is_ycbcr, "its colours are YCbCr without JPEG, {advice}");

    let mut narrower = Narrower::with_blank(tags.no_data);
    let (depth, first) = samples::read(decoder, size, bits, &mut narrower)?;
    let page = |mut samples: Vec<f32>| -> Result<Picture> {
        if is_ycbcr {
            samples.as_chunks_mut().0.iter_mut().for_each(|pixel| *pixel = rgb(*pixel));
        }
        let mut picture = match &palette {
            Some(palette) => {
                ensure!(size.channels == 1, "it has a palette and further channels, {advice}");
                let colours = Vec::from_iter(samples.iter().flat_map(|&sample| palette.colour(sample)));
                Picture::upright(
                    &colours,
                    |v| v,
                    (Size { channels: 3, ..size }, Depth::U8),
                    orientation,
                    None,
                )
            }
            None => Picture::upright(&samples, |v| v, (size, depth), orientation, alpha),
        }?;
        let encoding = &mut picture.image.encoding;
        // Eight-bit grey is as likely from a microscope as from a camera.
        encoding.processed = is_lossy || picture.depth == Depth::U8 && tags.colours == Colours::Rgb;
        encoding.compressed = is_lossy;
        encoding.independent = !tags.is_for_display() && size.channels > 1 + u32::from(alpha.is_some());
        encoding.saturation = samples::is_packed(bits).then(|| ((1 << bits) - 1) as f32);
        let icc_profile = has_profile.then(|| profile.as_bytes().to_vec());
        Ok(Picture { icc_profile, native: Native::Tiff(tags.clone()), ..picture })
    };
    let len = first.len();
    take(page(first)?)?;
    for plane in 1..planes {
        let page = page(samples::following(decoder, depth, len, plane, &mut narrower)?)?;
        // The tags describe the whole stack, so they stand once.
        take(Picture { native: Native::Tiff(tags.bare()), ..page })?;
    }
    narrower.finish()
}

/// JPEG's colour transform, undone.
fn rgb([luma, blue, red]: [f32; 3]) -> [f32; 3] {
    let [blue, red] = [blue, red].map(|chroma| chroma - 128.0);
    [1.402 * red, -0.344_136 * blue - 0.714_136 * red, 1.772 * blue]
        .map(|chroma| (luma + chroma).round().clamp(0.0, 255.0))
}
