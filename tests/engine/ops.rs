//! The op table: each op against plain f64 code, and its gradient against that code's finite
//! differences. A new op adds a row.

use unsmear::graph::{Border, Convolution, Shape, Spectrum, Tensor, fft_size_within};
use unsmear::methods::{irestnet, nbdn, variation};
use unsmear::physics::{Blur, Mixture, Operator};
use unsmear::train::parts::ssim;

use crate::plain::{self, Array};
use crate::row::Row;

const ODD: Shape = Shape::new(2, 3, 17, 45);
const EVEN: Shape = Shape::new(2, 3, 12, 264);

fn signed(shape: Shape, seed: u64) -> Array {
    Array::random(shape, -1.0, 1.0, seed)
}

/// With no two values alike, since a function has no derivative at a tie.
fn distinct(shape: Shape, seed: u64) -> Array {
    signed(shape, seed).zip(&signed(shape, seed + 100), |a, b| f64::from((a + b / 1024.0) as f32))
}

fn size(tensor: Tensor) -> [u32; 2] {
    [tensor.shape().height, tensor.shape().width]
}

fn pointwise() -> Vec<Row> {
    let rows = |shape: Shape| {
        let (x, positive) =
            (|| distinct(shape, 1), |seed| Array::random(shape.with_channels(1), 0.1, 2.0, seed));
        let per_channel = signed(Shape::new(1, 3, 1, 1), 3);
        [
            Row::new(
                "arithmetic and broadcasting",
                [x(), positive(2), per_channel],
                move |[a, b, c]| {
                    a.less(c).select(a.abs().min(b) / b, (a * c - b.sqrt()).max(-1.0))
                        + b.ln() * a.exp() * b.inverse_sqrt()
                },
                move |[a, b, c]| {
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
                move |[x]| (120.0 * x).tanh() + (120.0 * x).sigmoid() + (20.0 * x).softplus().ln(),
                move |[x]| {
                    x.map(|x| {
                        (120.0 * x).tanh() + 1.0 / (1.0 + (-120.0 * x).exp()) + plain::softplus(20.0 * x).ln()
                    })
                },
            ),
            Row::new(
                "cosine, floor, position and joined channels",
                [x()],
                |[x]| {
                    let turned = Tensor::join(&[2, 0, 1].map(|channel| x.channel(channel)));
                    (2.0 * turned).cos() * (x.graph().index(3, x.shape().width) / 8.0).floor() * x.is_finite()
                },
                move |[x]| {
                    Array::from_fn(shape, |[b, c, y, at]| {
                        (2.0 * x.at([b, c + 2, y, at])).cos() * f64::from(at / 8)
                    })
                },
            ),
            Row::new(
                "barrier prox",
                [Array::random(shape, -0.5, 1.5, 4), Array::random(shape, -20.0, -4.0, 5)],
                move |[x, log_t]| x.barrier_prox(log_t.exp()),
                move |[x, log_t]| x.zip(log_t, |x, log_t| plain::barrier_prox(x, log_t.exp())),
            ),
            Row::new(
                "TV gradient",
                [x()],
                move |[x]| variation::tv_gradient(x, None, x.graph().full(Shape::SCALAR, 0.01)),
                move |[x]| plain::tv_gradient(x, 0.01, variation::DELTA.into()),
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
                move |[x]| x.neighbour(-2, 3),
                move |[x]| moved(x, shape, &|x, [b, c, y, at]| x.at([b, c, y - 2, at + 3])),
            ),
            Row::new(
                "zero padding",
                x(),
                move |[x]| x.pad([2, 1], [h + 5, w + 4], Border::Zero),
                move |[x]| moved(x, larger, &|x, [b, c, y, at]| x.or_zero([b, c, y - 2, at - 1])),
            ),
            Row::new(
                "nearest padding",
                x(),
                move |[x]| x.pad([2, 1], [h + 5, w + 4], Border::Nearest),
                move |[x]| {
                    moved(x, larger, &|x, [b, c, y, at]| {
                        x.at([b, c, (y - 2).clamp(0, h as i32 - 1), (at - 1).clamp(0, w as i32 - 1)])
                    })
                },
            ),
            Row::new(
                "crop of a block's corners, doubled",
                x(),
                move |[x]| x.crop([1, 2], [h - 3, w - 2]).block_corner(1, 0).doubled([h - 3, w - 2]),
                move |[x]| {
                    moved(x, shape.with_size(h - 3, w - 2), &|x, [b, c, y, at]| {
                        let inside = y / 2 < (h as i32 - 3) / 2 && at / 2 < (w as i32 - 2) / 2;
                        f64::from(inside) * x.at([b, c, y / 2 * 2 + 2, at / 2 * 2 + 2])
                    })
                },
            ),
            Row::new(
                "gather",
                [signed(shape, 1), Array::random(Shape::new(3, 1, 5, 9), -3.0, 20.0, 2)],
                |[x, at]| x.gather([at / 8.0, at, 3.0 * at]),
                move |[x, at]| {
                    Array::from_fn(at.shape.with_channels(3), |[b, c, y, column]| {
                        let place = |scale: f64, len: u32| {
                            ((scale * at.at([b, 0, y, column])) as i32).clamp(0, len as i32 - 1)
                        };
                        x.at([place(0.125, 2), c, place(1.0, h), place(3.0, w)])
                    })
                },
            )
            .varying(0),
            Row::new(
                "mean of channels",
                x(),
                move |[x]| x.mean_channels(),
                move |[x]| {
                    moved(x, shape.with_channels(1), &|x, [b, _, y, at]| {
                        (0..3).map(|c| x.at([b, c, y, at]) / 3.0).sum()
                    })
                },
            ),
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
                move |[x]| x.sum(),
                move |[x]| x.reduce(1, |v| v.iter().sum()),
            ),
            Row::new(
                "sum of planes, used at once",
                [signed(shape, 1)],
                move |[x]| x * x.square().sum_planes(),
                move |[x]| x.zip(&x.reduce(shape.channels, |v| v.iter().map(|v| v * v).sum()), |a, b| a * b),
            ),
            Row::new(
                "Haar median",
                [signed(shape, 1), seen],
                move |[z, seen]| irestnet::haar_noise(z, seen),
                move |[z, seen]| plain::haar_noise(z, seen),
            )
            .varying(0),
        ]
    };
    // The last has so many partial sums that they get a kernel of their own.
    let mut table = Vec::from_iter([ODD, EVEN, Shape::new(1, 40, 1001, 3)].into_iter().flat_map(rows));
    let median = |x: &Array| x.reduce(1, |v| plain::lower_median(v.iter().copied().filter(|&v| v >= 0.0)));
    let medians = [
        ("median", distinct(ODD, 1), 1),
        ("median of ties", signed(ODD, 1).map(|v| (3.0 * v).round()), 0),
        ("median of nothing", signed(ODD, 1).map(|_| -1.0), 0),
    ];
    table.extend(
        medians.map(|(name, x, count)| {
            Row::new(name, [x], |[x]| x.median(), move |[x]| median(x)).varying(count)
        }),
    );
    let greatest = |[x]: [&Array; 1]| x.reduce(3, |values| values.iter().copied().fold(f64::MIN, f64::max));
    table.push(Row::new("greatest", [distinct(ODD, 1)], |[x]| x.greatest(), greatest));
    table
}

