// One step of a radix select. Floats that are not negative order as their bits do, so the median
// is found a byte at a time. Each workgroup counts the next byte of the values that match the
// bytes found so far. `state` is [image][those bytes, the rank still sought]; see median_pick.

var<workgroup> sh_counts: array<atomic<u32>, 256>;

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    atomicStore(&sh_counts[thread], 0u);
    workgroupBarrier();
    let found = state(2 * group.y);
    for (var i = group.x * 256 + thread; i < params.len; i += params.groups * 256) {
        let value = values(group.y * params.len + i);
        let leading = bitcast<u32>(abs(value)) >> params.shift;
        if value >= 0 && (params.shift == 24 || leading >> 8 == found) {
            atomicAdd(&sh_counts[leading & 255], 1u);
        }
    }
    workgroupBarrier();
    set_counts((group.y * params.groups + group.x) * 256 + thread, atomicLoad(&sh_counts[thread]));
}
