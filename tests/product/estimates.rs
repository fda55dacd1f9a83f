//! Finding the PSF from the picture.

use std::ops::ControlFlow;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use unsmear::io::{Depth, Document, Picture};
use unsmear::{Encoding, Error, Estimate, Finder, Finding, Image, Method, Options, Psf, PsfShape, blocking};

use crate::folder::Folder;
use crate::scenes::*;

fn found(image: &Image, finder: Finder) -> Estimate {
    blocking::estimate(&CPU, image, finder).unwrap()
}

/// The cosine of the angle between two PSFs, at the best shift.
fn likeness(a: &Psf, b: &Psf) -> f32 {
    let at = |psf: &Psf, y: i32, x: i32| {
        let (side, y, x) = (psf.side() as i32, y + psf.side() as i32 / 2, x + psf.side() as i32 / 2);
        if (0..side).contains(&y) && (0..side).contains(&x) {
            psf.taps()[(y * side + x) as usize]
        } else {
            0.0
        }
    };
    let square = |reach: i32| (-reach..=reach).flat_map(move |y| (-reach..=reach).map(move |x| (y, x)));
    let dot = |a, b, (v, u)| square(20).map(|(y, x)| at(a, y, x) * at(b, y + v, x + u)).sum::<f32>();
    square(4).map(|shift| dot(a, b, shift)).fold(0.0, f32::max)
        / (dot(a, a, (0, 0)) * dot(b, b, (0, 0))).sqrt()
}

/// The positions and brightnesses of points, one in each cell of a grid.
fn points(side: u32, cell: u32) -> Vec<[f32; 3]> {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    let cells = (0..(side / cell).pow(2)).map(|index| [index % (side / cell), index / (side / cell)]);
    let place = |[x, y]: [u32; 2]| {
        let [x, y] = [x, y].map(|at| (at * cell + cell / 2) as f32 + random.random_range(-2.0..2.0));
        [x, y, random.random_range(0.2..1.0)]
    };
    cells.map(place).collect()
}

#[test]
fn a_shaken_photo_is_restored_alone_and_a_sharp_one_is_left() {
    let (folder, (truth, blurred)) = (Folder::new(), framed(&photo(256, 256), &shake(), 0.004));
    for (name, image) in [("truth.png", &truth), ("shaken.png", &blurred)] {
        Document::from(Picture::new(mapped(image, |v| 255.0 * v), Depth::U8))
            .write(&folder.path(name))
            .unwrap();
    }
    let records = folder.json("restore shaken.png truth.png -o out --method wiener");
    assert!(
        records[0]["estimate"]["finding"] == "blind" && records[1]["estimate"]["finding"] == "sharp",
        "{records:?}"
    );
    assert!(folder.read("out/truth.png") == folder.read("truth.png"));
    let inside = |image: &Image, shift: u32| image.crop(10 + shift % 5, 10 + shift / 5, 200, 200).unwrap();
    let best = |image: &Image| {
        (0..25).map(|shift| psnr(&inside(image, shift), &inside(&truth, 12))).fold(0.0, f64::max)
    };
    assert!(best(&folder.read("out/shaken.png")) > best(&blurred) + 2.0);

    folder.run("psf shaken.png --from blind -o psf.npy --show psf.png");
    let saved = Psf::from_image(&folder.read("psf.npy")).unwrap();
    assert!(likeness(&saved, &shake()) > 0.8 && folder.read("psf.png").size().width >= 400);
}

#[test]
fn a_clean_shake_is_found_almost_exactly() {
    let (_, blurred) = framed(&photo(256, 256), &shake(), 0.002);
    for finder in [Finder::Auto, Finder::Blind] {
        let likeness = likeness(&found(&blurred, finder).psf.unwrap(), &shake());
        assert!(likeness > 0.95, "{finder:?}: {likeness}");
    }
}

#[test]
fn a_sharp_subject_on_a_blurred_ground_is_left() {
    let scene = photo(256, 256);
    for psf in ["disk:6", "motion:17,10"] {
        let ground = blocking::blur(&CPU, &scene, &shape(psf), unsmear::Boundary::Open).unwrap();
        let portrait = drawn(256, 256, 3, |x, y, c| {
            let is_subject = (x as f32 - 120.0).hypot(y as f32 - 110.0) < 70.0;
            if is_subject { &scene } else { &ground }.samples()[((y * 256 + x) * 3 + c) as usize]
        });
        let [portrait, ground] =
            [portrait, ground].map(|image| found(&noisy(&image, 0.0, 0.004), Finder::Auto));
        assert!(portrait.psf.is_none(), "{psf}: {portrait}");
        assert!(ground.psf.is_some(), "{psf}: {ground}");
    }
}

