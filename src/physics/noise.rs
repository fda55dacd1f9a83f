//! Measuring the noise and the detail of a blurred image.
//!
//! The PSF all but erases some frequencies, so a filter that passes only those leaves noise. The
//! square of its output is fitted as `read² + shot * intensity + leak * activity`, where the last
//! term takes up what little of the scene gets through.
//!
//! Scanning, resampling and stacking smooth the noise, and leave little of it in those frequencies.
//! So whatever a middle band holds beyond what the PSF could have let through counts as noise too.

use rustfft::FftPlanner;
use rustfft::num_complex::Complex64;

use super::Operator;
use crate::graph::{Spectrum, Tensor};
use crate::image::statistics::{NORMAL_MEDIAN, quantile};
use crate::psf::Psf;

/// The side of a probe's filters.
pub const SIDE: usize = 65;
/// The side of the frequency grid on which they are designed.
const GRID: usize = 128;
const FITS: usize = 5;
/// The side of the square by which a place is judged calm.
const CALM_SIDE: u32 = 21;

/// The filters that measure images blurred by one PSF, each with a noise gain of 1.
pub struct Probe {
    /// Passes what the PSF erased.
    pub quiet: Vec<f32>,
    /// Passes coarse detail, which survives blur and stands above noise.
    pub coarse: Vec<f32>,
    /// The mean square that `coarse` gives for a scene whose mean squared gradient is 1.
    pub coarse_gain: f32,
    /// Passes what lies between.
    pub middle: Vec<f32>,
    /// The ratio of `middle`'s mean square to `coarse`'s for the sharpest scene, a white one.
    pub middle_share: f32,
    /// The PSF itself, or a point if it is too large for these filters.
    pub psf: Vec<f32>,
}

impl Probe {
    /// `reach` is the deviation of the quiet filter's window, in pixels. A wider one picks out
    /// narrower gaps in the spectrum, but has less of a small image to work on.
    ///
    /// JPEG and demosaicing smooth most of the finest noise, so theirs is measured at the frequencies they spare.
    pub fn new(psf: &Psf, reach: f64, is_smoothed: bool) -> Self {
        let white = power(psf);
        let second_difference = |k: usize| 2.0 - 2.0 * (std::f64::consts::TAU * k as f64 / GRID as f64).cos();
        let roughness = Vec::from_iter(
            (0..GRID * GRID).map(|i| second_difference(i / GRID) + second_difference(i % GRID)),
        );
        // The power left of a scene whose spectrum falls as 1 / roughness.
        let left = Vec::from_iter(white.iter().zip(&roughness).map(|(power, r)| power / (r + 1e-3)));

        let coarse = Vec::from_iter(roughness.iter().map(|r| r / (1.0 + 2.0 * r).powf(2.5)));
        let middle = Vec::from_iter(roughness.iter().map(|r| r * r * (-r / 0.8).exp()));
        let spared = Vec::from_iter(roughness.iter().map(|r| r * r * (-r / 0.5).exp()));
        let median = quantile(left.iter().copied(), 0.5);
        let (band, faint) = match is_smoothed {
            true => (&spared, 0.1 * mean_gain(&spared, &left)),
            false => (&roughness, 0.003 * median + 1e-8),
        };
        let quiet = left.iter().zip(band).map(|(power, gain)| (faint / (power + faint)).powi(2) * gain);
        let point = Psf::from_taps(1, 1, &[1.0]).expect("one tap");
        Self {
            coarse_gain: mean_gain(&coarse, &left) as f32,
            middle_share: (mean_gain(&middle, &white) / mean_gain(&coarse, &white)) as f32,
            quiet: taps(quiet, reach),
            coarse: taps(coarse.into_iter(), 8.0),
            middle: taps(middle.into_iter(), 8.0),
            psf: if psf.side() <= SIDE as u32 && psf.depth() == 1 { psf } else { &point }
                .centred(SIDE as u32),
        }
    }

