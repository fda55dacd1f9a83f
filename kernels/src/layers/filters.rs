//! A layer's weights in the form in which its kernel multiplies by them.

use rayon::prelude::*;

use super::transforms::FILTER;
use crate::vector::*;
use crate::{Array, Cpu, Kernel, Loans};

/// Copies weights into the order `[tap][input][part][output]`, with zeros for what is not there.
pub struct ArrangeFilters {
    pub weights: Array,
    /// For each tap and part, the offset of the weight that joins the first input and output.
    pub taps: Vec<Vec<Option<usize>>>,
    /// The count and stride of the inputs, and of the outputs.
    pub inputs: [usize; 2],
    pub outputs: [usize; 2],
    /// The outputs with their padding.
    pub depth: usize,
    pub result: Array,
}

impl Kernel for ArrangeFilters {
    fn run(&self, _: Cpu, arrays: &mut Loans<'_>) {
        let Self { inputs: [inputs, input_stride], outputs: [outputs, output_stride], .. } = *self;
        let weights = arrays.read(self.weights);
        let rows = arrays.write(self.result).par_chunks_mut(self.taps[0].len() * self.depth);
        rows.enumerate().with_min_len(128).for_each(|(index, row)| {
            row.fill(0.0);
            for (part, first) in row.chunks_mut(self.depth).zip(&self.taps[index / inputs]) {
                let Some(first) = first else { continue };
                let weights = weights[first + index % inputs * input_stride..].iter().step_by(output_stride);
                part[..outputs].iter_mut().zip(weights).for_each(|(to, &weight)| *to = weight);
            }
        });
    }
}

/// Takes the matrices of nine taps to those of Winograd's 36 points.
pub struct TransformFilters {
    pub taps: Array,
    pub points: Array,
}

impl Kernel for TransformFilters {
    fn run(&self, cpu: Cpu, arrays: &mut Loans<'_>) {
        let taps = arrays.read(self.taps);
        let len = taps.len() / 9;
        arrays.write(self.points).par_chunks_mut(6 * len).zip(FILTER).for_each(|(points, down)| {
            vectorized!(cpu, simd => for at in (0..len).step_by(lanes(simd)) {
                let taps = Lattice::<_, 3, 3>::new(&taps[at..], [3 * len, len]);
                let mut row = [splat(simd, 0.0); 3];
                for (x, sum) in row.iter_mut().enumerate() {
                    *sum = taps.get(simd, 0, x) * down[0] + taps.get(simd, 1, x) * down[1] + taps.get(simd, 2, x) * down[2];
                }
                for (x, across) in FILTER.iter().enumerate() {
                    store(simd, points, x * len + at, row[0] * across[0] + row[1] * across[1] + row[2] * across[2]);
                }
            });
        });
    }
}
