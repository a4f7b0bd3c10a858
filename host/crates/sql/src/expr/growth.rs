//! Built-ins whose result can be far larger than their arguments, such as `repeat`. They run outside the sandbox, where
//! running out of memory would end the process. So each first works out how much it would make.
//!
//! A row that asks for too much fails. Rows that only do so together are tried again, fewer at a time.

use std::fmt;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Int64Type, IntervalMonthDayNanoType};
use arrow_array::{Array, ArrayRef};
use arrow_schema::{DataType, FieldRef, TimeUnit};
use cofferdam_data::base::units::format_size;
use cofferdam_data::row::{Batch, column};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DataFusionError, Result, ScalarValue};
use datafusion::execution::SessionStateDefaults;
use datafusion::logical_expr::{
    BinaryExpr, Cast, ColumnarValue, Expr, Operator, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
    Signature, TryCast,
};

use super::arithmetic::Checked;
use super::mended::mended;

/// The most that an operation may make at once, beyond the size of its largest operand.
pub const MOST_BYTES: usize = Batch::BYTES;
/// A larger constant is made with each batch, and not while the query is planned, where nothing counts its memory.
const MOST_FOLDED_BYTES: f64 = 1024.0;
/// So many copies of a batch's columns may be held at once with no count of their bytes.
const MOST_UNCOUNTED_COPIES: usize = 8;

/// These speak of Arrow's types or of DataFusion's files. Some could forge a value of type `any`.
const LEFT_OUT: [&str; 11] = [
    "arrow_cast",
    "arrow_try_cast",
    "arrow_field",
    "arrow_metadata",
    "cast_to_type",
    "try_cast_to_type",
    "with_metadata",
    "union_extract",
    "union_tag",
    "input_file_name",
    "file_row_index",
];

/// The bytes that a function would make of one row. It is a float so that it cannot overflow.
type Estimate = fn(&Arguments) -> f64;

const ESTIMATES: [(&str, Estimate); 17] = [
    ("repeat", |row| row.bytes(0) * row.count(1)),
    ("lpad", |row| row.count(1)),
    ("rpad", |row| row.count(1)),
    ("replace", |row| row.occurrences(1, 0) * row.bytes(2)),
    ("concat_ws", |row| row.bytes(0) * row.columns.len() as f64),
    // These two take every byte for a match, and every pair of bytes for a step. That is seldom so, hence the allowance.
    ("regexp_replace", |row| {
        if row.text(3).contains('g') { row.bytes(0) * row.bytes(2) / 16.0 } else { row.groups(2, '\\') }
    }),
    ("levenshtein", |row| row.bytes(0) * row.bytes(1) / 16.0),
    ("regexp_match", |row| row.groups(1, '(')),
    ("range", Arguments::series),
    ("generate_series", Arguments::series),
    ("array_repeat", |row| row.slot(0) * row.count(1)),
    ("array_resize", |row| row.slot(2).max(row.null_slot(0)) * row.count(1)),
    ("array_replace_all", |row| row.items(0) * row.slot(2)),
    ("array_replace_n", |row| row.items(0).min(row.count(3)) * row.slot(2)),
    ("array_to_string", |row| row.items(0) * (row.bytes(1) + row.bytes(2))),
    ("arrays_zip", |row| {
        (0..row.columns.len()).map(|list| row.items(list) * 8.0).fold(0.0, f64::max) * row.columns.len() as f64
    }),
    ("string_to_array", |row| row.occurrences(1, 0) * 4.0),
];

/// DataFusion's scalar functions, as a query gets them.
pub fn scalar_functions() -> Vec<Arc<ScalarUDF>> {
    let mut functions = SessionStateDefaults::default_scalar_functions();
    functions.retain(|function| !LEFT_OUT.contains(&function.name()));
    for function in &mut functions {
        if let Some(estimate) = ESTIMATES.iter().position(|(name, _)| *name == function.name()) {
            *function = Arc::new(Bounded { inner: function.clone(), estimate }.into());
        }
    }
    functions.into_iter().map(mended).collect()
}

/// Whether the values of `exprs` for a whole batch may be too large to hold.
pub fn may_grow(exprs: &[Expr]) -> bool {
    let grows = |part: &Expr| Ok(matches!(part, Expr::ScalarFunction(call) if call.func.inner().is::<Bounded>()));
    exprs.iter().any(|expr| expr.exists(grows).unwrap_or(true)) || makes_many_copies(exprs)
}

