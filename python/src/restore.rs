//! The library's main calls.

use std::ops::ControlFlow;
use std::time::Instant;

use pyo3::prelude::*;
use unsmear::Size;

use crate::job::{Device, GLANCE, Listener, exception, wait};
use crate::values::{Array, Options, Psf, Samples, array, to_json};

#[pyclass(module = "unsmear._core")]
pub struct Restorer(unsmear::Restorer);

#[pymethods]
impl Restorer {
    #[new]
    fn new(py: Python<'_>, device: &Device, shape: [u32; 3], psf: &Psf, options: &Options) -> PyResult<Self> {
        let [height, width, channels] = shape;
        wait(py, unsmear::Restorer::new(&device.0, Size { width, height, channels }, &psf.0, &options.0))
            .map(Self)
    }

    fn run<'py>(
        &mut self,
        py: Python<'py>,
        samples: Samples<'_>,
        psf: &Psf,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<(Array<'py>, String)> {
        let (image, mut listener, mut told) = (samples.image()?, Listener::new(progress), None::<Instant>);
        let tell = |share: f32| {
            if share < 1.0 && told.is_some_and(|told| told.elapsed() < GLANCE) {
                return ControlFlow::Continue(());
            }
            told = Some(Instant::now());
            listener.tell(share)
        };
        let outcome = wait(py, self.0.run_with_progress(&image, &psf.0, tell));
        let restored = listener.outcome(outcome)?;
        Ok((array(py, restored.image)?, to_json(&restored.report)))
    }
}

#[pyfunction]
pub fn blur<'py>(
    py: Python<'py>,
    device: &Device,
    samples: Samples<'_>,
    psf: &Psf,
    options: &Options,
) -> PyResult<Array<'py>> {
    array(py, wait(py, unsmear::blur(&device.0, &samples.image()?, &psf.0, options.0.boundary))?)
}

/// The PSF, a sentence on it, and the rest as JSON.
#[pyfunction]
pub fn estimate(
    py: Python<'_>,
    device: &Device,
    samples: Samples<'_>,
    way: &str,
) -> PyResult<(Option<Psf>, String, String)> {
    let found = wait(py, unsmear::estimate(&device.0, &samples.image()?, way.parse().map_err(exception)?))?;
    Ok((found.psf.clone().map(Psf), found.to_string(), to_json(&found)))
}
