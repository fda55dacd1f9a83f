//! The transform of one line, as shaders/shared/fft.wgsl takes it.

use std::collections::BTreeSet;
use std::f64::consts::TAU;

use minijinja::{Value, context};

use crate::gpu::{Kernel, Target};

const MAX_RADIX: u32 = 16;
/// The radices of a kernel for any length. More would save a step in six, but double the time to compile it.
const USUAL_RADICES: [u32; 7] = [2, 3, 4, 5, 7, 8, 9];
/// The most steps that such a kernel takes in each direction.
const MOST_STEPS: usize = 6;
/// Its innermost radix along a column. A canvas's height is a multiple of 8, and the row pass has halved it.
const COLUMN_RADIX: u32 = 4;
/// Rows up to this length take only so much of the workgroup's memory, since more would leave cores idle.
const USUAL_ROW: u32 = 2048;

/// The most values that fit in workgroup memory.
pub fn room(target: Target) -> u32 {
    (target.workgroup_bytes / 8).min(8192) / 16 * 16
}

/// Factors `n` into as few of these rising radices as possible and, among those, as evenly.
fn factors(n: u32, radices: &[u32]) -> Option<Vec<u32>> {
    if n == 1 {
        return Some(Vec::new());
    }
    let starts = radices.iter().enumerate().filter(|&(_, &radix)| n.is_multiple_of(radix));
    let ways = starts
        .filter_map(|(index, &radix)| Some([vec![radix], factors(n / radix, &radices[..=index])?].concat()));
    ways.min_by_key(|way| (way.len(), way.iter().sum::<u32>()))
}

/// The steps of a kernel for any length, if the target wants one and it can take this length.
fn usual_radices(length: u32, target: Target) -> Option<Vec<u32>> {
    let radices = (length > 1 && !target.has_fixed_sizes).then(|| factors(length, &USUAL_RADICES))?;
    radices.filter(|radices| radices.len() <= MOST_STEPS)
}

pub fn angle(k: u32, order: u32) -> f64 {
    TAU * f64::from(k) / f64::from(order)
}

pub struct Line {
    length: u32,
    /// From the outermost step to the innermost.
    radices: Vec<u32>,
    /// Its kernels are written for this length alone.
    is_fixed: bool,
    /// The lines that a workgroup takes at once.
    pub lanes: u32,
    /// The values that it has room for.
    pub room: u32,
    target: Target,
}

/// One sweep over a line in workgroup memory.
#[derive(Clone, Copy)]
pub enum Turn {
    Butterflies {
        radix: u32,
        stride: u32,
        is_inverse: bool,
    },
    /// The kernel's own work, between the two directions.
    Middle,
}

impl Line {
    pub fn of_row(length: u32, target: Target) -> Self {
        let room = if length <= USUAL_ROW { room(target).min(USUAL_ROW) } else { room(target) };
        let any = usual_radices(length, target).map(|radices| Self {
            length,
            radices,
            is_fixed: false,
            lanes: 1,
            room,
            target,
        });
        any.unwrap_or_else(|| Self::fixed(length, 1, target))
    }

    pub fn of_column(length: u32, target: Target) -> Self {
        let (room, tuning) = (room(target), target.tuning);
        let most_lanes = if length > 256 { tuning.long_columns } else { tuning.short_columns };
        let lanes = 1 << (room / length).min(most_lanes).ilog2();
        // The innermost step is part of the kernel's middle, so that radix cannot vary.
        let outer =
            usual_radices(length / COLUMN_RADIX, target).filter(|_| length.is_multiple_of(COLUMN_RADIX));
        let radices = outer.map(|outer| [outer, vec![COLUMN_RADIX]].concat());
        let any = radices.map(|radices| Self { length, radices, is_fixed: false, lanes, room, target });
        any.unwrap_or_else(|| Self::fixed(length, lanes, target))
    }

    fn fixed(length: u32, lanes: u32, target: Target) -> Self {
        let preferred = if length > 512 { target.tuning.long_radix } else { target.tuning.short_radix };
        let radices =
            (preferred..=MAX_RADIX).find_map(|largest| factors(length, &Vec::from_iter(2..=largest)));
        let radices = radices.expect("the canvas passed `fft_supports`");
        Self { length, radices, is_fixed: true, lanes, room: length * lanes, target }
    }

