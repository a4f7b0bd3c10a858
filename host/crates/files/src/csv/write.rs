//! `WriteToCsv`: a header and a line for each row, quoted so that it reads back.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use arrow_array::cast::AsArray;
use arrow_array::{Array, LargeBinaryArray};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;
use cofferdam_data::base::Result;
use cofferdam_data::row::json::ColumnWriter;
use cofferdam_data::row::{Batch, Schema, cbor};
use cofferdam_engine::graph::Node;
use cofferdam_engine::registry::TransformType;
use cofferdam_engine::transforms::{Binder, Outputs};

use super::formulas;
use crate::storage::Storage;
use crate::write::{self, Encoding, Upfront};

pub const WRITE_TO_CSV: TransformType = TransformType {
    name: "WriteToCsv",
    keys: &[write::KEYS, &Storage::KEYS, &["delimiter", "sep", "guard_formulas", write::SCHEMA_KEY]],
    bind,
};

fn bind(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings()?;
    let delimiter = super::delimiter(settings)?.unwrap_or(b',');
    let monitor = binder.monitor.clone();
    let guards = settings.read("guard_formulas", Node::boolean)?.unwrap_or(true);
    let start = move |schema: &Schema| -> (Vec<u8>, write::Encode) {
        let mut header = Vec::new();
        let mut writer = Writer { delimiter, guards, guarded: 0 };
        let monitor = monitor.clone();
        if !schema.fields().is_empty() {
            writer.record(schema.names().map(|name| Some((name, Care::QuotesAndGuard))), &mut header, |name, out| {
                out.extend_from_slice(name.as_bytes())
            });
        }
        let unreported = AtomicI64::new(writer.guarded);
        let encode = move |batch: &Batch, out: &mut Vec<u8>| {
            let mut writer = Writer { guarded: unreported.swap(0, Relaxed), ..writer };
            let columns: Vec<_> = batch.columns.iter().map(|column| Column::new(column, delimiter)).collect();
            for row in 0..batch.rows {
                let cells = columns.iter().map(|column| Some((&column.cells, column.care(row)?)));
                writer.record(cells, out, |cells, out| cells.write_text(row, out));
            }
            if writer.guarded > 0 {
                monitor.count("cells guarded against running as formulas", writer.guarded);
            }
            Ok(())
        };
        (header, Box::new(encode))
    };
    write::bind(binder, settings, Encoding::of_lines(".csv", Upfront::Names, start))
}

/// What a cell may need beyond its own characters.
#[derive(Clone, Copy, PartialEq)]
enum Care {
    Nothing,
    Quotes,
    QuotesAndGuard,
}

struct Column<'a> {
    cells: ColumnWriter<'a>,
    nulls: Option<&'a NullBuffer>,
    care: Care,
    /// Those of an `any`, of which only some are text.
    mixed: Option<&'a LargeBinaryArray>,
}

impl<'a> Column<'a> {
    fn new(column: &'a dyn Array, delimiter: u8) -> Self {
        let care = match column.data_type() {
            DataType::Int32 | DataType::Int64 if !matches!(delimiter, b'-' | b'0'..=b'9') => Care::Nothing,
            DataType::Utf8 => Care::QuotesAndGuard,
            _ => Care::Quotes,
        };
        Self { cells: ColumnWriter::new(column), nulls: column.nulls(), care, mixed: column.as_binary_opt() }
    }

    /// None for a null.
    #[inline]
    fn care(&self, row: usize) -> Option<Care> {
        let is_text = || self.mixed.is_some_and(|mixed| cbor::is_text(mixed.value(row)));
        let is_present = self.nulls.is_none_or(|nulls| nulls.is_valid(row));
        is_present.then(|| if is_text() { Care::QuotesAndGuard } else { self.care })
    }
}

#[derive(Clone, Copy)]
struct Writer {
    delimiter: u8,
    guards: bool,
    guarded: i64,
}

impl Writer {
    fn record<T>(
        &mut self,
        cells: impl Iterator<Item = Option<(T, Care)>>,
        out: &mut Vec<u8>,
        write: impl Fn(T, &mut Vec<u8>),
    ) {
        let record_start = out.len();
        for (index, cell) in cells.enumerate() {
            if index > 0 {
                out.push(self.delimiter);
            }
            let (start, Some((cell, care))) = (out.len(), cell) else { continue };
            write(cell, out);
            if care == Care::Nothing {
                continue;
            }
            if self.guards && care == Care::QuotesAndGuard && formulas::is_formula(&out[start..]) {
                out.insert(start, b'\'');
                self.guarded += 1;
            }
            let is_special = |&byte: &u8| matches!(byte, b'"' | b'\n' | b'\r') || byte == self.delimiter;
            if out[start..].trim_ascii().is_empty() || out[start..].iter().any(is_special) {
                let text = out.split_off(start);
                out.push(b'"');
                text.into_iter()
                    .for_each(|byte| out.extend(std::iter::repeat_n(byte, if byte == b'"' { 2 } else { 1 })));
                out.push(b'"');
            }
        }
        // A lone null would be a blank line, which readers skip.
        if out.len() == record_start {
            out.extend_from_slice(b"\"\"");
        }
        out.push(b'\n');
    }
}
