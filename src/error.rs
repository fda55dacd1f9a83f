//! The library's one error type.

/// What went wrong. Each message names the cause and, where there is one, the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is no GPU for something that needs one, such as a window. Restoring needs none.
    #[error(
        "no GPU adapter was found; install your GPU's driver, or a software one \
         (Debian and Ubuntu: `sudo apt-get install mesa-vulkan-drivers libvulkan1`)"
    )]
    NoAdapter,
    /// The device stopped working, as it does when its driver is reset, or it dropped some work.
    #[error(
        "the GPU device was lost, or some of its work was, so there is no result; \
         run again, and if it recurs, update the driver or choose another adapter"
    )]
    DeviceLost,
    /// The GPU, or the system, had no room for a buffer.
    #[error("the adapter ran out of memory; close other programs that use it, or lower the memory budget")]
    OutOfMemory,
    /// The driver refused work that it should take.
    #[error("the GPU driver refused the work; try f32 precision or another adapter: {0}")]
    Driver(String),
    /// An image, PSF, weights file or setting that cannot be used.
    #[error("{0}")]
    Input(String),
    /// A file's axes cannot be told from it. Reading it again with them named may work.
    #[error("{0}")]
    UnnamedAxes(String),
    /// Training went astray.
    #[error("training diverged by step {step}; train again with a lower rate, or in f32 precision")]
    Diverged {
        /// The step at which that was noticed.
        step: u64,
    },
    /// The progress callback asked to stop.
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    /// Whether the GPU is at fault, so that the CPU could do the job.
    pub fn is_of_device(&self) -> bool {
        matches!(self, Self::DeviceLost | Self::Driver(_) | Self::OutOfMemory)
    }
}

/// A result with this library's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<wgpu::Error> for Error {
    fn from(error: wgpu::Error) -> Self {
        match error {
            wgpu::Error::OutOfMemory { .. } => Self::OutOfMemory,
            other => Self::Driver(other.to_string()),
        }
    }
}

/// Returns an [`Error::Input`] with the formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Input(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;
