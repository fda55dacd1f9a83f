//! Writing a sweep's pointwise work as a formula. Views cost nothing there: they only change the
//! places at which arrays are read.

use std::collections::HashMap;

use unsmear_kernels::pointwise::{Access, Domain, Formula, Instruction, Terms, Value};

use super::positions::{At, Places, pixel_strides, plane_strides, within};
use super::{Lowering, axes};
use crate::graph::{Border, Function, Id, Layout, Node, Op, Shape, View};
use crate::program::{Storage, Sweep};

struct Writer<'w, 'a> {
    lowering: &'w mut Lowering<'a>,
    nodes: &'a [Node],
    sweep: &'w Sweep,
    /// The floats at each position.
    depth: usize,
    formula: Formula,
    values: HashMap<(Id, At), Value>,
}

impl Lowering<'_> {
    /// Every result must have the shape of the sweep's domain.
    pub(super) fn formula(&mut self, sweep: &Sweep) -> Formula {
        let domain = match sweep.quads {
            true => Domain {
                shape: axes(sweep.domain.with_channels(1)),
                depth: self.depth(sweep.domain.channels),
            },
            false => Domain { shape: axes(sweep.domain), depth: 1 },
        };
        let nodes = self.nodes;
        let formula = Formula::new(domain);
        let mut writer =
            Writer { lowering: self, nodes, sweep, depth: domain.depth, formula, values: HashMap::new() };
        let here = domain.shape.map(Places::all);
        for &id in &sweep.results {
            writer.result(id, &here);
        }
        if let Some(tail) = sweep.tail {
            let value = writer.value(nodes[tail].inputs[0], &here);
            writer.formula.push(Instruction::Tail(value));
        }
        writer.formula.finish()
    }
}

impl Writer<'_, '_> {
    fn result(&mut self, id: Id, here: &At) {
        let node = &self.nodes[id];
        match node.op {
            Op::Partials { .. } => {
                let sums = self.lowering.program.small(node.shape.with_size(1, 1).len());
                self.lowering.storage.insert(id, sums);
                let terms = self.value(node.inputs[0], here);
                self.formula.push(Instruction::Sum(self.lowering.touch(sums), terms));
            }
            Op::Pack { fold } => self.pack(id, fold, here),
            _ => {
                let value = self.value(id, here);
                let target = if let Op::Assign(variable) = node.op { variable } else { id };
                let storage = self.lowering.storage(target);
                let access = self.access(storage, here, self.strides(node));
                self.formula.push(Instruction::Store(access, value));
            }
        }
    }

    fn pack(&mut self, id: Id, fold: u32, here: &At) {
        let mut at = here.clone();
        let mut packed = here.clone();
        let mut count = 0;
        for &plane in &self.nodes[id].inputs {
            for channel in 0..self.nodes[plane].shape.channels {
                at[1] = Places::Fixed(channel);
                packed[1] = Places::Fixed(count);
                count += 1;
                let value = self.value(plane, &at);
                let access = self.folded(id, fold, &packed);
                self.formula.push(Instruction::Store(access, value));
            }
        }
    }

    /// Where the values of planes lie in features that have each block of them in one pixel.
    fn folded(&mut self, features: Id, fold: u32, [b, c, y, x]: &At) -> Access {
        let [image, _, row, column] = self.strides(&self.nodes[features]);
        let y = y.map(|y| y / fold * row as u32 + y % fold * fold);
        let x = x.map(|x| x / fold * column as u32 + x % fold);
        let storage = self.lowering.storage(features);
        self.access(storage, &[b.clone(), c.clone(), y, x], [image, (fold * fold) as usize, 1, 1])
    }

    /// A node's value at some places, computing it if that has not been done yet.
    fn value(&mut self, id: Id, at: &At) -> Value {
        let key = (id, within(self.nodes[id].shape, at));
        if let Some(&value) = self.values.get(&key) {
            return value;
        }
        let value = self.compute(id, &key.1);
        *self.values.entry(key).or_insert(value)
    }

    fn compute(&mut self, id: Id, at: &At) -> Value {
        let node = &self.nodes[id];
        let instruction = match node.op {
            Op::Literal(value) => Instruction::Literal(value.to_bits()),
            _ if !self.sweep.members.contains(&id) => self.load(id, node, at),
            Op::Convolution { .. } | Op::InverseRows => Instruction::Head,
            Op::Output | Op::Assign(_) | Op::Resident | Op::Map(Function::Identity) => {
                return self.value(node.inputs[0], at);
            }
            Op::Map(function) => {
                Instruction::Map(function, node.inputs.iter().map(|&input| self.value(input, at)).collect())
            }
            Op::View(view) => return self.view(node.inputs[0], view, at),
            Op::Index { axis } => return self.number(axis, &at[axis]),
            Op::Random { stream } => {
                let [b, c, y, x] = [0, 1, 2, 3].map(|axis| self.number(axis, &at[axis]));
                let [first_key, second_key] = [0, 1].map(|index| self.value(node.inputs[index], at));
                Instruction::Random(stream, [b, c, y, x, first_key, second_key])
            }
            Op::Gather => self.gather(node, at),
            Op::Total => self.total(node, at),
            Op::Unpack { first_channel, unfold } => {
                let mut at = at.clone();
                at[1] = at[1].map(|channel| first_channel + channel);
                Instruction::Load(self.folded(node.inputs[0], unfold, &at))
            }
            _ => unreachable!("a sink is never read in its own group"),
        };
        self.formula.push(instruction)
    }

