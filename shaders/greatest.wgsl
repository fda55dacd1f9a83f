// The greatest value of a small plane: one workgroup for each.

var<workgroup> sh_values: array<f32, {{ threads }}>;

@compute @workgroup_size({{ threads }})
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    var most = values(group.x * params.len);
    for (var i = thread; i < params.len; i += {{ threads }}) {
        most = max(most, values(group.x * params.len + i));
    }
    sh_values[thread] = most;
    workgroupBarrier();
    if thread == 0 {
        for (var i = 1u; i < {{ threads }}; i++) {
            most = max(most, sh_values[i]);
        }
        set_greatest(group.x, most);
    }
}
