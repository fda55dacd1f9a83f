//! Weights as nodes of a graph: constants, or parts of a state while they are being trained.

use std::cell::RefCell;
use std::collections::HashMap;

use super::{Ablation, Weights};
use crate::graph::{Convolution, Graph, Shape, Tensor};
use crate::method::Method;

const BATCH_NORM_EPSILON: f32 = 1e-5;
const BATCH_NORM_MOMENTUM: f32 = 0.01;

pub struct Parameters<'g> {
    graph: &'g Graph,
    weights: Weights,
    /// Those that are being trained, each in its [`Self::shape_in_state`].
    live: HashMap<String, Tensor<'g>>,
    /// A layer that is applied many times is recorded once.
    recorded: RefCell<HashMap<String, Tensor<'g>>>,
    statistics: RefCell<Vec<[Tensor<'g>; 2]>>,
}

impl<'g> Parameters<'g> {
    pub fn new(graph: &'g Graph, weights: Weights) -> Self {
        Self::in_training(graph, weights, HashMap::new())
    }

    pub fn in_training(graph: &'g Graph, weights: Weights, live: HashMap<String, Tensor<'g>>) -> Self {
        Self { graph, weights, live, recorded: RefCell::default(), statistics: RefCell::default() }
    }

    pub fn method(&self) -> Method {
        self.weights.method()
    }

    pub fn is_in_training(&self) -> bool {
        !self.live.is_empty()
    }

    pub fn stages(&self) -> u32 {
        self.weights.architecture().stages
    }

    pub fn ablation(&self) -> Ablation {
        self.weights.ablation()
    }

    /// A vector has a value per channel; anything else keeps its axes, from the first on.
    fn shape(axes: &[usize]) -> Shape {
        let axis = |index: usize| axes.get(index).map_or(1, |&len| len as u32);
        match axes.len() {
            1 | 3 => Shape::SCALAR.with_channels(axis(0)),
            _ => Shape::new(axis(0), axis(1), axis(2), axis(3)),
        }
    }

    /// Filters lie in a row, since pointwise work on their tiny planes would be slow.
    pub fn shape_in_state(axes: &[usize]) -> Shape {
        let shape = Self::shape(axes);
        if shape.is_flat() { shape } else { Shape::row(shape.len()) }
    }

    pub fn get(&self, name: &str) -> Tensor<'g> {
        let array = &self.weights.arrays[name];
        let shape = Self::shape(&array.shape);
        *self.recorded.borrow_mut().entry(name.to_owned()).or_insert_with(|| match self.live.get(name) {
            Some(live) => live.reshape(shape),
            None => self.graph.constant(shape, array.values.clone()),
        })
    }

    pub fn per_channel(&self, name: &str) -> Tensor<'g> {
        match self.live.get(name) {
            Some(live) => live.per_channel(),
            None => self.graph.per_channel(self.weights.arrays[name].values.clone()),
        }
    }

    /// The convolution layer of this name, with its bias if it has one.
    pub fn conv(&self, name: &str, geometry: Convolution, sources: &[Tensor<'g>]) -> Tensor<'g> {
        let features = geometry.apply(self.get(&format!("{name}.weight")), sources);
        let bias = format!("{name}.bias");
        if self.weights.arrays.contains_key(&bias) { features + self.per_channel(&bias) } else { features }
    }

    /// The same for a plain 3x3 layer with one source.
    pub fn conv3(&self, name: &str, source: Tensor<'g>) -> Tensor<'g> {
        self.conv(name, Convolution::PLAIN, &[source])
    }

    /// The dense layer of this name, on a value for each channel.
    pub fn dense(&self, name: &str, x: Tensor<'g>) -> Tensor<'g> {
        x.dense(self.get(&format!("{name}.weight")), self.get(&format!("{name}.bias")))
    }

    /// Two plain layers with a ReLU between them, added to their input.
    pub fn residual_block(&self, name: &str, x: Tensor<'g>) -> Tensor<'g> {
        let inner = self.conv3(&format!("{name}.first"), x).relu();
        self.conv3(&format!("{name}.second"), inner) + x
    }

    /// While it is being trained, a layer goes by the batch's statistics. Otherwise it goes by its
    /// running ones, and is folded here into a gain and a shift.
    pub fn batch_norm(&self, name: &str, x: Tensor<'g>) -> Tensor<'g> {
        let names = ["weight", "bias", "running_mean", "running_var"].map(|part| format!("{name}.{part}"));
        let [gain, shift] = if self.live.contains_key(&names[0]) {
            let [weight, bias, running_mean, running_variance] = names.map(|name| self.get(&name));
            let count = (x.shape().len() / weight.shape().len()) as f32;
            let [mean, squares] = [x, x.square()].map(|terms| terms.sum_to(weight.shape()) / count);
            let variance = (squares - mean.square()).relu();
            let observed = [(running_mean, mean), (running_variance, variance * (count / (count - 1.0)))];
            let moved =
                observed.map(|(running, now)| [running, running + BATCH_NORM_MOMENTUM * (now - running)]);
            self.statistics.borrow_mut().extend(moved);
            let gain = weight * (variance + BATCH_NORM_EPSILON).inverse_sqrt();
            [gain, bias - gain * mean].map(Tensor::per_channel)
        } else {
            let [weight, bias, mean, variance] = names.map(|name| &self.weights.arrays[&name].values);
            let gain = |c: usize| weight[c] / (variance[c] + BATCH_NORM_EPSILON).sqrt();
            let shift = |c: usize| bias[c] - gain(c) * mean[c];
            let channels = 0..weight.len();
            [channels.clone().map(gain).collect(), channels.map(shift).collect()]
                .map(|v| self.graph.per_channel(v))
        };
        x * gain + shift
    }

    /// Each running statistic that has been recorded, and its next value.
    pub fn statistics(&self) -> Vec<[Tensor<'g>; 2]> {
        self.statistics.borrow().clone()
    }
}
