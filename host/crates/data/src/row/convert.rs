//! Changing a value's type. A change that would lose information is a conversion error, except for a float's rounding.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, ListArray, StructArray, new_null_array};
use base64::Engine;

use super::any::{self, WholeFloats};
use super::time::{self, DAY};
use super::unit::CALENDAR;
use super::{Decimal, Field, TimeUnit, Type, Value, column, dates, json};
use crate::base::Result;

/// The rows that could not be converted, in order, each with the reason.
pub type ConversionErrors = Vec<(u32, String)>;

/// Whether values of `from` can be given where `to` is wanted. Single values may still misfit.
pub fn check_fit(from: &Type, to: &Type) -> Result<(), String> {
    use Type::*;
    let inside = |name: &str, from, to| check_fit(from, to).map_err(|reason| format!("in `{name}`, {reason}"));
    match (from, to) {
        _ if from == to => Ok(()),
        (Any, _) | (_, Any) | (String, Timestamp | Date | Bytes) | (Date, Timestamp) => Ok(()),
        (Int32 | Int64, Int32 | Int64) => Ok(()),
        (_, Float32 | Float64 | Decimal { .. } | Timestamp) if from.is_number() => Ok(()),
        (List(from), List(to)) => check_fit(from, to),
        (Map(from_key, from), Map(to_key, to)) => {
            check_fit(from_key, to_key)?;
            check_fit(from, to)
        }
        (Struct(fields), Map(key, to)) if matches!(**key, String | Any) => {
            for field in fields.iter() {
                inside(&field.name, &field.ty, to)?;
            }
            Ok(())
        }
        (Map(key, from), Struct(fields)) if matches!(**key, String | Any) => {
            for field in fields.iter() {
                inside(&field.name, from, &field.ty)?;
            }
            Ok(())
        }
        (Struct(have), Struct(want)) => {
            for want in want.iter() {
                if let Some(have) = have.iter().find(|have| have.name == want.name) {
                    inside(&want.name, &have.ty, &want.ty)?;
                }
            }
            Ok(())
        }
        _ => Err(format!("{from} does not fit {to}")),
    }
}

/// Converts a column. A conversion error, or the part of it that does not fit, becomes null.
pub fn convert_column(values: &ArrayRef, to: &Type) -> Result<(ArrayRef, ConversionErrors)> {
    convert_column_in(values, to, TimeUnit::default())
}

/// As [`convert_column`], where the numbers that become times are in `unit`.
pub fn convert_column_in(values: &ArrayRef, to: &Type, unit: TimeUnit) -> Result<(ArrayRef, ConversionErrors)> {
    const EXACT_IN_FLOAT: i64 = 1 << f64::MANTISSA_DIGITS;
    use arrow_schema::DataType::{Float32, Int32, Int64, LargeBinary, List, Struct};
    let converted: ArrayRef = match (values.data_type(), to) {
        (from, _) if *from == to.to_arrow() => values.clone(),
        (Int32, Type::Int64) => Arc::new(values.as_primitive::<Int32Type>().unary::<_, Int64Type>(i64::from)),
        (Float32, Type::Float64) => Arc::new(values.as_primitive::<Float32Type>().unary::<_, Float64Type>(f64::from)),
        (Int64, Type::Float64) if all_within(values, -EXACT_IN_FLOAT..=EXACT_IN_FLOAT) => {
            Arc::new(values.as_primitive::<Int64Type>().unary::<_, Float64Type>(|number| number as f64))
        }
        (Int64, Type::Timestamp)
            if let Some(micros) = unit.micros()
                && all_within(values, CALENDAR.start() / micros..=CALENDAR.end() / micros) =>
        {
            let counts = values.as_primitive::<Int64Type>().values();
            column::timestamps(counts.iter().map(|count| count * micros).collect(), values.nulls().cloned())
        }
        (_, Type::Any) => any::widen(values, to, WholeFloats::Stay)?,
        (LargeBinary, _) if let Some(typed) = any::narrow_to(values.as_binary(), to) => typed,
        (LargeBinary, _) if let Some((_, typed)) = any::narrow(values.as_binary()) => {
            return convert_column_in(&typed, to, unit);
        }
        (LargeBinary, Type::Struct(fields)) if let Some(rows) = any::split(values.as_binary()) => {
            return convert_fields(&rows, fields, unit);
        }
        (Struct(_), Type::Struct(fields)) => return convert_fields(values.as_struct(), fields, unit),
        (List(_), Type::List(element)) => return convert_items(values.as_list(), element, unit),
        _ => {
            let mut conversion_errors = ConversionErrors::new();
            let converted = (0..).zip(column::values(values)).map(|(row, value)| {
                value.convert_in(to, unit).unwrap_or_else(|reason| {
                    conversion_errors.push((row, reason));
                    Value::Null
                })
            });
            return Ok((column::from_values(to, converted)?, conversion_errors));
        }
    };
    Ok((converted, ConversionErrors::new()))
}

