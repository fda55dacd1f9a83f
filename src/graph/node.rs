//! What a graph is made of.

use std::sync::Arc;

use super::{Convolution, Function, Scaling, Stencil};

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

    /// `len` values in one line.
    pub fn row(len: u64) -> Self {
        Self::new(1, 1, 1, len as u32)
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
    /// A network's features. On a GPU they lie as `[batch][channel / 4][y][x][channel % 4]`, in the
    /// tier's precision. On the CPU they are interleaved, and padded to whole vectors.
    Quads,
}

#[derive(Clone)]
pub struct Node {
    pub op: Op,
    pub inputs: Vec<Id>,
    pub shape: Shape,
    pub layout: Layout,
}

impl Node {
    /// Whether it has one value per plane, which is then the same throughout a workgroup.
    pub fn is_scalar(&self) -> bool {
        self.shape.is_flat() && self.layout != Layout::Quads
    }
}

/// The node whose memory this one is a name for, and where in it this one starts.
pub fn owner(nodes: &[Node], id: Id) -> (Id, u64) {
    match nodes[id].op {
        Op::Alias { offset } => {
            let (owner, start) = owner(nodes, nodes[id].inputs[0]);
            (owner, start + offset)
        }
        _ => (id, 0),
    }
}

/// A node's values, if they are known while recording.
pub fn known(nodes: &[Node], id: Id) -> Option<&[f32]> {
    let (owner, start) = owner(nodes, id);
    let Op::Constant(values) = &nodes[owner].op else { return None };
    Some(&values[start as usize..][..nodes[id].shape.len() as usize])
}

/// What a node computes. The method that records each one documents it.
#[derive(Clone)]
pub enum Op {
    Input,
    Constant(Arc<[f32]>),
    State(Arc<[f32]>),
    Literal(f32),
    /// Its input's memory from `offset` on, in another shape.
    Alias {
        offset: u64,
    },
    Output,

    Map(Function),
    /// Its input, stored in the heap.
    Resident,
    View(View),
    Index {
        axis: usize,
    },
    Random {
        stream: u32,
    },
    Gather,
    /// The sums of pieces of each plane; how many pieces is the kernel's choice. The four
    /// channels of a quad count as one plane unless they are kept `apart`.
    Partials {
        apart: bool,
    },
    /// The sum of everything stored for a plane, and along the axes that the result lacks.
    Total,
    Median,
    Greatest,
    Product {
        transposed: [bool; 2],
    },

    /// The three passes of a convolution by FFT. What lies between them is the back end's own affair.
    ForwardRows,
    FilterColumns {
        conjugate: bool,
    },
    InverseRows,
    /// As `FilterColumns` and `ForwardColumns`, for a volume whose slices are the channels.
    FilterSlices {
        conjugate: bool,
    },
    ForwardSlices,
    /// Finishes the transform that `ForwardRows` began, and gives its real part.
    ForwardColumns(Scaling),
    /// The imaginary part, which the same kernel gives. It is always the next node.
    Imaginary,
    /// The adjoint of those two, which `InverseRows` finishes on a canvas of this width. It has their shape.
    InverseColumns {
        scaling: Scaling,
        width: u32,
    },

    Pack {
        fold: u32,
    },
    Unpack {
        first_channel: u32,
        unfold: u32,
    },
    /// A transposed layer may compute only some of its outputs, from `first_output` on.
    Convolution {
        geometry: Convolution,
        first_output: u32,
    },
    /// The gradient of a layer's weights as a row, from that of its output and from its sources.
    FilterGradient {
        geometry: Convolution,
        size: u32,
    },
    BarrierMap,
    BarrierCells,
    /// The gradients of the input and of the taps, for a filter of the barrier network.
    StencilAdjoint(Stencil),
    StencilGradient(Stencil),

    /// A loop's state, which `Assign` overwrites.
    Variable,
    Assign(Id),
    Fence,
    LoopStart,
    LoopEnd {
        rounds: u32,
    },
}

impl Op {
    /// Whether it is a column pass that pointwise work can ride in.
    pub fn is_column_pass(&self) -> bool {
        matches!(self, Self::ForwardColumns(_) | Self::InverseColumns { .. })
    }
}

/// Position `(y, x)` reads the input at `(step * (y, x) + offset) / repeat`.
#[derive(Clone, Copy, Debug)]
pub struct View {
    pub step: u32,
    pub repeat: u32,
    pub offset: [i32; 2],
    pub border: Border,
    /// The only channel to read, if not all.
    pub channel: Option<u32>,
    /// In a volume, the offset across the slices, which then have the same border.
    pub deeper: Option<i32>,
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
