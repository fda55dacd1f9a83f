//! Measuring an image's noise and detail on patches spread over it, before any tile is restored.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use super::digest::{Digest, PATCH, Patches};
use super::holes::Filled;
use super::levels::Levels;
use super::{Fidelity, Options};
use crate::engine::{Plan, Storage};
use crate::graph::{Border, Graph, Layout, Shape, Tensor};
use crate::methods::noise::{self, Measurement, Probe};
use crate::{Context, Image, Method, Precision, Psf, Result, Size};

/// What a method's settings are chosen from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Measures {
    pub levels: Levels,
    pub findings: Option<Findings>,
    /// No PSF changes an image of one colour, whereas a network may.
    pub is_flat: bool,
}

impl Measures {
    pub async fn of(
        digest: &Digest,
        survey: Option<&mut Survey>,
        psf: &Psf,
        options: &Options,
    ) -> Result<Self> {
        let (mut levels, is_flat) = (Levels::of(digest, psf, options), digest.is_of_one_colour());
        let findings = match survey {
            Some(survey) if !is_flat => Some(survey.run(&digest.mosaic(), psf, &levels).await?),
            _ => None,
        };
        // Whatever smoothed the noise has processed the image.
        levels.rough |=
            options.fidelity == Fidelity::Auto && findings.is_some_and(|found| found.noise_is_smoothed);
        Ok(Self { levels, findings, is_flat })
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
}

pub struct Survey {
    plan: Plan,
    /// The patches, which of their samples were seen, one over the white level, and the probe.
    inputs: [Storage; 7],
    outputs: [Storage; 4],
    /// The channel, top and left of each patch of the mosaic.
    patches: Vec<[usize; 3]>,
    extent: [u32; 2],
    probe: Option<(Psf, Probe)>,
}

impl Survey {
    /// `None` if these options need no measurement.
    pub async fn if_needed(context: &Context, size: Size, options: &Options) -> Result<Option<Self>> {
        Ok(if is_needed(options) { Some(Self::new(context, size).await?) } else { None })
    }

    async fn new(context: &Context, size: Size) -> Result<Self> {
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
            let [y, seen, inverse_white] =
                [stack, stack, Shape::SCALAR].map(|shape| graph.input(shape, Layout::Planes));
            let probe @ [quiet, coarse, middle, share] = probe_inputs(&graph);
            let (inputs, found) = (
                [y, seen, inverse_white, quiet, coarse, middle, share],
                record(y, seen, inverse_white, probe),
            );
            let outputs = [found.shot, found.read, found.activity, found.is_smoothed]
                .map(|value| value.output(Layout::Planes));
            (context.target(Precision::F32).compile(&graph), inputs.map(|input| input.id()), outputs)
        };
        let (inputs, outputs) =
            (inputs.map(|id| compiled.storage[&id]), outputs.map(|id| compiled.storage[&id]));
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
        let cached = self.probe.take().filter(|(earlier, _)| earlier == psf);
        let (_, probe) = self.probe.insert(cached.unwrap_or_else(|| (psf.clone(), probe(psf, self.extent))));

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
        let values: [&[f32]; 7] = [
            &samples,
            &seen,
            &[levels.inverse_white()],
            &probe.quiet,
            &probe.coarse,
            &probe.middle,
            &[probe.middle_share],
        ];
        self.plan.write(&Vec::from_iter(self.inputs.into_iter().zip(values))).await?;
        self.plan.run(&mut |_| ControlFlow::Continue(())).await?;
        let activity_gain = probe.coarse_gain;
        self.plan
            .read(&self.outputs, |found| Findings {
                shot: found[0],
                read: found[1],
                activity: found[2],
                noise_is_smoothed: found[3] > 0.0,
                activity_gain,
            })
            .await
    }
}

pub fn is_needed(options: &Options) -> bool {
    match options.method {
        Method::Unified => options.noise.is_none() && options.gain.is_none(),
        method => !method.is_network(),
    }
}

/// For patches of this height and width.
pub fn probe(psf: &Psf, extent: [u32; 2]) -> Probe {
    Probe::new(psf, (f64::from(extent[0].min(extent[1])) / 12.0).clamp(1.0, 8.0))
}

pub fn probe_inputs(graph: &Graph) -> [Tensor<'_>; 4] {
    let filter = Shape::new(1, 1, noise::SIDE as u32, noise::SIDE as u32);
    [filter, filter, filter, Shape::SCALAR].map(|shape| graph.input(shape, Layout::Planes))
}

/// `y` and `seen` hold the patches as their channels.
pub fn record<'g>(
    y: Tensor<'g>,
    seen: Tensor<'g>,
    inverse_white: Tensor<'g>,
    probe: [Tensor<'g>; 4],
) -> Measurement<'g> {
    let extent = [y.shape().height, y.shape().width];
    let (inner, corner) =
        (extent.map(|len| len.saturating_sub(2).max(1)), extent.map(|len| u32::from(len > 2)));
    // In the middle of this canvas, no filter reaches from a small patch to where it wraps round.
    let canvas = extent.map(|len| (len + noise::SIDE as u32 - 1).next_multiple_of(32).min(PATCH));
    let place = [0, 1].map(|axis| (canvas[axis] - extent[axis]) / 2);
    let inside =
        seen.crop(corner, inner).pad([0, 1].map(|axis| place[axis] + corner[axis]), canvas, Border::Zero);
    noise::record(y.pad(place, canvas, Border::Nearest), inside, inverse_white, probe)
}
