//! The app as a user drives it: by its buttons, sliders and picture, on a real device.

#[path = "../../tests/shared/camera.rs"]
mod camera;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use eframe::egui::{self, accesskit::Role};
use egui_kittest::Harness;
use egui_kittest::kittest::Queryable;
use unsmear::io::{Depth, Document, Picture};
use unsmear::{Boundary, Context, Encoding, Image, Method, Options, Psf, PsfShape, Size, blocking};
use unsmear_app::{App, Dialogs};
use unsmear_studio::MethodText;

/// Stands in for the system's dialogs, and answers with the path that a test has set.
#[derive(Default)]
struct Answer {
    path: Mutex<Option<PathBuf>>,
    times_asked: AtomicUsize,
}

impl Dialogs for Answer {
    fn open(&self, _: &str) -> Option<PathBuf> {
        self.times_asked.fetch_add(1, Ordering::Relaxed);
        self.path.lock().unwrap().take()
    }

    fn save(&self, _: &Path) -> Option<PathBuf> {
        self.open("")
    }
}

#[derive(Debug)]
struct Dropped(PathBuf);

impl egui::DroppedFile for Dropped {
    fn path(&self) -> &Path {
        &self.0
    }

    fn bytes(&self) -> Result<Vec<u8>, String> {
        std::fs::read(&self.0).map_err(|error| error.to_string())
    }
}

struct Window {
    harness: Harness<'static, Option<App>>,
    answer: Arc<Answer>,
    folder: tempfile::TempDir,
    context: Context,
}

impl Window {
    fn new() -> Self {
        let (context, answer) = (blocking::context().unwrap(), Arc::new(Answer::default()));
        let (own_context, dialogs) = (context.clone(), answer.clone());
        let show = move |ui: &mut egui::Ui, app: &mut Option<App>| {
            app.get_or_insert_with(|| App::new(own_context.clone(), ui.ctx(), dialogs.clone())).show(ui);
        };
        let harness = Harness::builder().with_size([1000.0, 760.0]).build_ui_state(show, None);
        Self { harness, answer, folder: tempfile::tempdir().unwrap(), context }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, image: &Image) {
        Document::from(Picture::new(image.clone(), Depth::U8)).write(&self.path(name)).unwrap();
    }

    fn read(&self, name: &str) -> Image {
        Document::read(&self.path(name)).unwrap().pages.remove(0).image
    }

    fn click(&mut self, label: &str) {
        self.harness.get_by_label(label).click();
        self.harness.run_steps(3);
    }

    /// Presses a button that opens a dialog, and chooses a file there.
    fn choose(&mut self, button: &str, name: &str) {
        *self.answer.path.lock().unwrap() = Some(self.path(name));
        self.click(button);
    }

    fn choose_method(&mut self, method: Method) {
        self.harness.get_by_role(Role::ComboBox).click();
        self.harness.run_steps(3);
        self.click(&MethodText::of(method).title);
    }

    fn slide(&mut self, label: &str, value: f64) {
        self.harness.get_by_role_and_label(Role::Slider, label).set_value_accesskit(value);
        self.harness.run_steps(2);
    }

    fn drag(&mut self, from: egui::Pos2, through: &[egui::Pos2]) {
        self.harness.hover_at(from);
        self.harness.drag_at(from);
        through.iter().for_each(|&at| self.harness.hover_at(at));
        self.harness.drop_at(*through.last().unwrap_or(&from));
        self.harness.run_steps(2);
    }

    fn wait_for(&mut self, text: &str) {
        let start = Instant::now();
        while self.harness.query_all_by_label_contains(text).next().is_none() {
            assert!(start.elapsed() < Duration::from_secs(300), "no {text:?} in {:#?}", self.harness.root());
            std::thread::sleep(Duration::from_millis(20));
            self.harness.step();
        }
    }

    fn save(&mut self, name: &str) -> Image {
        self.choose("Save…", name);
        self.wait_for(&format!("Saved {}", self.path(name).display()));
        self.wait_for("Ready");
        self.read(name)
    }

    /// What the library makes of a file, as an 8-bit file would hold it.
    fn expected(&self, name: &str, psf: &Psf, method: Method, strength: f32) -> Vec<f32> {
        let mut options = Options::default();
        (options.method, options.strength) = (method, strength);
        let restored = blocking::restore(&self.context, &self.read(name), psf, &options).unwrap().image;
        restored.samples().iter().map(|sample| sample.round_ties_even().clamp(0.0, 255.0)).collect()
    }

