//! FITS, a page for each image. A cube's planes are channels. Header cards and other units, such
//! as tables, go back byte for byte.

use fitsio_pure::hdu::{Hdu, HduInfo, parse_fits};
use fitsio_pure::image::{extract_blank, extract_bscale_bzero, read_image_physical_f32};
use fitsio_pure::value::Value;

use super::picture::{Native, Rows};
use super::raster::Scaling;
use super::{Claims, Depth, Picture, Raster, damaged};
use crate::error::ensure;
use crate::{Encoding, Error, Result};

const CARD: usize = 80;
const BLOCK: usize = 2880;
/// These describe the old samples.
const STALE: [&str; 4] = ["CHECKSUM", "DATASUM", "DATAMIN", "DATAMAX"];
/// The stems of the cards that describe a compressed image's table.
const COMPRESSION: [&str; 28] = [
    "XTENSION", "BITPIX", "NAXIS", "PCOUNT", "GCOUNT", "TFIELDS", "TTYPE", "TFORM", "THEAP", "ZIMAGE",
    "ZSIMPLE", "ZTENSION", "ZEXTEND", "ZBITPIX", "ZNAXIS", "ZPCOUNT", "ZGCOUNT", "ZTILE", "ZCMPTYPE",
    "ZNAME", "ZVAL", "ZQUANTIZ", "ZDITHER", "ZHECKSUM", "ZDATASUM", "ZSCALE", "ZZERO", "ZBLANK",
];

#[derive(Clone, Debug)]
pub struct Header {
    pub was_compressed: bool,
    /// The units that are not images, before and after this one.
    before: Vec<u8>,
    after: Vec<u8>,
    cards: Vec<u8>,
    stored: Depth,
    zero: f64,
    step: f64,
    blank: Option<i64>,
    samples: usize,
}

pub fn decode(bytes: &[u8]) -> Result<Vec<Picture>> {
    let file = parse_fits(bytes).map_err(damaged)?;
    let (mut pages, mut claims, mut copied_to) = (Vec::new(), Claims::default(), 0);
    let end_of = |unit: &Hdu| (unit.data_start + unit.data_len.next_multiple_of(BLOCK)).min(bytes.len());
    for unit in file.iter() {
        let (bitpix, axes) = match &unit.info {
            HduInfo::Primary { bitpix, naxes } | HduInfo::Image { bitpix, naxes } => (*bitpix, naxes),
            HduInfo::CompressedImage { zbitpix, znaxes, .. } => (*zbitpix, znaxes),
            _ => continue,
        };
        // An observatory's maps of errors and flags are not pictures of the sky.
        let auxiliary = [
            "ERR", "DQ", "MASK", "VAR", "IVAR", "UNCERT", "WHT", "WEIGHT", "CON", "CTX", "SAMP", "TIME",
            "AREA",
        ];
        let is_auxiliary = text(unit, "EXTNAME")
            .is_some_and(|name| auxiliary.contains(&name.split('_').next().unwrap_or_default()));
        if axes.len() >= 2 && !axes.contains(&0) && (pages.is_empty() || !is_auxiliary) {
            pages.push(page(bytes, unit, bitpix, axes, &mut claims, &bytes[copied_to..unit.header_start])?);
            copied_to = end_of(unit);
        }
    }
    let end = file.iter().last().map_or(0, end_of);
    ensure!(
        !bytes[end..].starts_with(b"XTENSION"),
        "it is damaged or cut short in its unit {}; copy it again",
        file.len()
    );
    let Some(Picture { native: Native::Fits(last), .. }) = pages.last_mut() else {
        return Err(Error::Input("it holds no image, only tables or one-dimensional data".into()));
    };
    last.after = bytes[copied_to..end].to_vec();
    last.after.resize(last.after.len().next_multiple_of(BLOCK), 0);
    Ok(pages)
}

fn value<'a>(unit: &'a Hdu, keyword: &str) -> Option<&'a Value> {
    unit.cards.iter().find(|card| card.keyword_str() == keyword)?.value.as_ref()
}

fn text<'a>(unit: &'a Hdu, keyword: &str) -> Option<&'a str> {
    if let Value::String(text) = value(unit, keyword)? { Some(text.trim()) } else { None }
}

/// The first of these cards that holds a positive number.
fn positive(unit: &Hdu, keywords: &[&str]) -> Option<f32> {
    let number = |keyword| match value(unit, keyword)? {
        Value::Float(number) => Some(*number as f32),
        Value::Integer(number) => Some(*number as f32),
        _ => None,
    };
    keywords.iter().copied().filter_map(number).find(|&number| number > 0.0 && number.is_finite())
}

