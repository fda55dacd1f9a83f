//! `unsmear adapters --check`: one small job for each method and one step of training, against the
//! results of an adapter that agrees with the PyTorch oracle.

use std::ops::ControlFlow;

use pollster::block_on;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::Serialize;
use unsmear::train::{self, Pictures, Trainer};
use unsmear::{
    Boundary, Context, Image, Method, Options, Precision, Psf, PsfShape, Result, Size, Tier, blocking,
};

use super::metrics::Score;

const EXPECTED: &[u8] = include_bytes!("../../assets/check.safetensors");
const SIZE: Size = Size { width: 56, height: 48, channels: 3 };

#[derive(Serialize)]
pub struct Check {
    job: String,
    tier: Tier,
    /// In dB. For training, it is that of the loss and the gradient's norm, relative to their size.
    agreement: f64,
    /// A second run gave the same bits.
    repeats: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    pub passed: bool,
}

impl std::fmt::Display for Check {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { job, tier, agreement, repeats, error, passed } = self;
        let remark = error.as_deref().unwrap_or(if *repeats { "" } else { "a second run differed" });
        write!(
            f,
            "{:<6} {job:<15} {tier:<18} {agreement:>4.0} dB {remark}",
            if *passed { "ok" } else { "FAILED" }
        )
    }
}

/// Whole numbers and one division, so that it is the same on every host.
fn scene(seed: u32) -> Result<Image> {
    let sample = |i: u32| {
        let (x, y, c) = (i / 3 % SIZE.width + seed, i / 3 / SIZE.width, i % 3);
        let (boxes, grain) = (
            (x / 9 * 5 + (y + x / 4) / 7 * 3 + c * (x / 14)) % 8,
            i.wrapping_mul(i).wrapping_mul(2_654_435_761) >> 29,
        );
        (24 * boxes + x + grain) as f32 / 256.0
    };
    Image::new(SIZE, (0..SIZE.samples()? as u32).map(sample).collect())
}

fn psf() -> Result<Psf> {
    PsfShape::Motion { length: 7.0, degrees: 30.0 }.to_psf()
}

/// With no method, a step of training.
fn job(context: &Context, input: &Image, method: Option<Method>, precision: Precision) -> Result<Vec<f32>> {
    if let Some(method) = method {
        let mut options = Options::default();
        (options.method, options.precision) = (method, precision);
        return Ok(blocking::restore(context, input, &psf()?, &options)?.image.into_samples());
    }
    let (mut pictures, mut options) = (Pictures::default(), train::Options::default());
    (0..2).try_for_each(|seed| pictures.add(&scene(seed)?))?;
    (options.steps, options.batch, options.crop, options.validation_crops) =
        (Some(1), Some(1), Some(48), Some(1));
    (options.psfs, options.read_noise, options.precision) = (vec![psf()?], Some(0.02), precision);
    let step =
        block_on(Trainer::new(context, &pictures, &options)?.run(|_| ControlFlow::Continue(())))?.steps()[0];
    Ok(vec![step.loss, step.gradient_norm])
}

fn jobs() -> impl Iterator<Item = (String, Option<Method>)> {
    Method::ALL
        .map(|method| (method.to_string(), Some(method)))
        .into_iter()
        .chain([("training".into(), None)])
}

/// Each job in f32, and the networks also in the adapter's default tier.
pub fn run(context: &Context) -> Vec<Check> {
    let file = SafeTensors::deserialize(EXPECTED).expect("our own file");
    let expected =
        |name: &str| bytemuck::pod_collect_to_vec::<u8, f32>(file.tensor(name).expect("our own file").data());
    let image = |samples| Image::new(SIZE, samples).expect("our own size");
    let (input, mut checks) = (image(expected("input")), Vec::new());
    for (name, method) in jobs() {
        let has_tiers = method.is_none_or(Method::is_network) && context.tier(Precision::Auto) != Tier::F32;
        for precision in [Precision::F32, Precision::Auto].into_iter().take(1 + usize::from(has_tiers)) {
            let (tier, exact) = (context.tier(precision), expected(&name));
            let runs = (0..2).map(|_| job(context, &input, method, precision)).collect::<Result<Vec<_>>>();
            let agreement = runs.as_ref().map_or(0.0, |runs| match method {
                Some(_) => Score::psnr(runs[0].iter().zip(&exact).map(|(&a, &b)| a - b)),
                None => Score::psnr(runs[0].iter().zip(&exact).map(|(&a, &b)| a / b - 1.0)),
            });
            let least = match (method, tier) {
                (_, Tier::F32) => 60.0,
                (Some(_), _) => 50.0,
                (None, _) => 30.0,
            };
            let (repeats, error) = (
                runs.as_ref().is_ok_and(|runs| runs[0] == runs[1]),
                runs.err().map(|error| error.to_string()),
            );
            checks.push(Check {
                job: name.clone(),
                tier,
                agreement: agreement.min(200.0),
                repeats,
                error,
                passed: repeats && agreement >= least,
            });
        }
    }
    checks
}

pub fn record(context: &Context) -> Result<Vec<u8>> {
    let mut input = blocking::blur(context, &scene(0)?, &psf()?, Boundary::Open)?;
    let sensor = super::sensor::Sensor { noise: Some(0.01), ..Default::default() };
    sensor.expose(&mut input, &mut <rand::rngs::ChaCha8Rng as rand::SeedableRng>::seed_from_u64(0));
    let mut results = vec![("input".to_owned(), input.samples().to_vec())];
    for (name, method) in jobs() {
        results.push((name, job(context, &input, method, Precision::F32)?));
    }
    let views = results.iter().map(|(name, values)| {
        (name, TensorView::new(Dtype::F32, vec![values.len()], bytemuck::cast_slice(values)).expect("a row"))
    });
    Ok(safetensors::serialize(views, None).expect("a small header"))
}
