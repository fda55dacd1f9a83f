// Pointwise functions that WGSL lacks. `Value` is f32 for planes and vec4f for features.

fn sigmoid(x: Value) -> Value {
    return 1 / (1 + exp(min(-x, Value(80))));
}

// Some drivers divide two exponentials, which overflow.
fn bounded_tanh(x: Value) -> Value {
    return tanh(clamp(x, Value(-10), Value(10)));
}

// log(1 + e) loses a small e, so a series takes over there.
fn softplus(x: Value) -> Value {
    let e = exp(-abs(x));
    let series = e * (1 - e * (1.0 / 2 - e * (1.0 / 3 - e * (1.0 / 4 - e * (1.0 / 5 - e / 6)))));
    return max(x, Value(0)) + select(log(1 + e), series, e < Value(0.1));
}

// The u in (0, 1) with u - x - t / u + t / (1 - u) = 0. Cardano's formula cancels badly in f32
// near the bounds. By symmetry only x <= 1/2 needs solving; there the equation is concave, so
// Newton's method converges monotonically from a closed-form lower bound.
fn barrier_prox(x: Value, t: Value) -> Value {
    let s = min(x, 1 - x);
    let a = s - 2 * t;
    let root = sqrt(a * a + 4 * t) + abs(a);
    var u = select(2 * t / root, root / 2, a > Value(0));
    #for _ in range(3)
    {
        let far = 1 / (1 - u);
        u -= ((u - s + t * far) * u - t) / (u + t / u + t * u * far * far);
    }
    #endfor
    return select(1 - u, u, x < Value(0.5));
}
