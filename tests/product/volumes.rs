//! Z-stacks in the library: their PSFs, and restoring them in 3-D.

use std::ops::ControlFlow;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, StandardNormal};
use unsmear::blocking::Pipeline;
use unsmear::{Context, Extent, Method, Optics, Options, Psf, Region, RestoredVolume, Volume, VolumeProblem};

use crate::scenes::*;

pub const EXTENT: Extent = Extent { width: 48, height: 40, depth: 20 };
pub const OFFSET: f32 = 100.0;

pub fn optics(spec: &str, [pixel, spacing]: [f64; 2]) -> Optics {
    let mut optics: Optics = spec.parse().unwrap();
    optics.pixel = Some([pixel; 2]);
    optics.spacing = Some(spacing);
    optics
}

/// Its reach is cut short, to keep the tests quick.
pub fn psf(spec: &str) -> Psf {
    optics(spec, [70.0, 200.0]).to_psf([9, 13, 13].into()).unwrap()
}

pub fn positions(extent: Extent) -> impl Iterator<Item = [i32; 3]> {
    let [depth, height, width] = extent.axes().map(|len| len as i32);
    (0..depth * height * width).map(move |at| [at / width / height, at / width % height, at % width])
}

/// Copies of some taps, each centred on a point and with this much light, on the camera's offset.
pub fn stamped(extent: Extent, taps: &Psf, points: &[([i32; 3], f32)]) -> Vec<f32> {
    let mut samples = vec![OFFSET; extent.voxels().unwrap() as usize];
    let [lens, own] = [extent, taps.extent()].map(|extent| extent.axes().map(|len| len as i32));
    for (point, light) in points {
        for (offset, tap) in positions(taps.extent()).zip(taps.taps()) {
            let at = [0, 1, 2].map(|axis| point[axis] + offset[axis] - own[axis] / 2);
            if (0..3).all(|axis| (0..lens[axis]).contains(&at[axis])) {
                samples[((at[0] * lens[1] + at[1]) * lens[2] + at[2]) as usize] += light * tap;
            }
        }
    }
    samples
}

pub fn with_noise(samples: Vec<f32>) -> Vec<f32> {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let noisy = |sample: f32| {
        let normal: f32 = StandardNormal.sample(&mut random);
        sample + (4.0 + sample - OFFSET).sqrt() * normal
    };
    samples.into_iter().map(noisy).collect()
}

/// The truth and the observation of small blobs, some of which lie beyond the faces.
pub fn specimen(extent: Extent, psf: &Psf) -> [Vec<f32>; 2] {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let mut points = Vec::new();
    for _ in 0..extent.voxels().unwrap() / 800 {
        let centre = extent.axes().map(|len| random.random_range(-3..len as i32 + 3));
        let light = random.random_range(1000.0..4000.0);
        let blob =
            positions([2, 3, 3].into()).map(|at| ([0, 1, 2].map(|axis| centre[axis] + at[axis]), light));
        points.extend(blob);
    }
    let point = Psf::from_taps(1, 1, &[1.0]).unwrap();
    [stamped(extent, &point, &points), with_noise(stamped(extent, psf, &points))]
}

pub fn correlation(a: &[f32], b: &[f32]) -> f64 {
    let centred = |values: &[f32]| {
        let mean = sum(values) / values.len() as f64;
        Vec::from_iter(values.iter().map(|&value| f64::from(value) - mean))
    };
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let [a, b] = [a, b].map(centred);
    dot(&a, &b) / (dot(&a, &a) * dot(&b, &b)).sqrt()
}

fn sum(values: &[f32]) -> f64 {
    values.iter().copied().map(f64::from).sum()
}

/// In dB, beside the first one's peak.
pub fn agreement(a: &[f32], b: &[f32]) -> f64 {
    assert_eq!(a.len(), b.len());
    let peak = a.iter().copied().fold(0.0, f32::max);
    unsmear::statistics::psnr(a.iter().zip(b).map(|(a, b)| (a - b) / peak))
}

pub fn solve(
    context: &Context,
    problem: VolumeProblem<'_>,
    options: &Options,
) -> unsmear::Result<RestoredVolume> {
    let mut pipeline = Pipeline::new(context, options)?;
    let statistics = pipeline.analyse_volume(problem)?;
    pipeline.restore_volume(problem, &statistics, |_| ControlFlow::Continue(()))
}

