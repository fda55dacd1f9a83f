// The column pass of an FFT, on `lanes` neighbouring columns of `lines`. It goes `forward`, does some
// `work` at each frequency, and goes back if `inverse`. A spectrum's planes are [column][frequency].
// `begin`, `point` and `finish` come from gpu/ops/pointwise.rs.
//
// In a volume this pass goes along the depth, and each group is a row rather than a plane. Before
// it and after it, the columns are only transformed.

#set is_across = true
#include "shared/fft"
#if work == "pointwise"
#include "shared/math"
#include "shared/sum"
#endif

// The image, the group and the column that this thread works on.
var<private> place: vec3u;
var<private> first_element: u32;

#if forward or not work
fn load_lines(position: u32, lane: u32) -> vec2f {
    return lines(first_element + position * params.stride + lane);
}
#endif

#if inverse or not work
fn store_lines(position: u32, lane: u32, value: vec2f) {
    set_lines(first_element + position * params.stride + lane, value);
}
#endif

#if work == "pointwise"
// For the forward transform, and for its adjoint.
var<private> scales: vec2f;
#endif

fn at_frequency(frequency: u32, value: vec2f) -> vec2f {
    #if work == "pointwise"
    return point(place.x, place.y, place.z, frequency, value * scales.x) * scales.y;
    #elif work == "filter"
    let i = place.x * params.filter_image + place.y * params.filter_group + place.z * line_length() + frequency;
    return mul(value, vec2f(filter_re(i), filter_im(i)) * bitcast<vec2f>(vec2u(params.re_scale, params.im_scale)));
    #else
    #if work == "store"
    let i = ((place.x * params.groups + place.y) * params.columns + place.z) * line_length() + frequency;
    // The row pass has doubled it.
    set_spectrum_re(i, 0.5 * value.x);
    set_spectrum_im(i, 0.5 * value.y);
    #endif
    return value;
    #endif
}

// The innermost steps have no twiddles, and need no memory between them.
#set digits = range(innermost_radix)
#set inner = "shared" if has_outer_steps else "lines"
fn middle(thread: u32) {
    let lane = thread & (lane_count() - 1);
    let count = line_length() / {{ innermost_radix }};
    for (var i = first_butterfly(thread); i < count; i += pace()) {
        let first = i * {{ innermost_radix }};
        var v: array<vec2f, {{ innermost_radix }}>;
        #for j in digits if forward or not work
        v[{{ j }}] = load_{{ inner if forward else "lines" }}(first + {{ j }}, lane);
        #endfor
        #if forward
        v = dft{{ innermost_radix }}(v);
        #endif
        #for j in digits
        v[{{ j }}] = at_frequency({{ j }} * count + i, v[{{ j }}]);
        #endfor
        #if inverse
        v = dft{{ innermost_radix }}(array({% for j in digits %}v[{{ j }}].yx, {% endfor %}));
        #endif
        #for j in digits if inverse or not work
        store_{{ inner if inverse else "lines" }}(first + {{ j }}, lane, v[{{ j }}]{{ ".yx" if inverse else "" }});
        #endfor
    }
}

@compute @workgroup_size({{ threads }})
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    place = vec3u(group.z, group.y, group.x * lane_count() + (thread & (lane_count() - 1)));
    first_element = group.z * params.image_stride + group.y * params.group_stride + group.x * lane_count();
    #if work == "pointwise"
    // A bin stands for its mirror image too, unless it is its own.
    let at = mirrors(min(place.z, params.columns - 1) / 2);
    let single = vec2u(params.forward_single, params.adjoint_single);
    scales = bitcast<vec2f>(select(vec2u(params.forward_paired, params.adjoint_paired), single, at.x == at.y));
    begin(group.z, group.y, group.x, thread);
    #endif
    // A fixed kernel's outermost steps reach the lines themselves. In any other, that would double the code.
    let has_line = place.z < params.columns;
    let lane = thread & (lane_count() - 1);
    #if forward and not is_fixed
    for (var i = first_butterfly(thread); has_line && i < line_length(); i += pace()) {
        store_shared(i, lane, load_lines(i, lane));
    }
    workgroupBarrier();
    #endif
    take_turns(thread, has_line);
    #if inverse and not is_fixed
    for (var i = first_butterfly(thread); has_line && i < line_length(); i += pace()) {
        store_lines(i, lane, load_shared(i, lane));
    }
    #endif
    #if work == "pointwise"
    finish(group.z, group.y, group.x, thread);
    #endif
}
