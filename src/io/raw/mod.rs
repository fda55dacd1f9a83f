//! A sensor's own data. It is demosaiced, and keeps the camera's colours, in which the lens blurred it. It is
//! held white-balanced and under sRGB's curve, as the networks know photos, and both are undone for writing.

mod dng;

use flashraw::{
    ColorMatrices, ColorMatrix, CorruptionPolicy, DecodeOptions, FlashRaw, NoiseReduction, OutputFormat,
    RawFrame,
};
use rayon::prelude::*;

use self::dng::{Tags, Value};
use super::orientation::Orientation;
use super::picture::{Native, Rows};
use super::{Depth, Format, Picture, damaged};
use crate::error::ensure;
use crate::image::srgb;
use crate::image::statistics::Extremes;
use crate::{Encoding, Error, Image, Result, Size};

const ADVICE: &str = "develop it to a 16-bit TIFF first, as `darktable-cli FILE out.tif` does";
const DEPTH: Depth = Depth::U16;
const NEARLY_WHITE: f32 = 0.98;
/// A JPEG holds no more EXIF than this.
const MOST_EXIF_BYTES: usize = 65_000;

/// What a raw developer must know of the camera.
#[derive(Clone, Debug)]
pub struct Camera {
    tags: Tags,
    /// What it records of white.
    neutral: [f32; 3],
}

pub fn decode(bytes: &[u8]) -> Result<Picture> {
    let file = open(bytes)?;
    let stated = file.metadata();
    Size { width: stated.width, height: stated.height, channels: 3 }.samples()?;
    let name = stated.camera();
    let colours = &file.frame_info().color_matrices;
    ensure!(!colours.color.is_empty(), "the colours of the camera {name:?} are not known; {ADVICE}");
    let camera = Camera::of(&file);
    // Balanced colours demosaic better.
    let balanced = linear_rgb(&file, camera.neutral.map(f32::recip))?;
    ensure!(balanced.white_balance_ignored.is_none(), "it is no plain RGB data of {name:?}; {ADVICE}");

    // The decoder has applied the camera's matrix, which is taken back.
    let matrix = inverse(flashraw::process::camera_to_srgb(colours));
    let to_camera =
        |pixel: &[f32]| matrix.map(|row| row[0] * pixel[0] + row[1] * pixel[1] + row[2] * pixel[2]);
    let mut pixels: Vec<_> = floats(&balanced).par_chunks(3).map(to_camera).collect();
    // It also clips balanced colours at white, below the sensor's limit, so those are read again unbalanced.
    let is_clipped = |light: &[f32; 3]| light.iter().any(|&level| level > NEARLY_WHITE);
    if pixels.par_iter().any(is_clipped) {
        let plain = linear_rgb(&file, [1.0; 3])?;
        let pairs = pixels.par_iter_mut().zip(floats(&plain).par_chunks(3));
        pairs.filter(|(light, _)| is_clipped(light)).for_each(|(light, plain)| {
            let plain = to_camera(plain);
            *light = std::array::from_fn(|colour| plain[colour] / camera.neutral[colour]);
        });
    }
    let levels = pixels.as_flattened_mut();
    levels.par_iter_mut().for_each(|level| *level = DEPTH.opaque() * srgb::to_stored(*level));
    let orientation = Orientation::from_tag(balanced.orientation.exif() as u16);
    let mut picture = Picture::upright(levels, |value| value, (size(&balanced), DEPTH), orientation, None)?;
    picture.image.encoding = Encoding { processed: true, demosaiced: true, ..DEPTH.encoding() };
    Ok(Picture { native: Native::Raw(camera), exif: file.exif_bytes().map(<[u8]>::to_vec), ..picture })
}

/// `pattern` has the colours of the first 2x2 samples, row by row: 0 for red, 1 for green and 2 for blue.
pub fn demosaiced(mosaic: &Image, pattern: [u8; 4]) -> Result<Image> {
    let (least, most) = Extremes::of_channels(mosaic)[0].span();
    let range = (most - least).max(f32::MIN_POSITIVE);
    let share = |sample: &f32| if sample.is_finite() { (sample - least) / range } else { 0.0 };
    let tags = Tags::from([
        (dng::PHOTOMETRIC, Value::Shorts(vec![dng::MOSAIC])),
        (dng::PATTERN_SIZE, Value::Shorts(vec![2, 2])),
        (dng::PATTERN, Value::Bytes(pattern.into())),
    ]);
    // The decoder takes only files.
    let shares = mosaic.samples().iter().map(share).flat_map(f32::to_ne_bytes).collect();
    let bytes = dng::encode(shares, mosaic.size(), Depth::F32, tags, None)?;
    let frame = linear_rgb(&open(&bytes)?, [1.0; 3])?;
    let pixels = floats(&frame).chunks(3).zip(mosaic.samples());
    let samples = pixels.flat_map(|(pixel, &own)| {
        pixel.iter().map(move |share| if own.is_finite() { least + range * share } else { own })
    });
    Ok(Image::new(size(&frame), samples.collect())?
        .with_encoding(Encoding { demosaiced: true, ..mosaic.encoding }))
}

/// A linear DNG.
pub fn encode(picture: &Picture, camera: &Camera) -> Result<Vec<u8>> {
    let level = |(index, stored): (usize, &f32)| {
        let light = srgb::to_light(stored / DEPTH.opaque()) * camera.neutral[index % 3];
        ((DEPTH.opaque() * light + 0.5) as u16).to_ne_bytes()
    };
    let levels: Vec<_> = picture.image.samples().par_iter().enumerate().map(level).collect();
    let mut tags = camera.tags.clone();
    tags.extend(picture.history.clone().map(|history| (dng::DESCRIPTION, Value::Text(history))));
    dng::encode(levels.into_flattened(), picture.image.size(), DEPTH, tags, picture.exif.as_deref())
}

