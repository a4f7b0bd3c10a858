//! OVER may give each row a copy of other rows' values, so its results can grow with the square of a partition's size.
//! DataFusion does not count them. Here they are bounded beforehand, so that the job's budget can refuse them. Those of an
//! aggregate that gathers a moving frame, whose width only DataFusion knows, are counted as they are made.

use std::cell::Cell;
use std::collections::HashSet;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, StructArray};
use cofferdam_data::row::{Batch, column, json};
use datafusion::common::{DFSchema, Result, ScalarValue, resources_err};
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::{Expr, LogicalPlan, WindowFrame, WindowFrameBound, WindowFrameUnits};

pub const GATHERING: [&str; 2] = ["array_agg", "string_agg"];

thread_local! {
    /// The bytes of the results that DataFusion has made on this thread since it last gave some.
    static MADE: Cell<usize> = const { Cell::new(0) };
}

pub fn count(bytes: usize, memory: usize) -> Result<()> {
    MADE.set(MADE.get() + bytes);
    if MADE.get() > memory { resources_err!("the results of OVER are too large") } else { Ok(()) }
}

pub fn count_afresh() {
    MADE.set(0);
}

/// For each of `groups`, whose last column is a list of a partition's rows, the most that the results of `node` can take.
pub fn result_bytes(node: &LogicalPlan, groups: &Batch) -> Vec<usize> {
    let mut sizes = vec![0_usize; groups.rows];
    let (LogicalPlan::Window(window), Some(partitions)) = (node, groups.columns.last()) else { return sizes };
    let partitions = partitions.as_list::<i32>();
    for call in &window.window_expr {
        let Expr::WindowFunction(call) = call.clone().unalias() else { continue };
        for (partition, size) in sizes.iter_mut().enumerate() {
            let rows = column::extent(partitions.offsets(), partition..partition + 1);
            *size = size.saturating_add(of_call(&call, partitions.values().as_struct(), rows, window.input.schema()));
        }
    }
    sizes
}

fn of_call(call: &WindowFunction, input: &StructArray, rows: Range<usize>, schema: &DFSchema) -> usize {
    let arguments = &call.params.args;
    // A separator comes with each value, and a default may be given to each row.
    let constants = arguments.iter().filter_map(|argument| argument.as_literal()?.try_as_str().flatten());
    let constant_bytes: usize = constants.map(str::len).sum();
    let position = arguments.first().and_then(|first| schema.maybe_index_of_column(first.try_as_col()?));
    let values = position.map(|position| input.column(position));
    let own = values.map_or(0, |values| column::bytes(values, rows.clone()));
    let all = own + constant_bytes * rows.len();
    let frames = frames_of_a_row(&call.params.window_frame).min(rows.len());
    match (call.fun.name(), values) {
        (name, _) if GATHERING.contains(&name) && !call.params.window_frame.is_ever_expanding() => 0,
        (name, Some(values)) if GATHERING.contains(&name) => {
            // FILTER has made nulls of the values that it leaves out.
            let is_kept = |&row: &usize| call.params.filter.is_none() || values.is_valid(row);
            let mut seen = HashSet::new();
            let is_new =
                |&row: &usize| !call.params.distinct || seen.insert(json::to_string(&column::value_at(values, row)));
            let kept = rows.filter(is_kept).filter(is_new);
            kept.map(|row| column::bytes(values, row..row + 1) + constant_bytes).sum::<usize>().saturating_mul(frames)
        }
        (name, None) if GATHERING.contains(&name) => (all + 8 * rows.len()).saturating_mul(frames),
        ("lag" | "lead", _) => all,
        ("min" | "max" | "first_value" | "last_value" | "nth_value" | "any_value", Some(values))
            if !values.data_type().is_primitive() =>
        {
            let widest = column::widest(&values.slice(rows.start, rows.len()));
            widest.saturating_mul(rows.len()).min(all.saturating_mul(frames))
        }
        _ => constant_bytes * rows.len(),
    }
}

/// The most frames that one row can be in.
fn frames_of_a_row(frame: &WindowFrame) -> usize {
    let reach = |bound: &WindowFrameBound| match bound {
        WindowFrameBound::CurrentRow => 0,
        WindowFrameBound::Preceding(ScalarValue::UInt64(Some(rows)))
        | WindowFrameBound::Following(ScalarValue::UInt64(Some(rows))) => *rows as usize,
        _ => usize::MAX,
    };
    if frame.units != WindowFrameUnits::Rows {
        return usize::MAX;
    }
    reach(&frame.start_bound).saturating_add(reach(&frame.end_bound)).saturating_add(1)
}
