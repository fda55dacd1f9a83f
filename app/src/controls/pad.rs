//! The square that shows the PSF, and takes a drawing of one.

use eframe::egui::{self, Color32, Painter, Rect, Sense, TextureHandle, Ui, Vec2, WidgetInfo};
use unsmear_studio::Blur;

use crate::patch::WHOLE;

/// A square spans at least this many of a PSF's pixels, so that a small one looks small.
pub const LEAST_SPAN: f32 = 15.0;

#[derive(Default)]
pub struct Pad {
    pub psf: Option<TextureHandle>,
    /// What is being drawn, from -0.5 to 0.5 across.
    stroke: Vec<[f32; 2]>,
}

impl Pad {
    /// If the blur is a drawn one, a finished stroke becomes its path.
    pub fn show(&mut self, ui: &mut Ui, blur: &mut Blur) {
        let (side, span, sense) = match *blur {
            Blur::Drawn { size, .. } => (170.0, size, Sense::drag()),
            _ => (96.0, LEAST_SPAN, Sense::hover()),
        };
        let (response, painter) = ui.allocate_painter(Vec2::splat(side), sense);
        response.widget_info(|| WidgetInfo::labeled(egui::Role::Image, true, "PSF"));
        let area = response.rect;
        paint(&painter, area, self.psf.as_ref().filter(|_| !response.dragged()), span);
        if let Some(pointer) = response.interact_pointer_pos().filter(|_| response.dragged()) {
            self.stroke.push(((area.clamp(pointer) - area.center()) / side).into());
            let points = self.stroke.iter().map(|&point| area.center() + Vec2::from(point) * side);
            painter.line(points.collect(), (3.0, Color32::WHITE));
        }
        if let Blur::Drawn { path, .. } = blur
            && response.drag_stopped()
        {
            *path = std::mem::take(&mut self.stroke);
        }
    }
}

/// The square spans at least `span` of the PSF's pixels.
pub fn paint(painter: &Painter, square: Rect, psf: Option<&TextureHandle>, span: f32) {
    painter.rect_filled(square, 4.0, Color32::BLACK);
    let Some(psf) = psf else { return };
    let size = psf.resolution_vec2();
    let zoom = square.width() / (size.max_elem() + 2.0).max(span);
    painter.image(psf.id(), Rect::from_center_size(square.center(), size * zoom), WHOLE, Color32::WHITE);
}
