//! Reading and writing files.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use unsmear::io::{Depth, Document, Format, Picture};

use crate::scenes::*;

const FORMATS: [Format; 9] = [
    Format::Png,
    Format::Jpeg,
    Format::Tiff,
    Format::WebP,
    Format::Exr,
    Format::Hdr,
    Format::Fits,
    Format::Npy,
    Format::GzipFits,
];

pub fn npy(descr: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let header =
        format!("{:<117}\n", format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}, }}"));
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), data].concat()
}

pub fn fits(cards: &[&str], data: &[u8]) -> Vec<u8> {
    let cards = [&["SIMPLE  =                    T"], cards, &["END"]].concat();
    let mut bytes =
        format!("{:<2880}", String::from_iter(cards.iter().map(|card| format!("{card:<80}")))).into_bytes();
    bytes.extend(data);
    bytes.resize(bytes.len().next_multiple_of(2880), 0);
    bytes
}

#[test]
fn lossless_formats_give_back_what_they_were_given() {
    let mut random = ChaCha8Rng::seed_from_u64(3);
    let all = [Depth::U8, Depth::U16, Depth::U32, Depth::I16, Depth::I32, Depth::I64, Depth::F32, Depth::F64];
    let more = [Depth::I8, Depth::U64, Depth::F16];
    let formats = [
        (Format::Npy, &[&all[..], &more].concat()[..]),
        (Format::Tiff, &[&all[..], &more].concat()),
        (Format::Fits, &all),
        (Format::Png, &all[..2]),
        (Format::Exr, &[Depth::F16, Depth::F32]),
    ];
    for (format, depth) in
        formats.into_iter().flat_map(|(format, depths)| depths.iter().map(move |&depth| (format, depth)))
    {
        for channels in [1, 3] {
            let image = drawn(random.random_range(1..20), random.random_range(1..20), channels, |_, _, _| {
                f32::from(random.random::<u8>() / 2)
            });
            let (bytes, notes) = Document::from(Picture::new(image.clone(), depth)).encode(format).unwrap();
            let read = Picture::decode(&bytes).unwrap();
            assert_eq!(
                (read.depth, read.image.size(), read.image.samples(), notes.len()),
                (depth, image.size(), image.samples(), 0)
            );
        }
    }
}

#[test]
fn a_file_cut_anywhere_is_refused_or_whole() {
    let picture = Picture::new(mapped(&photo(24, 24), |v| (255.0 * v).round()), Depth::U8);
    for format in FORMATS {
        let (bytes, _) = Document::from(picture.clone()).encode(format).unwrap();
        let whole = Picture::decode(&bytes).unwrap().image;
        for len in 0..bytes.len() {
            assert!(
                Picture::decode(&bytes[..len]).map_or(true, |cut| cut.image == whole),
                "{format:?} cut at {len}"
            );
        }
    }
}

#[test]
fn npy_is_read_in_either_order_and_refused_when_it_is_no_image() {
    let big_endian = Vec::from_iter([1i16, 4, 2, 5, 3, -6].into_iter().flat_map(i16::to_be_bytes));
    let read = Picture::decode(&npy(">i2", true, "(2, 3)", &big_endian)).unwrap();
    assert_eq!(read.image.samples(), [1.0, 2.0, 3.0, 4.0, 5.0, -6.0]);
    assert_fails(Picture::decode(&npy("<f4", false, "(4,)", &[0; 16])), "[H, W]");
    assert_fails(Picture::decode(&npy("<f4", false, "(0, 0)", &[])), "empty");
    assert_fails(Picture::decode(&npy("<c8", false, "(1, 1)", &[0; 8])), "not real numbers");
    assert_fails(Picture::decode(&npy("|u1", false, "(3, 20, 20)", &[0; 1200])), "channels last");
    assert_fails(Picture::decode(&npy("<f4", false, "(900000, 900000)", &[])), "over the limit");
}

#[test]
fn an_array_with_named_axes_is_a_stack_and_goes_back_in_its_shape() {
    let counting = Vec::from_iter(0..24);
    let read =
        |file: &[u8], axes: &str| Document::decode_with_axes("a.npy".as_ref(), file, Some(&axes.parse()?));
    let file = npy("|u1", false, "(2, 3, 4)", &counting);
    for (axes, pages, last) in
        [("CYX", 2, [12.0, 13.0]), ("yxz", 4, [3.0, 7.0]), ("XTY", 3, [8.0, 20.0]), ("YSX", 1, [0.0, 4.0])]
    {
        let document = read(&file, axes).unwrap();
        assert_eq!(
            (document.pages.len(), &document.pages[pages - 1].image.samples()[..2]),
            (pages, &last[..])
        );
        let (written, _) = document.encode(Format::Npy).unwrap();
        assert!(
            written.ends_with(&counting) && String::from_utf8_lossy(&written).contains("(2, 3, 4"),
            "{axes}"
        );
    }
    assert_fails(read(&file, "YX"), "a letter for each");
    assert_fails(read(&file, "YYX"), "once each");
    let spectra = Picture::decode(&npy("|u1", false, "(8, 8, 100)", &[0; 6400])).unwrap();
    assert_eq!(spectra.image.size().channels, 100);
    assert_fails(Picture::decode(&npy("|u1", false, "(30, 20, 20)", &[0; 12000])), "name its axes");
}

