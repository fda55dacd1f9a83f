//! The `unsmear` command.

use serde_json::Value;
use unsmear::io::{Depth, Document, Format, Picture};
use unsmear::{Image, Method};

use crate::files::{fits, npy};
use crate::folder::Folder;
use crate::scenes::*;

#[test]
fn blurs_and_restores_a_photo() {
    let folder = Folder::new();
    folder.run("psf motion:9,30 -o psf.npy");
    folder.run("blur sharp.png -o blurred.png --psf psf.npy --noise 1");
    folder.run("blur sharp.png -o again.png --psf motion:9,30 --noise 1");
    folder.run("blur sharp.png -o other.png --psf motion:9,30 --noise 1 --seed 1");
    assert!(
        folder.read("blurred.png") == folder.read("again.png")
            && folder.read("blurred.png") != folder.read("other.png")
    );

    let report = &folder.json("restore blurred.png -o restored.png --psf psf.npy --compare both.png")[0];
    assert_eq!(
        (&report["method"], &report["fidelity"], &report["white"]),
        (&"unified".into(), &"rough".into(), &255.0.into())
    );
    assert!(
        report["noise_source"] == "estimated"
            && report["noise"].as_f64().is_some_and(|noise| (0.7..1.3).contains(&noise)),
        "{report}"
    );
    let [sharp, blurred, restored, both] =
        ["sharp.png", "blurred.png", "restored.png", "both.png"].map(|name| folder.read(name));
    assert!(psnr(&restored, &sharp) > psnr(&blurred, &sharp) + 4.0);
    assert!(
        [both.crop(0, 0, SIDE, SIDE).unwrap(), both.crop(SIDE, 0, SIDE, SIDE).unwrap()]
            == [blurred, restored]
    );
}

#[test]
fn one_bad_input_does_not_stop_the_others() {
    let folder = Folder::new();
    std::fs::write(folder.path("bad.png"), "no picture").unwrap();
    let output =
        folder.command("restore bad.png sharp.png -o out --psf box:3 --method wiener").output().unwrap();
    assert!(output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains("1 of 2"));
    assert!(folder.path("out/sharp.png").exists() && !folder.path("out/bad.png").exists());
}

#[test]
fn a_crop_is_as_in_the_whole() {
    let folder = Folder::new();
    let (_, blurred) = framed(&photo(400, 160), &shape("disk:3"), 0.004);
    Document::from(Picture::new(blurred, Depth::F32)).write(&folder.path("wide.npy")).unwrap();
    for method in Method::ALL {
        let line = format!("restore wide.npy --psf disk:3 --method {method}");
        folder.run(&format!("{line} -o whole.npy"));
        folder.run(&format!("{line} -o crop.npy --crop 21,30,50,40"));
        let [whole, crop] = ["whole.npy", "crop.npy"].map(|name| mapped(&folder.read(name), |v| 255.0 * v));
        let agreement = psnr(&whole.crop(21, 30, 50, 40).unwrap(), &crop);
        assert!(agreement > 50.0, "{method}: {agreement:.0} dB");
    }
}

