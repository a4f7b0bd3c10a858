//! The step for a query's WHERE and SELECT together. The columns are worked out only for the rows that are kept, and
//! only what they read is copied.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, BooleanArray};
use cofferdam_data::base::Result;
use cofferdam_data::failure::{Failures, merge_failures};
use cofferdam_data::row::{Batch, Field, Schema};
use cofferdam_engine::operator::{Collection, Emitter, Inlet, Operator, Passage, Port, Predicate};
use cofferdam_engine::transforms::Binder;
use cofferdam_engine::transforms::errors::Catcher;
use cofferdam_engine::transforms::expression::{Evaluator, Expression, evaluate_together, take_for};
use datafusion::arrow::compute::FilterBuilder;

/// Adds a step that makes `columns` of the rows for which `keep` is true. A row that fails goes to `catcher` as it came in.
pub fn add_step(
    binder: &mut Binder<'_>,
    role: &'static str,
    input: &Collection,
    keep: Option<Expression>,
    columns: Vec<(String, Expression)>,
    catcher: &Arc<Catcher>,
) -> Collection {
    let fields = columns.iter().map(|(name, value)| {
        let origins = value.column().map(|column| input.schema.fields()[column].origins.clone());
        Field::new(name, value.ty().clone()).with_origins(origins.unwrap_or_default())
    });
    let schema = Schema::Fixed(fields.collect());
    let values: Vec<_> = columns.into_iter().map(|(_, value)| value).collect();
    let passage = passage(keep.as_ref(), &values);
    let mut read: Vec<usize> = values.iter().flat_map(|value| columns_of(value, &input.schema)).collect();
    read.sort_unstable();
    read.dedup();
    let shared = Arc::new(Shared {
        read,
        input: input.schema.clone(),
        catcher: catcher.clone(),
        can_fail: !passage.fails.is_never(),
    });
    let calls_functions = keep.iter().chain(&values).any(Expression::is_call);
    let step = binder.mapping(role, input, calls_functions, move |pool| Select {
        keep: keep.as_ref().map(|keep| keep.evaluator(pool)),
        values: values.iter().map(|value| value.evaluator(pool)).collect(),
        shared: shared.clone(),
    });
    binder.describe(step, passage);
    input.derive(step, Port::MAIN, schema)
}

fn passage(keep: Option<&Expression>, values: &[Expression]) -> Passage {
    let (keeps, fails) = keep.map_or((Predicate::ALWAYS, Predicate::NEVER), Expression::outcomes);
    let fails_later = Predicate::all([keeps.clone(), Predicate::any(values.iter().map(|value| value.outcomes().1))]);
    Passage {
        keeps,
        fails: Predicate::any([fails, fails_later]),
        columns: values.iter().map(Expression::column).collect(),
    }
}

fn columns_of(value: &Expression, schema: &Schema) -> Vec<usize> {
    match (value, value.column()) {
        (Expression::Formula(formula), _) => formula.columns().to_vec(),
        (_, Some(column)) => vec![column],
        _ => (0..schema.fields().len()).collect(),
    }
}

/// Failures are mostly few, and Arrow's filter copies the runs between them whole.
fn passed(batch: Batch, failures: &Failures) -> Result<Batch> {
    if failures.is_empty() {
        return Ok(batch);
    }
    let mut has_passed = vec![true; batch.rows];
    for (row, _) in failures {
        has_passed[*row as usize] = false;
    }
    let filter = FilterBuilder::new(&BooleanArray::from(has_passed)).optimize().build();
    let columns = batch.columns.iter().map(|values| filter.filter(values)).collect::<Result<_, _>>()?;
    Ok(batch.with_columns(Vec::new()).without(failures.iter().map(|(row, _)| *row))?.with_columns(columns))
}

struct Shared {
    /// The input's columns that the values read.
    read: Vec<usize>,
    input: Schema,
    catcher: Arc<Catcher>,
    /// A step that cannot fail does not report its rows as passed, which would hide that all fail in a later one.
    can_fail: bool,
}

struct Select {
    keep: Option<Evaluator>,
    values: Vec<Evaluator>,
    shared: Arc<Shared>,
}

impl Select {
    /// Works out the values for the `kept` rows of `batch`. Those that failed in the condition are among the others.
    fn select(&mut self, batch: &Batch, kept: &[u32], mut failures: Failures, out: &mut dyn Emitter) -> Result<()> {
        let mut rest = take_for(batch, &self.shared.read, kept)?;
        let mut done = 0;
        while rest.rows > 0 && self.shared.catcher.catches(&failures) {
            let (piece, columns, failed) = evaluate_together(&mut self.values, &rest)?;
            let made = passed(piece.with_columns(columns), &failed)?;
            merge_failures(
                &mut failures,
                failed.into_iter().map(|(row, failure)| (kept[done + row as usize], failure)),
            );
            if self.shared.catcher.catches(&failures) {
                out.emit(made)?;
            }
            done += piece.rows;
            rest = rest.slice(piece.rows..rest.rows);
        }
        let Shared { input, catcher, can_fail, .. } = &*self.shared;
        if *can_fail || !failures.is_empty() {
            catcher.divert_failures_with(batch, &failures, |failed| input.rows(failed), out)?;
        }
        Ok(())
    }
}

impl Operator for Select {
    fn push(&mut self, _: Inlet, batch: Batch, out: &mut dyn Emitter) -> Result<()> {
        let mut rest = self.keep.iter().chain(&self.values).try_fold(batch, |batch, each| each.arrange(batch))?;
        while rest.rows > 0 {
            let Some(keep) = &mut self.keep else {
                return self.select(&rest, &Batch::rows_except(rest.rows, []), Failures::new(), out);
            };
            let (tests, failures) = keep.evaluate(&rest)?;
            let tests = tests.as_boolean();
            let are_true = tests.nulls().map_or_else(|| tests.values().clone(), |known| tests.values() & known.inner());
            self.select(&rest.slice(0..tests.len()), &Vec::from_iter(are_true.set_indices_u32()), failures, out)?;
            rest = rest.slice(tests.len()..rest.rows);
        }
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        for evaluator in self.keep.iter_mut().chain(&mut self.values) {
            evaluator.close()?;
        }
        Ok(())
    }
}
