//! The op table: each op against plain f64 code, between guard values, on every target. A linear
//! op also has its adjoint checked. A new op adds a row.

use unsmear::Tier;
use unsmear::graph::{Border, Convolution, Graph, Shape, Spectrum, Tensor};
use unsmear::methods::{irestnet, nbdn, variation};

use crate::harness;
use crate::plain::{self, Array};

type Record = Box<dyn for<'g> Fn(&[Tensor<'g>]) -> Tensor<'g>>;

struct Row {
    name: String,
    inputs: Vec<Array>,
    record: Record,
    expected: Array,
    /// Takes a value shaped as the result, in place of the first input.
    adjoint: Option<Record>,
    /// It runs in the tier's precision, and so on every tier.
    tiered: bool,
}

impl Row {
    fn new<const N: usize>(
        name: impl ToString,
        inputs: [Array; N],
        record: impl for<'g> Fn([Tensor<'g>; N]) -> Tensor<'g> + 'static,
        plain: impl Fn([&Array; N]) -> Array,
    ) -> Self {
        let (name, expected) =
            (format!("{} on {:?}", name.to_string(), inputs[0].shape.axes()), plain(inputs.each_ref()));
        let record: Record = Box::new(move |tensors| record(tensors.try_into().ok().unwrap()));
        Self { name, inputs: inputs.into(), record, expected, adjoint: None, tiered: false }
    }

    fn adjoint(self, record: impl for<'g> Fn(&[Tensor<'g>]) -> Tensor<'g> + 'static) -> Self {
        Self { adjoint: Some(Box::new(record)), ..self }
    }

    fn tiered(self) -> Self {
        Self { tiered: true, ..self }
    }

    /// The y of the adjoint check.
    fn probe(&self) -> Array {
        signed(self.expected.shape, 99)
    }

    fn check(&self) {
        let probe = self.probe();
        let graph = Graph::default();
        let inputs = harness::inputs(&graph, self.inputs.iter().chain([&probe]));
        let mut tensors = Vec::from_iter(inputs.iter().map(|(tensor, _)| *tensor));
        let mut results = vec![(self.record)(&tensors[..self.inputs.len()]).settle()];
        tensors.swap_remove(0);
        results.extend(self.adjoint.as_ref().map(|adjoint| adjoint(&tensors)));
        assert_eq!(results[0].shape(), self.expected.shape, "{}", self.name);
        let outputs = harness::outputs(&results);

        for (target_name, target) in
            harness::targets().into_iter().filter(|(_, target)| self.tiered || target.tier == Tier::F32)
        {
            // Relative to the largest value: some tens of f32's rounding steps, or a few of f16's.
            let tolerance = if target.tier == Tier::F32 { 1e-5 } else { 3e-3 };
            let results = harness::run(&graph, target, &inputs, &outputs);
            let largest = self.expected.values.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
            for (index, (&ours, exact)) in results[0].iter().zip(&self.expected.values).enumerate() {
                assert!(
                    (f64::from(ours) - exact).abs() <= tolerance * largest,
                    "{}, {target_name}: value {index} is {ours}, not {exact}",
                    self.name
                );
            }
            if let Some(pulled_back) = results.get(1) {
                let terms = |a: &[f32], b: &Array| {
                    Vec::from_iter(a.iter().zip(&b.values).map(|(&a, b)| f64::from(a) * b))
                };
                let (left, right) = (terms(&results[0], &probe), terms(pulled_back, &self.inputs[0]));
                let difference = left.iter().sum::<f64>() - right.iter().sum::<f64>();
                let scale = left.iter().map(|term| term * term).sum::<f64>().sqrt();
                assert!(
                    difference.abs() <= 4.0 * tolerance * scale,
                    "{}, {target_name}: <Ax, y> - <x, Aᵀy> is {difference}",
                    self.name
                );
            }
        }
    }
}

