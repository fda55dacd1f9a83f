//! The native app: it draws what the studio sends, and sends back what the user does.

mod controls;
mod files;
mod link;
mod patch;
mod tools;
mod view;

use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;

use controls::{BlurControls, Controls};
use eframe::egui::{self, Align, Color32, Key, KeyboardShortcut, Layout, Modifiers, RichText, Ui};
use files::Files;
pub use files::{Dialogs, SystemDialogs};
use link::{Link, News};
use unsmear::Context;
use unsmear_studio::{Activity, Command, Edit, Event, File};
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
    can_undo: bool,
    can_redo: bool,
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
            can_undo: false,
            can_redo: false,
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
            egui::Panel::right("controls").frame(margins).resizable(false).exact_size(310.0).show(ui, |ui| {
                let enabled = self.status.0.allows_edits();
                let controls = |ui: &mut Ui| self.controls.show(ui, &self.link, &self.files);
                egui::ScrollArea::vertical().show(ui, |ui| ui.add_enabled_ui(enabled, controls));
            });
        }
        egui::CentralPanel::default().frame(egui::Frame::NONE.fill(Color32::from_gray(14))).show(ui, |ui| {
            let Some(view) = &mut self.view else { return self.welcome(ui) };
            let Some(edit) = view.show(ui, &self.controls, &self.link) else { return };
            if let Edit::Blur { blur } = &edit {
                self.controls.blur.set(blur.clone());
                self.controls.tools.stop_looking();
            }
            self.link.send(edit);
        });
        if ui.input(|input| input.key_pressed(Key::Escape)) {
            self.controls.tools.tool = None;
        }
        if self.link.take_has_acted() {
            self.messages.clear();
        }
    }

    fn take(&mut self, news: News, egui: &egui::Context) {
        match (news, &mut self.view) {
            (News::Patch(patch), Some(view)) => view.add(patch),
            (News::Blur(blur), _) => self.controls.blur.set(blur),
            (News::Event(Event::Clear { layer }), Some(view)) => view.clear(layer),
            (News::Event(Event::Mask { veil }), Some(view)) => {
                self.controls.has_mask = veil.is_some();
                view.veil = veil.map(|veil| patch::texture_of(egui, &veil));
            }
            (News::Event(Event::Controls { blur, settings }), _) => {
                self.controls.blur.set(blur);
                self.controls.settings = settings;
            }
            (News::Event(Event::History { can_undo, can_redo }), _) => {
                self.can_undo = can_undo;
                self.can_redo = can_redo;
            }
            (News::Event(Event::Opened { name, result, width, height, pages, page }), _) => {
                self.controls.pages = pages;
                self.controls.page = page + 1;
                let title = format!("{} – unsmear", name.file_name().unwrap_or_default().display());
                egui.send_viewport_cmd(egui::ViewportCommand::Title(title));
                self.view = Some(View::new(egui::vec2(width as f32, height as f32)));
                self.controls.blur = BlurControls::default();
                self.controls.tools.tool = None;
                self.messages.clear();
                self.files.suggested = result;
            }
            (News::Event(Event::Psf(psf)), _) => self.controls.blur.set_psf(egui, psf),
            (News::Event(Event::Status { activity, text, share }), _) => {
                self.status = (activity, text, share)
            }
            (News::Event(Event::Note { text }), _) => self.messages.push((text, false)),
            (News::Event(Event::Error { text }), _) => self.messages.push((text, true)),
            _ => {}
        }
    }

    fn toolbar(&mut self, ui: &mut Ui) {
        ui.horizontal(|ui| {
            if ui.button("Open…").clicked() || pressed(ui, Modifiers::NONE, Key::O) {
                self.files.open(None);
            }
            ui.menu_button("Samples", |ui| self.samples(ui));
            let Some(view) = &mut self.view else { return };
            ui.separator();
            view.zoom_buttons(ui);
            ui.separator();
            self.history_buttons(ui);
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                let can_save = self.controls.blur.has_psf()
                    && self.status.0.allows_edits()
                    && self.status.0 != Activity::Estimating;
                let button = egui::Button::new(RichText::new("Save…").color(Color32::WHITE)).fill(ACCENT);
                if ui.add_enabled(can_save, button).clicked()
                    || can_save && pressed(ui, Modifiers::NONE, Key::S)
                {
                    self.messages.clear();
                    self.files.save();
                }
            });
        });
    }

    fn history_buttons(&self, ui: &mut Ui) {
        // Redo comes first, since a shortcut without Shift also takes a press with it.
        let is_typing = ui.ctx().text_edit_focused();
        let [redo, undo] =
            [Modifiers::SHIFT, Modifiers::NONE].map(|extra| !is_typing && pressed(ui, extra, Key::Z));
        for (name, edit, is_possible, is_pressed) in
            [("Undo", Edit::Undo, self.can_undo, undo), ("Redo", Edit::Redo, self.can_redo, redo)]
        {
            let is_enabled = is_possible && self.status.0.allows_edits();
            if ui.add_enabled(is_enabled, egui::Button::new(name)).clicked() || is_enabled && is_pressed {
                self.link.send(edit);
            }
        }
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

/// Whether a key was pressed with Ctrl, or with Command on a Mac, and these other modifiers.
fn pressed(ui: &mut Ui, extra: Modifiers, key: Key) -> bool {
    ui.input_mut(|input| input.consume_shortcut(&KeyboardShortcut::new(Modifiers::COMMAND | extra, key)))
}

impl eframe::App for App {
    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        self.show(ui);
    }
}
