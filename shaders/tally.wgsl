// Counts the submissions that the device has finished; see gpu/tally.rs.

@group(0) @binding(1) var<storage, read_write> finished: u32;

@compute @workgroup_size(1)
fn main() {
    finished += 1;
}
