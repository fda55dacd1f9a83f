//! Recording a computation. A method calls the operators of [`Tensor`], which only append nodes
//! to a [`Graph`]; a back end turns the graph into kernels. Every node follows from earlier
//! ones, so the same recording can be walked backwards for gradients.

mod barrier;
mod layers;
mod math;
mod matrices;
mod node;
mod reverse;
mod spectrum;
mod views;

use std::cell::{OnceCell, RefCell};

pub use barrier::Stencil;
pub use layers::Convolution;
pub use math::Operand;
pub use node::{Border, Id, Layout, Node, Op, Shape, View, known, owner};
pub use reverse::Keep;
pub use spectrum::{Scaling, Spectrum, fft_size_from, fft_size_within, fft_supports};
pub use unsmear_kernels::pointwise::Function;

/// The nodes recorded so far, each after its inputs.
#[derive(Default)]
pub struct Graph {
    nodes: RefCell<Vec<Node>>,
    /// The first node of each stage.
    stages: RefCell<Vec<Id>>,
    /// The nodes that pass no gradient on.
    detached: RefCell<Vec<Id>>,
    /// The first node of a backward pass.
    turn: OnceCell<Id>,
}

/// A value in a graph: `[batch, channels, height, width]`, broadcast along axes of length 1.
#[derive(Clone, Copy)]
pub struct Tensor<'g> {
    graph: &'g Graph,
    id: Id,
}

impl Graph {
    pub fn nodes(&self) -> std::cell::Ref<'_, Vec<Node>> {
        self.nodes.borrow()
    }

    /// Whether a node was recorded by a backward pass, or after one.
    pub fn is_backward(&self, id: Id) -> bool {
        self.turn.get().is_some_and(|&first| id >= first)
    }

    fn push(&self, op: Op, inputs: &[Tensor<'_>], shape: Shape, layout: Layout) -> Tensor<'_> {
        let inputs = inputs.iter().map(|tensor| tensor.id).collect();
        let mut nodes = self.nodes.borrow_mut();
        nodes.push(Node { op, inputs, shape, layout });
        Tensor { graph: self, id: nodes.len() - 1 }
    }

    /// Values that the host writes before each run.
    pub fn input(&self, shape: Shape, layout: Layout) -> Tensor<'_> {
        self.push(Op::Input, &[], shape, layout)
    }

    /// Values kept in device memory: kernels that differ only in these share a pipeline.
    pub fn constant(&self, shape: Shape, values: Vec<f32>) -> Tensor<'_> {
        assert_eq!(shape.len(), values.len() as u64);
        self.push(Op::Constant(values.into()), &[], shape, Layout::Planes)
    }

    /// A row of values that last from run to run. [`Self::update`] changes them, and the host can
    /// read them.
    pub fn state(&self, values: Vec<f32>) -> Tensor<'_> {
        let shape = Shape::row(values.len() as u64);
        self.push(Op::State(values.into()), &[], shape, Layout::Planes)
    }

    /// Gives parts of states new values, each computed from the states as they were. What is
    /// recorded afterwards sees the new ones.
    pub fn update(&self, changes: &[[Tensor<'_>; 2]]) {
        self.settle(&Vec::from_iter(changes.iter().map(|&[_, value]| value)));
        changes.iter().for_each(|&[part, value]| part.assign(value));
        self.settle(&[]);
    }

    /// Ends the kernel that computes these values, so that what is recorded next is not computed
    /// early and carried through memory. It changes no result.
    pub fn settle(&self, values: &[Tensor<'_>]) {
        self.mark(Op::Fence, values);
    }

    /// Each position's place along one axis of this length.
    pub fn index(&self, axis: usize, len: u32) -> Tensor<'_> {
        let [batch, channels, height, width] = std::array::from_fn(|i| if i == axis { len } else { 1 });
        self.push(Op::Index { axis }, &[], Shape::new(batch, channels, height, width), Layout::Planes)
    }

    /// Uniform values in [0, 1): a hash of the position, the stream and two whole numbers.
    pub fn random<'g>(&'g self, shape: Shape, stream: u32, key: [Tensor<'g>; 2]) -> Tensor<'g> {
        self.push(Op::Random { stream }, &key, shape, Layout::Planes)
    }

    /// Starts a stage: a stretch that the backward pass can compute again rather than keep.
    pub fn begin_stage(&self) {
        self.stages.borrow_mut().push(self.nodes().len());
    }

    /// A value written into the kernels' source.
    pub fn full(&self, shape: Shape, value: f32) -> Tensor<'_> {
        assert!(value.is_finite());
        self.push(Op::Literal(value), &[], shape, Layout::Planes)
    }

    /// Records `round` once, and runs it up to `rounds` times, each on the state that the last
    /// returned. It also returns a flag, above zero once further rounds would change nothing.
    pub fn iterate<'g, const N: usize>(
        &'g self,
        rounds: u32,
        initial: [Tensor<'g>; N],
        round: impl FnOnce([Tensor<'g>; N]) -> ([Tensor<'g>; N], Tensor<'g>),
    ) -> [Tensor<'g>; N] {
        let state = initial.map(|value| self.push(Op::Variable, &[], value.shape(), Layout::Planes));
        let assign = |values: [Tensor<'g>; N]| {
            for (variable, value) in state.into_iter().zip(values) {
                assert!(!state.iter().any(|other| other.id == value.id), "the copies would race");
                variable.assign(value);
            }
        };
        assign(initial);
        self.mark(Op::LoopStart, &[]);
        let (next, done) = round(state);
        self.settle(&[next.as_slice(), &[done]].concat());
        assign(next);
        self.mark(Op::LoopEnd { rounds }, &[done]);
        state
    }

    fn mark(&self, op: Op, inputs: &[Tensor<'_>]) {
        self.push(op, inputs, Shape::SCALAR, Layout::Planes);
    }
}

impl<'g> Tensor<'g> {
    pub fn id(self) -> Id {
        self.id
    }

    pub fn graph(self) -> &'g Graph {
        self.graph
    }

    pub fn shape(self) -> Shape {
        self.graph.nodes()[self.id].shape
    }

    fn layout(self) -> Layout {
        self.graph.nodes()[self.id].layout
    }

    /// Lets the host read this value after a run, and returns the id to find it by.
    pub fn output(self, layout: Layout) -> Id {
        self.graph.push(Op::Output, &[self], self.shape(), layout).id
    }

    /// Overwrites this part of a state. Nothing near it in the recording may read that part;
    /// otherwise use [`Graph::update`].
    pub fn assign(self, value: Self) {
        assert_eq!(self.shape(), value.shape());
        self.graph.push(Op::Assign(self.id), &[value], value.shape(), Layout::Planes);
    }

    /// [`Graph::settle`] for one value.
    pub fn settle(self) -> Self {
        self.graph.settle(&[self]);
        self
    }
}
