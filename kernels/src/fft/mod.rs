//! Circular convolution by FFT: a row pass, a column pass and another row pass.
//!
//! Each lane of a vector belongs to another line, so a butterfly never shuffles. Between the passes
//! each row's half spectrum lies in strips one vector wide, as `[image][strip][channel][row]`, with
//! a vector of real parts and one of imaginary parts for each row. Every pass works on that in place.

mod butterflies;
mod columns;
mod line;
mod rows;
mod slices;

pub use columns::{FilterColumns, ForwardColumns, InverseColumns};
pub use line::Line;
pub use rows::Rows;
pub use slices::{FilterSlices, ForwardSlices, Slices};

/// The sizes of what lies between the passes.
#[derive(Clone, Copy)]
pub struct Strips {
    /// The canvas's images, channels, rows and columns.
    pub shape: [usize; 4],
    pub lanes: usize,
}

impl Strips {
    /// The frequencies of a row that are not the mirrors of others.
    fn bins(self) -> usize {
        self.shape[3] / 2 + 1
    }

    fn count(self) -> usize {
        self.bins().div_ceil(self.lanes)
    }

    /// The rows that a row pass takes at once: two real ones make each complex line.
    fn band(self) -> usize {
        2 * self.lanes
    }

    /// The floats in one strip of one plane.
    fn strip_len(self) -> usize {
        self.shape[2].next_multiple_of(self.band()) * 2 * self.lanes
    }

    pub fn floats(self) -> usize {
        self.shape[0] * self.count() * self.shape[1] * self.strip_len()
    }
}
