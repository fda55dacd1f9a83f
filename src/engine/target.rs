//! Making a program for either back end.

use super::Compiled;
use crate::cpu::{self, Cpu};
use crate::graph::Graph;
use crate::program::{self, Backend};
use crate::{Cost, Tier, gpu};

/// What a program is made for.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    Gpu(gpu::Target),
    Cpu(Cpu),
}

pub enum Program {
    Gpu(gpu::Program),
    Cpu(Cpu, cpu::Program),
}

impl Target {
    pub fn compile(self, graph: &Graph) -> Compiled<Program> {
        self.lower(graph, false)
    }

    /// The same, with room round every array in which a test can look for stray writes.
    pub fn compile_guarded(self, graph: &Graph) -> Compiled<Program> {
        self.lower(graph, true)
    }

    fn lower(self, graph: &Graph, guarded: bool) -> Compiled<Program> {
        match self {
            Self::Gpu(target) => lower(graph, target, guarded, Program::Gpu),
            Self::Cpu(cpu) => lower(graph, cpu, guarded, |program| Program::Cpu(cpu, program)),
        }
    }

    /// The same with FFTs that are compiled for each length. They are faster, but a new size must wait
    /// for them, so this is for work that is long or is repeated.
    #[must_use]
    pub fn with_fixed_sizes(self) -> Self {
        match self {
            Self::Gpu(target) => Self::Gpu(gpu::Target { has_fixed_sizes: true, ..target }),
            Self::Cpu(_) => self,
        }
    }

    pub fn has_fixed_sizes(self) -> bool {
        match self {
            Self::Gpu(target) => target.has_fixed_sizes,
            Self::Cpu(_) => true,
        }
    }

    pub fn tier(self) -> Tier {
        match self {
            Self::Gpu(target) => target.tier,
            Self::Cpu(_) => Tier::F32,
        }
    }

    /// Whether processor cores do the work, natively or under a software driver.
    pub fn is_on_cores(self) -> bool {
        match self {
            Self::Gpu(target) => target.cpu,
            Self::Cpu(_) => true,
        }
    }

    /// The bytes that a job may take unless it is told otherwise.
    pub fn default_budget(self) -> u64 {
        match self {
            Self::Gpu(target) => target.default_budget,
            Self::Cpu(_) => cpu::DEFAULT_BUDGET,
        }
    }

    /// The bytes of the largest array.
    pub fn buffer_bytes(self) -> u64 {
        match self {
            Self::Gpu(target) => target.buffer_bytes,
            Self::Cpu(_) => cpu::BUFFER_BYTES,
        }
    }

    /// The greatest effort of one dispatch.
    pub fn longest_dispatch(self) -> u64 {
        match self {
            Self::Gpu(target) => target.longest_dispatch,
            Self::Cpu(_) => u64::MAX,
        }
    }

    /// The tallest and widest canvas.
    pub fn fft_limit(self) -> [u32; 2] {
        match self {
            Self::Gpu(target) => gpu::fft_limit(target),
            Self::Cpu(_) => cpu::FFT_LIMIT,
        }
    }
}

fn lower<B: Backend>(
    graph: &Graph,
    target: B,
    guarded: bool,
    wrap: impl FnOnce(program::Program<B::Work>) -> Program,
) -> Compiled<Program> {
    let empty = if guarded { program::Program::guarded() } else { program::Program::default() };
    let Compiled { program, storage } = program::compile(graph, target, empty);
    Compiled { program: wrap(program), storage }
}

impl Program {
    pub fn cost(&self) -> Cost {
        match self {
            // Results come back from a GPU through a buffer of their own.
            Self::Gpu(program) => {
                let cost = program.cost();
                Cost { peak_memory: cost.peak_memory + program.readback_bytes, ..cost }
            }
            Self::Cpu(_, program) => program.cost(),
        }
    }
}
