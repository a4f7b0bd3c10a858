//! What all readers share. [`text`] reads formats made of lines, and [`tables`] those that carry their own schema. With
//! [`watch`], either is a stream.

pub mod chunks;
pub mod column;
pub mod conventions;
pub mod dates;
mod decode;
pub mod delivery;
pub mod evidence;
pub mod marks;
pub mod pool;
pub mod seen;
pub mod tables;
pub mod text;
pub mod timing;
mod watch;

use std::sync::Arc;

use cofferdam_data::base::Result;
use cofferdam_data::row::{Field, Schema, TimeUnit, Type};
use cofferdam_engine::graph::Settings;
use cofferdam_engine::operator::{Collection, Source, Stream};
use cofferdam_engine::tenancy::Access;
use cofferdam_engine::transforms::errors::ErrorHandling;
use cofferdam_engine::transforms::{Binder, InferredSchema, Outputs};

use self::delivery::{Delivery, place_type};
use self::timing::Timing;
use super::storage::{self, InputFile, Location};

/// The keys of every reader, besides [`Storage::KEYS`](crate::storage::Storage::KEYS).
pub const KEYS: &[&str] =
    &["path", "schema", "filename_column", TimeUnit::KEY, watch::KEY, Timing::KEY, "limits", "error_handling"];

/// What `examine` learns of the files under `path`. It runs once for a job, however often that is bound.
fn examined<T: InferredSchema>(
    binder: &mut Binder<'_>,
    settings: Settings<'_>,
    examine: impl FnOnce(Vec<InputFile>) -> Result<T>,
) -> Result<Arc<T>> {
    let location = Location::of(binder, settings, Access::Read)?;
    let path = settings.require("path")?;
    let job = &binder.job;
    if binder.is_distributed() && storage::is_pipe(&location) {
        return Err(path.error("a cluster cannot read a pipe").help("put its content in a file that all machines see"));
    }
    let examine = || examine(storage::inputs(&location, &job.memory)?);
    binder.environment.inferred_schemas.of_transform(binder.transform, examine).map_err(|error| error.at(path.span))
}

/// Adds the source that `make` gives, whose rows are `schema`.
fn add_source<S: Source + 'static>(
    binder: &mut Binder<'_>,
    settings: Settings<'_>,
    files: &[InputFile],
    schema: Schema,
    make: impl FnOnce(Delivery) -> S,
) -> Result<Outputs> {
    binder.environment.used_files.extend(files.iter().map(|file| file.name.clone().into()));
    add_bounded(binder, settings, schema, make)
}

/// As [`add_source`], for one that reads no files.
pub fn add_bounded<S: Source + 'static>(
    binder: &mut Binder<'_>,
    settings: Settings<'_>,
    schema: Schema,
    make: impl FnOnce(Delivery) -> S,
) -> Result<Outputs> {
    add(binder, settings, schema, false, |binder, schema, delivery| binder.source(schema, make(delivery)))
}

/// As [`add_source`], for one that tells the time. Unless it `is_stream`, it does so only at its end.
pub fn add_stream<S: Stream + 'static>(
    binder: &mut Binder<'_>,
    settings: Settings<'_>,
    (schema, is_stream): (Schema, bool),
    make: impl FnOnce(Delivery, Arc<Timing>) -> S,
) -> Result<Outputs> {
    let timing = Arc::new(Timing::new(settings, &schema, &binder.monitor)?);
    add(binder, settings, schema, is_stream, |binder, schema, delivery| {
        binder.stream(schema, make(delivery, timing)).map(|rows| Collection { is_stream, ..rows })
    })
}

fn add(
    binder: &mut Binder<'_>,
    settings: Settings<'_>,
    mut schema: Schema,
    is_stream: bool,
    add_step: impl FnOnce(&mut Binder<'_>, Schema, Delivery) -> Result<Collection>,
) -> Result<Outputs> {
    let names_files = settings.get("filename_column").is_some();
    if let Some(node) = settings.get("filename_column") {
        let name = node.text()?;
        if schema == Schema::Open || schema.names().any(|known| known == name) {
            return Err(node.error(format!("`{name}` must be a new field, of rows that are not open")));
        }
        schema = Schema::Fixed(schema.fields().iter().cloned().chain([Field::new(name, Type::String)]).collect());
    }
    let records = Collection { is_stream, ..Collection::untimed(binder.environment.plan.steps.len(), schema.clone()) };
    let errors = ErrorHandling::new(binder, settings, &records, place_type())?;
    let catcher = errors.catcher.clone();
    let monitor = binder.monitor.clone();
    let rows = add_step(
        binder,
        schema,
        Delivery { catcher, monitor, job: binder.job.clone(), names_files, timing: None, is_probe: false },
    )?;
    errors.attach(binder, &records, &[rows.outlet.step], rows.into())
}
