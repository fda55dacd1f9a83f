//! A camera, simulated: what its sensor and its files hold of some light.

use tiff::encoder::{Rational, SRational, TiffEncoder, colortype};
use tiff::tags::Tag;
use unsmear::Image;

pub const BLACK: f32 = 512.0;
pub const WHITE: f32 = 15_000.0;
/// What the camera records of white.
pub const NEUTRAL: [f32; 3] = [0.5, 1.0, 0.625];

/// `pattern` has the colours of the first 2x2 samples, row by row.
pub fn mosaic(image: &Image, pattern: [usize; 4]) -> Vec<u16> {
    let mut levels = Vec::new();
    for (y, row) in image.rows().enumerate() {
        for (x, pixel) in row.chunks(3).enumerate() {
            let share = pixel[pattern[y % 2 * 2 + x % 2]];
            levels.push((BLACK + share * (WHITE - BLACK)).round() as u16);
        }
    }
    levels
}

pub fn dng(image: &Image, orientation: u16, is_calibrated: bool) -> Vec<u8> {
    let from_xyz = [3.2406, -1.5372, -0.4986, -0.9689, 1.8758, 0.0415, 0.0557, -0.204, 1.057];
    let matrix = (0..9).map(|i| SRational { n: (1e4 * from_xyz[i] * NEUTRAL[i / 3]) as i32, d: 10_000 });
    let mut file = std::io::Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::new(&mut file).unwrap();
    let mut page = encoder.new_image::<colortype::Gray16>(image.size().width, image.size().height).unwrap();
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
