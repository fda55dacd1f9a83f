//! Stars and beads on a background, which must come out fit to be measured.

use unsmear::{Boundary, Digest, Image, Method, Psf, Restored, Statistics, White, blocking};

use crate::scenes::*;

const SKY: f32 = 400.0;
/// The deviation of the sky's photon noise.
pub const NOISE: f32 = 20.0;
/// Those that fit a background. The default leaves such a picture to Richardson-Lucy.
const METHODS: [Method; 3] = [Method::Unified, Method::RichardsonLucy, Method::Tv];

pub fn psf() -> Psf {
    shape("gaussian:1.5")
}

/// The light of stars on the sky, each given by its column, its row and its peak.
pub fn stars(list: &[(u32, u32, f32)]) -> Image {
    let peak = psf().taps().iter().copied().fold(0.0, f32::max);
    let flux =
        |x, y| list.iter().filter(|star| (star.0, star.1) == (x, y)).map(|star| star.2 / peak).sum::<f32>();
    blocking::blur(&CPU, &drawn(SIDE, SIDE, 1, |x, y, _| SKY + flux(x, y)), &psf(), Boundary::Open).unwrap()
}

pub fn exposed(light: &Image) -> Image {
    noisy(light, 1.0, 0.0)
}

fn run(image: &Image, method: Method) -> Restored {
    blocking::restore(&CPU, image, &psf(), &options(method)).unwrap()
}

/// The samples within this many pixels of a place, less the sky.
fn round(image: &Image, [x, y]: [u32; 2], reach: u32) -> Vec<f32> {
    let square = image.crop(x - reach, y - reach, 2 * reach + 1, 2 * reach + 1).unwrap();
    square.samples().iter().map(|sample| sample - SKY).collect()
}

fn flux(image: &Image, at: [u32; 2]) -> f64 {
    round(image, at, 9).into_iter().map(f64::from).sum()
}

/// The lowest mean of the square rings round the middle pixel.
fn darkest_ring(image: &Image, radii: std::ops::Range<u32>) -> f32 {
    let radius = |i: u32| (i % SIDE).abs_diff(SIDE / 2).max((i / SIDE).abs_diff(SIDE / 2));
    let ring = |r: u32| {
        (0..).zip(image.samples()).filter(|&(i, _)| radius(i) == r).map(|(_, v)| v).sum::<f32>()
            / (8 * r) as f32
    };
    radii.map(ring).fold(f32::MAX, f32::min)
}

#[test]
fn a_star_up_to_a_million_times_the_sky_keeps_its_flux_and_spoils_nothing() {
    for (method, times) in
        METHODS.into_iter().flat_map(|method| [10.0, 1e2, 1e4, 1e6].map(|times| (method, times)))
    {
        let observed = exposed(&stars(&[(48, 48, times * SKY), (20, 70, 2.0 * SKY)]));
        let Restored { image, report, .. } = run(&observed, method);
        assert!(report.points_apart && report.method != Method::Unified);
        let share = flux(&image, [48, 48]) / flux(&observed, [48, 48]);
        assert!((share - 1.0).abs() < 0.01, "{times}: {share} of its flux");
        // A faint star is what total variation smooths.
        for at in [[48, 48], [20, 70]].into_iter().take(if method == Method::Tv { 1 } else { 2 }) {
            assert!(
                round(&image, at, 0)[0] > 2.0 * round(&observed, at, 0)[0],
                "{times}: {at:?} is still blurred"
            );
        }
        let darkest = darkest_ring(&image, 1..20);
        assert!(darkest > SKY - 3.0 * NOISE, "{times}: a ring at {darkest}");
        let is_empty = |i: u32| {
            [[48, 48], [20, 70]].iter().all(|[x, y]| (i % SIDE).abs_diff(*x).max((i / SIDE).abs_diff(*y)) > 6)
        };
        let brightest =
            (0..).zip(image.samples()).filter(|&(i, _)| is_empty(i)).map(|(_, &v)| v).fold(0.0, f32::max);
        assert!(brightest < SKY + 5.0 * NOISE, "{times}: a false star of {brightest}");
    }
}

