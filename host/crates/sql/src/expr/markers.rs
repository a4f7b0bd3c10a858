//! Calls that the optimiser puts around an expression to steer DataFusion's rules. No query can name them.

use arrow_schema::DataType;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Marker {
    /// A condition that is true for the rows that fail in it. So it fails none, and may be tested early.
    MayHold,
    /// A subquery's condition, and a column of the outer query. With that, it becomes a part of the subquery's join.
    Correlated,
    /// A literal that must not be copied to each place that uses it.
    Constant,
}

impl Marker {
    /// The call stands for its first argument.
    pub fn call(self, arguments: Vec<Expr>) -> Expr {
        ScalarUDF::from(Marked { marker: self, signature: Signature::variadic_any(Volatility::Immutable) })
            .call(arguments)
    }

    /// What `expr` stands for, if it is a call of this marker.
    pub fn inside(self, expr: &Expr) -> Option<&Expr> {
        let Expr::ScalarFunction(call) = expr else { return None };
        call.func.inner().downcast_ref::<Marked>().filter(|marked| marked.marker == self).and(call.args.first())
    }

    /// `expr` without this marker.
    pub fn strip(self, expr: &Expr) -> &Expr {
        self.inside(expr).unwrap_or(expr)
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Marked {
    marker: Marker,
    signature: Signature,
}

impl ScalarUDFImpl for Marked {
    fn name(&self) -> &str {
        match self.marker {
            Marker::MayHold => "may_hold",
            Marker::Correlated => "correlated",
            Marker::Constant => "constant",
        }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments[0].clone())
    }

    fn should_evaluate_const(&self, _: &[&ScalarValue]) -> bool {
        self.marker != Marker::Constant
    }

    fn invoke_with_args(&self, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(call.args.swap_remove(0))
    }
}
