//! The blur, as the methods know it.

use crate::graph::{Shape, Spectrum, Tensor};
use crate::psf::MOST_PARTS;

/// A linear filter on the canvas.
pub trait Operator<'g>: Copy {
    fn apply(self, x: Tensor<'g>) -> Tensor<'g>;

    fn adjoint(self) -> Self;

    /// As `apply`, but the arithmetic stays out of the FFTs, which lets them all share their pipelines.
    fn filter(self, x: Tensor<'g>) -> Tensor<'g> {
        self.apply(x.settle()).settle()
    }
}

impl<'g> Operator<'g> for Spectrum<'g> {
    fn apply(self, x: Tensor<'g>) -> Tensor<'g> {
        self.apply(x)
    }

    fn adjoint(self) -> Self {
        self.adjoint()
    }
}

/// A PSF that varies over the canvas, as a mixture of a few. Each tensor has a channel for each.
#[derive(Clone, Copy)]
pub struct Mixture<'g> {
    pub psfs: Tensor<'g>,
    /// At each pixel they add up to 1.
    pub shares: Tensor<'g>,
    /// In column j, part j's mean share where this channel's part is used.
    pub company: Tensor<'g>,
}

/// `y = Σ K_k (w_k x)`: each point's light is shared among a few PSFs, or all goes to one.
/// Methods use nothing else of the blur, so they serve both kinds alike.
#[derive(Clone, Copy)]
pub struct Blur<'g> {
    /// That of the mean PSF.
    usual: Spectrum<'g>,
    parts: [Option<Spectrum<'g>>; MOST_PARTS],
    /// With none, there is one part.
    mixture: Option<Mixture<'g>>,
    is_adjoint: bool,
}

impl<'g> Blur<'g> {
    /// `usual` is the whole blur unless there is a mixture, whose canvas it has.
    pub fn new(usual: Spectrum<'g>, mixture: Option<Mixture<'g>>) -> Self {
        let part = |index: u32| match mixture {
            None => (index == 0).then_some(usual),
            Some(Mixture { psfs, shares, .. }) => (index < psfs.shape().channels)
                .then(|| Spectrum::of(psfs.channel(index), [shares.shape().height, shares.shape().width])),
        };
        let parts = std::array::from_fn(|index| part(index as u32));
        Self { usual, parts, mixture, is_adjoint: false }
    }

    /// Blurs the image of an orthonormal spectrum. One PSF then takes half the transforms.
    pub fn apply_to_spectrum(self, x: Spectrum<'g>, canvas: Shape) -> Tensor<'g> {
        match self.single() {
            Some(response) => x.times(response).image(canvas),
            None => self.apply(x.image(canvas)),
        }
    }

    /// The orthonormal spectrum of an image once it is blurred.
    pub fn spectrum_after(self, x: Tensor<'g>) -> Spectrum<'g> {
        match self.single() {
            Some(response) => Spectrum::orthonormal(x).times(response),
            None => Spectrum::orthonormal(self.apply(x)),
        }
    }

    /// The same with one PSF's response [resident](Spectrum::resident).
    pub fn resident(mut self) -> Self {
        if self.mixture.is_none() {
            self.parts[0] = Some(self.usual.resident());
        }
        self
    }

    /// The response, if there is only one.
    fn single(self) -> Option<Spectrum<'g>> {
        let part = self.parts[0].filter(|_| self.mixture.is_none())?;
        Some(if self.is_adjoint { part.adjoint() } else { part })
    }

    /// The mean PSF's squared response at each frequency.
    pub fn power(self) -> Tensor<'g> {
        self.usual.power()
    }

    /// Just a filter with a real response, on the same canvas.
    pub fn with_response(self, response: Tensor<'g>) -> Spectrum<'g> {
        self.usual.with_response(response)
    }

    /// Each PSF followed by a filter, whose real response follows from that PSF's power.
    pub fn scaled(self, response: impl Fn(Tensor<'g>) -> Tensor<'g>) -> Self {
        let scaled = |index: usize| {
            self.parts[index].map(|part| part.scaled(response(self.safe_power(part, index as u32))))
        };
        Self { parts: std::array::from_fn(scaled), ..self }
    }

    /// At each pixel, a number that follows from the power of the PSF there.
    pub fn local(self, number: impl Fn(Tensor<'g>) -> Tensor<'g>) -> Tensor<'g> {
        self.sum(|part, index| self.share_of(number(self.safe_power(part, index)), index))
    }

    /// A part's inverse also meets the light of the parts that it is mixed with, and would amplify that
    /// wherever it has little power itself. So how they differ from it counts as its power too.
    fn safe_power(self, part: Spectrum<'g>, index: u32) -> Tensor<'g> {
        let Some(Mixture { company, .. }) = self.mixture else { return part.power() };
        let share = |other: u32| company.channel(index).crop([0, other], [1, 1]);
        part.power() + self.sum(|other, column| share(column) * other.minus(part).power())
    }

    fn share_of(self, x: Tensor<'g>, part: u32) -> Tensor<'g> {
        self.mixture.map_or(x, |mixture| mixture.shares.channel(part) * x)
    }

    fn sum(self, term: impl Fn(Spectrum<'g>, u32) -> Tensor<'g>) -> Tensor<'g> {
        let terms = self.parts.into_iter().flatten().zip(0..).map(|(part, index)| term(part, index));
        terms.reduce(|sum, term| sum + term).expect("there is a part")
    }
}

impl<'g> Operator<'g> for Blur<'g> {
    fn apply(self, x: Tensor<'g>) -> Tensor<'g> {
        self.sum(|part, index| match self.is_adjoint {
            false => part.apply(self.share_of(x, index)),
            true => self.share_of(part.adjoint().apply(x), index),
        })
    }

    fn adjoint(self) -> Self {
        Self { is_adjoint: !self.is_adjoint, ..self }
    }
}
