//! How far a network's estimates are from the truth, for each image of a batch.

use super::lesson::{Lesson, Marks};
use super::synth::Batch;
use crate::graph::Tensor;
use crate::models::Parameters;
use crate::physics::Operator;
use crate::{Method, methods};

#[derive(Clone, Copy)]
pub enum Objective {
    /// The network's own mixture, mostly on the restored image.
    Own,
    /// As in the papers, on one of the estimates.
    Ssim {
        estimate: usize,
    },
    L1 {
        estimate: usize,
    },
}

impl<'g> Lesson<'g> for Batch<'g> {
    fn marks(&self, net: &Parameters<'g>, objective: Objective) -> Marks<'g> {
        let estimates = methods::network(&self.obs, net).estimates;
        let [loss, result] = self.loss(net.method(), objective, &estimates);
        let samples = [self.obs.y, result, self.truth].map(|x| x * self.frame);
        Marks { loss, psnr: self.psnr(result), input_psnr: self.psnr(self.obs.y), samples }
    }
}

impl<'g> Batch<'g> {
    /// An estimate and the truth as they are judged: inside the frame, clipped as the sensor would
    /// clip them, and with highlights compressed.
    pub fn displayed(&self, x: Tensor<'g>) -> [Tensor<'g>; 2] {
        self.clipped(x).map(|v| v.min(1.0) + v.max(1.0).ln())
    }

    fn clipped(&self, x: Tensor<'g>) -> [Tensor<'g>; 2] {
        let white = 1.0 / self.obs.inverse_white.max(1e-30);
        let x = self.truth.less(white).select(x, x.min(white));
        let truth = self.truth.min(white);
        [self.frame.select(x, truth), truth]
    }

    pub fn psnr(&self, x: Tensor<'g>) -> Tensor<'g> {
        let [x, truth] = self.displayed(x);
        let error = (x - truth).square().sum() / (3.0 * self.frame.sum());
        -10.0 / std::f32::consts::LN_10 * error.max(1e-6).ln()
    }

    /// The loss, and the estimate that it is chiefly about.
    pub fn loss(&self, method: Method, objective: Objective, estimates: &[Tensor<'g>]) -> [Tensor<'g>; 2] {
        let distance = |x: Tensor<'g>| {
            let [x, truth] = self.displayed(x);
            (x - truth).abs().mean()
        };
        let dissimilarity = |x: Tensor<'g>| 1.0 - ssim(self.displayed(x));
        let (&last, earlier) = estimates.split_last().expect("a network has a result");
        let loss = match (objective, method) {
            (Objective::Ssim { estimate }, _) => {
                return [dissimilarity(estimates[estimate]), estimates[estimate]];
            }
            (Objective::L1 { estimate }, _) => return [distance(estimates[estimate]), estimates[estimate]],
            (_, Method::Irestnet) => {
                10.0 * (dissimilarity(last) + 0.5 * dissimilarity(earlier[earlier.len() - 1]))
            }
            (_, Method::Nbdn) => {
                30.0 * earlier.iter().fold(distance(last), |sum, &x| sum + 0.03 * distance(x))
            }
            _ => self.relative_loss(last),
        };
        [loss, last]
    }

    /// In logarithms, an easy image counts as much as a hard one. Besides the error and SSIM, it
    /// has the error as the sensor would see it, weighted by the noise, which holds flux and colour.
    fn relative_loss(&self, result: Tensor<'g>) -> Tensor<'g> {
        let obs = &self.obs;
        let contrast = obs.overall_mean((obs.y - obs.frame_mean(obs.y)).square()).sqrt();
        // Without this floor, the rings of one bright star would outweigh the rest of a batch.
        let floor = 0.01 * contrast + 1e-3;
        let size = |squares: Tensor<'g>| ((squares.mean() + 1e-12).sqrt() + floor).ln();

        let variance = obs.variance_at(obs.y) + 1e-12;
        let typical = obs.overall_mean(variance);
        let [x, truth] = self.clipped(result);
        let observed = obs.blur().filter(x - truth);
        let observed = size(observed.square() * typical / (variance + 0.1 * typical));
        let [x, truth] = self.displayed(result);
        size((x - truth).square()) + 0.15 * observed + 0.3 * (1.01 - ssim([x, truth])).max(1e-3).ln()
    }
}

/// Wang et al.'s SSIM for data in [0, 1]: an 11x11 Gaussian window of deviation 1.5, wherever it fits.
pub fn ssim<'g>([a, b]: [Tensor<'g>; 2]) -> Tensor<'g> {
    let bell = |offset: i32| f32::from(offset.abs() <= 5) * (-(offset * offset) as f32 / 4.5).exp();
    let total: f32 = (-5..=5).map(bell).sum();
    let windows = [a.shape().height, a.shape().width].map(|len| {
        a.graph().matrix([len - 10, len], |window, at| bell(at as i32 - window as i32 - 5) / total)
    });
    let moments = [a, b, a.square() + b.square(), a * b];
    let [a, b, squares, product] = moments.map(|moment| moment.separable(windows));
    let means = a.square() + b.square();
    ((2.0 * a * b + 1e-4) / (means + 1e-4) * (2.0 * (product - a * b) + 9e-4) / (squares - means + 9e-4))
        .mean()
}
