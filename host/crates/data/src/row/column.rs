//! Building Arrow columns, and going between them and [`Value`]s.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::*;
use arrow_buffer::{NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::{ArrowError, DataType, Fields};

use super::{Decimal, Type, Value, cbor, types};
use crate::base::{Error, Result};

pub fn value_at(column: &dyn Array, row: usize) -> Value {
    if column.is_null(row) {
        return Value::Null;
    }
    match column.data_type() {
        DataType::Boolean => Value::Bool(column.as_boolean().value(row)),
        DataType::Int32 => Value::Int(column.as_primitive::<Int32Type>().value(row).into()),
        DataType::Int64 => Value::Int(column.as_primitive::<Int64Type>().value(row)),
        DataType::Float32 => Value::Float(column.as_primitive::<Float32Type>().value(row).into()),
        DataType::Float64 => Value::Float(column.as_primitive::<Float64Type>().value(row)),
        DataType::Utf8 => column.as_string::<i32>().value(row).into(),
        DataType::Binary => Value::Bytes(column.as_binary::<i32>().value(row).to_vec()),
        DataType::LargeBinary => cbor::decode(column.as_binary::<i64>().value(row)),
        DataType::Timestamp(..) => Value::Timestamp(column.as_primitive::<TimestampMicrosecondType>().value(row)),
        DataType::Date32 => Value::Date(column.as_primitive::<Date32Type>().value(row)),
        DataType::Decimal128(_, scale) => {
            Value::Decimal(Decimal { units: column.as_primitive::<Decimal128Type>().value(row), scale: *scale as u8 })
        }
        DataType::List(_) => {
            let list = column.as_list::<i32>();
            Value::List(extent(list.offsets(), row..row + 1).map(|item| value_at(list.values(), item)).collect())
        }
        DataType::Map(..) => {
            let map = column.as_map();
            let entries = extent(map.offsets(), row..row + 1);
            Value::Map(entries.map(|entry| (value_at(map.keys(), entry), value_at(map.values(), entry))).collect())
        }
        DataType::Struct(fields) => {
            let children = fields.iter().zip(column.as_struct().columns());
            Value::record(children.map(|(field, child)| (field.name().as_str(), value_at(child, row))))
        }
        _ => Value::Null,
    }
}

pub fn values(column: &dyn Array) -> impl Iterator<Item = Value> {
    (0..column.len()).map(move |row| value_at(column, row))
}

/// The numbers of a column of integers, dates or timestamps. That of a null is arbitrary.
pub fn integers(values: &dyn Array) -> Option<ScalarBuffer<i64>> {
    let widened = |narrow: &[i32]| narrow.iter().map(|&number| i64::from(number)).collect();
    match values.data_type() {
        DataType::Int64 => Some(values.as_primitive::<Int64Type>().values().clone()),
        DataType::Timestamp(..) => Some(values.as_primitive::<TimestampMicrosecondType>().values().clone()),
        DataType::Int32 => Some(widened(values.as_primitive::<Int32Type>().values())),
        DataType::Date32 => Some(widened(values.as_primitive::<Date32Type>().values())),
        _ => None,
    }
}

/// The children or bytes that `rows` cover.
#[inline]
pub fn extent(offsets: &[i32], rows: Range<usize>) -> Range<usize> {
    offsets[rows.start] as usize..offsets[rows.end] as usize
}

/// Builds a column from values that were converted to `ty`. Any other value becomes null.
pub fn from_values(ty: &Type, values: impl IntoIterator<Item = Value>) -> Result<ArrayRef> {
    build(ty, values.into_iter().collect())
}

fn build(ty: &Type, mut values: Vec<Value>) -> Result<ArrayRef> {
    macro_rules! collect {
        ($array:ty, $pattern:pat => $native:expr) => {
            values.iter().map(|value| if let $pattern = value { Some($native) } else { None }).collect::<$array>()
        };
    }
    let nulls = || Some(NullBuffer::from_iter(values.iter().map(|value| !value.is_null())));
    let nulls = if values.iter().any(Value::is_null) { nulls() } else { None };
    let offsets = offsets(values.iter().map(|value| match value {
        _ if *ty == Type::Any || matches!(ty, Type::Struct(_)) => 0,
        Value::String(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        Value::List(items) => items.len(),
        Value::Map(entries) => entries.len(),
        _ => 0,
    }))?;
    Ok(match ty {
        Type::Bool => Arc::new(collect!(BooleanArray, Value::Bool(flag) => *flag)),
        Type::Int32 => Arc::new(collect!(Int32Array, Value::Int(number) => *number as i32)),
        Type::Int64 => Arc::new(collect!(Int64Array, Value::Int(number) => *number)),
        Type::Float32 => Arc::new(collect!(Float32Array, Value::Float(number) => *number as f32)),
        Type::Float64 => Arc::new(collect!(Float64Array, Value::Float(number) => *number)),
        Type::String => Arc::new(collect!(StringArray, Value::String(text) => text)),
        Type::Bytes => Arc::new(collect!(BinaryArray, Value::Bytes(bytes) => bytes)),
        Type::Date => Arc::new(collect!(Date32Array, Value::Date(days) => *days)),
        Type::Timestamp => Arc::new(
            collect!(TimestampMicrosecondArray, Value::Timestamp(micros) => *micros).with_data_type(ty.to_arrow()),
        ),
        Type::Decimal { .. } => {
            Arc::new(collect!(Decimal128Array, Value::Decimal(number) => number.units).with_data_type(ty.to_arrow()))
        }
        Type::Any => {
            let mut bytes = Vec::new();
            let mut ends = vec![0];
            for value in values {
                cbor::encode(&value, &mut bytes);
                ends.push(bytes.len() as i64);
            }
            Arc::new(LargeBinaryArray::try_new(OffsetBuffer::new(ends.into()), bytes.into(), nulls)?)
        }
        Type::List(element) => {
            let items =
                values.into_iter().flat_map(|value| if let Value::List(items) = value { items } else { vec![] });
            list(offsets, build(element, items.collect())?, nulls)?
        }
        Type::Map(key, value) => {
            let entries =
                values.into_iter().flat_map(|value| if let Value::Map(entries) = value { entries } else { vec![] });
            let (keys, values) = entries.unzip();
            map(offsets, build(key, keys)?, build(value, values)?, nulls)?
        }
        Type::Struct(fields) => {
            let children = fields.iter().enumerate().map(|(index, field)| {
                let cells = values.iter_mut().map(|value| match value {
                    Value::Map(entries)
                        if entries.get(index).is_some_and(|(key, _)| key.as_str() == Some(&field.name)) =>
                    {
                        std::mem::take(&mut entries[index].1)
                    }
                    other => other.take_field(&field.name),
                });
                Ok((field.name.as_str(), build(&field.ty, cells.collect())?))
            });
            let children = children.collect::<Result<Vec<_>>>()?;
            record(children, values.len(), nulls)?
        }
    })
}

pub fn offsets(lengths: impl IntoIterator<Item = usize>) -> Result<OffsetBuffer<i32>> {
    let mut ends = vec![0];
    let mut total = 0;
    ends.extend(lengths.into_iter().map(|length| {
        total += length;
        total as i32
    }));
    match i32::try_from(total) {
        Ok(_) => Ok(OffsetBuffer::new(ends.into())),
        Err(_) => Err(Error::from(ArrowError::OffsetOverflowError(total))),
    }
}

pub fn list(offsets: OffsetBuffer<i32>, items: ArrayRef, nulls: Option<NullBuffer>) -> Result<ArrayRef, ArrowError> {
    Ok(Arc::new(ListArray::try_new(types::element_field(items.data_type().clone()), offsets, items, nulls)?))
}

pub fn map(
    offsets: OffsetBuffer<i32>,
    keys: ArrayRef,
    values: ArrayRef,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef, ArrowError> {
    let fields = types::entry_fields(keys.data_type().clone(), values.data_type().clone());
    let entries = StructArray::try_new(fields.clone(), vec![keys, values], None)?;
    Ok(Arc::new(MapArray::try_new(types::entries_field(fields), offsets, entries, nulls, false)?))
}

pub fn record<'a>(
    children: impl IntoIterator<Item = (&'a str, ArrayRef)>,
    rows: usize,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef, ArrowError> {
    let (fields, children): (Vec<_>, Vec<_>) =
        children.into_iter().map(|(name, child)| (types::arrow_field(name, child.data_type().clone()), child)).unzip();
    Ok(Arc::new(StructArray::try_new_with_length(Fields::from(fields), children, nulls, rows)?))
}

pub fn timestamps(micros: ScalarBuffer<i64>, nulls: Option<NullBuffer>) -> ArrayRef {
    Arc::new(TimestampMicrosecondArray::new(micros, nulls).with_data_type(Type::Timestamp.to_arrow()))
}

/// A struct's field, null wherever the struct is.
pub fn field(parent: &StructArray, index: usize) -> Result<ArrayRef> {
    let child = parent.column(index);
    match parent.nulls().filter(|nulls| nulls.null_count() > 0) {
        Some(present) => Ok(arrow_select::nullif::nullif(child, &BooleanArray::new(!present.inner(), None))?),
        None => Ok(child.clone()),
    }
}

/// A column of nulls. Each thread keeps one of each simple type to slice, since a field that nobody reads is null in every batch.
pub fn nulls(ty: &DataType, rows: usize) -> ArrayRef {
    const KEPT_ROWS: usize = 8192;
    thread_local!(static KEPT: RefCell<Vec<ArrayRef>> = const { RefCell::new(Vec::new()) });
    if rows > KEPT_ROWS || ty.is_nested() {
        return new_null_array(ty, rows);
    }
    KEPT.with_borrow_mut(|kept| {
        let position = kept.iter().position(|column| column.data_type() == ty).unwrap_or_else(|| {
            kept.push(new_null_array(ty, KEPT_ROWS));
            kept.len() - 1
        });
        kept[position].slice(0, rows)
    })
}

/// The rows that are true, and not null.
pub fn true_rows(flags: &BooleanArray) -> Vec<u32> {
    let flags = flags.nulls().map_or_else(|| flags.values().clone(), |present| flags.values() & present.inner());
    let mut rows = Vec::with_capacity(flags.count_set_bits());
    rows.extend(flags.set_indices_u32());
    rows
}

/// Whether `rows` are all those below `length`, in order.
pub fn are_all(rows: &[u32], length: usize) -> bool {
    // With no early exit, it compares several at once.
    let is_in_place = || (0..).zip(rows).fold(true, |all, (place, &row)| all & (place == row));
    rows.len() == length && rows.last().is_none_or(|&last| last as usize == length - 1) && is_in_place()
}

/// Always a copy. So it keeps no other row's memory, and a list's items are only those of `rows`.
pub fn take(column: &dyn Array, rows: &[u32]) -> Result<ArrayRef> {
    Ok(arrow_select::take::take(column, &UInt32Array::from(rows.to_vec()), None)?)
}

/// As [`take`], but it may give `column` itself, and so a slice of something larger.
pub fn take_or_share(column: &ArrayRef, rows: &[u32]) -> Result<ArrayRef> {
    if are_all(rows, column.len()) { Ok(column.clone()) } else { take(column, rows) }
}

/// The reverse of [`take`]: puts each value at its row in a column of `length`, and null elsewhere.
pub fn scatter(column: &ArrayRef, rows: &[u32], length: usize) -> Result<ArrayRef> {
    if rows.len() == length {
        return Ok(column.clone());
    }
    let mut sources = vec![None; length];
    for (source, &row) in (0u32..).zip(rows) {
        sources[row as usize] = Some(source);
    }
    Ok(arrow_select::take::take(column, &UInt32Array::from(sources), None)?)
}

pub fn concat(ty: &Type, pieces: &[ArrayRef]) -> Result<ArrayRef> {
    match pieces {
        [] => Ok(new_empty_array(&ty.to_arrow())),
        [whole] => Ok(whole.clone()),
        _ => Ok(arrow_select::concat::concat(&pieces.iter().map(AsRef::as_ref).collect::<Vec<_>>())?),
    }
}

/// The bytes that `rows` take, not counting what else their buffers hold.
pub fn bytes(column: &dyn Array, rows: Range<usize>) -> usize {
    let own = rows.len() * column.data_type().primitive_width().unwrap_or(4);
    own + match column.data_type() {
        DataType::Utf8 => extent(column.as_string::<i32>().offsets(), rows).len(),
        DataType::Binary => extent(column.as_binary::<i32>().offsets(), rows).len(),
        DataType::LargeBinary => {
            let offsets = column.as_binary::<i64>().offsets();
            (offsets[rows.end] - offsets[rows.start]) as usize
        }
        DataType::List(_) => bytes(column.as_list::<i32>().values(), extent(column.as_list::<i32>().offsets(), rows)),
        DataType::Map(..) => bytes(column.as_map().entries(), extent(column.as_map().offsets(), rows)),
        DataType::Struct(_) => column.as_struct().columns().iter().map(|child| bytes(child, rows.clone())).sum(),
        _ => 0,
    }
}

/// At least the [`bytes`] of the largest row.
pub fn widest(column: &dyn Array) -> usize {
    let own = column.data_type().primitive_width().unwrap_or(4);
    match column.data_type() {
        DataType::Utf8 => own + column.as_string::<i32>().offsets().lengths().max().unwrap_or(0),
        DataType::Struct(_) => own + column.as_struct().columns().iter().map(|child| widest(child)).sum::<usize>(),
        ty if ty.is_primitive() || *ty == DataType::Boolean => own,
        _ => (0..column.len()).map(|row| bytes(column, row..row + 1)).max().unwrap_or(0),
    }
}

/// The first of `rows` that take about `limit` bytes, and at least one if there is any.
pub fn page(column: &dyn Array, rows: Range<usize>, limit: usize) -> Range<usize> {
    let mut length = rows.len();
    while length > 1 && bytes(column, rows.start..rows.start + length) > limit {
        length /= 2;
    }
    rows.start..rows.start + length
}
