//! The tensors that an architecture has, with PyTorch's names and shapes, and their first values.

use std::collections::BTreeMap;
use std::f32::consts::PI;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::archive::{Array, Arrays};
use super::{Architecture, FINDER_STEPS, UNIFIED_DIALS};
use crate::method::Method;

#[derive(Default)]
pub struct Schema(BTreeMap<String, (Vec<usize>, Start)>);

/// A tensor's values before training.
enum Start {
    /// Evenly between this and its negative.
    Within(f32),
    /// These, over and over.
    Values(Vec<f32>),
}

impl Schema {
    pub fn of(network: Method, architecture: &Architecture) -> Self {
        let mut schema = Self::default();
        match (network, architecture.widths.as_slice()) {
            (Method::Unified, &[a, b, c]) => schema.unified(architecture.stages, [a, b, c]),
            (Method::Irestnet, &[width]) => schema.irestnet(architecture.stages, width),
            (Method::Nbdn, &[a, b, c]) => schema.nbdn(architecture.stages, [a, b, c]),
            (Method::Finder, &[a, b, c]) => schema.finder(architecture.stages, [a, b, c]),
            _ => unreachable!("the architecture has been validated"),
        }
        schema
    }

    pub fn shapes(&self) -> impl ExactSizeIterator<Item = (&str, &[usize])> {
        self.0.iter().map(|(name, (shape, _))| (name.as_str(), shape.as_slice()))
    }

    /// Drawn as the PyTorch models draw theirs.
    pub fn first_values(self, seed: u64) -> Arrays {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let draw = |(name, (shape, start)): (String, (Vec<usize>, Start))| {
            // Every value takes a draw, so that a seed gives what the golden curves began with.
            let draws =
                (0..shape.iter().product()).map(|index: usize| (index, random.random_range(-1.0..1.0f32)));
            let values = draws.map(|(index, draw)| match &start {
                Start::Within(bound) => bound * draw,
                Start::Values(values) => values[index % values.len()],
            });
            (name, Array { values: values.collect(), shape })
        };
        self.0.into_iter().map(draw).collect()
    }

    fn unified(&mut self, stages: u32, [half, quarter, eighth]: [u32; 3]) {
        let blocks = [("enc1", half), ("enc2", quarter), ("middle.0", eighth), ("middle.1", eighth)];
        for (block, width) in blocks.into_iter().chain([("dec2", quarter), ("dec1", half)]) {
            self.filter(&format!("body.{block}.first"), &[width, width, 3, 3], 1.0);
            self.filter(&format!("body.{block}.second"), &[width, width, 3, 3], 1.0);
        }
        for (level, [fine, coarse]) in [(1, [half, quarter]), (2, [quarter, eighth])] {
            self.filter(&format!("body.down{level}"), &[coarse, fine, 2, 2], 1.0);
            self.filter(&format!("body.up{level}"), &[coarse, fine, 2, 2], 1.0);
        }
        for stage in 0..stages {
            self.filter(&format!("priors.{stage}.head"), &[half, 64, 3, 3], 1.0);
            self.filter(&format!("priors.{stage}.tail"), &[16, half, 3, 3], 0.0);
            self.constant(&format!("priors.{stage}.carry"), &[half, 1, 1], 0.25);
        }
        self.layer("hyper.0", &[32, 3]);
        self.silent_layer("hyper.2", &[stages * UNIFIED_DIALS, 32], 0.0);
        let rising =
            (0..stages).map(|stage| 0.02f32.ln() + 10f32.ln() * stage as f32 / (stages - 1).max(1) as f32);
        self.add("log_weights", &[stages], Start::Values(rising.collect()));
    }

    fn irestnet(&mut self, layers: u32, width: u32) {
        for layer in 0..layers {
            let name = |part: &str| format!("layers.{layer}.{part}");
            self.constant(&name("a"), &[], chebyshev_step(layer).exp_m1().ln());
            self.constant(&name("b"), &[], -11.0);
            self.constant(&name("c"), &[], -3.0);
            self.layer(&name("conv1"), &[1, 3, 5, 5]);
            self.layer(&name("conv2"), &[1, 1, 5, 5]);
            self.silent_layer(&name("linear"), &[1, 256], -14.0);
        }
        for layer in 0..8 {
            self.filter(
                &format!("post.convs.{layer}"),
                &[width, if layer == 0 { 3 } else { width }, 3, 3],
                1.0,
            );
            for (part, value) in [("weight", 1.0), ("bias", 0.0), ("running_mean", 0.0), ("running_var", 1.0)]
            {
                self.constant(&format!("post.norms.{layer}.{part}"), &[width], value);
            }
        }
        self.silent_layer("post.convs.8", &[3, width, 3, 3], 0.0);
    }