pub fn makes_many_copies<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> bool {
    exprs.into_iter().map(copies).sum::<usize>() > MOST_UNCOUNTED_COPIES
}

/// How many operations in `expr` may each hold a copy of some text or list at the same time.
fn copies(expr: &Expr) -> usize {
    let own = match expr {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::And | Operator::Or, right }) => {
            return copies(left).max(copies(right));
        }
        Expr::BinaryExpr(BinaryExpr { op, .. }) => *op == Operator::StringConcat,
        Expr::ScalarFunction(call) => !call.func.inner().is::<Checked>() && call.name() != "get_field",
        Expr::AggregateFunction(call) => call.params.filter.is_some(),
        Expr::Cast(Cast { field, .. }) | Expr::TryCast(TryCast { field, .. }) => !field.data_type().is_primitive(),
        Expr::Case(_) => true,
        _ => false,
    };
    let mut all = usize::from(own);
    // The visit has no way to fail.
    let _ = expr.apply_children(|operand| {
        all += copies(operand);
        Ok(TreeNodeRecursion::Continue)
    });
    all
}

/// The error of an operation that would make more than [`MOST_BYTES`].
#[derive(Debug)]
pub struct TooLarge(pub String);

impl fmt::Display for TooLarge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} would take more than {} for one row", self.0, format_size(MOST_BYTES as u64))
    }
}

impl std::error::Error for TooLarge {}

impl From<TooLarge> for DataFusionError {
    fn from(cause: TooLarge) -> Self {
        Self::External(Box::new(cause))
    }
}

