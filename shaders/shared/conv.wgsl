// What the convolution kernels share: where a tile lies, and how features come and go.
// Features are [image][quad][y][x], a quad being four channels. `point` is the fused pointwise
// work (bias, activation, skip) from ops/pointwise.rs, and stores the result.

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

fn dilation() -> u32 {
    return {{ "params.dilation" if dilated else "1u" }};
}

fn tile_of(group: vec3u) -> Tile {
    let top = group.y / dilation() * {{ tile_height }} * dilation() + group.y % dilation();
    return Tile(group.z, group.x % params.blocks, top, group.x / params.blocks * {{ tile_width }});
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

// One quad of the tile's input, zero outside the image. Above and left of it, the unsigned
// coordinates wrap round and fail the same test.
fn input_at(tile: Tile, quad: u32, row: u32, column: u32) -> Quad {
    let y = tile.top * {{ stride }} + (row - {{ padding }}) * dilation();
    let x = tile.left * {{ stride }} + column - {{ padding }} * dilation();
    let inside = y < params.in_height && x < params.in_width && quad < params.in_quads;
    let at = min(vec2u(y, x), vec2u(params.in_height, params.in_width) - 1);
    let q = min(quad, params.in_quads - 1);
    var value: Quad;
    #if sources|length == 2
    if q < params.first_quads {
        value = read_first(tile.image * params.first_quads + q, at.x, at.y);
    } else {
        value = read_second(tile.image * (params.in_quads - params.first_quads) + q - params.first_quads, at.x, at.y);
    }
    #else
    value = read_first(tile.image * params.in_quads + q, at.x, at.y);
    #endif
    return select(Quad(), value, inside);
}

// Hands over one quad of the tile's output.
fn emit(tile: Tile, quad: u32, row: u32, column: u32, value: vec4f) {
    let y = tile.top + row * dilation();
    let x = tile.left + column;
    let q = tile.block * {{ block_quads }} + quad;
    if y < params.out_height && x < params.out_width && q < params.out_quads {
        #if transposed
        // Computed as a 1x1 convolution with four quads, a 2x2 block, for each quad of output.
        point(tile.image, q / 4, 2 * y + q % 4 / 2, 2 * x + q % 2, value);
        #else
        point(tile.image, q, y, x, value);
        #endif
    }
}
