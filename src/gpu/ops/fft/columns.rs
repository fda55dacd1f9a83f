//! The passes that go across the rows: along the columns, or along a volume's depth.

use super::line::{Line, Turn};
use super::{Lowering, pitch};
use crate::gpu::{Element, Kernel};
use crate::graph::{Id, Op, Shape};
use crate::program::{Storage, Sweep};

#[derive(Clone, Copy, PartialEq)]
enum Along {
    Columns,
    Depth,
}

/// What a pass does to its lines; see shaders/fft_columns.wgsl.
#[derive(Clone, Copy)]
struct Pass {
    along: Along,
    forward: bool,
    /// What is done at each frequency. With nothing, the frequencies stay in the lines.
    work: &'static str,
    inverse: bool,
}

/// A pass's kernel, which still lacks its work.
struct Draft {
    kernel: Kernel,
    threads: u32,
    workgroups: [u32; 3],
    /// The frequencies in one plane of a spectrum.
    plane: u32,
}

impl Lowering<'_> {
    /// Pointwise work on a spectrum, with the end of a transform before it or the start of one after it.
    pub(in crate::gpu::ops) fn fft_columns(&mut self, sweep: &Sweep) {
        let nodes = self.nodes;
        let (mut canvas, mut scales) = (sweep.domain, [[0.0; 2]; 2]);
        for node in sweep.head.iter().chain(&sweep.tail).map(|&id| &nodes[id]) {
            match node.op {
                Op::ForwardColumns(scaling) => {
                    canvas = nodes[node.inputs[0]].shape;
                    scales[0] = scaling.forward(canvas);
                }
                Op::InverseColumns { scaling, width } => {
                    canvas = node.shape.canvas_of_spectrum(width);
                    scales[1] = scaling.adjoint(canvas);
                }
                _ => unreachable!("both ends of a sweep are of one pass"),
            }
        }
        let (forward, inverse) = (sweep.head.is_some(), sweep.tail.is_some());
        let lines = self.lines_of(sweep, canvas);
        let pass = Pass { along: Along::Columns, forward, work: "pointwise", inverse };
        let Draft { mut kernel, threads, workgroups, .. } = self.draft(canvas, lines, pass);
        for (name, [single, paired]) in ["forward", "adjoint"].into_iter().zip(scales) {
            kernel.param(&format!("{name}_single"), single.to_bits());
            kernel.param(&format!("{name}_paired"), paired.to_bits());
        }
        kernel.read("mirrors", self.mirrors(canvas.width), Element::Vec2);
        self.dispatch_by_plane(kernel, sweep, threads, workgroups[0]);
    }

    pub(in crate::gpu::ops) fn filter_columns(&mut self, id: Id, conjugate: bool) {
        self.filter(id, Along::Columns, conjugate);
    }

    /// A volume's lines in depth take the place of an image's columns, between two passes over those.
    pub(in crate::gpu::ops) fn filter_slices(&mut self, id: Id, conjugate: bool) {
        self.only_columns(id, false);
        self.filter(id, Along::Depth, conjugate);
        self.only_columns(id, true);
    }

    pub(in crate::gpu::ops) fn forward_slices(&mut self, id: Id) {
        self.only_columns(id, false);
        let pass = Pass { along: Along::Depth, forward: true, work: "store", inverse: false };
        let Draft { mut kernel, workgroups, .. } = self.draft_for(id, pass);
        kernel.write("spectrum_re", self.storage(id), Element::F32);
        kernel.write("spectrum_im", self.storage(id + 1), Element::F32);
        kernel.dispatch(&mut self.program, workgroups);
    }

    fn only_columns(&mut self, id: Id, inverse: bool) {
        let pass = Pass { along: Along::Columns, forward: !inverse, work: "", inverse };
        let Draft { mut kernel, workgroups, .. } = self.draft_for(id, pass);
        kernel.dispatch(&mut self.program, workgroups);
    }

    fn filter(&mut self, id: Id, along: Along, conjugate: bool) {
        let pass = Pass { along, forward: true, work: "filter", inverse: true };
        let Draft { mut kernel, workgroups, plane, .. } = self.draft_for(id, pass);
        let (shape, filter) = (self.nodes[id].shape, self.nodes[self.nodes[id].inputs[1]].shape);
        kernel.param("filter_image", if filter.batch == 1 { 0 } else { filter.channels * plane });
        kernel.param("filter_group", if filter.channels == 1 { 0 } else { plane });
        let depth = if along == Along::Depth { shape.channels } else { 1 };
        let scale = 0.5 / (depth * shape.height * shape.width) as f32;
        kernel.param("re_scale", scale.to_bits());
        kernel.param("im_scale", if conjugate { -scale } else { scale }.to_bits());
        kernel.read("filter_re", self.input(id, 1), Element::F32);
        kernel.read("filter_im", self.input(id, 2), Element::F32);
        kernel.dispatch(&mut self.program, workgroups);
        let lines = self.input(id, 0);
        self.storage.insert(id, lines);
    }

    /// A pass across what the row pass has left for this node.
    fn draft_for(&mut self, id: Id, pass: Pass) -> Draft {
        let lines = self.input(id, 0);
        self.draft(self.nodes[self.nodes[id].inputs[0]].shape, lines, pass)
    }

    fn draft(
        &mut self,
        canvas: Shape,
        lines: Storage,
        Pass { along, forward, work, inverse }: Pass,
    ) -> Draft {
        let columns = 2 * (canvas.width / 2 + 1);
        // Each of these is a count and a stride. The row pass has taken the columns' first step.
        let rows = [canvas.height / 2, 2 * pitch(canvas)];
        let planes = [canvas.channels, rows[0] * rows[1]];
        let ([length, stride], [groups, group_stride], root_step) = match along {
            Along::Columns => (rows, planes, 2),
            Along::Depth => (planes, rows, 1),
        };
        let line = Line::of_column(length, self.target);
        let threads = self.fft_threads(line.room);
        // The innermost steps, and the work between them, are the middle.
        let [down, up] = [false, true].map(|is_inverse| line.turns(is_inverse));
        let outer = down.len() - 1;
        let turns = [
            if forward { &down[..outer] } else { &[] },
            &[Turn::Middle],
            if inverse { &up[1..] } else { &[] },
        ];

        let mut kernel = Kernel::new("fft_columns");
        line.configure(&mut kernel, &turns.concat(), threads);
        kernel.constant("forward", forward).constant("work", work).constant("inverse", inverse);
        kernel.constant("innermost_radix", line.innermost_radix()).constant("has_outer_steps", outer > 0);
        kernel.constant("root_step", root_step).param("columns", columns).param("stride", stride);
        kernel.param("groups", groups).param("group_stride", group_stride);
        kernel.param("image_stride", planes[0] * planes[1]);
        kernel.read("roots", self.roots(root_step * length), Element::Vec2);
        let directions = u32::from(forward) + u32::from(inverse);
        kernel.flops(u64::from(canvas.batch * groups * columns * directions) * line.flops());
        let [reads, writes] = [forward, inverse].map(|goes| goes || work.is_empty());
        kernel.access("lines", lines, Element::Vec2, [reads, writes]);
        let workgroups = [columns.div_ceil(line.lanes), groups, canvas.batch];
        Draft { kernel, threads, workgroups, plane: columns * length }
    }
}
