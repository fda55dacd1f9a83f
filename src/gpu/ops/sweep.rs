//! Pointwise work in a kernel of its own, and the sums that any sweep leaves behind.

use super::Lowering;
use crate::gpu::{Element, Kernel};
use crate::graph::Op;
use crate::program::Sweep;

/// Past this many partial sums for an image, one more dispatch is cheaper than every reader
/// adding them up.
const MAX_PARTIALS: u32 = 1024;

impl Lowering<'_> {
    pub(super) fn sweep(&mut self, sweep: &Sweep) {
        let domain = sweep.domain;
        let threads = self.threads(256);
        let (tile_width, least_height) = (256, if self.target.cpu { 32 } else { 4 });
        let tiles_across = domain.width.div_ceil(tile_width);
        // Taller tiles on a large plane spread the cost of `begin` over more pixels.
        let tile_height = (domain.height * tiles_across).div_ceil(1024).next_multiple_of(least_height);
        let groups = tiles_across * domain.height.div_ceil(tile_height);

        let mut kernel = Kernel::new("sweep");
        let lanes = if domain.height == 1 { threads } else { threads.min(64) };
        kernel.constant("threads", threads).constant("lanes", lanes);
        kernel
            .param("height", domain.height)
            .param("width", domain.width)
            .param("tiles_across", tiles_across);
        kernel.param("tile_height", tile_height).param("tile_width", tile_width);
        self.dispatch_by_plane(kernel, sweep, threads, groups);
    }

    /// Completes and dispatches a kernel that has `groups` workgroups for each plane of a sweep.
    pub(super) fn dispatch_by_plane(&mut self, mut kernel: Kernel, sweep: &Sweep, threads: u32, groups: u32) {
        self.pointwise(&mut kernel, sweep, threads, [groups, sweep.domain.channels]);
        kernel.dispatch(&mut self.program, [groups, sweep.domain.channels, sweep.domain.batch]);

        for &id in &sweep.results {
            let (node, partials) = (&self.nodes[id], self.storage.get(&id).map_or(0, |storage| storage.len));
            if matches!(node.op, Op::Partials { .. }) && partials > u64::from(MAX_PARTIALS * node.shape.batch)
            {
                let planes = partials as u32 / groups;
                let totals = self.program.small(planes.into());
                Kernel::new("sum_fold")
                    .constant("threads", self.threads(256))
                    .param("count", groups)
                    .read("partials", self.storage(id), Element::F32)
                    .write("totals", totals, Element::F32)
                    .dispatch(&mut self.program, [planes, 1, 1]);
                self.storage.insert(id, totals);
            }
        }
    }
}
