// The matrix product of each pair of planes. A thread holds `rows` by `columns` sums. Its columns
// lie a workgroup apart, so that all threads read the same values of `left`, and neighbouring
// ones of `right`. Strides do the transposing and broadcasting.

@compute @workgroup_size({{ threads }})
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let image = group.z / params.channels;
    let channel = group.z % params.channels;
    let top = group.y * {{ rows }};
    let first = group.x * {{ threads * columns }} + thread;
    #for r in range(rows)
    let row{{ r }} = image * params.left_image + channel * params.left_channel + min(top + {{ r }}, params.height - 1) * params.left_outer;
    #endfor
    let places = min(first + vec{{ columns }}u({% for c in range(columns) %}{{ c * threads }}, {% endfor %}), vec{{ columns }}u(params.width - 1));
    let starts = image * params.right_image + channel * params.right_channel + places * params.right_outer;

    var sums: array<vec{{ columns }}f, {{ rows }}>;
    {% for r in range(rows) %}var sum{{ r }} = vec{{ columns }}f(); {% endfor %}
    for (var k = 0u; k < params.depth; k++) {
        let b = vec{{ columns }}f({% for c in range(columns) %}right(starts[{{ c }}] + k * params.right_inner), {% endfor %});
        #for r in range(rows)
        sum{{ r }} += left(row{{ r }} + k * params.left_inner) * b;
        #endfor
    }
    {% for r in range(rows) %}sums[{{ r }}] = sum{{ r }}; {% endfor %}

    for (var r = 0u; r < min({{ rows }}, params.height - top); r++) {
        #for c in range(columns)
        if first + {{ c * threads }} < params.width {
            set_result((group.z * params.height + top + r) * params.width + first + {{ c * threads }}, sums[r][{{ c }}]);
        }
        #endfor
    }
}
