//! What ImageJ and OME say of a stack, in the description of its first directory.

use regex_lite::Regex;
use tiff::decoder::ifd::Value;
use tiff::tags::Tag;

use super::Decoder;
use crate::Size;
use crate::io::picture::{Channel, PixelSize};
use crate::io::{Depth, Picture};

pub enum Description {
    ImageJ {
        /// Lines of `key=value`.
        text: String,
        /// Across and down.
        pixels_per_unit: Option<[f64; 2]>,
    },
    Ome(String),
    Other,
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("our own pattern")
}

fn is_ome(text: &str) -> bool {
    text.contains("openmicroscopy.org/Schemas/OME")
}

impl Description {
    pub fn read(decoder: &mut Decoder<'_>) -> Self {
        let mut bytes = tiff::tags::ValueBuffer::empty(tiff::tags::Type::ASCII);
        let _ = decoder.image_ifd().find_tag_buf(Tag::ImageDescription, &mut bytes);
        let text = String::from_utf8_lossy(bytes.as_bytes()).replace('\0', "");
        let mut resolution = |tag| match decoder.find_tag(tag) {
            Ok(Some(Value::Rational(pixels, units))) => Some(f64::from(pixels) / f64::from(units)),
            _ => None,
        };
        let pixels_per_unit = resolution(Tag::XResolution).zip(resolution(Tag::YResolution)).map(Into::into);
        match text {
            text if text.starts_with("ImageJ=") => Self::ImageJ { text, pixels_per_unit },
            text if is_ome(&text) => Self::Ome(text),
            _ => Self::Other,
        }
    }

    /// One of ImageJ's keys, or an attribute of OME's first `Pixels`.
    fn value(&self, name: &str) -> Option<&str> {
        match self {
            Self::ImageJ { text, .. } => {
                text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='))
            }
            Self::Ome(xml) => {
                let attribute = regex(&format!(r#"<(?:\w+:)?Pixels\b[^>]*\s{name}=["']([^"']*)"#));
                Some(attribute.captures(xml)?.get(1)?.as_str())
            }
            Self::Other => None,
        }
    }

    fn count(&self, name: &str) -> u32 {
        self.value(name).and_then(|text| text.trim().parse().ok()).unwrap_or(1).max(1)
    }

    /// How many planes ImageJ would read.
    pub fn planes(&self) -> u32 {
        self.count("images")
    }

    /// Whether it is of a set of files, each of which holds only some of the planes.
    pub fn spans_files(&self) -> bool {
        let Self::Ome(xml) = self else { return false };
        let pattern = regex(r"UUID\b[^<>]*>\s*(urn:uuid:[\w-]+)");
        let mut files = pattern.captures_iter(xml).map(|found| found[1].to_owned());
        let first = files.next();
        xml.contains("BinaryOnly") || files.any(|other| Some(other) != first)
    }

    /// Tells each page its channel and the size of its pixels.
    pub fn annotate(&self, pages: &mut [Picture]) {
        let pixel_size = self.pixel_size();
        let channels = self.channels(pages.len());
        for (index, page) in (0..).zip(pages) {
            page.pixel_size = pixel_size;
            page.channel = channels.map(|[count, run]| Channel { index: index / run % count, count });
        }
    }

    /// The number of channels that lie on pages of their own, and how many pages in a row are of one.
    fn channels(&self, pages: usize) -> Option<[u32; 2]> {
        match self {
            Self::ImageJ { .. } if pages > 1 => return Some([self.count("channels"), 1]),
            Self::Ome(_) if pages > 1 => {}
            _ => return None,
        }
        let len = |axis: char| u64::from(self.count(&format!("Size{axis}")));
        let planes = |axes: &str| axes.chars().map(len).try_fold(1u64, u64::checked_mul);
        let (faster, _) = self.value("DimensionOrder")?.strip_prefix("XY")?.split_once('C')?;
        let is_whole = planes("ZCT") == Some(pages as u64);
        is_whole.then_some([len('C') as u32, u32::try_from(planes(faster)?).ok()?])
    }

    fn pixel_size(&self) -> Option<PixelSize> {
        let (sides, unit) = match self {
            Self::ImageJ { pixels_per_unit, .. } => {
                ((*pixels_per_unit)?.map(f64::recip), self.value("unit")?)
            }
            _ => {
                let side = |name| self.value(name)?.parse().ok();
                (
                    [side("PhysicalSizeX")?, side("PhysicalSizeY")?],
                    self.value("PhysicalSizeXUnit").unwrap_or("um"),
                )
            }
        };
        // Inches and centimetres come from a setting for print, and say nothing of the optics.
        let nanometres = match unit.trim() {
            "nm" | "nanometer" => 1.0,
            "um" | "µm" | "μm" | "\\u00B5m" | "&#181;m" | "micron" | "microns" | "micrometer" => 1e3,
            "mm" => 1e6,
            _ => return None,
        };
        PixelSize::new(sides.map(|side| side * nanometres), "nm")
    }
}

/// An OME description for a new file of such planes. Readers go by it rather than by the tags, and
/// would fetch the planes from the file that it names.
pub fn updated(text: &str, size: Size, depth: Depth, is_only_shape: bool) -> Option<String> {
    if !is_ome(text) {
        return None;
    }
    let names = regex(r#"<(?:\w+:)?UUID\b[^>]*>[^<]*</(?:\w+:)?UUID>|\sUUID=["']urn:uuid:[\w-]+["']"#);
    let mut xml = names.replace_all(text, "").into_owned();
    let kind = match depth {
        Depth::F32 => "float".to_owned(),
        Depth::F64 => "double".to_owned(),
        _ => format!("{}int{}", if depth.is_unsigned() { "u" } else { "" }, 8 * depth.bytes()),
    };
    let mut attributes = vec![("BigEndian", cfg!(target_endian = "big").to_string())];
    if is_only_shape {
        attributes.extend([("SizeX", size.width.to_string()), ("SizeY", size.height.to_string())]);
    }
    if is_only_shape || depth == Depth::F32 {
        attributes.extend([("Type", kind), ("SignificantBits", (8 * depth.bytes()).to_string())]);
    }
    for (name, value) in attributes {
        let attribute = regex(&format!(r#"(<(?:\w+:)?Pixels\b[^>]*\s{name}=)["'][^"']*["']"#));
        xml = attribute.replace_all(&xml, format!("${{1}}\"{value}\"")).into_owned();
    }
    Some(xml)
}