#[test]
fn the_sky_is_found_under_a_crowd_of_bright_stars() {
    let psf = shape("moffat:4,3");
    let is_star = |x: u32, y: u32| x % 12 == 6 && y % 12 == 6 && x < 70;
    let truth = drawn(SIDE, SIDE, 1, |x, y, _| SKY + if is_star(x, y) { 1e5 * SKY } else { 0.0 });
    let observed = exposed(&blocking::blur(&CPU, &truth, &psf, Boundary::Open).unwrap());
    let image = blocking::restore(&CPU, &observed, &psf, &Default::default()).unwrap().image;
    let places = (1..SIDE - 1).flat_map(|y| (1..SIDE - 1).map(move |x| [x, y]));
    let darkest = places.map(|at| round(&image, at, 1).iter().sum::<f32>() / 9.0).fold(0.0, f32::min);
    assert!(darkest > -3.0 * NOISE, "{darkest}");
}

#[test]
fn a_star_stays_as_it_is_while_another_brightens() {
    let cores = [10.0, 40.0, 1e3, 1e5].map(|times| {
        let observed = exposed(&stars(&[(70, 25, times * SKY), (20, 70, 5.0 * SKY)]));
        round(&run(&observed, Method::Unified).image, [20, 70], 1).iter().sum::<f32>()
    });
    assert!(cores.iter().all(|core| (core / cores[0] - 1.0).abs() < 0.05), "{cores:?}");
}

#[test]
fn a_picture_becomes_a_field_by_degrees() {
    let cloud = |x: u32, y: u32| 250.0 * (x as f32 / 7.0).sin() * (y as f32 / 9.0).sin();
    let results = Vec::from_iter((0..30).map(|step| {
        let light = stars(&[(70, 25, 1.12f32.powi(step) * SKY), (20, 70, SKY)]);
        let cloudy = drawn(SIDE, SIDE, 1, |x, y, _| light.samples()[(y * SIDE + x) as usize] + cloud(x, y));
        run(&exposed(&cloudy), Method::Unified)
    }));
    assert!(!results[0].report.points_apart);
    assert!(results[29].report.points_apart && results[29].report.points_share.is_none());
    let cores = Vec::from_iter(results.iter().map(|result| round(&result.image, [20, 70], 0)[0]));
    let largest_step = cores.windows(2).map(|pair| (pair[1] - pair[0]).abs()).fold(0.0, f32::max);
    assert!(largest_step < 0.5 * (cores[29] - cores[0]).abs(), "{cores:?}");
}

#[test]
fn faint_stars_keep_the_flux_that_they_show() {
    let places = Vec::from_iter((0..9).map(|index| [18 + 30 * (index % 3), 18 + 30 * (index / 3)]));
    for deviations in [2.0, 4.0, 10.0] {
        let observed =
            exposed(&stars(&Vec::from_iter(places.iter().map(|&[x, y]| (x, y, deviations * NOISE)))));
        let total = |image: &Image| places.iter().map(|&at| flux(image, at)).sum::<f64>();
        let share = total(&run(&observed, Method::Unified).image) / total(&observed);
        assert!((share - 1.0).abs() < 0.03, "{deviations} deviations high: {share} of their flux");
    }
}

