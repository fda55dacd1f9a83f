//! Refining a shake against what `unified` makes of the picture. Told of far more noise than there
//! is, it keeps just the edges that it is sure of, and draws them sharp. The PSF that blurs those into
//! the picture is nearer the truth than the one that it was given.

use super::gauge::{Gauge, Stage};
use super::pyramid::{Frame, Pyramid, factor, level_for};
use super::taps::Taps;
use super::trials::{Trials, on_canvas};
use crate::engine::{Plan, Storage};
use crate::graph::{Border, Graph, Layout, Shape, Spectrum, Tensor};
use crate::image::plane::At;
use crate::methods::{self, variation::differences};
use crate::models::Parameters;
use crate::physics::tone::{self, SRGB_EXPONENT, ToneCurve};
use crate::physics::{Observation, Operator};
use crate::{Context, Method, Precision, Result, Weights};

const ROUNDS: usize = 3;
/// The picture is reduced until its PSF is this wide. The plan's PSFs leave it room to grow.
const MOST_EXTENT: f32 = 40.0;
const REACH: i32 = 28;
/// How many pixels a PSF can spread in one round.
const GROWTH: i32 = 3;
const CANVASES: [i32; 4] = [192, 240, 320, 384];
const MARGINS: i32 = 48;
/// The noise that the network is told of, as a share of the picture's range.
const TOLD_NOISE: f32 = 0.055;
/// The steps of one fit, and its penalty on the PSF's energy as a share of the edges' energy.
const FITTING_STEPS: u32 = 40;
const DAMPING: f32 = 0.02;
/// What noise is left in the edges matches the picture's own, which draws the fit towards no blur. So
/// it is taken in full if it leaves up to the first of these shares unexplained, and not past the second.
const UNEXPLAINED: [f32; 2] = [0.18, 0.28];

pub async fn refined(trials: &mut Trials<'_>, taps: &Taps) -> Result<Taps> {
    trials.gauge.begin(Stage::Refinement);
    let level = level_for(taps.extent() as f32, MOST_EXTENT);
    let round = Round::new(trials.context, trials.frame(level).grey.size()).await?;
    round.load(trials.pyramid, trials.frame(level)).await?;
    let mut better = None;
    for _ in 0..ROUNDS {
        let start = better.clone().unwrap_or_else(|| taps.scaled(1.0 / factor(level)));
        let Some(next) = round.run(trials.gauge, &start).await? else { break };
        better = Some(next);
    }
    Ok(better.map_or_else(|| taps.clone(), |better| better.scaled(factor(level)).evened()))
}

/// A plan for frames of one size.
pub struct Round {
    plan: Plan,
    /// How much of a frame it takes, and the side of the canvas round that.
    size: At,
    canvas: i32,
    /// Five for the frame. Then the PSF so far, and where the next may have light.
    inputs: [Storage; 7],
    /// The next PSF, and the share of the frame's edges that it leaves unexplained.
    outputs: [Storage; 2],
}

impl Round {
    pub async fn new(context: &Context, frame: At) -> Result<Self> {
        let size = frame.map(|len| len.min(CANVASES[3] - MARGINS));
        let fits = |&canvas: &i32| size[0].max(size[1]) + MARGINS <= canvas;
        let canvas = CANVASES.into_iter().find(fits).expect("the last holds any size");
        let (plan, inputs, outputs) = planned(context, canvas as u32).await?;
        Ok(Self { plan, size, canvas, inputs, outputs })
    }

    pub async fn load(&self, pyramid: &Pyramid, frame: &Frame) -> Result<()> {
        let Self { ref plan, size, canvas, inputs: [y, seen, usable, noise, exponent, ..], .. } = *self;
        let corner = [0, 1].map(|axis| (frame.grey.size()[axis] - size[axis]) / 2);
        let [gain, _] = pyramid.to_stored;
        let stored = pyramid.stored(&frame.grey.crop(corner, size));
        let [grey, inside, good] = on_canvas(&stored, &frame.usable.crop(corner, size), canvas);
        plan.write(&[
            (y, &grey.values),
            (seen, &inside.values),
            (usable, &good.values),
            (noise, &[TOLD_NOISE * gain]),
            (exponent, &[if pyramid.is_curved { SRGB_EXPONENT } else { 1.0 }]),
        ])
        .await
    }

    /// Better taps for the frame that was loaded, unless it is too noisy to give any.
    pub async fn run(&self, gauge: &Gauge, taps: &Taps) -> Result<Option<Taps>> {
        let taps = taps.with_reach(REACH);
        let least = 0.03 * taps.0.peak();
        let allowed = taps.0.map(|tap| f32::from(tap > least)).dilated(GROWTH);
        let [.., psf, support] = self.inputs;
        self.plan.write(&[(psf, &taps.0.values), (support, &allowed.values)]).await?;
        gauge.run(&self.plan).await?;
        let mut fit = allowed;
        fit.values = self.plan.read(&self.outputs, <[f32]>::to_vec).await?;
        let unexplained = fit.values.pop().expect("the last output");
        log::debug!("a refinement leaves {unexplained:.2} unexplained");
        let share = ((UNEXPLAINED[1] - unexplained) / (UNEXPLAINED[1] - UNEXPLAINED[0])).min(1.0);
        Ok((share > 0.0).then(|| Taps::centred(&taps.0.zip(&fit, |old, new| old + share * (new - old)))))
    }
}

