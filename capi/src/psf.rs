//! Giving the blur, or finding it.

use std::ffi::{CString, c_char, c_void};

use unsmear::{Finder, Psf, PsfShape, blocking};

use crate::arguments::{c_text, create, free, progress_of, required, text};
use crate::status::Failure;
use crate::view::View;
use crate::{UnsmearContext, UnsmearImage, UnsmearOrigin, UnsmearProgress, UnsmearSample, UnsmearStatus};

/// A point spread function: what the blur makes of one point of light.
pub struct UnsmearPsf {
    pub(crate) psf: Psf,
    description: CString,
}

impl UnsmearPsf {
    fn new(psf: Psf, description: impl ToString) -> Self {
        Self { psf, description: c_text(&description.to_string()) }
    }
}

/// Finds the PSF from a blurred image. With a NULL `way` or "auto", the result is judged, and the
/// status is UNSMEAR_STATUS_NO_BLUR if it cannot be trusted. The other ways give their best:
/// "blind", "streak", "streak:X,Y", "stars", "moffat", "gaussian", "disk", "motion", "lens" and
/// "turning".
/// `progress` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn unsmear_psf_find(
    context: Option<&UnsmearContext>,
    image: Option<&UnsmearImage>,
    way: *const c_char,
    progress: UnsmearProgress,
    user: *mut c_void,
    psf: *mut *mut UnsmearPsf,
) -> UnsmearStatus {
    let find = || {
        let context = &required(context, "context")?.context;
        let finder = unsafe { text(way, "way") }?.map_or(Ok(Finder::Auto), str::parse)?;
        let scene = unsafe { View::new(image, "image") }?.scene()?;
        let progress = unsafe { progress_of(progress, user) };
        let found = blocking::estimate_with_progress(context, &scene, finder, progress)?;
        let message = found.to_string();
        match found.psf {
            Some(psf) => Ok(UnsmearPsf::new(psf, message)),
            None => Err(Failure { status: UnsmearStatus::NoBlur, message }),
        }
    };
    unsafe { create(psf, find) }
}

/// Makes the PSF of a shape in pixels: "gaussian:SIGMA", "disk:RADIUS", "box:SIZE",
/// "motion:LENGTH,DEGREES", "moffat:FWHM,BETA" or "airy:RADIUS". Decimals take a point in any locale.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn unsmear_psf_from_shape(
    shape: *const c_char,
    psf: *mut *mut UnsmearPsf,
) -> UnsmearStatus {
    let draw = || {
        let shape: PsfShape = required(unsafe { text(shape, "shape") }?, "shape")?.parse()?;
        Ok(UnsmearPsf::new(shape.to_psf()?, shape))
    };
    unsafe { create(psf, draw) }
}

/// Makes a PSF from an opaque picture of a point of light, the same way up as the blurred image. A
/// flat background is subtracted and the spot is centred; its description lists such repairs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn unsmear_psf_from_image(
    image: Option<&UnsmearImage>,
    psf: *mut *mut UnsmearPsf,
) -> UnsmearStatus {
    let measure = || {
        let (psf, repairs) = Psf::from_measured(&unsafe { View::new(image, "PSF's image") }?.scene()?)?;
        Ok(UnsmearPsf::new(psf, repairs.join("; ")))
    };
    unsafe { create(psf, measure) }
}

/// Words for a user on what was found or done, which may be none. They last as long as the PSF.
#[unsafe(no_mangle)]
pub extern "C" fn unsmear_psf_description(psf: Option<&UnsmearPsf>) -> *const c_char {
    psf.map_or(c"", |psf| &psf.description).as_ptr()
}

/// Its taps, to show or to store: one plane of floats that sum to 1, or one for each channel. They
/// last as long as the PSF, and must not be changed. A NULL PSF has NULL data.
#[unsafe(no_mangle)]
pub extern "C" fn unsmear_psf_taps(psf: Option<&UnsmearPsf>) -> UnsmearImage {
    let psf = psf.map(|psf| &psf.psf);
    let [width, height, channels] = psf.map_or([0; 3], |psf| [psf.width(), psf.height(), psf.channels()]);
    let bytes = size_of::<f32>() as isize;
    UnsmearImage {
        data: psf.map_or(std::ptr::null_mut(), |psf| psf.taps().as_ptr().cast_mut().cast()),
        width,
        height,
        channels,
        sample: UnsmearSample::F32 as u32,
        alpha: 0,
        order: 0,
        origin: UnsmearOrigin::Measured as u32,
        row_stride: bytes * width as isize,
        pixel_stride: bytes,
        channel_stride: bytes * (width * height) as isize,
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn unsmear_psf_free(psf: Option<Box<UnsmearPsf>>) {
    free(psf);
}
