//! Where the work is done.

use std::ffi::{CString, c_char};

use unsmear::{Context, blocking};

use crate::UnsmearStatus;
use crate::arguments::{c_text, create, free, text};

/// A GPU with the kernels that have been compiled for it, or the CPU. Make one and keep it.
pub struct UnsmearContext {
    pub(crate) context: Context,
    name: CString,
}

/// With a NULL `adapter`, opens the best GPU, or takes the CPU if there is none. Otherwise that is
/// "cpu", or a part of a GPU's name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn unsmear_context_new(
    adapter: *const c_char,
    context: *mut *mut UnsmearContext,
) -> UnsmearStatus {
    let open = || {
        let context = match unsafe { text(adapter, "adapter's name") }? {
            Some(name) => pollster::block_on(Context::named(name))?,
            None => blocking::context()?,
        };
        Ok(UnsmearContext { name: c_text(&context.name()), context })
    };
    unsafe { create(context, open) }
}

/// The GPU's name, or one such as "CPU (AVX2)". It lasts as long as the context.
#[unsafe(no_mangle)]
pub extern "C" fn unsmear_context_name(context: Option<&UnsmearContext>) -> *const c_char {
    context.map_or(c"", |context| &context.name).as_ptr()
}

/// Its restorers go on working.
#[unsafe(no_mangle)]
pub extern "C" fn unsmear_context_free(context: Option<Box<UnsmearContext>>) {
    free(context);
}
