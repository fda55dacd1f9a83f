//! Measuring an image's noise, detail and tone curve on patches spread over it. A survey turns the
//! settings that were expected into those to use, on the device, so frames need read nothing back.

use std::ops::ControlFlow;

use super::patches::{PATCH, Patches};
use crate::engine::{Compiled, Context, Plan, Storage};
use crate::error::Result;
use crate::graph::{Border, Graph, Layout, Shape, Tensor};
use crate::image::Image;
use crate::method::Method;
use crate::physics::holes;
use crate::physics::noise::{self, Probe};
use crate::physics::tone::{self, ToneCurve};
use crate::pipeline::options::{Light, Options};
use crate::pipeline::settings::{self, Settings};
use crate::program::Precision;
use crate::psf::Psf;

/// What a survey is planned for.
#[derive(Clone, Copy, PartialEq)]
pub struct Questions {
    /// The noise and the detail.
    pub noise: bool,
    pub tone: bool,
    /// The means and the variance, where the host cannot know them.
    pub moments: bool,
    /// Some samples may be no data.
    pub has_holes: bool,
}

impl Questions {
    pub const NONE: Self = Self { noise: false, tone: false, moments: false, has_holes: false };

    pub fn of(options: &Options) -> Self {
        let noise = match options.method {
            Method::Unified => options.noise.or(options.gain).is_none(),
            method => !method.is_paper_network(),
        };
        Self { noise, tone: options.models_tone() && options.light == Light::Auto, ..Self::NONE }
    }

    pub fn need_probe(self) -> bool {
        self.noise || self.tone
    }
}

pub struct Survey {
    pub plan: Plan,
    /// The patches, one after another.
    pub samples: Storage,
    expected: Storage,
    /// In the order of [`Probe::arrays`].
    filters: [Storage; 5],
    pub settings: Storage,
    patches: Patches,
    questions: Questions,
    /// The last one, with the PSF and the compression that it was made for.
    probe: Option<((Psf, bool), Probe)>,
}

impl Survey {
    pub async fn new(context: &Context, patches: Patches, questions: Questions) -> Result<Self> {
        let (program, [samples, expected, settings], filters) = {
            let Patches { channels, tops, lefts, extent: [height, width] } = patches.clone();
            let graph = Graph::default();
            let shape = Shape::new((tops.len() * lefts.len()) as u32, channels, height, width);
            let samples = graph.input(shape, Layout::Interleaved);
            let expected = graph.input(Shape::SCALAR.with_channels(settings::COUNT), Layout::Planes);
            let filter = Shape::new(1, 1, noise::SIDE as u32, noise::SIDE as u32);
            let filters = [filter, filter, filter, Shape::SCALAR, filter]
                .map(|shape| graph.input(shape, Layout::Planes));
            let found = record(questions, samples, Settings::from_channels(expected), filters);
            let found = Tensor::join(&found.into_vec()).output(Layout::Planes);
            let Compiled { program, storage } = context.target(Precision::F32).compile(&graph);
            let arrays = [samples.id(), expected.id(), found].map(|id| storage[&id]);
            (program, arrays, filters.map(|filter| storage[&filter.id()]))
        };
        let plan = Plan::new(context, &program).await?;
        Ok(Self { plan, samples, expected, filters, settings, patches, questions, probe: None })
    }

    pub fn is_for(&self, patches: &Patches, questions: Questions) -> bool {
        (&self.patches, self.questions) == (patches, questions)
    }

    /// The values of every input but the patches.
    pub fn inputs(
        &mut self,
        mut expected: Settings<f32>,
        psf: &Psf,
        is_smoothed: bool,
    ) -> Vec<(Storage, Vec<f32>)> {
        let mut inputs = Vec::new();
        if self.questions.need_probe() {
            let key = (psf.clone(), is_smoothed);
            let reach =
                (f64::from(self.patches.extent[0].min(self.patches.extent[1])) / 12.0).clamp(1.0, 8.0);
            let kept = self.probe.take().filter(|(earlier, _)| *earlier == key);
            let (_, probe) =
                self.probe.insert(kept.unwrap_or_else(|| (key, Probe::new(psf, reach, is_smoothed))));
            expected.activity_gain = probe.coarse_gain;
            inputs.extend(self.filters.into_iter().zip(probe.arrays().map(<[f32]>::to_vec)));
        }
        inputs.push((self.expected, expected.into_vec()));
        inputs
    }

