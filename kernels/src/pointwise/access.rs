//! Where in an array each position of a domain lies. Views, layouts and pixel shuffles all come
//! down to an offset for each image, channel, row and column, and the sum of the four.

use std::ops::Range;

use super::{Area, Domain};
use crate::Array;

/// The offset of each position along one axis.
#[derive(Clone, PartialEq)]
pub enum Steps {
    Even(usize),
    Listed(Vec<u32>),
}

impl Steps {
    #[inline(always)]
    fn at(&self, position: usize) -> usize {
        match self {
            Self::Even(stride) => position * stride,
            Self::Listed(offsets) => offsets[position] as usize,
        }
    }

    fn furthest(&self, len: usize) -> usize {
        match self {
            Self::Even(_) => self.at(len - 1),
            Self::Listed(_) => (0..len).map(|position| self.at(position)).max().unwrap_or(0),
        }
    }
}

#[derive(Clone, PartialEq)]
pub struct Access {
    pub(super) array: Array,
    first: usize,
    axes: [Steps; 4],
    /// For each listed column, the run that it is in. Empty if runs are too short to be worth
    /// copying whole.
    runs: Vec<Run>,
}

/// Columns that lie side by side or, as past a padded edge, all in one place.
#[derive(Clone, Copy, PartialEq)]
struct Run {
    end: usize,
    repeats: bool,
}

/// Some floats of an area, and where they are in an array.
pub(super) struct Piece {
    pub in_array: usize,
    in_area: usize,
    pub len: usize,
    /// How far apart they lie in the array.
    stride: usize,
}

impl Piece {
    /// # Safety
    ///
    /// Both pointers must reach as far as the piece does.
    #[inline(always)]
    pub unsafe fn load(&self, array: *const f32, area: *mut f32) {
        // SAFETY: the caller answers for it.
        unsafe {
            let from = array.add(self.in_array);
            let to = std::slice::from_raw_parts_mut(area.add(self.in_area), self.len);
            let mut gather = |stride: usize| (0..to.len()).for_each(|x| to[x] = *from.add(x * stride));
            // With a constant stride, as between the colours of pixels, the loop becomes vector code.
            match self.stride {
                _ if self.len == 1 => gather(0),
                0 => gather(0),
                1 => gather(1),
                2 => gather(2),
                3 => gather(3),
                stride => gather(stride),
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Self::load`], and nobody else may use those floats of the array.
    #[inline(always)]
    pub unsafe fn store(&self, area: *const f32, array: *mut f32) {
        // SAFETY: the caller answers for it.
        unsafe {
            let [from, to] = [area.add(self.in_area).cast_mut(), array.add(self.in_array)];
            let len = self.len;
            let scatter = |stride: usize| (0..len).for_each(|x| *to.add(x * stride) = *from.add(x));
            match self.stride {
                1 if len > 1 => to.copy_from(from, len),
                3 => scatter(3),
                stride => scatter(stride),
            }
        }
    }
}

fn runs(offsets: &[u32], depth: usize) -> Vec<Run> {
    let mut runs = Vec::new();
    let mut longest = 0;
    while let rest @ [first, others @ ..] = &offsets[runs.len()..] {
        let repeats = depth == 1 && others.first() == Some(first);
        let step = if repeats { 0 } else { depth as u32 };
        let len = 1 + rest.windows(2).take_while(|pair| pair[0] + step == pair[1]).count();
        let end = runs.len() + len;
        runs.resize(end, Run { end, repeats });
        longest = longest.max(len);
    }
    if longest < 16 { Vec::new() } else { runs }
}

impl Access {
    /// Each position has `depth` floats in a row.
    pub fn new(array: Array, first: usize, axes: [Steps; 4], depth: usize) -> Self {
        let runs = if let Steps::Listed(offsets) = &axes[3] { runs(offsets, depth) } else { Vec::new() };
        Self { array, first, axes, runs }
    }

    /// Whether `len` floats from any position of the domain are all within the array.
    pub(super) fn holds(&self, domain: Domain, len: usize) -> bool {
        let furthest = self.axes.iter().zip(domain.shape).map(|(steps, len)| steps.furthest(len));
        self.first + furthest.sum::<usize>() + len <= self.array.len
    }

    /// Whether each plane has only one value.
    pub(super) fn is_flat(&self) -> bool {
        self.axes[2..] == [Steps::Even(0), Steps::Even(0)]
    }

    #[inline(always)]
    pub(super) fn plane(&self, area: &Area) -> usize {
        self.first + self.axes[0].at(area.image) + self.axes[1].at(area.channel)
    }

    /// Where an area starts, if it lies in one piece.
    #[inline(always)]
    pub(super) fn unbroken(&self, area: &Area, depth: usize) -> Option<usize> {
        let [.., rows, columns] = &self.axes;
        let is_one_run = match columns {
            Steps::Even(stride) => *stride == depth,
            Steps::Listed(_) => self
                .runs
                .get(area.columns.start)
                .is_some_and(|run| run.end >= area.columns.end && !run.repeats),
        };
        let follows = |row: usize| rows.at(row) == rows.at(row - 1) + area.columns.len() * depth;
        let is_unbroken = is_one_run && (area.rows.start + 1..area.rows.end).all(follows);
        is_unbroken.then(|| self.plane(area) + rows.at(area.rows.start) + columns.at(area.columns.start))
    }

    #[inline(always)]
    pub(super) fn pieces(&self, area: &Area, depth: usize, mut take: impl FnMut(Piece)) {
        let [.., rows, columns] = &self.axes;
        let Range { start: left, end: right } = area.columns;
        for (index, row) in area.rows.clone().enumerate() {
            let line = self.plane(area) + rows.at(row);
            let mut take = |offset: usize, x: usize, len: usize, stride: usize| {
                let in_area = (index * (right - left) + x - left) * depth;
                take(Piece { in_array: line + offset, in_area, len, stride });
            };
            match *columns {
                Steps::Even(stride) if depth == 1 => take(left * stride, left, right - left, stride),
                Steps::Even(stride) if stride == depth => {
                    take(left * stride, left, (right - left) * depth, 1)
                }
                Steps::Listed(ref offsets) if depth == 1 && self.runs.is_empty() => {
                    (left..)
                        .zip(&offsets[left..right])
                        .for_each(|(x, &offset)| take(offset as usize, x, 1, 1));
                }
                _ => {
                    let mut x = left;
                    while x < right {
                        let run = self.runs.get(x).copied().unwrap_or(Run { end: x + 1, repeats: false });
                        take(columns.at(x), x, (run.end.min(right) - x) * depth, usize::from(!run.repeats));
                        x = run.end;
                    }
                }
            }
        }
    }
}
