//! The weights that are being trained, in one row on the device, and the step that changes them:
//! Muon (orthogonalised momentum) for the filters of wide layers, and Adam for the rest.

use std::collections::HashMap;

use crate::Weights;
use crate::graph::{Shape, Tensor};
use crate::models::Parameters;
use crate::models::archive::{Array, Arrays};

const BETAS: [f32; 2] = [0.9, 0.99];
const MUON_MOMENTUM: f32 = 0.95;
const MUON_DECAY: f32 = 0.03;

/// How the rate is shared out.
#[derive(Clone, Copy)]
#[doc(hidden)]
pub enum Pace {
    Adam,
    Muon,
    /// The same, but the few values that set the solver's steps and weights move at this multiple
    /// of the rate. They adapt to a PSF or a sensor long before the filters can.
    Adapting {
        dials: u32,
    },
}

/// How a tensor is trained. Those of one kind lie together, in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    /// By Muon, as a matrix of these rows and columns.
    Filter([u32; 2]),
    /// By Adam, at this many halves of the rate.
    Other(u32),
    /// Not by its gradient.
    Statistic,
}

struct Entry {
    kind: Kind,
    name: String,
    axes: Vec<usize>,
    offset: u64,
}

/// Where each tensor lies in the row.
#[doc(hidden)]
pub struct Row {
    entries: Vec<Entry>,
    len: u64,
}

impl Entry {
    fn len(&self) -> usize {
        self.axes.iter().product()
    }

    /// Zeros fill a bias's last quad.
    fn end(&self) -> u64 {
        self.offset + self.len().next_multiple_of(4) as u64
    }
}

impl Row {
    pub fn new(weights: &Weights, pace: Pace, is_trained: impl Fn(&str) -> bool) -> Self {
        let kind = |name: &str, axes: &[usize]| match (pace, axes) {
            _ if name.contains(".running_") => Kind::Statistic,
            (Pace::Adam, _) => Kind::Other(2),
            (Pace::Adapting { dials }, _)
                if axes.is_empty()
                    || ["log_weights", "hyper.0.", "hyper.2."]
                        .iter()
                        .any(|start| name.starts_with(start)) =>
            {
                Kind::Other(2 * dials)
            }
            (_, &[a, b, h, w]) if a.min(b) >= 8 && !name.contains("tail") => {
                Kind::Filter([a, b * h * w].map(|n| n as u32))
            }
            _ if axes.is_empty() || name == "log_weights" => Kind::Other(4),
            _ => Kind::Other(1),
        };
        let trained = weights.arrays.iter().filter(|(name, _)| is_trained(name));
        let mut entries = Vec::from_iter(trained.map(|(name, Array { shape, .. })| Entry {
            kind: kind(name, shape),
            name: name.clone(),
            axes: shape.clone(),
            offset: 0,
        }));
        entries.sort_by_key(|entry| entry.kind);
        let mut len = 0;
        for entry in &mut entries {
            entry.offset = len;
            len = entry.end();
        }
        Self { entries, len }
    }

    /// The row's values. An array that is missing counts as zeros.
    pub(super) fn pack(&self, arrays: &Arrays) -> Vec<f32> {
        let mut row = vec![0.0; self.len as usize];
        for (entry, array) in self.entries.iter().filter_map(|entry| Some((entry, arrays.get(&entry.name)?)))
        {
            row[entry.offset as usize..][..entry.len()].copy_from_slice(&array.values);
        }
        row
    }

    pub fn weights(&self, weights: &Weights) -> Vec<f32> {
        self.pack(&weights.arrays)
    }

    pub(super) fn unpack(&self, row: &[f32], arrays: &mut Arrays) {
        for entry in &self.entries {
            let values = row[entry.offset as usize..][..entry.len()].to_vec();
            arrays.insert(entry.name.clone(), Array { shape: entry.axes.clone(), values });
        }
    }

    /// Each tensor's part of such a row on the device.
    pub fn parts<'g>(&self, row: Tensor<'g>) -> HashMap<String, Tensor<'g>> {
        let part = |entry: &Entry| row.part(entry.offset, Parameters::shape_in_state(&entry.axes));
        self.entries.iter().map(|entry| (entry.name.clone(), part(entry))).collect()
    }

    /// The names of those that follow a gradient.
    pub fn learned(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().filter(|entry| entry.kind != Kind::Statistic).map(|entry| entry.name.as_str())
    }

    /// Parts of the rows of weights and of two moments, each with its value after the `count`th step.
    pub fn step<'g>(
        &self,
        rows: [Tensor<'g>; 3],
        gradient: impl Fn(u64, Shape) -> Tensor<'g>,
        rate: Tensor<'g>,
        count: Tensor<'g>,
    ) -> Vec<[Tensor<'g>; 2]> {
        let mut changes = Vec::new();
        for group in self.entries.chunk_by(|a, b| a.kind == b.kind) {
            let (offset, end) = (group[0].offset, group[group.len() - 1].end());
            let shape = match group[0].kind {
                Kind::Filter([rows, columns]) => Shape::new(group.len() as u32, 1, rows, columns),
                _ => Shape::row(end - offset),
            };
            assert_eq!(shape.len(), end - offset);
            let ([weights, first, second], g) =
                (rows.map(|row| row.part(offset, shape)), gradient(offset, shape));
            let towards = |old: Tensor<'g>, new: Tensor<'g>, kept: f32| old + (1.0 - kept) * (new - old);
            match group[0].kind {
                Kind::Filter(sides) => {
                    let momentum = towards(first, g, MUON_MOMENTUM);
                    let gain = 0.2 * (sides[0].max(sides[1]) as f32).sqrt();
                    let gain = rate.graph().constant(Shape::SCALAR, vec![gain]);
                    let update =
                        gain * orthogonalized(towards(momentum, g, MUON_MOMENTUM)) + MUON_DECAY * weights;
                    changes.extend([[first, momentum], [weights, weights - rate * update]]);
                }
                Kind::Other(halves) => {
                    let [mean, square] = [towards(first, g, BETAS[0]), towards(second, g.square(), BETAS[1])];
                    let [mean_bias, square_bias] = BETAS.map(|beta| 1.0 - (count * beta.ln()).exp());
                    let update = mean / mean_bias / ((square / square_bias).sqrt() + 1e-8);
                    let moved = weights - rate * (halves as f32 / 2.0) * update;
                    changes.extend([[first, mean], [second, square], [weights, moved]]);
                }
                Kind::Statistic => {}
            }
            rate.graph().settle(&[]);
        }
        changes
    }
}

/// Brings each matrix's singular values near 1, by five Newton-Schulz steps.
fn orthogonalized(x: Tensor<'_>) -> Tensor<'_> {
    let (graph, rows) = (x.graph(), x.shape().height);
    (0..5).fold(x / (x.square().sum().sqrt() + 1e-20), |x, _| {
        let gram = x.product_with(x, [false, true]);
        let squared = gram.product(gram);
        let identity = graph.index(2, rows).equals(graph.index(3, rows));
        (3.4445 * identity - 4.775 * gram + 2.0315 * squared).product(x)
    })
}
