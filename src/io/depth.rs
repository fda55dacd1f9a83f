//! Types of sample.

use half::f16;

use crate::error::ensure;
use crate::{Encoding, Result};

/// A file's type of sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "they are Rust's number types")]
pub enum Depth {
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F16,
    F32,
    F64,
}

impl Depth {
    pub(super) const ALL: [Self; 11] = [
        Self::U8,
        Self::U16,
        Self::U32,
        Self::U64,
        Self::I8,
        Self::I16,
        Self::I32,
        Self::I64,
        Self::F16,
        Self::F32,
        Self::F64,
    ];

    pub(super) fn bytes(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    pub(super) fn is_unsigned(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    /// The least and greatest finite value.
    pub(super) fn limits(self) -> [f64; 2] {
        let count = 256f64.powi(self.bytes() as i32);
        match self {
            Self::F16 => [f16::MIN.into(), f16::MAX.into()],
            Self::F32 | Self::F64 => [f64::MIN, f64::MAX],
            _ if self.is_unsigned() => [0.0, count - 1.0],
            _ => [-count / 2.0, count / 2.0 - 1.0],
        }
    }

    /// The value of opaque alpha.
    pub(super) fn opaque(self) -> f32 {
        if self.is_float() { 1.0 } else { self.limits()[1] as f32 }
    }

    /// What the type alone says of its values.
    pub(super) fn encoding(self) -> Encoding {
        let full_scale = matches!(self, Self::U8 | Self::U16).then(|| self.opaque());
        Encoding { full_scale, rounded: !self.is_float(), ..Encoding::default() }
    }

    /// Reads values of this type, whose bytes are in the machine's order unless they are swapped.
    pub(super) fn load(self, bytes: &[u8], is_swapped: bool, narrower: &mut Narrower) -> Vec<f32> {
        macro_rules! load {
            ($type:ty, $widen:expr) => {
                Vec::from_iter(bytes.as_chunks().0.iter().copied().map(
                    |mut bytes: [u8; size_of::<$type>()]| {
                        if is_swapped {
                            bytes.reverse();
                        }
                        narrower.narrow($widen(<$type>::from_ne_bytes(bytes)))
                    },
                ))
            };
        }
        match self {
            Self::U8 => load!(u8, f64::from),
            Self::U16 => load!(u16, f64::from),
            Self::U32 => load!(u32, f64::from),
            Self::U64 => load!(u64, |v| v as f64),
            Self::I8 => load!(i8, f64::from),
            Self::I16 => load!(i16, f64::from),
            Self::I32 => load!(i32, f64::from),
            Self::I64 => load!(i64, |v| v as f64),
            Self::F16 => load!(f16, f64::from),
            Self::F32 => load!(f32, f64::from),
            Self::F64 => load!(f64, f64::from),
        }
    }

    /// Writes values as this type, in the machine's byte order.
    pub(super) fn store(self, bytes: &mut [u8], values: &[f64]) {
        fn cast<T: bytemuck::Pod>(bytes: &mut [u8], values: &[f64], convert: impl Fn(f64) -> T) {
            for (bytes, &value) in bytes.chunks_exact_mut(size_of::<T>()).zip(values) {
                bytes.copy_from_slice(bytemuck::bytes_of(&convert(value)));
            }
        }
        match self {
            Self::U8 => cast(bytes, values, |v| v as u8),
            Self::U16 => cast(bytes, values, |v| v as u16),
            Self::U32 => cast(bytes, values, |v| v as u32),
            Self::U64 => cast(bytes, values, |v| v as u64),
            Self::I8 => cast(bytes, values, |v| v as i8),
            Self::I16 => cast(bytes, values, |v| v as i16),
            Self::I32 => cast(bytes, values, |v| v as i32),
            Self::I64 => cast(bytes, values, |v| v as i64),
            Self::F16 => cast(bytes, values, f16::from_f64),
            Self::F32 => cast(bytes, values, |v| v as f32),
            Self::F64 => cast(bytes, values, |v| v),
        }
    }
}

/// Turns a file's values into f32, and notices if they do not survive that.
#[derive(Default)]
pub struct Narrower {
    /// The value that stands for a missing sample. Its text is often rounded, so f32s are compared.
    blank: Option<f32>,
    greatest: f64,
}

impl Narrower {
    pub fn with_blank(blank: Option<f64>) -> Self {
        Self { blank: blank.map(|blank| blank as f32), greatest: 0.0 }
    }

    pub fn narrow(&mut self, value: f64) -> f32 {
        if self.blank == Some(value as f32) {
            return f32::NAN;
        }
        if value.abs() > self.greatest && value.is_finite() {
            self.greatest = value.abs();
        }
        value as f32
    }

    pub fn finish(self) -> Result<()> {
        let greatest = self.greatest;
        ensure!(
            greatest == 0.0 || (greatest as f32).is_normal(),
            "its values reach {greatest:.1e}, but samples are held as 32-bit floats, from 1e-38 to 3e38; scale them to that"
        );
        Ok(())
    }
}
