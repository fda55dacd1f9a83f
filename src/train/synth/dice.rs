//! Random values on the device. A truth value is 0 or 1, so `*` is "and" and `max` is "or".

use std::cell::Cell;
use std::f32::consts::TAU;

use crate::graph::{Graph, Operand, Shape, Tensor};

/// Each call draws afresh, and for every image of the batch by itself.
#[doc(hidden)]
pub struct Dice<'g> {
    pub graph: &'g Graph,
    batch: u32,
    key: [Tensor<'g>; 2],
    streams: Cell<u32>,
}

/// Counts of photons are exact below this mean, and skewed normal above it.
const FEW_PHOTONS: f32 = 10.0;
const MOST_OF_FEW: u32 = 28;

impl<'g> Dice<'g> {
    pub fn new(key: [Tensor<'g>; 2], batch: u32) -> Self {
        Self { graph: key[0].graph(), batch, key, streams: Cell::new(0) }
    }

    pub fn number(&self, value: f32) -> Tensor<'g> {
        self.graph.full(Shape::SCALAR, value)
    }

    /// Uniform in [0, 1), with these channels, rows and columns.
    pub fn field(&self, [channels, height, width]: [u32; 3]) -> Tensor<'g> {
        let stream = self.streams.replace(self.streams.get() + 1);
        self.graph.random(Shape::new(self.batch, channels, height, width), stream, self.key)
    }

    pub fn normal(&self, axes: [u32; 3]) -> Tensor<'g> {
        // A GPU's logarithm may be above zero just below 1.
        (-2.0 * (1.0 - self.field(axes)).ln()).relu().sqrt() * (TAU * (self.field(axes) - 0.5)).cos()
    }

    pub fn uniform(&self, low: f32, high: impl Operand<'g>) -> Tensor<'g> {
        low + (high.tensor(self.graph) - low) * self.field([1; 3])
    }

    pub fn log_uniform(&self, low: f32, high: impl Operand<'g>) -> Tensor<'g> {
        self.uniform(low.ln(), high.tensor(self.graph).ln()).exp()
    }

    pub fn chance(&self, probability: impl Operand<'g>) -> Tensor<'g> {
        self.field([1; 3]).less(probability)
    }

    /// One of the choices, each with its probability; the first has what is left.
    pub fn pick(&self, usual: Tensor<'g>, others: &[(f32, Tensor<'g>)]) -> Tensor<'g> {
        let (draw, mut start) =
            (self.field([1; 3]), 1.0 - others.iter().map(|(share, _)| share).sum::<f32>());
        others.iter().fold(usual, |earlier, &(share, choice)| {
            start += share;
            draw.less(start - share).select(earlier, choice)
        })
    }

    pub fn poisson(&self, mean: Tensor<'g>) -> Tensor<'g> {
        let [_, axes @ ..] = mean.shape().axes();
        let (draw, z, few) = (self.field(axes), self.normal(axes), mean.min(FEW_PHOTONS));
        let mut probability = (-1.0 * few).exp();
        let (mut total, mut count) = (probability, probability.less(draw));
        for k in 1..MOST_OF_FEW {
            probability = probability * few * (1.0 / k as f32);
            total = total + probability;
            count = count + total.less(draw);
        }
        let many = (mean + mean.sqrt() * z + (z.square() - 1.0) / 6.0 + 0.5).floor().relu();
        mean.less(FEW_PHOTONS).select(count, many)
    }
}
