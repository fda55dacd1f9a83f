//! Richardson-Lucy for stars, beads and filaments: `y = K (x + b)`, where `x` is not negative and
//! the background `b` is smooth. A ring would have to fall below `b`, so there can be none.

use super::ground::{Background, Ground, bell, weight};
use super::{LEAST_EXPOSURE, ROUND};
use crate::graph::{Shape, Tensor};
use crate::method::Method;
use crate::methods::hot::HotPixels;
use crate::methods::{Algorithm, Controls, Iterations, Solution};
use crate::physics::{Blur, Observation, Operator};

pub static ALGORITHM: Algorithm = Algorithm {
    iterations: Some([ITERATIONS, 100_000]),
    spares_hot_pixels: false,
    ..Algorithm::classical(Method::RichardsonLucy, solve)
};

/// Each pixel stops by itself before this.
const ITERATIONS: u32 = 100;

// These are in deviations of the noise.
/// `x` starts at least this high, since a pixel at zero stays there.
const LEAST_START: f32 = 0.05;
/// A source's skirt is trimmed where it is fainter than this.
const FAINT: f32 = 2.0;
/// A pixel stops moving once its misfit is no more significant than this.
const SIGNIFICANT: f32 = 4.5;
/// What is lower than this in `x` may be part of the background.
const LOW: f32 = 8.0;
/// Under this much of the sources' light, a pixel says half as much of the background.
const GLARE: f32 = 5.0;
/// A misfit beyond this is not the background's.
const OUTLIER: f32 = 3.0;
/// Under a source, a misfit beyond this is an error of the PSF. In a rough image a dark one is held
/// to the second, or it would outline the stars that are narrower than the PSF.
const PSF_ERROR: [f32; 2] = [6.0, 0.5];

/// Each round blurs this share of the background, or its corrections would add up to sharp ridges.
const SMOOTHING: f32 = 0.25;
/// The result has a Gaussian PSF of this share of the image's width, or of the second share if the
/// image is rough. Narrower points would show their sampling, or the PSF's errors.
const RESOLUTION: [f32; 2] = [0.35, 0.5];

fn solve<'g>(obs: &Observation<'g>, controls: &Controls<'g>) -> Solution<'g> {
    let iterations = controls.iterations(ITERATIONS as f32);
    let points = Points::new(obs, controls);
    Solution { iterations: Some(iterations.wanted), ..points.solution(points.fit(iterations)) }
}

/// A scene as `x` and `b`.
#[derive(Clone, Copy)]
pub struct Layers<'g> {
    pub sources: Tensor<'g>,
    pub background: Tensor<'g>,
}

/// An image of points on a background, and what is known of it before any fit.
pub struct Points<'g> {
    pub hot: HotPixels<'g>,
    blur: Blur<'g>,
    ground: Ground<'g>,
    first: Background<'g>,
    /// The deviation of each sample's noise.
    noise: Tensor<'g>,
    /// The share of each pixel's light that was seen.
    exposure: Tensor<'g>,
}

impl<'g> Points<'g> {
    pub fn new(obs: &Observation<'g>, controls: &Controls<'g>) -> Self {
        let blur = obs.blur();
        let ground = Ground::new(obs);
        let first = ground.first(blur.adjoint().filter(obs.y), controls.sky);
        let hot = HotPixels::find(obs, first.level, controls.steepness);
        let noise = ground.noise_at(blur.adjoint().filter(hot.rest.y));
        let exposure = blur.adjoint().filter(hot.rest.seen).max(LEAST_EXPOSURE);
        Self { hot, blur, ground, first, noise, exposure }
    }

