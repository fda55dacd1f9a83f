//! Circular convolution by FFT: a row pass, a column pass and another row pass. In a chain of
//! convolutions one row pass ends the first and begins the second, so each costs two dispatches.

mod columns;
mod line;

use self::line::{Line, Turn, angle, room};
use super::{Lowering, Table};
use crate::gpu::{Element, Kernel, Target};
use crate::graph::Shape;
use crate::program::{Storage, Sweep};

/// The tallest and widest canvas whose lines fit in workgroup memory.
pub fn fft_limit(target: Target) -> [u32; 2] {
    [2 * room(target), room(target)]
}

/// The `vec4f`s between the starts of two lines; even, so that lines start on a memory sector.
fn pitch(canvas: Shape) -> u32 {
    (canvas.width / 2 + 1).next_multiple_of(2)
}

/// Each has two rows.
fn line_count(canvas: Shape) -> u64 {
    u64::from(canvas.batch * canvas.channels * canvas.height / 2)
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
        self.table(Table::Mirrors(width), |this| this.upload(&Line::of_row(width, this.target).mirrors()))
    }

    /// What lies between the passes. A sweep's tail leaves its lines where its head found them.
    fn lines_of(&mut self, sweep: &Sweep, canvas: Shape) -> Storage {
        let lines = match sweep.head {
            Some(head) => self.input(head, 0),
            None => self.program.scratch(4 * line_count(canvas) * u64::from(pitch(canvas)), false),
        };
        self.storage.extend(sweep.tail.map(|tail| (tail, lines)));
        lines
    }

    pub(super) fn fft_rows(&mut self, sweep: &Sweep) {
        let shape = sweep.domain;
        let line = Line::of_row(shape.width, self.target);
        let threads = self.fft_threads(line.room);
        let (head, tail) = (sweep.head.is_some(), sweep.tail.is_some());
        let turns =
            [head.then(|| line.turns(true)), Some(vec![Turn::Middle]), tail.then(|| line.turns(false))];
        let group_lines = if self.target.cpu { 8 } else { 1 };

        let mut kernel = Kernel::new("fft_rows");
        line.configure(&mut kernel, &Vec::from_iter(turns.into_iter().flatten().flatten()), threads);
        kernel.constant("head", head).constant("tail", tail).constant("root_step", 1);
        kernel.param("pitch", pitch(shape)).param("channels", shape.channels);
        kernel.param("half_height", shape.height / 2).param("group_lines", group_lines);
        kernel.read("roots", self.roots(shape.width), Element::Vec2);
        kernel.read("column_roots", self.roots(shape.height), Element::Vec2);
        kernel.read("mirrors", self.mirrors(shape.width), Element::Vec2);
        kernel.flops(line_count(shape) * (u64::from(head) + u64::from(tail)) * line.flops());
        kernel.access("lines", self.lines_of(sweep, shape), Element::Vec4, [head, tail]);
        self.dispatch_by_plane(kernel, sweep, threads, (shape.height / 2).div_ceil(group_lines));
    }
}