pub fn restored_samples(extent: Extent, samples: &[f32], psf: &Psf, options: &Options) -> Vec<f32> {
    let volume = Volume::new(extent, samples.to_vec()).unwrap();
    solve(&CPU, VolumeProblem::new(&volume, psf), options).unwrap().volume.to_samples().unwrap()
}

#[test]
fn each_classical_method_sharpens_a_stack_and_keeps_its_flux() {
    for spec in ["widefield:1.4,520", "confocal:1.4,520"] {
        let psf = psf(spec);
        let [truth, blurred] = specimen(EXTENT, &psf);
        for (method, most_left) in [(Method::Unified, 0.5), (Method::Tv, 0.8), (Method::Wiener, 0.8)] {
            let result = restored_samples(EXTENT, &blurred, &psf, &options(method));
            let [before, after] = [&blurred, &result].map(|volume| 1.0 - correlation(volume, &truth).powi(2));
            assert!(after < most_left * before, "{spec}, {method}: {before} to {after}");
            assert!((sum(&result) / sum(&blurred) - 1.0).abs() < 0.01, "{spec}, {method}");
        }
    }
}

#[test]
fn a_clean_cell_that_fills_the_stack_stays_solid() {
    let ball = |extent: Extent, radius: f32| {
        let middle = extent.axes().map(|len| len as i32 / 2);
        let distance = |at: [i32; 3]| (0..3).map(|axis| (at[axis] - middle[axis]).pow(2)).sum::<i32>() as f32;
        Vec::from_iter(positions(extent).map(|at| (-distance(at) / radius.powi(2)).exp()))
    };
    let extent = Extent { width: 24, height: 24, depth: 11 };
    for (radius, blur) in [(2.5, 2.0), (4.0, 2.0), (4.0, 3.0), (6.0, 3.0)] {
        let psf = Psf::from_slices([15; 3].into(), &ball([15; 3].into(), blur)).unwrap();
        let seen = Vec::from_iter(ball(extent, radius).iter().map(|light| OFFSET + 1000.0 * light));
        let truth = ball(extent, f32::sqrt(radius * radius - blur * blur));
        let restored = restored_samples(extent, &seen, &psf, &Options::default());
        assert!(correlation(&restored, &truth) > correlation(&seen, &truth), "{radius} under {blur}");
    }
}

#[test]
fn an_even_glow_has_no_bright_or_dark_faces() {
    let glow = with_noise(vec![OFFSET + 400.0; EXTENT.voxels().unwrap() as usize]);
    for method in [Method::RichardsonLucy, Method::Tv, Method::Wiener] {
        let result = restored_samples(EXTENT, &glow, &psf("widefield:1.4,520"), &options(method));
        for (axis, len) in EXTENT.axes().into_iter().enumerate() {
            for face in [0, len as i32 - 1] {
                let on_face = positions(EXTENT).zip(&result).filter(|(at, _)| at[axis] == face);
                let values = Vec::from_iter(on_face.map(|(_, &value)| value));
                let level = sum(&values) / values.len() as f64;
                assert!((level - 500.0).abs() < 5.0, "{method}, axis {axis}, at {face}: {level}");
            }
        }
    }
}

#[test]
fn tiles_in_three_axes_and_a_region_agree_with_the_whole() {
    let extent = Extent { width: 88, height: 88, depth: 88 };
    let psf = psf("confocal:1.4,520");
    let [_, blurred] = specimen(extent, &psf);
    let volume = Volume::new(extent, blurred).unwrap();
    let mut problem = VolumeProblem::new(&volume, &psf);
    let mut options = options(Method::RichardsonLucy);
    options.iterations = Some(20);
    let whole = solve(&CPU, problem, &options).unwrap().volume;
    options.memory = Some(34 << 20);
    let tiled = solve(&CPU, problem, &options).unwrap();
    assert!(tiled.report.tiles >= 8, "{}", tiled.report.tiles);
    let seams = agreement(&whole.to_samples().unwrap(), &tiled.volume.to_samples().unwrap());
    assert!(seams > 50.0, "{seams}");

    problem.region = Region { left: 40, top: 50, width: 20, height: 24 };
    options.memory = None;
    let part = solve(&CPU, problem, &options).unwrap().volume.to_samples().unwrap();
    let cut = whole.slices().flat_map(|slice| slice.unwrap().crop(40, 50, 20, 24).unwrap().into_samples());
    assert!(agreement(&Vec::from_iter(cut), &part) > 50.0);
}

