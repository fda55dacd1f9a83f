// A mixed-radix FFT of `lanes` interleaved lines, in place in workgroup memory. The forward
// transform decimates in frequency and the inverse in time, so the frequencies stay in
// digit-reversed order and nothing is ever sorted. gpu/ops/fft.rs plans the steps.

var<workgroup> sh_values: array<vec2f, {{ shared_len }}>;

// The threads that share a line. If a CPU's compiler knew, it would unroll their loops for seconds.
fn pace() -> u32 {
    return {{ "params.pace" if cpu else threads // lanes }};
}

// Scrambling the low bits keeps power-of-two strides off a single memory bank.
fn slot(position: u32, lane: u32) -> u32 {
    let i = position * {{ lanes }} + lane;
    return i{% if not cpu %} ^ ((i >> 4) & 15){% endif %};
}

fn load_shared(position: u32, lane: u32) -> vec2f {
    return sh_values[slot(position, lane)];
}

fn store_shared(position: u32, lane: u32, value: vec2f) {
    sh_values[slot(position, lane)] = value;
}

fn mul(a: vec2f, b: vec2f) -> vec2f {
    return vec2f(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

fn conj(a: vec2f) -> vec2f {
    return vec2f(a.x, -a.y);
}

fn times_minus_i(a: vec2f) -> vec2f {
    return vec2f(a.y, -a.x);
}

#for dft in dfts
#set n = dft.size
fn dft{{ n }}(v: array<vec2f, {{ n }}>) -> array<vec2f, {{ n }}> {
    #if n == 2
    return array(v[0] + v[1], v[0] - v[1]);
    #elif dft.factor == n
    // An odd prime: outputs k and n - k share their products.
    #set half = range(1, n // 2 + 1)
    #for j in half
    let sum{{ j }} = v[{{ j }}] + v[{{ n - j }}];
    let turn{{ j }} = times_minus_i(v[{{ j }}] - v[{{ n - j }}]);
    #endfor
    #for k in half
    let even{{ k }} = v[0]{% for j in half %} + sum{{ j }} * {{ dft.cos[j * k % n] }}{% endfor %};
    let odd{{ k }} = {% for j in half %}{% if j > 1 %} + {% endif %}turn{{ j }} * {{ dft.sin[j * k % n] }}{% endfor %};
    #endfor
    return array(
        v[0]{% for j in half %} + sum{{ j }}{% endfor %},
        {% for k in half %}even{{ k }} + odd{{ k }}, {% endfor %}
        {% for k in half|reverse %}even{{ k }} - odd{{ k }}, {% endfor %}
    );
    #else
    #set a = dft.factor
    #set b = n // a
    #for j in range(b)
    let inner{{ j }} = dft{{ a }}(array({% for i in range(a) %}v[{{ i * b + j }}], {% endfor %}));
    #endfor
    #for k in range(a)
    let outer{{ k }} = dft{{ b }}(array(
        #for j in range(b)
        #if j * k == 0
        inner{{ j }}[{{ k }}],
        #elif 4 * j * k == n
        times_minus_i(inner{{ j }}[{{ k }}]),
        #else
        mul(inner{{ j }}[{{ k }}], vec2f({{ dft.cos[j * k] }}, {{ -dft.sin[j * k] }})),
        #endif
        #endfor
    ));
    #endfor
    return array({% for k in range(n) %}outer{{ k % a }}[{{ k // a }}], {% endfor %});
    #endif
}
#endfor

#for step in steps
#set digits = range(step.radix)
#set count = length // step.radix
fn step{{ loop.index0 }}(thread: u32) {
    let lane = thread % {{ lanes }};
    for (var i = {{ "thread / " ~ lanes if threads > lanes else "0u" }}; i < {{ count }}; i += pace()) {
        let offset = i % {{ step.stride }};
        let first = i / {{ step.stride }} * {{ step.stride * step.radix }} + offset;
        var v = array({% for j in digits %}load_{{ step.source }}(first + {{ j * step.stride }}, lane), {% endfor %});

        // Only powers of two come from the table; the other twiddles are their products.
        #set twiddled = range(1, step.radix if step.stride > 1 else 1)
        #for j in twiddled
        #set high = 8 if j >= 8 else 4 if j >= 4 else 2 if j >= 2 else 1
        #if j == high
        let w{{ j }} = roots(offset * {{ j * root_step * count // step.stride }});
        #else
        let w{{ j }} = mul(w{{ high }}, w{{ j - high }});
        #endif
        #endfor

        #if step.forward
        v = dft{{ step.radix }}(v);
        #for j in twiddled
        v[{{ j }}] = mul(v[{{ j }}], w{{ j }});
        #endfor
        #endif
        #if step.filters
        #for j in digits
        v[{{ j }}] = at_frequency({{ j * count }} + i, lane, v[{{ j }}]);
        #endfor
        #endif
        #if step.inverse
        // Swapping real and imaginary parts on both sides turns a DFT into its inverse.
        v = dft{{ step.radix }}(array({% for j in digits %}{{ "mul(v[" ~ j ~ "].yx, w" ~ j ~ ")" if j in twiddled else "v[" ~ j ~ "].yx" }}, {% endfor %}));
        #endif
        #for j in digits if step.destination
        store_{{ step.destination }}(first + {{ j * step.stride }}, lane, v[{{ j }}]{{ ".yx" if step.inverse else "" }});
        #endfor
    }
}
#endfor
