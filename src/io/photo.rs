//! PNG, JPEG, WebP and Radiance HDR.

use std::io::Cursor;

use image::codecs::{hdr, jpeg, png, webp};
use image::{ColorType, ExtendedColorType as Colour, ImageDecoder, ImageEncoder};

use super::jpeg::Extras;
use super::orientation::Orientation;
use super::picture::Native;
use super::{Claims, Depth, Format, Picture, Raster, damaged, refused};
use crate::error::ensure;
use crate::{Encoding, Result};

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
        _ => Box::new(jpeg::JpegDecoder::new(source).map_err(damaged)?),
    })
}

pub fn decode(bytes: &[u8], format: Format) -> Result<Picture> {
    let extras = (format == Format::Jpeg).then(|| Extras::read(bytes)).transpose()?;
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
    let native = match extras {
        Some(extras) => Native::Jpeg(extras),
        None if format == Format::Png
            && let chunks = super::png::chunks(bytes)?
            && !chunks.is_empty() =>
        {
            Native::Png(chunks)
        }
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
        _ => return super::jpeg::encode(raster),
    }?;
    match &raster.picture.native {
        Native::Png(chunks) if format == Format::Png => super::png::with_chunks(bytes, chunks),
        _ => Ok(bytes),
    }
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
