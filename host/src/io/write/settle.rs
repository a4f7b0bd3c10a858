//! A file may need to know fields or types that only the rows can tell. Those rows wait until all have been seen.

use arrow_array::ArrayRef;
use indexmap::IndexMap;

use crate::base::{Error, Result};
use crate::row::{Batch, Field, Inference, Schema, Type, Value, column, json};

const MAX_FIELDS: usize = 16_384;

/// What a format must know before its first row.
#[derive(Clone, Copy, PartialEq)]
pub enum Settling {
    Nothing,
    /// The names of the fields.
    Names,
    /// Their types too. An `any` takes the type that all its values share, or else becomes their JSON text.
    Types,
}

impl Settling {
    pub fn must_wait(self, schema: &Schema) -> bool {
        match self {
            Settling::Nothing => false,
            Settling::Names => *schema == Schema::Open,
            Settling::Types => without_any(&schema.row_type()) != schema.row_type(),
        }
    }

    /// A schema like the one that the file will have.
    pub fn provisional(self, schema: &Schema) -> Schema {
        if self.must_wait(schema) { Observed::default().settle(self, schema).schema } else { schema.clone() }
    }
}

fn without_any(ty: &Type) -> Type {
    match ty {
        Type::Any => Type::String,
        Type::List(element) => Type::list(without_any(element)),
        Type::Map(key, value) => Type::Map(without_any(key).into(), without_any(value).into()),
        Type::Struct(fields) => {
            Type::Struct(fields.iter().map(|field| Field::new(&field.name, without_any(&field.ty))).collect())
        }
        other => other.clone(),
    }
}

/// `declared` with each `any` replaced by what was `seen` in its place.
fn filled(declared: &Type, seen: &Type) -> Type {
    match (declared, seen) {
        (Type::Any, _) => seen.clone(),
        (Type::List(element), Type::List(seen)) => Type::list(filled(element, seen)),
        (Type::Struct(fields), Type::Struct(seen)) if fields.len() == seen.len() => Type::Struct(
            fields
                .iter()
                .zip(seen.iter())
                .map(|(field, seen)| Field::new(&field.name, filled(&field.ty, &seen.ty)))
                .collect(),
        ),
        _ => declared.clone(),
    }
}

/// `value` is of `ty`. The result is of that type [`without_any`].
fn spell_any(value: Value, ty: &Type) -> Value {
    match (value, ty) {
        (Value::Null, _) => Value::Null,
        (value, Type::Any) => Value::String(json::to_string(&value)),
        (Value::List(items), Type::List(element)) => {
            Value::List(items.into_iter().map(|item| spell_any(item, element)).collect())
        }
        (Value::Map(entries), Type::Map(key, value)) => {
            Value::Map(entries.into_iter().map(|entry| (spell_any(entry.0, key), spell_any(entry.1, value))).collect())
        }
        (Value::Map(entries), Type::Struct(fields)) => Value::Map(
            entries
                .into_iter()
                .zip(fields.iter())
                .map(|((name, value), field)| (name, spell_any(value, &field.ty)))
                .collect(),
        ),
        (value, _) => value,
    }
}

fn fields_of(row: Value) -> impl Iterator<Item = (String, Value)> {
    let entries = if let Value::Map(entries) = row { entries } else { Vec::new() };
    entries.into_iter().map(|(key, value)| (key.as_str().map_or_else(|| json::to_string(&key), str::to_owned), value))
}

#[derive(Default)]
pub struct Observed(IndexMap<String, Inference>);

impl Observed {
    pub fn observe(&mut self, schema: &Schema, batch: &Batch) -> Result<()> {
        for (field, values) in
            schema.fields().iter().zip(&batch.columns).filter(|(field, _)| without_any(&field.ty) != field.ty)
        {
            let seen = self.0.entry(field.name.clone()).or_default();
            column::values(values).for_each(|value| seen.observe(&value));
        }
        for (name, value) in batch
            .columns
            .iter()
            .filter(|_| *schema == Schema::Open)
            .flat_map(|rows| column::values(rows))
            .flat_map(fields_of)
        {
            self.0.entry(name).or_default().observe(&value);
            if self.0.len() > MAX_FIELDS {
                return Err(Error::failed("the rows have more than 16,384 different fields").help("write them as JSON"));
            }
        }
        Ok(())
    }

    pub fn settle(&self, settling: Settling, from: &Schema) -> Settled {
        let seen = |name: &str| {
            self.0.get(name).filter(|_| settling == Settling::Types).map_or(Type::Any, |seen| seen.clone().finish())
        };
        let fields: Vec<Field> = match from {
            Schema::Open => self.0.keys().map(|name| Field::new(name, seen(name))).collect(),
            Schema::Fixed(fields) => {
                fields.iter().map(|field| Field::new(&field.name, filled(&field.ty, &seen(&field.name)))).collect()
            }
        };
        let row = Type::Struct(fields.clone().into());
        let schema = Schema::of(&if settling == Settling::Types { without_any(&row) } else { row });
        Settled { is_open: *from == Schema::Open, fields, schema }
    }
}

pub struct Settled {
    is_open: bool,
    /// Before what is left of `any` becomes text.
    fields: Vec<Field>,
    pub schema: Schema,
}

impl Settled {
    pub fn convert(&self, batch: &Batch) -> Result<Vec<Batch>> {
        let pieces = batch.pieces(self.schema.row_type().rows_at_once());
        pieces.map(|piece| Ok(piece.with_columns(self.columns(&piece)?))).collect()
    }

    fn columns(&self, batch: &Batch) -> Result<Vec<ArrayRef>> {
        let mut cells = vec![vec![Value::Null; batch.rows]; if self.is_open { self.fields.len() } else { 0 }];
        let positions: IndexMap<&str, usize> =
            self.fields.iter().map(|field| field.name.as_str()).zip(0..cells.len()).collect();
        for (row, entries) in batch
            .columns
            .iter()
            .filter(|_| self.is_open)
            .flat_map(|rows| column::values(rows))
            .map(fields_of)
            .enumerate()
        {
            entries
                .filter_map(|(name, value)| Some((*positions.get(&*name)?, value)))
                .for_each(|(at, value)| cells[at][row] = value);
        }
        let columns =
            self.fields.iter().zip(self.schema.fields()).enumerate().map(|(index, (Field { ty, .. }, written))| {
                let values = match cells.get_mut(index) {
                    Some(values) => std::mem::take(values),
                    None if *batch.columns[index].data_type() == written.ty.to_arrow() => {
                        return Ok(batch.columns[index].clone());
                    }
                    None => column::values(&batch.columns[index]).collect(),
                };
                let values = values.into_iter().map(|value| {
                    value.convert(ty).map(|value| if *ty == written.ty { value } else { spell_any(value, ty) })
                });
                column::from_values(&written.ty, values.collect::<Result<Vec<_>, _>>().map_err(Error::internal)?)
            });
        columns.collect()
    }
}
