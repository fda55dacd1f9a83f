// Copies a rectangle of the host's frame into a plan's input, with NaN for what is transparent.
// The rectangle wraps round the frame's edges.

#include "shared/frame"

// WGSL has no way to write NaN as a float.
@group(0) @binding(2) var<storage, read_write> sample_bits: array<u32>;

const NAN_BITS = 0x7fc00000u;

@compute @workgroup_size(16, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= part.size) {
        return;
    }
    let pixel = pixel_at((part.corner + id.xy) % part.frame);
    let index = part.first + id.y * part.pitch + id.x;
    let bits = select(vec3u(NAN_BITS), bitcast<vec3u>(scene_of(pixel)), is_data(pixel));
    #for c in range(channels)
    sample_bits[{{ channels }} * index + {{ c }}] = bits[{{ c }}];
    #endfor
}
