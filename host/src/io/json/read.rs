use std::ops::Range;

use super::values;
use crate::base::Result;
use crate::graph::Node;
use crate::io::files::InputFile;
use crate::io::read::chunks::{Chunk, Framing};
use crate::io::read::dates::{DateColumns, DateReading};
use crate::io::read::text::{self, Emit, Format, RowType};
use crate::io::schema;
use crate::row::json::{self, Typing};
use crate::row::{Field, Schema, Type, Value};
use crate::sandbox::wire::Declared;
use crate::transforms::{Binder, Outputs};

pub fn bind(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = text::settings(binder, &["orient", "lines", DateColumns::KEY])?;
    super::check_orientation(settings)?;
    // Each file shows for itself whether it is in lines.
    settings.read("lines", Node::boolean)?;
    text::bind(
        binder,
        settings,
        settings.read("schema", schema::parse)?,
        Json { framings: Vec::new(), dates: DateColumns::new(settings)? },
    )
}

#[derive(Clone)]
struct Json {
    framings: Vec<Framing>,
    dates: DateColumns,
}

fn is_object(text: &str) -> bool {
    text.trim_ascii_start().starts_with('{')
}

/// A record that cannot be read says nothing of the schema. It is reported when the job reaches it.
fn members(chunk: &Chunk, record: &Range<usize>) -> Vec<(Value, Value)> {
    match chunk.text(record).ok().filter(|text| is_object(text)).map(|text| json::parse(text, &Type::Any)) {
        Some(Ok(Value::Map(members))) => members,
        _ => Vec::new(),
    }
}

/// As against a first line that is broken.
fn starts_with_a_tall_object(head: &Chunk) -> bool {
    let first = values::split(&head.bytes).next();
    first.is_some_and(|first| head.bytes[first.clone()].contains(&b'\n') && !members(head, &first).is_empty())
}

impl Format for Json {
    fn examine(&mut self, _: &InputFile, head: Chunk) -> Result<Chunk> {
        let first_line = head.bytes.trim_ascii_start().split(|&byte| byte == b'\n').next().unwrap_or_default();
        let framing = match first_line.trim_ascii() {
            [b'[', ..] => Framing::Json { is_array: true },
            b"{" => Framing::Json { is_array: false },
            [b'{', ..] if starts_with_a_tall_object(&head) => Framing::Json { is_array: false },
            _ => Framing::Lines,
        };
        self.framings.push(framing);
        let sample = head.framed(framing);
        for (name, value) in self.records(&sample).iter().flat_map(|record| members(&sample, record)) {
            name.as_str().zip(value.as_str()).into_iter().for_each(|(name, text)| self.dates.observe(name, [text]));
        }
        Ok(sample)
    }

    fn framing(&self, file: usize) -> Framing {
        self.framings[file]
    }

    /// An array that is not closed ends in an empty record.
    fn records(&self, chunk: &Chunk) -> Vec<Range<usize>> {
        let Framing::Json { is_array } = self.framings[chunk.file] else {
            return chunk.lines().filter(|line| !chunk.bytes[line.clone()].trim_ascii().is_empty()).collect();
        };
        let (mut records, end): (Vec<_>, _) = (values::split(&chunk.bytes).collect(), chunk.bytes.len());
        let is_closed = chunk.bytes[records.last().map_or(0, |last| last.end)..].contains(&b']');
        records.extend((is_array && chunk.is_last && !is_closed).then_some(end..end));
        records
    }

    fn guess(&self, chunk: &Chunk, record: Range<usize>, see: &mut dyn FnMut(&str, Value)) {
        members(chunk, &record).into_iter().for_each(|(name, value)| see(name.as_str().unwrap_or_default(), value));
    }

    fn parse(&self, chunk: &Chunk, row: &RowType, batch_rows: usize, emit: Emit<'_>) -> Result<()> {
        let (Declared { ty, nulls }, is_inferred) = (&row.declared, row.typing == Typing::Inferred);
        // Dates are read as text first, and then in their column's order.
        let mut fields = Schema::of(ty).fields().to_vec();
        let dated = fields.iter_mut().enumerate().filter_map(|(index, field)| {
            let reading = self.dates.reading(&field.name);
            let is_dated = reading.is_certain
                && (matches!(field.ty, Type::Date | Type::Timestamp) || is_inferred && field.ty == Type::String);
            is_dated.then(|| (index, reading, Field::new(&field.name, std::mem::replace(&mut field.ty, Type::String))))
        });
        let dated: Vec<(usize, DateReading, Field)> = dated.collect();
        let read_as = if dated.is_empty() { ty.clone() } else { Type::Struct(fields.into()) };
        let parse = |text: &str| {
            let mut value = match text {
                "" => Err("the file ends before its array does".to_owned()),
                text if is_object(text) => json::parse_with(text, &read_as, row.typing),
                _ => Err("the record is not a JSON object; each line, or each item of an array, must be a whole one"
                    .to_owned()),
            }?;
            for (index, reading, Field { name, ty }) in &dated {
                if let Value::Map(entries) = &mut value
                    && let Value::String(text) = &entries[*index].1
                {
                    let date = reading.to_iso(text).and_then(|iso| Value::parse(iso.as_ref().unwrap_or(text), ty));
                    entries[*index].1 = date.map_err(|reason| format!("in `{name}`: {reason}"))?;
                }
            }
            nulls.check(ty, &value).map(|()| value)
        };
        let explain = |reason: String| match is_inferred && reason.starts_with("field ") {
            true => (
                format!(
                    "{reason}, and the pipeline cannot take a wider row; give `schema`, or `schema: any` for open rows"
                ),
                true,
            ),
            false => (reason, false),
        };
        text::parse_values(chunk, &self.records(chunk), (ty, batch_rows), |text| parse(text).map_err(explain), emit)
    }

    fn warnings(&self, row: &RowType) -> Vec<String> {
        Schema::of(&row.declared.ty)
            .names()
            .filter(|_| row.typing == Typing::Inferred)
            .filter_map(|name| self.dates.warning(name))
            .collect()
    }
}
