//! What a graph is made of.

/// A node's place in its graph.
pub type Id = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub batch: u32,
    pub channels: u32,
    pub height: u32,
    pub width: u32,
}

impl Shape {
    pub const SCALAR: Self = Self::new(1, 1, 1, 1);

    pub const fn new(batch: u32, channels: u32, height: u32, width: u32) -> Self {
        Self { batch, channels, height, width }
    }

    pub fn axes(self) -> [u32; 4] {
        [self.batch, self.channels, self.height, self.width]
    }

    #[expect(clippy::len_without_is_empty, reason = "no axis is ever zero")]
    pub fn len(self) -> u64 {
        self.axes().into_iter().map(u64::from).product()
    }

    /// Whether each plane holds a single value.
    pub fn is_flat(self) -> bool {
        self.height == 1 && self.width == 1
    }

    pub fn with_channels(self, channels: u32) -> Self {
        Self { channels, ..self }
    }

    pub fn with_size(self, height: u32, width: u32) -> Self {
        Self { height, width, ..self }
    }

    /// The shape that both broadcast to, if there is one.
    pub fn broadcast(self, other: Self) -> Option<Self> {
        let axis = |a: u32, b: u32| (a == b || a == 1 || b == 1).then_some(a.max(b));
        Some(Self::new(
            axis(self.batch, other.batch)?,
            axis(self.channels, other.channels)?,
            axis(self.height, other.height)?,
            axis(self.width, other.width)?,
        ))
    }
}

/// The order of a tensor's values in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// `[batch][channel][y][x]`
    Planes,
    /// `[batch][y][x][channel]`, as in image files; only for inputs and outputs.
    Interleaved,
    /// `[batch][channel / 4][y][x][channel % 4]`: a network's features, in the tier's precision.
    Quads,
}

pub struct Node {
    pub op: Op,
    pub inputs: Vec<Id>,
    pub shape: Shape,
    pub layout: Layout,
}

/// What a node computes. The method that records each one documents it.
pub enum Op {
    Input,
    Constant(Vec<f32>),
    Literal(f32),
    Output,

    Map(Function),
    View(View),
    /// The sums of pieces of each plane; how many pieces is the kernel's choice.
    Partials,
    /// The sum of everything stored for a plane, or for an image if the result has one channel.
    Total,
    Median,

    /// The three passes of a convolution by FFT. What lies between them is private to `ops::fft`.
    ForwardRows,
    FilterColumns {
        conjugate: bool,
    },
    InverseRows,
    /// Finishes the transform that `ForwardRows` began, and gives its real part.
    ForwardColumns,
    /// The imaginary part, which the same kernel writes. It is always the next node.
    Imaginary,

    Pack {
        fold: u32,
    },
    Unpack {
        first_channel: u32,
        unfold: u32,
    },
    Convolution(super::Convolution),
    Dense,
    Barrier,

    /// A loop's state, which `Assign` overwrites.
    Variable,
    Assign(Id),
    Fence,
    LoopStart,
    LoopEnd {
        rounds: u32,
    },
}

/// A function of its inputs' values at one position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Identity,
    Add,
    Subtract,
    Multiply,
    Divide,
    Min,
    Max,
    Less,
    Select,
    Abs,
    Sqrt,
    InverseSqrt,
    Exp,
    Log,
    Tanh,
    Sigmoid,
    Softplus,
    BarrierProx,
}

/// Position `(y, x)` reads the input at `step * (y, x) + offset`.
#[derive(Clone, Copy, Debug)]
pub struct View {
    pub step: u32,
    pub offset: [i32; 2],
    pub border: Border,
    /// The only channel to read, if not all.
    pub channel: Option<u32>,
}

/// What a view finds outside its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Border {
    /// It never looks there.
    Unreached,
    Wrap,
    Nearest,
    Zero,
}
