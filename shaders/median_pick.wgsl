// Adds up median_count's histograms, and finds the byte in which the median falls.

var<workgroup> sh_counts: array<u32, 256>;

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    var count = 0u;
    for (var i = 0u; i < params.groups; i++) {
        count += counts((group.x * params.groups + i) * 256 + thread);
    }
    sh_counts[thread] = count;
    workgroupBarrier();
    if thread != 0 {
        return;
    }

    var found = state(2 * group.x);
    var rank = state(2 * group.x + 1);
    if params.shift == 24 {
        var total = 0u;
        for (var i = 0u; i < 256; i++) {
            total += sh_counts[i];
        }
        found = 0u;
        rank = (max(total, 1u) - 1) / 2;
    }
    var byte = 0u;
    while byte < 256 && rank >= sh_counts[byte & 255] {
        rank -= sh_counts[byte];
        byte++;
    }
    // With no values at all the search runs off the end, and every byte becomes zero.
    found = (found << 8) | (byte & 255);
    set_state(2 * group.x, found);
    set_state(2 * group.x + 1, rank);
    set_median(group.x, bitcast<f32>(found << params.shift));
}