#[test]
fn what_is_masked_or_no_data_stays_and_does_not_spread() {
    let psf = psf("confocal:1.4,520");
    let [_, blurred] = specimen(EXTENT, &psf);
    let plain = restored_samples(EXTENT, &blurred, &psf, &Options::default());
    let mut spoilt = blurred.clone();
    spoilt[5030] = f32::NAN;
    spoilt.iter_mut().skip(30).step_by(48 * 40).for_each(|hot| *hot = 60_000.0);
    let volume = Volume::new(EXTENT, spoilt.clone()).unwrap();
    let mask = drawn(48, 40, 1, |x, _, _| f32::from(x >= 8));
    let hot = drawn(48, 40, 1, |x, y, _| f32::from([x, y] == [30, 0]));
    let mut problem = VolumeProblem::new(&volume, &psf);
    (problem.mask, problem.ignore) = (Some(&mask), Some(&hot));
    let restored = solve(&CPU, problem, &Options::default()).unwrap();
    assert_eq!(restored.report.unseen, 21);

    let mut result = restored.volume.to_samples().unwrap();
    for (index, [_, y, x]) in positions(EXTENT).enumerate() {
        if x < 8 || [x, y] == [30, 0] || index == 5030 {
            assert_eq!(result[index].to_bits(), spoilt[index].to_bits());
            result[index] = plain[index];
        }
    }
    assert!(agreement(&plain, &result) > 45.0, "{}", agreement(&plain, &result));
}

#[test]
fn a_psf_that_is_deeper_than_the_stack_is_cut_to_what_joins_its_slices() {
    let extent = Extent { depth: 4, ..EXTENT };
    let psf = psf("widefield:1.4,520");
    let [truth, blurred] = specimen(extent, &psf);
    let result = restored_samples(extent, &blurred, &psf, &Options::default());
    assert!(psf.depth() > 4 * extent.depth);
    assert!(correlation(&result, &truth) > correlation(&blurred, &truth) + 0.1);
    assert!((sum(&result) / sum(&blurred) - 1.0).abs() < 0.01);
}

#[test]
fn stacks_of_any_shape_and_level_give_a_finite_result_or_a_reason() {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    for case in 0..24 {
        let extent = Extent::from([2..12, 1..20, 1..20].map(|lens| random.random_range(lens)));
        let [level, spread] =
            [[0.0, 0.0], [7.0, 0.0], [-5.0, 1.0], [1e-6, 1e-6], [1e9, 1e3], [0.0, 3.0]][case % 6];
        let samples = (0..extent.voxels().unwrap()).map(|_| level + spread * random.random::<f32>());
        let samples = Vec::from_iter(samples);
        let method = [Method::Unified, Method::Tv, Method::Wiener, Method::Unified][case / 6];
        let mut options = options(method);
        options.boundary = if case >= 18 { unsmear::Boundary::Periodic } else { options.boundary };
        let result = restored_samples(extent, &samples, &psf("confocal:1.4,520"), &options);
        let room = 30.0 * spread + 1e-3 * level.abs() + 1e-4;
        assert!(
            result.iter().all(|value| (value - level).abs() <= room),
            "{extent}, {method}, {level}: {result:?}"
        );
    }
    let volume = Volume::new(EXTENT, vec![1.0; 38400]).unwrap();
    let deep = psf("confocal:1.4,520");
    assert_fails(solve(&CPU, VolumeProblem::new(&volume, &deep), &options(Method::Nbdn)), "2-D network");
    assert_fails(unsmear::blocking::restore(&CPU, &photo(32, 32), &deep, &Options::default()), "no z-stack");
}

