//! Testing an adapter: one small job for each method and a few steps of training, against the results
//! of an adapter that agrees with the PyTorch oracle.

use std::ops::ControlFlow;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::Serialize;

use crate::image::statistics::{psnr, quantile};
use crate::train::{self, Pictures, Trainer};
use crate::{Context, Image, Method, Options, Precision, Psf, PsfShape, Result, Size, Tier, restore};

const EXPECTED: &[u8] = include_bytes!("../assets/check.safetensors");
const SIZE: Size = Size { width: 56, height: 48, channels: 3 };
/// In about one step of fifteen, rounding tips a value over a threshold and moves the gradient. So
/// the median of these counts.
const TRAINING_STEPS: u64 = 5;

/// The outcome of one job. It displays as a row of a table.
#[derive(Clone, Debug, Serialize)]
pub struct Check {
    job: String,
    tier: Tier,
    /// In dB. For training, it is that of the loss and the gradient's norm, relative to their size.
    agreement: f64,
    /// A second run gave the same bits.
    repeats: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    /// It agreed with the expected result, and repeated.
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

/// With no method, it is the loss and the gradient's norm of each step of training.
async fn job(
    context: &Context,
    input: &Image,
    method: Option<Method>,
    precision: Precision,
) -> Result<Vec<f32>> {
    if let Some(method) = method {
        let mut options = Options::default();
        (options.method, options.precision) = (method, precision);
        return Ok(restore(context, input, &psf()?, &options).await?.image.into_samples());
    }
    let (mut pictures, mut options) = (Pictures::default(), train::Options::default());
    (0..2).try_for_each(|seed| pictures.add(&scene(seed)?))?;
    options.steps = Some(TRAINING_STEPS);
    // At this rate, an odd step leaves no mark on the next.
    options.rate = Some(1e-8);
    (options.batch, options.crop, options.validation_crops) = (Some(1), Some(48), Some(1));
    (options.psfs, options.read_noise, options.precision) = (vec![psf()?], Some(0.02), precision);
    let run = Trainer::new(context, &pictures, &options)?.run(|_| ControlFlow::Continue(())).await?;
    Ok(run.steps().iter().flat_map(|step| [step.loss, step.gradient_norm]).collect())
}

/// In dB.
fn agreement(method: Option<Method>, result: &[f32], exact: &[f32]) -> f64 {
    let pairs = result.iter().zip(exact);
    if method.is_some() {
        return psnr(pairs.map(|(a, b)| a - b));
    }
    let errors = Vec::from_iter(pairs.map(|(a, b)| a / b - 1.0));
    quantile(errors.chunks(2).map(|step| psnr(step.iter().copied())), 0.5)
}

fn jobs() -> impl Iterator<Item = (String, Option<Method>)> {
    Method::ALL
        .map(|method| (method.to_string(), Some(method)))
        .into_iter()
        .chain([("training".into(), None)])
}

fn stored(name: &str) -> Vec<f32> {
    let file = SafeTensors::deserialize(EXPECTED).expect("our own file");
    bytemuck::pod_collect_to_vec(file.tensor(name).expect("our own file").data())
}

fn input() -> Image {
    Image::new(SIZE, stored("input")).expect("our own size")
}

/// Tests that a device gives the right picture with every method, and trains as it should. Each
/// job runs in f32, and the networks also in each faster tier.
pub async fn check(context: &Context) -> Vec<Check> {
    let mut checks = Vec::new();
    for (name, method) in jobs() {
        let tiers =
            if method.is_none_or(Method::is_network) { context.usual_tiers() } else { vec![Tier::F32] };
        for tier in tiers {
            let exact = stored(&name);
            let run = async || job(context, &input(), method, tier.into()).await;
            let runs: Result<_> = async { Ok([run().await?, run().await?]) }.await;
            let agreement = runs.as_ref().map_or(0.0, |[first, _]| agreement(method, first, &exact));
            let least = match (method, tier) {
                (Some(_), Tier::F32) => 90.0,
                (None, Tier::F32) => 70.0,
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

/// The file of expected results, from this device.
pub async fn record(context: &Context) -> Result<Vec<u8>> {
    let mut results = vec![("input".to_owned(), stored("input"))];
    for (name, method) in jobs() {
        results.push((name, job(context, &input(), method, Precision::F32).await?));
    }
    let views = results.iter().map(|(name, values)| {
        (name, TensorView::new(Dtype::F32, vec![values.len()], bytemuck::cast_slice(values)).expect("a row"))
    });
    Ok(safetensors::serialize(views, None).expect("a small header"))
}
