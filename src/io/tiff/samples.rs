//! A directory's samples, pixel by pixel.

use tiff::decoder::DecodingResult as Chunk;
use tiff::tags::{ByteOrder, Tag};

use super::{Decoder, explain, number};
use crate::error::ensure;
use crate::io::depth::Narrower;
use crate::io::{Depth, damaged};
use crate::{Result, Size};

/// Whether samples of this many bits straddle bytes, as a 12-bit camera's do.
pub fn is_packed(bits: u32) -> bool {
    (9..16).contains(&bits)
}

pub fn read(
    decoder: &mut Decoder<'_>,
    size: Size,
    bits: u32,
    narrower: &mut Narrower,
) -> Result<(Depth, Vec<f32>)> {
    let planes = decoder.image_buffer_layout().map_err(explain)?.planes;
    let [width, channels] = [size.width, size.channels].map(|len| len as usize);
    let pixel_len = channels / planes;
    // The decoder counts packed rows in bytes.
    let to_pixels = |len: u32| {
        if is_packed(bits) { 8 * len as usize / (bits as usize * pixel_len) } else { len as usize }
    };
    let (chunk_width, chunk_height) = decoder.chunk_dimensions();
    let chunk_width = to_pixels(chunk_width).max(1);
    let across = width.div_ceil(chunk_width) as u32;
    let down = size.height.div_ceil(chunk_height);

    let mut depth = Depth::U8;
    let mut samples = Vec::new();
    // Chunk by chunk, because the decoder cannot join the tiles of separate planes.
    for index in 0..across * down * planes as u32 {
        let plane = (index / across / down) as usize;
        let top = index / across % down * chunk_height;
        let left = (index % across) as usize * chunk_width;
        let row_len = chunk_width.min(width - left) * pixel_len;
        let values;
        (depth, values) =
            floats(decoder.read_chunk(index).map_err(explain)?, bits as usize, row_len, narrower);
        let rows = decoder.chunk_data_dimensions(index).1 as usize;
        ensure!(
            values.len() == row_len * rows && bits.div_ceil(8) as usize == depth.bytes(),
            "its {channels} samples of {bits} bits to a pixel are not supported; save it as plain grey or RGB"
        );
        // Only now that there are some: the header alone could claim anything.
        if index == 0 {
            samples = vec![0.0; size.samples()?];
        }
        for (y, row) in (top..size.height).zip(values.chunks(row_len)) {
            let start = (y as usize * width + left) * channels + plane;
            samples[start..].iter_mut().step_by(planes).zip(row).for_each(|(sample, value)| *sample = *value);
        }
    }
    Ok((depth, samples))
}

/// The `index`th plane of `len` samples, where several lie behind one directory.
pub fn following(
    decoder: &mut Decoder<'_>,
    depth: Depth,
    len: usize,
    index: u32,
    narrower: &mut Narrower,
) -> Result<Vec<f32>> {
    let is_plain = number(decoder, Tag::Compression).is_none_or(|method| method == 1);
    let strips = decoder.get_tag_u64_vec(Tag::StripOffsets).unwrap_or_default();
    let plane_bytes = len * depth.bytes();
    let is_swapped = decoder.byte_order() != ByteOrder::native();
    let start = strips
        .first()
        .filter(|_| is_plain)
        .map(|first| first.saturating_add(u64::from(index) * plane_bytes as u64));
    let plane = start.and_then(|start| decoder.inner().bytes_at(start, plane_bytes));
    let plane =
        plane.ok_or_else(|| damaged(format_args!("it lacks its planes from number {} on", index + 1)))?;
    Ok(depth.load(&plane, is_swapped, narrower))
}

fn floats(mut chunk: Chunk, bits: usize, row_len: usize, narrower: &mut Narrower) -> (Depth, Vec<f32>) {
    let depth = match &chunk {
        Chunk::U8(bytes) if bits != 8 => return unpacked(bytes, bits, row_len),
        Chunk::U8(_) => Depth::U8,
        Chunk::U16(_) => Depth::U16,
        Chunk::U32(_) => Depth::U32,
        Chunk::U64(_) => Depth::U64,
        Chunk::I8(_) => Depth::I8,
        Chunk::I16(_) => Depth::I16,
        Chunk::I32(_) => Depth::I32,
        Chunk::I64(_) => Depth::I64,
        Chunk::F16(_) => Depth::F16,
        Chunk::F32(_) => Depth::F32,
        Chunk::F64(_) => Depth::F64,
    };
    (depth, depth.load(chunk.as_buffer(0).as_bytes(), false, narrower))
}

/// Each row starts a new byte. Samples of under eight bits are spread over the range of eight.
fn unpacked(bytes: &[u8], bits: usize, row_len: usize) -> (Depth, Vec<f32>) {
    let top = (1 << bits) - 1;
    let (depth, gain) = if bits < 8 { (Depth::U8, 255 / top) } else { (Depth::U16, 1) };
    let sample = |row: &[u8], first_bit: usize| {
        let window =
            (0..3).fold(0, |window, i| window << 8 | u32::from(*row.get(first_bit / 8 + i).unwrap_or(&0)));
        (gain * (window >> (24 - bits - first_bit % 8) & top)) as f32
    };
    let rows = bytes.chunks_exact((row_len * bits).div_ceil(8));
    (depth, rows.flat_map(|row| (0..row_len).map(move |i| sample(row, i * bits))).collect())
}
