//! Batches made on the device: each network's recipe for turning sharp crops into observations.

mod camera;
mod dice;
mod psfs;
mod scenes;

pub use dice::Dice;

use super::Settings;
use crate::graph::{Shape, Spectrum, Tensor};
use crate::methods::Observation;
use crate::{Method, Psf};

/// The least unseen margin round a frame, and how far most PSFs reach.
const MARGIN: u32 = 16;
/// From this crop on, a quarter of the random PSFs reach twice as far.
const ROOMY_CROP: u32 = 160;
/// The Poisson paper's photons at white.
const PAPER_PEAK: f32 = 262_144.0;

#[doc(hidden)]
pub struct Batch<'g> {
    pub obs: Observation<'g>,
    pub truth: Tensor<'g>,
    /// Where a result is judged. Unlike `obs.seen`, it takes in dead pixels.
    pub frame: Tensor<'g>,
    /// The input that holds patches of the pictures.
    pub pool: Option<Tensor<'g>>,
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
    /// `shot` and `read`, as the network is told them.
    noise: [Tensor<'g>; 2],
    periodic: Tensor<'g>,
    clips: Tensor<'g>,
    rough: Tensor<'g>,
}

impl Recipe<'_> {
    pub fn draw<'g>(&self, key: [Tensor<'g>; 2], pool: Tensor<'g>) -> Batch<'g> {
        let dice = &Dice::new(key, self.settings.batch);
        let (psf, reach) = self.psfs(dice);
        let x = scenes::crops(dice, pool, self.settings.crop);
        let Exposure { y, truth, psf, noise: [shot, read], periodic, clips, rough } =
            match self.settings.method {
                Method::Irestnet => self.irestnet(dice, x, psf),
                Method::Nbdn => self.nbdn(dice, x, psf),
                _ => self.unified(dice, x, psf),
            };
        let [frame, y] = camera::framed(y, reach * (1.0 - periodic));
        let [alive, y] = match self.settings.method {
            Method::Unified => camera::with_dead_pixels(dice, y, dice.chance(0.06)),
            _ => [dice.number(1.0), y],
        };
        let (seen, strength) = (frame * alive, dice.number(1.0));
        // Scalars are computed where they are first used, which would make that kernel a new one.
        dice.graph.settle(&[y, seen, psf, shot, read, clips, rough]);
        let obs =
            Observation { y, seen, psf, shot, read, inverse_white: clips, rough, strength, moments: None };
        Batch { obs, truth, frame, pool: Some(pool) }
    }

    /// The PSFs, and the margin that each needs.
    fn psfs<'g>(&self, dice: &Dice<'g>) -> (Tensor<'g>, Tensor<'g>) {
        if let Some(side) = self.psfs.iter().map(|psf| psf.side() | 1).max() {
            let (count, side) = (self.psfs.len() as u32, side.max(2 * MARGIN + 1));
            let taps = self.psfs.iter().flat_map(|psf| psf.centred(side)).collect();
            let at = [dice.uniform(0.0, count as f32), dice.graph.index(2, side), dice.graph.index(3, side)];
            let bank = dice.graph.constant(Shape::new(count, 1, side, side), taps);
            return (bank.gather(at), dice.number((side / 2) as f32));
        }
        let farthest = if self.settings.crop >= ROOMY_CROP { 2 * MARGIN } else { MARGIN };
        let (side, reach) = (2 * farthest + 1, dice.chance(0.25).select(farthest as f32, MARGIN as f32));
        let (shortest, optical) =
            if self.settings.method == Method::Nbdn { (11.0, 0.09) } else { (3.0, 0.43) };
        let shakes = psfs::shakes(dice, side, shortest, reach);
        (dice.pick(shakes, &[(optical, psfs::optics(dice, side, reach))]), reach)
    }

    /// `shot` and `read`: the user's, or else these.
    fn noise<'g>(&self, dice: &Dice<'g>, drawn: [Tensor<'g>; 2]) -> [Tensor<'g>; 2] {
        match (self.settings.photons, self.settings.read_noise) {
            (None, None) => drawn,
            (photons, read) => [photons.map_or(0.0, f32::recip), read.unwrap_or(0.0)].map(|v| dice.number(v)),
        }
    }

    /// Half as in the paper, periodic and almost free of noise; half with any number of photons.
    fn irestnet<'g>(&self, dice: &Dice<'g>, x: Tensor<'g>, psf: Tensor<'g>) -> Exposure<'g> {
        let (paper, zero) = (dice.chance(0.5), dice.number(0.0));
        let noise = self.noise(dice, [1.0 / paper.select(PAPER_PEAK, dice.log_uniform(8.0, 32768.0)), zero]);
        let blurred = blur(x, psf).relu();
        let y = (blurred + sensor_noise(dice, blurred, noise)).min(1.0);
        Exposure { y, truth: x, psf, noise, periodic: paper, clips: dice.number(1.0), rough: zero }
    }

    /// The paper's recipe (range times 1.2, clipped, noise up to 1%), with stronger highlights in a
    /// third, and some in grey.
    fn nbdn<'g>(&self, dice: &Dice<'g>, x: Tensor<'g>, psf: Tensor<'g>) -> Exposure<'g> {
        let (grey, zero) = (dice.chance(0.12), dice.number(0.0));
        let x = 1.2 * grey.select(x.mean_channels(), x);
        let x =
            x * (1.0 + dice.chance(0.33) * dice.log_uniform(0.3, 5.0) * ((x - 1.05) / 0.15).clamp(0.0, 1.0));
        let noise = self.noise(dice, [zero, dice.uniform(0.0, 0.01) * dice.chance(0.15).select(3.0, 1.0)]);
        let blurred = blur(x, psf).clamp(0.0, 1.0);
        let errors = sensor_noise(dice, blurred, noise).settle();
        let y = (blurred + grey.select(errors.channel(0), errors)).clamp(0.0, 1.0);
        Exposure { y, truth: x, psf, noise, periodic: dice.chance(0.1), clips: dice.number(1.0), rough: zero }
    }

    /// Poisson and Gaussian noise, clipped or not; three in ten as a camera's JPEG with a rough PSF.
    fn unified<'g>(&self, dice: &Dice<'g>, x: Tensor<'g>, psf: Tensor<'g>) -> Exposure<'g> {
        let (rough, grey) = (dice.chance(0.3), dice.chance(0.12));
        let (exact, clips) = (1.0 - rough, rough.max(dice.chance(0.45)));
        let lamps = scenes::lamps(dice, self.settings.crop);
        let x = (scenes::varied(dice, x) + rough * dice.chance(0.25) * lamps).settle();
        let x = grey.select(x.mean_channels(), x);
        let lit = dice.chance(0.4).max(rough * dice.chance(0.4)) * dice.log_uniform(0.3, 15.0);
        let highlights = lit * ((x - 0.88) / 0.12).clamp(0.0, 1.0) * (1.0 - x.greater(1.0));
        let linear = |x: Tensor<'g>, gamma: Tensor<'g>| x.min(1.0).pow(gamma) + (x - 1.0).relu();
        let x = (exact * dice.chance(0.15)).select(linear(x, dice.number(2.2)), x);
        let x = clips.select(x * dice.uniform(1.0, 1.3) * (1.0 + highlights), x);

        let response = rough.select(dice.uniform(0.6, 2.2).max(1.0), 1.0);
        let knee = rough.select(dice.uniform(0.6, 1.2).min(1.0), 1.0);
        let blurred = camera::shoulder(blur(linear(x, response), psf).pow(1.0 / response), knee);

        let level = dice.chance(0.8).select(dice.log_uniform(0.001, 0.05), dice.log_uniform(0.03, 0.3));
        let level = rough.select(dice.log_uniform(0.002, 0.03), level);
        let share = dice.uniform(-0.5, 1.5).clamp(0.0, 1.0);
        let [shot, read] =
            self.noise(dice, [(2.0 * share * level.square()).max(1e-7), level * (1.0 - share).sqrt()]);
        let errors = sensor_noise(dice, blurred, [shot, read]).settle();
        let errors = grey.select(errors.channel(0), errors);
        let y = blurred + rough.select(camera::smoothed(dice, errors), errors);
        let y = clips.select(y.min(1.0), y);
        let compressed = camera::jpeg(y.relu(), dice.chance(0.7) * dice.log_uniform(0.002, 0.015));

        let told = rough.select(psfs::misestimated(dice, psf), psf);
        let misjudged = (rough.select(0.4, 0.08) * dice.normal([1; 3])).exp();
        Exposure {
            y: rough.select(compressed.clamp(0.0, 1.0), y),
            truth: camera::shoulder(x, knee),
            psf: told,
            noise: [shot * misjudged.square(), read * misjudged],
            periodic: exact * dice.chance(0.2),
            clips,
            rough,
        }
    }
}

fn blur<'g>(x: Tensor<'g>, psf: Tensor<'g>) -> Tensor<'g> {
    // An FFT's kernel is slow to compile, so nothing rides in these.
    Spectrum::of(psf.settle(), [x.shape().width; 2]).apply(x.settle()).settle()
}

fn sensor_noise<'g>(dice: &Dice<'g>, light: Tensor<'g>, [shot, read]: [Tensor<'g>; 2]) -> Tensor<'g> {
    let [_, axes @ ..] = light.shape().axes();
    shot.select(dice.poisson(light / shot.max(1e-12)) * shot - light, 0.0) + read * dice.normal(axes)
}

/// A Gaussian blur of squares that wraps round, with one width for each image.
fn soften<'g>(x: Tensor<'g>, sigma: Tensor<'g>) -> Tensor<'g> {
    let (graph, side) = (x.graph(), x.shape().width);
    let distance = (graph.index(2, side) - graph.index(3, side)).abs();
    let sigma = sigma.settle();
    let bell = (distance.min(side as f32 - distance).square() / (-2.0 * sigma.square())).exp();
    let total = bell.sum() / side as f32;
    x.separable([bell.settle(); 2]) / total.square()
}
