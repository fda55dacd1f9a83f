//! Convolution layers: the kernel and tile shape for the target's tier.

use super::Lowering;
use super::filters::Packing;
use crate::gpu::{Element, Kernel, Target};
use crate::graph::{Convolution, Id, Op};
use crate::program::{Sweep, Tier};

/// Layers dilated up to this share a pipeline.
const SHARED_DILATION: u32 = 5;

/// A layer as the kernels see it; see [`Convolution::spread_and_stride`].
#[derive(Clone, Copy)]
struct Layer {
    geometry: Convolution,
    size: u32,
    inputs: u32,
    out_quads: u32,
    /// The images, rows and columns that it computes.
    extent: [u32; 3],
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

/// The height and width of the input that a tile of outputs reads.
pub fn footprint(geometry: Convolution, size: u32, [height, width]: [u32; 2]) -> [u32; 2] {
    let Convolution { stride, dilation, .. } = geometry;
    let reach = if dilation > 1 { dilation.max(SHARED_DILATION) } else { 1 };
    [(height - 1) * stride + size, (width - 1) * stride + (size - 1) * reach + 1]
}

/// The stride of a staged matrix: an odd number of 16-byte units keeps its rows in different banks.
pub fn padded(quads: u32) -> u32 {
    quads | 2
}

impl Layer {
    fn footprint(self, tile: Tile) -> [u32; 2] {
        footprint(self.geometry, self.size, [tile.height, tile.width])
    }

    /// Sizes for a block of output channels, in units of `unit` quads: those that waste least, from
    /// the largest down.
    fn blocks(self, unit: u32, target: Target) -> impl Iterator<Item = u32> {
        let units = self.out_quads.div_ceil(unit);
        let counts = (1..=target.tuning.tile_depth).rev().filter(move |&count| units.is_multiple_of(count));
        counts.map(move |count| count * unit)
    }

    fn workgroups(self, tile: Tile) -> [u32; 3] {
        let ([images, height, width], dilation) = (self.extent, self.geometry.dilation);
        let across = self.out_quads.div_ceil(tile.quads) * width.div_ceil(tile.width);
        [across, height.div_ceil(tile.height * dilation) * dilation, images]
    }

    /// The first of these ever smaller tiles that keeps the device busy.
    fn choose(self, tiles: impl Iterator<Item = Tile>, target: Target) -> Tile {
        let count = |tile: &Tile| self.workgroups(*tile).into_iter().product::<u32>();
        let missing = |tile: &Tile| target.tuning.least_workgroups.saturating_sub(count(tile));
        tiles.min_by_key(missing).expect("the target has room for the smallest tile")
    }

    fn on_registers(self, target: Target) -> (Kernel, Tile) {
        let most_rows = target.tuning.thread_rows / self.geometry.stride;
        let quads = self.out_quads.min(target.tuning.thread_quads);
        let (tile, rows) = if target.cpu {
            let lanes = target.simd_lanes();
            (Tile { height: most_rows, width: lanes, quads, chunk: 4, threads: lanes }, most_rows)
        } else {
            let quad_bytes = if target.tier == Tier::F16 { 8 } else { 16 };
            let fits = |tile: &Tile| {
                let [rows, columns] = self.footprint(*tile);
                (rows * columns + self.size * self.size * 4 * tile.quads) * quad_bytes
                    <= target.workgroup_bytes
            };
            let tiles = halvings(most_rows).flat_map(|rows| {
                self.blocks(quads, target).map(move |block| Tile {
                    height: 2 * rows,
                    width: 32,
                    quads: block,
                    chunk: 4,
                    threads: 64 * block / quads,
                })
            });
            let tile = self.choose(tiles.filter(fits), target);
            (tile, tile.height / 2)
        };
        let mut kernel = Kernel::new("conv_registers");
        kernel.constant("staged", !target.cpu).constant("half", target.tier == Tier::F16);
        // wgpu does not ask Vulkan for subgroup operations on f16.
        let shuffles = target.tier == Tier::F32
            && target.cpu
            && target.has_subgroups
            && tile.threads.is_multiple_of(target.subgroup_size);
        kernel.constant("lanes", if shuffles { target.subgroup_size } else { 0 });
        kernel.constant("quads", quads).constant("rows", rows);
        (kernel, tile)
    }

    /// It takes a plain 3x3 layer that is wide enough to repay the transforms.
    fn by_winograd(self, target: Target) -> Option<(Kernel, Tile)> {
        let is_plain =
            self.size == 3 && Convolution { transposed: false, ..self.geometry } == Convolution::PLAIN;
        let suits = is_plain && self.inputs >= 16 && self.out_quads >= 4;
        let tile = |quads| Tile { height: 8, width: 16, quads, chunk: 4, threads: 32 * quads };
        let fits = |tile: &Tile| 16 * 16 * (32 + 4 * tile.quads) <= target.workgroup_bytes;
        let tiles = self.blocks(2, target).map(tile).filter(fits);
        (suits && target.tuning.winograd > 0)
            .then(|| (Kernel::new("conv_winograd"), self.choose(tiles, target)))
    }

