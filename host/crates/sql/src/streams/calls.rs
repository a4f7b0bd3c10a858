//! `TUMBLE_START` and its like. They are functions only until the query has been typed. Then the rows of the GROUP BY or
//! the SELECT that has them are put in windows, and each call becomes a column.

use std::sync::Arc;

use arrow_schema::DataType;
use cofferdam_data::base::Error;
use cofferdam_data::row::Type;
use cofferdam_data::row::time::DAY;
use cofferdam_data::window::Windowing;
use cofferdam_engine::transforms::window_into;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, DataFusionError, Result, ScalarValue, internal_err};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{
    Aggregate, ColumnarValue, Expr, ExprSchemable, LogicalPlan, Projection, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, Volatility, cast, lit,
};

use super::{Action, WindowNode};
use crate::text::carried;

pub const KINDS: [&str; 3] = ["tumble", "hop", "session"];
/// Ten thousand years, so that no window's bound overflows.
const LONGEST: i64 = 3_652_500 * DAY;

pub fn functions() -> Vec<ScalarUDF> {
    let mut functions = Vec::new();
    for kind in KINDS {
        for (bound, ending) in [(Some(0), "_start"), (Some(1), "_end"), (None, "")] {
            let signature = Signature::variadic_any(Volatility::Immutable);
            functions.push(WindowFunction { name: format!("{kind}{ending}"), kind, bound, signature }.into());
        }
    }
    functions
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct WindowFunction {
    name: String,
    kind: &'static str,
    /// 0 for the start, and 1 for the end. None for a `TUMBLE` that stands where it has no meaning.
    bound: Option<usize>,
    signature: Signature,
}

impl ScalarUDFImpl for WindowFunction {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        if self.bound.is_none() { Err(self.misplaced()) } else { Ok(Type::Timestamp.to_arrow()) }
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        internal_err!("`{}` is left in a plan", self.name)
    }
}

impl WindowFunction {
    fn of(expr: &Expr) -> Option<(&Self, &[Expr])> {
        match expr {
            Expr::Alias(alias) => Self::of(&alias.expr),
            Expr::ScalarFunction(ScalarFunction { func, args }) => Some((func.inner().downcast_ref()?, args)),
            _ => None,
        }
    }

    fn entry(&self, arguments: &[Expr], schema: &DFSchema) -> Result<Action> {
        let lengths: Option<Vec<i64>> = arguments.iter().skip(1).map(micros_of).collect();
        let windowing = match (self.kind, lengths.as_deref()) {
            ("session", Some(&[gap])) if gap > 0 => Ok(Windowing::Sessions { gap }),
            ("tumble", Some(&[size])) => self.sliding(size, size, 0),
            ("tumble", Some(&[size, offset])) => self.sliding(size, size, offset),
            ("hop", Some(&[period, size])) => self.sliding(size, period, 0),
            ("hop", Some(&[period, size, offset])) => self.sliding(size, period, offset),
            _ => Err(self.misspelled()),
        };
        let windowing = windowing.map_err(carried)?;
        let time = match arguments[0].get_type(schema)? {
            DataType::Timestamp(..) => arguments[0].clone(),
            DataType::Date32 => cast(arguments[0].clone(), Type::Timestamp.to_arrow()),
            _ => {
                let error = Error::invalid(format!("the time of a `{}` must be a timestamp", self.kind.to_uppercase()));
                return Err(carried(error.help("convert it, as with `to_timestamp(ts)` or `to_timestamp_millis(ts)`")));
            }
        };
        Ok(Action::Enter { time, windowing })
    }

    fn sliding(&self, size: i64, period: i64, offset: i64) -> Result<Windowing, Error> {
        if size > 0 && period > 0 { window_into::sliding(size, period, offset) } else { Err(self.misspelled()) }
    }

    fn misspelled(&self) -> Error {
        let (lengths, example) = match self.kind {
            "tumble" => ("a size", "TUMBLE(ts, INTERVAL '1' HOUR)"),
            "hop" => ("a period and a size", "HOP(ts, INTERVAL '5' MINUTE, INTERVAL '1' HOUR)"),
            _ => ("a gap", "SESSION(ts, INTERVAL '30' MINUTE)"),
        };
        Error::invalid(format!("`{}` takes a time, and then {lengths}", self.kind.to_uppercase()))
            .help(format!("a length is a constant interval above zero, with no months or years, as in `{example}`"))
    }

    fn misplaced(&self) -> DataFusionError {
        let kind = self.kind.to_uppercase();
        carried(Error::invalid(format!("`{}` cannot stand here", self.name.to_uppercase())).help(format!(
            "make `{kind}(…)` one of the keys of GROUP BY, and select `{kind}_START(…)` with the same arguments"
        )))
    }
}

/// The length of a constant interval that has no months.
pub fn micros_of(length: &Expr) -> Option<i64> {
    match length {
        Expr::Negative(inner) => micros_of(inner).map(|micros| -micros),
        Expr::Literal(ScalarValue::IntervalMonthDayNano(Some(interval)), _) if interval.months == 0 => {
            let micros = i64::from(interval.days).checked_mul(DAY)?.checked_add(interval.nanoseconds / 1000)?;
            (-LONGEST..=LONGEST).contains(&micros).then_some(micros)
        }
        _ => None,
    }
}

