//! Aggregates over a frame that rows leave, such as a moving average.
//!
//! DataFusion subtracts the rows that leave. With floats, one NaN or one very large value then spoils every later frame, and
//! an aggregate such as `bool_and` cannot subtract at all. Here the frame is a queue made of two stacks, so that a result
//! is merged only from the rows that are in it, at a constant cost for each row.
//!
//! Any other aggregate that cannot subtract, or that gathers all its values, is worked out anew for each frame.

use std::collections::VecDeque;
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

use super::result_sizes::{self, GATHERING};
use crate::expr;

/// The beginnings of names. These aggregates have a small state, which the rows' order does not change.
const OF_FLOATS: [&str; 7] = ["sum", "avg", "stddev", "var", "covar", "corr", "regr_"];
const OF_ANY_TYPE: [&str; 2] = ["bool_", "bit_"];

pub fn without_retraction(mut call: WindowFunction, schema: &DFSchema, memory: usize) -> WindowFunction {
    let WindowFunctionDefinition::AggregateUDF(function) = &mut call.fun else { return call };
    let is_among = |names: &[&str]| names.iter().any(|name| function.name().starts_with(name));
    let has_floats = call.params.args.iter().any(|argument| argument.get_type(schema).is_ok_and(|ty| ty.is_floating()));
    let merges = !call.params.distinct && (is_among(&OF_ANY_TYPE) || has_floats && is_among(&OF_FLOATS));
    if !call.params.window_frame.is_ever_expanding() {
        *function = Arc::new(Sliding { inner: function.clone(), merges, memory }.into());
    }
    call
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Sliding {
    inner: Arc<AggregateUDF>,
    /// Whether it is worked out with the two stacks.
    merges: bool,
    /// The job's, in bytes.
    memory: usize,
}

impl AggregateUDFImpl for Sliding {
    fn name(&self) -> &str {
        self.inner.name()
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

    fn return_field(&self, arguments: &[FieldRef]) -> Result<FieldRef> {
        self.inner.return_field(arguments)
    }

    fn default_value(&self, ty: &DataType) -> Result<ScalarValue> {
        self.inner.default_value(ty)
    }

    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let builder = AggregateExprBuilder::new(self.inner.clone(), call.exprs.to_vec());
        let builder = builder.with_distinct(call.is_distinct).with_ignore_nulls(call.ignore_nulls);
        let aggregate = builder.schema(Arc::new(call.schema.clone())).alias(call.name).build()?;
        if !self.merges {
            // DataFusion tells that an aggregate cannot subtract only by this error.
            let subtracting = aggregate.create_sliding_accumulator().ok().filter(|_| !GATHERING.contains(&self.name()));
            let recomputed = Recomputed { aggregate, rows: VecDeque::new(), memory: self.memory };
            return Ok(subtracting.unwrap_or_else(|| Box::new(recomputed)));
        }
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

#[derive(Debug)]
struct Recomputed {
    aggregate: AggregateFunctionExpr,
    /// The arguments of the frame's rows, in the pieces in which they came.
    rows: VecDeque<Vec<ArrayRef>>,
    memory: usize,
}

impl Recomputed {
    fn of_all_rows(&self) -> Result<Box<dyn Accumulator>> {
        let mut all = self.aggregate.create_accumulator()?;
        for columns in &self.rows {
            all.update_batch(columns)?;
        }
        Ok(all)
    }
}

impl Accumulator for Recomputed {
    fn update_batch(&mut self, columns: &[ArrayRef]) -> Result<()> {
        self.rows.push_back(columns.to_vec());
        Ok(())
    }

    fn retract_batch(&mut self, columns: &[ArrayRef]) -> Result<()> {
        let mut leaving = columns[0].len();
        while let Some(oldest) = self.rows.pop_front_if(|oldest| oldest[0].len() <= leaving) {
            leaving -= oldest[0].len();
        }
        for values in self.rows.front_mut().into_iter().flatten() {
            *values = values.slice(leaving, values.len() - leaving);
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let result = self.of_all_rows()?.evaluate()?;
        result_sizes::count(expr::bytes(&result.to_array()?, 0..1), self.memory)?;
        Ok(result)
    }

    fn size(&self) -> usize {
        self.rows.len() * size_of::<Vec<ArrayRef>>()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.of_all_rows()?.state()
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        datafusion::common::internal_err!("frames are never merged")
    }
}
