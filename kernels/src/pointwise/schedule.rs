//! Turning instructions into the steps of an accumulator machine. Most values then pass from one
//! step to the next in the processor's registers, and are never stored.

use super::formula::Line;
use super::{Function, Instruction, Value};

/// What a step does to the accumulator, `x`. Its other operands, `a` and `b`, are in memory.
#[derive(Clone, Copy)]
pub enum Action {
    /// `x = a`
    Fetch,
    /// `a = x`, for a later step.
    Keep,
    /// `a = x`, as a result. Nothing past the block's end is written.
    Emit,
    /// Computes `a` in memory, and fetches it.
    Call,
    /// Asks the cache for a later chunk of `a`.
    Foresee,
    Abs,
    Sqrt,
    InverseSqrt,
    Square,
    Add,
    Multiply,
    /// Each of these has `x` as its first argument, and the one after it as its second.
    Subtract,
    SubtractFrom,
    Divide,
    DivideInto,
    Min,
    MinOf,
    Max,
    MaxOf,
    Less,
    Greater,
    /// `x a + b`, `b - x a` and `x a - b`
    ScaleAdd,
    ScaleSubtractFrom,
    ScaleSubtract,
    /// `a b + x`, `x - a b` and `a b - x`
    AddProduct,
    SubtractProduct,
    SubtractFromProduct,
    /// A selection that has `x` as its test, as its first choice, or as its second.
    Select,
    KeepIf,
    KeepUnless,
}

#[derive(Clone, Copy)]
pub struct Step {
    pub action: Action,
    pub operands: [Value; 2],
}

/// For each operand, the action that has it in the accumulator. Empty if it needs a call.
fn actions(instruction: &Instruction) -> &'static [Action] {
    use Action::*;
    match instruction {
        Instruction::Map(Function::Abs, _) => &[Abs],
        Instruction::Map(Function::Sqrt, _) => &[Sqrt],
        Instruction::Map(Function::InverseSqrt, _) => &[InverseSqrt],
        Instruction::Map(Function::Add, _) => &[Add, Add],
        Instruction::Map(Function::Multiply, _) => &[Multiply, Multiply],
        Instruction::Map(Function::Subtract, _) => &[Subtract, SubtractFrom],
        Instruction::Map(Function::Divide, _) => &[Divide, DivideInto],
        Instruction::Map(Function::Min, _) => &[Min, MinOf],
        Instruction::Map(Function::Max, _) => &[Max, MaxOf],
        Instruction::Map(Function::Less, _) => &[Less, Greater],
        Instruction::Map(Function::Select, _) => &[Select, KeepIf, KeepUnless],
        Instruction::MultiplyAdd(_, [true, _]) => &[ScaleSubtractFrom, ScaleSubtractFrom, SubtractProduct],
        Instruction::MultiplyAdd(_, [_, true]) => &[ScaleSubtract, ScaleSubtract, SubtractFromProduct],
        Instruction::MultiplyAdd(..) => &[ScaleAdd, ScaleAdd, AddProduct],
        _ => &[],
    }
}

/// The steps that compute these values in order. `in_memory` marks those that have to be stored,
/// and gains those that these steps read there.
pub fn schedule(lines: &[Line], values: &[Value], in_memory: &mut [bool]) -> Vec<Step> {
    let mut held = None;
    let mut groups = Vec::new();
    for &value in values {
        let steps = steps_of(&lines[value].instruction, value, &mut held);
        for step in &steps {
            step.operands
                .iter()
                .filter(|&&operand| operand != UNUSED)
                .for_each(|&operand| in_memory[operand] = true);
        }
        if let Some(Step { action: Action::Call, .. }) = steps.last() {
            lines[value].instruction.operands().iter().for_each(|&operand| in_memory[operand] = true);
        }
        groups.push(steps);
    }
    for (steps, &value) in groups.iter_mut().zip(values) {
        if in_memory[value] && !actions(&lines[value].instruction).is_empty() {
            steps.push(Step::new(Action::Keep, &[value]));
        }
    }
    groups.concat()
}

/// Spreads a request for the later chunks of each of these arrays evenly among the steps.
pub fn foresee(steps: &mut Vec<Step>, arrays: &[Value]) {
    let len = steps.len();
    for (index, &array) in arrays.iter().enumerate().rev() {
        steps.insert(index * len / arrays.len(), Step::new(Action::Foresee, &[array]));
    }
}

const UNUSED: Value = Value::MAX;

impl Step {
    fn new(action: Action, operands: &[Value]) -> Self {
        Self { action, operands: [0, 1].map(|index| operands.get(index).copied().unwrap_or(UNUSED)) }
    }
}

/// `held` is the value in the accumulator, before and after.
fn steps_of(instruction: &Instruction, value: Value, held: &mut Option<Value>) -> Vec<Step> {
    let mut operands = instruction.operands().to_vec();
    let actions = actions(instruction);
    if actions.is_empty() && !instruction.has_effect() {
        *held = Some(value);
        return vec![Step::new(Action::Call, &[value])];
    }
    let place = operands.iter().position(|&operand| Some(operand) == *held);
    let x = operands.remove(place.unwrap_or(0));
    let step = match instruction {
        _ if instruction.has_effect() => Step::new(Action::Emit, &[value]),
        Instruction::Map(Function::Multiply, _) if operands == [x] => Step::new(Action::Square, &[]),
        _ => Step::new(actions[place.unwrap_or(0)], &operands),
    };
    *held = Some(if instruction.has_effect() { x } else { value });
    if place.is_some() { vec![step] } else { vec![Step::new(Action::Fetch, &[x]), step] }
}
