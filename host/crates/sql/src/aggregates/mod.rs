//! SQL's aggregate functions, as the engine's aggregations. The common ones are the engine's own, with SQL's rules for nulls
//! and for no rows. Any other is DataFusion's, on the [gathered](gathered) values of each group.

mod count;
mod gathered;
mod planned;

use cofferdam_data::base::Result;
use cofferdam_data::row::Value;
use cofferdam_engine::transforms::combine::Aggregation;
use datafusion::common::DFSchema;
use datafusion::logical_expr::expr::{AggregateFunction, Case};
use datafusion::logical_expr::{Expr, lit};

pub use self::planned::{AVERAGE, average, checked_value, counted_value, only_value};
use crate::lower::Lowering;

/// SQL's name for an aggregate that skips nulls, and the engine's.
const BUILTINS: [(&str, &str); 6] =
    [("sum", "sum"), ("min", "min"), ("max", "max"), (AVERAGE, "mean"), ("bool_and", "min"), ("bool_or", "max")];

impl Lowering<'_, '_> {
    pub fn aggregation(&mut self, call: &AggregateFunction, schema: &DFSchema) -> Result<Aggregation> {
        if let Some(sandboxed) = self.compiler.functions.aggregation(self.binder, &self.compiler, call, schema)? {
            return Ok(if call.params.distinct { sandboxed.of_distinct_values() } else { sandboxed });
        }
        let name = call.func.name();
        let filter = call.params.filter.as_deref();
        let aggregation = match (&call.params.args[..], BUILTINS.iter().find(|(known, _)| *known == name)) {
            ([argument], Some((_, builtin))) => {
                Aggregation::named(builtin, self.value(&only_if(filter, argument), schema)?)?.with_empty(Value::Null)
            }
            ([argument], _) if name == "count" => {
                // A constant that is not null counts every row, and a bool is the cheapest such column.
                let is_constant = argument.as_literal().is_some_and(|value| !value.is_null());
                let counted = if is_constant && !call.params.distinct { &lit(true) } else { argument };
                let value = self.value(&only_if(filter, counted), schema)?;
                let count = count::present(value.ty());
                Aggregation::builtin("count of values", value, count)
            }
            ([argument], _) if name == planned::ONLY_VALUE => {
                let value = self.value(argument, schema)?;
                let only = count::only_value(value.ty());
                Aggregation::builtin(name, value, only)
            }
            ([argument], _) if name == planned::COUNTED_VALUE => {
                let value = self.value(argument, schema)?;
                let counted = count::counted_value(value.ty());
                Aggregation::builtin(name, value, counted)
            }
            _ => return self.gathered(call, schema),
        };
        Ok(if call.params.distinct { aggregation.of_distinct_values() } else { aggregation })
    }
}

/// `value` where `filter` is true, and else null.
pub fn only_if(filter: Option<&Expr>, value: &Expr) -> Expr {
    match filter {
        Some(filter) => Expr::Case(Case::new(None, vec![(Box::new(filter.clone()), Box::new(value.clone()))], None)),
        None => value.clone(),
    }
}
