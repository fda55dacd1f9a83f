//! PSF shapes, and blurring with them.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use unsmear::{Boundary, Psf, PsfShape, blocking};

use crate::scenes::*;

/// The tap this far right of the origin and above it.
fn tap(psf: &Psf, right: i32, up: i32) -> f32 {
    let (x, y) = (psf.width() as i32 / 2 + right, psf.height() as i32 / 2 - up);
    psf.taps()[(y * psf.width() as i32 + x) as usize]
}

#[test]
fn shapes_have_the_sizes_that_they_name() {
    let relative = |spec, right, up| tap(&shape(spec), right, up) / tap(&shape(spec), 0, 0);
    assert!((relative("gaussian:2", 2, 0) - (-0.5f32).exp()).abs() < 1e-6);
    assert!((relative("moffat:6,3", 0, 3) - 0.5).abs() < 1e-6);
    assert!(relative("airy:4", 4, 0) < 1e-9 && relative("airy:4", 5, 0) > 0.01);
    assert!((1.0 / tap(&shape("disk:5"), 0, 0) - 25.0 * std::f32::consts::PI).abs() < 0.1);
    assert_eq!(shape("box:3").taps(), [1.0 / 9.0; 9]);
    assert_eq!(
        [relative("box:2", 1, 0), relative("motion:5,0", 2, 0), relative("motion:5,0", 3, 0)],
        [0.5, 1.0, 0.0]
    );
    assert!(relative("motion:9,45", 2, 2) > 0.9 && relative("motion:9,45", 2, -2) == 0.0);
    assert_eq!(shape(" Motion: 9, -90 "), shape("motion:9,90"));
}

#[test]
fn unusable_psfs_are_refused() {
    let parse = |spec: &str| spec.parse().and_then(PsfShape::to_psf);
    assert_fails(parse("gauss:2"), "gaussian:SIGMA");
    assert_fails(parse("gaussian:1,5"), "point for decimals");
    for spec in ["gaussian:0", "disk:-1", "box:nan"] {
        assert_fails(parse(spec), "at least 0.01");
    }
    assert_fails(parse("gaussian:1e9"), "over the limit");
    assert_fails(Psf::from_taps(0, 0, &[]), "empty");
    assert_fails(Psf::from_taps(2, 1, &[0.0, 0.0]), "all zeros");
    assert_fails(Psf::from_taps(2, 1, &[1.0, -2.0]), "subtract less");
    assert_fails(Psf::from_taps(2, 1, &[1.0, f32::NAN]), "NaN");
}

/// Prime sizes, even PSFs and PSFs larger than the image, with both kinds of border.
#[test]
fn blur_is_convolution_about_the_origin_at_any_size() {
    let mut random = ChaCha8Rng::seed_from_u64(7);
    for ([width, height], [psf_width, psf_height]) in
        [([1, 1], [3, 3]), ([17, 19], [4, 4]), ([16, 8], [2, 5]), ([5, 3], [12, 9]), ([9001, 2], [6, 1])]
    {
        let image = drawn(width, height, 1, |_, _, _| random.random());
        let psf = Psf::from_image(&drawn(psf_width, psf_height, 1, |_, _, _| random.random())).unwrap();
        for boundary in [Boundary::Open, Boundary::Periodic] {
            let inside = |at: i64, len: u32| {
                if boundary == Boundary::Open {
                    at.clamp(0, i64::from(len) - 1)
                } else {
                    at.rem_euclid(len.into())
                }
            };
            let expected = drawn(width, height, 1, |x, y, _| {
                let term = |(i, tap): (u32, &f32)| {
                    let x = inside(i64::from(x + psf_width / 2) - i64::from(i % psf_width), width);
                    let y = inside(i64::from(y + psf_height / 2) - i64::from(i / psf_width), height);
                    tap * image.samples()[(y * i64::from(width) + x) as usize]
                };
                (0..).zip(psf.taps()).map(term).sum()
            });
            let agreement = psnr(&blocking::blur(&GPU, &image, &psf, boundary).unwrap(), &expected);
            assert!(
                agreement > 120.0,
                "{} with {psf_width}x{psf_height}, {boundary:?}: {agreement:.0} dB",
                image.size()
            );
        }
    }
}
