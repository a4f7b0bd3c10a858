use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Once, OnceLock};

use super::input::TextInput;
use super::{Parsed, RowType};
use crate::base::{Error, Result};
use crate::io::read::chunks::TextFile;
use crate::io::read::pool::Pool;
use crate::io::read::{Delivery, Unreadable};
use crate::operator::{Emitter, LogLevel, Needs, Source};
use crate::row::json::Typing;
use crate::row::{Batch, Schema, Type};
use crate::sandbox::wire::Declared;
use crate::transforms::Guesses;

pub struct TextSource {
    input: Arc<TextInput>,
    types: (Declared, Typing),
    needs: OnceLock<Needs>,
    row: OnceLock<RowType>,
    /// How often the inferred types had been widened when the job was bound to them.
    widenings: u64,
    guesses: Arc<Guesses>,
    files: Pool<TextFile>,
    batch_rows: usize,
    delivery: Delivery,
    bytes_read: Arc<AtomicU64>,
    recoding: Once,
}

impl TextSource {
    pub(super) fn new(
        input: Arc<TextInput>,
        types: (Declared, Typing),
        widenings: u64,
        guesses: Arc<Guesses>,
        batch_rows: usize,
        delivery: Delivery,
    ) -> Self {
        let (files, recoding, (needs, row, bytes_read)) =
            (Pool::new(input.files.len()), Once::new(), Default::default());
        Self { input, types, needs, row, widenings, guesses, files, batch_rows, delivery, bytes_read, recoding }
    }

    fn start(&self) -> RowType {
        let (declared, typing) = self.types.clone();
        let schema = Schema::of(&declared.ty);
        let needs = self.needs.get();
        let row = RowType {
            is_used: schema.names().map(|name| needs.is_none_or(|needs| needs.has(name))).collect(),
            declared,
            typing,
        };
        let texts =
            schema.fields().iter().zip(&row.is_used).filter(|(field, is_used)| **is_used && field.ty == Type::String);
        let warnings = self
            .input
            .format()
            .warnings(&row)
            .into_iter()
            .chain(texts.filter_map(|(field, _)| self.input.warning(&field.name)));
        warnings.for_each(|warning| self.delivery.monitor.log(LogLevel::Warn, &warning));
        row
    }
}

impl Source for TextSource {
    fn read(&self, out: &mut dyn Emitter) -> Result<bool> {
        let (row, monitor) = (self.row.get_or_init(|| self.start()), &self.delivery.monitor);
        let Some(chunk) = self.input.next_chunk(&self.files, self.batch_rows, &self.bytes_read)? else {
            return Ok(false);
        };
        let (file, format, mut line_of) = (&self.input.files[chunk.file], self.input.format(), chunk.line_counter());
        if chunk.is_recoded {
            let warning = format!(
                "{} is not UTF-8, and is read as Windows-1252; if that is wrong, name its `encoding`",
                file.name
            );
            self.recoding.call_once(|| monitor.log(LogLevel::Warn, &warning));
        }
        format.parse(&chunk, row, self.batch_rows, &mut |parsed| {
            if !parsed.outgrown.is_empty() && self.input.widen(format.as_ref(), &chunk, &parsed) > self.widenings {
                if self.guesses.outgrow() {
                    let place = format!("{}:{}", file.name, line_of(parsed.records[parsed.outgrown[0] as usize].start));
                    let advice = "the job starts again with wider ones, which a `schema` would spare";
                    monitor
                        .log(LogLevel::Info, &format!("{place} does not fit the types of the first records; {advice}"));
                }
                return Err(Error::cancelled());
            }
            let Parsed { records, columns, unreadable, blank_rows, .. } = parsed;
            if blank_rows > 0 {
                monitor.count("blank rows skipped", blank_rows as i64);
            }
            let unreadable = unreadable.into_iter().map(|(row, reason)| {
                let record = records[row as usize].clone();
                Unreadable {
                    row,
                    line: line_of(record.start),
                    text: String::from_utf8_lossy(&chunk.bytes[record]).into_owned(),
                    reason,
                }
            });
            self.delivery.deliver(file, Batch::new(columns, records.len()), unreadable.collect(), out)
        })?;
        Ok(true)
    }

    /// Text is cheap to keep, so a function that fails can show its whole row.
    fn narrow(&self, needs: Needs) -> bool {
        !needs.quotes_rows && self.needs.get_or_init(|| needs).leaves_out_some(&Schema::of(&self.types.0.ty))
    }

    fn bytes(&self) -> Option<(u64, u64)> {
        Some((self.bytes_read.load(Relaxed), self.input.files.iter().map(|file| file.bytes).sum()))
    }
}
