//! Iceberg's types and single values, and ours.

use std::sync::Arc;

use arrow_array::{ArrayRef, new_null_array};
use chrono::{NaiveTime, Timelike};
use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::{Decimal, Field, Type, Value, column};
use iceberg::spec::{
    ListType, Literal, MapType, NestedField, NestedFieldRef, PrimitiveLiteral, PrimitiveType, StructType,
    Type as IcebergType,
};
use uuid::Uuid;

/// The field that holds a column.
pub fn field_of(column: &NestedField) -> Result<Field> {
    field_within(column, Type::MAX_DEPTH)
}

fn field_within(column: &NestedField, depth_left: usize) -> Result<Field> {
    let refusal = |cause: &str| Error::invalid(format!("the column `{}` {cause}", column.name));
    let inner = |child: &NestedFieldRef| {
        field_within(child, depth_left.checked_sub(1).ok_or_else(|| refusal("nests more than 32 deep"))?)
    };
    let ty = match &*column.field_type {
        IcebergType::Primitive(PrimitiveType::Decimal { precision, scale }) if *precision > 38 || scale > precision => {
            return Err(refusal("is a decimal with too many digits"));
        }
        IcebergType::Primitive(primitive) => type_of(primitive),
        IcebergType::Struct(record) => Type::Struct(record.fields().iter().map(inner).collect::<Result<_>>()?),
        IcebergType::List(list) => Type::list(inner(&list.element_field)?.ty),
        IcebergType::Map(map) => Type::Map(inner(&map.key_field)?.ty.into(), inner(&map.value_field)?.ty.into()),
        IcebergType::Variant(_) => return Err(refusal("is a variant, which is not supported")),
    };
    Ok(Field::new(&column.name, ty))
}

pub fn type_of(primitive: &PrimitiveType) -> Type {
    use PrimitiveType::*;
    match primitive {
        Boolean => Type::Bool,
        Int => Type::Int32,
        Long => Type::Int64,
        Float => Type::Float32,
        Double => Type::Float64,
        Decimal { scale, .. } => Type::Decimal { scale: *scale as u8 },
        Date => Type::Date,
        Timestamp | Timestamptz | TimestampNs | TimestamptzNs => Type::Timestamp,
        String | Uuid | Time => Type::String,
        Binary | Fixed(_) => Type::Bytes,
    }
}

/// The optional columns that hold `fields`. Their ids follow `last_id`, which becomes the last of them.
pub fn columns_for(fields: &[Field], last_id: &mut i32) -> Result<Vec<NestedFieldRef>> {
    let mut columns = Vec::new();
    for Field { name, ty, .. } in fields {
        let ty = column_type(ty, last_id).map_err(|error| error.prefixed(&format!("field `{name}`")))?;
        columns.push(Arc::new(NestedField::optional(next(last_id), name, ty)));
    }
    Ok(columns)
}

fn next(last_id: &mut i32) -> i32 {
    *last_id += 1;
    *last_id
}

fn column_type(ty: &Type, last_id: &mut i32) -> Result<IcebergType> {
    let primitive = match ty {
        Type::Bool => PrimitiveType::Boolean,
        Type::Int32 => PrimitiveType::Int,
        Type::Int64 => PrimitiveType::Long,
        Type::Float32 => PrimitiveType::Float,
        Type::Float64 => PrimitiveType::Double,
        Type::String => PrimitiveType::String,
        Type::Bytes => PrimitiveType::Binary,
        Type::Timestamp => PrimitiveType::Timestamptz,
        Type::Date => PrimitiveType::Date,
        Type::Decimal { scale } => {
            PrimitiveType::Decimal { precision: Decimal::MAX_DIGITS.into(), scale: (*scale).into() }
        }
        Type::List(element) => {
            let element = column_type(element, last_id)?;
            return Ok(IcebergType::List(ListType::new(
                NestedField::list_element(next(last_id), element, false).into(),
            )));
        }
        Type::Map(key, value) => {
            let key = column_type(key, last_id)?;
            let value = column_type(value, last_id)?;
            return Ok(IcebergType::Map(MapType::optional(next(last_id), key, next(last_id), value)));
        }
        Type::Struct(fields) if fields.is_empty() => return Err(Error::invalid("a struct must have a field")),
        Type::Struct(fields) => return Ok(IcebergType::Struct(StructType::new(columns_for(fields, last_id)?))),
        Type::Any => return Err(Error::invalid("its type is not known")),
    };
    Ok(IcebergType::Primitive(primitive))
}

/// The microseconds since midnight of a text such as `13:45:00.5`.
pub fn parse_time(text: &str) -> Option<i64> {
    let time: NaiveTime = text.parse().ok()?;
    let nanos = i64::from(time.nanosecond());
    let is_exact = nanos < 1_000_000_000 && nanos % 1000 == 0;
    is_exact.then(|| i64::from(time.num_seconds_from_midnight()) * 1_000_000 + nanos / 1000)
}

