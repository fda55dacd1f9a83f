//! Stepping through a file's pages, a z-stack in 3-D, and going on after the GPU fails.

#[path = "../../tests/shared/driver.rs"]
mod driver;

use std::cell::RefCell;

use unsmear::io::{Depth, Document, Format, Picture};
use unsmear::{Context, Image, Method, Size};
use unsmear_studio::{Activity, Blur, Command, Edit, Event, File, Layer, Settings, channel, serve};

const SIDE: u32 = 24;

/// A TIFF of floats, with a blob in the middle page.
fn blob(name: &str, pages: u32, radius: f32, offset: f32) -> File {
    let page = |z: u32| {
        let sample = |at: u32| {
            let offsets =
                [z as f32 - (pages / 2) as f32, (at / SIDE) as f32 - 12.0, (at % SIDE) as f32 - 12.0];
            offset
                + 1000.0 * (-offsets.map(|offset| offset * offset).iter().sum::<f32>() / radius.powi(2)).exp()
        };
        let size = Size { width: SIDE, height: SIDE, channels: 1 };
        Picture::new(Image::new(size, (0..SIDE * SIDE).map(sample).collect()).unwrap(), Depth::F32)
    };
    let (bytes, _) = Document { pages: (0..pages).map(page).collect() }.encode(Format::Tiff).unwrap();
    File { name: name.into(), bytes }
}

/// Sends each group of commands once the studio is idle, and returns the events of each.
fn session(context: Context, groups: Vec<Vec<Command>>) -> Vec<Vec<Event>> {
    let (commands, inbox) = channel();
    let groups = RefCell::new(groups.into_iter());
    let steps = RefCell::new(Vec::new());
    let go_on = || match groups.borrow_mut().next() {
        Some(group) => {
            steps.borrow_mut().push(Vec::new());
            group.into_iter().for_each(|command| commands.unbounded_send(command).unwrap());
        }
        None => commands.close_channel(),
    };
    go_on();
    pollster::block_on(serve(context, inbox, |event| match event {
        Event::Error { text } => panic!("{text}"),
        Event::Status { activity: Activity::Idle, .. } => go_on(),
        event => steps.borrow_mut().last_mut().unwrap().push(event),
    }));
    steps.into_inner()
}

/// How many pixels of the layer are at least half white.
fn bright(step: &[Event], wanted: Layer) -> usize {
    let count = |event: &Event| match event {
        Event::Patch { layer, pixels, .. } if *layer == wanted => {
            Some(pixels.rgba.iter().step_by(4).filter(|&&grey| grey >= 128).count())
        }
        _ => None,
    };
    step.iter().rev().find_map(count).unwrap()
}

fn saved(step: &[Event]) -> Document {
    let file = step.iter().find_map(|event| if let Event::Saved(file) = event { Some(file) } else { None });
    Document::decode(&file.unwrap().bytes).unwrap()
}

#[test]
fn a_stack_is_restored_once_and_shown_slice_by_slice() {
    let psf = Edit::Blur { blur: Blur::File { file: Some(blob("psf.tif", 9, 2.0, 0.0)) } };
    let steps = session(
        Context::cpu(),
        vec![
            vec![Command::Open(blob("stack.tif", 11, 2.5, 100.0)), Command::Turn { page: 5 }, psf.into()],
            vec![Command::Turn { page: 2 }],
            vec![Command::Save { name: "out.tif".into() }],
        ],
    );
    assert!(steps[0].iter().any(|event| matches!(event, Event::Opened { pages: 11, .. })));
    assert!((1..bright(&steps[0], Layer::Before)).contains(&bright(&steps[0], Layer::After)));
    // The blur between slices is undone, so the blob has left this one.
    assert_eq!(bright(&steps[1], Layer::After), 0);
    assert!(
        !steps[1].iter().any(|event| matches!(event, Event::Status { activity: Activity::Restoring, .. }))
    );
    let tells_method = |step: &Vec<Event>| {
        step.iter().any(|event| matches!(event, Event::Note { text } if text.contains("richardson-lucy")))
    };
    assert!(tells_method(&steps[0]) && !tells_method(&steps[1]));
    let middle = |page: &Picture| page.image.samples()[(12 * SIDE + 12) as usize];
    let pages = saved(&steps[2]).pages;
    assert!(middle(&pages[5]) > 2000.0 && middle(&pages[2]) < 250.0);
}

#[test]
fn a_z_stack_opens_at_the_slice_in_focus() {
    let steps = session(Context::cpu(), vec![vec![Command::Open(blob("stack.tif", 11, 2.5, 100.0))]]);
    assert!(steps[0].iter().any(|event| matches!(event, Event::Opened { page: 5, .. })));
    assert!(bright(&steps[0], Layer::Before) > 0);
}

#[test]
fn any_page_is_shown_restored_and_a_failing_gpu_changes_nothing() {
    let run = |context| {
        let method = Edit::Settings(Settings { method: Method::RichardsonLucy, ..Settings::default() });
        let blur = Edit::Blur { blur: Blur::Gaussian { sigma: 1.2 } };
        let opening = vec![method.into(), Command::Open(blob("stack.tif", 3, 3.0, 100.0)), blur.into()];
        session(
            context,
            vec![opening, vec![Command::Turn { page: 0 }], vec![Command::Save { name: "out.tif".into() }]],
        )
    };
    let steps = run(Context::cpu());
    assert!((1..bright(&steps[1], Layer::Before)).contains(&bright(&steps[1], Layer::After)));
    let pages = saved(&steps[2]).pages;
    assert!(pages[0].image == pages[2].image && pages[0].image != pages[1].image);

    let Some(adapter) = driver::adapter() else { return };
    let gpu = pollster::block_on(Context::open(&adapter)).unwrap();
    let steps = run(gpu.gpu().unwrap().losing_a_submission_after(0).into());
    assert!(steps[0].iter().any(|event| matches!(event, Event::Note { text } if text.contains("CPU"))));
    assert!(saved(&steps[2]).pages.iter().map(|page| &page.image).eq(pages.iter().map(|page| &page.image)));
}
