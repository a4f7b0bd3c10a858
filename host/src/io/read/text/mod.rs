//! Reading formats that are text: chunks in, rows out, with types that are given or inferred.

mod input;
mod pipe;
mod source;

use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;
use encoding_rs::Encoding;
use rayon::prelude::*;

use self::input::TextInput;
use self::source::TextSource;
use super::chunks::{Chunk, Framing, TextFile};
use super::{decode, watch};
use crate::base::Result;
use crate::graph::Settings;
use crate::io::files::{InputFile, Location};
use crate::operator::{Access, Source};
use crate::row::json::Typing;
use crate::row::{Misfits, Schema, Type, Value, column};
use crate::sandbox::wire::Declared;
use crate::transforms::{Binder, Outputs};

const SHORT_HEAD_BYTES: usize = 16 << 10;

/// What to make of each record.
pub struct RowType {
    pub declared: Declared,
    pub typing: Typing,
    /// For each field, whether anything reads it. The others may be left null.
    pub is_used: Vec<bool>,
}

/// Some records of a chunk.
#[derive(Default)]
pub struct Parsed {
    /// Where each record lies in the chunk.
    pub records: Vec<Range<usize>>,
    /// With a slot for each record, readable or not.
    pub columns: Vec<ArrayRef>,
    pub unreadable: Misfits,
    /// Those of the unreadable records that wider types might hold.
    pub outgrown: Vec<u32>,
    pub blank_rows: usize,
}

/// A value in a sample, which may stand for several that say the same of its field's type.
pub struct Sighting<'a> {
    pub field: &'a str,
    pub value: Value,
    /// Where its record starts.
    pub at: usize,
    pub times: usize,
}

pub type Emit<'a> = &'a mut dyn FnMut(Parsed) -> Result<()>;

/// A format, and what it has learned of each file's layout.
pub trait Format: Send + Sync + 'static {
    /// The type of a field whose values share no other.
    fn mixed_type(&self) -> Type {
        Type::Any
    }

    /// Learns from the start of the next file. Returns the whole records in it.
    fn examine(&mut self, file: &InputFile, head: Chunk) -> Result<Chunk>;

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

    /// Gives `see` each field of a record, with the value that it seems to spell.
    fn guess(&self, _chunk: &Chunk, _record: Range<usize>, _see: &mut dyn FnMut(&str, Value)) {}

    /// As [`guess`](Self::guess), for all records.
    fn guess_sample(&self, sample: &Chunk, see: &mut dyn FnMut(Sighting<'_>)) {
        for record in self.records(sample) {
            let at = record.start;
            self.guess(sample, record, &mut |field, value| see(Sighting { field, value, at, times: 1 }));
        }
    }

    /// Gives `emit` the chunk's records, at most `batch_rows` at a time.
    fn parse(&self, chunk: &Chunk, row: &RowType, batch_rows: usize, emit: Emit<'_>) -> Result<()>;

    /// What a user should know of the way that the files are read.
    fn warnings(&self, _row: &RowType) -> Vec<String> {
        Vec::new()
    }
}

pub fn settings<'a>(binder: &Binder<'a>, own_keys: &[&str]) -> Result<Settings<'a>> {
    super::settings(binder, &[own_keys, &["encoding"]].concat())
}

/// With no `declared` type, it is inferred.
pub fn bind(
    binder: &mut Binder<'_>,
    settings: Settings<'_>,
    declared: Option<Declared>,
    format: impl Format + Clone,
) -> Result<Outputs> {
    let (encoding, infers) = (settings.read("encoding", decode::read_encoding)?, declared.is_none());
    if let Some((interval, declared)) = watch::requested(settings, declared.as_ref())? {
        let schema = Schema::of(&declared.ty);
        if matches!(Location::of(binder, settings, Access::Read)?, Location::Standard) {
            return pipe::bind(binder, settings, declared, format);
        }
        let open = move |file: &InputFile, batch_rows, delivery| {
            let head = TextFile::open(file, 0, encoding, Arc::default())?.head(SHORT_HEAD_BYTES);
            let input =
                TextInput::new(vec![file.clone()], encoding, [head].into_iter(), Box::new(format.clone()), false)?;
            Ok(Box::new(TextSource::declared(input, declared.clone(), batch_rows, delivery)) as Box<dyn Source>)
        };
        return watch::bind(binder, settings, interval, schema, Box::new(open));
    }
    let input = super::examined(binder, settings, |files| {
        TextInput::new(files.clone(), encoding, heads(&files, encoding), Box::new(format), infers)
    })?;
    let (guesses, batch_rows) = (binder.environment.guesses.clone(), binder.environment.batch_rows);
    let (inferred, widenings) = input.inferred(|field| guesses.is_narrowed(binder.transform, field));
    let typing = if infers { Typing::Inferred } else { Typing::Declared };
    let declared = declared.unwrap_or(inferred);
    if declared.ty == Type::Any && input.format().mixed_type() != Type::Any {
        let error = settings.require("path")?.error("the file has no header, so its columns are unknown");
        return Err(error.help("give them in `schema`"));
    }
    let (schema, files) = (Schema::of(&declared.ty), input.files.clone());
    super::add_source(binder, settings, &files, schema, |delivery| {
        TextSource::new(input, (declared, typing), widenings, guesses, batch_rows, delivery)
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

/// Parses a format that has a value of `ty` in each of `records`. `parse` also says whether a wider type might help.
pub fn parse_values(
    chunk: &Chunk,
    records: &[Range<usize>],
    (ty, batch_rows): (&Type, usize),
    parse: impl Fn(&str) -> Result<Value, (String, bool)>,
    emit: Emit<'_>,
) -> Result<()> {
    records.chunks(batch_rows.min(ty.rows_at_once())).try_for_each(|records| {
        let mut parsed = Parsed { records: records.to_vec(), ..Parsed::default() };
        let values = (0..).zip(records).map(|(row, record)| {
            chunk.text(record).map_err(|reason| (reason, false)).and_then(&parse).unwrap_or_else(
                |(reason, is_outgrown)| {
                    parsed.unreadable.push((row, reason));
                    parsed.outgrown.extend(is_outgrown.then_some(row));
                    Value::Null
                },
            )
        });
        parsed.columns = Schema::columns_of(&column::from_values(ty, values)?)?;
        emit(parsed)
    })
}