fn matrices() -> Vec<Row> {
    let rows = [[false, false], [false, true], [true, false], [true, true]].map(|turned| {
        let shape =
            |shape: Shape, turned| if turned { shape.with_size(shape.width, shape.height) } else { shape };
        let inputs =
            [signed(shape(ODD, turned[0]), 1), signed(shape(Shape::new(1, 1, 45, 131), turned[1]), 2)];
        let entry = move |x: &Array, side: usize, [b, c, y, at]: [i32; 4]| {
            x.at(if turned[side] { [b, c, at, y] } else { [b, c, y, at] })
        };
        Row::new(
            format!("product, transposed {turned:?}"),
            inputs,
            move |[a, b]| a.product_with(b, turned),
            move |[left, right]| {
                Array::from_fn(ODD.with_size(17, 131), |[b, c, y, at]| {
                    (0..45).map(|k| entry(left, 0, [b, c, y, k]) * entry(right, 1, [b, c, k, at])).sum()
                })
            },
        )
    });
    let a = Array::random(Shape::new(2, 3, 13, 15), 0.0, 1.0, 1);
    let b = a.zip(&signed(a.shape, 2), |a, b| a + b / 4.0);
    rows.into_iter().chain([Row::new("SSIM", [a, b], ssim, |[a, b]| plain::ssim(a, b))]).collect()
}

