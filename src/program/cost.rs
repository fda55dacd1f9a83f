//! What a program should cost, and the time that it was found to take.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Dispatch, Repeat, rounds};

/// What one run costs, known before it starts. A loop counts with all its rounds.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Cost {
    /// Compute dispatches, or calls of native kernels.
    pub dispatches: u64,
    /// Bytes read and written, counting each array once per dispatch that uses it.
    pub bytes_moved: u64,
    /// Floating-point operations.
    pub flops: u64,
    /// Bytes of working memory.
    pub peak_memory: u64,
    /// Bytes of the largest buffer.
    pub largest_buffer: u64,
    /// The work of the longest dispatch: its FLOPs, and sixteen for each byte that it moves.
    pub longest_dispatch: u64,
}

impl Cost {
    /// The cost of both, each in memory of its own.
    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            dispatches: self.dispatches + other.dispatches,
            bytes_moved: self.bytes_moved + other.bytes_moved,
            flops: self.flops + other.flops,
            peak_memory: self.peak_memory + other.peak_memory,
            largest_buffer: self.largest_buffer.max(other.largest_buffer),
            longest_dispatch: self.longest_dispatch.max(other.longest_dispatch),
        }
    }

    /// The cost of this many runs in the same memory.
    pub(crate) fn times(self, runs: u64) -> Self {
        Self {
            dispatches: runs * self.dispatches,
            bytes_moved: runs * self.bytes_moved,
            flops: runs * self.flops,
            ..self
        }
    }
}

/// The time and cost of all dispatches of one kind.
#[derive(Clone, Debug, Default, Serialize)]
pub struct KernelTime {
    pub kernel: String,
    pub dispatches: u64,
    pub seconds: f64,
    /// The least that its FLOPs and bytes allow, if that is known.
    pub least_seconds: Option<f64>,
    pub flops: u64,
    pub bytes_moved: u64,
}

impl KernelTime {
    /// Adds up the seconds that each dispatch took, counting one in a loop for all its rounds. The
    /// slowest kind comes first.
    pub fn by_kind<W>(dispatches: &[Dispatch<W>], repeats: &[Repeat], seconds: &[f64]) -> Vec<Self> {
        let mut kinds = BTreeMap::new();
        for (index, (dispatch, seconds)) in dispatches.iter().zip(seconds).enumerate() {
            let fresh = || Self { kernel: dispatch.label.clone(), ..Self::default() };
            let time = kinds.entry(&dispatch.label).or_insert_with(fresh);
            let rounds = rounds(repeats, index);
            time.dispatches += rounds;
            time.seconds += rounds as f64 * seconds;
            time.flops += rounds * dispatch.flops;
            time.bytes_moved += rounds * dispatch.bytes;
        }
        let mut times = Vec::from_iter(kinds.into_values());
        times.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        times
    }
}