    pub fn fit(&self, iterations: Iterations<'g>) -> Layers<'g> {
        let Self { blur, ground, first, noise, exposure, .. } = *self;
        let obs = &self.hot.rest;
        let graph = obs.y.graph();
        let chance = SIGNIFICANT * obs.concentration().sqrt();
        let heights = blur.adjoint().filter(obs.y - first.level);
        let start = self.trimmed(Layers { sources: heights, background: first.level }).sources;
        let still = graph.full(start.shape(), 0.0);
        let initial = [start, first.level, first.trend, still, graph.full(Shape::SCALAR, 0.0)];
        let [sources, background, ..] = graph.iterate(iterations.most.div_ceil(ROUND), initial, |state| {
            let [mut x, level, trend, mut velocity, mut count] = state;
            let is_wanted = count.less(iterations.wanted);
            let sky_noise = ground.noise_at(level);
            let blurred_level = blur.filter(level);
            let [mut light, mut misfit] = [x; 2];
            for _ in 0..ROUND {
                let guess = (x + velocity).max(0.5 * x);
                light = blur.filter(guess);
                misfit = obs.seen * obs.residual(light + blurred_level);
                let correction = blur.adjoint().filter(misfit / light.max(sky_noise)) / exposure;
                let evidence = (blur.adjoint().filter(misfit / noise) / chance).square().min(1e4);
                // A star's colours move together, so that they stay in proportion.
                let evidence = evidence.settle().reduce_channels(Tensor::max);
                let pace = 1.0 - 1.0 / (1.0 + evidence * evidence.square());
                let next =
                    count.less(iterations.wanted).select(guess + guess * (pace * correction).max(-1.0), x);
                velocity = pace * count / (count + 3.0) * (next - x);
                x = next;
                count = count + 1.0;
            }

            // The sky shows where the sources are low, their light is weak, and the fit is good.
            let is_low = weight(x / (LOW * sky_noise));
            let is_clear = 1.0 / (1.0 + (light / (GLARE * sky_noise)).square());
            let trust = (obs.seen * is_low * is_clear * weight(misfit / (OUTLIER * noise))).settle();
            let smoothed = level + SMOOTHING * (blurred_level - level);
            let sky = (smoothed + is_low * x + misfit).settle();
            let refitted = ground.refit(Background { level: smoothed, trend }, sky, trust);
            let rise = is_wanted * (refitted.level - level);
            let x = (x - rise.relu()).max(x.min(LEAST_START * sky_noise));
            ([x, level + rise, refitted.trend, velocity, count], 1.0 - count.less(iterations.wanted))
        });
        Layers { sources, background }
    }

    /// The same without the sources' faint skirts. Those are too wide, and would leave a shallow moat
    /// in what the layers do not explain.
    pub fn trimmed(&self, layers: Layers<'g>) -> Layers<'g> {
        let noise = self.ground.noise_at(layers.background);
        let height = layers.sources.relu();
        let sources = (height * height / (height + FAINT * noise)).max(LEAST_START * noise);
        Layers { sources, ..layers }
    }

    /// What these layers leave unexplained goes into the result too, so that all flux is kept, and
    /// what is too faint to fit or is darker than the background stays as it was seen.
    pub fn solution(&self, layers: Layers<'g>) -> Solution<'g> {
        let Self { blur, ground, noise, exposure, .. } = *self;
        let Layers { sources, background } = layers;
        let obs = &self.hot.rest;
        let sky_noise = ground.noise_at(background);
        let light = blur.filter(sources);
        let misfit = obs.seen * obs.residual(light + blur.filter(background));

        // A source's own noise, and the errors of its PSF, would spoil the sky that it no longer
        // covers. So that part goes to the source.
        let psf_error = (obs.rough * misfit.less(0.0)).select(PSF_ERROR[1], PSF_ERROR[0]) * noise;
        let is_lit = 1.0 - weight(light / sky_noise);
        let share_of_sky = (sky_noise / noise).min(1.0).square() * weight(is_lit * misfit / psf_error);
        let of_sky = share_of_sky * misfit;
        let growth = blur.adjoint().filter((misfit - of_sky) / light.max(sky_noise)) / exposure;
        let sources = sources + sources * growth.max(-1.0);

        let resolution = obs.filter_of(bell(obs, obs.rough.select(RESOLUTION[1], RESOLUTION[0])).settle());
        let result = resolution.filter(sources + of_sky) + background;
        // Noise is no part of the scene, but a lane of dust is.
        let dark = of_sky * (1.0 - weight(of_sky.min(0.0) / (OUTLIER * noise)));
        self.hot.put_back(Solution { scene: sources + dark + background, ..Solution::plain(obs, result) })
    }
}
