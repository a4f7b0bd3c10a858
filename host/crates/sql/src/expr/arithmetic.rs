//! Arithmetic that fails where it has no right answer. DataFusion's operators wrap integers around, let a decimal pass 38
//! digits, and divide floats by zero. They are replaced by functions, so that constants are folded by the same rules.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float32Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, Datum, Decimal128Array};
use arrow_schema::{ArrowError, DataType};
use cofferdam_data::row::Decimal;
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::kernels::numeric;
use datafusion::arrow::compute::try_binary;
use datafusion::common::{DFSchema, Result, ScalarValue, internal_err};
use datafusion::logical_expr::type_coercion::binary::BinaryTypeCoercer;
use datafusion::logical_expr::{
    BinaryExpr, ColumnarValue, Expr, ExprSchemable, Operator, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility, cast, lit,
};
use datafusion::physical_expr_common::datum::apply;

/// Replaces an operator whose operands have been coerced.
pub fn check(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    let call = |operator, left, right| {
        let signature = Signature::any(2, Volatility::Immutable);
        ScalarUDF::from(Checked { operator, signature }).call(vec![left, right])
    };
    Ok(match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if needs_check(&left, op, &right, schema)? => {
            call(op, *left, *right)
        }
        Expr::BinaryExpr(BinaryExpr { left, op: op @ Operator::BitwiseShiftLeft, right }) => {
            let ty = left.get_type(schema)?;
            cast(call(op, cast(*left, DataType::Int64), cast(*right, DataType::Int64)), ty)
        }
        Expr::Negative(operand) if operand.get_type(schema)?.is_integer() => {
            call(Operator::Minus, lit(ScalarValue::new_zero(&operand.get_type(schema)?)?), *operand)
        }
        other => other,
    })
}

