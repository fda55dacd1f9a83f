//! Measures of roughness, and the Anscombe fidelity that `irestnet` and `tv` weigh them against.

use crate::graph::{Shape, Spectrum, Tensor};
use crate::physics::Observation;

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

/// The same for an observation, which may be a volume.
pub fn roughness<'g>(obs: &Observation<'g>) -> Tensor<'g> {
    let Some(weight) = obs.slice_weight else { return laplacian(obs.y) };
    let [z, y, x] = [1, 2, 3].map(|axis| obs.y.graph().index(axis, 3).equals(1.0));
    let second_difference = |is_middle: Tensor<'g>| 3.0 * is_middle - 1.0;
    let within = z * (y * second_difference(x) + x * second_difference(y));
    let taps = within + weight.square() * y * x * second_difference(z);
    obs.filter_of(taps.settle()).power().sqrt()
}

/// The gradient of the sum of `sqrt(|∇x|² + smoothing) / DELTA`. A volume has a `slice_weight`.
pub fn tv_gradient<'g>(x: Tensor<'g>, slice_weight: Option<Tensor<'g>>, smoothing: Tensor<'g>) -> Tensor<'g> {
    let [down, across] = differences(x);
    let deeper = slice_weight.map(|weight| weight * (x.deeper(1) - x));
    let squares = deeper.iter().fold(down.square() + across.square(), |sum, deeper| sum + deeper.square());
    let scale = (squares + smoothing).inverse_sqrt();
    let [down, across] = [down * scale, across * scale];
    let within = down.neighbour(-1, 0) - down + across.neighbour(0, -1) - across;
    let deeper = deeper.zip(slice_weight).map(|(deeper, weight)| weight * deeper * scale);
    deeper.map_or(within, |deeper| within + deeper.deeper(-1) - deeper) * (1.0 / DELTA)
}

/// The downhill slope of Good's roughness, the sum of `|∇√x|²`. It smooths in proportion to the light.
pub fn goods_slope<'g>(x: Tensor<'g>, slice_weight: Option<Tensor<'g>>) -> Tensor<'g> {
    /// Beside a far brighter voxel, a steeper slope would make a step overshoot.
    const STEEPEST: f32 = 20.0;
    let root = x.max(1e-12).sqrt();
    let [a, b, c, d] = [(0, 1), (0, -1), (1, 0), (-1, 0)].map(|(down, right)| root.neighbour(down, right));
    let within = a + b + c + d - 4.0 * root;
    let across = slice_weight.map(|weight| weight.square() * (root.deeper(1) + root.deeper(-1) - 2.0 * root));
    (across.map_or(within, |across| within + across) / root).min(STEEPEST)
}
