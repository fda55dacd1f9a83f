//! Convolution layers: the kernel and tile shape for the target's tier, and the weights' layout.

use half::f16;

use super::fuse::Sweep;
use super::{Lowering, Table};
use crate::gpu::{Element, Kernel, Storage, Target, Tier};
use crate::graph::{Convolution, Id, Op};

/// Layers dilated up to this share a pipeline.
const SHARED_DILATION: u32 = 5;

/// A layer as the kernels see it. A transposed one is a 1x1 convolution with four times the
/// outputs.
#[derive(Clone, Copy)]
struct Layer {
    geometry: Convolution,
    size: u32,
    in_quads: u32,
    out_quads: u32,
}

/// What one workgroup computes, and how many input channels it takes at a time.
#[derive(Clone, Copy)]
struct Tile {
    height: u32,
    width: u32,
    quads: u32,
    chunk: u32,
    threads: u32,
}

impl Layer {
    /// The height and width of the input that a tile reads.
    fn footprint(self, tile: Tile) -> [u32; 2] {
        let Convolution { stride, dilation, .. } = self.geometry;
        let reach = if dilation > 1 { dilation.max(SHARED_DILATION) } else { 1 };
        [(tile.height - 1) * stride + self.size, (tile.width - 1) * stride + (self.size - 1) * reach + 1]
    }

    /// Sizes for a block of output channels, in units of `unit` quads: least waste first, then
    /// the largest.
    fn blocks(self, unit: u32) -> impl Iterator<Item = u32> {
        let mut counts = [4, 3, 2, 1];
        counts.sort_by_key(|count| self.out_quads.next_multiple_of(count * unit));
        counts.into_iter().map(move |count| count * unit)
    }

    fn on_registers(self, target: Target) -> (Kernel, Tile) {
        // A CPU pays for each weight that it loads, so there a thread uses it on more pixels.
        let (rows, quads) = match (target.cpu, self.geometry.stride) {
            (true, stride) => (16 / stride, self.out_quads.min(2)),
            (false, stride) => (4 / stride, self.out_quads.min(4)),
        };
        let quad_bytes = if target.tier == Tier::F16 { 8 } else { 16 };
        let fits = |tile: &Tile| {
            let [rows, columns] = self.footprint(*tile);
            (rows * columns + self.size * self.size * 4 * tile.quads) * quad_bytes <= target.workgroup_bytes
        };
        let mut staged = self.blocks(quads).map(|block| Tile {
            height: 2 * rows,
            width: 32,
            quads: block,
            chunk: 4,
            threads: 64 * block / quads,
        });
        let tile = match target.cpu {
            true => Tile {
                height: rows,
                width: target.simd_lanes(),
                quads,
                chunk: 4,
                threads: target.simd_lanes(),
            },
            false => staged.find(fits).expect("the smallest tile fits WebGPU's limits"),
        };
        let mut kernel = Kernel::new("conv_registers");
        kernel.constant("staged", !target.cpu).constant("half", target.tier == Tier::F16);
        kernel.constant("quads", quads).constant("rows", rows);
        (kernel, tile)
    }

    fn on_matrices(self, target: Target, side: u32) -> (Kernel, Tile) {
        // An odd number of 16-byte units keeps a matrix's rows in different banks.
        let padded = |quads: u32| quads | 2;
        let fits = |tile: &Tile| {
            let [rows, columns] = self.footprint(*tile);
            let staged =
                rows * columns * padded(side / 4) + self.size * self.size * side * padded(tile.quads);
            8 * staged + 8 * side * side * 4 <= target.workgroup_bytes
        };
        let widths = [2 * side, side].into_iter();
        let mut tiles = widths.flat_map(|width| {
            self.blocks(side / 4).map(move |quads| Tile {
                height: 8,
                width,
                quads,
                chunk: side,
                threads: 8 * target.subgroup_size,
            })
        });
        let tile = tiles.find(fits).expect("the target has room for the smallest tile");
        let mut kernel = Kernel::new("conv_matrix");
        kernel.enable("wgpu_cooperative_matrix").constant("side", side);
        kernel.constant("pixel_stride", padded(side / 4)).constant("weight_stride", padded(tile.quads));
        (kernel, tile)
    }
}

