//! What a JPEG's decoder drops: its quality, its metadata, and whatever follows the picture, such as
//! a gain map or a motion photo's video. A new JPEG gets them back.

use std::ops::Range;

use img_parts::jpeg::markers::{APP0, APP1, APP2, APP11, APP14, APP15, COM, DQT, EOI, SOF0, SOF2, SOS};
use jpeg_encoder::{ChromaSubsamplingMethod, ColorType, Encoder, QuantizationTableType, SamplingFactor};

use super::picture::Native;
use super::{Raster, refused};
use crate::{Error, Result, Size};

/// For a picture that was no JPEG.
const QUALITY: u8 = 95;
/// How the index of the pictures in a multi-picture file begins.
const INDEX: &[u8] = b"MPF\0";

#[derive(Clone, Debug, Default)]
pub struct Extras {
    /// The steps of the luma's and the chroma's coefficients, row by row.
    tables: [Option<Box<[u16; 64]>>; 2],
    sampling: Option<SamplingFactor>,
    /// Whole segments, with their markers.
    segments: Vec<Vec<u8>>,
    trailer: Vec<u8>,
    /// How far the trailer lay from the start of the index's segment.
    trailer_offset: usize,
    /// A signature would not fit the new picture.
    pub was_signed: bool,
}

/// A marker, and where its segment lies.
type Segment = (u8, Range<usize>);

/// The segments, and where the picture ends. A decoder would paint a
/// picture that never ends grey.
fn walk(file: &[u8]) -> Result<(Vec<Segment>, usize)> {
    let mut segments = Vec::new();
    let mut at = 0;
    loop {
        match *file.get(at..).unwrap_or_default() {
            [0xff, EOI, ..] => return Ok((segments, at + 2)),
            [0xff, marker @ (0xc0..=0xcf | 0xda..=0xfe), high, low, ..] => {
                let end = at + 2 + usize::from(u16::from_be_bytes([high, low])).max(2);
                segments.push((marker, at..end));
                at = end;
            }
            [_, ref rest @ ..] => at += 1 + rest.iter().take_while(|&&byte| byte != 0xff).count(),
            [] => return Err(Error::Input("it is cut short; copy or export it again".into())),
        }
    }
}

impl Extras {
    pub fn read(file: &[u8]) -> Result<Self> {
        let (segments, end) = walk(file)?;
        let mut extras = Self::default();
        // Some cameras pad the file with zeros.
        if file[end..].iter().any(|&byte| byte != 0) {
            extras.trailer = file[end..].to_vec();
        }
        for (marker, place) in segments.into_iter().take_while(|&(marker, _)| marker != SOS) {
            let segment = &file[place.clone()];
            let contents = &segment[4..];
            match marker {
                DQT => extras.read_tables(contents),
                SOF0..=SOF2 => extras.sampling = sampling(contents),
                APP11 => extras.was_signed = true,
                _ if is_kept(marker, contents) => extras.segments.push(segment.to_vec()),
                _ => {}
            }
            if is_index(segment) {
                extras.trailer_offset = end - place.start;
            }
        }
        Ok(extras)
    }

    fn read_tables(&mut self, mut contents: &[u8]) {
        // The steps come along the diagonals, to and fro.
        let mut zigzag: [usize; 64] = std::array::from_fn(|index| index);
        zigzag.sort_by_key(|index| {
            let diagonal = index / 8 + index % 8;
            (diagonal, if diagonal % 2 == 1 { index / 8 } else { index % 8 })
        });
        while let [kind, rest @ ..] = contents
            && let width = 1 + usize::from(kind >> 4)
            && let Some((steps, after)) = rest.split_at_checked(64 * width)
        {
            let mut table = Box::new([0; 64]);
            for (index, step) in zigzag.into_iter().zip(steps.chunks(width)) {
                table[index] = if width > 1 && step[0] > 0 { 255 } else { step[width - 1].into() };
            }
            if let Some(slot) = self.tables.get_mut(usize::from(kind & 15)) {
                *slot = Some(table);
            }
            contents = after;
        }
    }

    pub fn has_metadata(&self) -> bool {
        !self.segments.is_empty()
    }

    pub fn has_trailer(&self) -> bool {
        !self.trailer.is_empty()
    }