#[test]
fn a_search_tells_its_progress_and_can_be_cancelled() {
    let (_, blurred) = framed(&photo(256, 256), &shake(), 0.004);
    let mut shares = Vec::new();
    let watched = blocking::estimate_with_progress(&CPU, &blurred, Finder::Auto, |share| {
        shares.push(share);
        ControlFlow::Continue(())
    });
    assert!(watched.unwrap().psf == found(&blurred, Finder::Auto).psf);
    assert!(shares[0] == 0.0 && shares.last() == Some(&1.0), "{shares:?}");
    assert!(shares.windows(2).all(|pair| (0.0..0.25).contains(&(pair[1] - pair[0]))), "{shares:?}");

    let halfway = |share| if share < 0.5 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
    assert!(matches!(
        blocking::estimate_with_progress(&CPU, &blurred, Finder::Auto, halfway),
        Err(Error::Cancelled)
    ));
}

/// A scene of 1024x512 pixels, which is too wide for the finder to see at once.
fn wide_photo() -> Image {
    let scene = photo(256, 256);
    let mirrored = |at: u32| (at % 512).min(511 - at % 512);
    drawn(1024, 512, 3, |x, y, c| scene.samples()[((mirrored(y) * 256 + mirrored(x)) * 3 + c) as usize])
}

#[test]
fn the_part_that_is_nearer_to_focus_gives_the_psf() {
    let psfs = [shape("disk:6"), shape("disk:2.5")];
    let [far, near] =
        psfs.each_ref().map(|psf| blocking::blur(&CPU, &wide_photo(), psf, unsmear::Boundary::Open).unwrap());
    // The far side has more contrast, and so the most edges.
    let picture = drawn(1024, 512, 3, |x, y, c| {
        let index = ((y * 1024 + x) * 3 + c) as usize;
        let nearness = ((x as f32 - 448.0) / 128.0).clamp(0.0, 1.0);
        (1.0 - nearness) * far.samples()[index] + nearness * (0.3 + 0.3 * near.samples()[index])
    });
    let picture = mapped(&noisy(&picture, 0.0, 0.004), |v| 255.0 * v).with_encoding(Encoding::PHOTO);
    let estimate = found(&picture, Finder::Auto);
    assert!(likeness(estimate.psf.as_ref().unwrap(), &psfs[1]) > 0.9, "{estimate}");
    assert!(likeness(&estimate.alternatives[0], &psfs[0]) > 0.9);
}

#[test]
fn a_small_sharp_subject_is_noticed_in_a_large_picture() {
    let tiled = wide_photo();
    let ground = blocking::blur(&CPU, &tiled, &shape("disk:3"), unsmear::Boundary::Open).unwrap();
    // The subject's side has little contrast, so the most edges are elsewhere.
    let [plain, portrait] = [0, 200].map(|side| {
        drawn(1024, 512, 3, |x, y, c| {
            let is_subject = (800..800 + side).contains(&x) && (150..150 + side).contains(&y);
            let contrast = if x > 512 && !is_subject { 0.1 } else { 1.0 };
            contrast * if is_subject { &tiled } else { &ground }.samples()[((y * 1024 + x) * 3 + c) as usize]
        })
    });
    let [plain, portrait] = [plain, portrait].map(|image| found(&noisy(&image, 0.0, 0.004), Finder::Auto));
    assert!(plain.psf.is_some() && portrait.psf.is_none(), "{plain}; {portrait}");
}

#[test]
fn a_lenss_blur_is_found_in_an_instruments_data_despite_hot_and_dead_pixels() {
    let psf = shape("gaussian:1.8");
    let scene = photo(256, 256);
    let green = drawn(256, 256, 1, |x, y, _| scene.samples()[3 * (256 * y + x) as usize + 1]);
    let clean = mapped(&framed(&green, &psf, 0.004).1, |v| 1000.0 * v);
    let side = clean.size().width;
    let flawed = drawn(side, side, 1, |x, y, _| match (x % 50, y % 40) {
        (7, 9) => 5000.0,
        (30, 20) => f32::NAN,
        _ => clean.samples()[(y * side + x) as usize],
    });
    for image in [clean, flawed] {
        let estimate = found(&image, Finder::Auto).psf.unwrap();
        assert!(likeness(&estimate, &psf) > 0.95, "{}", likeness(&estimate, &psf));
        assert!(estimate.taps().iter().eq(estimate.taps().iter().rev()));
    }
}

