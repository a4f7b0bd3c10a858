//! From columns to a database's text.
//!
//! A database refuses most values that a column cannot hold, but it rounds or cuts some without a word: a third decimal
//! place, a fraction of a second, a double in a `real`, spaces past a length. Those are refused here.

use arrow_array::builder::BinaryBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type, Int32Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, ArrayRef, BinaryArray};
use arrow_schema::DataType;
use cofferdam_data::base::text::count;
use cofferdam_data::row::time::DAY;
use cofferdam_data::row::{ConversionErrors, Decimal, Type, Value, column, json};

use super::{times, write_hex};
use crate::columns::{Column, Kind, MICROSECOND_DIGITS};
use crate::dialect::Dialect;

/// Why a value was not written: what to say of the column, after the value and "does not fit".
type Written = Result<(), String>;

/// A value that does not fit `column` becomes null, and its row joins `errors`.
pub fn encode(values: &ArrayRef, column: &Column, dialect: Dialect, errors: &mut ConversionErrors) -> BinaryArray {
    let kind = &column.kind;
    if let Some(strings) = values.as_string_opt::<i32>()
        && matches!(kind, Kind::Text { .. } | Kind::Json | Kind::Other { .. })
        && strings.iter().flatten().all(|text| check_text(text, kind).is_ok())
    {
        return strings.clone().into();
    }
    let mut encoder = Encoder { values, column, errors };
    match (values.data_type(), kind) {
        (DataType::Int32, Kind::Integer(_)) => {
            encoder.each(values.as_primitive::<Int32Type>(), |number, out| write_integer(number.into(), out))
        }
        (DataType::Int64, Kind::Integer(_)) => encoder.each(values.as_primitive::<Int64Type>(), write_integer),
        (DataType::Float64, &Kind::FLOAT64) => {
            encoder.each(values.as_primitive::<Float64Type>(), |number, out| write_float(number, dialect, out))
        }
        (&DataType::Decimal128(_, own), &Kind::Decimal { scale }) => encoder
            .each(values.as_primitive::<Decimal128Type>(), |units, out| {
                write_decimal(Decimal { units, scale: own as u8 }, scale, out)
            }),
        (DataType::Timestamp(..), &Kind::Timestamp { fraction_digits }) => encoder
            .each(values.as_primitive::<TimestampMicrosecondType>(), |micros, out| {
                write_timestamp(micros, fraction_digits, dialect, out)
            }),
        _ => {
            let present = column::values(values).map(|value| Some(value).filter(|value| !value.is_null()));
            encoder.each(present, |value, out| write_value(&value, kind, dialect, out))
        }
    }
}

struct Encoder<'a> {
    values: &'a ArrayRef,
    column: &'a Column,
    errors: &'a mut ConversionErrors,
}

impl Encoder<'_> {
    fn each<T>(
        &mut self,
        values: impl IntoIterator<Item = Option<T>>,
        write: impl Fn(T, &mut Vec<u8>) -> Written,
    ) -> BinaryArray {
        let mut cells = BinaryBuilder::with_capacity(self.values.len(), 8 * self.values.len());
        let mut text = Vec::new();
        for (row, value) in values.into_iter().enumerate() {
            text.clear();
            match value.map(|value| write(value, &mut text)) {
                Some(Ok(())) => cells.append_value(&text),
                None => cells.append_null(),
                Some(Err(limit)) => {
                    let value = column::value_at(self.values, row);
                    let name = &self.column.name;
                    self.errors.push((row as u32, format!("{value} does not fit the column `{name}`, which {limit}")));
                    cells.append_null();
                }
            }
        }
        cells.finish()
    }
}

fn write_value(value: &Value, kind: &Kind, dialect: Dialect, out: &mut Vec<u8>) -> Written {
    let misfit = || match kind {
        Kind::Decimal { scale: None } => "holds numbers".into(),
        kind => format!("holds {}", kind.ty()),
    };
    match (value, kind) {
        (Value::Bool(flag), Kind::Bool | Kind::Integer(_) | Kind::Other { .. }) => write_integer((*flag).into(), out),
        // MySQL's BOOLEAN is a small integer. PostgreSQL takes only 0 and 1.
        (Value::Int(number), Kind::Bool | Kind::Integer(_)) => write_integer(*number, out),
        (Value::String(text), Kind::Text { .. } | Kind::Json | Kind::Other { .. }) => {
            out.extend_from_slice(text.as_bytes());
            check_text(text, kind)
        }
        (Value::String(text), Kind::Bytes { length }) => write_bytes(text.as_bytes(), *length, dialect, out),
        (Value::String(text), _) => write_value(&parse(text, kind).ok_or_else(misfit)?, kind, dialect, out),
        (Value::Bytes(bytes), Kind::Bytes { length }) => write_bytes(bytes, *length, dialect, out),
        (_, Kind::Json) => {
            json::write(value, out);
            Ok(())
        }
        (Value::Bytes(_), _) => Err(misfit()),
        (Value::Timestamp(micros), Kind::Other { fraction_digits }) => {
            write_timestamp(*micros, fraction_digits.unwrap_or(MICROSECOND_DIGITS), dialect, out)
        }
        (_, Kind::Text { .. } | Kind::Other { .. }) => {
            let start = out.len();
            json::write_text(value, out);
            check_text(&String::from_utf8_lossy(&out[start..]), kind)
        }
        (Value::List(items), Kind::Array(element)) => write_array(items, element, dialect, out),
        (Value::Float(number), Kind::Decimal { scale: None }) => write_float(*number, dialect, out),
        (_, &Kind::Float { is_single, fraction_digits }) => {
            let wide = value.as_exact_float().ok_or_else(misfit)?;
            let (stored, spelled) = if is_single { Value::narrowed(wide).ok_or_else(misfit)? } else { (wide, wide) };
            match fraction_digits {
                Some(most) if Decimal::from_float(spelled).is_none_or(|number| number.scale > most) => {
                    Err(too_fine(most.into()))
                }
                _ => write_float(stored, dialect, out),
            }
        }
        (_, Kind::Decimal { scale }) => write_decimal(value.as_decimal().ok_or_else(misfit)?, *scale, out),
        (_, Kind::Integer(_)) => {
            write_decimal(value.as_decimal().and_then(|number| number.rescale(0)).ok_or_else(misfit)?, None, out)
        }
        (_, Kind::Timestamp { fraction_digits }) => match value.clone().convert(&Type::Timestamp) {
            Ok(Value::Timestamp(micros)) => write_timestamp(micros, *fraction_digits, dialect, out),
            _ => Err(misfit()),
        },
        (Value::Date(days), Kind::Date) => times::write_date(*days, dialect, out).ok_or_else(out_of_range),
        (Value::Timestamp(micros), Kind::Date) if micros % DAY == 0 => {
            write_value(&Value::Date((micros / DAY) as i32), kind, dialect, out)
        }
        _ => Err(misfit()),
    }
}

