//! The adjoints of pointwise functions and of views.

use super::Walk;
use crate::graph::{Border, Function, Id, Shape, Tensor, View};

impl<'g> Walk<'_, 'g> {
    pub(super) fn map(&mut self, id: Id, function: Function, g: Tensor<'g>) {
        let inputs = &self.nodes[id].inputs;
        if let (Function::Multiply, &[a, b]) = (function, inputs.as_slice())
            && a == b
        {
            return self.add(a, |this| 2.0 * g * this.value(a));
        }
        for (index, &input) in inputs.iter().enumerate().skip(usize::from(function == Function::Select)) {
            self.add_broadcast(input, |this| this.chain(id, function, index, g));
        }
    }

    /// `g` times the derivative by the `index`th argument. Where it can, it uses the result rather
    /// than the argument, which a layer then need not store.
    fn chain(&mut self, id: Id, function: Function, index: usize, g: Tensor<'g>) -> Tensor<'g> {
        let inputs = &self.nodes[id].inputs;
        let (a, b) = (inputs[0], inputs[inputs.len() - 1]);
        let mut at = |id: Id| self.value(id);
        let either = |first: Tensor<'g>, is_first: bool| {
            if is_first { first.select(g, 0.0) } else { first.select(0.0, g) }
        };
        match function {
            Function::Identity | Function::Add => g,
            Function::Subtract if index == 0 => g,
            Function::Subtract => -1.0 * g,
            Function::Multiply => g * at(inputs[1 - index]),
            Function::Divide if index == 0 => g / at(b),
            Function::Divide => -1.0 * g * at(id) / at(b),
            Function::Min => either(at(id).less(at(b)), index == 0),
            Function::Max => either(at(id).greater(at(b)), index == 0),
            Function::Select => either(at(a), index == 1),
            Function::Abs => g * (at(a).greater(0.0) - at(a).less(0.0)),
            Function::Sqrt => 0.5 * g / at(id),
            Function::InverseSqrt => -0.5 * g * at(id) * at(id).square(),
            Function::Exp => g * at(id),
            Function::Log => g / at(a),
            Function::Cos => g * (at(a) + std::f32::consts::FRAC_PI_2).cos(),
            Function::Tanh => g * (1.0 - at(id).square()),
            Function::Sigmoid => g * at(id) * (1.0 - at(id)),
            Function::Softplus => g * at(a).sigmoid(),
            // From the equation that the prox solves, in terms of the distance to the nearer bound,
            // which f32 keeps even where the prox itself rounds to 1.
            Function::BarrierProx => {
                let (x, t) = (at(a), at(b));
                let near = x.min(1.0 - x).barrier_prox(t);
                let (u, v) = (1.0 / near, 1.0 / (1.0 - near));
                let by_x = g / (1.0 + t * u * u + t * v * v);
                if index == 0 { by_x } else { by_x * x.less(0.5).select(u - v, v - u) }
            }
            Function::Less | Function::Floor | Function::IsFinite => unreachable!("a step has no gradient"),
        }
    }

    pub(super) fn view(&mut self, id: Id, view: View, g: Tensor<'g>) {
        let (graph, input) = (self.graph, self.nodes[id].inputs[0]);
        let (from, to) = (self.nodes[input].shape, self.nodes[id].shape);
        let (size, [down, right]) = ([from.height, from.width], view.offset);
        let corner = view.offset.map(i32::unsigned_abs);
        self.add_broadcast(input, |_| match view {
            View { deeper: Some(_), .. } => panic!("nothing is trained on volumes"),
            View { channel: Some(channel), .. } => {
                let channel = graph.constant(Shape::SCALAR, vec![channel as f32]);
                graph.index(1, from.channels).equals(channel) * g
            }
            View { border: Border::Wrap, .. } => g.neighbour(-down, -right),
            View { border: Border::Zero, repeat: 1, .. } => g.crop(corner, size),
            View { border: Border::Unreached, step: 1, .. } if from.broadcast(to) == Some(to) => g,
            View { border: Border::Unreached, step: 1, .. } => g.pad(corner, size, Border::Zero),
            // No method needs the others often, so they go as matrices.
            _ => g.separable([(from.height, to.height, down), (from.width, to.width, right)].map(
                |(from, to, offset)| {
                    graph.matrix([from, to], |source, at| {
                        let read = ((view.step * at) as i32 + offset) / view.repeat as i32;
                        let read = if view.border == Border::Nearest {
                            read.clamp(0, from as i32 - 1)
                        } else {
                            read
                        };
                        f32::from(read == source as i32)
                    })
                },
            )),
        });
    }
}
