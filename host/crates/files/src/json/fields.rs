//! The fields of a JSON row that are not read just as JSON says: dates, marks for a missing value, and numbers that are
//! wanted as text.

use cofferdam_data::row::json::{FieldRules, Scalar, Typing};
use cofferdam_data::row::{Field, Type, Value};
use cofferdam_engine::transforms::Preference;

use crate::read::column::{ColumnReading, Lookout, NULLS_COUNTER, respellings_counter};
use crate::read::dates::Respelling;
use crate::read::evidence::Sighting;
use crate::read::text::RowType;

pub struct FieldReader<'a> {
    columns: Vec<Column<'a>>,
    /// The values of the batch that were changed, in order.
    changes: Vec<Change>,
    /// How many of those were in earlier records.
    record_start: usize,
    /// Whether a value of this record has changed what is known of its field.
    is_outgrown: bool,
}

enum Change {
    MissingMark,
    RespelledDate { position: usize },
}

struct Column<'a> {
    field: &'a Field,
    reading: &'a ColumnReading,
    respelling: Option<Respelling>,
    lookout: Option<Lookout>,
    is_watched: bool,
}

impl<'a> FieldReader<'a> {
    pub fn new(row: &'a RowType) -> Self {
        let fields = if let Type::Struct(fields) = &row.declared.ty { &fields[..] } else { &[] };
        let columns = fields.iter().zip(&row.columns).map(|(field, reading)| {
            let is_inferred_text = row.typing == Typing::Inferred && field.ty == Type::String;
            let respelling = reading.respelling().filter(|_| is_inferred_text);
            let lookout = is_inferred_text.then(|| reading.lookout(row.is_full_scan)).flatten();
            let is_watched = respelling.is_some()
                || lookout.is_some()
                || reading.evidence.convention.na_values.is_some()
                || reading.preference == Preference::AsWritten;
            Column { field, reading, respelling, lookout, is_watched }
        });
        Self { columns: columns.collect(), changes: Vec::new(), record_start: 0, is_outgrown: false }
    }

    /// Returns whether the record has changed what is known of some field.
    pub fn end_record(&mut self) -> bool {
        self.record_start = self.changes.len();
        std::mem::take(&mut self.is_outgrown)
    }

    /// What was changed since the last call, by the name of its counter.
    pub fn take_counts(&mut self) -> Vec<(String, usize)> {
        let mut missing_marks = 0;
        let mut respelled_dates = vec![0; self.columns.len()];
        for change in self.changes.drain(..) {
            match change {
                Change::MissingMark => missing_marks += 1,
                Change::RespelledDate { position } => respelled_dates[position] += 1,
            }
        }
        self.record_start = 0;
        let mut counts = vec![(NULLS_COUNTER.to_owned(), missing_marks)];
        for (column, count) in self.columns.iter().zip(respelled_dates).filter(|(_, count)| *count > 0) {
            counts.push((respellings_counter(&column.field.name), count));
        }
        counts
    }

    fn missing(&mut self) -> Value {
        self.changes.push(Change::MissingMark);
        Value::Null
    }
}

impl FieldRules for FieldReader<'_> {
    fn watches(&self, position: usize) -> bool {
        self.columns[position].is_watched
    }

    fn read(&mut self, position: usize, scalar: Scalar<'_>) -> Option<Result<Value, String>> {
        let column = &mut self.columns[position];
        let ty = &column.field.ty;
        let convention = &column.reading.evidence.convention;
        let text = match scalar {
            Scalar::Literal(text) if convention.is_null(text) => return Some(Ok(self.missing())),
            Scalar::Literal(text) if column.reading.preference == Preference::AsWritten => {
                return Some(Ok(text.into()));
            }
            Scalar::Literal(text) => text,
            Scalar::Text(text) => {
                let can_be_text = matches!(ty, Type::String | Type::Bytes | Type::Any);
                if convention.is_null(text) || !can_be_text && convention.is_missing_mark(text) {
                    return Some(Ok(self.missing()));
                }
                if let Some(lookout) = &mut column.lookout {
                    lookout.evidence.observe(&Sighting::Text(text), &String::new);
                    self.is_outgrown |= lookout.has_changed();
                }
                if let Some(respelling) = column.respelling
                    && !text.trim_ascii().is_empty()
                    && !convention.is_missing_mark(text)
                {
                    self.changes.push(Change::RespelledDate { position });
                    return Some(respelling.apply(text).map(Value::String));
                }
                text
            }
        };
        matches!(ty, Type::Date | Type::Timestamp).then(|| column.reading.time(text, ty))
    }

    /// A lookout needs no undoing, since a value that it sees twice shows nothing new.
    fn restart_record(&mut self) {
        self.changes.truncate(self.record_start);
    }
}
