//! What a file holds besides its samples goes back out with them.

use std::io::Cursor;

use image::{ExtendedColorType, ImageDecoder, ImageEncoder};
use tiff::encoder::{Rational, TiffEncoder, colortype};
use tiff::tags::Tag;
use unsmear::Method;
use unsmear::io::{Document, Format, OutputDepth, Picture};

use crate::files::fits;
use crate::scenes::*;

/// The file after each sample has been raised by one.
pub fn brightened(bytes: &[u8], format: Format) -> (Vec<u8>, Vec<String>) {
    let mut document = Document::decode(bytes).unwrap();
    for page in &mut document.pages {
        page.replace_scene(mapped(&page.scene(), |v| v + 1.0), "brightened").unwrap();
    }
    document.encode(format).unwrap()
}

fn png(pixels: &[u8], [width, height]: [u32; 2], colour: ExtendedColorType, exif: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = image::codecs::png::PngEncoder::new(&mut bytes);
    encoder.set_exif_metadata(exif.to_vec()).unwrap();
    encoder.set_icc_profile(vec![7; 200]).unwrap();
    encoder.write_image(pixels, width, height, colour).unwrap();
    bytes
}

#[test]
fn a_photo_is_restored_upright_and_stored_as_it_was() {
    for tag in 1..=8 {
        let exif =
            [&b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0"[..], &[tag, 0, 0, 0, 0, 0, 0, 0]].concat();
        let bytes =
            png(&[10, 255, 20, 128, 30, 1, 40, 2, 50, 3, 60, 4], [3, 2], ExtendedColorType::La8, &exif);
        let mut shown = image::load_from_memory(&bytes).unwrap();
        shown.apply_orientation(image::metadata::Orientation::from_exif(tag).unwrap());
        let upright = Vec::from_iter(shown.as_bytes().iter().step_by(2).map(|&v| f32::from(v)));
        assert_eq!(Document::decode(&bytes).unwrap().pages[0].image.samples(), upright, "orientation {tag}");

        let (written, notes) = brightened(&bytes, Format::Png);
        let mut decoder = image::codecs::png::PngDecoder::new(Cursor::new(written)).unwrap();
        assert_eq!(
            (decoder.icc_profile().unwrap(), decoder.exif_metadata().unwrap(), notes),
            (Some(vec![7; 200]), Some(exif), vec![])
        );
        assert_eq!(
            image::DynamicImage::from_decoder(decoder).unwrap().as_bytes(),
            [11, 255, 21, 128, 31, 1, 41, 2, 51, 3, 61, 4]
        );
        assert!(brightened(&bytes, Format::Npy).1[0].contains("EXIF; the ICC profile"));
    }
}

#[test]
fn colour_under_transparency_makes_no_fringe() {
    let opacity = |i: u32| {
        (((30.0 - ((i % SIDE) as f32 - 48.0).hypot((i / SIDE) as f32 - 48.0)) / 8.0).clamp(0.0, 1.0) * 255.0)
            as u8
    };
    let pixels = (0..SIDE * SIDE).flat_map(|i| {
        if opacity(i) > 0 { [200, 40, 100 + (i % SIDE / 8) as u8, opacity(i)] } else { [0, 255, 0, 0] }
    });
    let straight = png(&Vec::from_iter(pixels), [SIDE; 2], ExtendedColorType::Rgba8, b"II*\0\0\0\0\0");
    let (premultiplied, _) = Document::decode(&straight).unwrap().encode(Format::Exr).unwrap();
    for bytes in [straight, premultiplied] {
        let mut page = Document::decode(&bytes).unwrap().pages.remove(0);
        let top = page.image.encoding.full_scale.unwrap_or(1.0);
        let before = page
            .replace_scene(restored(&page.scene(), &shape("gaussian:2"), &options(Method::Unified)), "")
            .unwrap();
        let change =
            page.image.samples().iter().zip(before.samples()).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
        assert!(change < 0.03 * top, "a colour changed by {change} of {top}");
    }
}

#[test]
fn fits_cards_scaling_and_blanks_survive() {
    let cards = [
        "BITPIX  = 16",
        "NAXIS   = 2",
        "NAXIS1  = 2",
        "NAXIS2  = 2",
        "BSCALE  = 0.5",
        "BZERO   = 100",
        "BLANK   = -32768",
        "CTYPE1  = 'RA---TAN'           / it''s gnomonic",
        "CD1_1   = -1.2345678901234567D-04",
        "OBSERVER= 'O''Neil / \"x\"'",
        "HIERARCH ESO DET GAIN = 2.1",
        "COMMENT   spaced   out",
    ];
    let data = |values: [i16; 4]| Vec::from_iter(values.into_iter().flat_map(i16::to_be_bytes));
    let bytes = fits(&[&cards[..], &["CHECKSUM= 'stale'"]].concat(), &data([0, 10, i16::MIN, i16::MAX]));
    let read = Document::decode(&bytes).unwrap().pages.remove(0).image;
    assert!(read.samples()[..2] == [100.0, 105.0] && read.samples()[2].is_nan());

    let (widened, _) = brightened(&bytes, Format::Fits);
    assert_eq!(Picture::decode(&widened).unwrap().image.samples()[3], 16484.5);
    let mut document = Document::decode(&bytes).unwrap();
    document.set_output_depth(OutputDepth::Same);
    document.pages[0].replace_scene(mapped(&read, |v| v + 1.0), "brightened").unwrap();
    let (written, notes) = document.encode(Format::Fits).unwrap();
    assert!(
        written
            == fits(
                &[&cards[..], &["HISTORY brightened; 1 samples were clipped to what the file can hold"]]
                    .concat(),
                &data([2, 12, i16::MIN, i16::MAX])
            )
    );
    assert!(notes.len() == 1 && notes[0].starts_with("1 of 4 samples were clipped"), "{notes:?}");
    assert!(brightened(&bytes, Format::Tiff).1[0].contains("the FITS header"));
}

#[test]
fn a_tiff_stack_keeps_its_pages_and_tags() {
    let mut bytes = Vec::new();
    let mut encoder = TiffEncoder::new(Cursor::new(&mut bytes)).unwrap();
    for value in [-5, 700] {
        let mut page = encoder.new_image::<colortype::GrayI16>(2, 1).unwrap();
        page.x_resolution(Rational { n: 1000, d: 65 });
        page.encoder().write_tag(Tag::ImageDescription, "ImageJ=1.54\nimages=2\nunit=micron\n").unwrap();
        page.write_data(&[value, 0]).unwrap();
    }
    let mut decoder = tiff::decoder::Decoder::new(Cursor::new(brightened(&bytes, Format::Tiff).0)).unwrap();
    assert!(decoder.get_tag_ascii_string(Tag::ImageDescription).unwrap().ends_with("unit=micron\n"));
    assert_eq!(decoder.get_tag(Tag::XResolution).unwrap(), tiff::decoder::ifd::Value::Rational(1000, 65));
    decoder.next_image().unwrap();
    assert!(
        matches!(decoder.read_image().unwrap(), tiff::decoder::DecodingResult::I16(values) if values == [701, 1])
    );
}

#[test]
fn text_gamma_and_resolution_stay_in_a_png_or_jpeg() {
    use img_parts::jpeg::{Jpeg, JpegSegment, markers};
    use img_parts::png::{Png, PngChunk};

    let plain = png(&[10; 64], [8, 8], ExtendedColorType::L8, b"II*\0\0\0\0\0");
    let chunks = [
        (b"gAMA", &b"\0\x01\x86\xa0"[..]),
        (b"tEXt", b"Author\0me"),
        (b"pHYs", b"\0\0\x2e\x23\0\0\x2e\x23\x01"),
    ];
    let chunks = chunks.map(|(kind, contents)| PngChunk::new(*kind, contents.into()));
    let mut tagged = Png::from_bytes(plain.clone().into()).unwrap();
    tagged.chunks_mut().splice(1..1, chunks.clone());
    let tagged = tagged.encoder().bytes();
    let (written, notes) = brightened(&tagged, Format::Png);
    assert_eq!((&Png::from_bytes(written.into()).unwrap().chunks()[1..4], notes), (&chunks[..], vec![]));
    assert!(brightened(&tagged, Format::WebP).1[0].contains("gamma"));

    let segments = [
        (markers::APP0, &b"JFIF\0\x01\x02\x01\x01\x2c\x01\x2c\0\0"[..]),
        (markers::APP1, b"http://ns.adobe.com/xap/1.0/\0<x:xmpmeta/>"),
        (markers::COM, b"at dusk"),
    ];
    let segments = segments.map(|(marker, contents)| JpegSegment::new_with_contents(marker, contents.into()));
    let mut tagged = Jpeg::from_bytes(brightened(&plain, Format::Jpeg).0.into()).unwrap();
    tagged.segments_mut().splice(0..1, segments.clone());
    let (written, notes) = brightened(&tagged.encoder().bytes(), Format::Jpeg);
    let written = Jpeg::from_bytes(written.into()).unwrap();
    assert!(notes.is_empty() && written.segments()[0] == segments[0]);
    assert!(segments.iter().all(|segment| written.segments().contains(segment)));
}

fn jpeg(quality: u8, segments: &[(u8, &[u8])]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = jpeg_encoder::Encoder::new(&mut bytes, quality);
    encoder.set_sampling_factor(jpeg_encoder::SamplingFactor::R_4_2_0);
    segments
        .iter()
        .for_each(|(number, contents)| encoder.add_app_segment(*number, contents.to_vec()).unwrap());
    let levels = Vec::from_iter(photo(SIDE, SIDE).samples().iter().map(|v| (255.0 * v) as u8));
    encoder.encode(&levels, SIDE as u16, SIDE as u16, jpeg_encoder::ColorType::Rgb).unwrap();
    bytes
}

#[test]
fn a_jpeg_keeps_its_quality_and_says_nothing_of_a_few_clipped_samples() {
    use img_parts::jpeg::{Jpeg, markers};

    let coding = |file: &[u8]| {
        let jpeg = Jpeg::from_bytes(file.to_vec().into()).unwrap();
        Vec::from_iter(
            [markers::DQT, markers::SOF0].iter().flat_map(|&marker| jpeg.segments_by_marker(marker)).cloned(),
        )
    };
    for quality in [60, 98] {
        let file = jpeg(quality, &[]);
        let mut document = Document::decode(&file).unwrap();
        document.pages[0].image.samples_mut()[0] = 300.0;
        let (written, notes) = document.encode(Format::Jpeg).unwrap();
        assert!(coding(&written) == coding(&file) && notes.is_empty());
        assert!(written.len().abs_diff(file.len()) < file.len() / 10);
    }
}

#[test]
fn what_follows_a_jpegs_picture_is_kept_where_its_index_says() {
    let second = jpeg(50, &[]);
    // One field, which leads to an entry for each picture: its kind, length, offset and two more words.
    let index = |first_len: usize, offset: usize| {
        let words = [0, 26, 0, 0, first_len, 0, 0, 0, second.len(), offset, 0]
            .map(|word| (word as u32).to_be_bytes());
        [&b"MPF\0MM\0*\0\0\0\x08\0\x01\xb0\x02\0\x07\0\0\0\x20"[..], &words.as_flattened()[4..]].concat()
    };
    let find = |file: &[u8], part: &[u8]| file.windows(part.len()).position(|window| window == part);
    let index_of =
        |file: &[u8], first_len: usize| index(first_len, first_len - find(file, b"MPF\0").unwrap() - 4);
    let draft = jpeg(90, &[(2, &index(0, 0))]);
    let file = [jpeg(90, &[(2, &index_of(&draft, draft.len()))]), second.clone()].concat();

    let mut document = Document::decode(&file).unwrap();
    document.pages[0].image = mapped(&document.pages[0].image, |v| v / 2.0);
    let (written, notes) = document.encode(Format::Jpeg).unwrap();
    assert!(
        written.len() < file.len() && written.ends_with(&second) && notes[0].contains("copied unchanged")
    );
    assert!(find(&written, &index_of(&written, written.len() - second.len())).is_some());
    assert!(document.encode(Format::Png).unwrap().1[0].contains("gain map"));
}

#[test]
fn of_a_renderers_layers_only_the_picture_is_restored() {
    use exr::prelude::*;

    let names = ["A", "B", "G", "R"].map(|name| format!("View.Combined.{name}"));
    let others = ["View.AO.B", "View.AO.G", "View.AO.R", "View.Depth.Z"].map(String::from);
    let part = |name: &str, names: &[String]| {
        let channels =
            names.iter().map(|name| AnyChannel::new(name.as_str(), FlatSamples::F32(vec![1.0; 4])));
        Layer::new(
            (2, 2),
            LayerAttributes::named(name),
            Encoding::FAST_LOSSLESS,
            AnyChannels::sort(channels.collect()),
        )
    };
    let together = vec![part("all", &[&names[..], &others].concat())];
    let apart = vec![part("AO", &others[..3]), part("Combined", &names), part("Depth", &others[3..])];
    for parts in [together, apart] {
        let mut file = Vec::new();
        let image = Image::from_layers(ImageAttributes::with_size((2, 2)), parts);
        image.write().to_buffered(Cursor::new(&mut file)).unwrap();
        let (written, notes) = brightened(&file, Format::Exr);
        let reader =
            read().no_deep_data().largest_resolution_level().all_channels().all_layers().all_attributes();
        let parts = reader.from_buffered(Cursor::new(written)).unwrap().layer_data;
        let channels = Vec::from_iter(parts.iter().flat_map(|part| &part.channel_data.list));
        let changed = channels.iter().filter(|channel| channel.sample_data.values_as_f32().any(|v| v != 1.0));
        assert_eq!(Vec::from_iter(changed.map(|channel| channel.name.to_string())), names[1..]);
        assert_eq!((channels.len(), notes), (8, vec!["copied unchanged: View.AO".to_owned()]));
    }
}
