//! A piece of a layer, as textures.

use eframe::egui::{self, Color32, ColorImage, Rect, TextureFilter, TextureHandle, TextureOptions};
use unsmear_studio::{Layer, Pixels};

/// Enlarged pixels stay square, so that no smoothing is mistaken for blur.
const CRISP: TextureOptions =
    TextureOptions { magnification: TextureFilter::Nearest, ..TextureOptions::LINEAR };

/// All of a texture.
pub const WHOLE: Rect = Rect::from_min_max(egui::Pos2::ZERO, egui::pos2(1.0, 1.0));

pub struct Patch {
    pub layer: Layer,
    /// In the picture's pixels.
    pub place: Rect,
    /// Each is half the one before, since egui makes no mipmaps.
    levels: Vec<TextureHandle>,
}

impl Patch {
    pub fn new(egui: &egui::Context, layer: Layer, [x, y]: [u32; 2], pixels: &Pixels) -> Self {
        let place = Rect::from_min_size(
            egui::pos2(x as f32, y as f32),
            egui::vec2(pixels.width as f32, pixels.height as f32),
        );
        let images = std::iter::successors(Some(image_of(pixels)), |image| Some(halved(image))).take(4);
        Self { layer, place, levels: images.map(|image| egui.load_texture("patch", image, CRISP)).collect() }
    }

    /// For this many of the screen's pixels to each of the picture's.
    pub fn texture(&self, zoom: f32) -> egui::TextureId {
        self.levels[(-zoom.log2() as usize).min(self.levels.len() - 1)].id()
    }
}

pub fn texture_of(egui: &egui::Context, pixels: &Pixels) -> TextureHandle {
    egui.load_texture("pixels", image_of(pixels), CRISP)
}

fn image_of(pixels: &Pixels) -> ColorImage {
    ColorImage::from_rgba_unmultiplied([pixels.width as usize, pixels.height as usize], &pixels.rgba)
}

fn halved(image: &ColorImage) -> ColorImage {
    let ([width, height], mut pixels) = ([image.width(), image.height()], Vec::new());
    for y in (0..height).step_by(2) {
        for x in (0..width).step_by(2) {
            let (right, below) = ((x + 1).min(width - 1), (y + 1).min(height - 1));
            let four = [(x, y), (right, y), (x, below), (right, below)].map(|at| image[at]);
            let [r, g, b, a] = [0, 1, 2, 3]
                .map(|c| ((four.iter().map(|pixel| u16::from(pixel[c])).sum::<u16>() + 2) / 4) as u8);
            pixels.push(Color32::from_rgba_premultiplied(r, g, b, a));
        }
    }
    ColorImage::new([width.div_ceil(2), height.div_ceil(2)], pixels)
}
