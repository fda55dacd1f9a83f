//! Images, PSFs and options between Python and the library. Settings and reports cross as JSON.

use numpy::{IntoPyArray, PyArray3, PyArrayMethods, PyReadonlyArray3, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use unsmear::{Encoding, Image, PsfShape, Size, Volume, Weights};

use crate::job::exception;

/// Contiguous `[height, width, channels]`, and if they were whole numbers, their type's greatest.
#[derive(FromPyObject)]
pub struct Samples<'py>(PyReadonlyArray3<'py, f32>, Option<f32>);

pub type Array<'py> = Bound<'py, PyArray3<f32>>;

impl Samples<'_> {
    pub fn image(&self) -> PyResult<Image> {
        let [height, width, channels] = self.axes();
        let size = Size { width, height, channels };
        size.samples().map_err(exception)?;
        Ok(Image::new(size, self.0.to_vec()?).map_err(exception)?.with_encoding(self.encoding()))
    }

    /// The same values as `[depth, height, width]`.
    pub fn volume(&self) -> PyResult<Volume> {
        Ok(Volume::new(self.axes().into(), self.0.to_vec()?)
            .map_err(exception)?
            .with_encoding(self.encoding()))
    }

    fn axes(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.0.shape()[axis].try_into().unwrap_or(u32::MAX))
    }

    fn encoding(&self) -> Encoding {
        if self.1 == Some(255.0) {
            return Encoding::PHOTO;
        }
        let mut encoding = Encoding::default();
        encoding.rounded = self.1.is_some();
        encoding.full_scale = self.1.filter(|&top| top == 65535.0);
        encoding
    }
}

pub fn array(py: Python<'_>, image: Image) -> PyResult<Array<'_>> {
    let Size { width, height, channels } = image.size();
    image.into_samples().into_pyarray(py).reshape([height, width, channels].map(|len| len as usize))
}

pub fn from_json<T: DeserializeOwned>(text: &str) -> PyResult<T> {
    // By way of a value, the message has no line and column.
    serde_json::from_str(text)
        .and_then(serde_json::from_value)
        .map_err(|error| PyValueError::new_err(error.to_string()))
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("our reports have string keys")
}

pub fn weights(bytes: Option<&[u8]>) -> PyResult<Option<Weights>> {
    let unusable = |error| PyValueError::new_err(format!("cannot use those weights: {error}"));
    bytes.map(Weights::from_safetensors).transpose().map_err(unusable)
}

#[pyclass(frozen, module = "unsmear._core")]
pub struct Options(pub unsmear::Options);

#[pymethods]
impl Options {
    #[new]
    fn new(json: &str, network: Option<&[u8]>) -> PyResult<Self> {
        let mut options: unsmear::Options = from_json(json)?;
        options.weights = weights(network)?;
        options.validate().map_err(exception)?;
        Ok(Self(options))
    }
}

#[pyclass(frozen, module = "unsmear._core")]
pub struct Psf(pub unsmear::Psf);

#[pymethods]
impl Psf {
    /// Taps as they are, with a PSF for each channel.
    #[new]
    fn new(taps: PyReadonlyArray3<'_, f32>, rough: bool, trust: f32) -> PyResult<Self> {
        let taps = taps.as_array();
        let (height, width, _) = taps.dim();
        let planes =
            taps.axis_iter(numpy::ndarray::Axis(2)).map(|plane| Vec::from_iter(plane.iter().copied()));
        let each = planes.map(|plane| unsmear::Psf::from_taps(width as u32, height as u32, &plane));
        let mut psf = each
            .collect::<Result<Vec<_>, _>>()
            .and_then(|each| unsmear::Psf::per_channel(&each)?.trusted(trust))
            .map_err(exception)?;
        psf.rough = rough;
        Ok(Self(psf))
    }

    #[staticmethod]
    fn of_grid(columns: u32, cells: Vec<PyRef<'_, Self>>) -> PyResult<Self> {
        let cells = Vec::from_iter(cells.iter().map(|cell| cell.0.clone()));
        unsmear::Psf::from_grid(columns, &cells).map(Self).map_err(exception)
    }

    fn varies(&self) -> bool {
        self.0.varies()
    }

    /// Row by row.
    fn cells(&self) -> Vec<Vec<Self>> {
        let [_, columns] = self.0.grid_size();
        self.0.cells().chunks(columns as usize).map(|row| row.iter().cloned().map(Self).collect()).collect()
    }

    /// For the part of an image with this first row and column. Sizes are heights and widths.
    fn window(&self, corner: [i64; 2], size: [u32; 2], whole: [u32; 2]) -> Self {
        Self(self.0.window(corner, size, Size { height: whole[0], width: whole[1], channels: 1 }))
    }

    #[staticmethod]
    fn of_shape(spec: &str) -> PyResult<Self> {
        spec.parse().and_then(PsfShape::to_psf).map(Self).map_err(exception)
    }

    #[staticmethod]
    fn measured(picture: Samples<'_>) -> PyResult<(Self, Vec<String>)> {
        let (psf, notes) = unsmear::Psf::from_measured(&picture.image()?).map_err(exception)?;
        Ok((Self(psf), notes))
    }

    /// `[channels, height, width]`
    fn taps<'py>(&self, py: Python<'py>) -> PyResult<Array<'py>> {
        let axes = [self.0.channels(), self.0.height(), self.0.width()].map(|len| len as usize);
        self.0.taps().to_vec().into_pyarray(py).reshape(axes)
    }

    fn rough(&self) -> bool {
        self.0.rough
    }

    fn trust(&self) -> f32 {
        self.0.trust()
    }
}