/// In nanometres, along an axis through the origin.
fn half_width(psf: &Psf, axis: usize, step: f64) -> f64 {
    let middle = psf.extent().axes().map(|len| len as i32 / 2);
    let is_on_axis = |at: &[i32; 3]| {
        (0..3).all(|other| at[other] == middle[other] || other == axis && at[axis] > middle[axis])
    };
    let line = Vec::from_iter(
        positions(psf.extent())
            .zip(psf.taps())
            .filter(|(at, _)| is_on_axis(at))
            .map(|(_, &tap)| f64::from(tap)),
    );
    let below = line.iter().position(|&tap| tap < line[0] / 2.0).unwrap();
    2.0 * step * (below as f64 - (line[0] / 2.0 - line[below]) / (line[below - 1] - line[below]))
}

#[test]
fn a_low_aperture_has_the_widths_of_the_textbook() {
    let [wide, confocal] = ["widefield:0.3,500", "confocal:0.3,500,1,1,0.05"]
        .map(|spec| optics(spec, [100.0, 1000.0]).to_psf([15, 24, 24].into()).unwrap());
    let lateral = 0.514 * 500.0 / 0.3;
    let axial = 0.886 * 500.0 / (1.0 - 0.91f64.sqrt());
    assert!((half_width(&wide, 2, 100.0) / lateral - 1.0).abs() < 0.03);
    assert!((half_width(&wide, 0, 1000.0) / axial - 1.0).abs() < 0.03);
    // A closed pinhole squares the PSF, and the laser's wavelength is a little shorter.
    assert!((half_width(&confocal, 2, 100.0) / lateral - 0.69).abs() < 0.03);
}

#[test]
fn a_watery_specimen_lengthens_the_psf_but_does_not_move_it() {
    let [matched, watery] = ["widefield:1.4,520", "widefield:1.4,520,1.518,1.33"]
        .map(|spec| optics(spec, [65.0, 100.0]).to_psf([100, 8, 8].into()).unwrap());
    assert!(half_width(&watery, 0, 100.0) > 1.3 * half_width(&matched, 0, 100.0));
    let (peak, _) = positions(watery.extent()).zip(watery.taps()).max_by(|a, b| a.1.total_cmp(b.1)).unwrap();
    assert_eq!(peak, watery.extent().axes().map(|len| len as i32 / 2));
}

#[test]
fn optics_that_cannot_be_are_refused() {
    for (spec, voxel, cause) in [
        ("widefield:1.4,520,1.33", 65.0, "cannot be above the immersion's index"),
        ("widefield:1.4,0.52", 65.0, "from 200 to 2000 nanometres"),
        ("widefield:nan,520", 65.0, "NA must be"),
        ("confocal:1.4", 65.0, "wavelength is not known"),
        ("widefield:1.4,520", 0.065, "voxel's sides"),
    ] {
        assert_fails(optics(spec, [voxel, 200.0]).to_psf(EXTENT), cause);
    }
    assert_fails("widefield:1,4,520,1,2,3".parse::<Optics>(), "a point for decimals");
}

#[test]
fn beads_are_averaged_without_their_offset_and_put_on_other_voxels() {
    let fine = optics("confocal:1.4,520", [50.0, 100.0]).to_psf([10, 12, 12].into()).unwrap();
    let extent = Extent { width: 110, height: 100, depth: 30 };
    let alone = [[14, 20, 20], [12, 25, 80], [17, 75, 22]].map(|at| (at, 2e5));
    let at_the_edge = ([15, 98, 80], 2e5);
    let beads = with_noise(stamped(extent, &fine, &[&alone[..], &[at_the_edge]].concat()));
    let beads = Volume::new(extent, beads).unwrap();
    let coarse = optics("confocal:1.4,520", [75.0, 200.0]).to_psf([10, 12, 12].into()).unwrap();
    for (zoom, expected) in [([1.0; 3], &fine), ([2.0, 1.5, 1.5], &coarse)] {
        let (found, notes) = Psf::from_beads(&beads, zoom).unwrap();
        assert_eq!(notes[0], "3 beads were averaged");
        let [found, expected] =
            [&found, expected].map(|psf| stamped([15, 21, 21].into(), psf, &[([7, 10, 10], 1e5)]));
        assert!(correlation(&found, &expected) > 0.99, "{}", correlation(&found, &expected));
        assert!(agreement(&expected, &found) > 40.0, "{}", agreement(&expected, &found));
    }
}
