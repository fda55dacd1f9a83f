//! The native kernels of each op: their arrays, their sizes and their cost.

mod barrier;
mod fft;
mod filters;
mod layers;
mod pointwise;
mod positions;
mod product;
mod sweep;

use std::collections::HashMap;
use std::sync::Arc;

use unsmear_kernels::fft::Line;
use unsmear_kernels::order::{Greatest, Median};
use unsmear_kernels::{Array, Cpu, Kernel};

use crate::graph::{Id, Op, Shape};
use crate::program::{self, Backend, Dispatch, FeatureFormat, Place, Storage, Sweep};

type Lowering<'a> = program::Lowering<'a, Cpu>;

#[derive(Default)]
pub struct Shared {
    /// The arrays of the kernel that is being put together.
    touched: Vec<Storage>,
    lines: HashMap<u32, Arc<Line>>,
    filters: HashMap<((Id, u64), filters::Packing), Storage>,
}

impl Backend for Cpu {
    type Work = Arc<dyn Kernel>;
    type Shared = Shared;

    fn bindings(self) -> u32 {
        u32::MAX
    }

    fn feature_format(self) -> FeatureFormat {
        FeatureFormat { channel_multiple: self.lanes() as u32, half: false }
    }

    fn lower_sweep(lowering: &mut Lowering<'_>, sweep: &Sweep) {
        lowering.sweep(sweep);
    }

    fn lower_alone(lowering: &mut Lowering<'_>, id: Id) {
        match lowering.nodes[id].op {
            Op::FilterColumns { conjugate } => lowering.filter_columns(id, conjugate),
            Op::FilterSlices { conjugate } => lowering.filter_slices(id, conjugate),
            Op::ForwardSlices => lowering.forward_slices(id),
            Op::Median => {
                let kernel = Median { values: lowering.operand(id, 0), results: lowering.array(id) };
                lowering.dispatch("median", 0, kernel);
            }
            Op::Greatest => {
                let kernel = Greatest { values: lowering.operand(id, 0), results: lowering.array(id) };
                lowering.dispatch("greatest", 0, kernel);
            }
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

impl Lowering<'_> {
    /// Gives an array to the next kernel, which keeps it alive in the memory plan.
    fn touch(&mut self, storage: Storage) -> Array {
        if !self.shared.touched.contains(&storage) {
            self.shared.touched.push(storage);
        }
        super::array(storage)
    }

    /// The same for a node's value.
    fn array(&mut self, id: Id) -> Array {
        let storage = self.storage(id);
        self.touch(storage)
    }

    /// The same for a node's `index`th input.
    fn operand(&mut self, id: Id, index: usize) -> Array {
        self.array(self.nodes[id].inputs[index])
    }

    fn operand_shape(&self, id: Id, index: usize) -> Shape {
        self.nodes[self.nodes[id].inputs[index]].shape
    }

    /// Appends a kernel, with the arrays that were touched since the last.
    fn dispatch(&mut self, label: impl Into<String>, flops: u64, kernel: impl Kernel + 'static) {
        let touched = std::mem::take(&mut self.shared.touched);
        let region = |storage: &Storage| match storage.place {
            Place::Heap(_) => None,
            Place::Region(index) => Some(index),
        };
        self.program.dispatches.push(Dispatch {
            label: label.into(),
            work: Arc::new(kernel),
            regions: touched.iter().map(region).collect(),
            flops,
            bytes: touched.iter().map(Storage::bytes).sum(),
        });
    }

    /// The floats that a pixel of features has for so many channels.
    fn depth(&self, channels: u32) -> usize {
        (channels as usize).next_multiple_of(self.target.lanes())
    }
}

/// A shape as the kernels take it.
fn axes(shape: Shape) -> [usize; 4] {
    shape.axes().map(|len| len as usize)
}
