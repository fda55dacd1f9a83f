//! Running a formula. A value stays where it lies if it can, and is otherwise in a register.

use std::ops::Range;

use super::formula::{Line, UNROLLED};
use super::function::{self, Function};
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
                (Instruction::Store(access, _), Loan::Written(floats)) => (access, floats.pointer(0..0).cast_const()),
                _ => continue,
            };
            access.pieces(area, depth, |there, _, len| wanted.add(start.wrapping_add(there), len));
        }
    }

    pub fn machine<'a>(&'a self, cpu: Cpu, registers: &'a mut [f32]) -> Machine<'a> {
        assert!(registers.len() >= self.registers_len());
        let lines = &self.formula.lines;
        for line in lines.iter().filter(|line| matches!(line.instruction, Instruction::Sum(..))) {
            registers[line.register..][..self.formula.domain.depth.max(LINE)].fill(0.0);
        }
        let registers = Shared::new(registers);
        let slot = |line: &Line| Slot {
            at: registers.pointer(line.register..line.register),
            mask: if line.is_uniform { 0 } else { usize::MAX },
        };
        Machine { cpu, bound: self, registers, slots: lines.iter().map(slot).collect(), plane: None }
    }
}

/// Where a value is for now.
#[derive(Clone, Copy)]
struct Slot {
    at: *mut f32,
    /// Applied to each offset, so that a uniform value is read again and again.
    mask: usize,
}

/// A part of an area that fits a register, and where the kernel has its own values for it.
struct Block {
    area: Area,
    len: usize,
    own: *mut f32,
    own_pitch: usize,
}

