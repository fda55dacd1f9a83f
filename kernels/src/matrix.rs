//! The matrix product that layers, their gradients and the product op all come down to.

use crate::Cpu;
use crate::memory::LINE;
use crate::prefetch::prefetch;
use crate::vector::*;

/// A matrix whose entries are read one at a time, so it may lie in any order.
#[derive(Clone, Copy)]
pub struct Left<'a> {
    pub floats: &'a [f32],
    /// From one row to the next, and from one column to the next.
    pub strides: [usize; 2],
}

/// A matrix whose rows lie `pitch` floats apart.
pub struct Rows<F> {
    pub floats: F,
    pub pitch: usize,
}

#[derive(Clone, Copy)]
pub struct Sizes {
    pub rows: usize,
    pub depth: usize,
    /// A whole number of vectors.
    pub columns: usize,
}

/// Sets `out` to `left · right`, or adds that to it. Whatever follows `right` in its slice is likely
/// to be next, as a layer's filters are, and is fetched meanwhile.
pub fn multiply(cpu: Cpu, sizes: Sizes, left: Left, right: Rows<&[f32]>, out: Rows<&mut [f32]>, adds: bool) {
    let Sizes { rows, depth, columns } = sizes;
    assert!(rows > 0 && depth > 0);
    assert!((rows - 1) * left.strides[0] + (depth - 1) * left.strides[1] < left.floats.len());
    assert!((depth - 1) * right.pitch + columns <= right.floats.len());
    assert!((rows - 1) * out.pitch + columns <= out.floats.len());
    let whole = Block {
        left: left.floats.as_ptr(),
        left_strides: left.strides,
        right: right.floats.as_ptr(),
        right_pitch: right.pitch,
        ahead: if right.floats.len() >= 2 * depth * right.pitch { depth * right.pitch } else { 0 },
        out: out.floats.as_mut_ptr(),
        out_pitch: out.pitch,
        depth,
        adds,
    };
    // SAFETY: all three matrices are within their slices, as was just checked.
    vectorized!(cpu, simd => unsafe { whole.cover(simd, rows, columns) });
}

/// The corner of a part of the product.
#[derive(Clone, Copy)]
struct Block {
    left: *const f32,
    left_strides: [usize; 2],
    right: *const f32,
    right_pitch: usize,
    /// How far past each float of `right` the cache is asked for another.
    ahead: usize,
    out: *mut f32,
    out_pitch: usize,
    depth: usize,
    adds: bool,
}

/// The most rows of a block that is so many vectors wide, for its sums to stay in registers.
const fn most_rows<S: Simd>(vectors: usize) -> usize {
    match (Vector::<S>::LEN == 16 || cfg!(target_arch = "aarch64"), vectors) {
        (true, 1..=3) | (false, 1) => 8,
        (true, 4) | (false, 2) => 6,
        _ => 0,
    }
}

impl Block {
    /// Splits the product into blocks of nearly one size, since a thin one is slow.
    #[inline(always)]
    unsafe fn cover<S: Simd>(self, simd: S, rows: usize, columns: usize) {
        let widest = if most_rows::<S>(4) > 0 { 4 } else { 2 };
        let vectors = columns / lanes(simd);
        let mut column = 0;
        for width in even_parts(vectors, widest) {
            let mut row = 0;
            for height in even_parts(rows, most_rows::<S>(width)) {
                let block = Self {
                    left: self.left.wrapping_add(row * self.left_strides[0]),
                    right: self.right.wrapping_add(column),
                    out: self.out.wrapping_add(row * self.out_pitch + column),
                    ..self
                };
                // SAFETY: the block is within the whole.
                unsafe {
                    match width {
                        1 => block.of_width::<S, 1>(simd, height),
                        2 => block.of_width::<S, 2>(simd, height),
                        3 => block.of_width::<S, 3>(simd, height),
                        _ => block.of_width::<S, 4>(simd, height),
                    }
                }
                row += height;
            }
            column += width * lanes(simd);
        }
    }

    #[inline(always)]
    unsafe fn of_width<S: Simd, const WIDTH: usize>(self, simd: S, height: usize) {
        macro_rules! heights {
            ($($height:literal)*) => {$(
                if const { $height <= most_rows::<S>(WIDTH) } && height == $height {
                    // SAFETY: the caller answers for the bounds.
                    return unsafe { self.compute::<S, $height, WIDTH>(simd) };
                }
            )*};
        }
        heights!(8 6 7 5 4 3 2 1);
    }

    #[inline(always)]
    unsafe fn compute<S: Simd, const HEIGHT: usize, const WIDTH: usize>(self, simd: S) {
        let lanes = lanes(simd);
        let mut sums = [[splat(simd, 0.0); WIDTH]; HEIGHT];
        // SAFETY: the caller answers for the bounds of a block of this size.
        unsafe {
            for k in 0..self.depth {
                let mut right = [splat(simd, 0.0); WIDTH];
                for (column, vector) in right.iter_mut().enumerate() {
                    let at = self.right.add(k * self.right_pitch + column * lanes);
                    *vector = load_unchecked(simd, at);
                    if (column * lanes).is_multiple_of(LINE) {
                        prefetch(at.wrapping_add(self.ahead));
                    }
                }
                let left = self.left.add(k * self.left_strides[1]);
                unrolled!(row < HEIGHT, {
                    let factor = splat(simd, *left.add(row * self.left_strides[0]));
                    for (sum, &vector) in sums[row].iter_mut().zip(&right) {
                        *sum = factor.mul_add(vector, *sum);
                    }
                });
            }
            unrolled!(row < HEIGHT, {
                for (column, &sum) in sums[row].iter().enumerate() {
                    let at = self.out.add(row * self.out_pitch + column * lanes);
                    store_unchecked(simd, at, if self.adds { sum + load_unchecked(simd, at) } else { sum });
                }
            });
        }
    }
}

/// The fewest parts of at most `most` that add up to `total`, all within one of each other.
#[inline(always)]
fn even_parts(total: usize, most: usize) -> impl Iterator<Item = usize> {
    let count = total.div_ceil(most);
    let least = total / count;
    let larger = total % count;
    (0..count).map(move |index| least + usize::from(index < larger))
}
