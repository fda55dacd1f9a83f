//! Types of sample.

use half::f16;

use crate::Encoding;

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
