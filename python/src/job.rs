//! The device, and running the library's futures from Python.

use std::time::{Duration, Instant};

use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use unsmear::engine::Choice;
use unsmear::{Context, Error, Progress};

/// Taking the GIL can cost milliseconds, so a job does it no more often than this.
const GLANCE: Duration = Duration::from_millis(100);

#[pyclass(frozen, module = "unsmear._core")]
pub struct Device(pub Context);

#[pymethods]
impl Device {
    #[new]
    fn new(py: Python<'_>, name: Option<&str>) -> PyResult<Self> {
        match name {
            Some(name) => wait(py, Context::named(name)),
            None => wait(py, Context::new()),
        }
        .map(Self)
    }

    fn name(&self) -> String {
        self.0.name()
    }

    fn notes(&self) -> Vec<String> {
        self.0.notes().to_vec()
    }

    #[staticmethod]
    fn names(py: Python<'_>) -> Vec<String> {
        py.detach(|| pollster::block_on(Choice::all()).iter().map(Choice::label).collect())
    }
}

pub fn exception(error: Error) -> PyErr {
    match error {
        Error::Input(message) => PyValueError::new_err(message),
        Error::OutOfMemory => PyMemoryError::new_err(error.to_string()),
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}

/// Runs a job without the GIL. Ctrl-C drops it between two pieces of work, which cancels it.
pub fn wait<T: Send>(py: Python<'_>, job: impl Future<Output = unsmear::Result<T>> + Send) -> PyResult<T> {
    py.detach(|| {
        let (mut job, mut checked) = (std::pin::pin!(job), Instant::now());
        pollster::block_on(std::future::poll_fn(|task| {
            if checked.elapsed() > GLANCE {
                Python::attach(|py| py.check_signals())?;
                checked = Instant::now();
            }
            job.as_mut().poll(task).map_err(exception)
        }))
    })
}

/// A Python function that a job calls. What it raises cancels the job.
pub struct Listener {
    function: Option<Py<PyAny>>,
    raised: Option<PyErr>,
}

impl Listener {
    pub fn new(function: Option<Py<PyAny>>) -> Self {
        Self { function, raised: None }
    }

    pub fn tell(&mut self, news: impl for<'py> IntoPyObject<'py>) -> std::ops::ControlFlow<()> {
        if let Some(function) = &self.function {
            self.raised = Python::attach(|py| function.call1(py, (news,)).err());
        }
        if self.raised.is_some() {
            std::ops::ControlFlow::Break(())
        } else {
            std::ops::ControlFlow::Continue(())
        }
    }

    /// Tells the function a job's share now and then, and at the end.
    pub fn progress(&mut self) -> impl Progress {
        let mut told = None::<Instant>;
        move |share: f32| {
            if share < 1.0 && told.is_some_and(|told| told.elapsed() < GLANCE) {
                return std::ops::ControlFlow::Continue(());
            }
            told = Some(Instant::now());
            self.tell(share)
        }
    }

    /// The job's outcome, unless the function raised something.
    pub fn outcome<T>(self, outcome: PyResult<T>) -> PyResult<T> {
        self.raised.map_or(outcome, Err)
    }
}