const ODD: Shape = Shape::new(2, 3, 17, 45);
const EVEN: Shape = Shape::new(2, 3, 12, 264);

fn signed(shape: Shape, seed: u64) -> Array {
    Array::random(shape, -1.0, 1.0, seed)
}

fn constant<'g>(like: Tensor<'g>, array: &Array) -> Tensor<'g> {
    like.graph().constant(array.shape, array.singles())
}

fn size(tensor: Tensor) -> [u32; 2] {
    [tensor.shape().height, tensor.shape().width]
}

fn pointwise() -> Vec<Row> {
    let rows = |shape: Shape| {
        let (x, positive) =
            (|| signed(shape, 1), |seed| Array::random(shape.with_channels(1), 0.1, 2.0, seed));
        let per_channel = signed(Shape::new(1, 3, 1, 1), 3);
        [
            Row::new(
                "arithmetic and broadcasting",
                [x(), positive(2), per_channel],
                |[a, b, c]| {
                    a.less(c).select(a.abs().min(b) / b, (a * c - b.sqrt()).max(-1.0))
                        + b.ln() * a.exp() * b.inverse_sqrt()
                },
                |[a, b, c]| {
                    Array::from_fn(shape, |at| {
                        let [a, b, c] = [a.at(at), b.at(at), c.at(at)];
                        (if a < c { a.abs().min(b) / b } else { (a * c - b.sqrt()).max(-1.0) })
                            + b.ln() * a.exp() / b.sqrt()
                    })
                },
            ),
            Row::new(
                "activations, far into their tails",
                [x()],
                |[x]| (120.0 * x).tanh() + (120.0 * x).sigmoid() + (20.0 * x).softplus().ln(),
                |[x]| {
                    x.map(|x| {
                        (120.0 * x).tanh() + 1.0 / (1.0 + (-120.0 * x).exp()) + plain::softplus(20.0 * x).ln()
                    })
                },
            ),
            Row::new(
                "barrier prox",
                [Array::random(shape, -0.5, 1.5, 4), Array::random(shape, -20.0, -4.0, 5)],
                |[x, log_t]| x.barrier_prox(log_t.exp()),
                |[x, log_t]| x.zip(log_t, |x, log_t| plain::barrier_prox(x, log_t.exp())),
            ),
            Row::new(
                "TV gradient",
                [x()],
                |[x]| variation::tv_gradient(x, x.graph().full(Shape::SCALAR, 0.01)),
                |[x]| plain::tv_gradient(x, 0.01, variation::DELTA.into()),
            ),
        ]
    };
    [ODD, EVEN].into_iter().flat_map(rows).collect()
}

fn views() -> Vec<Row> {
    let rows = |shape: Shape| {
        let (x, [.., h, w]) = (|| [signed(shape, 1)], shape.axes());
        let moved = |x: &Array, to: Shape, read: &dyn Fn(&Array, [i32; 4]) -> f64| {
            Array::from_fn(to, |at| read(x, at))
        };
        let larger = shape.with_size(h + 5, w + 4);
        [
            Row::new(
                "neighbour",
                x(),
                |[x]| x.neighbour(-2, 3),
                |[x]| moved(x, shape, &|x, [b, c, y, at]| x.at([b, c, y - 2, at + 3])),
            )
            .adjoint(|t| t[0].neighbour(2, -3)),
            Row::new(
                "zero padding",
                x(),
                move |[x]| x.pad([2, 1], [h + 5, w + 4], Border::Zero),
                |[x]| moved(x, larger, &|x, [b, c, y, at]| x.or_zero([b, c, y - 2, at - 1])),
            )
            .adjoint(move |t| t[0].crop([2, 1], [h, w])),
            Row::new(
                "nearest padding",
                x(),
                move |[x]| x.pad([2, 1], [h + 5, w + 4], Border::Nearest),
                |[x]| {
                    moved(x, larger, &|x, [b, c, y, at]| {
                        x.at([b, c, (y - 2).clamp(0, h as i32 - 1), (at - 1).clamp(0, w as i32 - 1)])
                    })
                },
            ),
            Row::new(
                "mean of channels",
                x(),
                |[x]| x.mean_channels(),
                |[x]| {
                    moved(x, shape.with_channels(1), &|x, [b, _, y, at]| {
                        (0..3).map(|c| x.at([b, c, y, at]) / 3.0).sum()
                    })
                },
            )
            .adjoint(move |t| t[0].expand(shape) / 3.0),
        ]
    };
    [ODD, EVEN].into_iter().flat_map(rows).collect()
}

