//! UNNEST: a row for each item of a list, and a column for each field of a struct. Several lists go side by side, and the
//! shorter ones end in nulls.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt32Array};
use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::{Batch, column};
use cofferdam_engine::operator::{Collection, Emitter};
use datafusion::arrow::compute::take;
use datafusion::common::NullHandling;
use datafusion::logical_expr::{LogicalPlan, Unnest};

use super::{Lowering, renamed};
use crate::types;

impl Lowering<'_, '_> {
    pub fn unnest(&mut self, unnest: &Unnest) -> Result<Collection> {
        let lists: Vec<usize> = unnest.list_type_columns.iter().map(|(column, _)| *column).collect();
        let is_plain = unnest.list_type_columns.iter().all(|(_, list)| list.depth == 1)
            && lists.iter().enumerate().all(|(position, column)| !lists[..position].contains(column))
            && unnest.options.null_handling == NullHandling::Drop;
        if !is_plain {
            return self.fallback(&LogicalPlan::Unnest(unnest.clone()));
        }
        let input = self.lower(&unnest.input)?;
        let structs = unnest.struct_type_columns.clone();
        let schema = types::schema_of(&unnest.schema)?;
        let rows = self
            .binder
            .stateless("unnest", &input.rows, schema, move |batch, out| expand(&batch, &lists, &structs, out));
        Ok(renamed(rows, &unnest.schema))
    }
}

fn expand(batch: &Batch, lists: &[usize], structs: &[usize], out: &mut dyn Emitter) -> Result<()> {
    let items = |column: usize, row: usize| {
        let list = batch.columns[column].as_list::<i32>();
        if list.is_valid(row) { column::extent(list.offsets(), row..row + 1) } else { 0..0 }
    };
    // Each new row is an input row, and a position in its lists.
    let mut rows = Vec::new();
    let mut positions = Vec::new();
    for row in 0..batch.rows {
        let length = lists.iter().map(|&column| items(column, row).len()).max().unwrap_or(1);
        rows.extend(std::iter::repeat_n(row as u32, length));
        positions.extend(0..length);
    }
    let others = batch.columns.iter().enumerate().filter(|(column, _)| !lists.contains(column));
    let others = batch.with_columns(others.map(|(_, values)| values.clone()).collect());
    for run in others.bounded_runs(&rows) {
        let mut expanded = others.take(&rows[run.clone()])?;
        let mut repeated = std::mem::take(&mut expanded.columns).into_iter();
        for (column, values) in batch.columns.iter().enumerate() {
            if lists.contains(&column) {
                let picked: UInt32Array = run
                    .clone()
                    .map(|new| items(column, rows[new] as usize).nth(positions[new]).map(|item| item as u32))
                    .collect();
                expanded.columns.push(take(values.as_list::<i32>().values(), &picked, None)?);
                continue;
            }
            let values: ArrayRef = repeated.next().ok_or_else(|| Error::internal("UNNEST has lost a column"))?;
            if !structs.contains(&column) {
                expanded.columns.push(values);
                continue;
            }
            for field in 0..values.as_struct().num_columns() {
                expanded.columns.push(column::field(values.as_struct(), field)?);
            }
        }
        out.emit(expanded)?;
    }
    Ok(())
}