    /// Opens a blurred photo, and returns the sharp one.
    fn open_photo(&mut self, psf: &Psf) -> Image {
        let photo = Picture::decode(include_bytes!("../../assets/samples/astronaut.png")).unwrap();
        let sharp = photo.image.crop(170, 60, 96, 96).unwrap();
        self.write("photo.png", &blocking::blur(&self.context, &sharp, psf, Boundary::Open).unwrap());
        self.choose("Open…", "photo.png");
        self.wait_for("Click a light");
        sharp
    }
}

fn shape(spec: &str) -> Psf {
    spec.parse().and_then(PsfShape::to_psf).unwrap()
}

fn error(a: &Image, b: &Image) -> f32 {
    a.samples().iter().zip(b.samples()).map(|(a, b)| (a - b).powi(2)).sum()
}

#[test]
fn the_last_settings_are_saved_as_the_library_restores_them() {
    let mut window = Window::new();
    let psf = shape("motion:7,30");
    window.open_photo(&psf);
    window.click("Motion");
    window.slide("Length", 7.0);
    window.slide("Direction", 30.0);
    window.slide("Strength", 2.0);
    window.wait_for("7 px at 30°");
    window.click("Show confidence");
    window.wait_for("Ready");
    assert_eq!(window.save("a.png").samples(), window.expected("photo.png", &psf, Method::Unified, 2.0));

    window.choose_method(Method::Wiener);
    std::fs::write(window.path("psf.txt"), "1 2 1\n2 4 2\n1 2 1\n").unwrap();
    window.click("File");
    window.choose("Open a PSF…", "psf.txt");
    window.wait_for("psf.txt");
    let table = Psf::from_taps(3, 3, &[1.0, 2.0, 1.0, 2.0, 4.0, 2.0, 1.0, 2.0, 1.0]).unwrap();
    assert_eq!(window.save("b.png").samples(), window.expected("photo.png", &table, Method::Wiener, 2.0));
}

#[test]
fn a_raw_file_is_restored_and_saved_as_a_dng() {
    let mut window = Window::new();
    let psf = shape("disk:3");
    let photo = Picture::decode(include_bytes!("../../assets/samples/astronaut.png")).unwrap();
    let mut light = photo.image.crop(170, 60, 96, 96).unwrap();
    light.samples_mut().iter_mut().for_each(|level| *level = 0.4 * (*level / 255.0).powf(2.2));
    let blurred = blocking::blur(&window.context, &light, &psf, Boundary::Open).unwrap();
    std::fs::write(window.path("sharp.dng"), camera::dng(&light, 1, true)).unwrap();
    std::fs::write(window.path("photo.dng"), camera::dng(&blurred, 1, true)).unwrap();
    window.choose("Open…", "photo.dng");
    window.wait_for("Click a light");
    window.click("Defocus");
    window.wait_for("radius of 3 px");
    let sharp = window.read("sharp.dng");
    assert!(error(&window.save("a.dng"), &sharp) < 0.7 * error(&window.read("photo.dng"), &sharp));
}

#[test]
fn a_mask_and_the_amount_hold_the_restoration_back() {
    let mut window = Window::new();
    window.open_photo(&shape("disk:3"));
    window.choose_method(Method::Wiener);
    window.click("Defocus");
    window.wait_for("radius of 3 px");
    let size = unsmear::Size { width: 96, height: 96, channels: 1 };
    let upper_half = (0..96 * 96).map(|index| if index < 48 * 96 { 255.0 } else { 0.0 });
    window.write("mask.png", &Image::new(size, upper_half.collect()).unwrap());
    window.choose("Open a mask…", "mask.png");
    window.wait_for("Restore all");
    let input = window.read("photo.png").into_samples();
    let whole = window.expected("photo.png", &shape("disk:3"), Method::Wiener, 1.0);
    let half = input.len() / 2;
    assert_eq!(window.save("a.png").samples(), [&whole[..half], &input[half..]].concat());

    window.click("Restore all");
    window.slide("Amount", 0.0);
    assert_eq!(window.save("b.png").samples(), input);
}

