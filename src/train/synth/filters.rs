//! Blurs and coordinates that the recipes share. Every blur wraps round its square.

use std::f32::consts::FRAC_PI_2;

use crate::graph::{Graph, Spectrum, Tensor};
use crate::physics::Operator;

pub fn blur<'g>(x: Tensor<'g>, psf: Tensor<'g>) -> Tensor<'g> {
    // An FFT's kernel is slow to compile, so nothing rides in these.
    Spectrum::of(psf.settle(), [x.shape().width; 2]).filter(x)
}

/// A Gaussian blur of crops, with one width for each image.
pub fn soften<'g>(x: Tensor<'g>, sigma: Tensor<'g>) -> Tensor<'g> {
    let bell = (-0.5 * (distances(x.graph(), x.shape().width) / sigma.settle()).square()).exp();
    blur(x, bell / bell.sum())
}

/// The same for PSFs, whose sides no FFT takes.
pub fn soften_taps<'g>(x: Tensor<'g>, sigma: Tensor<'g>) -> Tensor<'g> {
    let graph = x.graph();
    let side = x.shape().width;
    let distance = (graph.index(2, side) - graph.index(3, side)).abs();
    let bell = (distance.min(side as f32 - distance).square() / (-2.0 * sigma.settle().square())).exp();
    let total = bell.sum() / side as f32;
    x.separable([bell.settle(); 2]) / total.square()
}

/// Each tap's row and column, from the origin.
pub fn offsets(graph: &Graph, side: u32) -> [Tensor<'_>; 2] {
    [2, 3].map(|axis| graph.index(axis, side) - (side / 2) as f32)
}

/// Each tap's distance from the origin.
pub fn distances(graph: &Graph, side: u32) -> Tensor<'_> {
    let [v, h] = offsets(graph, side);
    (v.square() + h.square()).sqrt()
}

pub fn rotated<'g>([v, h]: [Tensor<'g>; 2], angle: Tensor<'g>) -> [Tensor<'g>; 2] {
    let [cos, sin] = [angle, angle - FRAC_PI_2].map(Tensor::cos);
    [v * cos + h * sin, h * cos - v * sin]
}