/// A partition's value. None if `value`, which has the type that holds `ty`, is null or does not fit.
pub fn literal_of(value: &Value, ty: &PrimitiveType) -> Option<Literal> {
    use PrimitiveType::*;
    Some(match (value, ty) {
        (Value::Bool(flag), _) => Literal::bool(*flag),
        (Value::Int(number), Long) => Literal::long(*number),
        (Value::Int(number), _) => Literal::int(i32::try_from(*number).ok()?),
        (Value::Float(number), Float) => Literal::float(*number as f32),
        (Value::Float(number), _) => Literal::double(*number),
        (Value::Decimal(number), _) => Literal::decimal(number.units),
        (Value::Date(days), _) => Literal::int(*days),
        (Value::Timestamp(micros), TimestampNs | TimestamptzNs) => Literal::long(micros.checked_mul(1000)?),
        (Value::Timestamp(micros), _) => Literal::long(*micros),
        (Value::String(text), Uuid) => Literal::uuid(text.parse().ok()?),
        (Value::String(text), Time) => Literal::long(parse_time(text)?),
        (Value::String(text), _) => Literal::string(text),
        (Value::Bytes(bytes), _) => Literal::binary(bytes.clone()),
        (Value::Null | Value::List(_) | Value::Map(_), _) => return None,
    })
}

fn value_of(literal: &PrimitiveLiteral, ty: &PrimitiveType) -> Option<Value> {
    use PrimitiveLiteral as Plain;
    use PrimitiveType::*;
    Some(match (literal, ty) {
        (Plain::Boolean(flag), Boolean) => Value::Bool(*flag),
        (Plain::Int(days), Date) => Value::Date(*days),
        (Plain::Int(number), Int | Long) => Value::Int((*number).into()),
        (Plain::Long(number), Long) => Value::Int(*number),
        (Plain::Long(micros), Timestamp | Timestamptz) => Value::Timestamp(*micros),
        (Plain::Long(nanos), TimestampNs | TimestamptzNs) => Value::Timestamp(nanos.div_euclid(1000)),
        (Plain::Long(micros), Time) => {
            Value::String((NaiveTime::MIN + chrono::TimeDelta::microseconds(*micros)).to_string())
        }
        (Plain::Float(number), Float | Double) => Value::Float(number.0.into()),
        (Plain::Double(number), Double) => Value::Float(number.0),
        (Plain::Int128(units), Decimal { scale, .. }) => Value::Decimal(self::Decimal::new(*units, *scale as u8)?),
        (Plain::UInt128(bits), Uuid) => Value::String(self::Uuid::from_u128(*bits).to_string()),
        (Plain::String(text), String) => Value::String(text.clone()),
        (Plain::Binary(bytes), Binary | Fixed(_)) => Value::Bytes(bytes.clone()),
        _ => return None,
    })
}

/// A column's default, or a partition's value, as ours.
pub fn constant(literal: Option<&Literal>, column: &NestedField) -> Result<Value> {
    let value = match (literal, &*column.field_type) {
        (None, _) => Some(Value::Null),
        (Some(Literal::Primitive(literal)), IcebergType::Primitive(ty)) => value_of(literal, ty),
        _ => None,
    };
    value.ok_or_else(|| Error::failed(format!("the default value of the column `{}` is not supported", column.name)))
}

pub fn repeated(value: Value, ty: &Type, rows: usize) -> Result<ArrayRef> {
    if value.is_null() {
        return Ok(new_null_array(&ty.to_arrow(), rows));
    }
    column::take(&column::from_values(ty, [value])?, &vec![0; rows])
}

/// The columns from a top-level one down to the one with `id`, through structs only.
pub fn path_to(columns: &[NestedFieldRef], id: i32) -> Option<Vec<NestedFieldRef>> {
    columns.iter().find_map(|column| {
        let rest = match &*column.field_type {
            _ if column.id == id => Vec::new(),
            IcebergType::Struct(record) => path_to(record.fields(), id)?,
            _ => return None,
        };
        Some([vec![column.clone()], rest].concat())
    })
}

/// The values of the last column of `path`, from those of its first.
pub fn descend(mut values: ArrayRef, path: &[NestedFieldRef]) -> Result<ArrayRef> {
    use arrow_array::cast::AsArray;
    for child in &path[1..] {
        let parent = values.as_struct();
        let (position, _) =
            parent.fields().find(&child.name).ok_or_else(|| Error::internal("a struct lacks a field"))?;
        values = column::field(parent, position)?;
    }
    Ok(values)
}