#[test]
fn masks_say_where_to_restore_and_what_is_no_data() {
    let folder = Folder::new();
    let write = |name: &str, image: Image| {
        Document::from(Picture::of_shape(image, Depth::U8)).write(&folder.path(name)).unwrap()
    };
    write("mask.fits", drawn(SIDE, SIDE, 1, |_, y, _| [0.0, 51.0, 255.0][y as usize / 32]));
    write("bad.png", drawn(SIDE, SIDE, 1, |x, y, _| f32::from((x, y) == (9, 70))));
    let mut spoilt = mapped(&folder.read("sharp.png"), |v| 255.0 * v);
    spoilt.samples_mut()[3 * (70 * SIDE as usize + 9)..][..3].fill(255.0);
    write("spoilt.png", spoilt);
    let line = "--psf gaussian:1 --method wiener --lambda 0.02 --ignore bad.png";
    folder.run(&format!("restore sharp.png {line} -o all.png"));
    folder.run(&format!("restore spoilt.png {line} -o some.png --mask mask.fits"));
    let [input, all, some] =
        ["spoilt.png", "all.png", "some.png"].map(|name| folder.read(name).into_samples());
    for (index, found) in some.iter().enumerate() {
        let share = if index / 3 == 70 * SIDE as usize + 9 {
            0.0
        } else {
            [0.0, 0.2, 1.0][index / 3 / SIDE as usize / 32]
        };
        let is_clipped = all[index] == 0.0 || all[index] == 1.0;
        assert!(
            is_clipped || (input[index] + share * (all[index] - input[index]) - found).abs() < 1.0 / 255.0,
            "{index}"
        );
    }
    write("small.png", drawn(4, 4, 1, |_, _, _| 0.0));
    folder.assert_refuses(
        &mut folder.command("restore sharp.png --psf box:3 -o out.png --mask small.png"),
        1,
        "the mask is 4x4",
    );
}

#[test]
fn the_frames_of_a_series_share_their_settings_and_the_file_tells_them() {
    let folder = Folder::new();
    let frames =
        [0.5, 1.0, 0.2].map(|gain| noisy(&mapped(&photo(SIDE, SIDE), |v| gain * v), 0.0, 0.02 * gain));
    let data = Vec::from_iter(frames.iter().flat_map(|frame| frame.samples()).flat_map(|v| v.to_le_bytes()));
    std::fs::write(folder.path("stack.npy"), npy("<f4", false, "(3, 96, 96, 3)", &data)).unwrap();
    Document::from(Picture::new(frames[1].clone(), Depth::F32)).write(&folder.path("best.npy")).unwrap();
    let settings = "--psf gaussian:1 --method wiener";
    let lambda = &folder.json(&format!("restore best.npy {settings} -o out.tif"))[0]["lambda"];
    let stack = folder.json(&format!("restore stack.npy --axes TYXS {settings} -o out.fits"));
    let batch = folder.json(&format!("restore best.npy sharp.png --series {settings} -o batch"));
    assert!(stack.len() == 3 && stack.iter().chain(&batch).all(|page| page["lambda"] == *lambda));
    for name in ["out.tif", "out.fits"] {
        let text = String::from_utf8_lossy(&folder.bytes(name)).into_owned();
        assert!(
            ["restored by wiener", &format!("lambda={lambda}"), "gaussian:1"]
                .iter()
                .all(|part| text.contains(part)),
            "{name}"
        );
    }
}

#[test]
fn a_blank_first_frame_does_not_speak_for_a_series() {
    let folder = Folder::new();
    Document::from(Picture::new(drawn(SIDE, SIDE, 3, |_, _, _| 0.0), Depth::U8))
        .write(&folder.path("a.png"))
        .unwrap();
    folder.run("restore a.png sharp.png --series --psf gaussian:1 --method wiener -o batch");
    folder.run("restore sharp.png --psf gaussian:1 --method wiener -o alone.png");
    assert!(folder.read("batch/sharp.png") == folder.read("alone.png"));
}

#[test]
fn one_run_writes_the_confidence_too_and_the_log_tells_what_was_clipped() {
    let folder = Folder::new();
    folder.run("restore sharp.png --psf disk:3 -o out.fits --depth 8 --confidence map.png");
    let map = Document::read(&folder.path("map.png")).unwrap().pages.swap_remove(0).image;
    let shares = mapped(&map, |v| v / map.encoding.full_scale.unwrap()).into_samples();
    assert!(shares.iter().any(|&share| share > 0.8) && shares.iter().any(|&share| share < 0.8));
    let bytes = folder.bytes("out.fits");
    let log = String::from_iter(
        bytes.chunks(80).filter_map(|card| str::from_utf8(card.strip_prefix(b"HISTORY ")?).ok()),
    );
    assert!(
        ["misfit=", "clipped=", "sampleswereclipped"].iter().all(|part| log.replace(' ', "").contains(part)),
        "{log}"
    );
}

