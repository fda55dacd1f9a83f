//! The column passes.
//!
//! A plane of a whole spectrum lies as `[strip][row][bin]`. Its last strip is only as wide as the
//! bins that are left, since a mean over the plane must count nothing else.

use std::sync::Arc;

use rayon::prelude::*;

use super::butterflies::Complex;
use super::{Line, Strips};
use crate::memory::Shared;
use crate::scratch::with_scratch;
use crate::vector::*;
use crate::{Array, Cpu, Kernel, Loans};

/// One strip of one plane.
pub(super) struct Strip {
    pub image: usize,
    channel: usize,
    pub first_bin: usize,
    pub width: usize,
}

impl Strips {
    pub(super) fn strip(self, index: usize) -> Strip {
        let channels = self.shape[1];
        let first_bin = index / channels % self.count() * self.lanes;
        Strip {
            image: index / channels / self.count(),
            channel: index % channels,
            first_bin,
            width: self.lanes.min(self.bins() - first_bin),
        }
    }

    /// Where a strip starts in a whole spectrum with so many images and channels.
    fn start(self, strip: &Strip, [images, channels]: [usize; 2]) -> usize {
        let plane = strip.image % images * channels + strip.channel % channels;
        (plane * self.bins() + strip.first_bin) * self.shape[2]
    }

    /// For each lane of a strip, the first scale if its frequency is its own mirror image, or else the second.
    fn scales(self, strip: &Strip, [single, paired]: [f32; 2]) -> Vec<f32> {
        let scale = |bin: usize| if bin == 0 || 2 * bin == self.shape[3] { single } else { paired };
        (strip.first_bin..).take(self.lanes).map(scale).collect()
    }
}

/// Transforms the columns, multiplies them by a filter, and transforms them back.
pub struct FilterColumns {
    pub strips: Strips,
    pub line: Arc<Line>,
    pub spectrum: Array,
    /// The real and imaginary parts.
    pub filter: [Array; 2],
    /// The filter's images and channels.
    pub planes: [usize; 2],
    pub conjugate: bool,
}

impl Kernel for FilterColumns {
    fn run(&self, cpu: Cpu, arrays: &mut Loans<'_>) {
        let Strips { shape: [.., height, width], lanes } = self.strips;
        let filter = self.filter.map(|part| arrays.read(part));
        let scale = 0.5 / (height * width) as f32;
        let scales = [scale, if self.conjugate { -scale } else { scale }];
        let lines = arrays.write(self.spectrum).par_chunks_mut(self.strips.strip_len());
        lines.enumerate().for_each(|(index, line)| {
            let strip = self.strips.strip(index);
            let start = self.strips.start(&strip, self.planes);
            let [re, im] = filter.map(|part| &part[start..][..height * strip.width]);
            with_scratch([height * lanes; 2], |[wide_re, wide_im]| {
                let [re, im] =
                    [widened(re, wide_re, strip.width, lanes), widened(im, wide_im, strip.width, lanes)];
                self.line.filter(cpu, &mut line[..height * 2 * lanes], |part, offset| {
                    let filter = [&re[offset / 2..], &im[offset / 2..]];
                    vectorized!(cpu, simd => multiply(simd, part, filter, scales));
                });
            });
        });
    }
}

/// A strip with a whole vector in each row.
pub(super) fn widened<'a>(strip: &'a [f32], spare: &'a mut [f32], width: usize, lanes: usize) -> &'a [f32] {
    if width == lanes {
        return strip;
    }
    spare.fill(0.0);
    for bin in 0..width {
        let values = strip[bin..].iter().step_by(width);
        spare[bin..].iter_mut().step_by(lanes).zip(values).for_each(|(wide, &value)| *wide = value);
    }
    spare
}

