//! Circular convolution by FFT: a row pass, a column pass and another row pass. In a chain of
//! convolutions one row pass ends the first and begins the second, so each costs two dispatches.

use std::collections::BTreeSet;
use std::f64::consts::TAU;

use minijinja::{Value, context};

use super::{Lowering, Table};
use crate::gpu::{Element, Kernel, Target};
use crate::graph::{Id, Op, Shape};
use crate::program::{Storage, Sweep};

const MAX_RADIX: u32 = 16;

/// The tallest and widest canvas whose lines fit in workgroup memory.
pub fn fft_limit(target: Target) -> [u32; 2] {
    let longest = (target.workgroup_bytes / 8).min(8192) / 16 * 16;
    [2 * longest, longest]
}

/// Factors `n` into as few radices as possible and, among those, as evenly.
fn radices(n: u32, largest: u32) -> Option<Vec<u32>> {
    if n == 1 {
        return Some(Vec::new());
    }
    let starts = (2..=largest).filter(|&radix| n.is_multiple_of(radix));
    let ways = starts.filter_map(|radix| Some([vec![radix], radices(n / radix, radix)?].concat()));
    ways.min_by_key(|way| (way.len(), way.iter().sum::<u32>()))
}

/// The transform of one line.
struct Line {
    length: u32,
    radices: Vec<u32>,
}

/// One sweep of butterflies over a line; see shaders/shared/fft.wgsl.
#[derive(Clone, Copy)]
struct Step {
    radix: u32,
    stride: u32,
    forward: bool,
    filters: bool,
    inverse: bool,
    source: &'static str,
    destination: &'static str,
}

/// The lines of a pass that goes across the rows.
#[derive(Clone, Copy, PartialEq)]
enum Along {
    Columns,
    Depth,
}

/// What it does to them. All but `Store` work in place.
#[derive(Clone, Copy, PartialEq)]
enum Pass {
    Forward,
    Inverse,
    /// There and back, with a filter between.
    Filter,
    /// Forward, into a spectrum of its own.
    Store,
}

impl Line {
    fn new(length: u32, target: Target) -> Self {
        let preferred = if length > 512 { target.tuning.long_radix } else { target.tuning.short_radix };
        let radices = (preferred..=MAX_RADIX).find_map(|largest| radices(length, largest));
        Self { length, radices: radices.expect("the canvas passed `fft_supports`") }
    }

    fn forward(&self) -> Vec<Step> {
        let mut stride = self.length;
        let step = |&radix: &u32| {
            stride /= radix;
            Step {
                radix,
                stride,
                forward: true,
                filters: false,
                inverse: false,
                source: "shared",
                destination: "shared",
            }
        };
        self.radices.iter().map(step).collect()
    }

    fn inverse(&self) -> Vec<Step> {
        self.forward().into_iter().rev().map(|step| Step { forward: false, inverse: true, ..step }).collect()
    }

    fn steps_across(&self, pass: Pass) -> Vec<Step> {
        let mut steps = if pass == Pass::Inverse { self.inverse() } else { self.forward() };
        // The innermost forward and inverse steps, and the filter between them, are one step.
        let innermost = steps.len() - 1;
        steps[innermost].filters = matches!(pass, Pass::Filter | Pass::Store);
        if pass == Pass::Filter {
            steps[innermost].inverse = true;
            steps.extend(self.inverse().into_iter().skip(1));
        }
        let last = steps.len() - 1;
        steps[0].source = "lines";
        steps[last].destination = if pass == Pass::Store { "" } else { "lines" };
        steps
    }

    /// Where the forward transform leaves a frequency.
    fn position(&self, mut frequency: u32) -> u32 {
        let digits = self.forward().into_iter().map(|step| {
            let digit = frequency % step.radix;
            frequency /= step.radix;
            digit * step.stride
        });
        digits.sum()
    }

    /// The positions of frequencies k and -k for each k of the half spectrum, in memory order.
    fn mirrors(&self) -> Vec<f32> {
        let pairs =
            (0..=self.length / 2).map(|k| [self.position(k), self.position((self.length - k) % self.length)]);
        BTreeSet::from_iter(pairs).into_iter().flatten().map(|position| position as f32).collect()
    }

    fn flops(&self, steps: &[Step]) -> u64 {
        let bits = steps
            .iter()
            .map(|s| f64::from(s.radix).log2() * f64::from(u8::from(s.forward) + u8::from(s.inverse)));
        (5.0 * f64::from(self.length) * bits.sum::<f64>()) as u64
    }

