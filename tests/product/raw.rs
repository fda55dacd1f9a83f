//! Cameras' RAW files, and colour mosaics in FITS.

use unsmear::io::{Document, Format};
use unsmear::{Boundary, Image, blocking};

use crate::camera::{BLACK, NEUTRAL, WHITE, dng, mosaic};
use crate::files::fits;
use crate::folder::Folder;
use crate::scenes::*;

/// In the camera's colours, which are sRGB's but for their gains.
fn scene() -> Image {
    let photo = photo(128, 96);
    drawn(128, 96, 3, |x, y, c| {
        NEUTRAL[c as usize] * photo.samples()[((y * 128 + x) * 3 + c) as usize].powf(2.2)
    })
}

fn shares(folder: &Folder, name: &str) -> Image {
    mapped(&folder.read(name), |value| value / 257.0)
}

/// White-balanced and under sRGB's curve.
fn as_read(light: &Image) -> Image {
    let mut neutral = NEUTRAL.into_iter().cycle();
    mapped(light, |level| match level / neutral.next().unwrap() {
        level @ ..0.003_130_8 => 12.92 * level,
        level => 1.055 * level.powf(1.0 / 2.4) - 0.055,
    })
}

#[test]
fn a_raw_file_is_restored_in_its_own_colours_and_stays_a_dng() {
    let (folder, truth) = (Folder::new(), scene());
    let blurred = blocking::blur(&CPU, &truth, &shape("gaussian:1.3"), Boundary::Open).unwrap();
    std::fs::write(folder.path("in.DNG"), dng(&blurred, 1, true)).unwrap();
    assert!(psnr(&shares(&folder, "in.DNG"), &as_read(&blurred)) > 40.0);

    folder.run("restore in.DNG --psf gaussian:1.3 -o out.dng");
    let gain =
        psnr(&shares(&folder, "out.dng"), &as_read(&truth)) - psnr(&as_read(&blurred), &as_read(&truth));
    assert!(gain > 2.0, "{gain}");
    let text = String::from_utf8_lossy(&folder.bytes("out.dng")).into_owned();
    assert!(text.contains("All rights waived") && text.contains("restored by unified"));

    folder.run("restore in.DNG --psf gaussian:1.3 -o direct.png");
    folder.run("blur out.dng --psf box:1 -o later.png");
    assert!(psnr(&shares(&folder, "direct.png"), &shares(&folder, "later.png")) > 55.0);
}

#[test]
fn it_is_developed_upright_with_the_cameras_white_balance() {
    let folder = Folder::new();
    let grey = drawn(128, 96, 3, |x, _, c| NEUTRAL[c as usize] * if x < 64 { 0.05 } else { 0.4 });
    std::fs::write(folder.path("in.dng"), dng(&grey, 6, true)).unwrap();
    for name in ["out.jpg", "out.tif", "out.exr"] {
        folder.run(&format!("blur in.dng --psf box:1 -o {name}"));
        let image = folder.read(name);
        assert_eq!((image.size().width, image.size().height), (96, 128), "{name}");
        let [top, bottom] = [20, 100].map(|y| image.crop(40, y, 1, 1).unwrap().into_samples());
        assert!(bottom[1] > 1.5 * top[1], "{name}");
        assert!(bottom.iter().all(|colour| (colour / bottom[1] - 1.0).abs() < 0.02), "{name}: {bottom:?}");
    }
}

#[test]
fn colours_above_white_reach_the_dng() {
    let folder = Folder::new();
    let lamp = drawn(128, 96, 3, |_, _, c| [0.9, 0.6, 0.3][c as usize]);
    std::fs::write(folder.path("in.dng"), dng(&lamp, 1, true)).unwrap();
    folder.run("blur in.dng --psf box:1 -o out.dng");
    assert!(psnr(&shares(&folder, "out.dng"), &as_read(&lamp)) > 60.0);
}

#[test]
fn what_cannot_be_read_or_written_is_named() {
    let folder = Folder::new();
    let whole = dng(&scene(), 1, true);
    std::fs::write(folder.path("whole.dng"), &whole).unwrap();
    std::fs::write(folder.path("cut.dng"), &whole[..whole.len() / 2]).unwrap();
    std::fs::write(folder.path("unknown.dng"), dng(&scene(), 1, false)).unwrap();
    std::fs::write(folder.path("other.nef"), "no camera wrote this").unwrap();
    for (line, cause) in [
        ("cut.dng -o out.dng", "cut short"),
        ("unknown.dng -o out.dng", "are not known"),
        ("whole.dng --axes TZYX -o out.dng", "only an NPY array can have the axes"),
        ("other.nef -o out.dng", "darktable-cli"),
        ("sharp.png -o out.dng", "only a camera's RAW file"),
    ] {
        folder.assert_refuses(&mut folder.command(&format!("restore --psf disk:2 {line}")), 1, cause);
    }
}

#[test]
fn a_mosaic_in_fits_becomes_rgb_in_its_own_units() {
    let truth = blocking::blur(&CPU, &scene(), &shape("gaussian:1"), Boundary::Open).unwrap();
    let data = Vec::from_iter(mosaic(&truth, [1, 0, 2, 1]).into_iter().flat_map(u16::to_be_bytes));
    let file = |cards: &[&str]| {
        fits(&[&["BITPIX  = 16", "NAXIS   = 2", "NAXIS1  = 128", "NAXIS2  = 96"], cards].concat(), &data)
    };
    for cards in [
        &["BAYERPAT= 'GRBG'"][..],
        &["BAYERPAT= 'rggb    '", "XBAYROFF= 1"],
        &["BAYERPAT= 'BGGR'", "ROWORDER= 'BOTTOM-UP'"],
    ] {
        let (bytes, _) = Document::decode(&file(cards)).unwrap().encode(Format::Fits).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("BAYERPAT"));
        let image = Document::decode(&bytes).unwrap().pages.remove(0).image;
        assert!(!image.encoding.independent);
        assert!(psnr(&mapped(&image, |level| (level - BLACK) / (WHITE - BLACK)), &truth) > 42.0, "{cards:?}");
    }
    assert_fails(Document::decode(&file(&["BAYERPAT= 'CYGM'"])), "demosaic it first");
}
