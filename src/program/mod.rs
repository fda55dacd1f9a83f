//! Work as plain data: arrays, and the dispatches that read and write them. Both back ends make
//! theirs from a graph in the same way, and differ only in what a dispatch holds.

mod cost;
mod fuse;
mod loops;
mod lowering;
mod memory;
mod terms;

pub use cost::{Cost, KernelTime};
pub use fuse::Sweep;
pub use lowering::{Backend, Compiled, FeatureFormat, Lowering, compile};
pub use memory::assign_memory;
#[cfg(feature = "cli")]
pub use terms::parse_bytes;
pub use terms::{Precision, Progress, Tier};

/// What a [guarded](Program::guarded) program's memory holds until it is written: NaN as an f32
/// and as two f16.
pub const POISON: u32 = 0x7fc0_7fc0;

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

struct Region {
    pub bytes: u64,
    /// The host reads or writes it, so no other region may share its buffer.
    pub pinned: bool,
}

#[derive(Clone)]
pub struct Dispatch<W> {
    /// What a profile calls it.
    pub label: String,
    pub work: W,
    /// What it reads and writes; `None` is the heap.
    pub regions: Vec<Option<usize>>,
    pub flops: u64,
    pub bytes: u64,
}

impl<W> Dispatch<W> {
    /// About its time, in FLOPs: on most devices a byte takes as long as sixteen.
    pub fn effort(&self) -> u64 {
        self.flops + 16 * self.bytes
    }

    /// The same dispatch with other work, such as its own once that is prepared.
    pub fn with_work<V>(&self, work: V) -> Dispatch<V> {
        let Self { flops, bytes, .. } = *self;
        Dispatch { label: self.label.clone(), work, regions: self.regions.clone(), flops, bytes }
    }
}

/// The effort of these dispatches, each loop with all its rounds.
pub fn effort<W>(dispatches: &[Dispatch<W>], repeats: &[Repeat]) -> u64 {
    dispatches.iter().enumerate().map(|(index, dispatch)| rounds(repeats, index) * dispatch.effort()).sum()
}

/// A run of dispatches that is repeated.
#[derive(Clone)]
pub struct Repeat {
    pub dispatches: std::ops::Range<usize>,
    pub rounds: u32,
    /// Once this scalar is above zero, further rounds change nothing and may be skipped.
    pub done: Storage,
}

/// Everything that a run does, in order.
pub struct Program<W> {
    /// Words left free on both sides of every array, where a test can look for stray writes.
    pub(crate) guard_words: u32,
    pub(crate) heap_words: u32,
    regions: Vec<Region>,
    pub(crate) contents: Vec<(Storage, Vec<u8>)>,
    pub(crate) dispatches: Vec<Dispatch<W>>,
    pub(crate) repeats: Vec<Repeat>,
    pub(crate) readback_bytes: u64,
    /// While it is being made: whether the next dispatch is of a backward pass.
    pub(crate) is_backward: bool,
}

impl<W> Default for Program<W> {
    fn default() -> Self {
        Self {
            guard_words: 0,
            heap_words: 0,
            regions: Vec::new(),
            contents: Vec::new(),
            dispatches: Vec::new(),
            repeats: Vec::new(),
            readback_bytes: 0,
            is_backward: false,
        }
    }
}

impl<W> Program<W> {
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

    /// Runs the dispatches from `start` on `rounds` times in all, or until `done` is above zero.
    fn repeat(&mut self, start: usize, rounds: u32, done: Storage) {
        self.repeats.push(Repeat { dispatches: start..self.dispatches.len(), rounds, done });
    }

    pub fn cost(&self) -> Cost {
        let (buffers, heap_bytes) = (assign_memory(self).sizes, 4 * u64::from(self.heap_words));
        let total = |count: fn(&Dispatch<W>) -> u64| {
            let dispatches = self.dispatches.iter().enumerate();
            dispatches.map(|(index, dispatch)| rounds(&self.repeats, index) * count(dispatch)).sum()
        };
        Cost {
            dispatches: total(|_| 1),
            bytes_moved: total(|dispatch| dispatch.bytes),
            flops: total(|dispatch| dispatch.flops),
            peak_memory: buffers.iter().sum::<u64>() + heap_bytes,
            largest_buffer: buffers.iter().copied().fold(heap_bytes, u64::max),
            longest_dispatch: self.dispatches.iter().map(Dispatch::effort).max().unwrap_or(0),
        }
    }
}

/// How often a dispatch runs, at most.
fn rounds(repeats: &[Repeat], dispatch: usize) -> u64 {
    let repeat = repeats.iter().find(|repeat| repeat.dispatches.contains(&dispatch));
    repeat.map_or(1, |repeat| repeat.rounds.into())
}
