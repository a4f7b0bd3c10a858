//! Columns from other Arrow programs, whose types have many layouts, in the one layout used here.

mod narrow;
mod original;

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, GenericListArray, OffsetSizeTrait, new_null_array};
use arrow_schema::{DataType, IntervalUnit, SchemaRef, TimeUnit};

use super::types::{ANY_EXTENSION, arrow_field};
use super::{ConversionErrors, Decimal, Field, Schema, Type, Value, cbor, column};
use crate::base::{Error, Result};

pub use original::original;

pub fn schema_of(schema: &Schema) -> SchemaRef {
    Arc::new(arrow_schema::Schema::new(Vec::from_iter(
        schema.fields().iter().map(|field| arrow_field(&field.name, field.ty.to_arrow())),
    )))
}

/// An unsigned 64-bit integer is an int64, unless it `may_be_huge`.
pub fn type_of(field: &arrow_schema::Field, may_be_huge: bool) -> Result<Type> {
    type_within(field, may_be_huge, Type::MAX_DEPTH)
        .map_err(|error| error.prefixed(&format!("field `{}`", field.name())))
}

fn type_within(field: &arrow_schema::Field, may_be_huge: bool, depth_left: usize) -> Result<Type> {
    use DataType::*;
    let inner = |field| {
        type_within(
            field,
            may_be_huge,
            depth_left.checked_sub(1).ok_or_else(|| Error::invalid("it nests more than 32 deep"))?,
        )
    };
    Ok(match field.data_type() {
        LargeBinary if field.extension_type_name() == Some(ANY_EXTENSION) => Type::Any,
        Null => Type::Any,
        Union(branches, _) => {
            for (_, branch) in branches.iter() {
                inner(branch)?;
            }
            Type::Any
        }
        FixedSizeBinary(16) if is_uuid(field) => Type::String,
        Time32(_) | Time64(_) => Type::String,
        Duration(unit) => Type::Decimal { scale: digits(unit) },
        Interval(IntervalUnit::MonthDayNano) => {
            let parts = [("months", Type::Int32), ("days", Type::Int32), ("seconds", Type::Decimal { scale: 9 })];
            Type::Struct(parts.map(|(name, ty)| Field::new(name, ty)).into())
        }
        UInt64 if may_be_huge => Type::Decimal { scale: 0 },
        Boolean => Type::Bool,
        Int8 | Int16 | Int32 | UInt8 | UInt16 => Type::Int32,
        Int64 | UInt32 | UInt64 => Type::Int64,
        Float16 | Float32 => Type::Float32,
        Float64 => Type::Float64,
        Utf8 | LargeUtf8 | Utf8View => Type::String,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Type::Bytes,
        Timestamp(..) => Type::Timestamp,
        Date32 | Date64 => Type::Date,
        Decimal32(_, scale @ 0..)
        | Decimal64(_, scale @ 0..)
        | Decimal128(_, scale @ 0..)
        | Decimal256(_, scale @ 0..=38) => Type::Decimal { scale: *scale as u8 },
        List(item) | LargeList(item) | FixedSizeList(item, _) => Type::list(inner(item)?),
        Struct(fields) => {
            Type::Struct(fields.iter().map(|field| Ok(Field::new(field.name(), inner(field)?))).collect::<Result<_>>()?)
        }
        Map(entries, _) => match inner(entries)? {
            Type::Struct(entry) if entry.len() == 2 => {
                Type::Map(entry[0].ty.clone().into(), entry[1].ty.clone().into())
            }
            _ => return Err(Error::invalid("a map's entries are not pairs")),
        },
        Dictionary(_, values) => {
            type_within(&field.clone().with_data_type((**values).clone()), may_be_huge, depth_left)?
        }
        other => return Err(Error::invalid(format!("Arrow's {other} has no counterpart here"))),
    })
}

fn is_uuid(field: &arrow_schema::Field) -> bool {
    field.extension_type_name() == Some("arrow.uuid")
        || field.metadata().get("logicalType").is_some_and(|name| name == "uuid")
}

