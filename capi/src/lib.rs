//! unsmear's interface for C and C++. It only converts values. The comments on its public items
//! become those of `include/unsmear.h`.

#![expect(clippy::missing_safety_doc, reason = "the top of the header has the rules for all calls")]

mod arguments;
mod context;
mod image;
mod psf;
mod restorer;
mod status;
mod view;

use std::ffi::c_char;

pub use arguments::UnsmearProgress;
pub use context::*;
pub use image::*;
pub use psf::*;
pub use restorer::*;
pub use status::{UnsmearStatus, unsmear_last_error};

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn unsmear_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
