//! The instruction set in use, and the few things that kernels need beyond its arithmetic.
//!
//! A function that takes a `Simd` is always inlined, closures included. Only so does it end up
//! within [`vectorized`], where the wider instructions are allowed.

use fearless_simd::Level;
pub use fearless_simd::prelude::*;

pub type Vector<S> = <S as Simd>::f32s;

/// The vector instructions that kernels use.
#[derive(Clone, Copy, Debug)]
pub struct Cpu(pub(crate) Level);

/// Compiles an expression for each instruction set, and runs the one that a [`Cpu`] has.
macro_rules! vectorized {
    ($cpu:expr, $simd:pat => $work:expr) => {
        fearless_simd::dispatch!($cpu.0, $simd => $work)
    };
}
pub(crate) use vectorized;

impl Cpu {
    /// The widest that this processor has.
    pub fn detect() -> Self {
        Self(Level::new())
    }

    /// One for each width that this processor has, the widest first.
    pub fn all() -> Vec<Self> {
        let mut all = vec![Self::detect()];
        #[cfg(target_arch = "x86_64")]
        all.extend(Level::new().as_avx2().map(|avx2| Self(avx2.level())));
        all.push(Self(Level::baseline()));
        all.dedup_by_key(|cpu| cpu.lanes());
        all
    }

    /// Lets the compiler use these vectors for plain code, as far as that is inlined.
    #[inline(always)]
    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        vectorized!(self, _ => work())
    }

    /// The floats in a vector.
    pub fn lanes(self) -> usize {
        vectorized!(self, simd => lanes(simd))
    }

    pub fn name(self) -> &'static str {
        match self.lanes() {
            16 => "AVX-512",
            8 => "AVX2",
            _ if self.0.is_fallback() => "no SIMD",
            _ if cfg!(target_arch = "aarch64") => "NEON",
            _ if cfg!(target_arch = "wasm32") => "WebAssembly SIMD",
            _ => "SSE",
        }
    }
}

#[inline(always)]
pub fn lanes<S: Simd>(_: S) -> usize {
    Vector::<S>::LEN
}

#[inline(always)]
pub fn splat<S: Simd>(simd: S, value: f32) -> Vector<S> {
    Vector::<S>::splat(simd, value)
}

#[inline(always)]
pub fn load<S: Simd>(simd: S, floats: &[f32], at: usize) -> Vector<S> {
    Vector::<S>::from_slice(simd, &floats[at..][..lanes(simd)])
}

#[inline(always)]
pub fn store<S: Simd>(simd: S, floats: &mut [f32], at: usize, vector: Vector<S>) {
    vector.store_slice(&mut floats[at..][..lanes(simd)]);
}

/// # Safety
///
/// A vector's worth of floats must be readable there.
#[inline(always)]
pub unsafe fn load_unchecked<S: Simd>(simd: S, at: *const f32) -> Vector<S> {
    // SAFETY: the caller answers for it.
    Vector::<S>::from_slice(simd, unsafe { std::slice::from_raw_parts(at, lanes(simd)) })
}

/// # Safety
///
/// A vector's worth of floats must be writable there.
#[inline(always)]
pub unsafe fn store_unchecked<S: Simd>(simd: S, at: *mut f32, vector: Vector<S>) {
    // SAFETY: the caller answers for it.
    vector.store_slice(unsafe { std::slice::from_raw_parts_mut(at, lanes(simd)) });
}

/// Vectors in rows and columns, so many floats apart. Its bounds are checked once, not at each use.
pub struct Lattice<F, const ROWS: usize, const COLUMNS: usize> {
    floats: F,
    strides: [usize; 2],
}

impl<F: AsRef<[f32]>, const ROWS: usize, const COLUMNS: usize> Lattice<F, ROWS, COLUMNS> {
    #[inline(always)]
    pub fn new(floats: F, strides: [usize; 2]) -> Self {
        Self { floats, strides }
    }

    /// The check is the same for every place, so the compiler keeps only the first.
    #[inline(always)]
    fn offset<S: Simd>(&self, simd: S, row: usize, column: usize) -> usize {
        let last = (ROWS - 1) * self.strides[0] + (COLUMNS - 1) * self.strides[1];
        assert!(row < ROWS && column < COLUMNS && last + lanes(simd) <= self.floats.as_ref().len());
        row * self.strides[0] + column * self.strides[1]
    }
}

impl<const ROWS: usize, const COLUMNS: usize> Lattice<&[f32], ROWS, COLUMNS> {
    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S, row: usize, column: usize) -> Vector<S> {
        // SAFETY: `offset` has checked the bounds.
        unsafe { load_unchecked(simd, self.floats.as_ptr().add(self.offset(simd, row, column))) }
    }
}

impl<const ROWS: usize, const COLUMNS: usize> Lattice<&mut [f32], ROWS, COLUMNS> {
    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S, row: usize, column: usize) -> Vector<S> {
        Lattice::<&[f32], ROWS, COLUMNS>::new(self.floats, self.strides).get(simd, row, column)
    }

    #[inline(always)]
    pub fn set<S: Simd>(&mut self, simd: S, row: usize, column: usize, vector: Vector<S>) {
        let offset = self.offset(simd, row, column);
        // SAFETY: `offset` has checked the bounds.
        unsafe { store_unchecked(simd, self.floats.as_mut_ptr().add(offset), vector) }
    }
}

/// Runs a block once for each index below a constant of at most 16. Unlike a loop, which the
/// compiler may leave rolled, this keeps arrays of vectors in registers.
macro_rules! unrolled {
    ($index:ident < $count:expr, $body:block) => {
        unrolled!($index, $count, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($index:ident, $count:expr, $body:block, $($value:literal)*) => {$(
        if const { $value < $count } {
            let $index: usize = std::convert::identity($value);
            $body
        }
    )*};
}
pub(crate) use unrolled;

/// As many vectors as a vector has lanes. The rest are unused.
pub type Square<S> = [Vector<S>; 16];

#[inline(always)]
pub fn transposed<S: Simd>(mut square: Square<S>) -> Square<S> {
    let half = Vector::<S>::LEN / 2;
    unrolled!(_round < Vector::<S>::LEN.ilog2(), {
        let before = square;
        unrolled!(row < Vector::<S>::LEN / 2, {
            (square[2 * row], square[2 * row + 1]) = before[row].interleave(before[row + half]);
        });
    });
    square
}

/// Transposes a square of floats whose rows lie so far apart, before and after.
#[inline(always)]
pub fn transpose<S: Simd>(simd: S, from: &[f32], to: &mut [f32], [from_pitch, to_pitch]: [usize; 2]) {
    let mut square = [splat(simd, 0.0); 16];
    unrolled!(row < Vector::<S>::LEN, {
        square[row] = load(simd, from, row * from_pitch);
    });
    let square = transposed::<S>(square);
    unrolled!(row < Vector::<S>::LEN, {
        store(simd, to, row * to_pitch, square[row]);
    });
}
