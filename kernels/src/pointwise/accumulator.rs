//! Taking a formula's steps, with as many vectors at a time as the processor's registers hold.

use super::Value;
use super::function::{self, Function, max, min};
use super::schedule::{Action, Step};
use crate::memory::LINE;
use crate::prefetch::prefetch;
use crate::vector::*;

/// The floats in the accumulator, at most.
pub const CHUNK: usize = 256;
/// How many floats ahead the cache is asked for an array.
const FORESIGHT: usize = 1024;

/// Where a value is, for the block in hand.
#[derive(Clone, Copy)]
pub struct Slot {
    pub start: *mut f32,
    /// Applied to each offset. It is 0 for a value of which there is only one chunk at a time.
    pub mask: usize,
}

impl Slot {
    #[inline(always)]
    pub fn at(self, offset: usize) -> *mut f32 {
        self.start.wrapping_add(offset & self.mask)
    }
}

/// The vectors in the accumulator: half of the processor's registers.
const fn width<S: Simd>() -> usize {
    if Vector::<S>::LEN == 16 || cfg!(target_arch = "aarch64") { 16 } else { 8 }
}

/// Takes all steps for each chunk of `len` floats. `call` is given a value, an offset and a count
/// of floats to compute.
///
/// # Safety
///
/// Each slot must have whole chunks, but that of a result needs only `len` floats.
#[inline(always)]
pub unsafe fn run<S: Simd>(
    simd: S,
    steps: &[Step],
    slots: &[Slot],
    len: usize,
    call: &dyn Fn(Value, usize, usize),
) {
    let lanes = lanes(simd);
    let chunk = width::<S>() * lanes;
    let [zero, one] = [splat(simd, 0.0), splat(simd, 1.0)];
    let mut all = [zero; 16];
    for offset in (0..len).step_by(chunk) {
        for &Step { action, operands } in steps {
            macro_rules! each {
                (|$x:pat_param $(, $name:ident)*| $result:expr) => {{
                    let [$($name,)* ..] = operands;
                    $(let $name = slots[$name].at(offset);)*
                    unrolled!(index < width::<S>(), {
                        let $x = all[index];
                        // SAFETY: the slot has whole chunks.
                        $(let $name = unsafe { load_unchecked(simd, $name.add(index * lanes)) };)*
                        all[index] = $result;
                    });
                }};
            }
            macro_rules! store_at {
                ($start:expr) => {{
                    let start: *mut f32 = $start;
                    unrolled!(index < width::<S>(), {
                        // SAFETY: each use has a whole chunk there.
                        unsafe { store_unchecked(simd, start.add(index * lanes), all[index]) }
                    });
                }};
            }
            match action {
                Action::Fetch => each!(|_, a| a),
                Action::Emit if offset + chunk > len => {
                    let mut spare = [0.0; CHUNK];
                    store_at!(spare.as_mut_ptr());
                    // SAFETY: the result has room for the rest of the block.
                    unsafe { slots[operands[0]].at(offset).copy_from(spare.as_ptr(), len - offset) };
                    unrolled!(index < width::<S>(), { all[index] = load(simd, &spare, index * lanes) });
                }
                Action::Keep | Action::Emit => store_at!(slots[operands[0]].at(offset)),
                Action::Call => {
                    call(operands[0], offset, chunk.min(len - offset));
                    each!(|_, a| a);
                }
                Action::Foresee => {
                    let ahead = slots[operands[0]].at(offset).wrapping_add(FORESIGHT);
                    (0..chunk / LINE).for_each(|line| prefetch(ahead.wrapping_add(line * LINE)));
                }
                Action::Abs => each!(|x| x.abs()),
                Action::Sqrt => each!(|x| x.sqrt()),
                Action::InverseSqrt => each!(|x| one / x.sqrt()),
                Action::Square => each!(|x| x * x),
                Action::Add => each!(|x, a| x + a),
                Action::Multiply => each!(|x, a| x * a),
                Action::Subtract => each!(|x, a| x - a),
                Action::SubtractFrom => each!(|x, a| a - x),
                Action::Divide => each!(|x, a| x / a),
                Action::DivideInto => each!(|x, a| a / x),
                Action::Min => each!(|x, a| min::<S>(x, a)),
                Action::MinOf => each!(|x, a| min::<S>(a, x)),
                Action::Max => each!(|x, a| max::<S>(x, a)),
                Action::MaxOf => each!(|x, a| max::<S>(a, x)),
                Action::Less => each!(|x, a| x.simd_lt(a).select(one, zero)),
                Action::Greater => each!(|x, a| a.simd_lt(x).select(one, zero)),
                Action::ScaleAdd => each!(|x, a, b| x.mul_add(a, b)),
                Action::ScaleSubtractFrom => each!(|x, a, b| (-x).mul_add(a, b)),
                Action::ScaleSubtract => each!(|x, a, b| x.mul_sub(a, b)),
                Action::AddProduct => each!(|x, a, b| a.mul_add(b, x)),
                Action::SubtractProduct => each!(|x, a, b| (-a).mul_add(b, x)),
                Action::SubtractFromProduct => each!(|x, a, b| a.mul_sub(b, x)),
                Action::Select => each!(|x, a, b| x.simd_gt(zero).select(a, b)),
                Action::KeepIf => each!(|x, a, b| a.simd_gt(zero).select(x, b)),
                Action::KeepUnless => each!(|x, a, b| a.simd_gt(zero).select(b, x)),
            }
        }
    }
}

/// A function that is too long to write out for each vector of the accumulator.
#[inline(always)]
pub fn apply<S: Simd>(simd: S, function: Function, [first, last]: [&[f32]; 2], results: &mut [f32]) {
    macro_rules! each {
        (|$x:ident| $result:expr) => {
            each!(|$x, _last| $result)
        };
        (|$x:ident, $y:ident| $result:expr) => {
            for at in (0..results.len()).step_by(lanes(simd)) {
                let [$x, $y] = [load(simd, first, at), load(simd, last, at)];
                store(simd, results, at, $result);
            }
        };
    }
    match function {
        Function::Exp => each!(|x| function::exp(simd, x)),
        Function::Log => each!(|x| function::log(simd, x)),
        Function::Cos => each!(|x| function::cos(simd, x)),
        Function::Floor => each!(|x| x.floor()),
        Function::IsFinite => each!(|x| x.is_finite().select(splat(simd, 1.0), splat(simd, 0.0))),
        Function::Tanh => each!(|x| function::tanh(simd, x)),
        Function::Sigmoid => each!(|x| function::sigmoid(simd, x)),
        Function::Softplus => each!(|x| function::softplus(simd, x)),
        Function::BarrierProx => each!(|x, t| function::barrier_prox(simd, x, t)),
        _ => unreachable!("the accumulator has the other functions"),
    }
}

/// Random numbers for these places and keys.
#[inline(always)]
pub fn draw<S: Simd>(simd: S, stream: u32, operands: [&[f32]; 6], results: &mut [f32]) {
    for at in (0..results.len()).step_by(lanes(simd)) {
        let mut words = [S::u32s::splat(simd, 0); 6];
        for (word, floats) in words.iter_mut().zip(operands) {
            *word = load(simd, floats, at).to_int();
        }
        store(simd, results, at, function::random::<S>(words, stream));
    }
}
