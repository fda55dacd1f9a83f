//! Choosing where the work is done.

use std::path::{Path, PathBuf};
use std::time::Duration;

use wgpu::{Adapter, Device, Features, Queue};

use super::{Choice, Target, trial, tuner};
use crate::cpu::Cpu;
use crate::gpu::Gpu;
use crate::{Error, Precision, Result, Tier};

/// Where the work is done: a GPU with the pipelines compiled for it, or the CPU. Clones share it.
#[derive(Clone)]
pub struct Context {
    processor: Processor,
    notes: Vec<String>,
}

#[derive(Clone)]
enum Processor {
    Gpu(Box<Gpu>),
    Cpu(Cpu),
}

impl Context {
    /// What a host should ask for, of those that its adapter has. None is needed. Cooperative
    /// matrices also take wgpu's `ExperimentalFeatures`. Of the limits, what helps is the adapter's
    /// own sizes of buffers, bindings, workgroups and workgroup memory.
    pub const HELPFUL_FEATURES: Features = Gpu::HELPFUL_FEATURES;

    /// Opens the best GPU, or takes the CPU if there is none. A software driver does not count as
    /// a GPU, since it is many times slower than the native kernels.
    ///
    /// A GPU is first [tried](Self::tried), and is [remembered](Self::with_cache) in the user's cache folder.
    pub async fn new() -> Result<Self> {
        let best = &Choice::all().await[0];
        Ok(match best.open().await {
            Ok(context) => context.with_users_cache().await,
            Err(error) => Self::cpu_instead(format_args!("{} cannot be opened ({error})", best.label())),
        })
    }

    /// Works on the CPU, with its widest vectors and on all of rayon's threads. A future then does
    /// the work while it is polled, and yields every hundredth or so of a second.
    pub fn cpu() -> Self {
        Self { processor: Processor::Cpu(Cpu::detect()), notes: Vec::new() }
    }

    /// Takes the CPU if `name` is `cpu`. Otherwise opens the best adapter whose name or back end
    /// contains it, in either case, and tries it as [`Self::new`] does.
    pub async fn named(name: &str) -> Result<Self> {
        let wanted = name.trim().to_lowercase();
        // This spares the loading of any driver.
        if wanted == "cpu" || wanted == Self::cpu().name().to_lowercase() {
            return Ok(Self::cpu());
        }
        let all = Choice::all().await;
        match all.iter().find(|choice| choice.label().to_lowercase().contains(&wanted)) {
            Some(choice) => Ok(choice.open().await?.with_users_cache().await),
            None => {
                let labels = Vec::from_iter(all.iter().map(Choice::label)).join("; ");
                Err(Error::Input(format!("no adapter is named {name:?}; choose from: {labels}")))
            }
        }
    }

