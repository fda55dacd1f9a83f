// Pointwise functions that WGSL lacks. `Value` is f32 for planes and vec4f for features.

fn sigmoid(x: Value) -> Value {
    return 1 / (1 + exp(min(-x, Value(80))));
}

// By the bits, since a driver may assume that no comparison meets NaN.
fn is_finite(x: Value) -> Value {
    let exponent = (bitcast<vec4u>(vec4f(x)) >> vec4u(23)) & vec4u(255);
    return Value(f32(all(exponent < vec4u(255))));
}

// Jarzynski and Olano's pcg4d hash, as a number in [0, 1). `at` is [image, channel, y, x].
fn random(at: vec4u, stream: u32, first_key: f32, second_key: f32) -> f32 {
    var v = vec4u(at.w + (at.z << 16), at.y + (at.x << 8) + (stream << 20), u32(first_key), u32(second_key));
    v = v * 1664525 + 1013904223;
    #for round in range(2)
    v.x += v.y * v.w;
    v.y += v.z * v.x;
    v.z += v.x * v.y;
    v.w += v.y * v.z;
    v ^= v >> vec4u(16);
    #endfor
    return f32(v.w >> 8) / 16777216;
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
