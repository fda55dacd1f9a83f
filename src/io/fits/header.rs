//! All of a FITS file but the science images' samples, and writing it again round them.

use fitsio_pure::hdu::{Hdu, HduInfo};
use fitsio_pure::image::{extract_blank, extract_bscale_bzero};

use super::cards::{self, Card, card, keyword};
use super::{BLOCK, mosaic};
use crate::error::ensure;
use crate::io::picture::Native;
use crate::io::raster::Scaling;
use crate::io::{Depth, Raster};
use crate::{Result, Size};

/// These describe the old samples.
const STALE: [&str; 4] = ["CHECKSUM", "DATASUM", "DATAMIN", "DATAMAX"];
/// The stems of the cards that describe a compressed image's table.
const COMPRESSION: [&str; 28] = [
    "XTENSION", "BITPIX", "NAXIS", "PCOUNT", "GCOUNT", "TFIELDS", "TTYPE", "TFORM", "THEAP", "ZIMAGE",
    "ZSIMPLE", "ZTENSION", "ZEXTEND", "ZBITPIX", "ZNAXIS", "ZPCOUNT", "ZGCOUNT", "ZTILE", "ZCMPTYPE",
    "ZNAME", "ZVAL", "ZQUANTIZ", "ZDITHER", "ZHECKSUM", "ZDATASUM", "ZSCALE", "ZZERO", "ZBLANK",
];

/// A unit that goes back as it came.
#[derive(Clone, Debug)]
pub struct Copied {
    pub bytes: Vec<u8>,
    /// If it is an image, its name, and its width and height.
    pub image: Option<(String, [usize; 2])>,
}

#[derive(Clone, Debug)]
pub struct Header {
    pub lost: Vec<&'static str>,
    /// How the cards say that the samples are stored.
    pub storage: (Depth, Scaling),
    before: Vec<Copied>,
    pub(super) after: Vec<Copied>,
    cards: Vec<Card>,
    axes: Vec<usize>,
}

impl Header {
    pub(super) fn read(
        file: &[u8],
        unit: &Hdu,
        bitpix: i64,
        axes: &[usize],
        before: Vec<Copied>,
    ) -> Result<Self> {
        let types = [Depth::U8, Depth::I16, Depth::I32, Depth::I64, Depth::F32];
        let stored = types.into_iter().find(|&depth| bitpix_of(depth) == bitpix).unwrap_or(Depth::F64);
        let (step, zero) = extract_bscale_bzero(&unit.cards);
        ensure!(step != 0.0, "its BSCALE is 0, which leaves no values; correct the header");
        let blank = extract_blank(&unit.cards).filter(|_| !stored.is_float()).map(|blank| blank as f64);

        let was_compressed = matches!(unit.info, HduInfo::CompressedImage { .. });
        let is_kept = |card: &&Card| {
            let stem = keyword(card).trim_end_matches(|letter: char| letter.is_ascii_digit());
            let is_of_table =
                COMPRESSION.contains(&stem) || card.starts_with(b"EXTNAME = 'COMPRESSED_IMAGE'");
            !(STALE.contains(&stem) || was_compressed && is_of_table)
        };
        let all = file[unit.header_start..unit.data_start].as_chunks().0.iter();
        let mut cards = if was_compressed { structure(false, stored, axes) } else { Vec::new() };
        cards.extend(all.take_while(|card| keyword(card) != "END").filter(is_kept));
        Ok(Self {
            lost: Vec::from_iter(was_compressed.then_some("tile compression")),
            storage: (stored, Scaling { zero, step, blank }),
            before,
            after: Vec::new(),
            cards,
            axes: axes.to_vec(),
        })
    }

    /// For a page from another format.
    fn new(Size { width, height, channels }: Size, is_primary: bool) -> Self {
        let lens = [width, height].into_iter().chain((channels > 1).then_some(channels));
        let axes = Vec::from_iter(lens.map(|len| len as usize));
        Self {
            lost: Vec::new(),
            storage: (Depth::F32, Scaling::NONE),
            before: Vec::new(),
            after: Vec::new(),
            cards: structure(is_primary, Depth::F32, &axes),
            axes,
        }
    }

    /// For a mosaic that has become three planes.
    pub(super) fn become_rgb(&mut self) {
        let is_axis = |card: &Card| keyword(card).starts_with("NAXIS");
        let first = self.cards.iter().position(is_axis).expect("an image has axes");
        self.cards.retain(|card| !is_axis(card) && !mosaic::CARDS.contains(&keyword(card)));
        self.axes = vec![self.axes[0], self.axes[1], 3];
        self.cards.splice(first..first, axis_cards(&self.axes));
        self.cards.push(cards::line("CTYPE3  = 'RGB     '"));
    }

