//! Saying where the blur is and which it is, and taking that back.

use std::cell::RefCell;

use unsmear::io::{Depth, Document, Format, Picture};
use unsmear::{Boundary, Context, Image, Method, PsfShape, blocking};
use unsmear_studio::{
    Activity, Blur, Command, Edit, Event, File, Layer, Place, PsfView, Settings, Stroke, channel, serve,
};

/// Opens a picture and makes each edit once the studio is idle. Returns the events of each of those steps.
fn session(image: Image, edits: Vec<Edit>) -> Vec<Vec<Event>> {
    let (bytes, _) = Document::from(Picture::new(image, Depth::U8)).encode(Format::Png).unwrap();
    let (commands, inbox) = channel();
    let send = |command| commands.unbounded_send(command).unwrap();
    send(Edit::Settings(quick(1.0)).into());
    send(Command::Open(File { name: "photo.png".into(), bytes }));
    let edits = RefCell::new(edits.into_iter());
    let steps = RefCell::new(vec![Vec::new()]);
    pollster::block_on(serve(Context::cpu(), inbox, |event| {
        let mut steps = steps.borrow_mut();
        if !matches!(event, Event::Status { activity: Activity::Idle, .. }) {
            return steps.last_mut().unwrap().push(event);
        }
        let Some(edit) = edits.borrow_mut().next() else { return commands.close_channel() };
        steps.push(Vec::new());
        send(edit.into());
    }));
    steps.into_inner()
}

fn quick(amount: f32) -> Settings {
    Settings { method: Method::Wiener, amount, ..Settings::default() }
}

fn psf(step: &[Event]) -> &PsfView {
    step.iter().rev().find_map(|event| if let Event::Psf(view) = event { Some(view) } else { None }).unwrap()
}

fn shown(step: &[Event], wanted: Layer) -> Option<&[u8]> {
    step.iter().rev().find_map(|event| match event {
        Event::Patch { layer, pixels, .. } if *layer == wanted => Some(&pixels.rgba[..]),
        _ => None,
    })
}

fn did(step: &[Event], wanted: Activity) -> bool {
    step.iter().any(|event| matches!(event, Event::Status { activity, .. } if *activity == wanted))
}

/// A photo that is out of focus from this column on.
fn photo(first_blurred: usize) -> Image {
    let photo = Picture::decode(include_bytes!("../../assets/samples/coffee.png")).unwrap().image;
    let sharp = photo.crop(100, 60, 384, 256).unwrap();
    let psf = PsfShape::Disk { radius: 4.0 }.to_psf().unwrap();
    let mut blurred = blocking::blur(&Context::cpu(), &sharp, &psf, Boundary::Open).unwrap();
    for (row, sharp) in blurred.samples_mut().chunks_mut(3 * 384).zip(sharp.rows()) {
        row[..3 * first_blurred].copy_from_slice(&sharp[..3 * first_blurred]);
    }
    blurred
}

#[test]
fn an_amount_needs_no_restoring_and_a_blur_that_fails_is_taken_back() {
    let outside = Edit::Blur { blur: Place::Light { x: 9999, y: 0 }.into() };
    let edits = vec![Edit::Settings(quick(0.0)), Edit::Undo, outside];
    let [opened, none, undone, failed] = &session(photo(0), edits)[..] else { panic!("four steps") };
    assert!(did(opened, Activity::Restoring) && psf(opened).choices.is_empty());
    assert!(shown(none, Layer::After) == shown(opened, Layer::Before) && !did(none, Activity::Restoring));
    assert!(shown(undone, Layer::After) == shown(opened, Layer::After));

    assert!(failed.iter().any(|event| matches!(event, Event::Error { text } if text.contains("outside"))));
    assert!(
        failed.iter().any(|event| matches!(event, Event::Controls { blur, .. } if *blur == Blur::default()))
    );
    assert!(
        psf(failed).text == psf(opened).text && shown(failed, Layer::After) == shown(opened, Layer::After)
    );
    let history = failed.iter().rfind(|event| matches!(event, Event::History { .. }));
    assert!(matches!(history, Some(Event::History { can_undo: false, .. })));
}

#[test]
fn a_light_that_fails_leaves_the_finders_blur_rather_than_a_shape() {
    let blurs = [Blur::Disk { radius: 2.0 }, Place::Light { x: 9999, y: 0 }.into()];
    let steps = session(photo(0), blurs.map(|blur| Edit::Blur { blur }).into());
    assert!(psf(&steps[2]).text == psf(&steps[0]).text && psf(&steps[1]).text != psf(&steps[0]).text);
}

#[test]
fn a_stroke_shows_at_once() {
    let stroke =
        Edit::Paint(Stroke { path: vec![[-50.0, 0.0], [900.0, 0.0]], radius: 100.0, restores: true });
    let [opened, painted] = &session(photo(0), vec![stroke])[..] else { panic!("two steps") };
    let row = |step, layer, y| shown(step, layer).unwrap().chunks(4 * 384).nth(y);
    assert!(row(painted, Layer::After, 60) == row(opened, Layer::After, 60));
    assert!(row(painted, Layer::After, 100) == row(opened, Layer::Before, 100));
    assert!(!did(painted, Activity::Restoring));
}

#[test]
fn an_unsure_finder_offers_guesses_that_need_no_new_search() {
    let guess = Edit::Blur { blur: Blur::Find { place: Place::Whole, choice: Some(1) } };
    let [opened, guessed, undone] = &session(photo(60), vec![guess, Edit::Undo])[..] else {
        panic!("three steps")
    };
    assert!(psf(opened).choices.len() > 1 && psf(opened).chosen == Some(0), "{}", psf(opened).text);
    assert!(psf(guessed).chosen == Some(1) && !did(guessed, Activity::Estimating));
    assert!(shown(guessed, Layer::After).is_some_and(|guess| Some(guess) != shown(opened, Layer::After)));
    assert!(shown(undone, Layer::After) == shown(opened, Layer::After));
}

#[test]
fn an_area_finds_the_blur_of_a_partly_sharp_photo() {
    let area = Edit::Blur { blur: Place::Area { from: [500.0, 256.0], to: [150.0, -9.0] }.into() };
    let [opened, in_area] = &session(photo(120), vec![area])[..] else { panic!("two steps") };
    assert!(psf(opened).pixels.is_none() && shown(opened, Layer::After).is_none(), "{}", psf(opened).text);
    assert!(psf(opened).advice.contains("area"));
    assert!(psf(in_area).text.starts_with("Its edges show a blur"), "{}", psf(in_area).text);
    assert!(shown(in_area, Layer::After).is_some());
}