/// One thread's state.
pub struct Machine<'a> {
    cpu: Cpu,
    bound: &'a Bound<'a>,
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
        let formula = self.bound.formula;
        let depth = formula.domain.depth;
        let ends = [area.image + 1, area.channel + 1, area.rows.end, area.columns.end];
        assert!(ends.iter().zip(formula.domain.shape).all(|(&end, len)| end <= len));
        let has_own = (area.rows.len() - 1) * pitch + area.columns.len() * depth <= own.len();
        let needs_own = |line: &Line| matches!(line.instruction, Instruction::Head | Instruction::Tail(_));
        assert!(has_own || !formula.lines.iter().any(needs_own));

        let plane = [area.image, area.channel];
        let mut is_new = self.plane.replace(plane) != Some(plane);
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
                };
                let setup = if std::mem::take(&mut is_new) { formula.setup.as_slice() } else { &[] };
                for values in [setup, &formula.body] {
                    // SAFETY: the block is within the domain and `own`, and is this machine's alone.
                    vectorized!(self.cpu, simd => unsafe { self.execute(simd, values, &block) });
                }
            }
        }
    }

    /// What each sum has come to, as a float for each of a position's.
    pub fn sums(self) -> Vec<f32> {
        let Formula { lines, domain, .. } = self.bound.formula;
        let mut sums = Vec::new();
        for line in lines.iter().filter(|line| matches!(line.instruction, Instruction::Sum(..))) {
            // SAFETY: the registers are this machine's, and it is done with them.
            let register = unsafe { self.registers.part(line.register, domain.depth.max(LINE)) };
            match domain.depth {
                1 => sums.push(register.iter().sum()),
                depth => sums.extend(&register[..depth]),
            }
        }
        sums
    }

    #[inline(always)]
    fn read(&self, value: Value) -> &[f32] {
        let Loan::Read(floats) = self.bound.loans[value] else { unreachable!("it is bound to be read") };
        floats
    }

    /// Where a block's values lie for an instruction that moves them, if they lie in whole vectors
    /// and in one piece.
    #[inline(always)]
    fn in_place(&self, value: Value, block: &Block, lanes: usize) -> Option<*mut f32> {
        let Formula { lines, domain, .. } = self.bound.formula;
        let padded = block.len.next_multiple_of(lanes);
        match (&lines[value].instruction, &self.bound.loans[value]) {
            (Instruction::Load(access), Loan::Read(floats)) => {
                let start = access.unbroken(&block.area, domain.depth)?;
                floats.get(start..start + padded).map(|floats| floats.as_ptr().cast_mut())
            }
            (Instruction::Store(access, _), Loan::Written(floats)) if padded == block.len => {
                let start = access.unbroken(&block.area, domain.depth)?;
                Some(floats.pointer(start..start + padded))
            }
            (Instruction::Head | Instruction::Tail(_), _) if padded == block.len => {
                let rows = block.area.rows.len();
                (rows == 1 || rows * block.own_pitch == block.len).then_some(block.own)
            }
            _ => None,
        }
    }

    /// Every slot points at a block's worth of whole vectors, or at a few under a mask of 0.
    /// Every access was checked against the domain when it joined the formula.
    #[inline(always)]
    unsafe fn execute<S: Simd>(&mut self, simd: S, values: &[Value], block: &Block) {
        let formula = self.bound.formula;
        let depth = formula.domain.depth;
        let lanes = lanes(simd);
        let Block { area, own, own_pitch, .. } = block;
        let row_len = area.columns.len() * depth;
        for &value in values {
            let line = &formula.lines[value];
            let len = if line.is_uniform { lanes } else { block.len };
            let mut to = self.registers.pointer(line.register..line.register);
            // SAFETY: see above.
            unsafe {
                match &line.instruction {
                    Instruction::Literal(bits) => {
                        store_unchecked(simd, to, splat(simd, f32::from_bits(*bits)))
                    }
                    Instruction::Scalar(access) => {
                        store_unchecked(simd, to, splat(simd, self.read(value)[access.plane(area)]));
                    }
                    Instruction::Total(access, terms) => {
                        let floats = &self.read(value)[access.plane(area)..];
                        let runs = (0..terms.runs).flat_map(|run| &floats[run * terms.stride..][..terms.len]);
                        let total: f64 = runs.map(|&term| f64::from(term)).sum();
                        store_unchecked(simd, to, splat(simd, total as f32));
                    }
                    Instruction::Spread(access, channels) => {
                        let register = self.registers.part(line.register, formula.capacity());
                        register[..*channels]
                            .copy_from_slice(&self.read(value)[access.plane(area)..][..*channels]);
                        register[*channels..depth].fill(0.0);
                        for at in (depth..register.len()).step_by(lanes) {
                            store(simd, register, at, load(simd, register, at - depth));
                        }
                    }
                    Instruction::Load(access) => match self.in_place(value, block, lanes) {
                        Some(place) => to = place,
                        None => {
                            let from = self.read(value).as_ptr();
                            access.pieces(area, depth, |there, here, len| {
                                copy(from.add(there), to.add(here), len)
                            });
                        }
                    },
                    Instruction::Head => match self.in_place(value, block, lanes) {
                        Some(place) => to = place,
                        None => (0..area.rows.len())
                            .for_each(|row| copy(own.add(row * own_pitch), to.add(row * row_len), row_len)),
                    },
                    Instruction::Map(function, operands) => {
                        to = line.home.and_then(|home| self.in_place(home, block, lanes)).unwrap_or(to);
                        self.map(simd, *function, operands, to, len);
                    }
                    Instruction::MultiplyAdd(operands, negated) => {
                        to = line.home.and_then(|home| self.in_place(home, block, lanes)).unwrap_or(to);
                        self.multiply_add(simd, operands, *negated, to, len);
                    }
                    Instruction::Random(stream, operands) => {
                        let slots = operands.map(|operand| self.slots[operand]);
                        for at in 0..len {
                            *to.add(at) = function::random(slots.map(|slot| slot.float(at) as u32), *stream);
                        }
                    }
                    Instruction::Gather(access, operands, axes) => {
                        let floats = &self.read(value)[access.plane(area)..];
                        let slots = operands.map(|operand| self.slots[operand]);
                        for at in 0..len {
                            let offsets = slots.iter().zip(axes).map(|(slot, [count, stride])| {
                                (slot.float(at) as u32 as usize).min(count - 1) * stride
                            });
                            *to.add(at) = floats[offsets.sum::<usize>()];
                        }
                    }
                    Instruction::Store(access, stored) => {
                        let from = self.slots[*stored].at;
                        let Loan::Written(floats) = self.bound.loans[value] else {
                            unreachable!("it is bound")
                        };
                        let start = floats.pointer(0..0);
                        if self.in_place(value, block, lanes) != Some(from) {
                            access.pieces(area, depth, |there, here, len| {
                                copy(from.add(here), start.add(there), len)
                            });
                        }
                    }
                    Instruction::Tail(tail) => {
                        let from = self.slots[*tail].at;
                        if from != *own {
                            (0..area.rows.len()).for_each(|row| {
                                copy(from.add(row * row_len), own.add(row * own_pitch), row_len)
                            });
                        }
                    }
                    Instruction::Sum(_, term) => {
                        let terms = std::slice::from_raw_parts(self.slots[*term].at, len);
                        add_up(simd, terms, self.registers.part(line.register, depth.max(lanes)));
                    }
                }
            }
            if line.is_uniform {
                // SAFETY: a uniform register has room for them.
                (1..UNROLLED).for_each(|copy| unsafe { to.add(copy * lanes).copy_from(to, lanes) });
            }
            self.slots[value].at = to;
        }
    }
}

