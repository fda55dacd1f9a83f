//! The ops in plain f64, written for clarity alone.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use unsmear::graph::{Convolution, Shape};

#[derive(Clone)]
pub struct Array {
    pub shape: Shape,
    pub values: Vec<f64>,
}

impl Array {
    pub fn from_fn(shape: Shape, value: impl FnMut([i32; 4]) -> f64) -> Self {
        let [_, c, h, w] = shape.axes().map(|len| len as i32);
        let positions = (0..shape.len() as i32).map(|i| [i / (c * h * w), i / (h * w) % c, i / w % h, i % w]);
        Self { shape, values: positions.map(value).collect() }
    }

    /// Values that f16 holds exactly, so that every tier starts from the same ones.
    pub fn random(shape: Shape, low: f32, high: f32, seed: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        Self::from_fn(shape, |_| half::f16::from_f32(random.random_range(low..high)).to_f64())
    }

    pub fn size(&self) -> [i32; 4] {
        self.shape.axes().map(|len| len as i32)
    }

    /// Every axis wraps round, which also broadcasts.
    pub fn at(&self, at: [i32; 4]) -> f64 {
        let index =
            self.size().into_iter().zip(at).fold(0, |index, (len, at)| index * len + at.rem_euclid(len));
        self.values[index as usize]
    }

    pub fn or_zero(&self, at: [i32; 4]) -> f64 {
        let [.., h, w] = self.size();
        if (0..h).contains(&at[2]) && (0..w).contains(&at[3]) { self.at(at) } else { 0.0 }
    }

    pub fn map(&self, function: impl Fn(f64) -> f64) -> Self {
        Self { shape: self.shape, values: self.values.iter().copied().map(function).collect() }
    }

    pub fn zip(&self, other: &Self, function: impl Fn(f64, f64) -> f64) -> Self {
        Self::from_fn(self.shape.broadcast(other.shape).unwrap(), |at| function(self.at(at), other.at(at)))
    }

    /// One value for each of `parts` equal parts of each image.
    pub fn reduce(&self, parts: u32, function: impl Fn(&[f64]) -> f64) -> Self {
        let shape = Shape::new(self.shape.batch, parts, 1, 1);
        Self {
            shape,
            values: self.values.chunks(self.values.len() / shape.len() as usize).map(function).collect(),
        }
    }

    pub fn dot(&self, other: &Self) -> Self {
        self.zip(other, |a, b| a * b).reduce(1, |terms| terms.iter().sum())
    }

    pub fn singles(&self) -> Vec<f32> {
        self.values.iter().map(|&value| value as f32).collect()
    }
}

pub fn grid(rows: i32, columns: i32) -> impl Iterator<Item = (i32, i32)> {
    (0..rows).flat_map(move |y| (0..columns).map(move |x| (y, x)))
}

/// Each pixel's light is shared among the channels of `psfs`; or with `direction` -1, the adjoint of that.
pub fn varying_blur(x: &Array, psfs: &Array, shares: &Array, direction: i32) -> Array {
    let term = |part: i32| {
        let [psf, share] = [psfs, shares]
            .map(|all| Array::from_fn(all.shape.with_channels(1), |[b, _, y, x]| all.at([b, part, y, x])));
        let weighted = |x: &Array| x.zip(&share, |a, b| a * b);
        if direction == 1 { blur(&weighted(x), &psf, 1) } else { weighted(&blur(x, &psf, -1)) }
    };
    (0..psfs.size()[1]).map(term).reduce(|sum, term| sum.zip(&term, |a, b| a + b)).unwrap()
}

/// Circular convolution, or with `direction` -1 its adjoint.
pub fn blur(x: &Array, psf: &Array, direction: i32) -> Array {
    let [.., h, w] = psf.size();
    Array::from_fn(x.shape, |[b, c, y, at]| {
        let term = |(i, j)| {
            psf.at([b, 0, i, j]) * x.at([b, c, y - direction * (i - h / 2), at - direction * (j - w / 2)])
        };
        grid(h, w).map(term).sum()
    })
}

/// The same for volumes, whose slices are the channels.
pub fn blur_volume(x: &Array, psf: &Array, direction: i32) -> Array {
    let [_, d, h, w] = psf.size();
    Array::from_fn(x.shape, |[b, z, y, at]| {
        let term = |k, (i, j)| {
            let [deeper, down, right] = [k - d / 2, i - h / 2, j - w / 2].map(|offset| direction * offset);
            psf.at([0, k, i, j]) * x.at([b, z - deeper, y - down, at - right])
        };
        (0..d).flat_map(|k| grid(h, w).map(move |at| term(k, at))).sum()
    })
}

