//! One allocation for all arrays of a program, and the lending of its parts to a kernel.

use std::marker::PhantomData;
use std::ops::Range;

/// The floats in a cache line, and in the widest vector.
pub(crate) const LINE: usize = 16;
/// Buffers of one size lie this much further apart, so that they fall into different cache sets.
const STAGGER: usize = 17 * LINE;

/// Some floats of one of a program's regions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Array {
    pub region: usize,
    pub start: usize,
    pub len: usize,
}

pub struct Memory {
    floats: Vec<f32>,
    /// Where each region starts, always on a cache line.
    starts: Vec<usize>,
}

impl Memory {
    /// Buffers of these lengths, each region being in the one that `buffer_of` names. `None` if the
    /// system has no room.
    pub fn new(lengths: &[usize], buffer_of: &[usize]) -> Option<Self> {
        let mut end = STAGGER;
        let mut buffers = Vec::new();
        for length in lengths {
            buffers.push(end);
            end = end.checked_add(length.next_multiple_of(LINE) + STAGGER)?;
        }
        let floats = zeros(end)?;
        let first = floats.as_ptr().align_offset(4 * LINE);
        let starts = buffer_of.iter().map(|&buffer| first + buffers[buffer]).collect();
        Some(Self { floats, starts })
    }

    /// Where an array lies in [`Self::floats`].
    pub fn span(&self, array: Array) -> Range<usize> {
        span(&self.starts, array)
    }

    pub fn floats(&mut self) -> &mut [f32] {
        &mut self.floats
    }

    pub fn lend(&mut self) -> Loans<'_> {
        Loans { floats: Shared::new(&mut self.floats), starts: &self.starts, lent: Vec::new() }
    }
}

fn span(starts: &[usize], array: Array) -> Range<usize> {
    let start = starts[array.region] + array.start;
    start..start + array.len
}

/// So many zeros, which cost nothing until they are touched. `None` if the system has no room.
pub fn zeros(len: usize) -> Option<Vec<f32>> {
    let mut floats = bytemuck::allocation::try_zeroed_vec(len).ok()?;
    ask_for_huge_pages(&mut floats);
    Some(floats)
}

/// Touching a gigabyte in small pages takes as long as a small job.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages(floats: &mut [f32]) {
    #[repr(align(65536))]
    struct Page(#[expect(dead_code, reason = "only its size counts")] [f32; 1 << 14]);
    // SAFETY: a page is nothing but floats, and this advice changes none of them.
    unsafe {
        let pages = floats.align_to_mut::<Page>().1;
        libc::madvise(pages.as_mut_ptr().cast(), size_of_val(pages), libc::MADV_HUGEPAGE);
    }
}

#[cfg(not(target_os = "linux"))]
fn ask_for_huge_pages(_: &mut [f32]) {}

/// Lends arrays under Rust's rules, which it checks as it goes: what is written is lent only once.
pub struct Loans<'m> {
    floats: Shared<'m>,
    starts: &'m [usize],
    /// Each span, and whether it is written.
    lent: Vec<(Range<usize>, bool)>,
}

impl<'m> Loans<'m> {
    pub fn read(&mut self, array: Array) -> &'m [f32] {
        // SAFETY: `claim` has checked that nobody may write these floats.
        unsafe { std::slice::from_raw_parts(self.claim(array, false), array.len) }
    }

    pub fn write(&mut self, array: Array) -> &'m mut [f32] {
        // SAFETY: `claim` has checked that nobody else has these floats.
        unsafe { std::slice::from_raw_parts_mut(self.claim(array, true), array.len) }
    }

    fn claim(&mut self, array: Array, writes: bool) -> *mut f32 {
        let span = span(self.starts, array);
        for (other, is_written) in &self.lent {
            let overlaps = other.start < span.end && span.start < other.end;
            assert!(!(overlaps && (writes || *is_written)), "a kernel writes an array that it has twice");
        }
        self.lent.push((span.clone(), writes));
        self.floats.pointer(span)
    }
}

/// Floats that several threads write, each in its own places.
#[derive(Clone, Copy)]
pub(crate) struct Shared<'m> {
    start: *mut f32,
    len: usize,
    borrowed: PhantomData<&'m mut [f32]>,
}

// SAFETY: it only hands out pointers, and whoever uses one answers for that.
unsafe impl Sync for Shared<'_> {}

impl<'m> Shared<'m> {
    pub fn new(floats: &'m mut [f32]) -> Self {
        Self { start: floats.as_mut_ptr(), len: floats.len(), borrowed: PhantomData }
    }

    #[inline(always)]
    pub fn pointer(self, span: Range<usize>) -> *mut f32 {
        assert!(span.start <= span.end && span.end <= self.len);
        self.start.wrapping_add(span.start)
    }

    /// # Safety
    ///
    /// Nobody else may use these floats while the result lives.
    #[inline(always)]
    pub unsafe fn part(self, start: usize, len: usize) -> &'m mut [f32] {
        // SAFETY: they are within the slice that was borrowed, and the caller answers for the rest.
        unsafe { std::slice::from_raw_parts_mut(self.pointer(start..start + len), len) }
    }
}