    /// Reads what is stored for `id`, which lies as `node` would.
    fn load(&mut self, id: Id, node: &Node, at: &At) -> Instruction {
        let storage = self.lowering.storage(id);
        let access = self.access(storage, at, self.strides(node));
        assert!(node.is_scalar() || self.sweep.quads == (node.layout == Layout::Quads));
        match node.layout {
            _ if node.is_scalar() => Instruction::Scalar(access),
            Layout::Quads if node.shape.is_flat() => {
                Instruction::Spread(access, node.shape.channels as usize)
            }
            _ => Instruction::Load(access),
        }
    }

    fn view(&mut self, input: Id, view: View, at: &At) -> Value {
        let shape = self.nodes[input].shape;
        let mut read = at.clone();
        let mut masks = Vec::new();
        if let Some(channel) = view.channel {
            read[1] = Places::Fixed(channel);
        }
        let deeper = view.deeper.map(|offset| (1, offset));
        for (axis, offset) in deeper.into_iter().chain([(2, view.offset[0]), (3, view.offset[1])]) {
            let len = shape.axes()[axis] as i32;
            let moved = |place: u32| ((place * view.step) as i32 + offset).div_euclid(view.repeat as i32);
            read[axis] = at[axis].map(|place| match view.border {
                Border::Wrap => moved(place).rem_euclid(len) as u32,
                _ => moved(place).clamp(0, len - 1) as u32,
            });
            let inside = at[axis].map(|place| (0..len).contains(&moved(place)).into());
            if view.border == Border::Zero && inside != Places::Fixed(1) {
                masks.push(self.number(axis, &inside));
            }
        }
        masks.into_iter().fold(self.value(input, &read), |value, inside| {
            let zero = self.formula.push(Instruction::Literal(0));
            self.formula.push(Instruction::Map(Function::Select, vec![inside, value, zero]))
        })
    }

    /// Places along one axis, as a value.
    fn number(&mut self, axis: usize, places: &Places) -> Value {
        if let Places::Fixed(place) = places {
            return self.formula.push(Instruction::Literal((*place as f32).to_bits()));
        }
        let places = places.list();
        let floats = places.iter().flat_map(|&place| std::iter::repeat_n(place as f32, self.depth));
        let table = self.lowering.upload(&Vec::from_iter(floats));
        let at = std::array::from_fn(|other| Places::all(if other == axis { places.len() } else { 1 }));
        let access = self.access(table, &at, [self.depth; 4]);
        self.formula.push(if axis < 2 { Instruction::Scalar(access) } else { Instruction::Load(access) })
    }

    fn gather(&mut self, node: &Node, at: &At) -> Instruction {
        let shape = self.nodes[node.inputs[0]].shape;
        let strides = plane_strides(shape);
        let coordinates = [1, 2, 3].map(|index| self.value(node.inputs[index], at));
        let storage = self.lowering.storage(node.inputs[0]);
        let plane = self.access(storage, &within(Shape::SCALAR.with_channels(shape.channels), at), strides);
        Instruction::Gather(plane, coordinates, [0, 2, 3].map(|axis| [axes(shape)[axis], strides[axis]]))
    }

    fn total(&mut self, node: &Node, at: &At) -> Instruction {
        let storage = self.lowering.storage(node.inputs[0]);
        let [images, ..] = axes(self.nodes[node.inputs[0]].shape);
        let [totals, channels, ..] = axes(node.shape);
        // Each total takes one run from every image that it covers.
        let stride = storage.len as usize / images;
        let terms = Terms { runs: images / totals, len: stride / channels, stride };
        Instruction::Total(self.access(storage, at, [stride, terms.len, 0, 0]), terms)
    }

    fn strides(&self, node: &Node) -> [usize; 4] {
        let Node { shape, layout, .. } = *node;
        match layout {
            Layout::Planes => plane_strides(shape),
            // A value for each channel is padded only if it was computed as features.
            Layout::Quads if !matches!(node.op, Op::Alias { .. }) => {
                pixel_strides(shape, self.lowering.depth(shape.channels))
            }
            _ => pixel_strides(shape, shape.channels as usize),
        }
    }

    fn access(&mut self, storage: Storage, at: &At, strides: [usize; 4]) -> Access {
        let mut first = 0;
        let steps = [0, 1, 2, 3].map(|axis| {
            let (offset, steps) = at[axis].offsets(strides[axis]);
            first += offset;
            steps
        });
        Access::new(self.lowering.touch(storage), first, steps, self.depth)
    }
}