#[test]
fn the_sky_between_bright_filaments_stays_even() {
    let distance = |x: u32, y: u32| {
        let to_circle = |[column, row, radius]: [f32; 3]| (x as f32 - column).hypot(y as f32 - row) - radius;
        [[40.0, 44.0, 26.0], [54.0, 50.0, 28.0], [48.0, 40.0, 12.0]]
            .map(to_circle)
            .into_iter()
            .map(f32::abs)
            .fold(f32::MAX, f32::min)
    };
    for times in [30.0, 3e2, 3e4] {
        let scene = drawn(SIDE, SIDE, 1, |x, y, _| SKY + times * SKY * (-distance(x, y).powi(2)).exp());
        let light = blocking::blur(&CPU, &scene, &psf(), Boundary::Open).unwrap();
        let result = run(&exposed(&light), Method::Unified).image;
        for (x, y) in (1..SIDE - 1).flat_map(|y| (1..SIDE - 1).map(move |x| (x, y))) {
            let height = round(&result, [x, y], 1).iter().sum::<f32>() / 9.0 / NOISE;
            assert!(height > -3.0, "{times}: a ring of {height} at {x}, {y}");
            // A false source stands above the blurred light, by more than the noise there.
            let glare = round(&light, [x, y], 1).into_iter().fold(0.0, f32::max);
            let allowed = glare / NOISE + 3.0 * (1.0 + glare / SKY).sqrt();
            assert!(
                height < allowed || distance(x, y) < 3.0,
                "{times}: a false source of {height} at {x}, {y}"
            );
        }
    }
}

#[test]
fn a_bright_star_digs_no_moat_in_a_nebula() {
    let nebula = |x: u32, y: u32| SKY * (-(x as f32 - 40.0).hypot(y as f32 - 52.0).powi(2) / 800.0).exp();
    let light = stars(&[(48, 48, 1e3 * SKY)]);
    let with_nebula = |image: &Image, sign: f32| {
        drawn(SIDE, SIDE, 1, |x, y, _| image.samples()[(y * SIDE + x) as usize] + sign * nebula(x, y))
    };
    let result = run(&exposed(&with_nebula(&light, 1.0)), Method::Unified).image;
    let darkest = darkest_ring(&with_nebula(&result, -1.0), 1..20);
    assert!(darkest > SKY - 3.0 * NOISE, "a ring at {darkest}");
}

#[test]
fn a_lane_of_dust_between_stars_stays_dark() {
    let light = stars(&[(20, 20, 100.0 * SKY), (70, 70, 30.0 * SKY)]);
    let dust = |x: u32| 300.0 * (-(x as f32 - 48.0).powi(2) / 8.0).exp();
    let observed =
        exposed(&drawn(SIDE, SIDE, 1, |x, y, _| light.samples()[(y * SIDE + x) as usize] - dust(x)));
    let result = run(&observed, Method::Unified);
    let depth = SKY - result.image.crop(48, 0, 1, SIDE).unwrap().samples().iter().sum::<f32>() / SIDE as f32;
    assert!(result.report.points_apart && depth > 270.0, "{depth} of 300");
}

#[test]
fn a_stars_colour_holds() {
    let planes = [1.0, 0.3, 0.05].map(|share| stars(&[(48, 48, share * 1e3 * SKY)]));
    let observed =
        exposed(&drawn(SIDE, SIDE, 3, |x, y, c| planes[c as usize].samples()[(y * SIDE + x) as usize]));
    let [before, after] =
        [&observed, &run(&observed, Method::Unified).image].map(|image| round(image, [48, 48], 0));
    let gains = [0, 1, 2].map(|channel| after[channel] / before[channel]);
    assert!(gains.iter().all(|gain| (gain / gains[0] - 1.0).abs() < 0.05), "{gains:?}");
}

#[test]
fn hot_pixels_and_an_empty_border_are_no_data() {
    let clean = exposed(&stars(&[(48, 48, 50.0 * SKY), (14, 30, 10.0 * SKY)]));
    let is_hot = |x: u32, y: u32| (x, y) == (70, 20) || x == y && (70..74).contains(&x);
    let is_empty = |x: u32, y: u32| x < 4 + y / 16;
    let spoilt = drawn(SIDE, SIDE, 1, |x, y, _| match clean.samples()[(y * SIDE + x) as usize] {
        _ if is_empty(x, y) => 0.0,
        sample => sample + if is_hot(x, y) { 9000.0 } else { 0.0 },
    });
    let (expected, result) = (run(&clean, Method::Unified).image, run(&spoilt, Method::Unified));
    assert_eq!((result.report.hot_pixels, result.report.unseen), (5, 624));
    for (i, found) in (0..).zip(result.image.samples()) {
        let [x, y] = [i % SIDE, i / SIDE];
        let (wanted, slack) =
            if is_hot(x, y) || is_empty(x, y) { (&spoilt, 0.01) } else { (&expected, 2.0 * NOISE) };
        let wanted = wanted.samples()[i as usize];
        assert!(
            (found - wanted).abs() <= slack + 0.02 * (wanted - SKY).max(0.0),
            "{found} for {wanted} at {x}, {y}"
        );
    }
}

