//! Telling each reader which of its rows the pipeline can use, so that it may skip the files and row groups that have none.
//!
//! A predicate travels upstream only through steps that have a [`Passage`]. Any other step wants every row, as does one
//! whose rows are counted for a threshold or may become dead letters. So no output depends on what a reader skips.

use std::collections::HashMap;

use crate::operator::{Passage, Plan, Port, Predicate, Work};

/// A predicate doubles at each place where rows fan out and meet again. One beyond this size is given up.
const MOST_CONDITIONS: usize = 1000;

/// `passages` are by step.
pub fn select_rows(plan: &Plan, passages: &HashMap<usize, Passage>) {
    // For each step, the ports that later steps read, and what each of those wants.
    let mut readers: Vec<Vec<(Port, Predicate)>> = vec![Vec::new(); plan.steps.len()];
    for (index, step) in plan.steps.iter().enumerate().rev() {
        let readers_of_step = std::mem::take(&mut readers[index]);
        let is_read = |wanted: Port| readers_of_step.iter().any(|(port, _)| *port == wanted);
        let of_main = readers_of_step.iter().filter(|(port, _)| *port == Port::MAIN);
        let wanted = Predicate::any(of_main.map(|(_, predicate)| predicate.clone()));
        // The rows of a step that nothing reads still show in the report.
        let wanted = if is_read(Port::MAIN) && wanted.size() <= MOST_CONDITIONS { wanted } else { Predicate::ALWAYS };
        let counts_rows = is_read(Port::Counts);

        if let Work::Source(source) = &step.work {
            if !wanted.is_always() && !counts_rows && !is_read(Port::Errors) {
                source.select(wanted);
            }
            continue;
        }
        let own = match passages.get(&index) {
            Some(Passage { keeps, fails, columns }) if !counts_rows && (fails.is_never() || !is_read(Port::Errors)) => {
                let wanted = wanted.moved(&|column| columns.get(column).copied().flatten());
                Predicate::any([fails.clone(), Predicate::all([keeps.clone(), wanted])])
            }
            _ => Predicate::ALWAYS,
        };
        for edge in &step.inputs {
            readers[edge.from.step].push((edge.from.port, own.clone()));
        }
    }
}