/// What a string stands for in a column that holds no text. It is never a string again.
fn parse(text: &str, kind: &Kind) -> Option<Value> {
    let number = || Decimal::parse(text.trim_ascii()).map(Value::Decimal);
    let value = match kind {
        Kind::Bool if matches!(text, "0" | "1") => Some(Value::Bool(text == "1")),
        Kind::Integer(_) | Kind::Decimal { .. } => number(),
        Kind::Float { .. } => Value::parse(text, &Type::Float64).ok(),
        Kind::Timestamp { .. } if fraction_digits(text) > MICROSECOND_DIGITS.into() => None,
        _ => Value::parse(text, &kind.ty()).ok(),
    };
    value.filter(|value| !matches!(value, Value::String(_) | Value::Null))
}

fn check_text(text: &str, kind: &Kind) -> Written {
    match *kind {
        Kind::Text { most_characters: Some(most) } if text.len() > most && text.chars().count() > most => {
            Err(format!("holds at most {}", count(most as u64, "character")))
        }
        Kind::Other { fraction_digits: Some(most) } if fraction_digits(text) > most.into() => {
            Err(too_fine(most.into()))
        }
        _ => Ok(()),
    }
}

/// How many digits follow the last point, less the zeros at their end.
fn fraction_digits(text: &str) -> usize {
    let Some((_, fraction)) = text.rsplit_once('.') else { return 0 };
    let digits = fraction.bytes().take_while(u8::is_ascii_digit).count();
    fraction[..digits].trim_end_matches('0').len()
}

fn too_fine(digits: i32) -> String {
    format!("rounds to {digits} decimal {}", if digits == 1 { "place" } else { "places" })
}

fn out_of_range() -> String {
    "has no such year".into()
}

fn write_integer(number: i64, out: &mut Vec<u8>) -> Written {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
    Ok(())
}

fn write_float(number: f64, dialect: Dialect, out: &mut Vec<u8>) -> Written {
    if dialect == Dialect::MySql && !number.is_finite() {
        return Err("holds only finite numbers".into());
    }
    json::write_text(&Value::Float(number), out);
    Ok(())
}

fn write_decimal(number: Decimal, scale: Option<i32>, out: &mut Vec<u8>) -> Written {
    if let Some(scale) = scale.filter(|&scale| scale < number.scale.into()) {
        let step = 10_i128.checked_pow(i32::from(number.scale).abs_diff(scale));
        if step.map_or(number.units, |step| number.units % step) != 0 {
            return Err(too_fine(scale));
        }
    }
    if number.units < 0 {
        out.push(b'-');
    }
    let mut digits = itoa::Buffer::new();
    let digits = digits.format(number.units.unsigned_abs()).as_bytes();
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(number.scale.into()));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if number.scale > 0 {
        out.push(b'.');
        out.extend(std::iter::repeat_n(b'0', usize::from(number.scale) - fraction.len()));
        out.extend_from_slice(fraction);
    }
    Ok(())
}

fn write_timestamp(micros: i64, fraction_digits: u8, dialect: Dialect, out: &mut Vec<u8>) -> Written {
    if micros % 10_i64.pow(MICROSECOND_DIGITS.saturating_sub(fraction_digits).into()) != 0 {
        return Err(too_fine(fraction_digits.into()));
    }
    times::write_timestamp(micros, dialect, out).ok_or_else(out_of_range)
}

fn write_bytes(bytes: &[u8], length: Option<usize>, dialect: Dialect, out: &mut Vec<u8>) -> Written {
    if let Some(length) = length.filter(|&length| length != bytes.len()) {
        return Err(format!("holds exactly {length} bytes"));
    }
    match dialect {
        Dialect::Postgres => {
            out.extend_from_slice(b"\\x");
            write_hex(bytes, out);
        }
        Dialect::MySql => out.extend_from_slice(bytes),
    }
    Ok(())
}

fn write_array(items: &[Value], element: &Kind, dialect: Dialect, out: &mut Vec<u8>) -> Written {
    let mut text = Vec::new();
    out.push(b'{');
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        if item.is_null() {
            out.extend_from_slice(b"NULL");
            continue;
        }
        text.clear();
        write_value(item, element, dialect, &mut text)?;
        out.push(b'"');
        for &byte in &text {
            if matches!(byte, b'"' | b'\\') {
                out.push(b'\\');
            }
            out.push(byte);
        }
        out.push(b'"');
    }
    out.push(b'}');
    Ok(())
}
