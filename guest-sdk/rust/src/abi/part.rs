//! The labelled pieces of a request or a reply.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::column::{Buffers, Writer};
use crate::{Batch, Data, Error, FromColumn, Result};

/// A column of values, or a JSON document.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub label: String,
    pub rows: u32,
    pub buffers: Vec<Vec<u8>>,
}

impl Part {
    pub fn json(label: &str, document: &impl Serialize) -> Self {
        let text = serde_json::to_vec(document).expect("the ABI's documents have only text keys");
        Self { label: label.to_owned(), rows: 0, buffers: vec![text] }
    }

    pub fn column<T: Data>(label: &str, values: &[T]) -> Self {
        let mut column = ColumnWriter::with_capacity(values.len());
        values.iter().for_each(|value| column.push(value));
        column.finish(label)
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(self.buffers.first().map_or(&[], Vec::as_slice))
            .map_err(|error| Error::new(format!("cannot read the part `{}`: {error}", self.label)))
    }

    pub fn values<'a, T: FromColumn<'a>>(&'a self) -> Result<Vec<T>> {
        self.iter().map(Iterator::collect)
    }

    pub(crate) fn iter<'a, T: FromColumn<'a>>(&'a self) -> Result<impl Iterator<Item = T>> {
        let reader = self.open::<T>()?;
        Ok((0..self.row_count()).map(move |row| T::read(&reader, row)))
    }

    pub(crate) fn open<T: Data>(&self) -> Result<T::Reader<'_>> {
        T::open(&mut Buffers::new(&self.buffers), self.row_count())
            .map_err(|error| Error::new(format!("cannot read the part `{}`: {error}", self.label)))
    }

    pub(crate) fn row_count(&self) -> usize {
        self.rows as usize
    }
}

/// Looks parts up by label.
#[derive(Clone, Copy)]
pub struct Parts<'a>(pub &'a [Part]);

impl<'a> Parts<'a> {
    pub fn find(self, label: &str) -> Option<&'a Part> {
        self.0.iter().find(|part| part.label == label)
    }

    pub fn require(self, label: &str) -> Result<&'a Part> {
        self.find(label).ok_or_else(|| Error::new(format!("the part `{label}` is missing")))
    }
}

/// A column on its way to becoming a part.
pub struct ColumnWriter<W> {
    writer: W,
    rows: u32,
}

impl<W: Writer> ColumnWriter<W> {
    #[inline(always)]
    pub fn with_capacity(rows: usize) -> Self {
        Self { writer: W::with_capacity(rows), rows: 0 }
    }

    #[inline(always)]
    pub fn push(&mut self, value: &impl Data<Writer = W>) {
        value.write(self.next_slot());
    }

    /// Adds all of a batch's rows and gives their number, or else adds none.
    pub fn push_batch(&mut self, batch: &impl Batch<Row: Data<Writer = W>>) -> Result<usize> {
        let count = batch.row_count()?;
        batch.write_rows(&mut self.writer);
        self.rows += count as u32;
        Ok(count)
    }

    /// The writer, to which the caller must add exactly one value.
    #[inline(always)]
    pub fn next_slot(&mut self) -> &mut W {
        self.rows += 1;
        &mut self.writer
    }

    #[inline(always)]
    pub fn finish(self, label: &str) -> Part {
        let mut buffers = Vec::new();
        self.writer.finish(&mut buffers);
        Part { label: label.to_owned(), rows: self.rows, buffers }
    }
}