async fn planned(context: &Context, canvas: u32) -> Result<(Plan, [Storage; 7], [Storage; 2])> {
    let (compiled, inputs, outputs) = {
        let graph = Graph::default();
        let side = 2 * REACH as u32 + 1;
        let inputs = [canvas, canvas, canvas, 1, 1, side, side]
            .map(|side| graph.input(Shape::new(1, 1, side, side), Layout::Planes));
        let outputs = record(inputs).map(|x| x.output(Layout::Planes));
        (context.target(Precision::Auto).compile(&graph), inputs.map(Tensor::id), outputs)
    };
    let plan = Plan::new(context, &compiled.program).await?;
    Ok((plan, inputs.map(|id| compiled.storage[&id]), outputs.map(|id| compiled.storage[&id])))
}

fn record([y, seen, usable, noise, exponent, psf, allowed]: [Tensor<'_>; 7]) -> [Tensor<'_>; 2] {
    let graph = y.graph();
    let one = graph.full(Shape::SCALAR, 1.0);
    let tone = ToneCurve::new(tone::likely_exponent(y, seen, psf, ToneCurve::new(exponent)).settle());
    let obs = Observation {
        y: y.expand(y.shape().with_channels(3)),
        seen,
        psf,
        mixture: None,
        slice_weight: None,
        shot: 0.0 * one,
        read: noise,
        inverse_white: one,
        rough: one,
        tone: Some(tone),
        strength: one,
        moments: None,
    };
    let net = Parameters::new(graph, Weights::built_in(Method::Unified).expect("a network"));
    let scene = methods::network(&obs, &net).estimates.pop().expect("a stage").mean_channels().settle();

    // A pixel counts only if all its light came from what was seen, and did not clip.
    let blur = obs.filter_of(psf);
    let is_known = blur.filter(seen * scene.less(0.97)).greater(0.999) * usable;
    let is_known = is_known * usable.neighbour(1, 0) * usable.neighbour(0, 1);
    // In light, a highlight is far noisier than a shadow.
    let precision = (blur.filter(scene).relu() + 0.15).pow(1.5 * (1.0 - tone.exponent));
    let [sharp, blurred] = [scene, y].map(|x| Tensor::join(&differences(tone.to_light(x).settle())).settle());
    fitted([sharp, blurred], (is_known * precision).settle(), psf, allowed)
}

/// The taps, never negative, that best blur one image into the other, by accelerated projected gradients
/// from `start`. Also the share of the blurred one's energy that they miss.
fn fitted<'g>(
    [sharp, blurred]: [Tensor<'g>; 2],
    weight: Tensor<'g>,
    start: Tensor<'g>,
    allowed: Tensor<'g>,
) -> [Tensor<'g>; 2] {
    let (graph, shape) = (sharp.graph(), sharp.shape());
    // The taps lie in the canvas's corner, which this shift makes up for.
    let edges = Spectrum::of_image(sharp.neighbour(REACH, REACH).settle());
    let apply =
        |taps: Tensor<'g>| edges.filter(taps.pad([0; 2], [shape.width; 2], Border::Zero).expand(shape));
    let damping = (DAMPING * (weight * sharp.square()).sum()).settle();
    let slope = |taps: Tensor<'g>, misfit: Tensor<'g>| {
        let of_misfit = edges.adjoint().filter(weight * misfit).crop([0; 2], [start.shape().width; 2]);
        (of_misfit.reduce_channels(|a, b| a + b) + damping * taps).settle()
    };

    // A few powers of the Hessian give its greatest curvature.
    let norm = |taps: Tensor<'g>| taps.square().sum().sqrt() + 1e-20;
    let steepest = (0..4).fold(graph.full(start.shape(), 1.0), |taps, _| {
        let unit = (taps / norm(taps)).settle();
        slope(unit, apply(unit))
    });
    let step = (0.8 / norm(steepest)).settle();

    let never = graph.full(Shape::SCALAR, 0.0);
    let [taps, ..] = graph.iterate(FITTING_STEPS, [start, start, never], |[taps, ahead, count]| {
        let next = allowed * (ahead - step * slope(ahead, apply(ahead) - blurred)).relu();
        ([next, next + count / (count + 3.0) * (next - taps), count + 1.0], 0.0 * count)
    });
    let missed = (weight * (apply(taps) - blurred).square()).sum();
    let clear = taps * taps.greater(0.02 * taps.greatest());
    // With nothing to go by, all is unexplained.
    [clear / (clear.sum() + 1e-20), (missed + 1e-9) / ((weight * blurred.square()).sum() + 1e-9)]
}
