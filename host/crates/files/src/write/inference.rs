//! A file may need to know fields or types that only the rows can tell. Those rows wait until all have been seen.
//!
//! All the files of one commit get the same columns. A stream remembers what it has seen, also across restarts, so its
//! later files keep the columns of its earlier ones, though they may add some or widen their types.

use arrow_array::cast::AsArray;
use cofferdam_data::base::{Error, Result, text};
use cofferdam_data::log::LogLevel;
use cofferdam_data::row::{Batch, Field, Inference, Schema, Type, Value, any, column, json};
use cofferdam_engine::monitor::Monitor;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::columns::Columns;

pub const MAX_FIELDS: usize = 16_384;
/// The most of a schema that a message shows.
const SHOWN_CHARS: usize = 8000;

/// What a format must know before its first row.
#[derive(Clone, Copy, PartialEq)]
pub enum Upfront {
    Nothing,
    /// The names of the fields.
    Names,
    /// Their types too. An `any` takes the type that all its values share, or else becomes their text.
    Types,
}

impl Upfront {
    /// Rows with no fields wait too, since they must give no file.
    pub fn must_wait(self, schema: &Schema) -> bool {
        match self {
            Upfront::Nothing => false,
            Upfront::Names => schema.fields().is_empty(),
            Upfront::Types => schema.fields().is_empty() || without_any(&schema.row_type()) != schema.row_type(),
        }
    }

    /// A schema like the one that the file will have.
    pub fn provisional(self, schema: &Schema) -> Schema {
        if self.must_wait(schema) { Observed::default().columns(self, schema).schema } else { schema.clone() }
    }
}

pub fn without_any(ty: &Type) -> Type {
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

pub fn fields_of(row: Value) -> impl Iterator<Item = (String, Value)> {
    let entries = if let Value::Map(entries) = row { entries } else { Vec::new() };
    entries.into_iter().map(|(key, value)| (key.as_str().map_or_else(|| json::to_string(&key), str::to_owned), value))
}

#[derive(Default)]
pub struct Observed {
    fields: IndexMap<String, Inference>,
    /// The setting for the columns of the last file, of this run or an earlier one.
    last_setting: Option<String>,
    has_announced: bool,
}

/// What a stream's checkpoint holds of an [`Observed`].
#[derive(Serialize, Deserialize)]
pub struct SavedObservations {
    /// The rows that they are of.
    row_type: String,
    fields: Json,
    last_setting: Option<String>,
}

impl Observed {
    pub const KIND: &str = "observed columns";

    pub fn observe(&mut self, schema: &Schema, batch: &Batch) -> Result<()> {
        if *schema != Schema::Open {
            for (field, values) in schema.fields().iter().zip(&batch.columns) {
                if without_any(&field.ty) != field.ty {
                    self.fields.entry(field.name.clone()).or_default().observe_column(values);
                }
            }
            return Ok(());
        }
        if let Some(rows) = any::split(batch.columns[0].as_binary()) {
            for (name, values) in rows.column_names().into_iter().zip(rows.columns()) {
                self.field(name.to_owned())?.observe_column(values);
            }
            return Ok(());
        }
        for (name, value) in column::values(&batch.columns[0]).flat_map(fields_of) {
            self.field(name)?.observe(&value);
        }
        Ok(())
    }

    /// What has been seen of one field of open rows.
    fn field(&mut self, name: String) -> Result<&mut Inference> {
        if self.fields.len() >= MAX_FIELDS && !self.fields.contains_key(&name) {
            return Err(Error::failed("the rows have more than 16,384 different fields")
                .help("write them as JSON, or give the sink `error_handling`"));
        }
        Ok(self.fields.entry(name).or_default())
    }

    pub fn names(&self) -> impl Iterator<Item = String> {
        self.fields.keys().cloned()
    }

    pub fn columns(&self, upfront: Upfront, rows: &Schema) -> Columns {
        let seen = |name: &str| match self.fields.get(name) {
            Some(seen) if upfront == Upfront::Types => seen.clone().finish(),
            _ => Type::Any,
        };
        let fields: Vec<Field> = match rows {
            Schema::Open => self.fields.keys().map(|name| Field::new(name, seen(name))).collect(),
            Schema::Fixed(fields) => {
                fields.iter().map(|field| Field::new(&field.name, filled(&field.ty, &seen(&field.name)))).collect()
            }
        };
        Columns::new(rows, fields, upfront)
    }

    /// Tells the user the columns that files are about to get: once in a run, and again whenever they change.
    pub fn announce(&mut self, columns: &Columns, monitor: &Monitor) {
        let setting = columns.to_setting();
        let shown = text::shorten(&setting, SHOWN_CHARS);
        if self.last_setting.as_ref().is_some_and(|last| *last != setting) {
            let text = format!("from here on its files have other columns than before; to pin them, set `{shown}`");
            monitor.log(LogLevel::Warn, &text);
        } else if !self.has_announced {
            monitor.log(LogLevel::Info, &format!("its columns were learned from the rows; to pin them, set `{shown}`"));
        }
        self.has_announced = true;
        self.last_setting = Some(setting);
    }

    pub fn save(&self, rows: &Schema) -> SavedObservations {
        let fields = self.fields.iter().map(|(name, seen)| (name.clone(), to_json(seen))).collect();
        SavedObservations { row_type: rows.to_string(), fields, last_setting: self.last_setting.clone() }
    }

    pub fn restore(&mut self, saved: SavedObservations, rows: &Schema) {
        self.last_setting = saved.last_setting;
        if let Inference::Struct(fields) = from_json(&saved.fields)
            && saved.row_type == rows.to_string()
        {
            self.fields = fields;
        }
    }
}

/// Null stands for a place that has had only nulls, and so may yet take any type.
fn to_json(seen: &Inference) -> Json {
    match seen {
        Inference::Unknown => Json::Null,
        Inference::List(element) => json!([to_json(element)]),
        Inference::Struct(fields) => fields.iter().map(|(name, seen)| (name.clone(), to_json(seen))).collect(),
        scalar => scalar.clone().finish().to_string().into(),
    }
}

fn from_json(saved: &Json) -> Inference {
    match saved {
        Json::String(name) => match Type::simple(name) {
            Some(Type::Int64) => Inference::Integer { exact: true },
            ty => Inference::Scalar(ty.unwrap_or(Type::Any)),
        },
        Json::Array(element) => Inference::List(Box::new(element.first().map(from_json).unwrap_or_default())),
        Json::Object(fields) => {
            Inference::Struct(fields.iter().map(|(name, seen)| (name.clone(), from_json(seen))).collect())
        }
        _ => Inference::Unknown,
    }
}
