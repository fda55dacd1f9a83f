//! FITS, a page for each science image. A cube's planes are channels. Header cards and other units,
//! such as tables and maps of errors, go back byte for byte.

mod cards;
mod header;
mod mosaic;

use fitsio_pure::hdu::{Hdu, HduInfo, parse_fits_headers};
use fitsio_pure::image::{read_image_physical, read_image_physical_f32};
pub use header::{Header, encode};

use self::cards::{number, positive, text};
use self::header::Copied;
use super::depth::Narrower;
use super::picture::{Native, PixelSize, Rows};
use super::{Claims, Depth, Picture, damaged, raw};
use crate::error::ensure;
use crate::{Encoding, Error, Result};

const BLOCK: usize = 2880;

pub fn decode(bytes: &[u8]) -> Result<Vec<Picture>> {
    // Cards should be ASCII, but many hold a degree sign or an accent. They are copied from `bytes`.
    let file = parse_fits_headers(bytes.len(), |start, block| {
        let as_ascii = bytes[start..].iter().map(|&byte| if byte.is_ascii() { byte } else { b'?' });
        block.iter_mut().zip(as_ascii).for_each(|(to, byte)| *to = byte);
        Ok(())
    });
    let file = file.map_err(damaged)?;
    let end_of = |unit: &Hdu| (unit.data_start + unit.data_len.next_multiple_of(BLOCK)).min(bytes.len());
    let is_cut = bytes[file.iter().last().map_or(0, end_of)..].starts_with(b"XTENSION");
    ensure!(!is_cut, "it is damaged or cut short in its unit {}; copy it again", file.len());

    // No list of the other kinds of image could be whole, so the science image is told by its name.
    let kinds = Vec::from_iter(file.iter().filter(|unit| image_of(unit).is_some()).map(kind_of));
    let science = kinds.iter().find(|kind| *kind == "SCI").or(kinds.first());
    let science = science
        .ok_or_else(|| Error::Input("it holds no image, only tables or one-dimensional data".into()))?;
    let mut pages = Vec::new();
    let mut claims = Claims::default();
    let mut copied = Vec::new();
    for unit in file.iter() {
        match image_of(unit) {
            Some((bitpix, axes)) if kind_of(unit) == *science => {
                let header = Header::read(bytes, unit, bitpix, axes, std::mem::take(&mut copied))?;
                pages.push(page(bytes, unit, axes, header, &mut claims)?);
            }
            image => {
                let mut bytes = bytes[unit.header_start..end_of(unit)].to_vec();
                bytes.resize(bytes.len().next_multiple_of(BLOCK), 0);
                let name = text(unit, "EXTNAME").unwrap_or("an unnamed image").to_owned();
                copied.push(Copied { bytes, image: image.map(|(_, axes)| (name, [axes[0], axes[1]])) });
            }
        }
    }
    if let Some(Picture { native: Native::Fits(last), .. }) = pages.last_mut() {
        last.after = copied;
    }
    Ok(pages)
}

/// BITPIX and the axes, if the unit is an image.
fn image_of(unit: &Hdu) -> Option<(i64, &[usize])> {
    let (bitpix, axes) = match &unit.info {
        HduInfo::Primary { bitpix, naxes } | HduInfo::Image { bitpix, naxes } => (*bitpix, naxes),
        HduInfo::CompressedImage { zbitpix, znaxes, .. } => (*zbitpix, znaxes),
        _ => return None,
    };
    (axes.len() >= 2 && !axes.contains(&0)).then_some((bitpix, axes))
}

/// A unit's name without its numbers, which a mosaic's chips differ in.
fn kind_of(unit: &Hdu) -> String {
    let name = text(unit, "EXTNAME").filter(|name| *name != "COMPRESSED_IMAGE").unwrap_or_default();
    name.to_uppercase().replace(|letter: char| letter.is_ascii_digit(), "")
}

fn page(
    bytes: &[u8],
    unit: &Hdu,
    axes: &[usize],
    mut header: Header,
    claims: &mut Claims,
) -> Result<Picture> {
    let planes = axes[2..].iter().fold(1u64, |planes, &len| planes.saturating_mul(len as u64));
    let size = claims.add(axes[0] as u64, axes[1] as u64, planes)?;
    let (stored, scaling) = header.storage;
    let planes = match stored {
        Depth::F64 => {
            let mut narrower = Narrower::default();
            let wide = read_image_physical(bytes, unit).map_err(damaged)?;
            let planes = wide.into_iter().map(|value| narrower.narrow(value)).collect();
            narrower.finish().map(|()| planes)?
        }
        _ => read_image_physical_f32(bytes, unit).map_err(damaged)?,
    };
    // What other formats will store it as.
    let depth = match (stored, scaling.step, scaling.zero) {
        _ if !stored.is_float() && planes.iter().any(|sample| sample.is_nan()) => Depth::F32,
        (_, 1.0, 0.0) => stored,
        (Depth::I16, 1.0, 32768.0) => Depth::U16,
        (Depth::I32, 1.0, 2_147_483_648.0) => Depth::U32,
        _ => Depth::F32,
    };
    let level = |keywords| positive(unit, keywords).map(|level| level as f32);
    let gain = level(&["EGAIN", "GAIN"]);
    let encoding = Encoding {
        independent: text(unit, "CTYPE3") != Some("RGB") && size.channels > 1,
        gain,
        // It is given in electrons.
        read_noise: level(&["RDNOISE", "READNOIS", "RON"])
            .zip(gain)
            .map(|(electrons, gain)| electrons / gain),
        saturation: level(&["SATURATE", "SATLEVEL"]),
        black: level(&["BLKLEVEL"]),
        ..depth.encoding()
    };
    let mut image = super::interleave(size, planes)?.with_encoding(encoding);
    if let Some(pattern) = mosaic::pattern(unit, size)? {
        image = raw::demosaiced(&image, pattern)?;
        header.become_rgb();
    }
    Ok(Picture {
        rows: if text(unit, "ROWORDER") == Some("TOP-DOWN") { Rows::TopFirst } else { Rows::BottomFirst },
        pixel_size: pixel_size(unit),
        oversampling: positive(unit, &["OVERSAMP"]),
        native: Native::Fits(Box::new(header)),
        ..Picture::new(image, depth)
    })
}

fn pixel_size(unit: &Hdu) -> Option<PixelSize> {
    let on_sky = || {
        text(unit, "CTYPE1")
            .filter(|axis| ["RA--", "GLON", "ELON"].iter().any(|name| axis.starts_with(name)))?;
        let entry = |row: u32, column: u32| {
            let turn = number(unit, &format!("PC{row}_{column}")).unwrap_or(f64::from(row == column));
            let scaled = number(unit, &format!("CDELT{row}")).map(|step| step * turn);
            number(unit, &format!("CD{row}_{column}"))
                .or(scaled.filter(|_| number(unit, "CD1_1").is_none()))
                .unwrap_or(0.0)
        };
        PixelSize::new([1, 2].map(|column| 3600.0 * entry(1, column).hypot(entry(2, column))), "arcseconds")
    };
    // Resampling updates the plate solution, and leaves other cards stale.
    on_sky().or_else(|| PixelSize::new([positive(unit, &["PIXELSCL", "PIXSCALE"])?; 2], "arcseconds"))
}
