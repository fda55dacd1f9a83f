//! The parts of a PNG or JPEG file that its codec drops: text, XMP, gamma and resolution. They are
//! copied as they are into a file of the same format.

use img_parts::Bytes;
use img_parts::jpeg::{Jpeg, JpegSegment, markers};
use img_parts::png::{Png, PngChunk};

use super::{Format, damaged, refused};
use crate::Result;

/// Those that hold whatever the samples' depth and colour type become.
const PNG_CHUNKS: [&[u8; 4]; 12] = [
    b"tEXt", b"zTXt", b"iTXt", b"tIME", b"pHYs", b"sCAL", b"gAMA", b"cHRM", b"sRGB", b"cICP", b"mDCV",
    b"cLLI",
];

#[derive(Clone, Debug)]
pub enum Blocks {
    Png(Vec<PngChunk>),
    Jpeg(Vec<JpegSegment>),
}

impl Blocks {
    /// `None` if the file has none.
    pub fn read(file: &[u8], format: Format) -> Result<Option<Self>> {
        // Each is copied, so as not to keep the whole file alive.
        let copy = |bytes: &[u8]| Bytes::copy_from_slice(bytes);
        Ok(match format {
            Format::Png => {
                let png = Png::from_bytes(copy(file)).map_err(damaged)?;
                let kept = png.chunks().iter().filter(|chunk| PNG_CHUNKS.contains(&&chunk.kind()));
                let kept =
                    Vec::from_iter(kept.map(|chunk| PngChunk::new(chunk.kind(), copy(chunk.contents()))));
                (!kept.is_empty()).then_some(Self::Png(kept))
            }
            Format::Jpeg => {
                let jpeg = Jpeg::from_bytes(copy(file)).map_err(damaged)?;
                let kept = jpeg.segments().iter().filter(|segment| is_kept(segment));
                let kept = Vec::from_iter(
                    kept.map(|s| JpegSegment::new_with_contents(s.marker(), copy(s.contents()))),
                );
                (!kept.is_empty()).then_some(Self::Jpeg(kept))
            }
            _ => None,
        })
    }

    /// What a file of this format would lack.
    pub fn lost_in(&self, format: Format) -> Option<&'static str> {
        match (self, format) {
            (Self::Png(_), Format::Png) | (Self::Jpeg(_), Format::Jpeg) => None,
            (Self::Png(_), _) => Some("any text, gamma and resolution"),
            (Self::Jpeg(_), _) => Some("any XMP, IPTC, comment and resolution"),
        }
    }

    pub fn add_to(&self, file: Vec<u8>, format: Format) -> Result<Vec<u8>> {
        Ok(match (self, format) {
            (Self::Png(chunks), Format::Png) => {
                let mut png = Png::from_bytes(file.into()).map_err(refused)?;
                png.chunks_mut().splice(1..1, chunks.iter().cloned());
                png.encoder().bytes().into()
            }
            (Self::Jpeg(kept), Format::Jpeg) => {
                let mut jpeg = Jpeg::from_bytes(file.into()).map_err(refused)?;
                let segments = jpeg.segments_mut();
                // The encoder begins with a JFIF segment of its own, and EXIF must follow that.
                for segment in kept {
                    let headers = segments.iter().take_while(|s| s.marker() >= markers::APP0).count();
                    match segment.marker() {
                        markers::APP0 => segments[0] = segment.clone(),
                        _ => segments.insert(headers, segment.clone()),
                    }
                }
                jpeg.encoder().bytes().into()
            }
            _ => file,
        })
    }
}

fn is_kept(segment: &JpegSegment) -> bool {
    let contents = segment.contents();
    match segment.marker() {
        // With no unit and square pixels, JFIF says nothing.
        markers::APP0 => contents.starts_with(b"JFIF\0") && contents.get(7..12) != Some(&[0, 0, 1, 0, 1]),
        markers::APP1 => contents.starts_with(b"http://ns.adobe.com/"),
        marker => marker == markers::APP13 || marker == markers::COM,
    }
}
