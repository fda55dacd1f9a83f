//! TIFF as microscopes, ImageJ and GDAL write it. The files are put together byte by byte, so that no
//! test relies on the crate that the product uses.

use std::io::Cursor;

use tiff::decoder::Decoder;
use tiff::tags::Tag;
use unsmear::io::{Depth, Document, Format, OutputDepth, Picture, decode_taps};

use crate::metadata::brightened;
use crate::scenes::*;

enum Value<'a> {
    Text(&'a str),
    Bytes(&'a [u8]),
    Shorts(&'a [u16]),
    Longs(&'a [u32]),
    Ratio(u32),
}

use Value::*;

const PHOTOMETRIC: u16 = 262;
const DESCRIPTION: u16 = 270;
const PALETTE: u16 = 320;
const FLOAT: (u16, Value<'_>) = (339, Shorts(&[3]));

/// A big-endian file with one directory, and one strip that may be followed by more data.
fn tiff([width, height, bits]: [u16; 3], more: &[(u16, Value<'_>)], data: &[u8]) -> Vec<u8> {
    let strip = [(u32::from(width) * u32::from(bits)).div_ceil(8) * u32::from(height)];
    let [width, height, bits] = [[width], [height], [bits]];
    let usual = [
        (256, Shorts(&width)),
        (257, Shorts(&height)),
        (258, Shorts(&bits)),
        (PHOTOMETRIC, Shorts(&[1])),
        (273, Longs(&[8])),
        (279, Longs(&strip)),
    ];
    let fields =
        std::collections::BTreeMap::from_iter(usual.iter().chain(more).map(|(tag, value)| (*tag, value)));
    let mut file = [b"MM\0*\0\0\0\0", data].concat();
    let mut directory = (fields.len() as u16).to_be_bytes().to_vec();
    for (tag, value) in fields {
        let (kind, count, mut bytes): (u16, _, Vec<u8>) = match *value {
            Text(text) => (2, text.len() + 1, [text.as_bytes(), &[0]].concat()),
            Bytes(bytes) => (1, bytes.len(), bytes.to_vec()),
            Shorts(values) => (3, values.len(), shorts(values)),
            Longs(values) => (4, values.len(), values.iter().flat_map(|value| value.to_be_bytes()).collect()),
            Ratio(value) => (5, 1, [value.to_be_bytes(), 1u32.to_be_bytes()].concat()),
        };
        if bytes.len() > 4 {
            let place = file.len() as u32;
            file.extend(std::mem::replace(&mut bytes, place.to_be_bytes().to_vec()));
        }
        bytes.resize(4, 0);
        directory.extend([&shorts(&[tag, kind])[..], &(count as u32).to_be_bytes(), &bytes].concat());
    }
    let place = file.len() as u32;
    file[4..8].copy_from_slice(&place.to_be_bytes());
    [file, directory, vec![0; 4]].concat()
}

fn shorts(values: &[u16]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_be_bytes()).collect()
}

fn floats(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_be_bytes()).collect()
}

fn first_directory(file: &[u8]) -> Decoder<Cursor<&[u8]>> {
    Decoder::new(Cursor::new(file)).unwrap()
}

/// The bytes from the first strip on, which is all that ImageJ goes by.
fn data(file: &[u8], len: usize) -> &[u8] {
    &file[first_directory(file).get_tag_u32_vec(Tag::StripOffsets).unwrap()[0] as usize..][..len]
}

fn samples(file: &[u8]) -> Vec<f32> {
    Picture::decode(file).unwrap().image.into_samples()
}

#[test]
fn planes_behind_one_directory_are_all_read_and_go_out_back_to_back() {
    let stack = |data| tiff([3, 1, 8], &[(DESCRIPTION, Text("ImageJ=1.54\nimages=3\nframes=3\n"))], data);
    let (written, notes) = brightened(&stack(&[1, 2, 3, 4, 5, 6, 7, 8, 9]), Format::Tiff);
    assert_eq!((data(&written, 9), notes), (&[2, 3, 4, 5, 6, 7, 8, 9, 10][..], vec![]));
    assert_eq!(Document::decode(&written).unwrap().pages.len(), 3);
    let endless = tiff([3, 1, 8], &[(DESCRIPTION, Text("ImageJ=1.54\nimages=3000\n"))], &[0; 9]);
    assert_fails(Document::decode(&endless), "lacks its planes from number");
}

#[test]
fn imagejs_metadata_follows_the_files_byte_order() {
    let block = |word: fn(u32) -> [u8; 4], letter: fn(u16) -> [u8; 2], range: fn(f64) -> [u8; 8]| {
        let names = [b"IJIJ", b"labl", b"rang", b"luts"].map(|name| u32::from_be_bytes(*name));
        let header = [names[0], names[1], 1, names[2], 1, names[3], 1].map(word);
        [header.as_flattened(), &letter(b'a'.into()), [0.0, 99.5].map(range).as_flattened(), &[1, 2, 3]]
            .concat()
    };
    let big = block(u32::to_be_bytes, u16::to_be_bytes, f64::to_be_bytes);
    let file = tiff([1, 1, 8], &[(50838, Longs(&[28, 2, 16, 3])), (50839, Bytes(&big))], &[0]);
    let (written, _) = brightened(&file, Format::Tiff);
    let native = block(u32::to_ne_bytes, u16::to_ne_bytes, f64::to_ne_bytes);
    assert!(written.windows(native.len()).any(|window| window == native));
}

#[test]
fn an_ome_description_tells_of_the_new_file_alone() {
    let xml = |files: &str, root: &str, pixels: &str| {
        format!(
            r#"<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"{root}><Image Name="5 µm"><Pixels {pixels} PhysicalSizeX="0.1"><TiffData>{files}</TiffData></Pixels></Image></OME>"#
        )
    };
    let own = r#"<UUID FileName="blurred.ome.tif">urn:uuid:a-1</UUID>"#;
    let file = |files: &str| {
        let text = xml(files, r#" UUID="urn:uuid:a-1""#, r#"Type="uint8" SizeX="2" SizeY="1""#);
        tiff([2, 1, 8], &[(DESCRIPTION, Text(&text))], &[9, 255])
    };
    let (written, _) = brightened(&file(own), Format::Tiff);
    let expected = xml("", "", r#"Type="float" SizeX="2" SizeY="1""#);
    assert!(String::from_utf8_lossy(&written).contains(&expected));

    let (written, notes) = brightened(&file(&(own.to_owned() + &own.replace("a-1", "b-2"))), Format::Tiff);
    assert!(!String::from_utf8_lossy(&written).contains("blurred.ome.tif"));
    assert!(notes.iter().any(|note| note.contains("the OME description")), "{notes:?}");
}

#[test]
fn measurements_that_outgrow_their_type_become_floats_unless_a_depth_is_given() {
    let mut document = Document::decode(&tiff([2, 1, 16], &[], &shorts(&[10, 60000]))).unwrap();
    document.pages.push(document.pages[0].clone());
    document.pages[1].image.samples_mut()[1] = 90000.0;
    let mut written = |depth, format| {
        document.set_output_depth(depth);
        let (bytes, notes) = document.encode(format).unwrap();
        let pages = Document::decode(&bytes).unwrap().pages;
        assert_eq!(pages[0].depth, pages[1].depth);
        (pages[1].depth, pages[1].image.samples()[1], notes.concat())
    };
    for format in [Format::Tiff, Format::Fits, Format::GzipFits] {
        let (depth, peak, notes) = written(OutputDepth::Auto, format);
        assert!((depth, peak) == (Depth::F32, 90000.0) && notes.contains("written as float"), "{format}");
        let (depth, peak, notes) = written(OutputDepth::Same, format);
        assert!((depth, peak) == (Depth::U16, 65535.0) && notes.contains("1 of 4 samples were clipped"));
        assert_eq!(written(OutputDepth::Eight, format).0, Depth::U8);
        assert_eq!(written(OutputDepth::Float, format).1, 90000.0);
    }
    document.pages.truncate(1);
    assert_fails(document.encode(Format::Png), "no samples of that depth");
}

#[test]
fn channels_on_planes_of_their_own_stay_so() {
    let fields = [
        (PHOTOMETRIC, Shorts(&[2])),
        (277, Shorts(&[3])),
        (284, Shorts(&[2])),
        (273, Longs(&[8, 10, 12])),
        (279, Longs(&[2; 3])),
    ];
    let (written, _) = brightened(&tiff([2, 1, 8], &fields, &[1, 2, 3, 4, 5, 6]), Format::Tiff);
    assert_eq!(data(&written, 6), [2, 3, 4, 5, 6, 7]);
    assert_eq!(samples(&written), [2.0, 4.0, 6.0, 3.0, 5.0, 7.0]);
}

#[test]
fn missing_samples_are_unseen_and_go_back_as_they_were() {
    let no_data = || (42113, Text("-9999"));
    let float = tiff([2, 1, 32], &[FLOAT, no_data()], &floats(&[-9999.0, 5.0]));
    assert!(samples(&float)[0].is_nan());
    assert_eq!(data(&brightened(&float, Format::Tiff).0, 8), bytemuck::cast_slice::<_, u8>(&[-9999f32, 6.0]));
    let whole = tiff([2, 1, 16], &[(339, Shorts(&[2])), no_data()], &shorts(&[-9999i16 as u16, 5]));
    assert_eq!(data(&brightened(&whole, Format::Tiff).0, 4), bytemuck::cast_slice::<_, u8>(&[-9999i16, 6]));
    assert!(samples(&brightened(&whole, Format::Npy).0)[0].is_nan());
}

#[test]
fn floats_whose_zero_is_white_keep_their_units() {
    let file = tiff([2, 1, 32], &[FLOAT, (PHOTOMETRIC, Shorts(&[0]))], &floats(&[1e-9, 500.0]));
    assert_eq!(samples(&file), [1e-9, 500.0]);
    let (written, _) = brightened(&file, Format::Tiff);
    assert_eq!(data(&written, 8), bytemuck::cast_slice::<_, u8>(&[1f32, 501.0]));
    assert_eq!(first_directory(&written).get_tag_u32(Tag::PhotometricInterpretation).unwrap(), 0);
}

#[test]
fn packed_samples_and_palettes_open() {
    let packed = tiff([3, 2, 12], &[], &[0x12, 0x34, 0x56, 0xff, 0xf0, 0x00, 0x10, 0x02, 0x00, 0x30]);
    assert_eq!(samples(&packed), [0x123, 0x456, 0xfff, 1, 2, 3].map(|value| value as f32));

    let colours = [9, 0, 0, 200, 0, 0, 0, 100, 7, 0, 0, 50].map(|level| level << 8);
    let indexed =
        tiff([2, 1, 2], &[(PHOTOMETRIC, Shorts(&[3])), (PALETTE, Shorts(&colours))], &[0b1100_0000]);
    assert_eq!(samples(&indexed), [200.0, 100.0, 50.0, 9.0, 0.0, 7.0]);

    // A ramp of green only tints the levels.
    let green = Vec::from_iter((0..768).map(|index| if index / 256 == 1 { index % 256 * 257 } else { 0 }));
    let tinted = tiff([2, 1, 8], &[(PHOTOMETRIC, Shorts(&[3])), (PALETTE, Shorts(&green))], &[3, 200]);
    let (written, _) = brightened(&tinted, Format::Tiff);
    assert_eq!(data(&written, 2), [4, 201]);
    assert_eq!(first_directory(&written).get_tag_u16_vec(Tag::ColorMap).unwrap(), green);
}

#[test]
fn each_channel_of_a_stack_gets_its_own_psf() {
    let stack = |pages: u32, data: &[u8]| {
        let text = format!("ImageJ=1.54\nimages={pages}\nchannels=2\n");
        tiff([3, 1, 8], &[(DESCRIPTION, Text(&text))], data)
    };
    let source = decode_taps("psf.tif".as_ref(), &stack(2, &[1, 2, 1, 1, 6, 1])).unwrap();
    let pages = Document::decode(&stack(4, &[0; 12])).unwrap().pages;
    let middles = pages.iter().map(|page| source.psf_for(page, false).unwrap().0.taps()[1]);
    assert_eq!(Vec::from_iter(middles), [0.5, 0.75, 0.5, 0.75]);
    assert_fails(decode_taps("psf.tif".as_ref(), &stack(4, &[1; 12])), "not channels");
}

#[test]
fn a_psf_is_brought_to_the_images_pixels() {
    let file = |sigma: f32, per_micron: u32, unit: &str| {
        let spot = drawn(41, 41, 1, |x, y, _| {
            (-((x as f32 - 20.0).hypot(y as f32 - 20.0) / sigma).powi(2) / 2.0).exp()
        });
        let text = format!("ImageJ=1.54\nunit={unit}\n");
        let fields = [FLOAT, (DESCRIPTION, Text(&text)), (282, Ratio(per_micron)), (283, Ratio(per_micron))];
        Picture::decode(&tiff([41, 41, 32], &fields, &floats(spot.samples()))).unwrap()
    };
    let page = file(3.0, 10, "micron");
    for (source, notes) in [
        (file(6.0, 20, "um"), 1),
        (file(4.5, 15, "um"), 1),
        (file(2.4, 8, "um"), 1),
        (file(3.0, 72, "inch"), 0),
    ] {
        let (psf, told) = source.psf_for(&page, false).unwrap();
        let offset = |index: usize| (index as u32 % psf.width()) as f32 - (psf.width() / 2) as f32;
        let moment =
            |power| psf.taps().iter().enumerate().map(|(i, tap)| tap * offset(i).powi(power)).sum::<f32>();
        assert!(moment(1).abs() < 1e-4 && (moment(2).sqrt() - 3.0).abs() < 0.1, "{}", moment(2).sqrt());
        assert_eq!(told.len(), notes);
    }
}
