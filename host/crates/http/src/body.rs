//! What a row sends: all of it, some of its fields, or one field's value.

use arrow_array::ArrayRef;
use cofferdam_data::base::Result;
use cofferdam_data::row::json::ColumnWriter;
use cofferdam_data::row::{Batch, Schema, Selector, Type, Value, column};
use cofferdam_engine::async_io::Request;
use cofferdam_engine::graph::Settings;
use cofferdam_engine::operator::Collection;
use cofferdam_engine::transforms::Binder;

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Json,
    JsonLines,
    Raw,
}

enum Content {
    Row(Schema),
    Fields(Vec<(String, Selector)>),
    Value(Selector),
}

pub struct Body {
    content: Content,
    format: Format,
    is_batched: bool,
}

impl Body {
    pub fn read(binder: &mut Binder<'_>, settings: Settings<'_>, input: &Collection) -> Result<Self> {
        let content = match settings.get("body") {
            None => Content::Row(input.schema.clone()),
            Some(names) if names.items().is_ok() => {
                let mut fields = Vec::new();
                for name in names.distinct_names()? {
                    fields.push((name.text()?.to_owned(), binder.field(input, name)?));
                }
                Content::Fields(fields)
            }
            Some(name) if name.is_map() => {
                return Err(name
                    .expected("a field's name, or a list of them")
                    .help("shape the row in a MapToFields first"));
            }
            Some(name) => Content::Value(binder.field(input, name)?),
        };
        let is_batched = settings.get("batch").is_some();
        let Some(node) = settings.get("body_format") else {
            return Ok(Self { content, format: Format::Json, is_batched });
        };
        let formats = [("json", Format::Json), ("json_lines", Format::JsonLines), ("raw", Format::Raw)];
        let format = node.choice("format", &formats)?;
        let is_text = matches!(content, Content::Value(Selector { ty: Type::String | Type::Bytes | Type::Any, .. }));
        if format == Format::Raw && !is_text {
            return Err(node.error("a `raw` body needs `body` to name a field of text or bytes"));
        }
        if format == Format::Raw && is_batched {
            return Err(node.error("a `raw` body cannot be in a `batch`"));
        }
        Ok(Self { content, format, is_batched })
    }

    pub fn content_type(&self) -> &'static str {
        match self.format {
            Format::Json => "application/json",
            Format::JsonLines => "application/x-ndjson",
            Format::Raw => "application/octet-stream",
        }
    }

    /// Each row's part of a body.
    pub fn payloads(&self, rows: &Batch) -> Result<Vec<Result<Vec<u8>, String>>> {
        let values = self.values(rows)?;
        if self.format == Format::Raw {
            let raw = column::values(&values).map(|value| match value {
                Value::String(text) => Ok(text.into_bytes()),
                Value::Bytes(bytes) => Ok(bytes),
                other => Err(format!("a `raw` body must be text or bytes, but this one is {}", other.kind())),
            });
            return Ok(raw.collect());
        }
        let writer = ColumnWriter::new(&values);
        let encoded = (0..rows.rows).map(|row| {
            let mut payload = Vec::new();
            writer.write(row, &mut payload);
            Ok(payload)
        });
        Ok(encoded.collect())
    }

    fn values(&self, rows: &Batch) -> Result<ArrayRef> {
        match &self.content {
            Content::Row(schema) => schema.rows(rows),
            Content::Value(field) => field.get(rows),
            Content::Fields(fields) => {
                let columns = fields.iter().map(|(name, field)| Ok((name.as_str(), field.get(rows)?)));
                Ok(column::record(columns.collect::<Result<Vec<_>>>()?, rows.rows, None)?)
            }
        }
    }

    /// The body of one call.
    pub fn join(&self, requests: &[Request]) -> Vec<u8> {
        let payloads = Vec::from_iter(requests.iter().map(|request| request.payload.as_slice()));
        match self.format {
            Format::JsonLines => [&payloads.join(&b'\n')[..], b"\n"].concat(),
            Format::Json if self.is_batched => [b"[", &payloads.join(&b',')[..], b"]"].concat(),
            Format::Json | Format::Raw => payloads.concat(),
        }
    }
}
