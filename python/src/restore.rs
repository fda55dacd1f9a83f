//! The library's main calls.

use pyo3::prelude::*;
use unsmear::{Problem, VolumeProblem};

use crate::job::{Device, Listener, exception, wait};
use crate::parts::{packed, unpacked};
use crate::values::{Array, Options, Psf, Samples, array, to_json};

#[pyclass(module = "unsmear._core")]
pub struct Pipeline(unsmear::Pipeline);

#[pymethods]
impl Pipeline {
    #[new]
    fn new(device: &Device, options: &Options) -> PyResult<Self> {
        unsmear::Pipeline::new(&device.0, &options.0).map(Self).map_err(exception)
    }

    fn analyse(&mut self, py: Python<'_>, samples: Samples<'_>, psf: &Psf) -> PyResult<Vec<u8>> {
        let image = samples.image()?;
        Ok(packed(&wait(py, self.0.analyse(Problem::new(&image, &psf.0)))?))
    }

    /// The result, any confidence, and the report. With no statistics, they are the image's own.
    fn restore<'py>(
        &mut self,
        py: Python<'py>,
        samples: Samples<'_>,
        psf: &Psf,
        mask: Option<Samples<'_>>,
        statistics: Option<&[u8]>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<(Array<'py>, Option<Array<'py>>, String)> {
        let image = samples.image()?;
        let mask = mask.as_ref().map(Samples::image).transpose()?;
        let problem = Problem::new(&image, &psf.0).masked(mask.as_ref());
        let statistics = statistics.map_or_else(|| wait(py, self.0.analyse(problem)), unpacked)?;
        let mut listener = Listener::new(progress);
        let whole = image.size().into();
        let outcome = wait(py, self.0.restore_region(problem, &statistics, whole, listener.progress()));
        let restored = listener.outcome(outcome)?;
        let confidence = restored.confidence.map(|map| array(py, map)).transpose()?;
        Ok((array(py, restored.image)?, confidence, to_json(&restored.report)))
    }

    fn restore_volume<'py>(
        &mut self,
        py: Python<'py>,
        samples: Samples<'_>,
        psf: &Psf,
        mask: Option<Samples<'_>>,
        statistics: Option<&[u8]>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Array<'py>> {
        let volume = samples.volume()?;
        let mask = mask.as_ref().map(Samples::image).transpose()?;
        let mut problem = VolumeProblem::new(&volume, &psf.0);
        problem.mask = mask.as_ref();
        let statistics = statistics.map_or_else(|| wait(py, self.0.analyse_volume(problem)), unpacked)?;
        let mut listener = Listener::new(progress);
        let outcome = wait(py, self.0.restore_volume(problem, &statistics, listener.progress()));
        let result = listener.outcome(outcome)?.volume;
        crate::volume::array(py, result.extent(), result.to_samples().map_err(exception)?)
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
