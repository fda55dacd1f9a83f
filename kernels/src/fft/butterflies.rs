//! The discrete Fourier transforms of a few values, from which longer ones are built.

use std::f32::consts::FRAC_1_SQRT_2;
use std::ops::{Add, Sub};

use crate::vector::*;

#[derive(Clone, Copy)]
pub struct Complex<S: Simd> {
    pub re: Vector<S>,
    pub im: Vector<S>,
}

impl<S: Simd> Add for Complex<S> {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl<S: Simd> Sub for Complex<S> {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

impl<S: Simd> Complex<S> {
    #[inline(always)]
    pub fn times(self, other: Self) -> Self {
        Self {
            re: self.re.mul_sub(other.re, self.im * other.im),
            im: self.re.mul_add(other.im, self.im * other.re),
        }
    }

    /// `self + factor * other`
    #[inline(always)]
    fn plus(self, factor: f32, other: Self) -> Self {
        Self { re: other.re.mul_add(factor, self.re), im: other.im.mul_add(factor, self.im) }
    }

    /// `self - i other` and `self + i other`.
    #[inline(always)]
    fn crossed(self, other: Self) -> [Self; 2] {
        [
            Self { re: self.re + other.im, im: self.im - other.re },
            Self { re: self.re - other.im, im: self.im + other.re },
        ]
    }
}

pub trait Butterfly {
    fn transform(self) -> Self;
}

impl<S: Simd> Butterfly for [Complex<S>; 2] {
    #[inline(always)]
    fn transform(self) -> Self {
        [self[0] + self[1], self[0] - self[1]]
    }
}

impl<S: Simd> Butterfly for [Complex<S>; 4] {
    #[inline(always)]
    fn transform(self) -> Self {
        let [even_sum, even_difference] = [self[0], self[2]].transform();
        let [odd_sum, odd_difference] = [self[1], self[3]].transform();
        let [first, third] = even_difference.crossed(odd_difference);
        [even_sum + odd_sum, first, even_sum - odd_sum, third]
    }
}

impl<S: Simd> Butterfly for [Complex<S>; 8] {
    #[inline(always)]
    fn transform(self) -> Self {
        let even = [self[0], self[2], self[4], self[6]].transform();
        let odd = [self[1], self[3], self[5], self[7]].transform();
        // These are turned by one and by three eighths, and are still too long by √2.
        let first = Complex { re: odd[1].re + odd[1].im, im: odd[1].im - odd[1].re };
        let third = Complex { re: odd[3].re - odd[3].im, im: odd[3].re + odd[3].im };
        let [second, sixth] = even[2].crossed(odd[2]);
        [
            even[0] + odd[0],
            even[1].plus(FRAC_1_SQRT_2, first),
            second,
            even[3].plus(-FRAC_1_SQRT_2, third),
            even[0] - odd[0],
            even[1].plus(-FRAC_1_SQRT_2, first),
            sixth,
            even[3].plus(FRAC_1_SQRT_2, third),
        ]
    }
}

/// The cosine and sine of each `N`th of a turn, by their series, since a constant cannot call `cos`.
const fn roots<const N: usize>() -> [[f32; 2]; N] {
    let mut roots = [[0.0; 2]; N];
    let mut index = 0;
    while index < N {
        let angle = std::f64::consts::TAU * index as f64 / N as f64;
        let mut sums = [0.0; 4];
        let mut term = 1.0;
        let mut power = 0;
        while power < 48 {
            sums[power % 4] += term;
            power += 1;
            term *= angle / power as f64;
        }
        roots[index] = [(sums[0] - sums[2]) as f32, (sums[1] - sums[3]) as f32];
        index += 1;
    }
    roots
}

/// Opposite values share their cosines, and opposite frequencies their sums.
#[inline(always)]
fn odd<S: Simd, const N: usize>(x: [Complex<S>; N]) -> [Complex<S>; N] {
    let roots = const { roots::<N>() };
    let mut folded = x;
    let mut spectrum = x;
    unrolled!(pair < N / 2, {
        let [near, far] = [pair + 1, N - 1 - pair];
        [folded[near], folded[far]] = [x[near], x[far]].transform();
        spectrum[0] = spectrum[0] + folded[near];
    });
    unrolled!(pair < N / 2, {
        let frequency = pair + 1;
        let [cos, sin] = roots[frequency];
        let mut cosines = x[0].plus(cos, folded[1]);
        let mut sines = Complex { re: folded[N - 1].re * sin, im: folded[N - 1].im * sin };
        for near in 2..N.div_ceil(2) {
            let [cos, sin] = roots[near * frequency % N];
            cosines = cosines.plus(cos, folded[near]);
            sines = sines.plus(sin, folded[N - near]);
        }
        [spectrum[frequency], spectrum[N - frequency]] = cosines.crossed(sines);
    });
    spectrum
}

/// Two and an odd `HALF` share no factor, so Good's ordering needs no twiddles between them.
#[inline(always)]
fn twice_odd<S: Simd, const HALF: usize, const N: usize>(mut x: [Complex<S>; N]) -> [Complex<S>; N] {
    let mut halves = [[x[0]; HALF]; 2];
    unrolled!(index < HALF, {
        [halves[0][index], halves[1][index]] = [x[2 * index], x[(2 * index + HALF) % N]].transform();
    });
    let halves = [odd(halves[0]), odd(halves[1])];
    unrolled!(frequency < N, {
        x[frequency] = halves[frequency % 2][frequency % HALF];
    });
    x
}

macro_rules! butterflies {
    ($($radix:literal: $function:expr),*) => {$(
        impl<S: Simd> Butterfly for [Complex<S>; $radix] {
            #[inline(always)]
            fn transform(self) -> Self {
                $function(self)
            }
        }
    )*};
}

butterflies!(3: odd, 5: odd, 7: odd, 9: odd, 11: odd, 13: odd);
butterflies!(6: twice_odd::<S, 3, 6>, 10: twice_odd::<S, 5, 10>);
