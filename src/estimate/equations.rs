//! The equations of finding a PSF: one round of alternating between sharp edges and the PSF that
//! blurs them into the image, and a score for how well any PSF explains an image.

use crate::graph::{Shape, Spectrum, Tensor};
use crate::methods::variation::{differences, laplacian, squared_gradient};
use crate::physics::Operator;

/// The coupling of the split variables rises from twice lambda by this factor, this many times.
const COUPLING_GROWTH: f32 = 2.5;
const SPLITTING_STEPS: u32 = 12;
/// The penalties on the PSF's energy and roughness, as shares of the edges' energy.
const DAMPING: [f32; 2] = [0.02, 0.005];
/// The ratios of noise to detail that the score tries.
const NOISE_RATIOS: [f32; 5] = [1e-4, 1e-3, 1e-2, 0.2, 5.0];

/// A grey frame on a periodic canvas, with a contrast of about 1.
#[derive(Clone, Copy)]
pub struct Blurred<'g> {
    /// Outside the frame it fades from one edge to the other.
    pub y: Tensor<'g>,
    pub seen: Tensor<'g>,
    /// 1 inside the frame and away from clipped samples.
    pub usable: Tensor<'g>,
    pub psf: Tensor<'g>,
}

impl<'g> Blurred<'g> {
    /// A better PSF, not yet cleaned. The edges are those of
    /// `argmin |y - K x|² + lambda count(∇x ≠ 0)`, by Xu, Zheng and Jia's splitting.
    pub fn next_psf(&self, lambda: Tensor<'g>) -> Tensor<'g> {
        let (blur, roughness) = (self.spectrum(self.psf), laplacian(self.y));
        let (mut x, mut filled, mut edges) = (self.y, self.y, [self.y; 2]);
        let mut back = blur.adjoint().filter(filled);
        for step in 0..SPLITTING_STEPS {
            let factor = x.graph().constant(Shape::SCALAR, vec![2.0 * COUPLING_GROWTH.powi(step as i32)]);
            let is_edge = (squared_gradient(x) * factor).greater(1.0);
            edges = differences(x).map(|difference| is_edge * difference);
            let [down, across] = edges;
            let pull = down.neighbour(-1, 0) - down + across.neighbour(0, -1) - across;
            let response = 1.0 / (blur.power() + lambda * factor * roughness);
            x = Spectrum::real(response).filter(back + lambda * factor * pull);
            if step % 3 == 2 {
                filled = self.filled(blur.filter(x));
                back = blur.adjoint().filter(filled);
            }
        }

        // Edges whose light falls on unusable samples count less, and so does the misfit there.
        let trust = blur.adjoint().filter(self.usable).relu().square();
        let energy = ((edges[0].square() + edges[1].square()) * trust.square()).sum();
        let spectra = edges.map(|edge| self.spectrum(trust * edge));
        let damping = 0.3 + energy * (DAMPING[0] + DAMPING[1] * roughness);
        let response = 1.0 / (spectra[0].power() + spectra[1].power() + damping);
        let [down, across] = [0, 1].map(|axis| {
            let explained = blur.filter(edges[axis]);
            let target =
                blur.filter(trust * edges[axis]) + self.usable * (differences(filled)[axis] - explained);
            spectra[axis].adjoint().scaled(response).filter(target)
        });
        let (canvas, side) = (self.y.shape().width, self.psf.shape().width);
        (down + across).crop([canvas / 2 - side / 2; 2], [side; 2])
    }

    /// 1 well away from the frame's edges and from clipped samples.
    fn clear(&self) -> Tensor<'g> {
        let within =
            |mask: Tensor<'g>, side: u32| self.window(side).filter(mask).greater((side * side) as f32 - 0.5);
        within(self.usable, 13) * within(self.seen, 33) + 1e-6 * self.seen
    }

    /// The sum over a square of this side.
    fn window(&self, side: u32) -> Spectrum<'g> {
        self.spectrum(self.y.graph().matrix([side; 2], |_, _| 1.0))
    }

    /// The frame with likelier values beyond it. Wrong ones would ring, and the more so under a wider PSF.
    fn settled(&self) -> Tensor<'g> {
        let power = self.spectrum(self.psf).power();
        let smoothing = Spectrum::real(power / (power + 0.03 * laplacian(self.y)));
        (0..3).fold(self.y, |y, _| self.filled(smoothing.filter(y)))
    }

    /// The frame's negative log likelihood for each pixel, up to a constant.
    ///
    /// The PSF gives a filter that should whiten the gradients and line up their phases, which leaves
    /// them sparse. That filter's determinant counts too, so a PSF gains nothing by merely being wide.
    pub fn surprise(&self) -> Tensor<'g> {
        let y = self.settled();
        let clear = self.clear();
        let blur = self.spectrum(self.psf);
        let roughness = laplacian(self.y);
        let surprises = NOISE_RATIOS.map(|ratio| {
            let variance = blur.power() + self.y.graph().constant(Shape::SCALAR, vec![ratio]) * roughness;
            let whitened = blur.adjoint().scaled((blur.power() * variance + 1e-18).inverse_sqrt()).filter(y);
            let gradients = squared_gradient(whitened).sqrt();
            let spread = (clear * gradients).sum() / clear.sum();
            0.5 * variance.ln().mean() + (spread + 1e-12).ln()
        });
        surprises.into_iter().reduce(Tensor::min).expect("several ratios")
    }

    /// What was not seen follows the estimate, and what clipped may be brighter.
    fn filled(&self, reblurred: Tensor<'g>) -> Tensor<'g> {
        self.usable.select(self.y, self.seen.select(self.y.max(reblurred), reblurred))
    }

    fn spectrum(&self, taps: Tensor<'g>) -> Spectrum<'g> {
        Spectrum::of(taps.settle(), [self.y.shape().height, self.y.shape().width])
    }
}
