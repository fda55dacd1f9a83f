//! Volumes and their PSFs, as arrays of `[depth, height, width]`.

use numpy::{IntoPyArray, PyArrayMethods};
use pyo3::prelude::*;
use unsmear::{Digest, Extent, Optics, Statistics};

use crate::job::exception;
use crate::parts::packed;
use crate::values::{Array, Psf, Samples};

pub fn array(py: Python<'_>, extent: Extent, samples: Vec<f32>) -> PyResult<Array<'_>> {
    samples.into_pyarray(py).reshape(extent.axes().map(|len| len as usize))
}

/// `voxel` is the spacing, and a pixel's height and width.
#[pyfunction]
pub fn microscope_psf<'py>(
    py: Python<'py>,
    spec: &str,
    voxel: [f64; 3],
    stack: [u32; 3],
) -> PyResult<Array<'py>> {
    let mut optics: Optics = spec.parse().map_err(exception)?;
    optics.spacing = Some(voxel[0]);
    optics.pixel = Some([voxel[1], voxel[2]]);
    let psf = py.detach(|| optics.to_psf(stack.into())).map_err(exception)?;
    array(py, psf.extent(), psf.taps().to_vec())
}

#[pyfunction]
pub fn bead_psf<'py>(
    py: Python<'py>,
    beads: Samples<'_>,
    zoom: [f64; 3],
) -> PyResult<(Array<'py>, Vec<String>)> {
    let beads = beads.volume()?;
    let (psf, notes) = py.detach(|| unsmear::Psf::from_beads(&beads, zoom)).map_err(exception)?;
    Ok((array(py, psf.extent(), psf.taps().to_vec())?, notes))
}

#[pyfunction]
pub fn volume_psf(taps: Samples<'_>) -> PyResult<Psf> {
    let taps = taps.volume()?;
    taps.to_samples()
        .and_then(|samples| unsmear::Psf::from_slices(taps.extent(), &samples))
        .map(Psf)
        .map_err(exception)
}

#[pyfunction]
pub fn volume_overlap(psf_len: u32) -> u32 {
    Statistics::volume_overlap(psf_len)
}

#[pyfunction]
pub fn volume_digest(
    py: Python<'_>,
    part: Samples<'_>,
    corner: [u32; 3],
    whole: [u32; 3],
) -> PyResult<Vec<u8>> {
    let part = part.volume()?;
    Ok(packed(&py.detach(|| Digest::of_volume_part(&part, corner, whole.into())).map_err(exception)?))
}
