//! The side panel: the blur, the method and its strength.

use std::path::PathBuf;

use eframe::egui::{self, Color32, Pos2, Rect, RichText, Sense, Slider, TextureHandle, Ui, WidgetInfo, pos2};
use unsmear::Method;
use unsmear_studio::{Blur, Command, Pixels, Settings};

use crate::files::Files;
use crate::link::Link;
use crate::patch::{CRISP, image_of};

/// The side of the square that shows the PSF, in points.
const PAD: f32 = 170.0;

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Find,
    Motion,
    Defocus,
    Soft,
    Draw,
    File,
}

pub struct Controls {
    pub settings: Settings,
    /// The next click on the picture is on a light.
    pub is_picking: bool,
    /// The name of the mask in use.
    pub mask: Option<PathBuf>,
    way: Way,
    length: f64,
    degrees: f64,
    radius: f64,
    sigma: f64,
    /// From -0.5 to 0.5 across the pad, and the pixels that the pad spans.
    stroke: Vec<[f32; 2]>,
    span: f32,
    psf: Option<TextureHandle>,
    psf_text: String,
}

impl Default for Controls {
    fn default() -> Self {
        Self {
            settings: Settings::default(),
            is_picking: false,
            mask: None,
            way: Way::Find,
            length: 9.0,
            degrees: 0.0,
            radius: 3.0,
            sigma: 1.2,
            stroke: Vec::new(),
            span: 25.0,
            psf: None,
            psf_text: String::new(),
        }
    }
}

impl Controls {
    pub fn forget_blur(&mut self) {
        (self.way, self.is_picking, self.psf, self.psf_text) = (Way::Find, false, None, String::new());
    }

    pub fn set_psf(&mut self, egui: &egui::Context, pixels: Option<Pixels>, text: String) {
        (self.psf, self.psf_text) =
            (pixels.map(|pixels| egui.load_texture("psf", image_of(&pixels), CRISP)), text);
    }

    pub fn has_psf(&self) -> bool {
        self.psf.is_some()
    }

    pub fn show(&mut self, ui: &mut Ui, link: &Link, files: &Files) {
        ui.spacing_mut().slider_width = 130.0;
        ui.label(RichText::new("Blur").heading().strong());
        if let Some(blur) = self.blur(ui, files) {
            link.send(Command::Blur { blur });
        }
        ui.separator();
        ui.label(RichText::new("Restore").heading().strong());
        let (earlier, settings) = (self.settings, &mut self.settings);
        egui::ComboBox::from_label("Method").width(130.0).selected_text(settings.method.to_string()).show_ui(
            ui,
            |ui| {
                for method in Method::ALL {
                    ui.selectable_value(&mut settings.method, method, method.to_string());
                }
            },
        );
        ui.add(Slider::new(&mut settings.amount, 0.0..=1.0).fixed_decimals(2).text("Amount"));
        ui.add(
            Slider::new(&mut settings.strength, 0.25..=4.0)
                .logarithmic(true)
                .fixed_decimals(2)
                .text("Strength"),
        );
        ui.add_enabled(
            settings.method.has_confidence(),
            egui::Checkbox::new(&mut settings.confidence, "Show confidence"),
        )
        .on_hover_text("Dark where the network did not trust the picture")
        .on_disabled_hover_text("Only unified and nbdn have one");
        if self.settings != earlier {
            link.send(Command::Settings(self.settings));
        }
        match &self.mask {
            Some(name) => {
                if ui.button("Remove the mask").clicked() {
                    link.send(Command::Mask { file: None });
                }
                ui.add(egui::Label::new(name.to_string_lossy()).truncate());
            }
            None => {
                let hint = "A picture of the same size that is white where to restore";
                if ui.button("Open a mask…").on_hover_text(hint).clicked() {
                    files.open_mask();
                }
            }
        }
    }