fn volume_size(x: Tensor) -> [u32; 3] {
    [x.shape().channels, x.shape().height, x.shape().width]
}

fn blur_of_volume([d, h, w]: [u32; 3], [psf_d, psf_h, psf_w]: [u32; 3]) -> Row {
    Row::new(
        "blur of a volume",
        [signed(Shape::new(2, d, h, w), 1), signed(Shape::new(1, psf_d, psf_h, psf_w), 2)],
        |[x, psf]| Spectrum::of_volume(psf, volume_size(x)).apply(x),
        |[x, psf]| plain::blur_volume(x, psf, 1),
    )
}

fn volumes() -> Vec<Row> {
    let sizes = [([2, 4, 7], [2, 3, 4]), ([15, 22, 45], [4, 5, 3]), ([352, 6, 32], [3, 2, 3])];
    let blurs = sizes.map(|(volume, psf)| blur_of_volume(volume, psf));
    let shape = Shape::new(1, 6, 12, 20);
    let adjoint = Row::new(
        "adjoint of that, after a real response",
        [signed(shape, 1), Array::random(Shape::new(1, 3, 3, 4), 0.0, 0.1, 2)],
        move |[x, psf]| {
            let blur = Spectrum::of_volume(psf, volume_size(x));
            blur.adjoint().apply(blur.with_response(blur.power()).apply(x))
        },
        |[x, psf]| [1, -1, -1].into_iter().fold(x.clone(), |x, way| plain::blur_volume(&x, psf, way)),
    );
    let slices = Row::new(
        "slices, padded and cut",
        [signed(shape, 1)],
        |[x]| {
            let padded = x.deeper(-2).slices(-3, 11, Border::Nearest) + x.slices(-1, 11, Border::Zero);
            padded.slices(1, 9, Border::Unreached)
        },
        move |[x]| {
            Array::from_fn(shape.with_channels(9), |[b, z, y, at]| {
                x.at([b, (z - 2).clamp(0, 5) - 2, y, at]) + f64::from(z < 6) * x.at([b, z, y, at])
            })
        },
    );
    blurs.into_iter().chain([adjoint, slices]).map(|row| row.varying(0)).collect()
}

fn blur([h, w]: [u32; 2], [psf_h, psf_w]: [u32; 2]) -> Row {
    let inputs = [signed(Shape::new(2, 2, h, w), 1), signed(Shape::new(2, 1, psf_h, psf_w), 2)];
    Row::new(
        "blur",
        inputs,
        |[x, psf]| Spectrum::of(psf, size(x)).apply(x),
        |[x, psf]| plain::blur(x, psf, 1),
    )
    .varying(1)
}

fn cg_steps([h, w]: [u32; 2]) -> Row {
    let (y, psf) = (signed(Shape::new(2, 3, h, w), 1), Array::random(Shape::new(1, 1, 3, 4), 0.0, 0.2, 2));
    let (mask, prior) = (Array::random(y.shape, 0.0, 1.0, 3), signed(y.shape, 4));
    Row::new(
        "CG steps",
        [y, mask, prior, psf],
        |[y, mask, prior, psf]| {
            let blur = Blur::new(Spectrum::of(psf, size(y)), None);
            let weight = y.graph().full(Shape::SCALAR, 0.125);
            nbdn::LeastSquares { y, blur }.solve(y, blur.apply(y), || prior, mask, weight, 7)
        },
        |[y, mask, prior, psf]| plain::conjugate_gradients([y, psf, mask, prior], 0.125, 7),
    )
    .varying(3)
}

