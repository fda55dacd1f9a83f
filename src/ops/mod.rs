//! Turning a graph into a program: which nodes share a kernel, and each kernel's shape and cost.

mod barrier;
mod conv;
mod dense;
mod fft;
mod fuse;
mod median;
mod pointwise;
mod sweep;

use std::collections::HashMap;

pub use fft::{fft_limit, fft_size_from, fft_supports};
use fuse::Unit;

use crate::gpu::{Program, Storage, Target, Tier};
use crate::graph::{Graph, Id, Layout, Node, Op};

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
    for (id, _) in nodes.iter().enumerate().filter(|(_, node)| matches!(node.op, Op::Input)) {
        lowering.storage(id);
    }
    let mut loop_start = 0;
    for unit in fuse::schedule(&nodes, target.storage_bindings) {
        match unit {
            Unit::Fused(sweep) => match sweep.head.map(|id| &nodes[id].op) {
                Some(Op::Convolution(_)) => lowering.convolution(&sweep),
                None if sweep.tail.is_none() => lowering.sweep(&sweep),
                _ => lowering.fft_rows(&sweep),
            },
            Unit::Alone(id) => match nodes[id].op {
                Op::FilterColumns { .. } | Op::ForwardColumns => lowering.fft_columns(id),
                Op::Median => lowering.median(id),
                Op::Dense => lowering.dense(id),
                Op::Barrier => lowering.barrier(id),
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
    Filters { weight: Id, chunk: u32, block: u32 },
}

struct Lowering<'a> {
    nodes: &'a [Node],
    target: Target,
    program: Program,
    storage: HashMap<Id, Storage>,
    tables: HashMap<Table, Storage>,
}

impl<'a> Lowering<'a> {
    /// Where a node's value lies, making room for it on first need.
    fn storage(&mut self, id: Id) -> Storage {
        if let Some(&storage) = self.storage.get(&id) {
            return storage;
        }
        let node = &self.nodes[id];
        let storage = match &node.op {
            Op::Constant(values) => self.upload(values),
            _ if in_heap(node) => self.program.small(node.shape.len()),
            _ if node.layout == Layout::Quads => {
                let padded = node.shape.with_channels(node.shape.channels.next_multiple_of(4));
                self.program.scratch(padded.len(), self.target.tier != Tier::F32)
            }
            _ => self.program.scratch(node.shape.len(), false),
        };
        match node.op {
            Op::Input => self.program.pin(storage),
            Op::Output => self.program.expose(storage),
            _ => {}
        }
        self.storage.insert(id, storage);
        storage
    }

    /// Where a node's `index`th input lies.
    fn input(&mut self, id: Id, index: usize) -> Storage {
        self.storage(self.nodes[id].inputs[index])
    }

    fn constant(&self, id: Id) -> &'a [f32] {
        match &self.nodes[id].op {
            Op::Constant(values) => values,
            _ => panic!("a layer's weights must be constants"),
        }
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

/// Whether a node's value is small enough to need no binding of its own.
fn in_heap(node: &Node) -> bool {
    matches!(node.op, Op::Constant(_) | Op::Literal(_) | Op::Partials | Op::Barrier) || is_scalar(node)
}

/// Whether a node has one value per plane, which is then the same throughout a workgroup.
fn is_scalar(node: &Node) -> bool {
    node.shape.is_flat() && node.layout != Layout::Quads
}
