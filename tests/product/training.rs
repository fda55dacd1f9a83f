//! `unsmear train`. Its runs share one small size, and so the driver's compiled kernels.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use unsmear::io::{Depth, Document, Picture};
use unsmear::train::{Checkpoint, Confidence};
use unsmear::{Method, Weights};

use crate::folder::Folder;
use crate::scenes::*;

const SMALL: &str = "--images in --crop 48 --batch 1 --validation-crops 4 --psf disk:2";

/// `in` holds three parts of a photo.
fn folder() -> Folder {
    let (folder, whole) = (Folder::new(), mapped(&photo(3 * SIDE, SIDE), |v| 255.0 * v));
    std::fs::create_dir(folder.path("in")).unwrap();
    for index in 0..3 {
        let part = Picture::new(whole.crop(index * SIDE, 0, SIDE, SIDE).unwrap(), Depth::U8);
        Document::from(part).write(&folder.path(&format!("in/{index}.png"))).unwrap();
    }
    folder
}

fn checkpoint(folder: &Folder, run: &str) -> Checkpoint {
    Checkpoint::from_bytes(&folder.bytes(&format!("{run}.run/checkpoint.safetensors"))).unwrap()
}

#[test]
fn weights_carry_their_architecture() {
    let folder = folder();
    for (method, architecture) in [("unified", "2:8,16,24"), ("irestnet", "4:16"), ("nbdn", "4:16,16,24")] {
        let line =
            format!("train {method} {SMALL} --steps 2 -o {method}.safetensors --architecture {architecture}");
        folder.assert_refuses(&mut folder.command(&line), 2, "train from scratch");
        folder.run(&format!("{line} --from-scratch"));
        let weights = Weights::from_safetensors(&folder.bytes(&format!("{method}.safetensors"))).unwrap();
        assert_eq!(weights.architecture().to_string(), architecture);
        assert_eq!(checkpoint(&folder, method).best_weights().architecture(), weights.architecture());
        folder.run(&format!(
            "restore sharp.png --psf disk:2 --method {method} --weights {method}.safetensors -o {method}.png"
        ));
    }
    let line = format!("train unified {SMALL} --from-scratch -o bad.safetensors --architecture 2:8,16");
    folder.assert_refuses(&mut folder.command(&line), 2, "such as 5:48,96,128");
}

#[test]
fn a_run_learns_and_goes_on_after_a_kill_as_if_unbroken() {
    let folder = folder();
    let line = |name: &str| {
        format!(
            "train unified {SMALL} --read-noise 0.05 --from-scratch --steps 20 --rate 0.01 -o {name}.safetensors"
        )
    };
    let losses = Vec::from_iter(folder.json(&line("whole")).iter().map(|row| row["loss"].as_f64().unwrap()));
    assert!(losses.len() == 3 && losses[2] < losses[0] - 0.05, "{losses:?}");
    assert_eq!(folder.bytes("whole.run/log.csv").lines().count(), 22);
    assert!(folder.bytes("whole.run/loss.svg").starts_with(b"<svg"));
    assert_eq!(folder.read("whole.run/samples.png").size().height, 3 * 48);

    let mut child = folder.command(&(line("broken") + " --json")).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).lines().nth(1).unwrap().unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(checkpoint(&folder, "broken").steps().len(), 10);
    folder.assert_refuses(&mut folder.command(&(line("broken") + " --seed 1")), 1, "differs in its seed");
    assert_eq!(folder.json(&line("broken")).len(), 1);
    for file in ["safetensors", "run/log.csv"] {
        assert!(folder.bytes(&format!("broken.{file}")) == folder.bytes(&format!("whole.{file}")), "{file}");
    }

    let diverging = folder.command(&line("whole").replace("0.01", "1000")).output().unwrap();
    let message = String::from_utf8_lossy(&diverging.stderr);
    assert!(diverging.status.code() == Some(1) && message.contains("diverged"), "{message}");
    assert!(folder.bytes("whole.safetensors") == folder.bytes("broken.safetensors"));
    assert!(checkpoint(&folder, "whole").validations().iter().all(|validation| validation.loss.is_finite()));
}

#[test]
fn the_finder_learns_and_its_weights_restore_nothing() {
    let folder = Folder::new();
    let whole = mapped(&photo(256, 256), |v| 255.0 * v);
    for (name, top) in [("a.png", 0), ("b.png", 128)] {
        let half = Picture::new(whole.crop(0, top, 256, 128).unwrap(), Depth::U8);
        Document::from(half).write(&folder.path(name)).unwrap();
    }
    let line = "train finder --images a.png b.png --crop 120 --batch 2 --validation-crops 16 --from-scratch \
                --architecture 1:8,8,8 --steps 20 --rate 0.005 -o finder.safetensors";
    let losses = Vec::from_iter(folder.json(line).iter().map(|row| row["loss"].as_f64().unwrap()));
    assert!(losses[2] < losses[0] - 0.1, "{losses:?}");

    let line = "restore a.png --psf disk:2 -o out.png --method finder";
    folder.assert_refuses(&mut folder.command(line), 2, "the finder restores nothing");
}

