//! Rows that the query itself spells: VALUES, the one row of a SELECT with no FROM, and no rows at all.

use arrow_array::new_null_array;
use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::{Batch, column, convert_column};
use cofferdam_engine::operator::Collection;
use cofferdam_engine::transforms::create;
use cofferdam_sandbox::InstancePool;
use datafusion::common::DFSchema;
use datafusion::logical_expr::{EmptyRelation, Values};

use super::{Lowering, renamed};
use crate::types;

impl Lowering<'_, '_> {
    pub fn values(&mut self, values: &Values) -> Result<Collection> {
        let schema = types::schema_of(&values.schema)?;
        let no_columns = DFSchema::empty();
        let mut columns = Vec::new();
        let mut memory = self.binder.job.memory.reservation();
        for (position, field) in schema.fields().iter().enumerate() {
            let mut cells = Vec::new();
            for row in &values.values {
                if row[position].is_volatile() {
                    return Err(Error::invalid("VALUES can hold only constants").help("call the function in a SELECT"));
                }
                let mut value = self.value(&row[position], &no_columns)?.evaluator(&InstancePool::default());
                let (cell, failures) = value.evaluate(&Batch::new(Vec::new(), 1))?;
                if let Some((_, failure)) = failures.first() {
                    return Err(Error::invalid(format!("a row of VALUES failed {failure}")));
                }
                memory.grow(column::bytes(&cell, 0..1))?;
                cells.push(convert_column(&cell, &field.ty)?.0);
            }
            columns.push(column::concat(&field.ty, &cells)?);
        }
        let rows = create::constant(self.binder, schema, &Batch::new(columns, values.values.len()));
        Ok(renamed(rows, &values.schema))
    }

    pub fn empty(&mut self, empty: &EmptyRelation) -> Result<Collection> {
        let schema = types::schema_of(&empty.schema)?;
        let inputs = || self.binder.inputs.iter().map(|(_, rows)| rows);
        let rows = match inputs().find(|rows| rows.is_stream).or(inputs().next()).cloned() {
            // What the optimiser has found to be empty is still in its input's windows.
            Some(input) if !empty.produce_one_row => self.binder.stateless("filter", &input, schema, |_, _| Ok(())),
            _ => {
                let rows = usize::from(empty.produce_one_row);
                let columns = schema.fields().iter().map(|field| new_null_array(&field.ty.to_arrow(), rows)).collect();
                create::constant(self.binder, schema, &Batch::new(columns, rows))
            }
        };
        Ok(renamed(rows, &empty.schema))
    }
}