#[test]
fn the_science_suite_finds_the_default_fit_to_measure_and_wiener_not() {
    let folder = Folder::new();
    let line =
        "evaluate --suite science --limit 1 --case stars-10000,coloured-10,beads-1,galaxy-100,filaments-100";
    let figure = |row: &Value, name: &str| row["restored"][name].as_f64().unwrap();
    let rows = folder.json(line);
    assert_eq!(rows.len(), 5);
    for row in &rows {
        let limits = [("flux", 0.01), ("ring", 3.0), ("false_source", 3.0), ("colour", 0.05), ("error", 0.8)];
        assert!(limits.iter().all(|&(name, most)| figure(row, name) < most), "{row}");
    }
    assert!(figure(&folder.json(&format!("{line} --method wiener --lambda 0.05"))[0], "ring") > 100.0);
}

#[test]
fn a_files_log_names_no_folder() {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("private")).unwrap();
    folder.run("psf box:3 -o private/lens.npy");
    std::fs::copy(folder.path("sharp.png"), folder.path("private/mask.png")).unwrap();
    folder.run("restore sharp.png --psf private/lens.npy --mask private/mask.png --method wiener -o out.tif");
    let text = String::from_utf8_lossy(&folder.bytes("out.tif")).into_owned();
    assert!(text.contains("PSF: lens.npy") && text.contains("mask: mask.png") && !text.contains("private"));
}

#[test]
fn a_folder_gives_every_picture_and_names_the_rest() {
    let folder = Folder::new();
    let document = Document::read(&folder.path("sharp.png")).unwrap();
    std::fs::create_dir(folder.path("in")).unwrap();
    for name in ["a.jfif", "b.fits.gz", "c.fits.fz"] {
        document.write(&folder.path("in").join(name)).unwrap();
    }
    std::fs::copy(folder.path("in/a.jfif"), folder.path("in/d")).unwrap();
    std::fs::write(folder.path("in/e.heic"), "").unwrap();
    let output = folder.command("restore in -o out --psf box:3 --method wiener").output().unwrap();
    assert!(output.status.success() && String::from_utf8_lossy(&output.stderr).contains("e.heic"));
    for (name, format) in [
        ("a.jfif", Format::Jpeg),
        ("b.fits.gz", Format::GzipFits),
        ("c.fits.fz", Format::Fits),
        ("d.jpg", Format::Jpeg),
    ] {
        assert_eq!(Format::of_contents(&folder.bytes(&format!("out/{name}"))).unwrap(), format);
    }
}