fn reductions() -> Vec<Row> {
    let rows = |shape: Shape| {
        let seen = Array::random(shape.with_channels(1), -0.1, 1.0, 2).map(|v| f64::from(v > 0.0));
        [
            Row::new(
                "sum",
                [Array::random(shape, 0.0, 1.0, 1)],
                |[x]| x.sum(),
                |[x]| x.reduce(1, |v| v.iter().sum()),
            )
            .adjoint(move |t| t[0].expand(shape)),
            Row::new(
                "sum of planes, used at once",
                [signed(shape, 1)],
                |[x]| x * x.square().sum_planes(),
                |[x]| x.zip(&x.reduce(shape.channels, |v| v.iter().map(|v| v * v).sum()), |a, b| a * b),
            ),
            Row::new(
                "Haar median",
                [signed(shape, 1), seen],
                |[z, seen]| irestnet::haar_noise(z, seen),
                |[z, seen]| plain::haar_noise(z, seen),
            ),
        ]
    };
    // The last has so many partial sums that they get a kernel of their own.
    let mut table = Vec::from_iter([ODD, EVEN, Shape::new(1, 40, 1001, 3)].into_iter().flat_map(rows));
    let median = |x: &Array| x.reduce(1, |v| plain::lower_median(v.iter().copied().filter(|&v| v >= 0.0)));
    table.push(Row::new(
        "median of ties",
        [signed(ODD, 1).map(|v| (3.0 * v).round())],
        |[x]| x.median(),
        |[x]| median(x),
    ));
    table.push(Row::new(
        "median of nothing",
        [signed(ODD, 1).map(|_| -1.0)],
        |[x]| x.median(),
        |[x]| median(x),
    ));
    table
}

fn blurs() -> Vec<Row> {
    // Between them the sides have every prime radix, and lines of one, two and three steps.
    let sizes = [([4, 7], [4, 4]), ([22, 45], [5, 8]), ([1200, 13], [6, 3]), ([36, 2048], [3, 2])];
    let rows = sizes.map(|([h, w], [psf_h, psf_w])| {
        let inputs = [signed(Shape::new(2, 2, h, w), 1), signed(Shape::new(2, 1, psf_h, psf_w), 2)];
        Row::new(
            "blur",
            inputs,
            |[x, psf]| Spectrum::of(psf, size(x)).apply(x),
            |[x, psf]| plain::blur(x, psf, 1),
        )
        .adjoint(|t| Spectrum::of(t[1], size(t[0])).adjoint().apply(t[0]))
    });
    let inputs = || [signed(Shape::new(2, 3, 12, 15), 1), Array::random(Shape::new(1, 1, 3, 4), 0.0, 0.2, 2)];
    let power = Row::new(
        "filter with a real response",
        inputs(),
        |[x, psf]| Spectrum::real(Spectrum::of(psf, size(x)).power()).apply(x),
        |[x, psf]| plain::blur(&plain::blur(x, psf, 1), psf, -1),
    );
    let [y, psf] = inputs();
    let (mask, prior) = (Array::random(y.shape, 0.0, 1.0, 3), signed(y.shape, 4));
    let solve = Row::new(
        "CG steps",
        [y, psf, mask, prior],
        |[y, psf, mask, prior]| {
            let (blur, weight) = (Spectrum::of(psf, size(y)), y.graph().full(Shape::SCALAR, 0.125));
            nbdn::LeastSquares { y, blur }.solve(y, blur.apply(y), || prior, mask, weight, 4)
        },
        |inputs| plain::conjugate_gradients(inputs, 0.125, 4),
    );
    rows.into_iter().chain([power, solve]).collect()
}

