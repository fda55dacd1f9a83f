//! What a camera does to the light besides blurring it.

use super::filters::soften;
use super::{Dice, jpeg};
use crate::graph::{Shape, Tensor};

pub fn sensor_noise<'g>(dice: &Dice<'g>, light: Tensor<'g>, [shot, read]: [Tensor<'g>; 2]) -> Tensor<'g> {
    let [_, axes @ ..] = light.shape().axes();
    shot.select(dice.poisson(light / shot.max(1e-12)) * shot - light, 0.0) + read * dice.normal(axes)
}

/// A tone curve's shoulder: straight up to `knee`, then bending over to reach white at `2 - knee`.
pub fn shoulder<'g>(x: Tensor<'g>, knee: Tensor<'g>) -> Tensor<'g> {
    let bend = (x - knee).relu().min(2.0 * (1.0 - knee));
    x - bend.square() / (4.0 * (1.0 - knee) + 1e-6)
}

/// The picture as a camera saves it: its colours smoothed, perhaps sharpened, mostly as a JPEG,
/// and in 8 bits.
pub fn finished<'g>(dice: &Dice<'g>, y: Tensor<'g>) -> Tensor<'g> {
    let smooth = soften(y, dice.uniform(0.5, 1.5));
    let [detail, ..] = jpeg::to_planes(y - smooth);
    let y = dice.chance(0.6).select(smooth + detail, y);
    let y = (y + dice.chance(0.25) * dice.uniform(0.0, 0.8) * detail).clamp(0.0, 1.0).settle();
    let y = dice.chance(0.75).select(jpeg::compressed(dice, y), y);
    ((255.0 * y.clamp(0.0, 1.0) + 0.5).floor() / 255.0).settle()
}

/// The deviation of white noise that would be as strong as a photo's errors are at middle
/// frequencies, which a camera's smoothing spares.
pub fn apparent_noise<'g>(photo: Tensor<'g>, flawless: Tensor<'g>) -> Tensor<'g> {
    /// The median magnitude of white noise with a deviation of 1, in that band.
    const MEDIAN: f32 = 0.16;
    let errors = photo - flawless.min(1.0);
    let [fine, coarse] = [0.8, 1.6].map(|sigma| soften(errors, photo.graph().full(Shape::SCALAR, sigma)));
    flawless.less(0.98).select((fine - coarse).abs(), -1.0).median() / MEDIAN
}

/// The frame that a margin leaves of the canvas, and the image continued from it by its nearest pixels.
pub fn framed<'g>(y: Tensor<'g>, margin: Tensor<'g>) -> [Tensor<'g>; 2] {
    let (graph, shape) = (y.graph(), y.shape());
    let y = y.settle();
    let [v, h] = [2, 3].map(|axis| graph.index(axis, shape.width));
    let [row, column] = [v, h].map(|at| at.clamp(margin, (shape.width - 1) as f32 - margin));
    [row.equals(v) * column.equals(h), y.gather([graph.index(0, shape.batch), row, column])]
}

/// Where `chosen`, kills scattered pixels, small patches and columns. Returns which are alive, and
/// the image with the others filled from around.
pub fn with_dead_pixels<'g>(dice: &Dice<'g>, y: Tensor<'g>, chosen: Tensor<'g>) -> [Tensor<'g>; 2] {
    let (graph, shape) = (dice.graph, y.shape());
    let (side, [v, h]) = (shape.width, [2, 3].map(|axis| graph.index(axis, shape.width) / 5.0));
    let patches = dice.field([1, side, side]).gather([graph.index(0, shape.batch), v, h]).less(25e-4);
    let single = dice.field([1, side, side]).less(dice.log_uniform(1e-4, 2e-2));
    let alive = 1.0 - chosen * single.max(patches).max(dice.field([1, 1, side]).less(0.005));
    let width = dice.number(1.5);
    [alive, alive.select(y, soften(y * alive, width) / soften(alive, width).max(1e-3))]
}
