//! From options and measurements to the numbers that a method reads, and the method's recording.

use super::field::Field;
use super::levels::Levels;
use super::solver::{Canvas, Recording};
use super::survey::Findings;
use super::{Boundary, NoiseSource, Options};
use crate::graph::{Shape, Tensor};
use crate::methods::richardson_lucy::points;
use crate::methods::tone::ToneCurve;
use crate::methods::{self, Iterations, Moments, Observation, Parameters, richardson_lucy, tv, wiener};
use crate::{Encoding, Method};

// These were chosen on the validation photos of BSDS500.
/// The Wiener filter's lambda, over the ratio of noise to detail.
const WIENER_CAUTION: f32 = 2.5;
const ROUGH_WIENER_CAUTION: f32 = 7.5;
/// Filling in its margin converges in about this many steps, over the root of lambda.
const FILL_PACE: f32 = 1.5;
const MOST_FILL_STEPS: u32 = 64;
/// What those steps leave wrong in the margin acts as noise, however clean the image is.
const LEAST_OPEN_LAMBDA: f32 = 1e-4;
/// After n accelerated iterations, Richardson-Lucy smooths about as lambda = (this / n)² would.
const RICHARDSON_LUCY_PACE: f32 = 0.65;
const MOST_RICHARDSON_LUCY_ITERATIONS: u32 = 200;
/// Over a fitted background, each pixel stops by itself before this.
const FIELD_ITERATIONS: u32 = 100;
const MOST_DETAIL: f32 = 1e12;
/// A few bright stars hold nearly all of a field's detail, and a filter made for them would bury
/// the rest in noise.
const MOST_FIELD_DETAIL: f32 = 50.0;
const TV_ITERATIONS: u32 = 200;

