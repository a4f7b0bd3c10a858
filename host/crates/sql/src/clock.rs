//! `now()` and its relatives, where a query has no one moment: a stream runs for ever, and each task of a cluster plans
//! for itself. There they give the time at which the row is evaluated.

use std::sync::Arc;

use arrow_schema::{DataType, FieldRef};
use datafusion::common::{Result, internal_err};
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

pub fn is_time(function: &ScalarUDF) -> bool {
    function.signature().volatility == Volatility::Stable
        && ["now", "current_date", "current_time"].contains(&function.name())
}

/// One of DataFusion's functions of the time, which the optimiser can no longer make a constant.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Running {
    fixed: Arc<ScalarUDF>,
    signature: Signature,
}

impl Running {
    pub fn new(fixed: Arc<ScalarUDF>) -> Self {
        Self { fixed, signature: Signature::nullary(Volatility::Volatile) }
    }
}

impl ScalarUDFImpl for Running {
    fn name(&self) -> &str {
        self.fixed.name()
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.fixed.return_type(arguments)
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs) -> Result<FieldRef> {
        self.fixed.return_field_from_args(arguments)
    }

    fn invoke_with_args(&self, arguments: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let moment =
            SimplifyContext::builder().with_config_options(arguments.config_options).with_current_time().build();
        match self.fixed.simplify(Vec::new(), &moment)? {
            ExprSimplifyResult::Simplified(Expr::Literal(time, _)) => Ok(ColumnarValue::Scalar(time)),
            _ => internal_err!("{} gave no time", self.name()),
        }
    }
}