/// A layer between planes, its input split into two sources after `split` channels.
fn layer<'g>(x: Tensor<'g>, weight: &Array, geometry: Convolution, split: u32) -> Tensor<'g> {
    let planes = Vec::from_iter((0..x.shape().channels).map(|channel| x.channel(channel)));
    let parts = [&planes[..split as usize], &planes[split as usize..]];
    let sources =
        Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty()).map(|part| x.graph().pack(part, 1)));
    let features = geometry.apply(constant(x, weight), &sources);
    features.unpack(0..features.shape().channels, 1)
}

fn convolutions() -> Vec<Row> {
    let dilated = |dilation| Convolution { dilation, ..Convolution::PLAIN };
    let layers = [
        ("3x3 of two sources", Convolution::PLAIN, [19, 14, 3], [17, 35], 8),
        ("dilated 3x3", dilated(5), [3, 5, 3], [46, 12], 0),
        ("strided 3x3", Convolution::STRIDED, [6, 3, 3], [19, 68], 0),
        ("pooled 3x3", Convolution::POOLED, [4, 4, 3], [14, 21], 0),
        ("2x2 down", Convolution::STRIDED, [7, 9, 2], [18, 10], 0),
        ("2x2 up", Convolution::TRANSPOSED, [5, 6, 2], [9, 33], 0),
    ];
    let rows = layers.map(|(name, geometry, [first, second, side], [h, w], split)| {
        let weight = signed(Shape::new(first, second, side, side), 2);
        let x = signed(Shape::new(2, if geometry.transposed { first } else { second }, h, w), 1);
        let recorded = weight.clone();
        let row = Row::new(
            name,
            [x],
            move |[x]| layer(x, &recorded, geometry, split),
            |[x]| plain::conv(x, &weight, geometry),
        )
        .tiered();
        match side {
            // These two are each other's adjoints, with the same weights.
            2 => row.adjoint(move |t| {
                layer(
                    t[0],
                    &weight,
                    if geometry.transposed { Convolution::STRIDED } else { Convolution::TRANSPOSED },
                    0,
                )
            }),
            _ if geometry.stride == 1 && !geometry.pooled => {
                let flipped = Array::from_fn(Shape::new(second, first, 3, 3), |[o, i, y, x]| {
                    weight.at([i, o, 2 - y, 2 - x])
                });
                row.adjoint(move |t| layer(t[0], &flipped, geometry, 0))
            }
            // The engine has no op for the adjoints of the other two, so theirs are taken from the
            // definition: each input's weight in the sum that the probe makes of the outputs.
            _ => {
                let (input, probe) = (row.inputs[0].shape, row.probe());
                let pulled_back = plain::conv_adjoint(&probe, &weight, geometry, input);
                row.adjoint(move |t| constant(t[0], &pulled_back) * 1.0)
            }
        }
    });
    let (weight, bias) = (signed(Shape::new(8, 8, 3, 3), 2), signed(Shape::new(1, 8, 1, 1), 3));
    let parameters = (weight.clone(), bias.singles());
    let block = Row::new(
        "pixel unshuffle, 3x3 with bias, ReLU and skip, pixel shuffle",
        [signed(Shape::new(2, 2, 10, 14), 1)],
        move |[x]| {
            let (features, bias) = (x.graph().pack(&[x], 2), x.graph().per_channel(parameters.1.clone()));
            ((Convolution::PLAIN.apply(constant(x, &parameters.0), &[features]) + bias).relu() + features)
                .unpack(0..2, 2)
        },
        |[x]| {
            let folded = Array::from_fn(Shape::new(2, 8, 5, 7), |[b, c, y, at]| {
                x.at([b, c / 4, 2 * y + c / 2 % 2, 2 * at + c % 2])
            });
            let inner = plain::conv(&folded, &weight, Convolution::PLAIN).zip(&bias, |a, b| (a + b).max(0.0));
            Array::from_fn(x.shape, |[b, c, y, at]| {
                inner.at([b, 4 * c + y % 2 * 2 + at % 2, y / 2, at / 2]) + x.at([b, c, y, at])
            })
        },
    );
    let weight = Array::random(Shape::new(24, 2, 3, 3), 0.0, 1.0, 2);
    let recorded = weight.clone();
    let pooled = Row::new(
        "3x3 and the sum of its features",
        [Array::random(Shape::new(2, 2, 19, 37), 0.0, 1.0, 1)],
        move |[x]| Convolution::PLAIN.apply(constant(x, &recorded), &[x.graph().pack(&[x], 1)]).sum(),
        |[x]| plain::conv(x, &weight, Convolution::PLAIN).reduce(1, |v| v.iter().sum()),
    );
    rows.into_iter().chain([block, pooled].map(Row::tiered)).collect()
}

