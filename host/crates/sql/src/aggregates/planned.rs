//! Aggregates that DataFusion only plans with. The engine computes them.

use arrow_schema::DataType;
use datafusion::common::{Result, internal_err};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, Signature, Volatility};

pub const AVERAGE: &str = "avg";
pub const ONLY_VALUE: &str = "single_value";

/// `avg` adds exactly and gives a float, as Combine's `mean` does. DataFusion's would cut a decimal's quotient short.
pub fn average() -> AggregateUDF {
    let signature = Signature::numeric(1, Volatility::Immutable);
    AggregateUDF::from(Planned { name: AVERAGE, signature, result: Some(DataType::Float64) }).with_aliases(["mean"])
}

/// The value of a scalar subquery, which fails if that has several rows.
pub fn only_value() -> AggregateUDF {
    Planned { name: ONLY_VALUE, signature: Signature::any(1, Volatility::Immutable), result: None }.into()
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
        Ok(self.result.as_ref().or(arguments.first()).cloned().unwrap_or(DataType::Null))
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        internal_err!("`{}` runs only in the engine", self.name)
    }
}
