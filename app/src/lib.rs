//! The native app: it draws what the studio sends, and sends back what the user does.

mod controls;
mod files;
mod link;
mod patch;
mod view;

use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;

use controls::Controls;
use eframe::egui::{self, Align, Color32, Key, KeyboardShortcut, Layout, Modifiers, RichText, Ui};
use files::Files;
pub use files::{Dialogs, SystemDialogs};
use link::{Link, News};
use unsmear::Context;
use unsmear_studio::{Activity, Blur, Command, Event, File};
use view::View;

const ACCENT: Color32 = Color32::from_rgb(0x1f, 0x6f, 0xc4);
const DANGER: Color32 = Color32::from_rgb(0xff, 0x8f, 0x85);

const SAMPLES: [(&str, &str, &[u8]); 2] = [
    ("Camera shake", "shaken.jpg", include_bytes!("../../assets/samples/shaken.jpg")),
    ("Out of focus", "defocused.jpg", include_bytes!("../../assets/samples/defocused.jpg")),
];

pub struct App {
    link: Link,
    files: Files,
    controls: Controls,
    view: Option<View>,
    status: (Activity, &'static str, Option<f32>),
    /// Each with whether it is an error.
    messages: Vec<(String, bool)>,
}

impl App {
    pub fn new(gpu: Context, egui: &egui::Context, dialogs: Arc<dyn Dialogs>) -> Self {
        egui.set_theme(egui::Theme::Dark);
        egui.global_style_mut(|style| {
            style.spacing.item_spacing = egui::vec2(8.0, 8.0);
            style.spacing.button_padding = egui::vec2(10.0, 5.0);
            style.visuals.selection.bg_fill = ACCENT;
            style.visuals.selection.stroke.color = Color32::WHITE;
            style.visuals.widgets.noninteractive.fg_stroke.color = Color32::from_gray(200);
            style.visuals.widgets.inactive.fg_stroke.color = Color32::from_gray(220);
        });
        let link = Link::new(gpu, egui);
        let files = Files::new(dialogs, &link);
        Self {
            link,
            files,
            controls: Controls::default(),
            view: None,
            status: Default::default(),
            messages: Vec::new(),
        }
    }

    pub fn open(&self, path: PathBuf) {
        self.files.open(Some(path));
    }

    /// The studio's thread, which ends soon after the app is dropped. Dropping waits for it unless
    /// it has been taken.
    pub fn take_thread(&mut self) -> Option<JoinHandle<()>> {
        self.link.thread.take()
    }

    pub fn show(&mut self, ui: &mut Ui) {
        while let Some(news) = self.link.receive() {
            self.take(news, ui.ctx());
        }
        if let Some(dropped) =
            ui.input(|input| input.raw.dropped_files.first().map(|file| file.path().to_owned()))
        {
            self.open(dropped);
        }
        let margins = egui::Frame::side_top_panel(ui.style()).inner_margin(10);
        egui::Panel::top("files").frame(margins).show(ui, |ui| self.toolbar(ui));
        egui::Panel::bottom("status").frame(margins).show(ui, |ui| self.status_bar(ui));
        if self.view.is_some() {
            egui::Panel::right("controls").frame(margins).resizable(false).exact_size(290.0).show(ui, |ui| {
                let enabled = self.status.0 != Activity::Saving;
                let controls = |ui: &mut Ui| self.controls.show(ui, &self.link, &self.files);
                egui::ScrollArea::vertical().show(ui, |ui| ui.add_enabled_ui(enabled, controls));
            });
        }
        egui::CentralPanel::default().frame(egui::Frame::NONE.fill(Color32::from_gray(14))).show(ui, |ui| {
            let Some(view) = &mut self.view else { return self.welcome(ui) };
            let clicked = view.show(ui, self.controls.settings.layer(), self.controls.is_picking, &self.link);
            if let Some([x, y]) = clicked {
                self.controls.is_picking = false;
                self.link.send(Command::Blur { blur: Blur::Light { x, y } });
            }
        });
        if self.link.take_has_acted() {
            self.messages.clear();
        }
    }

