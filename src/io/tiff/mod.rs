//! TIFF, a page for each plane. Tags that do not describe the storage go back as they came.

mod description;
mod disguise;
mod imagej;
mod samples;
mod tags;
mod write;

pub use tags::Tags;
use tiff::decoder::Limits;
use tiff::tags::{Tag, Type, ValueBuffer};
use tiff::{ColorType, TiffError};
pub use write::encode;

use self::description::Description;
use self::disguise::{Decoder, Disguise};
use self::tags::Colours;
use super::depth::Narrower;
use super::orientation::Orientation;
use super::picture::Native;
use super::{Claims, Depth, Picture, damaged, format};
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
    let mut decoder = Decoder::new(Disguise::new(bytes)).map_err(explain)?.with_limits(limits(bytes, 0));
    let description = Description::read(&mut decoder);
    let mut pages: Vec<Picture> = Vec::new();
    let mut claims = Claims::default();
    for index in 0.. {
        ensure!(decoder.image_ifd().find_entry(DNG_VERSION).is_none(), "{}", format::RAW);
        let (width, height) = decoder.dimensions().map_err(explain)?;
        let channels = number(&mut decoder, Tag::SamplesPerPixel).unwrap_or(1);
        let size = claims.add(width.into(), height.into(), channels.into())?;
        let is_preview = number(&mut decoder, Tag::NewSubfileType).is_some_and(|kind| kind & 1 == 1);
        match pages.last_mut() {
            // A preview would no longer show the picture.
            Some(Picture { native: Native::Tiff(tags), .. }) if is_preview => tags.lost.push("previews"),
            _ => {
                decoder = decoder.with_limits(limits(bytes, size.samples()?));
                let is_alone = index == 0 && !decoder.more_images();
                let planes = if is_alone { description.planes() } else { 1 };
                claims.add_more(size, planes - 1)?;
                pages.extend(directory(&mut decoder, index, size, planes, &description)?);
            }
        }
        if !decoder.more_images() {
            break;
        }
        decoder.next_image().map_err(explain)?;
    }
    description.annotate(&mut pages);
    Ok(pages)
}

/// The samples are bounded by `Claims`, and nothing else can be larger than the file.
fn limits(file: &[u8], samples: usize) -> Limits {
    let mut limits = Limits::unlimited();
    limits.ifd_value_size = file.len();
    limits.intermediate_buffer_size = file.len();
    limits.decoding_buffer_size = (64 * file.len()).max(8 * samples).max(1 << 20);
    limits
}

/// The pages of the `index`th directory. ImageJ saves a large stack as many planes behind one.
fn directory(
    decoder: &mut Decoder<'_>,
    index: usize,
    size: Size,
    planes: u32,
    description: &Description,
) -> Result<Vec<Picture>> {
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
    let rest = samples::following(decoder, depth, first.len(), planes - 1, &mut narrower)?;
    narrower.finish()?;
    let page = |mut samples: Vec<f32>| {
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
    let mut pages = std::iter::once(first).chain(rest).map(page).collect::<Result<Vec<_>>>()?;
    // The tags describe the whole stack, so they stand once.
    for page in &mut pages[1..] {
        page.native = Native::Tiff(tags.bare());
    }
    Ok(pages)
}

/// JPEG's colour transform, undone.
fn rgb([luma, blue, red]: [f32; 3]) -> [f32; 3] {
    let [blue, red] = [blue, red].map(|chroma| chroma - 128.0);
    [1.402 * red, -0.344_136 * blue - 0.714_136 * red, 1.772 * blue]
        .map(|chroma| (luma + chroma).round().clamp(0.0, 255.0))
}
