//! Each method with no setting touched, on ordinary and on awkward images.

use unsmear::{Boundary, Encoding, Fidelity, Image, Method, NoiseSource, Psf, White, blocking};

use crate::scenes::*;

#[test]
fn every_method_sharpens_a_frame_up_to_its_borders() {
    let (truth, blurred) = shaken_photo();
    let top = |image: &Image| image.crop(0, 0, SIDE, 8).unwrap();
    let left = |image: &Image| image.crop(0, 0, 8, SIDE).unwrap();
    for method in Method::ALL {
        let result = restored(&blurred, &shake(), &options(method));
        let [whole, top, left] = [Image::clone, top, left].map(|part| psnr(&part(&result), &part(&truth)));
        assert!(whole > psnr(&blurred, &truth) + 6.0, "{method}: {whole:.1} dB");
        assert!(
            top.min(left) > whole - 6.0,
            "{method}: {whole:.1} dB, but {top:.1} at the top and {left:.1} on the left"
        );
    }
}

#[test]
fn results_follow_the_units_and_repeat_exactly() {
    let (_, blurred) = shaken_photo();
    for method in [Method::Unified, Method::RichardsonLucy, Method::Wiener] {
        let result = restored(&blurred, &shake(), &options(method));
        assert!(result == restored(&blurred, &shake(), &options(method)), "{method}");
        for unit in [1e-9, 5000.0] {
            let scaled = restored(&mapped(&blurred, |v| v * unit), &shake(), &options(method));
            let agreement = psnr(&mapped(&scaled, |v| v / unit), &result);
            assert!(agreement > 50.0, "{method} in units of {unit}: {agreement:.0} dB");
        }
    }
}

#[test]
fn black_flat_and_negative_images_come_to_no_harm() {
    let flat = |level: f32| drawn(SIDE, SIDE, 3, |_, _, _| level);
    for method in Method::ALL {
        let run = |image: &Image| restored(image, &shake(), &options(method));
        for image in [flat(0.0), flat(0.5), flat(255.0).with_encoding(Encoding::PHOTO)] {
            assert!(run(&image) == image, "{method}");
        }
        let mut night = flat(0.0).with_encoding(Encoding::PHOTO);
        night.samples_mut()[0] = 1.0;
        assert!(
            run(&night).samples()[3 * (SIDE * SIDE / 2) as usize..].iter().all(|v| v.abs() < 1.0),
            "{method} on near black"
        );
        let sky = noisy(&flat(0.0), 0.0, 0.01);
        assert!(psnr(&run(&sky), &flat(0.0)) > psnr(&sky, &flat(0.0)) - 1.0, "{method} on noise about zero");
    }
}

#[test]
fn tiny_and_odd_sizes_come_back_as_they_went_in() {
    for method in Method::ALL {
        let (pixel, pair) = (drawn(1, 1, 1, |_, _, _| 0.6), drawn(2, 1, 1, |x, _, _| 0.5 + 0.1 * x as f32));
        assert!(restored(&pixel, &shake(), &options(method)) == pixel, "{method}");
        let result = restored(&pair, &Psf::from_taps(1, 1, &[1.0]).unwrap(), &options(method));
        assert_eq!(result.size(), pair.size());
        assert!(psnr(&result, &pair) > 20.0, "{method} made {:?}", result.samples());
    }
    for (width, height, channels) in [(1, 64, 1), (17, 19, 2), (23, 21, 5)] {
        let ramp = drawn(width, height, channels, |x, y, c| (x + y + 9 * c) as f32 / 100.0);
        assert!(
            psnr(&restored(&ramp, &shape("box:3"), &options(Method::Wiener)), &ramp) > 40.0,
            "{}",
            ramp.size()
        );
    }
}

#[test]
fn grey_is_restored_as_three_equal_channels() {
    let (_, colour) = shaken_photo();
    let spread = |image: &Image, channels: u32| {
        let step = image.size().channels;
        drawn(SIDE, SIDE, channels, |x, y, _| image.samples()[((y * SIDE + x) * step) as usize])
    };
    let mut options = options(Method::Unified);
    options.noise = Some(0.004);
    let tripled = restored(&spread(&colour, 3), &shake(), &options);
    let mean = drawn(SIDE, SIDE, 1, |x, y, _| {
        tripled.samples()[(3 * (y * SIDE + x)) as usize..][..3].iter().sum::<f32>() / 3.0
    });
    assert!(psnr(&restored(&spread(&colour, 1), &shake(), &options), &mean) > 90.0);
}

#[test]
fn a_periodic_image_of_prime_size_is_restored_across_its_seam() {
    let truth = photo(61, 53);
    let blurred = noisy(&blocking::blur(&CPU, &truth, &shake(), Boundary::Periodic).unwrap(), 0.0, 0.002);
    let mut options = options(Method::Wiener);
    options.boundary = Boundary::Periodic;
    assert!(psnr(&restored(&blurred, &shake(), &options), &truth) > psnr(&blurred, &truth) + 9.0);
}

