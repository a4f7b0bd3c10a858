//! `ReadFromJson`: which of its three layouts a file has, and rows from its objects.

use std::ops::Range;

use cofferdam_data::base::Result;
use cofferdam_data::row::json::{self, ParseError, RowDecoder, Typing};
use cofferdam_data::row::{Type, Value};
use cofferdam_engine::graph::Node;
use cofferdam_engine::registry::TransformType;
use cofferdam_engine::schema;
use cofferdam_engine::transforms::{Binder, Outputs};
use cofferdam_sandbox::wire::Declared;
use jiter::{Jiter, JiterErrorType, JsonErrorType};

use super::fields::FieldReader;
use super::values;
use crate::read::chunks::{Chunk, Framing};
use crate::read::conventions::Conventions;
use crate::read::evidence::Sighting;
use crate::read::seen::Seen;
use crate::read::text::{self, Batcher, Emit, Format, RowType};
use crate::storage::{InputFile, Storage};

pub const READ_FROM_JSON: TransformType = TransformType {
    name: "ReadFromJson",
    keys: &[crate::read::KEYS, &Storage::KEYS, &["orient", "lines"], &Conventions::KEYS, &["encoding"]],
    bind,
};

fn bind(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings()?;
    super::check_orientation(settings)?;
    // Each file shows for itself whether it is in lines.
    settings.read("lines", Node::boolean)?;
    let format = Json { framings: Vec::new(), conventions: Conventions::new(settings)? };
    text::bind(binder, settings, settings.read("schema", schema::parse)?, format)
}

#[derive(Clone)]
struct Json {
    framings: Vec<Framing>,
    conventions: Conventions,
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

/// Whether the first object takes several lines, or more than the head. A first line that is broken does neither.
fn starts_with_a_tall_object(head: &Chunk) -> bool {
    use JsonErrorType::{EofWhileParsingList, EofWhileParsingObject, EofWhileParsingString, EofWhileParsingValue};
    let text = head.bytes.trim_ascii_start();
    // Space and signs cannot be cut in two, as a word or a character can.
    let length = text.iter().rposition(|byte| b"\n,".contains(byte)).filter(|_| !head.is_last).unwrap_or(text.len());
    let mut tokens = Jiter::new(&text[..length]).with_allow_inf_nan();
    match tokens.next_skip().map_err(|error| error.error_type) {
        Ok(()) => text[..tokens.current_index()].contains(&b'\n'),
        Err(JiterErrorType::JsonError(
            EofWhileParsingList | EofWhileParsingObject | EofWhileParsingString | EofWhileParsingValue,
        )) => !head.is_last,
        Err(_) => false,
    }
}

impl Format for Json {
    fn conventions(&self) -> &Conventions {
        &self.conventions
    }

    fn examine(&mut self, _: &InputFile, head: &Chunk) -> Result<()> {
        let first_line = head.bytes.trim_ascii_start().split(|&byte| byte == b'\n').next().unwrap_or_default();
        self.framings.push(match first_line.trim_ascii() {
            [b'[', ..] => Framing::Json { is_array: true },
            b"{" => Framing::Json { is_array: false },
            [b'{', ..] if starts_with_a_tall_object(head) => Framing::Json { is_array: false },
            _ => Framing::Lines,
        });
        Ok(())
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

    fn observe(&self, chunk: &Chunk, records: &[Range<usize>], seen: &mut Seen, place: &dyn Fn(usize) -> String) {
        for record in records {
            let place = || place(record.start);
            for (name, value) in members(chunk, record) {
                seen.update(name.as_str().unwrap_or_default(), |evidence| match value {
                    Value::String(text) if evidence.convention.is_null(&text) => {}
                    Value::String(text) => evidence.observe(&Sighting::Text(&text), &place),
                    value => evidence.observe(&Sighting::Value(value), &place),
                });
            }
        }
    }

    fn parse(&self, chunk: &Chunk, row: &RowType, batch_rows: usize, emit: Emit<'_>) -> Result<()> {
        let Declared { ty, nulls } = &row.declared;
        let unit = self.conventions.unit.unwrap_or_default();
        let mut fields = FieldReader::new(row);
        let mut decoder = RowDecoder::new(ty, nulls, row.typing, unit);
        let mut batcher = Batcher::new(ty, batch_rows, emit);
        for record in self.records(chunk) {
            let text = chunk.text(&record).and_then(|text| match text {
                "" => Err("the file ends before its array does".to_owned()),
                text if is_object(text) => Ok(text),
                _ => {
                    Err("the record is not a JSON object; each line, or each item of an array, must be a whole one"
                        .into())
                }
            });
            let decoded = match text {
                Ok(text) => decoder.push(text, &mut fields),
                Err(reason) => {
                    decoder.push_null();
                    Err(ParseError::Malformed(reason))
                }
            };
            let mut is_outgrown = fields.end_record();
            let fault = decoded.err().map(|error| match error {
                ParseError::Conversion(reason) if row.typing == Typing::Inferred => {
                    is_outgrown = true;
                    let advice = "give `schema`, or `schema: any` for open rows";
                    format!("{reason}, and the pipeline cannot take a wider row; {advice}")
                }
                error => error.into(),
            });
            batcher.push(record, fault, is_outgrown);
            if batcher.is_full(decoder.values()) {
                batcher.flush(decoder.finish()?, fields.take_counts())?;
            }
        }
        batcher.flush(decoder.finish()?, fields.take_counts())
    }
}
