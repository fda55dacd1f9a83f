//! The shaders of each op: their shapes, their bindings and their cost.

mod barrier;
mod conv;
mod conv_gradient;
mod fft;
mod filters;
mod order_statistics;
mod pointwise;
mod product;
mod sweep;

use std::collections::HashMap;

pub use fft::fft_limit;

use super::{Launch, Target};
use crate::graph::{Id, Op};
use crate::program::{self, Backend, FeatureFormat, Storage, Sweep, Tier};

type Lowering<'a> = program::Lowering<'a, Target>;

impl Backend for Target {
    type Work = Launch;
    type Shared = HashMap<Table, Storage>;

    fn bindings(self) -> u32 {
        self.storage_bindings
    }

    fn feature_format(self) -> FeatureFormat {
        FeatureFormat { channel_multiple: 4, half: self.tier != Tier::F32 }
    }

    fn lower_sweep(lowering: &mut Lowering<'_>, sweep: &Sweep) {
        match sweep.head.or(sweep.tail).map(|id| &lowering.nodes[id].op) {
            None => lowering.sweep(sweep),
            Some(Op::Convolution { .. }) => lowering.convolution(sweep),
            Some(op) if op.is_column_pass() => lowering.fft_columns(sweep),
            Some(_) => lowering.fft_rows(sweep),
        }
    }

    fn lower_alone(lowering: &mut Lowering<'_>, id: Id) {
        match lowering.nodes[id].op {
            Op::FilterColumns { conjugate } => lowering.filter_columns(id, conjugate),
            Op::FilterSlices { conjugate } => lowering.filter_slices(id, conjugate),
            Op::ForwardSlices => lowering.forward_slices(id),
            Op::Median => lowering.median(id),
            Op::Greatest => lowering.greatest(id),
            Op::Product { transposed } => lowering.product(id, transposed),
            Op::FilterGradient { geometry, size } => lowering.filter_gradient(id, geometry, size),
            Op::BarrierMap => lowering.barrier_map(id),
            Op::BarrierCells => lowering.barrier_cells(id),
            Op::StencilAdjoint(stencil) => lowering.stencil_adjoint(id, stencil),
            Op::StencilGradient(stencil) => lowering.stencil_gradient(id, stencil),
            _ => unreachable!("every other op is fused"),
        }
    }
}

/// Data that kernels derive on the host, made once however many kernels use it.
#[derive(PartialEq, Eq, Hash)]
pub enum Table {
    Roots(u32),
    Mirrors(u32),
    Filters { weight: (Id, u64), layout: filters::Packing },
}

impl Lowering<'_> {
    fn table(&mut self, key: Table, make: impl FnOnce(&mut Self) -> Storage) -> Storage {
        let storage = self.shared.get(&key).copied().unwrap_or_else(|| make(self));
        *self.shared.entry(key).or_insert(storage)
    }

    /// The size of a workgroup that has this much to share out: one SIMD vector on a CPU.
    fn threads(&self, items: u32) -> u32 {
        if self.target.cpu { self.target.simd_lanes() } else { items.next_power_of_two().clamp(32, 256) }
    }
}
