//! From a database's text to columns. A value that the column's type cannot hold exactly fails its row.

use std::sync::Arc;

use arrow_array::types::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type, TimestampMicrosecondType,
};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, BinaryArray, PrimitiveArray, StringArray};
use cofferdam_data::base::Result;
use cofferdam_data::row::{Batch, ConversionErrors, Decimal, Type, Value, column};

use super::{Cells, times};
use crate::columns::{Column, Kind};
use crate::dialect::Dialect;

/// The rows, with a null in place of each value that has failed.
pub fn decode(cells: &Cells, columns: &[Column], dialect: Dialect) -> Result<(Batch, ConversionErrors)> {
    let mut errors = ConversionErrors::new();
    let mut decoded = Vec::new();
    for (texts, Column { name, kind }) in cells.columns.iter().zip(columns) {
        let values = decode_column(texts, kind, dialect)?;
        if values.null_count() > texts.null_count() {
            for row in (0..cells.rows).filter(|&row| values.is_null(row) && texts.is_valid(row)) {
                let text = Value::from(&*String::from_utf8_lossy(texts.value(row)));
                let ty = if kind.ty() == Type::Any { "38 digits".into() } else { kind.ty().to_string() };
                errors.push((row as u32, format!("in `{name}`, {text} does not fit {ty}; a query can cast it")));
            }
        }
        decoded.push(values);
    }
    errors.sort_by_key(|(row, _)| *row);
    errors.dedup_by_key(|(row, _)| *row);
    Ok((Batch::new(decoded, cells.rows), errors))
}

fn decode_column(texts: &BinaryArray, kind: &Kind, dialect: Dialect) -> Result<ArrayRef> {
    let ty = kind.ty();
    Ok(match ty {
        Type::Int32 => parse_all::<Int32Type>(texts, &ty, |text| text.parse().ok()),
        Type::Int64 => parse_all::<Int64Type>(texts, &ty, |text| text.parse().ok()),
        Type::Float32 => parse_all::<Float32Type>(texts, &ty, |text| text.parse().ok()),
        Type::Float64 => parse_all::<Float64Type>(texts, &ty, |text| text.parse().ok()),
        Type::Decimal { scale } => parse_all::<Decimal128Type>(texts, &ty, |text| parse_units(text, scale)),
        Type::Timestamp => parse_all::<TimestampMicrosecondType>(texts, &ty, times::parse_timestamp),
        Type::Date => parse_all::<Date32Type>(texts, &ty, times::parse_date),
        Type::String if let Ok(strings) = StringArray::try_from_binary(texts.clone()) => Arc::new(strings),
        Type::Bytes if dialect == Dialect::MySql => Arc::new(texts.clone()),
        _ => {
            let parse = |text: Option<&[u8]>| parse_value(str::from_utf8(text?).ok()?, kind);
            column::from_values(&ty, texts.iter().map(|text| parse(text).unwrap_or_default()))?
        }
    })
}

fn parse_all<T: ArrowPrimitiveType>(
    texts: &BinaryArray,
    ty: &Type,
    parse: impl Fn(&str) -> Option<T::Native>,
) -> ArrayRef {
    let values: PrimitiveArray<T> = texts.iter().map(|text| parse(str::from_utf8(text?).ok()?)).collect();
    Arc::new(values.with_data_type(ty.to_arrow()))
}

/// A database writes a decimal with no exponent, and nearly always with just the digits of its scale.
fn parse_units(text: &str, scale: u8) -> Option<i128> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    if fraction.len() != usize::from(scale) {
        return Some(Decimal::parse(text)?.rescale(scale)?.units);
    }
    let fraction = if scale == 0 { 0 } else { fraction.parse().ok()? };
    let size =
        whole.parse::<i128>().ok()?.checked_abs()?.checked_mul(10_i128.pow(scale.into()))?.checked_add(fraction)?;
    Some(Decimal::new(if text.starts_with('-') { -size } else { size }, scale)?.units)
}

fn parse_value(text: &str, kind: &Kind) -> Option<Value> {
    if let Kind::Array(element) = kind {
        let parse = |item: Option<String>| item.map_or(Some(Value::Null), |item| parse_value(&item, element));
        return split_array(text)?.into_iter().map(parse).collect::<Option<_>>().map(Value::List);
    }
    match kind.ty() {
        Type::Bool if matches!(text, "t" | "1" | "f" | "0") => Some(Value::Bool(matches!(text, "t" | "1"))),
        Type::Int32 | Type::Int64 => text.parse().ok().map(Value::Int),
        Type::Float32 => text.parse::<f32>().ok().map(|number| Value::Float(number.into())),
        Type::Float64 => text.parse().ok().map(Value::Float),
        Type::Decimal { scale } => Some(Value::Decimal(Decimal { units: parse_units(text, scale)?, scale })),
        Type::Any if matches!(text, "NaN" | "Infinity" | "-Infinity") => text.parse().ok().map(Value::Float),
        Type::Any => {
            let trimmed = if text.contains('.') { text.trim_end_matches('0') } else { text };
            Decimal::parse(text).or_else(|| Decimal::parse(trimmed)).map(Value::Decimal)
        }
        Type::Timestamp => times::parse_timestamp(text).map(Value::Timestamp),
        Type::Date => times::parse_date(text).map(Value::Date),
        Type::String => Some(text.into()),
        Type::Bytes => {
            let digit = |letter: u8| char::from(letter).to_digit(16).map(|digit| digit as u8);
            let (pairs, _) = text.strip_prefix("\\x")?.as_bytes().as_chunks();
            let bytes = pairs.iter().map(|&[high, low]| Some(digit(high)? << 4 | digit(low)?));
            bytes.collect::<Option<_>>().map(Value::Bytes)
        }
        _ => None,
    }
}

/// The items of a PostgreSQL array, unless it has several dimensions or does not start at 1.
fn split_array(text: &str) -> Option<Vec<Option<String>>> {
    let mut rest = text.strip_prefix('{')?.strip_suffix('}')?;
    let mut items = Vec::new();
    while !rest.is_empty() {
        if let Some(quoted) = rest.strip_prefix('"') {
            let mut item = String::new();
            let mut letters = quoted.chars();
            loop {
                match letters.next()? {
                    '"' => break,
                    '\\' => item.push(letters.next()?),
                    letter => item.push(letter),
                }
            }
            items.push(Some(item));
            rest = letters.as_str();
        } else if rest.starts_with('{') {
            return None;
        } else {
            let (item, after) = rest.split_at(rest.find(',').unwrap_or(rest.len()));
            items.push((item != "NULL").then(|| item.to_owned()));
            rest = after;
        }
        rest = rest.strip_prefix(',').unwrap_or(rest);
    }
    Some(items)
}