    /// Sets what shaders/shared/fft.wgsl needs.
    fn configure(&self, kernel: &mut Kernel, steps: &[Step], lanes: u32, threads: u32, target: Target) {
        let split =
            |size: u32| [4, 2, 3].into_iter().find(|&f| f < size && size.is_multiple_of(f)).unwrap_or(size);
        let mut sizes = BTreeSet::from_iter(self.radices.iter().copied());
        for size in (2..=MAX_RADIX).rev() {
            if sizes.contains(&size) && split(size) < size {
                sizes.extend([split(size), size / split(size)]);
            }
        }
        let dfts = sizes.into_iter().map(|size| {
            let turn = |part: fn(f64) -> f64| Value::from_iter((0..size).map(|k| part(angle(k, size))));
            context! { size, factor => split(size), cos => turn(f64::cos), sin => turn(f64::sin) }
        });
        let steps =
            steps.iter().map(|&Step { radix, stride, forward, filters, inverse, source, destination }| {
                context! { radix, stride, forward, filters, inverse, source, destination }
            });
        kernel.constant("dfts", Value::from_iter(dfts)).constant("steps", Value::from_iter(steps));
        kernel.constant("length", self.length).constant("lanes", lanes).constant("threads", threads);
        kernel.constant("shared_len", (self.length * lanes).max(threads).next_multiple_of(16));
        kernel.constant("cpu", target.cpu).param("pace", threads / lanes);
    }
}

fn angle(k: u32, order: u32) -> f64 {
    TAU * f64::from(k) / f64::from(order)
}

/// The `vec4f`s between the starts of two lines; even, so that lines start on a memory sector.
fn pitch(shape: Shape) -> u32 {
    (shape.width / 2 + 1).next_multiple_of(2)
}