#[test]
fn a_brush_says_where_to_restore_and_undo_goes_back_step_by_step() {
    let mut window = Window::new();
    window.open_photo(&shape("disk:3"));
    window.choose_method(Method::Wiener);
    window.click("Defocus");
    window.wait_for("radius of 3 px");
    let input = window.read("photo.png");
    let whole = window.save("whole.png");

    window.click("Paint to keep");
    let picture = window.harness.get_by_label("Picture").rect();
    window.drag(picture.lerp_inside([0.01, 0.5]), &[picture.center(), picture.lerp_inside([0.99, 0.5])]);
    window.wait_for("Restore all");
    let painted = window.save("painted.png");
    assert!(painted.rows().nth(48) == input.rows().nth(48) && painted.rows().nth(20) == whole.rows().nth(20));

    window.click("Soft");
    window.slide("Width", 2.0);
    window.slide("Width", 3.0);
    window.wait_for("spread of 3 px");
    window.click("Undo");
    window.wait_for("spread of 1.2 px");
    window.click("Undo");
    window.wait_for("Radius");
    window.click("Undo");
    assert_eq!(window.save("undone.png"), whole);
    window.click("Redo");
    assert_eq!(window.save("redone.png"), painted);
}

#[test]
fn a_double_click_opens_one_dialog() {
    let mut window = Window::new();
    let answer = window.answer.clone();
    // The dialog stays open while its answer is locked.
    let _open = answer.path.lock().unwrap();
    window.click("Open…");
    window.click("Open…");
    window.click("Out of focus");
    window.wait_for("Click a light");
    assert_eq!(answer.times_asked.load(Ordering::Relaxed), 1);
}

#[test]
fn finding_the_blur_can_be_cancelled() {
    let mut window = Window::new();
    std::fs::write(window.path("shaken.jpg"), include_bytes!("../../assets/samples/shaken.jpg")).unwrap();
    window.choose("Open…", "shaken.jpg");
    window.wait_for("Finding the blur");
    window.click("Cancel");
    window.wait_for("Stopped");
}

#[test]
fn a_drawn_stroke_undoes_that_blur_and_inputs_are_safe() {
    let mut window = Window::new();
    let sharp = window.open_photo(&shape("motion:10,45"));
    window.choose_method(Method::Wiener);
    window.click("Draw");
    // The pad spans 25 pixels.
    let pad = window.harness.get_by_label("PSF").rect();
    let step = egui::vec2(1.0, -1.0).normalized() * pad.width() / 25.0;
    let along = Vec::from_iter((-5..=5).map(|pixels| pad.center() + step * pixels as f32));
    window.drag(along[0], &along);
    window.wait_for("As drawn");
    assert!(error(&window.save("out.png"), &sharp) < 0.7 * error(&window.read("photo.png"), &sharp));

    let before = std::fs::read(window.path("photo.png")).unwrap();
    window.choose("Save…", "photo.png");
    window.wait_for("would replace an input");
    assert_eq!(std::fs::read(window.path("photo.png")).unwrap(), before);
    std::fs::write(window.path("notes.png"), "not a picture").unwrap();
    window.choose("Open…", "notes.png");
    window.wait_for("is not a PNG");
    window.choose("Save…", "out.gif");
    window.wait_for("must end in");
    assert_eq!(window.save("again.png"), window.read("out.png"));

    window.choose("Open…", "out.png");
    window.wait_for("Click a light");
    window.click("Draw");
    window.wait_for("Nothing is drawn yet");
}

#[test]
fn a_dropped_file_opens_and_a_click_on_a_light_takes_its_trail() {
    let mut window = Window::new();
    let size = Size { width: 96, height: 96, channels: 1 };
    let lamp = (0..96 * 96).map(|i| if i == 48 * 96 + 48 { 2500.0 } else { 10.0 + (i * i % 3) as f32 });
    let lamp = Image::new(size, lamp.collect()).unwrap().with_encoding(Encoding::PHOTO);
    window.write(
        "night.png",
        &blocking::blur(&window.context, &lamp, &shape("motion:15,0"), Boundary::Open).unwrap(),
    );
    let dropped = Dropped(window.path("night.png"));
    window.harness.input_mut().dropped_files.push(Arc::new(dropped));
    window.wait_for("Click a light");
    window.choose_method(Method::Wiener);
    window.click("Click a light");
    let picture = window.harness.get_by_label("Picture").rect();
    window.drag(picture.center() + egui::vec2(30.0, 0.0), &[]);
    window.wait_for("A light's trail shows a blur of 1");
}
