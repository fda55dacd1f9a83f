// Arranges weights that are being trained as a convolution kernel reads them; see gpu/ops/filters.rs.

fn placed(place: u32) -> f32 {
    let index = order(place);
    let padding = index == 0xffffffff;
    return select(weights(select(index, 0, padding)), 0, padding);
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x < params.quads {
        set_packed(id.x, vec4f(placed(4 * id.x), placed(4 * id.x + 1), placed(4 * id.x + 2), placed(4 * id.x + 3)));
    }
}
