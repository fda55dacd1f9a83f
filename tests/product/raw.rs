//! Cameras' RAW files, and colour mosaics in FITS.

use tiff::encoder::{Rational, SRational, TiffEncoder, colortype};
use tiff::tags::Tag;
use unsmear::io::{Document, Format};
use unsmear::{Boundary, Image, blocking};

use crate::files::fits;
use crate::folder::Folder;
use crate::scenes::*;

const BLACK: f32 = 512.0;
const WHITE: f32 = 15_000.0;
/// What the camera records of white.
const NEUTRAL: [f32; 3] = [0.5, 1.0, 0.625];

/// In the camera's colours, which are sRGB's but for their gains.
fn scene() -> Image {
    let photo = photo(128, 96);
    drawn(128, 96, 3, |x, y, c| {
        NEUTRAL[c as usize] * photo.samples()[((y * 128 + x) * 3 + c) as usize].powf(2.2)
    })
}

fn mosaic(image: &Image, pattern: [u32; 4]) -> Vec<u16> {
    let sample = |x: u32, y: u32, _| {
        image.samples()[((y * 128 + x) * 3 + pattern[(y % 2 * 2 + x % 2) as usize]) as usize]
    };
    drawn(128, 96, 1, sample)
        .samples()
        .iter()
        .map(|share| (BLACK + share * (WHITE - BLACK)).round() as u16)
        .collect()
}

fn dng(image: &Image, orientation: u16, is_calibrated: bool) -> Vec<u8> {
    let from_xyz = [3.2406, -1.5372, -0.4986, -0.9689, 1.8758, 0.0415, 0.0557, -0.204, 1.057];
    let matrix = (0..9).map(|i| SRational { n: (1e4 * from_xyz[i] * NEUTRAL[i / 3]) as i32, d: 10_000 });
    let mut file = std::io::Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::new(&mut file).unwrap();
    let mut page = encoder.new_image::<colortype::Gray16>(128, 96).unwrap();
    let tags = page.encoder();
    tags.write_tag(Tag::PhotometricInterpretation, 32803u16).unwrap();
    tags.write_tag(Tag::Orientation, orientation).unwrap();
    tags.write_tag(Tag::Make, "Test").unwrap();
    tags.write_tag(Tag::Model, "Camera").unwrap();
    tags.write_tag(Tag::Copyright, "All rights waived").unwrap();
    tags.write_tag(Tag::Unknown(33421), &[2u16, 2][..]).unwrap();
    tags.write_tag(Tag::Unknown(33422), &[1u8, 0, 2, 1][..]).unwrap();
    tags.write_tag(Tag::Unknown(50706), &[1u8, 4, 0, 0][..]).unwrap();
    tags.write_tag(Tag::Unknown(50714), BLACK as u16).unwrap();
    tags.write_tag(Tag::Unknown(50717), WHITE as u16).unwrap();
    tags.write_tag(Tag::Unknown(50728), &NEUTRAL.map(|gain| Rational { n: (8.0 * gain) as u32, d: 8 })[..])
        .unwrap();
    if is_calibrated {
        tags.write_tag(Tag::Unknown(50721), &Vec::from_iter(matrix)[..]).unwrap();
        tags.write_tag(Tag::Unknown(50778), 21u16).unwrap();
    }
    page.write_data(&mosaic(image, [1, 0, 2, 1])).unwrap();
    file.into_inner()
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
    std::fs::write(folder.path("cut.dng"), &whole[..whole.len() / 2]).unwrap();
    std::fs::write(folder.path("unknown.dng"), dng(&scene(), 1, false)).unwrap();
    std::fs::write(folder.path("other.nef"), "no camera wrote this").unwrap();
    for (line, cause) in [
        ("cut.dng -o out.dng", "cut short"),
        ("unknown.dng -o out.dng", "are not known"),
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
