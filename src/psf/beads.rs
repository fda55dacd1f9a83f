//! Making a volume's PSF of what people have: a stack of one bead or of many, or a simulator's output.

use super::volume::positions;
use super::{Psf, resample};
use crate::error::ensure;
use crate::image::statistics::{NORMAL_MEDIAN, quantile};
use crate::{Extent, Result, Size, Volume};

/// A fainter peak than this share of the highest is no bead.
const FAINTEST: f32 = 0.25;
/// Peaks nearer than this many widths belong to one PSF, or to beads that spoil each other.
const APART: u32 = 4;
/// A peak this many times as high as the usual one is a clump.
const CLUMP: f32 = 1.8;

type At = [u32; 3];

#[derive(Clone)]
struct Stack {
    axes: At,
    values: Vec<f32>,
}

impl Psf {
    /// Builds a volume's PSF from a stack of one point source or of several beads, and returns a note
    /// on each repair. A background is subtracted, and the beads are centred and averaged. `zoom` is
    /// how many of the stack's slices, rows and columns make one of the volume's.
    ///
    /// # Errors
    ///
    /// As for [`Self::from_taps`], with the limit on size applied after the margins are cut.
    pub fn from_beads(beads: &Volume, zoom: [f64; 3]) -> Result<(Self, Vec<String>)> {
        let most = Size::MAX_SAMPLES / 4;
        ensure!(beads.extent().voxels()? <= most, "it has over {most} voxels; crop it round a few beads");
        let mut stack = Stack { axes: beads.extent().axes(), values: beads.to_samples()? };
        ensure!(
            stack.values.iter().all(|tap| tap.is_finite()),
            "the PSF has NaN or infinite taps; set them to its background"
        );
        let mut notes = Vec::new();
        let smooth = stack.smoothed();
        let ground = stack.ground(smooth.peak());
        let (centres, reach) = smooth.beads(ground.level);
        ensure!(
            !centres.is_empty(),
            "it has no bead that is clear of its edges and of the others; crop it round one"
        );
        if centres.len() > 1 {
            notes.push(format!("{} beads were averaged", centres.len()));
        } else if centres[0] != stack.axes.map(|len| len / 2) {
            notes.push("the PSF has been centred, so that the picture does not shift".into());
        }

        stack = stack.mean_round(&centres, reach, ground.level);
        let floor = ground.level * stack.values.len() as f32;
        // A computed PSF has a faint floor of its own. A camera's offset holds far more light.
        if floor.abs() > 0.1 * stack.values.iter().sum::<f32>().abs() {
            stack.keep_above(ground.level, ground.noise / (centres.len() as f32).sqrt());
            notes.push(format!("a background of {} was subtracted from the PSF", ground.level));
        }
        let zooms = zoom.map(|zoom| resample::is_needed(zoom).then_some(zoom));
        if zooms != [None; 3] {
            let [deep, _, wide] = zoom.map(|zoom| zoom as f32);
            notes.push(format!(
                "the image's voxels are {wide} times as wide as the PSF's and {deep} times as deep, so it has been resampled"
            ));
        }
        let (axes, taps) = resample::on_grid(stack.axes, &stack.values, zooms)?;
        Ok((Self::from_slices(axes.into(), &taps)?.trimmed(1e-4)?, notes))
    }
}

/// What a stack shows where there is no light.
#[derive(Clone, Copy)]
struct Ground {
    level: f32,
    noise: f32,
}

impl Stack {
    fn cells(&self) -> impl Iterator<Item = (At, f32)> + Clone {
        positions(Extent::from(self.axes)).zip(self.values.iter().copied())
    }

    fn index(&self, [slice, row, column]: At) -> usize {
        (slice as usize * self.axes[1] as usize + row as usize) * self.axes[2] as usize + column as usize
    }

    /// The value so far from a voxel, if that is inside.
    fn beside(&self, at: At, offset: [i32; 3]) -> Option<f32> {
        let moved =
            |axis: usize| at[axis].checked_add_signed(offset[axis]).filter(|&place| place < self.axes[axis]);
        Some(self.values[self.index([moved(0)?, moved(1)?, moved(2)?])])
    }

    /// By weights of 1, 2 and 1 along each axis.
    fn smoothed(&self) -> Self {
        (0..3).fold(self.clone(), |stack, axis| {
            let step = |way: i32| std::array::from_fn(|other| if other == axis { way } else { 0 });
            let mean = |(at, own): (At, f32)| {
                let [before, after] = [-1, 1].map(|way| stack.beside(at, step(way)).unwrap_or(own));
                (before + 2.0 * own + after) / 4.0
            };
            Self { values: stack.cells().map(mean).collect(), ..stack }
        })
    }

    fn peak(&self) -> At {
        self.cells().max_by(|a, b| a.1.total_cmp(&b.1)).expect("it has voxels").0
    }

