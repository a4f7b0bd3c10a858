//! Aggregates that DataFusion only plans with. The engine computes them.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_schema::{DataType, Field};
use cofferdam_data::row::column;
use datafusion::common::{Result, exec_err, internal_err};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
    Signature, Volatility,
};

use super::count::too_many_rows;
use crate::text::carried;

pub const AVERAGE: &str = "avg";
pub const ONLY_VALUE: &str = "single_value";
pub const COUNTED_VALUE: &str = "counted_value";

/// `avg` adds exactly and gives a float, as Combine's `mean` does. DataFusion's would cut a decimal's quotient short.
pub fn average() -> AggregateUDF {
    let signature = Signature::numeric(1, Volatility::Immutable);
    AggregateUDF::from(Planned { name: AVERAGE, signature, result: Some(DataType::Float64) }).with_aliases(["mean"])
}

/// The value of a scalar subquery, which fails if that has several rows.
pub fn only_value() -> AggregateUDF {
    Planned { name: ONLY_VALUE, signature: Signature::any(1, Volatility::Immutable), result: None }.into()
}

/// A struct of one of the values, and how many there were.
pub fn counted_value() -> AggregateUDF {
    Planned { name: COUNTED_VALUE, signature: Signature::any(1, Volatility::Immutable), result: None }.into()
}

/// The value in a [`counted_value`], which fails if there were several.
pub fn checked_value(counted: Expr) -> Expr {
    ScalarUDF::from(CheckedValue(Signature::any(1, Volatility::Immutable))).call(vec![counted])
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Planned {
    name: &'static str,
    signature: Signature,
    /// None for the type of its argument.
    result: Option<DataType>,
}

impl AggregateUDFImpl for Planned {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        let value = self.result.as_ref().or(arguments.first()).cloned().unwrap_or(DataType::Null);
        if self.name != COUNTED_VALUE {
            return Ok(value);
        }
        Ok(DataType::Struct(vec![Field::new("value", value, true), Field::new("rows", DataType::Int64, true)].into()))
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        internal_err!("`{}` runs only in the engine", self.name)
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct CheckedValue(Signature);

impl ScalarUDFImpl for CheckedValue {
    fn name(&self) -> &str {
        ONLY_VALUE
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        let DataType::Struct(parts) = &arguments[0] else { return Ok(DataType::Null) };
        Ok(parts[0].data_type().clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let counted = call.args[0].to_array(call.number_rows)?;
        let Some(parts) = counted.as_struct_opt() else { return Ok(counted.into()) };
        let rows = column::field(parts, 1).map_err(carried)?;
        if let Some(rows) = rows.as_primitive::<Int64Type>().iter().flatten().find(|rows| *rows > 1) {
            return exec_err!("{}", too_many_rows(rows));
        }
        Ok(column::field(parts, 0).map_err(carried)?.into())
    }
}
