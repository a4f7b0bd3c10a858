//! From records' values to rows.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, StringArray, new_null_array};
use cofferdam_data::base::Result;
use cofferdam_data::row::json::{NoRules, RowDecoder, Typing};
use cofferdam_data::row::{ConversionErrors, Field, Schema, TimeUnit, Type, Value, column};
use cofferdam_engine::graph::Settings;
use cofferdam_engine::transforms::{Binder, event_times};
use cofferdam_files::avro::Datums;
use cofferdam_sandbox::wire::Declared;

use super::writers::{Writer, Writers};
use crate::client::{Attempt, Cluster};
use crate::format::{self, Format, ValueSchema};
use crate::proto;
use crate::registry::{self, Registry};

pub const NOT_TEXT: &str = "is not UTF-8";

pub enum Payload {
    Raw,
    String,
    Rows(Box<Rows>),
}

pub struct Rows {
    schema: ValueSchema,
    unit: TimeUnit,
    writers: Option<Writers>,
}

/// A value without its frame, and for Avro the schema that it was written with.
type Bare<'a> = (&'a [u8], Option<Arc<str>>);

impl Payload {
    pub fn new(binder: &mut Binder<'_>, settings: Settings<'_>, cluster: &Cluster) -> Result<Self> {
        let registry = Registry::of(binder, settings, cluster)?;
        let format = match (settings.get("format"), &registry) {
            (None, Some(_)) if settings.get("message_name").is_some() => Format::Proto,
            (None, Some(_)) => Format::Avro,
            _ => Format::read(settings.require("format")?)?,
        };
        let schema = match (ValueSchema::given(binder, settings, format)?, &registry) {
            (_, Some((_, node))) if format.is_one_field() => {
                return Err(node.error("a schema registry can be used only with AVRO, JSON and PROTO"));
            }
            (Some(schema), _) => schema,
            (None, Some((registry, node))) => {
                let latest = registry.latest().and_then(|found| found.ok_or_else(|| registry.lacks_subject()));
                ValueSchema::registered(&latest.map_err(|error| error.at(node.span))?, settings, node)?
            }
            (None, None) if format == Format::Raw => return Ok(Self::Raw),
            (None, None) if format == Format::String => return Ok(Self::String),
            (None, None) => return Err(format::lacks_schema(settings, format)),
        };
        let unit = event_times::read_unit(settings)?.unwrap_or_default();
        Ok(Self::Rows(Box::new(Rows { schema, unit, writers: registry.map(|(registry, _)| Writers::new(registry)) })))
    }

    pub fn schema(&self) -> Schema {
        match self {
            Self::Raw => Schema::Fixed([Field::new("payload", Type::Bytes)].into()),
            Self::String => Schema::Fixed([Field::new("payload", Type::String)].into()),
            Self::Rows(rows) => Schema::of(&rows.schema.row().ty),
        }
    }

    /// Columns with a slot for each value, readable or not. A tombstone's are null.
    pub fn decode(&self, values: &[Option<&[u8]>]) -> Result<(Vec<ArrayRef>, ConversionErrors)> {
        let mut conversion_errors = ConversionErrors::new();
        let columns = match self {
            Self::Raw => vec![Arc::new(values.iter().copied().collect::<BinaryArray>()) as ArrayRef],
            Self::String => {
                let texts = (0..)
                    .zip(values)
                    .map(|(row, value)| text((*value)?).map_err(|reason| conversion_errors.push((row, reason))).ok());
                vec![Arc::new(texts.collect::<StringArray>()) as ArrayRef]
            }
            Self::Rows(rows) => rows.decode(values, &mut conversion_errors)?,
        };
        Ok((columns, conversion_errors))
    }
}

