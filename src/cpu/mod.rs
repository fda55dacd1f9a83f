//! The native back end. It gives each op of a graph to a kernel of the `unsmear-kernels` crate, and
//! runs those in order on all cores.

mod ops;
mod pause;
mod plan;

use std::sync::Arc;

pub use pause::pause;
pub use plan::Plan;
pub use unsmear_kernels::Cpu;
use unsmear_kernels::{Array, Kernel};

use crate::program::{Place, Storage};

pub type Program = crate::program::Program<Arc<dyn Kernel>>;

/// With the images beside it, this keeps a 24-megapixel photo within 1.5 GiB.
pub const DEFAULT_BUDGET: u64 = 896 << 20;
/// Kernels count floats in 32 bits.
pub const BUFFER_BYTES: u64 = 1 << 32;
/// The tallest and widest canvas. Longer lines would leave the cache.
pub const FFT_LIMIT: [u32; 2] = [8192; 2];

/// The kernels' name for an array. Their first region is the heap.
fn array(storage: Storage) -> Array {
    let len = storage.len as usize;
    match storage.place {
        Place::Heap(word) => Array { region: 0, start: word as usize, len },
        Place::Region(index) => Array { region: 1 + index, start: 0, len },
    }
}
