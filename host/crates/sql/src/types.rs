//! The bridge between the engine's types and DataFusion's.
//!
//! Each of the engine's types has one Arrow layout, which DataFusion takes as it is. DataFusion makes many more, so its
//! results are brought back into ours, and are cast to the planned type again wherever a plan reads them. A value of
//! type `any` is `LargeBinary` on both sides.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Int32Type, Int64Type, IntervalMonthDayNano};
use arrow_array::{
    Array, ArrayRef, IntervalMonthDayNanoArray, RecordBatch, RecordBatchOptions, StructArray, new_null_array,
};
use arrow_schema::{DataType, IntervalUnit, SchemaRef};
use cofferdam_data::base::{Error, Result};
use cofferdam_data::failure::{Failure, Failures, merge_failures};
use cofferdam_data::row::{Batch, Decimal, Field, Schema, Type, foreign};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::common::DFSchema;

/// How DataFusion sees `any`.
pub const ANY: DataType = DataType::LargeBinary;

pub fn arrow_schema(schema: &Schema) -> Result<SchemaRef> {
    if *schema == Schema::Open {
        return Err(Error::invalid("SQL needs rows whose fields are known, and these are open rows")
            .help("give the function that makes them an `output_type`, or its transform an `output_schema`"));
    }
    let fields = schema.fields().iter().map(|field| arrow_schema::Field::new(&field.name, field.ty.to_arrow(), true));
    Ok(Arc::new(arrow_schema::Schema::new(fields.collect::<Vec<_>>())))
}

/// The type that holds DataFusion's values of `ty`.
pub fn type_of(ty: &DataType) -> Result<Type> {
    let adopted = foreign::type_of(&arrow_schema::Field::new("value", ty.clone(), true), false);
    Ok(with_any(adopted.map_err(|_| Error::invalid(format!("no field can hold a value of the type {ty}")))?, ty))
}

/// Other Arrow programs mean bytes by `LargeBinary`, unless its field says otherwise. DataFusion loses that mark.
fn with_any(adopted: Type, planned: &DataType) -> Type {
    match (adopted, planned) {
        (_, &ANY) => Type::Any,
        (Type::List(item), DataType::List(field) | DataType::LargeList(field) | DataType::FixedSizeList(field, _)) => {
            Type::list(with_any((*item).clone(), field.data_type()))
        }
        (Type::Struct(fields), DataType::Struct(planned)) => {
            let pairs = fields.iter().zip(planned.iter());
            Type::Struct(pairs.map(|(a, b)| Field::new(&a.name, with_any(a.ty.clone(), b.data_type()))).collect())
        }
        (Type::Map(key, value), DataType::Map(entries, _)) if let DataType::Struct(entry) = entries.data_type() => {
            let key = with_any((*key).clone(), entry[0].data_type());
            Type::Map(key.into(), with_any((*value).clone(), entry[1].data_type()).into())
        }
        (adopted, _) => adopted,
    }
}

/// The fields of a plan's rows. They lose their tables' names, so two may be called the same.
pub fn schema_of(schema: &DFSchema) -> Result<Schema> {
    let fields = schema.fields().iter().map(|field| Ok(Field::new(field.name(), type_of(field.data_type())?)));
    fields.collect::<Result<_>>().map(Schema::Fixed)
}

pub fn to_record_batch(batch: &Batch, schema: &SchemaRef) -> Result<RecordBatch> {
    let columns =
        batch.columns.iter().zip(schema.fields()).map(|(values, field)| to_planned(values, field.data_type()));
    let options = RecordBatchOptions::new().with_row_count(Some(batch.rows));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns.collect::<Result<_>>()?, &options)?)
}

/// As [`to_ours`], for each column.
pub fn from_record_batch(batch: &RecordBatch) -> Result<(Vec<ArrayRef>, Failures)> {
    let mut columns = Vec::new();
    let mut failures = Failures::new();
    for values in batch.columns() {
        let (values, failed) = to_ours(values)?;
        columns.push(values);
        merge_failures(&mut failures, failed);
    }
    Ok((columns, failures))
}

/// One of DataFusion's columns, in the layout of its [`type_of`]. A value that does not fit is null, and is listed.
pub fn to_ours(values: &ArrayRef) -> Result<(ArrayRef, Failures)> {
    let ty = type_of(values.data_type())?;
    let layout = ty.to_arrow();
    let fits = |units: &i128| Decimal::new(*units, 0).is_some();
    match values.as_primitive_opt::<Decimal128Type>() {
        Some(decimals) if decimals.values().iter().all(fits) => {
            Ok((Arc::new(decimals.clone().with_data_type(layout)), Failures::new()))
        }
        None if *values.data_type() == layout => Ok((values.clone(), Failures::new())),
        _ => {
            let (adopted, conversion_errors) = foreign::adopt_each(values, &ty)?;
            Ok((adopted, Failure::of_conversion_errors(conversion_errors)))
        }
    }
}

/// The reverse of [`to_ours`].
pub fn to_planned(values: &ArrayRef, planned: &DataType) -> Result<ArrayRef> {
    let cast =
        |values: &dyn Array| cast_with_options(values, planned, &CastOptions { safe: false, ..Default::default() });
    Ok(match (values.data_type(), planned) {
        (ty, _) if ty == planned => values.clone(),
        (DataType::Null, _) | (_, DataType::Null) => new_null_array(planned, values.len()),
        (DataType::Decimal128(_, own), DataType::Decimal128(_, scale)) if own == scale => {
            Arc::new(values.as_primitive::<Decimal128Type>().clone().with_data_type(planned.clone()))
        }
        (DataType::Decimal128(..), DataType::Duration(_)) => {
            cast(&values.as_primitive::<Decimal128Type>().unary::<_, Int64Type>(|ticks| ticks as i64))?
        }
        (DataType::Struct(_), DataType::Interval(IntervalUnit::MonthDayNano)) => intervals(values.as_struct()),
        _ => cast(values)?,
    })
}

/// From rows of months, days and seconds.
fn intervals(parts: &StructArray) -> ArrayRef {
    let [months, days] = [0, 1].map(|part| parts.column(part).as_primitive::<Int32Type>().values());
    let nanos = parts.column(2).as_primitive::<Decimal128Type>().values();
    let values = (0..parts.len()).map(|row| IntervalMonthDayNano::new(months[row], days[row], nanos[row] as i64));
    Arc::new(IntervalMonthDayNanoArray::new(values.collect(), parts.nulls().cloned()))
}
