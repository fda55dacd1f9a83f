//! Measuring an image's noise, detail and tone curve on patches spread over it, before any tile is restored.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use super::digest::{Digest, PATCH, Patches};
use super::field::Field;
use super::holes::Filled;
use super::levels::Levels;
use super::{Fidelity, Light, Options};
use crate::engine::{Plan, Storage};
use crate::graph::{Border, Graph, Layout, Shape, Tensor};
use crate::methods::noise::{self, Measurement, Probe};
use crate::methods::tone::{self, ToneCurve};
use crate::{Context, Encoding, Image, Method, Precision, Psf, Result, Size};

/// What a method's settings are chosen from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Measures {
    pub levels: Levels,
    pub findings: Option<Findings>,
    /// No PSF changes an image of one colour, whereas a network may.
    pub is_flat: bool,
    pub field: Option<Field>,
}

impl Measures {
    pub async fn of(
        digest: &Digest,
        field: Option<Field>,
        survey: Option<&mut Survey>,
        psf: &Psf,
        options: &Options,
    ) -> Result<Self> {
        let (mut levels, is_flat) = (Levels::of(digest, psf, options), digest.is_of_one_colour());
        let findings = match survey {
            Some(survey) if !is_flat && (measures_noise(options) || levels.seeks_curve) => {
                Some(survey.run(&digest.mosaic(), psf, &levels).await?)
            }
            _ => None,
        };
        // Whatever smoothed the noise has processed the image.
        levels.rough |=
            options.fidelity == Fidelity::Auto && findings.is_some_and(|found| found.noise_is_smoothed);
        Ok(Self { levels, findings, is_flat, field })
    }
}

/// In the methods' units.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Findings {
    pub shot: f32,
    pub read: f32,
    /// The mean square of the coarse detail, noise included, and what a scene with a mean
    /// squared gradient of 1 would add to it.
    pub activity: f32,
    pub activity_gain: f32,
    pub noise_is_smoothed: bool,
    /// The tone curve's.
    pub exponent: f32,
}

pub struct Survey {
    plan: Plan,
    /// The patches, which of their samples were seen, the expectations, and the probe.
    inputs: Vec<Storage>,
    outputs: [Storage; 5],
    /// The channel, top and left of each patch of the mosaic.
    patches: Vec<[usize; 3]>,
    extent: [u32; 2],
    /// The last one, and what it was made for.
    probe: Option<((Psf, bool), Probe)>,
}

impl Survey {
    /// `None` if these options need no measurement.
    pub async fn if_needed(context: &Context, size: Size, options: &Options) -> Result<Option<Self>> {
        Ok(if is_needed(options) { Some(Self::new(context, size, options).await?) } else { None })
    }

    async fn new(context: &Context, size: Size, options: &Options) -> Result<Self> {
        let Patches { channels, tops, lefts, extent } = Patches::of(size);
        let mut patches = Vec::new();
        for (channel, row) in
            (0..channels.len()).flat_map(|channel| (0..tops.len()).map(move |row| (channel, row)))
        {
            patches.extend(
                (0..lefts.len())
                    .map(|column| [channel, row * extent[0] as usize, column * extent[1] as usize]),
            );
        }

        let (compiled, inputs, outputs) = {
            let graph = Graph::default();
            let stack = Shape::new(1, patches.len() as u32, extent[0], extent[1]);
            let [y, seen, expected] = [stack, stack, Shape::SCALAR.with_channels(4)]
                .map(|shape| graph.input(shape, Layout::Planes));
            let probe = probe_inputs(&graph);
            let inputs = Vec::from_iter([y, seen, expected].into_iter().chain(probe).map(Tensor::id));
            let [inverse_white, exponent, toe, seeks_curve] =
                [0, 1, 2, 3].map(|index| expected.channel(index));
            let expected = Expectations { inverse_white, curve: ToneCurve { exponent, toe }, seeks_curve };
            let (found, exponent) = record(options, [y, seen], expected, probe);
            let outputs = [found.shot, found.read, found.activity, found.is_smoothed, exponent]
                .map(|value| value.output(Layout::Planes));
            (context.target(Precision::F32).compile(&graph), inputs, outputs)
        };
        let inputs = inputs.iter().map(|id| compiled.storage[id]).collect();
        let outputs = outputs.map(|id| compiled.storage[&id]);
        Ok(Self {
            plan: Plan::new(context, &compiled.program).await?,
            inputs,
            outputs,
            patches,
            extent,
            probe: None,
        })
    }

    pub fn peak_memory(&self) -> u64 {
        self.plan.cost().peak_memory
    }

