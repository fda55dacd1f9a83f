//! Sparing a loop the copying of its state.

use super::fuse::Unit;
use crate::graph::{Id, Node, Op, owner};

/// Finds each value that can be stored straight in the variable that it would be copied to, and takes
/// the copy out of the schedule. Returns those values and their variables.
pub fn in_place(nodes: &[Node], units: &mut Vec<Unit>) -> Vec<[Id; 2]> {
    let mut pairs: Vec<[Id; 2]> = Vec::new();
    let mut loop_start = None;
    for index in 0..units.len() {
        let (earlier, later) = units.split_at_mut(index);
        match (&mut later[0], loop_start) {
            (Unit::Alone(id), _) if matches!(nodes[*id].op, Op::LoopStart) => loop_start = Some(index),
            (Unit::Alone(id), _) if matches!(nodes[*id].op, Op::LoopEnd { .. }) => loop_start = None,
            (Unit::Fused(sweep), Some(start)) => sweep.results.retain(|&id| {
                let Op::Assign(variable) = nodes[id].op else { return true };
                let value = nodes[id].inputs[0];
                let is_taken = pairs.iter().any(|&[other, _]| other == value);
                let stays = is_taken || !can_overwrite(nodes, &earlier[start..], value, variable);
                pairs.extend((!stays).then_some([value, variable]));
                stays
            }),
            _ => {}
        }
    }
    units.retain(|unit| !matches!(unit, Unit::Fused(sweep) if sweep.is_idle()));
    pairs
}

/// Whether a round stores this value only once it has finished with the variable.
fn can_overwrite(nodes: &[Node], round: &[Unit], value: Id, variable: Id) -> bool {
    let reads = |id: &Id| nodes[*id].inputs.iter().any(|&input| owner(nodes, input).0 == variable);
    let reads = |unit: &Unit| match unit {
        Unit::Fused(sweep) => sweep.members.iter().any(reads),
        Unit::Alone(id) => reads(id),
    };
    let stores = |unit: &Unit| matches!(unit, Unit::Fused(sweep) if sweep.results.contains(&value));
    let is_array = matches!(nodes[variable].op, Op::Variable) && !nodes[value].is_scalar();
    is_array && round.iter().position(stores).is_some_and(|first| !round[first..].iter().any(reads))
}