#[test]
fn richardson_lucy_keeps_the_flux_of_each_channel() {
    let spot = drawn(SIDE + 32, SIDE + 32, 3, |x, y, c| {
        20.0 + if x / 4 == 15 && y / 4 == 16 { 4000.0 * (1 + 2 * c) as f32 } else { 0.0 }
    });
    let (_, blurred) = framed(&spot, &shake(), 2.0);
    let result = restored(&blurred, &shake(), &options(Method::RichardsonLucy));
    for channel in 0..3 {
        let flux = |image: &Image| {
            image.samples().iter().skip(channel).step_by(3).map(|&v| f64::from(v) - 20.0).sum::<f64>()
        };
        assert!(
            (flux(&result) / flux(&blurred) - 1.0).abs() < 0.01,
            "{} became {}",
            flux(&blurred),
            flux(&result)
        );
    }
}

#[test]
fn tv_leaves_a_residual_the_size_of_the_noise() {
    let (_, blurred) = framed(&photo(SIDE + 32, SIDE + 32), &shake(), 0.02);
    let result = restored(&blurred, &shake(), &options(Method::Tv));
    let inside = |image: &Image| image.crop(8, 8, SIDE - 16, SIDE - 16).unwrap();
    let reblurred = blocking::blur(&CPU, &result, &shake(), Boundary::Open).unwrap();
    let residual = 10f64.powf(-psnr(&inside(&reblurred), &inside(&blurred)) / 20.0);
    assert!((residual / 0.02 - 1.0).abs() < 0.1, "{residual}");
}

#[test]
fn more_strength_is_crisper() {
    let (_, blurred) = shaken_photo();
    let roughness = |image: &Image| {
        -psnr(&image.crop(0, 0, SIDE - 1, SIDE).unwrap(), &image.crop(1, 0, SIDE - 1, SIDE).unwrap())
    };
    for method in Method::ALL {
        let [gentle, crisp] = [0.3, 2.0].map(|strength| {
            let mut options = options(method);
            options.strength = strength;
            roughness(&restored(&blurred, &shake(), &options))
        });
        assert!(crisp > gentle, "{method}");
    }
}

#[test]
fn noise_is_measured_in_the_images_units() {
    let (_, clean) = framed(&photo(288, 288), &shake(), 0.0);
    let mean = clean.samples().iter().sum::<f32>() / clean.samples().len() as f32;
    for (shot, read) in [(0.0, 0.02), (0.0, 0.002), (0.01, 0.0), (5e-4, 0.01)] {
        let image = mapped(&noisy(&clean, shot, read), |v| 1000.0 * v);
        let report = blocking::restore(&CPU, &image, &shake(), &options(Method::Wiener)).unwrap().report;
        assert_eq!(report.noise_source, Some(NoiseSource::Estimated));
        for level in [mean / 2.0, 2.0 * mean] {
            let found = (report.gain.map_or(0.0, |gain| 1000.0 * level / gain)
                + report.noise.unwrap().powi(2))
            .sqrt()
                / 1000.0;
            let actual = (shot * level + read * read).sqrt();
            assert!(
                (found / actual - 1.0).abs() < 0.1,
                "{found} for {actual} at {level}, with shot {shot} and read {read}"
            );
        }
    }
}

#[test]
fn clipping_and_roughness_are_found_and_can_be_overridden() {
    let (_, linear) = shaken_photo();
    let report = |image: &Image, white, fidelity| {
        let mut options = options(Method::Wiener);
        (options.white, options.fidelity) = (white, fidelity);
        blocking::restore(&CPU, image, &shake(), &options).unwrap().report
    };
    let found = |image: &Image| {
        let report = report(image, White::Auto, Fidelity::Auto);
        (report.white, report.fidelity)
    };
    let mut sixteen_bits = Encoding::default();
    (sixteen_bits.full_scale, sixteen_bits.rounded) = (Some(65535.0), true);
    let photo = mapped(&linear, |v| (255.0 * v).round()).with_encoding(Encoding::PHOTO);
    assert_eq!(found(&linear), (None, Fidelity::Exact));
    assert_eq!(
        found(&mapped(&linear, |v| (6000.0 * v).round().min(4095.0)).with_encoding(sixteen_bits)),
        (Some(4095.0), Fidelity::Exact)
    );
    assert_eq!(found(&photo), (Some(255.0), Fidelity::Rough));
    let overridden = report(&photo, White::None, Fidelity::Exact);
    assert_eq!((overridden.white, overridden.fidelity), (None, Fidelity::Exact));

    let steps = drawn(SIDE, SIDE, 3, |x, _, _| (100 + x / 24) as f32).with_encoding(Encoding::PHOTO);
    assert!(report(&steps, White::Auto, Fidelity::Exact).noise.unwrap() >= 0.288, "rounding is noise too");
}