#[test]
fn smooth_shapes_that_fill_a_small_picture_are_no_blur() {
    let blobs = drawn(64, 64, 1, |x, y, _| {
        let bell = |[u, v]: [f32; 2]| (-((x as f32 - u).powi(2) + (y as f32 - v).powi(2)) / 120.0).exp();
        100.0 + 2000.0 * (bell([20.0, 24.0]) + 0.6 * bell([45.0, 42.0]))
    });
    let estimate = found(&noisy(&blobs, 1.0, 0.0), Finder::Auto);
    assert!(estimate.psf.is_none(), "{estimate}");
}

#[test]
fn a_psf_that_is_half_trusted_gives_half_the_change() {
    let (_, blurred) = framed(&photo(SIDE, SIDE), &shape("disk:2"), 0.004);
    let mut options = Options::default();
    options.method = Method::Wiener;
    let trusted =
        blocking::restore(&CPU, &blurred, &shape("disk:2").trusted(0.5).unwrap(), &options).unwrap();
    options.amount = 0.5;
    let halved = blocking::restore(&CPU, &blurred, &shape("disk:2"), &options).unwrap();
    assert!(trusted.image == halved.image && trusted.report.amount == 0.5);
    assert_fails(shape("disk:2").trusted(f32::NAN), "from 0 to 1");
}

#[test]
fn a_symmetric_blur_does_not_shift_the_picture() {
    let psf = found(&framed(&photo(256, 256), &shape("gaussian:1.5"), 0.004).1, Finder::Blind).psf.unwrap();
    assert!(psf.taps().iter().eq(psf.taps().iter().rev()) && psf.side() > 3);
}

#[test]
fn shapes_are_fitted() {
    let fitted =
        |spec: &str, finder| found(&framed(&photo(256, 256), &shape(spec), 0.004).1, finder).shape.unwrap();
    let disk = fitted("disk:5", Finder::Disk);
    assert!(matches!(disk, PsfShape::Disk { radius } if (radius - 5.0).abs() < 0.2), "{disk}");
    let line = fitted("motion:15,30", Finder::Motion);
    let is_near = |length: f64, degrees: f64| (length - 15.0).abs() < 1.0 && (degrees - 30.0).abs() < 3.0;
    assert!(matches!(line, PsfShape::Motion { length, degrees } if is_near(length, degrees)), "{line}");
    let bell = fitted("gaussian:2", Finder::Gaussian);
    assert!(matches!(bell, PsfShape::Gaussian { sigma } if (sigma - 2.0).abs() < 0.3), "{bell}");
}

#[test]
fn a_lights_trail_is_the_psf() {
    let (lights, dusk) = (points(256, 64), photo(256, 256));
    let scene = drawn(256, 256, 1, |x, y, _| {
        let light = lights.iter().find(|light| [light[0] as u32, light[1] as u32] == [x, y]);
        0.1 * dusk.samples()[3 * (256 * y + x) as usize] + light.map_or(0.0, |light| 8.0 * light[2])
    });
    let night =
        mapped(&framed(&scene, &shake(), 0.004).1, |v| 255.0 * v.min(1.0)).with_encoding(Encoding::PHOTO);
    for finder in
        [Finder::Streak, Finder::StreakAt { x: lights[5][0] as u32 - 14, y: lights[5][1] as u32 - 17 }]
    {
        let likeness = likeness(&found(&night, finder).psf.unwrap(), &shake());
        assert!(likeness > 0.8, "{finder:?}: {likeness}");
    }
    assert_fails(blocking::estimate(&CPU, &night, Finder::StreakAt { x: 48, y: 48 }), "no whole trail");

    // In a sharp picture, a bright wire is no trail.
    let wired = drawn(256, 256, 1, |x, y, _| match (100..130).contains(&x) && y == 90 + x / 3 {
        true => 250.0,
        false => 100.0 * dusk.samples()[3 * (256 * y + x) as usize],
    });
    let at_wire = Finder::StreakAt { x: 111, y: 127 };
    assert_fails(blocking::estimate(&CPU, &wired.with_encoding(Encoding::PHOTO), at_wire), "does not match");
}

