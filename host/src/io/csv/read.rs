use indexmap::{IndexMap, IndexSet};

use super::cells;
use super::records::{Cell, Record, Records};
use crate::base::{Error, Result, text};
use crate::io::chunks::{Chunk, Chunks, Framing};
use crate::io::reader::{self, Format, Parsed};
use crate::io::{paths, schema};
use crate::row::json::Typing;
use crate::row::{Batch, Field, Inference, Misfits, Nulls, Schema, Type, column};
use crate::sandbox::wire::Declared;
use crate::transforms::{Binder, Outputs};

pub fn bind(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings(&["path", "schema", "delimiter", "sep", "limits", "error_handling"])?;
    let (path, delimiter) = (settings.require("path")?, super::delimiter(settings)?);
    let files = paths::matching(binder, path)?;
    let declared = settings.read("schema", schema::parse)?;

    let (mut headers, mut seen) = (vec![Header::default(); files.len()], IndexMap::new());
    for sample in Chunks::samples(&files, Framing::Csv { delimiter }) {
        let sample = sample.map_err(|error| error.at(path.span))?;
        let in_file = |error: Error| error.prefixed(&files[sample.file].path.to_string_lossy()).at(path.span);
        let mut records = Records::new(&sample.bytes, delimiter);
        let header = Header::read(&sample, &mut records).map_err(in_file)?;
        if settings.get("delimiter").or(settings.get("sep")).is_none() {
            header.check_delimiter().map_err(in_file)?;
        }
        match &declared {
            Some(declared) => header.check(declared).map_err(in_file)?,
            None => header.observe(&sample, records, &mut seen),
        }
        headers[sample.file] = header;
    }
    let (row, typing) = match declared {
        Some(Declared { ty: Type::Any, .. }) => return Err(settings.require("schema")?.expected("the columns' types")),
        Some(declared) => (declared, Typing::Declared),
        None if seen.is_empty() => {
            return Err(path.error("the file has no header, so its columns are unknown").help("give them in `schema`"));
        }
        None => (inferred(seen), Typing::Inferred),
    };
    let schema = Schema::of(&row.ty);
    reader::add_source(binder, settings, files, schema.clone(), Csv { delimiter, headers, schema, row, typing })
}

/// A column that mixes types is text. One with no value yet is `any`, so that a day without data suits any function.
fn inferred(seen: IndexMap<String, Inference>) -> Declared {
    let fields = seen.into_iter().map(|(name, seen)| match seen {
        Inference::Scalar(Type::Any) => Field::new(name, Type::String),
        seen => Field::new(name, seen.finish()),
    });
    Declared { ty: Type::Struct(fields.collect()), nulls: Nulls::default() }
}

#[derive(Clone, Default)]
struct Header {
    names: IndexSet<String>,
    /// The line that it starts on, after any blank ones.
    line: u64,
}

impl Header {
    fn read(sample: &Chunk, records: &mut Records<'_>) -> Result<Self> {
        let mut cells = Vec::new();
        let Some(Record { extent, flaw }) = records.next(&mut cells) else { return Ok(Self::default()) };
        let line = sample.text(&extent).and_then(|line| flaw.map_or(Ok(line), |flaw| Err(flaw.into())));
        let line = line.map_err(|flaw| Error::invalid(format!("in the header, {flaw}")))?;
        if line.contains('\r') && !line.contains("\r\n") {
            return Err(Error::invalid("its lines end in a bare carriage return; save it with LF or CRLF"));
        }
        if line.contains('\0') {
            return Err(Error::invalid("the header has NUL bytes, as UTF-16 does; save the file as UTF-8"));
        }
        if cells.len() > super::MAX_COLUMNS {
            return Err(Error::invalid("the header has more than 16,384 columns"));
        }
        let mut names = IndexSet::new();
        for (index, cell) in cells.iter().enumerate() {
            let name = String::from_utf8_lossy(&cell.content(&sample.bytes).unwrap_or_default()).trim().to_owned();
            let name = if name.is_empty() { format!("column_{}", index + 1) } else { name };
            if names.contains(&name) {
                return Err(Error::invalid(format!("the header has two columns `{name}`")));
            }
            names.insert(name);
        }
        Ok(Self { names, line: 1 + memchr::memchr_iter(b'\n', &sample.bytes[..extent.start]).count() as u64 })
    }

    /// A file with another delimiter would read as one column, with no error at all.
    fn check_delimiter(&self) -> Result<()> {
        let Some(only) = self.names.first().filter(|_| self.names.len() == 1) else { return Ok(()) };
        match only.chars().find(|c| matches!(c, ';' | '\t' | '|')) {
            Some(found) => Err(Error::invalid(format!("the header has no comma, but has {found:?}")).help(format!(
                "set `delimiter: {:?}`, or `delimiter: \",\"` if it really has one column",
                found.to_string()
            ))),
            None => Ok(()),
        }
    }