fn blurs() -> Vec<Row> {
    // Between them the sides have every prime radix, and lines of one, two and three steps.
    let sizes = [([4, 7], [4, 4]), ([22, 45], [5, 8]), ([1200, 13], [6, 3]), ([36, 2048], [3, 2])];
    let rows = sizes.map(|(image, psf)| blur(image, psf));
    let inputs = || [signed(Shape::new(2, 3, 12, 15), 1), Array::random(Shape::new(1, 1, 3, 4), 0.0, 0.2, 2)];
    let power = Row::new(
        "filter with a real response",
        inputs(),
        move |[x, psf]| Spectrum::real(Spectrum::of(psf, size(x)).power()).apply(x),
        move |[x, psf]| plain::blur(&plain::blur(x, psf, 1), psf, -1),
    )
    .varying(1);
    // Odd and even widths mirror their frequencies differently.
    let learned = [15, 24].map(|width| {
        let [x, psf] = [signed(Shape::new(2, 3, 12, width), 1), inputs()[1].clone()];
        Row::new(
            "filter with a learned weight",
            [x, signed(Shape::new(2, 1, 1, 1), 3), psf],
            |[x, weight, psf]| {
                let blur = Spectrum::of(psf, size(x));
                blur.adjoint().scaled(1.0 + weight * blur.power()).apply(x)
            },
            |[x, weight, psf]| {
                let twice = plain::blur(&plain::blur(x, psf, 1), psf, -1);
                plain::blur(&x.zip(&twice.zip(weight, |a, b| a * b), |a, b| a + b), psf, -1)
            },
        )
        .varying(2)
    });
    let correlations = [15, 24].map(|width| {
        let images = [1, 2].map(|seed| signed(Shape::new(2, 2, 12, width), seed));
        Row::new(
            "correlation",
            images,
            |[a, b]| Spectrum::of_image(a).adjoint().times(Spectrum::of_image(b)).summed().taps(a.shape(), 3),
            |[a, b]| plain::correlation(a, b, 3),
        )
    });
    let mixtures = [1, -1].map(|direction| {
        let [x, psfs] = [inputs()[0].clone(), signed(Shape::new(1, 2, 3, 4), 2)];
        let shares = Array::random(Shape::new(1, 2, 12, 15), 0.0, 1.0, 3);
        Row::new(
            format!("varying blur in direction {direction}"),
            [x, psfs, shares],
            move |[x, psfs, shares]| {
                let blur = Blur::new(
                    Spectrum::of(psfs.channel(0), size(x)),
                    Some(Mixture { psfs, shares, company: psfs }),
                );
                if direction == 1 { blur.apply(x) } else { blur.adjoint().apply(x) }
            },
            move |[x, psfs, shares]| plain::varying_blur(x, psfs, shares, direction),
        )
        .varying(1)
    });
    rows.into_iter()
        .chain(learned)
        .chain(correlations)
        .chain(mixtures)
        .chain([power, cg_steps([12, 15])])
        .collect()
}

/// A layer between planes, its input split into two sources after `split` channels.
fn layer<'g>(x: Tensor<'g>, weight: Tensor<'g>, geometry: Convolution, split: u32) -> Tensor<'g> {
    let planes = Vec::from_iter((0..x.shape().channels).map(|channel| x.channel(channel)));
    let sources = match planes.split_at(split as usize) {
        ([], _) => vec![x.graph().pack(&[x], 1)],
        (first, second) => vec![x.graph().pack(first, 1), x.graph().pack(second, 1)],
    };
    let features = geometry.apply(weight, &sources);
    features.unpack(0..features.shape().channels, 1)
}