#[test]
fn a_picture_that_is_left_as_it_is_gets_its_own_bytes_back() {
    let folder = Folder::new();
    Document::read(&folder.path("sharp.png")).unwrap().write(&folder.path("sharp.jpg")).unwrap();
    assert!(folder.json("restore sharp.jpg -o out.jpg")[0].get("method").is_none());
    assert!(folder.bytes("out.jpg") == folder.bytes("sharp.jpg"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_report_that_cannot_be_written_is_a_failure() {
    let folder = Folder::new();
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    folder.assert_refuses(folder.command("adapters --json").stdout(full), 1, "standard output");
}

#[test]
fn the_memory_that_a_refusal_names_is_enough() {
    let folder = Folder::new();
    let line = |memory: &str| {
        format!("restore sharp.png -o out.png --psf box:3 --method wiener --memory {memory}MiB")
    };
    let refusal = String::from_utf8(folder.command(&line("1")).output().unwrap().stderr).unwrap();
    let (_, needed) = refusal.split_once("at least ").unwrap();
    folder.run(&line(needed.split(' ').next().unwrap()));
}

#[test]
fn bad_input_gets_its_cause_and_changes_nothing() {
    let folder = Folder::new();
    let (jpeg, _) = Document::read(&folder.path("sharp.png")).unwrap().encode(Format::Jpeg).unwrap();
    let weights = include_bytes!("../../assets/weights/nbdn.safetensors");
    let zeros = npy("<f4", false, "(3, 3)", &[0; 36]);
    for (name, bytes) in [
        ("cut.jpg", &jpeg[..jpeg.len() / 2]),
        ("empty.png", &[]),
        ("zeros.npy", &zeros),
        ("nbdn.safetensors", weights),
        ("out.png", b"kept"),
    ] {
        std::fs::write(folder.path(name), bytes).unwrap();
    }
    for (line, status, cause) in [
        ("blur sharp.png -o out.png", 2, "motion:LENGTH,DEGREES"),
        ("restore sharp.png -o out.png --psf streak:9", 2, "streak:X,Y"),
        ("restore sharp.png -o out.png --psf streak:9,900", 1, "outside"),
        ("restore sharp.png -o out.png --psf gauss:2", 2, "not a PSF shape"),
        ("restore sharp.png -o out.png --psf missing.png", 1, "missing.png"),
        ("restore sharp.png -o out.png --psf empty.png", 1, "empty"),
        ("restore sharp.png -o out.png --psf zeros.npy", 1, "all zeros"),
        ("restore sharp.png -o out.png --psf box:99 --method wiener", 1, "larger than the image"),
        ("restore cut.jpg -o out.png --psf box:3", 1, "cut short"),
        ("restore sharp.png -o out.png --psf box:3 --weights nbdn.safetensors", 1, "are for nbdn"),
        ("restore sharp.png -o out.png --psf box:3 --weights cut.jpg", 1, "safetensors"),
        ("restore sharp.png -o out.png --psf box:3 --noise -1", 2, "noise must be"),
        ("restore sharp.png -o out.png --psf box:3 --lambda 1", 2, "for tv and wiener"),
        ("restore sharp.png -o out.png --psf box:3 --adapter nonesuch", 1, "choose from"),
        ("restore sharp.png -o out.gif --psf box:3", 2, "must end in .png"),
        ("restore sharp.png -o missing/out.png --psf box:3", 1, "its folder"),
        ("restore sharp.png -o ./sharp.png --psf box:3", 2, "would replace an input"),
        ("restore sharp.png -o . --psf box:3", 2, "would replace an input"),
        ("restore sharp.png -o out.png --compare out.png --psf box:3", 2, "both be written"),
        ("blur sharp.png -o sharp.png --psf box:3", 2, "would replace an input"),
        ("evaluate --suite paper --images missing", 1, "cannot list"),
    ] {
        folder.assert_refuses(&mut folder.command(line), status, cause);
    }
}

#[test]
fn with_no_driver_the_cpu_is_the_default() {
    let output = Folder::new().command("adapters --json").env("WGPU_BACKEND", "noop").output().unwrap();
    let only: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(only["backend"] == "native" && only["default"] == true, "{only}");
}

#[test]
fn evaluate_scores_each_case() {
    let folder = Folder::new();
    std::fs::write(folder.path("coffee.png"), include_bytes!("../../assets/samples/coffee.png")).unwrap();
    let rows = folder.json("evaluate --suite paper --images . --limit 1 --method wiener");
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| &row["case"])),
        ["gauss_a", "gauss_b", "mot_a", "mot_b", "square"]
    );
    let figure = |row: &Value, column: &str, metric: &str| row[column][metric].as_f64().unwrap();
    // As the PyTorch oracle's `psnr` and `ssim` score this input.
    assert!(
        (figure(&rows[2], "input", "psnr") - 19.19).abs() < 0.01
            && (figure(&rows[2], "input", "ssim") - 0.6074).abs() < 0.001,
        "{}",
        rows[2]
    );
    assert!(rows.iter().all(|row| figure(row, "restored", "psnr") > figure(row, "input", "psnr") + 3.0));
    folder.assert_refuses(
        &mut folder.command("evaluate --suite paper --images . --method wiener"),
        1,
        "at least 256x256",
    );
}

