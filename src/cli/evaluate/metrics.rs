//! How close an image is to the truth, for values in [0, 1].

use serde::Serialize;
use unsmear::Image;
use unsmear::statistics::psnr;

#[derive(Clone, Copy, Default, Serialize)]
pub struct Score {
    pub psnr: f64,
    pub ssim: f64,
}

impl Score {
    /// `image` is clamped to [0, 1] first.
    pub fn of(image: &Image, truth: &Image) -> Self {
        let pairs = Vec::from_iter(
            image
                .samples()
                .iter()
                .zip(truth.samples())
                .map(|(a, &b)| (f64::from(a.clamp(0.0, 1.0)), f64::from(b))),
        );
        let psnr = psnr(pairs.iter().map(|(a, b)| (a - b) as f32));
        let size = truth.size();
        Self { psnr, ssim: ssim(&pairs, size.width as usize, size.channels as usize) }
    }

    pub fn mean(scores: impl ExactSizeIterator<Item = Self>) -> Self {
        let count = scores.len() as f64;
        scores.fold(Self::default(), |sum, score| Self {
            psnr: sum.psnr + score.psnr / count,
            ssim: sum.ssim + score.ssim / count,
        })
    }
}

impl std::fmt::Display for Score {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.2} dB {:.4}", self.psnr, self.ssim)
    }
}

/// Wang et al.'s SSIM: an 11x11 Gaussian window of deviation 1.5, wherever it fits.
fn ssim(pairs: &[(f64, f64)], width: usize, channels: usize) -> f64 {
    let bell = Vec::from_iter((-5..=5).map(|offset: i32| (-f64::from(offset * offset) / 4.5).exp()));
    let total: f64 = bell.iter().sum();
    let smooth = |values: &[[f64; 4]], stride: usize| {
        let mut sums = vec![[0.0; 4]; values.len() - 10 * stride];
        for (tap, weight) in bell.iter().map(|weight| weight / total).enumerate() {
            let terms = sums.as_flattened_mut().iter_mut().zip(values[tap * stride..].as_flattened());
            terms.for_each(|(sum, value)| *sum += weight * value);
        }
        sums
    };
    let moments = Vec::from_iter(pairs.iter().map(|&(a, b)| [a, b, a * a + b * b, a * b]));
    let across = Vec::from_iter(moments.chunks(width * channels).flat_map(|row| smooth(row, channels)));
    let windows = smooth(&across, (width - 10) * channels);
    let index = |&[a, b, squares, product]: &[f64; 4]| {
        (2.0 * a * b + 1e-4) / (a * a + b * b + 1e-4) * (2.0 * (product - a * b) + 9e-4)
            / (squares - a * a - b * b + 9e-4)
    };
    windows.iter().map(index).sum::<f64>() / windows.len() as f64
}
