//! The gradient of a convolution layer's weights. There are few weights and many pixels, so the
//! pixels are split into pieces, whose sums a second kernel adds up.

use super::Lowering;
use super::conv::{footprint, padded};
use crate::gpu::{Element, Kernel};
use crate::graph::{Convolution, Id, Shape};
use crate::program::Storage;

/// More would take longer to add up than they save.
const MOST_PIECES: u32 = 1024;
/// Keeps a thread's loop short of any driver's limit.
const LONGEST_PIECE: u32 = 2048;

impl Lowering<'_> {
    pub(super) fn filter_gradient(&mut self, id: Id, geometry: Convolution, size: u32) {
        let (node, target) = (&self.nodes[id], self.target);
        let (output, sources) = (self.nodes[node.inputs[0]].shape, &node.inputs[1..]);
        let inputs: u32 = sources.iter().map(|&source| self.nodes[source].shape.channels).sum();
        // Narrow layers would leave most of a matrix kernel's subgroups idle.
        let side = target.side_in_use();
        let side = side.filter(|side| output.channels.min(inputs) >= 2 * side);

        // A unit, which is a workgroup or a thread, sums one piece for a block of channels.
        let (mut kernel, [rows, columns], [block_outputs, block_inputs], units_per_group, enough_units);
        if let Some(side) = side {
            (kernel, [rows, columns]) = (Kernel::new("filter_gradient_matrix"), [4, side]);
            ([block_outputs, block_inputs], units_per_group, enough_units) = ([4 * side, 2 * side], 1, 512);
            let [in_height, in_width] = footprint(geometry, size, [rows, columns]);
            kernel
                .enable("wgpu_cooperative_matrix")
                .constant("side", side)
                .constant("threads", 8 * target.subgroup_size);
            kernel.constant("in_height", in_height).constant("in_width", in_width);
            kernel.constant("gradient_stride", padded(side)).constant("input_stride", padded(side / 2));
        } else {
            (kernel, [rows, columns]) = (Kernel::new("filter_gradient_registers"), [2, 4 / geometry.stride]);
            ([block_outputs, block_inputs], units_per_group) = ([4, 4], self.threads(64));
            enough_units = if target.cpu { 512 } else { 32768 };
            kernel.constant("threads", units_per_group).constant("cpu", target.cpu);
        }

        // A dilated cell takes every `dilation`th row and, in registers, column.
        let cells = |len: u32, cell: u32, dilation: u32| len.div_ceil(cell * dilation) * dilation;
        let down = cells(output.height, rows, geometry.dilation);
        let across = cells(output.width, columns, if side.is_some() { 1 } else { geometry.dilation });
        let cells = output.batch * down * across;
        let blocks = [output.channels.div_ceil(block_outputs), inputs.div_ceil(block_inputs)];
        let wanted = (enough_units / (blocks[0] * blocks[1])).clamp(1, MOST_PIECES);
        let piece_cells = cells.div_ceil(wanted).clamp(4, LONGEST_PIECE);
        let pieces = cells.div_ceil(piece_cells);
        let filter = Shape::new(output.channels, inputs, size, size);
        let partials = self.program.scratch(u64::from(4 * pieces) * u64::from(piece_len(filter)), false);

        self.read_features(&mut kernel, geometry, size, sources);
        kernel
            .describe(format_args!("{size}x{size}, {inputs} to {}", output.channels))
            .constant("rows", rows)
            .constant("columns", columns)
            .param("out_blocks", blocks[0])
            .param("in_blocks", blocks[1])
            .param("out_quads", output.channels.div_ceil(4))
            .param("out_height", output.height)
            .param("out_width", output.width)
            .param("cells", cells)
            .param("cells_down", down)
            .param("cells_across", across)
            .param("piece_cells", piece_cells)
            .read("gradient", self.input(id, 0), self.quad())
            .write("partials", partials, Element::Vec4)
            .flops(2 * output.len() * u64::from(inputs * size * size))
            .dispatch(&mut self.program, [(pieces * blocks[0] * blocks[1]).div_ceil(units_per_group), 1, 1]);
        self.fold_pieces(id, filter, partials, pieces);
    }

    fn fold_pieces(&mut self, id: Id, filter: Shape, partials: Storage, pieces: u32) {
        let threads = self.threads(256);
        let lanes = threads.min(16);
        Kernel::new("filter_gradient_fold")
            .constant("threads", threads)
            .constant("lanes", lanes)
            .param("pieces", pieces)
            .param("piece_len", piece_len(filter))
            .param("outputs", filter.batch)
            .param("inputs", filter.channels)
            .param("in_quads", filter.channels.div_ceil(4))
            .param("taps", filter.height * filter.width)
            .read("partials", partials, Element::Vec4)
            .write("totals", self.storage(id), Element::F32)
            .dispatch(&mut self.program, [piece_len(filter).div_ceil(lanes), 1, 1]);
    }
}

/// The quads in one piece of a filter's gradient.
fn piece_len(filter: Shape) -> u32 {
    filter.batch.next_multiple_of(4) * filter.channels.div_ceil(4) * filter.height * filter.width
}