#[test]
fn hot_pixels_are_no_data_in_a_linear_photo_too() {
    let (_, clean) = framed(&mapped(&photo(SIDE + 32, SIDE + 32), |v| 0.2 * v), &psf(), 0.001);
    let hot = [3 * (20 * SIDE + 30) as usize, 3 * (61 * SIDE + 55) as usize + 1];
    let mut spoilt = clean.clone();
    hot.iter().for_each(|&at| spoilt.samples_mut()[at] = 0.9);
    for method in METHODS {
        let mut options = options(method);
        options.white = White::None;
        let expected = blocking::restore(&CPU, &clean, &psf(), &options).unwrap();
        let mut result = blocking::restore(&CPU, &spoilt, &psf(), &options).unwrap();
        assert!(!result.report.points_apart);
        assert_eq!([expected.report.hot_pixels, result.report.hot_pixels], [0, 2], "{method}");
        for at in hot {
            assert!((result.image.samples()[at] - 0.9).abs() < 1e-5, "{method}");
            result.image.samples_mut()[at] = expected.image.samples()[at];
        }
        let agreement = psnr(&result.image, &expected.image);
        assert!(agreement > 55.0, "{method}: {agreement:.0} dB");
    }
}

#[test]
fn thin_trails_are_not_cosmic_rays() {
    let trail = shape("motion:9,0");
    let scene = drawn(SIDE, SIDE, 1, |x, y, _| SKY + 1e5 * f32::from((x % 32, y % 32) == (16, 16)));
    let observed = exposed(&blocking::blur(&CPU, &scene, &trail, Boundary::Open).unwrap());
    let report = blocking::restore(&CPU, &observed, &trail, &options(Method::Unified)).unwrap().report;
    assert!(report.points_apart && report.hot_pixels == 0, "{report}");
}

#[test]
fn a_part_of_a_field_comes_out_as_in_the_whole() {
    let tile = stars(&[(48, 48, 100.0 * SKY), (20, 70, 3.0 * SKY)]);
    let whole = exposed(&drawn(4 * SIDE, SIDE, 1, |x, y, _| {
        tile.samples()[(y * SIDE + x % SIDE) as usize] + x as f32
    }));
    let options = options(Method::Unified);
    let digest = Digest::of_part(&whole, (0, 0), whole.size(), &psf(), &options).unwrap();
    let statistics = pollster::block_on(Statistics::new(&CPU, &digest, &psf(), &options)).unwrap();
    let part = whole.crop(0, 0, 2 * SIDE + Statistics::overlap(psf().side(), &options), SIDE).unwrap();
    let mut restorer =
        pollster::block_on(unsmear::Restorer::new(&CPU, part.size(), &psf(), &options)).unwrap();
    let part = pollster::block_on(restorer.run_part(&part, &psf(), &statistics)).unwrap().image;
    let [part, whole] = [part, run(&whole, Method::Unified).image]
        .map(|image| mapped(&image.crop(0, 0, 2 * SIDE, SIDE).unwrap(), |v| v / NOISE));
    assert!(psnr(&part, &whole) > 20.0, "they differ by {:.0} dB of the noise", -psnr(&part, &whole));
}

