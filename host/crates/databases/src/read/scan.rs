//! Reading a table's parts on any number of threads, so that the rows are those of one snapshot.
//!
//! A snapshot dies with its connection. After an outage the scan takes a new one, and reads each part again from its
//! start. If the rows that it has given are still the first that come, all that it gives is just what the new snapshot
//! holds, and it goes on. If they are not, it fails, since it could only give a mix of two states of the table.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::row::{Batch, key};
use cofferdam_engine::splits::Split;
use cofferdam_files::read::pool::Pool;
use serde::{Deserialize, Serialize};

use super::parts::Partitioning;
use super::snapshot::Snapshot;
use crate::cells::Cells;
use crate::columns::Column;
use crate::database::Database;
use crate::relation::Relation;
use crate::session::{Fault, Purpose, Reply, Session};

pub struct Scan {
    database: Arc<Database>,
    relation: Arc<Relation>,
    /// Those that are read.
    pub columns: Vec<Column>,
    conditions: Vec<String>,
    given: Vec<Mutex<Given>>,
    /// None at the end, and while a new snapshot is being taken.
    attempt: RwLock<Option<Attempt>>,
    /// Whether the snapshot is a cluster's, which no task can replace.
    is_shared: bool,
    is_finished: AtomicBool,
    transactions: Mutex<String>,
}

/// What a cluster's tasks need to take part in a scan.
#[derive(Serialize, Deserialize)]
pub struct Invitation {
    export: Option<String>,
    pub conditions: Vec<String>,
}

struct Attempt {
    snapshot: Snapshot,
    pool: Pool<Cursor>,
    has_failed: AtomicBool,
}

struct Cursor {
    part: usize,
    /// None until its query has been sent, and after a fault.
    session: Option<Box<dyn Session>>,
}

/// Stands for the rows of one part that have been given.
#[derive(Clone, Copy, Default, PartialEq)]
struct Given {
    rows: usize,
    digest: u64,
}

impl Given {
    fn add(&mut self, cells: &Cells) {
        for row in 0..cells.rows {
            let hashes = cells.row(row).map(|cell| cell.map_or(0, key::hash));
            let of_row =
                hashes.fold(0_u64, |all, hash| (all.rotate_left(23) ^ hash).wrapping_mul(0x9e37_79b9_7f4a_7c15));
            self.digest = self.digest.wrapping_add(of_row);
        }
        self.rows += cells.rows;
    }
}

impl Scan {
    /// Cuts the relation into parts. The snapshot is taken when it is first needed.
    pub fn new(
        database: &Arc<Database>,
        relation: &Arc<Relation>,
        columns: Vec<Column>,
        partitioning: &Partitioning,
    ) -> Result<Self> {
        let conditions = database.retry(async || {
            let mut session = database.connect(Purpose::Scan).await?;
            // Finding the bounds of the parts runs the user's query.
            session.execute("START TRANSACTION READ ONLY").await?;
            partitioning.conditions(session.as_mut(), database.dialect, relation).await
        })?;
        Ok(Self::of_parts(database, relation, columns, conditions))
    }

    fn of_parts(
        database: &Arc<Database>,
        relation: &Arc<Relation>,
        columns: Vec<Column>,
        conditions: Vec<String>,
    ) -> Self {
        Self {
            database: database.clone(),
            relation: relation.clone(),
            columns,
            given: conditions.iter().map(|_| Mutex::default()).collect(),
            conditions,
            attempt: RwLock::default(),
            is_shared: false,
            is_finished: AtomicBool::new(false),
            transactions: Mutex::default(),
        }
    }

    /// Takes a snapshot for a cluster's tasks, which can join for as long as that is kept.
    pub fn invite(&self) -> Result<(Invitation, Snapshot)> {
        let snapshot = self.database.retry(async || Snapshot::take(&self.database, &self.relation, 1, true).await)?;
        Ok((Invitation { export: snapshot.export.clone(), conditions: self.conditions.clone() }, snapshot))
    }

    /// A task's share of another process's scan. With no exported snapshot there is one part, and it takes its own.
    pub fn join(
        database: &Arc<Database>,
        relation: &Arc<Relation>,
        columns: Vec<Column>,
        invitation: Invitation,
        splits: &[Split],
    ) -> Self {
        let own = splits.iter().filter_map(|split| invitation.conditions.get(split.part).cloned());
        let mut scan = Self::of_parts(database, relation, columns, own.collect());
        if let Some(export) = invitation.export {
            scan.attempt = Some(scan.attempt_in(Snapshot::exported(export))).into();
            scan.is_shared = true;
        }
        scan
    }

