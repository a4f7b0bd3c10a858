//! One of DataFusion's operations, with blame. It gets all rows at once. If that fails, it gets them in parts, and so on
//! down to single rows, and a row is blamed when it fails alone.
//!
//! So a row is tried once for each level, of which a full batch has five. If all rows fail there are 8/7 as many calls as rows.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Once};

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, new_null_array};
use arrow_schema::{ArrowError, DataType, SchemaRef};
use cofferdam_data::base::{Result, text};
use cofferdam_data::failure::{Failure, FailureKind, Failures};
use cofferdam_data::row::{Type, column};
use datafusion::common::{DataFusionError, exec_err};
use datafusion::physical_expr::PhysicalExpr;

use super::growth::{self, MOST_BYTES, TooLarge};
use crate::types;

const PARTS: usize = 8;
const LONGEST_MESSAGE: usize = 1000;

pub struct Kernel {
    pub expr: Arc<dyn PhysicalExpr>,
    /// Has a field for each use of an operand.
    pub operands: SchemaRef,
    pub ty: DataType,
    /// What its literals would take in each row.
    pub literal_bytes: usize,
}

/// What a kernel has made of its first rows.
#[derive(Default)]
struct Done {
    pieces: Vec<ArrayRef>,
    failures: Failures,
    rows: usize,
    /// Whether some part was too large to make at once. Then the kernel stops when it has made enough.
    is_bulky: bool,
    bytes: usize,
}

impl Kernel {
    /// The values for some of the first `rows`, at least one, with null where a row failed.
    pub fn evaluate(&self, operands: Vec<ArrayRef>, rows: usize) -> Result<(ArrayRef, Failures)> {
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(self.operands.clone(), operands, &options)?;
        let mut done = Done::default();
        match self.attempt(&batch) {
            Ok(values) => return Ok((types::to_planned(&values, &self.ty)?, Failures::new())),
            Err(error) => self.search(&batch, &error, &mut done)?,
        }
        Ok((column::concat(&Type::Any, &done.pieces)?, done.failures))
    }

    /// Tries each part of `batch`, which has failed with `error`.
    fn search(&self, batch: &RecordBatch, error: &DataFusionError, done: &mut Done) -> Result<()> {
        done.is_bulky |= is_too_large(error);
        let size = batch.num_rows().div_ceil(PARTS).max(1);
        for start in (0..batch.num_rows().max(1)).step_by(size) {
            if done.is_bulky && done.bytes > MOST_BYTES {
                break;
            }
            let part = part(batch, start, size.min(batch.num_rows() - start))?;
            let values = match self.attempt(&part) {
                Ok(values) => types::to_planned(&values, &self.ty)?,
                Err(error) if part.num_rows() > 1 => {
                    self.search(&part, &error, done)?;
                    continue;
                }
                Err(error) => {
                    done.failures.extend((part.num_rows() == 1).then(|| (done.rows as u32, failure(&error))));
                    new_null_array(&self.ty, part.num_rows())
                }
            };
            done.rows += values.len();
            done.bytes += growth::bytes(&values, 0..values.len());
            done.pieces.push(values);
        }
        Ok(())
    }

    fn attempt(&self, batch: &RecordBatch) -> Result<ArrayRef, DataFusionError> {
        if !self.ty.is_primitive() && self.ty != DataType::Boolean {
            self.check_size(batch)?;
        }
        without_panics(|| self.expr.evaluate(batch)?.into_array_of_size(batch.num_rows()))
    }

    /// An operation such as `||` can make as much as all its operands together, and a query can nest those to double it again and again.
    fn check_size(&self, batch: &RecordBatch) -> Result<(), TooLarge> {
        let sizes = batch.columns().iter().map(|values| growth::bytes(values, 0..values.len()));
        let total = sizes.clone().sum::<usize>() + self.literal_bytes * batch.num_rows();
        if total > MOST_BYTES + sizes.max().unwrap_or(0) { Err(TooLarge("an expression".into())) } else { Ok(()) }
    }
}

/// A slice of lists still has the items of all rows, and some kernels work on those, so lists are copied.
fn part(batch: &RecordBatch, start: usize, rows: usize) -> Result<RecordBatch> {
    if !batch.columns().iter().any(|values| values.data_type().is_nested()) {
        return Ok(batch.slice(start, rows));
    }
    let rows: Vec<u32> = (start as u32..(start + rows) as u32).collect();
    let columns = batch.columns().iter().map(|values| column::take(values, &rows));
    Ok(RecordBatch::try_new(batch.schema(), columns.collect::<Result<_>>()?)?)
}

