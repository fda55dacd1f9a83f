// A plain 3x3 layer by Winograd's F(2x2, 3x3): 16 products for each 2x2 block of outputs, not 36. Each
// thread takes one of those 16 parts, for 8 of the tile's 32 blocks and two quads of channels. The
// transforms cancel large terms, so all arithmetic is in f32. Weights lie as for conv_registers.wgsl.

#include "shared/conv"

#set pairs = block_quads // 2
#set blocks_across = tile_width // 2

const BLOCKS = 32u;
// A chunk's weights for one tap, or for one part.
const FILTERS = {{ 4 * block_quads }}u;
// The input is [part][block], and the weights follow it as [part][input channel][output quad].
const FIRST_WEIGHT = 16 * BLOCKS;

var<workgroup> sh_parts: array<vec4f, FIRST_WEIGHT + 16 * FILTERS>;

// One row of a block's parts, from two rows of its 4x4 inputs.
fn stage_input(tile: Tile, chunk: u32, block: u32, row: u32) {
    let top = block / {{ blocks_across }} * 2;
    let left = block % {{ blocks_across }} * 2;
    let own = top + vec4u(0, 1, 2, 1)[row];
    let other = top + vec4u(2, 2, 1, 3)[row];
    let sign = select(-1.0, 1.0, row == 1);
    #for x in range(4)
    let t{{ x }} = vec4f(input_at(tile, chunk, own, left + {{ x }})) + sign * vec4f(input_at(tile, chunk, other, left + {{ x }}));
    #endfor
    #for part in ["t0 - t2", "t1 + t2", "t2 - t1", "t1 - t3"]
    sh_parts[(4 * row + {{ loop.index0 }}) * BLOCKS + block] = {{ part }};
    #endfor
}

// One row of a filter's parts.
fn stage_filter(first_weight: u32, index: u32, row: u32) {
    let shares = vec3f(vec4f(1, 0.5, 0.5, 0)[row], vec4f(0, 0.5, -0.5, 0)[row], vec4f(0, 0.5, 0.5, 1)[row]);
    #for x in range(3)
    let t{{ x }} = {% for y in range(3) %}{{ " + " if y else "" }}shares[{{ y }}] * vec4f(weights(first_weight + {{ 3 * y + x }} * FILTERS + index)){% endfor %};
    #endfor
    #for part in ["t0", "0.5 * (t0 + t2 + t1)", "0.5 * (t0 + t2 - t1)", "t2"]
    sh_parts[FIRST_WEIGHT + (4 * row + {{ loop.index0 }}) * FILTERS + index] = {{ part }};
    #endfor
}

// One pixel from the sums of half of the blocks, which lie as [part][pair of quads][block].
fn gathered(pair: u32, row: u32, column: u32) -> vec4f {
    let block = row / 2 * {{ blocks_across }} + column / 2;
    let first = ((row % 2 * 4 + column % 2) * {{ pairs }} + pair) * 16 + block;
    let signs = select(vec2f(1), vec2f(-1), vec2u(row, column) % 2 == vec2u(1));
    #for y in range(3)
    {% for x in range(3) %}let m{{ y }}{{ x }} = sh_parts[first + {{ (4 * y + x) * pairs * 16 }}]; {% endfor %}
    let t{{ y }} = m{{ y }}0 + signs.y * (m{{ y }}1 + m{{ y }}2);
    #endfor
    return t0 + signs.x * (t1 + t2);
}

@compute @workgroup_size({{ threads }})
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(group);
    // Neighbouring threads take neighbouring blocks, which lie in different memory banks.
    let first_block = thread % 4;
    let pair = thread / 4 % {{ pairs }};
    let part = thread / {{ 4 * pairs }};
    #for k in range(8)
    var sum{{ k }}_0 = vec4f(); var sum{{ k }}_1 = vec4f();
    #endfor

    for (var chunk = 0u; chunk < params.chunks; chunk++) {
        for (var i = thread; i < 4 * BLOCKS; i += {{ threads }}) {
            stage_input(tile, chunk, i % BLOCKS, i / BLOCKS);
        }
        // The last threads have had the least to do.
        let from_last = {{ threads - 1 }} - thread;
        if from_last < 4 * FILTERS {
            stage_filter((tile.block * params.chunks + chunk) * 9 * FILTERS, from_last % FILTERS, from_last / FILTERS);
        }
        workgroupBarrier();

        #for k in range(8)
        let in{{ k }} = sh_parts[part * BLOCKS + {{ 4 * k }} + first_block];
        #endfor
        #for c in range(4)
        #for q in range(2)
        let w{{ c }}_{{ q }} = sh_parts[FIRST_WEIGHT + part * FILTERS + {{ c * block_quads + q * pairs }} + pair];
        {% for k in range(8) %}sum{{ k }}_{{ q }} += w{{ c }}_{{ q }} * in{{ k }}[{{ c }}]; {% endfor %}
        #endfor
        #endfor
        workgroupBarrier();
    }

    // A block's parts are in 16 threads, so they meet in memory, a quarter of the sums at a time.
    let column = thread % {{ tile_width }};
    let row = thread / {{ tile_width }} % {{ tile_height // 2 }};
    #for q in range(2)
    #for half in range(2)
    {% for k in range(4) %}sh_parts[(part * {{ pairs }} + pair) * 16 + {{ 4 * k }} + first_block] = sum{{ 4 * half + k }}_{{ q }}; {% endfor %}
    workgroupBarrier();
    emit(tile, {{ q * pairs }} + thread / 64, {{ half * tile_height // 2 }} + row, column, gathered(thread / 64, row, column));
    workgroupBarrier();
    #endfor
    #endfor
    finish(tile.image, 0, group.y * params.groups_across + group.x, thread);
}
