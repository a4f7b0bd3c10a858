//! A scan as a bounded source.
//!
//! No snapshot outlives the process, so there is no position in the middle of one. The job takes no checkpoint until the
//! table has been read, and a restart before that reads it again.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use arrow_array::new_null_array;
use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::row::Schema;
use cofferdam_engine::operator::{Emitter, Position, Projection, Source};
use cofferdam_engine::splits::{Parts, Split, SplittableSource};
use cofferdam_files::read::delivery::Delivery;

use super::Described;
use super::parts::Partitioning;
use super::scan::Scan;
use crate::cells;
use crate::columns::Column;
use crate::database::Database;
use crate::relation::Relation;

/// The identities of the only positions that it has, besides its start.
const FINISHED: &str = "finished";
const UNDER_WAY: &str = "under way";

pub struct TableSource {
    database: Arc<Database>,
    described: Arc<Described>,
    relation: Arc<Relation>,
    partitioning: Partitioning,
    batch_rows: usize,
    delivery: Delivery,
    projection: OnceLock<Projection>,
    /// Made at the first read, so that a check reads nothing.
    scan: Mutex<Option<Arc<Scan>>>,
    was_finished: AtomicBool,
    rows_read: AtomicU64,
}

impl TableSource {
    pub fn new(
        database: Arc<Database>,
        described: Arc<Described>,
        partitioning: Partitioning,
        batch_rows: usize,
        delivery: Delivery,
    ) -> Self {
        Self {
            database,
            relation: described.relation.clone(),
            described,
            partitioning,
            batch_rows,
            delivery,
            projection: OnceLock::new(),
            scan: Mutex::default(),
            was_finished: AtomicBool::new(false),
            rows_read: AtomicU64::new(0),
        }
    }

    /// Even a count of the rows needs one column.
    fn wanted(&self) -> Vec<Column> {
        let is_wanted = |column: &&Column| self.projection.get().is_none_or(|projection| projection.has(&column.name));
        let wanted = Vec::from_iter(self.relation.columns.iter().filter(is_wanted).cloned());
        if wanted.is_empty() { self.relation.columns[..1].to_vec() } else { wanted }
    }

    fn scan(&self) -> Result<Arc<Scan>> {
        let mut scan = sync::lock(&self.scan);
        if let Some(scan) = &*scan {
            return Ok(scan.clone());
        }
        let made = Scan::new(&self.database, &self.relation, self.wanted(), &self.partitioning)?;
        Ok(scan.insert(Arc::new(made)).clone())
    }
}

impl Source for TableSource {
    fn read(&self, out: &mut dyn Emitter) -> Result<bool> {
        if self.was_finished.load(Relaxed) {
            return Ok(false);
        }
        let scan = self.scan()?;
        let Some(cells) = scan.next(self.batch_rows)? else { return Ok(false) };
        let is_counted = self.projection.get().is_some_and(|projection| !projection.has(&scan.columns[0].name));
        let read = if is_counted { &[][..] } else { &scan.columns };
        let (batch, errors) = cells::decode(&cells, read, self.database.dialect)?;
        let columns =
            self.relation.columns.iter().map(|column| match read.iter().position(|own| own.name == column.name) {
                Some(position) => batch.columns[position].clone(),
                None => new_null_array(&column.kind.ty().to_arrow(), cells.rows),
            });
        let before = self.rows_read.fetch_add(cells.rows as u64, Relaxed);
        let place = |row: u32| (before + u64::from(row) + 1, cells.quote(row as usize, read));
        self.delivery.deliver(&self.relation.label(), batch.with_columns(columns.collect()), errors, place, out)?;
        Ok(true)
    }

    /// Only a query can have an `ORDER BY`, and only one that is read whole keeps it.
    fn has_order(&self) -> bool {
        self.relation.table.is_none() && !self.partitioning.is_by_column()
    }

    fn narrow(&self, projection: Projection) -> bool {
        let schema = Schema::Fixed(self.relation.columns.iter().map(Column::field).collect());
        self.projection.get_or_init(|| projection).leaves_out_some(&schema)
    }

    fn can_be_saved(&self) -> bool {
        sync::lock(&self.scan).as_ref().is_none_or(|scan| scan.is_finished())
    }

    fn position(&self) -> Position {
        let identity = match sync::lock(&self.scan).as_ref() {
            Some(scan) if scan.is_finished() => FINISHED,
            Some(_) => UNDER_WAY,
            None if self.was_finished.load(Relaxed) => FINISHED,
            None => "",
        };
        Position { identity: identity.into(), ..Position::default() }
    }

    fn seek(&self, position: &Position) -> Result<()> {
        match position.identity.as_str() {
            "" => {}
            FINISHED => self.was_finished.store(true, Relaxed),
            _ => return Err(Error::invalid("it was in the middle of another input, or of a snapshot that is gone")),
        }
        Ok(())
    }
}

impl SplittableSource for TableSource {
    fn parts(&self) -> Result<Parts> {
        let (invitation, snapshot) = self.scan()?.invite()?;
        *sync::lock(&self.described.exported) = Some(snapshot);
        let identity = serde_json::to_string(&invitation).map_err(Error::internal)?;
        Ok(Parts { identity, sizes: vec![None; invitation.conditions.len()], can_be_cut: false })
    }

    fn confine(&self, identity: &str, splits: &[Split]) -> Result<()> {
        let invitation = serde_json::from_str(identity).map_err(Error::internal)?;
        let scan = Scan::join(&self.database, &self.relation, self.wanted(), invitation, splits);
        *sync::lock(&self.scan) = Some(Arc::new(scan));
        Ok(())
    }
}