fn is_too_large(error: &DataFusionError) -> bool {
    matches!(error.find_root(), DataFusionError::External(cause) if cause.is::<TooLarge>())
}

fn failure(error: &DataFusionError) -> Failure {
    let message = match error.find_root() {
        DataFusionError::ArrowError(cause, _) => match &**cause {
            ArrowError::DivideByZero => "division by zero".to_owned(),
            ArrowError::CastError(message)
            | ArrowError::ParseError(message)
            | ArrowError::ComputeError(message)
            | ArrowError::InvalidArgumentError(message) => message.clone(),
            ArrowError::ArithmeticOverflow(message) => {
                format!("overflow: {}", message.trim_start_matches("Overflow happened on: "))
            }
            other => other.to_string(),
        },
        DataFusionError::Internal(message) => message.clone(),
        other => other.message().into_owned(),
    };
    let kind = if is_too_large(error) { FailureKind::Output } else { FailureKind::Invalid };
    Failure::new(kind, text::shorten(&message, LONGEST_MESSAGE))
}

thread_local! {
    static EXPECTS_PANICS: Cell<bool> = const { Cell::new(false) };
}

/// Turns a kernel's panic into its error. The message goes into a dead letter, so it is not printed as well.
fn without_panics<T>(work: impl FnOnce() -> Result<T, DataFusionError>) -> Result<T, DataFusionError> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if !EXPECTS_PANICS.get() {
                print(panic);
            }
        }));
    });
    EXPECTS_PANICS.set(true);
    let outcome = catch_unwind(AssertUnwindSafe(work));
    EXPECTS_PANICS.set(false);
    outcome.unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        exec_err!("a built-in function panicked: {}", message.unwrap_or("it gave no reason"))
    })
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use arrow_array::cast::AsArray;
    use arrow_array::types::Int64Type;
    use arrow_array::{Array, Int64Array};
    use arrow_schema::{Field, Schema};
    use datafusion::logical_expr::{ColumnarValue, Volatility, col, create_udf};
    use datafusion::physical_expr::planner::logical2physical;

    use super::*;

    /// Runs a kernel that panics on a multiple of `every`, on the numbers below 4096. Also gives how often it was called.
    fn run(every: i64) -> (ArrayRef, Failures, usize) {
        let calls = Arc::new(AtomicUsize::new(0));
        let counted = calls.clone();
        let fragile = move |arguments: &[ColumnarValue]| {
            counted.fetch_add(1, Relaxed);
            let numbers = arguments[0].to_array(1)?;
            assert!(numbers.as_primitive::<Int64Type>().values().iter().all(|n| n % every != 0), "a multiple");
            Ok(arguments[0].clone())
        };
        let function =
            create_udf("fragile", vec![DataType::Int64], DataType::Int64, Volatility::Immutable, Arc::new(fragile));
        let operands = Arc::new(Schema::new(vec![Field::new("n", DataType::Int64, true)]));
        let expr = logical2physical(&function.call(vec![col("n")]), &operands);
        let kernel = Kernel { expr, operands, ty: DataType::Int64, literal_bytes: 0 };
        let (values, failures) = kernel.evaluate(vec![Arc::new(Int64Array::from_iter_values(0..4096))], 4096).unwrap();
        (values, failures, calls.load(Relaxed))
    }

    #[test]
    fn a_panic_costs_its_row_and_few_calls() {
        let (values, failures, calls) = run(3000);
        assert_eq!(Vec::from_iter(failures.iter().map(|(row, _)| *row)), [0, 3000]);
        assert_eq!(failures[0].1.message, "a built-in function panicked: a multiple");
        let expected: Int64Array = (0..4096).map(|n| (n % 3000 != 0).then_some(n)).collect();
        assert_eq!(values.as_primitive::<Int64Type>(), &expected);
        assert_eq!(calls, 1 + 8 + 2 * 3 * 8);
    }

    #[test]
    fn all_rows_can_fail_at_little_more_than_a_call_each() {
        let (values, failures, calls) = run(1);
        assert_eq!((values.null_count(), failures.len()), (4096, 4096));
        assert!(calls <= 4096 * 8 / 7, "{calls}");
    }
}
