//! Random PSFs, each on a square of one side.

use std::f32::consts::PI;

use super::Dice;
use super::filters::{distances, offsets, rotated, soften_taps};
use crate::estimate::network::normalized;
use crate::graph::Tensor;

const PATH_SAMPLES: u32 = 192;

/// A cubic spline through the first `count` points of each row.
fn spline<'g>(points: Tensor<'g>, count: Tensor<'g>) -> Tensor<'g> {
    let graph = points.graph();
    let at = graph.index(3, PATH_SAMPLES) * ((count - 1.0) / (PATH_SAMPLES - 1) as f32);
    let term = |offset: f32| {
        let point = at.floor() + offset;
        let d = (at - point).abs();
        let weight =
            d.less(1.0).select((1.25 * d - 2.25) * d * d + 1.0, -0.75 * (d - 1.0) * (d - 2.0).square());
        weight * points.gather([graph.index(0, points.shape().batch), 0.0 * count, point.min(count - 1.0)])
    };
    term(-1.0) + term(0.0) + term(1.0) + term(2.0)
}

/// Camera paths through a few random points, as rows and columns, and the uneven exposure along them.
fn paths<'g>(dice: &Dice<'g>) -> [Tensor<'g>; 2] {
    let [two, three, four, six, twelve] = [2.0, 3.0, 4.0, 6.0, 12.0].map(|count| dice.number(count));
    let steps = dice.normal([2, 1, 6]);
    let walk = steps.product(dice.graph.matrix([6, 6], |step, point| f32::from(step <= point)));
    let count = dice.pick(six, &[(0.1, two), (0.2, three), (0.2, four)]);
    let unevenness = dice.normal([1, 1, 12]);
    let path = spline(dice.chance(0.5).select(walk, steps), count);
    [path, (spline(unevenness, twelve) * dice.uniform(0.0, 1.0)).exp()]
}

/// The taps that a point of light leaves along a path.
fn traced<'g>(dice: &Dice<'g>, side: u32, path: Tensor<'g>, exposure: Tensor<'g>) -> Tensor<'g> {
    let [down, across] =
        [0, 1].map(|axis| (1.0 - (path.channel(axis) - offsets(dice.graph, side)[0]).abs()).relu());
    normalized(soften_taps((down * exposure).product_with(across, [false, true]), dice.uniform(0.1, 0.8)))
}

/// Shakes that stay within `reach` of the origin.
pub fn shakes<'g>(dice: &Dice<'g>, side: u32, reach: Tensor<'g>) -> Tensor<'g> {
    let [path, exposure] = paths(dice);
    let [high, minus_low] = [path, -1.0 * path].map(Tensor::greatest);
    let span = (high + minus_low).reduce_channels(Tensor::max).max(1e-6);
    let length = dice.chance(0.2).select(dice.uniform(1.0, 8.0), dice.uniform(6.0, 2.0 * reach - 2.0));
    traced(dice, side, (path - (high - minus_low) / 2.0) * (length / span), exposure)
}

/// Shakes whose centre of mass is the origin, which tells a finder where the scene is. Some tremble.
pub fn centred_shakes<'g>(dice: &Dice<'g>, side: u32) -> Tensor<'g> {
    let [path, exposure] = paths(dice);
    let tremor = dice.uniform(-0.3, 0.25).relu() * spline(dice.normal([2, 1, 12]), dice.number(12.0));
    let path = (path + tremor).settle();
    let path = path - (path * exposure).sum_planes() / exposure.sum();
    let farthest = path.abs().greatest().reduce_channels(Tensor::max).max(1e-6);
    let reach = dice.chance(0.15).select(dice.uniform(1.0, 5.0), dice.uniform(3.0, (side / 2 - 1) as f32));
    traced(dice, side, path * (reach / farthest), exposure)
}

/// Discs with soft rims, which aberration makes brighter or darker than the middle.
pub fn defocus<'g>(dice: &Dice<'g>, side: u32) -> Tensor<'g> {
    let radius = dice.log_uniform(1.5, 0.3 * side as f32);
    let distance = distances(dice.graph, side);
    let profile = 1.0 + dice.chance(0.5) * dice.uniform(-0.4, 0.8) * (distance / radius).square().min(1.0);
    normalized(soften_taps((radius + 0.5 - distance).clamp(0.0, 1.0) * profile, dice.uniform(0.2, 1.0)))
}