#[inline(always)]
pub(super) fn multiply<S: Simd>(simd: S, line: &mut [f32], [re, im]: [&[f32]; 2], scales: [f32; 2]) {
    let lanes = lanes(simd);
    let filter = re.chunks_exact(lanes).zip(im.chunks_exact(lanes));
    for (value, (re, im)) in line.chunks_exact_mut(2 * lanes).zip(filter) {
        let gain = Complex::<S> { re: load(simd, re, 0) * scales[0], im: load(simd, im, 0) * scales[1] };
        let product = gain.times(Complex { re: load(simd, value, 0), im: load(simd, value, lanes) });
        store(simd, value, 0, product.re);
        store(simd, value, lanes, product.im);
    }
}

/// Finishes a transform, and stores its real and imaginary parts.
pub struct ForwardColumns {
    pub strips: Strips,
    pub line: Arc<Line>,
    pub spectrum: Array,
    pub parts: [Array; 2],
    /// For a frequency that is its own mirror image, and for any other.
    pub scales: [f32; 2],
}

impl Kernel for ForwardColumns {
    fn run(&self, cpu: Cpu, arrays: &mut Loans<'_>) {
        let Strips { shape: [images, channels, height, _], lanes } = self.strips;
        let parts = self.parts.map(|part| Shared::new(arrays.write(part)));
        let lines = arrays.write(self.spectrum).par_chunks_mut(self.strips.strip_len());
        lines.enumerate().for_each(|(index, line)| {
            let strip = self.strips.strip(index);
            let start = self.strips.start(&strip, [images, channels]);
            let scales = self.strips.scales(&strip, self.scales);
            self.line.forward(cpu, &mut line[..height * 2 * lanes]);
            for (part, floats) in parts.iter().enumerate() {
                // SAFETY: each strip has its own stretch of its plane.
                let stretch = unsafe { floats.part(start, height * strip.width) };
                vectorized!(cpu, simd => narrowed(simd, &line[part * lanes..], &scales, stretch, strip.width));
            }
        });
    }
}

/// Stores every other vector of a line, scaled, in rows of this width.
#[inline(always)]
pub(super) fn narrowed<S: Simd>(simd: S, line: &[f32], scales: &[f32], rows: &mut [f32], width: usize) {
    for (row, values) in rows.chunks_exact_mut(width).zip(line.chunks(2 * lanes(simd))) {
        let scaled = load(simd, values, 0) * load(simd, scales, 0);
        match width == lanes(simd) {
            true => store(simd, row, 0, scaled),
            false => row.iter_mut().zip(scaled.as_slice()).for_each(|(to, &value)| *to = value),
        }
    }
}

/// The adjoint of [`ForwardColumns`].
pub struct InverseColumns {
    pub strips: Strips,
    pub line: Arc<Line>,
    pub spectrum: Array,
    pub parts: [Array; 2],
    pub scales: [f32; 2],
}

impl Kernel for InverseColumns {
    fn run(&self, cpu: Cpu, arrays: &mut Loans<'_>) {
        let Strips { shape: [images, channels, height, _], lanes } = self.strips;
        let parts = self.parts.map(|part| arrays.read(part));
        let lines = arrays.write(self.spectrum).par_chunks_mut(self.strips.strip_len());
        lines.enumerate().for_each(|(index, line)| {
            let strip = self.strips.strip(index);
            let start = self.strips.start(&strip, [images, channels]);
            let scales = self.strips.scales(&strip, self.scales);
            // The row pass takes whole bands, past the last row too.
            let (line, beyond) = line.split_at_mut(height * 2 * lanes);
            beyond.fill(0.0);
            with_scratch([height * lanes], |[spare]| {
                for (part, floats) in parts.iter().enumerate() {
                    let rows = widened(&floats[start..][..height * strip.width], spare, strip.width, lanes);
                    vectorized!(cpu, simd => interleaved(simd, rows, &scales, &mut line[part * lanes..]));
                }
            });
            self.line.inverse(cpu, line);
        });
    }
}

/// Stores rows of one vector, scaled, as every other vector of a line.
#[inline(always)]
fn interleaved<S: Simd>(simd: S, rows: &[f32], scales: &[f32], line: &mut [f32]) {
    for (row, values) in rows.chunks_exact(lanes(simd)).zip(line.chunks_mut(2 * lanes(simd))) {
        store(simd, values, 0, load(simd, row, 0) * load(simd, scales, 0));
    }
}
