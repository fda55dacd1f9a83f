//! What a directory holds besides its samples.

use std::sync::Arc;

use tiff::TiffResult;
use tiff::decoder::IfdDecoder;
use tiff::tags::{ByteOrder, Tag, Type, ValueBuffer};

use super::{Decoder, Description, imagej, number};

/// Tags that say how the samples are stored, or that point into the old file.
const STORAGE_TAGS: [u16; 38] = [
    256, 257, 258, 259, 262, 266, 273, 277, 278, 279, 280, 281, 284, 288, 289, 292, 293, 317, 322, 323, 324,
    325, 330, 338, 339, 340, 341, 347, 513, 514, 529, 530, 531, 532, 34665, 34675, 34853, 40965,
];
/// Photoshop's layers hold the blurred picture, and it would show them in place of the result.
const PHOTOSHOP_LAYERS: Tag = Tag::Unknown(37724);
/// GeoTIFF's ways to say where the first pixel lies.
const MAP_POSITION: [Tag; 2] = [Tag::ModelTiepointTag, Tag::ModelTransformationTag];

#[derive(Clone)]
pub struct Field {
    pub tag: Tag,
    pub kind: Type,
    /// In the machine's byte order.
    pub bytes: Arc<[u8]>,
}

/// What the samples stand for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Colours {
    Plain,
    Rgb,
    Cmyk,
    /// The file's zero was white, as in a scan, and the samples have been turned over.
    Inverted,
    /// Measurements, which are kept as they are, and shown with zero as white
    ShownInverted,
    /// or through a table of colours.
    ShownInColour,
}

impl Colours {
    pub fn needs_disguise(self) -> bool {
        matches!(self, Self::ShownInverted | Self::ShownInColour)
    }
}

#[derive(Clone)]
pub struct Tags {
    pub lost: Vec<&'static str>,
    /// The value that GDAL takes for a missing sample.
    pub no_data: Option<f64>,
    pub(super) colours: Colours,
    /// Each channel had a plane of its own, which is how array readers see a first axis of channels.
    pub(super) is_planar: bool,
    pub(super) main: Vec<Field>,
    /// The EXIF and GPS directories.
    pub(super) children: Vec<(Tag, Vec<Field>)>,
}

impl std::fmt::Debug for Tags {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.main.iter().map(|field| field.tag)).finish()
    }
}

impl Tags {
    /// Those of the current directory, and its palette if the samples are only places in that.
    pub(super) fn read(
        decoder: &mut Decoder<'_>,
        description: &Description,
    ) -> TiffResult<(Self, Option<Palette>)> {
        let photometric = number(decoder, Tag::PhotometricInterpretation);
        let palette = match photometric {
            Some(3) => Some(Palette(decoder.get_tag_u16_vec(Tag::ColorMap)?)),
            _ => None,
        };
        let is_measured = !matches!(description, Description::Other);
        let palette = palette.filter(|palette| !is_measured && !palette.is_ramp());
        let is_unsigned = number(decoder, Tag::SampleFormat).is_none_or(|format| format == 1);
        let is_packed = number(decoder, Tag::BitsPerSample).is_some_and(super::samples::is_packed);
        let colours = match photometric {
            Some(0) if is_unsigned && !is_measured && !is_packed => Colours::Inverted,
            Some(0) => Colours::ShownInverted,
            Some(3) if palette.is_none() => Colours::ShownInColour,
            Some(2 | 3 | 6) => Colours::Rgb,
            Some(5) => Colours::Cmyk,
            _ => Colours::Plain,
        };

        let mut children = Vec::new();
        for tag in [Tag::ExifDirectory, Tag::GpsDirectory] {
            if let Some(pointer) = decoder.find_tag(tag)? {
                let directory = decoder.read_directory(pointer.into_ifd_pointer()?)?;
                children.push((tag, fields(decoder.read_directory_tags(&directory))?));
            }
        }
        let mut main = fields(decoder.image_ifd())?;
        if decoder.byte_order() != ByteOrder::native() {
            imagej::swap_metadata(&mut main);
        }
        let no_data =
            decoder.get_tag_ascii_string(Tag::GdalNodata).ok().and_then(|text| text.trim().parse().ok());
        let no_data = no_data.filter(|value: &f64| !value.is_nan());
        let lost = Vec::from_iter(decoder.image_ifd().find_entry(Tag::SubIfd).map(|_| "previews"));
        let is_planar = number(decoder, Tag::PlanarConfiguration) == Some(2);
        let mut tags = Self { lost, no_data, colours, is_planar, main, children };
        tags.leave_out(&[PHOTOSHOP_LAYERS], "Photoshop's layers");
        if palette.is_some() {
            tags.leave_out(&[Tag::ColorMap], "the palette, which cannot hold new colours");
        }
        if description.spans_files() {
            tags.leave_out(&[Tag::ImageDescription], "the OME description, which would lead to other files");
        }
        Ok((tags, palette))
    }

