// A convolution layer in the f32 and f16 tiers. A thread holds the sums of `rows` pixels, one
// above another, by `quads` quads of channels. The input arrives a quad at a time: on a GPU it is
// staged in workgroup memory with its weights; a CPU reads both through its caches. Its loads are
// dear, so there each of a subgroup's `lanes` fetches other weights, and they swap them.
// Weights are [block][input channel / 4][ky][kx][input channel % 4][output quad].

#include "shared/conv"

const CHUNK_WEIGHTS = {{ size * size * 4 * block_quads }}u;

#if staged
var<workgroup> sh_input: array<Quad, IN_WIDTH * IN_HEIGHT>;
var<workgroup> sh_weights: array<Quad, CHUNK_WEIGHTS>;
#endif

#set strips = tile_height // rows

@compute @workgroup_size({{ threads }})
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_index) thread: u32,
    #if lanes
    @builtin(subgroup_invocation_id) lane: u32,
    #endif
) {
    let tile = tile_of(group);
    let column = thread % {{ tile_width }};
    // Literal zeros let a CPU's compiler see that all its lanes read the same weights.
    let first_row = {{ "thread / " ~ tile_width ~ " % " ~ strips ~ " * " ~ rows if strips > 1 else "0u" }};
    let first_quad = {{ "thread / " ~ tile_width * strips ~ " * " ~ quads if block_quads > quads else "0u" }};
    #for r in range(rows)
    {% for q in range(quads) %}var sum{{ r }}_{{ q }} = vec4f(); {% endfor %}
    #endfor

    for (var chunk = 0u; chunk < params.chunks; chunk++) {
        let first_weight = (tile.block * params.chunks + chunk) * CHUNK_WEIGHTS;
        #if staged
        workgroupBarrier();
        for (var i = thread; i < IN_WIDTH * IN_HEIGHT; i += {{ threads }}) {
            sh_input[i] = input_at(tile, chunk, i / IN_WIDTH, i % IN_WIDTH);
        }
        for (var i = thread; i < CHUNK_WEIGHTS; i += {{ threads }}) {
            sh_weights[i] = weights(first_weight + i);
        }
        workgroupBarrier();
        #endif

        #set sum = "part" if half else "sum"
        #for r in range(rows) if half
        // f16 sums drift, so each chunk's goes into an f32 total.
        {% for q in range(quads) %}var part{{ r }}_{{ q }} = Quad(0); {% endfor %}
        #endfor
        for (var kx = 0u; kx < {{ size }}; kx++) {
            let x = column * {{ stride }} + kx * dilation();
            #for r in range((rows - 1) * stride + size)
            #if staged
            let in{{ r }} = sh_input[(first_row * {{ stride }} + {{ r }}) * IN_WIDTH + x];
            #else
            let in{{ r }} = input_at(tile, chunk, first_row * {{ stride }} + {{ r }}, x);
            #endif
            #endfor
            let tap = kx * {{ 4 * block_quads }} + first_quad;
            #set row_weights = size * 4 * block_quads
            #for ky in range(size) if lanes
            #for first in range(0, 4 * quads, lanes)
            let held{{ ky }}_{{ first }} = weights(first_weight + tap + {{ ky * row_weights }} + min({{ first }} + lane, {{ 4 * quads - 1 }}));
            #endfor
            #endfor
            // A CPU has few registers, so it finishes one pixel's products before the next's.
            #for q in range(quads)
            #for terms in range(4 * size)|batch(1 if staged else 4 * size)
            {
                #for term in terms
                #set ky = term // 4
                #set offset = term % 4 * block_quads + q
                #if staged
                let w{{ term }} = sh_weights[tap + {{ ky * row_weights + offset }}];
                #elif lanes
                let w{{ term }} = subgroupShuffle(held{{ ky }}_{{ offset // lanes * lanes }}, {{ offset % lanes }}u);
                #else
                let w{{ term }} = weights(first_weight + tap + {{ ky * row_weights + offset }});
                #endif
                #endfor
                #for r in range(rows)
                {{ sum }}{{ r }}_{{ q }} = {{ sum }}{{ r }}_{{ q }}{% for term in terms %} + w{{ term }} * in{{ r * stride + term // 4 }}[{{ term % 4 }}]{% endfor %};
                #endfor
            }
            #endfor
            #endfor
        }
        #for r in range(rows) if half
        {% for q in range(quads) %}sum{{ r }}_{{ q }} += vec4f(part{{ r }}_{{ q }}); {% endfor %}
        #endfor
    }

    #for r in range(rows)
    #for q in range(quads)
    emit(tile, first_quad + {{ q }}, first_row + {{ r }}, column, sum{{ r }}_{{ q }});
    #endfor
    #endfor
    finish(tile.image, 0, group.y * params.groups_across + group.x, thread);
}
