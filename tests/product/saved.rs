//! Weights and checkpoints that earlier releases saved. Add to this file; never change what it holds.

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::{Value, json};
use unsmear::Weights;
use unsmear::train::{Checkpoint, Confidence, Length};

use crate::scenes::assert_fails;

/// The built-in tensors of `nbdn` under each prefix, and the figures of any steps.
fn file(notes: &Value, prefixes: &[&str], steps: &[[f32; 4]]) -> Vec<u8> {
    let weights = Weights::built_in(unsmear::Method::Nbdn).unwrap().to_safetensors();
    let tensors = SafeTensors::deserialize(&weights).unwrap().tensors();
    let named = prefixes
        .iter()
        .flat_map(|prefix| tensors.iter().map(move |(name, t)| (format!("{prefix}{name}"), t.clone())));
    let figures = TensorView::new(Dtype::F32, vec![steps.len(), 4], bytemuck::cast_slice(steps)).unwrap();
    let all = named.chain((!steps.is_empty()).then(|| ("steps".into(), figures)));
    safetensors::serialize(all, Some([("unsmear".into(), notes.to_string())].into())).unwrap()
}

#[test]
fn format_1_opens_whole() {
    let ablation = json!({"cg_steps": 10, "confidence": "threshold", "constant_lambda": true, "stages": 3});
    let settings = json!({
        "ablation": ablation, "batch": 2, "crop": 96, "from_scratch": false, "init": 0, "length": {"steps": 4},
        "method": "nbdn", "optimizer": "muon", "photons": null, "pictures": 1813558076, "psfs": 514032540,
        "rate": 0.25, "read_noise": 0.5, "schedule": "end-to-end", "seed": 7, "validation_crops": 16,
    });
    let validation = json!({"input_psnr": 23.5, "loss": 0.75, "psnr": 27.5, "step": 1});
    let notes = json!({
        "ablation": ablation, "method": "nbdn", "training": {"settings": settings, "validation": validation},
    });
    let with_format = |format: u32| {
        let mut notes = notes.clone();
        notes["format"] = format.into();
        file(&notes, &[""], &[])
    };
    let weights = Weights::from_safetensors(&with_format(1)).unwrap();
    assert_eq!(weights.ablation().confidence, Confidence::Threshold);
    assert!(weights.to_safetensors() == with_format(1));
    assert_fails(Weights::from_safetensors(&with_format(2)), "update unsmear");

    let header = json!({
        "best": notes, "current": {"ablation": ablation, "method": "nbdn", "training": null}, "format": 1,
        "loss_scale": 0.5, "phase": [0, 0], "seconds": 1.5, "settings": settings, "validations": [validation],
    });
    let bytes = file(&header, &["current.", "best.", "first.", "second."], &[[1.0, 2.0, 3.0, 4.0]]);
    let run = Checkpoint::from_bytes(&bytes).unwrap();
    assert_eq!(
        (run.settings().length, run.progress(), run.steps()[0].gradient_norm),
        (Length::Steps(4), 0.25, 3.0)
    );
    assert!(run.to_bytes() == bytes);
}