fn page(
    bytes: &[u8],
    unit: &Hdu,
    bitpix: i64,
    axes: &[usize],
    claims: &mut Claims,
    before: &[u8],
) -> Result<Picture> {
    let planes = axes[2..].iter().fold(1u64, |planes, &len| planes.saturating_mul(len as u64));
    let size = claims.add(axes[0] as u64, axes[1] as u64, planes)?;
    let mosaic = text(unit, "BAYERPAT")
        .is_some_and(|pattern| !pattern.is_empty() && !pattern.eq_ignore_ascii_case("none"));
    ensure!(
        !mosaic || planes > 1,
        "it is a colour mosaic (BAYERPAT); demosaic it first, as Siril's `convert -debayer` does"
    );
    let stored = match bitpix {
        8 => Depth::U8,
        16 => Depth::I16,
        32 => Depth::I32,
        64 => Depth::I64,
        -32 => Depth::F32,
        _ => Depth::F64,
    };
    let (step, zero) = extract_bscale_bzero(&unit.cards);
    ensure!(step != 0.0, "its BSCALE is 0, which leaves no values; correct the header");
    let planes = read_image_physical_f32(bytes, unit).map_err(damaged)?;
    // What other formats will store it as.
    let depth = match stored {
        _ if !stored.is_float() && planes.iter().any(|sample| sample.is_nan()) => Depth::F32,
        _ if step == 1.0 && zero == 0.0 => stored,
        Depth::I16 if step == 1.0 && zero == 32768.0 => Depth::U16,
        Depth::I32 if step == 1.0 && zero == 2_147_483_648.0 => Depth::U32,
        _ => Depth::F32,
    };
    let gain = positive(unit, &["EGAIN", "GAIN"]);
    let encoding = Encoding {
        gain,
        // It is given in electrons.
        read_noise: positive(unit, &["RDNOISE", "READNOIS", "RON"])
            .zip(gain)
            .map(|(electrons, gain)| electrons / gain),
        saturation: positive(unit, &["SATURATE", "SATLEVEL"]),
        black: positive(unit, &["BLKLEVEL"]),
        ..depth.encoding()
    };
    let image = super::interleave(size, planes)?.with_encoding(encoding);

    let was_compressed = matches!(unit.info, HduInfo::CompressedImage { .. });
    let mut cards = if was_compressed { structure(false, stored, axes) } else { Vec::new() };
    for card in bytes[unit.header_start..unit.data_start]
        .chunks(CARD)
        .take_while(|card| !card.starts_with(b"END     "))
    {
        let keyword = String::from_utf8_lossy(&card[..8]);
        let stem = keyword.trim_end().trim_end_matches(|c: char| c.is_ascii_digit());
        let of_table = COMPRESSION.contains(&stem) || card.starts_with(b"EXTNAME = 'COMPRESSED_IMAGE'");
        if !(STALE.contains(&stem) || was_compressed && of_table) {
            cards.extend(card);
        }
    }
    let blank = extract_blank(&unit.cards).filter(|_| !stored.is_float());
    let header = Header {
        was_compressed,
        before: before.to_vec(),
        after: Vec::new(),
        cards,
        stored,
        zero,
        step,
        blank,
        samples: size.samples()?,
    };
    let rows = if text(unit, "ROWORDER") == Some("TOP-DOWN") { Rows::TopFirst } else { Rows::BottomFirst };
    Ok(Picture { rows, native: Native::Fits(header), ..Picture::new(image, depth) })
}

fn card(keyword: &str, value: impl std::fmt::Display) -> Vec<u8> {
    format!("{:<CARD$}", format!("{keyword:<8}= {value:>20}")).into_bytes()
}

/// The cards that every image starts with.
fn structure(primary: bool, stored: Depth, axes: &[usize]) -> Vec<u8> {
    let first = if primary { card("SIMPLE", "T") } else { card("XTENSION", format!("{:<20}", "'IMAGE   '")) };
    let bits = 8 * stored.bytes() as i64;
    let mut cards =
        vec![first, card("BITPIX", if stored.is_float() { -bits } else { bits }), card("NAXIS", axes.len())];
    cards.extend(axes.iter().enumerate().map(|(index, len)| card(&format!("NAXIS{}", index + 1), len)));
    cards.extend(if primary {
        vec![card("EXTEND", "T")]
    } else {
        vec![card("PCOUNT", 0), card("GCOUNT", 1)]
    });
    cards.concat()
}

/// A header for a page from another format.
fn new_header(raster: &Raster<'_>, primary: bool) -> Header {
    let (stored, zero) = match raster.depth {
        Depth::U16 => (Depth::I16, 32768.0),
        Depth::U32 => (Depth::I32, 2_147_483_648.0),
        Depth::I8 => (Depth::I16, 0.0),
        Depth::U64 => (Depth::F64, 0.0),
        Depth::F16 => (Depth::F32, 0.0),
        depth => (depth, 0.0),
    };
    let axes = [raster.size.width, raster.size.height, raster.size.channels].map(|len| len as usize);
    let mut cards = structure(primary, stored, &axes[..if axes[2] == 1 { 2 } else { 3 }]);
    if zero != 0.0 {
        cards.extend([card("BSCALE", 1), card("BZERO", zero)].concat());
    }
    let (before, after, samples) = (Vec::new(), Vec::new(), axes.iter().product());
    Header { was_compressed: false, before, after, cards, stored, zero, step: 1.0, blank: None, samples }
}

pub fn encode(rasters: &[Raster<'_>]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for raster in rasters {
        let header = match &raster.picture.native {
            Native::Fits(header) => header,
            _ => &new_header(raster, bytes.is_empty()),
        };
        ensure!(
            header.samples == raster.size.samples()?,
            "the image no longer has the size that its header gives"
        );
        bytes.extend([&header.before[..], &header.cards].concat());
        let history = raster.picture.history.iter().map(|text| format!("HISTORY {text}"));
        for line in history.chain(["END".to_owned()]) {
            let printable = line.chars().map(|c| if c.is_ascii_graphic() { c as u8 } else { b' ' });
            bytes.extend(printable.chain(std::iter::repeat(b' ')).take(CARD));
        }
        bytes.resize(bytes.len().next_multiple_of(BLOCK), b' ');

        let scaling =
            Scaling { zero: header.zero, step: header.step, blank: header.blank.map(|blank| blank as f64) };
        for channel in 0..raster.size.channels as usize {
            let mut plane = raster.samples(channel..channel + 1, header.stored, scaling);
            if cfg!(target_endian = "little") {
                plane.chunks_mut(header.stored.bytes()).for_each(<[u8]>::reverse);
            }
            bytes.extend(plane);
        }
        bytes.resize(bytes.len().next_multiple_of(BLOCK), 0);
        bytes.extend(&header.after);
    }
    Ok(bytes)
}
