//! The backward pass. It walks a recording from its end, and records each op's adjoint with the
//! same operators, so gradients are fused and planned like any other work.

mod layers;
mod pointwise;
mod primal;

use primal::Primal;

use super::{Function, Graph, Id, Layout, Node, Op, Scaling, Spectrum, Tensor};

/// What the forward pass leaves in memory for the backward pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    /// Whatever is not pointwise.
    Everything,
    /// Only what passes between stages. Each stage is computed again just before its adjoint.
    Stages,
}

impl<'g> Tensor<'g> {
    /// Records the gradient of `Σ seed · self` for each of `leaves` that has one, and hands it to
    /// `deliver` with the leaf's index.
    ///
    /// # Panics
    ///
    /// If a leaf reaches this value through a loop or a gather.
    pub fn backward(self, seed: Self, leaves: &[Self], keep: Keep, mut deliver: impl FnMut(usize, Self)) {
        let nodes = self.graph.nodes()[..=self.id].to_vec();
        self.graph.turn.get_or_init(|| self.graph.nodes().len());
        let mut leaf = vec![None; nodes.len()];
        for (index, tensor) in leaves.iter().enumerate().filter(|(_, tensor)| tensor.id <= self.id) {
            leaf[tensor.id] = Some(index);
        }
        let mut varies = vec![false; nodes.len()];
        for (id, node) in nodes.iter().enumerate() {
            let is_step = matches!(node.op, Op::Map(Function::Less | Function::Floor | Function::IsFinite));
            let is_flat = is_step || self.graph.detached.borrow().contains(&id);
            varies[id] = leaf[id].is_some() || (!is_flat && node.inputs.iter().any(|&input| varies[input]));
            if let Op::Assign(target) = node.op {
                assert!(!(varies[id] && matches!(nodes[target].op, Op::Variable)), "a loop has no adjoint");
            }
        }
        let mut walk = Walk {
            graph: self.graph,
            nodes: &nodes,
            primal: Primal::new(self.graph, &nodes, keep),
            gradients: vec![None; nodes.len()],
            varies,
            leaf,
            layers: Vec::new(),
            passed: Vec::new(),
            deliver: &mut deliver,
        };
        walk.add(self.id, |_| seed.expand(self.shape()));
        for id in (0..nodes.len()).rev() {
            if walk.leaf[id].is_some() {
                walk.passed.push(id);
            } else if let Some(gradient) = walk.gradients[id] {
                walk.primal.enter(id);
                walk.pull_back(id, gradient);
            }
        }
        walk.catch_up();
    }
}

struct Walk<'w, 'g> {
    graph: &'g Graph,
    /// The forward pass.
    nodes: &'w [Node],
    primal: Primal<'w, 'g>,
    gradients: Vec<Option<Tensor<'g>>>,
    /// Whether a node depends on a leaf.
    varies: Vec<bool>,
    leaf: Vec<Option<usize>>,
    /// Work for the weights waits for the end of a kernel, so as not to cut one short: layers,
    /// with their outputs' gradients and their sources, and leaves that nothing more will add to.
    layers: Vec<(Id, Tensor<'g>, Vec<Tensor<'g>>)>,
    passed: Vec<Id>,
    deliver: &'w mut dyn FnMut(usize, Tensor<'g>),
}

