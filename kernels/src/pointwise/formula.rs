//! A list of instructions, and the register that each one's value gets.

use super::accumulator::CHUNK;
use super::schedule::{Step, foresee, schedule};
use super::{Access, Function};
use crate::Array;
use crate::memory::LINE;

/// The floats in a block, for which the arrays' places are looked up at once.
const BLOCK: usize = 2048;

/// The value of an instruction: its place in the list.
pub type Value = usize;

/// The positions that a formula visits.
#[derive(Clone, Copy)]
pub struct Domain {
    /// Images, channels, rows and columns.
    pub shape: [usize; 4],
    /// The floats at each: one for planes, and whole vectors of channels for features.
    pub depth: usize,
}

/// So many runs of so many floats, so far apart.
#[derive(Clone, Copy, PartialEq)]
pub struct Terms {
    pub runs: usize,
    pub len: usize,
    pub stride: usize,
}

#[derive(Clone, PartialEq)]
pub enum Instruction {
    /// The bits of a float.
    Literal(u32),
    Load(Access),
    /// One float for the whole plane.
    Scalar(Access),
    /// The sum of some floats, for the whole plane.
    Total(Access, Terms),
    /// So many channels of features, the same at every pixel.
    Spread(Access, usize),
    /// What the kernel that runs the formula has computed.
    Head,
    Map(Function, Vec<Value>),
    /// `a * b + c`, with the product or `c` negated if so marked.
    MultiplyAdd([Value; 3], [bool; 2]),
    /// A hash of a stream and of an image, channel, row, column and two keys.
    Random(u32, [Value; 6]),
    /// The float at an image, row and column, each with its count and stride.
    Gather(Access, [Value; 3], [[usize; 2]; 3]),
    Store(Access, Value),
    /// Adds a value up into a float for each image and channel.
    Sum(Array, Value),
    /// Hands a value back to the kernel. It must come last.
    Tail(Value),
}

impl Instruction {
    pub(super) fn operands(&self) -> &[Value] {
        match self {
            Self::Map(_, values) => values,
            Self::MultiplyAdd(values, _) | Self::Gather(_, values, _) => values,
            Self::Random(_, values) => values,
            Self::Store(_, value) | Self::Sum(_, value) | Self::Tail(value) => std::slice::from_ref(value),
            _ => &[],
        }
    }

    pub(super) fn has_effect(&self) -> bool {
        matches!(self, Self::Store(..) | Self::Sum(..) | Self::Tail(_))
    }

    /// Whether it has a whole block of values in memory, to be read or as a result.
    pub(super) fn is_whole(&self) -> bool {
        self.has_effect() || matches!(self, Self::Load(_) | Self::Spread(..) | Self::Head)
    }
}

/// An instruction, and where its value goes.
pub(super) struct Line {
    pub instruction: Instruction,
    /// Its value is the same throughout a plane.
    is_uniform: bool,
    /// The offset of its register.
    pub register: usize,
}

/// Some lines: those whose values are brought in or taken away, and the steps of the others.
#[derive(Default)]
pub(super) struct Part {
    pub transfers: Vec<Value>,
    pub steps: Vec<Step>,
}

pub struct Formula {
    pub(super) domain: Domain,
    pub(super) lines: Vec<Line>,
    /// What runs once for each plane, and what runs for each block.
    pub(super) setup: Part,
    pub(super) body: Part,
    /// The uniform values that the body reads.
    pub(super) broadcast: Vec<Value>,
    pub(super) registers_len: usize,
    flops: u64,
}

impl Formula {
    pub fn new(domain: Domain) -> Self {
        let [setup, body] = [Part::default(), Part::default()];
        Self { domain, lines: Vec::new(), setup, body, broadcast: Vec::new(), registers_len: 0, flops: 0 }
    }

    /// Appends an instruction, unless an earlier one gives the same value.
    pub fn push(&mut self, instruction: Instruction) -> Value {
        if let Some(same) = self.lines.iter().rposition(|line| line.instruction == instruction) {
            return same;
        }
        assert!(self.stays_in_bounds(&instruction), "a formula reaches outside an array");
        let is_uniform = !instruction.is_whole()
            && instruction.operands().iter().all(|&operand| self.lines[operand].is_uniform);
        self.lines.push(Line { instruction, is_uniform, register: 0 });
        self.lines.len() - 1
    }

    /// Everything that the machine does through pointers rests on this.
    fn stays_in_bounds(&self, instruction: &Instruction) -> bool {
        let Self { domain, lines, .. } = self;
        let has_value = |&operand: &Value| !lines[operand].instruction.has_effect();
        let fits = match instruction {
            Instruction::Load(access) | Instruction::Store(access, _) => access.holds(*domain, domain.depth),
            Instruction::Scalar(access) | Instruction::Total(access, _) => access.is_flat(),
            Instruction::Spread(access, channels) => access.is_flat() && *channels <= domain.depth,
            _ => true,
        };
        fits && instruction.operands().iter().all(has_value)
    }

