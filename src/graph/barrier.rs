//! iRestNet's barrier network. It is one channel wide, which the convolution tiers would waste.

use super::{Layout, Op, Shape, Tensor};

/// A filter from some planes to one, whose first tap is two pixels above and left of its output.
#[derive(Clone, Copy)]
pub struct Stencil {
    pub size: u32,
    pub stride: u32,
}

impl Stencil {
    /// A 5x5 convolution and the 4x4 mean after it.
    pub const POOLED: Self = Self { size: 8, stride: 4 };
    pub const PLAIN: Self = Self { size: 5, stride: 1 };
}

/// The side of the grid that the network pools to.
pub const CELLS: u32 = 16;

impl Tensor<'_> {
    /// The network up to its last bias: a 5x5 convolution to one plane, 4x4 pooling, softplus,
    /// another 5x5 convolution, pooling to 16x16, softplus and a linear layer. Each convolution is
    /// given as its weight and bias.
    pub fn barrier_network(self, first: [Self; 2], second: [Self; 2], linear: Self) -> Self {
        let Shape { batch, channels, height, width } = self.shape();
        assert!(channels == 3 && height >= 4 && width.is_multiple_of(4));
        let pooling = self.graph.matrix([25, 64], |tap, wide| {
            let covers = |tap: u32, wide: u32| (tap..tap + 4).contains(&wide);
            f32::from(covers(tap / 5, wide / 8) && covers(tap % 5, wide % 8)) / 16.0
        });
        let taps = first[0].reshape(Shape::new(1, 1, 3, 25)).product(pooling);
        let small = Shape::new(batch, 1, height / 4, width / 4);
        let pooled = self.graph.push(Op::BarrierMap, &[self.stored(), taps, first[1]], small, Layout::Planes);
        pooled.barrier_cells(second, linear).total(Shape { batch, ..Shape::SCALAR })
    }

    /// Each cell's term of the linear layer.
    pub(super) fn barrier_cells(self, [taps, bias]: [Self; 2], linear: Self) -> Self {
        let shape = self.shape().with_size(CELLS, CELLS);
        self.graph.push(Op::BarrierCells, &[self, taps, bias, linear], shape, Layout::Planes)
    }
}
