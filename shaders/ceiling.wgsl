// As much arithmetic as a device can do, in sums that do not wait for each other and touch no
// memory. With no rounds, it only copies.

#if side
alias Sums = coop_mat{{ side }}x{{ side }}<f32, C>;

var<workgroup> sh_factors: array<f16, {{ side * side }}>;
var<workgroup> sh_sums: array<f32, {{ side * side }}>;
#endif

@compute @workgroup_size({{ threads }})
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let i = group.x * {{ threads }} + thread;
    let value = source(i);
    #if side
    for (var j = thread; j < {{ side * side }}; j += {{ threads }}) {
        sh_factors[j] = f16(value.x);
    }
    workgroupBarrier();
    let a = coopLoadT<coop_mat{{ side }}x{{ side }}<f16, A>>(&sh_factors[0], {{ side }}u);
    let b = coopLoadT<coop_mat{{ side }}x{{ side }}<f16, B>>(&sh_factors[0], {{ side }}u);
    var sum0 = Sums();
    // Equal sums would be merged.
    {% for n in range(1, sums) %}var sum{{ n }} = coopMultiplyAdd(a, b, sum{{ n - 1 }}); {% endfor %}
    #else
    let a = {{ quad }}(value);
    {% for n in range(sums) %}var sum{{ n }} = a * {{ n + 1 }} + a.yzwx; {% endfor %}
    #endif

    for (var round = 0u; round < params.rounds; round++) {
        #for _ in range(repeats)
        {% for n in range(sums) %}sum{{ n }} = {{ "coopMultiplyAdd(a, b, sum" ~ n ~ ")" if side else "sum" ~ n ~ " * a.x + a.y" }}; {% endfor %}
        #endfor
    }

    let total = {% for n in range(sums) %}{{ " + " if n else "" }}sum{{ n }}{% endfor %};
    #if side
    coopStoreT(total, &sh_sums[0], {{ side }}u);
    workgroupBarrier();
    set_result(i, vec4f(sh_sums[thread]));
    #else
    set_result(i, vec4f(total));
    #endif
}
