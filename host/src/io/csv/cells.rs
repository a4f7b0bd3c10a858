//! What type a cell's text has, and columns from cells.

use std::sync::Arc;

use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{ArrayRef, ArrowPrimitiveType, PrimitiveArray, StringArray};
use arrow_buffer::{NullBuffer, NullBufferBuilder, OffsetBuffer};

use super::numbers::{self, Mark, Numbers};
use super::plain;
use super::records::Cell;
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
        _ if ["true", "false"].iter().any(|word| word.eq_ignore_ascii_case(text)) => {
            Value::parse(text, &Type::Bool).ok()
        }
        _ => None,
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

/// Builds a column from cells of `text` that are UTF-8, with null for each that does not fit.
pub fn build(
    (text, cells): (&[u8], impl ExactSizeIterator<Item = Cell>),
    ty: &Type,
    typing: Typing,
    spelling: Spelling,
) -> Result<(ArrayRef, Misfits)> {
    let mut misfits = Misfits::new();
    let mut slowly = |row: usize, cell: Cell| {
        let content = cell.content(text).unwrap_or_default();
        parse(&String::from_utf8_lossy(&content), ty, typing, spelling).unwrap_or_else(|reason| {
            misfits.push((row as u32, reason));
            Value::Null
        })
    };
    let column = match ty {
        Type::String if typing == Typing::Inferred && spelling.dates.is_certain => {
            let dates = (0..).zip(cells).map(|(row, cell)| {
                let cell = String::from_utf8_lossy(&cell.content(text)?).into_owned();
                let date = spelling.dates.to_iso(&cell).map_err(|reason| misfits.push((row, reason)));
                Some(date.ok().flatten().unwrap_or(cell))
            });
            Arc::new(StringArray::from(dates.collect::<Vec<_>>()))
        }
        Type::String => texts(text, cells)?,
        Type::Int64 => of_numbers::<Int64Type>(text, cells, plain::integer, |row, cell| match slowly(row, cell) {
            Value::Int(number) => Some(number),
            _ => None,
        }),
        Type::Float64 if spelling.numbers.has_decimal_point() => {
            of_numbers::<Float64Type>(text, cells, plain::float, |row, cell| slowly(row, cell).as_float())
        }
        _ => column::from_values(ty, cells.enumerate().map(|(row, cell)| slowly(row, cell)))?,
    };
    Ok((column, misfits))
}

fn texts(text: &[u8], cells: impl ExactSizeIterator<Item = Cell>) -> Result<ArrayRef> {
    let (mut bytes, mut ends) = (Vec::with_capacity(cells.len() * 16 + 32), Vec::with_capacity(cells.len() + 1));
    let (rows, mut absent) = (cells.len(), Vec::new());
    ends.push(0);
    ends.extend(cells.enumerate().map(|(row, cell)| {
        let (onward, length) = cell.onward(text);
        match onward.first_chunk::<32>() {
            // A copy of a fixed size is quicker than one of the right size.
            Some(block) if (1..=32).contains(&length) && block[0] != b'"' => {
                bytes.extend_from_slice(block);
                bytes.truncate(bytes.len() - (32 - length));
            }
            _ => cell.content(text).map_or_else(|| absent.push(row), |content| bytes.extend_from_slice(&content)),
        }
        bytes.len() as i32
    }));
    Ok(Arc::new(StringArray::try_new(OffsetBuffer::new(ends.into()), bytes.into(), nulls_at(&absent, rows))?))
}

fn of_numbers<T: ArrowPrimitiveType>(
    text: &[u8],
    cells: impl ExactSizeIterator<Item = Cell>,
    quickly: impl Fn(&[u8], usize) -> Option<T::Native>,
    mut slowly: impl FnMut(usize, Cell) -> Option<T::Native>,
) -> ArrayRef {
    let (rows, mut absent) = (cells.len(), Vec::new());
    let numbers = cells.enumerate().map(|(row, cell)| {
        let (onward, length) = cell.onward(text);
        quickly(onward, length).or_else(|| slowly(row, cell)).unwrap_or_else(|| {
            absent.push(row);
            T::Native::default()
        })
    });
    Arc::new(PrimitiveArray::<T>::new(numbers.collect::<Vec<_>>().into(), nulls_at(&absent, rows)))
}

fn nulls_at(absent: &[usize], rows: usize) -> Option<NullBuffer> {
    let mut nulls = NullBufferBuilder::new_with_len(rows);
    absent.iter().for_each(|&row| nulls.set_bit(row, false));
    nulls.finish()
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
