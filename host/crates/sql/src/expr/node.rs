//! A compiled expression is a tree of nodes. Each gives a value for every row that it is shown, with null and a failure
//! for the rows that fail in it. An operand that only some rows need is shown only those.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, UInt32Array, make_array, new_null_array};
use arrow_schema::DataType;
use cofferdam_data::base::{Error, Result};
use cofferdam_data::failure::{Failure, Failures, merge_failures};
use cofferdam_data::row::{Batch, Type, column, convert_column};
use cofferdam_engine::transforms::call::Caller;
use cofferdam_engine::transforms::expression::{Junction, take_for};
use datafusion::arrow::array::MutableArrayData;
use datafusion::arrow::compute::{is_not_null, nullif, take};
use datafusion::logical_expr::{ColumnarValue, Operator};
use datafusion::physical_expr_common::datum::apply_cmp;

use super::floats::canonical_values;
use super::growth;
use super::kernel::Kernel;
use crate::types;

pub struct Node {
    pub operation: Operation,
    pub ty: DataType,
    /// The columns that it reads, in its operands too.
    pub columns: Vec<usize>,
}

pub enum Operation {
    Column(usize),
    Kernel(Kernel, Vec<Node>),
    Junction(Junction, Vec<Node>),
    /// With a `subject`, the first of each pair is a value to compare that with. Otherwise it is a condition.
    Case {
        subject: Option<Box<Node>>,
        branches: Vec<(Node, Node)>,
        otherwise: Option<Box<Node>>,
    },
    Coalesce(Vec<Node>),
    /// A condition, with true for the rows that fail in it.
    MayHold(Box<Node>),
    /// A sandboxed function, by its position among the callers, and all that it takes.
    Call(usize, Box<Node>),
}

/// Rows that follow each other are copied together, where there are about so many in a run.
const LONG_RUN: usize = 16;

type Evaluated = Result<(ArrayRef, Failures)>;

/// One evaluation of a tree, on one batch.
pub struct Evaluation<'a> {
    callers: &'a mut [Caller],
    /// The rows of that batch that are being worked on. A node's batch holds some of them, in this order.
    shown: Vec<u32>,
    /// An operation with large results may stop short. Then the rows from here on are left for later, and their values mean nothing.
    pub end: u32,
    /// The bytes of the operands that have been made and are yet to be used, and the most that there may be.
    held: usize,
    most_held: usize,
}

impl<'a> Evaluation<'a> {
    pub fn new(callers: &'a mut [Caller], rows: usize, most_held: usize) -> Self {
        Self { callers, shown: (0..rows as u32).collect(), end: rows as u32, held: 0, most_held }
    }

    /// If the values become too large to hold, all rows are left for later, and [`end`](Self::end) is 0.
    pub fn evaluate(&mut self, node: &Node, batch: &Batch) -> Evaluated {
        if self.end == 0 {
            return Ok((new_null_array(&node.ty, batch.rows), Failures::new()));
        }
        let held_before = self.held;
        let (values, failures) = self.operate(node, batch)?;
        if !matches!(node.operation, Operation::Column(_)) {
            self.held = held_before + growth::bytes(&values, 0..values.len());
        }
        if self.held > self.most_held {
            self.end = 0;
        }
        Ok((values, failures))
    }

    fn operate(&mut self, node: &Node, batch: &Batch) -> Evaluated {
        match &node.operation {
            Operation::Column(column) => Ok((types::to_planned(&batch.columns[*column], &node.ty)?, Failures::new())),
            Operation::Kernel(kernel, operands) => self.kernel(kernel, operands, batch),
            Operation::Junction(junction, operands) => {
                junction.evaluate(batch.rows, operands, |operand, rows| self.evaluate_some(operand, batch, rows))
            }
            Operation::Case { subject, branches, otherwise } => {
                self.case(subject.as_deref(), branches, otherwise.as_deref(), batch)?.finish(&node.ty)
            }
            Operation::Coalesce(operands) => self.coalesce(operands, batch)?.finish(&node.ty),
            Operation::MayHold(condition) => {
                let (tests, failed) = self.evaluate(condition, batch)?;
                Ok((true_where_failed(tests, &failed), Failures::new()))
            }
            Operation::Call(caller, argument) => self.call(*caller, argument, batch, &node.ty)?.finish(&node.ty),
        }
    }

