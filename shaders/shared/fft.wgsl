// A mixed-radix FFT of `lanes` interleaved lines, in place in workgroup memory. The forward
// transform decimates in frequency and the inverse in time, so the frequencies stay in
// digit-reversed order and nothing is ever sorted. gpu/ops/fft/line.rs plans the turns.
// Unless the kernel `is_fixed`, they are uniforms, and one pipeline serves every length.

var<workgroup> sh_values: array<vec2f, {{ shared_len }}>;

fn line_length() -> u32 {
    return {{ length if is_fixed else "params.length" }};
}

fn lane_count() -> u32 {
    return {{ lanes if is_fixed else "params.lanes" if is_across else 1 }};
}

// A literal zero lets a CPU's compiler see that all its lanes read the same twiddles.
fn first_butterfly(thread: u32) -> u32 {
    return {{ "0" if is_fixed and threads == lanes else "thread / lane_count()" }};
}

// The threads that share a line. If a CPU's compiler knew, it would unroll their loops for seconds.
fn pace() -> u32 {
    return {{ threads // lanes if is_fixed and not cpu else "params.pace" }};
}

// Scrambling the low bits keeps power-of-two strides off a single memory bank.
fn slot(position: u32, lane: u32) -> u32 {
    let i = position * lane_count() + lane;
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

// A fixed kernel has a copy for each turn, so that every driver folds the arguments into it.
#set each = turns|map(attribute="radix") if is_fixed else radices
#for radix in each
#if radix
#set digits = range(radix)
fn butterflies{{ loop.index0 }}(thread: u32, stride: u32, is_inverse: bool) {
    let lane = thread & (lane_count() - 1);
    let count = line_length() / {{ radix }};
    let is_outermost = stride == count;
    let root_step = {{ root_step }} * count / stride;
    for (var i = first_butterfly(thread); i < count; i += pace()) {
        let group = i / stride;
        let offset = i - group * stride;
        let first = group * stride * {{ radix }} + offset;
        var v: array<vec2f, {{ radix }}>;
        #if is_across and is_fixed and forward
        if is_outermost && !is_inverse {
            v = array({% for j in digits %}load_lines(first + {{ j }} * stride, lane), {% endfor %});
        } else
        #endif
        {
            v = array({% for j in digits %}load_shared(first + {{ j }} * stride, lane), {% endfor %});
        }

        // Only powers of two come from the table; the other twiddles are their products.
        #for j in digits[1:]
        #set high = 8 if j >= 8 else 4 if j >= 4 else 2 if j >= 2 else 1
        #if j == high
        let w{{ j }} = roots({{ j }} * offset * root_step);
        #else
        let w{{ j }} = mul(w{{ high }}, w{{ j - high }});
        #endif
        #endfor

        // Swapping real and imaginary parts on both sides turns a DFT into its inverse.
        if is_inverse {
            v = array({% for j in digits %}v[{{ j }}].yx, {% endfor %});
        }
        if is_inverse && stride > 1 {
            v = array(v[0], {% for j in digits[1:] %}mul(v[{{ j }}], w{{ j }}), {% endfor %});
        }
        v = dft{{ radix }}(v);
        if is_inverse {
            v = array({% for j in digits %}v[{{ j }}].yx, {% endfor %});
        } else if stride > 1 {
            v = array(v[0], {% for j in digits[1:] %}mul(v[{{ j }}], w{{ j }}), {% endfor %});
        }

        #if is_across and is_fixed and inverse
        if is_outermost && is_inverse {
            {% for j in digits %}store_lines(first + {{ j }} * stride, lane, v[{{ j }}]); {% endfor %}
        } else
        #endif
        {
            {% for j in digits %}store_shared(first + {{ j }} * stride, lane, v[{{ j }}]); {% endfor %}
        }
    }
}
#endif
#endfor

// The steps of one direction, the kernel's own `middle`, and the steps of the other.
fn take_turns(thread: u32, has_line: bool) {
    #if is_fixed
    #for turn in turns
    if has_line {
        #if turn.radix
        butterflies{{ loop.index0 }}(thread, {{ turn.stride }}, {{ "true" if turn.is_inverse else "false" }});
        #else
        middle(thread);
        #endif
    }
    workgroupBarrier();
    #endfor
    #else
    var turns = array({% for slot in range(slots) %}params.turn{{ slot }}, {% endfor %});
    for (var index = 0u; index < params.turns; index++) {
        let turn = turns[index];
        if has_line {
            switch turn & 255 {
                #for radix in radices
                case {{ radix }}: { butterflies{{ loop.index0 }}(thread, turn >> 16, (turn & 256) != 0); }
                #endfor
                default: { middle(thread); }
            }
        }
        workgroupBarrier();
    }
    #endif
}
