//! Running a formula. Values are read and written where they lie if they can be, and otherwise pass
//! through registers.

use std::ops::Range;

use super::accumulator::{self, CHUNK, Slot};
use super::formula::{Line, Part};
use super::{Formula, Instruction, Value};
use crate::memory::{LINE, Shared};
use crate::prefetch::Wanted;
use crate::vector::*;
use crate::{Cpu, Loans};

/// A rectangle of one plane.
#[derive(Clone)]
pub struct Area {
    pub image: usize,
    pub channel: usize,
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

enum Loan<'m> {
    None,
    Read(&'m [f32]),
    Written(Shared<'m>),
}

/// A formula with its arrays.
pub struct Bound<'a> {
    formula: &'a Formula,
    loans: Vec<Loan<'a>>,
}

impl Formula {
    pub(crate) fn bind<'a, 'm: 'a>(&'a self, arrays: &mut Loans<'m>) -> Bound<'a> {
        use Instruction::{Gather, Load, Scalar, Spread, Store, Total};
        // The channels of features are stored one by one, into the same array.
        let mut written = Vec::new();
        let loans = self.lines.iter().map(|line| match &line.instruction {
            Load(access) | Scalar(access) | Total(access, _) | Spread(access, _) | Gather(access, ..) => {
                Loan::Read(arrays.read(access.array))
            }
            Store(access, _) => {
                let earlier = written.iter().find(|(array, _)| *array == access.array);
                let floats = earlier.map_or_else(|| Shared::new(arrays.write(access.array)), |loan| loan.1);
                written.push((access.array, floats));
                Loan::Written(floats)
            }
            _ => Loan::None,
        });
        Bound { formula: self, loans: loans.collect() }
    }
}

impl Bound<'_> {
    pub fn registers_len(&self) -> usize {
        self.formula.registers_len
    }

    /// Names what running over an area will read and write.
    pub fn want(&self, area: &Area, wanted: &mut Wanted) {
        let depth = self.formula.domain.depth;
        for (line, loan) in self.formula.lines.iter().zip(&self.loans) {
            let (access, start) = match (&line.instruction, loan) {
                (Instruction::Load(access), Loan::Read(floats)) => (access, floats.as_ptr()),
                (Instruction::Store(access, _), Loan::Written(floats)) => {
                    (access, floats.pointer(0..0).cast_const())
                }
                _ => continue,
            };
            access.pieces(area, depth, |piece| wanted.add(start.wrapping_add(piece.in_array), piece.len));
        }
    }

    pub fn machine<'a>(&'a self, cpu: Cpu, registers: &'a mut [f32]) -> Machine<'a> {
        assert!(registers.len() >= self.registers_len());
        let formula = self.formula;
        for sums in formula.sum_registers() {
            registers[sums].fill(0.0);
        }
        let registers = Shared::new(registers);
        let slot = |line: &Line| Slot {
            start: registers.pointer(line.register..line.register),
            mask: if line.instruction.is_whole() { usize::MAX } else { 0 },
        };
        Machine {
            cpu,
            formula,
            loans: &self.loans,
            registers,
            slots: formula.lines.iter().map(slot).collect(),
            plane: None,
        }
    }
}

impl Formula {
    /// Where each sum runs up: after the block that holds its terms.
    fn sum_registers(&self) -> impl Iterator<Item = Range<usize>> {
        let sums = self.lines.iter().filter(|line| matches!(line.instruction, Instruction::Sum(..)));
        sums.map(|line| self.sum_register(line))
    }

    fn sum_register(&self, line: &Line) -> Range<usize> {
        let start = line.register + self.capacity();
        start..start + if self.domain.depth == 1 { LINE } else { self.domain.depth }
    }
}

/// A part of an area that fits a register, and where the kernel has its own values for it.
struct Block {
    area: Area,
    len: usize,
    own: *mut f32,
    own_pitch: usize,
    /// The floats from there to the end of the kernel's own values.
    own_len: usize,
}

/// One thread's state.
pub struct Machine<'a> {
    cpu: Cpu,
    formula: &'a Formula,
    loans: &'a [Loan<'a>],
    registers: Shared<'a>,
    slots: Vec<Slot>,
    /// The image and channel that the setup last ran for.
    plane: Option<[usize; 2]>,
}

