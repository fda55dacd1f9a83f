//! Reading and writing files.

use image::{ExtendedColorType, ImageEncoder};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use unsmear::io::{Depth, Document, Format, Picture};

use crate::scenes::*;

pub fn npy(descr: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let header =
        format!("{:<117}\n", format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}, }}"));
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), data].concat()
}

#[test]
fn lossless_formats_give_back_what_they_were_given() {
    let mut random = ChaCha8Rng::seed_from_u64(3);
    let npy_depths =
        [Depth::U8, Depth::U16, Depth::I16, Depth::I32, Depth::U64, Depth::F16, Depth::F32, Depth::F64];
    for (format, depth) in npy_depths
        .map(|depth| (Format::Npy, depth))
        .into_iter()
        .chain([(Format::Png, Depth::U8), (Format::Png, Depth::U16)])
    {
        for channels in [1, 3] {
            let image = drawn(random.random_range(1..20), random.random_range(1..20), channels, |_, _, _| {
                f32::from(random.random::<u8>())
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
    for format in [Format::Png, Format::Jpeg, Format::Npy] {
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
        Picture::decode(&Document::from(counts.clone()).encode(Format::Png).unwrap().0).unwrap().image.samples(),
        [0.0, 5000.0]
    );
}

#[test]
fn a_photo_is_turned_upright_and_keeps_its_alpha_and_profile() {
    let turned_right = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";
    let (mut bytes, profile) = (Vec::new(), vec![7; 200]);
    let mut encoder = image::codecs::png::PngEncoder::new(&mut bytes);
    encoder.set_exif_metadata(turned_right.to_vec()).unwrap();
    encoder.set_icc_profile(profile.clone()).unwrap();
    encoder.write_image(&[10, 255, 20, 128], 2, 1, ExtendedColorType::La8).unwrap();

    let picture = Picture::decode(&bytes).unwrap();
    assert_eq!((picture.image.size().height, picture.image.samples()), (2, &[10.0, 20.0][..]));
    let (written, _) = Document::from(picture.clone()).encode(Format::Png).unwrap();
    assert!(Picture::decode(&written).unwrap().image == picture.image, "it must not be turned twice");
    let mut decoder = image::codecs::png::PngDecoder::new(std::io::Cursor::new(written)).unwrap();
    assert_eq!(image::ImageDecoder::icc_profile(&mut decoder).unwrap(), Some(profile));
    assert_eq!(image::DynamicImage::from_decoder(decoder).unwrap().as_bytes(), [10, 255, 20, 128]);
}
