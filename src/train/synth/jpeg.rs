//! What baseline JPEG loses: half the chroma's resolution, and the rounding of 8x8 DCT coefficients.

use std::f32::consts::PI;

use super::Dice;
use crate::graph::Tensor;

/// The steps at a quality of 50, from Annex K of the standard.
#[rustfmt::skip]
const LUMA_STEPS: [[u8; 8]; 8] = [
    [16, 11, 10, 16,  24,  40,  51,  61],
    [12, 12, 14, 19,  26,  58,  60,  55],
    [14, 13, 16, 24,  40,  57,  69,  56],
    [14, 17, 22, 29,  51,  87,  80,  62],
    [18, 22, 37, 56,  68, 109, 103,  77],
    [24, 35, 55, 64,  81, 104, 113,  92],
    [49, 64, 78, 87, 103, 121, 120, 101],
    [72, 92, 95, 98, 112, 100, 103,  99],
];
/// Every other step of the chroma is 99.
const CHROMA_STEPS: [[u8; 4]; 4] = [[17, 18, 24, 47], [18, 21, 26, 66], [24, 26, 56, 99], [47, 66, 99, 99]];

/// Luma, and the blue and red differences.
pub fn to_planes(rgb: Tensor<'_>) -> [Tensor<'_>; 3] {
    let [red, green, blue] = [0, 1, 2].map(|channel| rgb.channel(channel));
    let luma = 0.299 * red + 0.587 * green + 0.114 * blue;
    [luma, (blue - luma) / 1.772, (red - luma) / 1.402]
}

fn to_rgb([luma, blue, red]: [Tensor<'_>; 3]) -> Tensor<'_> {
    let blue = luma + 1.772 * blue;
    let red = luma + 1.402 * red;
    Tensor::join(&[red, (luma - 0.299 * red - 0.114 * blue) / 0.587, blue])
}

/// The picture as it is decoded, at a quality from 70 to 98.
pub fn compressed<'g>(dice: &Dice<'g>, rgb: Tensor<'g>) -> Tensor<'g> {
    let coarseness = dice.log_uniform(0.04, 0.6);
    // A tile may begin anywhere in a block.
    let phase = [(); 2].map(|()| dice.uniform(0.0, 8.0).floor());
    let [luma, blue, red] = to_planes(rolled(rgb, phase).settle());
    let chroma_step = |v: usize, h: usize| if v.max(h) < 4 { CHROMA_STEPS[v][h] } else { 99 };
    let luma = quantized(luma, 1, coarseness, |v, h| LUMA_STEPS[v][h]);
    let chroma = quantized(Tensor::join(&[blue, red]), 2, coarseness, chroma_step);
    rolled(to_rgb([luma, chroma.channel(0), chroma.channel(1)]), phase.map(|by| -1.0 * by))
}

fn rolled<'g>(x: Tensor<'g>, by: [Tensor<'g>; 2]) -> Tensor<'g> {
    let graph = x.graph();
    let side = x.shape().width;
    let [row, column] = [0, 1].map(|axis| {
        let at = graph.index(2 + axis, side) + by[axis] + 0.5;
        at - side as f32 * (at / side as f32).floor()
    });
    x.gather([graph.index(0, x.shape().batch), row, column])
}

/// Planes that keep one sample for every `spacing` pixels along each axis.
fn quantized<'g>(
    planes: Tensor<'g>,
    spacing: u32,
    coarseness: Tensor<'g>,
    step: impl Fn(usize, usize) -> u8,
) -> Tensor<'g> {
    let graph = planes.graph();
    let side = planes.shape().width;
    let frequencies = (side / spacing).next_multiple_of(8);
    let wave = |frequency: u32, pixel: u32| basis(frequency, pixel.min(side - 1) / spacing);
    let encoder = graph.matrix([frequencies, side], |frequency, at| wave(frequency, at) / spacing as f32);
    // A decoder interpolates between the two nearest samples.
    let decoder = graph.matrix([side, frequencies], |at, frequency| {
        let around = [at.saturating_sub(spacing / 2), at, at, at + spacing / 2];
        around.into_iter().map(|pixel| wave(frequency, pixel) / 4.0).sum()
    });
    let table = graph.matrix([frequencies; 2], |v, h| step(v as usize % 8, h as usize % 8).into());
    let steps = (coarseness * table + 0.5).floor().max(1.0) / 255.0;
    let rounded = (planes.separable([encoder; 2]) / steps + 0.5).floor() * steps;
    rounded.separable([decoder; 2])
}

/// The DCT of each run of eight samples.
fn basis(frequency: u32, sample: u32) -> f32 {
    let [k, n] = [frequency, sample].map(|index| (index % 8) as f32);
    let norm = if k == 0.0 { 0.125f32.sqrt() } else { 0.5 };
    f32::from(frequency / 8 == sample / 8) * norm * ((2.0 * n + 1.0) * k * PI / 16.0).cos()
}
