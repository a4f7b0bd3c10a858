use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::DataType;

use super::formulas;
use crate::base::Result;
use crate::graph::Node;
use crate::io::write::{self, Encoding, Settling};
use crate::row::json::ColumnWriter;
use crate::row::{Batch, Schema, cbor};
use crate::transforms::{Binder, Outputs};

pub fn bind(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = write::settings(binder, &["delimiter", "sep", "guard_formulas"])?;
    let (delimiter, monitor) = (super::delimiter(settings)?.unwrap_or(b','), binder.monitor.clone());
    let guards = settings.read("guard_formulas", Node::boolean)?.unwrap_or(true);
    let start = move |schema: &Schema| -> (Vec<u8>, write::Encode) {
        let (mut header, mut writer, monitor) = (Vec::new(), Writer { delimiter, guards, guarded: 0 }, monitor.clone());
        if !schema.fields().is_empty() {
            writer.record(schema.names().map(|name| Some((name, true))), &mut header, |name, out| {
                out.extend_from_slice(name.as_bytes())
            });
        }
        let unreported = AtomicI64::new(writer.guarded);
        let encode = move |batch: &Batch, out: &mut Vec<u8>| {
            let mut writer = Writer { guarded: unreported.swap(0, Relaxed), ..writer };
            let columns: Vec<_> = batch.columns.iter().map(|column| (column, ColumnWriter::new(column))).collect();
            for row in 0..batch.rows {
                let cells =
                    columns.iter().map(|(column, cells)| column.is_valid(row).then(|| (cells, is_text(column, row))));
                writer.record(cells, out, |cells, out| cells.write_text(row, out));
            }
            if writer.guarded > 0 {
                monitor.count("cells guarded against running as formulas", writer.guarded);
            }
            Ok(())
        };
        (header, Box::new(encode))
    };
    write::bind(binder, settings, Encoding::of_lines(Settling::Names, start))
}

fn is_text(column: &dyn Array, row: usize) -> bool {
    match column.data_type() {
        DataType::LargeBinary => cbor::is_text(column.as_binary::<i64>().value(row)),
        other => *other == DataType::Utf8,
    }
}

#[derive(Clone, Copy)]
struct Writer {
    delimiter: u8,
    guards: bool,
    guarded: i64,
}

impl Writer {
    /// Each cell that is not null comes with whether it is text.
    fn record<T>(
        &mut self,
        cells: impl Iterator<Item = Option<(T, bool)>>,
        out: &mut Vec<u8>,
        write: impl Fn(T, &mut Vec<u8>),
    ) {
        let record_start = out.len();
        for (index, cell) in cells.enumerate() {
            out.extend((index > 0).then_some(self.delimiter));
            let (start, Some((cell, is_text))) = (out.len(), cell) else { continue };
            write(cell, out);
            if self.guards && is_text && formulas::is_formula(&out[start..]) {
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
        out.extend_from_slice(if out.len() == record_start { b"\"\"\n" } else { b"\n" });
    }
}
