// Writes a rectangle of a plan's result into the host's frame, under the source's alpha. Few
// formats can be written from a compute shader, so a texture is drawn to.

#include "shared/frame"

@group(0) @binding(2) var<storage, read> result: array<f32>;
#if masks
@group(0) @binding(3) var mask: texture_2d<f32>;
#endif

fn restored(at: vec2u) -> vec4f {
    let pixel = pixel_at(at);
    let inside = at - part.corner;
    let first = {{ channels }} * (part.first + inside.y * part.pitch + inside.x);
    let colour = vec3f({% for c in range(channels) %}result[first + {{ c }}], {% endfor %}){{ " * pixel.a" if alpha == "Premultiplied" else "" }};
    let share = {{ "saturate(textureLoad(mask, at, 0).r)" if masks else "1.0" }};
    return vec4f(select(pixel.rgb, share * colour + (1 - share) * pixel.rgb, is_data(pixel)), pixel.a);
}

#if draws
@vertex
fn cover(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f {
    return vec4f(4 * f32(index % 2) - 1, 4 * f32(index / 2) - 1, 0, 1);
}

@fragment
fn main(@builtin(position) position: vec4f) -> @location(0) vec4f {
    let pixel = restored(vec2u(position.xy));
    #if encodes
    let v = pixel.rgb;
    return vec4f(select(pow((max(v, vec3f()) + 0.055) / 1.055, vec3f(2.4)), v / 12.92, v <= vec3f(0.04045)), pixel.a);
    #else
    return pixel;
    #endif
}
#else
@group(0) @binding({{ 4 if masks else 3 }}) var<storage, read_write> destination: array<f32>;

@compute @workgroup_size(16, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if all(id.xy < part.size) {
        let at = part.corner + id.xy;
        let pixel = restored(at);
        #for c in range(channels)
        destination[{{ channels }} * (at.y * part.frame.x + at.x) + {{ c }}] = pixel[{{ c }}];
        #endfor
    }
}
#endif
