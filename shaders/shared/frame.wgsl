// Reading the host's frame: a texture, or a buffer of floats with each pixel's channels together.

// Mirrors `Part` in pipeline/frames/transfer.rs.
struct Part {
    frame: vec2u,
    corner: vec2u,
    size: vec2u,
    // Where the corner lies in the plan's array, and that array's width, in pixels.
    first: u32,
    pitch: u32,
}

@group(0) @binding(0) var<uniform> part: Part;
@group(0) @binding(1) var{{ " source: texture_2d<f32>" if samples else "<storage, read> source: array<f32>" }};

fn pixel_at(at: vec2u) -> vec4f {
    #if samples
    let pixel = textureLoad(source, at, 0);
    #else
    let first = {{ channels }} * (at.y * part.frame.x + at.x);
    let pixel = vec4f(vec3f({% for c in range(channels) %}source[first + {{ c }}], {% endfor %}), 1);
    #endif
    #if decodes
    // Reading has undone sRGB's curve, but it is the stored values that are restored.
    let v = pixel.rgb;
    return vec4f(select(1.055 * pow(max(v, vec3f(1e-9)), vec3f(1 / 2.4)) - 0.055, 12.92 * v, v <= vec3f(0.0031308)), pixel.a);
    #else
    return pixel;
    #endif
}

fn is_data(pixel: vec4f) -> vec3<bool> {
    let exponents = (bitcast<vec3u>(pixel.rgb) >> vec3u(23)) & vec3u(255);
    return (exponents < vec3u(255)){{ "" if alpha == "Ignored" else " & vec3(pixel.a >= 0.5 / 255)" }};
}

fn scene_of(pixel: vec4f) -> vec3f {
    return pixel.rgb{{ " / max(pixel.a, 1e-6)" if alpha == "Premultiplied" else "" }};
}
