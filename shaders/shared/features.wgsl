// Reading a layer's input. Features are [image][quad][y][x], a quad being four channels.

fn dilation() -> u32 {
    return {{ "params.dilation" if dilated else "1u" }};
}

#for source in sources
fn read_{{ source }}(plane: u32, y: u32, x: u32) -> Quad {
    #if pooled
    let i = (plane * params.source_height + 2 * y) * params.source_width + 2 * x;
    let below = i + params.source_width;
    return ({{ source }}(i) + {{ source }}(i + 1)) * 0.25 + ({{ source }}(below) + {{ source }}(below + 1)) * 0.25;
    #else
    return {{ source }}((plane * params.source_height + y) * params.source_width + x);
    #endif
}
#endfor

// One quad of the input, zero outside the image. Above and left of it, the unsigned coordinates
// wrap round and fail the same test.
fn source_at(image: u32, quad: u32, y: u32, x: u32) -> Quad {
    // `&&` would be branches, and some dozens of those exhaust SwiftShader's compiler.
    let inside = all(vec3u(quad, y, x) < vec3u(params.in_quads, params.in_height, params.in_width));
    let at = min(vec2u(y, x), vec2u(params.in_height, params.in_width) - 1);
    let q = min(quad, params.in_quads - 1);
    var value: Quad;
    #if sources|length == 2
    if q < params.first_quads {
        value = read_first(image * params.first_quads + q, at.x, at.y);
    } else {
        value = read_second(image * (params.in_quads - params.first_quads) + q - params.first_quads, at.x, at.y);
    }
    #else
    value = read_first(image * params.in_quads + q, at.x, at.y);
    #endif
    return select(Quad(0), value, inside);
}
