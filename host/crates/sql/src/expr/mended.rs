//! Built-ins that DataFusion gets wrong for far times and for large floats.
//!
//! It casts times to nanoseconds, which end in the year 2262, though 9999-12-31 is a common date. It rounds a float by way of a
//! product that may overflow.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, PrimitiveArray};
use arrow_schema::{DataType, Field, FieldRef, TimeUnit};
use cofferdam_data::row::Type;
use datafusion::arrow::compute::{self, binary, kernels::numeric};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::preimage::PreimageResult;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::type_coercion::functions::fields_with_udf;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ExprSchemable, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, cast,
};

use crate::functions::Functions;

/// The calendar repeats itself, weekdays included, after 400 years. This is that many microseconds.
const CALENDAR_CYCLE: i64 = 146_097 * 86_400_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Fault {
    /// It casts this argument to nanoseconds.
    CastsTime(usize),
    /// It does so with its second argument, and also counts in nanoseconds itself.
    TruncatesTime,
    Rounds,
}

/// `function` as a query gets it.
pub fn mended(function: Arc<ScalarUDF>) -> Arc<ScalarUDF> {
    let fault = match function.name() {
        "to_char" => Fault::CastsTime(0),
        "date_bin" => Fault::CastsTime(1),
        "date_trunc" => Fault::TruncatesTime,
        "round" | "trunc" => Fault::Rounds,
        _ => return function,
    };
    let signature = match fault {
        Fault::Rounds => function.signature().clone(),
        _ => Signature::user_defined(function.signature().volatility),
    };
    Arc::new(Mended { inner: function, fault, signature }.into())
}

/// Has the built-ins that would give nanoseconds give microseconds, before the times that they meet are cast to match.
pub fn give_microseconds(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    let Expr::ScalarFunction(call) = &expr else { return Ok(expr) };
    let can_be_cast = |value: &Expr| value.get_type(schema).is_ok_and(|ty| ty.is_numeric() || ty.is_string());
    Ok(match (call.name(), &call.args[..]) {
        _ if Functions::is_scalar(call) => expr,
        ("to_timestamp", [value]) if can_be_cast(value) => cast(value.clone(), Type::Timestamp.to_arrow()),
        ("to_timestamp" | "now", _) => cast(expr, Type::Timestamp.to_arrow()),
        _ => expr,
    })
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Mended {
    inner: Arc<ScalarUDF>,
    fault: Fault,
    signature: Signature,
}

impl ScalarUDFImpl for Mended {
    fn name(&self) -> &str {
        self.inner.name()
    }

    fn aliases(&self) -> &[String] {
        self.inner.aliases()
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn is_strict(&self) -> bool {
        self.inner.inner().is_strict()
    }

    fn coerce_types(&self, arguments: &[DataType]) -> Result<Vec<DataType>> {
        let fields: Vec<FieldRef> = arguments.iter().map(|ty| Arc::new(Field::new("", ty.clone(), true))).collect();
        let coerced = fields_with_udf(&fields, &*self.inner)?;
        let mut types: Vec<DataType> = coerced.iter().map(|field| field.data_type().clone()).collect();
        let time = if let Fault::CastsTime(position) = self.fault { position } else { 1 };
        if let Some(ty @ DataType::Timestamp(..)) = types.get_mut(time) {
            let is_timestamp = matches!(arguments[time], DataType::Timestamp(..));
            *ty = if is_timestamp { arguments[time].clone() } else { Type::Timestamp.to_arrow() };
        }
        Ok(types)
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.inner.return_type(arguments)
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs) -> Result<FieldRef> {
        self.inner.return_field_from_args(arguments)
    }

    fn preimage(&self, arguments: &[Expr], result: &Expr, context: &SimplifyContext) -> Result<PreimageResult> {
        self.inner.preimage(arguments, result, context)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        match (self.fault, call.return_type()) {
            (Fault::TruncatesTime, DataType::Timestamp(TimeUnit::Microsecond, zone))
                if zone.as_deref().is_none_or(|zone| zone == "+00:00") =>
            {
                self.truncate(call)
            }
            (Fault::Rounds, DataType::Float64) => self.round::<Float64Type>(call),
            (Fault::Rounds, DataType::Float32) => self.round::<Float32Type>(call),
            _ => self.inner.invoke_with_args(call),
        }
    }
}

impl Mended {
    /// A far time is moved by whole cycles to within 200 years of 1970, and back afterwards.
    fn truncate(&self, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let times = call.args[1].to_array(call.number_rows)?;
        let times = times.as_primitive::<TimestampMicrosecondType>();
        let near =
            |time: i64| (time % CALENDAR_CYCLE + CALENDAR_CYCLE / 2).rem_euclid(CALENDAR_CYCLE) - CALENDAR_CYCLE / 2;
        if times.values().iter().all(|time| time.unsigned_abs() < CALENDAR_CYCLE.unsigned_abs() / 2) {
            return self.inner.invoke_with_args(call);
        }
        let ty = times.data_type().clone();
        let moved = times.unary::<_, TimestampMicrosecondType>(near).with_data_type(ty.clone());
        call.args[1] = ColumnarValue::Array(Arc::new(moved.clone()));
        let truncated = self.inner.invoke_with_args(call)?.into_array(times.len())?;
        let dropped = numeric::sub(&moved, &truncated)?;
        let numbers =
            numeric::sub(&times.reinterpret_cast::<Int64Type>(), &compute::cast(&dropped, &DataType::Int64)?)?;
        Ok(ColumnarValue::Array(compute::cast(&numbers, &ty)?))
    }

    /// The product overflows where the float has no digits at the place in question. Then it stays as it is, or, if that
    /// place is before all its digits, becomes 0.
    fn round<T>(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue>
    where
        T: ArrowPrimitiveType<Native: Into<f64>>,
    {
        let rows = call.number_rows;
        let arguments = call.args.clone();
        let rounded = self.inner.invoke_with_args(call)?;
        let [floats, places] = &arguments[..] else { return Ok(rounded) };
        let is_finite = |float: T::Native| float.into().is_finite();
        let results = rounded.to_array(rows)?;
        let results = results.as_primitive::<T>();
        if results.values().iter().all(|result| is_finite(*result)) {
            return Ok(rounded);
        }
        let floats = compute::cast(&floats.to_array(rows)?, &T::DATA_TYPE)?;
        let places = compute::cast(&places.to_array(rows)?, &DataType::Int64)?;
        let if_lost: PrimitiveArray<T> =
            binary(floats.as_primitive::<T>(), places.as_primitive::<Int64Type>(), |float, places| {
                if places < 0 && is_finite(float) { T::Native::default() } else { float }
            })?;
        let mended: PrimitiveArray<T> =
            binary(results, &if_lost, |result, other| if is_finite(result) { result } else { other })?;
        Ok(ColumnarValue::Array(Arc::new(mended) as ArrayRef))
    }
}
