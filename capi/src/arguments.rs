//! From C's pointers, text and callbacks to Rust's, and back.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ops::ControlFlow;

use unsmear::Progress;

use crate::status::{Failure, Outcome, UnsmearStatus, guard};

/// Is told the share of the work that is done, from 0 to 1, many times a second and on the calling
/// thread. It returns true to go on, or false to cancel. It must not throw, or jump out.
pub type UnsmearProgress = Option<unsafe extern "C" fn(user: *mut c_void, share: f32) -> bool>;

pub unsafe fn progress_of(callback: UnsmearProgress, user: *mut c_void) -> impl Progress {
    move |share| match callback.is_none_or(|callback| unsafe { callback(user, share) }) {
        true => ControlFlow::Continue(()),
        false => ControlFlow::Break(()),
    }
}

pub fn required<T>(argument: Option<T>, name: &str) -> Outcome<T> {
    argument.ok_or_else(|| Failure::bad_input(format!("the {name} is NULL")))
}

pub unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Outcome<Option<&'a str>> {
    if pointer.is_null() {
        return Ok(None);
    }
    let text = unsafe { CStr::from_ptr(pointer) }.to_str();
    text.map(Some).map_err(|_| Failure::bad_input(format!("the {name} is not UTF-8")))
}

pub fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}

/// Gives C a handle to what `make` returns, or else NULL. What `place` held need not be initialised.
pub unsafe fn create<T>(place: *mut *mut T, make: impl FnOnce() -> Outcome<T>) -> UnsmearStatus {
    guard(|| {
        let place = required(std::ptr::NonNull::new(place), "place for the new handle")?;
        unsafe { place.write(std::ptr::null_mut()) };
        let handle = Box::into_raw(Box::new(make()?));
        unsafe { place.write(handle) };
        Ok(())
    })
}

pub fn free<T>(handle: Option<Box<T>>) {
    guard(|| {
        drop(handle);
        Ok(())
    });
}
