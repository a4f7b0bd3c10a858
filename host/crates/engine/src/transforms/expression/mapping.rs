//! The step that MapToFields, Filter and their kin share: it evaluates expressions on a batch, and reports the rows that fail.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use cofferdam_data::base::Result;
use cofferdam_data::base::units::format_size;
use cofferdam_data::failure::{Failure, FailureKind, Failures, merge_failures};
use cofferdam_data::row::{Batch, column};

use super::{Evaluator, Expression};
use crate::operator::{Collection, Emitter, Inlet, Operator, Port};
use crate::transforms::Binder;
use crate::transforms::errors::Catcher;

/// The most bytes that SQL may make of some rows at once, beyond their own. It runs outside the sandbox, and its limits.
pub const MOST_MADE: usize = 2 * Batch::BYTES;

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
            let (piece, columns, mut failures) = evaluate_together(&mut self.evaluators, &rest, Evaluator::is_formula)?;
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

/// Some of the first rows of `batch`, at least one, with each evaluator's values for them and those that failed. The values
/// of the evaluators for which `is_bounded` holds stay within [`MOST_MADE`] together.
pub fn evaluate_together(
    evaluators: &mut [Evaluator],
    batch: &Batch,
    is_bounded: fn(&Evaluator) -> bool,
) -> Result<(Batch, Vec<ArrayRef>, Failures)> {
    let mut piece = batch.clone();
    let mut columns: Vec<ArrayRef> = Vec::new();
    let mut failures = Failures::new();
    let mut bounded: Vec<usize> = Vec::new();
    let mut made = 0;
    let mut is_too_large = false;
    for evaluator in evaluators {
        if is_too_large && let Evaluator::Formula(formula) = evaluator {
            columns.push(column::nulls(&formula.ty().to_arrow(), piece.rows));
            continue;
        }
        let (values, failed) = evaluator.evaluate_undeferred(&piece, &failures)?;
        // A function may stop short of the batch's end, and then the others' values are cut to match.
        if values.len() < piece.rows {
            piece = piece.slice(0..values.len());
        }
        if is_bounded(evaluator) {
            bounded.push(columns.len());
            made += column::bytes(&values, 0..piece.rows);
        }
        columns.push(values);
        merge_failures(&mut failures, failed);
        if !is_too_large && made > MOST_MADE && made > MOST_MADE + piece.bytes() {
            let bytes_of =
                |rows| bounded.iter().map(|&position| column::bytes(&columns[position], 0..rows)).sum::<usize>();
            while piece.rows > 1 && bytes_of(piece.rows) > MOST_MADE / 2 {
                piece = piece.slice(0..piece.rows / 2);
            }
            made = bytes_of(piece.rows);
            is_too_large = made > MOST_MADE + piece.bytes();
            // A slice would keep the values of all rows in memory.
            let kept: Vec<u32> = (0..piece.rows as u32).collect();
            for values in columns.iter_mut().filter(|values| !is_too_large && values.len() > kept.len()) {
                *values = column::take(values, &kept)?;
            }
        }
    }
    if is_too_large {
        merge_failures(&mut failures, [(0, too_large())]);
    }
    failures.retain(|(row, _)| (*row as usize) < piece.rows);
    for values in columns.iter_mut().filter(|values| values.len() > piece.rows) {
        *values = values.slice(0, piece.rows);
    }
    Ok((piece, columns, failures))
}

/// The failure of a row that passes [`MOST_MADE`] by itself.
pub fn too_large() -> Failure {
    let most = format_size(MOST_MADE as u64);
    Failure::new(
        FailureKind::Output,
        format!("the values that SQL makes of one row would take more than {most} together"),
    )
}
