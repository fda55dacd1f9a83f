//! Measuring an image's noise and detail on patches spread over it, before any tile is restored.

use std::ops::ControlFlow;

use super::levels::Levels;
use super::solver::Scene;
use crate::gpu::{Plan, Program, Storage};
use crate::graph::{Border, Graph, Layout, Shape};
use crate::methods::noise::{self, Probe};
use crate::{Context, Image, Precision, Psf, Result, Size, ops};

const PATCH: u32 = 256;
const MOST_PATCHES_ACROSS: u32 = 3;
const MOST_CHANNELS: u32 = 4;

/// In the methods' units.
#[derive(Clone, Copy)]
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
    /// The channel, top and left of each patch.
    patches: Vec<[usize; 3]>,
    extent: [u32; 2],
    probe: Option<(Psf, Probe)>,
}

impl Survey {
    pub async fn new(context: &Context, size: Size) -> Result<Self> {
        let extent = [size.height.min(PATCH), size.width.min(PATCH)];
        // The middles of up to `most` equal parts.
        let spread = |len: u32, extent: u32, most: u32| {
            let count = ((len + extent / 2) / extent).min(most) as usize;
            (0..count).map(move |index| (len - extent) as usize * (2 * index + 1) / (2 * count))
        };
        let mut patches = Vec::new();
        for channel in spread(size.channels + 1, 1, size.channels.min(MOST_CHANNELS)) {
            for top in spread(size.height, extent[0], MOST_PATCHES_ACROSS) {
                patches.extend(
                    spread(size.width, extent[1], MOST_PATCHES_ACROSS).map(|left| [channel, top, left]),
                );
            }
        }

        let (compiled, inputs, outputs) = {
            let graph = Graph::default();
            let filter = Shape::new(1, 1, noise::SIDE as u32, noise::SIDE as u32);
            let stack = Shape::new(1, patches.len() as u32, extent[0], extent[1]);
            let shapes = [stack, stack, Shape::SCALAR, filter, filter, filter, Shape::SCALAR];
            let inputs = shapes.map(|shape| graph.input(shape, Layout::Planes));
            let [y, seen, inverse_white, probe @ ..] = inputs;
            let [height, width] = extent.map(|len| len.saturating_sub(2).max(1));
            let corner = extent.map(|len| u32::from(len > 2));
            // In the middle, a small patch is far from where the canvas wraps round.
            let place = extent.map(|len| (PATCH - len) / 2);
            let inside = seen.crop(corner, [height, width]).pad(
                [0, 1].map(|axis| place[axis] + corner[axis]),
                [PATCH; 2],
                Border::Zero,
            );
            let found =
                noise::record(y.pad(place, [PATCH; 2], Border::Nearest), inside, inverse_white, probe);
            let outputs = [found.shot, found.read, found.activity, found.is_smoothed]
                .map(|value| value.output(Layout::Planes));
            (
                ops::compile(&graph, context.target(Precision::F32), Program::default()),
                inputs.map(|input| input.id()),
                outputs,
            )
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

    pub async fn run(&mut self, scene: Scene<'_>, psf: &Psf, levels: &Levels) -> Result<Findings> {
        let reach = (f64::from(self.extent[0].min(self.extent[1])) / 12.0).clamp(1.0, 8.0);
        let cached = self.probe.take().filter(|(earlier, _)| earlier == psf);
        let (_, probe) = self.probe.insert(cached.unwrap_or_else(|| (psf.clone(), Probe::new(psf, reach))));

        let (channels, [height, width]) =
            (scene.image.size().channels as usize, self.extent.map(|len| len as usize));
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
        let samples = cut(scene.image, &|value| (value - levels.zero) / levels.range);
        let seen = scene.with_holes.map_or_else(
            || vec![1.0; samples.len()],
            |image| cut(image, &|value| f32::from(value.is_finite())),
        );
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
