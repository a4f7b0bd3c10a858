use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::sync::{Arc, Mutex};

use arrow_array::Array;
use arrow_array::cast::AsArray;
use indexmap::IndexSet;

use super::MAX_COLUMNS;
use crate::base::{Error, Result, sync};
use crate::io::sink::FileSink;
use crate::operator::Sink;
use crate::row::json::{self, ColumnWriter};
use crate::row::{Batch, Schema, Value, cbor};
use crate::transforms::{Binder, Outputs};

pub fn bind(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings(&["path", "delimiter", "sep"])?;
    let (input, dialect) = (binder.input()?, Dialect(super::delimiter(settings)?));
    if input.schema == Schema::Open {
        let sink =
            Arc::new(OpenRowsSink { file: FileSink::new(binder, settings, vec![])?, dialect, spool: Mutex::default() });
        binder.sink(sink.clone());
        let run = move |batch: Batch, out: &mut dyn crate::operator::Emitter| {
            sink.keep(&batch).and_then(|()| out.emit(batch))
        };
        return Ok(binder.stateless("", &input, Schema::Open, run).into());
    }
    let sink = FileSink::new(binder, settings, dialect.header(input.schema.names()))?;
    Ok(sink.add_step(binder, &input, move |batch, out| {
        let writers: Vec<_> = batch.columns.iter().map(|column| (column, ColumnWriter::new(column))).collect();
        for row in 0..batch.rows {
            let cells = writers.iter().map(|(column, writer)| column.is_valid(row).then_some(writer));
            dialect.write_record(cells, out, |writer, out| writer.write_text(row, out));
        }
        Ok(())
    }))
}

/// The delimiter.
#[derive(Clone, Copy)]
struct Dialect(u8);

impl Dialect {
    fn header<'a>(self, names: impl Iterator<Item = &'a str>) -> Vec<u8> {
        let mut header = Vec::new();
        self.write_record(names.map(Some), &mut header, |name, out| out.extend_from_slice(name.as_bytes()));
        header
    }

    fn write_record<T>(
        self,
        cells: impl Iterator<Item = Option<T>>,
        out: &mut Vec<u8>,
        write: impl Fn(T, &mut Vec<u8>),
    ) {
        let record_start = out.len();
        for (index, cell) in cells.enumerate() {
            out.extend((index > 0).then_some(self.0));
            let (start, Some(cell)) = (out.len(), cell) else { continue };
            write(cell, out);
            if out.len() == start
                || out[start..].iter().any(|&byte| matches!(byte, b'"' | b'\n' | b'\r') || byte == self.0)
            {
                let text = out.split_off(start);
                out.push(b'"');
                text.into_iter()
                    .for_each(|byte| out.extend(std::iter::repeat_n(byte, if byte == b'"' { 2 } else { 1 })));
                out.push(b'"');
            }
        }
        // A lone null would be a blank line, which readers skip.
        out.extend_from_slice(if out.len() == record_start { b"\"\"\n" } else { b"\n" });
    }
}

/// Open rows have no header until the last has been seen, so they wait in a scratch file.
struct OpenRowsSink {
    file: FileSink,
    dialect: Dialect,
    spool: Mutex<Option<Spool>>,
}

struct Spool {
    /// Each row's length, then its CBOR.
    rows: File,
    columns: IndexSet<String>,
}

fn fields(row: &[u8]) -> impl Iterator<Item = (String, Value)> + use<> {
    let Value::Map(entries) = cbor::decode(row) else { return Vec::new().into_iter() };
    let name = |key: Value| key.as_str().map_or_else(|| json::to_string(&key), str::to_owned);
    entries.into_iter().map(|(key, value)| (name(key), value)).collect::<Vec<_>>().into_iter()
}

impl OpenRowsSink {
    fn with_spool<T>(&self, act: impl FnOnce(&mut Spool) -> io::Result<T>) -> Result<T> {
        let mut spool = sync::lock(&self.spool);
        act(spool.as_mut().ok_or_else(|| Error::internal("a sink is not open"))?)
            .map_err(|error| self.file.failure(error))
    }

    fn keep(&self, batch: &Batch) -> Result<()> {
        let (mut bytes, mut names) = (Vec::new(), IndexSet::new());
        for row in batch.columns[0].as_binary::<i64>().iter().flatten() {
            names.extend(fields(row).map(|(name, _)| name));
            bytes.extend_from_slice(&row.len().to_le_bytes());
            bytes.extend_from_slice(row);
        }
        self.with_spool(|spool| {
            spool.columns.extend(names);
            match spool.columns.len() {
                ..=MAX_COLUMNS => spool.rows.write_all(&bytes),
                _ => Err(io::Error::other("the rows have more than 16,384 different fields; write them as JSON")),
            }
        })
    }
}

impl Sink for OpenRowsSink {
    fn open(&self) -> Result<()> {
        self.file.open()?;
        let rows = tempfile::tempfile_in(self.file.folder()).map_err(|error| self.file.failure(error))?;
        *sync::lock(&self.spool) = Some(Spool { rows, columns: IndexSet::new() });
        Ok(())
    }

    fn prepare(&self) -> Result<()> {
        self.with_spool(|Spool { rows, columns }| {
            rows.rewind()?;
            let mut rows = BufReader::new(rows);
            let mut out =
                if columns.is_empty() { Vec::new() } else { self.dialect.header(columns.iter().map(String::as_str)) };
            while !rows.fill_buf()?.is_empty() {
                let mut length = [0; size_of::<usize>()];
                rows.read_exact(&mut length)?;
                let mut row = vec![0; usize::from_le_bytes(length)];
                rows.read_exact(&mut row)?;
                let mut cells = vec![Value::Null; columns.len()];
                fields(&row)
                    .filter_map(|(name, value)| Some((columns.get_index_of(&name)?, value)))
                    .for_each(|(at, value)| cells[at] = value);
                self.dialect.write_record(
                    cells.iter().map(|cell| Some(cell).filter(|cell| !cell.is_null())),
                    &mut out,
                    json::write_text,
                );
                if out.len() > 1 << 20 {
                    self.file.write(&std::mem::take(&mut out))?;
                }
            }
            self.file.write(&out)
        })?;
        self.file.prepare()
    }

    fn commit(&self) -> Result<()> {
        self.file.commit()
    }
}
