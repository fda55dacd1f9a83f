//! Reading and writing a host's pixels.

use std::ops::Range;

use rayon::prelude::*;
use unsmear::{Encoding, Image, Size};

use crate::arguments::required;
use crate::status::{Failure, Outcome};
use crate::{
    UnsmearAlpha as Alpha, UnsmearImage, UnsmearOrder as Order, UnsmearOrigin as Origin,
    UnsmearSample as Sample,
};

/// Below this opacity a pixel's colour says nothing of the scene.
const FAINTEST: f32 = 0.5 / 255.0;

/// An image whose description has been checked.
pub struct View {
    data: *mut u8,
    /// It does not count alpha.
    size: Size,
    sample: Sample,
    alpha: Alpha,
    order: Order,
    origin: Origin,
    row_stride: isize,
    pixel_stride: isize,
    channel_stride: isize,
}

// SAFETY: threads take whole rows, and `new` has checked that no two samples share a byte.
unsafe impl Sync for View {}

/// C may put any number in an enum's place.
macro_rules! variant {
    ($image:ident.$field:ident, $($variant:expr),+) => {
        [$($variant),+].into_iter().find(|&variant| variant as u32 == $image.$field).ok_or_else(|| {
            format!("its `{}` is {}, which is none of the header's constants for it", stringify!($field), $image.$field)
        })?
    };
}

impl View {
    /// The memory that `image` describes must outlast the view.
    pub unsafe fn new(image: Option<&UnsmearImage>, name: &str) -> Outcome<Self> {
        let view = Self::checked(required(image, name)?);
        view.map_err(|cause| Failure::bad_input(format!("cannot use the {name}: {cause}")))
    }

    fn checked(image: &UnsmearImage) -> Result<Self, String> {
        let sample = variant!(image.sample, Sample::U8, Sample::U16, Sample::F32);
        let alpha = variant!(image.alpha, Alpha::None, Alpha::Straight, Alpha::Premultiplied);
        let order = variant!(image.order, Order::Rgb, Order::Bgr);
        let origin = variant!(image.origin, Origin::Auto, Origin::Photo, Origin::Jpeg, Origin::Measured);
        let UnsmearImage { data, width, height, channels, .. } = *image;
        let size = Size { width, height, channels: channels.saturating_sub((alpha != Alpha::None).into()) };
        size.samples().map_err(|error| error.to_string())?;
        if data.is_null() {
            return Err("its `data` is NULL".into());
        }
        let or_packed = |given: isize, step: isize, count: u32| {
            if given == 0 { step.saturating_mul(count as isize) } else { given }
        };
        let channel_stride = or_packed(image.channel_stride, sample.bytes(), 1);
        let pixel_stride = or_packed(image.pixel_stride, sample.bytes(), channels);
        let row_stride = or_packed(image.row_stride, pixel_stride.saturating_abs(), width);
        if !are_apart(sample, [(row_stride, height), (pixel_stride, width), (channel_stride, channels)]) {
            return Err(format!(
                "with strides of {row_stride} for rows, {pixel_stride} for pixels and {channel_stride} for channels, \
                 its samples overlap or pass the end of memory; give them in bytes"
            ));
        }
        Ok(Self {
            data: data.cast(),
            size,
            sample,
            alpha,
            order,
            origin,
            row_stride,
            pixel_stride,
            channel_stride,
        })
    }

    /// What to restore: the colours with any alpha divided out, and NaN where they are transparent.
    pub fn scene(&self) -> Outcome<Image> {
        let channels = self.size.channels as usize;
        let mut samples = vec![0.0; self.size.samples()?];
        samples.par_chunks_mut(self.size.width as usize * channels).enumerate().for_each(|(y, row)| {
            self.load(y, 0..channels, row);
            for (pixel, opacity) in row.chunks_mut(channels).zip(self.opacities(y)) {
                let weight = self.weight(opacity).unwrap_or(f32::NAN);
                pixel.iter_mut().for_each(|sample| *sample /= weight);
            }
        });
        Ok(Image::new(self.size, samples)?.with_encoding(self.encoding()))
    }

    pub fn ensure_like(&self, input: &Self) -> Outcome {
        if self.size != input.size {
            return Err(Failure::bad_input(format!(
                "the output is {}, but it must be {} as the input is",
                self.size, input.size
            )));
        }
        if self.alpha != input.alpha {
            return Err(Failure::bad_input("the output's alpha must be of the same kind as the input's"));
        }
        Ok(())
    }

    /// Writes a changed scene under the alpha of the input that it came from, which may be this view.
    pub fn write(&self, mut scene: Image, input: &Self) {
        let channels = self.size.channels as usize;
        let scale = self.sample.white() / input.sample.white();
        let rows = scene.samples_mut().par_chunks_mut(self.size.width as usize * channels);
        rows.enumerate().for_each(|(y, row)| {
            if self.alpha != Alpha::None {
                let opacities = input.opacities(y);
                input.put_under_alpha(y, &opacities, row);
                self.store(y, channels..channels + 1, &opacities, scale);
            }
            self.store(y, 0..channels, row, scale);
        });
    }

