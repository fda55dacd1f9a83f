// The row pass of a convolution by FFT. It can finish one convolution (`head`), do pointwise work
// on the result, and start the next (`tail`), all without leaving workgroup memory.
//
// Rows y and y + height / 2 travel as the real and imaginary parts of one line. Their half
// spectra A and B are stored as (A + B, (A - B) * twiddle), which is the first radix-2 step of
// the column pass. `lines` is [plane][y][bin]. `begin`, `point` and `finish` come from
// gpu/ops/pointwise.rs.

#set is_across = false
#include "shared/fft"
#include "shared/math"
#include "shared/sum"

// The image, the channel and the upper row of the current line.
var<private> place: vec3u;

fn middle(thread: u32) {
    for (var x = thread; x < line_length(); x += pace()) {
        let filtered = {{ "load_shared(x, 0)" if head else "vec2f()" }};
        let upper = point(place.x, place.y, place.z, x, filtered.x);
        let lower = point(place.x, place.y, place.z + params.half_height, x, filtered.y);
        #if tail
        store_shared(x, 0, vec2f(upper, lower));
        #endif
    }
}

@compute @workgroup_size({{ threads }})
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    begin(group.z, group.y, group.x, thread);
    let bins = line_length() / 2 + 1;
    let top = group.x * params.group_lines;
    for (var y = top; y < min(top + params.group_lines, params.half_height); y++) {
        let line = ((group.z * params.channels + group.y) * params.half_height + y) * params.pitch;
        let twiddle = column_roots(y);

        #if head
        for (var bin = thread; bin < bins; bin += pace()) {
            let stored = lines(line + bin);
            let odd = mul(stored.zw, conj(twiddle));
            let a = stored.xy + odd;
            let minus_ib = times_minus_i(stored.xy - odd);
            // The positions of frequencies k and -k.
            let at = vec2u(mirrors(bin));
            store_shared(at.y, 0, conj(a + minus_ib));
            store_shared(at.x, 0, a - minus_ib);
        }
        workgroupBarrier();
        #endif

        place = vec3u(group.z, group.y, y);
        take_turns(thread, true);

        #if tail
        for (var bin = thread; bin < bins; bin += pace()) {
            let at = vec2u(mirrors(bin));
            let z = load_shared(at.x, 0);
            let mirrored = conj(load_shared(at.y, 0));
            // Twice A and B; the column pass makes up for it.
            let a = z + mirrored;
            let b = times_minus_i(z - mirrored);
            set_lines(line + bin, vec4f(a + b, mul(a - b, twiddle)));
        }
        workgroupBarrier();
        #endif
    }
    finish(group.z, group.y, group.x, thread);
}