    fn check(&self, declared: &Declared) -> Result<()> {
        let schema = Schema::of(&declared.ty);
        match schema.names().find(|name| !self.names.is_empty() && !self.names.contains(*name)) {
            Some(name) => Err(Error::invalid(format!("the header has no column `{name}`")).suggest(name, &self.names)),
            None => Ok(()),
        }
    }

    fn observe(&self, sample: &Chunk, mut records: Records<'_>, seen: &mut IndexMap<String, Inference>) {
        let index_of = |name: &String| {
            let entry = seen.entry(name.clone());
            let index = entry.index();
            entry.or_default();
            index
        };
        let (columns, mut cells): (Vec<usize>, _) = (self.names.iter().map(index_of).collect(), Vec::new());
        while let Some(record) = records.next(&mut cells) {
            if record.flaw.is_none() && cells.len() == columns.len() {
                for (cell, &column) in cells.iter().zip(&columns) {
                    let content = cell.content(&sample.bytes).unwrap_or_default();
                    seen[column].observe(&cells::guess(&String::from_utf8_lossy(&content)));
                }
            }
            cells.clear();
        }
    }
}

struct Csv {
    delimiter: u8,
    /// One for each file, since their columns may differ.
    headers: Vec<Header>,
    schema: Schema,
    row: Declared,
    typing: Typing,
}

impl Format for Csv {
    fn framing(&self) -> Framing {
        Framing::Csv { delimiter: self.delimiter }
    }

    fn parse(&self, chunk: &Chunk, batch_rows: usize, emit: &mut dyn FnMut(Parsed) -> Result<()>) -> Result<()> {
        let header = &self.headers[chunk.file];
        let (width, is_utf8) = (header.names.len(), chunk.text(&(0..chunk.bytes.len())).is_ok());
        let (mut records, mut cells) = (Records::new(&chunk.bytes, self.delimiter), Vec::new());
        // Even a short record has a slot in every column.
        let batch_rows = batch_rows.min(self.row.ty.rows_at_once()).min(Batch::ROWS * 64 / width.max(1));
        if chunk.line <= header.line {
            records.next(&mut cells);
        }
        loop {
            cells.clear();
            let mut parsed =
                Parsed { records: Vec::with_capacity(batch_rows), columns: Vec::new(), unreadable: Misfits::new() };
            while parsed.records.len() < batch_rows
                && let Some(Record { extent, flaw }) = records.next(&mut cells)
            {
                let (row, found) = (parsed.records.len(), cells.len() - parsed.records.len() * width);
                let flaw = flaw.map(str::to_owned).or_else(|| match found == width {
                    true if is_utf8 => None,
                    true => chunk.text(&extent).err(),
                    false => Some(format!(
                        "the record has {}, and the header has {width}",
                        text::count(found as u64, "cell")
                    )),
                });
                if let Some(flaw) = flaw {
                    parsed.unreadable.push((row as u32, flaw));
                    cells.truncate(row * width);
                    cells.resize((row + 1) * width, Cell::default());
                }
                parsed.records.push(extent);
            }
            if parsed.records.is_empty() {
                return Ok(());
            }
            self.build_columns(chunk, &cells, &mut parsed)?;
            emit(parsed)?;
        }
    }
}

impl Csv {
    /// `cells` has the header's number of cells for each record.
    fn build_columns(&self, chunk: &Chunk, cells: &[Cell], parsed: &mut Parsed) -> Result<()> {
        let (names, rows) = (&self.headers[chunk.file].names, parsed.records.len());
        for Field { name, ty } in self.schema.fields() {
            let Some(position) = names.get_index_of(name) else {
                parsed.columns.push(arrow_array::new_null_array(&ty.to_arrow(), rows));
                continue;
            };
            let contents = cells.chunks_exact(names.len()).map(|record| record[position].content(&chunk.bytes));
            let (column, misfits) = cells::build(contents, ty, self.typing)?;
            parsed.columns.push(column);
            parsed
                .unreadable
                .extend(misfits.into_iter().map(|(row, reason)| (row, format!("column `{name}`: {reason}"))));
        }
        let whole = column::record(self.schema.names().zip(parsed.columns.clone()), rows, None)?;
        parsed.unreadable.extend(self.row.nulls.check_column(&self.row.ty, &whole));
        parsed.unreadable.sort_by_key(|(row, _)| *row);
        parsed.unreadable.dedup_by_key(|(row, _)| *row);
        Ok(())
    }
}
