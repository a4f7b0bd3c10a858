//! A tree of nodes as one of the engine's expressions.

use std::sync::Arc;

use arrow_array::ArrayRef;
use cofferdam_data::base::Result;
use cofferdam_data::failure::{Failures, merge_failures};
use cofferdam_data::row::{Batch, Type, column};
use cofferdam_engine::operator::Predicate;
use cofferdam_engine::transforms::call::{Call, Caller};
use cofferdam_engine::transforms::expression::{Formula, FormulaEvaluator, MOST_MADE, too_large};
use cofferdam_sandbox::InstancePool;

use super::node::{Evaluation, Node};
use crate::types;

pub struct SqlFormula {
    pub root: Arc<Node>,
    pub calls: Vec<Call>,
    pub ty: Type,
    pub outcomes: (Predicate, Predicate),
}

impl Formula for SqlFormula {
    fn ty(&self) -> &Type {
        &self.ty
    }

    fn columns(&self) -> &[usize] {
        &self.root.columns
    }

    fn calls_functions(&self) -> bool {
        !self.calls.is_empty()
    }

    fn outcomes(&self) -> (Predicate, Predicate) {
        self.outcomes.clone()
    }

    fn evaluator(&self, pool: &InstancePool) -> Box<dyn FormulaEvaluator> {
        let callers = self.calls.iter().map(|call| call.caller(pool)).collect();
        Box::new(SqlEvaluator { root: self.root.clone(), ty: self.ty.clone(), callers, most_rows: usize::MAX })
    }
}

struct SqlEvaluator {
    root: Arc<Node>,
    ty: Type,
    callers: Vec<Caller>,
    /// After an operation has stopped short, fewer rows are begun, since the work on those that it leaves is lost.
    most_rows: usize,
}

impl FormulaEvaluator for SqlEvaluator {
    fn ty(&self) -> &Type {
        &self.ty
    }

    fn evaluate(&mut self, batch: &Batch) -> Result<(ArrayRef, Failures)> {
        if batch.rows > self.most_rows {
            return self.evaluate(&batch.slice(0..self.most_rows));
        }
        let read: usize =
            self.root.columns.iter().map(|&read| column::bytes(&batch.columns[read], 0..batch.rows)).sum();
        let mut evaluation = Evaluation::new(&mut self.callers, batch.rows, MOST_MADE + read);
        let (mut values, mut failures) = evaluation.evaluate(&self.root, batch)?;
        let end = evaluation.end;
        if end == 0 && batch.rows == 1 {
            return Ok((column::nulls(&self.ty.to_arrow(), 1), vec![(0, too_large())]));
        }
        if end == 0 && batch.rows > 1 {
            drop(values);
            self.most_rows = batch.rows.div_ceil(8);
            return self.evaluate(batch);
        }
        if (end as usize) < batch.rows {
            self.most_rows = end as usize;
            values = values.slice(0, end as usize);
            failures.retain(|(row, _)| *row < end);
        } else {
            self.most_rows = self.most_rows.saturating_mul(2);
        }
        let (values, unfit) = types::to_ours(&values)?;
        merge_failures(&mut failures, unfit);
        Ok((values, failures))
    }

    fn arrange(&self, batch: Batch) -> Result<Batch> {
        self.callers.iter().try_fold(batch, |batch, caller| caller.arrange(batch))
    }

    fn close(&mut self) -> Result<()> {
        for caller in &mut self.callers {
            caller.close()?;
        }
        Ok(())
    }
}
