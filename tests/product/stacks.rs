//! Z-stacks in files, through the command.

use tiff::encoder::{TiffEncoder, colortype};
use tiff::tags::Tag;
use unsmear::io::{Document, Stack};
use unsmear::{Extent, Options, VolumeProblem};

use crate::folder::Folder;
use crate::scenes::*;
use crate::volumes::*;

const SMALL: Extent = Extent { width: 24, height: 20, depth: 10 };
const PAGE: usize = 24 * 20;

/// Pages of 16 bits. The first has the description, and then another, as from tifffile.
fn write(folder: &Folder, name: &str, extent: Extent, samples: &[f32], description: &str) {
    let mut file = std::io::Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::new(&mut file).unwrap();
    for (index, page) in samples.chunks((extent.width * extent.height) as usize).enumerate() {
        let mut image = encoder.new_image::<colortype::Gray16>(extent.width, extent.height).unwrap();
        if index == 0 && !description.is_empty() {
            image.encoder().write_tag(Tag::ImageDescription, description).unwrap();
            image.encoder().write_tag(Tag::Make, r#"{"shape": []}"#).unwrap();
        }
        image.write_data(&Vec::from_iter(page.iter().map(|sample| sample.round() as u16))).unwrap();
    }
    let mut bytes = file.into_inner();
    let [make, second] =
        [Tag::Make, Tag::ImageDescription].map(|tag| [tag.to_u16(), 2].map(u16::to_ne_bytes).concat());
    if let Some(at) = bytes.windows(4).position(|entry| entry == make).filter(|_| !description.is_empty()) {
        bytes[at..at + 4].copy_from_slice(&second);
    }
    std::fs::write(folder.path(name), bytes).unwrap();
}

fn samples(folder: &Folder, name: &str) -> Vec<f32> {
    Document::read(&folder.path(name))
        .unwrap()
        .pages
        .into_iter()
        .flat_map(|page| page.image.into_samples())
        .collect()
}

fn ome(order: &str, times: u32, voxel: &str) -> String {
    format!(
        r#"<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"><Instrument ID="I">
        <Objective ID="O:0" LensNA="0.4"/><Objective ID="O:1" LensNA="1.4" Immersion="Oil"/></Instrument>
        <Image ID="0"><ObjectiveSettings ID="O:1"/>
        <Pixels DimensionOrder="{order}" Type="uint16" SizeX="24" SizeY="20" SizeZ="10" SizeC="2" SizeT="{times}" {voxel}>
        <Channel ID="0" AcquisitionMode="WideField" EmissionWavelength="450"/>
        <Channel ID="1" AcquisitionMode="LaserScanningConfocalMicroscopy" EmissionWavelength="0.67" EmissionWavelengthUnit="um"/>
        </Pixels></Image></OME>"#
    )
}

const VOXEL: &str = r#"PhysicalSizeX="0.07" PhysicalSizeY="0.07" PhysicalSizeZ="200" PhysicalSizeZUnit="nm""#;

#[test]
fn a_hyperstack_is_restored_by_the_optics_that_it_states() {
    let folder = Folder::new();
    let psfs = ["widefield:1.4,450", "confocal:1.4,670"]
        .map(|spec| optics(spec, [70.0, 200.0]).to_psf(SMALL).unwrap());
    let [[wide_truth, wide], [confocal_truth, confocal]] = psfs.each_ref().map(|psf| specimen(SMALL, psf));
    // Bleaching dims the even glow too.
    let faded = |stack: &[f32]| Vec::from_iter(stack.iter().map(|sample| sample / 2.0));
    let volumes = [[faded(&wide), faded(&confocal)], [wide, confocal]];
    let page = |at: usize| &volumes[at / 20][at % 2][at / 2 % 10 * PAGE..][..PAGE];
    write(&folder, "in.ome.tif", SMALL, &Vec::from_iter((0..40).map(page)).concat(), &ome("XYCZT", 2, VOXEL));

    let records = folder.json("restore in.ome.tif -o out.ome.tif --compare both.png --iterations 40");
    let places = Vec::from_iter(
        records.iter().map(|record| ["channel", "time"].map(|key| record[key].as_u64().unwrap())),
    );
    assert_eq!(places, [[0, 0], [0, 1], [1, 0], [1, 1]]);
    assert!(records[0]["psf"][0].as_str().unwrap().starts_with("widefield, NA 1.4, emission 450 nm"));
    assert!(records[2]["psf"][0].as_str().unwrap().starts_with("confocal, NA 1.4, emission 670 nm"));
    assert_eq!(records[0]["lambda"], records[1]["lambda"]);
    assert!(records[0]["background"].as_f64() < records[1]["background"].as_f64());
    assert_eq!(folder.read("both.png").size().height, 20 + 3 * 10);

    let result = Stack::read(&folder.path("out.ome.tif"), None, &folder.path(".")).unwrap();
    for (series, truth) in [(1, wide_truth), (3, confocal_truth)] {
        let restored = result.volume(&result.series()[series]).unwrap().to_samples().unwrap();
        let gain = correlation(&restored, &truth) - correlation(&volumes[1][series / 2], &truth);
        assert!(gain > 0.2, "{gain}");
    }
    let text = String::from_utf8_lossy(&folder.bytes("out.ome.tif")).into_owned();
    assert!(text.contains(r#"LensNA="1.4""#) && text.contains("restored by richardson-lucy"));
}

#[test]
fn a_stack_is_the_same_in_any_container_and_with_its_psf_in_a_file() {
    let folder = Folder::new();
    let psf = optics("confocal:1.4,520", [70.0, 200.0]).to_psf(SMALL).unwrap();
    let [_, blurred] = specimen(SMALL, &psf);
    write(&folder, "plain.tif", SMALL, &blurred, "");
    write(&folder, "imagej.tif", SMALL, &blurred, "ImageJ=1.54\nimages=10\nslices=10\n");
    write(&folder, "psf.tif", psf.extent(), &Vec::from_iter(psf.taps().iter().map(|tap| 1e6 * tap)), "");
    let header =
        b"\x93NUMPY\x01\x00\x40\x00{'descr': '<u2', 'fortran_order': False, 'shape': (10, 20, 24)}\n";
    let values = blurred.iter().flat_map(|sample| (sample.round() as u16).to_le_bytes());
    std::fs::write(folder.path("array.npy"), Vec::from_iter(header.iter().copied().chain(values))).unwrap();

    folder.run("restore plain.tif --psf confocal:1.4,520 --voxel 70,200 -o expected.tif --depth float");
    let expected = samples(&folder, "expected.tif");
    for input in ["imagej.tif", "plain.tif --axes ZYX", "array.npy --axes ZYX"] {
        folder.run(&format!("restore {input} --psf psf.tif -o out.tif --depth float"));
        assert!(agreement(&expected, &samples(&folder, "out.tif")) > 55.0, "{input}");
    }
    folder.run("restore imagej.tif --psf psf.tif -o part.fits --crop 4,0,16,20");
    assert_eq!(samples(&folder, "part.fits").len(), 16 * 20 * 10);
}

#[test]
fn naming_the_axes_keeps_stated_channels_and_times_apart() {
    let folder = Folder::new();
    let pages = with_noise(vec![200.0; 20 * PAGE]);
    for (axes, volumes) in [
        ("channels=2\nframes=10", [[0, 0], [1, 0]]),
        ("channels=2\nslices=10", [[0, 0], [1, 0]]),
        ("slices=10\nframes=2", [[0, 0], [0, 1]]),
    ] {
        write(&folder, "in.tif", SMALL, &pages, &format!("ImageJ=1.54\nimages=20\n{axes}\n"));
        let named = "ZYX".parse().unwrap();
        let stack = Stack::read(&folder.path("in.tif"), Some(&named), &folder.path(".")).unwrap();
        let places = Vec::from_iter(stack.series().iter().map(|series| [series.channel, series.time]));
        assert_eq!(places, volumes, "{axes}");
    }
}

#[test]
fn what_is_missing_or_cannot_be_is_named() {
    let folder = Folder::new();
    let pages = with_noise(vec![200.0; 20 * PAGE]);
    write(&folder, "plain.tif", SMALL, &pages, "");
    write(&folder, "unsized.ome.tif", SMALL, &pages, &ome("XYZCT", 1, ""));
    write(&folder, "film.tif", SMALL, &pages, "ImageJ=1.54\nimages=20\nframes=20\n");
    for (line, status, cause) in [
        ("unsized.ome.tif --psf widefield", 1, "--voxel 65,200"),
        ("plain.tif --psf widefield --voxel 70,200", 1, "NA is not known"),
        ("plain.tif --psf confocal:1.4,520,1.333 --voxel 70,200", 1, "cannot be above"),
        ("plain.tif --psf confocal:1.4,520 --voxel 0.07,0.2", 2, "in nanometres"),
        ("plain.tif --psf plain.tif --method nbdn", 2, "2-D network"),
        ("film.tif --psf widefield:1.4,520 --voxel 70,200", 1, "name its axes as ZYX, with --axes"),
        ("sharp.png --psf widefield:1.4,520 --voxel 70,200", 1, "not a z-stack"),
    ] {
        folder.assert_refuses(&mut folder.command(&format!("restore {line} -o out.tif")), status, cause);
    }
    assert_eq!(
        folder.json("restore unsized.ome.tif --voxel 70,200 -o out.tif --iterations 1")[1]["slices"],
        10
    );
}

#[test]
fn a_large_stack_goes_through_files_that_leave_no_trace() {
    let folder = Folder::new();
    let extent = Extent { width: 520, height: 512, depth: 32 };
    let ramp = Vec::from_iter(positions(extent).map(|[z, y, x]| (1000 + 3 * z + y + 2 * x) as f32));
    write(&folder, "in.tif", extent, &ramp, "");
    let mut stack = Stack::read(&folder.path("in.tif"), None, &folder.path(".")).unwrap();
    assert_fails(Stack::read(&folder.path("in.tif"), None, &folder.path("absent")), "needs room in");

    let series = stack.series()[0].clone();
    let mut options = Options::default().for_volumes().unwrap();
    (options.amount, options.iterations, options.memory) = (0.0, Some(1), Some(200 << 20));
    let volume = stack.volume(&series).unwrap();
    let restored = solve(&CPU, VolumeProblem::new(&volume, &psf("confocal:1.4,520")), &options).unwrap();
    assert!(restored.report.tiles > 1);
    stack.replace(&series, &restored.volume, "nothing").unwrap();
    assert!(stack.write(&folder.path("out.tif")).unwrap().is_empty());
    assert!(samples(&folder, "out.tif") == ramp);
    assert_eq!(folder.path(".").read_dir().unwrap().count(), 3);
}