    /// From the edge of the slice in focus, which even a widefield PSF leaves dark.
    fn ground(&self, [focus, ..]: At) -> Ground {
        let [_, height, width] = self.axes;
        let slice = positions([1, height, width].into());
        let edge = slice.filter(|&[_, y, x]| y == 0 || x == 0 || y == height - 1 || x == width - 1);
        let edge = edge.map(|[_, y, x]| self.values[self.index([focus, y, x])]);
        let median = quantile(edge.clone(), 0.5);
        let spread = quantile(edge.clone().map(|value| (value - median).abs()), 0.5) / NORMAL_MEDIAN;
        // With few counts the median is a whole number, and the spread about it may be 0.
        let usual = Vec::from_iter(edge.filter(|value| (value - median).abs() <= (4.0 * spread).max(2.0)));
        let mean = |term: &dyn Fn(f32) -> f32| {
            usual.iter().map(|&value| term(value)).sum::<f32>() / usual.len() as f32
        };
        let level = mean(&|value| value);
        Ground { level, noise: mean(&|value| (value - level).powi(2)).sqrt() }
    }

    /// The centres of the beads that can be used, and how far round them to look.
    fn beads(&self, ground: f32) -> (Vec<At>, At) {
        let highest = self.peak();
        let height = |at: At| self.values[self.index(at)] - ground;
        let is_bright = |offset: &i32| {
            self.beside(highest, [0, 0, *offset]).is_some_and(|value| value - ground > height(highest) / 2.0)
        };
        let width =
            ((0..).take_while(is_bright).count() + (1..).map(|x| -x).take_while(is_bright).count()) as u32;
        let gap = |a: At, b: At| a[1].abs_diff(b[1]).max(a[2].abs_diff(b[2]));

        let mut bright = Vec::from_iter(
            self.cells().map(|(at, _)| at).filter(|&at| height(at) > FAINTEST * height(highest)),
        );
        bright.sort_by(|&a, &b| height(b).total_cmp(&height(a)));
        let mut peaks: Vec<At> = Vec::new();
        for at in bright {
            if peaks.iter().all(|&peak| gap(peak, at) >= APART * width / 2) && peaks.len() < 1000 {
                peaks.push(at);
            }
        }
        let middle = self.axes.map(|len| len / 2);
        if let [only] = peaks[..] {
            let is_centred = (0..3).all(|axis| only[axis].abs_diff(middle[axis]) <= 1);
            let centre = if is_centred && self.is_even_about(middle, only) { middle } else { only };
            let reach = [0, 1, 2].map(|axis| centre[axis].max(self.axes[axis] - 1 - centre[axis]));
            return (vec![centre], reach.map(|reach| reach.min(Psf::MAX_SIDE / 2)));
        }

        let nearest = |at: At| {
            peaks.iter().filter(|&&other| other != at).map(|&other| gap(at, other)).min().unwrap_or(0)
        };
        let room = |at: At, axis: usize| at[axis].min(self.axes[axis] - 1 - at[axis]);
        let usual = quantile(peaks.iter().map(|&at| height(at)), 0.5);
        let is_clear = |&&at: &&At| {
            let is_inside = room(at, 0) >= 2 && room(at, 1).min(room(at, 2)) >= width;
            is_inside && nearest(at) >= APART * width && height(at) < CLUMP * usual
        };
        let clear = Vec::from_iter(peaks.iter().filter(is_clear).copied());
        let lateral = (quantile(clear.iter().map(|&at| nearest(at)), 0.0) / 2).min(Psf::MAX_SIDE / 2);
        (clear, [middle[0].min(Psf::MAX_SIDE / 2), lateral, lateral])
    }

    /// Whether the peak is as good as in the middle, as where it falls between two voxels.
    fn is_even_about(&self, middle: At, peak: At) -> bool {
        self.values[self.index(middle)] > 0.8 * self.values[self.index(peak)]
    }

    /// The mean of what lies round some voxels. What none of them has is at the ground's level.
    fn mean_round(&self, centres: &[At], reach: At, ground: f32) -> Self {
        let axes = reach.map(|reach| 2 * reach + 1);
        let mean = |at: At| {
            let offset = [0, 1, 2].map(|axis| at[axis] as i32 - reach[axis] as i32);
            let seen = centres.iter().filter_map(|&centre| self.beside(centre, offset));
            let (count, sum) = seen.fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value));
            if count > 0.0 { sum / count } else { ground }
        };
        Self { axes, values: positions(axes.into()).map(mean).collect() }
    }

    /// Subtracts a level, and clears what is left unless its neighbourhood stands above the noise.
    /// Clearing faint taps one by one would cut off the haze.
    fn keep_above(&mut self, level: f32, noise: f32) {
        /// Smoothing twice leaves a seventh of the noise, and this is three times that.
        const SIGNIFICANT: f32 = 0.43;
        let around = self.smoothed().smoothed();
        for (value, around) in self.values.iter_mut().zip(around.values) {
            *value = if around - level > SIGNIFICANT * noise { (*value - level).max(0.0) } else { 0.0 };
        }
    }
}
