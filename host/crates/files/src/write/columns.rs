//! The columns of a file whose format has a header or a schema, and the conversion of rows to them.
//!
//! They are those of the sink's `schema`, or else the rows' own fields, with what [`inference`](super::inference) has learned
//! of the open ones.

use std::collections::HashMap;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use cofferdam_data::base::{Error, Result, text};
use cofferdam_data::row::{Batch, Field, Schema, Type, Value, any, column, json};
use cofferdam_engine::graph::Node;
use cofferdam_engine::schema;
use serde_json::{Value as Json, json};

use super::inference::{Upfront, fields_of, without_any};

pub const KEY: &str = "schema";

pub struct Columns {
    rows: Schema,
    pub schema: Schema,
}

impl Columns {
    pub fn new(rows: &Schema, fields: Vec<Field>, upfront: Upfront) -> Self {
        let row = Type::Struct(fields.into());
        let written = if upfront == Upfront::Types { without_any(&row) } else { row };
        Self { rows: rows.clone(), schema: Schema::of(&written) }
    }

    /// Those that the setting `node` gives to such `rows`. It may also list the fields that are `in_folders`.
    pub fn pinned(node: &Node, rows: &Schema, in_folders: &[String], upfront: Upfront) -> Result<Self> {
        let mut fields = match schema::parse(node)?.ty {
            Type::Struct(fields) => fields.to_vec(),
            _ => Vec::new(),
        };
        fields.retain(|field| !in_folders.contains(&field.name));
        if fields.is_empty() {
            return Err(node.expected("a mapping of the file's columns to their types"));
        }
        if let Some(name) = rows.names().find(|name| fields.iter().all(|field| field.name != *name)) {
            return Err(node.error(format!("the rows have a field `{name}`, which `{KEY}` lacks")).help(ADD_OR_DROP));
        }
        Ok(Self::new(rows, fields, upfront))
    }

    /// The setting that would give these columns.
    pub fn to_setting(&self) -> String {
        format!("{KEY}: {}", schema_setting(&self.schema.row_type()))
    }

    pub fn convert(&self, batch: &Batch) -> Result<Vec<Batch>> {
        let mut converted = Vec::new();
        for piece in batch.pieces(self.schema.row_type().rows_at_once()) {
            let columns = match self.rows {
                Schema::Open => self.of_open(&piece)?,
                Schema::Fixed(_) => self.of_named(self.rows.names().zip(&piece.columns).collect(), piece.rows)?,
            };
            converted.push(piece.with_columns(columns));
        }
        Ok(converted)
    }

    fn of_open(&self, batch: &Batch) -> Result<Vec<ArrayRef>> {
        let fields = self.schema.fields();
        let positions: HashMap<&str, usize> = self.schema.names().zip(0..).collect();
        if let Some(rows) = any::split(batch.columns[0].as_binary())
            && rows.column_names().iter().all(|name| positions.contains_key(name))
        {
            return self.of_named(rows.column_names().into_iter().zip(rows.columns()).collect(), batch.rows);
        }
        let mut cells = vec![vec![Value::Null; batch.rows]; fields.len()];
        for (row, entries) in column::values(&batch.columns[0]).map(fields_of).enumerate() {
            for (name, value) in entries {
                match positions.get(name.as_str()) {
                    Some(&position) => cells[position][row] = value,
                    None if matches!(value, Value::Null) => {}
                    None => return Err(misfit(&unknown_field(&name)).help(ADD_OR_DROP)),
                }
            }
        }
        fields.iter().zip(cells).map(|(field, values)| column_of(field, values)).collect()
    }

    fn of_named(&self, given: HashMap<&str, &ArrayRef>, rows: usize) -> Result<Vec<ArrayRef>> {
        let mut columns = Vec::new();
        for field in self.schema.fields() {
            columns.push(match given.get(field.name.as_str()) {
                Some(&values) if *values.data_type() == field.ty.to_arrow() => values.clone(),
                Some(&values)
                    if let Some(typed) = values.as_binary_opt().and_then(|any| any::narrow_to(any, &field.ty)) =>
                {
                    typed
                }
                Some(&values) => column_of(field, column::values(values))?,
                None => arrow_array::new_null_array(&field.ty.to_arrow(), rows),
            });
        }
        Ok(columns)
    }
}

const ADD_OR_DROP: &str = "add it to the sink's `schema`, or drop it with MapToFields";

fn column_of(field: &Field, values: impl IntoIterator<Item = Value>) -> Result<ArrayRef> {
    let mut fitted = Vec::new();
    for value in values {
        fitted.push(fit(value, &field.ty).map_err(|reason| misfit(&format!("field `{}`: {reason}", field.name)))?);
    }
    column::from_values(&field.ty, fitted)
}

/// As [`Value::convert`], but any value fits `string` as the text that a CSV cell would have, and no field is dropped.
pub fn fit(value: Value, ty: &Type) -> Result<Value, String> {
    match (value, ty) {
        (value @ (Value::Null | Value::String(_)), Type::String) => Ok(value),
        (value, Type::String) => {
            let mut text = Vec::new();
            json::write_text(&value, &mut text);
            Ok(Value::String(String::from_utf8_lossy(&text).into_owned()))
        }
        (Value::List(items), Type::List(element)) => {
            items.into_iter().map(|item| fit(item, element)).collect::<Result<_, _>>().map(Value::List)
        }
        (Value::Map(entries), Type::Map(key_type, value_type)) => {
            let mut fitted = Vec::new();
            for (key, value) in entries {
                if matches!(key, Value::Null) {
                    return Err("a map's key is null".into());
                }
                fitted.push((fit(key, key_type)?, fit(value, value_type)?));
            }
            Ok(Value::Map(fitted))
        }
        (record @ Value::Map(_), Type::Struct(fields)) => {
            let mut given: HashMap<String, Value> = fields_of(record).collect();
            let mut fitted = Vec::new();
            for Field { name, ty, .. } in fields.iter() {
                let value = fit(given.remove(name).unwrap_or_default(), ty);
                fitted.push((name.as_str().into(), value.map_err(|reason| format!("field `{name}`: {reason}"))?));
            }
            match given.iter().find(|(_, value)| !matches!(value, Value::Null)) {
                Some((name, _)) => Err(unknown_field(name)),
                None => Ok(Value::Map(fitted)),
            }
        }
        (value, ty) => value.convert(ty),
    }
}

pub fn unknown_field(name: &str) -> String {
    format!("it has the field `{}`, which has no column", text::shorten(name, 200))
}

fn misfit(reason: &str) -> Error {
    Error::failed(format!("a row does not fit the sink's `{KEY}`: {}", text::shorten(reason, 1000)))
}

/// A type as a `schema` setting spells it.
pub fn schema_setting(ty: &Type) -> Json {
    match ty {
        Type::Struct(fields) => fields.iter().map(|field| (field.name.clone(), schema_setting(&field.ty))).collect(),
        Type::List(element) => json!([schema_setting(element)]),
        Type::Map(key, value) => match [key, value].map(|part| schema_setting(part)) {
            [Json::String(key), Json::String(value)] => format!("map<{key}, {value}>").into(),
            _ => "any".into(),
        },
        simple => simple.to_string().into(),
    }
}
