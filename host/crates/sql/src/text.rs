//! The SQL of one setting. DataFusion places a mistake by its line and column in that text, and an author needs its place
//! in the pipeline's file, where quoting, folding and Jinja may have moved it.

use std::ops::Range;

use cofferdam_data::base::units::format_size;
use cofferdam_data::base::{Error, Result, Span, text};
use cofferdam_engine::graph::Node;
use cofferdam_engine::transforms::Binder;
use datafusion::common::{Column, DataFusionError, Diagnostic, SchemaError, Span as PlannedSpan};
use datafusion::sql::sqlparser::tokenizer::{Location, Span as TokenSpan};

const MOST_BYTES: usize = 128 << 10;

pub struct SqlText {
    sql: String,
    span: Span,
    /// What the file has at `span`. It is empty for a setting that stands in no file.
    written: String,
}

impl SqlText {
    pub fn new(binder: &Binder<'_>, node: &Node) -> Result<Self> {
        let sql = node.text()?;
        if sql.len() > MOST_BYTES {
            return Err(node
                .error(format!("this SQL is longer than {}", format_size(MOST_BYTES as u64)))
                .help("read long lists of values from a file, and join with them"));
        }
        let span = node.span;
        let file = binder.environment.files.get(span.file);
        let written = file.and_then(|file| file.text.get(span.start..span.end)).unwrap_or_default();
        Ok(Self { sql: sql.to_owned(), span, written: written.to_owned() })
    }

    pub fn as_str(&self) -> &str {
        &self.sql
    }

    pub fn span(&self) -> Span {
        self.span
    }

    /// A mistake in some tokens.
    pub fn error_at(&self, tokens: TokenSpan, message: impl Into<String>) -> Error {
        self.point(Error::invalid(message), self.range(tokens.start, tokens.end))
    }

    /// A mistake that DataFusion found while it planned.
    pub fn error(&self, error: DataFusionError) -> Error {
        let error = error.iter().next().unwrap_or(&error);
        let diagnostic = error.diagnostic();
        let given = diagnostic.and_then(|diagnostic| self.planned_range(diagnostic.span?));
        let mistake = match error.find_root() {
            DataFusionError::External(cause) if let Some(own) = cause.downcast_ref::<Error>() => own.clone(),
            DataFusionError::SchemaError(cause, _) => schema_mistake(cause),
            other => self.plain_mistake(other, diagnostic),
        };
        let place = given.or_else(|| self.quoted_word(mistake.message()));
        self.point(mistake, place)
    }

    /// Points one of our own errors at the name that it quotes, if the SQL has that.
    pub fn locate(&self, error: Error) -> Error {
        let place = self.quoted_word(error.message()).filter(|_| error.span() == Span::default());
        self.point(error, place)
    }

    /// Where the SQL first has `word`, in any case.
    pub fn find_word(&self, word: &str) -> Option<Range<usize>> {
        let sql = self.sql.to_ascii_lowercase();
        let word = word.to_ascii_lowercase();
        let is_letter = |c: char| c.is_alphanumeric() || c == '_';
        let mut places = sql.match_indices(&word).map(|(start, _)| start..start + word.len());
        places
            .find(|at| !at.is_empty() && !sql[..at.start].ends_with(is_letter) && !sql[at.end..].starts_with(is_letter))
    }

    /// Points `error` at some bytes of the SQL, or else at the whole setting.
    pub fn point(&self, error: Error, bytes: Option<Range<usize>>) -> Error {
        let Some(bytes) = bytes else { return error.at(self.span) };
        if let Some(span) = self.in_file(bytes.clone()) {
            return error.at(span);
        }
        let before = &self.sql[..bytes.start];
        let line = before.split('\n').count();
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        error.at(self.span).note("place", format!("line {line}, column {column} of the SQL"))
    }

    /// Some messages go on at length, and the diagnostic then says the same in a line.
    fn plain_mistake(&self, error: &DataFusionError, diagnostic: Option<&Diagnostic>) -> Error {
        const LONG: usize = 200;
        let message = cause(error);
        let Some(diagnostic) = diagnostic else { return Error::invalid(message) };
        let mut mistake =
            Error::invalid(if message.len() > LONG { in_our_words(&diagnostic.message) } else { message });
        for note in &diagnostic.notes {
            let subject = note.span.and_then(|span| self.planned_range(span));
            let subject = subject.map(|bytes| format!("`{}` ", &self.sql[bytes])).unwrap_or_default();
            mistake = mistake.note("note", in_our_words(&(subject + &note.message)));
        }
        for help in &diagnostic.helps {
            mistake = mistake.help(in_our_words(&help.message));
        }
        mistake
    }