    /// Asks for every feature and limit of `adapter` that helps.
    pub fn device_descriptor(adapter: &Adapter) -> wgpu::DeviceDescriptor<'static> {
        Gpu::device_descriptor(adapter)
    }

    /// Opens such a device.
    pub async fn open(adapter: &Adapter) -> Result<Self> {
        Ok(Gpu::open(adapter).await?.into())
    }

    /// Works on a device that the host opened on `adapter`. WebGPU's default limits are enough,
    /// and the host's error handlers are left alone.
    pub fn from_device(adapter: &Adapter, device: Device, queue: Queue) -> Self {
        Gpu::from_device(adapter, device, queue).into()
    }

    /// Runs a small job in each of the GPU's tiers, and compares it with the CPU's result. A tier that
    /// fails is dropped, and if f32 does, the CPU takes over. The [notes](Self::notes) say so.
    pub async fn tried(self) -> Self {
        let tiers = self.gpu().map(|gpu| gpu.target(Precision::F32).tiers());
        self.tried_in(tiers.unwrap_or_default()).await
    }

    /// A software driver has only f32 by default, and takes long to compile the rest.
    pub(crate) fn usual_tiers(&self) -> Vec<Tier> {
        match self.target(Precision::Auto) {
            Target::Gpu(target) if !target.cpu => target.tiers(),
            _ => vec![Tier::F32],
        }
    }

    async fn tried_in(self, tiers: Vec<Tier>) -> Self {
        let Some(gpu) = self.gpu() else { return self };
        let mut target = gpu.target(Precision::F32);
        let mut notes = Vec::new();
        for (tier, fault) in trial::faults(&self, tiers).await {
            let cause = format!("in {tier}, {} {fault}", self.name());
            if tier == Tier::F32 {
                return Self::cpu_instead(cause);
            }
            target = target.without(tier);
            notes.push(format!("{cause}, so slower arithmetic is used; a newer driver may mend that"));
        }
        Self { notes, ..gpu.with_target(target).into() }
    }

    /// Keeps in `folder` that the GPU has passed its [trial](Self::tried), its [tuning](Self::tuned), and
    /// its compiled pipelines, and takes up what earlier runs left there. If it has not passed with this
    /// driver, it is tried now. The folder may be missing, read-only or damaged.
    pub async fn with_cache(self, folder: &Path) -> Self {
        let Some(gpu) = self.gpu().map(|gpu| gpu.with_cache(folder)) else { return self };
        Self { notes: self.notes, ..gpu.into() }.tried_once().await
    }

    async fn with_users_cache(self) -> Self {
        match users_cache() {
            Some(folder) => self.with_cache(&folder).await,
            None => self.tried_once().await,
        }
    }

    async fn tried_once(self) -> Self {
        const PASSED: &str = "passed";
        let cache = self.gpu().map(|gpu| gpu.cache.clone());
        let Some(cache) = cache.filter(|cache| cache.read(PASSED).is_none()) else { return self };
        let tiers = self.usual_tiers();
        let tried = self.tried_in(tiers).await;
        if tried.notes.is_empty() {
            cache.write(PASSED, b"yes");
        }
        tried
    }

    /// Times other shapes of the GPU's kernels, and takes the fastest that give the same result. That
    /// needs some tens of seconds, and changes pictures only by rounding. The CPU has nothing to tune.
    ///
    /// # Errors
    ///
    /// Fails if the device is lost or has no memory to spare.
    pub async fn tuned(&self) -> Result<Self> {
        let Some(gpu) = self.gpu() else { return Ok(self.clone()) };
        let gpu = gpu.tuned(tuner::fastest(gpu).await?);
        gpu.save_tuning();
        Ok(Self { notes: self.notes.clone(), ..gpu.into() })
    }

    /// Whether it is a GPU with no saved tuning, and work of this length would repay [one](Self::tuned).
    pub fn repays_tuning(&self, work: Duration) -> bool {
        let is_untuned = |gpu: &Gpu| !gpu.target(Precision::Auto).cpu && gpu.saved_tuning().is_none();
        work >= Duration::from_mins(10) && self.gpu().is_some_and(is_untuned)
    }

    fn cpu_instead(cause: impl std::fmt::Display) -> Self {
        let note = format!("{cause}, so the CPU does the work; a newer driver may mend that");
        Self { notes: vec![note], ..Self::cpu() }
    }

    /// What was found wrong with the GPU, for its user.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The adapter's name, or one such as `CPU (AVX2)`.
    pub fn name(&self) -> String {
        match &self.processor {
            Processor::Gpu(gpu) => gpu.device().adapter_info().name,
            Processor::Cpu(cpu) => format!("CPU ({})", cpu.name()),
        }
    }

    /// Whether it runs the native kernels, and so has no wgpu device.
    pub fn is_cpu(&self) -> bool {
        self.gpu().is_none()
    }

    /// The device that does the work.
    ///
    /// # Panics
    ///
    /// If it [is the CPU](Self::is_cpu).
    pub fn device(&self) -> &Device {
        self.gpu().expect(NO_DEVICE).device()
    }

    /// That device's queue.
    ///
    /// # Panics
    ///
    /// If it [is the CPU](Self::is_cpu).
    pub fn queue(&self) -> &Queue {
        self.gpu().expect(NO_DEVICE).queue()
    }

    /// Makes jobs on other threads wait to submit more work while the result is held. wgpu cannot
    /// configure a surface, as on each resize, while another thread submits.
    #[must_use]
    pub fn hold_submissions(&self) -> impl Sized {
        self.gpu().map(Gpu::hold_submissions)
    }

    /// The tier that convolution layers run in at this precision.
    pub fn tier(&self, precision: Precision) -> Tier {
        self.target(precision).tier()
    }

    /// How many pipelines this context has compiled. Each is compiled once, on first need.
    pub fn pipeline_count(&self) -> usize {
        self.gpu().map_or(0, Gpu::pipeline_count)
    }

    #[doc(hidden)]
    pub fn gpu(&self) -> Option<&Gpu> {
        match &self.processor {
            Processor::Gpu(gpu) => Some(gpu),
            Processor::Cpu(_) => None,
        }
    }

    #[doc(hidden)]
    pub fn target(&self, precision: Precision) -> Target {
        match &self.processor {
            Processor::Gpu(gpu) => Target::Gpu(gpu.target(precision)),
            Processor::Cpu(cpu) => Target::Cpu(*cpu),
        }
    }
}

#[cfg(not(target_arch = "wasm32"))]
fn users_cache() -> Option<PathBuf> {
    use etcetera::BaseStrategy;
    Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("unsmear"))
}

#[cfg(target_arch = "wasm32")]
fn users_cache() -> Option<PathBuf> {
    None
}

const NO_DEVICE: &str =
    "this context is the CPU; for a wgpu device, use `Context::open` or `Context::from_device`";

#[doc(hidden)]
impl From<Gpu> for Context {
    fn from(gpu: Gpu) -> Self {
        Self { processor: Processor::Gpu(Box::new(gpu)), notes: Vec::new() }
    }
}
