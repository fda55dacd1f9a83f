//! Convolution layers and their weights' gradients. FLOPs are counted as for a direct convolution.

use unsmear_kernels::layers::{
    Features, FilterGradient, PatchLayer, Patches, Pool, TileLayer, Tiles, Unfolding,
};

use super::filters::Packing;
use super::{Lowering, axes};
use crate::graph::{Convolution, Id, Op, Shape};
use crate::program::{Storage, Sweep};

/// Features in memory.
type Stored = (Storage, Shape);

/// How a layer with filters of this side reads its input, for outputs of this shape.
fn unfolding(geometry: Convolution, side: u32, output: Shape) -> Unfolding {
    let [spread, stride] = geometry.spread_and_stride().map(|len| len as usize);
    let [images, _, height, width] = axes(output);
    let extent = [images, height.div_ceil(spread), width.div_ceil(spread)];
    if side == 3 && geometry.stride == 1 {
        return Unfolding::Tiles(Tiles { extent, dilation: geometry.dilation as usize });
    }
    assert_eq!(geometry.dilation, 1, "only 3x3 layers are dilated");
    Unfolding::Patches(Patches { extent, size: (side as usize).div_ceil(spread), stride })
}

impl Lowering<'_> {
    pub(super) fn layer(&mut self, head: Id, sweep: &Sweep) {
        let node = &self.nodes[head];
        let (&Op::Convolution { geometry, first_output }, [weight, sources @ ..]) =
            (&node.op, node.inputs.as_slice())
        else {
            unreachable!("a convolution has weights")
        };
        let output = node.shape;
        let side = self.nodes[*weight].shape.width;
        let unfolding = unfolding(geometry, side, output);
        let depth = self.depth(output.channels);
        let outputs = first_output..first_output + output.channels;
        let in_tiles = matches!(unfolding, Unfolding::Tiles(_));
        let filters = self.filters(*weight, Packing { geometry, outputs, depth, in_tiles });
        let inputs = self.channels(sources);
        let sources = self.sources(geometry, sources);
        let filters = self.touch(filters);
        let formula = self.formula(sweep);

        let [spread, _] = geometry.spread_and_stride();
        let flops = formula.flops() + 2 * output.len() * u64::from(inputs * side.div_ceil(spread).pow(2));
        let label = format!("conv {side}x{side}, {inputs} to {}", output.channels);
        match unfolding {
            Unfolding::Tiles(tiles) => {
                self.dispatch(label, flops, TileLayer { tiles, sources, filters, depth, formula });
            }
            Unfolding::Patches(patches) => {
                let extent = [output.height as usize, output.width as usize];
                let spread = spread as usize;
                self.dispatch(
                    label,
                    flops,
                    PatchLayer { patches, sources, spread, filters, extent, depth, formula },
                );
            }
        }
    }

    pub(super) fn filter_gradient(&mut self, id: Id, geometry: Convolution, side: u32) {
        let (&gradient, sources) = self.nodes[id].inputs.split_first().expect("the output's gradient");
        let output = self.nodes[gradient].shape;
        let inputs = self.channels(sources);
        let unfolding = unfolding(geometry, side, output);
        let sources = self.sources(geometry, sources);
        let stored = self.storage(gradient);
        let gradient = self.features((stored, output));
        let workspace = FilterGradient::workspace_len(unfolding, gradient, &sources);
        let workspace = self.program.scratch(workspace as u64, false);
        let result = self.storage(id);

        let [workspace, result] = [workspace, result].map(|storage| self.touch(storage));
        let label = format!("filter_gradient {side}x{side}, {inputs} to {}", output.channels);
        let flops = 2 * output.len() * u64::from(inputs * side * side);
        self.dispatch(label, flops, FilterGradient { unfolding, gradient, sources, workspace, result });
    }

    fn channels(&self, sources: &[Id]) -> u32 {
        sources.iter().map(|&source| self.nodes[source].shape.channels).sum()
    }

    /// Gives the next kernel what a layer reads, after pooling that if it has to be.
    fn sources(&mut self, geometry: Convolution, sources: &[Id]) -> Vec<Features> {
        let stored = Vec::from_iter(sources.iter().map(|&id| {
            let source = (self.storage(id), self.nodes[id].shape);
            if geometry.pooled { self.pool(source) } else { source }
        }));
        stored.into_iter().map(|source| self.features(source)).collect()
    }

    fn pool(&mut self, source @ (_, shape): Stored) -> Stored {
        let small = shape.with_size(shape.height / 2, shape.width / 2);
        let len = small.with_channels(self.depth(shape.channels) as u32).len();
        let result = (self.program.scratch(len, false), small);
        let kernel = Pool { source: self.features(source), result: self.features(result) };
        self.dispatch("pool", shape.len(), kernel);
        result
    }

    fn features(&mut self, (storage, shape): Stored) -> Features {
        Features { array: self.touch(storage), shape: axes(shape), depth: self.depth(shape.channels) }
    }
}
