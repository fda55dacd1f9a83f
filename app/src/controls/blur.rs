//! The panel's part for the blur. The way that it shows is always that of the blur in use.

use eframe::egui::{self, Slider, TextureHandle, Ui, WidgetInfo};
use unsmear_studio::{Blur, Place, PsfView};

use super::length;
use super::pad::{self, Pad};
use crate::files::Files;
use crate::patch::texture_of;
use crate::tools::{Tool, Tools};

const WAYS: usize = 6;
const NAMES: [&str; WAYS] = ["Find", "Draw", "File", "Motion", "Defocus", "Soft"];

pub struct BlurControls {
    /// The last blur of each way, in the order of the names.
    blurs: [Blur; WAYS],
    way: usize,
    pad: Pad,
    text: String,
    advice: &'static str,
    choices: Vec<TextureHandle>,
    chosen: Option<usize>,
}

impl Default for BlurControls {
    fn default() -> Self {
        let blurs = [
            Blur::default(),
            Blur::Drawn { path: Vec::new(), size: 25.0 },
            Blur::File { file: None },
            Blur::Motion { length: 9.0, degrees: 0.0 },
            Blur::Disk { radius: 3.0 },
            Blur::Gaussian { sigma: 1.2 },
        ];
        Self {
            blurs,
            way: 0,
            pad: Pad::default(),
            text: String::new(),
            advice: "",
            choices: Vec::new(),
            chosen: None,
        }
    }
}

impl BlurControls {
    /// Shows a blur that was chosen elsewhere.
    pub fn set(&mut self, blur: Blur) {
        self.way = self.blurs.iter().position(|other| other.is_same_way(&blur)).expect("each has its way");
        self.blurs[self.way] = blur;
    }

    pub fn set_psf(&mut self, egui: &egui::Context, view: PsfView) {
        self.pad.psf = view.pixels.map(|pixels| texture_of(egui, &pixels));
        self.text = view.text;
        self.advice = view.advice;
        self.choices = view.choices.iter().map(|pixels| texture_of(egui, pixels)).collect();
        self.chosen = view.chosen;
    }

    pub fn has_psf(&self) -> bool {
        self.pad.psf.is_some()
    }

    /// Where the blur is looked for, if it is.
    pub fn place(&self) -> Option<Place> {
        let Blur::Find { place, .. } = self.blurs[self.way] else { return None };
        Some(place)
    }

    /// Returns a blur that the user has just chosen.
    pub fn show(&mut self, ui: &mut Ui, tools: &mut Tools, files: &Files) -> Option<Blur> {
        let earlier = self.blurs[self.way].clone();
        for first in [0, 3] {
            ui.columns(3, |columns| {
                for (ui, way) in columns.iter_mut().zip(first..) {
                    let button = egui::Button::new(NAMES[way]).selected(self.way == way);
                    if ui.add_sized([ui.available_width(), 26.0], button).clicked() {
                        self.way = way;
                    }
                }
            });
        }
        ui.horizontal(|ui| {
            self.pad.show(ui, &mut self.blurs[self.way]);
            ui.add(egui::Label::new(&self.text).wrap());
        });
        self.details(ui, tools, files);
        Some(&self.blurs[self.way]).filter(|&blur| *blur != earlier).cloned()
    }

    fn details(&mut self, ui: &mut Ui, tools: &mut Tools, files: &Files) {
        match &mut self.blurs[self.way] {
            Blur::Find { .. } => self.finder(ui, tools),
            Blur::Drawn { size, .. } => {
                ui.label("Draw the trail that a point of light left, in the square.");
                ui.add(length(size, 5.0..=150.0, 0).text("Size"));
            }
            Blur::File { .. } => {
                ui.label("A picture of one point of light, such as a star, with the same blur.");
                if ui.button("Open a PSF…").clicked() {
                    files.open_psf();
                }
            }
            Blur::Motion { length: pixels, degrees } => {
                ui.add(length(pixels, 1.0..=150.0, 1).text("Length"));
                ui.add(Slider::new(degrees, -90.0..=90.0).fixed_decimals(0).suffix("°").text("Direction"));
            }
            Blur::Disk { radius } => {
                ui.add(length(radius, 0.5..=40.0, 1).text("Radius"));
            }
            Blur::Gaussian { sigma } => {
                ui.add(length(sigma, 0.3..=12.0, 2).text("Width"));
            }
        }
    }

    fn finder(&mut self, ui: &mut Ui, tools: &mut Tools) {
        let Blur::Find { place, choice } = &mut self.blurs[self.way] else { return };
        if !self.advice.is_empty() {
            ui.strong(self.advice);
        }
        if !self.choices.is_empty() {
            let clicked = ui.horizontal(|ui| guesses(ui, &self.choices, self.chosen)).inner;
            *choice = clicked.or(*choice);
        }
        ui.horizontal(|ui| {
            tools.button(ui, Tool::Area, "Look in an area");
            tools.button(ui, Tool::Light, "Click a light");
        });
        match tools.tool {
            Some(Tool::Area) => drop(ui.label("Drag a rectangle round blurred edges.")),
            Some(Tool::Light) => drop(ui.label("Click the thin trail of a light on a dark ground.")),
            _ => {}
        }
        if *place != Place::Whole && ui.button("Look everywhere").clicked() {
            self.blurs[self.way] = Blur::default();
        }
    }
}

/// Returns the index of the one that was clicked.
fn guesses(ui: &mut Ui, psfs: &[TextureHandle], chosen: Option<usize>) -> Option<usize> {
    let mut clicked = None;
    for (index, psf) in psfs.iter().enumerate() {
        let button = ui.add_sized([62.0; 2], egui::Button::new("").selected(chosen == Some(index)));
        button.widget_info(|| WidgetInfo::labeled(egui::Role::Button, true, format!("Guess {}", index + 1)));
        pad::paint(ui.painter(), button.rect.shrink(4.0), Some(psf), pad::LEAST_SPAN);
        if button.clicked() {
            clicked = Some(index);
        }
    }
    clicked
}
