// Adds up each plane's partial sums, where there are too many for every reader to do it.

#include "shared/sum"

var<workgroup> sh_values: array<vec2f, {{ threads }}>;

@compute @workgroup_size({{ threads }})
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    var sum = 0.0;
    for (var i = thread; i < params.count; i += {{ threads }}) {
        sum += partials(group.x * params.count + i);
    }
    let total = workgroup_sum(sum, thread);
    if thread == 0 {
        set_totals(group.x, total);
    }
}
