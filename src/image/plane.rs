//! A grey picture in host memory.

use rayon::prelude::*;

use super::statistics::{NORMAL_MEDIAN, diagonal_haar, quantile};
use super::{Image, shared_rows};

/// A row and a column.
pub type At = [i32; 2];

#[derive(Clone)]
pub struct Plane {
    pub height: i32,
    pub width: i32,
    pub values: Vec<f32>,
}

const NEIGHBOURS: [At; 8] = [[-1, -1], [-1, 0], [-1, 1], [0, -1], [0, 1], [1, -1], [1, 0], [1, 1]];

/// Every position of a rectangle, row by row.
pub fn grid([height, width]: At) -> impl Iterator<Item = At> + Clone {
    (0..height).flat_map(move |y| (0..width).map(move |x| [y, x]))
}

/// Every offset of a square round the origin.
pub fn square(reach: i32) -> impl Iterator<Item = At> + Clone {
    grid([2 * reach + 1; 2]).map(move |at| at.map(|v| v - reach))
}

pub fn plus(a: At, b: At) -> At {
    [a[0] + b[0], a[1] + b[1]]
}

impl Plane {
    pub fn from_fn(size: At, value: impl Fn(At) -> f32 + Sync) -> Self {
        Self::from_rows(size, |y, row| (0..).zip(row).for_each(|(x, to)| *to = value([y as i32, x])))
    }

    pub fn of_channel(image: &Image, channel: u32) -> Self {
        let size = image.size();
        Self {
            height: size.height as i32,
            width: size.width as i32,
            values: image.channel(channel).into_samples(),
        }
    }

    /// `fill` is given each row's number, and its zeros.
    fn from_rows([height, width]: At, fill: impl Fn(usize, &mut [f32]) + Sync) -> Self {
        let mut values = vec![0.0; height as usize * width as usize];
        shared_rows(&mut values, width as usize).for_each(|(y, row)| fill(y, row));
        Self { height, width, values }
    }

    pub fn size(&self) -> At {
        [self.height, self.width]
    }

    pub fn contains(&self, [y, x]: At) -> bool {
        (0..self.height).contains(&y) && (0..self.width).contains(&x)
    }

    /// Zero outside.
    pub fn at(&self, at: At) -> f32 {
        if self.contains(at) { self.values[self.index(at)] } else { 0.0 }
    }

    pub fn index(&self, [y, x]: At) -> usize {
        y as usize * self.width as usize + x as usize
    }

    pub fn cells(&self) -> impl Iterator<Item = (At, f32)> + Clone {
        grid(self.size()).zip(self.values.iter().copied())
    }

    pub fn map(&self, function: impl Fn(f32) -> f32) -> Self {
        Self { values: self.values.iter().copied().map(function).collect(), ..*self }
    }

    pub fn zip(&self, other: &Self, function: impl Fn(f32, f32) -> f32) -> Self {
        Self {
            values: self.values.iter().zip(&other.values).map(|(&a, &b)| function(a, b)).collect(),
            ..*self
        }
    }

    pub fn sum(&self) -> f32 {
        self.values.iter().sum()
    }

    pub fn peak(&self) -> f32 {
        self.values.iter().copied().fold(f32::MIN, f32::max)
    }

    pub fn crop(&self, corner: At, size: At) -> Self {
        Self::from_fn(size, |at| self.at(plus(corner, at)))
    }

    /// Reversed along the axes that are marked.
    pub fn mirrored(&self, axes: [bool; 2]) -> Self {
        let source =
            |at: At| [0, 1].map(|axis| if axes[axis] { self.size()[axis] - 1 - at[axis] } else { at[axis] });
        Self::from_fn(self.size(), |at| self.at(source(at)))
    }

    /// The mean of each 2x2 block.
    pub fn halved(&self) -> Self {
        let width = self.width as usize;
        Self::from_rows(self.size().map(|len| len / 2), |y, row| {
            let [above, below] =
                [2 * y, 2 * y + 1].map(|y| self.values[y * width..][..width].as_chunks::<2>().0.iter());
            for (mean, (above, below)) in row.iter_mut().zip(above.zip(below)) {
                *mean = (above[0] + above[1] + below[0] + below[1]) / 4.0;
            }
        })
    }

    /// A plane whose pixel `i` is at `first + step * i` of this one, through a triangle filter.
    pub fn resampled(&self, size: At, first: [f32; 2], step: f32) -> Self {
        let reach = step.max(1.0);
        let [rows, columns] = [0, 1].map(|axis| {
            Vec::from_iter((0..size[axis]).map(|index| {
                let centre = first[axis] + step * index as f32;
                let near = ((centre - reach).ceil() as i32).max(0)
                    ..((centre + reach) as i32 + 1).min(self.size()[axis]);
                let taps = near.map(|at| (at, 1.0 - (at as f32 - centre).abs() / reach));
                let total = taps.clone().map(|(_, weight)| weight).sum::<f32>().max(1e-6);
                Vec::from_iter(taps.map(|(at, weight)| (at, weight / total)))
            }))
        });
        Self::from_fn(size, |[y, x]| {
            let along = |row| {
                columns[x as usize].iter().map(|&(at, weight)| weight * self.at([row, at])).sum::<f32>()
            };
            rows[y as usize].iter().map(|&(row, weight)| weight * along(row)).sum()
        })
    }