impl Lowering<'_> {
    pub(super) fn convolution(&mut self, sweep: &Sweep) {
        let nodes = self.nodes;
        let id = sweep.head.expect("a convolution heads its sweep");
        let (Op::Convolution(geometry), [weight, sources @ ..]) =
            (&nodes[id].op, nodes[id].inputs.as_slice())
        else {
            unreachable!("a convolution has weights")
        };
        let (source, output) = (nodes[sources[0]].shape, nodes[id].shape);
        let channels: u32 = sources.iter().map(|&source| nodes[source].shape.channels).sum();
        let (spread, pool) = (if geometry.transposed { 2 } else { 1 }, if geometry.pooled { 2 } else { 1 });
        let layer = Layer {
            geometry: *geometry,
            size: nodes[*weight].shape.width / spread,
            in_quads: channels.div_ceil(4),
            out_quads: output.channels.div_ceil(4) * spread * spread,
        };
        // Summing the result takes some of the workgroup's memory.
        let sums = sweep.results.iter().any(|&result| matches!(nodes[result].op, Op::Partials));
        let target = Target {
            workgroup_bytes: self.target.workgroup_bytes - if sums { 2048 } else { 0 },
            ..self.target
        };
        let (mut kernel, tile) = match target.matrix_side {
            Some(side) if target.tier == Tier::CooperativeMatrix => layer.on_matrices(target, side),
            _ => layer.on_registers(target),
        };
        let (height, width) = (output.height / spread, output.width / spread);
        let (blocks, [in_height, in_width]) = (layer.out_quads.div_ceil(tile.quads), layer.footprint(tile));
        let names = &["first", "second"][..sources.len()];
        let element = if self.target.tier == Tier::F32 { Element::Vec4 } else { Element::Vec4Half };

        kernel
            .describe(format_args!("{0}x{0}, {channels} to {1}", layer.size * spread, output.channels))
            .constant("size", layer.size)
            .constant("padding", (layer.size - 1) / 2)
            .constant("stride", geometry.stride)
            .constant("dilated", geometry.dilation > 1)
            .constant("pooled", geometry.pooled)
            .constant("transposed", geometry.transposed)
            .constant("sources", names.to_vec())
            .constant("threads", tile.threads)
            .constant("sums", sums)
            .constant("tile_height", tile.height)
            .constant("tile_width", tile.width)
            .constant("block_quads", tile.quads)
            .constant("in_height", in_height)
            .constant("in_width", in_width)
            .param("dilation", geometry.dilation)
            .param("blocks", blocks)
            .param("chunks", channels.div_ceil(tile.chunk))
            .param("source_height", source.height)
            .param("source_width", source.width)
            .param("in_height", source.height / pool)
            .param("in_width", source.width / pool)
            .param("in_quads", layer.in_quads)
            .param("first_quads", source.channels.div_ceil(4))
            .param("out_height", height)
            .param("out_width", width)
            .param("out_quads", layer.out_quads)
            .declare(format_args!("alias Quad = {};", element.wgsl()))
            .read("weights", self.filters(*weight, layer, tile), element)
            .flops(2 * output.len() * u64::from(channels * layer.size * layer.size));
        for (name, &source) in names.iter().zip(sources) {
            kernel.read(name, self.storage(source), element);
        }
        let across = blocks * width.div_ceil(tile.width);
        let down = height.div_ceil(tile.height * geometry.dilation) * geometry.dilation;
        self.pointwise(kernel.param("groups_across", across), sweep, tile.threads, [across * down, 1]);
        kernel.dispatch(&mut self.program, [across, down, output.batch]);
    }

    /// The weights as `[block][chunk][tap][input channel][output channel]`, padded with zeros.
    fn filters(&mut self, weight: Id, layer: Layer, tile: Tile) -> Storage {
        self.table(Table::Filters { weight, chunk: tile.chunk, block: tile.quads }, |this| {
            let [_, inner, rows, columns] = this.nodes[weight].shape.axes().map(|len| len as usize);
            let (chunk, block) = (tile.chunk as usize, 4 * tile.quads as usize);
            let (taps, chunks) =
                ((layer.size * layer.size) as usize, (4 * layer.in_quads as usize).div_ceil(chunk));
            let mut packed =
                vec![0.0; layer.out_quads.div_ceil(tile.quads) as usize * chunks * taps * chunk * block];
            for (pair, filter) in this.constant(weight).chunks(rows * columns).enumerate() {
                for (tap, &value) in filter.iter().enumerate() {
                    let (a, b) = (pair / inner, pair % inner);
                    let (output, input, tap) = match layer.geometry.transposed {
                        true => (b / 4 * 16 + tap * 4 + b % 4, a, 0),
                        false => (a, b, tap),
                    };
                    let row =
                        ((output / block * chunks + input / chunk) * taps + tap) * chunk + input % chunk;
                    packed[row * block + output % block] = value;
                }
            }
            let storage = this.program.scratch(packed.len() as u64, this.target.tier != Tier::F32);
            if storage.half {
                let halves = Vec::from_iter(packed.into_iter().map(f16::from_f32));
                this.program.fill(storage, bytemuck::cast_slice(&halves));
            } else {
                this.program.fill(storage, bytemuck::cast_slice(&packed));
            }
            storage
        })
    }
}
