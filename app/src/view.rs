//! The picture: before on the left of a divider and after on its right, with zoom and pan.

use eframe::egui::{
    self, Align2, Color32, CursorIcon, Key, Pos2, Rect, Sense, Ui, Vec2, WidgetInfo, pos2, vec2,
};
use unsmear_studio::{Command, Layer};

use crate::link::Link;
use crate::patch::Patch;

const MOST_ZOOM: f32 = 32.0;

pub struct View {
    pub patches: Vec<Patch>,
    size: Vec2,
    /// Points on screen for each pixel; none fits the picture to the window.
    zoom: Option<f32>,
    /// The pixel in the middle.
    centre: Pos2,
    /// The divider's share of the way across.
    split: f32,
}

impl View {
    pub fn new(size: Vec2) -> Self {
        Self { patches: Vec::new(), size, zoom: None, centre: (size / 2.0).to_pos2(), split: 0.5 }
    }

    pub fn zoom_buttons(&mut self, ui: &mut Ui) {
        let actual = 1.0 / ui.pixels_per_point();
        ui.selectable_value(&mut self.zoom, None, "Fit");
        ui.selectable_value(&mut self.zoom, Some(actual), "100%");
        ui.selectable_value(&mut self.zoom, Some(2.0 * actual), "200%");
    }

    /// Returns the pixel that was picked.
    pub fn show(&mut self, ui: &mut Ui, right: Layer, is_picking: bool, link: &Link) -> Option<[u32; 2]> {
        let (area, response) = ui.allocate_exact_size(ui.available_size(), Sense::click_and_drag());
        response.widget_info(|| WidgetInfo::labeled(egui::Role::Image, true, "Picture"));
        let earlier = self.centre;
        let zoom = self.follow(ui, &response);
        if self.centre != earlier {
            link.send(Command::Look { x: self.centre.x, y: self.centre.y });
        }

        let divider = self.divider(ui, area);
        let (painter, whole) = (ui.painter_at(area), Rect::from_min_max(Pos2::ZERO, pos2(1.0, 1.0)));
        for (layer, clip) in [(Layer::Before, area), (right, area.with_min_x(divider))] {
            for patch in self.patches.iter().filter(|patch| patch.layer == layer) {
                let [min, max] =
                    [patch.place.min, patch.place.max].map(|at| area.center() + (at - self.centre) * zoom);
                let texture = patch.texture(zoom * ui.pixels_per_point());
                painter.with_clip_rect(clip).image(texture, Rect { min, max }, whole, Color32::WHITE);
            }
        }
        let has_result = self.patches.iter().any(|patch| patch.layer == right);
        if has_result {
            decorate(&painter, divider, if right == Layer::After { "After" } else { "Confidence" });
        }

        let response =
            response.on_hover_cursor(if is_picking { CursorIcon::Crosshair } else { CursorIcon::Grab });
        let at = response.interact_pointer_pos().filter(|_| is_picking && response.clicked())?;
        let pixel = self.centre + (at - area.center()) / zoom;
        Rect::from_min_size(Pos2::ZERO, self.size).contains(pixel).then_some([pixel.x as u32, pixel.y as u32])
    }

    /// Pans with a drag and zooms about the pointer. Returns the zoom.
    fn follow(&mut self, ui: &Ui, response: &egui::Response) -> f32 {
        let area = response.rect;
        let fit = (area.size() / self.size).min_elem().clamp(1e-4, MOST_ZOOM);
        let mut zoom = self.zoom.unwrap_or(fit);
        let factor = ui.input(|input| input.zoom_delta() * (input.smooth_scroll_delta.y / 300.0).exp());
        if let Some(pointer) = response.hover_pos().filter(|_| factor != 1.0) {
            let next = (zoom * factor).clamp(fit.min(0.5), MOST_ZOOM);
            self.centre += (pointer - area.center()) * (1.0 / zoom - 1.0 / next);
            (zoom, self.zoom) = (next, Some(next));
        }
        let half = (area.size() / zoom).min(self.size) / 2.0;
        self.centre =
            (self.centre - response.drag_delta() / zoom).clamp(half.to_pos2(), (self.size - half).to_pos2());
        zoom
    }

    /// Moves with a drag or the arrow keys. Returns where it is.
    fn divider(&mut self, ui: &Ui, area: Rect) -> f32 {
        let grip = Rect::from_center_size(area.lerp_inside([self.split, 0.5]), vec2(28.0, area.height()));
        let response = ui
            .interact(grip, ui.scope_id().with("divider"), Sense::drag())
            .on_hover_cursor(CursorIcon::ResizeHorizontal);
        response.widget_info(|| WidgetInfo::slider(true, self.split.into(), "Before and after"));
        self.split += response.drag_delta().x / area.width();
        if response.has_focus() {
            let arrows = egui::EventFilter { horizontal_arrows: true, ..Default::default() };
            ui.memory_mut(|memory| memory.set_focus_lock_filter(response.id, arrows));
            let presses = |key| ui.input(|input| input.num_presses(key)) as f32;
            self.split += 0.05 * (presses(Key::ArrowRight) - presses(Key::ArrowLeft));
        }
        self.split = self.split.clamp(0.0, 1.0);
        area.left() + self.split * area.width()
    }
}

/// Draws the divider and names its sides.
fn decorate(painter: &egui::Painter, x: f32, right: &str) {
    let area = painter.clip_rect();
    let knob = pos2(x, area.center().y);
    painter.vline(x, area.y_range(), (2.0, Color32::WHITE));
    painter.circle_filled(knob, 14.0, Color32::WHITE);
    for side in [-1.0, 1.0] {
        let arrow = [vec2(4.0 * side, -5.0), vec2(9.0 * side, 0.0), vec2(4.0 * side, 5.0)];
        painter.line(arrow.map(|offset| knob + offset).to_vec(), (2.0, Color32::from_gray(30)));
    }
    for (text, anchor, offset) in [("Before", Align2::RIGHT_TOP, -16.0), (right, Align2::LEFT_TOP, 16.0)] {
        let galley = painter.layout_no_wrap(text.into(), egui::FontId::proportional(13.0), Color32::WHITE);
        let place = anchor.anchor_size(pos2(x + offset, area.top() + 14.0), galley.size());
        painter.rect_filled(place.expand2(vec2(7.0, 4.0)), 4.0, Color32::from_black_alpha(170));
        painter.galley(place.min, galley, Color32::WHITE);
    }
}
