//! Making a PSF of what people have: a star cut from a frame, a bead, a simulator's output.

use super::Psf;
use crate::error::ensure;
use crate::image::statistics::quantile;
use crate::{Image, Result};

/// Channels whose taps differ by less than this in all are one PSF.
const SAME: f32 = 0.02;

/// One channel, in f64 and with signed positions.
#[derive(Clone)]
struct Plane {
    width: i64,
    height: i64,
    taps: Vec<f64>,
}

impl Psf {
    /// Builds a PSF from a picture of a point source, and returns a note on each repair.
    ///
    /// A flat background is subtracted, an off-centre spot is centred so that the picture does
    /// not shift, and empty margins are cut. Channels that differ stay one PSF each, unless the
    /// picture is a processed one, whose colours cannot be trusted that far.
    ///
    /// # Errors
    ///
    /// As for [`Self::from_taps`], with the limit on size applied after the margins are cut.
    pub fn from_measured(image: &Image) -> Result<(Self, Vec<String>)> {
        let (size, mut notes) = (image.size(), Vec::new());
        let (width, height, channels) =
            (i64::from(size.width), i64::from(size.height), size.channels as usize);
        ensure!(
            image.samples().iter().all(|tap| tap.is_finite()),
            "the PSF has NaN or infinite taps; set them to its background"
        );
        let plane = |channel: usize| Plane {
            width,
            height,
            taps: image.samples()[channel..].iter().step_by(channels).map(|&v| v.into()).collect(),
        };
        let mut planes = Vec::from_iter((0..channels).map(plane));
        if image.encoding.processed {
            planes = vec![Plane::sum(&planes)];
        }

        ensure!(
            !Plane::sum(&planes).is_dark_on_light(),
            "it is a dark spot on a light ground, but a PSF is the picture of a point of light; invert it"
        );
        let backgrounds = Vec::from_iter(planes.iter_mut().filter_map(Plane::remove_background));
        if let Some(level) = backgrounds.first() {
            let level = level / (channels / planes.len()) as f64;
            notes.push(format!("a background of {} was subtracted from the PSF", level as f32));
        }
        if Plane::sum(&planes).wraps_round_corners() {
            planes = Vec::from_iter(planes.iter().map(Plane::corners_to_middle));
            notes.push(
                "the PSF was centred on its corner, as for an FFT, and has been moved to the middle".into(),
            );
        }
        let whole = Plane::sum(&planes);
        let mut origin = [height / 2, width / 2];
        if let Some(centre) = whole.centre() {
            let [down, right] = [0, 1].map(|axis| centre[axis] - origin[axis] as f64);
            let offset = format!(
                "the PSF's centre is {right:.1} px across and {down:.1} px along the rows from its middle"
            );
            // A shake may lie to one side of where the exposure began; a spot may not.
            if down.abs().max(right.abs()) >= 0.9
                && (whole.is_symmetric_about(centre) || !whole.surrounds(origin))
            {
                origin = centre.map(|at| at.round() as i64);
                notes.push(format!("{offset}; it has been centred, so that the picture does not shift"));
            } else if down.hypot(right) >= 3.0 {
                notes.push(format!("{offset}; restoring moves the picture back by as much"));
            }
        }

        let [rows, columns] = whole.reach(origin);
        let cut = |plane: &Plane| {
            let taps = (-rows..=rows).flat_map(|y| {
                (-columns..=columns).map(move |x| plane.at(origin[0] + y, origin[1] + x) as f32)
            });
            Self::from_taps(2 * columns as u32 + 1, 2 * rows as u32 + 1, &Vec::from_iter(taps))
        };
        let (merged, each) = (cut(&whole)?, planes.iter().map(cut).collect::<Result<Vec<_>>>()?);
        let differs =
            |psf: &Self| psf.taps().iter().zip(merged.taps()).map(|(a, b)| (a - b).abs()).sum::<f32>() > SAME;
        let psf = if each.iter().any(differs) { Self::per_channel(&each)? } else { merged };
        notes.extend(
            (psf.channels() > 1)
                .then(|| format!("the PSF's {channels} channels differ, so each is used for its own")),
        );
        Ok((Self { rough: image.encoding.processed, ..psf }, notes))
    }
}

impl Plane {
    fn sum(planes: &[Self]) -> Self {
        let taps =
            (0..planes[0].taps.len()).map(|i| planes.iter().map(|plane| plane.taps[i]).sum()).collect();
        Self { taps, ..planes[0] }
    }

    fn at(&self, y: i64, x: i64) -> f64 {
        let inside = (0..self.height).contains(&y) && (0..self.width).contains(&x);
        if inside { self.taps[(y * self.width + x) as usize] } else { 0.0 }
    }

