//! The blur, as the methods know it.

use crate::graph::{Spectrum, Tensor};

/// A linear blur on the canvas. Methods use nothing else of it, so they serve any kind alike.
pub trait Operator<'g>: Copy {
    fn apply(self, x: Tensor<'g>) -> Tensor<'g>;

    fn adjoint(self) -> Self;

    /// The squared response at each frequency. Methods choose their steps by it, so it may be
    /// approximate for a blur that varies.
    fn power(self) -> Tensor<'g>;

    /// This followed by a filter with a real response.
    fn scaled(self, response: Tensor<'g>) -> Self;

    /// Just a filter with a real response, on the same canvas.
    fn with_response(self, response: Tensor<'g>) -> Self;

    /// As `apply`, but the arithmetic stays out of the FFTs, which lets them all share their pipelines.
    fn filter(self, x: Tensor<'g>) -> Tensor<'g> {
        self.apply(x.settle()).settle()
    }
}

/// One PSF for the whole canvas.
impl<'g> Operator<'g> for Spectrum<'g> {
    fn apply(self, x: Tensor<'g>) -> Tensor<'g> {
        self.apply(x)
    }

    fn adjoint(self) -> Self {
        self.adjoint()
    }

    fn power(self) -> Tensor<'g> {
        self.power()
    }

    fn scaled(self, response: Tensor<'g>) -> Self {
        self.scaled(response)
    }

    fn with_response(self, response: Tensor<'g>) -> Self {
        self.with_response(response)
    }
}