#[test]
fn bench_and_adapters_report_in_json() {
    let folder = Folder::new();
    let rows = folder.json("bench --method wiener --sizes 32,64 --repeats 1");
    for key in ["bytes_moved", "flops", "peak_memory"] {
        assert!(rows[1][key].as_u64() > rows[0][key].as_u64() && rows[0][key].as_u64() > Some(0), "{key}");
    }
    assert!(rows[0]["dispatches"].as_u64() > Some(0) && rows[0]["milliseconds"].is_f64());
    assert_eq!(folder.json("adapters")[0]["name"], rows[0]["adapter"]);
}

#[test]
fn bench_times_the_work_that_it_counts() {
    for row in Folder::new().json("bench --sizes 64 --repeats 1 --profile --adapter cpu") {
        let kernels = row["kernels"].as_array().unwrap();
        let timed: u64 = kernels.iter().map(|kernel| kernel["dispatches"].as_u64().unwrap()).sum();
        assert_eq!(row["dispatches"], timed, "{}", row["method"]);
    }
}

#[test]
fn bench_bounds_each_kernel_and_tunes_one_knob() {
    let (folder, job) = (Folder::new(), "bench --method wiener --sizes 32 --repeats 1 --adapter");
    assert!(folder.json(&format!("{job} cpu --profile"))[0]["kernels"][0]["seconds"].is_f64());
    folder.assert_refuses(&mut folder.command(&format!("{job} cpu --tune")), 2, "only shaders");

    let Some(adapter) = crate::driver::adapter() else { return };
    let job = format!("{job} {}", adapter.get_info().backend);
    let row = folder.json(&format!("{job} --profile")).swap_remove(0);
    let bounds =
        Vec::from_iter(row["kernels"].as_array().unwrap().iter().map(|k| k["least_seconds"].as_f64()));
    assert!(!bounds.is_empty() && bounds.iter().all(|&bound| bound > Some(0.0)), "{row}");

    let output = folder.command(&format!("{job} --tune tile_depth")).output().unwrap();
    let lines = Vec::from_iter(str::from_utf8(&output.stdout).unwrap().lines());
    assert!(lines.len() == 5 && lines[1].starts_with("tile_depth 1"), "{lines:?}");
    assert!(serde_json::from_str::<serde_json::Value>(lines[4]).unwrap()["tile_depth"].is_u64());
}

#[test]
fn a_software_driver_with_narrow_vectors_opens() {
    let output = Folder::new().command("adapters").env("LP_NATIVE_VECTOR_WIDTH", "128").output().unwrap();
    assert!(output.status.success() && !output.stdout.is_empty(), "{output:?}");
}

#[test]
fn each_adapter_passes_its_own_check() {
    for adapter in Folder::new().json("adapters --check") {
        assert!(adapter["checks"].as_array().unwrap().len() >= 7, "{adapter}");
    }
}

#[test]
fn a_folder_is_restored_once() {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("in")).unwrap();
    let page = Picture::new(mapped(&photo(SIDE, SIDE), |v| 4095.0 * v), Depth::U16);
    Document { pages: vec![page; 2] }.write(&folder.path("in/stack.tif")).unwrap();
    std::fs::write(folder.path("in/notes.txt"), "no picture").unwrap();
    let line = "restore in -o out --psf box:3 --method wiener --skip-existing";
    assert_eq!(Vec::from_iter(folder.json(line).iter().map(|record| record["page"].clone())), [0, 1]);
    let pages = Document::read(&folder.path("out/stack.tif")).unwrap().pages;
    assert!(pages.len() == 2 && pages[0].depth == Depth::U16 && pages[0].image == pages[1].image);

    std::fs::copy(folder.path("sharp.png"), folder.path("in/new.png")).unwrap();
    let again = folder.json(line);
    assert!(again.len() == 1 && again[0]["input"].as_str().unwrap().ends_with("new.png"));
}

#[test]
fn a_crop_shows_what_the_whole_would() {
    let folder = Folder::new();
    folder.run("restore sharp.png -o whole.png --psf box:3 --method wiener");
    folder.run("restore sharp.png -o part.png --psf box:3 --method wiener --crop 40,30,20,10");
    assert!(folder.read("part.png") == folder.read("whole.png").crop(40, 30, 20, 10).unwrap());
    folder.assert_refuses(
        &mut folder.command("restore sharp.png -o x.png --psf box:3 --crop 90,0,20,10"),
        1,
        "not all inside",
    );
}

