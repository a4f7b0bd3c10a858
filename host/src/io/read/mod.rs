//! What all readers share. [`text`] reads formats made of lines, and [`tables`] those that carry their own schema.

pub mod chunks;
pub mod dates;
mod decode;
mod pool;
pub mod seen;
pub mod tables;
pub mod text;

use std::sync::Arc;

use super::files::{self, InputFile, Location, Storage};
use crate::base::{Result, text::shorten};
use crate::graph::Settings;
use crate::operator::{Collection, Emitter, Failure, FailureKind, Failures, Monitor, Source};
use crate::row::{Batch, Field, Schema, Type, Value, column};
use crate::transforms::errors::{Catcher, ErrorHandling};
use crate::transforms::{Binder, Guess, Outputs};

const DEAD_LETTER_TEXT_BYTES: usize = 16 << 20;

pub fn settings<'a>(binder: &Binder<'a>, own_keys: &[&str]) -> Result<Settings<'a>> {
    binder.settings(
        &[&["path", "schema", "filename_column", Storage::KEY, "limits", "error_handling"], own_keys].concat(),
    )
}

/// What `examine` learns of the files under `path`. It runs once for a job, however often that is bound.
fn examined<T: Guess>(
    binder: &mut Binder<'_>,
    settings: Settings<'_>,
    examine: impl FnOnce(Vec<InputFile>) -> Result<T>,
) -> Result<Arc<T>> {
    let (location, path) = (Location::of(binder, settings)?, settings.require("path")?);
    let examine = || examine(files::inputs(&location, &binder.monitor.job.memory)?);
    binder.environment.guesses.of_transform(binder.transform, examine).map_err(|error| error.at(path.span))
}

/// Adds the source that `make` gives, whose rows are `schema`.
fn add_source<S: Source + 'static>(
    binder: &mut Binder<'_>,
    settings: Settings<'_>,
    files: &[InputFile],
    mut schema: Schema,
    make: impl FnOnce(Delivery) -> S,
) -> Result<Outputs> {
    let names_files = settings.get("filename_column").is_some();
    if let Some(node) = settings.get("filename_column") {
        let name = node.text()?;
        if schema == Schema::Open || schema.names().any(|known| known == name) {
            return Err(node.error(format!("`{name}` must be a new field, of rows that are not open")));
        }
        schema = Schema::Fixed(schema.fields().iter().cloned().chain([Field::new(name, Type::String)]).collect());
    }
    binder.environment.used_files.extend(files.iter().map(|file| file.name.clone().into()));
    let rows = Collection::untimed(binder.environment.plan.steps.len(), schema.clone());
    let errors = ErrorHandling::new(binder, settings, &rows, place_type())?;
    let source = make(Delivery { catcher: errors.catcher.clone(), monitor: binder.monitor.clone(), names_files });
    let rows = binder.source(schema, source)?;
    errors.attach(binder, &rows, &[rows.outlet.step], rows.clone().into())
}

/// The `element` of a reader's dead letter.
fn place_type() -> Type {
    Type::Struct(
        [("file", Type::String), ("line", Type::Int64), ("text", Type::String)]
            .map(|(name, ty)| Field::new(name, ty))
            .into(),
    )
}

/// A record that gives no row.
struct Unreadable {
    row: u32,
    line: u64,
    text: String,
    reason: String,
}

/// Passes on a reader's rows and its `parse` dead letters.
struct Delivery {
    catcher: Arc<Catcher>,
    monitor: Arc<Monitor>,
    names_files: bool,
}

impl Delivery {
    /// `batch` has a slot for each record, readable or not.
    fn deliver(
        &self,
        file: &InputFile,
        mut batch: Batch,
        unreadable: Vec<Unreadable>,
        out: &mut dyn Emitter,
    ) -> Result<()> {
        let (file, mut failures, mut places) = (self.monitor.job.secrets.mask(&file.name), Failures::new(), Vec::new());
        for Unreadable { row, line, text, reason } in unreadable {
            let text = shorten(&text, DEAD_LETTER_TEXT_BYTES);
            places.push(Value::record([
                ("file", (*file).into()),
                ("line", Value::Int(line as i64)),
                ("text", (*text).into()),
            ]));
            failures.push((row, Failure::new(FailureKind::Parse, format!("{file}:{line}: {reason}"))));
        }
        if self.names_files {
            batch.columns.push(Arc::new(arrow_array::StringArray::new_repeated(&file, batch.rows)));
        }
        self.catcher.settle_with(&batch, &failures, |_| column::from_values(&place_type(), places), out)?;
        out.emit(batch.without(failures.iter().map(|(row, _)| *row))?)
    }
}
