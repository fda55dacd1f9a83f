//! Image deconvolution on any GPU, or on the CPU where there is none.
//!
//! Make a [`Context`], or wrap the host's device in one; prepare a [`Restorer`] for an image size;
//! run it as often as you like. Everything is async, and [`blocking`] has the same calls for
//! programs that are not.
//!
//! ```
//! use unsmear::{Boundary, Image, Method, Options, PsfShape, Size, blocking};
//!
//! let size = Size { width: 64, height: 48, channels: 1 };
//! let stripes = Image::new(size, (0..64 * 48).map(|i| (i / 8 % 2) as f32).collect())?;
//! let psf = "motion:7,0".parse::<PsfShape>()?.to_psf()?;
//!
//! let gpu = blocking::context()?;
//! let blurred = blocking::blur(&gpu, &stripes, &psf, Boundary::Open)?;
//!
//! let mut options = Options::default();
//! options.method = Method::Wiener;
//! let mut restorer = blocking::Restorer::new(&gpu, size, &psf, &options)?;
//! let restored = restorer.run(&blurred, &psf)?.image;
//!
//! let edge = |image: &Image| image.samples()[24 * 64 + 24] - image.samples()[24 * 64 + 23];
//! assert!(edge(&restored) > 2.0 * edge(&blurred));
//! # Ok::<(), unsmear::Error>(())
//! ```

#![warn(missing_docs)]

#[cfg(not(target_arch = "wasm32"))]
pub mod blocking;
mod check;
mod error;
mod estimate;
mod image;
#[cfg(feature = "io")]
pub mod io;
mod method;
mod pipeline;
mod psf;
pub mod train;

// The engine is public for the project's own tests, and may change in any release.
#[doc(hidden)]
pub mod cpu;
#[doc(hidden)]
pub mod engine;
#[doc(hidden)]
pub mod gpu;
#[doc(hidden)]
pub mod graph;
#[doc(hidden)]
pub mod methods;
#[doc(hidden)]
pub mod models;
#[doc(hidden)]
pub mod physics;
#[doc(hidden)]
pub mod program;

#[doc(hidden)]
pub use check::record as record_checks;
pub use check::{Check, check};
pub use engine::Context;
pub use error::{Error, Result};
pub use estimate::{Estimate, Finder, Finding, Stars, estimate, estimate_with_progress};
pub use gpu::adapters;
pub use method::Method;
pub use models::Weights;
pub use pipeline::{
    Alpha, Boundary, Digest, Fidelity, FrameRestorer, Light, NoiseSource, Options, Pipeline, Problem, Report,
    Restored, RestoredVolume, Restorer, Route, Statistics, Surface, VolumeProblem, White, blur, restore,
};
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use program::parse_bytes;
pub use program::{Cost, Precision, Progress, Tier};
pub use psf::{Microscope, Optics, Psf, PsfShape, PsfSize};
/// The version of wgpu that a host's device must come from.
pub use wgpu;

pub use self::image::{Encoding, Extent, Image, Region, Size, Volume};
#[doc(hidden)]
pub use self::image::{srgb, statistics};