    /// A file fresh from the encoder, with these extras.
    fn add_to(&self, mut file: Vec<u8>) -> Result<Vec<u8>> {
        let (fresh, _) = walk(&file)?;
        let mut at =
            fresh.iter().take_while(|(marker, _)| *marker >= APP0).last().map_or(2, |(_, place)| place.end);
        let len = file.len()
            + self.segments.iter().filter(|segment| !is_jfif(segment)).map(Vec::len).sum::<usize>();
        for segment in &self.segments {
            // The encoder begins with a JFIF segment of its own, and only the density is worth keeping.
            if is_jfif(segment) {
                file[13..18].copy_from_slice(&segment[11..16]);
                continue;
            }
            let mut segment = segment.clone();
            if is_index(&segment) {
                move_pictures(&mut segment[8..], len, (len - at) as i64 - self.trailer_offset as i64);
            }
            file.splice(at..at, segment.iter().copied());
            at += segment.len();
        }
        file.extend(&self.trailer);
        Ok(file)
    }
}

fn is_index(segment: &[u8]) -> bool {
    segment[1] == APP2 && segment[4..].starts_with(INDEX)
}

fn is_jfif(segment: &[u8]) -> bool {
    segment[1] == APP0
}

fn is_kept(marker: u8, contents: &[u8]) -> bool {
    match marker {
        // With no unit and square pixels, JFIF says nothing.
        APP0 => {
            contents.starts_with(b"JFIF\0")
                && contents.get(7..12).is_some_and(|density| density != [0, 0, 1, 0, 1])
        }
        // The codec carries these two, and Adobe's segment says how the old samples were coded.
        APP1 => !contents.starts_with(b"Exif\0"),
        APP2 => !contents.starts_with(b"ICC_PROFILE\0"),
        APP14 => false,
        _ => (APP0..=APP15).contains(&marker) || marker == COM,
    }
}

/// How much finer the luma is than the chroma, from a frame's header.
fn sampling(header: &[u8]) -> Option<SamplingFactor> {
    let [luma, chroma] = [*header.get(7)?, *header.get(10)?];
    SamplingFactor::from_factors((luma >> 4).checked_div(chroma >> 4)?, (luma & 15).checked_div(chroma & 15)?)
}

/// Corrects the index of a multi-picture file (CIPA DC-007), which is a TIFF directory: the first
/// picture has this length now, and the others lie further on.
fn move_pictures(index: &mut [u8], first_len: usize, further: i64) -> Option<()> {
    const ENTRIES: usize = 0xb002;
    let is_little = index.starts_with(b"II");
    let number = |index: &[u8], at: usize, len: usize| {
        let bytes = index.get(at..)?.get(..len)?.iter();
        let append = |number: usize, &byte: &u8| number << 8 | usize::from(byte);
        Some(if is_little { bytes.rfold(0, append) } else { bytes.fold(0, append) })
    };
    let directory = number(index, 4, 4)?;
    let mut fields = (0..number(index, directory, 2)?).map(|field| directory + 2 + 12 * field);
    let field = fields.find(|&field| number(index, field, 2) == Some(ENTRIES))?;
    let [len, start] = [number(index, field + 4, 4)?, number(index, field + 8, 4)?];
    for entry in index.get_mut(start..)?.get_mut(..len)?.as_chunks_mut::<16>().0 {
        let (at, value) = match number(entry, 8, 4)? {
            0 => (4, first_len as u32),
            offset => (8, (offset as i64 + further) as u32),
        };
        entry[at..][..4].copy_from_slice(&if is_little { value.to_le_bytes() } else { value.to_be_bytes() });
    }
    Some(())
}

/// This encoder is about twice as fast as that of `image`.
pub fn encode(raster: &Raster<'_>) -> Result<Vec<u8>> {
    let picture = raster.picture;
    let extras = if let Native::Jpeg(extras) = &picture.native { extras } else { &Extras::default() };
    let mut file = Vec::new();
    let mut encoder = Encoder::new(&mut file, QUALITY);
    encoder.set_sampling_factor(extras.sampling.unwrap_or(SamplingFactor::R_4_4_4));
    encoder.set_chroma_subsampling_method(ChromaSubsamplingMethod::Average);
    if let [Some(luma), chroma] = &extras.tables {
        let [luma, chroma] =
            [luma, chroma.as_ref().unwrap_or(luma)].map(|table| QuantizationTableType::Custom(table.clone()));
        encoder.set_quantization_tables(luma, chroma);
    }
    picture.exif.iter().try_for_each(|exif| encoder.add_exif_metadata(exif)).map_err(refused)?;
    picture.icc_profile.iter().try_for_each(|profile| encoder.add_icc_profile(profile)).map_err(refused)?;
    let Size { width, height, channels } = raster.size;
    let colour = if channels == 1 { ColorType::Luma } else { ColorType::Rgb };
    // `Format::ensure_holds` has checked the sides.
    encoder.encode(&raster.pixels(), width as u16, height as u16, colour).map_err(refused)?;
    extras.add_to(file)
}