macro_rules! settings {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {
        /// What changes from run to run, in the methods' units: numbers on the host, and tensors
        /// in the graph.
        #[derive(Clone, Copy)]
        pub struct Settings<T> { $($(#[$doc])* pub $name: T),* }

        pub const COUNT: u32 = [$(stringify!($name)),*].len() as u32;

        impl<T> Settings<T> {
            pub fn into_vec(self) -> Vec<T> {
                vec![$(self.$name),*]
            }
        }

        impl<'g> Settings<Tensor<'g>> {
            pub fn from_channels(scalars: Tensor<'g>) -> Self {
                let mut channels = (0..).map(|index| scalars.channel(index));
                Self { $($name: channels.next().expect("endless")),* }
            }
        }
    };
}

settings! {
    zero, range, inverse_white, lift, ceiling, shot, read, rough, strength, amount,
    /// As in `Field`.
    sky, steepness,
    /// The detail counts as no more than this many times the noise.
    most_detail,
    /// The tone curve's.
    exponent, toe,
    /// As in `Findings`.
    activity, activity_gain,
    /// These two are 0 unless they were given.
    lambda, iterations,
    /// Of all channels.
    mean,
    /// The whole image's moments, for the channels at hand.
    red_mean, green_mean, blue_mean, variance,
}

/// The noise's variance is `(value - black) / gain + sigma²`, in the image's units.
#[derive(Clone, Copy)]
pub struct Noise {
    pub gain: Option<f32>,
    pub sigma: f32,
    pub black: f32,
    pub source: NoiseSource,
}

impl Noise {
    pub fn choose(
        options: &Options,
        levels: &Levels,
        encoding: &Encoding,
        findings: Option<Findings>,
    ) -> Self {
        let (black, range) = (levels.black, levels.range);
        if options.gain.or(options.noise).is_some() {
            return Self {
                gain: options.gain,
                sigma: options.noise.unwrap_or(0.0),
                black,
                source: NoiseSource::Given,
            };
        }
        let (shot, read) = findings.map_or((0.0, 0.0), |found| (found.shot, found.read));
        let gain = Some(1.0 / (shot * range)).filter(|gain| gain.is_finite());
        let measured = Self {
            gain,
            sigma: read.max(levels.least_noise) * range,
            black: levels.zero,
            source: NoiseSource::Estimated,
        };
        // Headers go stale when frames are stacked or scaled, and some cameras' GAIN is a dial's setting.
        let stated = Self {
            gain: encoding.gain,
            sigma: encoding.read_noise.unwrap_or(0.0),
            black,
            source: NoiseSource::Header,
        };
        let ratio = stated.mean_variance(levels) / measured.mean_variance(levels);
        if encoding.gain.is_some() && (0.7..1.4).contains(&ratio) { stated } else { measured }
    }

    /// `shot` and `read`, in the methods' units.
    fn scaled(self, levels: &Levels) -> (f32, f32) {
        let shot = self.gain.map_or(0.0, |gain| 1.0 / (gain * levels.range));
        let at_zero = (self.sigma / levels.range).powi(2) + shot * (levels.zero - self.black) / levels.range;
        (shot, at_zero.max(0.0).sqrt())
    }

    fn mean_variance(self, levels: &Levels) -> f32 {
        let (shot, read) = self.scaled(levels);
        shot * levels.mean().max(0.0) + read * read
    }
}

impl Settings<f32> {
    pub fn choose(options: &Options, levels: &Levels, noise: Noise, findings: Option<Findings>) -> Self {
        let (shot, read) = noise.scaled(levels);
        let (activity, activity_gain) =
            findings.map_or((1.0, 1.0), |found| (found.activity, found.activity_gain));
        Self {
            zero: levels.zero,
            range: levels.range,
            inverse_white: levels.inverse_white(),
            lift: levels.lift,
            ceiling: levels.ceiling,
            shot,
            read,
            rough: f32::from(levels.rough),
            strength: options.strength,
            amount: options.amount,
            most_detail: MOST_DETAIL,
            sky: 0.0,
            steepness: 0.0,
            exponent: findings.map_or(levels.exponent, |found| found.exponent),
            toe: levels.toe,
            activity,
            activity_gain,
            lambda: options.lambda.unwrap_or(0.0),
            iterations: options.iterations.unwrap_or(0) as f32,
            mean: levels.mean(),
            red_mean: 0.0,
            green_mean: 0.0,
            blue_mean: 0.0,
            variance: 0.0,
        }
    }

    pub fn with_field(self, field: Field) -> Self {
        let sky = (field.sky - self.zero) / self.range;
        Self { sky, steepness: field.steepness, most_detail: MOST_FIELD_DETAIL, ..self }
    }

    /// With the moments of one channel, or of three.
    pub fn with_moments(self, moments: &[[f32; 2]]) -> Self {
        let [red_mean, green_mean, blue_mean] = [0, 1, 2].map(|channel| moments[channel % moments.len()][0]);
        let variance = moments.iter().map(|[_, variance]| variance).sum::<f32>() / moments.len() as f32;
        Self { red_mean, green_mean, blue_mean, variance, ..self }
    }
}

/// The classical methods' automatic settings. They follow on the device, where a frame's noise stays.
struct Tuning<'g> {
    /// The scene's mean squared gradient.
    detail: Tensor<'g>,
    /// The Wiener filter's lambda.
    balance: Tensor<'g>,
    fill_steps: Iterations<'g>,
    iterations: Iterations<'g>,
}

impl<'g> Tuning<'g> {
    fn of(set: &Settings<Tensor<'g>>, options: &Options) -> Self {
        // f32 itself is a little noisy.
        let noise = (set.shot * set.mean.relu() + set.read.square()).max(1e-14);
        let detail = (set.activity - noise).max(0.01 * noise) / set.activity_gain;
        let detail = detail.min(set.most_detail * noise);
        let noise_to_detail = (noise / detail / set.strength.square()).max(1e-8);
        let least_lambda = if options.boundary == Boundary::Open { LEAST_OPEN_LAMBDA } else { 0.0 };
        let cautious = set.rough.select(ROUGH_WIENER_CAUTION, WIENER_CAUTION) * noise_to_detail;
        let balance = cautious.max(least_lambda / set.strength.square());
        let balance =
            if options.method == Method::Wiener { set.lambda.select(set.lambda, balance) } else { balance };
        let [most_steps, most] = [most_fill_steps(options.boundary), most_iterations(options)];
        let fill_steps = (FILL_PACE / balance.sqrt()).floor().clamp(4.0, most_steps as f32);
        let automatic = match options.method {
            Method::Wiener => fill_steps,
            _ if options.fits_background => noise.graph().full(noise.shape(), FIELD_ITERATIONS as f32),
            Method::RichardsonLucy => (RICHARDSON_LUCY_PACE / noise_to_detail.sqrt())
                .floor()
                .min(MOST_RICHARDSON_LUCY_ITERATIONS as f32),
            _ => noise.graph().full(noise.shape(), TV_ITERATIONS as f32),
        };
        let wanted = set.iterations.select(set.iterations, automatic);
        // Otherwise they would ride in an FFT, and make its kernel a new one.
        noise.graph().settle(&[detail, balance, fill_steps, wanted]);
        Self {
            detail,
            balance,
            fill_steps: Iterations { wanted: fill_steps, most: most_steps },
            iterations: Iterations { wanted, most },
        }
    }
}

pub fn most_iterations(options: &Options) -> u32 {
    options.iterations.unwrap_or(match options.method {
        _ if options.fits_background => FIELD_ITERATIONS,
        Method::Tv => TV_ITERATIONS,
        Method::RichardsonLucy => MOST_RICHARDSON_LUCY_ITERATIONS,
        _ => most_fill_steps(options.boundary),
    })
}

fn most_fill_steps(boundary: Boundary) -> u32 {
    if boundary == Boundary::Open { MOST_FILL_STEPS } else { 0 }
}

/// Records the method, between the image's units and its own. The numbers are its lambda, its
/// iterations, and the share of the samples that are hot pixels.
pub fn record<'g>(options: &Options, canvas: Canvas<'g>) -> Recording<'g> {
    let (graph, method) = (canvas.samples.graph(), options.method);
    let set = Settings::from_channels(canvas.scalars);
    let Settings { shot, read, inverse_white, rough, strength, lift, ceiling, .. } = set;
    let Tuning { detail, balance, fill_steps, iterations } = Tuning::of(&set, options);
    let own = canvas.samples.shape();
    let y = ((canvas.samples - set.zero) / set.range).expand(if method.is_network() {
        own.with_channels(3)
    } else {
        own
    });
    let mean = Tensor::join(&[set.red_mean, set.green_mean, set.blue_mean]);
    let moments = Some(Moments { mean, variance: set.variance });
    let obs = Observation {
        y,
        seen: canvas.seen,
        psf: canvas.psf,
        shot,
        read,
        inverse_white,
        rough,
        tone: options.models_tone().then_some(ToneCurve { exponent: set.exponent, toe: set.toe }),
        strength,
        moments,
    };

    let mut hot_share = graph.full(Shape::SCALAR, 0.0);
    let [x, lambda] = match method {
        _ if options.fits_background => {
            let field = points::Field { sky: set.sky, steepness: set.steepness };
            let [x, is_hot] = points::record(&obs, field, iterations);
            hot_share = obs.overall_mean(is_hot);
            [x, set.lambda]
        }
        Method::Unified | Method::Irestnet | Method::Nbdn => {
            let weights = options.weights.clone().expect("the weights are loaded");
            let pass = methods::network(&obs, &Parameters::new(graph, weights));
            let x = if options.confidence { pass.confidence.expand(y.shape()) } else { pass.result() };
            [if own.channels == 1 { x.mean_channels() } else { x }, set.lambda]
        }
        Method::Tv => {
            let lambda =
                options.lambda.map_or(tv::Lambda::Discrepancy { detail }, |_| tv::Lambda::Given(set.lambda));
            let start = wiener::record(&obs, balance, fill_steps);
            tv::Problem { obs, lift, ceiling }.record(start, lambda, iterations)
        }
        Method::RichardsonLucy => [richardson_lucy::record(&obs, lift, iterations), set.lambda],
        Method::Wiener => [wiener::record(&obs, balance, iterations), balance],
    };
    let restored = set.amount * (x * set.range + set.zero) + (1.0 - set.amount) * canvas.samples;
    let iterations = if method.is_network() { set.iterations } else { iterations.wanted };
    (if options.confidence { x } else { restored }, Tensor::join(&[lambda, iterations, hot_share]))
}
