//! The account of what writing a file changed or left out.

use std::collections::BTreeSet;

use super::picture::Native;
use super::{Format, Picture, Raster, exr};

/// Sharpening a photo always pushes up to this share of it past black or white.
const FEW: f64 = 0.1;

pub fn of(rasters: &[Raster<'_>], format: Format) -> Vec<String> {
    let mut notes = Vec::new();
    let first = &rasters[0];
    if first.factor != 1.0 {
        notes.push(match first.picture.output_depth.named() {
            Some(_) => format!("values were multiplied by {} to suit that depth", first.factor),
            None => format!(
                "values were multiplied by {} to suit {format}; .tif, .fits and .npy keep their units",
                first.factor
            ),
        });
    }
    if rasters.iter().any(|raster| raster.is_widened) {
        notes.push("it is written as float, since the input's type of sample cannot hold the result".into());
    }
    let samples: usize = rasters.iter().map(|raster| raster.samples_in_colours()).sum();
    let [clipped, blanked] =
        [Raster::clipped, Raster::blanked].map(|count| rasters.iter().map(count).sum::<u64>());
    let allowed = if first.picture.is_for_display() { FEW * samples as f64 } else { 0.0 };
    if clipped as f64 > allowed {
        notes.push(format!("{clipped} of {samples} samples were clipped to what the file can hold; a .tif of floats keeps them"));
    }
    notes.extend((blanked > 0).then(|| format!("{blanked} NaN samples were written as 0")));

    let list = |names: BTreeSet<&str>| (!names.is_empty()).then(|| Vec::from_iter(names).join("; "));
    let left_out = list(rasters.iter().flat_map(|raster| left_out(raster, format)).collect());
    notes.extend(left_out.map(|names| format!("left out of the {format} file: {names}")));
    let copied = list(rasters.iter().flat_map(|raster| copied(raster.picture, format)).collect());
    notes.extend(copied.map(|names| format!("copied unchanged: {}", names.escape_debug())));
    notes
}

/// What a page has that the format cannot hold.
fn left_out(raster: &Raster<'_>, format: Format) -> Vec<&'static str> {
    let picture = raster.picture;
    let mut names = match (&picture.native, format) {
        (Native::Lost(name), _) => vec![*name],
        (Native::Tiff(tags), Format::Tiff) => tags.lost.clone(),
        (Native::Fits(header), Format::Fits) => header.lost.clone(),
        (Native::Exr(part), Format::Exr) => {
            Vec::from_iter(part.had_levels.then_some("the smaller mip levels"))
        }
        (Native::Jpeg(extras), _) => those([
            (extras.was_signed, "the content credentials"),
            (format != Format::Jpeg && extras.has_metadata(), "any XMP, IPTC, comment and resolution"),
            (format != Format::Jpeg && extras.has_trailer(), TRAILER),
        ]),
        (Native::None | Native::Npy(_) | Native::Grid(_) | Native::Raw(_), _)
        | (Native::Png(_), Format::Png) => Vec::new(),
        (Native::Png(_), _) => vec!["any text, gamma and resolution"],
        (Native::Tiff(_), _) => vec!["the TIFF tags, such as resolution and description"],
        (Native::Fits(_), _) => vec!["the FITS header, and any tables and other images"],
        (Native::Exr(_), _) => vec![exr::EXTRAS],
    };
    names.extend(those([
        (picture.alpha.is_some() && raster.premultiplied.is_none(), "alpha"),
        (picture.icc_profile.is_some() && !format.holds_exif() && format != Format::Tiff, "the ICC profile"),
        (picture.exif.is_some() && !format.holds_exif(), "EXIF"),
    ]));
    names
}

const TRAILER: &str = "the gain map, video or preview that follows the picture";

fn those<const N: usize>(names: [(bool, &'static str); N]) -> Vec<&'static str> {
    names.into_iter().filter_map(|(applies, name)| applies.then_some(name)).collect()
}

/// The further pictures in a file, which someone might have expected to be restored.
fn copied(picture: &Picture, format: Format) -> Vec<&str> {
    match (&picture.native, format) {
        (Native::Fits(header), Format::Fits) => header.other_images().collect(),
        (Native::Exr(part), Format::Exr) => part.other_colours.iter().map(String::as_str).collect(),
        (Native::Jpeg(extras), Format::Jpeg) => those([(extras.has_trailer(), TRAILER)]),
        _ => Vec::new(),
    }
}
