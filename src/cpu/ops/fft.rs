//! The three passes of a convolution by FFT, which all work in place on one array.

use std::sync::Arc;

use unsmear_kernels::fft::{
    FilterColumns, FilterSlices, ForwardColumns, ForwardSlices, InverseColumns, Line, Rows, Slices, Strips,
};

use super::{Lowering, axes};
use crate::graph::{Id, Scaling, Shape};
use crate::program::Sweep;

impl Lowering<'_> {
    fn strips(&self, shape: Shape) -> Strips {
        Strips { shape: axes(shape), lanes: self.target.lanes() }
    }

    fn line(&mut self, length: u32) -> Arc<Line> {
        self.shared.lines.entry(length).or_insert_with(|| Arc::new(Line::new(length as usize))).clone()
    }

    pub(super) fn fft_rows(&mut self, sweep: &Sweep) {
        let shape = sweep.domain;
        let strips = self.strips(shape);
        let spectrum = match sweep.head {
            Some(head) => self.input(head, 0),
            None => self.program.scratch(strips.floats() as u64, false),
        };
        self.storage.extend(sweep.tail.map(|tail| (tail, spectrum)));
        let formula = self.formula(sweep);
        let passes = sweep.head.iter().chain(&sweep.tail).count() as u64;
        let flops = formula.flops() + passes * pass_flops(shape, shape.width);
        let kernel = Rows {
            strips,
            line: self.line(shape.width),
            spectrum: self.touch(spectrum),
            inverse: sweep.head.is_some(),
            forward: sweep.tail.is_some(),
            formula,
        };
        self.dispatch("fft_rows", flops, kernel);
    }

    pub(super) fn filter_columns(&mut self, id: Id, conjugate: bool) {
        let shape = self.nodes[id].shape;
        let spectrum = self.input(id, 0);
        self.storage.insert(id, spectrum);
        let [images, channels, ..] = axes(self.operand_shape(id, 1));
        let kernel = FilterColumns {
            strips: self.strips(shape),
            line: self.line(shape.height),
            spectrum: self.touch(spectrum),
            filter: [1, 2].map(|part| self.operand(id, part)),
            planes: [images, channels],
            conjugate,
        };
        self.dispatch("fft_columns", 2 * pass_flops(shape, shape.height), kernel);
    }

    pub(super) fn forward_columns(&mut self, id: Id, scaling: Scaling) {
        let shape = self.operand_shape(id, 0);
        let kernel = ForwardColumns {
            strips: self.strips(shape),
            line: self.line(shape.height),
            spectrum: self.operand(id, 0),
            parts: [id, id + 1].map(|part| self.array(part)),
            scales: scaling.forward(shape),
        };
        self.dispatch("fft_columns", pass_flops(shape, shape.height), kernel);
    }

    pub(super) fn inverse_columns(&mut self, id: Id, scaling: Scaling, width: u32) {
        let shape = self.nodes[id].shape.canvas_of_spectrum(width);
        let strips = self.strips(shape);
        let spectrum = self.program.scratch(strips.floats() as u64, false);
        self.storage.insert(id, spectrum);
        let kernel = InverseColumns {
            strips,
            line: self.line(shape.height),
            spectrum: self.touch(spectrum),
            parts: [0, 1].map(|part| self.operand(id, part)),
            scales: scaling.adjoint(shape),
        };
        self.dispatch("fft_columns", pass_flops(shape, shape.height), kernel);
    }

    pub(super) fn filter_slices(&mut self, id: Id, conjugate: bool) {
        let spectrum = self.input(id, 0);
        self.storage.insert(id, spectrum);
        let (slices, flops) = self.slices(id);
        let kernel = FilterSlices { slices, filter: [1, 2].map(|part| self.operand(id, part)), conjugate };
        self.dispatch("fft_slices", 2 * flops, kernel);
    }

    pub(super) fn forward_slices(&mut self, id: Id) {
        let (slices, flops) = self.slices(id);
        let kernel = ForwardSlices { slices, parts: [id, id + 1].map(|part| self.array(part)) };
        self.dispatch("fft_slices", flops, kernel);
    }

    /// What the row pass has left for this node, and the FLOPs of finishing its transform.
    fn slices(&mut self, id: Id) -> (Slices, u64) {
        let shape = self.operand_shape(id, 0);
        let slices = Slices {
            strips: self.strips(shape),
            columns: self.line(shape.height),
            depth: self.line(shape.channels),
            spectrum: self.operand(id, 0),
        };
        (slices, pass_flops(shape, shape.height * shape.channels))
    }
}

/// By the usual count, for real planes transformed along an axis of this length.
fn pass_flops(shape: Shape, length: u32) -> u64 {
    (2.5 * shape.len() as f64 * f64::from(length).log2()) as u64
}
