//! A PSF that varies over the frame.

use std::ops::ControlFlow;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use unsmear::io::{self, Depth, Document, Picture};
use unsmear::{Boundary, Finder, Image, Method, Problem, Psf, Region, blocking};

use crate::folder::Folder;
use crate::pipeline::agreement;
use crate::scenes::*;
use crate::wgsl::hosts_context;

/// Sharp at the top left, and ever longer and more slanted from there.
fn widening() -> Psf {
    let cells = ["gaussian:0.6", "gaussian:1", "motion:7,0", "gaussian:1", "motion:7,60", "disk:3"];
    Psf::from_grid(3, &cells.map(shape)).unwrap()
}

fn mean_of(psf: &Psf) -> Psf {
    Psf::from_taps(psf.width(), psf.height(), psf.taps()).unwrap()
}

fn blurred(image: &Image, psf: &Psf) -> Image {
    blocking::blur(&CPU, image, psf, Boundary::Open).unwrap()
}

fn sum(image: &Image) -> f64 {
    image.samples().iter().copied().map(f64::from).sum()
}

#[test]
fn a_point_takes_the_psf_of_its_place_and_keeps_its_light() {
    let psf = widening();
    let point = |[x, y]: [u32; 2]| drawn(123, 82, 1, |u, v, _| f32::from([u, v] == [x, y]));
    for (index, cell) in (0..).zip(psf.cells()) {
        let middle = point([index % 3 * 41 + 20, index / 3 * 41 + 20]);
        let own = blurred(&middle, cell);
        let errors = blurred(&middle, &psf)
            .samples()
            .iter()
            .zip(own.samples())
            .map(|(a, b)| (a - b).powi(2))
            .sum::<f32>();
        assert!(errors < 0.01 * own.samples().iter().map(|tap| tap * tap).sum::<f32>(), "{index}");
    }
    assert!((sum(&blurred(&point([47, 39]), &psf)) - 1.0).abs() < 1e-5);

    let upside_down =
        |image: &Image| Image::new(image.size(), image.rows().rev().flatten().copied().collect()).unwrap();
    let image = photo(123, 82);
    assert!(
        psnr(&upside_down(&blurred(&upside_down(&image), &psf.upside_down())), &blurred(&image, &psf)) > 55.0
    );
}

#[test]
fn a_part_that_is_cut_out_keeps_the_blur_of_its_place() {
    let image = photo(144, 96);
    let psf = widening();
    let region = Region { left: 70, top: 30, width: 64, height: 56 };
    let cut_out = image.crop(70, 30, 64, 56).unwrap();
    let expected = blurred(&image, &psf).crop(80, 40, 44, 36).unwrap();
    let agreement_by = |psf: &Psf| psnr(&blurred(&cut_out, psf).crop(10, 10, 44, 36).unwrap(), &expected);
    assert!(agreement_by(&psf.part(region, image.size())) > 100.0);
    assert!(agreement_by(&psf) < 50.0);
}

#[test]
fn every_method_gains_by_following_it() {
    let (truth, psf) = (photo(144, 96), widening());
    // With little noise a method trusts its inverse filters most, and would diverge where they mix.
    for (method, noise) in
        Method::ALL.map(|method| (method, 0.003)).into_iter().chain([(Method::Unified, 1e-4)])
    {
        let observed = noisy(&blurred(&truth, &psf), 0.0, noise);
        let mut options = options(method);
        options.noise = (noise < 1e-3).then_some(noise);
        let [followed, ignored] =
            [&psf, &mean_of(&psf)].map(|psf| psnr(&restored(&observed, psf, &options), &truth));
        assert!(followed > ignored.max(psnr(&observed, &truth)) + 1.0, "{method}: {followed}, {ignored}");
    }
}

#[test]
fn tiles_a_region_and_the_shaders_agree_with_the_whole() {
    let psf = widening();
    let observed = noisy(&blurred(&photo(560, 96), &psf), 0.0, 0.003);
    let mut options = options(Method::RichardsonLucy);
    options.iterations = Some(8);
    let whole = blocking::restore(&CPU, &observed, &psf, &options).unwrap();

    let mut pipeline = blocking::Pipeline::new(&CPU, &options).unwrap();
    let problem = Problem::new(&observed, &psf);
    let statistics = pipeline.analyse(problem).unwrap();
    let region = Region { left: 400, top: 20, width: 60, height: 50 };
    let part = pipeline.restore_region(problem, &statistics, region, |_| ControlFlow::Continue(())).unwrap();
    assert!(agreement(&whole.image.crop(400, 20, 60, 50).unwrap(), &part.image) > 50.0);

    if let Some(gpu) = hosts_context() {
        assert!(
            psnr(&blocking::restore(&gpu, &observed, &psf, &options).unwrap().image, &whole.image) > 100.0
        );
    }

    let tiled = (12..30).rev().find_map(|mebibytes| {
        options.memory = Some(mebibytes << 20);
        blocking::restore(&CPU, &observed, &psf, &options).ok().filter(|tiled| tiled.report.tiles > 1)
    });
    assert!(psnr(&tiled.unwrap().image, &whole.image) > 50.0);
}