#[test]
fn a_run_that_gains_nothing_leaves_earlier_weights() {
    let folder = folder();
    std::fs::write(folder.path("lens.safetensors"), "earlier").unwrap();
    folder.run(&format!("train unified {SMALL} --steps 0 -o lens.safetensors"));
    assert_eq!(folder.bytes("lens.safetensors"), b"earlier");
}

#[test]
fn a_steady_run_grows_as_if_unbroken_and_goes_on_under_another_recipe() {
    let folder = folder();
    let line = |name: &str, steps: u32| {
        format!(
            "train unified {SMALL} --schedule steady --from-scratch --rate 0.01 --steps {steps} -o {name}.safetensors"
        )
    };
    folder.run(&line("whole", 20));
    folder.run(&line("parts", 10));
    folder.run(&line("parts", 20));
    assert!(folder.bytes("parts.run/log.csv") == folder.bytes("whole.run/log.csv"));

    // What it gives out is the average, which lags behind the weights that it trains.
    let bytes = folder.bytes("parts.run/checkpoint.safetensors");
    let tensors = safetensors::SafeTensors::deserialize(&bytes).unwrap();
    let [best, average, current] =
        ["best", "average", "current"].map(|group| tensors.tensor(&format!("{group}.log_weights")).unwrap());
    assert!(best == average && best != current);

    // Under far more noise every score is lower than the earlier ones, yet the run's gains still count.
    folder.run(&(line("parts", 30) + " --read-noise 0.3"));
    let run = checkpoint(&folder, "parts");
    let steps = Vec::from_iter(run.comparable_validations().iter().map(|validation| validation.step));
    assert_eq!((steps, run.best_validation().unwrap().step), (vec![20, 30], 30));
    folder.assert_refuses(
        &mut folder.command(&(line("parts", 40) + " --optimizer adam")),
        1,
        "its optimizer",
    );
}

#[test]
fn a_papers_schedule_trains_one_part_at_a_time_and_weights_keep_their_ablation() {
    let folder = folder();
    let ablation = "--stages 1 --cg-steps 2 --confidence one --constant-lambda";
    folder.run(&format!("train nbdn {SMALL} --schedule paper {ablation} --steps 1 -o out.safetensors"));
    let weights = Weights::from_safetensors(&folder.bytes("out.safetensors")).unwrap();
    assert_eq!((weights.ablation().stages, weights.ablation().confidence), (1, Confidence::One));

    let files = [
        folder.bytes("out.run/checkpoint.safetensors"),
        Weights::built_in(Method::Nbdn).unwrap().to_safetensors(),
    ];
    let [after, before] = files.each_ref().map(|bytes| safetensors::SafeTensors::deserialize(bytes).unwrap());
    for (name, tensor) in before.iter() {
        let has_changed = after.tensor(&format!("current.{name}")).unwrap() != tensor;
        assert_eq!(has_changed, name.starts_with("regularizer.0."), "{name}");
    }
}

#[test]
fn a_papers_schedule_hands_each_layer_on_however_few_the_steps() {
    let folder = folder();
    folder
        .run(&format!("train irestnet {SMALL} --schedule paper --from-scratch --steps 4 -o out.safetensors"));
    let bytes = folder.bytes("out.run/checkpoint.safetensors");
    let tensors = safetensors::SafeTensors::deserialize(&bytes).unwrap();
    let step = |layer: usize| -> f32 {
        bytemuck::pod_read_unaligned(tensors.tensor(&format!("current.layers.{layer}.a")).unwrap().data())
    };
    // Untrained, they differ by up to 22. Adam moves one by the rate in each step.
    assert!((1..30).all(|layer| (step(layer) - step(0)).abs() < 0.01));
}

#[test]
fn what_cannot_be_trained_on_gets_its_cause() {
    let folder = folder();
    std::fs::create_dir(folder.path("empty")).unwrap();
    std::fs::write(folder.path("bad.png"), "no picture").unwrap();
    std::fs::write(folder.path("nbdn.safetensors"), include_bytes!("../../assets/weights/nbdn.safetensors"))
        .unwrap();
    for (line, status, cause) in [
        ("unified --images empty", 1, "holds no images"),
        ("unified --images in --crop 128", 1, "3 of 3 pictures are smaller than the crop"),
        ("unified --images bad.png sharp.png", 1, "cannot read \"bad.png\""),
        ("unified --images sharp.png", 1, "at least two pictures"),
        ("unified --images in --init nbdn.safetensors", 1, "are for nbdn"),
        ("unified --images in --crop 48 --memory 1MiB", 1, "over the memory budget"),
        ("unified --images in --crop 50", 2, "multiple of 8"),
        ("unified --images in --stages 2", 2, "ablations are for nbdn"),
        ("unified --images in --schedule paper", 2, "has no paper"),
        ("wiener --images in", 2, "nothing to train"),
    ] {
        folder.assert_refuses(
            &mut folder.command(&format!("train {line} -o out.safetensors")),
            status,
            cause,
        );
    }
    let over_its_start = "train nbdn --images in --init nbdn.safetensors -o nbdn.safetensors";
    folder.assert_refuses(&mut folder.command(over_its_start), 2, "would replace an input");
}