/// The sum over channels and pixels of `a` times `b` further on, for each offset within `reach`.
pub fn correlation(a: &Array, b: &Array, reach: i32) -> Array {
    let [_, channels, height, width] = a.size();
    let side = 2 * reach as u32 + 1;
    Array::from_fn(Shape::new(a.shape.batch, 1, side, side), |[n, _, down, right]| {
        let term = |c: i32, (y, x): (i32, i32)| {
            let further =
                [n, c, (y + down - reach).rem_euclid(height), (x + right - reach).rem_euclid(width)];
            a.at([n, c, y, x]) * b.at(further)
        };
        (0..channels).map(|c| grid(height, width).map(|at| term(c, at)).sum::<f64>()).sum()
    })
}

pub fn mean_pool(x: &Array, side: i32) -> Array {
    let shape = x.shape.with_size(x.shape.height / side as u32, x.shape.width / side as u32);
    Array::from_fn(shape, |[b, c, y, at]| {
        grid(side, side).map(|(i, j)| x.at([b, c, side * y + i, side * at + j])).sum::<f64>()
            / f64::from(side * side)
    })
}

pub fn conv(x: &Array, weight: &Array, geometry: Convolution) -> Array {
    let x = &if geometry.pooled { mean_pool(x, 2) } else { x.clone() };
    let ([_, inputs, h, w], [.., k]) = (x.size(), weight.size());
    if geometry.transposed {
        let shape = Shape::new(x.shape.batch, weight.shape.channels, 2 * h as u32, 2 * w as u32);
        return Array::from_fn(shape, |[b, o, y, at]| {
            (0..inputs).map(|i| weight.at([i, o, y, at]) * x.at([b, i, y / 2, at / 2])).sum()
        });
    }
    let (stride, dilation, pad) = (geometry.stride as i32, geometry.dilation as i32, (k - 1) / 2);
    let [height, width] = [h, w].map(|len| ((len + 2 * pad - k) / stride + 1) as u32);
    Array::from_fn(Shape::new(x.shape.batch, weight.shape.batch, height, width), |[b, o, y, at]| {
        let term = |i, (u, v)| {
            weight.at([o, i, u, v])
                * x.or_zero([b, i, y * stride + (u - pad) * dilation, at * stride + (v - pad) * dilation])
        };
        (0..inputs).flat_map(|i| grid(k, k).map(move |tap| term(i, tap))).sum()
    })
}

pub fn softplus(x: f64) -> f64 {
    x.exp().ln_1p()
}

pub fn lower_median(values: impl Iterator<Item = f64>) -> f64 {
    let mut sorted = Vec::from_iter(values);
    sorted.sort_by(f64::total_cmp);
    sorted.get(sorted.len().saturating_sub(1) / 2).copied().unwrap_or(0.0)
}

pub fn haar_noise(z: &Array, seen: &Array) -> Array {
    let [_, channels, h, w] = z.size();
    Array::from_fn(Shape::new(z.shape.batch, 1, 1, 1), |[b, ..]| {
        let whole =
            |&(y, x): &(i32, i32)| grid(2, 2).all(|(i, j)| seen.at([b, 0, 2 * y + i, 2 * x + j]) > 0.0);
        let diagonal = |c, (y, x): (i32, i32)| {
            grid(2, 2)
                .map(|(i, j)| z.at([b, c, 2 * y + i, 2 * x + j]) * if i == j { 0.5 } else { -0.5 })
                .sum::<f64>()
        };
        lower_median(
            (0..channels)
                .flat_map(|c| grid(h / 2, w / 2).filter(whole).map(move |block| diagonal(c, block).abs())),
        ) / 0.6745
    })
}

