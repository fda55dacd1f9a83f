//! Reading a tensor at other positions. A view moves no data: it changes its reader's indices.

use super::{Border, Layout, Op, Shape, Tensor, View};

impl Tensor<'_> {
    fn view(self, shape: Shape, step: u32, offset: [i32; 2], border: Border) -> Self {
        let view = View { step, offset, border, channel: None };
        self.graph.push(Op::View(view), &[self], shape, Layout::Planes)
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

    /// The value at `(down, right)` in each whole 2x2 block.
    pub fn block_corner(self, down: i32, right: i32) -> Self {
        let shape = self.shape();
        self.view(shape.with_size(shape.height / 2, shape.width / 2), 2, [down, right], Border::Unreached)
    }

    pub fn channel(self, index: u32) -> Self {
        assert!(index < self.shape().channels);
        let view = View { step: 1, offset: [0, 0], border: Border::Unreached, channel: Some(index) };
        self.graph.push(Op::View(view), &[self], self.shape().with_channels(1), Layout::Planes)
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
        self.view(shape, 1, [0, 0], Border::Unreached)
    }
}