impl<'g> Walk<'_, 'g> {
    /// Adds to a node's gradient, if it needs one. The term has the node's values in any shape.
    fn add(&mut self, mut id: Id, term: impl FnOnce(&mut Self) -> Tensor<'g>) {
        if !self.varies[id] {
            return;
        }
        while self.leaf[id].is_none() && matches!(self.nodes[id].op, Op::Alias { .. }) {
            id = self.nodes[id].inputs[0];
        }
        let term = term(self).reshape(self.nodes[id].shape);
        self.gradients[id] = Some(self.gradients[id].map_or(term, |sum| sum + term));
    }

    /// The same for a term that is still to be summed over the axes that the node was broadcast along.
    fn add_broadcast(&mut self, id: Id, term: impl FnOnce(&mut Self) -> Tensor<'g>) {
        let node = &self.nodes[id];
        // Features can be one pixel in size, and then must not turn into scalars.
        let is_features = node.layout == Layout::Quads && !matches!(node.op, Op::Alias { .. });
        self.add(id, |this| if is_features { term(this) } else { term(this).sum_to(node.shape) });
    }

    fn value(&mut self, id: Id) -> Tensor<'g> {
        self.primal.value(id)
    }

    fn catch_up(&mut self) {
        for (id, gradient, sources) in std::mem::take(&mut self.layers) {
            self.filter(id, gradient, &sources);
        }
        for id in std::mem::take(&mut self.passed) {
            if let (Some(index), Some(gradient)) = (self.leaf[id], self.gradients[id]) {
                (self.deliver)(index, gradient);
            }
        }
    }

    fn pull_back(&mut self, id: Id, g: Tensor<'g>) {
        let node = &self.nodes[id];
        let input = node.inputs[0];
        match node.op {
            Op::Map(function) => self.map(id, function, g),
            Op::View(view) => self.view(id, view, g),
            Op::Partials { .. } => self.add(input, |_| g),
            Op::Total => {
                let Node { shape, layout, .. } = self.nodes[input];
                let per_channel = || g.expand(g.shape().with_channels(shape.channels)).per_channel();
                self.add(input, |_| if layout == Layout::Quads { per_channel() } else { g }.expand(shape));
            }
            Op::Median | Op::Greatest => self.add(input, |this| {
                let chosen = this.value(input).equals(this.value(id));
                chosen * (g / chosen.sum_to(node.shape).max(1.0))
            }),
            Op::Product { transposed } => self.product(id, transposed, g),
            Op::InverseRows => match self.nodes[input].op {
                Op::InverseColumns { scaling, .. } => self.inverse_transform(input, scaling, g),
                _ => self.blur(input, g),
            },
            // The real part is visited next, and takes both gradients.
            Op::Imaginary => self.add(input, |_| 0.0 * g),
            Op::ForwardColumns(scaling) => self.transform(id, scaling, g),
            Op::Pack { fold } => self.pack(id, fold, g),
            Op::Unpack { first_channel, unfold } => self.unpack(id, first_channel, unfold, g),
            Op::Convolution { geometry, .. } => self.convolution(id, geometry, g),
            Op::BarrierMap => self.barrier_map(id, g),
            Op::BarrierCells => self.barrier_cells(id, g),
            _ => panic!("an op between the leaves and the loss has no adjoint"),
        }
    }

    fn product(&mut self, id: Id, [turn_a, turn_b]: [bool; 2], g: Tensor<'g>) {
        let [a, b] = [0, 1].map(|index| self.nodes[id].inputs[index]);
        self.add_broadcast(a, |this| match turn_a {
            false => g.product_with(this.value(b), [false, !turn_b]),
            true => this.value(b).product_with(g, [turn_b, true]),
        });
        self.add_broadcast(b, |this| match turn_b {
            false => this.value(a).product_with(g, [!turn_a, false]),
            true => g.product_with(this.value(a), [true, turn_a]),
        });
    }

    /// Both passes of a forward FFT. The gradient must be the spectrum of something real, as it is
    /// where a frequency and its mirror image are treated alike.
    fn transform(&mut self, id: Id, scaling: Scaling, re: Tensor<'g>) {
        let x = self.nodes[self.nodes[id].inputs[0]].inputs[0];
        let shape = self.nodes[x].shape;
        let im = self.gradients[id + 1].unwrap_or_else(|| 0.0 * re);
        let g = Spectrum { re, im, conjugate: false, is_deep: false };
        self.add(x, |_| g.to_planes(shape, scaling));
        self.primal.begin_kernel();
        self.catch_up();
    }

    /// Both passes of its adjoint.
    fn inverse_transform(&mut self, columns: Id, scaling: Scaling, g: Tensor<'g>) {
        let parts = Spectrum::of_planes(g, scaling).parts();
        for (&input, part) in self.nodes[columns].inputs.iter().zip(parts) {
            self.add(input, |_| part);
        }
        self.primal.begin_kernel();
        self.catch_up();
    }

    /// All three passes of a convolution by FFT.
    fn blur(&mut self, columns: Id, g: Tensor<'g>) {
        let (&Op::FilterColumns { conjugate }, &[rows, re, im]) =
            (&self.nodes[columns].op, self.nodes[columns].inputs.as_slice())
        else {
            panic!("nothing is trained on volumes")
        };
        let x = self.nodes[rows].inputs[0];
        if self.varies[re] || self.varies[im] {
            let g = Spectrum::of_planes(g, Scaling::Weighted).settle();
            let x = Spectrum::of_image(self.value(x));
            self.add_broadcast(re, |_| g.re * x.re + g.im * x.im);
            self.add_broadcast(im, |_| (g.im * x.re - g.re * x.im) * if conjugate { -1.0 } else { 1.0 });
        }
        self.add(x, |this| {
            Spectrum { re: this.value(re), im: this.value(im), conjugate, is_deep: false }.adjoint().apply(g)
        });
        self.primal.begin_kernel();
        self.catch_up();
    }
}