    fn take(&mut self, news: News, egui: &egui::Context) {
        match (news, &mut self.view) {
            (News::Patch(patch), Some(view)) => view.patches.push(patch),
            (News::Event(Event::Clear { layer }), Some(view)) => {
                view.patches.retain(|patch| patch.layer != layer)
            }
            (News::Event(Event::Mask { name }), _) => self.controls.mask = name,
            (News::Event(Event::Opened { name, result, width, height }), _) => {
                let title = format!("{} – unsmear", name.file_name().unwrap_or_default().display());
                egui.send_viewport_cmd(egui::ViewportCommand::Title(title));
                self.view = Some(View::new(egui::vec2(width as f32, height as f32)));
                self.controls.forget_blur();
                self.messages.clear();
                self.files.suggested = result;
            }
            (News::Event(Event::Psf { pixels, text }), _) => self.controls.set_psf(egui, pixels, text),
            (News::Event(Event::Status { activity, text, share }), _) => {
                self.status = (activity, text, share)
            }
            (News::Event(Event::Note { text }), _) => self.messages.push((text, false)),
            (News::Event(Event::Error { text }), _) => self.messages.push((text, true)),
            _ => {}
        }
    }

    fn toolbar(&mut self, ui: &mut Ui) {
        let pressed = |ui: &mut Ui, key| {
            ui.input_mut(|input| input.consume_shortcut(&KeyboardShortcut::new(Modifiers::COMMAND, key)))
        };
        ui.horizontal(|ui| {
            if ui.button("Open…").clicked() || pressed(ui, Key::O) {
                self.files.open(None);
            }
            ui.menu_button("Samples", |ui| self.samples(ui));
            let Some(view) = &mut self.view else { return };
            ui.separator();
            view.zoom_buttons(ui);
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                let can_save = self.controls.has_psf()
                    && !matches!(self.status.0, Activity::Saving | Activity::Estimating);
                let button = egui::Button::new(RichText::new("Save…").color(Color32::WHITE)).fill(ACCENT);
                if ui.add_enabled(can_save, button).clicked() || can_save && pressed(ui, Key::S) {
                    self.messages.clear();
                    self.files.save();
                }
            });
        });
    }

    fn samples(&self, ui: &mut Ui) {
        for (title, name, bytes) in SAMPLES {
            if ui.button(title).clicked() {
                self.link.send(Command::Open(File { name: name.into(), bytes: bytes.to_vec() }));
            }
        }
    }

    fn welcome(&self, ui: &mut Ui) {
        ui.vertical_centered(|ui| {
            ui.add_space(0.3 * ui.available_height());
            ui.label(RichText::new("Drop a blurred picture here").size(26.0).strong());
            ui.label("PNG, JPEG, TIFF, WebP, OpenEXR, Radiance HDR, FITS or NPY");
            ui.add_space(20.0);
            ui.label("Or try a sample:");
            self.samples(ui);
        });
    }

    fn status_bar(&self, ui: &mut Ui) {
        for (text, is_error) in &self.messages {
            ui.colored_label(if *is_error { DANGER } else { ui.visuals().strong_text_color() }, text);
        }
        ui.horizontal(|ui| {
            let (activity, text, share) = self.status;
            ui.set_min_height(26.0);
            match activity {
                Activity::Idle => {}
                Activity::Stopped if ui.button("Resume").clicked() => self.link.send(Command::Resume),
                Activity::Stopped => {}
                _ if ui.button("Cancel").clicked() => self.link.send(Command::Cancel),
                _ => {}
            }
            ui.label(text);
            if let Some(share) = share {
                ui.add(egui::ProgressBar::new(share).desired_width(220.0).desired_height(8.0));
            }
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| ui.weak(&self.link.adapter));
        });
    }
}

impl eframe::App for App {
    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        self.show(ui);
    }
}
