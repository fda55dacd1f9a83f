//! PSF shapes, and blurring with them.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use unsmear::io::read_taps;
use unsmear::{Boundary, Image, Method, Psf, PsfShape, blocking};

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
            let agreement = psnr(&blocking::blur(&CPU, &image, &psf, boundary).unwrap(), &expected);
            assert!(
                agreement > 120.0,
                "{} with {psf_width}x{psf_height}, {boundary:?}: {agreement:.0} dB",
                image.size()
            );
        }
    }
}

/// A Gaussian of deviation 1.5 on a 31x31 picture.
fn spot(x: u32, y: u32, [centre_x, centre_y]: [f32; 2]) -> f32 {
    1000.0 * (-((x as f32 - centre_x).powi(2) + (y as f32 - centre_y).powi(2)) / 4.5).exp()
}

#[test]
fn a_measured_psf_is_repaired_and_says_so() {
    let difference = |psf: &Psf| {
        (0..49)
            .map(|i| {
                (tap(psf, i % 7 - 3, i / 7 - 3) - tap(&shape("gaussian:1.5"), i % 7 - 3, i / 7 - 3)).abs()
            })
            .sum::<f32>()
    };
    let cases: [(Image, &[&str]); 6] = [
        (drawn(31, 31, 3, |x, y, c| (1 + c) as f32 * spot(x, y, [15.0; 2])), &[]),
        (drawn(2000, 900, 1, |x, y, _| spot(x, y, [1000.0, 450.0])), &[]),
        (drawn(31, 31, 1, |x, y, _| 100.0 + spot(x, y, [15.0; 2])), &["background of 100"]),
        (noisy(&drawn(31, 31, 1, |x, y, _| 100.0 + spot(x, y, [15.0; 2])), 0.0, 2.0), &["background of"]),
        (drawn(31, 31, 1, |x, y, _| spot(x, y, [18.0, 13.0])), &["3.0 px across and -2.0 px"]),
        (drawn(32, 32, 1, |x, y, _| spot((x + 16) % 32, (y + 16) % 32, [16.0; 2])), &["corner"]),
    ];
    for (image, expected) in cases {
        let (psf, notes) = Psf::from_measured(&image).unwrap();
        assert!(
            difference(&psf) < 0.02 && psf.side() <= 31 && psf.channels() == 1,
            "{expected:?}: {}",
            difference(&psf)
        );
        assert!(
            notes.len() == expected.len()
                && notes.iter().zip(expected).all(|(note, part)| note.contains(part)),
            "{notes:?}"
        );
    }
}

#[test]
fn sound_psfs_are_left_as_they_are() {
    let mut psfs =
        Vec::from(["box:9", "disk:4", "moffat:3,1.5", "airy:2", "motion:12,70", "gaussian:0.5"].map(shape));
    let kernels = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/assets/kernels")).unwrap();
    psfs.extend(
        kernels.flatten().map(|entry| Psf::from_image(&read_taps(&entry.path()).unwrap().image).unwrap()),
    );
    for psf in psfs {
        let image = drawn(psf.width(), psf.height(), 1, |x, y, _| psf.taps()[(y * psf.width() + x) as usize]);
        let (same, notes) = Psf::from_measured(&image).unwrap();
        let [columns, rows] = [same.width(), same.height()].map(|len| len as i32 / 2);
        let mut offsets = (-rows..=rows).flat_map(|up| (-columns..=columns).map(move |right| (right, up)));
        assert!(
            offsets.all(|(right, up)| (tap(&same, right, up) - tap(&psf, right, up)).abs() < 1e-6),
            "{notes:?}"
        );
    }
}

#[test]
fn each_channel_can_have_its_own_psf() {
    let taps = drawn(9, 9, 3, |x, y, c| f32::from([y == 4, x == 4, x == y][c as usize]));
    let (psf, _) = Psf::from_measured(&taps).unwrap();
    let (truth, blurred) = framed(&photo(SIDE + 32, SIDE + 32), &psf, 0.002);
    let [own, mean] = [psf.clone(), Psf::from_image(&taps).unwrap()]
        .map(|psf| psnr(&restored(&blurred, &psf, &options(Method::Wiener)), &truth));
    assert!(
        own > psnr(&blurred, &truth) + 5.0 && own > mean + 5.0,
        "{own:.1} dB, and {mean:.1} with their mean"
    );
    assert_fails(
        blocking::blur(&CPU, &drawn(9, 9, 1, |_, _, _| 0.0), &psf, Boundary::Open),
        "3 different channels",
    );
}

#[test]
fn tables_are_read_as_people_save_them() {
    let folder = tempfile::tempdir().unwrap();
    let read = |text: &str| {
        std::fs::write(folder.path().join("psf.CSV"), text).unwrap();
        read_taps(&folder.path().join("psf.CSV")).map(|picture| picture.image)
    };
    let expected = drawn(2, 2, 1, |x, y, _| [0.5, 1.0, 0.0, 0.002][(2 * y + x) as usize]);
    for text in [
        "0.5,1\n0,2e-3",
        "# taps\n 0.5   1\n 0 0.002\n\n",
        "\u{feff}0,5;1;\r\n0;0,002;\r\n;;",
        "\"0.5\"\t\"1\"\r0\t0,002",
        "0.5, 1\n0, .002",
        "\"0,5\",1\n0,\"0,002\"",
    ] {
        assert_eq!(read(text).unwrap(), expected, "{text:?}");
    }
    assert_fails(read("x,y\n1,2"), "\"x\" in row 1");
    assert_fails(read("1,2,3\n1,2"), "row 2 has 2 numbers");
    assert_fails(read("1,2\n,2"), "row 2");
    assert_fails(read("#DIV/0!,2\n1,2"), "row 1");
    assert_fails(read("0,1,2\n1,2,1\n2,4,2"), "numbers the columns");
    assert_fails(read("1,1,2,1\n2,2,4,2\n3,1,2,1"), "numbers the rows");
    assert_fails(read("0,0,.1\n1,0,.2\n0,1,.2\n1,1,.4"), "list of x, y and value");
    assert_fails(read("987;1,234\n5;987"), "thousands");
    assert_fails(read("0,500,0,250\n0,002,0,125"), "within numbers");
    let dark_spot = read("9,9,9\n9,1,9\n9,9,9").unwrap();
    assert_fails(Psf::from_measured(&dark_spot), "invert it");
}