    pub async fn run(&mut self, mosaic: &Image, psf: &Psf, expected: Settings<f32>) -> Result<Settings<f32>> {
        let [height, width] = self.patches.extent;
        let mut samples = Vec::with_capacity(mosaic.samples().len());
        for top in (0..mosaic.size().height).step_by(height as usize) {
            for left in (0..mosaic.size().width).step_by(width as usize) {
                samples.extend(mosaic.crop(left, top, width, height)?.samples());
            }
        }
        let is_smoothed = mosaic.encoding.compressed || mosaic.encoding.demosaiced;
        for (storage, values) in self.inputs(expected, psf, is_smoothed) {
            self.plan.write(&[(storage, &values)]).await?;
        }
        self.plan.write(&[(self.samples, &samples)]).await?;
        self.plan.run(&mut |_| ControlFlow::Continue(())).await?;
        self.plan.read(&[self.settings], |values| Settings::from_values(values.iter().copied())).await
    }
}

fn record<'g>(
    questions: Questions,
    samples: Tensor<'g>,
    mut set: Settings<Tensor<'g>>,
    [filters @ .., psf]: [Tensor<'g>; 5],
) -> Settings<Tensor<'g>> {
    let shape = samples.shape();
    let seen = samples.is_finite();
    let y = seen.select(set.scaled(samples), 0.0);
    if questions.moments {
        let each = Shape::SCALAR.with_channels(shape.channels);
        let average = |x: Tensor<'g>| (x * seen).sum_to(each) / seen.sum_to(each).max(1.0);
        let means = average(y);
        [set.red_mean, set.green_mean, set.blue_mean] =
            [0, 1, 2].map(|index| means.channel(index % shape.channels));
        set.variance = average((y - means).square()).mean_channels();
        set.mean = means.mean_channels();
        set.sky = set.mean;
    }
    if !questions.need_probe() {
        return set;
    }

    let stack = Shape::new(1, shape.batch * shape.channels, shape.height, shape.width);
    let [mut y, seen] = [y, seen].map(|x| x.reshape(stack));
    if questions.has_holes {
        y = holes::filled(y, seen, set.sky);
    }
    let [y, inside] = on_canvas(y, seen);
    if questions.noise {
        let found = noise::record(y, inside, set.inverse_white, filters);
        set.shot = set.estimates_noise.select(found.shot, set.shot);
        set.read = set.estimates_noise.select(found.read.max(set.read), set.read);
        // Whatever smoothed the noise has processed the image.
        set.rough = set.rough.max(set.may_be_rough * found.is_smoothed);
        set.activity = found.activity;
    }
    if questions.tone {
        let expected = ToneCurve { exponent: set.exponent, toe: set.toe };
        set.exponent = set.seeks_curve.select(tone::likely_exponent(y, inside, psf, expected), set.exponent);
    }
    set
}

/// The patches on a canvas for the FFT, and where they were seen, less their edges.
fn on_canvas<'g>(y: Tensor<'g>, seen: Tensor<'g>) -> [Tensor<'g>; 2] {
    let extent = [y.shape().height, y.shape().width];
    let inner = extent.map(|len| len.saturating_sub(2).max(1));
    let corner = extent.map(|len| u32::from(len > 2));
    // In the middle of this canvas, no filter reaches from a small patch to where it wraps round.
    let canvas = extent.map(|len| (len + noise::SIDE as u32 - 1).next_multiple_of(32).min(PATCH));
    let place = [0, 1].map(|axis| (canvas[axis] - extent[axis]) / 2);
    let inside =
        seen.crop(corner, inner).pad([0, 1].map(|axis| place[axis] + corner[axis]), canvas, Border::Zero);
    [y.pad(place, canvas, Border::Nearest), inside]
}