pub fn plan_windows(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut count = 0;
    plan.transform_up_with_subqueries(|node| {
        let Some(entry) = entry_of(&node)? else { return Ok(Transformed::no(node)) };
        count += 1;
        // No query can spell a no-break space by chance.
        let names = ["start", "end"].map(|bound| format!("window {bound}\u{a0}{count}"));
        let output = node.schema().clone();
        let (rows, exprs) = match node {
            LogicalPlan::Aggregate(aggregate) => in_windows(aggregate, entry, &names)?,
            LogicalPlan::Projection(Projection { input, expr, .. }) => {
                let exprs =
                    expr.into_iter().map(|whole| whole.transform_down(|part| Ok(as_bound(part, &names))).data());
                (WindowNode::above(Arc::unwrap_or_clone(input), entry)?, exprs.collect::<Result<_>>()?)
            }
            _ => return internal_err!("a window is in no GROUP BY or SELECT"),
        };
        let named = exprs.into_iter().zip(output.iter());
        let exprs = named.map(|(expr, (table, field))| match expr.unalias() {
            Expr::Column(column) if column.relation.as_ref() == table && column.name == *field.name() => column.into(),
            other => other.alias_qualified(table.cloned(), field.name()),
        });
        let rows = Arc::new(WindowNode::above(rows, Action::Bounds(names.clone()))?);
        Ok(Transformed::yes(LogicalPlan::Projection(Projection::try_new(exprs.collect(), rows)?)))
    })
    .data()
}

/// The one windowing that the calls of `node` ask for.
fn entry_of(node: &LogicalPlan) -> Result<Option<Action>> {
    let mut entry = None;
    node.apply_expressions(|whole| {
        whole.apply(|part| {
            let Some((function, arguments)) = WindowFunction::of(part) else { return Ok(TreeNodeRecursion::Continue) };
            let input = match node {
                LogicalPlan::Aggregate(aggregate) if aggregate.group_expr.iter().any(|key| std::ptr::eq(key, part)) => {
                    &aggregate.input
                }
                LogicalPlan::Projection(projection) if function.kind != "session" => &projection.input,
                _ if matches!(whole, Expr::GroupingSet(_)) => return Err(beside_grouping_sets()),
                _ => return Err(function.misplaced()),
            };
            for argument in arguments {
                argument.apply(|inner| match WindowFunction::of(inner) {
                    Some((inner, _)) => Err(inner.misplaced()),
                    None => Ok(TreeNodeRecursion::Continue),
                })?;
            }
            let own = function.entry(arguments, input.schema())?;
            if *entry.get_or_insert_with(|| own.clone()) != own {
                let error = Error::invalid("one SELECT cannot put its rows in two kinds of window");
                return Err(carried(error.help("give each window's functions the same arguments, or use a subquery")));
            }
            Ok(TreeNodeRecursion::Jump)
        })
    })?;
    Ok(entry)
}

fn beside_grouping_sets() -> DataFusionError {
    let error = Error::invalid("a window cannot be a key beside `ROLLUP`, `CUBE` or `GROUPING SETS`");
    carried(error.help("select from `TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), …))`, and group by its `window_start`"))
}

fn as_bound(expr: Expr, names: &[String; 2]) -> Transformed<Expr> {
    match WindowFunction::of(&expr).and_then(|(function, _)| function.bound) {
        Some(bound) => Transformed::yes(Column::new_unqualified(&names[bound]).into()),
        None => Transformed::no(expr),
    }
}

/// Returns the grouping with the window in the place of its keys that are bounds, and what stands for each of its columns.
fn in_windows(aggregate: Aggregate, entry: Action, names: &[String; 2]) -> Result<(LogicalPlan, Vec<Expr>)> {
    let Aggregate { input, group_expr, aggr_expr, schema, .. } = aggregate;
    let mut columns: Vec<Expr> = schema.columns().into_iter().map(Expr::Column).collect();
    let mut keys = Vec::new();
    for (key, column) in group_expr.into_iter().zip(&mut columns) {
        match as_bound(key, names) {
            Transformed { data: bound, transformed: true, .. } => *column = bound,
            Transformed { data: key, .. } => keys.push(key),
        }
    }
    // DataFusion takes a grouping with no keys to give one row.
    if keys.is_empty() {
        keys.push(lit(true).alias("each\u{a0}window"));
    }
    let input = Arc::new(WindowNode::above(Arc::unwrap_or_clone(input), entry)?);
    Ok((LogicalPlan::Aggregate(Aggregate::try_new(input, keys, aggr_expr)?), columns))
}

/// The windows that a query makes.
pub fn own_windows(plan: &LogicalPlan) -> Result<Vec<Windowing>> {
    let mut all = Vec::new();
    plan.apply_with_subqueries(|node| {
        if let Some(WindowNode { action: Action::Enter { windowing, .. }, .. }) = WindowNode::of(node) {
            all.push(*windowing);
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(all)
}
