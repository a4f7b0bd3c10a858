//! How a column is stored in a data file, and which values it cannot hold.
//!
//! Iceberg has types that are narrower than ours: required fields, decimals of a set precision, UUIDs, times of day and
//! fixed bytes. [`check`] finds the rows that break those, so that [`values`] never meets one.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, TimestampMicrosecondType, TimestampNanosecondType};
use arrow_array::{Array, ArrayRef, FixedSizeBinaryArray, ListArray, MapArray, StructArray, Time64MicrosecondArray};
use arrow_schema::{DataType, Field, FieldRef, Fields};
use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::{ConversionErrors, Value, column};
use iceberg::spec::{NestedField, NestedFieldRef, PrimitiveType, Type as IcebergType};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use uuid::Uuid;

use crate::types;

/// Adds the rows to `errors` whose value, which has the type that holds `column`, does not fit it.
pub fn check(values: &ArrayRef, column: &NestedField, errors: &mut ConversionErrors) {
    if is_narrow(&column.field_type) || column.required && values.null_count() > 0 {
        let checked = (0..).zip(column::values(values)).map(|(row, value)| (row, check_value(&value, column)));
        errors.extend(checked.filter_map(|(row, result)| Some((row, result.err()?))));
    }
}

fn is_narrow(ty: &IcebergType) -> bool {
    use PrimitiveType::*;
    let is_strict = |child: &NestedFieldRef| child.required || is_narrow(&child.field_type);
    match ty {
        IcebergType::Primitive(Decimal { precision, .. }) => *precision < 38,
        IcebergType::Primitive(primitive) => matches!(primitive, Uuid | Time | Fixed(_) | TimestampNs | TimestamptzNs),
        IcebergType::Struct(record) => record.fields().iter().any(is_strict),
        IcebergType::List(list) => is_strict(&list.element_field),
        IcebergType::Map(map) => is_narrow(&map.key_field.field_type) || is_strict(&map.value_field),
        IcebergType::Variant(_) => false,
    }
}

fn check_value(value: &Value, column: &NestedField) -> Result<(), String> {
    check_inside(value, column).map_err(|reason| format!("field `{}`: {reason}", column.name))
}

fn check_inside(value: &Value, column: &NestedField) -> Result<(), String> {
    match (value, &*column.field_type) {
        (Value::Null, _) if column.required => return Err("it is null, and the table requires a value".into()),
        (Value::Null, _) => {}
        (Value::Map(entries), IcebergType::Struct(record)) => {
            for ((_, value), child) in entries.iter().zip(record.fields()) {
                check_value(value, child)?;
            }
        }
        (Value::Map(entries), IcebergType::Map(map)) => {
            for (key, value) in entries {
                check_inside(key, &map.key_field)?;
                check_inside(value, &map.value_field)?;
            }
        }
        (Value::List(items), IcebergType::List(list)) => {
            for item in items {
                check_inside(item, &list.element_field)?;
            }
        }
        (_, IcebergType::Primitive(ty)) if !fits(value, ty) => return Err(format!("{value} does not fit {ty}")),
        _ => {}
    }
    Ok(())
}

fn fits(value: &Value, ty: &PrimitiveType) -> bool {
    use PrimitiveType::*;
    match (value, ty) {
        (Value::Decimal(number), Decimal { precision, .. }) => number.units.unsigned_abs() < 10u128.pow(*precision),
        (Value::Bytes(bytes), Fixed(length)) => bytes.len() as u64 == *length,
        (_, Uuid | Time | TimestampNs | TimestamptzNs) => types::literal_of(value, ty).is_some(),
        _ => true,
    }
}

/// The field of a data file that has `stored` for `column`.
pub fn field(column: &NestedField, stored: &ArrayRef) -> FieldRef {
    let id = HashMap::from([(PARQUET_FIELD_ID_META_KEY.to_owned(), column.id.to_string())]);
    Arc::new(Field::new(&column.name, stored.data_type().clone(), !column.required).with_metadata(id))
}

/// `ours`, which has the type that holds `column`, as it is stored.
pub fn values(ours: &ArrayRef, column: &NestedField) -> Result<ArrayRef> {
    if column.field_type.is_primitive() {
        return convert(ours, column);
    }
    // A slice still has the items of the rows around it, which may have been refused.
    convert(&column::take(ours, &Vec::from_iter(0..ours.len() as u32))?, column)
}

fn convert(ours: &ArrayRef, column: &NestedField) -> Result<ArrayRef> {
    let nulls = ours.nulls().cloned();
    Ok(match &*column.field_type {
        IcebergType::Primitive(ty) => convert_primitive(ours, ty)?,
        IcebergType::Struct(record) => {
            let (fields, children) = convert_all(ours.as_struct().columns(), record.fields())?;
            Arc::new(StructArray::try_new(fields, children, nulls)?)
        }
        IcebergType::List(list) => {
            let lists = ours.as_list::<i32>();
            let items = convert(lists.values(), &list.element_field)?;
            Arc::new(ListArray::try_new(field(&list.element_field, &items), lists.offsets().clone(), items, nulls)?)
        }
        IcebergType::Map(map) => {
            let maps = ours.as_map();
            let (fields, children) =
                convert_all(maps.entries().columns(), &[map.key_field.clone(), map.value_field.clone()])?;
            let entry = Arc::new(Field::new("key_value", DataType::Struct(fields.clone()), false));
            let entries = StructArray::try_new(fields, children, None)?;
            Arc::new(MapArray::try_new(entry, maps.offsets().clone(), entries, nulls, false)?)
        }
        IcebergType::Variant(_) => return Err(Error::internal("a variant has no type that holds it")),
    })
}

fn convert_all(ours: &[ArrayRef], columns: &[NestedFieldRef]) -> Result<(Fields, Vec<ArrayRef>)> {
    let stored =
        ours.iter().zip(columns).map(|(values, column)| convert(values, column)).collect::<Result<Vec<_>>>()?;
    Ok((columns.iter().zip(&stored).map(|(column, values)| field(column, values)).collect(), stored))
}

fn convert_primitive(ours: &ArrayRef, ty: &PrimitiveType) -> Result<ArrayRef> {
    let times = || ours.as_primitive::<TimestampMicrosecondType>();
    let nanos = || times().unary::<_, TimestampNanosecondType>(|micros| micros.wrapping_mul(1000));
    let texts = || ours.as_string::<i32>().iter();
    Ok(match ty {
        PrimitiveType::Decimal { precision, scale } => {
            let decimals = ours.as_primitive::<Decimal128Type>().clone();
            Arc::new(decimals.with_precision_and_scale(*precision as u8, *scale as i8)?)
        }
        PrimitiveType::Timestamp => Arc::new(times().clone().with_timezone_opt(None::<String>)),
        PrimitiveType::TimestampNs => Arc::new(nanos()),
        PrimitiveType::TimestamptzNs => Arc::new(nanos().with_timezone_utc()),
        PrimitiveType::Time => {
            Arc::new(Time64MicrosecondArray::from_iter(texts().map(|text| types::parse_time(text?))))
        }
        PrimitiveType::Uuid => {
            let bytes = texts().map(|text| text?.parse().ok().map(Uuid::into_bytes));
            Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(bytes, 16)?)
        }
        PrimitiveType::Fixed(length) => {
            let bytes = ours.as_binary::<i32>().iter().map(|bytes| bytes.filter(|bytes| bytes.len() as u64 == *length));
            Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(bytes, *length as i32)?)
        }
        _ => ours.clone(),
    })
}