impl Lowering<'_> {
    /// The roots of unity. A GPU's own sine and cosine are too coarse.
    fn roots(&mut self, order: u32) -> Storage {
        let root = |k| [angle(k, order).cos() as f32, -angle(k, order).sin() as f32];
        self.table(Table::Roots(order), |this| this.upload(&Vec::from_iter((0..order).flat_map(root))))
    }

    /// The size of a workgroup that transforms this many values.
    fn fft_threads(&self, values: u32) -> u32 {
        let tuning = self.target.tuning;
        self.threads((values / tuning.thread_values).min(tuning.fft_threads))
    }

    fn mirrors(&mut self, width: u32) -> Storage {
        self.table(Table::Mirrors(width), |this| this.upload(&Line::new(width, this.target).mirrors()))
    }

    pub(super) fn fft_rows(&mut self, sweep: &Sweep) {
        let shape = sweep.domain;
        let line = Line::new(shape.width, self.target);
        let lines_in_all = u64::from(shape.batch * shape.channels * shape.height / 2);
        let threads = self.fft_threads(shape.width);
        let steps = [sweep.head.map(|_| line.inverse()), sweep.tail.map(|_| line.forward())];
        let steps = Vec::from_iter(steps.into_iter().flatten().flatten());
        let group_lines = if self.target.cpu { 8 } else { 1 };

        let mut kernel = Kernel::new("fft_rows");
        line.configure(&mut kernel, &steps, 1, threads, self.target);
        kernel.constant("head", sweep.head.is_some()).constant("tail", sweep.tail.is_some());
        kernel.constant("pitch", pitch(shape)).constant("root_step", 1);
        kernel
            .param("channels", shape.channels)
            .param("half_height", shape.height / 2)
            .param("group_lines", group_lines);
        kernel.read("roots", self.roots(shape.width), Element::Vec2);
        kernel.read("column_roots", self.roots(shape.height), Element::Vec2);
        kernel
            .read("mirrors", self.mirrors(shape.width), Element::Vec2)
            .flops(lines_in_all * line.flops(&steps));

        let lines = match sweep.head {
            Some(head) => self.input(head, 0),
            None => self.program.scratch(4 * lines_in_all * u64::from(pitch(shape)), false),
        };
        match (sweep.head, sweep.tail) {
            (_, None) => kernel.read("lines", lines, Element::Vec4),
            (None, _) => kernel.write("lines", lines, Element::Vec4),
            _ => kernel.update("lines", lines, Element::Vec4),
        };
        self.storage.extend(sweep.tail.map(|tail| (tail, lines)));
        self.dispatch_by_plane(kernel, sweep, threads, (shape.height / 2).div_ceil(group_lines));
    }

    pub(super) fn fft_columns(&mut self, id: Id) {
        let pass =
            if matches!(self.nodes[id].op, Op::FilterColumns { .. }) { Pass::Filter } else { Pass::Store };
        self.fft_across(id, Along::Columns, pass);
    }

    /// A volume's lines in depth take the place of an image's columns, between two passes over those.
    pub(super) fn fft_slices(&mut self, id: Id) {
        self.fft_across(id, Along::Columns, Pass::Forward);
        if matches!(self.nodes[id].op, Op::ForwardSlices) {
            return self.fft_across(id, Along::Depth, Pass::Store);
        }
        self.fft_across(id, Along::Depth, Pass::Filter);
        self.fft_across(id, Along::Columns, Pass::Inverse);
    }

    /// One pass across what the row pass has left for this node.
    fn fft_across(&mut self, id: Id, along: Along, pass: Pass) {
        let node = &self.nodes[id];
        let shape = self.nodes[node.inputs[0]].shape;
        let columns = 2 * (shape.width / 2 + 1);
        // Each of these is a count and a stride. The row pass has taken the columns' first step.
        let rows = [shape.height / 2, 2 * pitch(shape)];
        let planes = [shape.channels, rows[0] * rows[1]];
        let ([length, stride], [groups, group_stride], root_step) = match along {
            Along::Columns => (rows, planes, 2),
            Along::Depth => (planes, rows, 1),
        };
        let line = Line::new(length, self.target);
        let tuning = self.target.tuning;
        let most_lanes = if length > 256 { tuning.long_columns } else { tuning.short_columns };
        let lanes = 1 << (self.target.workgroup_bytes / 8 / length).min(most_lanes).ilog2();
        let threads = self.fft_threads(lanes * length);
        let steps = line.steps_across(pass);

        let mut kernel = Kernel::new("fft_columns");
        line.configure(&mut kernel, &steps, lanes, threads, self.target);
        kernel.constant("filters", pass == Pass::Filter).constant("stores", pass == Pass::Store);
        kernel.constant("root_step", root_step).param("columns", columns).param("stride", stride);
        kernel.param("groups", groups).param("group_stride", group_stride);
        kernel.param("image_stride", planes[0] * planes[1]);
        kernel.read("roots", self.roots(root_step * length), Element::Vec2);
        kernel.flops(u64::from(shape.batch * groups * columns) * line.flops(&steps));
        let lines = self.input(id, 0);
        match (pass, &node.op) {
            (Pass::Store, op) => {
                let scales = match op {
                    Op::ForwardColumns { weighted: true } => {
                        [0.5, 1.0].map(|s| s / (shape.height * shape.width) as f32)
                    }
                    _ => [0.5f32; 2],
                };
                kernel.param("own_mirror_scale", scales[0].to_bits()).param("scale", scales[1].to_bits());
                kernel.read("mirrors", self.mirrors(shape.width), Element::Vec2);
                kernel.read("lines", lines, Element::Vec2);
                kernel.write("spectrum_re", self.storage(id), Element::F32);
                kernel.write("spectrum_im", self.storage(id + 1), Element::F32);
            }
            (Pass::Filter, &(Op::FilterColumns { conjugate } | Op::FilterSlices { conjugate })) => {
                let filter = self.nodes[node.inputs[1]].shape;
                let plane = columns * length;
                kernel.param("filter_image", if filter.batch == 1 { 0 } else { filter.channels * plane });
                kernel.param("filter_group", if filter.channels == 1 { 0 } else { plane });
                let depth = if along == Along::Depth { length } else { 1 };
                let scale = 0.5 / (depth * shape.height * shape.width) as f32;
                kernel.param("re_scale", scale.to_bits());
                kernel.param("im_scale", if conjugate { -scale } else { scale }.to_bits());
                kernel.read("filter_re", self.input(id, 1), Element::F32);
                kernel.read("filter_im", self.input(id, 2), Element::F32);
                kernel.update("lines", lines, Element::Vec2);
                self.storage.insert(id, lines);
            }
            _ => _ = kernel.update("lines", lines, Element::Vec2),
        }
        kernel.dispatch(&mut self.program, [columns.div_ceil(lanes), groups, shape.batch]);
    }
}
