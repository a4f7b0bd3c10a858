//! Reads one version of a watched Parquet or Avro file.

use std::sync::Arc;

use cofferdam_data::base::{Result, Span};
use cofferdam_data::row::TimeUnit;
use cofferdam_engine::operator::{Emitter, Source};
use cofferdam_engine::transforms::Preference;
use cofferdam_sandbox::wire::Declared;

use super::source::TableSource;
use super::{Table, Tables};
use crate::read::watch::{Bookmark, FileReader, Open, Request};
use crate::storage::{Location, partitions};

/// `span` is where the type was `declared`.
pub fn opener<T: Table>(location: Location, declared: Declared, span: Span, unit: TimeUnit, batch_rows: usize) -> Open {
    Box::new(move |Request { file, from, delivery, .. }| {
        let tables = Arc::new(Tables::<T>::examine(&location, vec![file.clone()])?);
        let keys = partitions::fields(tables.files(), 0, &|_| Preference::Wide);
        let types = tables.types(Some(declared.clone()), span, keys, unit)?;
        let mut source = TableSource::new(tables, types, batch_rows, delivery);
        source.decodes_in_turn = true;
        if let Bookmark::Parts(position) = from
            && !source.pool.try_resume(&position)
        {
            return Err(file.fault("it has fewer row groups than were read of it"));
        }
        Ok(Arc::new(source))
    })
}

impl<T: Table> FileReader for TableSource<T> {
    fn read(&self, out: &mut dyn Emitter) -> Result<bool> {
        Source::read(self, out)
    }

    fn bookmark(&self) -> Bookmark {
        Bookmark::Parts(self.pool.bookmark())
    }
}
