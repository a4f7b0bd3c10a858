//! `ReadFromText` and `WriteToText`: a row for each line.

use super::chunks::{Chunk, Framing};
use super::reader::{self, Format, Parsed};
use super::sink::FileSink;
use super::{paths, schema};
use crate::base::{Error, Result};
use crate::row::json::{self, ColumnWriter};
use crate::row::{Field, Schema, Type, Value, column};
use crate::transforms::{Binder, Outputs};

pub fn bind_read(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings(&["path", "schema", "limits", "error_handling"])?;
    let files = paths::matching(binder, settings.require("path")?)?;
    let field = settings.read("schema", |node| match Schema::of(&schema::parse(node)?.ty).fields() {
        [only] => Ok(only.clone()),
        _ => Err(node.error("a line is one value, so this schema must have exactly one field")),
    })?;
    let field = field.unwrap_or(Field::new("line", Type::String));
    reader::add_source(binder, settings, files, Schema::Fixed([field.clone()].into()), Lines(field))
}

struct Lines(Field);

impl Format for Lines {
    fn framing(&self) -> Framing {
        Framing::Lines
    }

    fn parse(&self, chunk: &Chunk, batch_rows: usize, emit: &mut dyn FnMut(Parsed) -> Result<()>) -> Result<()> {
        let Field { name, ty } = &self.0;
        let row = |line: &str| Ok(Value::record([(name.as_str(), Value::parse(line, ty)?)]));
        reader::parse_lines(chunk, chunk.lines(), (&Type::Struct([self.0.clone()].into()), batch_rows), row, emit)
    }
}

pub fn bind_write(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings(&["path"])?;
    let input = binder.input()?;
    let is_open = input.schema == Schema::Open;
    if !is_open && input.schema.fields().len() != 1 {
        return Err(Error::invalid(format!(
            "WriteToText needs rows of exactly one field, but a row here is {}",
            input.schema
        ))
        .help("pick the field with MapToFields, or use WriteToJson"));
    }
    Ok(FileSink::new(binder, settings, vec![])?.add_step(binder, &input, move |batch, out| {
        let writer = ColumnWriter::new(&batch.columns[0]);
        for row in 0..batch.rows {
            match is_open.then(|| column::value_at(&batch.columns[0], row)) {
                Some(Value::Map(fields)) if fields.len() == 1 => json::write_text(&fields[0].1, out),
                _ => writer.write_text(row, out),
            }
            out.push(b'\n');
        }
        Ok(())
    }))
}