fn convolutions() -> Vec<Row> {
    let dilated = |dilation| Convolution { dilation, ..Convolution::PLAIN };
    // Layers of 16 channels or more reach the weight gradient's matrix kernel in software too.
    let layers = [
        ("3x3 of two sources", Convolution::PLAIN, [35, 18, 3], [17, 35], 8),
        ("dilated 3x3", dilated(5), [16, 17, 3], [46, 12], 0),
        ("strided 3x3", Convolution::STRIDED, [6, 3, 3], [19, 68], 0),
        ("pooled 3x3", Convolution::POOLED, [4, 4, 3], [14, 21], 0),
        ("2x2 down", Convolution::STRIDED, [7, 9, 2], [18, 10], 0),
        ("2x2 up", Convolution::TRANSPOSED, [17, 18, 2], [9, 33], 0),
    ];
    let rows = layers.map(|(name, geometry, [first, second, side], [h, w], split)| {
        let x = signed(Shape::new(2, if geometry.transposed { first } else { second }, h, w), 1);
        Row::new(
            name,
            [x, signed(Shape::new(first, second, side, side), 2)],
            move |[x, weight]| layer(x, weight, geometry, split),
            move |[x, weight]| plain::conv(x, weight, geometry),
        )
    });
    let block = Row::new(
        "pixel unshuffle, 3x3 with bias, ReLU and skip, pixel shuffle",
        [
            signed(Shape::new(2, 2, 10, 14), 1),
            signed(Shape::new(8, 8, 3, 3), 2),
            signed(Shape::new(1, 8, 1, 1), 3),
        ],
        |[x, weight, bias]| {
            let features = x.graph().pack(&[x], 2);
            ((Convolution::PLAIN.apply(weight, &[features]) + bias.per_channel()).relu() + features)
                .unpack(0..2, 2)
        },
        |[x, weight, bias]| {
            let folded = Array::from_fn(Shape::new(2, 8, 5, 7), |[b, c, y, at]| {
                x.at([b, c / 4, 2 * y + c / 2 % 2, 2 * at + c % 2])
            });
            let inner = plain::conv(&folded, weight, Convolution::PLAIN).zip(bias, |a, b| (a + b).max(0.0));
            Array::from_fn(x.shape, |[b, c, y, at]| {
                inner.at([b, 4 * c + y % 2 * 2 + at % 2, y / 2, at / 2]) + x.at([b, c, y, at])
            })
        },
    );
    let pooled = Row::new(
        "3x3 and the sum of its features",
        [
            Array::random(Shape::new(2, 2, 19, 37), 0.0, 1.0, 1),
            Array::random(Shape::new(24, 2, 3, 3), 0.0, 1.0, 2),
        ],
        |[x, weight]| Convolution::PLAIN.apply(weight, &[x.graph().pack(&[x], 1)]).sum(),
        |[x, weight]| plain::conv(x, weight, Convolution::PLAIN).reduce(1, |v| v.iter().sum()),
    )
    .varying(1);
    let normalized = Row::new(
        "features scaled by the batch's statistics",
        [signed(Shape::new(2, 8, 9, 11), 1)],
        |[x]| {
            let features = x.graph().pack(&[x], 1);
            let squares = features.square().sum_to(Shape::SCALAR.with_channels(8));
            (features * (10.0 * squares.inverse_sqrt()).per_channel()).unpack(0..8, 1)
        },
        |[x]| {
            let squares = x.reduce(8, |values| values.iter().map(|v| v * v).sum());
            Array::from_fn(x.shape, |[b, c, y, at]| {
                10.0 * x.at([b, c, y, at]) / (squares.at([0, c, 0, 0]) + squares.at([1, c, 0, 0])).sqrt()
            })
        },
    );
    rows.into_iter().chain([block, pooled, normalized]).map(Row::tiered).collect()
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
        let [w1, b1, w2, b2, linear] = shapes.map(|shape| Array::random(shape, -0.2, 0.25, shape.len()));
        Row::new(
            "barrier network",
            [signed(shape, 1), w1, b1, w2, b2, linear],
            |[x, w1, b1, w2, b2, linear]| x.barrier_network([w1, b1], [w2, b2], linear),
            |[x, parameters @ ..]| plain::barrier_network(x, parameters),
        )
    };
    let dense = Row::new(
        "dense",
        [
            signed(Shape::new(2, 5, 1, 1), 1),
            signed(Shape::new(67, 5, 1, 1), 2),
            signed(Shape::new(1, 67, 1, 1), 3),
        ],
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
            move |[x]| {
                let doubled = (2.0 * x).settle();
                let [total, _] =
                    x.graph().iterate(50, [x, x.graph().full(Shape::SCALAR, 0.0)], move |[total, count]| {
                        (
                            [count.less(7.0).select(total.neighbour(0, 1) + doubled, total), count + 1.0],
                            count.greater(5.5),
                        )
                    });
                total
            },
            move |[x]| {
                Array::from_fn(shape, move |[b, c, y, at]| {
                    x.at([b, c, y, at + 7]) + (0..7).map(|k| 2.0 * x.at([b, c, y, at + k])).sum::<f64>()
                })
            },
        )
        .varying(0)
    };
    // The first array is still read after its next value is stored, so only the second can be stored in place.
    let pair = Row::new(
        "a loop with two arrays",
        [signed(ODD, 1)],
        |[x]| {
            let [a, b] = x.graph().iterate(3, [x, 0.5 * x], |[a, b]| {
                let next_a = (b.neighbour(0, 1) - a).settle();
                let next_b = (a.neighbour(1, 0) + next_a).settle();
                ([next_a, next_b], 0.0 * next_b.sum())
            });
            a * b
        },
        |[x]| {
            let moved = |x: &Array, down, right| {
                Array::from_fn(ODD, |[b, c, y, at]| x.at([b, c, y + down, at + right]))
            };
            let (a, b) = (0..3).fold((x.clone(), x.map(|x| 0.5 * x)), |(a, b), _| {
                let next_a = moved(&b, 0, 1).zip(&a, |b, a| b - a);
                let next_b = moved(&a, 1, 0).zip(&next_a, |a, b| a + b);
                (next_a, next_b)
            });
            a.zip(&b, |a, b| a * b)
        },
    );
    vec![row(ODD), row(EVEN), pair.varying(0)]
}

