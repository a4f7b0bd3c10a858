//! Columns from other Arrow programs, whose types have many layouts, in the one layout used here.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, GenericListArray, OffsetSizeTrait};
use arrow_schema::{DataType, TimeUnit};

use super::types::ANY_EXTENSION;
use super::{Decimal, Field, Type, Value, cbor, column};
use crate::base::{Error, Result};

pub fn type_of(field: &arrow_schema::Field) -> Result<Type> {
    type_within(field, Type::MAX_DEPTH).map_err(|error| error.prefixed(&format!("field `{}`", field.name())))
}

fn type_within(field: &arrow_schema::Field, depth_left: usize) -> Result<Type> {
    use DataType::*;
    let inner = |field| {
        type_within(field, depth_left.checked_sub(1).ok_or_else(|| Error::invalid("it nests more than 32 deep"))?)
    };
    Ok(match field.data_type() {
        LargeBinary if field.extension_type_name() == Some(ANY_EXTENSION) => Type::Any,
        Null => Type::Any,
        Boolean => Type::Bool,
        Int8 | Int16 | Int32 | UInt8 | UInt16 => Type::Int32,
        Int64 | UInt32 | UInt64 => Type::Int64,
        Float32 => Type::Float32,
        Float64 => Type::Float64,
        Utf8 | LargeUtf8 | Utf8View => Type::String,
        Binary | LargeBinary | BinaryView => Type::Bytes,
        Timestamp(..) => Type::Timestamp,
        Date32 => Type::Date,
        Decimal128(_, scale @ 0..) => Type::Decimal { scale: *scale as u8 },
        List(item) | LargeList(item) => Type::list(inner(item)?),
        Struct(fields) => {
            Type::Struct(fields.iter().map(|field| Ok(Field::new(field.name(), inner(field)?))).collect::<Result<_>>()?)
        }
        Map(entries, _) => match inner(entries)? {
            Type::Struct(entry) if entry.len() == 2 => {
                Type::Map(entry[0].ty.clone().into(), entry[1].ty.clone().into())
            }
            _ => return Err(Error::invalid("a map's entries are not pairs")),
        },
        Dictionary(_, values) => type_within(&field.clone().with_data_type((**values).clone()), depth_left)?,
        other => return Err(Error::invalid(format!("Arrow's {other} has no counterpart here"))),
    })
}

/// `ty` is what [`type_of`] gave for the column's field. A value that it cannot hold is an error.
pub fn adopt(values: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
    use DataType::*;
    let nulls = values.nulls().cloned();
    let each = |value: &dyn Fn(usize) -> Option<Value>| {
        let converted = (0..values.len()).map(|row| if values.is_null(row) { Some(Value::Null) } else { value(row) });
        column::from_values(
            ty,
            converted
                .collect::<Option<Vec<_>>>()
                .ok_or_else(|| Error::invalid(format!("a value does not fit {ty}")))?,
        )
    };
    match (values.data_type(), ty) {
        (Null, _) => Ok(arrow_array::new_null_array(&ty.to_arrow(), values.len())),
        (Dictionary(..), _) => {
            let dictionary = values.as_any_dictionary();
            adopt(&arrow_select::take::take(dictionary.values(), dictionary.keys(), None)?, ty)
        }
        (List(_), Type::List(item)) => adopt_lists(values.as_list::<i32>(), item),
        (LargeList(_), Type::List(item)) => adopt_lists(values.as_list::<i64>(), item),
        (Map(..), Type::Map(key, value)) => {
            let map = values.as_map();
            Ok(column::map(map.offsets().clone(), adopt(map.keys(), key)?, adopt(map.values(), value)?, nulls)?)
        }
        (Struct(_), Type::Struct(fields)) => {
            let children = fields.iter().zip(values.as_struct().columns()).map(|(Field { name, ty }, child)| {
                Ok((name.as_str(), adopt(child, ty).map_err(|error| error.prefixed(&format!("field `{name}`")))?))
            });
            Ok(column::record(children.collect::<Result<Vec<_>>>()?, values.len(), nulls)?)
        }
        (LargeBinary, Type::Any) => {
            each(&|row| cbor::decode_checked(values.as_binary::<i64>().value(row), &mut { usize::MAX }).ok())
        }
        (Decimal128(..), Type::Decimal { scale }) => {
            each(&|row| Decimal::new(values.as_primitive::<Decimal128Type>().value(row), *scale).map(Value::Decimal))
        }
        (same, _) if *same == ty.to_arrow() => Ok(values.clone()),
        (Int8, _) => change::<Int8Type, Int32Type>(values, ty, |number| Some(number.into())),
        (Int16, _) => change::<Int16Type, Int32Type>(values, ty, |number| Some(number.into())),
        (UInt8, _) => change::<UInt8Type, Int32Type>(values, ty, |number| Some(number.into())),
        (UInt16, _) => change::<UInt16Type, Int32Type>(values, ty, |number| Some(number.into())),
        (UInt32, _) => change::<UInt32Type, Int64Type>(values, ty, |number| Some(number.into())),
        (UInt64, _) => change::<UInt64Type, Int64Type>(values, ty, |number| number.try_into().ok()),
        (Timestamp(TimeUnit::Second, _), _) => {
            change::<TimestampSecondType, Micros>(values, ty, |time| time.checked_mul(1_000_000))
        }
        (Timestamp(TimeUnit::Millisecond, _), _) => {
            change::<TimestampMillisecondType, Micros>(values, ty, |time| time.checked_mul(1000))
        }
        (Timestamp(TimeUnit::Microsecond, _), _) => change::<Micros, Micros>(values, ty, Some),
        (Timestamp(TimeUnit::Nanosecond, _), _) => {
            change::<TimestampNanosecondType, Micros>(values, ty, |time| Some(time.div_euclid(1000)))
        }
        (LargeUtf8, _) => each(&|row| Some(values.as_string::<i64>().value(row).into())),
        (Utf8View, _) => each(&|row| Some(values.as_string_view().value(row).into())),
        (LargeBinary, _) => each(&|row| Some(Value::Bytes(values.as_binary::<i64>().value(row).into()))),
        (BinaryView, _) => each(&|row| Some(Value::Bytes(values.as_binary_view().value(row).into()))),
        (other, _) => Err(Error::invalid(format!("a batch has {other} where its schema has {ty}"))),
    }
}

type Micros = TimestampMicrosecondType;

fn change<From: ArrowPrimitiveType, To: ArrowPrimitiveType>(
    values: &ArrayRef,
    ty: &Type,
    change: impl Fn(From::Native) -> Option<To::Native>,
) -> Result<ArrayRef> {
    let changed = values.as_primitive::<From>().try_unary::<_, To, _>(|value| change(value).ok_or(value));
    let changed = changed.map_err(|value| Error::invalid(format!("{value:?} does not fit {ty}")))?;
    Ok(Arc::new(changed.with_data_type(ty.to_arrow())))
}

fn adopt_lists<O: OffsetSizeTrait>(lists: &GenericListArray<O>, item: &Type) -> Result<ArrayRef> {
    let (start, end) = (lists.offsets()[0].as_usize(), lists.offsets()[lists.len()].as_usize());
    let items = adopt(&lists.values().slice(start, end - start), item)?;
    Ok(column::list(column::offsets(lists.offsets().lengths())?, items, lists.nulls().cloned())?)
}
