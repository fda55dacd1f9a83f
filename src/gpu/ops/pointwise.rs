//! Writing a sweep's pointwise work as three WGSL functions, which its kernel calls:
//!
//! - `begin(b, c, group, thread)` computes the scalars, once per invocation;
//! - `point(b, c, y, x, head)` does the work at one position, and returns the tail's value. In a
//!   column pass both are complex;
//! - `finish(b, c, group, thread)` stores the workgroup's partial sums.
//!
//! Sizes and offsets are uniforms and names are numbered afresh, so that the same step of a
//! method gives the same source, and so one pipeline, in every iteration.

use std::collections::HashMap;
use std::fmt::Write;

use super::Lowering;
use crate::gpu::{Element, Kernel};
use crate::graph::{Border, Function, Id, Layout, Op, Shape, View};
use crate::program::{Storage, Sweep};

/// WGSL for a position's image, channel, row and column.
type At = [String; 4];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Scope {
    Begin,
    Point,
    Finish,
}

struct Writer<'w, 'a> {
    lowering: &'w mut Lowering<'a>,
    kernel: &'w mut Kernel,
    sweep: &'w Sweep,
    threads: u32,
    planes: u32,
    scope: Scope,
    bodies: [String; 3],
    names: usize,
    values: HashMap<(Id, At, Scope), String>,
    sizes: HashMap<(&'static str, u32), String>,
    arrays: HashMap<Id, String>,
    flops_per_point: u64,
}

impl Lowering<'_> {
    /// Adds a sweep's three functions to a kernel with `groups` workgroups for each of an image's
    /// `planes`. A kernel whose workgroups span planes counts them as one.
    pub(super) fn pointwise(
        &mut self,
        kernel: &mut Kernel,
        sweep: &Sweep,
        threads: u32,
        [groups, planes]: [u32; 2],
    ) {
        let nodes = self.nodes;
        let mut writer = Writer {
            lowering: self,
            kernel,
            sweep,
            threads,
            planes,
            scope: Scope::Point,
            bodies: Default::default(),
            names: 0,
            values: HashMap::new(),
            sizes: HashMap::new(),
            arrays: HashMap::new(),
            flops_per_point: 0,
        };
        let here = ["b", "c", "y", "x"].map(String::from);
        let parts = sweep.tail.iter().flat_map(|&id| &nodes[id].inputs);
        let tail = Vec::from_iter(parts.map(|&part| writer.value(part, &here))).join(", ");
        // Loads all come before the first store, so that a driver need not fear aliasing.
        let stores: Vec<_> = sweep.results.iter().map(|&id| writer.result(id, &here, groups)).collect();
        for (scope, statement) in stores {
            writer.line(scope, statement);
        }
        let is_complex = sweep.head.or(sweep.tail).is_some_and(|id| nodes[id].op.is_column_pass());
        let [given, returned] = if is_complex { ["vec2f"; 2] } else { ["Value", "f32"] };
        writer.line(Scope::Point, format!("return {returned}({tail});"));

        let Writer { bodies: [begin, point, finish], flops_per_point, .. } = writer;
        let (value, lanes) = if sweep.quads { ("vec4f", 4) } else { ("f32", 1) };
        kernel.flops(flops_per_point * lanes * sweep.domain.len()).declare(format_args!(
            "alias Value = {value};\n\
             fn begin(b: u32, c: u32, group: u32, thread: u32) {{\n{begin}}}\n\
             fn point(b: u32, c: u32, y: u32, x: u32, head: {given}) -> {returned} {{\n{point}}}\n\
             fn finish(b: u32, c: u32, group: u32, thread: u32) {{\n{finish}}}"
        ));
    }
}

impl Writer<'_, '_> {
    /// Computes a result, and returns the statement that stores it.
    fn result(&mut self, id: Id, here: &At, groups: u32) -> (Scope, String) {
        let node = &self.lowering.nodes[id];
        let at = within(node.shape, here);
        // A value that is broadcast over the domain is stored by one of its copies.
        let domain = self.sweep.domain;
        let copies =
            [(node.shape.batch < domain.batch, "b == 0"), (node.shape.channels < domain.channels, "c == 0")];
        let mut guards: Vec<_> =
            copies.into_iter().filter_map(|(copied, guard)| copied.then_some(guard)).collect();
        let (scope, store) = match node.op {
            Op::Partials { apart } => {
                guards.push("thread == 0");
                (Scope::Finish, self.partial_sums(id, at, groups, apart))
            }
            Op::Pack { fold } => {
                guards.push("c == 0");
                (Scope::Point, self.pack(id, at, fold))
            }
            _ => {
                let value = self.value(id, &at);
                let target = if let Op::Assign(variable) = node.op { variable } else { id };
                let storage = self.lowering.storage(target);
                let array = self.writable(storage, element(node.layout));
                let store = format!("set_{array}({}, {value});", self.index(node.shape, node.layout, &at));
                guards.extend(node.is_scalar().then_some("group == 0 && thread == 0"));
                (if node.is_scalar() { Scope::Finish } else { Scope::Point }, store)
            }
        };
        (scope, if guards.is_empty() { store } else { format!("if {} {{ {store} }}", guards.join(" && ")) })
    }

