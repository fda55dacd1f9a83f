// The first half of iRestNet's barrier network. A 5x5 convolution followed by 4x4 mean pooling is
// one 8x8 convolution of stride 4, whose `taps` are [channel][8][8]. Then softplus.

alias Value = f32;
#include "shared/math"

@compute @workgroup_size(16, 4)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let size = vec2u(params.width, params.height) / 4;
    if any(id.xy >= size) {
        return;
    }
    var sum = bias(0);
    for (var line = 0u; line < 24; line++) {
        let y = 4 * id.y + line % 8 - 2;
        if y < params.height {
            // The width is a multiple of four, so the eight pixels are four aligned pairs.
            let first = ((id.z * 3 + line / 8) * params.height + y) * 2 * size.x + 2 * id.x;
            sum += dot(taps(4 * line + 1), image(first)) + dot(taps(4 * line + 2), image(first + 1));
            if id.x > 0 {
                sum += dot(taps(4 * line), image(first - 1));
            }
            if id.x + 1 < size.x {
                sum += dot(taps(4 * line + 3), image(first + 2));
            }
        }
    }
    set_pooled((id.z * size.y + id.y) * size.x + id.x, softplus(sum));
}
