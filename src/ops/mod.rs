//! Turning a graph into a program: which nodes share a kernel, and each kernel's shape and cost.

mod barrier;
mod conv;
mod conv_gradient;
mod fft;
mod filters;
mod fuse;
mod order_statistics;
mod pointwise;
mod product;
mod sweep;

use std::collections::HashMap;

pub use fft::{fft_limit, fft_size_from, fft_supports};
use fuse::Unit;

use crate::gpu::{Place, Program, Storage, Target, Tier};
use crate::graph::{Graph, Id, Layout, Node, Op, owner};

/// A graph as a program.
pub struct Compiled {
    pub program: Program,
    /// Where the nodes that are stored lie, inputs and outputs among them.
    pub storage: HashMap<Id, Storage>,
}

/// Appends the kernels of `graph` to `program`.
pub fn compile(graph: &Graph, target: Target, program: Program) -> Compiled {
    let nodes = graph.nodes();
    let mut lowering =
        Lowering { nodes: &nodes, target, program, storage: HashMap::new(), tables: HashMap::new() };
    for (id, _) in nodes.iter().enumerate().filter(|(_, node)| matches!(node.op, Op::Input | Op::State(_))) {
        lowering.storage(id);
    }
    let mut loop_start = 0;
    for unit in fuse::schedule(&nodes, target.storage_bindings) {
        match unit {
            Unit::Fused(sweep) => match sweep.head.map(|id| &nodes[id].op) {
                Some(Op::Convolution { .. }) => lowering.convolution(&sweep),
                None if sweep.tail.is_none() => lowering.sweep(&sweep),
                _ => lowering.fft_rows(&sweep),
            },
            Unit::Alone(id) => match nodes[id].op {
                Op::FilterColumns { .. } | Op::ForwardColumns { .. } => lowering.fft_columns(id),
                Op::Median => lowering.median(id),
                Op::Greatest => lowering.greatest(id),
                Op::Product { transposed } => lowering.product(id, transposed),
                Op::FilterPartials { geometry, size } => lowering.filter_partials(id, geometry, size),
                Op::BarrierMap => lowering.barrier_map(id),
                Op::BarrierCells => lowering.barrier_cells(id),
                Op::StencilAdjoint(stencil) => lowering.stencil_adjoint(id, stencil),
                Op::StencilGradient(stencil) => lowering.stencil_gradient(id, stencil),
                Op::LoopStart => loop_start = lowering.program.dispatch_count(),
                Op::LoopEnd { rounds } => {
                    let done = lowering.storage(nodes[id].inputs[0]);
                    lowering.program.repeat(loop_start, rounds, done);
                }
                _ => {}
            },
        }
    }
    Compiled { program: lowering.program, storage: lowering.storage }
}

/// Data that kernels derive on the host, made once however many kernels use it.
#[derive(PartialEq, Eq, Hash)]
enum Table {
    Roots(u32),
    Mirrors(u32),
    Filters { weight: (Id, u64), layout: filters::Packing },
}

struct Lowering<'a> {
    nodes: &'a [Node],
    target: Target,
    program: Program,
    storage: HashMap<Id, Storage>,
    tables: HashMap<Table, Storage>,
}

impl Lowering<'_> {
    /// Where a node's value lies, making room for it on first need.
    fn storage(&mut self, id: Id) -> Storage {
        if let Some(&storage) = self.storage.get(&id) {
            return storage;
        }
        let node = &self.nodes[id];
        let channels = if node.layout == Layout::Quads { 4 } else { 1 };
        let len = node.shape.with_channels(node.shape.channels.next_multiple_of(channels)).len();
        let storage = match &node.op {
            Op::Alias { offset } => {
                let whole = self.input(id, 0);
                let place = match whole.place {
                    Place::Heap(word) => Place::Heap(word + *offset as u32),
                    Place::Region(_) => Some(whole.place).filter(|_| *offset == 0).expect("a whole buffer"),
                };
                return Storage { place, len, ..whole };
            }
            Op::Constant(values) | Op::State(values) => self.upload(values),
            _ if in_heap(self.nodes, id) => self.program.small(len),
            _ => self.program.scratch(len, node.layout == Layout::Quads && self.target.tier != Tier::F32),
        };
        match node.op {
            Op::Input => self.program.pin(storage),
            Op::Output | Op::State(_) => self.program.expose(storage),
            _ => {}
        }
        self.storage.insert(id, storage);
        storage
    }

    /// Where a node's `index`th input lies.
    fn input(&mut self, id: Id, index: usize) -> Storage {
        self.storage(self.nodes[id].inputs[index])
    }

    /// Puts a few values in the heap.
    fn upload(&mut self, values: &[f32]) -> Storage {
        let storage = self.program.small(values.len() as u64);
        self.program.fill(storage, bytemuck::cast_slice(values));
        storage
    }

    fn table(&mut self, key: Table, make: impl FnOnce(&mut Self) -> Storage) -> Storage {
        let storage = self.tables.get(&key).copied().unwrap_or_else(|| make(self));
        *self.tables.entry(key).or_insert(storage)
    }

    /// The size of a workgroup that has this much to share out: one SIMD vector on a CPU.
    fn threads(&self, items: u32) -> u32 {
        if self.target.cpu { self.target.simd_lanes() } else { items.next_power_of_two().clamp(32, 256) }
    }
}

/// Whether a node's value lies in the heap, and so needs no binding of its own.
fn in_heap(nodes: &[Node], id: Id) -> bool {
    let node = &nodes[owner(nodes, id).0];
    match node.op {
        Op::Constant(_) | Op::State(_) | Op::Literal(_) | Op::Partials { .. } | Op::BarrierCells => true,
        Op::Assign(target) => in_heap(nodes, target),
        _ => node.is_scalar(),
    }
}