    async fn run(&mut self, mosaic: &Image, psf: &Psf, levels: &Levels) -> Result<Findings> {
        let key = (psf.clone(), mosaic.encoding.compressed);
        let cached = self.probe.take().filter(|(earlier, _)| *earlier == key);
        let (_, probe) =
            self.probe.insert(cached.unwrap_or_else(|| (key, probe(psf, self.extent, mosaic.encoding))));

        let (channels, [height, width]) =
            (mosaic.size().channels as usize, self.extent.map(|len| len as usize));
        let cut = |image: &Image, convert: &dyn Fn(f32) -> f32| {
            let mut samples = Vec::with_capacity(self.patches.len() * height * width);
            for &[channel, top, left] in &self.patches {
                for row in image.rows().skip(top).take(height) {
                    samples.extend(
                        row[left * channels + channel..]
                            .iter()
                            .step_by(channels)
                            .take(width)
                            .map(|&v| convert(v)),
                    );
                }
            }
            samples
        };
        let samples = cut(Filled::new(mosaic).scene().image, &|value| (value - levels.zero) / levels.range);
        let seen = cut(mosaic, &|value| f32::from(value.is_finite()));
        let expected = [levels.inverse_white(), levels.exponent, levels.toe, f32::from(levels.seeks_curve)];
        let values = [&samples[..], &seen, &expected].into_iter().chain(probe.arrays());
        self.plan.write(&Vec::from_iter(self.inputs.iter().copied().zip(values))).await?;
        self.plan.run(&mut |_| ControlFlow::Continue(())).await?;
        let activity_gain = probe.coarse_gain;
        self.plan
            .read(&self.outputs, |found| Findings {
                shot: found[0],
                read: found[1],
                activity: found[2],
                noise_is_smoothed: found[3] > 0.0,
                exponent: found[4],
                activity_gain,
            })
            .await
    }
}

pub fn is_needed(options: &Options) -> bool {
    measures_noise(options) || may_seek_curve(options)
}

pub fn measures_noise(options: &Options) -> bool {
    match options.method {
        Method::Unified => options.noise.is_none() && options.gain.is_none(),
        method => !method.is_network(),
    }
}

fn may_seek_curve(options: &Options) -> bool {
    options.models_tone() && options.light == Light::Auto
}

/// For patches of this height and width.
pub fn probe(psf: &Psf, extent: [u32; 2], encoding: Encoding) -> Probe {
    Probe::new(psf, (f64::from(extent[0].min(extent[1])) / 12.0).clamp(1.0, 8.0), encoding.compressed)
}

/// In the order of [`Probe::arrays`].
pub fn probe_inputs(graph: &Graph) -> [Tensor<'_>; 5] {
    let filter = Shape::new(1, 1, noise::SIDE as u32, noise::SIDE as u32);
    [filter, filter, filter, Shape::SCALAR, filter].map(|shape| graph.input(shape, Layout::Planes))
}

/// What is known of an image before it is measured.
#[derive(Clone, Copy)]
pub struct Expectations<'g> {
    pub inverse_white: Tensor<'g>,
    pub curve: ToneCurve<'g>,
    /// 1 if the picture may show another exponent.
    pub seeks_curve: Tensor<'g>,
}

/// The noise, and the tone curve's exponent. `y` and `seen` hold the patches as their channels.
pub fn record<'g>(
    options: &Options,
    [y, seen]: [Tensor<'g>; 2],
    expected: Expectations<'g>,
    [filters @ .., psf]: [Tensor<'g>; 5],
) -> (Measurement<'g>, Tensor<'g>) {
    let extent = [y.shape().height, y.shape().width];
    let inner = extent.map(|len| len.saturating_sub(2).max(1));
    let corner = extent.map(|len| u32::from(len > 2));
    // In the middle of this canvas, no filter reaches from a small patch to where it wraps round.
    let canvas = extent.map(|len| (len + noise::SIDE as u32 - 1).next_multiple_of(32).min(PATCH));
    let place = [0, 1].map(|axis| (canvas[axis] - extent[axis]) / 2);
    let inside =
        seen.crop(corner, inner).pad([0, 1].map(|axis| place[axis] + corner[axis]), canvas, Border::Zero);
    let y = y.pad(place, canvas, Border::Nearest);
    let noise = noise::record(y, inside, expected.inverse_white, filters);
    let curve = expected.curve;
    if !may_seek_curve(options) {
        return (noise, curve.exponent);
    }
    (noise, expected.seeks_curve.select(tone::likely_exponent(y, inside, psf, curve), curve.exponent))
}