    pub fn innermost_radix(&self) -> u32 {
        self.radices[self.radices.len() - 1]
    }

    /// The radix and the stride of each forward step.
    fn steps(&self) -> impl Iterator<Item = [u32; 2]> {
        self.radices.iter().scan(self.length, |stride, &radix| {
            *stride /= radix;
            Some([radix, *stride])
        })
    }

    /// All the steps of one direction, in order.
    pub fn turns(&self, is_inverse: bool) -> Vec<Turn> {
        let turn = |[radix, stride]: [u32; 2]| Turn::Butterflies { radix, stride, is_inverse };
        let mut turns = Vec::from_iter(self.steps().map(turn));
        if is_inverse {
            turns.reverse();
        }
        turns
    }

    /// Where the forward transform leaves a frequency.
    fn position(&self, mut frequency: u32) -> u32 {
        let digits = self.steps().map(|[radix, stride]| {
            let digit = frequency % radix;
            frequency /= radix;
            digit * stride
        });
        digits.sum()
    }

    /// The positions of frequencies k and -k for each k of the half spectrum, in memory order.
    pub fn mirrors(&self) -> Vec<f32> {
        let pairs =
            (0..=self.length / 2).map(|k| [self.position(k), self.position((self.length - k) % self.length)]);
        BTreeSet::from_iter(pairs).into_iter().flatten().map(|position| position as f32).collect()
    }

    /// Of one direction.
    pub fn flops(&self) -> u64 {
        (5.0 * f64::from(self.length) * f64::from(self.length).log2()) as u64
    }

    /// Sets what shaders/shared/fft.wgsl needs.
    pub fn configure(&self, kernel: &mut Kernel, turns: &[Turn], threads: u32) {
        let mut radices = BTreeSet::from_iter(self.radices.iter().copied());
        if self.is_fixed {
            kernel.constant("length", self.length).constant("lanes", self.lanes);
            kernel.constant("turns", Value::from_iter(turns.iter().map(|turn| turn.as_constant())));
        } else {
            radices.extend(USUAL_RADICES);
            kernel.param("length", self.length).param("turns", turns.len() as u32);
            kernel.param("lanes", self.lanes);
            let slots = 2 * MOST_STEPS + 1;
            for index in 0..slots {
                kernel.param(&format!("turn{index}"), turns.get(index).map_or(0, |turn| turn.as_word()));
            }
            kernel.constant("radices", USUAL_RADICES.to_vec()).constant("slots", slots);
        }
        kernel.constant("is_fixed", self.is_fixed).constant("dfts", dfts(radices));
        kernel
            .constant("threads", threads)
            .constant("shared_len", self.room.max(threads).next_multiple_of(16));
        kernel.constant("cpu", self.target.cpu).param("pace", threads / self.lanes);
    }
}

impl Turn {
    fn as_constant(self) -> Value {
        match self {
            Self::Butterflies { radix, stride, is_inverse } => context! { radix, stride, is_inverse },
            Self::Middle => context! { radix => 0 },
        }
    }

    fn as_word(self) -> u32 {
        match self {
            Self::Butterflies { radix, stride, is_inverse } => {
                radix | u32::from(is_inverse) << 8 | stride << 16
            }
            Self::Middle => 0,
        }
    }
}

/// The small transforms of these sizes, and those that they are made of.
fn dfts(mut sizes: BTreeSet<u32>) -> Value {
    let split =
        |size: u32| [4, 2, 3].into_iter().find(|&f| f < size && size.is_multiple_of(f)).unwrap_or(size);
    for size in (2..=MAX_RADIX).rev() {
        if sizes.contains(&size) && split(size) < size {
            sizes.extend([split(size), size / split(size)]);
        }
    }
    Value::from_iter(sizes.into_iter().map(|size| {
        let turn = |part: fn(f64) -> f64| Value::from_iter((0..size).map(|k| part(angle(k, size))));
        context! { size, factor => split(size), cos => turn(f64::cos), sin => turn(f64::sin) }
    }))
}