/// By central differences of the objective, which shares nothing with the kernel's formula.
pub fn tv_gradient(x: &Array, smoothing: f64, delta: f64) -> Array {
    Array::from_fn(x.shape, |[b, c, y, at]| {
        let objective = |nudge: f64| {
            let value =
                |i: i32, j: i32| x.at([b, c, y + i, at + j]) + if (i, j) == (0, 0) { nudge } else { 0.0 };
            let norm = |(i, j): (i32, i32)| {
                ((value(i + 1, j) - value(i, j)).powi(2)
                    + (value(i, j + 1) - value(i, j)).powi(2)
                    + smoothing)
                    .sqrt()
            };
            [(0, 0), (-1, 0), (0, -1)].map(norm).iter().sum::<f64>() / delta
        };
        // Fourth order allows a long step, whose rounding survives being differenced once more.
        let slope = |step: f64| (objective(step) - objective(-step)) / (2.0 * step);
        (4.0 * slope(1e-3) - slope(2e-3)) / 3.0
    })
}

/// By bisection.
pub fn barrier_prox(x: f64, t: f64) -> f64 {
    let halve = |[low, high]: [f64; 2], _| {
        let u = (low + high) / 2.0;
        if u - x - t / u + t / (1.0 - u) > 0.0 { [low, u] } else { [u, high] }
    };
    (0..60).fold([0.0, 1.0], halve)[0]
}

pub fn barrier_network(x: &Array, [w1, b1, w2, b2, linear]: [&Array; 5]) -> Array {
    let layer = |x, weight, bias| conv(x, weight, Convolution::PLAIN).zip(bias, |a, b| a + b);
    let pooled = mean_pool(&layer(x, w1, b1), 4).map(softplus);
    let second = layer(&pooled, w2, b2);
    let [.., h, w] = second.size();
    let cells = Array::from_fn(second.shape.with_size(16, 16), |[b, _, y, at]| {
        let [(top, rows), (left, columns)] =
            [(y, h), (at, w)].map(|(i, len)| (i * len / 16, ((i + 1) * len + 15) / 16 - i * len / 16));
        softplus(
            grid(rows, columns).map(|(i, j)| second.at([b, 0, top + i, left + j])).sum::<f64>()
                / f64::from(rows * columns),
        )
    });
    cells.dot(linear)
}

/// Textbook conjugate gradients on `Σ mask (y - K x)² + weight |x - prior|²`, from x = y.
pub fn conjugate_gradients([y, psf, mask, prior]: [&Array; 4], weight: f64, steps: usize) -> Array {
    let times = |a: &Array, b: &Array| a.zip(b, |a, b| a * b);
    let plus = |a: &Array, b: &Array, sign: f64| a.zip(b, |a, b| a + sign * b);
    let normal = |v: &Array| plus(&blur(&times(mask, &blur(v, psf, 1)), psf, -1), v, weight);
    let mut x = y.clone();
    let mut r = plus(&plus(&blur(&times(mask, y), psf, -1), prior, weight), &normal(&x), -1.0);
    let mut p = r.clone();
    for _ in 0..steps {
        let (applied, rr) = (normal(&p), r.dot(&r));
        let alpha = rr.zip(&p.dot(&applied), |a, b| a / b);
        x = plus(&x, &times(&alpha, &p), 1.0);
        r = plus(&r, &times(&alpha, &applied), -1.0);
        p = plus(&r, &times(&r.dot(&r).zip(&rr, |a, b| a / b), &p), 1.0);
    }
    x
}

pub fn ssim(a: &Array, b: &Array) -> Array {
    let bell = |i: i32, j: i32| (-f64::from((i - 5).pow(2) + (j - 5).pow(2)) / 4.5).exp();
    let total: f64 = grid(11, 11).map(|(i, j)| bell(i, j)).sum();
    let windows =
        Array::from_fn(a.shape.with_size(a.shape.height - 10, a.shape.width - 10), |[n, c, y, x]| {
            let mean = |of: &dyn Fn(f64, f64) -> f64| -> f64 {
                let at = |array: &Array, i, j| array.at([n, c, y + i, x + j]);
                grid(11, 11).map(|(i, j)| bell(i, j) / total * of(at(a, i, j), at(b, i, j))).sum()
            };
            let (u, v) = (mean(&|a, _| a), mean(&|_, b| b));
            let (covariance, variances) =
                (mean(&|a, b| (a - u) * (b - v)), mean(&|a, b| (a - u).powi(2) + (b - v).powi(2)));
            (2.0 * u * v + 1e-4) / (u * u + v * v + 1e-4) * (2.0 * covariance + 9e-4) / (variances + 9e-4)
        });
    windows.reduce(1, |values| values.iter().sum::<f64>() / values.len() as f64)
}
