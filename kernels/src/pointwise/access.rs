//! Where in an array each position of a domain lies. Views, layouts and pixel shuffles all come
//! down to an offset for each image, channel, row and column, and the sum of the four.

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
    /// For each listed column, the end of the unbroken run that it is in. Empty if runs are too
    /// short to be worth copying whole.
    run_ends: Vec<u32>,
}

impl Access {
    /// Each position has `depth` floats in a row.
    pub fn new(array: Array, first: usize, axes: [Steps; 4], depth: usize) -> Self {
        let mut run_ends = Vec::new();
        if let Steps::Listed(offsets) = &axes[3] {
            let runs = || offsets.chunk_by(|&a, &b| a as usize + depth == b as usize);
            if runs().any(|run| run.len() >= 16) {
                runs().for_each(|run| run_ends.extend(vec![(run_ends.len() + run.len()) as u32; run.len()]));
            }
        }
        Self { array, first, axes, run_ends }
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
            Steps::Listed(_) => {
                self.run_ends.get(area.columns.start).is_some_and(|&end| end as usize >= area.columns.end)
            }
        };
        let follows = |row: usize| rows.at(row) == rows.at(row - 1) + area.columns.len() * depth;
        let is_unbroken = is_one_run && (area.rows.start + 1..area.rows.end).all(follows);
        is_unbroken.then(|| self.plane(area) + rows.at(area.rows.start) + columns.at(area.columns.start))
    }

    /// Calls `copy` with the offset in the array, the offset in the area and the length of each piece.
    #[inline(always)]
    pub(super) fn pieces(&self, area: &Area, depth: usize, mut copy: impl FnMut(usize, usize, usize)) {
        let [.., rows, columns] = &self.axes;
        let width = area.columns.len();
        for (index, row) in area.rows.clone().enumerate() {
            let line = self.plane(area) + rows.at(row);
            let done = index * width * depth;
            match columns {
                Steps::Even(stride) if *stride == depth => {
                    copy(line + area.columns.start * depth, done, width * depth);
                }
                Steps::Even(stride) if depth == 1 => {
                    (0..width).for_each(|x| copy(line + (area.columns.start + x) * stride, done + x, 1));
                }
                Steps::Listed(offsets) if depth == 1 && self.run_ends.is_empty() => {
                    let offsets = offsets[area.columns.clone()].iter().enumerate();
                    offsets.for_each(|(x, &offset)| copy(line + offset as usize, done + x, 1));
                }
                _ => {
                    let mut x = area.columns.start;
                    while x < area.columns.end {
                        let end =
                            self.run_ends.get(x).map_or(x + 1, |&end| area.columns.end.min(end as usize));
                        copy(
                            line + columns.at(x),
                            done + (x - area.columns.start) * depth,
                            (end - x) * depth,
                        );
                        x = end;
                    }
                }
            }
        }
    }
}