/// How many decimal places of a second a unit is.
fn digits(unit: &TimeUnit) -> u8 {
    3 * *unit as u8
}

/// How many timestamps have nanoseconds, at any depth, which [`adopt`] rounds down.
pub fn count_rounded(values: &dyn Array) -> usize {
    match values.as_primitive_opt::<TimestampNanosecondType>() {
        Some(times) => times.iter().flatten().filter(|nanos| nanos % 1000 != 0).count(),
        None if !values.data_type().is_nested() => 0,
        None => values
            .to_data()
            .child_data()
            .iter()
            .map(|child| count_rounded(&arrow_array::make_array(child.clone())))
            .sum(),
    }
}

/// As [`adopt`], but a row that `ty` cannot hold is null, and is listed.
pub fn adopt_each(values: &ArrayRef, ty: &Type) -> Result<(ArrayRef, ConversionErrors)> {
    if let Ok(adopted) = adopt(values, ty) {
        return Ok((adopted, ConversionErrors::new()));
    }
    let mut rows = Vec::new();
    let mut conversion_errors = ConversionErrors::new();
    for row in 0..values.len() as u32 {
        rows.push(adopt(&column::take(values, &[row])?, ty).unwrap_or_else(|error| {
            conversion_errors.push((row, error.message().to_owned()));
            new_null_array(&ty.to_arrow(), 1)
        }));
    }
    Ok((column::concat(ty, &rows)?, conversion_errors))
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
    let too_long = |_| Error::invalid(format!("a number of more than 38 digits does not fit {ty}"));
    match (values.data_type(), ty) {
        (Null, _) => Ok(new_null_array(&ty.to_arrow(), values.len())),
        (Dictionary(..), _) => {
            let dictionary = values.as_any_dictionary();
            adopt(&arrow_select::take::take(dictionary.values(), dictionary.keys(), None)?, ty)
        }
        (List(_), Type::List(item)) => adopt_lists(values.as_list::<i32>(), item),
        (LargeList(_), Type::List(item)) => adopt_lists(values.as_list::<i64>(), item),
        (FixedSizeList(..), Type::List(item)) => {
            let lists = values.as_fixed_size_list();
            let offsets = column::offsets(std::iter::repeat_n(lists.value_length() as usize, lists.len()))?;
            Ok(column::list(offsets, adopt(lists.values(), item)?, nulls)?)
        }
        (Union(branches, _), _) => {
            let union = values.as_union();
            let branches =
                branches.iter().map(|(id, branch)| Ok((id, adopt(union.child(id), &type_of(branch, true)?)?)));
            let branches = branches.collect::<Result<std::collections::HashMap<_, _>>>()?;
            each(&|row| Some(column::value_at(branches.get(&union.type_id(row))?, union.value_offset(row))))
        }
        (Map(..), Type::Map(key, value)) => {
            let map = values.as_map();
            Ok(column::map(map.offsets().clone(), adopt(map.keys(), key)?, adopt(map.values(), value)?, nulls)?)
        }
        (Struct(_), Type::Struct(fields)) => {
            let children = fields.iter().zip(values.as_struct().columns()).map(|(Field { name, ty, .. }, child)| {
                Ok((name.as_str(), adopt(child, ty).map_err(|error| error.prefixed(&format!("field `{name}`")))?))
            });
            Ok(column::record(children.collect::<Result<Vec<_>>>()?, values.len(), nulls)?)
        }
        (LargeBinary, Type::Any) => each(&|row| {
            let encoded = values.as_binary::<i64>().value(row);
            cbor::check(encoded, &mut { usize::MAX }).is_ok().then(|| cbor::decode(encoded))
        }),
        (Decimal128(..), Type::Decimal { .. }) if are_short(values.as_primitive::<Decimal128Type>().values()) => {
            Ok(Arc::new(values.as_primitive::<Decimal128Type>().clone().with_data_type(ty.to_arrow())))
        }
        (Decimal128(..), Type::Decimal { scale }) => {
            change::<Decimal128Type, Decimal128Type>(values, ty, |units| Some(Decimal::new(units, *scale)?.units))
                .map_err(too_long)
        }
        (Decimal256(..), Type::Decimal { scale }) => change::<Decimal256Type, Decimal128Type>(values, ty, |units| {
            Some(Decimal::new(units.to_i128()?, *scale)?.units)
        })
        .map_err(too_long),
        (Decimal32(..), _) => change::<Decimal32Type, Decimal128Type>(values, ty, |units| Some(units.into())),
        (Decimal64(..), _) => change::<Decimal64Type, Decimal128Type>(values, ty, |units| Some(units.into())),
        (UInt64, Type::Decimal { .. }) => {
            change::<UInt64Type, Decimal128Type>(values, ty, |number| Some(number.into()))
        }
        (Float16, _) => change::<Float16Type, Float32Type>(values, ty, |number| Some(number.to_f32())),
        (Date64, _) => {
            change::<Date64Type, Date32Type>(values, ty, |millis| millis.div_euclid(86_400_000).try_into().ok())
        }
        (Duration(unit), _) => {
            let ticks = ticks(values);
            each(&|row| Decimal::new(ticks[row].into(), digits(unit)).map(Value::Decimal))
        }
        (Interval(IntervalUnit::MonthDayNano), _) => each(&|row| {
            let IntervalMonthDayNano { months, days, nanoseconds } =
                values.as_primitive::<IntervalMonthDayNanoType>().value(row);
            let seconds = Value::Decimal(Decimal::new(nanoseconds.into(), 9)?);
            Some(Value::record([
                ("months", Value::Int(months.into())),
                ("days", Value::Int(days.into())),
                ("seconds", seconds),
            ]))
        }),
        (Time32(unit) | Time64(unit), _) => {
            let ticks = ticks(values);
            let nanos = 10i64.pow(9 - u32::from(digits(unit)));
            let of_day =
                |row: usize| ticks[row].checked_mul(nanos).filter(|nanos| (0..1000 * super::time::DAY).contains(nanos));
            each(&|row| {
                Some(Value::String((chrono::NaiveTime::MIN + chrono::TimeDelta::nanoseconds(of_day(row)?)).to_string()))
            })
        }
        (FixedSizeBinary(_), Type::String) => each(&|row| {
            let hex =
                format!("{:032x}", u128::from_be_bytes(values.as_fixed_size_binary().value(row).try_into().ok()?));
            Some(Value::String([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")))
        }),
        (Binary, Type::String) => {
            each(&|row| str::from_utf8(values.as_binary::<i32>().value(row)).ok().map(Value::from))
        }
        (FixedSizeBinary(_), _) => each(&|row| Some(Value::Bytes(values.as_fixed_size_binary().value(row).into()))),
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
        (LargeUtf8, _) => narrow::strings(values.as_string::<i64>()),
        (Utf8View, _) => narrow::string_views(values.as_string_view()),
        (LargeBinary, _) => narrow::bytes(values.as_binary::<i64>()),
        (BinaryView, _) => narrow::byte_views(values.as_binary_view()),
        (other, _) => Err(Error::invalid(format!("a batch has {other} where its schema has {ty}"))),
    }
}

/// Whether all are far below 38 digits, which takes fewer steps to see than whether each is below.
fn are_short(units: &[i128]) -> bool {
    units.iter().fold(0, |bits, units| bits | ((units >> 64) as i64).unsigned_abs()) < 1 << 60
}

type Micros = TimestampMicrosecondType;

/// The numbers of a column of times or durations, in its own unit.
fn ticks(values: &ArrayRef) -> Vec<i64> {
    let data = values.to_data();
    match values.data_type() {
        DataType::Time32(_) => data.buffer::<i32>(0).iter().map(|&ticks| ticks.into()).collect(),
        _ => data.buffer::<i64>(0).to_vec(),
    }
}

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
    let start = lists.offsets()[0].as_usize();
    let end = lists.offsets()[lists.len()].as_usize();
    let items = adopt(&lists.values().slice(start, end - start), item)?;
    Ok(column::list(column::offsets(lists.offsets().lengths())?, items, lists.nulls().cloned())?)
}
