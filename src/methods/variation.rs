//! Smoothed total variation, and the Anscombe fidelity: the objective of `irestnet` and `tv`.

use crate::graph::{Shape, Spectrum, Tensor};

/// The gradient below which total variation turns quadratic.
pub const DELTA: f32 = 0.01;

pub fn anscombe(z: Tensor<'_>) -> Tensor<'_> {
    2.0 * (z.relu() + 0.375).sqrt()
}

/// The differences to the pixel below and to the pixel on the right.
pub fn differences(x: Tensor<'_>) -> [Tensor<'_>; 2] {
    [x.neighbour(1, 0) - x, x.neighbour(0, 1) - x]
}

pub fn squared_gradient(x: Tensor<'_>) -> Tensor<'_> {
    let [down, across] = differences(x);
    down.square() + across.square()
}

/// `|∇|²` at each frequency of an image's canvas.
pub fn laplacian(image: Tensor<'_>) -> Tensor<'_> {
    let taps =
        image.graph().constant(Shape::new(1, 1, 3, 3), vec![0.0, -1.0, 0.0, -1.0, 4.0, -1.0, 0.0, -1.0, 0.0]);
    Spectrum::of(taps, [image.shape().height, image.shape().width]).power().sqrt()
}

/// The gradient of the sum of `sqrt(|∇x|² + smoothing) / DELTA`.
pub fn tv_gradient<'g>(x: Tensor<'g>, smoothing: Tensor<'g>) -> Tensor<'g> {
    let [down, across] = differences(x);
    let scale = (down.square() + across.square() + smoothing).inverse_sqrt();
    let [down, across] = [down * scale, across * scale];
    (down.neighbour(-1, 0) - down + across.neighbour(0, -1) - across) * (1.0 / DELTA)
}
