//! What kernels need to know about the device that they are written for.

use wgpu::{CooperativeMatrixProperties, CooperativeScalarType, DeviceType, Features, Limits};

use super::Tuning;
use crate::program::{Precision, Tier};

/// The limits and habits of a device, and the tier chosen for it.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub tier: Tier,
    /// A CPU has caches where a GPU has workgroup memory, and wants few threads with long loops.
    pub cpu: bool,
    pub has_f16: bool,
    /// It has subgroup operations, and one size of subgroup.
    pub has_subgroups: bool,
    /// The side of the cooperative matrices, where the device has ones that we can use.
    pub matrix_side: Option<u32>,
    pub subgroup_size: u32,
    pub workgroup_bytes: u32,
    pub storage_bindings: u32,
    pub buffer_bytes: u64,
    /// wgpu cannot ask how much memory is free, so this is what any such device can spare.
    pub default_budget: u64,
    /// The effort of one dispatch. Windows resets a driver that takes two seconds, and a weak GPU does
    /// about 100 GFLOP in one.
    pub longest_dispatch: u64,
    pub tuning: Tuning,
    /// FFTs are compiled for each length, rather than once for all.
    pub has_fixed_sizes: bool,
}

/// Metal has 31 buffers, of which wgpu keeps two and the uniforms take one.
const MOST_BINDINGS: u32 = 28;

impl Target {
    /// The least that WebGPU promises.
    pub fn portable() -> Self {
        let info = wgpu::AdapterInfo::new(DeviceType::Other, wgpu::Backend::BrowserWebGpu);
        Self::new(&info, Features::empty(), &Limits::defaults(), &[])
    }

    pub(super) fn new(
        info: &wgpu::AdapterInfo,
        features: Features,
        limits: &Limits,
        matrices: &[CooperativeMatrixProperties],
    ) -> Self {
        let has_f16 = features.contains(Features::SHADER_F16);
        let has_subgroups =
            features.contains(Features::SUBGROUP) && info.subgroup_min_size == info.subgroup_max_size;
        // The kernel shares a tile among as many as eight subgroups.
        let has_matrices = has_f16
            && has_subgroups
            && features.contains(Features::EXPERIMENTAL_COOPERATIVE_MATRIX)
            && 8 * info.subgroup_max_size <= limits.max_compute_invocations_per_workgroup
            && 8 * info.subgroup_max_size <= limits.max_compute_workgroup_size_x;
        let matrix_side = matrices
            .iter()
            .filter(|m| has_matrices && m.m_size == m.n_size && m.m_size == m.k_size)
            .filter(|m| m.ab_type == CooperativeScalarType::F16)
            .filter(|m| m.cr_type == CooperativeScalarType::F32)
            .filter(|m| limits.max_compute_workgroup_storage_size >= 3072 * m.m_size)
            .map(|m| m.m_size)
            .max();
        // A browser's software adapter takes minutes to compile the CPU's long loops.
        let is_software = info.device_type == DeviceType::Cpu;
        let cpu = is_software && info.backend != wgpu::Backend::BrowserWebGpu;
        // It does as badly with the FFTs for any length. DX12 may compile with FXC, which has not met them.
        let has_fixed_sizes = is_software && !cpu || info.backend == wgpu::Backend::Dx12;
        let mut tuning = Tuning::new(cpu);
        // The f16 tier holds each sum twice, which would overflow the registers of a laptop's or a phone's GPU.
        if has_f16 && !cpu && info.device_type != DeviceType::DiscreteGpu {
            tuning.thread_quads = 2;
        }
        Self {
            tier: Tier::F32,
            cpu,
            tuning,
            has_fixed_sizes,
            has_f16,
            has_subgroups,
            matrix_side,
            default_budget: if info.device_type == DeviceType::DiscreteGpu { 2 << 30 } else { 1 << 30 },
            longest_dispatch: match info.device_type {
                DeviceType::Cpu => u64::MAX,
                DeviceType::DiscreteGpu => 400_000_000_000,
                _ => 100_000_000_000,
            },
            subgroup_size: info.subgroup_max_size,
            workgroup_bytes: limits.max_compute_workgroup_storage_size,
            storage_bindings: limits.max_storage_buffers_per_shader_stage.min(MOST_BINDINGS),
            // Kernels count words in u32.
            buffer_bytes: limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(1 << 32),
        }
    }

    /// The tiers that the device can run, from the most portable to the fastest on a GPU.
    pub fn tiers(&self) -> Vec<Tier> {
        let fast = [(Tier::F16, self.has_f16), (Tier::CooperativeMatrix, self.matrix_side.is_some())];
        let offered = fast.into_iter().filter_map(|(tier, offered)| offered.then_some(tier));
        std::iter::once(Tier::F32).chain(offered).collect()
    }

    /// The same without a tier that is faster than f32. Matrices need f16.
    #[must_use]
    pub fn without(self, tier: Tier) -> Self {
        Self { has_f16: self.has_f16 && tier != Tier::F16, matrix_side: None, ..self }
    }

    /// The side of the cooperative matrices, if this tier uses them.
    pub fn side_in_use(&self) -> Option<u32> {
        self.matrix_side.filter(|_| self.tier == Tier::CooperativeMatrix)
    }

    /// On a CPU, the threads that run as one vector.
    pub fn simd_lanes(&self) -> u32 {
        self.subgroup_size.clamp(8, 16)
    }

    pub fn with_precision(self, precision: Precision) -> Self {
        let allowed = |tier: &Tier| match precision {
            // A CPU only emulates the other tiers.
            Precision::Auto => !self.cpu,
            Precision::F32 => false,
            Precision::F16 => *tier == Tier::F16,
            Precision::CooperativeMatrix => true,
        };
        Self { tier: self.tiers().into_iter().rfind(allowed).unwrap_or(Tier::F32), ..self }
    }
}