    pub fn blurred(&self, sigma: f32) -> Self {
        let reach = (3.0 * sigma).ceil() as i32;
        let bell = Vec::from_iter((-reach..=reach).map(|at| (-0.5 * (at as f32 / sigma).powi(2)).exp()));
        let total: f32 = bell.iter().sum();
        self.separable(0.0, bell.iter().map(|weight| weight / total), |sum, value, weight| {
            sum + weight * value
        })
    }

    /// Without the single pixels that top their neighbours by far more than those differ.
    pub fn despeckled(&self) -> Self {
        Self::from_fn(self.size(), |at| {
            let around = NEIGHBOURS.iter().map(|&step| plus(at, step)).filter(|&other| self.contains(other));
            let around = around.map(|other| self.at(other));
            let most = around.clone().fold(f32::MIN, f32::max);
            let least = around.fold(f32::MAX, f32::min);
            if self.at(at) - most > 2.0 * (most - least) { (least + most) / 2.0 } else { self.at(at) }
        })
    }

    /// The greatest value within this many pixels.
    pub fn dilated(&self, reach: i32) -> Self {
        self.separable(
            f32::MIN,
            (-reach..=reach).map(|_| 1.0),
            |most, value, _| if value > most { value } else { most },
        )
    }

    pub fn eroded(&self, reach: i32) -> Self {
        self.map(|value| -value).dilated(reach).map(|value| -value)
    }

    /// Folds a window down the columns and then along the rows. Edge pixels go on outwards.
    fn separable(
        &self,
        start: f32,
        taps: impl Iterator<Item = f32>,
        fold: impl Fn(f32, f32, f32) -> f32 + Sync,
    ) -> Self {
        let (taps, width) = (Vec::from_iter(taps), self.width as usize);
        let reach = taps.len() / 2;
        let add = |to: &mut [f32], from: &[f32], tap| {
            to.iter_mut().zip(from).for_each(|(to, &v)| *to = fold(*to, v, tap))
        };
        Self::from_rows(self.size(), |y, row| {
            row.fill(start);
            let mut line = vec![start; width + 2 * reach];
            for (offset, &tap) in taps.iter().enumerate() {
                let source = (y + offset).saturating_sub(reach).min(self.height as usize - 1);
                add(&mut line[reach..][..width], &self.values[source * width..], tap);
            }
            let (first, last) = (line[reach], line[reach + width - 1]);
            line[..reach].fill(first);
            line[reach + width..].fill(last);
            taps.iter().enumerate().for_each(|(offset, &tap)| add(row, &line[offset..], tap));
        })
    }

    /// The positions above `least` that no neighbour tops, from the highest down.
    pub fn summits(&self, least: f32) -> Vec<At> {
        let of_row = |(y, row): (usize, &[f32])| {
            // Most pixels already lose to a neighbour in their row, which is quick to see.
            let tops_row = |x: usize| {
                row[x] > least && row[x] >= row[x.saturating_sub(1)].max(row[(x + 1).min(row.len() - 1)])
            };
            let places = (0..row.len()).filter(|&x| tops_row(x)).map(|x| (row[x], [y as i32, x as i32]));
            Vec::from_iter(
                places.filter(|&(value, at)| square(1).all(|step| self.at(plus(at, step)) <= value)),
            )
        };
        let mut summits: Vec<_> =
            self.values.par_chunks(self.width.max(1) as usize).enumerate().flat_map_iter(of_row).collect();
        summits.par_sort_by(|a, b| b.0.total_cmp(&a.0));
        summits.into_iter().map(|(_, at)| at).collect()
    }

    /// The pixels above `least` that are joined to `seed`, or `None` if they reach too far from it.
    pub fn region(&self, seed: At, least: f32, reach: i32) -> Option<Vec<At>> {
        let side = 2 * reach as usize + 1;
        let (mut region, mut is_known, mut next) = (vec![seed], vec![false; side * side], 0);
        is_known[side * side / 2] = true;
        while let Some(&from) = region.get(next) {
            for at in NEIGHBOURS.map(|step| plus(from, step)).into_iter().filter(|&at| self.at(at) > least) {
                let [y, x] = [0, 1].map(|axis| (at[axis] - seed[axis] + reach) as usize);
                if y >= side || x >= side {
                    return None;
                }
                if !std::mem::replace(&mut is_known[y * side + x], true) {
                    region.push(at);
                }
            }
            next += 1;
        }
        Some(region)
    }

    /// The deviation of white noise, from the diagonal Haar coefficients of some 2x2 blocks.
    pub fn noise(&self) -> f32 {
        let stride = 2 * (self.values.len().isqrt() as i32 / 256 + 1);
        let blocks = grid(self.size().map(|len| len / stride)).map(|at| at.map(|v| v * stride));
        let corners = |at: At| [[0, 0], [0, 1], [1, 0], [1, 1]].map(|step| self.at(plus(at, step)));
        let coefficients = blocks.map(|at| diagonal_haar(corners(at)).abs());
        quantile(coefficients.filter(|value| value.is_finite()), 0.5) / NORMAL_MEDIAN
    }
}