macro_rules! table {
    ($($family:ident),*) => {
        mod matches_plain_f64 {$(
            mod $family {
                #[test]
                fn natively() {
                    let targets = crate::harness::native();
                    crate::ops::$family().iter().for_each(|row| row.check(&targets));
                }

                #[test]
                fn in_wgsl() {
                    let targets = crate::harness::wgsl();
                    crate::ops::$family().iter().for_each(|row| row.check(&targets));
                }
            }
        )*}
    };
}

table!(pointwise, views, reductions, matrices, blurs, volumes, convolutions, small_networks, loops);

#[test]
fn in_f16_a_layer_saturates_but_its_gradient_overflows() {
    use crate::harness;
    for (name, target) in
        harness::wgsl().into_iter().filter(|(_, target)| target.tier() != unsmear::Tier::F32)
    {
        let graph = unsmear::graph::Graph::default();
        let ones = Array::from_fn(Shape::new(1, 4, 4, 4), |_| 1.0);
        let inputs = harness::inputs(&graph, std::iter::once(&ones));
        let x = inputs[0].0;
        let weight = graph.constant(Shape::new(4, 4, 3, 3), vec![20.0; 144]);
        let layer = |features| Convolution::PLAIN.apply(weight, &[features]);
        let mut results = [layer(layer(graph.pack(&[x], 1))).unpack(0..4, 1).settle(); 2];
        results[0].backward(x, &[x], unsmear::graph::Keep::Everything, |_, gradient| results[1] = gradient);
        let results = harness::run(&graph, target, &inputs, &harness::outputs(&results));
        assert!(results[0].iter().all(|&value| value == 65504.0), "{name}");
        assert!(results[1].iter().all(|value| !value.is_finite()), "{name}");
    }
}

#[test]
fn ffts_for_any_length_match_plain_f64() {
    // Between them the sides have every usual radix, and up to five steps.
    let sizes = [[16, 20], [72, 63], [336, 18], [256, 6], [40, 1250], [1000, 4]];
    let rows = sizes.map(|size| blur(size, [3, 4])).into_iter().chain([cg_steps([24, 30]).varying(0)]);
    let volume = blur_of_volume([12, 16, 10], [3, 2, 3]).varying(0);
    rows.chain([volume]).for_each(|row| row.check(&crate::harness::for_any_size()));
}

#[test]
fn winograds_layers_match_plain_f64() {
    let layer = |[outputs, inputs]: [u32; 2], split| {
        Row::new(
            "3x3 by Winograd",
            [signed(Shape::new(2, inputs, 11, 35), 1), signed(Shape::new(outputs, inputs, 3, 3), 2)],
            move |[x, weight]| layer(x, weight, Convolution::PLAIN, split),
            |[x, weight]| plain::conv(x, weight, Convolution::PLAIN),
        )
    };
    let mut targets = crate::harness::retuned(&["winograd"]);
    targets.retain(|(name, _)| name.starts_with("portable") || name.starts_with("f16"));
    // The adjoint of the second is such a layer too.
    for row in [layer([32, 18], 8).varying(0), layer([21, 16], 0).varying(1)] {
        row.tiered().check(&targets);
    }
}

#[test]
fn the_longest_lines_match_plain_f64() {
    for target in [crate::harness::native(), crate::harness::wgsl(), crate::harness::for_any_size()].concat()
    {
        let [height, width] = target.1.fft_limit().map(|side| fft_size_within(side.min(8192)));
        for [height, width] in [[4, width], [height, 4]] {
            blur([height, width], [3, 3]).check(std::slice::from_ref(&target));
        }
    }
}

#[test]
#[ignore = "slow in software"]
fn every_tuning_matches_plain_f64() {
    let layers = crate::harness::retuned(&["rows", "quads", "tile", "chunk", "workgroups"]);
    convolutions().iter().take(6).for_each(|row| row.check(&layers));
    let transforms = crate::harness::retuned(&["radix", "columns", "values", "threads"]);
    blurs().iter().for_each(|row| row.check(&transforms));
}
