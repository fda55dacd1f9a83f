// What the kernels for the gradient of a layer's weights share. The output's pixels are cut into
// cells of `rows` by `columns`, and a run of cells is a piece.
// `partials` is [piece][output channel][input quad][tap].

#include "shared/features"

struct Unit {
    out_block: u32,
    in_block: u32,
    piece: u32,
}

fn unit_of(index: u32) -> Unit {
    let rest = index / params.out_blocks;
    return Unit(index % params.out_blocks, rest % params.in_blocks, rest / params.in_blocks);
}

// Where the `index`th cell starts along an axis, if its pixels are `gap` apart.
fn cell_start(index: u32, len: u32, gap: u32) -> u32 {
    return index / gap * len * gap + index % gap;
}

fn gradient_at(image: u32, quad: u32, y: u32, x: u32) -> Quad {
    let size = vec3u(params.out_quads, params.out_height, params.out_width);
    let at = min(vec3u(quad, y, x), size - 1);
    let value = gradient(((image * size.x + at.x) * size.y + at.y) * size.z + at.z);
    return select(Quad(0), value, all(at == vec3u(quad, y, x)));
}

fn store(piece: u32, output: u32, in_quad: u32, tap: u32, sum: vec4f) {
    set_partials(((piece * 4 * params.out_quads + output) * params.in_quads + in_quad) * {{ size * size }} + tap, sum);
}
