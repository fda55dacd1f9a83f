//! Better built-in weights: training goes on from where it last stopped, and its result is adopted
//! only if no suite scores it lower.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use half::f16;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::Value;

use crate::{Outcome, cargo, root, run, unsmear};

/// Smaller tensors hold step sizes and statistics, which need f32.
const LEAST_HALVED: usize = 2048;

/// `flags` go to `unsmear train`. The run is kept outside the work tree, which may be cleaned.
pub fn train(network: &str, photos: [&str; 2], flags: &[String]) -> Outcome {
    let folder = cache()?;
    std::fs::create_dir_all(&folder).map_err(|error| format!("cannot make {folder:?}: {error}"))?;
    let weights = folder.join(format!("{network}.safetensors"));
    build()?;
    run(unsmear("release").args(["train", network, "--schedule", "steady", "-o"]).arg(&weights).args(flags))?;
    adopt(network, photos, &weights)
}

/// `photos` are a folder of day photos, and one of night photos.
pub fn adopt(network: &str, photos: [&str; 2], weights: &Path) -> Outcome {
    let built_in = root().join(format!("assets/weights/{network}.safetensors"));
    let candidate = crate::target().join(format!("{network}.safetensors"));
    let bytes = std::fs::read(weights).map_err(|error| format!("cannot read {weights:?}: {error}"))?;
    let bytes = halved(&bytes).map_err(|error| format!("cannot use {weights:?}: {error}"))?;
    std::fs::write(&candidate, bytes).map_err(|error| format!("cannot write {candidate:?}: {error}"))?;

    build()?;
    let before = scores(network, photos, &built_in)?;
    let after = scores(network, photos, &candidate)?;
    let mut losses = 0;
    for (old, new) in before.iter().zip(&after) {
        let is_worse = new.psnr < old.psnr || new.ssim < old.ssim;
        let remark = if is_worse { "  worse" } else { "" };
        println!(
            "{:<18} {:.2} dB {:.4} -> {:.2} dB {:.4}{remark}",
            old.case, old.psnr, old.ssim, new.psnr, new.ssim
        );
        losses += usize::from(is_worse);
    }
    if losses > 0 {
        return Err(format!("{losses} cases are worse, so the built-in weights stay; train for longer"));
    }
    std::fs::copy(&candidate, &built_in).map_err(|error| format!("cannot write {built_in:?}: {error}"))?;
    build()?;
    run(unsmear("release").args(["adapters", "--record", "assets/check.safetensors"]))?;
    println!("Replaced the weights of {network}. Bring docs/results.md and docs/model-card.md up to date.");
    Ok(())
}

fn build() -> Outcome {
    run(cargo().args(["build", "--locked", "--release"]))
}

fn cache() -> Outcome<PathBuf> {
    let home = std::env::home_dir().ok_or("there is no home folder to keep the run in")?;
    Ok(home.join(".cache/unsmear-training"))
}

struct Score {
    case: String,
    psnr: f64,
    ssim: f64,
}

fn scores(network: &str, photos: [&str; 2], weights: &Path) -> Outcome<Vec<Score>> {
    let mut scores = Vec::new();
    let [day, night] = photos;
    // `dpir` restores each whole photo sixteen times.
    for trial in [["paper,photons,camera", day, "16"], ["dpir", day, "2"], ["night", night, "16"]] {
        scores.extend(evaluate(network, trial, weights)?);
    }
    Ok(scores)
}

fn evaluate(network: &str, [suites, photos, count]: [&str; 3], weights: &Path) -> Outcome<Vec<Score>> {
    let mut command = unsmear("release");
    command.args(["evaluate", "--json", "--suite", suites, "--limit", count]);
    command.args(["--method", network, "--images", photos, "--weights"]).arg(weights);
    let output =
        command.stderr(Stdio::inherit()).output().map_err(|error| format!("{command:?}: {error}"))?;
    if !output.status.success() {
        return Err(format!("{command:?} ended with {}", output.status));
    }
    let score = |line: &str| {
        let row: Value = serde_json::from_str(line).ok()?;
        Some(Score {
            case: format!("{} {}", row["suite"].as_str()?, row["case"].as_str()?),
            psnr: row["restored"]["psnr"].as_f64()?,
            ssim: row["restored"]["ssim"].as_f64()?,
        })
    };
    let text = String::from_utf8_lossy(&output.stdout);
    text.lines().map(|line| score(line).ok_or(format!("{line} is no score"))).collect()
}

/// The file with its large filters in f16, which halves what every program embeds.
fn halved(bytes: &[u8]) -> Result<Vec<u8>, safetensors::SafeTensorError> {
    let (_, header) = SafeTensors::read_metadata(bytes)?;
    let tensors = SafeTensors::deserialize(bytes)?.tensors();
    let convert = |tensor: &TensorView<'_>| {
        let (values, _) = tensor.data().as_chunks();
        if tensor.dtype() != Dtype::F32 || values.len() < LEAST_HALVED {
            return (tensor.dtype(), tensor.data().to_vec());
        }
        let halves = values.iter().map(|&value| f16::from_f32(f32::from_le_bytes(value)));
        (Dtype::F16, halves.flat_map(f16::to_le_bytes).collect())
    };
    let converted = Vec::from_iter(tensors.iter().map(|(_, tensor)| convert(tensor)));
    let mut views = Vec::new();
    for ((name, tensor), (dtype, data)) in tensors.iter().zip(&converted) {
        views.push((name, TensorView::new(*dtype, tensor.shape().to_vec(), data)?));
    }
    safetensors::serialize(views, header.metadata().clone())
}
