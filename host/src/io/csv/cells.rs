//! What type a cell's text has, and columns from cells.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, StringArray};
use arrow_buffer::{NullBufferBuilder, OffsetBuffer};

use super::numbers::{self, Mark, Numbers};
use crate::base::Result;
use crate::io::read::dates::DateReading;
use crate::row::dates::expand;
use crate::row::json::Typing;
use crate::row::{Misfits, Type, Value, column};

/// How one column of one file is written.
#[derive(Clone, Copy)]
pub struct Spelling {
    pub numbers: Numbers,
    pub dates: DateReading,
}

/// The value that a cell spells, if reading it so loses nothing: `007`, `+15550100` and `NA` stay text.
pub fn guess(cell: &str, numbers: Numbers) -> Value {
    let respelled =
        || numbers.respell(cell.trim()).map(|plain| guess_plain(&plain)).filter(|value| value.as_float().is_some());
    match guess_plain(cell) {
        plain @ Value::String(_) => respelled().unwrap_or(plain),
        plain @ Value::Float(_) if numbers.mark == Some(Mark::Comma) => respelled().unwrap_or(plain),
        Value::Float(_) if numbers.is_ambiguous(cell.trim()) => cell.into(),
        plain => plain,
    }
}

fn guess_plain(cell: &str) -> Value {
    let text = cell.trim_ascii();
    let value = match text.strip_prefix('-').unwrap_or(text).as_bytes() {
        [] => Some(Value::Null),
        [b'0', b'0'..=b'9', ..] => None,
        digits if digits.iter().all(u8::is_ascii_digit) => text.parse().ok().map(Value::Int),
        [b'0'..=b'9' | b'.', ..] | b"NaN" | b"Infinity" if fits_a_float(text) => {
            Value::parse(text, &Type::Float64).ok()
        }
        _ => Value::parse(text, &Type::Bool).ok(),
    };
    value.filter(|_| text != "-").unwrap_or_else(|| cell.into())
}

/// A float keeps 15 digits and sometimes 17, and makes zero of what is too small for it. `12E3` is more likely a code.
fn fits_a_float(text: &str) -> bool {
    let digits = |text: &str| -> Vec<u8> {
        let mantissa = text.split(['e', 'E']).next().unwrap_or(text);
        mantissa.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).collect()
    };
    let (own, Ok(float)) = (digits(text), text.parse::<f64>()) else { return false };
    match own.len() {
        _ if text.contains('E') && !text.contains(['.', '+', '-']) => false,
        0 => true,
        1..=15 => float != 0.0,
        count @ 16..=17 => own == digits(&format!("{float:e}")) || own == digits(&format!("{float:.*e}", count - 1)),
        _ => false,
    }
}

/// Builds a column from cells that are UTF-8, with null for each that does not fit.
pub fn build<'a>(
    cells: impl ExactSizeIterator<Item = Option<Cow<'a, [u8]>>>,
    ty: &Type,
    typing: Typing,
    spelling: Spelling,
) -> Result<(ArrayRef, Misfits)> {
    let (mut nulls, mut misfits) = (NullBufferBuilder::new(cells.len()), Misfits::new());
    let mut slowly = |row: usize, cell: Option<&[u8]>| {
        parse(&String::from_utf8_lossy(cell.unwrap_or_default()), ty, typing, spelling).unwrap_or_else(|reason| {
            misfits.push((row as u32, reason));
            Value::Null
        })
    };
    let column: ArrayRef = match ty {
        Type::String => {
            let has_dates = typing == Typing::Inferred && spelling.dates.is_certain;
            let (mut bytes, mut ends) = (Vec::with_capacity(cells.len() * 16), Vec::with_capacity(cells.len() + 1));
            ends.push(0);
            for (row, cell) in (0..).zip(cells) {
                nulls.append(cell.is_some());
                let cell = cell.as_deref().unwrap_or_default();
                let date = has_dates.then(|| spelling.dates.to_iso(&String::from_utf8_lossy(cell)));
                let date = date.and_then(|date| date.map_err(|reason| misfits.push((row, reason))).ok()?);
                bytes.extend_from_slice(date.as_ref().map_or(cell, String::as_bytes));
                ends.push(bytes.len() as i32);
            }
            Arc::new(StringArray::try_new(OffsetBuffer::new(ends.into()), bytes.into(), nulls.finish())?)
        }
        Type::Int64 => {
            let numbers = cells.enumerate().map(|(row, cell)| {
                let number = cell.as_deref().and_then(plain_integer).or_else(|| match slowly(row, cell.as_deref()) {
                    Value::Int(number) => Some(number),
                    _ => None,
                });
                nulls.append(number.is_some());
                number.unwrap_or(0)
            });
            Arc::new(Int64Array::new(numbers.collect::<Vec<_>>().into(), nulls.finish()))
        }
        _ => column::from_values(ty, cells.enumerate().map(|(row, cell)| slowly(row, cell.as_deref())))?,
    };
    Ok((column, misfits))
}

fn parse(cell: &str, ty: &Type, typing: Typing, Spelling { numbers, dates }: Spelling) -> Result<Value, String> {
    let text = cell.trim();
    let value = match typing {
        _ if cell.trim_ascii().is_empty() => Ok(Value::Null),
        Typing::Declared if matches!(ty, Type::Date | Type::Timestamp) => Value::parse(
            dates.to_iso(text)?.or_else(|| expand(text).filter(|_| dates.is_compact)).as_deref().unwrap_or(cell),
            ty,
        ),
        _ if ty.is_number() && numbers.is_ambiguous(text) => {
            return Err(format!("in {text:?}, {}", numbers::AMBIGUITY));
        }
        Typing::Declared if ty.is_number() => match Value::parse(cell, ty) {
            Ok(plain) if numbers.mark != Some(Mark::Comma) => Ok(plain),
            plain => numbers.respell(text).map_or(plain, |respelled| Value::parse(&respelled, ty)),
        },
        Typing::Declared => Value::parse(cell, ty),
        // The column had no value so far. It needs a type, or each of its cells would be guessed by itself.
        Typing::Inferred if *ty == Type::Any => return Err("its type is unknown; `schema` sets it".to_owned()),
        Typing::Inferred => guess(cell, numbers).convert(ty),
    };
    value.map_err(|reason| match typing {
        Typing::Declared => reason,
        Typing::Inferred => {
            format!("{reason}, which most of the column is and the pipeline needs; `schema` sets its type")
        }
    })
}

/// The common case: up to 18 digits, with no sign, padding or leading zero.
#[inline]
fn plain_integer(cell: &[u8]) -> Option<i64> {
    if !matches!(cell, [b'1'..=b'9', ..] | b"0") || cell.len() > 18 {
        return None;
    }
    cell.iter().try_fold(0, |number, byte| byte.is_ascii_digit().then(|| number * 10 + i64::from(byte - b'0')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn guessing_loses_nothing() {
        for text in [
            "007",
            "-01",
            "NA",
            "+15550100",
            "123456789012345678901",
            "1e999",
            "1e-400",
            "0.123456789012345678",
            "9007199254740993.0",
            "12E3",
            "1.2.3",
            "-",
            "nan",
        ] {
            assert_eq!(guess_plain(text), text.into());
        }
        assert_eq!(guess_plain(" -12 "), Value::Int(-12));
        for text in ["0.5", "0.30000000000000004", "0.10000000000000001", "1e21", "1E+10"] {
            assert_eq!(guess_plain(text), Value::Float(text.parse().unwrap()));
        }
        assert_eq!(guess_plain("TRUE"), Value::Bool(true));
    }
}