    /// The values and the failures are by position in `rows`.
    fn evaluate_some(&mut self, node: &Node, batch: &Batch, rows: &[u32]) -> Evaluated {
        if rows.len() == batch.rows {
            return self.evaluate(node, batch);
        }
        let shown = rows.iter().map(|&row| self.shown[row as usize]).collect();
        let all = std::mem::replace(&mut self.shown, shown);
        let evaluated = self.evaluate(node, &take_for(batch, &node.columns, rows)?);
        self.shown = all;
        evaluated
    }

    /// How many of the rows that are shown come before the end.
    fn wanted(&self) -> usize {
        self.shown.partition_point(|&row| row < self.end)
    }

    fn kernel(&mut self, kernel: &Kernel, operands: &[Node], batch: &Batch) -> Evaluated {
        let mut columns = Vec::new();
        let mut failures = Failures::new();
        for operand in operands {
            let (values, failed) = self.evaluate(operand, batch)?;
            columns.push(values);
            merge_failures(&mut failures, failed);
        }
        let wanted = self.wanted();
        if wanted < batch.rows {
            columns = columns.iter().map(|values| values.slice(0, wanted)).collect();
        }
        let (mut values, failed) = kernel.evaluate(columns, wanted)?;
        if values.len() < batch.rows {
            self.end = self.end.min(self.shown[values.len()]);
            let rest = new_null_array(&kernel.ty, batch.rows - values.len());
            values = column::concat(&Type::Any, &[values, rest])?;
        }
        // Such an operation as IS NULL has an answer for the null that stands for a failure.
        if failures.iter().any(|(row, _)| values.is_valid(*row as usize)) && kernel.ty != DataType::Null {
            let mut has_failed = vec![false; batch.rows];
            failures.iter().for_each(|(row, _)| has_failed[*row as usize] = true);
            values = nullif(&values, &BooleanArray::from(has_failed))?;
        }
        merge_failures(&mut failures, failed);
        Ok((values, failures))
    }

    fn case(
        &mut self,
        subject: Option<&Node>,
        branches: &[(Node, Node)],
        otherwise: Option<&Node>,
        batch: &Batch,
    ) -> Result<Results> {
        let mut results = Results::new(batch.rows);
        let mut open: Vec<u32> = (0..batch.rows as u32).collect();
        let mut subjects = None;
        if let Some(subject) = subject {
            let (values, failed) = self.evaluate(subject, batch)?;
            open = Batch::rows_except(batch.rows, failed.iter().map(|(row, _)| *row));
            results.failures = failed;
            subjects = Some(values);
        }
        for (when, then) in branches {
            if open.is_empty() {
                break;
            }
            let (mut tests, failed) = self.evaluate_some(when, batch, &open)?;
            if let Some(subjects) = &subjects {
                tests = equal(column::take_or_share(subjects, &open)?, tests)?;
            }
            let chosen = results.choose(&mut open, tests.as_boolean(), failed);
            if !chosen.is_empty() {
                results.add(&chosen, self.evaluate_some(then, batch, &chosen)?);
            }
        }
        if let Some(otherwise) = otherwise.filter(|_| !open.is_empty()) {
            results.add(&open, self.evaluate_some(otherwise, batch, &open)?);
        }
        Ok(results)
    }

    fn coalesce(&mut self, operands: &[Node], batch: &Batch) -> Result<Results> {
        let mut results = Results::new(batch.rows);
        let mut open: Vec<u32> = (0..batch.rows as u32).collect();
        for operand in operands {
            if open.is_empty() {
                break;
            }
            let (values, failed) = self.evaluate_some(operand, batch, &open)?;
            let are_present = is_not_null(&values)?;
            results.add(&open, (values, Failures::new()));
            results.choose(&mut open, &are_present, failed);
        }
        Ok(results)
    }

    fn call(&mut self, caller: usize, argument: &Node, batch: &Batch, ty: &DataType) -> Result<Results> {
        let mut results = Results::new(batch.rows);
        let (arguments, failed) = self.evaluate(argument, batch)?;
        let (arguments, unfit) = types::to_ours(&arguments)?;
        results.failures = failed;
        merge_failures(&mut results.failures, unfit);
        let wanted = self.wanted();
        let failed = results.failures.iter().map(|(row, _)| *row).filter(|&row| (row as usize) < wanted);
        let rows = Batch::rows_except(wanted, failed);
        if rows.is_empty() {
            return Ok(results);
        }
        let processed = self.callers[caller].process(&batch.with_columns(vec![arguments]).take(&rows)?)?;
        if let Some(&next) = rows.get(processed.rows) {
            self.end = self.shown[next as usize];
        }
        let output = &processed.outputs[0];
        // A function may give a narrower type once it knows its arguments' than it gave to the planner.
        let (values, conversion_errors) = convert_column(&output.values, &types::type_of(ty)?)?;
        let parents: Vec<u32> = output.parents.iter().map(|&parent| rows[parent as usize]).collect();
        results.add(&parents, (values, Failure::of_conversion_errors(conversion_errors)));
        results.fail(&rows, processed.failures);
        Ok(results)
    }
}

