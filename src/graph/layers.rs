//! The layers of the networks. Their weights have PyTorch's shapes.

use super::{Graph, Layout, Op, Shape, Tensor};

/// The geometry of a convolution layer. Odd sizes are padded with zeros to keep the image's size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Convolution {
    pub stride: u32,
    pub dilation: u32,
    /// The layer reads the means of its input's 2x2 blocks.
    pub pooled: bool,
    /// It is the adjoint of the layer with the same geometry and weights.
    pub transposed: bool,
}

impl Convolution {
    pub const PLAIN: Self = Self { stride: 1, dilation: 1, pooled: false, transposed: false };
    pub const STRIDED: Self = Self { stride: 2, ..Self::PLAIN };
    pub const POOLED: Self = Self { pooled: true, ..Self::PLAIN };
    pub const TRANSPOSED: Self = Self { transposed: true, ..Self::STRIDED };

    /// Convolves the features of `sources`, joined along their channels.
    pub fn apply<'g>(self, weight: Tensor<'g>, sources: &[Tensor<'g>]) -> Tensor<'g> {
        let (filter, input) = (weight.shape(), sources[0].shape());
        let (outputs, inputs) = match self.transposed {
            true => (filter.channels, filter.batch),
            false => (filter.batch, filter.channels),
        };
        assert_eq!(inputs, sources.iter().map(|source| source.shape().channels).sum::<u32>());
        assert!(sources.iter().all(|source| source.layout() == Layout::Quads));
        assert!(sources.len() == 1 || (sources.len() == 2 && input.channels % 4 == 0));
        let length = |n: u32| match self {
            Self { transposed: true, .. } => self.stride * n,
            Self { pooled: true, .. } => n / 2,
            _ if filter.width % 2 == 0 => n / self.stride,
            _ => n.div_ceil(self.stride),
        };
        let shape = Shape::new(input.batch, outputs, length(input.height), length(input.width));
        self.record(weight, sources, shape, 0)
    }

    /// Along one axis, the side of the block of outputs that a layer computes from each position,
    /// and the step between those positions. A transposed layer of stride 2 is a smaller filter of
    /// stride 1, with four times the outputs.
    pub fn spread_and_stride(self) -> [u32; 2] {
        if self.transposed { [self.stride, 1] } else { [1, self.stride] }
    }

    /// Along one axis of a filter with this side, the weight that a tap uses for one part of such a block.
    pub fn weight_at(self, side: u32, tap: u32, part: u32) -> Option<u32> {
        let [spread, _] = self.spread_and_stride();
        let size = side.div_ceil(spread);
        // An adjoint reads the outputs that its pixel went into, so its taps run backwards.
        let centred = (side - 1) / 2 + part + spread * ((size - 1) / 2);
        let place = if self.transposed { centred.checked_sub(spread * tap)? } else { tap };
        (place < side).then_some(place)
    }

    pub(super) fn record<'g>(
        self,
        weight: Tensor<'g>,
        sources: &[Tensor<'g>],
        shape: Shape,
        first_output: u32,
    ) -> Tensor<'g> {
        let op = Op::Convolution { geometry: self, first_output };
        weight.graph.push(op, &[&[weight], sources].concat(), shape, Layout::Quads)
    }
}

impl Graph {
    /// A value for each channel of some features, such as a bias.
    pub fn per_channel(&self, mut values: Vec<f32>) -> Tensor<'_> {
        let shape = Shape::new(1, values.len() as u32, 1, 1);
        values.resize(values.len().next_multiple_of(4), 0.0);
        self.push(Op::Constant(values.into()), &[], shape, Layout::Quads)
    }

    /// Joins planes along their channels as features. With `fold` 2, each 2x2 block becomes
    /// four channels of one pixel, as in PyTorch's `pixel_unshuffle`.
    pub fn pack<'g>(&'g self, planes: &[Tensor<'g>], fold: u32) -> Tensor<'g> {
        let extents = planes.iter().map(|plane| plane.shape().with_channels(1));
        let extent = extents.reduce(|a, b| a.broadcast(b).expect("planes of one size")).expect("a plane");
        let channels = planes.iter().map(|plane| plane.shape().channels).sum::<u32>() * fold * fold;
        let shape = Shape::new(extent.batch, channels, extent.height / fold, extent.width / fold);
        self.push(Op::Pack { fold }, planes, shape, Layout::Quads)
    }
}

impl Tensor<'_> {
    /// Some channels of these features as planes. With `unfold` 2, four channels of a pixel
    /// first become a 2x2 block, as in PyTorch's `pixel_shuffle`.
    pub fn unpack(self, channels: std::ops::Range<u32>, unfold: u32) -> Self {
        let from = self.shape();
        assert!(self.layout() == Layout::Quads && channels.end * unfold * unfold <= from.channels);
        let shape =
            Shape::new(from.batch, channels.end - channels.start, from.height * unfold, from.width * unfold);
        self.graph.push(Op::Unpack { first_channel: channels.start, unfold }, &[self], shape, Layout::Planes)
    }

    /// A value for each channel, in the form that features can be multiplied with. Unless the
    /// channels fill their last quad, zeros must follow them in memory.
    pub fn per_channel(self) -> Self {
        assert!(
            self.shape().is_flat() && (self.shape().batch == 1 || self.shape().channels.is_multiple_of(4))
        );
        self.graph.push(Op::Alias { offset: 0 }, &[self.stored()], self.shape(), Layout::Quads)
    }

    /// `weight * self + bias` for a value per channel; `weight` is `[outputs, inputs]`.
    pub fn dense(self, weight: Self, bias: Self) -> Self {
        let matrix = |x: Self| x.reshape(Shape::new(1, 1, x.shape().batch, x.shape().channels));
        let outputs = matrix(self).product_with(matrix(weight), [false, true]);
        outputs.reshape(self.shape().with_channels(weight.shape().batch)) + bias
    }
}
