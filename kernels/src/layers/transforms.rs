//! Winograd's F(4x4, 3x3): a tile of 6x6 pixels gives 4x4 outputs from 36 products, not 144.
//!
//! Each transform here is for one axis. The polynomials are evaluated at 0, ±A, ±B and infinity;
//! these two lose fewer digits than the usual 1 and 2.

use crate::vector::*;

const A: f32 = 0.625;
const B: f32 = 1.5;
const A2: f32 = A * A;
const B2: f32 = B * B;

/// The matrix that takes a filter's three taps to the six points.
pub const FILTER: [[f32; 3]; 6] = {
    let near = 0.5 / (A2 * (A2 - B2));
    let far = 0.5 / (B2 * (B2 - A2));
    [
        [1.0 / (A2 * B2), 0.0, 0.0],
        [near, near * A, near * A2],
        [near, -near * A, near * A2],
        [far, far * B, far * B2],
        [far, -far * B, far * B2],
        [0.0, 0.0, 1.0],
    ]
};

/// A linear map from `N` vectors to `M`.
pub trait Transform<const N: usize, const M: usize> {
    fn along<S: Simd>(x: [Vector<S>; N]) -> [Vector<S>; M];

    /// Applies it along both axes.
    #[inline(always)]
    fn apply<S: Simd>(simd: S, from: Lattice<&[f32], N, N>, mut to: Lattice<&mut [f32], M, M>) {
        let mut half_done = [[splat(simd, 0.0); M]; N];
        let mut line = [splat(simd, 0.0); N];
        unrolled!(row < N, {
            for (column, value) in line.iter_mut().enumerate() {
                *value = from.get(simd, row, column);
            }
            half_done[row] = Self::along::<S>(line);
        });
        unrolled!(column < M, {
            for (value, row) in line.iter_mut().zip(&half_done) {
                *value = row[column];
            }
            for (row, &value) in Self::along::<S>(line).iter().enumerate() {
                to.set(simd, row, column, value);
            }
        });
    }
}

/// From pixels to points.
pub struct Input;

impl Transform<6, 6> for Input {
    #[inline(always)]
    fn along<S: Simd>(d: [Vector<S>; 6]) -> [Vector<S>; 6] {
        let [near_even, near_odd] = [d[2].mul_add(-B2, d[4]), d[1].mul_add(-B2, d[3])];
        let [far_even, far_odd] = [d[2].mul_add(-A2, d[4]), d[1].mul_add(-A2, d[3])];
        [
            d[0].mul_add(A2 * B2, d[2].mul_add(-A2 - B2, d[4])),
            near_odd.mul_add(A, near_even),
            near_odd.mul_add(-A, near_even),
            far_odd.mul_add(B, far_even),
            far_odd.mul_add(-B, far_even),
            d[1].mul_add(A2 * B2, d[3].mul_add(-A2 - B2, d[5])),
        ]
    }
}

/// From products to outputs.
pub struct Output;

impl Transform<6, 4> for Output {
    #[inline(always)]
    fn along<S: Simd>(m: [Vector<S>; 6]) -> [Vector<S>; 4] {
        let [near_even, near_odd] = [m[1] + m[2], m[1] - m[2]];
        let [far_even, far_odd] = [m[3] + m[4], m[3] - m[4]];
        [
            m[0] + near_even + far_even,
            near_odd.mul_add(A, far_odd * B),
            near_even.mul_add(A2, far_even * B2),
            near_odd.mul_add(A * A2, far_odd.mul_add(B * B2, m[5])),
        ]
    }
}

/// From the outputs' gradients to the products'.
pub struct OutputAdjoint;

impl Transform<4, 6> for OutputAdjoint {
    #[inline(always)]
    fn along<S: Simd>(g: [Vector<S>; 4]) -> [Vector<S>; 6] {
        let [near_even, near_odd] = [g[2].mul_add(A2, g[0]), g[3].mul_add(A2, g[1])];
        let [far_even, far_odd] = [g[2].mul_add(B2, g[0]), g[3].mul_add(B2, g[1])];
        [
            g[0],
            near_odd.mul_add(A, near_even),
            near_odd.mul_add(-A, near_even),
            far_odd.mul_add(B, far_even),
            far_odd.mul_add(-B, far_even),
            g[3],
        ]
    }
}

/// From the points' gradients to the taps'.
pub struct FilterAdjoint;

impl Transform<6, 3> for FilterAdjoint {
    #[inline(always)]
    fn along<S: Simd>(u: [Vector<S>; 6]) -> [Vector<S>; 3] {
        let [zero, near, _, far, ..] = FILTER;
        let [near_even, near_odd] = [u[1] + u[2], u[1] - u[2]];
        let [far_even, far_odd] = [u[3] + u[4], u[3] - u[4]];
        [
            near_even.mul_add(near[0], far_even.mul_add(far[0], u[0] * zero[0])),
            near_odd.mul_add(near[1], far_odd * far[1]),
            near_even.mul_add(near[2], far_even.mul_add(far[2], u[5])),
        ]
    }
}
