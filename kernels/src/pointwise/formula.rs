//! A list of instructions, and the register that each one's value gets.

use super::{Access, Function};
use crate::Array;
use crate::memory::LINE;

/// The floats in a block. A dozen registers of this size fit the nearest cache.
const BLOCK: usize = 768;
/// The vectors that a cheap function takes in each turn of its loop.
pub(super) const UNROLLED: usize = 4;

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
    fn operands(&self) -> &[Value] {
        match self {
            Self::Map(_, values) => values,
            Self::MultiplyAdd(values, _) | Self::Gather(_, values, _) => values,
            Self::Random(_, values) => values,
            Self::Store(_, value) | Self::Sum(_, value) | Self::Tail(value) => std::slice::from_ref(value),
            _ => &[],
        }
    }

    fn has_effect(&self) -> bool {
        matches!(self, Self::Store(..) | Self::Sum(..) | Self::Tail(_))
    }
}

/// An instruction, and where its value goes.
pub(super) struct Line {
    pub instruction: Instruction,
    /// Its value is the same throughout a plane, so one turn's vectors hold it.
    pub is_uniform: bool,
    /// The offset of its register.
    pub register: usize,
    /// The line that stores the value, which can then be computed straight into its place.
    pub home: Option<Value>,
}

pub struct Formula {
    pub(super) domain: Domain,
    pub(super) lines: Vec<Line>,
    /// The lines that run once for each plane, and those that run for each block.
    pub(super) setup: Vec<Value>,
    pub(super) body: Vec<Value>,
    pub(super) registers_len: usize,
}

impl Formula {
    pub fn new(domain: Domain) -> Self {
        Self { domain, lines: Vec::new(), setup: Vec::new(), body: Vec::new(), registers_len: 0 }
    }

    /// Appends an instruction, unless an earlier one gives the same value.
    pub fn push(&mut self, instruction: Instruction) -> Value {
        if let Some(same) = self.lines.iter().rposition(|line| line.instruction == instruction) {
            return same;
        }
        assert!(self.stays_in_bounds(&instruction), "a formula reaches outside an array");
        let is_uniform = match &instruction {
            Instruction::Load(_) | Instruction::Spread(..) | Instruction::Head => false,
            other if other.has_effect() => false,
            other => other.operands().iter().all(|&operand| self.lines[operand].is_uniform),
        };
        self.lines.push(Line { instruction, is_uniform, register: 0, home: None });
        self.lines.len() - 1
    }

    /// The value at every position, as a store, a sum and the tail need it.
    pub fn everywhere(&mut self, value: Value) -> Value {
        if !self.lines[value].is_uniform {
            return value;
        }
        let instruction = Instruction::Map(Function::Identity, vec![value]);
        self.lines.push(Line { instruction, is_uniform: false, register: 0, home: None });
        self.lines.len() - 1
    }

    /// Everything that the machine does through pointers rests on this.
    fn stays_in_bounds(&self, instruction: &Instruction) -> bool {
        let Self { domain, lines, .. } = self;
        let has_value = |&operand: &Value| !lines[operand].instruction.has_effect();
        let is_whole = |&operand: &Value| !(instruction.has_effect() && lines[operand].is_uniform);
        let fits = match instruction {
            Instruction::Load(access) | Instruction::Store(access, _) => access.holds(*domain, domain.depth),
            Instruction::Scalar(access) | Instruction::Total(access, _) => access.is_flat(),
            Instruction::Spread(access, channels) => access.is_flat() && *channels <= domain.depth,
            _ => true,
        };
        fits && instruction.operands().iter().all(|operand| has_value(operand) && is_whole(operand))
    }

    /// The floats in a register that holds a block.
    pub(super) fn capacity(&self) -> usize {
        BLOCK.max(self.domain.depth).next_multiple_of(LINE)
    }

    pub fn flops(&self) -> u64 {
        let flops = self.body.iter().map(|&value| match self.lines[value].instruction {
            Instruction::Map(function, _) => function.flops(),
            Instruction::MultiplyAdd(..) => 2,
            _ => 0,
        });
        let positions: u64 = self.domain.shape.iter().map(|&len| len as u64).product();
        flops.sum::<u64>() * positions * self.domain.depth as u64
    }

    /// Makes it ready to run.
    pub fn finish(mut self) -> Self {
        self.fuse_products();
        let readers = self.readers();
        let is_live =
            |value: &Value| self.lines[*value].instruction.has_effect() || !readers[*value].is_empty();
        let is_setup = |value: &Value| {
            let line = &self.lines[*value];
            line.is_uniform || matches!(line.instruction, Instruction::Spread(..))
        };
        (self.setup, self.body) = (0..self.lines.len()).filter(is_live).partition(is_setup);
        self.find_homes();
        self.allocate(&readers);
        self
    }

    fn readers(&self) -> Vec<Vec<Value>> {
        let mut readers = vec![Vec::new(); self.lines.len()];
        for (reader, line) in self.lines.iter().enumerate() {
            line.instruction.operands().iter().for_each(|&operand| readers[operand].push(reader));
        }
        readers
    }

    /// An instruction costs a store for each vector, however little it computes.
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

    fn find_homes(&mut self) {
        for (place, &effect) in self.body.iter().enumerate() {
            match self.lines[effect].instruction {
                Instruction::Store(_, value) => self.lines[value].home = Some(effect),
                // The tail overwrites the head, which nothing may read afterwards.
                Instruction::Tail(value) if self.body[..place].last() == Some(&value) => {
                    self.lines[value].home = Some(effect);
                }
                _ => {}
            }
        }
    }

    fn allocate(&mut self, readers: &[Vec<Value>]) {
        // The extra cache line keeps registers out of each other's cache sets.
        let block = self.capacity() + LINE;
        let mut end = 0;
        let mut fresh = |len: usize| {
            end += len;
            end - len
        };
        for &value in &self.setup {
            self.lines[value].register = fresh(if self.lines[value].is_uniform { UNROLLED * LINE } else { block });
        }
        let mut held: Vec<Value> = Vec::new();
        let mut free = Vec::new();
        for &value in &self.body {
            let is_spent = |earlier: &mut Value| readers[*earlier].iter().all(|&reader| reader <= value);
            free.extend(held.extract_if(.., is_spent).map(|spent| self.lines[spent].register));
            self.lines[value].register = match self.lines[value].instruction {
                Instruction::Sum(..) => fresh(self.domain.depth.next_multiple_of(LINE)),
                Instruction::Store(..) | Instruction::Tail(_) => 0,
                _ => {
                    held.push(value);
                    free.pop().unwrap_or_else(|| fresh(block))
                }
            };
        }
        self.registers_len = end;
    }
}