    fn nbdn(&mut self, stages: u32, [full, half, quarter]: [u32; 3]) {
        for stage in 0..stages {
            let name = |part: &str| format!("confidence.{stage}.{part}");
            self.layer(&name("head"), &[16, 9, 3, 3]);
            for (block, layer) in (0..3).flat_map(|block| [(block, 0), (block, 2)]) {
                self.layer(&name(&format!("blocks.{block}.{layer}")), &[16, 16, 3, 3]);
            }
            self.filter(&name("tail"), &[3, 16, 3, 3], 1.0);
            self.constant(&name("tail.bias"), &[3], 2.0);

            let name = |part: &str| format!("regularizer.{stage}.{part}");
            let down = [("enc1", 3, full), ("enc2", full, half), ("middle", half, quarter)];
            for (pair, inputs, width) in
                down.into_iter().chain([("dec2", 2 * half, half), ("dec1", 2 * full, full)])
            {
                for (layer, inputs) in [(0, inputs), (2, width)] {
                    // This gain gives He's variance.
                    self.filter(&name(&format!("{pair}.{layer}")), &[width, inputs, 3, 3], 6f32.sqrt());
                    self.constant(&name(&format!("{pair}.{layer}.bias")), &[width], 0.0);
                }
            }
            for (up, coarse, fine) in [("up1", half, full), ("up2", quarter, half)] {
                let bound = self.filter(&name(up), &[coarse, fine, 2, 2], 1.0);
                self.add(&name(&format!("{up}.bias")), &[fine], Start::Within(bound));
            }
            self.silent_layer(&name("tail"), &[3, full, 3, 3], 0.0);
        }
        let encoder = [("encode.0", 3, 32), ("encode.2", 32, 32)];
        let gates = [("reset", 64, 32), ("update", 64, 32), ("candidate", 64, 32)];
        let decoder = [("decode.0", 32, 64), ("decode.2", 64, 64), ("decode.4", 64, 64)];
        for (layer, inputs, width) in encoder.into_iter().chain(gates).chain(decoder) {
            self.layer(&format!("hyper.{layer}"), &[width, inputs, 3, 3]);
        }
        self.layer("hyper.linear", &[1, 64]);
        self.add("log_weights", &[stages + 1], Start::Values(vec![-6.5, -4.5, -4.0, -3.5, -3.0]));
    }

    fn finder(&mut self, blocks: u32, [half, quarter, taps]: [u32; 3]) {
        for (part, count, width) in
            [("edges.blocks", 3, half), ("edges.middle", blocks, quarter), ("taps.blocks", 3, taps)]
        {
            for block in 0..count {
                self.layer(&format!("{part}.{block}.first"), &[width, width, 3, 3]);
                self.layer(&format!("{part}.{block}.second"), &[width, width, 3, 3]);
            }
        }
        for step in 0..FINDER_STEPS.iter().sum() {
            self.constant(&format!("edges.marks.{step}"), &[half], 0.0);
        }
        self.layer("edges.head", &[half, 40, 3, 3]);
        self.filter("edges.down", &[quarter, half, 2, 2], 1.0);
        self.filter("edges.up", &[quarter, half, 2, 2], 1.0);
        self.filter("edges.enlarge", &[half, half, 2, 2], 1.0);
        self.silent_layer("edges.tail", &[24, half, 3, 3], 0.0);
        self.layer("taps.head", &[taps, 8, 3, 3]);
        self.silent_layer("taps.tail", &[4, taps, 3, 3], 0.0);

        let of_frame = [("summary.mean", quarter, quarter), ("summary.peaks", quarter, quarter)];
        let of_taps = [
            ("taps.mean", taps, half),
            ("taps.greatest", taps, half),
            ("taps.summary", taps, quarter),
            ("taps.whole", taps, taps),
        ];
        let of_judge = [
            ("judge.frame", quarter, quarter),
            ("judge.given", quarter, taps),
            ("judge.found", quarter, taps),
            ("judge.middle", quarter, quarter),
            ("judge.tail", 6, quarter),
        ];
        for (name, outputs, inputs) in of_frame.into_iter().chain(of_taps).chain(of_judge) {
            self.layer(name, &[outputs, inputs]);
        }
    }

    fn add(&mut self, name: &str, shape: &[u32], start: Start) {
        self.0.insert(name.to_owned(), (shape.iter().map(|&len| len as usize).collect(), start));
    }

    fn constant(&mut self, name: &str, shape: &[u32], value: f32) {
        self.add(name, shape, Start::Values(vec![value]));
    }

    /// A layer's weights, within PyTorch's usual bound times a gain. Returns that bound.
    fn filter(&mut self, name: &str, shape: &[u32], gain: f32) -> f32 {
        let bound = gain / (shape[1..].iter().product::<u32>() as f32).sqrt();
        self.add(&format!("{name}.weight"), shape, Start::Within(bound));
        bound
    }

    fn layer(&mut self, name: &str, shape: &[u32]) {
        let bound = self.filter(name, shape, 1.0);
        self.add(&format!("{name}.bias"), &shape[..1], Start::Within(bound));
    }

    /// A layer that at first gives only its bias, so that an untrained network does no harm.
    fn silent_layer(&mut self, name: &str, shape: &[u32], bias: f32) {
        self.filter(name, shape, 0.0);
        self.constant(&format!("{name}.bias"), &shape[..1], bias);
    }
}

/// Cycles of eight steps for curvatures up to 1 / 0.375, shortest first.
fn chebyshev_step(layer: u32) -> f32 {
    let (low, high) = (0.02, 2.7);
    2.0 / (high + low + (high - low) * (PI * ((layer % 8) as f32 + 0.5) / 8.0).cos())
}