/// Symmetric PSFs would hide a flip, and FITS stores its bottom row first.
#[test]
fn an_l_shaped_psf_stands_as_it_is_shown() {
    let folder = Folder::new();
    let ell = |side: u32| {
        drawn(side, side, 1, |x, y, _| {
            let [right, down] = [x, y].map(|at| at as i32 - side as i32 / 2);
            f32::from(right == -1 && (-2..=1).contains(&down) || down == 1 && (0..=1).contains(&right))
        })
    };
    let point = drawn(SIDE, SIDE, 1, |x, y, _| if (x, y) == (SIDE / 2, SIDE / 2) { 240.0 } else { 0.0 });
    for (name, image) in [("ell", mapped(&ell(5), |v| 255.0 * v)), ("point", point.clone())] {
        let document = Document::from(Picture::of_shape(image, Depth::U8));
        ["png", "fits"]
            .iter()
            .for_each(|format| drop(document.write(&folder.path(&format!("{name}.{format}"))).unwrap()));
    }
    for (image, psf) in [("png", "png"), ("png", "fits"), ("fits", "png"), ("fits", "fits")] {
        folder.run(&format!("blur point.{image} -o out.png --psf ell.{psf}"));
        assert!(
            psnr(&folder.read("out.png"), &mapped(&ell(SIDE), |v| 40.0 / 255.0 * v)) > 100.0,
            "{image} with {psf}"
        );
    }
    folder.run("restore out.png -o back.png --psf ell.fits --method richardson-lucy --iterations 100");
    assert!(folder.read("back.png").samples()[(SIDE / 2 * (SIDE + 1)) as usize] > 0.9 * 240.0 / 255.0);
}

#[test]
fn a_headers_gain_is_used_where_it_fits() {
    let (folder, scene) = (Folder::new(), drawn(SIDE, SIDE, 1, |x, _, _| 500.0 + 10.0 * x as f32));
    let data = Vec::from_iter(noisy(&scene, 0.5, 4.0).samples().iter().flat_map(|v| v.to_be_bytes()));
    for (gain, source) in [("GAIN    = 2.0", "header"), ("GAIN    = 120", "estimated")] {
        let cards = [
            "BITPIX  = -32",
            "NAXIS   = 2",
            "NAXIS1  = 96",
            "NAXIS2  = 96",
            gain,
            "RDNOISE = 8",
            "SATURATE= 60000",
        ];
        std::fs::write(folder.path("in.fits"), fits(&cards, &data)).unwrap();
        let report = &folder.json("restore in.fits -o out.fits --psf gaussian:1.5 --method wiener")[0];
        assert!(report["noise_source"] == source && report["white"] == 60000.0, "{report}");
        assert_eq!(report["gain"] == 2.0 && report["noise"] == 4.0, source == "header");
    }
}

#[test]
fn completions_know_the_flags() {
    assert!(Folder::new().run("completions bash").contains("--skip-existing"));
}

#[test]
fn the_help_begins_with_examples_and_defocus_is_a_disk() {
    let folder = Folder::new();
    let help = folder.run("restore --help");
    let (common, further) = help.split_once("Further options").unwrap();
    assert!(
        common.starts_with("Examples:") && common.contains("--amount <") && further.contains("--lambda <")
    );
    assert!(!common.contains("--lambda"));
    let (examples, _) = help.split_once("\n\n").unwrap();
    assert!(examples.lines().all(|line| line.len() <= 80), "a terminal would wrap {examples}");

    folder.run("blur sharp.png --psf defocus:3 --noise 1 -o soft.png");
    let found = folder.json("restore soft.png --psf defocus --method wiener -o out.png");
    assert!(found[0]["estimate"]["shape"].as_str().unwrap().starts_with("disk:"));
}
