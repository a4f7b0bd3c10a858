//! From a typed column to an `any` column with the same values.

use std::convert::Infallible;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, LargeBinaryArray, StringArray};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;
use minicbor::Encoder;
use minicbor::encode::Error as EncodeError;

use super::builder::AnyBuilder;
use crate::base::Result;
use crate::row::{Type, cbor, column};

/// What becomes of a `float64` that is a whole number.
#[derive(Clone, Copy, PartialEq)]
pub enum WholeFloats {
    Stay,
    /// For JavaScript, which has one kind of number. It holds for safe integers other than -0.
    BecomeIntegers,
}

/// Whether `narrow` is `wide`, but for other types in the places of some of its `any`s.
pub fn refines(narrow: &Type, wide: &Type) -> bool {
    match (narrow, wide) {
        (_, Type::Any) => true,
        (Type::List(narrow), Type::List(wide)) => refines(narrow, wide),
        (Type::Map(narrow_key, narrow), Type::Map(wide_key, wide)) => {
            refines(narrow_key, wide_key) && refines(narrow, wide)
        }
        (Type::Struct(narrow), Type::Struct(wide)) => {
            narrow.len() == wide.len()
                && narrow
                    .iter()
                    .zip(wide.iter())
                    .all(|(narrow, wide)| narrow.name == wide.name && refines(&narrow.ty, &wide.ty))
        }
        _ => narrow == wide,
    }
}

/// A column of type `to`, from one whose type [`refines`] that.
pub fn widen(values: &ArrayRef, to: &Type, whole_floats: WholeFloats) -> Result<ArrayRef> {
    let nulls = values.nulls().cloned();
    Ok(match to {
        _ if *values.data_type() == to.to_arrow() => values.clone(),
        Type::List(element) => {
            let lists = values.as_list::<i32>();
            column::list(lists.offsets().clone(), widen(lists.values(), element, whole_floats)?, nulls)?
        }
        Type::Map(key, value) => {
            let maps = values.as_map();
            let keys = widen(maps.keys(), key, whole_floats)?;
            column::map(maps.offsets().clone(), keys, widen(maps.values(), value, whole_floats)?, nulls)?
        }
        Type::Struct(fields) => {
            let mut children = Vec::new();
            for (field, child) in fields.iter().zip(values.as_struct().columns()) {
                children.push((field.name.as_str(), widen(child, &field.ty, whole_floats)?));
            }
            column::record(children, values.len(), nulls)?
        }
        _ => {
            let source = Source::new(values, whole_floats);
            let mut encoded = AnyBuilder::new(values.len());
            for row in 0..values.len() {
                // Writing to a vector cannot fail.
                encoded.push_with(|bytes| _ = source.write(row, &mut Encoder::new(bytes)));
            }
            encoded.finish()?
        }
    })
}

/// A column whose type has been looked at once, for all its rows.
struct Source<'a> {
    nulls: Option<&'a NullBuffer>,
    values: Values<'a>,
}

enum Values<'a> {
    Integers(&'a [i64]),
    Floats(&'a [f64], WholeFloats),
    Strings(&'a StringArray),
    Encoded(&'a LargeBinaryArray),
    Lists(&'a [i32], Box<Source<'a>>),
    Maps(&'a [i32], Box<[Source<'a>; 2]>),
    /// Each field's name, encoded, and its values.
    Records(Vec<(Vec<u8>, Source<'a>)>),
    Other(&'a dyn Array),
}

impl<'a> Source<'a> {
    fn new(column: &'a ArrayRef, whole_floats: WholeFloats) -> Self {
        let inner = |column| Self::new(column, whole_floats);
        let values = match column.data_type() {
            DataType::Int64 => Values::Integers(column.as_primitive::<Int64Type>().values()),
            DataType::Float64 => Values::Floats(column.as_primitive::<Float64Type>().values(), whole_floats),
            DataType::Utf8 => Values::Strings(column.as_string()),
            DataType::LargeBinary => Values::Encoded(column.as_binary()),
            DataType::List(_) => {
                let lists = column.as_list::<i32>();
                Values::Lists(lists.offsets(), inner(lists.values()).into())
            }
            DataType::Map(..) => {
                let maps = column.as_map();
                Values::Maps(maps.offsets(), [inner(maps.keys()), inner(maps.values())].into())
            }
            DataType::Struct(fields) => {
                let children = fields.iter().zip(column.as_struct().columns()).map(|(field, child)| {
                    let mut name = Vec::new();
                    cbor::encode(&field.name().as_str().into(), &mut name);
                    (name, inner(child))
                });
                Values::Records(children.collect())
            }
            _ => Values::Other(column),
        };
        Self { nulls: column.nulls(), values }
    }

    fn write(&self, row: usize, out: &mut Encoder<&mut Vec<u8>>) -> Result<(), EncodeError<Infallible>> {
        if self.nulls.is_some_and(|nulls| nulls.is_null(row)) {
            return out.null()?.ok();
        }
        match &self.values {
            Values::Integers(numbers) => out.i64(numbers[row])?.ok()?,
            Values::Floats(numbers, WholeFloats::BecomeIntegers) if let Some(whole) = safe_integer(numbers[row]) => {
                out.i64(whole)?.ok()?;
            }
            Values::Floats(numbers, _) => out.f64(numbers[row])?.ok()?,
            Values::Strings(texts) => out.str(texts.value(row))?.ok()?,
            Values::Encoded(values) => out.writer_mut().extend_from_slice(values.value(row)),
            Values::Lists(offsets, items) => {
                let extent = column::extent(offsets, row..row + 1);
                out.array(extent.len() as u64)?;
                for item in extent {
                    items.write(item, out)?;
                }
            }
            Values::Maps(offsets, keys_and_values) => {
                let extent = column::extent(offsets, row..row + 1);
                out.map(extent.len() as u64)?;
                for entry in extent {
                    keys_and_values[0].write(entry, out)?;
                    keys_and_values[1].write(entry, out)?;
                }
            }
            Values::Records(fields) => {
                out.map(fields.len() as u64)?;
                for (name, field) in fields {
                    out.writer_mut().extend_from_slice(name);
                    field.write(row, out)?;
                }
            }
            Values::Other(column) => cbor::encode(&column::value_at(*column, row), out.writer_mut()),
        }
        Ok(())
    }
}

fn safe_integer(number: f64) -> Option<i64> {
    let whole = number as i64;
    // The bits differ for -0.
    ((whole as f64).to_bits() == number.to_bits() && whole.unsigned_abs() < 1 << f64::MANTISSA_DIGITS).then_some(whole)
}
