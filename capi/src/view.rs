//! Reading and writing a host's pixels.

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
            for (x, colours) in row.chunks_exact_mut(channels).enumerate() {
                let pixel = self.pixel(x, y);
                let weight = self.weight(pixel).unwrap_or(f32::NAN);
                for (channel, sample) in colours.iter_mut().enumerate() {
                    *sample = self.load(pixel, channel) / weight;
                }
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
    pub fn write(&self, scene: &Image, input: &Self) {
        let channels = self.size.channels as usize;
        let scale = self.sample.white() / input.sample.white();
        scene.samples().par_chunks(self.size.width as usize * channels).enumerate().for_each(|(y, row)| {
            for (x, colours) in row.chunks_exact(channels).enumerate() {
                let pixel = self.pixel(x, y);
                let original = input.pixel(x, y);
                let weight = input.weight(original);
                for (channel, sample) in colours.iter().enumerate() {
                    let value =
                        weight.map_or_else(|| input.load(original, channel), |weight| weight * sample);
                    self.store(pixel, channel, scale * value);
                }
                if self.alpha != Alpha::None {
                    self.store(pixel, channels, scale * input.load(original, channels));
                }
            }
        });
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

    /// What a pixel's colours have been multiplied by, unless it is transparent.
    fn weight(&self, pixel: *mut u8) -> Option<f32> {
        if self.alpha == Alpha::None {
            return Some(1.0);
        }
        let opacity = self.load(pixel, self.size.channels as usize) / self.sample.white();
        (opacity >= FAINTEST).then_some(if self.alpha == Alpha::Premultiplied { opacity } else { 1.0 })
    }

    fn pixel(&self, x: usize, y: usize) -> *mut u8 {
        self.data.wrapping_offset(y as isize * self.row_stride + x as isize * self.pixel_stride)
    }

    /// Channels are counted as red, green, blue and alpha, in whichever order they lie.
    fn place(&self, pixel: *mut u8, channel: usize) -> *mut u8 {
        let colours = self.size.channels as usize;
        let is_reversed = self.order == Order::Bgr && channel < colours;
        let stored = if is_reversed { colours - 1 - channel } else { channel };
        pixel.wrapping_offset(stored as isize * self.channel_stride)
    }

    fn load(&self, pixel: *mut u8, channel: usize) -> f32 {
        let place = self.place(pixel, channel);
        // SAFETY: the caller of `new` vouched for every sample within the size.
        unsafe {
            match self.sample {
                Sample::U8 => place.read().into(),
                Sample::U16 => place.cast::<u16>().read_unaligned().into(),
                Sample::F32 => place.cast::<f32>().read_unaligned(),
            }
        }
    }

    fn store(&self, pixel: *mut u8, channel: usize, value: f32) {
        let place = self.place(pixel, channel);
        // SAFETY: as for `load`.
        unsafe {
            match self.sample {
                Sample::U8 => place.write(value.round_ties_even() as u8),
                Sample::U16 => place.cast::<u16>().write_unaligned(value.round_ties_even() as u16),
                Sample::F32 => place.cast::<f32>().write_unaligned(value),
            }
        }
    }
}

impl Sample {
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
