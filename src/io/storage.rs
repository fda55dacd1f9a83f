//! Choosing the type that a picture's samples are written as.

use super::picture::Native;
use super::raster::Scaling;
use super::{Depth, Format, Picture, fits};

/// The type of sample to write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum OutputDepth {
    /// The input's, but float for measurements that it would clip.
    #[default]
    Auto,
    /// The input's, or the nearest that the format has.
    Same,
    /// Whole numbers of 8 bits.
    #[cfg_attr(feature = "cli", value(name = "8"))]
    Eight,
    /// Whole numbers of 16 bits.
    #[cfg_attr(feature = "cli", value(name = "16"))]
    Sixteen,
    /// Floats of 32 bits.
    Float,
}

impl OutputDepth {
    pub(super) fn named(self) -> Option<Depth> {
        match self {
            Self::Auto | Self::Same => None,
            Self::Eight => Some(Depth::U8),
            Self::Sixteen => Some(Depth::U16),
            Self::Float => Some(Depth::F32),
        }
    }
}

/// How one page is written.
#[derive(Clone, Copy)]
pub struct Storage {
    pub depth: Depth,
    /// What the values are multiplied by.
    pub factor: f32,
    /// The type and the scaling in the file itself. FITS has no unsigned types, for one.
    pub stored: (Depth, Scaling),
    /// It is float, since the input's type would have lost some of the result.
    pub is_widened: bool,
}

/// For each page of a file. They are widened together, since a stack's readers expect one type.
pub fn choose(pages: &[Picture], format: Format) -> Vec<Storage> {
    let greatest = std::sync::LazyLock::new(|| {
        let samples = pages.iter().flat_map(|page| page.image.samples());
        samples.copied().filter(|sample| sample.is_finite()).fold(0.0, f32::max)
    });
    let mut storages = Vec::from_iter(pages.iter().map(|page| as_asked(page, format, || *greatest)));
    let may_widen = |page: &Picture| page.output_depth == OutputDepth::Auto && !page.is_for_display();
    let needs_more = |(page, storage): (&Picture, &Storage)| may_widen(page) && loses(page, storage);
    if format.has_depth(Depth::F32) && pages.iter().zip(&storages).any(needs_more) {
        for (page, storage) in pages.iter().zip(&mut storages) {
            if may_widen(page) && !matches!(storage.stored.0, Depth::F32 | Depth::F64) {
                *storage = Storage { is_widened: true, ..converted(page, format, Depth::F32, 1.0) };
            }
        }
    }
    storages
}

fn loses(page: &Picture, storage: &Storage) -> bool {
    let (depth, Scaling { zero, step, blank }) = storage.stored;
    let [least, most] = depth.limits();
    let is_lost = |&sample: &f32| match (f64::from(sample) - zero) / step {
        stored if stored.is_nan() => !depth.is_float() && blank.is_none(),
        stored if stored.is_infinite() => !depth.is_float(),
        stored => stored < least - 0.5 || stored > most + 0.5,
    };
    !matches!(depth, Depth::F32 | Depth::F64) && page.image.samples().iter().any(is_lost)
}

fn as_asked(page: &Picture, format: Format, greatest: impl Fn() -> f32) -> Storage {
    let named = page.output_depth.named();
    let depth = match named {
        Some(depth) => depth,
        None if format.has_depth(page.depth) => page.depth,
        None => format.deepest(),
    };
    if let (Native::Fits(header), Format::Fits, None) = (&page.native, format, named) {
        return Storage { depth, factor: 1.0, stored: header.storage, is_widened: false };
    }
    let top = depth.opaque();
    // In OpenEXR and Radiance, and in any photo of floats, 1 is white.
    let keeps_units = depth.is_float() && format.has_depth(Depth::U16) && !page.is_for_display();
    let factor = match page.image.encoding.full_scale {
        _ if depth == page.depth || keeps_units => 1.0,
        Some(full_scale) => top / full_scale,
        None if depth.is_float() => 1.0,
        // Restoring overshoots, so a range is recognised with some room above it.
        None => match greatest() {
            most if most == 0.0 || (0.1..4.0).contains(&most) && page.depth.is_float() => top,
            _ if matches!(page.native, Native::Exr(_)) => top,
            64.0..510.0 if named.is_none() => return converted(page, format, Depth::U8, 1.0),
            most if (64.0..=top).contains(&most) => 1.0,
            most => top / most,
        },
    };
    converted(page, format, depth, factor)
}

fn converted(page: &Picture, format: Format, depth: Depth, factor: f32) -> Storage {
    let [least, most] = depth.limits();
    let stored = match (&page.native, format) {
        (_, Format::Fits) => fits::Header::storage_for(depth),
        (Native::Tiff(tags), Format::Tiff) => {
            let blank = tags.no_data.filter(|blank| (least..=most).contains(blank));
            (depth, Scaling { blank, ..Scaling::NONE })
        }
        _ => (depth, Scaling::NONE),
    };
    Storage { depth, factor, stored, is_widened: false }
}
