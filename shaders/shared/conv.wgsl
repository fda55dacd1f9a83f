// What the convolution kernels share: where a tile lies, and how features come and go. `point` is
// the fused pointwise work (bias, activation, skip) from gpu/ops/pointwise.rs, and stores the result.

#include "shared/features"
#include "shared/math"
#if sums
#include "shared/sum"

var<workgroup> sh_values: array<vec2f, {{ threads }}>;
#endif

// The input that a tile reads. A dilated tile takes every `dilation`th row, so that its halo
// grows only sideways.
const IN_WIDTH = {{ in_width }}u;
const IN_HEIGHT = {{ in_height }}u;

struct Tile {
    image: u32,
    // Which block of output channels.
    block: u32,
    top: u32,
    left: u32,
}

fn tile_of(group: vec3u) -> Tile {
    let top = group.y / dilation() * {{ tile_height }} * dilation() + group.y % dilation();
    return Tile(group.z, group.x % params.blocks, top, group.x / params.blocks * {{ tile_width }});
}

fn input_at(tile: Tile, quad: u32, row: u32, column: u32) -> Quad {
    let y = tile.top * {{ stride }} + (row - {{ padding }}) * dilation();
    let x = tile.left * {{ stride }} + column - {{ padding }} * dilation();
    return source_at(tile.image, quad, y, x);
}

// Hands over one quad of the tile's output.
fn emit(tile: Tile, quad: u32, row: u32, column: u32, value: vec4f) {
    let q = tile.block * {{ block_quads }} + quad;
    var at = vec3u(q, tile.top + row * dilation(), tile.left + column);
    #if spreads
    // Four quads here are a 2x2 block of one quad of the output.
    at = vec3u(q / 4, 2 * at.y + q % 4 / 2, 2 * at.z + q % 2);
    #endif
    if at.y < params.out_height && at.z < params.out_width && q < params.out_quads {
        point(tile.image, at.x, at.y, at.z, value);
    }
}
