//! From an `any` column to a typed one with the same values.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BooleanArray, LargeBinaryArray, PrimitiveArray, StringArray, StructArray,
};
use arrow_buffer::{NullBuffer, NullBufferBuilder, OffsetBuffer};

use super::item::Item;
use super::maps::{MOST_FIELDS, split};
use crate::base::Result;
use crate::row::{Field, Type, column};

/// The type and the typed column, if the values that are not null are all bools, all integers, all floats or all strings.
pub fn narrow(values: &LargeBinaryArray) -> Option<(Type, ArrayRef)> {
    let first = (0..values.len()).map(|row| Item::at(values, row)).find(|item| !matches!(item, Item::Null))?;
    let ty = match first {
        Item::Bool(_) => Type::Bool,
        Item::Int(_) => Type::Int64,
        Item::Float(_) => {
            let float = |item| if let Item::Float(number) = item { Some(number) } else { None };
            return Some((Type::Float64, numbers::<Float64Type>(values, float)?));
        }
        Item::Text(_) => Type::String,
        Item::Null | Item::Map(_) | Item::Other => return None,
    };
    narrow_to(values, &ty).map(|typed| (ty, typed))
}

/// A column of `ty`, if that is one of the types of [`narrow`] and each value is of it. A small integer is also a float.
pub fn narrow_to(values: &LargeBinaryArray, ty: &Type) -> Option<ArrayRef> {
    match ty {
        Type::Bool => {
            let (flags, nulls) = collect(values, |item| if let Item::Bool(flag) = item { Some(flag) } else { None })?;
            Some(Arc::new(BooleanArray::new(flags.into(), nulls)))
        }
        Type::Int64 => {
            numbers::<Int64Type>(values, |item| if let Item::Int(number) = item { Some(number) } else { None })
        }
        Type::Float64 => numbers::<Float64Type>(values, |item| match item {
            Item::Float(number) => Some(number),
            Item::Int(number) if number.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS => Some(number as f64),
            _ => None,
        }),
        Type::String => strings(values),
        _ => None,
    }
}

fn collect<'a, T: Default>(
    values: &'a LargeBinaryArray,
    pick: impl Fn(Item<'a>) -> Option<T>,
) -> Option<(Vec<T>, Option<NullBuffer>)> {
    let mut picked = Vec::with_capacity(values.len());
    let mut nulls = NullBufferBuilder::new(values.len());
    for row in 0..values.len() {
        let item = Item::at(values, row);
        let is_null = matches!(item, Item::Null);
        picked.push(if is_null { T::default() } else { pick(item)? });
        nulls.append(!is_null);
    }
    Some((picked, nulls.finish()))
}

fn numbers<'a, T: ArrowPrimitiveType>(
    values: &'a LargeBinaryArray,
    pick: impl Fn(Item<'a>) -> Option<T::Native>,
) -> Option<ArrayRef> {
    let (numbers, nulls) = collect(values, pick)?;
    Some(Arc::new(PrimitiveArray::<T>::new(numbers.into(), nulls)))
}

fn strings(values: &LargeBinaryArray) -> Option<ArrayRef> {
    let (texts, nulls) = collect(values, |item| if let Item::Text(text) = item { Some(text) } else { None })?;
    let offsets: OffsetBuffer<i32> = column::offsets(texts.iter().map(|text| text.len())).ok()?;
    Some(Arc::new(StringArray::try_new(offsets, texts.concat().into(), nulls).ok()?))
}

/// A column of type `ty`, with each `any` in it narrowed or split as far as its values allow. Returns its new type too.
pub fn learn(values: &ArrayRef, ty: &Type) -> Result<(Type, ArrayRef)> {
    Learner { fields_left: MOST_FIELDS }.column(values.clone(), ty, Type::MAX_DEPTH)
}

struct Learner {
    /// A column costs far more than a value, so one row of many small maps must not become as many columns.
    fields_left: usize,
}

impl Learner {
    fn column(&mut self, values: ArrayRef, ty: &Type, depth_left: usize) -> Result<(Type, ArrayRef)> {
        match ty {
            Type::Any if let Some(narrowed) = narrow(values.as_binary()) => Ok(narrowed),
            Type::Any
                if depth_left > 0
                    && self.fields_left > 0
                    && let Some(rows) = split(values.as_binary()) =>
            {
                self.fields_left = self.fields_left.saturating_sub(rows.num_columns());
                let fields: Vec<_> = rows.column_names().into_iter().map(|name| Field::new(name, Type::Any)).collect();
                // Splitting copies the values, so maps within maps would otherwise hold a copy for each level.
                drop(values);
                self.record(rows, &fields, depth_left)
            }
            Type::Struct(fields) if ty.has_any() => self.record(values.as_struct().clone(), fields, depth_left),
            Type::List(element) if ty.has_any() => {
                let lists = values.as_list::<i32>();
                let used = column::extent(lists.offsets(), 0..lists.len());
                let items = lists.values().slice(used.start, used.len());
                let (element, items) = self.column(items, element, depth_left.saturating_sub(1))?;
                let offsets = column::offsets(lists.offsets().lengths())?;
                Ok((Type::list(element), column::list(offsets, items, lists.nulls().cloned())?))
            }
            _ => Ok((ty.clone(), values)),
        }
    }

    fn record(&mut self, rows: StructArray, fields: &[Field], depth_left: usize) -> Result<(Type, ArrayRef)> {
        let length = rows.len();
        let (_, columns, nulls) = rows.into_parts();
        let mut learned = Vec::new();
        let mut children = Vec::new();
        for (field, values) in fields.iter().zip(columns) {
            let (ty, values) = self.column(values, &field.ty, depth_left.saturating_sub(1))?;
            learned.push(Field::new(&field.name, ty));
            children.push((field.name.as_str(), values));
        }
        Ok((Type::Struct(learned.into()), column::record(children, length, nulls)?))
    }
}