    /// Gives a row of the scene its weights again, and transparent pixels their own colours.
    fn put_under_alpha(&self, y: usize, opacities: &[f32], row: &mut [f32]) {
        let channels = self.size.channels as usize;
        let mut originals = vec![0.0; row.len()];
        self.load(y, 0..channels, &mut originals);
        for ((pixel, original), &opacity) in
            row.chunks_mut(channels).zip(originals.chunks(channels)).zip(opacities)
        {
            match self.weight(opacity) {
                Some(weight) => pixel.iter_mut().for_each(|sample| *sample *= weight),
                None => pixel.copy_from_slice(original),
            }
        }
    }

    fn encoding(&self) -> Encoding {
        let is_whole = self.sample != Sample::F32;
        let mut encoding = Encoding::default();
        encoding.processed = match self.origin {
            Origin::Auto => self.sample == Sample::U8,
            origin => origin != Origin::Measured,
        };
        encoding.compressed = self.origin == Origin::Jpeg;
        encoding.rounded = is_whole;
        encoding.full_scale = (is_whole || encoding.processed).then_some(self.sample.white());
        encoding
    }

    /// A row's alpha as it is stored, or nothing if there is none.
    fn opacities(&self, y: usize) -> Vec<f32> {
        if self.alpha == Alpha::None {
            return Vec::new();
        }
        let last = self.size.channels as usize;
        let mut opacities = vec![0.0; self.size.width as usize];
        self.load(y, last..last + 1, &mut opacities);
        opacities
    }

    /// What a pixel's colours have been multiplied by, unless it is transparent.
    fn weight(&self, opacity: f32) -> Option<f32> {
        let share = opacity / self.sample.white();
        (share >= FAINTEST).then_some(if self.alpha == Alpha::Premultiplied { share } else { 1.0 })
    }

    /// One channel's samples along a row. Channels count as red, green, blue and alpha, however they lie.
    fn places(&self, y: usize, channel: usize) -> impl Iterator<Item = *mut u8> {
        let colours = self.size.channels as usize;
        let is_reversed = self.order == Order::Bgr && channel < colours;
        let stored = if is_reversed { colours - 1 - channel } else { channel };
        let first =
            self.data.wrapping_offset(y as isize * self.row_stride + stored as isize * self.channel_stride);
        let step = self.pixel_stride;
        (0..self.size.width as isize).map(move |x| first.wrapping_offset(x * step))
    }

    /// Reads some channels of a row, with each pixel's together.
    fn load(&self, y: usize, channels: Range<usize>, row: &mut [f32]) {
        let count = channels.len();
        for (index, channel) in channels.enumerate() {
            for (place, pixel) in self.places(y, channel).zip(row.chunks_exact_mut(count)) {
                // SAFETY: the caller of `new` vouched for every sample within the size.
                pixel[index] = unsafe { self.sample.read(place) };
            }
        }
    }

    fn store(&self, y: usize, channels: Range<usize>, row: &[f32], scale: f32) {
        let count = channels.len();
        for (index, channel) in channels.enumerate() {
            for (place, pixel) in self.places(y, channel).zip(row.chunks_exact(count)) {
                // SAFETY: as for `load`.
                unsafe { self.sample.write(place, scale * pixel[index]) };
            }
        }
    }
}

impl Sample {
    unsafe fn read(self, place: *const u8) -> f32 {
        match self {
            Self::U8 => unsafe { place.read() }.into(),
            Self::U16 => unsafe { place.cast::<u16>().read_unaligned() }.into(),
            Self::F32 => unsafe { place.cast::<f32>().read_unaligned() },
        }
    }

    unsafe fn write(self, place: *mut u8, value: f32) {
        // From 2^23 on, floats are whole numbers, so the sum rounds as `round_ties_even` does. That
        // would be a call for each sample on x86-64.
        const WHOLE: f32 = 8_388_608.0;
        let rounded = (value + WHOLE) - WHOLE;
        match self {
            Self::U8 => unsafe { place.write(rounded as u8) },
            Self::U16 => unsafe { place.cast::<u16>().write_unaligned(rounded as u16) },
            Self::F32 => unsafe { place.cast::<f32>().write_unaligned(value) },
        }
    }

    fn bytes(self) -> isize {
        match self {
            Self::U8 => 1,
            Self::U16 => 2,
            Self::F32 => 4,
        }
    }

    fn white(self) -> f32 {
        match self {
            Self::U8 => 255.0,
            Self::U16 => 65535.0,
            Self::F32 => 1.0,
        }
    }
}

/// Whether each axis, as a stride and a count, steps clear of all that the finer ones span.
fn are_apart(sample: Sample, mut axes: [(isize, u32); 3]) -> bool {
    axes.sort_by_key(|(stride, _)| stride.unsigned_abs());
    let span =
        axes.iter().filter(|(_, count)| *count > 1).try_fold(sample.bytes(), |span, &(stride, count)| {
            let stride = stride.checked_abs().filter(|&stride| stride >= span)?;
            stride.checked_mul(count as isize - 1)?.checked_add(span)
        });
    span.is_some()
}