    fn cells(&self) -> impl Iterator<Item = (i64, i64, f64)> + '_ {
        (0..).zip(&self.taps).map(|(i, &tap)| (i / self.width, i % self.width, tap))
    }

    fn peak(&self) -> f64 {
        self.taps.iter().copied().fold(f64::MIN, f64::max)
    }

    /// Whether the whole edge is nearer to the brightest tap than to the darkest.
    fn is_dark_on_light(&self) -> bool {
        let middle = (self.peak() + self.taps.iter().copied().fold(f64::MAX, f64::min)) / 2.0;
        self.width.min(self.height) >= 3 && self.edge().all(|(_, _, tap)| tap > middle)
    }

    fn edge(&self) -> impl Iterator<Item = (i64, i64, f64)> + '_ {
        self.cells().filter(|&(y, x, _)| y == 0 || x == 0 || y == self.height - 1 || x == self.width - 1)
    }

    /// A background is as high in the corners as along the sides, whereas a PSF's wings fall off.
    /// Subtracts one, with its noise, and returns its level.
    fn remove_background(&mut self) -> Option<f64> {
        let median = |values: Vec<f64>| (values.len() > 1).then(|| quantile(values, 0.5));
        let (last_y, last_x) = (self.height - 1, self.width - 1);
        let edge = Vec::from_iter(self.edge());
        let in_corner = |y: i64, x: i64| 4 * y.min(last_y - y) < last_y && 4 * x.min(last_x - x) < last_x;
        let part = |corner: bool| {
            median(edge.iter().filter(|&&(y, x, _)| in_corner(y, x) == corner).map(|cell| cell.2).collect())
        };
        let (level, corners, sides) =
            (median(edge.iter().map(|cell| cell.2).collect())?, part(true)?, part(false)?);
        let noise = 1.4826 * median(edge.iter().map(|cell| (cell.2 - level).abs()).collect())?;
        let height = self.peak() - level;
        let is_flat = (corners - sides).abs() < 0.1 * level.abs();
        // Estimated PSFs have a faint floor of their own. A camera's pedestal holds far more light.
        let matters = level.abs() * self.taps.len() as f64 > 0.05 * self.taps.iter().sum::<f64>().abs();
        (self.width.min(self.height) >= 7 && is_flat && matters && noise < 0.05 * height).then(|| {
            self.keep_above(level, 3.0 * noise + 1e-6 * level.abs());
            level
        })
    }

    /// Subtracts a level, and clears what is left unless its neighbourhood stands above `noise`.
    /// Clearing faint taps one by one would cut off the wings.
    fn keep_above(&mut self, level: f64, noise: f64) {
        self.taps.iter_mut().for_each(|tap| *tap -= level);
        let around = |y, x| (0..9).map(|i| self.at(y + i / 3 - 1, x + i % 3 - 1)).sum::<f64>() / 3.0;
        self.taps = self
            .cells()
            .map(|(y, x, tap)| if around(y, x) > 1.3 * noise { tap.max(0.0) } else { 0.0 })
            .collect();
    }

    fn wraps_round_corners(&self) -> bool {
        let (peak, middle) = (self.peak(), self.at(self.height / 2, self.width / 2));
        let continues = self.at(self.height - 1, 0) > 0.0 && self.at(0, self.width - 1) > 0.0;
        self.width.min(self.height) >= 5 && self.at(0, 0) == peak && continues && middle < 0.01 * peak
    }

    fn corners_to_middle(&self) -> Self {
        let from = |at: i64, len: i64| (at - len / 2).rem_euclid(len);
        Self {
            taps: self.cells().map(|(y, x, _)| self.at(from(y, self.height), from(x, self.width))).collect(),
            ..*self
        }
    }

    /// The taps that are clearly light.
    fn bright(&self) -> impl Iterator<Item = (i64, i64, f64)> + '_ {
        let least = 0.02 * self.peak();
        self.cells().filter(move |&(_, _, tap)| tap > least && tap > 0.0)
    }

    fn centre(&self) -> Option<[f64; 2]> {
        let [y, x, sum] = self
            .bright()
            .fold([0.0; 3], |[a, b, sum], (y, x, tap)| [a + y as f64 * tap, b + x as f64 * tap, sum + tap]);
        (sum > 0.0).then(|| [y / sum, x / sum])
    }

    fn is_symmetric_about(&self, centre: [f64; 2]) -> bool {
        let [twice_y, twice_x] = centre.map(|at| (2.0 * at).round() as i64);
        let overlap: f64 = self.bright().map(|(y, x, tap)| tap * self.at(twice_y - y, twice_x - x)).sum();
        overlap > 0.9 * self.bright().map(|(_, _, tap)| tap * tap).sum::<f64>()
    }

    /// Whether a point is within a pixel of the box round the light.
    fn surrounds(&self, [y, x]: [i64; 2]) -> bool {
        let sides: [&dyn Fn(i64, i64) -> bool; 4] =
            [&|v, _| v <= y + 1, &|v, _| v >= y - 1, &|_, u| u <= x + 1, &|_, u| u >= x - 1];
        sides.iter().all(|side| self.bright().any(|(v, u, _)| side(v, u)))
    }

    /// How far up or down, and how far sideways, taps above f32's rounding lie from the origin.
    fn reach(&self, origin: [i64; 2]) -> [i64; 2] {
        let least = 1e-8 * self.peak().abs();
        let lit = self.cells().filter(|&(_, _, tap)| tap.abs() > least);
        lit.fold([0, 0], |[rows, columns], (y, x, _)| {
            [rows.max((y - origin[0]).abs()), columns.max((x - origin[1]).abs())]
        })
    }
}
