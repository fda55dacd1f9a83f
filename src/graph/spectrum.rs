//! Circular convolution, and the filters that it takes.

use super::{Border, Layout, Op, Shape, Tensor};

/// Both back ends have butterflies for the primes up to this one.
const LARGEST_FACTOR: u32 = 13;

/// Whether the FFT takes a canvas of this height and width, memory aside.
pub fn fft_supports([height, width]: [u32; 2]) -> bool {
    height % 2 == 0
        && height >= 4
        && width >= 2
        && is_smooth(height, LARGEST_FACTOR)
        && is_smooth(width, LARGEST_FACTOR)
}

/// The least multiple of 8, from `least` on, whose FFT is quick.
pub fn fft_size_from(least: u32) -> u32 {
    (least.div_ceil(8).max(1)..).map(|n| 8 * n).find(|&n| is_smooth(n, 7)).expect("a power of two is smooth")
}

/// The greatest such size up to `most`, which is at least 8.
pub fn fft_size_within(most: u32) -> u32 {
    (1..=most / 8).map(|n| 8 * n).rfind(|&n| is_smooth(n, 7)).expect("8 is smooth")
}

fn is_smooth(n: u32, largest_factor: u32) -> bool {
    n == 1
        || (2..=largest_factor)
            .find(|&f| n.is_multiple_of(f))
            .is_some_and(|f| is_smooth(n / f, largest_factor))
}

/// What a transform multiplies each frequency by.
#[derive(Clone, Copy, PartialEq)]
pub enum Scaling {
    Plain,
    /// By its share in the inverse transform. So the adjoint of this undoes the plain one.
    Weighted,
    /// By the root of that, which keeps sums of products. So its own adjoint undoes it.
    Orthonormal,
}

impl Scaling {
    /// For a frequency that is its own mirror image, and for one that stands for two.
    fn factors(self, canvas: Shape) -> [f32; 2] {
        [1.0, 2.0].map(|count| count / (canvas.height * canvas.width) as f32).map(|share| match self {
            Self::Plain => 1.0,
            Self::Weighted => share,
            Self::Orthonormal => share.sqrt(),
        })
    }

    /// Those factors for the forward column pass. The row pass has doubled its input.
    pub fn forward(self, canvas: Shape) -> [f32; 2] {
        self.factors(canvas).map(|factor| factor / 2.0)
    }

    /// The same for its adjoint. The row pass will add the mirror images.
    pub fn adjoint(self, canvas: Shape) -> [f32; 2] {
        let [single, paired] = self.factors(canvas);
        [single, paired / 2.0]
    }
}

/// A filter's response at each frequency of half the plane, as `rfft2` would give them. Their
/// order is the FFT's own, so only pointwise arithmetic and sums make sense on it.
#[derive(Clone, Copy)]
pub struct Spectrum<'g> {
    pub(super) re: Tensor<'g>,
    pub(super) im: Tensor<'g>,
    /// The filter is the conjugate of what is stored.
    pub(super) conjugate: bool,
    /// It is a volume's, and works across the slices too.
    pub(super) is_deep: bool,
}

impl<'g> Spectrum<'g> {
    /// The spectrum of `taps`, whose origin is at `(height / 2, width / 2)`, on a canvas of
    /// this size. The size must pass [`fft_supports`].
    pub fn of(taps: Tensor<'g>, [height, width]: [u32; 2]) -> Self {
        let size = taps.shape();
        assert!(size.channels == 1 && size.height <= height && size.width <= width);
        let padded = taps.pad([0, 0], [height, width], Border::Zero);
        Self::of_image(padded.neighbour(size.height as i32 / 2, size.width as i32 / 2))
    }

    /// The same for a volume, whose slices are the channels. No prime factor of the canvas's depth may
    /// be above 13.
    pub fn of_volume(taps: Tensor<'g>, [depth, height, width]: [u32; 3]) -> Self {
        let size = taps.shape();
        assert!(size.batch == 1 && size.channels <= depth && size.height <= height && size.width <= width);
        let padded = taps.pad([0, 0], [height, width], Border::Zero).slices(0, depth, Border::Zero);
        let x =
            padded.neighbour(size.height as i32 / 2, size.width as i32 / 2).deeper(size.channels as i32 / 2);
        Self { is_deep: true, ..Self::finished(x, Op::ForwardSlices) }
    }

    /// The spectrum of each plane of an image, whose origin is its first pixel.
    pub fn of_image(x: Tensor<'g>) -> Self {
        Self::of_planes(x, Scaling::Plain).settle()
    }

    /// The same, scaled so that an iteration can stay among the frequencies: see [`Self::dot`] and
    /// [`Self::image`].
    pub fn orthonormal(x: Tensor<'g>) -> Self {
        Self::of_planes(x, Scaling::Orthonormal)
    }

