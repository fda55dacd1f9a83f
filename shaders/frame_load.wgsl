// Copies a rectangle of the host's frame into a plan's input, and notes which pixels were seen.
// The rectangle wraps round the frame's edges.

#include "shared/frame"

@group(0) @binding(2) var<storage, read_write> samples: array<f32>;
@group(0) @binding(3) var<storage, read_write> seen: array<f32>;

@compute @workgroup_size(16, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= part.size) {
        return;
    }
    let pixel = pixel_at((part.corner + id.xy) % part.frame);
    let index = part.first + id.y * part.pitch + id.x;
    let colour = select(vec3f(), scene_of(pixel), is_seen(pixel));
    #for c in range(channels)
    samples[{{ channels }} * index + {{ c }}] = colour[{{ c }}];
    #endfor
    seen[index] = f32(is_seen(pixel));
}
