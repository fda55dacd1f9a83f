//! GPU work as plain data: arrays, and the dispatches that read and write them.

use serde::Serialize;

use super::{Shader, memory};

/// Where an array lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// At this word of the heap. Small arrays share that one buffer, because WebGPU promises a
    /// kernel only eight.
    Heap(u32),
    /// In a buffer of its own for as long as it is needed: an index into the program's regions.
    Region(usize),
}

/// An array on the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Storage {
    pub place: Place,
    /// The number of scalars.
    pub len: u64,
    /// Whether they are f16 rather than 32 bits wide.
    pub half: bool,
}

impl Storage {
    pub fn bytes(&self) -> u64 {
        self.len * if self.half { 2 } else { 4 }
    }
}

pub(super) struct Region {
    pub bytes: u64,
    /// The host reads or writes it, so no other region may share its buffer.
    pub pinned: bool,
}

pub(super) struct Dispatch {
    /// What a profile calls it.
    pub label: String,
    pub shader: Shader,
    pub params: Vec<u32>,
    /// What is bound after the uniforms; `None` is the heap.
    pub regions: Vec<Option<usize>>,
    pub workgroups: [u32; 3],
    pub flops: u64,
    pub bytes: u64,
}

/// A run of dispatches that is repeated.
#[derive(Clone)]
pub(super) struct Repeat {
    pub dispatches: std::ops::Range<usize>,
    pub rounds: u32,
    /// Once this scalar is above zero, further rounds change nothing and may be skipped.
    pub done: Storage,
}

/// How often a dispatch runs, at most.
pub(super) fn rounds(repeats: &[Repeat], dispatch: usize) -> u64 {
    let repeat = repeats.iter().find(|repeat| repeat.dispatches.contains(&dispatch));
    repeat.map_or(1, |repeat| repeat.rounds.into())
}

/// What one run costs, known before it starts. A loop counts with all its rounds.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Cost {
    /// Compute dispatches.
    pub dispatches: u64,
    /// Bytes read and written, counting each array once per dispatch that uses it.
    pub bytes_moved: u64,
    /// Floating-point operations.
    pub flops: u64,
    /// Bytes of device buffers.
    pub peak_memory: u64,
    /// Bytes of the largest one.
    pub largest_buffer: u64,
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

/// Everything that a run does, in order.
#[derive(Default)]
pub struct Program {
    /// Words left free on both sides of every array, where a test can look for stray writes.
    pub(super) guard_words: u32,
    pub(super) heap_words: u32,
    pub(super) regions: Vec<Region>,
    pub(super) contents: Vec<(Storage, Vec<u8>)>,
    pub(super) dispatches: Vec<Dispatch>,
    pub(super) repeats: Vec<Repeat>,
    pub(super) readback_bytes: u64,
}

impl Program {
    /// A program whose arrays stand apart, each with 256 bytes before and after it.
    pub fn guarded() -> Self {
        Self { guard_words: 64, ..Self::default() }
    }

    /// Room in the heap for `len` floats.
    pub fn small(&mut self, len: u64) -> Storage {
        let offset = self.heap_words + self.guard_words;
        self.heap_words = offset + len as u32;
        Storage { place: Place::Heap(offset), len, half: false }
    }

    /// An array whose buffer serves other arrays before its first use and after its last.
    pub fn scratch(&mut self, len: u64, half: bool) -> Storage {
        let storage = Storage { place: Place::Region(self.regions.len()), len, half };
        let pinned = self.guard_words > 0;
        self.regions.push(Region { bytes: storage.bytes().next_multiple_of(16), pinned });
        storage
    }

    /// Keeps an array from run to run, so that the host can write it.
    pub fn pin(&mut self, storage: Storage) {
        if let Place::Region(index) = storage.place {
            self.regions[index].pinned = true;
        }
    }

    /// Gives an array its contents, once for all runs.
    pub fn fill(&mut self, storage: Storage, bytes: &[u8]) {
        self.pin(storage);
        self.contents.push((storage, bytes.to_vec()));
    }

    /// Lets the host read an array after a run.
    pub fn expose(&mut self, storage: Storage) {
        self.pin(storage);
        self.readback_bytes += storage.bytes();
    }

    pub fn dispatch_count(&self) -> usize {
        self.dispatches.len()
    }

    /// Runs the dispatches from `start` on `rounds` times in all, or until `done` is above zero.
    pub fn repeat(&mut self, start: usize, rounds: u32, done: Storage) {
        self.repeats.push(Repeat { dispatches: start..self.dispatches.len(), rounds, done });
    }

    pub fn shaders(&self) -> impl Iterator<Item = &Shader> {
        self.dispatches.iter().map(|dispatch| &dispatch.shader)
    }

    pub fn cost(&self) -> Cost {
        let buffers = memory::assign(self).sizes;
        let mut cost = Cost {
            peak_memory: buffers.iter().sum::<u64>() + 4 * u64::from(self.heap_words) + self.readback_bytes,
            largest_buffer: buffers.iter().copied().max().unwrap_or(0),
            ..Cost::default()
        };
        for (index, dispatch) in self.dispatches.iter().enumerate() {
            let times = rounds(&self.repeats, index);
            cost.dispatches += times;
            cost.bytes_moved += times * dispatch.bytes;
            cost.flops += times * dispatch.flops;
        }
        cost
    }
}
