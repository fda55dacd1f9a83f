// A small fully connected layer: one invocation per output. `weight` is [output][input].

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= params.outputs {
        return;
    }
    var sum = bias(id.x);
    for (var i = 0u; i < params.inputs; i++) {
        sum += weight(id.x * params.inputs + i) * source(id.y * params.inputs + i);
    }
    set_result(id.y * params.outputs + id.x, sum);
}
