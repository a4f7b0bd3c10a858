//! What the readers of all text formats share: chunks in, rows and `parse` dead letters out.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use arrow_array::ArrayRef;

use super::chunks::{Chunk, Chunks, Framing};
use super::paths::InputFile;
use crate::base::{Result, sync, text};
use crate::graph::Settings;
use crate::operator::{Collection, Emitter, Failure, FailureKind, Failures, JobContext, Source};
use crate::row::{Batch, Field, Misfits, Schema, Type, Value, column};
use crate::transforms::errors::{Catcher, ErrorHandling};
use crate::transforms::{Binder, Outputs};

/// A chunk has about this many bytes for each row of a batch.
const CHUNK_BYTES_PER_ROW: usize = 256;
const DEAD_LETTER_TEXT_BYTES: usize = 16 << 20;

/// Some records of a chunk.
pub struct Parsed {
    /// Where each record lies in the chunk.
    pub records: Vec<Range<usize>>,
    /// With a slot for each record, readable or not.
    pub columns: Vec<ArrayRef>,
    pub unreadable: Misfits,
}

pub trait Format: Send + Sync + 'static {
    fn framing(&self) -> Framing;

    /// Gives `emit` the chunk's records, at most `batch_rows` at a time.
    fn parse(&self, chunk: &Chunk, batch_rows: usize, emit: &mut dyn FnMut(Parsed) -> Result<()>) -> Result<()>;
}

/// Parses a format that has a value of `ty` on each of `lines`.
pub fn parse_lines(
    chunk: &Chunk,
    lines: impl Iterator<Item = Range<usize>>,
    (ty, batch_rows): (&Type, usize),
    parse: impl Fn(&str) -> Result<Value, String>,
    emit: &mut dyn FnMut(Parsed) -> Result<()>,
) -> Result<()> {
    lines.collect::<Vec<_>>().chunks(batch_rows.min(ty.rows_at_once())).try_for_each(|records| {
        let mut unreadable = Misfits::new();
        let values = (0..).zip(records).map(|(row, record)| {
            chunk.text(record).and_then(&parse).unwrap_or_else(|reason| {
                unreadable.push((row, reason));
                Value::Null
            })
        });
        let columns = Schema::columns_of(&column::from_values(ty, values)?)?;
        emit(Parsed { records: records.to_vec(), columns, unreadable })
    })
}

pub fn add_source(
    binder: &mut Binder<'_>,
    settings: Settings<'_>,
    files: Vec<InputFile>,
    schema: Schema,
    format: impl Format,
) -> Result<Outputs> {
    let rows = Collection::untimed(binder.environment.plan.steps.len(), schema.clone());
    binder.environment.used_files.extend(files.iter().map(|file| file.path.clone()));
    let errors = ErrorHandling::new(binder, settings, &rows, place_type())?;
    let batch_rows = binder.environment.batch_rows;
    let chunks = Mutex::new(Chunks::new(files.clone(), format.framing(), batch_rows * CHUNK_BYTES_PER_ROW));
    let reader = Reader {
        chunks,
        files,
        format,
        batch_rows,
        catcher: errors.catcher.clone(),
        job: binder.monitor.job.clone(),
        bytes_read: AtomicU64::new(0),
    };
    let rows = binder.source(schema, reader)?;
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

struct Reader<F> {
    chunks: Mutex<Chunks>,
    files: Vec<InputFile>,
    format: F,
    batch_rows: usize,
    catcher: Arc<Catcher>,
    job: Arc<JobContext>,
    bytes_read: AtomicU64,
}

impl<F: Format> Source for Reader<F> {
    fn read(&self, out: &mut dyn Emitter) -> Result<bool> {
        let next = sync::lock(&self.chunks).next();
        let Some(chunk) = next? else { return Ok(false) };
        let file = self.job.secrets.mask(&self.files[chunk.file].path.to_string_lossy());
        let (mut counted, mut line) = (0, chunk.line);
        self.format.parse(&chunk, self.batch_rows, &mut |Parsed { records, columns, unreadable }| {
            let (mut failures, mut places) = (Failures::new(), Vec::new());
            for (row, reason) in unreadable {
                let record = records[row as usize].clone();
                line += memchr::memchr_iter(b'\n', &chunk.bytes[counted..record.start]).count() as u64;
                counted = record.start;
                let text = String::from_utf8_lossy(&chunk.bytes[record]);
                let text = text::shorten(&text, DEAD_LETTER_TEXT_BYTES);
                places.push(Value::record([
                    ("file", (*file).into()),
                    ("line", Value::Int(line as i64)),
                    ("text", (*text).into()),
                ]));
                failures.push((row, Failure::new(FailureKind::Parse, format!("{file}:{line}: {reason}"))));
            }
            let batch = Batch::new(columns, records.len());
            self.catcher.settle_with(&batch, &failures, |_| column::from_values(&place_type(), places), out)?;
            out.emit(batch.without(failures.iter().map(|(row, _)| *row))?)
        })?;
        self.bytes_read.fetch_add(chunk.bytes.len() as u64, Relaxed);
        Ok(true)
    }

    fn bytes(&self) -> Option<(u64, u64)> {
        Some((self.bytes_read.load(Relaxed), self.files.iter().map(|file| file.bytes).sum()))
    }
}
