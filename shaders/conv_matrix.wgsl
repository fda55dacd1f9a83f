// A convolution layer on cooperative matrices, `side` by `side`. Each of eight subgroups takes
// one row of the tile: A is pixels by input channels, B is input by output channels. The input
// arrives `side` channels at a time, staged in workgroup memory with its weights.
// Weights are [block][input channel / side][ky][kx][input channel % side][output quad].

#include "shared/conv"

#set side_quads = side // 4
#set across = range(tile_width // side)
#set deep = range(block_quads // side_quads)

alias Pixels = coop_mat{{ side }}x{{ side }}<f16, A>;
alias Filters = coop_mat{{ side }}x{{ side }}<f16, B>;
alias Sums = coop_mat{{ side }}x{{ side }}<f32, C>;

// Strides in quads. Their padding spreads a matrix's rows over the memory banks.
const PIXEL_STRIDE = {{ pixel_stride }}u;
const WEIGHT_STRIDE = {{ weight_stride }}u;
const WEIGHT_ROWS = {{ size * size * side }}u;

var<workgroup> sh_input: array<Quad, IN_WIDTH * IN_HEIGHT * PIXEL_STRIDE>;
var<workgroup> sh_weights: array<Quad, WEIGHT_ROWS * WEIGHT_STRIDE>;
var<workgroup> sh_sums: array<vec4f, {{ 8 * side * side_quads }}>;

// A matrix's elements are out of a thread's reach until they have been stored.
fn emit_stored(tile: Tile, first_quad: u32, first_column: u32, thread: u32) {
    workgroupBarrier();
    for (var i = thread; i < {{ 8 * side * side_quads }}; i += {{ threads }}) {
        let pixel = i % {{ side }};
        let quad = i / {{ side }} % {{ side_quads }};
        let row = i / {{ side * side_quads }};
        emit(tile, first_quad + quad, row, first_column + pixel, sh_sums[(row * {{ side }} + pixel) * {{ side_quads }} + quad]);
    }
    workgroupBarrier();
}

@compute @workgroup_size({{ threads }})
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_index) thread: u32,
    @builtin(subgroup_id) row: u32,
) {
    let tile = tile_of(group);
    #for m in across
    {% for n in deep %}var sum{{ m }}_{{ n }} = Sums(); {% endfor %}
    #endfor

    for (var chunk = 0u; chunk < params.chunks; chunk++) {
        for (var i = thread; i < IN_WIDTH * IN_HEIGHT; i += {{ threads }}) {
            #for q in range(side_quads)
            sh_input[i * PIXEL_STRIDE + {{ q }}] = input_at(tile, chunk * {{ side_quads }} + {{ q }}, i / IN_WIDTH, i % IN_WIDTH);
            #endfor
        }
        let first_weight = (tile.block * params.chunks + chunk) * WEIGHT_ROWS * {{ block_quads }};
        for (var i = thread; i < WEIGHT_ROWS * {{ block_quads }}; i += {{ threads }}) {
            sh_weights[i / {{ block_quads }} * WEIGHT_STRIDE + i % {{ block_quads }}] = weights(first_weight + i);
        }
        workgroupBarrier();

        for (var ky = 0u; ky < {{ size }}; ky++) {
            #for kx in range(size)
            {
                let pixel = (row * {{ stride }} + ky) * IN_WIDTH + {{ kx }} * dilation();
                #for m in across
                let a{{ m }} = coopLoadT<Pixels>(&sh_input[(pixel + {{ m * side * stride }}) * PIXEL_STRIDE], {{ stride }} * PIXEL_STRIDE);
                #endfor
                #for n in deep
                let b{{ n }} = coopLoadT<Filters>(&sh_weights[(ky * {{ size }} + {{ kx }}) * {{ side }} * WEIGHT_STRIDE + {{ n * side_quads }}], WEIGHT_STRIDE);
                #for m in across
                sum{{ m }}_{{ n }} = coopMultiplyAdd(a{{ m }}, b{{ n }}, sum{{ m }}_{{ n }});
                #endfor
                #endfor
            }
            #endfor
        }
        workgroupBarrier();
    }

    #for m in across
    #for n in deep
    coopStoreT(sum{{ m }}_{{ n }}, &sh_sums[row * {{ side * side_quads }}], {{ side_quads }}u);
    emit_stored(tile, {{ n * side_quads }}, {{ m * side }}, thread);
    #endfor
    #endfor
    finish(tile.image, 0, group.y * params.groups_across + group.x, thread);
}
