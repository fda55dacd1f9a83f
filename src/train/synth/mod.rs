//! Batches made on the device: each network's recipe for turning sharp crops into observations.

mod camera;
mod capture;
mod dice;
mod filters;
mod finder;
mod jpeg;
mod papers;
mod psfs;
mod scenes;
mod uneven;
mod unified;

pub use dice::Dice;
pub use finder::{LEAST_CROP as LEAST_FINDER_CROP, Riddle};

use super::Settings;
use super::lesson::Lesson;
use super::search::Quiz;
use crate::graph::{Shape, Tensor};
use crate::physics::Observation;
use crate::physics::tone::ToneCurve;
use crate::{Method, Psf};

/// The least unseen margin round a frame, and how far most PSFs reach.
const MARGIN: u32 = 16;
/// From this crop on, a fifth of the random PSFs reach twice as far.
const ROOMY_CROP: u32 = 160;

#[doc(hidden)]
pub struct Batch<'g> {
    pub obs: Observation<'g>,
    pub truth: Tensor<'g>,
    /// Where a result is judged. Unlike `obs.seen`, it takes in dead pixels.
    pub frame: Tensor<'g>,
}

/// Everything that decides a batch, but for its key and the pool's contents.
pub struct Recipe<'a> {
    pub settings: &'a Settings,
    /// If there are none, PSFs are random.
    pub psfs: &'a [Psf],
}

/// One draw of a recipe, before it is framed.
struct Exposure<'g> {
    y: Tensor<'g>,
    truth: Tensor<'g>,
    psf: Tensor<'g>,
    /// The unseen margin round the frame. With none, the borders are periodic.
    margin: Tensor<'g>,
    /// `shot` and `read`. These, the PSF and the curve are as the network is told them.
    noise: [Tensor<'g>; 2],
    tone: Option<ToneCurve<'g>>,
    clips: Tensor<'g>,
    rough: Tensor<'g>,
}

impl Recipe<'_> {
    pub fn draw<'g>(&self, key: [Tensor<'g>; 2], pool: Tensor<'g>) -> Box<dyn Lesson<'g> + 'g> {
        let dice = Dice::new(key, self.settings.batch);
        match self.settings.method {
            Method::Finder => Box::new(Quiz { riddle: self.finder(&dice, pool), dice }),
            _ => Box::new(self.to_restore(&dice, pool)),
        }
    }

    fn to_restore<'g>(&self, dice: &Dice<'g>, pool: Tensor<'g>) -> Batch<'g> {
        let scene = scenes::everyday(dice, pool, self.settings.crop);
        let exposure = match self.settings.method {
            Method::Irestnet => self.irestnet(dice, scene),
            Method::Nbdn => self.nbdn(dice, scene),
            _ => self.unified(dice, scene),
        };
        let Exposure { y, truth, psf, margin, noise: [shot, read], tone, clips, rough } = exposure;
        let [frame, y] = camera::framed(y, margin);
        let [alive, y] = match self.settings.method {
            Method::Unified => camera::with_dead_pixels(dice, y, dice.chance(0.06)),
            _ => [dice.number(1.0), y],
        };
        let (seen, strength) = (frame * alive, dice.number(1.0));
        // Scalars are computed where they are first used, which would make that kernel a new one.
        dice.graph.settle(&[y, truth, seen, psf, shot, read, clips, rough]);
        let obs = Observation {
            y,
            seen,
            psf,
            mixture: None,
            slice_weight: None,
            shot,
            read,
            inverse_white: clips,
            rough,
            tone,
            strength,
            moments: None,
        };
        Batch { obs, truth, frame }
    }

    /// The PSFs, and the margin that each needs. Random ones are a lens's with the probability
    /// `optical`, and otherwise shakes.
    fn psfs<'g>(&self, dice: &Dice<'g>, optical: Tensor<'g>) -> (Tensor<'g>, Tensor<'g>) {
        if let Some(side) = self.psfs.iter().map(|psf| psf.side() | 1).max() {
            let (count, side) = (self.psfs.len() as u32, side.max(2 * MARGIN + 1));
            let taps = self.psfs.iter().flat_map(|psf| psf.centred(side)).collect();
            let at = [dice.uniform(0.0, count as f32), dice.graph.index(2, side), dice.graph.index(3, side)];
            let bank = dice.graph.constant(Shape::new(count, 1, side, side), taps);
            return (bank.gather(at), dice.number((side / 2) as f32));
        }
        let farthest = if self.settings.crop >= ROOMY_CROP { 2 * MARGIN } else { MARGIN };
        let side = 2 * farthest + 1;
        let reach = dice.chance(0.2).select(farthest as f32, MARGIN as f32);
        let shakes = psfs::shakes(dice, side, reach);
        (dice.chance(optical).select(psfs::optics(dice, side, reach), shakes), reach)
    }

    /// `shot` and `read`: the user's, or else these.
    fn noise<'g>(&self, dice: &Dice<'g>, drawn: [Tensor<'g>; 2]) -> [Tensor<'g>; 2] {
        match (self.settings.photons, self.settings.read_noise) {
            (None, None) => drawn,
            (photons, read) => [photons.map_or(0.0, f32::recip), read.unwrap_or(0.0)].map(|v| dice.number(v)),
        }
    }
}
