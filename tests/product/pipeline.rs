//! Regions, masks, the confidence and the report, and settings that come from the data.

use std::ops::ControlFlow;

use unsmear::blocking::{self, Pipeline};
use unsmear::{Boundary, Encoding, Fidelity, Image, Method, Options, Problem, Psf, Region, Restored};

use crate::scenes::*;

fn go_on(_: f32) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

fn run(image: &Image, psf: &Psf, options: &Options) -> Restored {
    blocking::restore(&CPU, image, psf, options).unwrap()
}

fn channel(image: &Image, index: u32) -> Image {
    let size = image.size();
    drawn(size.width, size.height, 1, |x, y, _| {
        image.samples()[((y * size.width + x) * size.channels + index) as usize]
    })
}

/// The image with each channel multiplied by its gain.
fn tinted(image: &Image, gains: &[f32]) -> Image {
    let mut gains = gains.iter().cycle();
    mapped(image, |sample| sample * gains.next().unwrap())
}

/// A wide photo with a small hole, a column, and a corner that is no data.
pub fn holed_photo() -> Image {
    let (_, blurred) = framed(&photo(400, 128), &shake(), 0.004);
    let is_hole = |x: u32, y: u32| (x / 4, y / 4) == (50, 10) || x == 230 || x + y < 30;
    drawn(368, 96, 3, |x, y, c| {
        if is_hole(x, y) { f32::NAN } else { blurred.samples()[((y * 368 + x) * 3 + c) as usize] }
    })
}

/// Their PSNR where they are finite, which must be in the same places.
pub fn agreement(a: &Image, b: &Image) -> f64 {
    assert!(a.samples().iter().zip(b.samples()).all(|(a, b)| a.is_nan() == b.is_nan()));
    let [a, b] = [a, b].map(|image| mapped(image, |v| if v.is_nan() { 0.0 } else { v }));
    psnr(&a, &b)
}

#[test]
fn a_region_is_as_in_the_whole_with_holes_and_at_a_periodic_seam() {
    let periodic =
        noisy(&blocking::blur(&CPU, &photo(368, 96), &shake(), Boundary::Periodic).unwrap(), 0.0, 0.004);
    let psf = shake();
    for (image, boundary, left) in [(holed_photo(), Boundary::Open, 187), (periodic, Boundary::Periodic, 3)] {
        for method in Method::ALL {
            let mut options = options(method);
            options.boundary = boundary;
            let mut pipeline = Pipeline::new(&CPU, &options).unwrap();
            let problem = Problem::new(&image, &psf);
            let statistics = pipeline.analyse(problem).unwrap();
            let [whole, part] = [image.size().into(), Region { left, top: 21, width: 50, height: 40 }]
                .map(|region| pipeline.restore_region(problem, &statistics, region, go_on).unwrap().image);
            let agreement = agreement(&whole.crop(left, 21, 50, 40).unwrap(), &part);
            assert!(agreement > 50.0, "{method}, {boundary:?}: {agreement:.0} dB");
        }
    }
}

#[test]
fn the_confidence_comes_with_an_unchanged_result() {
    let image = holed_photo().crop(0, 0, SIDE, SIDE).unwrap();
    for method in Method::ALL {
        let mut options = options(method);
        let alone = run(&image, &shake(), &options);
        options.confidence = true;
        let both = run(&image, &shake(), &options);
        assert!(alone.confidence.is_none() && agreement(&alone.image, &both.image) > 100.0, "{method}");
        let map = both.confidence.unwrap().into_samples();
        for (trust, sample) in map.iter().zip(image.samples()) {
            assert!((0.0..=1.0).contains(trust) && (*trust == 0.0) == sample.is_nan(), "{method}: {trust}");
        }
        assert_eq!(map.iter().any(|trust| trust.fract() != 0.0), method.has_confidence(), "{method}");
    }
}

#[test]
fn the_report_tells_how_well_the_result_explains_the_image() {
    let (_, blurred) = shaken_photo();
    for method in Method::ALL {
        let mut options = options(method);
        options.noise = Some(0.004);
        let Restored { image, report, .. } = run(&blurred, &shake(), &options);
        let inside = |image: &Image| image.crop(8, 8, SIDE - 16, SIDE - 16).unwrap();
        let reblurred = blocking::blur(&CPU, &image, &shake(), Boundary::Open).unwrap();
        let residual = 10f64.powf(-psnr(&inside(&reblurred), &inside(&blurred)) / 20.0) as f32;
        assert!(
            (report.residual / residual - 1.0).abs() < 0.2,
            "{method}: {} for {residual}",
            report.residual
        );
        assert_eq!(report.misfit.is_none(), method.is_paper_network());
        assert!(
            report.misfit.is_none_or(|misfit| (misfit * 0.004 / report.residual - 1.0).abs() < 0.01),
            "{method}"
        );
    }
    let mut options = options(Method::RichardsonLucy);
    options.noise = Some(0.004);
    let [right, wrong] =
        [shake(), shape("disk:7")].map(|psf| run(&blurred, &psf, &options).report.misfit.unwrap());
    assert!(right < 1.3 && wrong > 2.0, "{right} with the right PSF, and {wrong} with a wrong one");
}

