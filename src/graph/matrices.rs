//! Planes as matrices.

use super::{Graph, Layout, Op, Shape, Tensor, known};

impl Graph {
    /// A constant with this entry at each row and column.
    pub fn matrix(&self, [height, width]: [u32; 2], entry: impl Fn(u32, u32) -> f32) -> Tensor<'_> {
        let values = (0..height * width).map(|index| entry(index / width, index % width));
        self.constant(Shape::new(1, 1, height, width), values.collect())
    }
}

impl Tensor<'_> {
    /// The matrix product of each pair of planes.
    pub fn product(self, right: Self) -> Self {
        self.product_with(right, [false, false])
    }

    /// The same, of the transposes of those that are marked.
    pub fn product_with(self, right: Self, transposed: [bool; 2]) -> Self {
        let [[height, depth], [other_depth, width]] =
            [(self, transposed[0]), (right, transposed[1])].map(|(x, turned)| {
                let Shape { height, width, .. } = x.shape();
                if turned { [width, height] } else { [height, width] }
            });
        assert_eq!(depth, other_depth);
        let planes = self.shape().with_size(1, 1).broadcast(right.shape().with_size(1, 1));
        let shape = planes.expect("as many planes, or one").with_size(height, width);

        // What follows from fixed weights alone should cost no dispatch.
        let values = |x: Self| known(&self.graph.nodes(), x.id).map(<[f32]>::to_vec);
        if transposed == [false; 2]
            && shape.batch * shape.channels == 1
            && let Some(a) = values(self)
            && let Some(b) = values(right)
        {
            let term = |y: u32, x: u32, k: u32| a[(y * depth + k) as usize] * b[(k * width + x) as usize];
            return self.graph.matrix([height, width], |y, x| (0..depth).map(|k| term(y, x, k)).sum());
        }
        self.graph.push(Op::Product { transposed }, &[self.stored(), right.stored()], shape, Layout::Planes)
    }

    /// A separable linear map, given by a matrix for each axis: `down · self · acrossᵀ`.
    pub fn separable(self, [down, across]: [Self; 2]) -> Self {
        down.product(self.product_with(across, [false, true]))
    }
}
