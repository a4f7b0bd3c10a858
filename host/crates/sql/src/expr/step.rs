//! The step for a query's WHERE and SELECT together. The columns are worked out only for the rows that are kept, and
//! only what they read is copied.

use std::cell::Cell;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, BooleanArray};
use cofferdam_data::base::units::format_size;
use cofferdam_data::base::{Error, Result};
use cofferdam_data::failure::{Failures, merge_failures};
use cofferdam_data::row::{Batch, Field, Schema, Selector, Type, column};
use cofferdam_engine::operator::{Collection, Emitter, Inlet, Operator, Passage, Port, Predicate};
use cofferdam_engine::quarantine::Quarantining;
use cofferdam_engine::state::MemoryBudget;
use cofferdam_engine::transforms::errors::Catcher;
use cofferdam_engine::transforms::expression::{Evaluator, Expression, MOST_MADE, evaluate_together, take_for};
use cofferdam_engine::transforms::{Binder, order};
use cofferdam_sandbox::InstancePool;
use datafusion::arrow::compute::FilterBuilder;

/// Adds a step that makes `columns` of the rows for which `keep` is true. A row that fails goes to `catcher` as it came in.
/// Returns the rows, and the step that gives the dead letters.
pub fn add_step(
    binder: &mut Binder<'_>,
    role: &'static str,
    input: &Collection,
    keep: Option<Expression>,
    mut columns: Vec<(String, Expression)>,
    catcher: &Arc<Catcher>,
) -> Result<(Collection, usize)> {
    let written = input.schema.clone();
    let calls_functions = keep.iter().chain(columns.iter().map(|(_, value)| value)).any(Expression::is_call);
    // A slow row that kept its place would stop the stream. So the rows are numbered, and sorted again after quarantine.
    let numbered = if calls_functions { order::number_stream(binder, input) } else { None };
    if numbered.is_some() {
        let number = Selector::column(written.fields().len(), Type::Int64);
        columns.push((order::NUMBER.into(), Expression::field(number)));
    }
    let input = numbered.as_ref().unwrap_or(input);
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
        input: written,
        memory: binder.job.memory.clone(),
        catcher: catcher.clone(),
        can_fail: !passage.fails.is_never(),
    });
    let make = move |pool: &InstancePool| Select {
        keep: keep.as_ref().map(|keep| keep.evaluator(pool)),
        values: values.iter().map(|value| value.evaluator(pool)).collect(),
        shared: shared.clone(),
    };
    if numbered.is_some() {
        let step = Quarantining::add_step(binder, role, input, make);
        return Ok((order::restore_stream(binder, &input.derive(step, Port::MAIN, schema))?, step));
    }
    let step = binder.mapping(role, input, calls_functions, make);
    binder.describe(step, passage);
    Ok((input.derive(step, Port::MAIN, schema), step))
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

thread_local! {
    /// The bytes that steps of queries have made, and hold while this thread runs the steps after them.
    static HELD: Cell<usize> = const { Cell::new(0) };
}

/// Emits `batch`, of which this step has made `bytes`. Each step's are bounded, but a chain of subqueries adds them up.
fn emit_within(memory: &MemoryBudget, bytes: usize, batch: Batch, out: &mut dyn Emitter) -> Result<()> {
    let before = HELD.get();
    if before + bytes > (memory.limit() / memory.threads()).max(2 * MOST_MADE) {
        let limit = format_size(memory.limit() as u64);
        return Err(Error::failed(format!(
            "the large values that the query makes, one from another, need more than the job's {limit} of memory"
        ))
        .help("raise the budget with `--memory`"));
    }
    HELD.set(before + bytes);
    let emitted = out.emit(batch);
    HELD.set(before);
    emitted
}

struct Shared {
    /// The input's columns that the values read.
    read: Vec<usize>,
    input: Schema,
    memory: Arc<MemoryBudget>,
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
            let (piece, columns, failed) = evaluate_together(&mut self.values, &rest, |_| true)?;
            let computed = columns.iter().zip(&self.values).filter(|(_, value)| value.is_formula());
            let bytes = computed.map(|(values, _)| column::bytes(values, 0..values.len())).sum();
            let made = passed(piece.with_columns(columns), &failed)?;
            merge_failures(
                &mut failures,
                failed.into_iter().map(|(row, failure)| (kept[done + row as usize], failure)),
            );
            if self.shared.catcher.catches(&failures) {
                emit_within(&self.shared.memory, bytes, made, out)?;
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
