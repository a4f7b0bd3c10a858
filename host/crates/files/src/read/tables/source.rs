//! The source of Parquet and Avro files. It converts each file's own columns to the types that all of them share.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use arrow_array::{ArrayRef, RecordBatch};
use cofferdam_data::base::Result;
use cofferdam_data::row::{
    Batch, ConversionErrors, Field, Schema, Type, Value, column, convert_column_in, foreign, json,
};
use cofferdam_engine::operator::{Emitter, Estimate, Fingerprint, Position, Predicate, Projection, Source};
use cofferdam_engine::splits::{Parts, Split, SplittableSource};

use super::skipping::{self, Known};
use super::{Piece, Pieces, Table, Tables, Types, guarded};
use crate::read::delivery::Delivery;
use crate::read::pool::{self, Pool};
use crate::storage::{self, partitions};

pub struct TableSource<T> {
    tables: Arc<Tables<T>>,
    types: Types,
    /// Each part's file, its position there, and the rows before it.
    parts: Vec<(usize, usize, u64)>,
    /// Each open part's position in `parts`, the rows that have been read of it, and the rest.
    pub(super) pool: Pool<(usize, u64, Pieces)>,
    /// Whether a piece is decoded before it counts as read. A watched file's reading goes on after a failure, so its
    /// bookmark must not pass rows that could not be decoded.
    pub(super) decodes_in_turn: bool,
    schema: Schema,
    projection: OnceLock<Projection>,
    wanted: OnceLock<Predicate>,
    batch_rows: usize,
    delivery: Delivery,
    bytes_read: Arc<AtomicU64>,
}

impl<T: Table> TableSource<T> {
    pub(super) fn new(tables: Arc<Tables<T>>, types: Types, batch_rows: usize, delivery: Delivery) -> Self {
        let of_file =
            |(file, (_, table)): (usize, &(_, T))| (0..).zip(table.parts()).map(move |(part, rows)| (file, part, rows));
        let parts: Vec<_> = tables.0.iter().enumerate().flat_map(of_file).collect();
        let schema = Schema::of(&types.row.ty);
        let batch_rows = batch_rows.min(types.row.ty.rows_at_once());
        let pool = Pool::new(parts.len());
        Self {
            tables,
            types,
            parts,
            pool,
            decodes_in_turn: false,
            schema,
            projection: OnceLock::new(),
            wanted: OnceLock::new(),
            batch_rows,
            delivery,
            bytes_read: Default::default(),
        }
    }

    /// A part's rows, without the first `skipped`.
    fn open(&self, part: usize, mut skipped: u64) -> Result<Pieces> {
        let (index, part, _) = self.parts[part];
        let known = Known { tables: &self.tables, types: &self.types, schema: &self.schema, file: index };
        if self.wanted.get().is_some_and(|wanted| known.rules_out(part, &wanted.resolved())) {
            self.delivery.count("row groups or files skipped", 1);
            return Ok(Box::new(std::iter::empty()));
        }
        let mut columns = Vec::new();
        for (place, Field { name, ty, .. }) in self.schema.fields().iter().enumerate() {
            let Some((position, own)) = self.types.own[index].get(name) else { continue };
            // Whether a row fits the `schema` must not depend on which of its fields are used.
            let is_checked = self.types.is_declared && (own != ty || self.types.forbids_null(place));
            if is_checked || self.projection.get().is_none_or(|projection| projection.has(name)) {
                columns.push(*position);
            }
        }
        columns.sort_unstable();
        let (file, table) = &self.tables.0[index];
        // With no column at all, a batch would have no length.
        columns.extend((columns.is_empty() && !table.schema().fields().is_empty()).then_some(0));
        let pieces = guarded(file, || {
            if self.decodes_in_turn {
                table.read(file, part, columns, self.batch_rows, &self.bytes_read).map(Piece::each_of)
            } else {
                table.pieces(file, part, columns, self.batch_rows, &self.bytes_read)
            }
        })?;
        let rest = pieces.map(move |piece: Result<Piece>| {
            let piece = piece?;
            let before = skipped;
            skipped = skipped.saturating_sub(piece.rows);
            Ok((skipped == 0).then(|| piece.after(before)))
        });
        Ok(Box::new(rest.filter_map(Result::transpose)))
    }

    /// A row as its file has it, in JSON.
    fn text(&self, file: usize, table: &RecordBatch, row: u32) -> String {
        let fields = self.types.own[file].iter().filter_map(|(name, (_, own))| {
            Some((name.as_str(), foreign::original(table.column_by_name(name)?, row, own)))
        });
        json::to_string(&Value::record(fields).without_null_fields())
    }

