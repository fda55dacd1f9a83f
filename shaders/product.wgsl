// The matrix product of each pair of planes. A workgroup computes a square tile, from squares of
// both factors that it stages in turn, and each thread holds two by two of its sums. Strides do the
// transposing and broadcasting.

const SIDE = {{ side }}u;
const HALF = SIDE / 2;
// The padding keeps a column's values in different memory banks.
const PITCH = SIDE + 1;

#for name, extent in [("left", "height"), ("right", "width")]
// It is [step along the sum][row or column of the result].
var<workgroup> sh_{{ name }}: array<f32, SIDE * PITCH>;

fn stage_{{ name }}(plane: u32, corner: vec2u, thread: u32) {
    let start = plane / params.channels * params.{{ name }}_image + plane % params.channels * params.{{ name }}_channel;
    let size = vec2u(params.{{ extent }}, params.depth);
    #for turn in range(4)
    {
        // Neighbouring threads read neighbouring values, whichever way the matrix lies.
        let i = thread + {{ turn }} * HALF * HALF;
        let place = select(vec2u(i % SIDE, i / SIDE), vec2u(i / SIDE, i % SIDE), params.{{ name }}_inner == 1);
        let at = min(corner + place, size - 1);
        let value = {{ name }}(start + at.x * params.{{ name }}_outer + at.y * params.{{ name }}_inner);
        sh_{{ name }}[place.y * PITCH + place.x] = select(0.0, value, corner.y + place.y < size.y);
    }
    #endfor
}
#endfor

@compute @workgroup_size(HALF * HALF)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let corner = group.yx * SIDE;
    let row = thread / HALF;
    let column = thread % HALF;
    var sums = vec4f();
    for (var first = 0u; first < params.depth; first += SIDE) {
        stage_left(group.z, vec2u(corner.x, first), thread);
        stage_right(group.z, vec2u(corner.y, first), thread);
        workgroupBarrier();
        for (var line = 0u; line < SIDE * PITCH; line += PITCH) {
            let a = vec2f(sh_left[line + row], sh_left[line + row + HALF]);
            let b = vec2f(sh_right[line + column], sh_right[line + column + HALF]);
            sums += a.xxyy * b.xyxy;
        }
        workgroupBarrier();
    }

    #for k in range(4)
    {
        let at = corner + vec2u(row + {{ k // 2 }} * HALF, column + {{ k % 2 }} * HALF);
        if all(at < vec2u(params.height, params.width)) {
            set_result((group.z * params.height + at.x) * params.width + at.y, sums[{{ k }}]);
        }
    }
    #endfor
}