fn small_networks() -> Vec<Row> {
    let barrier = |shape: Shape| {
        let shapes = [
            Shape::new(1, 3, 5, 5),
            Shape::SCALAR,
            Shape::new(1, 1, 5, 5),
            Shape::SCALAR,
            Shape::new(1, 1, 16, 16),
        ];
        let parameters = shapes.map(|shape| Array::random(shape, -0.2, 0.25, shape.len()));
        let recorded = parameters.clone();
        Row::new(
            "barrier network",
            [signed(shape, 1)],
            move |[x]| {
                let [w1, b1, w2, b2, linear] = recorded.each_ref().map(|array| constant(x, array));
                x.barrier_network([w1, b1], [w2, b2], linear)
            },
            |[x]| plain::barrier_network(x, parameters.each_ref()),
        )
    };
    let dense = [
        signed(Shape::new(2, 5, 1, 1), 1),
        signed(Shape::new(67, 5, 1, 1), 2),
        signed(Shape::new(1, 67, 1, 1), 3),
    ];
    let dense = Row::new(
        "dense",
        dense,
        |[x, weight, bias]| x.dense(weight, bias),
        |[x, weight, bias]| plain::conv(x, weight, Convolution::PLAIN).zip(bias, |a, b| a + b),
    );
    vec![barrier(Shape::new(2, 3, 13, 20)), barrier(Shape::new(1, 3, 72, 136)), dense]
}

fn loops() -> Vec<Row> {
    let row = |shape: Shape| {
        Row::new(
            "a loop that stops early",
            [signed(shape, 1)],
            |[x]| {
                let doubled = (2.0 * x).settle();
                let [total, _] =
                    x.graph().iterate(50, [x, x.graph().full(Shape::SCALAR, 0.0)], |[total, count]| {
                        (
                            [count.less(7.0).select(total.neighbour(0, 1) + doubled, total), count + 1.0],
                            count.greater(5.5),
                        )
                    });
                total
            },
            |[x]| {
                Array::from_fn(shape, |[b, c, y, at]| {
                    x.at([b, c, y, at + 7]) + (0..7).map(|k| 2.0 * x.at([b, c, y, at + k])).sum::<f64>()
                })
            },
        )
    };
    vec![row(ODD), row(EVEN)]
}

macro_rules! table {
    ($($family:ident),*) => {
        mod matches_plain_f64 {$(
            #[test]
            fn $family() {
                super::$family().iter().for_each(super::Row::check);
            }
        )*}
    };
}

table!(pointwise, views, reductions, blurs, convolutions, small_networks, loops);