    fn attempt_in(&self, snapshot: Snapshot) -> Attempt {
        sync::lock(&self.transactions).clone_from(&snapshot.transactions);
        Attempt { snapshot, pool: Pool::new(self.conditions.len()), has_failed: AtomicBool::new(false) }
    }

    pub fn is_finished(&self) -> bool {
        self.is_finished.load(Relaxed)
    }

    /// Which transactions the rows are of, as [`Snapshot::transactions`].
    pub fn transactions(&self) -> String {
        sync::lock(&self.transactions).clone()
    }

    /// More rows of any part, or none when all have ended.
    pub fn next(&self, most_rows: usize) -> Result<Option<Cells>> {
        let cells = self.database.retry_blocking(|| {
            loop {
                if self.is_finished() {
                    return Ok(None);
                }
                let attempt = self.attempt.read().unwrap_or_else(PoisonError::into_inner);
                match attempt.as_ref().filter(|attempt| !attempt.has_failed.load(Relaxed)) {
                    Some(attempt) => return self.next_in(attempt, most_rows),
                    None => drop(attempt),
                }
                self.start_attempt()?;
            }
        });
        let cells = cells.map_err(|error| error.prefixed(&format!("cannot read {}", self.relation.shown())))?;
        if cells.is_none() {
            // The database need not keep the snapshot for the rest of the job.
            *self.attempt.write().unwrap_or_else(PoisonError::into_inner) = None;
        }
        Ok(cells)
    }

    fn start_attempt(&self) -> Reply<()> {
        let mut attempt = self.attempt.write().unwrap_or_else(PoisonError::into_inner);
        if self.is_finished() || attempt.as_ref().is_some_and(|attempt| !attempt.has_failed.load(Relaxed)) {
            return Ok(());
        }
        if self.is_shared {
            return Err(Error::failed("a connection was lost, and this task cannot take the snapshot again").into());
        }
        // Its locks go first, since the new one's might queue behind a statement that waits for them.
        *attempt = None;
        let snapshot =
            self.database.wait(Snapshot::take(&self.database, &self.relation, self.conditions.len(), false))?;
        *attempt = Some(self.attempt_in(snapshot));
        Ok(())
    }

    fn next_in(&self, attempt: &Attempt, most_rows: usize) -> Reply<Option<Cells>> {
        let open = |part, _| Ok(Cursor { part, session: None });
        let read = |cursor: &mut Cursor| {
            let reply = self.database.wait(self.fetch(&attempt.snapshot, cursor, most_rows));
            Ok(reply.transpose().map(|reply| (reply, 0)))
        };
        let reply = attempt.pool.next(open, read)?.transpose();
        match reply {
            Ok(Some(_)) => {}
            Ok(None) => self.is_finished.store(true, Relaxed),
            Err(_) => attempt.has_failed.store(true, Relaxed),
        }
        reply
    }

    async fn fetch(&self, snapshot: &Snapshot, cursor: &mut Cursor, most_rows: usize) -> Reply<Option<Cells>> {
        let mut session = match cursor.session.take() {
            Some(session) => session,
            None => self.open(snapshot, cursor.part).await?,
        };
        let cells = session.fetch(self.columns.len(), most_rows).await?;
        if cells.rows == 0 {
            snapshot.give_back(session);
            return Ok(None);
        }
        sync::lock(&self.given[cursor.part]).add(&cells);
        cursor.session = Some(session);
        Ok(Some(cells))
    }

    /// A session whose next rows are the part's first that have not been given.
    async fn open(&self, snapshot: &Snapshot, part: usize) -> Reply<Box<dyn Session>> {
        let mut session = snapshot.borrow(&self.database).await?;
        let names = self.database.dialect.quote_all(self.columns.iter().map(|column| &column.name));
        session.open(&format!("SELECT {names} FROM {} WHERE {}", self.relation.sql, self.conditions[part])).await?;
        let given = *sync::lock(&self.given[part]);
        let mut found = Given::default();
        while found.rows < given.rows {
            let cells = session.fetch(self.columns.len(), Batch::ROWS.min(given.rows - found.rows)).await?;
            if cells.rows == 0 {
                break;
            }
            found.add(&cells);
        }
        if found != given {
            let error =
                Error::failed("its snapshot was lost in an outage, and the rows that were read have changed since");
            return Err(Fault::Fatal(error.help("run the job again")));
        }
        Ok(session)
    }
}
