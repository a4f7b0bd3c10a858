//! Columns that grow a value at a time, and can give back their last rows. The [`RowDecoder`](super::RowDecoder) fills
//! them.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int64Array, StringArray};
use arrow_buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow_schema::ArrowError;
use hashbrown::HashMap;

use crate::base::Result;
use crate::row::{Field, Nulls, Type, Value, column};

static ANYWHERE: Nulls = Nulls { forbidden: false, children: Vec::new() };

pub struct Column<'a> {
    pub ty: &'a Type,
    pub nulls: &'a Nulls,
    /// For each row, whether it is not null.
    pub is_valid: Vec<bool>,
    pub values: Values<'a>,
}

pub enum Values<'a> {
    Bool(Vec<bool>),
    Int64(Vec<i64>),
    Float64(Vec<f64>),
    String { bytes: Vec<u8>, ends: Vec<usize> },
    List { items: Box<Column<'a>>, ends: Vec<usize> },
    Struct(Members<'a>),
    Other(Vec<Value>),
}

/// The columns of a struct's fields.
pub struct Members<'a> {
    pub fields: &'a [Field],
    pub positions: HashMap<&'a str, usize>,
    pub columns: Vec<Column<'a>>,
}

impl<'a> Column<'a> {
    pub fn new(ty: &'a Type, nulls: &'a Nulls) -> Self {
        let child = |position: usize, ty| Self::new(ty, nulls.children.get(position).unwrap_or(&ANYWHERE));
        let values = match ty {
            Type::Bool => Values::Bool(Vec::new()),
            Type::Int64 => Values::Int64(Vec::new()),
            Type::Float64 => Values::Float64(Vec::new()),
            Type::String => Values::String { bytes: Vec::new(), ends: Vec::new() },
            Type::List(element) => Values::List { items: Box::new(child(0, element)), ends: Vec::new() },
            Type::Struct(fields) => Values::Struct(Members {
                fields,
                positions: fields.iter().map(|field| field.name.as_str()).zip(0..).collect(),
                columns: fields.iter().enumerate().map(|(position, field)| child(position, &field.ty)).collect(),
            }),
            _ => Values::Other(Vec::new()),
        };
        Self { ty, nulls, is_valid: Vec::new(), values }
    }

    #[inline]
    pub fn rows(&self) -> usize {
        self.is_valid.len()
    }

    pub fn push_null(&mut self) {
        self.is_valid.push(false);
        match &mut self.values {
            Values::Bool(flags) => flags.push(false),
            Values::Int64(numbers) => numbers.push(0),
            Values::Float64(numbers) => numbers.push(0.0),
            Values::String { bytes, ends } => ends.push(bytes.len()),
            Values::List { items, ends } => ends.push(items.rows()),
            Values::Struct(members) => members.columns.iter_mut().for_each(Self::push_null),
            Values::Other(values) => values.push(Value::Null),
        }
    }

    /// `value` has been converted to the column's type.
    pub fn push(&mut self, value: Value) {
        match (&mut self.values, value) {
            (_, Value::Null) => return self.push_null(),
            (Values::Bool(flags), Value::Bool(flag)) => flags.push(flag),
            (Values::Int64(numbers), Value::Int(number)) => numbers.push(number),
            (Values::Float64(numbers), Value::Float(number)) => numbers.push(number),
            (Values::String { bytes, ends }, Value::String(text)) => {
                bytes.extend_from_slice(text.as_bytes());
                ends.push(bytes.len());
            }
            (Values::List { items, ends }, Value::List(values)) => {
                for value in values {
                    items.push(value);
                }
                ends.push(items.rows());
            }
            (Values::Struct(members), Value::Map(entries)) => {
                let mut values = entries.into_iter().map(|(_, value)| value);
                for column in &mut members.columns {
                    column.push(values.next().unwrap_or_default());
                }
            }
            (Values::Other(values), value) => values.push(value),
            _ => return self.push_null(),
        }
        self.is_valid.push(true);
    }

    /// Keeps the first `rows`, and drops what follows them, such as the start of a row that was not finished.
    pub fn truncate(&mut self, rows: usize) {
        self.is_valid.truncate(rows);
        match &mut self.values {
            Values::Bool(flags) => flags.truncate(rows),
            Values::Int64(numbers) => numbers.truncate(rows),
            Values::Float64(numbers) => numbers.truncate(rows),
            Values::String { bytes, ends } => {
                ends.truncate(rows);
                bytes.truncate(ends.last().copied().unwrap_or(0));
            }
            Values::List { items, ends } => {
                ends.truncate(rows);
                items.truncate(ends.last().copied().unwrap_or(0));
            }
            Values::Struct(members) => members.columns.iter_mut().for_each(|column| column.truncate(rows)),
            Values::Other(values) => values.truncate(rows),
        }
    }

    /// Takes out all its rows.
    pub fn finish(&mut self) -> Result<ArrayRef> {
        let rows = self.rows();
        let nulls = self.is_valid.contains(&false).then(|| NullBuffer::from(&self.is_valid[..]));
        self.is_valid.clear();
        Ok(match &mut self.values {
            Values::Bool(flags) => Arc::new(BooleanArray::new(flags.drain(..).collect(), nulls)),
            Values::Int64(numbers) => Arc::new(Int64Array::new(std::mem::take(numbers).into(), nulls)),
            Values::Float64(numbers) => Arc::new(Float64Array::new(std::mem::take(numbers).into(), nulls)),
            Values::String { bytes, ends } => {
                // The copy has no spare room, which the memory budget would not count.
                let text = Buffer::from_slice_ref(std::mem::take(bytes));
                Arc::new(StringArray::try_new(take_offsets(ends)?, text, nulls)?)
            }
            Values::List { items, ends } => column::list(take_offsets(ends)?, items.finish()?, nulls)?,
            Values::Struct(Members { fields, columns, .. }) => {
                let children = columns.iter_mut().map(Self::finish).collect::<Result<Vec<_>>>()?;
                column::record(fields.iter().map(|field| field.name.as_str()).zip(children), rows, nulls)?
            }
            Values::Other(values) => column::from_values(self.ty, std::mem::take(values))?,
        })
    }
}

fn take_offsets(ends: &mut Vec<usize>) -> Result<OffsetBuffer<i32>, ArrowError> {
    let total = ends.last().copied().unwrap_or(0);
    if i32::try_from(total).is_err() {
        return Err(ArrowError::OffsetOverflowError(total));
    }
    let offsets: Vec<i32> = std::iter::once(0).chain(ends.drain(..).map(|end| end as i32)).collect();
    Ok(OffsetBuffer::new(offsets.into()))
}