    /// How FITS stores a type.
    pub fn storage_for(depth: Depth) -> (Depth, Scaling) {
        let (stored, zero) = match depth {
            Depth::U16 => (Depth::I16, 32768.0),
            Depth::U32 => (Depth::I32, 2_147_483_648.0),
            Depth::I8 => (Depth::I16, 0.0),
            Depth::U64 => (Depth::F64, 0.0),
            Depth::F16 => (Depth::F32, 0.0),
            depth => (depth, 0.0),
        };
        (stored, Scaling { zero, ..Scaling::NONE })
    }

    /// The names of the images that are copied with this one.
    pub fn other_images(&self) -> impl Iterator<Item = &str> {
        self.before.iter().chain(&self.after).filter_map(|unit| Some(unit.image.as_ref()?.0.as_str()))
    }

    /// For the part of this size that starts at `corner`, as the rows are stored.
    pub fn crop(&mut self, corner: [u32; 2], size: [u32; 2]) {
        let whole = [self.axes[0], self.axes[1]];
        for (units, has_primary) in [(&mut self.before, true), (&mut self.after, false)] {
            let is_of_whole = |unit: &mut Copied| unit.image.as_ref().is_some_and(|(_, size)| *size == whole);
            let first = usize::from(has_primary).min(units.len());
            self.lost
                .extend(units.extract_if(first.., is_of_whole).map(|_| "other images of the whole frame"));
        }
        for axis in 0..2 {
            let start = f64::from(corner[axis]);
            let growth = f64::from(size[axis]) - whole[axis] as f64;
            // A letter after CRPIX's number marks a further system of coordinates.
            for (stem, by) in [("NAXIS", growth), ("CRPIX", -start), ("LTV", -start), ("CNPIX", start)] {
                let name = format!("{stem}{}", axis + 1);
                let is_meant = |card: &&mut Card| keyword(card).trim_end_matches(char::is_alphabetic) == name;
                self.cards.iter_mut().filter(is_meant).for_each(|card| _ = cards::shift(card, by));
            }
            self.axes[axis] = size[axis] as usize;
        }
    }

    /// The cards, for samples that are stored in this way.
    fn cards_for(&self, storage @ (stored, scaling): (Depth, Scaling)) -> Vec<Card> {
        let mut cards = self.cards.clone();
        if storage != self.storage {
            cards.retain(|card| !["BSCALE", "BZERO", "BLANK"].contains(&keyword(card)));
            let bitpix = cards.iter_mut().filter(|card| keyword(card) == "BITPIX");
            bitpix.for_each(|old| *old = card("BITPIX", bitpix_of(stored)));
            if scaling.zero != 0.0 {
                cards.extend([card("BSCALE", 1), card("BZERO", scaling.zero)]);
            }
        }
        cards
    }
}

fn bitpix_of(stored: Depth) -> i64 {
    8 * stored.bytes() as i64 * if stored.is_float() { -1 } else { 1 }
}

fn axis_cards(axes: &[usize]) -> Vec<Card> {
    let lens = (1..).zip(axes).map(|(axis, len)| card(&format!("NAXIS{axis}"), len));
    std::iter::once(card("NAXIS", axes.len())).chain(lens).collect()
}

/// The cards that every image starts with.
fn structure(is_primary: bool, stored: Depth, axes: &[usize]) -> Vec<Card> {
    let first = if is_primary { card("SIMPLE", "T") } else { cards::line("XTENSION= 'IMAGE   '") };
    let mut cards = vec![first, card("BITPIX", bitpix_of(stored))];
    cards.extend(axis_cards(axes));
    cards.extend(if is_primary {
        vec![card("EXTEND", "T")]
    } else {
        vec![card("PCOUNT", 0), card("GCOUNT", 1)]
    });
    cards
}

pub fn encode(rasters: &[Raster<'_>]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for raster in rasters {
        let header = match &raster.picture.native {
            Native::Fits(header) => header,
            _ => &Header::new(raster.size, bytes.is_empty()),
        };
        ensure!(
            header.axes.iter().product::<usize>() == raster.size.samples()?,
            "the image no longer has the size that its header gives"
        );
        // The log tells what storing the samples clipped, so that comes first.
        let planes = Vec::from_iter((0..raster.size.channels as usize).map(|channel| plane(raster, channel)));
        header.before.iter().for_each(|unit| bytes.extend(&unit.bytes));
        let mut cards = header.cards_for(raster.storage);
        cards.extend(raster.history().iter().flat_map(|text| cards::history(text)));
        cards.push(cards::line("END"));
        bytes.extend(cards.as_flattened());
        bytes.resize(bytes.len().next_multiple_of(BLOCK), b' ');

        planes.into_iter().for_each(|plane| bytes.extend(plane));
        bytes.resize(bytes.len().next_multiple_of(BLOCK), 0);
        header.after.iter().for_each(|unit| bytes.extend(&unit.bytes));
    }
    Ok(bytes)
}

fn plane(raster: &Raster<'_>, channel: usize) -> Vec<u8> {
    let mut plane = raster.samples(channel..channel + 1);
    if cfg!(target_endian = "little") {
        plane.chunks_mut(raster.storage.0.bytes()).for_each(<[u8]>::reverse);
    }
    plane
}
