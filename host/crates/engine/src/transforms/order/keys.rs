//! The order of rows. Their sort keys are encoded, a column at a time, as bytes that compare as the keys do.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, Int64Array, LargeBinaryArray};
use arrow_row::{RowConverter, Rows, SortField};
use arrow_schema::{DataType, SortOptions};
use cofferdam_data::base::Result;
use cofferdam_data::row::{Batch, Decimal, Schema, Selector, Type, Value, column};
use rayon::slice::ParallelSliceMut;

#[derive(Clone)]
pub struct SortKey {
    /// As the pipeline spells it.
    pub name: String,
    pub field: Selector,
    pub options: SortOptions,
}

impl SortKey {
    pub fn of_column(schema: &Schema, column: usize, options: SortOptions) -> Self {
        let field = &schema.fields()[column];
        Self { name: field.name.clone(), field: Selector::column(column, field.ty.clone()), options }
    }
}

/// A state signature has this text, so its wording must not change.
impl fmt::Display for SortKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let direction = if self.options.descending { " descending" } else { "" };
        let nulls = if self.options.nulls_first { " with nulls first" } else { "" };
        write!(f, "`{}`{direction}{nulls}", self.name)
    }
}

/// A total order: by window if asked, then by the keys, and then by all the fields in turn.
pub struct RowOrder {
    keys: Vec<SortKey>,
    by_window: bool,
    converter: RowConverter,
}

impl RowOrder {
    pub fn new(keys: Vec<SortKey>, by_window: bool) -> Result<Arc<Self>> {
        let mut fields = vec![SortField::new(DataType::Int64); if by_window { 2 } else { 0 }];
        for key in &keys {
            let ty = if is_nested(&key.field.ty) { DataType::LargeBinary } else { key.field.ty.to_arrow() };
            fields.push(SortField::new_with_options(ty, key.options));
        }
        Ok(Arc::new(Self { converter: RowConverter::new(fields)?, keys, by_window }))
    }

    pub fn encode(&self, batch: Batch) -> Result<Comparable> {
        let mut columns: Vec<ArrayRef> = Vec::new();
        if self.by_window {
            for bounds in [&batch.window_ends, &batch.window_starts] {
                columns.push(Arc::new(Int64Array::from_iter_values((0..batch.rows).map(|row| bounds.at(row)))));
            }
        }
        for key in &self.keys {
            columns.push(normalized(key.field.get(&batch)?, &key.field.ty));
        }
        let keys = if columns.is_empty() { None } else { Some(self.converter.convert_columns(&columns)?) };
        Ok(Comparable { batch, keys })
    }
}

impl fmt::Display for RowOrder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys: Vec<_> = self.keys.iter().map(SortKey::to_string).collect();
        write!(f, "by {}", if keys.is_empty() { "all fields".to_owned() } else { keys.join(", ") })
    }
}

/// Rows with their encoded keys.
pub struct Comparable {
    pub batch: Batch,
    keys: Option<Rows>,
}

impl Comparable {
    #[inline]
    fn key(&self, row: usize) -> &[u8] {
        self.keys.as_ref().map_or(&[], |keys| keys.row(row).data())
    }

    #[inline]
    pub fn compare(&self, row: usize, other: &Self, other_row: usize) -> Ordering {
        self.key(row).cmp(other.key(other_row)).then_with(|| self.break_tie(row, other, other_row))
    }

    fn break_tie(&self, row: usize, other: &Self, other_row: usize) -> Ordering {
        let columns = self.batch.columns.iter().zip(&other.batch.columns);
        let mut orders = columns.map(|(own, other)| compare_cells(own, row, other, other_row));
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }

    /// The numbers of all rows, in order. The job's idle threads help.
    pub fn sorted_rows(&self) -> Vec<u32> {
        // Most comparisons are settled by a key's first bytes, which are moved with the row and so stay in cache.
        let mut entries: Vec<_> = (0..self.batch.rows).map(|row| (prefix(self.key(row)), row as u32)).collect();
        entries.par_sort_by(|a, b| a.0.cmp(&b.0).then_with(|| self.compare(a.1 as usize, self, b.1 as usize)));
        entries.into_iter().map(|(_, row)| row).collect()
    }
}

fn prefix(key: &[u8]) -> (u64, u64) {
    let mut bytes = [0; 16];
    let length = key.len().min(bytes.len());
    bytes[..length].copy_from_slice(&key[..length]);
    let number = u128::from_be_bytes(bytes);
    ((number >> 64) as u64, number as u64)
}

