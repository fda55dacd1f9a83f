//! The native half of the Python module. It converts values and lets go of the GIL; `unsmear/`
//! beside it gives the calls their Python signatures, and `_core.pyi` there describes these.

mod job;
mod parts;
mod restore;
mod train;
mod values;
mod volume;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use crate::job::Device;
    #[pymodule_export]
    use crate::parts::{digest, merge, overlap, statistics};
    #[pymodule_export]
    use crate::restore::{Pipeline, blur, estimate};
    #[pymodule_export]
    use crate::train::train;
    #[pymodule_export]
    use crate::values::{Options, Psf};
    #[pymodule_export]
    use crate::volume::{bead_psf, microscope_psf, volume_digest, volume_overlap, volume_psf};

    #[pymodule_export]
    const ALIGNMENT: u32 = unsmear::Statistics::ALIGNMENT;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
