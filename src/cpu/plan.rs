//! A program with its memory, run as a job of short pieces. Between two of them the job yields,
//! reports progress and can be cancelled.

use std::iter::once;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;
use unsmear_kernels::{Cpu, Kernel, Memory};
use web_time::Instant;

use super::pause::pause;
use super::{Program, array};
use crate::program::{Dispatch, KernelTime, POISON, Progress, Repeat, Storage, assign_memory, effort};
use crate::{Error, Result};

/// The effort of one piece: about a hundredth of a second.
const PIECE: u64 = 2_000_000_000;
/// The floats that are worth another thread's copying.
const COPIED: usize = 1 << 18;

pub struct Plan {
    cpu: Cpu,
    steps: Vec<Dispatch<Arc<dyn Kernel>>>,
    repeats: Vec<Repeat>,
    memory: Mutex<Memory>,
}

/// How far a run has come.
#[derive(Default)]
struct Cursor {
    step: usize,
    /// The finished rounds of the loop that it is in.
    rounds: u32,
    effort: u64,
}

impl Plan {
    pub fn new(cpu: Cpu, program: &Program) -> Result<Self> {
        let assignment = assign_memory(program);
        let buffers = assignment.sizes.iter().map(|bytes| (bytes / 4) as usize);
        let lengths = Vec::from_iter(once(program.heap_words as usize).chain(buffers));
        let buffer_of = Vec::from_iter(once(0).chain(assignment.buffer_of.iter().map(|index| 1 + index)));
        let mut memory = Memory::new(&lengths, &buffer_of).ok_or(Error::OutOfMemory)?;
        if program.guard_words > 0 {
            memory.floats().fill(f32::from_bits(POISON));
        }
        for (storage, bytes) in &program.contents {
            bytemuck::cast_slice_mut(memory.lend().write(array(*storage))).copy_from_slice(bytes);
        }
        Ok(Self {
            cpu,
            steps: program.dispatches.clone(),
            repeats: program.repeats.clone(),
            memory: memory.into(),
        })
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sets an input's values from the `first`th on, to these runs of one length.
    pub fn write_runs(&self, storage: Storage, first: usize, runs: &[&[f32]]) {
        let mut memory = self.memory();
        let len = runs[0].len();
        let part = &mut memory.lend().write(array(storage))[first..][..runs.len() * len];
        let pairs = part.par_chunks_mut(len).zip(runs).with_min_len(COPIED.div_ceil(len));
        let pieces = pairs.flat_map(|(to, from)| to.par_chunks_mut(COPIED).zip(from.par_chunks(COPIED)));
        pieces.for_each(|(to, from)| to.copy_from_slice(from));
    }

    pub fn read<T>(&self, arrays: &[Storage], take: impl FnOnce(&[&[f32]]) -> T) -> T {
        let mut memory = self.memory();
        let mut loans = memory.lend();
        take(&Vec::from_iter(arrays.iter().map(|&storage| loans.read(array(storage)))))
    }

    /// So many floats before an array and after it, in which a test can look for stray writes.
    pub fn margins(&self, storage: Storage, len: usize) -> Vec<f32> {
        let mut memory = self.memory();
        let span = memory.span(array(storage));
        let floats = &*memory.floats();
        [&floats[span.start - len..span.start], &floats[span.end..span.end + len]].concat()
    }

    pub async fn run(&self, progress: &mut impl Progress) -> Result<()> {
        let total = effort(&self.steps, &self.repeats);
        let mut cursor = Cursor::default();
        while cursor.step < self.steps.len() {
            if progress(cursor.effort as f32 / total as f32).is_break() {
                return Err(Error::Cancelled);
            }
            self.run_piece(&mut cursor);
            pause().await;
        }
        Ok(())
    }

    fn run_piece(&self, cursor: &mut Cursor) {
        let memory = &mut *self.memory();
        let end = cursor.effort + PIECE;
        // From outside rayon's pool, each kernel would have to wake it anew.
        rayon::scope(|_| {
            while cursor.step < self.steps.len() && cursor.effort < end {
                self.run_step(cursor, memory);
            }
        });
    }

    fn run_step(&self, cursor: &mut Cursor, memory: &mut Memory) {
        let step = &self.steps[cursor.step];
        step.work.run(self.cpu, &mut memory.lend());
        cursor.effort += step.effort();
        cursor.step += 1;

        let Some(repeat) = self.repeats.iter().find(|repeat| repeat.dispatches.end == cursor.step) else {
            return;
        };
        cursor.rounds += 1;
        let is_done = memory.lend().read(array(repeat.done)).iter().all(|&flag| flag > 0.0);
        if cursor.rounds < repeat.rounds && !is_done {
            cursor.step = repeat.dispatches.start;
        } else {
            let skipped = repeat.rounds - std::mem::take(&mut cursor.rounds);
            cursor.effort += u64::from(skipped) * effort(&self.steps[repeat.dispatches.clone()], &[]);
        }
    }

    /// Runs every kernel once, by the clock.
    pub fn profile(&self) -> Vec<KernelTime> {
        let memory = &mut *self.memory();
        let time = |step: &Dispatch<Arc<dyn Kernel>>| {
            let start = Instant::now();
            step.work.run(self.cpu, &mut memory.lend());
            start.elapsed().as_secs_f64()
        };
        let seconds = rayon::scope(|_| Vec::from_iter(self.steps.iter().map(time)));
        KernelTime::by_kind(&self.steps, &self.repeats, &seconds)
    }
}