/// In sRGB: as a photo, or as linear light for the formats that are for that.
pub fn developed(picture: &Picture, camera: &Camera, format: Format) -> Result<Picture> {
    let bytes = encode(picture, camera)?;
    let file = open(&bytes)?;
    let is_photo = format.holds_exif() || format == Format::Tiff;
    let output = if is_photo { OutputFormat::Rgb16 } else { OutputFormat::LinearRgbF32 };
    let frame = file.decode(DecodeOptions::new(output)).map_err(unreadable)?;
    let depth = if is_photo && !format.has_depth(Depth::U16) {
        Depth::U8
    } else if is_photo {
        Depth::U16
    } else {
        Depth::F32
    };
    let samples = match frame.as_u16() {
        Some(levels) => levels.iter().map(|&level| f32::from(level) / 65535.0 * depth.opaque()).collect(),
        None => floats(&frame).to_vec(),
    };
    let exif = dng::exif_of_photo(&camera.tags, picture.exif.as_deref());
    let fits = exif.len() <= MOST_EXIF_BYTES || format != Format::Jpeg;
    Ok(Picture {
        rows: Rows::TopFirst,
        native: if fits { Native::None } else { Native::Lost("EXIF") },
        exif: fits.then_some(exif),
        history: picture.history.clone(),
        output_depth: picture.output_depth,
        ..Picture::new(Image::new(size(&frame), samples)?.with_encoding(depth.encoding()), depth)
    })
}

impl Camera {
    fn of(file: &FlashRaw<'_>) -> Self {
        let stated = file.metadata();
        let mut tags = Tags::from([
            (dng::PHOTOMETRIC, Value::Shorts(vec![dng::LINEAR])),
            (dng::MAKE, Value::Text(stated.make.clone())),
            (dng::MODEL, Value::Text(stated.model.clone())),
            (dng::CAMERA, Value::Text(stated.unique_camera_model.clone().unwrap_or_else(|| stated.camera()))),
            (dng::BASELINE_EXPOSURE, Value::SignedFractions(vec![file.tone_exposure() as f32])),
        ]);
        let colours = &file.frame_info().color_matrices;
        let values = |matrix: &ColorMatrix| Value::SignedFractions(matrix.values.clone());
        let illuminant = |matrix: &ColorMatrix| Value::Shorts(vec![matrix.illuminant.0]);
        tags.extend(dng::COLOUR_MATRICES.into_iter().zip(colours.color.iter().map(values)));
        tags.extend(dng::ILLUMINANTS.into_iter().zip(colours.color.iter().map(illuminant)));
        tags.extend(dng::FORWARD_MATRICES.into_iter().zip(colours.forward.iter().map(values)));
        tags.extend(dng::CALIBRATIONS.into_iter().zip(colours.calibration.iter().map(values)));
        if !colours.analog_balance.is_empty() {
            tags.insert(dng::ANALOG_BALANCE, Value::Fractions(colours.analog_balance.clone()));
        }
        let gains = file.frame_info().white_balance.map(|balance| balance.coeffs);
        let neutral =
            gains.map_or_else(|| daylight(colours), |gains| [0, 1, 2].map(|colour| gains[colour].recip()));
        tags.insert(dng::NEUTRAL, Value::Fractions(neutral.into()));
        Self { tags, neutral }
    }
}

/// What the camera records of white in daylight, for a file that states no white balance.
fn daylight(colours: &ColorMatrices) -> [f32; 3] {
    const D65: [f32; 3] = [0.9505, 1.0, 1.0888];
    let matrix = &colours.preferred().expect("it was checked").values;
    let level = |row: usize| (0..3).map(|column| matrix[3 * row + column] * D65[column]).sum::<f32>();
    [0, 1, 2].map(|row| level(row) / level(1))
}

fn open(bytes: &[u8]) -> Result<FlashRaw<'_>> {
    FlashRaw::open(bytes).map_err(unreadable)
}

/// Demosaiced, with these gains on the camera's colours.
fn linear_rgb(file: &FlashRaw<'_>, gains: [f32; 3]) -> Result<RawFrame> {
    let options = DecodeOptions {
        white_balance_multipliers: Some(gains),
        noise_reduction: NoiseReduction::Off,
        corruption_policy: CorruptionPolicy::Strict,
        ..DecodeOptions::new(OutputFormat::LinearRgbF32)
    };
    file.decode(options).map_err(unreadable)
}

fn unreadable(error: flashraw::Error) -> Error {
    match error {
        flashraw::Error::CorruptFile { .. } => damaged(error),
        flashraw::Error::UnsupportedFormat(_) => {
            Error::Input(format!("it is cut short, or no known kind of RAW file; copy it again, or {ADVICE}"))
        }
        error => Error::Input(format!("{error}; {ADVICE}")),
    }
}

fn size(frame: &RawFrame) -> Size {
    Size { width: frame.width, height: frame.height, channels: 3 }
}

fn floats(frame: &RawFrame) -> &[f32] {
    frame.as_f32().expect("floats were asked for")
}

fn inverse(matrix: [[f32; 3]; 3]) -> [[f32; 3]; 3] {
    let at = |row: usize, column: usize| matrix[row % 3][column % 3];
    let cofactor =
        |y: usize, x: usize| at(y + 1, x + 1) * at(y + 2, x + 2) - at(y + 1, x + 2) * at(y + 2, x + 1);
    let determinant: f32 = (0..3).map(|x| at(0, x) * cofactor(0, x)).sum();
    std::array::from_fn(|y| std::array::from_fn(|x| cofactor(x, y) / determinant))
}
