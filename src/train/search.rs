//! The finder's lesson: a search from coarse to fine, in which every step is marked.

use std::f32::consts::LN_10;

use super::lesson::{Lesson, Marks};
use super::loss::Objective;
use super::synth::{Dice, Riddle};
use crate::estimate::network::{self, REACHES, Search, Step, View};
use crate::graph::{Shape, Spectrum, Tensor};
use crate::models::{FINDER_STEPS, Parameters};

const DECIBELS: f32 = 10.0 / LN_10;
/// A PSF does harm if it loses more dB than this.
const HARM: f32 = 0.4;
/// How often the steps at full size start from a rumour. In use they also judge what other ways find.
const RUMOURS: f32 = 0.35;

pub struct Quiz<'g> {
    pub riddle: Riddle<'g>,
    pub dice: Dice<'g>,
}

impl<'g> Lesson<'g> for Quiz<'g> {
    fn marks(&self, net: &Parameters<'g>, _: Objective) -> Marks<'g> {
        let Self { riddle: whole, dice } = self;
        let half = whole.halved();
        let mut search = Search::new(net, whole.y);
        let mut loss = dice.number(0.0);
        let mut errors = [loss; 2];
        for (scale, riddle) in [half.halved(), half, *whole].iter().enumerate() {
            let examiner = Examiner::new(riddle, REACHES[scale]);
            let is_full_size = scale == 2;
            if scale > 0 {
                search.enlarge();
            }
            if is_full_size && net.is_in_training() {
                search.psf = dice.chance(RUMOURS).select(riddle.rumour(dice, search.psf), search.psf);
            }
            for _ in 0..FINDER_STEPS[scale] {
                dice.graph.begin_stage();
                let step = search.step(&examiner.view);
                if is_full_size {
                    errors =
                        [examiner.error(search.psf, step.verdicts[1].amount), examiner.error_with_no_psf];
                }
                let of_search = 3.0 * examiner.edge_loss(&step) + 0.13 * examiner.psf_loss(&step);
                loss = match is_full_size {
                    true => loss + 2.0 * of_search + 0.2 * examiner.outcome_loss(&step),
                    false => loss + of_search,
                }
                .settle();
            }
        }
        let [psnr, input_psnr] = errors.map(|error| -DECIBELS * error.ln());
        let samples = [whole.y, search.psf / search.psf.greatest(), whole.psf / whole.psf.greatest()];
        Marks { loss, psnr, input_psnr, samples: samples.map(|x| shown(x, whole.crop)) }
    }
}

/// A grey square as an RGB crop.
fn shown(x: Tensor<'_>, crop: u32) -> Tensor<'_> {
    let Shape { batch, width, .. } = x.shape();
    let [row, column] = [2, 3].map(|axis| x.graph().index(axis, crop) * (width as f32 / crop as f32));
    x.gather([x.graph().index(0, batch), row, column]).expand(Shape::new(batch, 3, crop, crop))
}

/// What marks the steps at one scale.
struct Examiner<'g> {
    view: View<'g>,
    edges: Tensor<'g>,
    blur: Spectrum<'g>,
    /// The scene's power at each frequency, and the noise's.
    scene: Tensor<'g>,
    noise: Tensor<'g>,
    /// The ratio of the two that a Wiener filter would assume.
    caution: Tensor<'g>,
    /// The sine of each frequency, along each axis.
    sines: [Tensor<'g>; 2],
    error_with_no_psf: Tensor<'g>,
}

impl<'g> Examiner<'g> {
    fn new(riddle: &Riddle<'g>, reach: u32) -> Self {
        let graph = riddle.y.graph();
        let view = View::new(riddle.y, reach);
        let gradients = network::gradients(riddle.truth) * view.window;
        let power = Spectrum::of_image(gradients.settle()).power().reduce_channels(|a, b| a + b);
        let power = power / view.window.square().sum();
        let noise = (riddle.y - riddle.flawless).square().mean() + 4e-6;
        let sine = |sides| view.spectrum(graph.matrix(sides, |v, h| 0.5 - 0.5 * (v + h) as f32)).parts()[1];
        let mut examiner = Self {
            edges: view.edges_of(riddle.truth).settle(),
            blur: view.spectrum(riddle.psf),
            scene: (power / (view.roughness + 2e-3)).settle(),
            noise,
            caution: (view.roughness * (2.0 * noise / (power.mean() + 1e-6) + 1e-3) + 1e-5).settle(),
            sines: [sine([3, 1]), sine([1, 3])],
            error_with_no_psf: noise,
            view,
        };
        examiner.error_with_no_psf =
            examiner.error(network::point(graph, reach), graph.full(Shape::SCALAR, 1.0));
        examiner
    }

    fn edge_loss(&self, step: &Step<'g>) -> Tensor<'g> {
        ((step.edges - self.edges).square() + 0.1).sqrt().mean().ln()
    }

    fn psf_loss(&self, step: &Step<'g>) -> Tensor<'g> {
        let weights = 1.0 / (self.view.roughness + 0.04);
        let misses = self.view.spectrum(step.psfs[1]).minus(self.blur).power();
        ((misses * weights).mean() / weights.mean() + 4e-3).ln()
    }

    /// The error of a restoration, in which a PSF that would do harm costs more than one that does too
    /// little, and how far the judge is from the truth.
    fn outcome_loss(&self, step: &Step<'g>) -> Tensor<'g> {
        let errors = [0, 1].map(|index| self.error(step.psfs[index], step.verdicts[index].amount));
        let [given, found] = [0, 1].map(|index| {
            let verdict = step.verdicts[index];
            let gain = (DECIBELS * (self.error_with_no_psf / errors[index]).ln()).detached();
            let size = (gain.abs() + (gain.square() + 1.0).sqrt()).ln();
            let of_gain = ((verdict.gain - gain.select(size, -1.0 * size)).square() + 0.05).sqrt();
            of_gain + verdict.harm.softplus() - gain.less(-HARM) * verdict.harm
        });
        errors[0].ln() + errors[1].ln() + given + found
    }

    /// The squared error that a Wiener filter by this PSF would leave, if only this amount of its
    /// sharpening is taken.
    fn error(&self, psf: Tensor<'g>, amount: Tensor<'g>) -> Tensor<'g> {
        let found = self.view.spectrum(psf);
        let sharpening = found.adjoint().scaled(amount / (found.power() + self.caution));
        let inverse = sharpening.plus(Spectrum::real((1.0 - amount) / (1.0 + self.caution)));
        let whole = inverse.times(self.blur);
        let [real, imaginary] = whole.parts();
        let missed = self.scene * ((1.0 - real).square() + imaginary.square());
        let error = (missed + self.noise * inverse.power()).mean();

        // A shake has no true centre, so what a small shift would mend is no error.
        let [down, across] = self.sines.map(|sine| {
            let slope = (self.scene * sine * imaginary).mean();
            slope.square() / ((self.scene * sine.square() * whole.power()).mean() + 1e-9)
        });
        (error - down - across).max(0.3 * error)
    }
}
