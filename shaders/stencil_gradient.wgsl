// The gradient of the taps of a filter of the barrier network, for each image by itself. A
// workgroup sums for one tap of one channel.

#include "shared/sum"

var<workgroup> sh_values: array<vec2f, {{ threads }}>;

@compute @workgroup_size({{ threads }})
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let size = vec2u(params.width, params.height);
    let outputs = size / {{ stride }};
    let plane = group.z * params.channels + group.y;
    let tap = vec2u(group.x % {{ size }}, group.x / {{ size }});
    var sum = 0.0;
    for (var y = thread / 8; y < outputs.y; y += {{ threads // 8 }}) {
        for (var x = thread % 8; x < outputs.x; x += 8) {
            let at = vec2u(x, y) * {{ stride }} + tap - 2;
            if all(at < size) {
                sum += gradient((group.z * outputs.y + y) * outputs.x + x) * image((plane * size.y + at.y) * size.x + at.x);
            }
        }
    }
    let total = workgroup_sum(sum, thread);
    if thread == 0 {
        set_result(plane * {{ size * size }} + group.x, total);
    }
}