/// Field by field, so that those which already fit are not touched.
fn convert_fields(rows: &StructArray, fields: &[Field], unit: TimeUnit) -> Result<(ArrayRef, ConversionErrors)> {
    let mut conversion_errors = ConversionErrors::new();
    let children = fields.iter().map(|Field { name, ty, .. }| {
        let Some((index, _)) = rows.fields().find(name) else {
            return Ok((name.as_str(), new_null_array(&ty.to_arrow(), rows.len())));
        };
        let (child, failed) = convert_column_in(&column::field(rows, index)?, ty, unit)?;
        conversion_errors.extend(failed.into_iter().map(|(row, reason)| (row, format!("field `{name}`: {reason}"))));
        Ok((name.as_str(), child))
    });
    let converted = column::record(children.collect::<Result<Vec<_>>>()?, rows.len(), rows.nulls().cloned())?;
    conversion_errors.sort_by_key(|(row, _)| *row);
    conversion_errors.dedup_by_key(|(row, _)| *row);
    Ok((converted, conversion_errors))
}

fn convert_items(lists: &ListArray, element: &Type, unit: TimeUnit) -> Result<(ArrayRef, ConversionErrors)> {
    let used = column::extent(lists.offsets(), 0..lists.len());
    let (items, failed) = convert_column_in(&lists.values().slice(used.start, used.len()), element, unit)?;
    let offsets = column::offsets(lists.offsets().lengths())?;
    let row_of = |item: u32| offsets.partition_point(|&offset| offset as u32 <= item) as u32 - 1;
    let mut conversion_errors: ConversionErrors =
        failed.into_iter().map(|(item, reason)| (row_of(item), reason)).collect();
    conversion_errors.retain(|(row, _)| lists.is_valid(*row as usize));
    conversion_errors.dedup_by_key(|(row, _)| *row);
    Ok((column::list(offsets, items, lists.nulls().cloned())?, conversion_errors))
}

fn all_within(integers: &ArrayRef, range: RangeInclusive<i64>) -> bool {
    integers.as_primitive::<Int64Type>().values().iter().fold(true, |all, number| all & range.contains(number))
}

/// Each field's value among `entries`. Both may be a guest's and huge, so large ones are not searched pair by pair.
fn pick(entries: Vec<(Value, Value)>, fields: &[Field]) -> Vec<Value> {
    const FEW_PAIRS: usize = 1024;
    let is_large = entries.len() * fields.len() > FEW_PAIRS;
    let index =
        is_large.then(|| fields.iter().map(|field| field.name.as_str()).zip(0..).collect::<HashMap<_, usize>>());
    let position = |name: &str| match &index {
        Some(index) => index.get(name).copied(),
        None => fields.iter().position(|field| field.name == name),
    };
    let mut values = vec![Value::Null; fields.len()];
    // Backwards, so that the first of a repeated key stands.
    for (key, value) in entries.into_iter().rev() {
        if let Some(position) = key.as_str().and_then(position) {
            values[position] = value;
        }
    }
    values
}

