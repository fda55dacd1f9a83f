//! Restoring in chunks. Digests and statistics cross as bytes, which Dask can send anywhere.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use unsmear::{Digest, Size, Statistics};

use crate::job::{Device, exception, wait};
use crate::values::{Options, Psf, Samples};

pub fn packed(value: &impl Serialize) -> Vec<u8> {
    postcard::to_vec(value).expect("a vector takes any bytes")
}

pub fn unpacked<T: DeserializeOwned>(bytes: &[u8]) -> PyResult<T> {
    postcard::from_bytes(bytes)
        .map_err(|_| PyValueError::new_err("install the same release of unsmear on every worker"))
}

#[pyfunction]
pub fn overlap(psf_side: u32, options: &Options) -> u32 {
    Statistics::overlap(psf_side, &options.0)
}

#[pyfunction]
pub fn digest(
    py: Python<'_>,
    part: Samples<'_>,
    corner: [u32; 2],
    whole: [u32; 3],
    psf: &Psf,
    options: &Options,
) -> PyResult<Vec<u8>> {
    let (part, [top, left], [height, width, channels]) = (part.image()?, corner, whole);
    let digest = py
        .detach(|| Digest::of_part(&part, (left, top), Size { width, height, channels }, &psf.0, &options.0));
    Ok(packed(&digest.map_err(exception)?))
}

#[pyfunction]
pub fn merge(first: &[u8], second: &[u8]) -> PyResult<Vec<u8>> {
    let mut merged: Digest = unpacked(first)?;
    merged.merge(unpacked(second)?).map_err(exception)?;
    Ok(packed(&merged))
}

#[pyfunction]
pub fn statistics(
    py: Python<'_>,
    device: &Device,
    digest: &[u8],
    psf: &Psf,
    options: &Options,
) -> PyResult<Vec<u8>> {
    Ok(packed(&wait(py, Statistics::new(&device.0, &unpacked(digest)?, &psf.0, &options.0))?))
}