impl Machine<'_> {
    /// Runs the formula over an area. `own` has the head's values and takes the tail's, in rows
    /// `pitch` floats apart.
    ///
    /// # Safety
    ///
    /// No other machine may be given any of the same positions.
    pub unsafe fn run(&mut self, area: &Area, own: &mut [f32], pitch: usize) {
        let formula = self.formula;
        let depth = formula.domain.depth;
        let ends = [area.image + 1, area.channel + 1, area.rows.end, area.columns.end];
        assert!(ends.iter().zip(formula.domain.shape).all(|(&end, len)| end <= len));
        let has_own = (area.rows.len() - 1) * pitch + area.columns.len() * depth <= own.len();
        let needs_own = |line: &Line| matches!(line.instruction, Instruction::Head | Instruction::Tail(_));
        assert!(has_own || !formula.lines.iter().any(needs_own));

        let plane = [area.image, area.channel];
        if self.plane.replace(plane) != Some(plane) {
            self.set_up(area);
        }
        let [height, width] = block_size(area.columns.len(), formula.capacity() / depth, depth);
        for top in area.rows.clone().step_by(height) {
            for left in area.columns.clone().step_by(width) {
                let rows = top..area.rows.end.min(top + height);
                let columns = left..area.columns.end.min(left + width);
                let offset = (top - area.rows.start) * pitch + (left - area.columns.start) * depth;
                let block = Block {
                    len: rows.len() * columns.len() * depth,
                    area: Area { rows, columns, ..*area },
                    own: own.as_mut_ptr().wrapping_add(offset),
                    own_pitch: pitch,
                    own_len: own.len().saturating_sub(offset),
                };
                // SAFETY: the block is within the domain and `own`, and is this machine's alone.
                // Every access was checked against the domain when it joined the formula.
                unsafe {
                    formula.body.transfers.iter().for_each(|&value| self.bring_in(value, &block));
                    self.compute(&formula.body, &block.area, block.len);
                    formula.body.transfers.iter().for_each(|&value| self.take_away(value, &block));
                }
            }
        }
    }

    /// What each sum has come to, as a float for each of a position's.
    pub fn sums(self) -> Vec<f32> {
        let mut sums = Vec::new();
        for register in self.formula.sum_registers() {
            // SAFETY: the registers are this machine's, and it is done with them.
            let register = unsafe { self.registers.part(register.start, register.len()) };
            match self.formula.domain.depth {
                1 => sums.push(register.iter().sum()),
                _ => sums.extend(&*register),
            }
        }
        sums
    }

    fn read(&self, value: Value) -> &[f32] {
        let Loan::Read(floats) = self.loans[value] else { unreachable!("it is bound to be read") };
        floats
    }

    /// The start of a value's register.
    fn register(&mut self, value: Value, len: usize) -> &mut [f32] {
        // SAFETY: the registers are this machine's, and it is borrowed meanwhile.
        unsafe { self.registers.part(self.formula.lines[value].register, len) }
    }

    /// Finds the values that are the same throughout an area's plane.
    fn set_up(&mut self, area: &Area) {
        let formula = self.formula;
        for &value in &formula.setup.transfers {
            self.register(value, 1)[0] = match &formula.lines[value].instruction {
                Instruction::Literal(bits) => f32::from_bits(*bits),
                Instruction::Scalar(access) => self.read(value)[access.plane(area)],
                Instruction::Total(access, terms) => {
                    let floats = &self.read(value)[access.plane(area)..];
                    let runs = (0..terms.runs).flat_map(|run| &floats[run * terms.stride..][..terms.len]);
                    runs.map(|&term| f64::from(term)).sum::<f64>() as f32
                }
                Instruction::Spread(access, channels) => {
                    let Loan::Read(floats) = self.loans[value] else {
                        unreachable!("it is bound to be read")
                    };
                    repeat(
                        &floats[access.plane(area)..][..*channels],
                        formula.domain.depth,
                        self.register(value, formula.capacity()),
                    );
                    continue;
                }
                _ => unreachable!("nothing else is uniform"),
            };
        }
        // SAFETY: these steps use nothing but registers.
        unsafe { self.compute(&formula.setup, area, 1) };
        for &value in &formula.broadcast {
            let register = self.register(value, CHUNK);
            register.fill(register[0]);
        }
    }

    /// Points a value's slot at its place for this block, or at its register.
    unsafe fn bring_in(&mut self, value: Value, block: &Block) {
        let line = &self.formula.lines[value];
        let depth = self.formula.domain.depth;
        let register = self.registers.pointer(line.register..line.register + block.len);
        // What is read is read in whole chunks.
        let padded = block.len.next_multiple_of(CHUNK);
        let Block { area, own, own_pitch, .. } = block;
        let row_len = area.columns.len() * depth;
        let is_own_unbroken = area.rows.len() == 1 || *own_pitch == row_len;
        let place = match (&line.instruction, &self.loans[value]) {
            (Instruction::Load(access), Loan::Read(floats)) => {
                let place = access.unbroken(area, depth).and_then(|start| floats.get(start..start + padded));
                if place.is_none() {
                    // SAFETY: the caller answers for the block.
                    vectorized!(self.cpu, _ => access.pieces(area, depth, #[inline(always)] |piece| unsafe { piece.load(floats.as_ptr(), register) }));
                }
                place.map(|floats| floats.as_ptr().cast_mut())
            }
            (Instruction::Store(access, _), Loan::Written(floats)) => {
                access.unbroken(area, depth).map(|start| floats.pointer(start..start + block.len))
            }
            (Instruction::Tail(_), _) if is_own_unbroken => Some(*own),
            (Instruction::Head, _) if is_own_unbroken && padded <= block.own_len => Some(*own),
            (Instruction::Head, _) => {
                for row in 0..area.rows.len() {
                    // SAFETY: the caller answers for the block.
                    unsafe { register.add(row * row_len).copy_from(own.add(row * own_pitch), row_len) };
                }
                None
            }
            _ => None,
        };
        self.slots[value].start = place.unwrap_or(register);
    }

    /// Takes a result from its register, unless it was written in its place.
    unsafe fn take_away(&mut self, value: Value, block: &Block) {
        let line = &self.formula.lines[value];
        let depth = self.formula.domain.depth;
        let register = self.registers.pointer(line.register..line.register + block.len);
        if self.slots[value].start != register {
            return;
        }
        // SAFETY: the caller answers for the block, and the registers are this machine's.
        unsafe {
            match (&line.instruction, &self.loans[value]) {
                (Instruction::Store(access, _), Loan::Written(floats)) => {
                    let start = floats.pointer(0..0);
                    access.pieces(&block.area, depth, |piece| piece.store(register, start));
                }
                (Instruction::Tail(_), _) => {
                    let row_len = block.area.columns.len() * depth;
                    for row in 0..block.area.rows.len() {
                        block.own.add(row * block.own_pitch).copy_from(register.add(row * row_len), row_len);
                    }
                }
                (Instruction::Sum(..), _) => {
                    let sums = self.formula.sum_register(line);
                    let sums = self.registers.part(sums.start, sums.len());
                    let terms = self.registers.part(line.register, block.len);
                    vectorized!(self.cpu, simd => add_up(simd, terms, sums));
                }
                _ => {}
            }
        }
    }

    /// The slots must be ready for a block of this length.
    unsafe fn compute(&self, part: &Part, area: &Area, len: usize) {
        // SAFETY: the caller answers for the slots.
        let call = |value, offset, len| unsafe { self.call(value, area, offset, len) };
        // SAFETY: likewise.
        vectorized!(self.cpu, simd => unsafe { accumulator::run(simd, &part.steps, &self.slots, len, &call) });
    }

    /// Computes up to a chunk of a value from its operands in memory.
    unsafe fn call(&self, value: Value, area: &Area, offset: usize, len: usize) {
        let padded = len.next_multiple_of(LINE);
        // SAFETY: every slot has whole chunks, and no value shares its register with an operand.
        let operand =
            |&value: &Value| unsafe { std::slice::from_raw_parts(self.slots[value].at(offset), padded) };
        // SAFETY: likewise.
        let results = unsafe { self.registers.part(self.formula.lines[value].register, padded) };
        match &self.formula.lines[value].instruction {
            Instruction::Map(function, operands) => {
                let operands = [operand(&operands[0]), operand(&operands[operands.len() - 1])];
                vectorized!(self.cpu, simd => accumulator::apply(simd, *function, operands, results));
            }
            Instruction::Random(stream, operands) => {
                let operands = operands.each_ref().map(operand);
                vectorized!(self.cpu, simd => accumulator::draw(simd, *stream, operands, results));
            }
            Instruction::Gather(access, operands, axes) => {
                let floats = &self.read(value)[access.plane(area)..];
                let operands = operands.each_ref().map(operand);
                for (at, result) in results[..len].iter_mut().enumerate() {
                    let places = operands.iter().zip(axes);
                    let offsets = places.map(|(places, [count, stride])| {
                        (places[at] as u32 as usize).min(count - 1) * stride
                    });
                    *result = floats[offsets.sum::<usize>()];
                }
            }
            _ => unreachable!("nothing else is called"),
        }
    }
}

/// Fills a register with pixels of so many floats, each of which has these channels.
fn repeat(channels: &[f32], depth: usize, register: &mut [f32]) {
    register[..channels.len()].copy_from_slice(channels);
    register[channels.len()..depth].fill(0.0);
    let mut filled = depth;
    while filled < register.len() {
        register.copy_within(..filled.min(register.len() - filled), filled);
        filled *= 2;
    }
}

/// Adds each term to the sum that has its place, counting round and round the sums.
#[inline(always)]
fn add_up<S: Simd>(simd: S, terms: &[f32], sums: &mut [f32]) {
    let rounds = terms.chunks_exact(sums.len());
    for at in (0..sums.len()).step_by(lanes(simd)) {
        // A block's own sum is small beside the running one, so less is lost to rounding.
        let mut sum = splat(simd, 0.0);
        for round in rounds.clone() {
            sum += load(simd, round, at);
        }
        store(simd, sums, at, sum + load(simd, sums, at));
    }
    sums.iter_mut().zip(rounds.remainder()).for_each(|(sum, term)| *sum += term);
}

/// The rows and columns of the blocks of an area this wide, if one holds `most` positions.
fn block_size(width: usize, most: usize, depth: usize) -> [usize; 2] {
    match depth {
        _ if width <= most => [most / width, width],
        1 => [1, width.div_ceil(width.div_ceil(most)).next_multiple_of(CHUNK)],
        _ => [1, most],
    }
}
