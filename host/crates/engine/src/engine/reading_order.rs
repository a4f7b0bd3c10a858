//! Decides which sources wait for which side inputs, of which a join's table is one.
//!
//! A row that reaches a step before that step's side input is complete has to be held, perhaps on disk. It is cheaper not
//! to read it yet. So a source waits for each side input that its rows will need, unless that side input needs the source.

use crate::operator::{Exchange, Plan, Work};

/// For each step that is a source, the side inputs that it waits for. No source waits for itself, however indirectly.
pub fn awaited(plan: &Plan, side_inputs: &[usize], feeds_side_input: &[bool]) -> Vec<Vec<usize>> {
    let is_source = |step: usize| matches!(plan.steps[step].work, Work::Source(_));
    let mut awaited = vec![Vec::new(); plan.steps.len()];
    for source in (0..plan.steps.len()).filter(|&step| is_source(step) && !feeds_side_input[step]) {
        awaited[source] = side_inputs.to_vec();
    }
    let giving_rows = |step: usize| {
        plan.steps[step].inputs.iter().filter(|edge| edge.exchange != Exchange::Await).map(|edge| edge.from.step)
    };
    for (index, step) in plan.steps.iter().enumerate() {
        let sides = step.inputs.iter().filter(|edge| edge.exchange == Exchange::Await).map(|edge| edge.from.step);
        for side in sides.filter(|side| side_inputs.contains(side)) {
            let feeds_step = reached(plan, index, giving_rows);
            let is_needed = reached(plan, side, |step| {
                plan.steps[step].inputs.iter().map(|edge| edge.from.step).chain(awaited[step].iter().copied())
            });
            for source in (0..plan.steps.len()).filter(|&step| is_source(step) && feeds_step[step] && !is_needed[step])
            {
                awaited[source].push(side);
            }
        }
    }
    awaited
}

/// For each step, whether `next` leads to it from `start`.
fn reached<Next: Iterator<Item = usize>>(plan: &Plan, start: usize, next: impl Fn(usize) -> Next) -> Vec<bool> {
    let mut is_reached = vec![false; plan.steps.len()];
    let mut pending = vec![start];
    while let Some(step) = pending.pop() {
        if !std::mem::replace(&mut is_reached[step], true) {
            pending.extend(next(step));
        }
    }
    is_reached
}
