//! `ReadFromJson` and `WriteToJson`: JSON Lines, an object on each line.

use std::ops::Range;

use super::chunks::{Chunk, Chunks, Framing};
use super::paths::{self, InputFile};
use super::reader::{self, Format, Parsed};
use super::schema;
use super::sink::FileSink;
use crate::base::Result;
use crate::graph::Settings;
use crate::row::json::{self, ColumnWriter, Typing};
use crate::row::{Inference, Nulls, Schema, Type};
use crate::sandbox::wire::Declared;
use crate::transforms::{Binder, Outputs};

pub fn bind_read(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings(&["path", "schema", "orient", "lines", "limits", "error_handling"])?;
    check_layout(settings)?;
    let files = paths::matching(binder, settings.require("path")?)?;
    let format = match settings.read("schema", schema::parse)? {
        Some(row) => JsonLines { row, typing: Typing::Declared },
        None => JsonLines { row: Declared { ty: infer(&files)?, nulls: Nulls::default() }, typing: Typing::Inferred },
    };
    reader::add_source(binder, settings, files, Schema::of(&format.row.ty), format)
}

/// Beam's keys for the layout, at their defaults.
fn check_layout(settings: Settings<'_>) -> Result<()> {
    settings.read("orient", |node| node.choice("layout", &[("records", ())]))?;
    settings
        .read("lines", |node| if node.boolean()? { Ok(()) } else { Err(node.error("only JSON Lines is supported")) })?;
    Ok(())
}

fn records(chunk: &Chunk) -> impl Iterator<Item = Range<usize>> {
    chunk.lines().filter(|line| !chunk.bytes[line.clone()].trim_ascii().is_empty())
}

fn infer(files: &[InputFile]) -> Result<Type> {
    let mut inference = Inference::default();
    for sample in Chunks::samples(files, Framing::Lines) {
        let sample = sample?;
        // A line that cannot be read says nothing of the schema. It is reported when the job reaches it.
        let objects = records(&sample).filter_map(|line| sample.text(&line).ok()).filter(|text| is_object(text));
        objects.filter_map(|text| json::parse(text, &Type::Any).ok()).for_each(|row| inference.observe(&row));
    }
    Ok(inference.finish())
}

fn is_object(text: &str) -> bool {
    text.trim_ascii_start().starts_with('{')
}

struct JsonLines {
    row: Declared,
    typing: Typing,
}

impl Format for JsonLines {
    fn framing(&self) -> Framing {
        Framing::Lines
    }

    fn parse(&self, chunk: &Chunk, batch_rows: usize, emit: &mut dyn FnMut(Parsed) -> Result<()>) -> Result<()> {
        let Declared { ty, nulls } = &self.row;
        let parse = |text: &str| match is_object(text).then(|| json::parse_with(text, ty, self.typing)) {
            None => Err("the line is not a JSON object; each line must hold one whole object".to_owned()),
            Some(Err(reason)) if self.typing == Typing::Inferred && reason.starts_with("field ") => Err(format!(
                "{reason}; the types were inferred from the first lines, so give `schema`, or `schema: any` for open rows"
            )),
            Some(row) => row.and_then(|row| nulls.check(ty, &row).map(|()| row)),
        };
        reader::parse_lines(chunk, records(chunk), (ty, batch_rows), parse, emit)
    }
}

pub fn bind_write(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings(&["path", "orient", "lines"])?;
    check_layout(settings)?;
    let input = binder.input()?;
    let schema = input.schema.clone();
    Ok(FileSink::new(binder, settings, vec![])?.add_step(binder, &input, move |batch, out| {
        let rows = schema.rows(batch)?;
        let writer = ColumnWriter::new(&rows);
        for row in 0..batch.rows {
            writer.write(row, out);
            out.push(b'\n');
        }
        Ok(())
    }))
}
