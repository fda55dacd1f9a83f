//! The memory plan: regions whose lifetimes do not overlap share a buffer.

use super::Program;

pub struct Assignment {
    /// The bytes of each buffer.
    pub sizes: Vec<u64>,
    /// The buffer of each region.
    pub buffer_of: Vec<usize>,
}

pub fn assign_memory<W>(program: &Program<W>) -> Assignment {
    let lifetimes = lifetimes(program);
    // Largest first, so that a buffer never has to grow for a later tenant.
    let mut order: Vec<usize> = (0..lifetimes.len()).collect();
    order.sort_by_key(|&region| (std::cmp::Reverse(program.regions[region].bytes), lifetimes[region]));

    let mut tenants: Vec<Vec<(usize, usize)>> = Vec::new();
    let mut assignment = Assignment { sizes: Vec::new(), buffer_of: vec![0; order.len()] };
    for region in order {
        let (first, last) = lifetimes[region];
        let free = tenants.iter().rposition(|spans| spans.iter().all(|&(a, b)| b < first || last < a));
        let buffer = free.unwrap_or_else(|| {
            assignment.sizes.push(program.regions[region].bytes);
            tenants.push(Vec::new());
            tenants.len() - 1
        });
        tenants[buffer].push((first, last));
        assignment.buffer_of[region] = buffer;
    }
    assignment
}

/// The first and last dispatch during which each region must keep its contents.
fn lifetimes<W>(program: &Program<W>) -> Vec<(usize, usize)> {
    let unused = |pinned| if pinned { (0, usize::MAX) } else { (usize::MAX, 0) };
    let mut spans: Vec<_> = program.regions.iter().map(|region| unused(region.pinned)).collect();
    for (index, dispatch) in program.dispatches.iter().enumerate() {
        for &region in dispatch.regions.iter().flatten() {
            let (first, last) = &mut spans[region];
            (*first, *last) = (index.min(*first), index.max(*last));
        }
    }
    // What a loop takes from before it is needed again in every round.
    for repeat in &program.repeats {
        for (first, last) in &mut spans {
            if *first < repeat.dispatches.start && repeat.dispatches.contains(last) {
                *last = repeat.dispatches.end - 1;
            }
        }
    }
    spans
}
