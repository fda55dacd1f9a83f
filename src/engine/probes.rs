//! Work like a method's, on made-up data, by which a GPU is tried and tuned.

use crate::Tier;
use crate::graph::{Convolution, Graph, Shape, Spectrum, Tensor};

/// Values within `size` of zero, with no pattern.
pub fn scattered(graph: &Graph, shape: Shape, size: f32) -> Tensor<'_> {
    let value =
        |index: u32| (index.wrapping_mul(index).wrapping_mul(2_654_435_761) >> 16) as f32 / 32768.0 - 1.0;
    graph.constant(shape, (1..=shape.len() as u32).map(|index| size * value(index)).collect())
}

/// Each kind of layer at the networks' widths, with so many residual ones at each of two scales.
pub fn layers(image: Tensor<'_>, depth: u32) -> Tensor<'_> {
    let graph = image.graph();
    let filters = |outputs: u32, inputs: u32, side: u32| {
        scattered(graph, Shape::new(outputs, inputs, side, side), 2.0 / side as f32 / (inputs as f32).sqrt())
    };
    let residual = |features, width: u32| {
        let weight = filters(width, width, 3);
        (0..depth).fold(features, |x, _| Convolution::PLAIN.apply(weight, &[x]).relu() + x)
    };
    let half = residual(Convolution::PLAIN.apply(filters(48, 12, 3), &[graph.pack(&[image], 2)]), 48);
    let quarter = residual(Convolution::STRIDED.apply(filters(96, 48, 2), &[half]), 96);
    let half = Convolution::TRANSPOSED.apply(filters(96, 48, 2), &[quarter]) + half;
    Convolution::PLAIN.apply(filters(12, 48, 3), &[half]).unpack(0..3, 2).settle()
}

/// A chain of so many convolutions, with pointwise work between them.
pub fn blur(image: Tensor<'_>, count: u32) -> Tensor<'_> {
    let taps = scattered(image.graph(), Shape::new(1, 1, 3, 3), 0.5);
    let blur = Spectrum::of(taps, [image.shape().height, image.shape().width]);
    (0..count).fold(image, |x, _| image - blur.apply(x))
}

/// Whether two results differ only by this tier's rounding.
pub fn agree(result: &[f32], expected: &[f32], tier: Tier) -> bool {
    // Beside the result's size, these are far above rounding and far below any real fault.
    let tolerance = if tier == Tier::F32 { 1e-3 } else { 3e-2 };
    let largest = expected.iter().fold(0.0, |most: f32, value| most.max(value.abs()));
    result.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance * largest)
}