fn needs_check(left: &Expr, operator: Operator, right: &Expr, schema: &DFSchema) -> Result<bool> {
    let suits: fn(&DataType) -> bool = match operator {
        Operator::Plus | Operator::Minus | Operator::Multiply => |ty| ty.is_integer() || ty.is_decimal(),
        Operator::Divide | Operator::Modulo => DataType::is_floating,
        _ => return Ok(false),
    };
    Ok(suits(&left.get_type(schema)?) && suits(&right.get_type(schema)?))
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Checked {
    operator: Operator,
    signature: Signature,
}

impl ScalarUDFImpl for Checked {
    fn name(&self) -> &str {
        match self.operator {
            Operator::Plus => "add",
            Operator::Minus => "subtract",
            Operator::Multiply => "multiply",
            Operator::Divide => "divide",
            Operator::BitwiseShiftLeft => "shift_left",
            _ => "remainder",
        }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, operands: &[DataType]) -> Result<DataType> {
        BinaryTypeCoercer::new(&operands[0], &self.operator, &operands[1]).get_result_type()
    }

    fn is_strict(&self) -> bool {
        true
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        if self.operator == Operator::BitwiseShiftLeft {
            return shift_left(&ColumnarValue::values_to_arrays(&call.args)?).map(ColumnarValue::Array);
        }
        let [left, right] = &call.args[..] else { return internal_err!("an operator needs two operands") };
        apply(left, right, |left, right| match of_short_decimals(self.operator, left, right, call.return_type()) {
            Some(results) => Ok(results),
            None => self.calculate(left, right),
        })
    }
}

impl Checked {
    fn calculate(&self, left: &dyn Datum, right: &dyn Datum) -> Result<ArrayRef, ArrowError> {
        let results = match self.operator {
            Operator::Plus => numeric::add(left, right),
            Operator::Minus => numeric::sub(left, right),
            Operator::Multiply => numeric::mul(left, right),
            Operator::Divide => numeric::div(left, right),
            _ => numeric::rem(left, right),
        }?;
        if matches!(self.operator, Operator::Divide | Operator::Modulo) && divides_by_zero(&results, right) {
            return Err(ArrowError::DivideByZero);
        }
        if let Some(decimals) = results.as_primitive_opt::<Decimal128Type>()
            && decimals.iter().flatten().any(|units| Decimal::new(units, 0).is_none())
        {
            return Err(ArrowError::ArithmeticOverflow("the result has more than 38 digits".into()));
        }
        Ok(results)
    }
}

fn shift_left(operands: &[ArrayRef]) -> Result<ArrayRef> {
    let [numbers, bits] = [0, 1].map(|side| operands[side].as_primitive::<Int64Type>());
    let shifted = try_binary::<_, _, _, Int64Type>(numbers, bits, |number, bits| {
        let shifted = u32::try_from(bits).ok().and_then(|bits| number.checked_shl(bits));
        let whole = shifted.filter(|shifted| shifted >> bits == number);
        whole.ok_or_else(|| ArrowError::ArithmeticOverflow(format!("{number} << {bits}")))
    });
    Ok(Arc::new(shifted?))
}

fn divides_by_zero(results: &ArrayRef, divisors: &dyn Datum) -> bool {
    let (divisors, is_scalar) = divisors.get();
    let counts = |row: usize| if is_scalar { results.null_count() < results.len() } else { results.is_valid(row) };
    match divisors.as_primitive_opt::<Float32Type>() {
        Some(floats) => floats.values().iter().enumerate().any(|(row, divisor)| *divisor == 0.0 && counts(row)),
        None => divisors.as_primitive_opt::<Float64Type>().is_some_and(|floats| {
            floats.values().iter().enumerate().any(|(row, divisor)| *divisor == 0.0 && counts(row))
        }),
    }
}

/// The results for decimals whose units all fit 64 bits, as nearly all do. Then no result can pass 38 digits, and none needs
/// the slow check of a 128-bit product.
fn of_short_decimals(operator: Operator, left: &dyn Datum, right: &dyn Datum, ty: &DataType) -> Option<ArrayRef> {
    let DataType::Decimal128(_, scale) = *ty else { return None };
    let (left, is_left_scalar) = left.get();
    let (right, is_right_scalar) = right.get();
    let left = left.as_primitive_opt::<Decimal128Type>()?;
    let right = right.as_primitive_opt::<Decimal128Type>()?;
    let nulls = match (is_left_scalar, is_right_scalar) {
        (false, false) => NullBuffer::union(left.nulls(), right.nulls()),
        (true, false) if left.is_valid(0) => right.nulls().cloned(),
        (false, true) if right.is_valid(0) => left.nulls().cloned(),
        _ => return None,
    };
    let factor = |operand: &Decimal128Array| 10i64.checked_pow(u32::try_from(scale - operand.scale()).ok()?);
    let units = if operator == Operator::Multiply {
        each_pair(left.values(), right.values(), |a, b| a * b)?
    } else {
        let left_factor = factor(left)?;
        let right_factor = if operator == Operator::Minus { -factor(right)? } else { factor(right)? };
        each_pair(left.values(), right.values(), |a, b| a * i128::from(left_factor) + b * i128::from(right_factor))?
    };
    Some(Arc::new(Decimal128Array::new(units.into(), nulls).with_data_type(ty.clone())))
}

/// None if some operand does not fit 64 bits. One that stands alone is paired with each of the others.
fn each_pair(left: &[i128], right: &[i128], operation: impl Fn(i128, i128) -> i128) -> Option<Vec<i128>> {
    let mut all_fit = true;
    let mut calculate = |a: i128, b: i128| {
        let short_a = i128::from(a as i64);
        let short_b = i128::from(b as i64);
        all_fit &= (short_a == a) & (short_b == b);
        operation(short_a, short_b)
    };
    let results = match (left, right) {
        ([a], _) => right.iter().map(|b| calculate(*a, *b)).collect(),
        (_, [b]) => left.iter().map(|a| calculate(*a, *b)).collect(),
        _ => left.iter().zip(right).map(|(a, b)| calculate(*a, *b)).collect(),
    };
    all_fit.then_some(results)
}
