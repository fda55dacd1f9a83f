//! Convolution layers and their weights' gradients.
//!
//! Features lie as `[image][row][column][channel]`, the channels padded to whole vectors. What the
//! padding holds is arbitrary, and never reaches a real channel. Each layer unfolds its input into
//! matrices, by Winograd's transform or into plain patches, and multiplies those by its filters.

mod filters;
mod gradient;
mod patches;
mod pool;
mod tiles;
mod transforms;

pub use filters::{ArrangeFilters, TransformFilters};
pub use gradient::{FilterGradient, Unfolding};
pub use patches::{PatchLayer, Patches};
pub use pool::Pool;
pub use tiles::{POINTS, TileLayer, Tiles};

use std::ops::Range;

use crate::memory::LINE;
use crate::prefetch::Wanted;
use crate::{Array, Loans};

#[derive(Clone, Copy)]
pub struct Features {
    pub array: Array,
    /// Images, channels, rows and columns.
    pub shape: [usize; 4],
    /// The floats of a pixel.
    pub depth: usize,
}

impl Features {
    fn channels(self) -> usize {
        self.shape[1]
    }

    fn read<'m>(self, arrays: &mut Loans<'m>) -> Source<'m> {
        Source { features: self, floats: arrays.read(self.array) }
    }
}

#[derive(Clone, Copy)]
struct Source<'m> {
    features: Features,
    floats: &'m [f32],
}

impl<'m> Source<'m> {
    /// The floats from a pixel on, unless it is outside. A negative place wraps round, and so is.
    #[inline(always)]
    fn from(self, image: usize, y: usize, x: usize) -> Option<&'m [f32]> {
        let Features { shape: [.., height, width], depth, .. } = self.features;
        (y < height && x < width).then(|| &self.floats[((image * height + y) * width + x) * depth..])
    }

    fn want(self, image: usize, y: usize, columns: Range<usize>, wanted: &mut Wanted) {
        if let Some(floats) = self.from(image, y, columns.start) {
            wanted.add(floats.as_ptr(), columns.len() * self.features.depth);
        }
    }
}

/// Rounds a matrix's floats up to an odd number of cache lines, so that the same place in each of
/// many matrices falls into another cache set.
fn odd_lines(len: usize) -> usize {
    (len.div_ceil(LINE) | 1) * LINE
}

/// Splits some items wherever a row of this width ends.
fn runs(mut items: Range<usize>, width: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let run = items.start..items.end.min((items.start / width + 1) * width);
        items.start = run.end;
        Some(run).filter(|run| !run.is_empty())
    })
}

/// Splits `count` items into blocks of at most about `most`, as many for each thread, and returns
/// the size of one.
fn block_len(count: usize, most: usize) -> usize {
    let blocks = count.div_ceil(most).next_multiple_of(rayon::current_num_threads());
    count.div_ceil(blocks).max(most / 4)
}
