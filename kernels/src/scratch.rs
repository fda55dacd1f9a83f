//! Each thread's working space, which stays in its cache from one task to the next.

use std::cell::RefCell;

use crate::memory::LINE;

thread_local!(static SCRATCH: RefCell<Vec<f32>> = const { RefCell::new(Vec::new()) });

/// Lends buffers of at least these lengths, each of whole cache lines. They hold stale values.
pub fn with_scratch<const N: usize, T>(lengths: [usize; N], work: impl FnOnce([&mut [f32]; N]) -> T) -> T {
    let lengths = lengths.map(|length| length.next_multiple_of(LINE));
    SCRATCH.with_borrow_mut(|floats| {
        let needed = lengths.iter().sum::<usize>() + LINE;
        if floats.len() < needed {
            floats.resize(needed, 0.0);
        }
        let first = floats.as_ptr().align_offset(4 * LINE);
        let mut rest = &mut floats[first..];
        work(lengths.map(|length| rest.split_off_mut(..length).expect("room for all")))
    })
}
