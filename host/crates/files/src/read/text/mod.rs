//! Reading formats that are text: chunks in, rows out, with types that are given or inferred.

mod batcher;
mod input;
mod pipe;
mod scan;
mod source;
mod watched;

use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;
use encoding_rs::Encoding;
use rayon::prelude::*;

pub use self::batcher::Batcher;
use cofferdam_data::base::Result;
use cofferdam_data::row::json::Typing;
use cofferdam_data::row::{ConversionErrors, Schema, Type};
use cofferdam_engine::graph::Settings;
use cofferdam_engine::tenancy::Access;
use cofferdam_engine::transforms::{Binder, Outputs};
use cofferdam_sandbox::wire::Declared;

use self::input::TextInput;
use self::source::TextSource;
use super::chunks::{Chunk, Framing, TextFile};
use super::column::ColumnReading;
use super::conventions::Conventions;
use super::seen::Seen;
use super::{decode, watch};
use crate::storage::{InputFile, Location};

const SHORT_HEAD_BYTES: usize = 16 << 10;

/// What to make of each record.
#[derive(Clone)]
pub struct RowType {
    pub declared: Declared,
    pub typing: Typing,
    /// For each field, whether anything reads it. The others may be left null.
    pub is_used: Vec<bool>,
    /// One for each field.
    pub columns: Vec<ColumnReading>,
    /// Whether the records are only read to learn their types.
    pub is_full_scan: bool,
}

/// Some records of a chunk.
#[derive(Default)]
pub struct Parsed {
    /// Where each record lies in the chunk.
    pub records: Vec<Range<usize>>,
    /// With a slot for each record, readable or not.
    pub columns: Vec<ArrayRef>,
    pub unreadable: ConversionErrors,
    /// The records that may change how a column is read, as an unreadable one does that a wider type would hold.
    pub outgrown: Vec<u32>,
    /// What was skipped or changed, by the name of its counter.
    pub counts: Vec<(String, usize)>,
}

impl Parsed {
    fn outgrown_records(&self) -> Vec<Range<usize>> {
        self.outgrown.iter().map(|&row| self.records[row as usize].clone()).collect()
    }
}

pub type Emit<'a> = &'a mut dyn FnMut(Parsed) -> Result<()>;

/// A format, and what it has learned of each file's layout.
pub trait Format: Send + Sync + 'static {
    /// The type of a field whose values share no other.
    fn mixed_type(&self) -> Type {
        Type::Any
    }

    fn conventions(&self) -> &Conventions;

    /// Learns the layout of the next file from its start.
    fn examine(&mut self, file: &InputFile, head: &Chunk) -> Result<()>;

    /// Learns from that file's first whole records.
    fn examine_sample(&mut self, _sample: &Chunk) {}

    fn framing(&self, file: usize) -> Framing;

    /// The fields that files have even if they have no record.
    fn fields(&self) -> Vec<&str> {
        Vec::new()
    }

    /// Gives a field the name that the pipeline knows it by, if one differs from that only in case.
    fn rename(&mut self, _wanted: &str) -> Option<String> {
        None
    }

    /// Where a chunk's records lie.
    fn records(&self, chunk: &Chunk) -> Vec<Range<usize>>;

    /// Adds the values of `records` to what has been seen. `place` names the file and line of a position in the chunk.
    fn observe(&self, _chunk: &Chunk, _records: &[Range<usize>], _seen: &mut Seen, _place: &dyn Fn(usize) -> String) {}

    /// Gives `emit` the chunk's records, at most `batch_rows` at a time.
    fn parse(&self, chunk: &Chunk, row: &RowType, batch_rows: usize, emit: Emit<'_>) -> Result<()>;

    /// What a user should know of the way that the files are read.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }
}

/// With no `declared` type, it is inferred.
pub fn bind(
    binder: &mut Binder<'_>,
    settings: Settings<'_>,
    declared: Option<Declared>,
    format: impl Format + Clone,
) -> Result<Outputs> {
    let encoding = settings.read("encoding", decode::read_encoding)?;
    let infers = declared.is_none();
    if let Some((interval, declared)) = watch::requested(settings, declared.as_ref())? {
        let schema = Schema::of(&declared.ty);
        format.conventions().check_columns(&schema)?;
        if matches!(Location::of(binder, settings, Access::Read)?, Location::Standard) {
            return pipe::bind(binder, settings, declared, format);
        }
        let open = watched::opener(format, declared, encoding, binder.environment.batch_rows);
        return watch::bind(binder, settings, interval, schema, open);
    }
    let input = super::examined(binder, settings, |files| {
        TextInput::new(files.clone(), encoding, heads(&files, encoding), Box::new(format), infers)
    })?;
    let inferred_schemas = binder.environment.inferred_schemas.clone();
    let batch_rows = binder.environment.batch_rows;
    let preference = |field: &str| inferred_schemas.preference(binder.transform, field);
    let (row, widenings) = input.row_type(declared, binder.transform, &preference);
    if row.declared.ty == Type::Any && input.format().mixed_type() != Type::Any {
        let error = settings.require("path")?.error("the file has no header, so its columns are unknown");
        return Err(error.help("give them in `schema`"));
    }
    let schema = Schema::of(&row.declared.ty);
    input.format().conventions().check_columns(&schema)?;
    let files = input.files.clone();
    super::add_source(binder, settings, &files, schema, |delivery| {
        TextSource::new(input, row, widenings, inferred_schemas, batch_rows, delivery)
    })
}

/// The start of each file, in order. Only the first files give more than a few records.
fn heads(files: &[InputFile], encoding: Option<&'static Encoding>) -> impl Iterator<Item = Result<Chunk>> {
    const AT_ONCE: usize = 64;
    let head = move |index: usize| {
        TextFile::open(&files[index], index, encoding, Arc::default())?.head(if index < 8 {
            1 << 20
        } else {
            SHORT_HEAD_BYTES
        })
    };
    (0..files.len())
        .step_by(AT_ONCE)
        .flat_map(move |first| (first..files.len().min(first + AT_ONCE)).into_par_iter().map(head).collect::<Vec<_>>())
}
