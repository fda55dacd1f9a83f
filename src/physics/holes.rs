//! Samples that are no data. The methods are told that they were not seen, but an FFT still needs a
//! number in their place, and one like its neighbours draws no false edge.

use crate::graph::Tensor;

/// A hole is filled from up to about 2 to the power of this many pixels away.
const LEVELS: u32 = 6;

/// The samples where they were `seen`, and elsewhere the mean of the nearest that were. Far from
/// any, it is `usual`.
pub fn filled<'g>(samples: Tensor<'g>, seen: Tensor<'g>, usual: Tensor<'g>) -> Tensor<'g> {
    let offsets = seen.select(samples - usual, 0.0);
    seen.select(samples, usual + nearby(offsets, seen, LEVELS)).settle()
}

/// The mean of each 3x3 square, or of a coarser one where none of it was seen. Unseen values are 0.
fn nearby<'g>(values: Tensor<'g>, seen: Tensor<'g>, levels: u32) -> Tensor<'g> {
    let shape = values.shape();
    values.graph().settle(&[values, seen]);
    let farther = if levels > 1 && shape.height.min(shape.width) >= 2 {
        let [sums, counts] = [values, seen].map(|x| sum(x.block_corners()));
        nearby(sums / counts.max(1.0), counts.min(1.0), levels - 1).doubled([shape.height, shape.width])
    } else {
        values
    };
    let [sums, counts] = [values, seen].map(|x| {
        let steps = (-1..=1).flat_map(|down| (-1..=1).map(move |right| (down, right)));
        sum(steps.map(|(down, right)| x.neighbour(down, right)))
    });
    counts.select(sums / counts.max(1.0), farther).settle()
}

fn sum<'g>(terms: impl IntoIterator<Item = Tensor<'g>>) -> Tensor<'g> {
    terms.into_iter().reduce(|a, b| a + b).expect("several terms")
}
