//! What ImageJ and OME say of a stack, in the description of its first directory.

use regex_lite::Regex;
use tiff::decoder::ifd::Value;
use tiff::tags::Tag;

use super::{Decoder, ome};
use crate::io::picture::{Channel, Layer, PixelSize};
use crate::io::{Depth, Picture};
use crate::{Optics, Size};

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

pub fn regex(pattern: &str) -> Regex {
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
            Self::Ome(xml) => ome::of_pixels(xml, name),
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

    /// Tells each page its channel, its slice, the size of its pixels, and how it was taken.
    pub fn annotate(&self, pages: &mut [Picture]) {
        let pixel_size = self.pixel_size();
        let optics = self.optics();
        let shared = Optics { microscope: None, emission: None, excitation: None, ..optics[0] };
        let [channels, slices] = ['C', 'Z'].map(|axis| self.along(axis, pages.len()));
        for (index, page) in (0..).zip(pages) {
            page.pixel_size = pixel_size;
            page.channel = channels.map(|[count, run]| Channel { index: index / run % count, count });
            page.optics = optics.get(page.series().unwrap_or(0) as usize).copied().unwrap_or(shared);
            page.layer = match slices {
                Some([count, run]) if count > 1 => Layer::Slice(index / run % count),
                _ if matches!(self, Self::Other) => Layer::Unstated,
                _ => Layer::Other,
            };
        }
    }

    /// The length of the axis C or Z, and how many pages in a row are at one place along it.
    fn along(&self, axis: char, pages: usize) -> Option<[u32; 2]> {
        let order = match self {
            Self::ImageJ { .. } => "CZT",
            _ => self.value("DimensionOrder")?.strip_prefix("XY")?,
        };
        let planes =
            |axes: &str| axes.chars().try_fold(1u32, |planes, axis| planes.checked_mul(self.len(axis)));
        let is_whole = planes("ZCT") == Some(pages as u32) || matches!(self, Self::ImageJ { .. });
        let (faster, _) = order.split_once(axis)?;
        (pages > 1 && is_whole).then_some([self.len(axis), planes(faster)?])
    }

    /// The pages along the axis C, Z or T.
    fn len(&self, axis: char) -> u32 {
        match (self, axis) {
            (Self::ImageJ { .. }, 'C') => self.count("channels"),
            (Self::ImageJ { .. }, 'T') => self.count("frames"),
            // What ImageJ is told nothing else of are slices.
            (Self::ImageJ { .. }, _) if self.value("slices").is_none() => {
                (self.planes() / self.len('C') / self.len('T')).max(1)
            }
            (Self::ImageJ { .. }, _) => self.count("slices"),
            _ => self.count(&format!("Size{axis}")),
        }
    }

    /// Those of each channel, if it is of a z-stack.
    pub fn optics_of_stack(&self) -> Option<Vec<Optics>> {
        let mut optics = self.optics();
        optics.truncate(self.len('C') as usize);
        (self.len('Z') > 1 && !self.spans_files() && optics.len() == self.len('C') as usize).then_some(optics)
    }

    /// At least one.
    fn optics(&self) -> Vec<Optics> {
        let (spacing, unit) = match self {
            Self::ImageJ { .. } => ("spacing", self.value("zunit").or(self.value("unit"))),
            _ => ("PhysicalSizeZ", self.value("PhysicalSizeZUnit").or(Some("um"))),
        };
        let spacing = self.value(spacing).and_then(|text| text.trim().parse::<f64>().ok());
        let spacing = spacing.zip(unit.and_then(nanometres)).map(|(spacing, unit)| spacing.abs() * unit);
        let pixel = self.pixel_size().map(|PixelSize { sides: [across, down], .. }| [down, across]);
        let voxel =
            Optics { pixel, spacing: spacing.filter(|spacing| spacing.is_normal()), ..Optics::default() };
        match self {
            Self::Ome(xml) => ome::optics(xml).into_iter().map(|optics| optics.or(voxel)).collect(),
            _ => vec![voxel],
        }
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
        let unit = nanometres(unit)?;
        PixelSize::new(sides.map(|side| side * unit), "nm")
    }
}

/// Inches and centimetres come from a setting for print, and say nothing of the optics.
pub fn nanometres(unit: &str) -> Option<f64> {
    match unit.trim() {
        "nm" | "nanometer" => Some(1.0),
        "um" | "µm" | "μm" | "\\u00B5m" | "&#181;m" | "micron" | "microns" | "micrometer" => Some(1e3),
        "mm" => Some(1e6),
        _ => None,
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