#[test]
fn wiener_narrows_stars_without_a_ring() {
    let observed = exposed(&stars(&[(48, 48, 100.0 * SKY), (20, 70, 2.0 * SKY)]));
    let result = run(&observed, Method::Wiener).image;
    for at in [[48, 48], [20, 70]] {
        let [before, after] = [&observed, &result].map(|image| round(image, at, 1).iter().sum::<f32>());
        assert!(after > 1.1 * before, "{at:?}: from {before} to {after}");
        let share = flux(&result, at) / flux(&observed, at);
        assert!((share - 1.0).abs() < 0.01, "{at:?}: {share} of its flux");
    }
    let darkest = darkest_ring(&result, 1..20);
    assert!(darkest > SKY - 3.0 * NOISE, "a ring at {darkest}");
}

#[test]
fn wiener_is_linear() {
    let [a, b] = [stars(&[(48, 48, 1e3 * SKY)]), stars(&[(52, 45, 5.0 * SKY)])].map(|light| exposed(&light));
    let sum = |a: &Image, b: &Image| {
        drawn(SIDE, SIDE, 1, |x, y, _| {
            [a, b].map(|image| image.samples()[(y * SIDE + x) as usize]).iter().sum()
        })
    };
    let mut options = options(Method::Wiener);
    options.lambda = Some(0.05);
    let [of_a, of_b, of_sum] = [&a, &b, &sum(&a, &b)].map(|image| restored(image, &psf(), &options));
    let errors =
        sum(&of_a, &of_b).into_samples().into_iter().zip(of_sum.samples()).map(|(a, b)| (a - b).abs());
    assert!(errors.fold(0.0, f32::max) < 0.05 * NOISE);
}

#[test]
fn a_clipped_lamp_has_no_dark_halo() {
    let light = mapped(&stars(&[(48, 48, 20.0 / 0.3 * SKY)]), |v| 0.3 * v / SKY);
    let observed = mapped(&noisy(&light, 0.0, 0.002), |v| v.min(1.0));
    for method in METHODS {
        let mut options = options(method);
        options.white = White::Level(1.0);
        let darkest = darkest_ring(&restored(&observed, &psf(), &options), 1..20);
        assert!(darkest > 0.85 * 0.3, "{method}: a ring at {darkest} on 0.3");
    }
}

#[test]
fn stars_get_no_dark_ring_from_a_psf_that_is_too_wide() {
    let middle = |x: u32, y: u32| f32::from((x % 32, y % 32) == (16, 16));
    let stars = drawn(SIDE, SIDE, 1, |x, y, _| 1000.0 + 3.0 * x as f32 + 40_000.0 * middle(x, y));
    let observed =
        noisy(&blocking::blur(&CPU, &stars, &shape("gaussian:1.3"), Boundary::Open).unwrap(), 0.0, 10.0);
    for method in METHODS {
        let result = restored(&observed, &shape("gaussian:1.6"), &options(method));
        let deepest = result.samples().iter().zip(stars.samples()).filter(|(_, truth)| **truth < 2000.0);
        let deepest = deepest.map(|(value, truth)| truth - value).fold(0.0, f32::max);
        assert!(deepest < 200.0, "{method}: {deepest} below a sky with stars of 3800");
    }
}

#[test]
fn stars_narrower_than_the_psf_are_not_erased() {
    let star = |x: u32, y: u32, at: u32, sigma: f32| {
        (-((x.abs_diff(at).pow(2) + y.abs_diff(at).pow(2)) as f32) / (2.0 * sigma * sigma)).exp()
    };
    let sky =
        drawn(SIDE, SIDE, 1, |x, y, _| 3000.0 + 9000.0 * star(x, y, 24, 2.0) + 2500.0 * star(x, y, 64, 1.2));
    let (observed, mut psf) = (noisy(&sky, 0.0, 100.0), shape("gaussian:2"));
    psf.rough = true;
    let flux =
        |image: &Image| image.crop(59, 59, 11, 11).unwrap().samples().iter().map(|v| v - 3000.0).sum::<f32>();
    let share = flux(&restored(&observed, &psf, &options(Method::Unified))) / flux(&sky);
    assert!((0.7..1.3).contains(&share), "{share} of its light is left");
}
