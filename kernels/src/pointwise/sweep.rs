//! Pointwise work in a kernel of its own, and the sums that any formula leaves behind.

use rayon::prelude::*;

use super::{Area, Formula, Instruction};
use crate::scratch::with_scratch;
use crate::{Cpu, Kernel, Loans};

/// The floats of a task: some microseconds of work.
const TASK: usize = 1 << 14;
/// However little a task has, starting it takes as long as this many.
const LEAST_TASK: usize = 1 << 8;

pub struct Sweep(pub Formula);

impl Kernel for Sweep {
    fn run(&self, cpu: Cpu, arrays: &mut Loans<'_>) {
        let Self(formula) = self;
        let [.., height, width] = formula.domain.shape;
        let most = TASK.div_ceil(formula.domain.depth);
        let columns = width.min(most);
        let rows = (most / columns).next_multiple_of(2).min(height);
        let least_tasks = TASK / (rows * columns * formula.domain.depth).max(LEAST_TASK);
        let areas = formula.areas([rows, columns]);
        let bound = formula.bind(arrays);
        let run = |area: &Area| {
            with_scratch([bound.registers_len()], |[registers]| {
                let mut machine = bound.machine(cpu, registers);
                // SAFETY: the areas do not overlap.
                unsafe { machine.run(area, &mut [], 0) };
                machine.sums()
            })
        };
        let sums: Vec<_> = areas.par_iter().with_min_len(least_tasks.max(1)).map(run).collect();
        formula.store_sums(&areas, &sums, arrays);
    }
}

impl Formula {
    /// The domain in areas of this size. Channels vary fastest, since they often read the same.
    pub(crate) fn areas(&self, size: [usize; 2]) -> Vec<Area> {
        let [images, channels, height, width] = self.domain.shape;
        let mut areas = Vec::new();
        for image in 0..images {
            for top in (0..height).step_by(size[0]) {
                for left in (0..width).step_by(size[1]) {
                    areas.extend((0..channels).map(|channel| Area {
                        image,
                        channel,
                        rows: top..height.min(top + size[0]),
                        columns: left..width.min(left + size[1]),
                    }));
                }
            }
        }
        areas
    }

    /// Adds up, in order, what the machine of each area found.
    pub(crate) fn store_sums(&self, areas: &[Area], sums: &[Vec<f32>], arrays: &mut Loans<'_>) {
        let targets = self.lines.iter().filter_map(|line| match line.instruction {
            Instruction::Sum(array, _) => Some(array),
            _ => None,
        });
        let [images, planes, ..] = self.domain.shape;
        for (index, array) in targets.enumerate() {
            let channels = array.len / images;
            let mut totals = vec![0.0; array.len];
            for (area, sums) in areas.iter().zip(sums) {
                let terms = &sums[index * self.domain.depth..][..channels / planes];
                let totals = &mut totals[area.image * channels + area.channel..];
                totals.iter_mut().zip(terms).for_each(|(total, &term)| *total += f64::from(term));
            }
            arrays.write(array).iter_mut().zip(totals).for_each(|(sum, total)| *sum = total as f32);
        }
    }
}