    fn planned_range(&self, span: PlannedSpan) -> Option<Range<usize>> {
        self.range(Location::new(span.start.line, span.start.column), Location::new(span.end.line, span.end.column))
    }

    /// A message with no place of its own often quotes the name that it is about.
    fn quoted_word(&self, message: &str) -> Option<Range<usize>> {
        let first_line = message.lines().next()?;
        let mut quoted = first_line.split(['\'', '"', '`']).skip(1).step_by(2);
        quoted.find_map(|words| self.find_word(words).or_else(|| self.find_word(words.split('(').next()?)))
    }

    /// The bytes between two places, as far as the end of the first line. A place past the end stands for the last word.
    fn range(&self, start: Location, end: Location) -> Option<Range<usize>> {
        let start = self.offset(start)?;
        let rest = self.sql[start..].lines().next().unwrap_or_default();
        let length = match self.offset(end) {
            Some(end) if end > start => rest.len().min(end - start),
            _ => rest.find(char::is_whitespace).unwrap_or(rest.len()),
        };
        if length > 0 {
            return Some(start..start + rest[..length].trim_end().len());
        }
        let before = self.sql[..start].trim_end();
        let last_word = before.split_whitespace().next_back()?;
        Some(before.len() - last_word.len()..before.len())
    }

    /// Lines and columns count from 1, and a column is a character.
    fn offset(&self, place: Location) -> Option<usize> {
        let lines = self.sql.split_inclusive('\n').take((place.line as usize).checked_sub(1)?);
        let line_start: usize = lines.map(str::len).sum();
        let columns = self.sql[line_start..].chars().take((place.column as usize).checked_sub(1)?);
        Some(line_start + columns.map(char::len_utf8).sum::<usize>())
    }

    /// If the file has some text as often as the SQL has, the two are in the same order. Where YAML or Jinja has changed
    /// the text, its first word may still be found so.
    fn in_file(&self, bytes: Range<usize>) -> Option<Span> {
        let whole = &self.sql[bytes.clone()];
        [whole, whole.split_whitespace().next()?].into_iter().find_map(|wanted| {
            let places = |text: &str| {
                let starts = text.char_indices().map(|(start, _)| start);
                starts.filter(|&start| text[start..].starts_with(wanted)).collect::<Vec<_>>()
            };
            let in_sql = places(&self.sql);
            let in_file = places(&self.written);
            let position = in_sql.binary_search(&bytes.start).ok().filter(|_| in_sql.len() == in_file.len())?;
            let start = self.span.start + in_file[position];
            Some(Span { start, end: start + wanted.len(), ..self.span })
        })
    }
}

/// Carries one of our errors through DataFusion.
pub fn carried(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

/// What went wrong, without the stages that it passed through.
pub fn cause(error: &DataFusionError) -> String {
    let message = match error.find_root() {
        DataFusionError::Internal(message) => message.clone(),
        DataFusionError::NotImplemented(message) => format!("this is not supported: {message}"),
        other => other.message().into_owned(),
    };
    // A call with the wrong types first lists why each of the function's signatures does not suit it.
    in_our_words(&message[message.find("No function matches").unwrap_or(0)..])
}

fn in_our_words(message: &str) -> String {
    // DataFusion knows our type `any` only by its layout.
    text::shorten(message.lines().next().unwrap_or_default(), 600).replace("LargeBinary", "any")
}

fn schema_mistake(cause: &SchemaError) -> Error {
    match cause {
        SchemaError::FieldNotFound { field, valid_fields } => {
            let spelling =
                |column: &Column| if field.relation.is_some() { column.flat_name() } else { column.name.clone() };
            let error = Error::invalid(format!("there is no column `{}`", field.flat_name())).for_lack_of(&field.name);
            let mut known: Vec<String> = Vec::new();
            for name in valid_fields.iter().map(spelling) {
                if !known.contains(&name) {
                    known.push(name);
                }
            }
            match known.iter().find(|name| name.eq_ignore_ascii_case(&field.flat_name())) {
                Some(name) => error.help(format!("names keep their case: did you mean `{name}`?")),
                None => error.suggest(&field.flat_name(), known),
            }
        }
        SchemaError::AmbiguousReference { field } => {
            Error::invalid(format!("several tables have a column `{}`", field.name))
                .help(format!("put the table's name before it, as in `t.{}`", field.name))
        }
        SchemaError::DuplicateQualifiedField { qualifier, name } => {
            Error::invalid(format!("`{qualifier}.{name}` stands for two columns"))
                .help("give each table and column a name of its own, with AS")
        }
        SchemaError::DuplicateUnqualifiedField { name } => {
            Error::invalid(format!("`{name}` stands for two columns")).help("give each a name of its own, with AS")
        }
    }
}