#[test]
fn a_dim_colour_beside_a_bright_one_loses_nothing() {
    let (truth, clean) = framed(&photo(SIDE + 32, SIDE + 32), &shake(), 0.0);
    let bright = [10.0, 1.0, 1.0];
    let options = options(Method::Unified);
    // The gain may come after the noise, or before it. One colour may also hold nothing but noise.
    let cases = [
        tinted(&noisy(&clean, 0.0, 0.01), &bright),
        noisy(&tinted(&clean, &bright), 0.0, 0.01),
        noisy(&tinted(&clean, &[10.0, 1.0, 0.0]), 0.0, 0.01),
    ];
    for (index, image) in cases.iter().enumerate() {
        let together = run(image, &shake(), &options);
        let alone = restored(&channel(image, 1), &shake(), &options);
        let loss =
            psnr(&alone, &channel(&truth, 1)) - psnr(&channel(&together.image, 1), &channel(&truth, 1));
        assert!(loss < 0.01, "case {index} loses {loss:.1} dB");
        assert_eq!(
            (together.report.balance.is_some(), together.report.channels.len()),
            (index == 0, 3 * index.min(1))
        );
    }
}

#[test]
fn planes_that_are_not_colours_have_their_own_settings() {
    let (_, colour) = shaken_photo();
    let pair = drawn(SIDE, SIDE, 2, |x, y, c| colour.samples()[((y * SIDE + x) * 3 + c) as usize]);
    let pair = tinted(&pair, &[100.0, 1.0]);
    let options = options(Method::Wiener);
    let together = run(&pair, &shake(), &options);
    let alone = run(&channel(&pair, 1), &shake(), &options);
    assert!(channel(&together.image, 1) == alone.image);
    assert!(together.report.to_string().ends_with(&format!("channel 1 {}", alone.report)));
}

#[test]
fn an_eight_bit_picture_restores_alike_in_any_container() {
    let photo =
        mapped(&shaken_photo().1, |v| (255.0 * v).round().clamp(0.0, 255.0)).with_encoding(Encoding::PHOTO);
    let options = options(Method::Unified);
    let expected = mapped(&restored(&photo, &shake(), &options), |v| v / 255.0);
    let mut sixteen_bits = Encoding::default();
    sixteen_bits.full_scale = Some(65535.0);
    sixteen_bits.rounded = true;
    for (white, encoding) in
        [(1.0, Encoding::default()), (255.0, Encoding::default()), (65535.0, sixteen_bits)]
    {
        let result = run(&mapped(&photo, |v| v * white / 255.0).with_encoding(encoding), &shake(), &options);
        let agreement = psnr(&mapped(&result.image, |v| v / white), &expected);
        assert!(agreement > 70.0, "with white at {white}: {agreement:.0} dB");
    }
    let (_, clean) = framed(&crate::scenes::photo(SIDE + 32, SIDE + 32), &shake(), 0.0);
    let counts = mapped(&noisy(&mapped(&clean, |v| 180.0 * v), 1.0, 0.0), |v| v.round().max(0.0));
    assert_eq!(run(&counts, &shake(), &options).report.fidelity, Fidelity::Exact);
}

#[test]
fn irestnet_gains_as_much_where_noise_passes_its_range() {
    let (truth, clean) = framed(&photo(SIDE + 32, SIDE + 32), &shake(), 0.0);
    let counts = mapped(&noisy(&mapped(&clean, |v| 20.0 * v), 1.0, 0.0), |v| v.round().max(0.0));
    let clipped = mapped(&counts, |v| (v / 20.0).min(1.0));
    let score = |image: &Image, unit: f32| {
        psnr(&mapped(&restored(image, &shake(), &options(Method::Irestnet)), |v| v / unit), &truth)
    };
    let loss = score(&clipped, 1.0) - score(&counts, 20.0);
    assert!(loss < 0.5, "{loss:.1} dB");
}