/// Stars on a jittered lattice, with their places.
fn sky(psf: &Psf) -> (Image, Vec<[u32; 2]>) {
    let mut random = ChaCha8Rng::seed_from_u64(3);
    let places =
        Vec::from_iter((0..150).map(|i| [i % 15, i / 15].map(|at| 12 + 30 * at + random.random_range(0..8))));
    let stars = drawn(456, 304, 1, |x, y, _| if places.contains(&[x, y]) { 40_000.0 } else { 0.0 });
    (noisy(&mapped(&blurred(&stars, psf), |light| light + 200.0), 1.0, 0.0), places)
}

fn coma() -> Psf {
    let cell = |stretch: f32| {
        let tap = |x: u32, y: u32, _| {
            (-((x as f32 - 10.0) / stretch).powi(2) / 4.0 - (y as f32 - 10.0).powi(2) / 4.0).exp()
        };
        Psf::from_image(&drawn(21, 21, 1, tap)).unwrap()
    };
    Psf::from_grid(15, &Vec::from_iter((-7..=7).map(|x| cell(1.0 + (x * x) as f32 / 60.0)))).unwrap()
}

#[test]
fn stars_that_differ_over_the_frame_come_out_alike() {
    let (image, places) = sky(&coma());
    let psf = blocking::estimate(&CPU, &image, Finder::Auto).unwrap().psf.unwrap();
    let result = restored(&image, &psf, &Default::default());
    for [x, y] in places {
        let star = mapped(&result.crop(x - 8, y - 8, 17, 17).unwrap(), |value| value - 200.0);
        let core = star.crop(5, 5, 7, 7).unwrap();
        let spread = |offset: fn(i32) -> i32| {
            (0..49)
                .zip(core.samples())
                .map(|(at, light)| (offset(at) - 3).pow(2) as f32 * light)
                .sum::<f32>()
                .sqrt()
        };
        let stretch = spread(|at| at % 7) / spread(|at| at / 7);
        assert!((0.8..1.25).contains(&stretch), "{x}, {y}: {stretch}");
        assert!((sum(&star) / 40_000.0 - 1.0).abs() < 0.04, "{x}, {y}: {}", sum(&star));
    }
    let (even, _) = sky(&coma().cells()[3]);
    assert!(!blocking::estimate(&CPU, &even, Finder::Auto).unwrap().psf.unwrap().varies());
}

#[test]
fn a_lens_that_is_soft_and_fringed_in_its_corners_is_found() {
    let truth = photo(592, 296);
    let truth = drawn(592, 400, 3, |x, y, c| 255.0 * truth.samples()[((y % 296 * 592 + x) * 3 + c) as usize]);
    let cell = |index: u32| {
        let place = [(index / 9) as f32 - 4.0, (index % 9) as f32 - 4.0];
        let place = [place[0] / 8.0, place[1] / 5.4];
        let variance = 0.6 + 4.0 * (place[0].powi(2) + place[1].powi(2));
        let colour = |shift: f32| {
            let off = |at: u32, axis: usize| (at as f32 - 9.0 - shift * place[axis]).powi(2);
            Psf::from_image(&drawn(19, 19, 1, |x, y, _| (-(off(y, 0) + off(x, 1)) / 2.0 / variance).exp()))
                .unwrap()
        };
        Psf::per_channel(&[1.5, 0.0, -1.5].map(colour)).unwrap()
    };
    let lens = Psf::from_grid(9, &Vec::from_iter((0..81).map(cell))).unwrap();
    let image = mapped(&blurred(&truth, &lens), f32::round).with_encoding(unsmear::Encoding::PHOTO);
    assert!(blocking::estimate(&CPU, &image, Finder::Auto).unwrap().psf.unwrap().varies());
    let [by_lens, by_one] = [Finder::Lens, Finder::Gaussian].map(|finder| {
        let psf = blocking::estimate(&CPU, &image, finder).unwrap().psf.unwrap();
        assert_eq!(psf.channels(), if finder == Finder::Lens { 3 } else { 1 });
        psnr(&restored(&image, &psf, &Default::default()), &truth)
    });
    assert!(by_lens > by_one + 0.5, "{by_lens}, {by_one}");
}

