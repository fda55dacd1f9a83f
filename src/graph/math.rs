//! Pointwise arithmetic and reductions.

use super::{Function, Graph, Layout, Op, Shape, Tensor};

/// A tensor, or a number that stands for one.
pub trait Operand<'g>: Copy {
    fn tensor(self, graph: &'g Graph) -> Tensor<'g>;
}

impl<'g> Operand<'g> for Tensor<'g> {
    fn tensor(self, _: &'g Graph) -> Tensor<'g> {
        self
    }
}

impl<'g> Operand<'g> for f32 {
    fn tensor(self, graph: &'g Graph) -> Tensor<'g> {
        graph.full(Shape::SCALAR, self)
    }
}

macro_rules! operators {
    ($($Trait:ident $method:ident $Function:ident),*) => {$(
        impl<'g, T: Operand<'g>> std::ops::$Trait<T> for Tensor<'g> {
            type Output = Self;
            fn $method(self, other: T) -> Self {
                self.map(Function::$Function, &[other.tensor(self.graph)])
            }
        }

        impl<'g> std::ops::$Trait<Tensor<'g>> for f32 {
            type Output = Tensor<'g>;
            fn $method(self, other: Tensor<'g>) -> Tensor<'g> {
                self.tensor(other.graph).map(Function::$Function, &[other])
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide);

macro_rules! functions {
    ($($method:ident $Function:ident),*) => {$(
        pub fn $method(self) -> Self {
            self.map(Function::$Function, &[])
        }
    )*};
}

impl<'g> Tensor<'g> {
    fn map(self, function: Function, others: &[Self]) -> Self {
        let inputs = [&[self], others].concat();
        let shape = inputs.iter().fold(Shape::SCALAR, |shape, input| {
            shape.broadcast(input.shape()).unwrap_or_else(|| panic!("{shape:?} with {:?}", input.shape()))
        });
        let quads = inputs.iter().any(|input| input.layout() == Layout::Quads);
        let layout = if quads { Layout::Quads } else { Layout::Planes };
        self.graph.push(Op::Map(function), &inputs, shape, layout)
    }

    functions!(abs Abs, sqrt Sqrt, inverse_sqrt InverseSqrt, exp Exp, ln Log);
    functions!(cos Cos, floor Floor, is_finite IsFinite, tanh Tanh, sigmoid Sigmoid, softplus Softplus);

    /// The same value, which the backward pass takes as given.
    pub fn detached(self) -> Self {
        let copy = self.map(Function::Identity, &[]);
        self.graph.detached.borrow_mut().push(copy.id);
        copy
    }

    pub fn square(self) -> Self {
        self * self
    }

    /// What is not above zero counts as nearly zero.
    pub fn pow(self, exponent: impl Operand<'g>) -> Self {
        (self.max(1e-30).ln() * exponent).exp()
    }

    pub fn min(self, other: impl Operand<'g>) -> Self {
        self.map(Function::Min, &[other.tensor(self.graph)])
    }

    pub fn max(self, other: impl Operand<'g>) -> Self {
        self.map(Function::Max, &[other.tensor(self.graph)])
    }

    pub fn clamp(self, low: impl Operand<'g>, high: impl Operand<'g>) -> Self {
        self.max(low).min(high)
    }

    pub fn relu(self) -> Self {
        self.max(0.0)
    }

    /// 1 where this is less than `other`, else 0.
    pub fn less(self, other: impl Operand<'g>) -> Self {
        self.map(Function::Less, &[other.tensor(self.graph)])
    }

    /// 1 where this is greater than `other`, else 0.
    pub fn greater(self, other: impl Operand<'g>) -> Self {
        other.tensor(self.graph).less(self)
    }

    /// 1 where this is `other`, else 0.
    pub fn equals(self, other: impl Operand<'g>) -> Self {
        1.0 - self.less(other) - self.greater(other)
    }

    /// `then` where this is above zero, else `otherwise`.
    pub fn select(self, then: impl Operand<'g>, otherwise: impl Operand<'g>) -> Self {
        self.map(Function::Select, &[then.tensor(self.graph), otherwise.tensor(self.graph)])
    }

    /// The proximal point of `t` times the barrier `-ln(u) - ln(1 - u)`: the u in (0, 1) with
    /// `u - x - t / u + t / (1 - u) = 0`.
    pub fn barrier_prox(self, t: Self) -> Self {
        self.map(Function::BarrierProx, &[t])
    }

    /// The sum over each image of the batch.
    pub fn sum(self) -> Self {
        self.sum_to(Shape { batch: self.shape().batch, ..Shape::SCALAR })
    }

    /// The sum over each channel of each image.
    pub fn sum_planes(self) -> Self {
        self.sum_to(self.shape().with_size(1, 1))
    }

    /// The sum along each axis that `shape` has only one of; it has both of a plane's or neither.
    pub fn sum_to(self, shape: Shape) -> Self {
        let from = self.shape();
        assert_eq!(from.broadcast(shape), Some(from));
        if from == shape && (self.layout() != Layout::Quads || !shape.is_flat()) {
            self
        } else if shape.is_flat() {
            self.partials(shape.channels > 1).total(shape)
        } else if shape.channels < from.channels {
            self.reduce_channels(|a, b| a + b).sum_to(shape)
        } else {
            let images = self.reshape(Shape::new(1, 1, from.batch, shape.len() as u32));
            self.graph.full(Shape::row(from.batch.into()), 1.0).product(images).reshape(shape)
        }
    }

    /// The mean over each image of the batch.
    pub fn mean(self) -> Self {
        let shape = self.shape();
        self.sum() * self.graph.constant(Shape::SCALAR, vec![shape.batch as f32 / shape.len() as f32])
    }

    /// For each image, the lower median of the values that are not negative; 0 if none is.
    pub fn median(self) -> Self {
        let shape = Shape { batch: self.shape().batch, ..Shape::SCALAR };
        self.graph.push(Op::Median, &[self.stored()], shape, Layout::Planes)
    }

    /// The greatest value of each plane.
    pub fn greatest(self) -> Self {
        self.graph.push(Op::Greatest, &[self.stored()], self.shape().with_size(1, 1), Layout::Planes)
    }

    fn partials(self, by_channel: bool) -> Self {
        let quads = self.layout() == Layout::Quads;
        if quads {
            assert!(by_channel || self.shape().channels.is_multiple_of(4), "a quad's padding is not zero");
        } else if self.shape().is_flat() {
            return self.stored();
        }
        let layout = if quads { Layout::Quads } else { Layout::Planes };
        self.graph.push(Op::Partials { apart: quads && by_channel }, &[self], self.shape(), layout)
    }

    pub(super) fn total(self, shape: Shape) -> Self {
        self.graph.push(Op::Total, &[self], shape, Layout::Planes)
    }

    /// This value in a form that has planes in memory, for a kernel that reads them directly.
    pub(super) fn stored(self) -> Self {
        let literal = matches!(self.graph.nodes()[self.id].op, Op::Literal(_));
        if literal || self.layout() == Layout::Interleaved { self.map(Function::Identity, &[]) } else { self }
    }
}
