//! A first picture.

use crate::{Outcome, cargo, root, unsmear};

const SHAKE: &str = "assets/kernels/levin4.npy";

pub fn run() -> Outcome {
    crate::run(cargo().args(["build", "--locked", "--release"]))?;
    let folder = root().join("target/demo");
    std::fs::create_dir_all(&folder).map_err(|error| format!("cannot make {folder:?}: {error}"))?;
    for line in [
        format!("blur assets/samples/coffee.png --psf {SHAKE} --noise 1 -o target/demo/blurred.png"),
        format!(
            "restore target/demo/blurred.png --psf {SHAKE} --fidelity exact \
             -o target/demo/restored.png --compare target/demo/before-after.png"
        ),
    ] {
        eprintln!("$ unsmear {line}");
        crate::run(unsmear("release").args(line.split(' ')))?;
    }
    println!("Before and after: {}", folder.join("before-after.png").display());
    Ok(())
}