/// Large enough for patches.
fn wide_photo() -> Image {
    let tile = photo(576, 288);
    drawn(576, 400, 3, |x, y, c| 255.0 * tile.samples()[((y % 288 * 576 + x) * 3 + c) as usize])
}

/// The photo in each of a shake's poses in turn. `turn` is how far those move the corners, in pixels.
fn shaken_photo(turn: f32) -> [Image; 2] {
    let truth = wide_photo();
    let cell = |index: u32| {
        let down = ((index / 12) as f32 - 5.5) * 400.0 / 12.0 / 350.0;
        let across = ((index % 12) as f32 - 5.5) * 576.0 / 12.0 / 350.0;
        let light = |x: u32, y: u32, time: f32| {
            let row = 12.0 + 3.0 * (time * time - 1.0 / 3.0) - turn * time * across;
            let column = 12.0 + 3.0 * time + turn * time * down;
            (1.0 - (y as f32 - row).abs()).max(0.0) * (1.0 - (x as f32 - column).abs()).max(0.0)
        };
        let taps = drawn(25, 25, 1, |x, y, _| (-20..=20).map(|step| light(x, y, step as f32 / 20.0)).sum());
        Psf::from_image(&taps).unwrap()
    };
    let shake = Psf::from_grid(12, &Vec::from_iter((0..144).map(cell))).unwrap();
    [mapped(&blurred(&truth, &shake), f32::round).with_encoding(unsmear::Encoding::PHOTO), truth]
}

#[test]
fn a_shake_gets_a_field_only_if_the_camera_turned() {
    let [image, truth] = shaken_photo(5.0);
    let found = blocking::estimate(&CPU, &image, Finder::Auto).unwrap();
    assert!(found.to_string().contains("turned"), "{found}");
    let single = blocking::estimate(&CPU, &image, Finder::Blind).unwrap();
    let [by_field, by_one] = [found, single]
        .map(|found| psnr(&restored(&image, &found.psf.unwrap(), &Default::default()), &truth));
    assert!(by_field > by_one.max(psnr(&image, &truth)) + 1.0, "{by_field}, {by_one}");

    let [steady, _] = shaken_photo(0.0);
    assert!(!blocking::estimate(&CPU, &steady, Finder::Auto).unwrap().psf.unwrap().varies());
}

#[test]
fn a_focus_that_changes_across_the_frame_is_followed() {
    let truth = wide_photo();
    let disks = Vec::from_iter((0..12).map(|column| shape(&format!("disk:{}", 2.0 + 0.4 * column as f32))));
    let image = blurred(&truth, &Psf::from_grid(12, &disks).unwrap());
    let image = mapped(&image, f32::round).with_encoding(unsmear::Encoding::PHOTO);
    let found = blocking::estimate(&CPU, &image, Finder::Auto).unwrap();
    assert_eq!(found.finding, unsmear::Finding::Focus);
    let result = restored(&image, &found.psf.unwrap(), &Default::default());
    for left in [0, 192, 384] {
        let [result, image, truth] = [&result, &image, &truth].map(|of| of.crop(left, 0, 192, 400).unwrap());
        assert!(psnr(&result, &truth) > psnr(&image, &truth), "from column {left}");
    }
    assert!(psnr(&result, &truth) > psnr(&image, &truth) + 2.0);
}

#[test]
fn a_grid_goes_through_its_file() {
    let folder = Folder::new();
    Document::from(Picture::new(sky(&coma()).0, Depth::F32)).write(&folder.path("sky.fits")).unwrap();
    folder.run("psf sky.fits -o grid.npy --show grid.png");
    folder.run("psf sky.fits -o mean.fits");
    let page = Document::read(&folder.path("sky.fits")).unwrap().pages.remove(0);
    let found = blocking::estimate(&CPU, &page.image, Finder::Auto).unwrap().psf.unwrap();
    let file = io::read_taps(&folder.path("grid.npy")).unwrap();
    let (given, _) = file.psf_for(&page, false).unwrap();
    assert_eq!(file.image.samples(), given.taps());
    assert!(given.varies() && agreement(&blurred(&page.image, &found), &blurred(&page.image, &given)) > 80.0);
    folder.run("restore sky.fits --psf grid.npy --method wiener -o out.fits");
    assert!(folder.read("grid.png").size().width > 15 * folder.read("mean.fits").size().width);

    let mut empty = io::encode_grid(&widening()).unwrap();
    let end = empty.len();
    empty[end - 4 * widening().taps().len()..].fill(0);
    std::fs::write(folder.path("empty.npy"), empty).unwrap();
    folder.assert_refuses(
        &mut folder.command("restore sharp.png --psf empty.npy -o out.png"),
        1,
        "all zeros",
    );
    folder.assert_refuses(&mut folder.command("restore sharp.png --psf lens -o out.png"), 1, "too small");
}
