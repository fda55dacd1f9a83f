//! What a camera does to the light besides blurring it.

use std::f32::consts::PI;

use super::{Dice, soften};
use crate::graph::Tensor;

/// A tone curve: straight up to `knee`, then bending over to reach white at `2 - knee`.
pub fn shoulder<'g>(x: Tensor<'g>, knee: Tensor<'g>) -> Tensor<'g> {
    let bend = (x - knee).relu().min(2.0 * (1.0 - knee));
    x - bend.square() / (4.0 * (1.0 - knee) + 1e-6)
}

/// Noise as denoising leaves it: smoother, and somewhat weaker.
pub fn smoothed<'g>(dice: &Dice<'g>, noise: Tensor<'g>) -> Tensor<'g> {
    let smooth = soften(noise, dice.uniform(0.1, 0.8));
    smooth * (noise.square().mean() / (smooth.square().mean() + 1e-24)).sqrt().sqrt()
}

/// JPEG's loss: 8x8 DCT coefficients rounded more coarsely at high frequencies and in chroma.
pub fn jpeg<'g>(x: Tensor<'g>, step: Tensor<'g>) -> Tensor<'g> {
    let (graph, side) = (x.graph(), x.shape().width);
    let basis = |frequency: u32, at: u32| {
        let (k, n) = ((frequency % 8) as f32, (at % 8) as f32);
        let norm = if k == 0.0 { 0.125f32.sqrt() } else { 0.5 };
        f32::from(frequency / 8 == at / 8) * norm * ((2.0 * n + 1.0) * k * PI / 16.0).cos()
    };
    let [red, green, blue] = [0, 1, 2].map(|channel| x.channel(channel));
    let luma = 0.299 * red + 0.587 * green + 0.114 * blue;
    let planes = Tensor::join(&[luma, 0.3 * (red - luma), 0.3 * (blue - luma)]);
    let coefficients = planes.separable([graph.matrix([side; 2], basis); 2]);
    let table = (step * graph.matrix([side; 2], |v, h| 1.0 + 0.6 * (v % 8 + h % 8) as f32)).max(1e-6);
    let rounded = (coefficients / table + 0.5).floor() * table;
    let planes = rounded.separable([graph.matrix([side; 2], |at, frequency| basis(frequency, at)); 2]);
    let luma = planes.channel(0);
    let [red, blue] = [1, 2].map(|channel| luma + planes.channel(channel) / 0.3);
    Tensor::join(&[red, (luma - 0.299 * red - 0.114 * blue) / 0.587, blue])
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