    fn leave_out(&mut self, tags: &[Tag], name: &'static str) {
        let removed =
            self.main.extract_if(.., |field| tags.iter().any(|tag| tag.to_u16() == field.tag.to_u16()));
        self.lost.extend((removed.count() > 0).then_some(name));
    }

    /// For a further plane of the same directory.
    pub(super) fn bare(&self) -> Self {
        let main = self.main.iter().filter(|field| field.tag == Tag::ColorMap).cloned().collect();
        Self { main, children: Vec::new(), ..self.clone() }
    }

    pub fn crop(&mut self) {
        self.leave_out(&MAP_POSITION, "the position on the map");
        // tifffile notes the array's shape, and complains if that is wrong.
        self.main
            .retain(|field| field.tag != Tag::ImageDescription || !field.bytes.starts_with(br#"{"shape":"#));
    }

    pub fn is_cmyk(&self) -> bool {
        self.colours == Colours::Cmyk
    }

    /// Whether the samples are colours to show, rather than measurements.
    pub fn is_for_display(&self) -> bool {
        matches!(self.colours, Colours::Rgb | Colours::Cmyk | Colours::Inverted)
    }
}

fn fields(mut directory: IfdDecoder<'_>) -> TiffResult<Vec<Field>> {
    // Pointers lead into the old file, and only BigTIFF has 64-bit numbers.
    let is_portable = |kind| !matches!(kind, Type::IFD | Type::IFD8 | Type::LONG8 | Type::SLONG8);
    let entries = directory.directory().iter().filter(|(_, entry)| is_portable(entry.field_type()));
    let kept =
        Vec::from_iter(entries.map(|(tag, _)| tag).filter(|tag| !STORAGE_TAGS.contains(&tag.to_u16())));
    let read = |tag| {
        let mut value = ValueBuffer::empty(Type::UNDEFINED);
        directory.find_tag_buf(tag, &mut value)?;
        value.set_byte_order(ByteOrder::native());
        Ok(Field { tag, kind: value.data_type(), bytes: value.as_bytes().into() })
    };
    kept.into_iter().map(read).collect()
}

/// All the reds, then the greens, and then the blues, in 16 bits.
pub struct Palette(Vec<u16>);

impl Palette {
    /// Whether it only tints 8-bit levels, as a microscope's software does.
    fn is_ramp(&self) -> bool {
        self.0.len() == 3 * 256 && self.0.chunks(256).all(<[u16]>::is_sorted)
    }

    pub fn colour(&self, sample: f32) -> [f32; 3] {
        let len = self.0.len() / 3;
        // The places in a short palette have been spread over eight bits.
        let index = if len < 256 { sample as usize * len.saturating_sub(1) / 255 } else { sample as usize };
        [0, 1, 2].map(|channel| self.0.get(channel * len + index).map_or(0.0, |level| f32::from(level >> 8)))
    }
}
