//! Settings, and restoring by them.

use std::ffi::{c_char, c_void};

use serde_json::{Map, Value};
use unsmear::blocking::Pipeline;
use unsmear::{Context, Options, Problem};

use crate::arguments::{create, free, progress_of, required, text};
use crate::status::{Failure, Outcome, guard};
use crate::view::View;
use crate::{UnsmearContext, UnsmearImage, UnsmearProgress, UnsmearPsf, UnsmearStatus};

/// Settings, with the plan of their last run. Another image of the same size reuses that plan.
pub struct UnsmearRestorer {
    context: Context,
    /// The options that have been set, by name.
    settings: Map<String, Value>,
    pipeline: Option<Pipeline>,
}

impl UnsmearRestorer {
    /// With no value, the setting goes back to its default.
    fn set(&mut self, name: &str, value: Option<Value>) -> Outcome {
        let mut settings = self.settings.clone();
        match value {
            Some(value) => settings.insert(name.to_owned(), value),
            None => settings.remove(name),
        };
        options_of(&settings).map_err(|error| Failure::bad_input(format!("cannot set {name:?}: {error}")))?;
        if settings != self.settings {
            self.settings = settings;
            self.pipeline = None;
        }
        Ok(())
    }
}

fn options_of(settings: &Map<String, Value>) -> serde_json::Result<Options> {
    serde_json::from_value(settings.clone().into())
}

/// Makes a restorer whose settings are all automatic.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn unsmear_restorer_new(
    context: Option<&UnsmearContext>,
    restorer: *mut *mut UnsmearRestorer,
) -> UnsmearStatus {
    let make = || {
        let context = required(context, "context")?.context.clone();
        Ok(UnsmearRestorer { context, settings: Map::new(), pipeline: None })
    };
    unsafe { create(restorer, make) }
}

/// Sets "method", "boundary", "fidelity", "light", "precision" or "white" to one of its words, or
/// "single_layer" to "true" or "false". A NULL `value` gives any setting its default again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn unsmear_restorer_set_text(
    restorer: Option<&mut UnsmearRestorer>,
    name: *const c_char,
    value: *const c_char,
) -> UnsmearStatus {
    guard(|| {
        let name = required(unsafe { text(name, "setting's name") }?, "setting's name")?;
        let value = unsafe { text(value, "setting's value") }?;
        let value = value.map(|word| word.parse().map_or_else(|_| word.into(), Value::Bool));
        required(restorer, "restorer")?.set(name, value)
    })
}

/// Sets "amount", "strength", "noise", "gain", "black", "white", "lambda", "iterations" or "memory".
/// Levels are in the input's units, and memory is in bytes. Ranges depend on the method, so the next
/// run checks them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn unsmear_restorer_set_number(
    restorer: Option<&mut UnsmearRestorer>,
    name: *const c_char,
    value: f64,
) -> UnsmearStatus {
    guard(|| {
        let name = required(unsafe { text(name, "setting's name") }?, "setting's name")?;
        if !value.is_finite() {
            return Err(Failure::bad_input(format!("cannot set {name:?}: it must be a number, not {value}")));
        }
        // A count must arrive as a whole number, which also serves where any number would.
        let whole = value as i64;
        let value = if whole as f64 == value { whole.into() } else { value.into() };
        required(restorer, "restorer")?.set(name, Some(value))
    })
}

/// Restores `input`, which `psf` blurred, and returns when `output` is written.
///
/// `output` has the input's size, channels and kind of alpha. It is either the input itself, or
/// shares no sample with it. If its type of sample differs, values are scaled so that white stays white.
/// `mask` may be NULL; it has the same size, and is white where to restore. `progress` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn unsmear_restorer_run(
    restorer: Option<&mut UnsmearRestorer>,
    psf: Option<&UnsmearPsf>,
    input: Option<&UnsmearImage>,
    mask: Option<&UnsmearImage>,
    output: Option<&UnsmearImage>,
    progress: UnsmearProgress,
    user: *mut c_void,
) -> UnsmearStatus {
    guard(|| {
        let restorer = required(restorer, "restorer")?;
        let psf = &required(psf, "PSF")?.psf;
        let input = unsafe { View::new(input, "input") }?;
        let output = unsafe { View::new(output, "output") }?;
        output.ensure_like(&input)?;
        let mask = mask.map(|mask| unsafe { View::new(Some(mask), "mask") }?.scene()).transpose()?;
        let mask = mask.map(|mask| mask.to_mask());
        let scene = input.scene()?;

        // It is out of the restorer while it runs, so that a panic cannot leave half a plan there.
        let mut pipeline = match restorer.pipeline.take() {
            Some(pipeline) => pipeline,
            None => Pipeline::new(
                &restorer.context,
                &options_of(&restorer.settings).map_err(Failure::bad_input)?,
            )?,
        };
        let problem = Problem::new(&scene, psf).masked(mask.as_ref());
        let restored = pipeline.restore(problem, unsafe { progress_of(progress, user) });
        restorer.pipeline = Some(pipeline);
        output.write(restored?.image, &input);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn unsmear_restorer_free(restorer: Option<Box<UnsmearRestorer>>) {
    free(restorer);
}