    /// What [`record`] takes, and then the PSF.
    pub fn arrays(&self) -> [&[f32]; 5] {
        [&self.quiet, &self.coarse, &self.middle, std::slice::from_ref(&self.middle_share), &self.psf]
    }
}

/// What a PSF lets through of each frequency of the grid. The slices of a volume are taken to have
/// nothing in common, so that theirs add up.
fn power(psf: &Psf) -> Vec<f64> {
    let width = psf.width() as usize;
    let mut power = vec![0.0; GRID * GRID];
    for slice in psf.taps().chunks(width * psf.height() as usize) {
        let mut response = vec![Complex64::ZERO; GRID * GRID];
        for (index, &tap) in slice.iter().enumerate() {
            response[index / width % GRID * GRID + index % width % GRID] += f64::from(tap);
        }
        transform(&mut response);
        power.iter_mut().zip(response).for_each(|(sum, gain)| *sum += gain.norm_sqr());
    }
    power
}

/// The mean of a power spectrum, as seen through a filter with a noise gain of 1.
fn mean_gain(response: &[f64], power: &[f64]) -> f64 {
    let passed: f64 = response.iter().zip(power).map(|(gain, power)| gain * gain * power).sum();
    passed / response.iter().map(|gain| gain * gain).sum::<f64>()
}

/// A 2-D DFT. It leaves the grid transposed, so a second one turns it back.
fn transform(grid: &mut [Complex64]) {
    let fft = FftPlanner::new().plan_fft_forward(GRID);
    fft.process(grid);
    (0..GRID).for_each(|y| (0..y).for_each(|x| grid.swap(y * GRID + x, x * GRID + y)));
    fft.process(grid);
}

/// The windowed taps of an even response, with a sum of 0 and a sum of squares of 1.
fn taps(response: impl Iterator<Item = f64>, reach: f64) -> Vec<f32> {
    let mut grid = Vec::from_iter(response.map(Complex64::from));
    transform(&mut grid);
    let windowed = (0..SIDE * SIDE).map(|index| {
        let [y, x] = [index / SIDE, index % SIDE].map(|at| at as isize - SIDE as isize / 2);
        let window = (-((y * y + x * x) as f64) / (2.0 * reach * reach)).exp();
        (
            window
                * grid[y.rem_euclid(GRID as isize) as usize * GRID + x.rem_euclid(GRID as isize) as usize].re,
            window,
        )
    });
    let (sum, area) =
        windowed.clone().fold((0.0, 0.0), |(sum, area), (tap, window)| (sum + tap, area + window));
    let taps = Vec::from_iter(windowed.map(|(tap, window)| tap - sum * window / area));
    let norm = taps.iter().map(|tap| tap * tap).sum::<f64>().sqrt();
    taps.iter().map(|tap| (tap / norm) as f32).collect()
}

pub struct Measurement<'g> {
    pub shot: Tensor<'g>,
    pub read: Tensor<'g>,
    /// The mean square of the coarse filter's output, noise included.
    pub activity: Tensor<'g>,
    /// 1 if most of the noise is of the smoothed kind.
    pub is_smoothed: Tensor<'g>,
}

