//! Running the learned finder on a picture.

use super::blind::LARGEST;
use super::gauge::Gauge;
use super::network::{self, REACHES, Search, View};
use super::pyramid::{Octave, Pyramid};
use super::taps::Taps;
use crate::engine::{Plan, Storage};
use crate::graph::{Graph, Layout, Shape, Tensor};
use crate::image::plane::{At, Plane};
use crate::models::{FINDER_STEPS, Parameters};
use crate::{Context, Method, Precision, Result, Weights};

/// A smaller picture could not hold the network's PSFs.
pub const LEAST_SIDE: i32 = 48;
const REACH: i32 = REACHES[2] as i32;
/// A search begins on the picture halved at most twice, and no smaller than this.
const LEAST_REDUCED_SIDE: i32 = 200;
/// It goes on at twice the size if this share of the PSF would be within reach there.
const FITTING_SHARE: f32 = 0.93;
/// The network errs differently on a frame and on its mirror image, so it is asked about both.
const MIRRORS: [[bool; 2]; 2] = [[false; 2], [true; 2]];

/// What restoring by a PSF is expected to do.
#[derive(Clone, Copy, Debug)]
pub struct Forecast {
    /// How much of the restoration is best taken. The other two are for that much.
    pub amount: f32,
    /// In dB.
    pub gain: f32,
    /// The probability that it does no harm.
    pub safety: f32,
}

/// What the network makes of a picture.
pub struct Opinion {
    /// At full size.
    pub taps: Taps,
    pub forecast: Forecast,
    /// For the PSF that it started from, if it was given one.
    pub of_start: Forecast,
}

pub struct Descent<'a> {
    context: &'a Context,
    pyramid: &'a Pyramid,
    gauge: &'a Gauge,
    weights: Weights,
    prepared: Option<Prepared>,
}

impl<'a> Descent<'a> {
    pub fn new(context: &'a Context, pyramid: &'a Pyramid, gauge: &'a Gauge) -> Self {
        let weights = Weights::built_in(Method::Finder).expect("a network");
        Self { context, pyramid, gauge, weights, prepared: None }
    }

    /// Goes on with another picture, for which it may keep its plan.
    pub fn turn_to(&mut self, pyramid: &'a Pyramid) {
        self.pyramid = pyramid;
    }

    /// A quick look at the picture at its full size: the network's own PSF, or its verdict on another.
    pub async fn glance(&mut self, start: Option<&Taps>) -> Result<Opinion> {
        self.ask(0, start, &MIRRORS[..1]).await
    }

    /// The network's own PSF, from the finest octave at which the blur is within its reach.
    pub async fn search(&mut self) -> Result<Opinion> {
        let mut octave = (self.pyramid.shorter_side() / LEAST_REDUCED_SIDE).max(1).ilog2().min(2) as Octave;
        while octave > 0 {
            let taps = self.ask(octave, None, &MIRRORS[..1]).await?.taps;
            if taps.with_reach((REACH - 2) << (octave - 1)).0.sum() < FITTING_SHARE {
                break;
            }
            octave -= 1;
        }
        self.ask(octave, None, &MIRRORS).await
    }

    /// The verdict on any PSF, and the network's correction of it.
    pub async fn review(&mut self, taps: &Taps) -> Result<Opinion> {
        self.ask(self.octave_for(taps), Some(taps), &MIRRORS).await
    }

    /// The finest at which these taps are within the network's reach.
    pub fn octave_for(&self, taps: &Taps) -> Octave {
        let coarsest = (self.pyramid.shorter_side() / LEAST_SIDE).ilog2() as Octave;
        (0..coarsest)
            .find(|&octave| taps.with_reach(REACH << octave).0.sum() >= FITTING_SHARE)
            .unwrap_or(coarsest)
    }

