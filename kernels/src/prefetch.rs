//! Fetching what a task needs next while it is busy with arithmetic. A layer first waits for memory
//! and then multiplies, and without this it never does both at once.

use std::ops::Range;

use crate::memory::LINE;

/// Stretches of memory that are wanted soon. They are only named, never read.
#[derive(Default)]
pub struct Wanted(Vec<Range<*const f32>>);

impl Wanted {
    pub fn add(&mut self, start: *const f32, len: usize) {
        self.0.push(start..start.wrapping_add(len));
    }

    /// The cache lines that are still to be fetched.
    pub fn lines(&self) -> usize {
        self.0.iter().map(|stretch| (stretch.end.addr() - stretch.start.addr()).div_ceil(4 * LINE)).sum()
    }

    /// Asks for up to this many more, the last to be added first.
    #[inline(always)]
    pub fn fetch(&mut self, lines: usize) {
        for _ in 0..lines {
            let Some(stretch) = self.0.last_mut() else { return };
            prefetch(stretch.start);
            stretch.start = stretch.start.wrapping_add(LINE);
            if stretch.is_empty() {
                self.0.pop();
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn prefetch(at: *const f32) {
    use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
    // SAFETY: every x86-64 has this instruction, and it takes any address.
    unsafe { _mm_prefetch::<_MM_HINT_T1>(at.cast()) }
}

/// Stable Rust has no such hint elsewhere.
#[cfg(not(target_arch = "x86_64"))]
pub fn prefetch(_: *const f32) {}
