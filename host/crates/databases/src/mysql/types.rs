//! What each of MySQL's types holds, and the text of its values.

use std::io::Write;

use cofferdam_data::row::Type;
use mysql_async::consts::{ColumnFlags, ColumnType::*};
use mysql_async::{Column, Value};

use crate::columns::{Kind, MICROSECOND_DIGITS};

const BINARY_CHARACTER_SET: u16 = 63;
/// What a float with no fixed scale has for its decimals.
const ANY_DIGITS: u8 = 31;
/// A text's length is given in bytes of utf8mb4.
const CHARACTER_BYTES: usize = 4;

pub fn kind_of(column: &Column) -> Kind {
    let is_unsigned = column.flags().contains(ColumnFlags::UNSIGNED_FLAG);
    let is_binary = column.character_set() == BINARY_CHARACTER_SET;
    let is_choice = column.flags().intersects(ColumnFlags::ENUM_FLAG | ColumnFlags::SET_FLAG);
    let length = column.column_length() as usize;
    let fraction_digits = column.decimals().min(MICROSECOND_DIGITS);
    match column.column_type() {
        MYSQL_TYPE_TINY | MYSQL_TYPE_BIT if length == 1 => Kind::Bool,
        MYSQL_TYPE_TINY | MYSQL_TYPE_SHORT | MYSQL_TYPE_INT24 | MYSQL_TYPE_YEAR => Kind::Integer(Type::Int32),
        MYSQL_TYPE_LONG if !is_unsigned => Kind::Integer(Type::Int32),
        MYSQL_TYPE_LONG => Kind::Integer(Type::Int64),
        MYSQL_TYPE_LONGLONG if !is_unsigned => Kind::Integer(Type::Int64),
        MYSQL_TYPE_BIT if length < 64 => Kind::Integer(Type::Int64),
        MYSQL_TYPE_LONGLONG | MYSQL_TYPE_BIT => Kind::Integer(Type::Decimal { scale: 0 }),
        ty @ (MYSQL_TYPE_FLOAT | MYSQL_TYPE_DOUBLE) => Kind::Float {
            is_single: ty == MYSQL_TYPE_FLOAT,
            fraction_digits: Some(column.decimals()).filter(|&digits| digits < ANY_DIGITS),
        },
        MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => Kind::Decimal { scale: Some(column.decimals().into()) },
        MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP => Kind::Timestamp { fraction_digits },
        MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => Kind::Date,
        MYSQL_TYPE_TIME => Kind::Other { fraction_digits: Some(fraction_digits) },
        MYSQL_TYPE_JSON => Kind::Json,
        MYSQL_TYPE_NULL => Kind::OTHER,
        _ if is_choice => Kind::OTHER,
        MYSQL_TYPE_STRING if is_binary => Kind::Bytes { length: Some(length) },
        _ if is_binary => Kind::Bytes { length: None },
        _ => Kind::Text { most_characters: Some(length / CHARACTER_BYTES) },
    }
}

/// A value of a prepared statement's result, as [`decode`](crate::cells::decode) reads it.
pub fn text_of<'a>(value: &'a Value, column: &Column, text: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    text.clear();
    let ty = column.column_type();
    // Writing to a vector cannot fail.
    let _ = match *value {
        Value::NULL => return None,
        Value::Bytes(ref bits) if ty == MYSQL_TYPE_BIT => {
            write!(text, "{}", bits.iter().fold(0, |number: u64, &byte| number << 8 | u64::from(byte)))
        }
        Value::Bytes(ref bytes) => return Some(bytes),
        Value::Int(number) => text.write_all(itoa::Buffer::new().format(number).as_bytes()),
        Value::UInt(number) => text.write_all(itoa::Buffer::new().format(number).as_bytes()),
        Value::Float(number) => text.write_all(ryu::Buffer::new().format(number).as_bytes()),
        Value::Double(number) => text.write_all(ryu::Buffer::new().format(number).as_bytes()),
        Value::Date(year, month, day, ..) if matches!(ty, MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE) => {
            write!(text, "{year:04}-{month:02}-{day:02}")
        }
        Value::Date(year, month, day, hour, minute, second, micros) => {
            write!(text, "{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{micros:06}")
        }
        Value::Time(is_negative, days, hours, minutes, seconds, micros) => {
            let sign = if is_negative { "-" } else { "" };
            let hours = u64::from(days) * 24 + u64::from(hours);
            let fraction = format!(".{micros:06}");
            let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
            write!(text, "{sign}{hours:02}:{minutes:02}:{seconds:02}{fraction}")
        }
    };
    Some(text)
}
