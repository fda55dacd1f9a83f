// The column pass of a convolution by FFT: transform `lanes` neighbouring columns of `lines`,
// multiply by the filter and transform back, in place. If it `stores`, it stops halfway and
// stores the spectrum. A filter's planes are [column][frequency].
//
// In a volume this pass goes along the depth, and each group is a row rather than a plane. Before
// it and after it, the columns are only transformed.

#include "shared/fft"

var<private> first_column: u32;
var<private> first_element: u32;
// Where this plane starts, in the filter or in the spectrum.
var<private> first_bin: u32;

fn load_lines(position: u32, lane: u32) -> vec2f {
    return lines(first_element + position * params.stride + lane);
}

#if not stores
fn store_lines(position: u32, lane: u32, value: vec2f) {
    set_lines(first_element + position * params.stride + lane, value);
}
#endif

#if filters
fn at_frequency(frequency: u32, lane: u32, value: vec2f) -> vec2f {
    let i = first_bin + (first_column + lane) * {{ length }} + frequency;
    return mul(value, vec2f(filter_re(i), filter_im(i)) * bitcast<vec2f>(vec2u(params.re_scale, params.im_scale)));
}
#elif stores
fn at_frequency(frequency: u32, lane: u32, value: vec2f) -> vec2f {
    // A bin stands for its mirror image too, unless it is its own.
    let at = mirrors((first_column + lane) / 2);
    let scale = bitcast<f32>(select(params.scale, params.own_mirror_scale, at.x == at.y));
    let i = first_bin + (first_column + lane) * {{ length }} + frequency;
    set_spectrum_re(i, value.x * scale);
    set_spectrum_im(i, value.y * scale);
    return value;
}
#endif

@compute @workgroup_size({{ threads }})
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    #if filters
    first_bin = group.z * params.filter_image + group.y * params.filter_group;
    #else
    first_bin = (group.z * params.groups + group.y) * params.columns * {{ length }};
    #endif
    first_column = group.x * {{ lanes }};
    first_element = group.z * params.image_stride + group.y * params.group_stride + first_column;
    let inside = first_column + thread % {{ lanes }} < params.columns;
    #for step in steps
    if inside {
        step{{ loop.index0 }}(thread);
    }
    #if not loop.last
    workgroupBarrier();
    #endif
    #endfor
}