impl Value {
    pub fn convert(self, to: &Type) -> Result<Value, String> {
        self.convert_in(to, TimeUnit::default())
    }

    /// As [`convert`](Self::convert), where the numbers that become times are in `unit`.
    pub fn convert_in(self, to: &Type, unit: TimeUnit) -> Result<Value, String> {
        match (self, to) {
            (value @ Value::Null, _)
            | (value, Type::Any)
            | (value @ Value::String(_), Type::String)
            | (value @ Value::Bytes(_), Type::Bytes) => Ok(value),
            (Value::String(text), Type::Bytes) => Ok(Value::Bytes(text.into_bytes())),
            (Value::List(items), Type::List(element)) => {
                items.into_iter().map(|item| item.convert_in(element, unit)).collect::<Result<_, _>>().map(Value::List)
            }
            (Value::Map(entries), Type::Map(key_type, value_type)) => {
                let entries = entries.into_iter().map(|(key, value)| match key {
                    Value::Null => Err("a map's key is null".to_owned()),
                    key => Ok((key.convert_in(key_type, unit)?, value.convert_in(value_type, unit)?)),
                });
                entries.collect::<Result<_, _>>().map(Value::Map)
            }
            (Value::Map(entries), Type::Struct(fields)) => {
                let entries = fields.iter().zip(pick(entries, fields)).map(|(field, value)| {
                    match value.convert_in(&field.ty, unit) {
                        Ok(value) => Ok((field.name.as_str().into(), value)),
                        Err(reason) => Err(format!("field `{}`: {reason}", field.name)),
                    }
                });
                entries.collect::<Result<_, _>>().map(Value::Map)
            }
            (number @ (Value::Int(_) | Value::Float(_) | Value::Decimal(_)), Type::Timestamp) => {
                unit.time_of(&number).map(Value::Timestamp).ok_or_else(|| unit.refusal(&number))
            }
            (number @ (Value::Int(_) | Value::Float(_) | Value::Decimal(_)), Type::Date) if unit.counts_days() => {
                let midnight = unit.time_of(&number).filter(|micros| micros % DAY == 0);
                midnight.map(|micros| Value::Date((micros / DAY) as i32)).ok_or_else(|| unit.refusal(&number))
            }
            (scalar, _) => scalar.convert_scalar(to).ok_or_else(|| scalar.misfit(to)),
        }
    }

    fn misfit(&self, to: &Type) -> String {
        let doubt = self.as_str().filter(|_| matches!(to, Type::Date | Type::Timestamp)).map(dates::doubt);
        format!("{self} does not fit {to}{}", doubt.unwrap_or_default())
    }

    fn convert_scalar(&self, to: &Type) -> Option<Value> {
        match (self, to) {
            (Value::Bool(_), Type::Bool)
            | (Value::Int(_), Type::Int64)
            | (Value::Float(_), Type::Float64)
            | (Value::Timestamp(_), Type::Timestamp)
            | (Value::Date(_), Type::Date) => Some(self.clone()),
            (Value::String(text), Type::Timestamp) => time::parse_timestamp(text)
                .or_else(|| time::parse_timestamp(&dates::certain(text)?))
                .map(Value::Timestamp),
            (Value::String(text), Type::Date) => {
                time::parse_date(text).or_else(|| time::parse_date(&dates::certain(text)?)).map(Value::Date)
            }
            (Value::Date(days), Type::Timestamp) => i64::from(*days).checked_mul(DAY).map(Value::Timestamp),
            (_, Type::Int64) => self.as_decimal()?.rescale(0)?.units.try_into().ok().map(Value::Int),
            (_, Type::Int32) => i32::try_from(self.as_decimal()?.rescale(0)?.units).ok().map(|n| Value::Int(n.into())),
            (_, Type::Decimal { scale }) => self.as_decimal()?.rescale(*scale).map(Value::Decimal),
            (Value::Int(number), Type::Float64) => {
                (*number as f64 as i128 == i128::from(*number)).then_some(Value::Float(*number as f64))
            }
            (_, Type::Float64) => self.as_float().map(Value::Float),
            (_, Type::Float32) => {
                let wide = self.as_float()?;
                ((wide as f32).is_finite() == wide.is_finite()).then(|| Value::Float((wide as f32).into()))
            }
            _ => None,
        }
    }

