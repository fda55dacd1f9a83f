//! The means of 2x2 blocks of features.

use rayon::prelude::*;

use super::Features;
use crate::vector::*;
use crate::{Cpu, Kernel, Loans};

pub struct Pool {
    pub source: Features,
    pub result: Features,
}

impl Kernel for Pool {
    fn run(&self, cpu: Cpu, arrays: &mut Loans<'_>) {
        let Features { shape: [.., height, width], depth, .. } = self.result;
        let source = self.source.read(arrays);
        let rows = arrays.write(self.result.array).par_chunks_mut(width * depth);
        rows.enumerate().with_min_len(8).for_each(|(index, row)| {
            let [upper, lower] = [0, 1].map(|down| {
                source.from(index / height, 2 * (index % height) + down, 0).expect("a whole block")
            });
            vectorized!(cpu, simd => for (x, pixel) in row.chunks_exact_mut(depth).enumerate() {
                for channel in (0..depth).step_by(lanes(simd)) {
                    let at = 2 * x * depth + channel;
                    let left = load(simd, upper, at) + load(simd, lower, at);
                    let right = load(simd, upper, at + depth) + load(simd, lower, at + depth);
                    store(simd, pixel, channel, (left + right) * 0.25);
                }
            });
        });
    }
}
