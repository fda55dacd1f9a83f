// The gradient of the input of a filter of the barrier network: each pixel collects from the
// outputs that read it. `taps` is [channel][size][size].

@compute @workgroup_size(16, 4)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= params.width || id.y >= params.height {
        return;
    }
    let outputs = vec2u(params.width, params.height) / {{ stride }};
    let last = (id.xy + 2) / {{ stride }};
    let phase = (id.xy + 2) % {{ stride }};
    var sum = 0.0;
    for (var i = 0u; i < {{ (size // stride) ** 2 }}; i++) {
        let back = vec2u(i % {{ size // stride }}, i / {{ size // stride }});
        let at = last - back;
        if all(at < outputs) {
            let tap = phase + back * {{ stride }};
            let weight = taps((id.z % params.channels * {{ size }} + tap.y) * {{ size }} + tap.x);
            sum += weight * gradient((id.z / params.channels * outputs.y + at.y) * outputs.x + at.x);
        }
    }
    set_result((id.z * params.height + id.y) * params.width + id.x, sum);
}