/// `y` holds patches of the image as its channels. `inside` is 0 on their edges, beyond them, and
/// where nothing was seen.
pub fn record<'g>(
    y: Tensor<'g>,
    inside: Tensor<'g>,
    inverse_white: Tensor<'g>,
    [quiet, coarse, middle, middle_share]: [Tensor<'g>; 4],
) -> Measurement<'g> {
    // Keeping the arithmetic out of the FFTs lets them all share their pipelines.
    let spectrum = |taps: Tensor<'g>| Spectrum::of(taps.settle(), [y.shape().height, y.shape().width]);
    let nearby = spectrum(quiet.square());
    let [quiet, coarse, middle] = [quiet, coarse, middle].map(|taps| spectrum(taps).filter(y));
    let spoilt = (y * inverse_white).greater(0.999).max(1.0 - inside);
    let [spoilt, intensity, activity] = [spoilt, y, coarse.square()].map(|x| nearby.filter(x));

    // If edges and clipping spoil every sample, spoilt ones are better than none.
    let usable = spoilt.less(1e-3) + 1e-6 * inside;
    let count = usable.sum() + 1e-30;
    let [energy, intensity, activity] = [quiet.square(), intensity.relu(), activity.relu()];
    let units = [energy, intensity, activity].map(|x| (usable * x).sum() / count + 1e-30);

    let third = y.graph().full(count.shape(), 1.0 / 3.0);
    let mut fit = [third; 3];
    for _ in 0..FITS {
        let terms = [quiet.square() / units[0], intensity / units[1], activity / units[2]];
        fit = refit(fit, terms, usable / count);
    }
    let [read, shot, _] = fit.map(|share| share * units[0]);
    // Noise shows best in the calmest quarter. Medians leave out stars that are sharper than the PSF.
    let unrest = spectrum(y.graph().matrix([CALM_SIDE; 2], |_, _| 1.0)).filter(coarse.abs()).relu();
    let calmer_half = |part: Tensor<'g>| part * (1.0 - unrest.greater(part.select(unrest, -1.0).median()));
    let everywhere = usable.greater(0.5);
    let calm = calmer_half(calmer_half(everywhere));
    let power =
        |x: Tensor<'g>, part: Tensor<'g>| (part.select(x.abs(), -1.0).median() / NORMAL_MEDIAN).square();
    let middle = power(middle, calm);
    let smoothed = (middle - 1.2 * (read + shot) - 2.0 * middle_share * power(coarse, calm)).relu();
    let is_smoothed = smoothed.greater(read + shot);
    // Such noise is stronger still below that band, where it does the most harm.
    let extra = is_smoothed.select(2.0 * power(coarse, everywhere).min(3.0 * middle).max(smoothed), smoothed);
    Measurement {
        shot: shot / units[1].max(1e-12),
        read: (read + extra).sqrt(),
        activity: units[2],
        is_smoothed,
    }
}

/// One round of reweighted, non-negative least squares of `energy` on 1, `intensity` and
/// `activity`. The spread of a squared noise sample is proportional to its expected value.
fn refit<'g>(
    [read, shot, leak]: [Tensor<'g>; 3],
    [energy, intensity, activity]: [Tensor<'g>; 3],
    usable: Tensor<'g>,
) -> [Tensor<'g>; 3] {
    let level = read + shot + 1e-3 * leak + 1e-12;
    let expected = read + shot * intensity + leak * activity + 0.05 * level;
    let weight = usable * (level / expected).square();
    // Hot pixels and cosmic rays are not noise.
    let energy = energy.min(8.0 * expected);
    let [wi, wa] = [weight * intensity, weight * activity];
    let [s1, si, sa, sii, sia, saa, e1, ei, ea] = [
        weight,
        wi,
        wa,
        wi * intensity,
        wi * activity,
        wa * activity,
        weight * energy,
        wi * energy,
        wa * energy,
    ]
    .map(Tensor::sum);

    let mut fit = [read, shot, leak];
    for _ in 0..4 {
        // The two noise terms are hard to tell apart, so they are solved for together.
        let (b1, bi) = (e1 - fit[2] * sa, ei - fit[2] * sia);
        let free_shot = (s1 * bi - si * b1) / (s1 * sii - si * si).max(1e-4 * s1 * sii + 1e-30);
        let read = ((b1 - free_shot.relu() * si) / (s1 + 1e-30)).relu();
        let shot = ((bi - read * si) / (sii + 1e-30)).relu();
        fit = [read, shot, ((ea - read * sa - shot * sia) / (saa + 1e-30)).relu()];
    }
    fit
}
