//! PNG and JPEG.

use std::io::Cursor;

use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::metadata::Orientation;
use image::{
    DynamicImage, ExtendedColorType as Colour, ImageDecoder, ImageEncoder, ImageFormat, ImageReader,
};

use super::{Depth, Format, Picture, size_of};
use crate::error::ensure;
use crate::{Encoding, Error, Image, Result, Size};

const JPEG_QUALITY: u8 = 95;

fn damaged(error: image::ImageError) -> Error {
    Error::Input(format!("it is damaged or cut short ({error}); copy or export it again"))
}

pub fn decode(bytes: &[u8]) -> Result<Picture> {
    let format = image::guess_format(bytes)
        .ok()
        .filter(|format| matches!(format, ImageFormat::Png | ImageFormat::Jpeg));
    let format = format.ok_or_else(|| {
        Error::Input("it is not a PNG, JPEG or NPY file; convert it to one of those".into())
    })?;
    ensure!(
        format != ImageFormat::Jpeg || reaches_its_end(bytes),
        "it is cut short; copy or export it again"
    );
    let mut decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder().map_err(damaged)?;
    let ((width, height), colour) = (decoder.dimensions(), decoder.color_type());
    size_of(width.into(), height.into(), colour.channel_count().into())?;
    // A CMYK file is decoded to RGB, which its profile does not describe.
    let icc_profile =
        decoder.icc_profile().map_err(damaged)?.filter(|profile| profile.get(16..20) != Some(b"CMYK"));
    let mut exif = decoder.exif_metadata().map_err(damaged)?;
    let orientation = exif.as_mut().and_then(|exif| Orientation::remove_from_exif_chunk(exif));
    let mut pixels = DynamicImage::from_decoder(decoder).map_err(damaged)?;
    pixels.apply_orientation(orientation.unwrap_or(Orientation::NoTransforms));

    let (depth, encoding, mut samples) = match pixels.as_flat_samples_u16() {
        Some(wide) => {
            (Depth::U16, Depth::U16.encoding(), Vec::from_iter(wide.samples.iter().map(|&v| f32::from(v))))
        }
        None => (
            Depth::U8,
            Encoding { compressed: format == ImageFormat::Jpeg, ..Encoding::PHOTO },
            pixels.as_bytes().iter().map(|&v| f32::from(v)).collect(),
        ),
    };
    let channels = usize::from(colour.channel_count() - u8::from(colour.has_alpha()));
    let alpha = colour.has_alpha().then(|| {
        let alpha = samples.iter().copied().skip(channels).step_by(channels + 1).collect();
        samples = samples.chunks(channels + 1).flat_map(|pixel| &pixel[..channels]).copied().collect();
        alpha
    });
    let size = Size { width: pixels.width(), height: pixels.height(), channels: channels as u32 };
    Ok(Picture { image: Image::new(size, samples)?.with_encoding(encoding), depth, alpha, icc_profile, exif })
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

pub fn encode(
    picture: &Picture,
    format: Format,
    size: Size,
    samples: &[f32],
    depth: Depth,
) -> Result<Vec<u8>> {
    let (colours, pixels) = match depth {
        Depth::U8 => (
            [Colour::L8, Colour::La8, Colour::Rgb8, Colour::Rgba8],
            samples.iter().map(|&v| v as u8).collect(),
        ),
        _ => (
            [Colour::L16, Colour::La16, Colour::Rgb16, Colour::Rgba16],
            Vec::from_iter(samples.iter().flat_map(|&v| (v as u16).to_ne_bytes())),
        ),
    };
    let (colour, mut bytes) = (colours[size.channels as usize - 1], Vec::new());
    match format {
        Format::Jpeg => {
            write(JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY), picture, &pixels, size, colour)
        }
        _ => write(PngEncoder::new(&mut bytes), picture, &pixels, size, colour),
    }
    .map_err(|error| Error::Input(error.to_string()))?;
    Ok(bytes)
}

fn write(
    mut encoder: impl ImageEncoder,
    picture: &Picture,
    pixels: &[u8],
    size: Size,
    colour: Colour,
) -> image::ImageResult<()> {
    if let Some(profile) = picture.icc_profile.clone() {
        encoder.set_icc_profile(profile).map_err(image::ImageError::Unsupported)?;
    }
    if let Some(exif) = picture.exif.clone() {
        encoder.set_exif_metadata(exif).map_err(image::ImageError::Unsupported)?;
    }
    encoder.write_image(pixels, size.width, size.height, colour)
}