/// The bytes of some rows, in any of the layouts that DataFusion gives text and lists.
pub fn bytes(values: &dyn Array, rows: std::ops::Range<usize>) -> usize {
    let of_views = |views: &[u128]| views[rows.clone()].iter().map(|view| *view as u32 as usize).sum();
    match values.data_type() {
        DataType::Utf8View => of_views(values.as_string_view().views()),
        DataType::BinaryView => of_views(values.as_binary_view().views()),
        DataType::LargeUtf8 => {
            let offsets = values.as_string::<i64>().offsets();
            (offsets[rows.end] - offsets[rows.start]) as usize
        }
        DataType::List(_) => {
            let lists = values.as_list::<i32>();
            4 * rows.len() + bytes(lists.values(), column::extent(lists.offsets(), rows))
        }
        DataType::Struct(_) => values.as_struct().columns().iter().map(|child| bytes(child, rows.clone())).sum(),
        _ => column::bytes(values, rows),
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Bounded {
    inner: Arc<ScalarUDF>,
    /// Its position in [`ESTIMATES`].
    estimate: usize,
}

impl ScalarUDFImpl for Bounded {
    fn name(&self) -> &str {
        self.inner.name()
    }

    fn aliases(&self) -> &[String] {
        self.inner.aliases()
    }

    fn signature(&self) -> &Signature {
        self.inner.signature()
    }

    fn coerce_types(&self, arguments: &[DataType]) -> Result<Vec<DataType>> {
        self.inner.coerce_types(arguments)
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.inner.return_type(arguments)
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs) -> Result<FieldRef> {
        self.inner.return_field_from_args(arguments)
    }

    fn should_evaluate_const(&self, arguments: &[&ScalarValue]) -> bool {
        let columns = arguments.iter().map(|value| value.to_array()).collect::<Result<_>>();
        columns.is_ok_and(|columns| ESTIMATES[self.estimate].1(&Arguments { columns, row: 0 }) <= MOST_FOLDED_BYTES)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let columns = call.args.iter().map(|argument| match argument {
            ColumnarValue::Array(values) => Ok(values.clone()),
            ColumnarValue::Scalar(value) => value.to_array(),
        });
        let mut arguments = Arguments { columns: columns.collect::<Result<_>>()?, row: 0 };
        let mut total = 0.0;
        for row in 0..call.number_rows {
            arguments.row = row;
            total += ESTIMATES[self.estimate].1(&arguments).max(0.0);
        }
        if total > MOST_BYTES as f64 {
            return Err(TooLarge(format!("`{}`", self.name())).into());
        }
        self.inner.invoke_with_args(call)
    }
}

/// One row of a call's arguments, which are known by position. One that is null or missing counts as nothing.
struct Arguments {
    /// A constant is a column of one row.
    columns: Vec<ArrayRef>,
    row: usize,
}

impl Arguments {
    fn get(&self, argument: usize) -> Option<(&ArrayRef, usize)> {
        let values = self.columns.get(argument)?;
        let row = self.row.min(values.len().checked_sub(1)?);
        values.is_valid(row).then_some((values, row))
    }

    fn text(&self, argument: usize) -> &str {
        self.get(argument).map_or("", |(values, row)| match values.data_type() {
            DataType::Utf8 => values.as_string::<i32>().value(row),
            DataType::LargeUtf8 => values.as_string::<i64>().value(row),
            DataType::Utf8View => values.as_string_view().value(row),
            _ => "",
        })
    }

    fn bytes(&self, argument: usize) -> f64 {
        self.text(argument).len() as f64
    }

    /// What the value takes as an item of a list, even if it is null.
    fn slot(&self, argument: usize) -> f64 {
        self.get(argument).map_or(0.0, |(values, row)| bytes(values, row..row + 1) as f64).max(self.null_slot(argument))
    }

    fn null_slot(&self, argument: usize) -> f64 {
        fn width(ty: &DataType) -> usize {
            match ty {
                DataType::Struct(fields) => fields.iter().map(|field| width(field.data_type())).sum(),
                DataType::List(item) => width(item.data_type()),
                _ => ty.primitive_width().unwrap_or(4),
            }
        }
        self.columns.get(argument).map_or(0, |values| width(values.data_type())) as f64
    }

    fn integer(&self, argument: usize) -> Option<i64> {
        let (values, row) = self.get(argument)?;
        Some(values.as_primitive_opt::<Int64Type>()?.value(row))
    }

    fn count(&self, argument: usize) -> f64 {
        self.integer(argument).unwrap_or(0) as f64
    }

    /// The innermost items of a list.
    fn items(&self, list: usize) -> f64 {
        let Some((mut values, row)) = self.get(list) else { return 0.0 };
        let mut rows = row..row + 1;
        while let Some(lists) = values.as_list_opt::<i32>() {
            rows = column::extent(lists.offsets(), rows);
            values = lists.values();
        }
        rows.len() as f64
    }

    /// How often one text is in another. In a short one, the most that there could be will do.
    fn occurrences(&self, part: usize, whole: usize) -> f64 {
        match self.text(whole) {
            text if text.len() < 64 && self.bytes(2) < 64.0 => text.len() as f64,
            text => text.matches(self.text(part)).count() as f64,
        }
    }

    /// The first argument, once for each group that a pattern has or names, which starts with `mark`.
    fn groups(&self, pattern: usize, mark: char) -> f64 {
        self.bytes(0) * self.text(pattern).matches([mark, '$']).count().saturating_sub(1) as f64
    }

    /// For `range(stop)` and `range(start, stop, step)`, of integers, dates or times.
    fn series(&self) -> f64 {
        const DAY: f64 = 86_400e9;
        let number = |argument| {
            let (values, row) = self.get(argument)?;
            Some(match values.data_type() {
                DataType::Date32 => f64::from(values.as_primitive::<Date32Type>().value(row)) * DAY,
                DataType::Timestamp(unit, _) => {
                    let nanos = 1000f64.powi(TimeUnit::Nanosecond as i32 - *unit as i32);
                    values.to_data().buffer::<i64>(0)[row] as f64 * nanos
                }
                DataType::Interval(_) => {
                    let step = values.as_primitive_opt::<IntervalMonthDayNanoType>()?.value(row);
                    (f64::from(step.months) * 28.0 + f64::from(step.days)) * DAY + step.nanoseconds as f64
                }
                _ => self.integer(argument)? as f64,
            })
        };
        let length = match (self.integer(0).zip(self.integer(1)), self.columns.len()) {
            (_, 1) => self.count(0),
            // Large integers that are close would be the same float.
            (Some((start, stop)), _) => (i128::from(stop) - i128::from(start)) as f64,
            _ => number(1).zip(number(0)).map_or(0.0, |(stop, start)| stop - start),
        };
        // A step of no length is an error, unless it is months less days, which never ends.
        let step = number(2).filter(|step| *step != 0.0).unwrap_or(1.0);
        8.0 * if self.integer(0).is_some() { length / step } else { (length / step).abs() }
    }
}