    fn on_matrices(self, target: Target, side: u32) -> (Kernel, Tile) {
        let tuning = target.tuning;
        let subgroups = tuning.tile_subgroups;
        let fits = |tile: &Tile| {
            let [rows, columns] = self.footprint(*tile);
            let input = rows * columns * padded(tile.chunk / 4);
            let weights = self.size * self.size * tile.chunk * padded(tile.quads);
            let sums = subgroups * side * (side / 4 + 1);
            8 * (input + weights) + 16 * sums <= target.workgroup_bytes
        };
        let shapes = halvings(tuning.tile_matrices).map(|across| [tuning.subgroup_rows, across]);
        let shapes = shapes.chain(halvings(tuning.subgroup_rows).skip(1).map(|rows| [rows, 1]));
        let tile = |[rows, across]: [u32; 2], quads| Tile {
            height: subgroups * rows,
            width: across * side,
            quads,
            chunk: side,
            threads: subgroups * target.subgroup_size,
        };
        let tiles =
            shapes.flat_map(|shape| self.blocks(side / 4, target).map(move |quads| tile(shape, quads)));
        let tile = self.choose(tiles.filter(fits), target);
        let counts =
            (1..=tuning.chunk_matrices).filter(|&count| self.inputs.div_ceil(side).is_multiple_of(count));
        let tile = counts.map(|count| Tile { chunk: count * side, ..tile }).rfind(fits).unwrap_or(tile);

        let mut kernel = Kernel::new("conv_matrix");
        kernel
            .enable("wgpu_cooperative_matrix")
            .constant("side", side)
            .constant("subgroups", subgroups)
            .constant("rows", tile.height / subgroups)
            .constant("chunk", tile.chunk)
            .constant("pixel_stride", padded(tile.chunk / 4))
            .constant("weight_stride", padded(tile.quads));
        (kernel, tile)
    }
}

/// A power of two, and those below it.
fn halvings(most: u32) -> impl Iterator<Item = u32> {
    (0..=most.ilog2()).map(move |shift| most >> shift)
}

impl Lowering<'_> {
    pub(super) fn convolution(&mut self, sweep: &Sweep) {
        let nodes = self.nodes;
        let id = sweep.head.expect("a convolution heads its sweep");
        let (&Op::Convolution { geometry, first_output }, [weight, sources @ ..]) =
            (&nodes[id].op, nodes[id].inputs.as_slice())
        else {
            unreachable!("a convolution has weights")
        };
        let output = nodes[id].shape;
        let channels: u32 = sources.iter().map(|&source| nodes[source].shape.channels).sum();
        let [spread, stride] = geometry.spread_and_stride();
        let layer = Layer {
            geometry: Convolution { stride, ..geometry },
            size: nodes[*weight].shape.width.div_ceil(spread),
            inputs: channels,
            out_quads: output.channels.div_ceil(4) * spread * spread,
            extent: [output.batch, output.height.div_ceil(spread), output.width.div_ceil(spread)],
        };
        // Summing the result takes some of the workgroup's memory.
        let sums = sweep.results.iter().any(|&result| matches!(nodes[result].op, Op::Partials { .. }));
        let target = Target {
            workgroup_bytes: self.target.workgroup_bytes - if sums { 2048 } else { 0 },
            ..self.target
        };
        let (mut kernel, tile) = match target.side_in_use() {
            Some(side) => layer.on_matrices(target, side),
            None => layer.by_winograd(target).unwrap_or_else(|| layer.on_registers(target)),
        };
        let (blocks, [in_height, in_width]) = (layer.out_quads.div_ceil(tile.quads), layer.footprint(tile));
        let packing = Packing {
            geometry,
            outputs: first_output..first_output + output.channels,
            block: 4 * tile.quads,
            chunk: tile.chunk,
        };

        self.read_features(&mut kernel, layer.geometry, layer.size, sources);
        kernel
            .describe(format_args!("{0}x{0}, {channels} to {1}", nodes[*weight].shape.width, output.channels))
            .constant("spreads", spread > 1)
            .constant("threads", tile.threads)
            .constant("sums", sums)
            .constant("tile_height", tile.height)
            .constant("tile_width", tile.width)
            .constant("block_quads", tile.quads)
            .constant("in_height", in_height)
            .constant("in_width", in_width)
            .param("blocks", blocks)
            .param("chunks", channels.div_ceil(tile.chunk))
            .param("out_height", output.height)
            .param("out_width", output.width)
            .param("out_quads", layer.out_quads)
            .read("weights", self.filters(*weight, packing), self.quad())
            .flops(2 * output.len() * u64::from(channels * layer.size * layer.size));
        let workgroups @ [across, down, _] = layer.workgroups(tile);
        self.pointwise(kernel.param("groups_across", across), sweep, tile.threads, [across * down, 1]);
        kernel.dispatch(&mut self.program, workgroups);
    }

    /// The type in which the tier computes with features.
    pub(super) fn quad(&self) -> Element {
        if self.target.tier == Tier::F32 { Element::Vec4 } else { Element::Vec4Half }
    }

    /// Sets what shaders/shared/features.wgsl needs.
    pub(super) fn read_features(
        &mut self,
        kernel: &mut Kernel,
        geometry: Convolution,
        size: u32,
        sources: &[Id],
    ) {
        let (source, pool) = (self.nodes[sources[0]].shape, if geometry.pooled { 2 } else { 1 });
        let channels: u32 = sources.iter().map(|&source| self.nodes[source].shape.channels).sum();
        let names = &["first", "second"][..sources.len()];
        kernel
            .constant("size", size)
            .constant("padding", (size - 1) / 2)
            .constant("stride", geometry.stride)
            .constant("dilated", geometry.dilation > 1)
            .constant("pooled", geometry.pooled)
            .constant("sources", names.to_vec())
            .param("dilation", geometry.dilation)
            .param("source_height", source.height)
            .param("source_width", source.width)
            .param("in_height", source.height / pool)
            .param("in_width", source.width / pool)
            .param("in_quads", channels.div_ceil(4))
            .param("first_quads", source.channels.div_ceil(4))
            .declare(format_args!("alias Quad = {};", self.quad().wgsl()));
        for (name, &source) in names.iter().zip(sources) {
            kernel.read(name, self.storage(source), self.quad());
        }
    }
}
