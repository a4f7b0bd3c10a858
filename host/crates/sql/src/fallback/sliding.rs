//! Aggregates over a frame that rows leave, such as a moving average.
//!
//! DataFusion subtracts the rows that leave. With floats, one NaN or one very large value then spoils every later frame, and
//! an aggregate such as `bool_and` cannot subtract at all. Here the frame is a queue made of two stacks, so that a result
//! is merged only from the rows that are in it, at a constant cost for each row.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{DataType, FieldRef};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, ExprSchemable, Signature, WindowFunctionDefinition,
};
use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};

/// The beginnings of names. These aggregates have a small state, which the rows' order does not change.
const OF_FLOATS: [&str; 7] = ["sum", "avg", "stddev", "var", "covar", "corr", "regr_"];
const OF_ANY_TYPE: [&str; 2] = ["bool_", "bit_"];

pub fn without_retraction(mut call: WindowFunction, schema: &DFSchema) -> WindowFunction {
    let WindowFunctionDefinition::AggregateUDF(function) = &mut call.fun else { return call };
    let is_among = |names: &[&str]| names.iter().any(|name| function.name().starts_with(name));
    let has_floats = call.params.args.iter().any(|argument| argument.get_type(schema).is_ok_and(|ty| ty.is_floating()));
    let slides = !call.params.window_frame.is_ever_expanding() && !call.params.distinct;
    if slides && (is_among(&OF_ANY_TYPE) || has_floats && is_among(&OF_FLOATS)) {
        *function = Arc::new(Sliding(function.clone()).into());
    }
    call
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Sliding(Arc<AggregateUDF>);

impl AggregateUDFImpl for Sliding {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn coerce_types(&self, arguments: &[DataType]) -> Result<Vec<DataType>> {
        self.0.coerce_types(arguments)
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.0.return_type(arguments)
    }

    fn return_field(&self, arguments: &[FieldRef]) -> Result<FieldRef> {
        self.0.return_field(arguments)
    }

    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let builder = AggregateExprBuilder::new(self.0.clone(), call.exprs.to_vec());
        let aggregate = builder.schema(Arc::new(call.schema.clone())).alias(call.name).build()?;
        let of_newer = aggregate.create_accumulator()?;
        Ok(Box::new(Frame { aggregate, older: Vec::new(), newer: Vec::new(), of_newer }))
    }
}

#[derive(Debug)]
struct Frame {
    aggregate: AggregateFunctionExpr,
    /// For each of the older rows, the state of it and the later ones among them. The oldest is last.
    older: Vec<Vec<ScalarValue>>,
    /// The arguments of the other rows, as they came.
    newer: Vec<Vec<ArrayRef>>,
    of_newer: Box<dyn Accumulator>,
}

impl Frame {
    fn make_newer_rows_older(&mut self) -> Result<()> {
        let mut so_far = self.aggregate.create_accumulator()?;
        while let Some(columns) = self.newer.pop() {
            for row in (0..columns[0].len()).rev() {
                so_far.update_batch(&Vec::from_iter(columns.iter().map(|values| values.slice(row, 1))))?;
                self.older.push(so_far.state()?);
            }
        }
        self.of_newer = self.aggregate.create_accumulator()?;
        Ok(())
    }

    fn of_all_rows(&mut self) -> Result<Box<dyn Accumulator>> {
        let mut all = self.aggregate.create_accumulator()?;
        let of_newer = if self.newer.is_empty() { None } else { Some(self.of_newer.state()?) };
        for state in self.older.last().into_iter().chain(&of_newer) {
            all.merge_batch(&state.iter().map(ScalarValue::to_array).collect::<Result<Vec<_>>>()?)?;
        }
        Ok(all)
    }
}

impl Accumulator for Frame {
    fn update_batch(&mut self, columns: &[ArrayRef]) -> Result<()> {
        self.newer.push(columns.to_vec());
        self.of_newer.update_batch(columns)
    }

    fn retract_batch(&mut self, columns: &[ArrayRef]) -> Result<()> {
        for _ in 0..columns[0].len() {
            if self.older.is_empty() {
                self.make_newer_rows_older()?;
            }
            self.older.pop();
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        self.of_all_rows()?.evaluate()
    }

    fn size(&self) -> usize {
        (1 + self.older.len() + self.newer.len()) * self.of_newer.size()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.of_all_rows()?.state()
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        datafusion::common::internal_err!("frames are never merged")
    }
}
