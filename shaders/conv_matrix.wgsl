// A convolution layer on cooperative matrices, `side` by `side`: A is pixels by input channels, and
// B is input by output channels. Each subgroup takes `rows` rows of the tile, which share the
// matrices that it loads. The input arrives `chunk` channels at a time, staged with its weights.
// Weights are [block][input channel / chunk][ky][kx][input channel % chunk][output channel].

#include "shared/conv"

#set side_quads = side // 4
#set across = range(tile_width // side)
#set deep = range(block_quads // side_quads)
#set pixels = in_width * in_height
#set weight_rows = size * size * chunk
#set weight_pairs = weight_rows * block_quads // 2

alias Pixels = coop_mat{{ side }}x{{ side }}<f16, A>;
alias Filters = coop_mat{{ side }}x{{ side }}<f16, B>;
alias Sums = coop_mat{{ side }}x{{ side }}<f32, C>;

// Strides in quads. Their padding spreads a matrix's rows over the memory banks.
const PIXEL_STRIDE = {{ pixel_stride }}u;
const WEIGHT_STRIDE = {{ weight_stride }}u;
const SUM_STRIDE = {{ side_quads + 1 }}u;

var<workgroup> sh_sums: array<vec4f, {{ subgroups * side }} * SUM_STRIDE>;
var<workgroup> sh_input: array<Quad, {{ pixels }} * PIXEL_STRIDE>;
var<workgroup> sh_weights: array<Quad, {{ weight_rows }} * WEIGHT_STRIDE>;

// What one thread brings of a chunk. Weights come in pairs of quads, which is one wide load.
#set pixel_turns = range(0, pixels, threads)
#set weight_turns = range(0, weight_pairs, threads)
#for first in pixel_turns
{% for quad in range(chunk // 4) %}var<private> input{{ first }}_{{ quad }}: Quad; {% endfor %}
#endfor
{% for first in weight_turns %}var<private> even{{ first }}: Quad; var<private> odd{{ first }}: Quad; {% endfor %}

fn fetch(tile: Tile, chunk: u32, thread: u32) {
    #for first in pixel_turns
    if thread + {{ first }} < {{ pixels }} {
        let i = thread + {{ first }};
        #for quad in range(chunk // 4)
        input{{ first }}_{{ quad }} = input_at(tile, chunk * {{ chunk // 4 }} + {{ quad }}, i / IN_WIDTH, i % IN_WIDTH);
        #endfor
    }
    #endfor
    #for first in weight_turns
    if thread + {{ first }} < {{ weight_pairs }} {
        let i = (tile.block * params.chunks + chunk) * {{ weight_pairs }} + thread + {{ first }};
        even{{ first }} = weights(2 * i);
        odd{{ first }} = weights(2 * i + 1);
    }
    #endfor
}

fn stage(thread: u32) {
    #for first in pixel_turns
    if thread + {{ first }} < {{ pixels }} {
        #for quad in range(chunk // 4)
        sh_input[(thread + {{ first }}) * PIXEL_STRIDE + {{ quad }}] = input{{ first }}_{{ quad }};
        #endfor
    }
    #endfor
    #for first in weight_turns
    if thread + {{ first }} < {{ weight_pairs }} {
        let i = thread + {{ first }};
        let place = i / {{ block_quads // 2 }} * WEIGHT_STRIDE + 2 * (i % {{ block_quads // 2 }});
        sh_weights[place] = even{{ first }};
        sh_weights[place + 1] = odd{{ first }};
    }
    #endfor
}

// A matrix's elements are out of a thread's reach until they have been stored.
fn emit_stored(tile: Tile, first_quad: u32, row: u32, first_column: u32, thread: u32) {
    workgroupBarrier();
    for (var i = thread; i < {{ subgroups * side * side_quads }}; i += {{ threads }}) {
        // Neighbouring threads write neighbouring pixels, which take turns between two quads if they spread.
        #set pair = 2 if spreads else 1
        let pixel = i / {{ pair }} % {{ side }};
        let subgroup = i / {{ pair * side }} % {{ subgroups }};
        let quad = i / {{ pair * side * subgroups }} * {{ pair }} + i % {{ pair }};
        let sum = sh_sums[(subgroup * {{ side }} + pixel) * SUM_STRIDE + quad];
        emit(tile, first_quad + quad, subgroup * {{ rows }} + row, first_column + pixel, sum);
    }
    workgroupBarrier();
}

@compute @workgroup_size({{ threads }})
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_index) thread: u32,
    @builtin(subgroup_id) subgroup: u32,
) {
    let tile = tile_of(group);
    #for r in range(rows)
    #for m in across
    {% for n in deep %}var sum{{ r }}_{{ m }}_{{ n }} = Sums(); {% endfor %}
    #endfor
    #endfor

    for (var chunk = 0u; chunk < params.chunks; chunk++) {
        fetch(tile, chunk, thread);
        stage(thread);
        workgroupBarrier();

        for (var turn = 0u; turn < {{ size * chunk // side }}; turn++) {
            let kx = turn % {{ size }};
            let channel = turn / {{ size }} * {{ side }};
            let corner = subgroup * {{ rows * stride }} * IN_WIDTH + kx * dilation();
            #for y in range((rows - 1) * stride + size)
            #for m in across
            let a{{ y }}_{{ m }} = coopLoadT<Pixels>(&sh_input[(corner + {{ y * in_width + m * side * stride }}) * PIXEL_STRIDE + channel / 4], {{ stride }} * PIXEL_STRIDE);
            #endfor
            #endfor
            #for ky in range(size)
            #for n in deep
            let b{{ ky }}_{{ n }} = coopLoadT<Filters>(&sh_weights[(({{ ky * size }} + kx) * {{ chunk }} + channel) * WEIGHT_STRIDE + {{ n * side_quads }}], WEIGHT_STRIDE);
            #for r in range(rows)
            #for m in across
            sum{{ r }}_{{ m }}_{{ n }} = coopMultiplyAdd(a{{ r * stride + ky }}_{{ m }}, b{{ ky }}_{{ n }}, sum{{ r }}_{{ m }}_{{ n }});
            #endfor
            #endfor
            #endfor
            #endfor
        }
        workgroupBarrier();
    }

    #for r in range(rows)
    #for m in across
    #for n in deep
    coopStoreT(sum{{ r }}_{{ m }}_{{ n }}, &sh_sums[subgroup * {{ side }} * SUM_STRIDE], SUM_STRIDE);
    emit_stored(tile, {{ n * side_quads }}, {{ r }}, {{ m * side }}, thread);
    #endfor
    #endfor
    #endfor
    finish(tile.image, 0, group.y * params.groups_across + group.x, thread);
}