    /// The image on this canvas of an [orthonormal](Self::orthonormal) spectrum.
    pub fn image(self, canvas: Shape) -> Tensor<'g> {
        self.to_planes(canvas, Scaling::Orthonormal)
    }

    pub(super) fn of_planes(x: Tensor<'g>, scaling: Scaling) -> Self {
        Self::finished(x, Op::ForwardColumns(scaling))
    }

    /// The adjoint of that.
    pub(super) fn to_planes(self, canvas: Shape, scaling: Scaling) -> Tensor<'g> {
        assert!(!self.is_deep && self.re.shape() == self.im.shape());
        let (graph, shape) = (self.re.graph, self.re.shape());
        let op = Op::InverseColumns { scaling, width: canvas.width };
        let lines = graph.push(op, &self.parts(), shape, Layout::Planes);
        graph.push(Op::InverseRows, &[lines], shape.with_size(canvas.height, canvas.width), Layout::Planes)
    }

    /// Keeps the arithmetic on it out of the FFT, which can then share its pipeline.
    pub(super) fn settle(self) -> Self {
        self.re.graph.settle(&[self.re, self.im]);
        self
    }

    /// The row pass, and then this op.
    fn finished(x: Tensor<'g>, op: Op) -> Self {
        let shape = x.shape().with_size(2 * (x.shape().width / 2 + 1), x.shape().height / 2);
        let re = x.graph.push(op, &[x.forward_rows()], shape, Layout::Planes);
        let im = x.graph.push(Op::Imaginary, &[re], shape, Layout::Planes);
        Self { re, im, conjugate: false, is_deep: false }
    }

    /// A filter with a real response, which is its own adjoint.
    pub fn real(response: Tensor<'g>) -> Self {
        let im = response.graph.full(response.shape(), 0.0).stored();
        Self { re: response, im, conjugate: false, is_deep: false }
    }

    /// Such a filter, for images or for volumes as this one is.
    pub fn with_response(self, response: Tensor<'g>) -> Self {
        Self { is_deep: self.is_deep, ..Self::real(response) }
    }

    /// A copy that takes none of a kernel's few bindings, but keeps its memory for the whole program.
    /// It passes no gradient on.
    pub fn resident(self) -> Self {
        let copy = |part: Tensor<'g>| {
            part.graph.push(Op::Resident, &[part.detached()], part.shape(), Layout::Planes)
        };
        Self { re: copy(self.re), im: copy(self.im), ..self }.settle()
    }

    pub fn power(self) -> Tensor<'g> {
        self.re.square() + self.im.square()
    }

    /// For orthonormal spectra, the sum over each image of their images' product.
    pub fn dot(self, other: Self) -> Tensor<'g> {
        let ([a, b], [c, d]) = (self.parts(), other.parts());
        (a * c + b * d).sum()
    }

    pub fn adjoint(self) -> Self {
        Self { conjugate: !self.conjugate, ..self }
    }

    /// This filter followed by one with a real response.
    pub fn scaled(self, response: Tensor<'g>) -> Self {
        Self { re: self.re * response, im: self.im * response, ..self }
    }

    /// The real and the imaginary part of the response.
    pub fn parts(self) -> [Tensor<'g>; 2] {
        [self.re, if self.conjugate { -1.0 * self.im } else { self.im }]
    }

    pub fn with_parts(self, [re, im]: [Tensor<'g>; 2]) -> Self {
        Self { re, im, conjugate: false, ..self }
    }

    /// This filter followed by another.
    pub fn times(self, other: Self) -> Self {
        let ([a, b], [c, d]) = (self.parts(), other.parts());
        self.with_parts([a * c - b * d, a * d + b * c])
    }

    pub fn plus(self, other: Self) -> Self {
        let ([a, b], [c, d]) = (self.parts(), other.parts());
        self.with_parts([a + c, b + d])
    }

    pub fn minus(self, other: Self) -> Self {
        let ([a, b], [c, d]) = (self.parts(), other.parts());
        self.with_parts([a - c, b - d])
    }

    /// The sum over its channels.
    pub fn summed(self) -> Self {
        self.with_parts(self.parts().map(|part| part.reduce_channels(|a, b| a + b)))
    }

    /// The taps within `reach` of the origin, of a filter for this canvas.
    pub fn taps(self, canvas: Shape, reach: u32) -> Tensor<'g> {
        let wrapped = self.with_parts(self.parts()).settle().to_planes(canvas, Scaling::Weighted).settle();
        wrapped.neighbour(-(reach as i32), -(reach as i32)).crop([0; 2], [2 * reach + 1; 2])
    }

    /// Convolves each channel of `x`, or the volume that they make, wrapping round its borders.
    pub fn apply(self, x: Tensor<'g>) -> Tensor<'g> {
        let (graph, shape) = (x.graph, x.shape());
        assert!(shape.batch >= self.re.shape().batch && self.re.shape() == self.im.shape());
        let conjugate = self.conjugate;
        let op = if self.is_deep { Op::FilterSlices { conjugate } } else { Op::FilterColumns { conjugate } };
        let filtered = graph.push(op, &[x.forward_rows(), self.re, self.im], shape, Layout::Planes);
        graph.push(Op::InverseRows, &[filtered], shape, Layout::Planes)
    }
}

impl Shape {
    /// The canvas of this width that a spectrum of this shape belongs to.
    pub fn canvas_of_spectrum(self, width: u32) -> Self {
        self.with_size(2 * self.width, width)
    }
}

impl Tensor<'_> {
    fn forward_rows(self) -> Self {
        self.graph.push(Op::ForwardRows, &[self], self.shape(), Layout::Planes)
    }
}
