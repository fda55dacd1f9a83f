//! Order statistics. Each takes as many equal runs of its values as it has results.

use rayon::prelude::*;

use crate::{Array, Cpu, Kernel, Loans};

pub struct Greatest {
    pub values: Array,
    pub results: Array,
}

impl Kernel for Greatest {
    fn run(&self, _: Cpu, arrays: &mut Loans<'_>) {
        let runs = arrays.read(self.values).chunks(self.values.len / self.results.len);
        for (result, run) in arrays.write(self.results).iter_mut().zip(runs) {
            *result = run.iter().copied().fold(run[0], f32::max);
        }
    }
}

/// The lower median of the values that are not negative; 0 if none is.
pub struct Median {
    pub values: Array,
    pub results: Array,
}

impl Kernel for Median {
    fn run(&self, _: Cpu, arrays: &mut Loans<'_>) {
        let runs = arrays.read(self.values).par_chunks(self.values.len / self.results.len);
        arrays.write(self.results).par_iter_mut().zip(runs).for_each(|(result, run)| {
            // Floats that are not negative order as their bits do.
            let mut bits = Vec::from_iter(run.iter().filter(|&&v| v >= 0.0).map(|v| v.abs().to_bits()));
            *result = match bits.len() {
                0 => 0.0,
                count => f32::from_bits(*bits.select_nth_unstable((count - 1) / 2).1),
            };
        });
    }
}
