//! The chunks of a PNG that its codec drops: text, gamma and resolution.

use img_parts::Bytes;
use img_parts::png::{Png, PngChunk};

use super::{damaged, refused};
use crate::Result;

/// Those that hold whatever the samples' depth and colour type become.
const KEPT: [&[u8; 4]; 12] = [
    b"tEXt", b"zTXt", b"iTXt", b"tIME", b"pHYs", b"sCAL", b"gAMA", b"cHRM", b"sRGB", b"cICP", b"mDCV",
    b"cLLI",
];

pub fn chunks(file: &[u8]) -> Result<Vec<PngChunk>> {
    let png = Png::from_bytes(Bytes::copy_from_slice(file)).map_err(damaged)?;
    let kept = png.chunks().iter().filter(|chunk| KEPT.contains(&&chunk.kind()));
    // Each is copied, so as not to keep the whole file alive.
    Ok(kept.map(|chunk| PngChunk::new(chunk.kind(), Bytes::copy_from_slice(chunk.contents()))).collect())
}

pub fn with_chunks(file: Vec<u8>, chunks: &[PngChunk]) -> Result<Vec<u8>> {
    let mut png = Png::from_bytes(file.into()).map_err(refused)?;
    png.chunks_mut().splice(1..1, chunks.iter().cloned());
    Ok(png.encoder().bytes().into())
}
