//! Data as instruments give it: holes, pedestals, bright stars, smoothed noise, and real sizes.

use unsmear::{Boundary, Encoding, Fidelity, Image, Light, Method, White, blocking};

use crate::scenes::*;

#[test]
fn holes_stay_where_they_are() {
    let (truth, blurred) = shaken_photo();
    let is_hole = |x: u32, y: u32| (x, y) == (20, 30) || x == 70 || (x / 4, y / 4) == (10, 15);
    let holed = drawn(SIDE, SIDE, 3, |x, y, c| match (is_hole(x, y), c) {
        (true, 0) => f32::INFINITY,
        (true, _) => f32::NAN,
        _ => blurred.samples()[((y * SIDE + x) * 3 + c) as usize],
    });
    for method in Method::ALL {
        let mut result = blocking::restore(&CPU, &holed, &shake(), &options(method)).unwrap();
        assert_eq!(result.report.unseen, 3 * (1 + 96 + 16));
        for ((sample, given), truth) in
            result.image.samples_mut().iter_mut().zip(holed.samples()).zip(truth.samples())
        {
            assert_eq!((sample.is_nan(), sample.is_infinite()), (given.is_nan(), given.is_infinite()));
            *sample = if given.is_finite() { *sample } else { *truth };
        }
        let loss =
            psnr(&restored(&blurred, &shake(), &options(method)), &truth) - psnr(&result.image, &truth);
        assert!(loss < 1.5, "{method} loses {loss:.1} dB");
    }
}

#[test]
fn any_units_pedestal_and_sign_work_in_every_method() {
    let (truth, blurred) = shaken_photo();
    for method in Method::ALL {
        for (unit, offset) in [(1e-12, 0.0), (1e9, 0.0), (500.0, 30_000.0), (100.0, -70.0)] {
            let result = restored(&mapped(&blurred, |v| v * unit + offset), &shake(), &options(method));
            let gain = psnr(&mapped(&result, |v| (v - offset) / unit), &truth) - psnr(&blurred, &truth);
            assert!(gain > 5.0, "{method} gains {gain:.1} dB on {unit} x + {offset}");
        }
    }
}

/// The lowest mean of the square rings round the middle pixel.
fn darkest_ring(image: &Image, radii: std::ops::Range<u32>) -> f32 {
    let radius = |i: u32| (i % SIDE).abs_diff(SIDE / 2).max((i / SIDE).abs_diff(SIDE / 2));
    let ring = |r: u32| {
        (0..).zip(image.samples()).filter(|&(i, _)| radius(i) == r).map(|(_, v)| v).sum::<f32>()
            / (8 * r) as f32
    };
    radii.map(ring).fold(f32::MAX, f32::min)
}

fn star(sky: f32, flux: f32) -> Image {
    let scene = drawn(SIDE, SIDE, 1, |x, y, _| sky + if (x, y) == (SIDE / 2, SIDE / 2) { flux } else { 0.0 });
    blocking::blur(&CPU, &scene, &shape("gaussian:1.5"), Boundary::Open).unwrap()
}

#[test]
fn a_star_a_million_times_the_sky_spoils_nothing() {
    let (sky, flux) = (400.0, 400e6 * 14.0);
    let observed = noisy(&star(sky, flux), 1.0, 0.0);
    for method in Method::ALL {
        let result = blocking::restore(&CPU, &observed, &shape("gaussian:1.5"), &options(method)).unwrap();
        let (image, found) =
            (&result.image, result.image.samples().iter().map(|&v| f64::from(v - sky)).sum::<f64>());
        assert!(
            result.report.points_apart && (found / f64::from(flux) - 1.0).abs() < 0.01,
            "{method}: a flux of {found}"
        );
        assert!(image.samples()[(SIDE / 2 * (SIDE + 1)) as usize] > 0.3 * flux, "{method} left it blurred");
        // nbdn amplifies a grey image's noise, star or no star; see the model card.
        let darkest = darkest_ring(image, 1..40);
        assert!(method == Method::Nbdn || darkest > sky - 3.0 * sky.sqrt(), "{method}: a ring at {darkest}");
    }
}

