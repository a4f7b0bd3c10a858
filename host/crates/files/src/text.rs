//! `ReadFromText` and `WriteToText`: a row for each line.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::json::{self, ColumnWriter};
use cofferdam_data::row::{Batch, Field, Nulls, Schema, Type, Value, column};
use cofferdam_engine::registry::TransformType;
use cofferdam_engine::schema;
use cofferdam_engine::transforms::{Binder, Outputs};
use cofferdam_sandbox::wire::Declared;

use super::read::chunks::{Chunk, Framing};
use super::read::conventions::Conventions;
use super::read::text::{self, Batcher, Emit, Format, Parsed, RowType};
use super::storage::InputFile;
use super::write::{self, Encoding, Upfront};
use crate::storage::Storage;

pub const READ_FROM_TEXT: TransformType =
    TransformType { name: "ReadFromText", keys: &[crate::read::KEYS, &Storage::KEYS, &["encoding"]], bind: bind_read };

pub const WRITE_TO_TEXT: TransformType =
    TransformType { name: "WriteToText", keys: &[write::KEYS, &Storage::KEYS], bind: bind_write };

fn bind_read(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings()?;
    let field = settings.read("schema", |node| match Schema::of(&schema::parse(node)?.ty).fields() {
        [only] => Ok(only.clone()),
        _ => Err(node.error("a line is one value, so this schema must have exactly one field")),
    })?;
    let field = field.unwrap_or(Field::new("line", Type::String));
    text::bind(
        binder,
        settings,
        Some(Declared { ty: Type::Struct([field.clone()].into()), nulls: Nulls::default() }),
        Lines { field, conventions: Conventions::new(settings)? },
    )
}

#[derive(Clone)]
struct Lines {
    field: Field,
    conventions: Conventions,
}

impl Format for Lines {
    fn conventions(&self) -> &Conventions {
        &self.conventions
    }

    fn examine(&mut self, _: &InputFile, _: &Chunk) -> Result<()> {
        Ok(())
    }

    fn framing(&self, _: usize) -> Framing {
        Framing::Lines
    }

    fn records(&self, chunk: &Chunk) -> Vec<Range<usize>> {
        chunk.lines().collect()
    }

    fn parse(&self, chunk: &Chunk, row: &RowType, batch_rows: usize, emit: Emit<'_>) -> Result<()> {
        let ty = &self.field.ty;
        let lines = self.records(chunk);
        if let (Type::String, Ok(text)) = (ty, chunk.text(&(0..chunk.bytes.len()))) {
            return lines.chunks(batch_rows).try_for_each(|lines| {
                let mut column = StringBuilder::with_capacity(lines.len(), lines.iter().map(Range::len).sum());
                lines.iter().for_each(|line| column.append_value(&text[line.clone()]));
                emit(Parsed { records: lines.to_vec(), columns: vec![Arc::new(column.finish())], ..Parsed::default() })
            });
        }
        let unit = self.conventions.unit.unwrap_or_default();
        let mut batcher = Batcher::new(&row.declared.ty, batch_rows, emit);
        let mut values = Vec::new();
        let mut bytes = 0;
        for line in lines {
            let value = chunk.text(&line).and_then(|text| Value::parse_in(text, ty, unit));
            bytes += line.len();
            batcher.push(line, value.as_ref().err().cloned(), false);
            values.push(value.unwrap_or_default());
            // A line of JSON has fewer values than bytes.
            if batcher.is_full(bytes) {
                batcher.flush(vec![column::from_values(ty, values.drain(..))?], Vec::new())?;
                bytes = 0;
            }
        }
        batcher.flush(vec![column::from_values(ty, values)?], Vec::new())
    }
}

fn bind_write(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings()?;
    let schema = binder.input()?.schema;
    let is_open = schema == Schema::Open;
    let in_folders = settings.get(write::PARTITION_KEY).map_or(0, |names| names.one_or_many().len());
    if !is_open && schema.fields().len() != 1 + in_folders {
        return Err(Error::invalid(format!("WriteToText needs rows of exactly one field, but a row here is {schema}"))
            .help("pick the field with MapToFields, or use WriteToJson"));
    }
    let encode = move |batch: &Batch, out: &mut Vec<u8>| {
        let writer = ColumnWriter::new(&batch.columns[0]);
        for row in 0..batch.rows {
            match is_open.then(|| column::value_at(&batch.columns[0], row)) {
                Some(Value::Map(fields)) if fields.len() == 1 => json::write_text(&fields[0].1, out),
                _ => writer.write_text(row, out),
            }
            out.push(b'\n');
        }
        Ok(())
    };
    write::bind(binder, settings, Encoding::of_lines(".txt", Upfront::Nothing, move |_| (Vec::new(), Box::new(encode))))
}