    /// The mean over mirror images of the window. The last steps begin from `start`, if there is one.
    async fn ask(&mut self, octave: Octave, start: Option<&Taps>, mirrors: &[[bool; 2]]) -> Result<Opinion> {
        let window = self.pyramid.window(octave);
        let prepared = match self.prepared.take().filter(|prepared| prepared.size == window.size()) {
            Some(prepared) => prepared,
            None => Prepared::new(self.context, &self.weights, window.size()).await?,
        };
        let Prepared { plan, inputs: [frame, given], outputs, .. } = self.prepared.insert(prepared);
        let factor = (1 << octave) as f32;
        let start = start.map(|taps| taps.scaled(1.0 / factor));
        let start = Taps::from_fn(REACH, |at| start.as_ref().map_or(0.0, |taps| taps.at(at))).0;

        let share = 1.0 / mirrors.len() as f32;
        let mut taps = start.map(|_| 0.0);
        let mut verdicts = [0.0; 6];
        for &mirror in mirrors {
            let [window, start] = [&window, &start].map(|plane| plane.mirrored(mirror));
            plan.write(&[(*frame, &window.values), (*given, &start.values)]).await?;
            self.gauge.run(plan).await?;
            let mut values = plan.read(outputs, <[f32]>::to_vec).await?;
            for (mean, value) in verdicts.iter_mut().zip(values.drain(start.values.len()..)) {
                *mean += share * value;
            }
            taps = taps.zip(&Plane { values, ..start }.mirrored(mirror), |mean, tap| mean + share * tap);
        }
        let [of_start, forecast] = [0, 3].map(|first| Forecast {
            amount: verdicts[first],
            gain: verdicts[first + 1].sinh(),
            safety: 1.0 / (1.0 + verdicts[first + 2].exp()),
        });
        let taps = Taps(taps).trimmed().evened().scaled(factor);
        Ok(Opinion { taps: taps.with_reach(taps.reach().min(LARGEST as i32 / 2)), forecast, of_start })
    }
}

struct Prepared {
    size: At,
    plan: Plan,
    /// The frame, and the PSF to start from or else zeros.
    inputs: [Storage; 2],
    /// The PSF that is found; then the verdicts on the start and on that.
    outputs: [Storage; 2],
}

impl Prepared {
    async fn new(context: &Context, weights: &Weights, size: At) -> Result<Self> {
        let (compiled, inputs, outputs) = {
            let graph = Graph::default();
            let inputs = [size, [2 * REACH + 1; 2]].map(|[height, width]| {
                graph.input(Shape::new(1, 1, height as u32, width as u32), Layout::Planes)
            });
            let outputs =
                record(&Parameters::new(&graph, weights.clone()), inputs).map(|x| x.output(Layout::Planes));
            (context.target(Precision::F32).compile(&graph), inputs.map(Tensor::id), outputs)
        };
        Ok(Self {
            size,
            plan: Plan::new(context, &compiled.program).await?,
            inputs: inputs.map(|id| compiled.storage[&id]),
            outputs: outputs.map(|id| compiled.storage[&id]),
        })
    }
}

fn record<'g>(net: &Parameters<'g>, [frame, start]: [Tensor<'g>; 2]) -> [Tensor<'g>; 2] {
    let half = network::halved(frame);
    let mut search = Search::new(net, frame);
    let mut steps = Vec::new();
    for (scale, grey) in [network::halved(half), half, frame].into_iter().enumerate() {
        let view = View::new(grey, REACHES[scale]);
        if scale > 0 {
            search.enlarge();
        }
        if scale == 2 {
            search.psf = start.sum().select(start / (start.sum() + 1e-12), search.psf);
        }
        steps = Vec::from_iter((0..FINDER_STEPS[scale]).map(|_| search.step(&view)));
    }
    let verdicts = [steps[0].verdicts[0], steps[steps.len() - 1].verdicts[1]];
    let numbers = verdicts.map(|verdict| [verdict.amount, verdict.gain, verdict.harm]);
    [search.psf, Tensor::join(numbers.as_flattened())]
}
