//! PNG, JPEG, WebP and Radiance HDR.

use std::io::Cursor;

use image::codecs::{hdr, jpeg, png, webp};
use image::{ColorType, ExtendedColorType as Colour, ImageDecoder, ImageEncoder};

use super::blocks::Blocks;
use super::orientation::Orientation;
use super::picture::Native;
use super::{Claims, Depth, Format, Picture, Raster, damaged, refused};
use crate::error::ensure;
use crate::{Encoding, Result, Size};

const JPEG_QUALITY: u8 = 95;

fn open(bytes: &[u8], format: Format) -> Result<Box<dyn ImageDecoder + '_>> {
    let source = Cursor::new(bytes);
    let animated = "it is an animation; export its frames, and restore those";
    Ok(match format {
        Format::Png => {
            let decoder = png::PngDecoder::with_limits(source, image::Limits::default()).map_err(damaged)?;
            ensure!(!decoder.is_apng().map_err(damaged)?, "{animated}");
            Box::new(decoder)
        }
        Format::WebP => {
            let decoder = webp::WebPDecoder::new(source).map_err(damaged)?;
            ensure!(!decoder.has_animation(), "{animated}");
            Box::new(decoder)
        }
        Format::Hdr => Box::new(hdr::HdrDecoder::new_nonstrict(source).map_err(damaged)?),
        _ => {
            ensure!(reaches_its_end(bytes), "it is cut short; copy or export it again");
            Box::new(jpeg::JpegDecoder::new(source).map_err(damaged)?)
        }
    })
}

pub fn decode(bytes: &[u8], format: Format) -> Result<Picture> {
    let mut decoder = open(bytes, format)?;
    let ((width, height), colour) = (decoder.dimensions(), decoder.color_type());
    let size = Claims::default().add(width.into(), height.into(), colour.channel_count().into())?;
    // A CMYK file is decoded to RGB, which its profile does not describe.
    let icc_profile =
        decoder.icc_profile().map_err(damaged)?.filter(|profile| profile.get(16..20) != Some(b"CMYK"));
    let exif = decoder.exif_metadata().map_err(damaged)?;
    // Some WebP writers keep the prefix that EXIF has in a JPEG.
    let exif = exif.map(|exif| exif.strip_prefix(b"Exif\0\0").unwrap_or(&exif).to_vec());
    let tag = exif.as_deref().and_then(image::metadata::Orientation::from_exif_chunk);
    let orientation = Orientation::from_tag(tag.map_or(1, |tag| tag.to_exif().into()));
    let native = match Blocks::read(bytes, format)? {
        Some(blocks) => Native::Photo(blocks),
        None if decoder.xmp_metadata().is_ok_and(|xmp| xmp.is_some()) => Native::Lost("XMP"),
        None => Native::None,
    };

    let mut words = vec![0u32; decoder.total_bytes().div_ceil(4) as usize];
    let stored = &mut bytemuck::cast_slice_mut(&mut words)[..decoder.total_bytes() as usize];
    decoder.read_image_boxed(stored).map_err(damaged)?;
    let alpha = colour.has_alpha().then_some(false);
    let mut picture = match colour {
        ColorType::Rgb32F => {
            Picture::upright(bytemuck::cast_slice(stored), |v: f32| v, (size, Depth::F32), orientation, alpha)
        }
        _ if colour.bytes_per_pixel() > colour.channel_count() => Picture::upright(
            bytemuck::cast_slice(stored),
            |v: u16| v.into(),
            (size, Depth::U16),
            orientation,
            alpha,
        ),
        _ => Picture::upright(stored, f32::from, (size, Depth::U8), orientation, alpha),
    }?;
    if picture.depth == Depth::U8 {
        picture.image.encoding = Encoding { compressed: format != Format::Png, ..Encoding::PHOTO };
    }
    Ok(Picture { icc_profile, exif, native, ..picture })
}

/// Whether a JPEG's scans are followed by its end marker. The decoder would paint what is
/// missing grey. The headers are stepped over because they may hold a whole thumbnail.
fn reaches_its_end(mut rest: &[u8]) -> bool {
    loop {
        rest = match rest {
            [0xff, 0xda, scans @ ..] => return scans.windows(2).rev().any(|marker| marker == [0xff, 0xd9]),
            [0xff, 0xc0..=0xcf | 0xdb..=0xfe, high, low, ..] => {
                rest.get(2 + usize::from(u16::from_be_bytes([*high, *low]))..).unwrap_or_default()
            }
            [_, after @ ..] => after,
            [] => return false,
        }
    }
}

pub fn encode(raster: &Raster<'_>, format: Format) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match format {
        Format::Png => write(png::PngEncoder::new(&mut bytes), raster),
        Format::WebP => write(webp::WebPEncoder::new_lossless(&mut bytes), raster),
        Format::Hdr => {
            let (samples, channels): (Vec<f32>, _) =
                (bytemuck::pod_collect_to_vec(&raster.pixels()), raster.size.channels as usize);
            let pixels = Vec::from_iter(
                samples.chunks(channels).map(|pixel| image::Rgb([0, 1, 2].map(|c| pixel[c % channels]))),
            );
            hdr::HdrEncoder::new(&mut bytes)
                .encode(&pixels, raster.size.width as usize, raster.size.height as usize)
                .map_err(refused)
        }
        _ => write_jpeg(&mut bytes, raster).map_err(refused),
    }?;
    match &raster.picture.native {
        Native::Photo(blocks) => blocks.add_to(bytes, format),
        _ => Ok(bytes),
    }
}

/// This encoder is about twice as fast as that of `image`.
fn write_jpeg(bytes: &mut Vec<u8>, raster: &Raster<'_>) -> Result<(), jpeg_encoder::EncodingError> {
    let mut encoder = jpeg_encoder::Encoder::new(bytes, JPEG_QUALITY);
    encoder.set_sampling_factor(jpeg_encoder::SamplingFactor::R_4_4_4);
    raster.picture.exif.iter().try_for_each(|exif| encoder.add_exif_metadata(exif))?;
    raster.picture.icc_profile.iter().try_for_each(|profile| encoder.add_icc_profile(profile))?;
    let Size { width, height, channels } = raster.size;
    let colour = if channels == 1 { jpeg_encoder::ColorType::Luma } else { jpeg_encoder::ColorType::Rgb };
    // `Format::ensure_holds` has checked the sides.
    encoder.encode(&raster.pixels(), width as u16, height as u16, colour)
}

fn write(mut encoder: impl ImageEncoder, raster: &Raster<'_>) -> Result<()> {
    if let Some(profile) = raster.picture.icc_profile.clone() {
        encoder.set_icc_profile(profile).map_err(refused)?;
    }
    if let Some(exif) = raster.picture.exif.clone() {
        encoder.set_exif_metadata(exif).map_err(refused)?;
    }
    let colours = match raster.depth {
        Depth::U8 => [Colour::L8, Colour::La8, Colour::Rgb8, Colour::Rgba8],
        _ => [Colour::L16, Colour::La16, Colour::Rgb16, Colour::Rgba16],
    };
    encoder
        .write_image(
            &raster.pixels(),
            raster.size.width,
            raster.size.height,
            colours[raster.size.channels as usize - 1],
        )
        .map_err(refused)
}