/// Orders two values of one type, with null last. An `any` goes by its encoding, which is arbitrary but always the same.
fn compare_cells(a: &ArrayRef, a_row: usize, b: &ArrayRef, b_row: usize) -> Ordering {
    let nulls = [a.is_null(a_row), b.is_null(b_row)];
    match a.data_type() {
        _ if nulls != [false, false] => nulls[0].cmp(&nulls[1]),
        DataType::Int64 => a.as_primitive::<Int64Type>().value(a_row).cmp(&b.as_primitive::<Int64Type>().value(b_row)),
        DataType::Utf8 => a.as_string::<i32>().value(a_row).cmp(b.as_string::<i32>().value(b_row)),
        DataType::LargeBinary => a.as_binary::<i64>().value(a_row).cmp(b.as_binary::<i64>().value(b_row)),
        _ => column::value_at(a, a_row).compare(&column::value_at(b, b_row)),
    }
}

fn is_nested(ty: &Type) -> bool {
    matches!(ty, Type::List(_) | Type::Map(..) | Type::Struct(_) | Type::Any)
}

/// A column that Arrow orders as Cofferdam orders `values`.
fn normalized(values: ArrayRef, ty: &Type) -> ArrayRef {
    match ty {
        Type::Float32 => {
            let normal = |number: f32| if number.is_nan() { f32::NAN } else { number + 0.0 };
            Arc::new(values.as_primitive::<Float32Type>().unary::<_, Float32Type>(normal))
        }
        Type::Float64 => Arc::new(values.as_primitive::<Float64Type>().unary::<_, Float64Type>(normal_float)),
        _ if is_nested(ty) => {
            let encoded = column::values(&values).map(|value| {
                let mut bytes = Vec::new();
                encode(&value, &mut bytes);
                (!value.is_null()).then_some(bytes)
            });
            Arc::new(encoded.collect::<LargeBinaryArray>())
        }
        _ => values,
    }
}

/// Arrow orders floats by their bits, in which -0 is less than 0, and some NaNs come first.
fn normal_float(number: f64) -> f64 {
    if number.is_nan() { f64::NAN } else { number + 0.0 }
}

/// Writes a byte for the value's kind, and then bytes that order it within its kind. No encoding starts another.
fn encode(value: &Value, out: &mut Vec<u8>) {
    const END: u8 = 0;
    match value {
        Value::Bool(flag) => out.extend([1, u8::from(*flag)]),
        Value::Int(_) | Value::Float(_) | Value::Decimal(_) => {
            out.push(2);
            encode_number(value, out);
        }
        Value::Date(days) => {
            out.push(3);
            encode_integer((*days).into(), out);
        }
        Value::Timestamp(micros) => {
            out.push(4);
            encode_integer((*micros).into(), out);
        }
        Value::String(text) => {
            out.push(5);
            encode_bytes(text.as_bytes(), out);
        }
        Value::Bytes(bytes) => {
            out.push(6);
            encode_bytes(bytes, out);
        }
        Value::List(items) => {
            out.push(7);
            for item in items {
                encode(item, out);
            }
            out.push(END);
        }
        Value::Map(entries) => {
            out.push(8);
            for (name, item) in entries {
                encode(name, out);
                encode(item, out);
            }
            out.push(END);
        }
        Value::Null => out.push(9),
    }
}

/// The nearest float comes first. The exact whole part and fraction then order the numbers that round to it.
fn encode_number(number: &Value, out: &mut Vec<u8>) {
    let bits = normal_float(number.as_float().unwrap_or_default()).to_bits();
    out.extend((if bits >> 63 == 1 { !bits } else { bits | 1 << 63 }).to_be_bytes());
    let Decimal { units, scale } = number.as_decimal().unwrap_or(Decimal { units: 0, scale: 0 });
    let one = 10i128.pow(scale.into());
    encode_integer(units.div_euclid(one), out);
    encode_integer(units.rem_euclid(one) * 10i128.pow((Decimal::MAX_DIGITS - scale).into()), out);
}

fn encode_integer(number: i128, out: &mut Vec<u8>) {
    out.extend((number ^ i128::MIN).to_be_bytes());
}

/// Two zeros end the bytes, so a zero among them is followed by a one.
fn encode_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    for &byte in bytes {
        out.push(byte);
        if byte == 0 {
            out.push(1);
        }
    }
    out.extend([0, 0]);
}
