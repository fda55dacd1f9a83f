//! A picture too large for one part.

use std::cell::RefCell;

use unsmear::io::{Depth, Document, Format, Picture};
use unsmear::{Encoding, Image, Method, Size, blocking};
use unsmear_studio::{Activity, Blur, Command, Edit, Event, File, Layer, Settings, channel, serve};

#[test]
fn the_view_comes_first_and_the_parts_match_the_saved_file() {
    let size = Size { width: 2000, height: 560, channels: 1 };
    let ripple =
        |i: u32| (128.0 + 60.0 * ((i % 2000) as f32 / 3.0).sin() * ((i / 2000) as f32 / 7.0).cos()).round();
    let image =
        Image::new(size, (0..2000 * 560).map(ripple).collect()).unwrap().with_encoding(Encoding::PHOTO);
    // FITS is stored from the bottom, and shown from the top.
    let (bytes, _) = Document::from(Picture::of_shape(image, Depth::U8)).encode(Format::Fits).unwrap();

    let ((commands, inbox), events) = (channel(), RefCell::new(Vec::new()));
    let send = |command| commands.unbounded_send(command).unwrap();
    send(
        Edit::Settings(Settings { method: Method::RichardsonLucy, strength: 0.2, ..Settings::default() })
            .into(),
    );
    send(Command::Open(File { name: "wide.fits".into(), bytes }));
    send(Edit::Blur { blur: Blur::Gaussian { sigma: 1.0 } }.into());
    send(Command::Look { x: 1900.0, y: 100.0 });
    pollster::block_on(serve(blocking::context().unwrap(), inbox, |event| match event {
        Event::Error { text } => panic!("{text}"),
        Event::Status { activity: Activity::Idle, .. } if !commands.is_closed() => {
            send(Command::Save { name: "out.png".into() })
        }
        Event::Saved(_) => {
            events.borrow_mut().push(event);
            commands.close_channel();
        }
        event => events.borrow_mut().push(event),
    }));

    let (mut starts, mut shown, mut saved) = (Vec::new(), vec![None; 2000 * 560], Vec::new());
    for event in events.into_inner() {
        match event {
            Event::Patch { layer: Layer::After, x, y, pixels } => {
                starts.push(x);
                for (i, pixel) in (0..).zip(pixels.rgba.chunks(4)) {
                    let at = (y + i / pixels.width) * 2000 + x + i % pixels.width;
                    assert!(shown[at as usize].replace(f32::from(pixel[0])).is_none());
                }
            }
            Event::Saved(file) => saved = Picture::decode(&file.bytes).unwrap().image.into_samples(),
            _ => {}
        }
    }
    assert!(starts.len() > 2 && starts.is_sorted_by(|a, b| a > b), "{starts:?}");
    // The screen's tone curve is its own, but one value must look the same everywhere.
    let mut levels = [(f32::MAX, f32::MIN); 256];
    for (&value, shown) in saved.iter().zip(shown) {
        let (least, most) = &mut levels[value as usize];
        (*least, *most) = (least.min(shown.unwrap()), most.max(shown.unwrap()));
    }
    assert!(levels[100..180].iter().all(|(least, most)| (0.0..=3.0).contains(&(most - least))), "{levels:?}");
}
