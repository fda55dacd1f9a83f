//! FITS as observatories write it.

use unsmear::io::{Document, Format, Picture};

use crate::files::fits;
use crate::metadata::brightened;
use crate::scenes::*;

const IMAGE: [&str; 4] = ["BITPIX  = 8", "NAXIS   = 2", "NAXIS1  = 4", "NAXIS2  = 4"];

fn primary(cards: &[&str], data: &[u8]) -> Vec<u8> {
    fits(&[&IMAGE, cards].concat(), data)
}

fn extension(name: &str) -> Vec<u8> {
    let mut unit = primary(&["PCOUNT  = 0", "GCOUNT  = 1", &format!("EXTNAME = '{name}'")], &[7; 16]);
    unit[..30].copy_from_slice(format!("{:<30}", "XTENSION= 'IMAGE   '").as_bytes());
    unit
}

fn file_of(names: &[&str]) -> Vec<u8> {
    let empty = fits(&["BITPIX  = 8", "NAXIS   = 0", "EXTEND  = T"], &[]);
    std::iter::once(empty).chain(names.iter().map(|name| extension(name))).flatten().collect()
}

fn holds(file: &[u8], part: &[u8]) -> bool {
    file.windows(part.len()).any(|window| window == part)
}

#[test]
fn only_the_science_images_are_restored() {
    for (names, restored) in [
        (&["IMAGE", "variance", "FLAGS"][..], &["IMAGE"][..]),
        (&["D2IMARR", "sci", "ERR", "SCI", "WCSDVARR"], &["sci", "SCI"]),
        (&["CCD1", "CCD2", "CCD1_WEIGHT"], &["CCD1", "CCD2"]),
    ] {
        let (written, notes) = brightened(&file_of(names), Format::Fits);
        assert_eq!(written.len(), file_of(names).len());
        for name in names {
            let is_copied = !restored.contains(name);
            assert_eq!(
                (holds(&written, &extension(name)), notes[0].contains(name)),
                (is_copied, is_copied || *name == "CCD1"),
                "{name}"
            );
        }
    }
}

#[test]
fn a_card_in_latin_1_is_kept() {
    let mut file = primary(&["COMMENT cooled to -20 ?C", "OBSERVER= 'Ren?e'"], &[1; 16]);
    file.iter_mut().filter(|byte| **byte == b'?').for_each(|byte| *byte = 0xb0);
    assert!(holds(&brightened(&file, Format::Fits).0, b"-20 \xb0C"));
}

#[test]
fn a_crop_keeps_its_place_on_the_sky() {
    let cards = ["CRPIX1  = 2.5 / pixel", "CRPIX2  = 3", "CRPIX1A = 1.0", "LTV2    = 0.0", "CRVAL1  = 150.0"];
    let mut document =
        Document::decode(&[primary(&cards, &Vec::from_iter(0..16)), extension("VAR")].concat()).unwrap();
    document.pages[0].crop(1, 2, 3, 1).unwrap();
    let (written, notes) = document.encode(Format::Fits).unwrap();
    let header = String::from_utf8_lossy(&written).replace(' ', "");
    assert!(
        header.contains("NAXIS1=3NAXIS2=1CRPIX1=1.5/pixelCRPIX2=1CRPIX1A=0.0LTV2=-2.0CRVAL1=150.0"),
        "{header}"
    );
    assert_eq!(Picture::decode(&written).unwrap().image.samples(), [9.0, 10.0, 11.0]);
    assert!(!header.contains("VAR") && notes[0].contains("other images of the whole frame"));
}

#[test]
fn an_oversampled_psf_is_binned_once() {
    let spot = Vec::from_iter((0..81).map(|i| [1, 2, 1][i / 27] * [1, 2, 1][i % 9 / 3]));
    let source = |cards: &[&str]| {
        Picture::decode(&fits(
            &[&["BITPIX  = 8", "NAXIS   = 2", "NAXIS1  = 9", "NAXIS2  = 9"], cards].concat(),
            &spot,
        ))
        .unwrap()
    };
    let on_sky = ["CTYPE1  = 'RA---TAN'", "CD1_2   = -1.0E-4", "CD2_1   = 1.0E-4"];
    let page = Picture::decode(&primary(&on_sky, &[0; 16])).unwrap();
    for cards in [&["OVERSAMP= 3"][..], &["PIXELSCL= 0.12"], &["OVERSAMP= 3", "PIXELSCL= 0.12"]] {
        let (psf, _) = source(cards).psf_for(&page, false).unwrap();
        let errors =
            psf.taps().iter().zip([1, 2, 1, 2, 4, 2, 1, 2, 1]).map(|(tap, part)| tap - part as f32 / 16.0);
        assert!(psf.side() == 3 && errors.map(f32::abs).sum::<f32>() < 1e-5, "{cards:?}");
    }
    assert_fails(source(&["PIXELSCL= 1.0E-6"]).psf_for(&page, false), "pixel sizes");
}