    fn partial_sums(&mut self, id: Id, at: At, groups: u32, apart: bool) -> String {
        let node = &self.lowering.nodes[id];
        let (value, [b, c, ..]) = (self.value(node.inputs[0], &at), at);
        let terms = match (apart, self.sweep.quads) {
            (true, _) => {
                Vec::from_iter((0..4).map(|k| (format!("{value}[{k}]"), format!("(4 * {c} + {k})"))))
            }
            (false, true) => vec![(format!("dot({value}, vec4f(1))"), c)],
            (false, false) => vec![(value, c)],
        };
        let planes = if apart { node.shape.channels } else { node.shape.channels.min(self.planes) };
        let shape = node.shape.with_channels(planes).with_size(1, groups);
        let storage = self.lowering.program.small(shape.len());
        self.lowering.storage.insert(id, storage);
        let array = self.writable(storage, Element::F32);
        let stores = terms.into_iter().map(|(term, plane)| {
            let sum = self.private();
            self.line(Scope::Point, format!("{sum} += {term};"));
            self.line(Scope::Finish, format!("{sum} = workgroup_sum({sum}, thread);"));
            let index =
                self.index(shape, Layout::Planes, &[b.clone(), plane.clone(), "0u".into(), "group".into()]);
            let store = format!("set_{array}({index}, {sum});");
            if apart { format!("if {plane} < {} {{ {store} }}", self.size("planes", planes)) } else { store }
        });
        stores.collect::<Vec<_>>().join("\n")
    }

    fn pack(&mut self, id: Id, [b, _, y, x]: At, fold: u32) -> String {
        let nodes = self.lowering.nodes;
        let mut channels = Vec::new();
        for &plane in &nodes[id].inputs {
            for (channel, part) in
                (0..nodes[plane].shape.channels).flat_map(|c| (0..fold * fold).map(move |p| (c, p)))
            {
                let (y, x) = (
                    format!("({y} * {fold} + {})", part / fold),
                    format!("({x} * {fold} + {})", part % fold),
                );
                channels.push(self.value(plane, &[b.clone(), format!("{channel}u"), y, x]));
            }
        }
        channels.resize(channels.len().next_multiple_of(4), "0.0".into());
        let storage = self.lowering.storage(id);
        let array = self.writable(storage, Element::Vec4);
        let stores = channels.chunks(4).enumerate().map(|(quad, values)| {
            let at = [b.clone(), format!("{quad}u"), y.clone(), x.clone()];
            let index = self.index(nodes[id].shape, Layout::Quads, &at);
            format!("set_{array}({index}, vec4f({}));", values.join(", "))
        });
        stores.collect::<Vec<_>>().join("\n")
    }

    /// The name of a node's value at a position, computing it if that has not been done yet.
    fn value(&mut self, id: Id, at: &At) -> String {
        let node = &self.lowering.nodes[id];
        if let Op::Literal(value) = node.op {
            return format!("Value({value:?}f)");
        }
        let scope = if node.is_scalar() { Scope::Begin } else { self.scope };
        let key = (id, within(node.shape, at), scope);
        if let Some(name) = self.values.get(&key) {
            return name.clone();
        }
        let outer = std::mem::replace(&mut self.scope, scope);
        let expression = self.expression(id, &key.1);
        let name = self.bind(expression);
        self.scope = outer;
        self.values.insert(key, name.clone());
        name
    }