    /// The floats in a register that holds a block.
    pub(super) fn capacity(&self) -> usize {
        BLOCK.max(self.domain.depth).next_multiple_of(CHUNK)
    }

    pub fn flops(&self) -> u64 {
        self.flops
    }

    /// Makes it ready to run.
    pub fn finish(mut self) -> Self {
        use Instruction::{Gather, Map, MultiplyAdd, Random, Spread};
        self.fuse_products();
        let readers = self.readers();
        let lines = &self.lines;
        let live = (0..lines.len())
            .filter(|&value| lines[value].instruction.has_effect() || !readers[value].is_empty());
        let is_setup =
            |&value: &Value| lines[value].is_uniform || matches!(lines[value].instruction, Spread(..));
        let (setup, body): (Vec<_>, Vec<_>) = live.partition(is_setup);

        let mut in_memory = vec![false; lines.len()];
        let is_computed = |&value: &Value| {
            matches!(lines[value].instruction, Map(..) | MultiplyAdd(..) | Random(..) | Gather(..))
        };
        let part = |values: &[Value], in_memory: &mut [bool]| {
            let has_steps = |value: &Value| is_computed(value) || lines[*value].instruction.has_effect();
            let steps = schedule(lines, &Vec::from_iter(values.iter().copied().filter(has_steps)), in_memory);
            Part { transfers: values.iter().copied().filter(|value| !is_computed(value)).collect(), steps }
        };
        self.body = part(&body, &mut in_memory);
        // A layer fetches its features for itself.
        if self.domain.depth == 1 {
            let is_array = |&value: &Value| {
                matches!(lines[value].instruction, Instruction::Load(_) | Instruction::Store(..))
            };
            foresee(&mut self.body.steps, &Vec::from_iter(body.iter().copied().filter(is_array)));
        }
        self.broadcast =
            setup.iter().copied().filter(|&value| lines[value].is_uniform && in_memory[value]).collect();
        self.setup = part(&setup, &mut in_memory);

        let flops = body.iter().map(|&value| match lines[value].instruction {
            Map(function, _) => function.flops(),
            MultiplyAdd(..) => 2,
            _ => 0,
        });
        let positions: u64 = self.domain.shape.iter().map(|&len| len as u64).product();
        self.flops = flops.sum::<u64>() * positions * self.domain.depth as u64;
        self.allocate(&readers, &in_memory);
        self
    }

    fn readers(&self) -> Vec<Vec<Value>> {
        let mut readers = vec![Vec::new(); self.lines.len()];
        for (reader, line) in self.lines.iter().enumerate() {
            line.instruction.operands().iter().for_each(|&operand| readers[operand].push(reader));
        }
        readers
    }

    fn fuse_products(&mut self) {
        use Function::{Add, Multiply, Subtract};
        let readers = self.readers();
        for sum in 0..self.lines.len() {
            let Instruction::Map(function @ (Add | Subtract), terms) = &self.lines[sum].instruction else {
                continue;
            };
            let fused = [1, 0].into_iter().find_map(|side| {
                let product = &self.lines[terms[side]];
                let Instruction::Map(Multiply, factors) = &product.instruction else { return None };
                let negated = [side == 1, side == 0].map(|is_second| is_second && *function == Subtract);
                let is_own = readers[terms[side]].len() == 1 && !product.is_uniform;
                is_own.then(|| Instruction::MultiplyAdd([factors[0], factors[1], terms[1 - side]], negated))
            });
            if let Some(fused) = fused {
                self.lines[sum].instruction = fused;
            }
        }
    }

    /// Values that the body only keeps for a while share their registers.
    fn allocate(&mut self, readers: &[Vec<Value>], in_memory: &[bool]) {
        // The extra cache line keeps registers out of each other's cache sets.
        let [block, chunk] = [self.capacity() + LINE, CHUNK + LINE];
        let sums = self.domain.depth.next_multiple_of(LINE);
        let mut end = 0;
        let mut fresh = |len: usize| {
            end += len;
            end - len
        };
        let mut held: Vec<(Value, usize)> = Vec::new();
        let mut free = Vec::new();
        for (value, line) in self.lines.iter_mut().enumerate() {
            line.register = match line.instruction {
                Instruction::Sum(..) => fresh(block + sums),
                _ if line.instruction.is_whole() => fresh(block),
                _ if line.is_uniform => fresh(chunk),
                _ if !in_memory[value] => continue,
                _ => {
                    let is_spent = |(earlier, _): &mut (Value, usize)| {
                        readers[*earlier].iter().all(|&reader| reader < value)
                    };
                    free.extend(held.extract_if(.., is_spent).map(|(_, register)| register));
                    let register = free.pop().unwrap_or_else(|| fresh(chunk));
                    held.push((value, register));
                    register
                }
            };
        }
        self.registers_len = end;
    }
}