#[test]
fn a_clipped_lamp_has_no_dark_halo() {
    let observed = mapped(&noisy(&star(0.3, 20.0 * 14.0), 0.0, 0.002), |v| v.min(1.0));
    for method in Method::ALL {
        let mut options = options(method);
        options.white = White::Level(1.0);
        let darkest = darkest_ring(&restored(&observed, &shape("gaussian:1.5"), &options), 1..20);
        assert!(darkest > 0.85 * 0.3, "{method}: a ring at {darkest} on 0.3");
    }
}

#[test]
fn smoothed_noise_is_not_taken_for_detail() {
    let flat = drawn(SIDE, SIDE, 1, |_, _, _| 100.0);
    let grain =
        blocking::blur(&CPU, &noisy(&flat, 0.0, 10.0), &shape("gaussian:0.8"), Boundary::Open).unwrap();
    for method in [Method::Unified, Method::Wiener] {
        let result = blocking::restore(&CPU, &grain, &shape("gaussian:2"), &options(method)).unwrap();
        assert!(
            result.report.fidelity == Fidelity::Rough && psnr(&result.image, &flat) > psnr(&grain, &flat),
            "{method}"
        );
    }
}

#[test]
fn an_edge_blurred_in_linear_light_restores_alike_as_srgb() {
    // Periodic borders make it one exact solve, with no iteration to magnify rounding.
    let truth = drawn(SIDE, SIDE, 3, |x, _, _| if x < SIDE / 2 { 0.05 } else { 0.8 });
    let linear = blocking::blur(&CPU, &truth, &shape("box:7"), Boundary::Periodic).unwrap();
    let display = |image: &Image| mapped(image, |v| 255.0 * (1.055 * v.max(0.004).powf(1.0 / 2.4) - 0.055));
    let mut options = options(Method::Wiener);
    (options.lambda, options.light, options.boundary) = (Some(1e-3), Light::Linear, Boundary::Periodic);
    let as_float = display(&restored(&linear, &shape("box:7"), &options));
    let photo = display(&linear).with_encoding(Encoding::PHOTO);
    let as_photo = restored(&photo, &shape("box:7"), &options);
    assert!(
        as_photo
            .samples()
            .iter()
            .zip(as_float.samples())
            .all(|(a, b)| (a.max(13.0) - b.max(13.0)).abs() < 0.5)
    );
    options.light = Light::Stored;
    assert!(
        psnr(&as_photo, &display(&truth))
            > psnr(&restored(&photo, &shape("box:7"), &options), &display(&truth)) + 3.0
    );
}

#[test]
fn tiles_agree_with_the_whole() {
    let (_, blurred) = framed(&photo(552, 112), &shake(), 0.004);
    for method in [Method::Unified, Method::RichardsonLucy, Method::Wiener] {
        let mut options = options(method);
        (options.noise, options.single_layer) = (Some(0.004), true);
        let mut whole = blocking::Restorer::new(&CPU, blurred.size(), &shake(), &options).unwrap();
        let budget = whole.cost().peak_memory * 19 / 20;
        options.memory = Some(budget);
        let mut tiled = blocking::Restorer::new(&CPU, blurred.size(), &shake(), &options).unwrap();
        assert!(tiled.cost().peak_memory <= budget);
        let [whole, tiled] =
            [&mut whole, &mut tiled].map(|restorer| restorer.run(&blurred, &shake()).unwrap());
        assert!(whole.report.tiles == 1 && tiled.report.tiles > 1);
        assert!(
            psnr(&whole.image, &tiled.image) > 50.0,
            "{method}: {:.0} dB",
            psnr(&whole.image, &tiled.image)
        );
    }
}