    fn expression(&mut self, id: Id, at: &At) -> String {
        let node = &self.lowering.nodes[id];
        if !self.sweep.members.contains(&id) {
            let array = self.readable(id, element(node.layout));
            return format!("{array}({})", self.index(node.shape, node.layout, at));
        }
        match node.op {
            Op::Convolution { .. } | Op::InverseRows => "head".into(),
            Op::ForwardColumns(_) => "head.x".into(),
            Op::Imaginary => "head.y".into(),
            Op::Output | Op::Assign(_) | Op::Resident => self.value(node.inputs[0], at),
            Op::Map(function) => {
                let arguments: Vec<_> = node.inputs.iter().map(|&input| self.value(input, at)).collect();
                self.flops_per_point += if self.scope == Scope::Point { function.flops() } else { 0 };
                call(function, &arguments)
            }
            Op::View(view) => self.view(node.inputs[0], view, at),
            Op::Index { axis } => format!("f32({})", at[axis]),
            Op::Random { stream } => {
                let key = [0, 1].map(|index| self.value(node.inputs[index], at)).join(", ");
                format!("random(vec4u({}), {}, {key})", at.join(", "), self.uniform("stream", stream))
            }
            Op::Gather => {
                let shape = self.lowering.nodes[node.inputs[0]].shape;
                let [b, y, x] =
                    [(1, "images", shape.batch), (2, "rows", shape.height), (3, "columns", shape.width)].map(
                        |(input, axis, len)| {
                            let place = self.value(node.inputs[input], at);
                            format!("min(u32(max({place}, 0.0)), {} - 1)", self.size(axis, len))
                        },
                    );
                self.value(node.inputs[0], &[b, at[1].clone(), y, x])
            }
            Op::Total => self.total(id, at),
            Op::Unpack { first_channel, unfold } => {
                let [b, c, y, x] = at;
                let channel = format!(
                    "(({c} + {first_channel}) * {unfold} + {y} % {unfold}) * {unfold} + {x} % {unfold}"
                );
                let at = [
                    b.clone(),
                    format!("({channel}) / 4"),
                    format!("{y} / {unfold}"),
                    format!("{x} / {unfold}"),
                ];
                let quad = self.index(self.lowering.nodes[node.inputs[0]].shape, Layout::Quads, &at);
                format!("{}(({quad}) * 4 + ({channel}) % 4)", self.readable(node.inputs[0], Element::F32))
            }
            _ => unreachable!("a sink is never read in its own group"),
        }
    }

