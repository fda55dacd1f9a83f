// The sum of one value from each thread, in a fixed order so that runs repeat bit for bit.
// It borrows the first `threads` elements of `sh_values`, and leaves them free again.

fn workgroup_sum(value: f32, thread: u32) -> f32 {
    #set fan = [threads, 16]|min
    sh_values[thread].x = value;
    workgroupBarrier();
    #if threads > fan
    if thread < {{ fan }} {
        var sum = value;
        for (var i = thread + {{ fan }}; i < {{ threads }}; i += {{ fan }}) {
            sum += sh_values[i].x;
        }
        sh_values[thread].x = sum;
    }
    workgroupBarrier();
    #endif
    var total = 0.0;
    for (var i = 0u; i < {{ fan }}; i++) {
        total += sh_values[i].x;
    }
    workgroupBarrier();
    return total;
}