#[test]
fn a_bright_detail_of_a_shaken_photo_is_no_trail() {
    let photo = Picture::decode(include_bytes!("../../assets/samples/shaken.jpg")).unwrap().image;
    for (x, y) in [(123, 340), (297, 71), (261, 172)] {
        assert_fails(blocking::estimate(&CPU, &photo, Finder::StreakAt { x, y }), "does not match");
    }
}

/// Moffat stars with a beta of 3 on a sloping sky, some clipped, among hot pixels.
fn star_field(fwhm: f32, axis_ratio: f32) -> Image {
    let (stars, core) = (points(280, 40), fwhm / 2.0 / (2f32.powf(1.0 / 3.0) - 1.0).sqrt());
    let sky = drawn(280, 280, 1, |x, y, _| {
        let light = stars.iter().map(|&[u, v, brightness]| {
            let squared = (x as f32 - u).powi(2) * axis_ratio + (y as f32 - v).powi(2) / axis_ratio;
            30_000.0 * brightness.powi(2) * (1.0 + squared / (core * core)).powi(-3)
        });
        500.0 + 0.3 * x as f32 + light.sum::<f32>() + if (x % 80, y % 40) == (1, 2) { 9000.0 } else { 0.0 }
    });
    mapped(&noisy(&sky, 1.0, 5.0), |v| v.min(20_000.0))
}

#[test]
fn stars_give_their_width_and_shape() {
    for (fwhm, axis_ratio) in [(2.2, 1.0), (3.5, 0.7), (6.0, 0.9)] {
        let estimate = found(&star_field(fwhm, axis_ratio), Finder::Auto);
        let stars = estimate.stars.unwrap();
        eprintln!("{fwhm}, {axis_ratio}: {stars:?}");
        assert!(
            (stars.fwhm / fwhm - 1.0).abs() < 0.03 && (stars.ellipticity - (1.0 - axis_ratio)).abs() < 0.03,
            "{stars:?}"
        );
    }
    let moffat = found(&star_field(4.0, 1.0), Finder::Moffat).shape.unwrap();
    assert!(matches!(moffat, PsfShape::Moffat { beta, .. } if (beta - 3.0).abs() < 0.4), "{moffat}");
}

#[test]
fn a_few_lamps_in_a_linear_photo_are_not_stars() {
    let scene = photo(256, 256);
    let is_lamp = |x: u32, y: u32| x % 80 == 40 && y % 80 == 40;
    let light = |x, y, c| {
        scene.samples()[((y * 256 + x) * 3 + c) as usize].powi(2) + if is_lamp(x, y) { 20.0 } else { 0.0 }
    };
    let (_, image) = framed(&drawn(256, 256, 3, light), &shape("gaussian:1.5"), 0.001);
    assert!(found(&image, Finder::Stars).stars.unwrap().count >= 5);
    assert_ne!(found(&image, Finder::Auto).finding, Finding::Stars);
}

#[test]
fn stars_near_an_edge_count() {
    let strip = star_field(4.0, 1.0).crop(0, 10, 280, 20).unwrap();
    let stars = found(&strip, Finder::Stars).stars.unwrap();
    assert!(stars.count >= 3 && (stars.fwhm / 4.0 - 1.0).abs() < 0.05, "{stars:?}");
}

#[test]
fn flat_noisy_and_tiny_images_get_no_psf() {
    let flat = drawn(SIDE, SIDE, 3, |_, _, _| 0.5);
    let ramp = drawn(SIDE, SIDE, 1, |x, _, _| x as f32);
    let unseen = mapped(&flat, |_| f32::NAN);
    for image in [noisy(&flat, 0.0, 0.05), flat, ramp, unseen, photo(1, 1), photo(2, 90), photo(20, 20)] {
        let estimate = found(&image, Finder::Auto);
        assert!(
            estimate.psf.is_none() && matches!(estimate.finding, Finding::Sharp | Finding::Unclear),
            "{estimate}"
        );
        assert!(blocking::estimate(&CPU, &image, Finder::Stars).ok().is_none_or(|found| found.psf.is_none()));
    }
}
