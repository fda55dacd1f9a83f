//! Errors and panics, as a status and a message.

use std::any::Any;
use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use unsmear::Error;

use crate::arguments::c_text;

/// How a call ended.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnsmearStatus {
    Ok = 0,
    /// The picture is sharp, or no estimate of its blur can be trusted. It is best left as it is.
    NoBlur = 1,
    /// The progress callback returned false.
    Cancelled = 2,
    /// An image, a PSF or a setting cannot be used.
    BadInput = 3,
    OutOfMemory = 4,
    /// The GPU failed. A new context may work, and one on "cpu" needs no GPU.
    DeviceFailed = 5,
    /// The library has a fault. Its handles can still be used, and freed.
    InternalError = 6,
}

pub struct Failure {
    pub status: UnsmearStatus,
    pub message: String,
}

pub type Outcome<T = ()> = Result<T, Failure>;

impl Failure {
    pub fn bad_input(message: impl ToString) -> Self {
        Self { status: UnsmearStatus::BadInput, message: message.to_string() }
    }

    fn of_panic(payload: Box<dyn Any + Send>) -> Self {
        let cause = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
        let message =
            format!("unsmear has a fault, which is worth reporting: {}", cause.unwrap_or("it panicked"));
        Self { status: UnsmearStatus::InternalError, message }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Input(_) => UnsmearStatus::BadInput,
            Error::Cancelled => UnsmearStatus::Cancelled,
            Error::OutOfMemory => UnsmearStatus::OutOfMemory,
            Error::NoAdapter | Error::DeviceLost | Error::Driver(_) => UnsmearStatus::DeviceFailed,
            _ => UnsmearStatus::InternalError,
        };
        Self { status, message: error.to_string() }
    }
}

thread_local!(static LAST_ERROR: RefCell<CString> = RefCell::default());

/// Runs the body of a call, from which no panic may reach C.
pub fn guard(body: impl FnOnce() -> Outcome) -> UnsmearStatus {
    let outcome = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| Err(Failure::of_panic(panic)));
    let Err(Failure { status, message }) = outcome else { return UnsmearStatus::Ok };
    // A call from a thread's last destructors has nowhere to leave its message.
    let _ = LAST_ERROR.try_with(|last| last.replace(c_text(&message)));
    status
}

/// The cause of this thread's last failure and any remedy, in words for a user. It lasts until the
/// thread's next failure, and is never NULL.
#[unsafe(no_mangle)]
pub extern "C" fn unsmear_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;

    #[test]
    fn a_panic_becomes_a_status_and_a_message() {
        assert_eq!(
            guard(|| panic!("tile {} is\0lost", std::hint::black_box(7))),
            UnsmearStatus::InternalError
        );
        let message = unsafe { CStr::from_ptr(unsmear_last_error()) }.to_string_lossy();
        assert!(message.ends_with("tile 7 is lost"), "{message}");
    }
}
