// The gradient of a layer's weights on cooperative matrices, `side` by `side`: A is output channels
// by pixels, B is pixels by input channels. Eight subgroups share a staged cell, as four blocks of
// outputs by two of inputs, and each holds a matrix for every tap.

#include "shared/filter_gradient"

#set side_quads = side // 4

alias Outputs = coop_mat{{ side }}x{{ side }}<f16, A>;
alias Inputs = coop_mat{{ side }}x{{ side }}<f16, B>;
alias Sums = coop_mat{{ side }}x{{ side }}<f32, C>;

const GRADIENT_STRIDE = {{ gradient_stride }}u;
const INPUT_STRIDE = {{ input_stride }}u;
const IN_WIDTH = {{ in_width }}u;
const IN_PIXELS = {{ in_height * in_width }}u;

var<workgroup> sh_gradient: array<Quad, {{ rows * side }} * GRADIENT_STRIDE>;
var<workgroup> sh_input: array<Quad, IN_PIXELS * INPUT_STRIDE>;
var<workgroup> sh_sums: array<vec4f, {{ 8 * side * side_quads }}>;

// A matrix's elements are out of a thread's reach until they have been stored.
fn store_staged(unit: Unit, tap: u32, thread: u32) {
    workgroupBarrier();
    for (var i = thread; i < {{ 8 * side * side_quads }}; i += {{ threads }}) {
        let output = unit.out_block * {{ 4 * side }} + i / {{ side_quads }} % {{ 4 * side }};
        let quad = (unit.in_block * 2 + i / {{ 4 * side * side_quads }}) * {{ side_quads }} + i % {{ side_quads }};
        if output < 4 * params.out_quads && quad < params.in_quads {
            store(unit.piece, output, quad, tap, sh_sums[i]);
        }
    }
    workgroupBarrier();
}

@compute @workgroup_size({{ threads }})
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_index) thread: u32,
    @builtin(subgroup_id) subgroup: u32,
) {
    let unit = unit_of(group.x);
    let first_cell = unit.piece * params.piece_cells;
    {% for tap in range(size * size) %}var sum{{ tap }} = Sums(); {% endfor %}

    for (var cell = first_cell; cell < min(first_cell + params.piece_cells, params.cells); cell++) {
        let image = cell / params.cells_across / params.cells_down;
        let top = cell_start(cell / params.cells_across % params.cells_down, {{ rows }}, dilation());
        let left = cell % params.cells_across * {{ side }};
        for (var i = thread; i < {{ rows * side * side }}; i += {{ threads }}) {
            let pixel = i % {{ rows * side }};
            let quad = i / {{ rows * side }};
            let y = top + pixel / {{ side }} * dilation();
            sh_gradient[pixel * GRADIENT_STRIDE + quad] = gradient_at(image, unit.out_block * {{ side }} + quad, y, left + pixel % {{ side }});
        }
        let corner = vec2u(top, left) * {{ stride }} - {{ padding }} * dilation();
        for (var i = thread; i < IN_PIXELS * {{ 2 * side_quads }}; i += {{ threads }}) {
            let pixel = i % IN_PIXELS;
            let quad = i / IN_PIXELS;
            let y = corner.x + pixel / IN_WIDTH * dilation();
            sh_input[pixel * INPUT_STRIDE + quad] = source_at(image, unit.in_block * {{ 2 * side_quads }} + quad, y, corner.y + pixel % IN_WIDTH);
        }
        workgroupBarrier();

        for (var row = 0u; row < {{ rows }}; row++) {
            let a = coopLoad<Outputs>(&sh_gradient[row * {{ side }} * GRADIENT_STRIDE + subgroup % 4 * {{ side_quads }}], GRADIENT_STRIDE);
            #for tap in range(size * size)
            {
                let pixel = (row * {{ stride }} + {{ tap // size }}) * IN_WIDTH + {{ tap % size }} * dilation();
                let b = coopLoadT<Inputs>(&sh_input[pixel * INPUT_STRIDE + subgroup / 4 * {{ side_quads }}], {{ stride }} * INPUT_STRIDE);
                sum{{ tap }} = coopMultiplyAdd(a, b, sum{{ tap }});
            }
            #endfor
        }
        workgroupBarrier();
    }

    #for tap in range(size * size)
    coopStoreT(sum{{ tap }}, &sh_sums[subgroup * {{ side * side_quads }}], {{ side_quads }}u);
    store_staged(unit, {{ tap }}, thread);
    #endfor
}
