//! Reading a tensor at other positions. A view moves no data: it changes its reader's indices.

use super::{Border, Layout, Op, Shape, Tensor, View};

impl View {
    const SAME: Self =
        Self { step: 1, repeat: 1, offset: [0, 0], border: Border::Unreached, channel: None, deeper: None };
}

impl Tensor<'_> {
    fn through(self, view: View, shape: Shape) -> Self {
        let layout = if self.layout() == Layout::Quads { Layout::Quads } else { Layout::Planes };
        self.graph.push(Op::View(view), &[self], shape, layout)
    }

    fn view(self, shape: Shape, step: u32, offset: [i32; 2], border: Border) -> Self {
        self.through(View { step, offset, border, ..View::SAME }, shape)
    }

    /// The value `down` rows below and `right` columns to the right, wrapping round.
    pub fn neighbour(self, down: i32, right: i32) -> Self {
        self.view(self.shape(), 1, [down, right], Border::Wrap)
    }

    /// The part of this size whose first value is at `corner`.
    pub fn crop(self, corner: [u32; 2], [height, width]: [u32; 2]) -> Self {
        let shape = self.shape();
        assert!(corner[0] + height <= shape.height && corner[1] + width <= shape.width);
        self.view(shape.with_size(height, width), 1, corner.map(|v| v as i32), Border::Unreached)
    }

    /// A larger tensor with this one at `corner`.
    pub fn pad(self, corner: [u32; 2], [height, width]: [u32; 2], border: Border) -> Self {
        assert!(matches!(border, Border::Nearest | Border::Zero));
        self.view(self.shape().with_size(height, width), 1, corner.map(|v| -(v as i32)), border)
    }

    /// In a volume, whose slices are the channels: the value so many slices on, wrapping round.
    pub fn deeper(self, slices: i32) -> Self {
        self.through(View { deeper: Some(slices), border: Border::Wrap, ..View::SAME }, self.shape())
    }

    /// So many of a volume's slices, from the `first` on. Those may begin before it, and end after it.
    pub fn slices(self, first: i32, depth: u32, border: Border) -> Self {
        self.through(View { deeper: Some(first), border, ..View::SAME }, self.shape().with_channels(depth))
    }

    /// The value at `(down, right)` in each whole 2x2 block.
    pub fn block_corner(self, down: i32, right: i32) -> Self {
        let shape = self.shape();
        self.view(shape.with_size(shape.height / 2, shape.width / 2), 2, [down, right], Border::Unreached)
    }

    /// All four of those: the left ones, and then the right ones.
    pub fn block_corners(self) -> [Self; 4] {
        [(0, 0), (1, 0), (0, 1), (1, 1)].map(|(down, right)| self.block_corner(down, right))
    }

    /// Each value as a 2x2 block, and zeros past the last.
    pub fn doubled(self, [height, width]: [u32; 2]) -> Self {
        let view = View { repeat: 2, border: Border::Zero, ..View::SAME };
        self.through(view, self.shape().with_size(height, width))
    }

    pub fn channel(self, index: u32) -> Self {
        assert!(index < self.shape().channels && self.layout() != Layout::Quads);
        self.through(View { channel: Some(index), ..View::SAME }, self.shape().with_channels(1))
    }

    /// Tensors of one channel each, as the channels of one.
    pub fn join(channels: &[Self]) -> Self {
        let index = channels[0].graph.index(1, channels.len() as u32);
        (1..channels.len()).fold(channels[0], |joined, c| index.less(c as f32).select(joined, channels[c]))
    }

    /// Folds the channels into one, pixel by pixel.
    pub fn reduce_channels(self, combine: impl FnMut(Self, Self) -> Self) -> Self {
        let channels = (1..self.shape().channels).map(|index| self.channel(index));
        channels.fold(self.channel(0), combine)
    }

    pub fn mean_channels(self) -> Self {
        self.reduce_channels(|a, b| a + b) / self.shape().channels as f32
    }

    /// This tensor repeated along its axes of length 1.
    pub fn expand(self, shape: Shape) -> Self {
        assert_eq!(self.shape().broadcast(shape), Some(shape));
        if shape == self.shape() { self } else { self.through(View::SAME, shape) }
    }

    /// The values at these images, rows and columns, rounded down and kept inside.
    pub fn gather(self, [image, row, column]: [Self; 3]) -> Self {
        let channels = Shape::SCALAR.with_channels(self.shape().channels);
        let shape = [image, row, column].iter().try_fold(channels, |shape, at| shape.broadcast(at.shape()));
        let shape = shape.expect("coordinates of one size");
        self.graph.push(Op::Gather, &[self.stored(), image, row, column], shape, Layout::Planes)
    }

    /// The same values in the same order, with other axes.
    pub fn reshape(self, shape: Shape) -> Self {
        assert_eq!(shape.len(), self.shape().len());
        if shape == self.shape() { self } else { self.part(0, shape) }
    }

    /// Some of the values of a state or a constant, from the `offset`th on.
    pub fn part(self, offset: u64, shape: Shape) -> Self {
        assert!(offset + shape.len() <= self.shape().len() && self.layout() != Layout::Quads);
        self.graph.push(Op::Alias { offset }, &[self.stored()], shape, Layout::Planes)
    }
}
