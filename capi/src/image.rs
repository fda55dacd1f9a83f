//! How a host describes its pixels.

use std::ffi::c_void;

/// The type of a sample, in the machine's byte order. It need not be aligned.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UnsmearSample {
    /// White is 255.
    U8 = 1,
    /// White is 65535.
    U16 = 2,
    /// A photo's white is 1, and measurements may have any range. NaN is no data, and stays as it is.
    F32 = 3,
}

/// Whether the last channel is alpha. It is never changed, and transparent pixels leave no fringe.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UnsmearAlpha {
    None = 0,
    Straight = 1,
    Premultiplied = 2,
}

/// The order of the channels before any alpha.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UnsmearOrder {
    Rgb = 0,
    Bgr = 1,
}

/// Where the values came from, which the automatic settings start from.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UnsmearOrigin {
    /// Eight bits are a photo's, and other samples are measurements.
    Auto = 0,
    /// A camera's processed picture, with its tone curve.
    Photo = 1,
    /// The same after lossy compression.
    Jpeg = 2,
    /// Values in proportion to the light, from an instrument, a raw file or a renderer.
    Measured = 3,
}

/// Pixels that the caller owns. Every field after `sample` may be left at 0.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct UnsmearImage {
    /// The first sample of the top left pixel. Only an output is written to.
    pub data: *mut c_void,
    pub width: u32,
    pub height: u32,
    /// This counts any alpha. Three others are colours, and any other number are restored one by one.
    pub channels: u32,
    /// An UnsmearSample.
    pub sample: u32,
    /// An UnsmearAlpha.
    pub alpha: u32,
    /// An UnsmearOrder.
    pub order: u32,
    /// An UnsmearOrigin.
    pub origin: u32,
    /// The bytes from a row to the one below it, which may be negative. With 0, rows have no gaps.
    pub row_stride: isize,
    /// The bytes from a pixel to the one on its right. With 0, it is the size of all a pixel's samples.
    pub pixel_stride: isize,
    /// The bytes from a channel to the next. With 0, it is the size of one sample.
    pub channel_stride: isize,
}
