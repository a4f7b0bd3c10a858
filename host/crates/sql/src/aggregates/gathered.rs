//! Any aggregate of DataFusion's, such as `stddev`, `median` or `string_agg`. The accumulator is a list of the group's
//! arguments, which the engine can spill and save, and DataFusion sees them when the group is complete.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, new_empty_array};
use arrow_schema::SchemaRef;
use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::failure::{Failure, Failures, merge_failures};
use cofferdam_data::row::{Batch, Type, Value, column};
use cofferdam_data::window::Window;
use cofferdam_engine::context::JobContext;
use cofferdam_engine::state::Groups;
use cofferdam_engine::transforms::combine::{Aggregate, Aggregation, Builtin, lists};
use datafusion::arrow::compute::{filter_record_batch, lexsort_to_indices, take_record_batch};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::functions::core::expr_fn::r#struct;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{Expr, lit};
use datafusion::physical_expr::aggregate::{LoweredAggregate, LoweredAggregateBuilder};

use crate::lower::Lowering;
use crate::{expr, text, types};

impl Lowering<'_, '_> {
    pub fn gathered(&mut self, call: &AggregateFunction, schema: &DFSchema) -> Result<Aggregation> {
        let mut call = call.clone();
        let params = &mut call.params;
        expr::canonical_arguments(call.func.name(), params.distinct, &mut params.args, schema);
        for sort in &mut params.order_by {
            expr::canonical(&mut sort.expr, schema);
        }
        let order = params.order_by.iter_mut().map(|sort| &mut sort.expr);
        let mut operands = self.name_operands(params.args.iter_mut().chain(order), params.filter.as_deref_mut());
        if operands.is_empty() {
            operands.push(lit(true));
        }
        let gathered = self.schema_of(&operands, schema)?;
        let value = self.value(&r#struct(operands.into_iter().map(Expr::unalias).collect()), schema)?;

        let name = call.func.name().to_owned();
        let texts = call.params.args.iter().filter_map(|argument| argument.as_literal()?.try_as_str().flatten());
        let constant_bytes = texts.map(str::len).sum();
        let call = Expr::AggregateFunction(call);
        let context = PhysicalPlanningContext::default();
        let builder =
            LoweredAggregateBuilder::new(&call, &gathered, gathered.as_arrow(), self.compiler.props, &context);
        let function = builder.build().map_err(|error| self.mistake(error))?;
        // Some functions check their constant arguments only here.
        function.aggregate.create_accumulator().map_err(|error| self.mistake(error))?;
        let result = types::type_of(function.aggregate.field().data_type())?;
        let aggregate = Gathered {
            function: Arc::new(function),
            schema: gathered.inner().clone(),
            row: value.ty().clone(),
            constant_bytes,
            job: self.binder.job.clone(),
        };
        let builtin = Builtin::new(value.ty().clone(), result, Value::Null, aggregate);
        Ok(Aggregation::builtin(&name, value, builtin))
    }
}

#[derive(Clone)]
struct Gathered {
    function: Arc<LoweredAggregate>,
    schema: SchemaRef,
    /// A struct of one row's arguments.
    row: Type,
    /// What the constant arguments, such as a separator, take for each row.
    constant_bytes: usize,
    job: Arc<JobContext>,
}

impl Gathered {
    fn evaluate(&self, mut rows: RecordBatch) -> datafusion::common::Result<ScalarValue> {
        let LoweredAggregate { aggregate, filter, .. } = &*self.function;
        if let Some(filter) = filter {
            rows = filter_record_batch(&rows, filter.evaluate(&rows)?.into_array(rows.num_rows())?.as_boolean())?;
        }
        let order = aggregate.order_bys();
        if !order.is_empty() {
            let keys = order.iter().map(|key| key.evaluate_to_sort_column(&rows)).collect::<Result<Vec<_>, _>>()?;
            rows = take_record_batch(&rows, &lexsort_to_indices(&keys, None)?)?;
        }
        let operands = aggregate.expressions().into_iter().chain(order.iter().map(|key| key.expr.clone()));
        let operands = operands.map(|operand| operand.evaluate(&rows)?.into_array(rows.num_rows()));
        let operands = operands.collect::<Result<Vec<_>, _>>()?;
        let mut accumulator = aggregate.create_accumulator()?;
        if rows.num_rows() > 0 {
            accumulator.update_batch(&operands)?;
        }
        accumulator.evaluate()
    }
}

impl Aggregate for Gathered {
    fn add(&mut self, values: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        Ok((lists::gather(values, groups)?, Failures::new()))
    }

    fn merge(&mut self, accumulators: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        Ok((lists::join(accumulators, groups)?, Failures::new()))
    }

    fn create(&mut self, _: Window) -> Result<Option<ArrayRef>> {
        Ok(Some(column::list(column::offsets([0])?, new_empty_array(&self.row.to_arrow()), None)?))
    }

    fn extract(&mut self, accumulators: &ArrayRef, _: &[Window]) -> Result<(ArrayRef, Failures)> {
        let lists = accumulators.as_list::<i32>();
        let result_type = self.function.aggregate.field().data_type().clone();
        let mut results = Vec::new();
        let mut repeated_bytes = 0;
        let mut failures = Failures::new();
        let mut memory = self.job.memory.reservation();
        for group in 0..lists.len() {
            self.job.check_running()?;
            let rows = lists.value(group);
            let rows = Batch::new(rows.as_struct().columns().to_vec(), rows.len());
            repeated_bytes += rows.rows * self.constant_bytes;
            // DataFusion may keep a copy of them all.
            memory.resize(rows.bytes() + repeated_bytes)?;
            let rows = types::to_record_batch(&rows, &self.schema)?;
            let result = sync::catch_panic(|| self.evaluate(rows).map_err(|error| Error::failed(text::cause(&error))));
            results.push(match result {
                Ok(result) => result,
                Err(error) => {
                    failures.push((group as u32, Failure::invalid(error.message())));
                    ScalarValue::try_new_null(&result_type).map_err(Error::internal)?
                }
            });
        }
        let results =
            if results.is_empty() { Ok(new_empty_array(&result_type)) } else { ScalarValue::iter_to_array(results) };
        let (results, misfits) = types::to_ours(&results.map_err(Error::internal)?)?;
        merge_failures(&mut failures, misfits);
        Ok((results, failures))
    }
}
