//! Untrained weights, drawn as the PyTorch models draw theirs.

use std::f32::consts::PI;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::{Method, Weights};

/// # Panics
///
/// If the method is no network.
pub fn untrained(method: Method, seed: u64) -> Weights {
    let trained = Weights::built_in(method).expect("a network");
    let (mut weights, mut random) = (trained.clone(), ChaCha8Rng::seed_from_u64(seed));
    for (name, array) in weights.arrays_mut() {
        let layer = trained.arrays.get(&name.replace(".bias", ".weight")).unwrap_or(array);
        let bound = (layer.shape.iter().skip(1).product::<usize>() as f32).sqrt().recip();
        let parts = Vec::from_iter(name.split('.'));
        for (index, value) in array.values.iter_mut().enumerate() {
            let uniform = bound * random.random_range(-1.0..1.0f32);
            *value = match (method, parts.as_slice()) {
                (Method::Unified, ["log_weights"]) => 0.02f32.ln() + 10f32.ln() * index as f32 / 4.0,
                (Method::Unified, [.., "carry"]) => 0.25,
                (Method::Unified, [.., "tail", _] | ["hyper", "2", _]) => 0.0,

                (_, ["layers", layer, "a"]) => chebyshev_step(layer.parse().expect("a number")).exp_m1().ln(),
                (_, ["layers", _, "b"]) => -11.0,
                (_, ["layers", _, "c"]) => -3.0,
                (_, ["layers", _, "linear", "bias"]) => -14.0,
                (_, ["post", "norms", _, "weight" | "running_var"]) => 1.0,
                (_, ["layers", _, "linear", _] | ["post", "norms", ..] | ["post", "convs", "8", _]) => 0.0,

                (Method::Nbdn, ["log_weights"]) => [-6.5, -4.5, -4.0, -3.5, -3.0][index],
                (_, ["confidence", _, "tail", "bias"]) => 2.0,
                (_, ["regularizer", _, "tail", _] | ["regularizer", _, _, _, "bias"]) => 0.0,
                // He's variance.
                (_, ["regularizer", _, _, _, "weight"]) => 6f32.sqrt() * uniform,
                _ => uniform,
            };
        }
    }
    weights
}

/// Cycles of eight steps for curvatures up to 1 / 0.375, shortest first.
fn chebyshev_step(layer: u32) -> f32 {
    let (low, high) = (0.02, 2.7);
    2.0 / (high + low + (high - low) * (PI * ((layer % 8) as f32 + 0.5) / 8.0).cos())
}