/// Gaussian, Moffat, Airy, defocus and box shapes, some elongated and some with soft rims.
pub fn optics<'g>(dice: &Dice<'g>, side: u32, reach: Tensor<'g>) -> Tensor<'g> {
    let [v, h] = offsets(dice.graph, side);
    let [along, across] = rotated([v, h], dice.uniform(0.0, PI));
    let stretch = dice.chance(0.35).select(dice.log_uniform(1.0, 2.0), 1.0);
    let radius = ((along * stretch).square() + across.square()).sqrt();
    let (width, beta) = (dice.log_uniform(0.55, reach / 4.0), dice.uniform(2.0, 5.0));
    let (squared, square) = ((radius / width).square(), v.abs().max(h.abs()));
    let others = [
        (0.12, (1.0 + squared / beta).pow(-1.0 * beta)),
        (0.08, airy(1.4 * radius / width)),
        (0.28, (2.0 * width + 0.5 - radius).clamp(0.0, 1.0)),
        (0.07, square.less((1.5 * width + 0.5).floor() + 0.5)),
    ];
    let softness = dice.uniform(-0.6, 1.2).max(0.1);
    normalized(soften_taps(dice.pick((-0.5 * squared).exp(), &others), softness) * square.less(reach + 0.5))
}

/// `(J1(x) / x)²` up to a factor, from Poisson's integral. Its 16 nodes hold for seven rings.
fn airy(x: Tensor<'_>) -> Tensor<'_> {
    let angles = (1..=8).map(|node| node as f32 * PI / 17.0);
    let terms = angles.map(|angle| angle.sin().powi(2) * (x * angle.cos()).cos());
    terms.reduce(|a, b| a + b).expect("eight terms").square() * x.less(22.76)
}

/// The taps after a random turn and stretch, of about this share.
pub fn warped<'g>(dice: &Dice<'g>, psf: Tensor<'g>, warp: Tensor<'g>) -> Tensor<'g> {
    let side = psf.shape().width;
    let image = dice.graph.index(0, psf.shape().batch);
    let [v, h] = offsets(dice.graph, side);
    let [row, column] =
        [v, h].map(|at| at + (side / 2) as f32 + warp * (dice.normal([1; 3]) * h + dice.normal([1; 3]) * v));
    let corner = |down: f32, right: f32| {
        let [y, x] = [row.floor() + down, column.floor() + right];
        (1.0 - (row - y).abs()) * (1.0 - (column - x).abs()) * psf.gather([image, y, x])
    };
    corner(0.0, 0.0) + corner(0.0, 1.0) + corner(1.0, 0.0) + corner(1.0, 1.0) + 1e-9
}

/// The same shape at this share of its size. With 0 it is a point.
pub fn shrunk<'g>(psf: Tensor<'g>, share: Tensor<'g>) -> Tensor<'g> {
    let [to, from] = offsets(psf.graph(), psf.shape().width);
    let tent = (1.0 - (to - share * from).abs()).relu().settle();
    psf.separable([tent; 2])
}

/// The PSF as a blind method reports it: turned, stretched, speckled, thicker or thinner,
/// and thresholded.
pub fn misestimated<'g>(dice: &Dice<'g>, psf: Tensor<'g>) -> Tensor<'g> {
    let side = psf.shape().width;
    let speckle = soften_taps(dice.normal([1, side, side]), dice.uniform(0.3, 1.2));
    let warped = warped(dice, psf, dice.uniform(-0.03, 0.09).relu());
    let speckled =
        warped * (dice.uniform(0.0, 0.45) * speckle * speckle.square().mean().inverse_sqrt()).exp();
    let rough = soften_taps(speckled, dice.uniform(0.1, 0.65)).pow(dice.uniform(0.75, 1.4));
    normalized(rough * rough.greater(dice.uniform(0.0, 0.06) * rough.greatest()))
}
