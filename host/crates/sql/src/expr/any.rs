//! Values of type `any` in SQL. DataFusion takes their encoding for bytes, and would compare or cut those. So a query may
//! only pass such a value on, test it for null, give it to a sandboxed function, or cast it.

use arrow_array::ArrayRef;
use arrow_schema::DataType;
use cofferdam_data::base::Error;
use cofferdam_data::row::{Type, Value, column, convert_column, json};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, Result, exec_datafusion_err};
use datafusion::logical_expr::{
    Cast, ColumnarValue, Expr, ExprSchemable, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, TryCast,
    Volatility, cast, try_cast,
};

use crate::functions::Functions;
use crate::text::carried;
use crate::types::{self, ANY};

/// The built-ins that never look into an argument.
const PASSING_ON: [&str; 12] = [
    "coalesce",
    "nvl",
    "named_struct",
    "struct",
    "make_array",
    "count",
    "counted_value",
    "array_agg",
    "first_value",
    "last_value",
    "lag",
    "lead",
];

/// Refuses an operation that would look into an operand of type `any`.
pub fn check_use(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    let passes_on = match &expr {
        Expr::Alias(_) | Expr::Cast(_) | Expr::TryCast(_) | Expr::IsNull(_) | Expr::IsNotNull(_) | Expr::Case(_) => {
            true
        }
        Expr::ScalarFunction(call) => Functions::is_scalar(call) || PASSING_ON.contains(&call.name()),
        Expr::AggregateFunction(call) => {
            call.params.order_by.iter().try_for_each(|key| refuse(&key.expr, schema))?;
            Functions::is_aggregate(call) || PASSING_ON.contains(&call.func.name())
        }
        Expr::WindowFunction(call) => {
            call.params.order_by.iter().try_for_each(|key| refuse(&key.expr, schema))?;
            call.params.partition_by.iter().try_for_each(|key| refuse(key, schema))?;
            PASSING_ON.contains(&call.fun.name())
        }
        _ => false,
    };
    if !passes_on {
        expr.apply_children(|operand| refuse(operand, schema).map(|()| TreeNodeRecursion::Continue))?;
    }
    Ok(expr)
}

pub fn refuse(operand: &Expr, schema: &DFSchema) -> Result<()> {
    if !operand.get_type(schema).is_ok_and(|ty| ty == ANY) {
        return Ok(());
    }
    let (name, place) = match operand {
        Expr::Column(column) => (column.name.clone(), "give its field a type where it is made"),
        Expr::ScalarFunction(call) => (call.name().to_owned(), "give the function an `output_type`"),
        other => (other.human_display().to_string(), "give it a type where it is made"),
    };
    let error = Error::invalid(format!("`{name}` is of type any, and SQL needs to know its type here"));
    Err(carried(error.help(format!("{place}, or write `cast(... as bigint)` around it"))))
}

/// Has the engine make the casts to and from `any`, and those from numbers to times, which count seconds there.
pub fn convert_casts(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    let (Expr::Cast(Cast { expr: operand, field }) | Expr::TryCast(TryCast { expr: operand, field })) = &expr else {
        return Ok(expr);
    };
    let from = operand.get_type(schema)?;
    let to = field.data_type();
    let makes_time = from.is_numeric() && *to == Type::Timestamp.to_arrow();
    if from.is_null() || ((from == ANY) == (*to == ANY) && !makes_time) {
        return Ok(expr);
    }
    let is_lenient = matches!(expr, Expr::TryCast(_));
    let values = convert((**operand).clone(), &types::type_of(to).map_err(carried)?, is_lenient);
    Ok(if is_lenient { try_cast(values, to.clone()) } else { cast(values, to.clone()) })
}

/// The values of `operand`, converted as the engine converts a function's results.
pub fn converted(operand: Expr, to: &Type) -> Expr {
    convert(operand, to, false)
}

fn convert(operand: Expr, to: &Type, is_lenient: bool) -> Expr {
    let signature = Signature::any(1, Volatility::Immutable);
    ScalarUDF::from(Convert { to: to.to_arrow(), is_lenient, signature }).call(vec![operand])
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Convert {
    to: DataType,
    /// Whether a value that does not fit becomes null.
    is_lenient: bool,
    signature: Signature,
}

impl Convert {
    /// Also gives the reason why some value does not fit.
    fn convert(&self, values: &ArrayRef) -> Result<(ArrayRef, Option<String>), Error> {
        let to = types::type_of(&self.to)?;
        let (values, unfit) = types::to_ours(values)?;
        let mut reason = unfit.into_iter().next().map(|(_, failure)| failure.message);
        if *values.data_type() != ANY {
            let (converted, conversion_errors) = convert_column(&values, &to)?;
            return Ok((converted, reason.or(conversion_errors.into_iter().next().map(|(_, reason)| reason))));
        }
        let converted = column::values(&values).map(|value| {
            cast_value(value, &to).unwrap_or_else(|misfit| {
                reason.get_or_insert(misfit);
                Value::Null
            })
        });
        Ok((column::from_values(&to, converted)?, reason))
    }
}

/// Unlike a conversion, a cast reads and writes text.
fn cast_value(value: Value, to: &Type) -> Result<Value, String> {
    match (value, to) {
        (Value::String(text), _) if to.is_number() || *to == Type::Bool => Value::parse(&text, to),
        (value @ (Value::Null | Value::String(_)), _) => value.convert(to),
        (value @ (Value::Timestamp(_) | Value::Date(_)), Type::String) => {
            Ok(json::to_string(&value).trim_matches('"').into())
        }
        (value, Type::String) => Ok(Value::String(json::to_string(&value))),
        (value, _) => value.convert(to),
    }
}

impl ScalarUDFImpl for Convert {
    fn name(&self) -> &str {
        "convert"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.to.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        match self.convert(&call.args[0].to_array(call.number_rows)?).map_err(carried)? {
            (_, Some(reason)) if !self.is_lenient => Err(exec_datafusion_err!("{reason}")),
            (converted, _) => Ok(ColumnarValue::Array(converted)),
        }
    }
}