#[test]
fn values_that_f32_cannot_hold_are_refused() {
    for value in [1e200f64, 1e-200] {
        let data = [value, 0.0].map(f64::to_be_bytes).concat();
        assert_fails(Picture::decode(&npy(">f8", false, "(1, 2)", &data)), "scale them");
        let cards = ["BITPIX  = -64", "NAXIS   = 2", "NAXIS1  = 2", "NAXIS2  = 1"];
        assert_fails(Picture::decode(&fits(&cards, &data)), "scale them");
    }
    let wings = Picture::decode(&npy(">f8", false, "(1, 2)", &[1e-200, 1.0].map(f64::to_be_bytes).concat()));
    assert_eq!(wings.unwrap().image.samples(), [0.0, 1.0]);
}

#[test]
fn a_results_name_keeps_a_known_ending_or_gets_one() {
    for (input, expected) in [
        ("in/a.b.JFIF", "a.b-sharp.JFIF"),
        ("a.ome.tif", "a-sharp.ome.tif"),
        ("a.fits.gz", "a-sharp.fits.gz"),
        ("download.17", "download.17-sharp.jpg"),
    ] {
        assert_eq!(Format::Jpeg.name_after(input.as_ref(), "-sharp").to_str(), Some(expected));
    }
}

#[test]
fn rescaling_and_clipping_are_told() {
    let picture = Picture::new(drawn(3, 1, 1, |x, _, _| [0.0, 0.5, 1.2][x as usize]), Depth::F32);
    let (bytes, notes) = Document::from(picture.clone()).encode(Format::Png).unwrap();
    assert_eq!(Picture::decode(&bytes).unwrap().image.samples(), [0.0, 32768.0, 65535.0]);
    assert!(
        notes[0].contains("multiplied by 65535") && notes[1].starts_with("1 of 3 samples were clipped"),
        "{notes:?}"
    );
    let counts = Picture::new(drawn(2, 1, 1, |x, _, _| 5000.0 * x as f32), Depth::F32);
    assert_eq!(
        Picture::decode(&Document::from(counts.clone()).encode(Format::Png).unwrap().0)
            .unwrap()
            .image
            .samples(),
        [0.0, 5000.0]
    );
}

#[test]
fn damaged_files_never_panic() {
    let mut random = ChaCha8Rng::seed_from_u64(5);
    let document = Document::from(Picture::new(mapped(&photo(12, 12), |v| (255.0 * v).round()), Depth::U8));
    for format in FORMATS {
        let (bytes, _) = document.encode(format).unwrap();
        let refusals = (0..150).filter(|_| {
            let mut damaged = bytes.clone();
            damaged[random.random_range(0..bytes.len().min(640))] ^= 1 << random.random_range(0..8);
            Document::decode(&damaged).is_err()
        });
        assert!(refusals.count() > 0, "{format}");
    }
}

#[test]
fn files_that_need_converting_say_how() {
    assert_fails(Document::decode(b"\0\0\0\x18ftypheic"), "heif-convert");
    let two_pages = Document { pages: vec![Picture::new(photo(4, 4), Depth::F32); 2] };
    assert_fails(two_pages.encode(Format::Png), "cannot hold 2 pages");
}

#[test]
fn absurd_sizes_are_refused_before_anything_is_allocated() {
    let document = Document::from(Picture::new(drawn(0x0123, 0x0111, 1, |_, _, _| 0.0), Depth::U8));
    let enlarged = |format, pairs: &[(&[u8], &[u8])]| {
        let (mut bytes, _) = document.encode(format).unwrap();
        for &(old, new) in pairs {
            let at = bytes.windows(old.len()).position(|window| window == old).unwrap();
            bytes[at..][..new.len()].copy_from_slice(new);
        }
        Document::decode(&bytes)
    };
    assert_fails(enlarged(Format::Jpeg, &[(&[1, 0x11, 1, 0x23], &[0xff; 4])]), "over the limit");
    assert_fails(enlarged(Format::Hdr, &[(b"-Y 273 +X 291\n", b"-Y 999999 +X 999999\n")]), "over the limit");
    let huge = ["BITPIX  = 8", "NAXIS   = 2", "NAXIS1  = 900000", "NAXIS2  = 900000"];
    assert_fails(Document::decode(&fits(&huge, &[])), "cut short");
}