    /// Reads `text` as a sink writes a value of type `to`.
    pub fn parse(text: &str, to: &Type) -> Result<Value, String> {
        Self::parse_in(text, to, TimeUnit::default())
    }

    /// As [`parse`](Self::parse), where the numbers that become times are in `unit`.
    pub fn parse_in(text: &str, to: &Type, unit: TimeUnit) -> Result<Value, String> {
        let trimmed = text.trim_ascii();
        let number = || trimmed.parse().map(Value::Int).ok().or_else(|| Decimal::parse(trimmed).map(Value::Decimal));
        let value = match to {
            Type::String => return Ok(text.into()),
            Type::Any => return Ok(json::parse(text, to).unwrap_or_else(|_| text.into())),
            Type::List(_) | Type::Map(..) | Type::Struct(_) if trimmed.starts_with(['[', '{']) => {
                return json::parse_in(text, to, unit);
            }
            Type::Bytes => base64::prelude::BASE64_STANDARD.decode(trimmed).ok().map(Value::Bytes),
            Type::Bool => match trimmed.to_ascii_lowercase().as_str() {
                "true" | "t" | "yes" | "y" => Some(Value::Bool(true)),
                "false" | "f" | "no" | "n" => Some(Value::Bool(false)),
                _ => None,
            },
            Type::Float32 | Type::Float64 if trimmed.parse::<i64>().is_err() => {
                // A number too large for a float must not turn into infinity.
                let is_spelled_out = !trimmed.ends_with(|c: char| c.is_ascii_digit());
                trimmed.parse().ok().filter(|float: &f64| float.is_finite() || is_spelled_out).map(Value::Float)
            }
            Type::Timestamp if let Some(number) = number() => return number.convert_in(to, unit),
            Type::Timestamp | Type::Date => number().or_else(|| Some(trimmed.into())),
            _ => number(),
        };
        let converted = value.and_then(|value| value.convert_in(to, unit).ok());
        converted.ok_or_else(|| Value::from(text).misfit(to))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_that_loses_information_is_a_misfit() {
        assert_eq!(Value::Float(3.0).convert(&Type::Int32), Ok(Value::Int(3)));
        assert_eq!(Value::Float(3.5).convert(&Type::Int64), Err("3.5 does not fit int64".into()));
        assert_eq!(Value::Int(1 << 31).convert(&Type::Int32), Err("2147483648 does not fit int32".into()));
        assert_eq!(
            Value::Int(i64::MAX).convert(&Type::Float64),
            Err("9223372036854775807 does not fit float64".into())
        );
        assert_eq!(Value::from("7").convert(&Type::Int64), Err("\"7\" does not fit int64".into()));
        assert_eq!(Value::parse("1e999", &Type::Float64), Err("\"1e999\" does not fit float64".into()));
    }

    #[test]
    fn a_number_is_seconds_since_the_epoch() {
        assert_eq!(Value::Float(1.5).convert(&Type::Timestamp), Ok(Value::Timestamp(1_500_000)));
        assert_eq!(Value::parse("-0.25", &Type::Timestamp), Ok(Value::Timestamp(-250_000)));
        assert_eq!(Value::Float(f64::NAN).convert(&Type::Timestamp), Err("\"NaN\" is not a time".into()));
    }
}