    fn view(&mut self, input: Id, view: View, [b, c, y, x]: &At) -> String {
        let shape = self.lowering.nodes[input].shape;
        let mut inside = Vec::new();
        let mut read = |at: &String, offset: i32, axis: &'static str, len: u32| {
            let offset = if view.border == Border::Wrap { offset.rem_euclid(len as i32) } else { offset };
            if offset == 0 && view.step == 1 && matches!(view.border, Border::Unreached | Border::Wrap) {
                return at.clone();
            }
            // A negative offset wraps round in u32, and so lands past the end.
            let moved = format!(
                "(({at} * {} + {}) / {})",
                view.step,
                self.size("offset", offset as u32),
                view.repeat
            );
            let len = self.size(axis, len);
            inside.push(format!("({moved} < {len})"));
            match view.border {
                Border::Unreached => moved,
                Border::Wrap => format!("min({moved}, {moved} - {len})"),
                Border::Nearest | Border::Zero => format!("u32(clamp(i32({moved}), 0, i32({len}) - 1))"),
            }
        };
        let y = read(y, view.offset[0], "rows", shape.height);
        let x = read(x, view.offset[1], "columns", shape.width);
        let channel = match view.channel {
            None => view.deeper.map_or(c.clone(), |offset| read(c, offset, "planes", shape.channels)),
            // Each stage of a method picks other scalars.
            Some(channel) if shape.is_flat() => self.uniform("channel", channel),
            Some(channel) => format!("{channel}u"),
        };
        let value = self.value(input, &[b.clone(), channel, y, x]);
        if view.border == Border::Zero {
            format!("select(Value(0), {value}, {})", inside.join(" & "))
        } else {
            value
        }
    }

    /// Every workgroup adds up the partial sums for itself, which saves a dispatch.
    fn total(&mut self, id: Id, [b, c, ..]: &At) -> String {
        let (shape, terms) = (self.lowering.nodes[id].shape, self.lowering.nodes[id].inputs[0]);
        // A channel's terms lie in one run for each image.
        let runs = if shape.channels > 1 { self.lowering.nodes[terms].shape.batch / shape.batch } else { 1 };
        let count = (self.lowering.storage(terms).len / shape.len()) as u32;
        let [all, run] = [count, count / runs].map(|size| self.size("terms", size));
        let channels = self.size("planes", shape.channels);
        let (array, sum, threads) = (self.readable(terms, Element::F32), self.private(), self.threads);
        let term = match runs {
            1 => format!("{array}(({b} * {channels} + {c}) * {all} + i)"),
            _ => format!("{array}((i / {run} * {channels} + {c}) * {run} + i % {run})"),
        };
        self.line(
            Scope::Begin,
            format!("for (var i = thread; i < {all}; i += {threads}) {{ {sum} += {term}; }}"),
        );
        format!("workgroup_sum({sum}, thread)")
    }

    fn index(&mut self, shape: Shape, layout: Layout, [b, c, y, x]: &At) -> String {
        let planes = if layout == Layout::Quads { shape.channels.div_ceil(4) } else { shape.channels };
        let mut axes = [(c, "planes", planes), (y, "rows", shape.height), (x, "columns", shape.width)];
        if layout == Layout::Interleaved {
            axes.rotate_left(1);
        }
        axes.into_iter().fold(b.clone(), |index, (at, axis, len)| match (index.as_str(), len) {
            (_, 1) => index,
            ("0u", _) => at.clone(),
            _ => format!("({index}) * {} + {at}", self.size(axis, len)),
        })
    }

    /// A uniform for a length. Equal ones share it only if they have one meaning, or else a square image
    /// would have kernels of its own.
    fn size(&mut self, meaning: &'static str, value: u32) -> String {
        let name = format!("{meaning}{}", self.sizes.len());
        let field = self.sizes.entry((meaning, value)).or_insert_with(|| {
            self.kernel.param(&name, value);
            format!("params.{name}")
        });
        field.clone()
    }

    /// A uniform that no other shares, whatever its value.
    fn uniform(&mut self, prefix: &str, value: u32) -> String {
        let name = self.name(prefix);
        self.kernel.param(&name, value);
        format!("params.{name}")
    }

    fn readable(&mut self, id: Id, element: Element) -> String {
        if !self.arrays.contains_key(&id) {
            let name = self.name("in");
            self.kernel.read(&name, self.lowering.storage(id), element);
            self.arrays.insert(id, name);
        }
        self.arrays[&id].clone()
    }

    fn writable(&mut self, storage: Storage, element: Element) -> String {
        let name = self.name("out");
        self.kernel.write(&name, storage, element);
        name
    }

    /// Gives an expression a name that the rest of the current scope, and later ones, can use.
    fn bind(&mut self, expression: String) -> String {
        let (keyword, name) =
            if self.scope == Scope::Begin { ("", self.private()) } else { ("let ", self.name("v")) };
        self.line(self.scope, format!("{keyword}{name} = {expression};"));
        name
    }

    fn private(&mut self) -> String {
        let name = self.name("s");
        self.kernel.declare(format_args!("var<private> {name}: f32;"));
        name
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn line(&mut self, scope: Scope, statement: String) {
        writeln!(self.bodies[scope as usize], "    {statement}").expect("a string takes any text");
    }
}

/// A position as a tensor of this shape sees it: axes of length 1 are broadcast.
fn within(shape: Shape, at: &At) -> At {
    std::array::from_fn(|axis| if shape.axes()[axis] == 1 { "0u".into() } else { at[axis].clone() })
}

fn element(layout: Layout) -> Element {
    if layout == Layout::Quads { Element::Vec4 } else { Element::F32 }
}

/// A function's WGSL.
fn call(function: Function, arguments: &[String]) -> String {
    let infix = |operator| arguments.join(operator);
    let named = |name| format!("{name}({})", arguments.join(", "));
    match function {
        Function::Identity => named("Value"),
        Function::Add => infix(" + "),
        Function::Subtract => infix(" - "),
        Function::Multiply => infix(" * "),
        Function::Divide => infix(" / "),
        Function::Less => format!("Value({})", arguments.join(" < ")),
        Function::Select => {
            format!("select({}, {}, {} > Value(0))", arguments[2], arguments[1], arguments[0])
        }
        Function::Min => named("min"),
        Function::Max => named("max"),
        Function::Abs => named("abs"),
        Function::Sqrt => named("sqrt"),
        Function::InverseSqrt => named("inverseSqrt"),
        Function::Exp => named("exp"),
        Function::Log => named("log"),
        Function::Cos => named("cos"),
        Function::Floor => named("floor"),
        Function::IsFinite => named("is_finite"),
        Function::Tanh => named("bounded_tanh"),
        Function::Sigmoid => named("sigmoid"),
        Function::Softplus => named("softplus"),
        Function::BarrierProx => named("barrier_prox"),
    }
}
