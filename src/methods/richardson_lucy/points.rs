//! Richardson-Lucy for stars, beads and filaments: `y = K (x + b)`, where `x` is not negative and
//! the background `b` is smooth. A ring would have to fall below `b`, so there can be none.

use super::ground::{Ground, bell, weight};
use super::{LEAST_EXPOSURE, ROUND};
use crate::graph::{Shape, Spectrum, Tensor};
use crate::method::Method;
use crate::methods::{Algorithm, Controls, Solution};
use crate::physics::{Observation, Operator};

pub static ALGORITHM: Algorithm = Algorithm {
    iterations: Some([ITERATIONS, 100_000]),
    ..Algorithm::classical(Method::RichardsonLucy, solve)
};

/// Each pixel stops by itself before this.
const ITERATIONS: u32 = 100;

// These are in deviations of the noise.
/// How far `b` lies below the sky, so that the sky's own noise has room. A rough image's noise is
/// stated for the coarse scales, and is far less from pixel to pixel.
const PEDESTAL: [f32; 2] = [1.5, 0.5];
/// `x` starts at least this high, since a pixel at zero stays there.
const LEAST_START: f32 = 0.05;
/// A pixel stops moving once its misfit is no more significant than this.
const SIGNIFICANT: f32 = 3.5;
/// What differs from the sky by more than this is not sky.
const SKY: f32 = 3.0;
/// A hot pixel is this far above the most that the PSF allows.
const HOT: f32 = 7.0;

/// The result has a Gaussian PSF of this share of the image's width, or of the second share if the
/// image is rough. Narrower points would show their sampling, or the PSF's errors.
const RESOLUTION: [f32; 2] = [0.35, 0.5];

/// Hot pixels and cosmic rays are no data, and stay as they are.
fn solve<'g>(obs: &Observation<'g>, controls: &Controls<'g>) -> Solution<'g> {
    let iterations = controls.iterations(ITERATIONS as f32);
    let graph = obs.y.graph();
    let blur = obs.blur();
    let ground = Ground::new(obs);
    let sky = ground.fit(blur.adjoint().filter(obs.y), controls.sky);
    let around = low_neighbours(obs.y);
    let allowed = sky + controls.steepness * (around - sky).relu();
    let is_hot = obs.seen * obs.y.greater(allowed + HOT * ground.noise_at(obs.y));
    let observed = obs.y;
    let obs = &Observation { y: is_hot.select(around, obs.y).settle(), seen: obs.seen - is_hot, ..*obs };

    let exposure = blur.adjoint().filter(obs.seen).max(LEAST_EXPOSURE);
    let noise = ground.noise_at(blur.adjoint().filter(obs.y));
    let chance = SIGNIFICANT * obs.concentration().sqrt();
    let pedestal = obs.rough.select(PEDESTAL[1], PEDESTAL[0]);
    let background = sky - pedestal * ground.noise_at(sky);
    let start = (obs.y - background).max(LEAST_START * ground.noise_at(sky));
    let initial = [start, background, graph.full(start.shape(), 0.0), graph.full(Shape::SCALAR, 0.0)];
    let [x, background, ..] = graph.iterate(iterations.most.div_ceil(ROUND), initial, |state| {
        let [mut x, background, mut velocity, mut count] = state;
        let is_wanted = count.less(iterations.wanted);
        let sky_noise = ground.noise_at(background);
        let blurred_background = blur.filter(background);
        let mut misfit = x;
        for _ in 0..ROUND {
            let guess = (x + velocity).max(0.5 * x);
            let light = blur.filter(guess);
            misfit = obs.seen * obs.residual(light + blurred_background);
            let correction = blur.adjoint().filter(misfit / light.max(sky_noise)) / exposure;
            let evidence = (blur.adjoint().filter(misfit / noise) / chance).square().min(1e4);
            // A star's colours move together, so that they stay in proportion.
            let evidence = evidence.settle().reduce_channels(Tensor::max);
            let pace = 1.0 - 1.0 / (1.0 + evidence * evidence.square());
            let next = count.less(iterations.wanted).select(guess + guess * (pace * correction).max(-1.0), x);
            velocity = pace * count / (count + 3.0) * (next - x);
            x = next;
            count = count + 1.0;
        }

        // What is smooth in `x` passes to the background, which also takes up a broad, faint misfit.
        // Where a PSF is too wide `x` is empty, and following that down would dig a moat.
        let height = x - pedestal * sky_noise;
        let smooth = is_wanted * ground.mean(obs.seen * weight(height / (SKY * sky_noise)), height).relu();
        let trust = obs.seen * (sky_noise / noise).square() * weight(misfit / (SKY * noise));
        let background = background + smooth + is_wanted * ground.mean(trust, misfit);
        let x = (x - smooth).max(x.min(LEAST_START * sky_noise));
        ([x, background, velocity, count], 1.0 - count.less(iterations.wanted))
    });

    // What is darker than the background, such as a lane of dust, cannot be fitted and stays as it
    // was seen. The light that was too faint to fit goes back where it was, to keep the flux.
    let sky_noise = ground.noise_at(background);
    let light = blur.filter(x);
    let misfit = obs.seen * obs.residual(light + blur.filter(background));
    let dark = misfit * weight(light / (0.7 * pedestal * sky_noise));
    let faint = (misfit - dark).clamp(-SKY * sky_noise, SKY * sky_noise);
    let resolution = bell(obs, obs.rough.select(RESOLUTION[1], RESOLUTION[0])).settle();
    let result = Spectrum::of(resolution, obs.canvas()).filter(x + dark)
        + background
        + blur.adjoint().filter(faint) / exposure;
    Solution {
        result: is_hot.select(observed, result),
        scene: x + dark + background,
        confidence: obs.seen,
        is_hot: Some(is_hot),
        lambda: None,
        iterations: Some(iterations.wanted),
    }
}

/// The second least mean of two opposite neighbours. A thin track leaves at least two such pairs
/// low, whichever way it runs, whereas the corner of something larger leaves one.
fn low_neighbours(y: Tensor<'_>) -> Tensor<'_> {
    let pair = |(v, h): (i32, i32)| (y.neighbour(v, h) + y.neighbour(-v, -h)) / 2.0;
    let [a, b, c, d] = [(0, 1), (1, 0), (1, 1), (1, -1)].map(pair);
    a.min(b).max(c.min(d)).min(a.max(b).min(c.max(d)))
}
