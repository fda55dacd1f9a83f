//! A frame's automatic settings, found on the device from patches of it.

use wgpu::CommandEncoder;

use super::on_device;
use super::transfer::Part;
use crate::engine::{Plan, Storage};
use crate::graph::{Graph, Layout, Shape, Tensor};
use crate::methods::tone::ToneCurve;
use crate::restore::digest::{Digest, Patches};
use crate::restore::levels::Levels;
use crate::restore::settings::{self, Noise, Settings};
use crate::restore::{Fidelity, Options, survey};
use crate::{Context, Encoding, Image, NoiseSource, Precision, Psf, Result, Size};

pub struct Meter {
    pub plan: Plan,
    /// The patches, and which of their pixels were seen.
    pub patches: [Storage; 2],
    pub parts: Vec<Part>,
    /// What the options say, and how far a measurement may overrule it.
    given: [Storage; 2],
    probe: [Storage; 5],
    settings: Storage,
    extent: [u32; 2],
    surveys: bool,
}

impl Meter {
    pub async fn new(context: &Context, size: Size, options: &Options) -> Result<Self> {
        let (Patches { tops, lefts, extent: [height, width], .. }, frame) =
            (Patches::of(size), [size.width, size.height]);
        let corners = tops.iter().flat_map(|&top| lefts.iter().map(move |&left| [left, top]));
        let part = |(index, corner)| Part {
            frame,
            corner,
            size: [width, height],
            first: index * width * height,
            pitch: width,
        };
        let (parts, surveys) = (Vec::from_iter((0..).zip(corners).map(part)), survey::is_needed(options));
        let (compiled, inputs, settings) = {
            let graph = Graph::default();
            let shape = Shape::new(parts.len() as u32, size.channels, height, width);
            let patches = [
                graph.input(shape, Layout::Interleaved),
                graph.input(shape.with_channels(1), Layout::Planes),
            ];
            let given = [settings::COUNT, 4]
                .map(|count| graph.input(Shape::SCALAR.with_channels(count), Layout::Planes));
            let probe = survey::probe_inputs(&graph);
            let settings = record(options, patches, given, surveys.then_some(probe)).output(Layout::Planes);
            let inputs = (patches.map(Tensor::id), given.map(Tensor::id), probe.map(Tensor::id));
            (context.target(Precision::F32).compile(&graph), inputs, settings)
        };
        let place = |id| compiled.storage[&id];
        let (patches, given, probe, settings) =
            (inputs.0.map(place), inputs.1.map(place), inputs.2.map(place), place(settings));
        Ok(Self {
            plan: Plan::new(context, &compiled.program).await?,
            patches,
            parts,
            given,
            probe,
            settings,
            extent: [height, width],
            surveys,
        })
    }

    pub fn set(&self, encoding: Encoding, psf: &Psf, options: &Options) {
        // Levels cannot wait for a frame, so they are those of one that runs from 0 to 1.
        let nominal =
            Image::new(Size { width: 2, height: 1, channels: 1 }, vec![0.0, 1.0]).expect("two pixels");
        let levels = Levels::of(&Digest::of(&nominal.with_encoding(encoding), psf), psf, options);
        let (noise, probe) = (
            Noise::choose(options, &levels, &encoding, None),
            self.surveys.then(|| survey::probe(psf, self.extent, encoding)),
        );
        let mut settings = Settings::choose(options, &levels, noise, None);
        if let Some(probe) = probe {
            settings.activity_gain = probe.coarse_gain;
            self.probe
                .into_iter()
                .zip(probe.arrays())
                .for_each(|(storage, values)| on_device(&self.plan).queue_write(storage, 0, values));
        }
        let rounding = if encoding.processed { 12f32.sqrt().recip() / 255.0 } else { 0.0 };
        let leeway = [
            f32::from(noise.source == NoiseSource::Estimated),
            f32::from(options.fidelity == Fidelity::Auto && survey::measures_noise(options)),
            rounding,
            f32::from(levels.seeks_curve),
        ];
        on_device(&self.plan).queue_write(self.given[0], 0, &settings.into_vec());
        on_device(&self.plan).queue_write(self.given[1], 0, &leeway);
    }

    /// Measures the patches, and hands the settings to another plan.
    pub fn encode(&self, encoder: &mut CommandEncoder, (to, offset): (&wgpu::Buffer, u64)) {
        on_device(&self.plan).encode_whole(encoder);
        let (from, start) = on_device(&self.plan).locate(self.settings);
        encoder.copy_buffer_to_buffer(from, start, to, offset, self.settings.bytes());
    }
}

fn record<'g>(
    options: &Options,
    [samples, seen]: [Tensor<'g>; 2],
    [given, leeway]: [Tensor<'g>; 2],
    probe: Option<[Tensor<'g>; 5]>,
) -> Tensor<'g> {
    let (mut set, shape) = (Settings::from_channels(given), samples.shape());
    let [estimates_noise, may_be_rough, rounding, seeks_curve] =
        [0, 1, 2, 3].map(|index| leeway.channel(index));
    let y = (samples - set.zero) / set.range;
    let average = |x: Tensor<'g>| {
        (x * seen).sum_to(Shape::SCALAR.with_channels(shape.channels)) / seen.sum_to(Shape::SCALAR).max(1.0)
    };
    let mean = average(y);
    [set.red_mean, set.green_mean, set.blue_mean] =
        [0, 1, 2].map(|channel| mean.channel(channel % shape.channels));
    (set.mean, set.variance) = (mean.mean_channels(), average((y - mean).square()).mean_channels());
    if let Some(probe) = probe {
        let stack = Shape::new(1, shape.batch * shape.channels, shape.height, shape.width);
        let [y, seen] = [seen.select(y, mean), seen.expand(shape)].map(|x| x.reshape(stack));
        let curve = ToneCurve { exponent: set.exponent, toe: set.toe };
        let expected = survey::Expectations { inverse_white: set.inverse_white, curve, seeks_curve };
        let (found, exponent) = survey::record(options, [y, seen], expected, probe);
        set.exponent = exponent;
        set.shot = estimates_noise.select(found.shot, set.shot);
        set.read = estimates_noise.select(found.read.max(set.read).max(rounding), set.read);
        (set.rough, set.activity) = (set.rough.max(may_be_rough * found.is_smoothed), found.activity);
    }
    Tensor::join(&set.into_vec())
}
