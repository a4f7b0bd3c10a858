//! Telling each reader which of its fields the pipeline uses, so that it need not decode the others.

use super::bind::BoundTransform;
use crate::operator::{Plan, Projection, Work};
use crate::transforms::Reads;

/// If the job `takes_checkpoints`, the rows that a join saves must not depend on later transforms, which may be fixed.
pub fn narrow_sources(plan: &Plan, transforms: &[BoundTransform], takes_checkpoints: bool) {
    // For each transform, what later ones need of its outputs. None is everything.
    let mut needed = vec![Some(Projection::default()); transforms.len()];
    let mut is_read = vec![false; transforms.len()];
    let mut lacks_fields = false;
    for (index, transform) in transforms.iter().enumerate().rev() {
        let of_outputs = needed[index].as_ref();
        let of_inputs = match &transform.reads {
            None => Vec::new(),
            Some(Reads::One { projection, passes_rest: false }) => vec![Some(projection.clone())],
            Some(Reads::One { projection, passes_rest: true }) => {
                vec![of_outputs.map(|rest| projection.clone().and(rest))]
            }
            Some(Reads::Each(narrow)) => {
                let of_outputs = of_outputs.filter(|_| !takes_checkpoints && !transform.checks_its_output);
                let leaves_out_some = |needed: &Projection| {
                    transform.data_outputs().any(|(_, rows)| needed.leaves_out_some(&rows.schema))
                };
                lacks_fields |= of_outputs.is_some_and(leaves_out_some);
                narrow(of_outputs)
            }
        };
        for input in &transform.inputs {
            let more = input.position.and_then(|position| of_inputs.get(position)?.as_ref());
            needed[input.transform] = needed[input.transform].take().zip(more).map(|(known, more)| known.and(more));
            is_read[input.transform] = true;
        }
    }
    for step in
        plan.steps.iter().filter(|step| is_read[step.transform] && !transforms[step.transform].checks_its_output)
    {
        if let (Work::Source(source), Some(projection)) = (&step.work, &needed[step.transform]) {
            lacks_fields |= source.narrow(projection.clone());
        }
    }
    for transform in transforms.iter().filter(|transform| lacks_fields && transform.reads.is_some()) {
        transform.monitor.metrics().lacks_fields = true;
    }
}
