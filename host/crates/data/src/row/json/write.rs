//! Writes values and columns as JSON, and as the text of a cell or a line.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, StringArray};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;
use base64::Engine;

use crate::row::{Value, column, time};

pub fn to_string(value: &Value) -> String {
    let mut text = Vec::new();
    write(value, &mut text);
    String::from_utf8_lossy(&text).into_owned()
}

/// Writes a value as a cell or a line holds it: JSON, but with no quotes around a scalar.
pub fn write_text(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Null => out.extend_from_slice(b"null"),
        Value::Bool(flag) => out.extend_from_slice(if *flag { b"true" } else { b"false" }),
        Value::Int(number) => write_integer(*number, out),
        Value::Float(number) if number.is_infinite() => {
            out.extend_from_slice(if *number > 0.0 { b"Infinity" } else { b"-Infinity" });
        }
        Value::Float(number) => out.extend_from_slice(ryu::Buffer::new().format(*number).as_bytes()),
        Value::Decimal(number) => out.extend_from_slice(number.to_string().as_bytes()),
        Value::String(text) => out.extend_from_slice(text.as_bytes()),
        Value::Bytes(bytes) => out.extend_from_slice(base64::prelude::BASE64_STANDARD.encode(bytes).as_bytes()),
        Value::Timestamp(micros) => time::write_timestamp(*micros, out),
        Value::Date(days) => time::write_date(*days, out),
        Value::List(items) => write_joined(b"[]", items, out, write),
        Value::Map(entries) => write_joined(b"{}", entries, out, |(key, value), out| {
            let mut name = Vec::new();
            write_text(key, &mut name);
            write_string(&String::from_utf8_lossy(&name), out);
            out.push(b':');
            write(value, out);
        }),
    }
}

pub fn write(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::String(text) => write_string(text, out),
        Value::Float(number) if !number.is_finite() => write_quoted(out, |out| write_text(value, out)),
        Value::Bytes(_) | Value::Timestamp(_) | Value::Date(_) => write_quoted(out, |out| write_text(value, out)),
        _ => write_text(value, out),
    }
}

#[inline]
fn write_integer(number: i64, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

fn write_quoted(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    out.push(b'"');
    write(out);
    out.push(b'"');
}

#[inline]
pub fn write_string(text: &str, out: &mut Vec<u8>) {
    // With no early exit, it looks at several bytes at once.
    let needs_escapes = text.bytes().fold(false, |any, byte| any | (byte < b' ') | (byte == b'"') | (byte == b'\\'));
    if needs_escapes {
        // Writing to a vector cannot fail.
        let _ = serde_json::to_writer(out, text);
    } else {
        write_quoted(out, |out| out.extend_from_slice(text.as_bytes()));
    }
}

fn write_joined<T>(
    [open, close]: &[u8; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    write: impl Fn(T, &mut Vec<u8>),
) {
    out.push(*open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(item, out);
    }
    out.push(*close);
}

/// Writes the rows of one column without making a [`Value`] of each, for the common types.
pub struct ColumnWriter<'a> {
    nulls: Option<&'a NullBuffer>,
    values: Values<'a>,
}

enum Values<'a> {
    Int64(&'a [i64]),
    Float32(&'a [f32]),
    Float64(&'a [f64]),
    Timestamp(&'a [i64]),
    String(&'a StringArray),
    List(&'a [i32], Box<ColumnWriter<'a>>),
    /// Each field's `"name":`, and its column.
    Struct(Vec<(Vec<u8>, ColumnWriter<'a>)>),
    Other(&'a dyn Array),
}

impl<'a> ColumnWriter<'a> {
    pub fn new(column: &'a dyn Array) -> Self {
        let values = match column.data_type() {
            DataType::Int64 => Values::Int64(column.as_primitive::<Int64Type>().values()),
            DataType::Float32 => Values::Float32(column.as_primitive::<Float32Type>().values()),
            DataType::Float64 => Values::Float64(column.as_primitive::<Float64Type>().values()),
            DataType::Timestamp(..) => Values::Timestamp(column.as_primitive::<TimestampMicrosecondType>().values()),
            DataType::Utf8 => Values::String(column.as_string()),
            DataType::List(_) => {
                let list = column.as_list::<i32>();
                Values::List(list.value_offsets(), Box::new(Self::new(list.values())))
            }
            DataType::Struct(fields) => {
                let fields = fields.iter().zip(column.as_struct().columns()).map(|(field, child)| {
                    let mut label = Vec::new();
                    write_string(field.name(), &mut label);
                    label.push(b':');
                    (label, Self::new(child))
                });
                Values::Struct(fields.collect())
            }
            _ => Values::Other(column),
        };
        Self { nulls: column.nulls(), values }
    }

    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        if self.nulls.is_some_and(|nulls| nulls.is_null(row)) {
            return out.extend_from_slice(b"null");
        }
        match &self.values {
            Values::Int64(numbers) => write_integer(numbers[row], out),
            Values::Float32(numbers) if numbers[row].is_finite() => {
                out.extend_from_slice(ryu::Buffer::new().format(numbers[row]).as_bytes());
            }
            Values::Float32(numbers) => write(&Value::Float(numbers[row].into()), out),
            Values::Float64(numbers) => write(&Value::Float(numbers[row]), out),
            Values::Timestamp(micros) => write_quoted(out, |out| time::write_timestamp(micros[row], out)),
            Values::String(texts) => write_string(texts.value(row), out),
            Values::List(offsets, items) => {
                write_joined(b"[]", column::extent(offsets, row..row + 1), out, |item, out| items.write(item, out));
            }
            Values::Struct(fields) => write_joined(b"{}", fields, out, |(label, field), out| {
                out.extend_from_slice(label);
                field.write(row, out);
            }),
            Values::Other(values) => write(&column::value_at(*values, row), out),
        }
    }

    /// Writes a row as [`write_text`] would.
    #[inline]
    pub fn write_text(&self, row: usize, out: &mut Vec<u8>) {
        match &self.values {
            _ if self.nulls.is_some_and(|nulls| nulls.is_null(row)) => {}
            Values::Int64(numbers) => write_integer(numbers[row], out),
            Values::Float32(numbers) if !numbers[row].is_finite() => {
                write_text(&Value::Float(numbers[row].into()), out)
            }
            Values::Float64(numbers) => write_text(&Value::Float(numbers[row]), out),
            Values::Timestamp(micros) => time::write_timestamp(micros[row], out),
            Values::String(texts) => out.extend_from_slice(texts.value(row).as_bytes()),
            Values::Other(values) => write_text(&column::value_at(*values, row), out),
            _ => self.write(row, out),
        }
    }
}