impl Rows {
    fn decode(&self, values: &[Option<&[u8]>], conversion_errors: &mut ConversionErrors) -> Result<Vec<ArrayRef>> {
        let mut records = Vec::with_capacity(values.len());
        for (row, value) in (0..).zip(values) {
            let bare = value.map(|value| self.unframe(value)).transpose()?;
            records.push(bare.and_then(|bare| bare.map_err(|reason| conversion_errors.push((row, reason))).ok()));
        }
        let rows = match &self.schema {
            ValueSchema::Json(row) => return decode_json(row, self.unit, &records, conversion_errors),
            ValueSchema::Proto(messages) => {
                let rows = (0..).zip(&records).map(|(row, record)| {
                    let decoded = record.as_ref().map_or(Ok(Value::Null), |(bytes, _)| messages.decode(bytes));
                    decoded.map_err(|reason| conversion_errors.push((row, reason))).unwrap_or(Value::Null)
                });
                column::from_values(&messages.row.ty, rows)?
            }
            ValueSchema::Avro(datums) => decode_avro(datums, &records, conversion_errors)?,
        };
        Schema::columns_of(&rows)
    }

    fn unframe<'a>(&self, value: &'a [u8]) -> Attempt<Bare<'a>> {
        let Some(writers) = &self.writers else { return Ok(Ok((value, None))) };
        let (id, mut rest) = match registry::unframe(value) {
            Ok(parts) => parts,
            Err(reason) => return Ok(Err(reason)),
        };
        Ok(writers.get(id)?.and_then(|writer| match (writer, &self.schema) {
            (Writer::Json, ValueSchema::Json(_)) => Ok((rest, None)),
            (Writer::Avro(writer), ValueSchema::Avro(_)) => Ok((rest, Some(writer))),
            // Fields go by their numbers, so any version of the message can be read as ours.
            (Writer::Proto(file), ValueSchema::Proto(own)) => match proto::read_path(&file, &mut rest) {
                Some(message) if message.name() == own.descriptor.name() => Ok((rest, None)),
                Some(message) => {
                    Err(format!("it is a `{}`, and not a `{}`", message.full_name(), own.descriptor.full_name()))
                }
                None => Err(format!("it names no message of the schema {id}")),
            },
            _ => Err(format!("its schema {id} is for another format")),
        }))
    }
}

fn text(value: &[u8]) -> Result<&str, String> {
    simdutf8::basic::from_utf8(value).map_err(|_| format!("the value {NOT_TEXT}"))
}

fn object_text(value: &[u8]) -> Result<&str, String> {
    let text = text(value)?;
    if text.trim_ascii_start().starts_with('{') { Ok(text) } else { Err("the record is not a JSON object".to_owned()) }
}

fn decode_json(
    Declared { ty, nulls }: &Declared,
    unit: TimeUnit,
    records: &[Option<Bare<'_>>],
    conversion_errors: &mut ConversionErrors,
) -> Result<Vec<ArrayRef>> {
    let mut decoder = RowDecoder::new(ty, nulls, Typing::Declared, unit);
    for (row, record) in (0..).zip(records) {
        let fault = match record.as_ref().map(|(bytes, _)| object_text(bytes)) {
            Some(Ok(text)) => decoder.push(text, &mut NoRules).err().map(String::from),
            unread => {
                decoder.push_null();
                unread.and_then(Result::err)
            }
        };
        conversion_errors.extend(fault.map(|reason| (row, reason)));
    }
    decoder.finish()
}

/// Neighbours that one schema wrote are decoded together.
fn decode_avro(
    datums: &Datums,
    records: &[Option<Bare<'_>>],
    conversion_errors: &mut ConversionErrors,
) -> Result<ArrayRef> {
    let writer_of = |record: &Option<Bare<'_>>| record.as_ref().map(|(_, writer)| writer.as_ref().map(Arc::as_ptr));
    let mut pieces = Vec::new();
    let mut first = 0;
    for run in records.chunk_by(|a, b| writer_of(a) == writer_of(b)) {
        let (piece, failed) = match &run[0] {
            Some((_, writer)) => {
                let values: Vec<_> = run.iter().flatten().map(|(bytes, _)| *bytes).collect();
                datums.decode(writer.as_ref().unwrap_or(&datums.json), &values)?
            }
            None => (new_null_array(&datums.row.ty.to_arrow(), run.len()), Vec::new()),
        };
        conversion_errors.extend(failed.into_iter().map(|(row, reason)| (first + row, reason)));
        pieces.push(piece);
        first += run.len() as u32;
    }
    column::concat(&datums.row.ty, &pieces)
}
