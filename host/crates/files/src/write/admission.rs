//! Finds the rows that a file cannot hold, before any of them is written. Where something catches those, each is a dead
//! letter and the job goes on.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use cofferdam_data::base::{Result, sync, text};
use cofferdam_data::failure::{Failure, FailureKind, Failures, merge_failures};
use cofferdam_data::row::{Batch, Schema, Type, Value, column};

use super::columns::Columns;
use super::inference::{MAX_FIELDS, fields_of};
use super::partitioned::Partitioning;

/// Says why a format does not allow a field's name.
pub type NameRule = fn(&str) -> Option<String>;

pub struct Admission {
    /// The sink's name, since the dead letters may be another transform's.
    pub sink: String,
    /// Without the fields that only name folders.
    pub rows: Schema,
    pub partitioning: Option<Arc<Partitioning>>,
    pub pinned: Option<Arc<Columns>>,
    /// Whether the file's columns are learned from the rows.
    pub learns_columns: bool,
    /// Whether files must be written before all rows have been seen.
    pub is_stream: bool,
    pub name_rule: Option<NameRule>,
    /// The fields of the open rows that have been let in.
    pub names: Mutex<HashSet<String>>,
}

impl Admission {
    pub fn check(&self, batch: &Batch) -> Result<Failures> {
        let Some(partitioning) = &self.partitioning else { return Ok(self.failures(self.objections(batch))) };
        let mut failures = self.failures(partitioning.objections(batch)?);
        if self.pinned.is_some() || self.learns_columns {
            merge_failures(&mut failures, self.failures(self.objections(&partitioning.rest_of(batch)?)));
        }
        Ok(failures)
    }

    /// For each row, why a file cannot hold it. It may be empty if there is no reason.
    fn objections(&self, batch: &Batch) -> Vec<Option<String>> {
        match &self.pinned {
            Some(pinned) if pinned.convert(batch).is_ok() => Vec::new(),
            Some(pinned) => (0..batch.rows)
                .map(|row| pinned.convert(&batch.slice(row..row + 1)).err().map(|error| error.message().to_owned()))
                .collect(),
            None if !self.learns_columns => Vec::new(),
            None if self.rows == Schema::Open => {
                column::values(&batch.columns[0]).map(|row| self.admit_open(row)).collect()
            }
            None => self.check_open_values(batch),
        }
    }

    fn failures(&self, reasons: Vec<Option<String>>) -> Failures {
        let failure =
            |reason| Failure::new(FailureKind::Rejected, format!("`{}` cannot write the row: {reason}", self.sink));
        (0..).zip(reasons).filter_map(|(row, reason)| Some((row, failure(reason?)))).collect()
    }

    fn admit_open(&self, row: Value) -> Option<String> {
        let fields: Vec<_> = fields_of(row).collect();
        let odd = |(name, value): &(String, Value)| {
            self.name_rule.and_then(|rule| rule(name)).or_else(|| self.odd_name_in(value))
        };
        if let Some(reason) = fields.iter().find_map(odd) {
            return Some(reason);
        }
        let mut names = sync::lock(&self.names);
        let new: Vec<String> = fields.into_iter().map(|(name, _)| name).filter(|name| !names.contains(name)).collect();
        if names.len() + new.len() > MAX_FIELDS {
            return Some(format!(
                "its fields would give the file more than {} columns",
                text::thousands(MAX_FIELDS as u64)
            ));
        }
        names.extend(new);
        (names.is_empty() && self.is_stream).then(|| "it has no field, so its file would have no column".to_owned())
    }

    /// For rows whose own fields are known.
    fn check_open_values(&self, batch: &Batch) -> Vec<Option<String>> {
        let open = self
            .rows
            .fields()
            .iter()
            .zip(&batch.columns)
            .filter(|(field, _)| self.name_rule.is_some() && field.ty.has_any());
        let open: Vec<_> = open.map(|(field, values)| (&field.ty, values)).collect();
        let check = |row| open.iter().find_map(|(ty, values)| self.odd_name_under(&column::value_at(values, row), ty));
        (0..if open.is_empty() { 0 } else { batch.rows }).map(check).collect()
    }

    /// Only the maps at places of type `any` become records.
    fn odd_name_under(&self, value: &Value, ty: &Type) -> Option<String> {
        match (value, ty) {
            (_, Type::Any) => self.odd_name_in(value),
            (Value::List(items), Type::List(item)) => items.iter().find_map(|value| self.odd_name_under(value, item)),
            (Value::Map(entries), Type::Struct(fields)) => {
                entries.iter().zip(fields.iter()).find_map(|((_, value), field)| self.odd_name_under(value, &field.ty))
            }
            _ => None,
        }
    }

    fn odd_name_in(&self, value: &Value) -> Option<String> {
        let rule = self.name_rule?;
        match value {
            Value::List(items) => items.iter().find_map(|item| self.odd_name_in(item)),
            // A map with a key that is not text is written as text.
            Value::Map(entries) if entries.iter().all(|(key, _)| key.as_str().is_some()) => {
                entries.iter().find_map(|(key, value)| key.as_str().and_then(rule).or_else(|| self.odd_name_in(value)))
            }
            _ => None,
        }
    }
}