    /// Returns a blur that the user has just chosen.
    fn blur(&mut self, ui: &mut Ui, files: &Files) -> Option<Blur> {
        let ways = [
            [(Way::Find, "Find"), (Way::Draw, "Draw"), (Way::File, "File")],
            [(Way::Motion, "Motion"), (Way::Defocus, "Defocus"), (Way::Soft, "Soft")],
        ];
        let earlier = self.way;
        for row in ways {
            ui.columns(3, |columns| {
                for (ui, (way, name)) in columns.iter_mut().zip(row) {
                    let button = egui::Button::new(name).selected(self.way == way);
                    if ui.add_sized([ui.available_width(), 26.0], button).clicked() {
                        (self.way, self.is_picking) = (way, false);
                    }
                }
            });
        }
        let mut changed = ui.vertical_centered(|ui| self.pad(ui)).inner || self.way != earlier;
        let mut slider = |ui: &mut Ui, slider: Slider<'_>| changed |= ui.add(slider).changed();
        let blur = match self.way {
            Way::Find => return self.find_buttons(ui),
            Way::File => {
                if ui.button("Open a PSF…").clicked() {
                    files.open_psf();
                }
                return None;
            }
            Way::Motion => {
                slider(
                    ui,
                    Slider::new(&mut self.length, 1.0..=150.0)
                        .logarithmic(true)
                        .fixed_decimals(1)
                        .text("Length"),
                );
                slider(
                    ui,
                    Slider::new(&mut self.degrees, -90.0..=90.0)
                        .fixed_decimals(0)
                        .suffix("°")
                        .text("Direction"),
                );
                Blur::Motion { length: self.length, degrees: self.degrees }
            }
            Way::Defocus => {
                slider(
                    ui,
                    Slider::new(&mut self.radius, 0.5..=40.0)
                        .logarithmic(true)
                        .fixed_decimals(1)
                        .text("Radius"),
                );
                Blur::Disk { radius: self.radius }
            }
            Way::Soft => {
                slider(
                    ui,
                    Slider::new(&mut self.sigma, 0.3..=12.0)
                        .logarithmic(true)
                        .fixed_decimals(2)
                        .text("Width"),
                );
                Blur::Gaussian { sigma: self.sigma }
            }
            Way::Draw => {
                slider(
                    ui,
                    Slider::new(&mut self.span, 5.0..=150.0).logarithmic(true).fixed_decimals(0).text("Size"),
                );
                ui.weak("Draw the trail that a point of light left, in the square.");
                let path = Vec::from_iter(self.stroke.iter().map(|point| point.map(|at| at * self.span)));
                Some(path).filter(|path| !path.is_empty()).map(|path| Blur::Drawn { path })?
            }
        };
        changed.then_some(blur)
    }

    fn find_buttons(&mut self, ui: &mut Ui) -> Option<Blur> {
        let estimate = ui.horizontal(|ui| {
            let estimate = ui.button("Estimate").clicked();
            self.is_picking ^= ui.add(egui::Button::new("Click a light").selected(self.is_picking)).clicked();
            estimate
        });
        if self.is_picking {
            ui.weak("Click the thin trail of a light on a dark ground.");
        }
        estimate.inner.then_some(Blur::Estimate)
    }

    /// Shows the PSF, and takes a drawing of one. Returns whether a stroke has just ended.
    fn pad(&mut self, ui: &mut Ui) -> bool {
        let sense = if self.way == Way::Draw { Sense::drag() } else { Sense::hover() };
        let (response, painter) = ui.allocate_painter(egui::Vec2::splat(PAD), sense);
        response.widget_info(|| WidgetInfo::labeled(egui::Role::Image, true, "PSF"));
        let area = response.rect;
        painter.rect_filled(area, 4.0, Color32::BLACK);
        if response.drag_started() {
            self.stroke.clear();
        }
        if let Some(pointer) = response.interact_pointer_pos().filter(|_| response.dragged()) {
            self.stroke.push(((area.clamp(pointer) - area.center()) / PAD).into());
            let points = self.stroke.iter().map(|&point| area.center() + egui::Vec2::from(point) * PAD);
            painter.line(points.collect(), (3.0, Color32::WHITE));
        } else if let Some(psf) = &self.psf {
            let (size, whole) = (psf.resolution_vec2(), Rect::from_min_max(Pos2::ZERO, pos2(1.0, 1.0)));
            let least = if self.way == Way::Draw { self.span } else { 15.0 };
            let place =
                Rect::from_center_size(area.center(), size * PAD / (size.max_elem() + 2.0).max(least));
            painter.image(psf.id(), place, whole, Color32::WHITE);
        }
        ui.label(&self.psf_text);
        response.drag_stopped()
    }
}
