// Adds up the pieces of a layer's gradient, and puts the sums in the weights' order. The pieces are
// laid out as shared/filter_gradient.wgsl says. One thread would wait too long for so many loads in
// a row, so `shares` threads divide them, in a fixed order.

#set shares = threads // lanes

var<workgroup> sh_sums: array<vec4f, {{ threads }}>;

@compute @workgroup_size({{ threads }})
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let place = group.x * {{ lanes }} + thread % {{ lanes }};
    var sum = vec4f();
    for (var piece = thread / {{ lanes }}; piece < params.pieces; piece += {{ shares }}) {
        sum += partials(piece * params.piece_len + min(place, params.piece_len - 1));
    }
    sh_sums[thread] = sum;
    workgroupBarrier();

    let tap = place % params.taps;
    let first_input = place / params.taps % params.in_quads * 4;
    let output = place / params.taps / params.in_quads;
    if thread >= {{ lanes }} || output >= params.outputs {
        return;
    }
    for (var share = 1u; share < {{ shares }}; share++) {
        sum += sh_sums[share * {{ lanes }} + thread];
    }
    #for k in range(4)
    if first_input + {{ k }} < params.inputs {
        set_totals((output * params.inputs + first_input + {{ k }}) * params.taps + tap, sum[{{ k }}]);
    }
    #endfor
}
