//! The adjoints of the networks' layers.

use super::Walk;
use crate::graph::barrier::CELLS;
use crate::graph::{Convolution, Id, Layout, Op, Shape, Stencil, Tensor};

impl<'g> Walk<'_, 'g> {
    pub(super) fn pack(&mut self, id: Id, fold: u32, g: Tensor<'g>) {
        let mut first = 0;
        for &plane in &self.nodes[id].inputs {
            let channels = first..first + self.nodes[plane].shape.channels;
            first = channels.end;
            self.add_broadcast(plane, |_| g.unpack(channels, fold));
        }
    }

    pub(super) fn unpack(&mut self, id: Id, first_channel: u32, unfold: u32, g: Tensor<'g>) {
        let (graph, features) = (self.graph, self.nodes[id].inputs[0]);
        let after =
            self.nodes[features].shape.channels / (unfold * unfold) - first_channel - g.shape().channels;
        let zeros = |channels| (channels > 0).then(|| graph.full(Shape::SCALAR.with_channels(channels), 0.0));
        let planes = Vec::from_iter([zeros(first_channel), Some(g), zeros(after)].into_iter().flatten());
        self.add(features, |_| graph.pack(&planes, unfold));
    }

    pub(super) fn convolution(&mut self, id: Id, geometry: Convolution, g: Tensor<'g>) {
        self.catch_up();
        let (weight, sources) = self.nodes[id].inputs.split_first().expect("a convolution has weights");
        if self.varies[*weight] {
            let sources = sources.iter().map(|&source| self.value(source)).collect();
            self.layers.push((id, g, sources));
        }
        let adjoint = Convolution { transposed: !geometry.transposed, pooled: false, ..geometry };
        let mut first = 0;
        for &source in sources {
            let shape = self.nodes[source].shape;
            self.add(source, |this| {
                let (weight, [height, width]) = (this.value(*weight), [shape.height, shape.width]);
                let pull_back = |shape| adjoint.record(weight, &[g], shape, first);
                match geometry.pooled {
                    true => {
                        (0.25 * pull_back(shape.with_size(height / 2, width / 2))).doubled([height, width])
                    }
                    false => pull_back(shape),
                }
            });
            first += shape.channels;
        }
        self.primal.begin_kernel();
    }

    /// The gradient of a layer's weights.
    pub(super) fn filter(&mut self, id: Id, g: Tensor<'g>, sources: &[Tensor<'g>]) {
        let (graph, node) = (self.graph, &self.nodes[id]);
        let Op::Convolution { geometry, .. } = node.op else { unreachable!("only a layer has filters") };
        let filter = self.nodes[node.inputs[0]].shape;
        // A layer and its adjoint share their weights' gradient, with input and output swapped.
        let inputs = if geometry.transposed { vec![sources[0], g] } else { [&[g], sources].concat() };
        let op = Op::FilterGradient {
            geometry: Convolution { transposed: false, ..geometry },
            size: filter.width,
        };
        let total = graph.push(op, &inputs, Shape::row(filter.len()), Layout::Planes);
        self.add(node.inputs[0], |_| total);
    }

    pub(super) fn barrier_map(&mut self, id: Id, g: Tensor<'g>) {
        let g = g * softplus_slope(self.value(id));
        self.add_broadcast(self.nodes[id].inputs[2], |_| g);
        self.stencil(id, Stencil::POOLED, g);
    }

    pub(super) fn barrier_cells(&mut self, id: Id, g: Tensor<'g>) {
        let (graph, inputs) = (self.graph, &self.nodes[id].inputs);
        let [pooled, taps, bias, linear] = [0, 1, 2, 3].map(|index| self.value(inputs[index]));
        let ones = graph.matrix([CELLS, CELLS], |_, _| 1.0);
        let cells = pooled.barrier_cells([taps, bias], ones);
        let (by_weight, g) = (g * cells, g * linear.reshape(ones.shape()) * softplus_slope(cells));
        self.add_broadcast(inputs[2], |_| g);
        self.add(inputs[3], |_| over_batch(by_weight));
        // As in PyTorch, cells round outwards and may overlap.
        let shares = [pooled.shape().height, pooled.shape().width].map(|len| {
            graph.matrix([len, CELLS], |at, cell| {
                let span = cell * len / CELLS..((cell + 1) * len).div_ceil(CELLS);
                f32::from(span.contains(&at)) / span.len() as f32
            })
        });
        self.stencil(id, Stencil::PLAIN, g.separable(shares));
    }

    fn stencil(&mut self, id: Id, stencil: Stencil, g: Tensor<'g>) {
        let (graph, [image, taps]) = (self.graph, [0, 1].map(|index| self.nodes[id].inputs[index]));
        let shape = self.nodes[image].shape;
        self.add(taps, |this| {
            let each = Shape::new(shape.batch, shape.channels * stencil.size * stencil.size, 1, 1);
            over_batch(graph.push(
                Op::StencilGradient(stencil),
                &[g, this.value(image)],
                each,
                Layout::Planes,
            ))
        });
        self.add(image, |this| {
            graph.push(Op::StencilAdjoint(stencil), &[g, this.value(taps)], shape, Layout::Planes)
        });
        self.primal.begin_kernel();
    }
}

/// The derivative of softplus, from its value.
fn softplus_slope(value: Tensor<'_>) -> Tensor<'_> {
    1.0 - (-1.0 * value).exp()
}

/// The sum of a few values for each image, as scalars.
fn over_batch(x: Tensor<'_>) -> Tensor<'_> {
    let each = Shape::SCALAR.with_channels((x.shape().len() / u64::from(x.shape().batch)) as u32);
    x.reshape(Shape { batch: x.shape().batch, ..each }).sum_to(each)
}
