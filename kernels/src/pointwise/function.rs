//! The pointwise functions. `shaders/shared/math.wgsl` has the same ones for a GPU.

use crate::vector::*;

/// A function of its inputs' values at one position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Identity,
    Add,
    Subtract,
    Multiply,
    Divide,
    Min,
    Max,
    Less,
    Select,
    Abs,
    Sqrt,
    InverseSqrt,
    Exp,
    Log,
    Cos,
    Floor,
    IsFinite,
    Tanh,
    Sigmoid,
    Softplus,
    BarrierProx,
}

impl Function {
    /// A rough count.
    pub fn flops(self) -> u64 {
        match self {
            Self::Identity => 0,
            Self::IsFinite => 2,
            Self::Tanh => 3,
            Self::Sigmoid => 4,
            Self::Softplus => 18,
            Self::BarrierProx => 60,
            _ => 1,
        }
    }
}

/// ln 2 in two parts. The first has so few bits that its whole multiples are exact.
const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];

/// Unlike the instruction sets' own, this treats NaN alike on all of them.
#[inline(always)]
pub fn min<S: Simd>(a: Vector<S>, b: Vector<S>) -> Vector<S> {
    a.simd_lt(b).select(a, b)
}

#[inline(always)]
pub fn max<S: Simd>(a: Vector<S>, b: Vector<S>) -> Vector<S> {
    a.simd_gt(b).select(a, b)
}

/// The highest power's coefficient comes first.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(simd: S, x: Vector<S>, coefficients: [f32; N]) -> Vector<S> {
    let mut sum = splat(simd, coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, coefficient);
    }
    sum
}

/// `eˣ` as a power of two and a factor less 1, which keeps its digits for a small `x`.
#[inline(always)]
fn exp_parts<S: Simd>(simd: S, x: Vector<S>) -> [Vector<S>; 2] {
    // Adding this rounds to a whole number, and leaves the biased exponent in the lowest bits.
    const ROUNDER: f32 = (3 << 22) as f32 + 127.0;
    // At these ends the power is 0 and infinity.
    let x = min::<S>(splat(simd, 88.8), max::<S>(splat(simd, -88.0), x));
    let rounded = x.mul_add(std::f32::consts::LOG2_E, ROUNDER);
    let whole = rounded - ROUNDER;
    let rest = whole.mul_add(-LN_2[1], whole.mul_add(-LN_2[0], x));
    let series = [1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0];
    [Vector::<S>::from_bits(rounded.to_bits() << 23), rest * polynomial(simd, rest, series)]
}

#[inline(always)]
pub fn exp<S: Simd>(simd: S, x: Vector<S>) -> Vector<S> {
    let [power, excess] = exp_parts(simd, x);
    power * (excess + 1.0)
}

/// `ln((1 + s) / (1 - s))` for `|s|` up to a third.
#[inline(always)]
fn log_ratio<S: Simd>(simd: S, s: Vector<S>) -> Vector<S> {
    s * polynomial(simd, s * s, [2.0 / 13.0, 2.0 / 11.0, 2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0])
}

#[inline(always)]
pub fn log<S: Simd>(simd: S, x: Vector<S>) -> Vector<S> {
    // The mantissa runs from √½ to √2, so that nothing cancels near 1.
    const LEAST: u32 = std::f32::consts::FRAC_1_SQRT_2.to_bits();
    let shifted = x.to_bits() + (1f32.to_bits() - LEAST);
    let exponent = (shifted >> 23).bitcast::<S::i32s>().to_float::<Vector<S>>() - 127.0;
    let mantissa = Vector::<S>::from_bits((shifted & 0x007f_ffff) + LEAST);
    let fraction = log_ratio(simd, (mantissa - 1.0) / (mantissa + 1.0));
    let ordinary = exponent.mul_add(LN_2[0], exponent.mul_add(LN_2[1], fraction));
    let not_positive = x.simd_eq(0.0).select(splat(simd, f32::NEG_INFINITY), splat(simd, f32::NAN));
    x.simd_gt(0.0).select(x.is_finite().select(ordinary, x), not_positive)
}