    fn convert(&self, values: &ArrayRef, own: &Type, field: &Field) -> Result<(ArrayRef, ConversionErrors)> {
        self.delivery.count("timestamps rounded down to microseconds", foreign::count_rounded(values));
        let (adopted, mut conversion_errors) = foreign::adopt_each(values, own)?;
        let (converted, more) = convert_column_in(&adopted, &field.ty, self.types.unit)?;
        conversion_errors.extend(more);
        Ok((
            converted,
            conversion_errors
                .into_iter()
                .map(|(row, reason)| (row, format!("field `{}`: {reason}", field.name)))
                .collect(),
        ))
    }

    /// `table` has the rows of the file at `index` that follow `rows_before`.
    fn deliver(&self, index: usize, rows_before: u64, table: &RecordBatch, out: &mut dyn Emitter) -> Result<()> {
        let mut batch = Batch::new(Vec::new(), table.num_rows());
        let mut conversion_errors = ConversionErrors::new();
        for field in self.schema.fields() {
            let found = table.column_by_name(&field.name).zip(self.types.own[index].get(&field.name));
            let absent = || Ok((column::nulls(&field.ty.to_arrow(), batch.rows), ConversionErrors::new()));
            let (values, more) = found.map_or_else(absent, |(values, (_, own))| self.convert(values, own, field))?;
            batch.columns.push(values);
            conversion_errors.extend(more);
        }
        conversion_errors.extend(partitions::fill(&self.tables.0[index].0, &self.schema, self.types.unit, &mut batch)?);
        if self.types.is_declared {
            conversion_errors.extend(self.types.row.nulls.check_column(&self.types.row.ty, &self.schema.rows(&batch)?));
        }
        conversion_errors.sort_by_key(|(row, _)| *row);
        conversion_errors.dedup_by_key(|(row, _)| *row);
        let place = |row| (rows_before + u64::from(row) + 1, self.text(index, table, row));
        self.delivery.deliver(&self.tables.0[index].0.name, batch, conversion_errors, place, out)
    }
}

impl<T: Table> Source for TableSource<T> {
    fn read(&self, out: &mut dyn Emitter) -> Result<bool> {
        let next = self.pool.next(
            |part, done| Ok((part, done, self.open(part, done)?)),
            |(part, done, pieces)| {
                let (index, _, rows_before) = self.parts[*part];
                let Some(piece) = guarded(&self.tables.0[index].0, || pieces.next().transpose())? else {
                    return Ok(None);
                };
                let rows_before = rows_before + *done;
                *done += piece.rows;
                Ok(Some(((index, rows_before, piece.batches), *done)))
            },
        );
        let Some((index, mut rows_before, mut batches)) = next? else { return Ok(false) };
        while let Some(table) = guarded(&self.tables.0[index].0, || batches.next().transpose())? {
            self.deliver(index, rows_before, &table, out)?;
            rows_before += table.num_rows() as u64;
        }
        Ok(true)
    }

    fn has_order(&self) -> bool {
        true
    }

    fn fingerprints(&self) -> Result<Vec<Fingerprint>> {
        storage::fingerprints(&Vec::from_iter(self.tables.files()), &self.delivery.job)
    }

    fn position(&self) -> Position {
        self.pool.position(self.tables.files())
    }

    fn seek(&self, position: &Position) -> Result<()> {
        self.pool.seek(self.tables.files(), position)
    }

    fn narrow(&self, projection: Projection) -> bool {
        self.projection.get_or_init(|| projection).leaves_out_some(&self.schema)
    }

    fn select(&self, wanted: Predicate) {
        self.wanted.get_or_init(|| wanted);
    }

    fn estimate(&self) -> Option<Estimate> {
        Some(skipping::estimate(&self.tables, &self.types, &self.schema))
    }

    fn bytes(&self) -> Option<(u64, u64)> {
        Some((self.bytes_read.load(Relaxed), self.tables.files().map(|file| file.bytes).sum()))
    }
}

impl<T: Table> SplittableSource for TableSource<T> {
    fn parts(&self) -> Result<Parts> {
        let sizes = self.parts.chunk_by(|a, b| a.0 == b.0).flat_map(|parts| {
            std::iter::repeat_n(Some(self.tables.0[parts[0].0].0.bytes / parts.len() as u64), parts.len())
        });
        Ok(Parts { identity: pool::identity(self.tables.files()), sizes: sizes.collect(), can_be_cut: false })
    }

    fn confine(&self, identity: &str, pieces: &[Split]) -> Result<()> {
        pool::check_identity(self.tables.files(), identity)?;
        self.pool.confine(pieces);
        Ok(())
    }
}
