//! From samples in any units to pixels that can be looked at.

use unsmear::io::Picture;
use unsmear::statistics::quantile;
use unsmear::{Image, Psf, Result};

use crate::{Event, Layer, Pixels};

/// Every GPU and browser takes a texture of this side.
const PATCH: u32 = 2048;
/// A mask's veil has at most this side.
const VEIL: u32 = 1024;

pub struct Screen {
    black: f32,
    span: f32,
    /// Linear data gets a root for its tone curve.
    is_linear: bool,
    is_bottom_first: bool,
    height: u32,
}

impl Screen {
    /// Photos are shown as they are stored. Anything else is stretched between its percentiles.
    pub fn of(page: &Picture) -> Self {
        Self::of_image(&page.image, page)
    }

    /// The same for another image in that page's place.
    pub fn of_image(image: &Image, page: &Picture) -> Self {
        let [low, high] = [0.005, 0.999].map(|share| quantile(image.some_samples(), share));
        let is_photo =
            |&top: &f32| image.encoding.processed || image.size().channels == 3 && high > top / 4.0;
        let photo = image.encoding.full_scale.filter(is_photo);
        let (black, span) = photo.map_or((low, (high - low).max(f32::MIN_POSITIVE)), |top| (0.0, top));
        Self {
            black,
            span,
            is_linear: photo.is_none(),
            is_bottom_first: page.is_bottom_first(),
            height: image.size().height,
        }
    }

    /// Where rows that start at `top` as stored start as shown, or the other way round.
    pub fn flipped(&self, top: u32, rows: u32) -> u32 {
        if self.is_bottom_first { self.height.saturating_sub(top + rows) } else { top }
    }

    /// Shows a part whose first stored pixel is at `corner`.
    pub fn show(&self, layer: Layer, part: &Image, corner: [u32; 2], emit: &dyn Fn(Event)) -> Result<()> {
        let size = part.size();
        for top in (0..size.height).step_by(PATCH as usize) {
            for left in (0..size.width).step_by(PATCH as usize) {
                let patch =
                    part.crop(left, top, PATCH.min(size.width - left), PATCH.min(size.height - top))?;
                let pixels = self.pixels(layer, &patch);
                emit(Event::Patch {
                    layer,
                    x: corner[0] + left,
                    y: self.flipped(corner[1] + top, pixels.height),
                    pixels,
                });
            }
        }
        Ok(())
    }

    /// Red where a mask keeps the picture as it was.
    pub fn veil(&self, shares: &Image) -> Pixels {
        let size = shares.size();
        let step = size.width.max(size.height).div_ceil(VEIL);
        let mut rgba = Vec::new();
        for y in (0..size.height).step_by(step as usize) {
            let row = &shares.samples()[(self.flipped(y, 1) * size.width) as usize..][..size.width as usize];
            for share in row.iter().step_by(step as usize) {
                rgba.extend([200, 30, 60, byte(0.35 * (1.0 - share))]);
            }
        }
        Pixels { width: size.width.div_ceil(step), height: size.height.div_ceil(step), rgba }
    }

    fn pixels(&self, layer: Layer, image: &Image) -> Pixels {
        let size = image.size();
        let level = |sample: f32| match (layer, (sample - self.black) / self.span) {
            (Layer::Confidence, _) => byte(sample),
            (_, share) => byte(if self.is_linear { share.sqrt() } else { share }),
        };
        let mut rows = Vec::from_iter(image.rows());
        if self.is_bottom_first {
            rows.reverse();
        }
        let mut rgba = Vec::with_capacity(4 * (size.width * size.height) as usize);
        for pixel in rows.into_iter().flat_map(|row| row.chunks(size.channels as usize)) {
            let mean = pixel.iter().sum::<f32>() / pixel.len() as f32;
            let [red, green, blue] = pixel.try_into().unwrap_or([mean; 3]).map(level);
            rgba.extend([red, green, blue, if mean.is_finite() { 255 } else { 0 }]);
        }
        Pixels { width: size.width, height: size.height, rgba }
    }
}

/// The first channel of an upright PSF. The root brings out its faint parts.
pub fn picture_of(psf: &Psf) -> Pixels {
    let taps = &psf.taps()[..(psf.width() * psf.height()) as usize];
    let peak = psf.peak();
    let rgba =
        taps.iter().map(|tap| byte((tap / peak).sqrt())).flat_map(|grey| [grey, grey, grey, 255]).collect();
    Pixels { width: psf.width(), height: psf.height(), rgba }
}

fn byte(share: f32) -> u8 {
    (255.0 * share + 0.5) as u8
}