/// For angles of up to some thousands.
#[inline(always)]
pub fn cos<S: Simd>(simd: S, x: Vector<S>) -> Vector<S> {
    // Adding this rounds to a whole number, and leaves that in the lowest bits.
    const ROUNDER: f32 = (3 << 22) as f32;
    // π in two parts, as with ln 2.
    const PI: [f32; 2] = [201.0 / 64.0, 9.676_536e-4];
    let rounded = x.mul_add(std::f32::consts::FRAC_1_PI, ROUNDER);
    let half_turns = rounded - ROUNDER;
    let rest = half_turns.mul_add(-PI[1], half_turns.mul_add(-PI[0], x));
    let series =
        [1.0 / 479_001_600.0, -1.0 / 3_628_800.0, 1.0 / 40320.0, -1.0 / 720.0, 1.0 / 24.0, -0.5, 1.0];
    // An odd number of half turns changes the sign.
    Vector::<S>::from_bits(polynomial(simd, rest * rest, series).to_bits() ^ (rounded.to_bits() << 31))
}

#[inline(always)]
pub fn tanh<S: Simd>(simd: S, x: Vector<S>) -> Vector<S> {
    let [power, excess] = exp_parts(simd, x.abs() * -2.0);
    let less_one = power.mul_add(excess, power - 1.0);
    (less_one / (less_one + 2.0)).copysign(x)
}

#[inline(always)]
pub fn sigmoid<S: Simd>(simd: S, x: Vector<S>) -> Vector<S> {
    splat(simd, 1.0) / (exp(simd, min::<S>(splat(simd, 80.0), -x)) + 1.0)
}

#[inline(always)]
pub fn softplus<S: Simd>(simd: S, x: Vector<S>) -> Vector<S> {
    let small = exp(simd, -x.abs());
    max::<S>(x, splat(simd, 0.0)) + log_ratio(simd, small / (small + 2.0))
}

/// The u in (0, 1) with `u - x - t / u + t / (1 - u) = 0`, by the shader's Newton steps. Each is
/// brought over one denominator, since division is what takes the time.
#[inline(always)]
pub fn barrier_prox<S: Simd>(simd: S, x: Vector<S>, t: Vector<S>) -> Vector<S> {
    let one = splat(simd, 1.0);
    let s = min::<S>(x, one - x);
    let a = t.mul_add(-2.0, s);
    let root = a.mul_add(a, t * 4.0).sqrt() + a.abs();
    let mut u = a.simd_gt(0.0).select(root * 0.5, t * 2.0 / root);
    for _ in 0..3 {
        let rest = one - u;
        let value = (u - s).mul_add(rest, t).mul_sub(u, t * rest);
        let slope = u.mul_add(u, t).mul_add(rest * rest, t * u * u);
        u -= u * (value * rest / slope);
    }
    x.simd_lt(0.5).select(u, one - u)
}

/// Jarzynski and Olano's pcg4d hash of a place, a stream and two keys, as a number in [0, 1).
#[inline(always)]
pub fn random<S: Simd>(
    [image, channel, y, x, first_key, second_key]: [S::u32s; 6],
    stream: u32,
) -> Vector<S> {
    let mut v = [x + (y << 16), channel + (image << 8) + (stream << 20), first_key, second_key];
    for word in &mut v {
        *word = *word * 1_664_525 + 1_013_904_223;
    }
    for _ in 0..2 {
        for [to, a, b] in [[0, 1, 3], [1, 2, 0], [2, 0, 1], [3, 1, 2]] {
            v[to] += v[a] * v[b];
        }
        for word in &mut v {
            *word ^= *word >> 16;
        }
    }
    (v[3] >> 8).to_float::<Vector<S>>() * (1.0 / (1 << 24) as f32)
}
