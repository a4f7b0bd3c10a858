//! The step that MapToFields, Filter and their kin share: it evaluates expressions on a batch, and reports the rows that fail.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use cofferdam_data::base::Result;
use cofferdam_data::failure::{Failures, merge_failures};
use cofferdam_data::row::Batch;

use super::{Evaluator, Expression};
use crate::operator::{Collection, Emitter, Inlet, Operator, Port};
use crate::transforms::Binder;
use crate::transforms::errors::Catcher;

/// Makes the output from a batch and each expression's values. It leaves out the failed rows, and may add to them.
type Finish = dyn Fn(&Batch, Vec<ArrayRef>, &mut Failures) -> Result<Vec<(Port, Batch)>> + Send + Sync;

/// The operator of each transform that evaluates expressions on rows.
pub struct Mapping {
    evaluators: Vec<Evaluator>,
    catcher: Arc<Catcher>,
    finish: Arc<Finish>,
}

impl Mapping {
    pub fn add_step(
        binder: &mut Binder<'_>,
        input: &Collection,
        expressions: Vec<Expression>,
        catcher: &Arc<Catcher>,
        finish: impl Fn(&Batch, Vec<ArrayRef>, &mut Failures) -> Result<Vec<(Port, Batch)>> + Send + Sync + 'static,
    ) -> usize {
        binder.audit(input, expressions.iter().flat_map(|expression| expression.audits(&input.schema)));
        let catcher = catcher.clone();
        let finish = Arc::new(finish);
        let calls_functions = expressions.iter().any(Expression::is_call);
        binder.mapping("", input, calls_functions, move |pool| Mapping {
            evaluators: expressions.iter().map(|expression| expression.evaluator(pool)).collect(),
            catcher: catcher.clone(),
            finish: finish.clone(),
        })
    }
}

impl Operator for Mapping {
    fn push(&mut self, _: Inlet, batch: Batch, out: &mut dyn Emitter) -> Result<()> {
        let mut rest = self.evaluators.iter().try_fold(batch, |batch, evaluator| evaluator.arrange(batch))?;
        while rest.rows > 0 {
            let (piece, columns, mut failures) = evaluate_together(&mut self.evaluators, &rest)?;
            let outputs = (self.finish)(&piece, columns, &mut failures)?;
            self.catcher.divert_failures(&piece, &failures, out)?;
            for (port, batch) in outputs {
                out.emit_to(port, batch)?;
            }
            rest = rest.slice(piece.rows..rest.rows);
        }
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        for evaluator in &mut self.evaluators {
            evaluator.close()?;
        }
        Ok(())
    }
}

/// Some of the first rows of `batch`, at least one, with each evaluator's values for them and those that failed.
pub fn evaluate_together(evaluators: &mut [Evaluator], batch: &Batch) -> Result<(Batch, Vec<ArrayRef>, Failures)> {
    let mut piece = batch.clone();
    let mut columns = Vec::new();
    let mut failures = Failures::new();
    for evaluator in evaluators {
        let (values, failed) = evaluator.evaluate_undeferred(&piece, &failures)?;
        // A function may stop short of the batch's end, and then the others' values are cut to match.
        if values.len() < piece.rows {
            piece = piece.slice(0..values.len());
        }
        columns.push(values);
        merge_failures(&mut failures, failed);
    }
    failures.retain(|(row, _)| (*row as usize) < piece.rows);
    for values in columns.iter_mut().filter(|values| values.len() > piece.rows) {
        *values = values.slice(0, piece.rows);
    }
    Ok((piece, columns, failures))
}