fn true_where_failed(tests: ArrayRef, failed: &Failures) -> ArrayRef {
    if failed.is_empty() {
        return tests;
    }
    let mut answers: Vec<bool> = tests.as_boolean().iter().map(|answer| answer == Some(true)).collect();
    for (row, _) in failed {
        answers[*row as usize] = true;
    }
    Arc::new(BooleanArray::from(answers))
}

fn equal(left: ArrayRef, right: ArrayRef) -> Result<ArrayRef> {
    let rows = left.len();
    let right = types::to_planned(&right, left.data_type())?;
    let [left, right] = [left, right].map(|values| ColumnarValue::Array(canonical_values(values)));
    let answers = apply_cmp(Operator::Eq, &left, &right);
    answers.and_then(|answers| answers.into_array(rows)).map_err(Error::internal)
}

/// As [`column::scatter`], but faster if few of the `length` rows are missing.
fn with_gaps(values: &ArrayRef, rows: &[u32], length: usize) -> Result<ArrayRef> {
    let data = values.to_data();
    let mut spread = MutableArrayData::new(vec![&data], true, length);
    let mut done = 0;
    for run in rows.chunk_by(|row, next| row + 1 == *next) {
        spread.try_extend_nulls(run[0] as usize - spread.len())?;
        spread.try_extend(0, done, done + run.len())?;
        done += run.len();
    }
    spread.try_extend_nulls(length - spread.len())?;
    Ok(make_array(spread.freeze()))
}

/// Gathers a column from values that were worked out for some of its rows at a time. The others are null.
struct Results {
    rows: usize,
    /// Each with its rows, which are in order. A later value replaces an earlier one.
    pieces: Vec<(Vec<u32>, ArrayRef)>,
    failures: Failures,
}

impl Results {
    fn new(rows: usize) -> Self {
        Self { rows, pieces: Vec::new(), failures: Failures::new() }
    }

    fn add(&mut self, rows: &[u32], (values, failed): (ArrayRef, Failures)) {
        self.pieces.push((rows.to_vec(), values));
        self.fail(rows, failed);
    }

    fn fail(&mut self, rows: &[u32], failed: Failures) {
        merge_failures(&mut self.failures, failed.into_iter().map(|(place, failure)| (rows[place as usize], failure)));
    }

    /// Takes the rows whose test is true out of `open`, and returns them. Those whose test failed leave it too.
    fn choose(&mut self, open: &mut Vec<u32>, tests: &BooleanArray, failed: Failures) -> Vec<u32> {
        let are_true = tests.nulls().map_or_else(|| tests.values().clone(), |known| tests.values() & known.inner());
        let chosen = are_true.set_indices().map(|place| open[place]).collect();
        let has_passed = |place: &u32| failed.binary_search_by_key(place, |(failed, _)| *failed).is_err();
        let rest = (!&are_true).set_indices_u32().filter(has_passed).map(|place| open[place as usize]).collect();
        self.fail(open, failed);
        *open = rest;
        chosen
    }

    fn finish(self, ty: &DataType) -> Evaluated {
        let mut columns = Vec::new();
        for (_, values) in &self.pieces {
            columns.push(types::to_planned(values, ty)?);
        }
        let values = match &columns[..] {
            [] => new_null_array(ty, self.rows),
            [whole] if whole.len() == self.rows => whole.clone(),
            [most] if (self.rows - most.len()) * LONG_RUN < self.rows => with_gaps(most, &self.pieces[0].0, self.rows)?,
            _ => {
                let mut sources = vec![None; self.rows];
                for (source, &row) in (0u32..).zip(self.pieces.iter().flat_map(|(rows, _)| rows)) {
                    sources[row as usize] = Some(source);
                }
                take(&column::concat(&Type::Any, &columns)?, &UInt32Array::from(sources), None)?
            }
        };
        Ok((values, self.failures))
    }
}
