//! The finder's recipe: pictures whose PSF is to be found, and pictures that have none.

use super::capture::{Capture, Kind};
use super::filters::blur;
use super::{Dice, Recipe, jpeg, psfs, scenes, uneven};
use crate::estimate::network::{self, REACHES};
use crate::graph::Tensor;

const REACH: u32 = REACHES[2];
const SIDE: u32 = 2 * REACH + 1;
/// The least crop that leaves a frame for the coarsest scale.
pub const LEAST_CROP: u32 = 2 * REACH + 80;

/// A batch of grey frames, with their answers.
#[derive(Clone, Copy)]
pub struct Riddle<'g> {
    pub y: Tensor<'g>,
    /// The frame without noise.
    pub flawless: Tensor<'g>,
    /// The scene as the camera would store it.
    pub truth: Tensor<'g>,
    pub psf: Tensor<'g>,
    /// A PSF that is not this picture's, though it may be its background's.
    decoy: Tensor<'g>,
    pub crop: u32,
}

impl<'g> Riddle<'g> {
    /// The same at half the size.
    pub fn halved(&self) -> Self {
        let [y, flawless, truth] = [self.y, self.flawless, self.truth].map(network::halved);
        let [psf, decoy] = [self.psf, self.decoy].map(network::reduced);
        Self { y, flawless, truth, psf, decoy, ..*self }
    }

    /// What another way might report: the PSF, a decoy, the search's own guess or a mixture. All have
    /// the same rough look, so that only the picture can tell them apart.
    pub fn rumour(&self, dice: &Dice<'g>, guess: Tensor<'g>) -> Tensor<'g> {
        let wrong = dice.chance(0.65).select(guess, self.decoy);
        let share = dice.uniform(-0.7, 1.7).clamp(0.0, 1.0);
        psfs::misestimated(dice, (self.psf + share * (wrong - self.psf)).settle())
    }
}

impl Recipe<'_> {
    pub(super) fn finder<'g>(&self, dice: &Dice<'g>, pool: Tensor<'g>) -> Riddle<'g> {
        let crop = self.settings.crop;
        let kind = Kind::draw(dice, 0.05, 0.75);
        // The thin trails of lamps are easily taken for sharp detail.
        let kind = Kind { is_night: kind.is_photo * dice.chance(0.18), ..kind };
        let capture = Capture::draw(dice, kind);
        let blurs = Blurs::draw(dice, kind);
        let scene = capture.light(dice, scenes::sharp(dice, pool, crop));
        let has_depth = (1.0 - kind.is_specimen) * dice.chance(blurs.is_sharp.select(0.6, 0.12));
        let scene = has_depth.select(with_depth(dice, scene, blurs.of_background), scene).settle();

        let [near, far] = blurs.of_frame.map(|psf| blur(scene, psf));
        let blurred = (near + uneven::ramp(dice, crop) * (far - near)).relu();
        // Linear data is scaled to its range before its PSF is sought.
        let range = kind.clips.select(1.0, blurred.mean_channels().greatest() + 1e-3);
        let side = network::frame_side(crop - 2 * REACH);
        let [blurred, scene] = [blurred, scene].map(|x| x.crop([REACH; 2], [side; 2]).settle());
        let noise = self.noise(dice, capture.noise_levels(dice));
        let y = capture.exposed(dice, blurred, noise).settle();

        let grey = |rgb: Tensor<'g>| (jpeg::to_planes(rgb)[0] / range).settle();
        let stored = |light: Tensor<'g>| {
            let stored = capture.stored(light);
            grey(kind.clips.select(stored.min(1.0), stored))
        };
        let psf = 0.5 * (blurs.of_frame[0] + blurs.of_frame[1]);
        Riddle {
            y: grey(y),
            flawless: stored(blurred),
            truth: stored(scene),
            psf: psf.settle(),
            decoy: dice.chance(0.5).select(blurs.of_background, of_another_picture(psf)).settle(),
            crop,
        }
    }
}

struct Blurs<'g> {
    /// At two opposite sides of the frame. A camera that turns makes them differ.
    of_frame: [Tensor<'g>; 2],
    of_background: Tensor<'g>,
    is_sharp: Tensor<'g>,
}

impl<'g> Blurs<'g> {
    fn draw(dice: &Dice<'g>, kind: Kind<'g>) -> Self {
        let reach = dice.number(REACH as f32);
        let shake = psfs::centred_shakes(dice, SIDE).settle();
        let defocus = psfs::defocus(dice, SIDE).settle();
        let lens = dice.chance(0.65).select(psfs::optics(dice, SIDE, reach), defocus);
        let is_sharp = dice.chance(0.2);
        let is_shaken = (1.0 - is_sharp) * dice.chance(kind.is_specimen.select(0.05, 0.72));
        let psf = is_sharp.select(network::point(dice.graph, REACH), is_shaken.select(shake, lens)).settle();
        let turn = is_shaken * dice.uniform(-0.25, 0.12).relu();
        Self {
            of_frame: [psf, network::normalized(psfs::warped(dice, psf, turn)).settle()],
            of_background: dice.chance(0.6).select(defocus, shake).settle(),
            is_sharp,
        }
    }
}

/// A scene of which one part is blurred on purpose. Mostly that is the background.
fn with_depth<'g>(dice: &Dice<'g>, scene: Tensor<'g>, psf: Tensor<'g>) -> Tensor<'g> {
    let (graph, shape) = (dice.graph, scene.shape());
    let is_other = dice.chance(0.65);
    let [row, column] = [2, 3].map(|axis| {
        let at = graph.index(axis, shape.width);
        is_other.select((shape.width - 1) as f32 - at, at)
    });
    let background = blur(scene.gather([graph.index(0, shape.batch), row, column]), psf).relu();

    let rim = is_other.select(dice.uniform(1.5, 4.0), dice.log_uniform(3.0, 40.0));
    let subject = uneven::subject(dice, shape.width, dice.uniform(0.13, 0.36), rim);
    background + subject * (scene - background)
}

fn of_another_picture(psf: Tensor<'_>) -> Tensor<'_> {
    let (graph, batch) = (psf.graph(), psf.shape().batch);
    psf.gather([(batch - 1) as f32 - graph.index(0, batch), graph.index(2, SIDE), graph.index(3, SIDE)])
}
