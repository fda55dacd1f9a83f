//! Fine-tuning.

use std::ops::ControlFlow;

use pyo3::prelude::*;
use unsmear::train::{Event, Options, Pictures, Trainer};

use crate::job::{Device, Listener, exception, wait};
use crate::values::{Psf, Samples, from_json, to_json, weights};

/// Returns the best weights as a safetensors file. `images` may be a generator, so that only the
/// library's bounded copy of them stays in memory.
#[pyfunction]
pub fn train(
    device: &Device,
    images: &Bound<'_, PyAny>,
    psfs: Vec<PyRef<'_, Psf>>,
    settings: &str,
    init: Option<&[u8]>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Vec<u8>> {
    let (mut options, mut pictures): (Options, _) = (from_json(settings)?, Pictures::default());
    (options.psfs, options.init) = (psfs.iter().map(|psf| psf.0.clone()).collect(), weights(init)?);
    options.validate().map_err(exception)?;
    for image in images.try_iter()? {
        pictures.add(&image?.extract::<Samples<'_>>()?.image()?).map_err(exception)?;
    }
    let mut listener = Listener::new(progress);
    let tell = |event: Event<'_>| match event {
        Event::Validated { validation, .. } => listener.tell(to_json(&validation)),
        _ => ControlFlow::Continue(()),
    };
    let outcome = wait(images.py(), async { Trainer::new(&device.0, &pictures, &options)?.run(tell).await });
    Ok(listener.outcome(outcome)?.best_weights().to_safetensors())
}
