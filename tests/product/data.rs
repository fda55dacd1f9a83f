//! Data as instruments give it: holes, pedestals, padding, smoothed noise, and real sizes.

use unsmear::{Boundary, Encoding, Fidelity, Image, Light, Method, blocking, srgb};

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
fn smoothed_noise_is_found_beside_strong_detail() {
    let bands = drawn(128, 128, 1, |x, y, _| if (x + y / 2) % 128 < 30 { 4000.0 } else { 600.0 });
    let blurred = |image: &Image, psf| blocking::blur(&CPU, image, &shape(psf), Boundary::Open).unwrap();
    let observed = blurred(&noisy(&blurred(&bands, "gaussian:1.3"), 0.0, 100.0), "gaussian:0.8");
    let result =
        blocking::restore(&CPU, &observed, &shape("gaussian:1.5"), &options(Method::Unified)).unwrap();
    let between = |image: &Image| image.crop(50, 10, 40, 40).unwrap();
    assert!(psnr(&between(&result.image), &between(&bands)) > psnr(&between(&observed), &between(&bands)));
}

#[test]
fn the_amount_runs_straight_from_the_input_to_the_result() {
    let (_, blurred) = shaken_photo();
    for method in Method::ALL {
        let [none, third, whole] = [0.0, 1.0 / 3.0, 1.0].map(|amount| {
            let mut options = options(method);
            options.amount = amount;
            restored(&blurred, &shake(), &options)
        });
        let mut ends = blurred.samples().iter().zip(whole.samples());
        let between =
            mapped(&blurred, |_| ends.next().map_or(0.0, |(start, end)| start + (end - start) / 3.0));
        assert!(none == blurred && psnr(&third, &between) > 120.0, "{method}");
    }
}

#[test]
fn independent_planes_are_restored_as_each_would_be_alone() {
    let (_, colour) = shaken_photo();
    let sample = |x: u32, y: u32, c: u32| {
        colour.samples()[((y * SIDE + x) * 3 + c) as usize] * [50.0, 1.0, 0.1][c as usize]
    };
    let mut cube = drawn(SIDE, SIDE, 3, sample);
    cube.encoding.independent = true;
    let result = restored(&cube, &shake(), &options(Method::Unified));
    let alone =
        restored(&drawn(SIDE, SIDE, 1, |x, y, _| sample(x, y, 2)), &shake(), &options(Method::Unified));
    assert!(result.samples()[2..].iter().step_by(3).eq(alone.samples()));
}

#[test]
fn unified_finds_whether_a_photos_light_or_its_values_were_blurred() {
    let scene = photo(288, 288);
    let psf = shape("disk:4");
    let blurred = |image: &Image| blocking::blur(&CPU, image, &psf, Boundary::Open).unwrap();
    let in_light = mapped(&blurred(&mapped(&scene, srgb::to_light)), srgb::to_stored);
    for (shot, right, wrong) in
        [(in_light, Light::Linear, Light::Stored), (blurred(&scene), Light::Stored, Light::Linear)]
    {
        let shot = mapped(&noisy(&shot, 0.0, 0.003), |v| (255.0 * v).round()).with_encoding(Encoding::PHOTO);
        let [found, forced] = [Light::Auto, wrong].map(|light| {
            let mut options = options(Method::Unified);
            options.light = light;
            blocking::restore(&CPU, &shot, &psf, &options).unwrap()
        });
        let score = |image: &Image| psnr(&mapped(image, |v| (v / 255.0).clamp(0.0, 1.0)), &scene);
        assert_eq!(found.report.light, right);
        assert!(score(&found.image) > score(&forced.image) + 0.5, "{right:?}");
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
    for method in Method::ALL {
        let mut options = options(method);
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
