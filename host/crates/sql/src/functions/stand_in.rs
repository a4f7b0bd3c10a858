//! What DataFusion knows of a sandboxed function: its name and its result's type.

use arrow_schema::DataType;
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{
    Accumulator, AggregateUDFImpl, ColumnarValue, ScalarFunctionArgs, ScalarUDFImpl, Signature, TypeSignature,
    Volatility,
};

use super::declared::DeclaredFunction;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct StandIn {
    /// Among the transform's functions.
    pub position: usize,
    name: String,
    result: DataType,
    signature: Signature,
}

impl StandIn {
    pub fn new(position: usize, function: &DeclaredFunction) -> Self {
        // The optimiser neither copies nor folds what is volatile.
        let signature =
            Signature::one_of(vec![TypeSignature::VariadicAny, TypeSignature::Nullary], Volatility::Volatile);
        Self { position, name: function.name.clone(), result: function.result.to_arrow(), signature }
    }
}

impl ScalarUDFImpl for StandIn {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.result.clone())
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        plan_err!("`{}` cannot be called here: select its result in a subquery", self.name)
    }
}

impl AggregateUDFImpl for StandIn {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.result.clone())
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        plan_err!(
            "`{}` is a CombineFn, which works only with a plain GROUP BY, beside the common aggregates",
            self.name
        )
    }
}
