//! The layers of the networks. Their weights are constants in PyTorch's shapes.

use super::{Graph, Layout, Op, Shape, Tensor};

/// The geometry of a convolution layer. Odd sizes are padded with zeros to keep the image's size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Convolution {
    pub stride: u32,
    pub dilation: u32,
    /// The layer reads the means of its input's 2x2 blocks.
    pub pooled: bool,
    /// A transposed 2x2 convolution of stride 2, which doubles the size.
    pub transposed: bool,
}

impl Convolution {
    pub const PLAIN: Self = Self { stride: 1, dilation: 1, pooled: false, transposed: false };
    pub const STRIDED: Self = Self { stride: 2, ..Self::PLAIN };
    pub const POOLED: Self = Self { pooled: true, ..Self::PLAIN };
    pub const TRANSPOSED: Self = Self { transposed: true, ..Self::PLAIN };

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
            Self { transposed: true, .. } => 2 * n,
            Self { pooled: true, .. } => n / 2,
            _ if filter.width % 2 == 0 => n / self.stride,
            _ => n.div_ceil(self.stride),
        };
        let shape = Shape::new(input.batch, outputs, length(input.height), length(input.width));
        weight.graph.push(Op::Convolution(self), &[&[weight], sources].concat(), shape, Layout::Quads)
    }
}

impl Graph {
    /// A value for each channel of some features, such as a bias.
    pub fn per_channel(&self, mut values: Vec<f32>) -> Tensor<'_> {
        let shape = Shape::new(1, values.len() as u32, 1, 1);
        values.resize(values.len().next_multiple_of(4), 0.0);
        self.push(Op::Constant(values), &[], shape, Layout::Quads)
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

    /// `weight * self + bias` for a value per channel; `weight` is `[outputs, inputs]`.
    pub fn dense(self, weight: Self, bias: Self) -> Self {
        assert!(self.shape().is_flat() && self.shape().channels == weight.shape().channels);
        let shape = self.shape().with_channels(weight.shape().batch);
        self.graph.push(Op::Dense, &[self.stored(), weight, bias], shape, Layout::Planes)
    }

    /// iRestNet's barrier network up to its last bias: a 5x5 convolution to one plane, 4x4
    /// pooling, softplus, another 5x5 convolution, pooling to 16x16, softplus and a linear layer.
    /// Each convolution is given as its weight and bias.
    pub fn barrier_network(self, first: [Self; 2], second: [Self; 2], linear: Self) -> Self {
        assert!(self.shape().channels == 3 && self.shape().height >= 4 && self.shape().width >= 4);
        let inputs = [self.stored(), first[0], first[1], second[0], second[1], linear];
        let terms = Shape::new(self.shape().batch, 1, 16, 16);
        self.graph.push(Op::Barrier, &inputs, terms, Layout::Planes).total(1)
    }
}
