// The second half of iRestNet's barrier network: a 5x5 convolution, adaptive mean pooling to
// 16x16 cells and softplus. A workgroup stores one cell's term of the final linear layer.

alias Value = f32;
#include "shared/math"
#include "shared/sum"

var<workgroup> sh_values: array<vec2f, {{ threads }}>;

@compute @workgroup_size({{ threads }})
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    // As in PyTorch, cells round outwards and may overlap.
    let size = vec2u(params.width, params.height);
    let start = group.xy * size / 16;
    let extent = ((group.xy + 1) * size + 15) / 16 - start;
    let area = extent.x * extent.y;

    var sum = 0.0;
    for (var i = thread; i < area; i += {{ threads }}) {
        let corner = start + vec2u(i % extent.x, i / extent.x) - 2;
        #for tap in range(25)
        {
            let at = corner + vec2u({{ tap % 5 }}, {{ tap // 5 }});
            let inside = min(at, size - 1);
            let value = pooled((group.z * size.y + inside.y) * size.x + inside.x);
            sum += select(0, taps({{ tap }}) * value, all(at == inside));
        }
        #endfor
    }
    let mean = workgroup_sum(sum, thread) / f32(area) + bias(0);
    if thread == 0 {
        let cell = group.y * 16 + group.x;
        set_terms(group.z * 256 + cell, linear(cell) * softplus(mean));
    }
}
