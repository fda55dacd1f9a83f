//! FITS files as archives hand them out, compressed whole.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;

use super::{Format, damaged, refused};
use crate::error::ensure;
use crate::{Result, Size};

const MOST_BYTES: u64 = 4 * Size::MAX_SAMPLES;

pub fn unpacked_fits(file: &[u8]) -> Result<Vec<u8>> {
    let mut decoder = MultiGzDecoder::new(file);
    let mut bytes = vec![0; 8];
    decoder.read_exact(&mut bytes).map_err(damaged)?;
    let advice = "unpack it first with `gunzip`";
    ensure!(matches!(Format::of_contents(&bytes), Ok(Format::Fits)), "it is compressed with gzip; {advice}");
    decoder.take(MOST_BYTES).read_to_end(&mut bytes).map_err(damaged)?;
    ensure!(bytes.len() as u64 <= MOST_BYTES, "it holds more than {MOST_BYTES} bytes; {advice}");
    Ok(bytes)
}

pub fn packed(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).map_err(refused)
}