/// Sets `len` floats at `to` to an expression of some operands' vectors, so many at a time for as
/// long as that many are left.
macro_rules! each_vector {
    ($machine:ident, $simd:ident, $operands:ident, $to:ident, $len:ident, $count:expr, |$($name:ident),+| $result:expr) => {{
        let &[$($name),+] = &$operands[..] else { unreachable!("a function has its own number of operands") };
        $(let $name = $machine.slots[$name];)+
        let lanes = lanes($simd);
        let mut at = 0;
        macro_rules! step {
            ($offset:expr) => {
                // SAFETY: the caller answers for the slots and for `to`.
                unsafe {
                    $(let $name = load_unchecked($simd, $name.at.add(at & $name.mask).add($offset));)+
                    store_unchecked($simd, $to.add(at + $offset), $result);
                }
            };
        }
        while const { $count > 1 } && at + $count * lanes <= $len {
            for vector in 0..$count {
                step!(vector * lanes);
            }
            at += $count * lanes;
        }
        while at < $len {
            step!(0);
            at += lanes;
        }
    }};
}

impl Machine<'_> {
    #[inline(always)]
    unsafe fn map<S: Simd>(&self, simd: S, function: Function, operands: &[Value], to: *mut f32, len: usize) {
        let [zero, one] = [splat(simd, 0.0), splat(simd, 1.0)];
        macro_rules! each {
            ($($closure:tt)+) => { each_vector!(self, simd, operands, to, len, UNROLLED, $($closure)+) };
        }
        macro_rules! each_slow {
 ($($closure:tt)+) => { each_vector!(self, simd, operands, to, len, 1, $($closure)+) };
 }
        match function {
            Function::Identity => each!(|x| x),
            Function::Add => each!(|a, b| a + b),
            Function::Subtract => each!(|a, b| a - b),
            Function::Multiply => each!(|a, b| a * b),
            Function::Divide => each_slow!(|a, b| a / b),
            Function::Min => each!(|a, b| function::min::<S>(a, b)),
            Function::Max => each!(|a, b| function::max::<S>(a, b)),
            Function::Less => each!(|a, b| a.simd_lt(b).select(one, zero)),
            Function::Select => each!(|test, then, otherwise| test.simd_gt(zero).select(then, otherwise)),
            Function::Abs => each!(|x| x.abs()),
            Function::Sqrt => each_slow!(|x| x.sqrt()),
            Function::InverseSqrt => each_slow!(|x| one / x.sqrt()),
            Function::Exp => each_slow!(|x| function::exp(simd, x)),
            Function::Log => each_slow!(|x| function::log(simd, x)),
            Function::Cos => each_slow!(|x| function::cos::<S>(x)),
            Function::Floor => each_slow!(|x| x.floor()),
            Function::IsFinite => each_slow!(|x| x.is_finite().select(one, zero)),
            Function::Tanh => each_slow!(|x| function::tanh(simd, x)),
            Function::Sigmoid => each_slow!(|x| function::sigmoid(simd, x)),
            Function::Softplus => each_slow!(|x| function::softplus(simd, x)),
            Function::BarrierProx => each_slow!(|x, t| function::barrier_prox(simd, x, t)),
        }
    }

    #[inline(always)]
    unsafe fn multiply_add<S: Simd>(
        &self,
        simd: S,
        operands: &[Value],
        negated: [bool; 2],
        to: *mut f32,
        len: usize,
    ) {
        match negated {
            [true, _] => each_vector!(self, simd, operands, to, len, UNROLLED, |a, b, c| (-a).mul_add(b, c)),
            [_, true] => each_vector!(self, simd, operands, to, len, UNROLLED, |a, b, c| a.mul_sub(b, c)),
            _ => each_vector!(self, simd, operands, to, len, UNROLLED, |a, b, c| a.mul_add(b, c)),
        }
    }
}

impl Slot {
    #[inline(always)]
    unsafe fn float(self, at: usize) -> f32 {
        // SAFETY: the caller keeps `at` within the block.
        unsafe { *self.at.add(at & self.mask) }
    }
}

#[inline(always)]
unsafe fn copy(from: *const f32, to: *mut f32, len: usize) {
    // SAFETY: the caller answers for both.
    unsafe { if len == 1 { *to = *from } else { to.copy_from(from, len) } }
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

/// The rows and columns of the blocks of an area this wide. If it can be, a block is whole vectors.
fn block_size(width: usize, most: usize, depth: usize) -> [usize; 2] {
    if width <= most {
        let rows = most / width;
        return [if rows > 1 { rows / 2 * 2 } else { 1 }, width];
    }
    let columns = width.div_ceil(width.div_ceil(most));
    [1, if depth == 1 { columns.next_multiple_of(LINE) } else { columns }]
}
