//! Functions with OVER, which run in the [fallback](crate::fallback) a partition at a time. Their operands are computed
//! first, by a step that can blame a row.

use std::sync::Arc;

use arrow_schema::DataType;
use cofferdam_data::base::{Error, Result};
use cofferdam_engine::operator::Collection;
use datafusion::common::DFSchema;
use datafusion::functions_aggregate::average::avg_udaf;
use datafusion::logical_expr::expr::{AggregateFunction, WindowFunction};
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, Window, WindowFunctionDefinition, cast};

use super::{Lowering, columns};
use crate::aggregates::AVERAGE;
use crate::expr;
use crate::fallback::{placeholder, sliding};
use crate::functions::Functions;

impl Lowering<'_, '_> {
    pub fn over(&mut self, window: &Window) -> Result<Collection> {
        let kept = columns(window.input.schema());
        let mut computed = Vec::new();
        // Functions that are sorted alike must still be so, once their keys are columns.
        let mut keys: Vec<(Expr, Expr)> = Vec::new();
        let mut calls = Vec::new();
        for call in &window.window_expr {
            let Expr::WindowFunction(mut call) = call.clone().unalias_nested().data else {
                return Err(Error::internal(format!("{call} has no OVER")));
            };
            let params = &mut call.params;
            expr::canonical_arguments(call.fun.name(), params.distinct, &mut params.args, window.input.schema());
            computed.extend(self.name_operands(params.args.iter_mut(), params.filter.as_deref_mut()));
            let all_keys = params.partition_by.iter_mut().chain(params.order_by.iter_mut().map(|sort| &mut sort.expr));
            for key in all_keys {
                expr::canonical(key, window.input.schema());
                if matches!(key, Expr::Column(_)) {
                    continue;
                }
                let position = keys.iter().position(|(known, _)| known == key).unwrap_or(keys.len());
                if position == keys.len() {
                    let column = self.new_column();
                    computed.push(key.clone().alias(&column.name));
                    keys.push((key.clone(), Expr::Column(column)));
                }
                *key = keys[position].1.clone();
            }
            calls.push(*call);
        }
        let input = self.select(&window.input, &[kept.clone(), computed].concat())?;
        let is_common = |key: &&Expr| calls.iter().all(|call| call.params.partition_by.contains(key));
        let partition = calls.iter().take(1).flat_map(|call| &call.params.partition_by).filter(is_common);
        let partition = partition.map(|key| input.position(key)).collect::<Result<Vec<_>>>()?;

        let mut named_calls = Vec::new();
        let mut results = Vec::new();
        for (call, field) in calls.into_iter().zip(&window.schema.fields()[kept.len()..]) {
            let column = self.new_column();
            let call = self.for_datafusion(call, &input.schema)?;
            let call = sliding::without_retraction(call, &input.schema, self.binder.job.memory.limit());
            named_calls.push(Expr::from(call).alias(&column.name));
            results.push(cast(Expr::Column(column), field.data_type().clone()).alias(field.name()));
        }
        let node =
            Window::try_new(named_calls, Arc::new(placeholder(&input.schema))).map_err(|error| self.mistake(error))?;
        let rows = self.run_in_fallback(LogicalPlan::Window(node), vec![input], &partition)?;
        Ok(self.step(&rows, None, &[kept, results].concat())?.rows)
    }

    /// DataFusion's `sum` wraps around, so it gets a type in which no total can. The cast back fails the rows that overflow.
    fn for_datafusion(&self, mut call: WindowFunction, schema: &DFSchema) -> Result<WindowFunction> {
        let WindowFunctionDefinition::AggregateUDF(function) = &mut call.fun else { return Ok(call) };
        if Functions::is_aggregate(&AggregateFunction::new_udf(
            function.clone(),
            Vec::new(),
            false,
            None,
            Vec::new(),
            None,
        )) {
            let error = Error::invalid(format!("`{}` is sandboxed, so it cannot have OVER", function.name()));
            return Err(self
                .text
                .point(error, self.text.find_word(function.name()))
                .help("use GROUP BY, and join with the result"));
        }
        let [argument] = &mut call.params.args[..] else { return Ok(call) };
        let wider = match (function.name(), argument.get_type(schema).map_err(|error| self.mistake(error))?) {
            ("sum", DataType::Int64 | DataType::UInt64) => DataType::Decimal128(38, 0),
            ("sum", DataType::Decimal128(_, scale)) => DataType::Decimal256(76, scale),
            (AVERAGE, _) => {
                *function = avg_udaf();
                DataType::Float64
            }
            _ => return Ok(call),
        };
        *argument = cast(argument.clone(), wider);
        Ok(call)
    }
}
