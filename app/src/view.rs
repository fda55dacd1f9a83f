//! The picture: before on the left of a divider and after on its right, with zoom and pan.

use eframe::egui::emath::TSTransform;
use eframe::egui::{
    self, Align2, Color32, CursorIcon, Key, Pos2, Rect, Sense, TextureHandle, Ui, Vec2, WidgetInfo, pos2,
    vec2,
};
use unsmear_studio::{Command, Edit, Layer, Place};

use crate::controls::Controls;
use crate::link::Link;
use crate::patch::{Patch, WHOLE};
use crate::tools::Tool;

const MOST_ZOOM: f32 = 32.0;

pub struct View {
    /// The mask's tint, if there is a mask.
    pub veil: Option<TextureHandle>,
    patches: Vec<Patch>,
    /// The pixels that a brush or a rectangle has been dragged through so far.
    trace: Vec<Pos2>,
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
        Self {
            veil: None,
            patches: Vec::new(),
            trace: Vec::new(),
            size,
            zoom: None,
            centre: (size / 2.0).to_pos2(),
            split: 0.5,
        }
    }

    pub fn zoom_buttons(&mut self, ui: &mut Ui) {
        let actual = 1.0 / ui.pixels_per_point();
        ui.selectable_value(&mut self.zoom, None, "Fit");
        ui.selectable_value(&mut self.zoom, Some(actual), "100%");
        ui.selectable_value(&mut self.zoom, Some(2.0 * actual), "200%");
    }

    pub fn add(&mut self, patch: Patch) {
        self.patches.retain(|old| (old.layer, old.place.min) != (patch.layer, patch.place.min));
        self.patches.push(patch);
    }

    pub fn clear(&mut self, layer: Layer) {
        self.patches.retain(|patch| patch.layer != layer);
    }

    /// Returns what the user has just done with a tool.
    pub fn show(&mut self, ui: &mut Ui, controls: &Controls, link: &Link) -> Option<Edit> {
        let tools = &controls.tools;
        let (area, response) = ui.allocate_exact_size(ui.available_size(), Sense::click_and_drag());
        response.widget_info(|| WidgetInfo::labeled(egui::Role::Image, true, "Picture"));
        // A tool takes the first button, and the others still pan.
        let is_tracing = tools.tool.is_some_and(|tool| tool != Tool::Light)
            && ui.input(|input| input.pointer.primary_down());
        let earlier = self.centre;
        let zoom = self.follow(ui, &response, if is_tracing { Vec2::ZERO } else { response.drag_delta() });
        if self.centre != earlier {
            link.send(Command::Look { x: self.centre.x, y: self.centre.y });
        }
        let to_screen = TSTransform::new(area.center() - zoom * self.centre, zoom);

        let divider = match tools.tool {
            None => self.divider(ui, area),
            // A brush must show all that it has done.
            Some(Tool::Restore | Tool::Keep) => area.left(),
            Some(Tool::Light | Tool::Area) => area.right(),
        };
        let painter = ui.painter_at(area);
        let right = controls.settings.layer();
        for (layer, clip) in [(Layer::Before, area), (right, area.with_min_x(divider))] {
            for patch in self.patches.iter().filter(|patch| patch.layer == layer) {
                let texture = patch.texture(zoom * ui.pixels_per_point());
                painter.with_clip_rect(clip).image(texture, to_screen * patch.place, WHOLE, Color32::WHITE);
            }
        }
        if tools.tool.is_none() && self.patches.iter().any(|patch| patch.layer == right) {
            decorate(&painter, divider, if right == Layer::After { "After" } else { "Confidence" });
        }
        self.paint_marks(&painter, to_screen, controls);

        let cursor = if tools.tool.is_some() { CursorIcon::Crosshair } else { CursorIcon::Grab };
        let response = response.on_hover_cursor(cursor);
        if let Some(pointer) = response.hover_pos().filter(|_| tools.is_brush()) {
            painter.circle_stroke(pointer, tools.brush_width / 2.0, (1.0, Color32::WHITE));
        }
        let pixel = response.interact_pointer_pos().map(|pointer| to_screen.inverse() * pointer);
        if is_tracing {
            self.trace.extend(pixel.filter(|pixel| self.trace.last() != Some(pixel)));
            return None;
        }
        // A quick click is over before a frame sees the button down.
        self.trace.extend(pixel.filter(|&pixel| response.clicked() && self.bounds().contains(pixel)));
        tools.edit(&std::mem::take(&mut self.trace), zoom)
    }

    fn bounds(&self) -> Rect {
        Rect::from_min_size(Pos2::ZERO, self.size)
    }

    /// Paints the mask, the area that is looked in, and what is being dragged.
    fn paint_marks(&self, painter: &egui::Painter, to_screen: TSTransform, controls: &Controls) {
        let tools = &controls.tools;
        if let Some(veil) = self.veil.as_ref().filter(|_| tools.is_brush()) {
            painter.image(veil.id(), to_screen * self.bounds(), WHOLE, Color32::WHITE);
        }
        let corners = match (self.trace.first().zip(self.trace.last()), controls.blur.place()) {
            (Some((&from, &to)), _) if tools.tool == Some(Tool::Area) => Some((from, to)),
            (_, Some(Place::Area { from, to })) => Some((from.into(), to.into())),
            _ => None,
        };
        if let Some((from, to)) = corners {
            let outline = to_screen * Rect::from_two_pos(from, to);
            painter.rect_stroke(outline, 0.0, (2.0, Color32::YELLOW), egui::StrokeKind::Middle);
        }
        for &pixel in self.trace.iter().filter(|_| tools.is_brush()) {
            painter.circle_filled(to_screen * pixel, tools.brush_width / 2.0, Color32::from_white_alpha(16));
        }
    }

    /// Pans with a drag and zooms about the pointer. Returns the zoom.
    fn follow(&mut self, ui: &Ui, response: &egui::Response, drag: Vec2) -> f32 {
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
        self.centre = (self.centre - drag / zoom).clamp(half.to_pos2(), (self.size - half).to_pos2());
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
