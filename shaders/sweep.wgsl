// Fused pointwise work with no FFT or convolution to ride in. A workgroup covers one tile of one
// plane; `begin`, `point` and `finish` come from gpu/ops/pointwise.rs.

#include "shared/math"
#include "shared/sum"

var<workgroup> sh_values: array<vec2f, {{ threads }}>;

@compute @workgroup_size({{ threads }})
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    begin(group.z, group.y, group.x, thread);
    let top = group.x / params.tiles_across * params.tile_height;
    let left = group.x % params.tiles_across * params.tile_width;
    let bottom = min(top + params.tile_height, params.height);
    let right = min(left + params.tile_width, params.width);
    for (var y = top + thread / {{ lanes }}; y < bottom; y += {{ threads // lanes }}) {
        for (var x = left + thread % {{ lanes }}; x < right; x += {{ lanes }}) {
            point(group.z, group.y, y, x, Value(0));
        }
    }
    finish(group.z, group.y, group.x, thread);
}
