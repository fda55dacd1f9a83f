//! The side panel: the amount, the blur, where to restore, and the method.

mod blur;
mod pad;

use std::ops::RangeInclusive;

pub use blur::BlurControls;
use eframe::egui::{self, RichText, Slider, Ui};
use unsmear::Method;
use unsmear_studio::{Command, Edit, MethodText, Settings};

use crate::files::Files;
use crate::link::Link;
use crate::tools::{Tool, Tools};

#[derive(Default)]
pub struct Controls {
    pub settings: Settings,
    pub blur: BlurControls,
    pub tools: Tools,
    pub has_mask: bool,
    pub pages: usize,
    /// The one that is shown, from 1.
    pub page: usize,
}

impl Controls {
    pub fn show(&mut self, ui: &mut Ui, link: &Link, files: &Files) {
        let earlier = self.settings;
        ui.spacing_mut().slider_width = ui.available_width() - 70.0;
        if self.pages > 1 {
            let name = heading(ui, "Slice");
            if ui.add(Slider::new(&mut self.page, 1..=self.pages)).labelled_by(name).changed() {
                link.send(Command::Turn { page: self.page - 1 });
            }
        }
        let name = heading(ui, "Amount");
        ui.add(percentage(&mut self.settings.amount, 0.0..=1.0)).labelled_by(name);
        ui.spacing_mut().slider_width = 130.0;

        ui.separator();
        heading(ui, "Blur");
        if let Some(blur) = self.blur.show(ui, &mut self.tools, files) {
            self.tools.stop_looking();
            link.send(Edit::Blur { blur });
        }
        ui.separator();
        heading(ui, "Where");
        self.mask(ui, link, files);
        ui.separator();
        heading(ui, "Method");
        self.method(ui);
        if self.settings != earlier {
            link.send(Edit::Settings(self.settings));
        }
    }

    fn mask(&mut self, ui: &mut Ui, link: &Link, files: &Files) {
        ui.horizontal(|ui| {
            self.tools.button(ui, Tool::Restore, "Paint to restore");
            self.tools.button(ui, Tool::Keep, "Paint to keep");
        });
        ui.horizontal(|ui| {
            let hint = "A picture of the same size that is white where to restore";
            if ui.button("Open a mask…").on_hover_text(hint).clicked() {
                files.open_mask();
            }
            if self.has_mask && ui.button("Restore all").clicked() {
                link.send(Edit::Mask { file: None });
            }
        });
        if self.tools.is_brush() {
            ui.add(length(&mut self.tools.brush_width, 5.0..=300.0, 0).text("Brush"));
            ui.label("Paint on the picture. What is red stays as it was.");
        }
    }

    fn method(&mut self, ui: &mut Ui) {
        let settings = &mut self.settings;
        let MethodText { title, description, has_confidence, .. } = MethodText::of(settings.method);
        egui::ComboBox::from_id_salt("method").width(ui.available_width()).selected_text(title).show_ui(
            ui,
            |ui| {
                for MethodText { method, title, description, .. } in Method::ALL.map(MethodText::of) {
                    ui.selectable_value(&mut settings.method, method, title).on_hover_text(description);
                }
            },
        );
        ui.label(description);
        ui.add(percentage(&mut settings.strength, 0.25..=4.0).logarithmic(true).text("Strength"))
            .on_hover_text("More strength gives finer detail, and more grain");
        ui.add_enabled(has_confidence, egui::Checkbox::new(&mut settings.confidence, "Show confidence"))
            .on_hover_text("Dark where the network did not trust the picture")
            .on_disabled_hover_text("Only unified and nbdn have one");
    }
}

fn heading(ui: &mut Ui, text: &str) -> egui::Id {
    ui.label(RichText::new(text).heading().strong()).id
}

/// A slider of pixels, which gives small lengths their share of it.
fn length<T: egui::emath::Numeric>(pixels: &mut T, range: RangeInclusive<T>, decimals: usize) -> Slider<'_> {
    Slider::new(pixels, range).logarithmic(true).fixed_decimals(decimals).suffix(" px")
}

fn percentage(share: &mut f32, range: RangeInclusive<f32>) -> Slider<'_> {
    Slider::new(share, range)
        .fixed_decimals(2)
        .custom_formatter(|share, _| format!("{:.0}", 100.0 * share))
        .custom_parser(|text| Some(text.trim_matches(['%', ' ']).parse::<f64>().ok()? / 100.0))
        .suffix("%")
}
