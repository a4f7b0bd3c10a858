//! One connection's reading of the log, through PostgreSQL's SQL functions for slots.
//!
//! Reading a slot moves it on, and the job's slot must stay where its last checkpoint is. So the feed reads a temporary
//! copy, which vanishes with its connection.

use std::pin::Pin;

use cofferdam_data::base::Error;
use cofferdam_data::log::LogLevel;
use futures_util::TryStreamExt;
use tokio_postgres::RowStream;

use super::pgoutput::{self, Cell, Message, Tuple};
use super::position::{Lsn, Position};
use super::rows::{Changes, Stamp};
use super::setup::position_of;
use super::stream::Spec;
use crate::cells::Page;
use crate::postgres::{PostgresSession, literal};
use crate::session::{Reply, Session, one_row};

/// The server ends a poll at the first commit after so many messages.
const MESSAGES_IN_POLL: usize = 100_000;

pub struct Feed {
    session: PostgresSession,
    /// The name of the copy, as SQL, and where that stands.
    copy: String,
    copy_name: String,
    read_until: Lsn,
    poll: Option<Poll>,
    /// For each of the table's columns, its place in the log's tuples.
    places: Vec<Option<usize>>,
    has_told_of_columns: bool,
    transaction: Transaction,
}

struct Poll {
    messages: Pin<Box<RowStream>>,
    /// The end of the log when it began.
    end: Lsn,
}

#[derive(Default)]
struct Transaction {
    commit: Lsn,
    time: i64,
    /// Whether all its changes have been given before, or are in the snapshot.
    is_known: bool,
    /// How many of its changes to the table have come.
    changes: u64,
}

struct Gathered {
    page: Page,
    stamps: Vec<Stamp>,
    incomplete: Vec<u32>,
}

impl Feed {
    pub async fn open(spec: &Spec, position: &Position) -> Reply<Self> {
        let mut session = spec.database.connect_to_postgres().await?;
        let slot = &spec.slot.name;
        let lost = |what: &str| {
            Error::failed(format!("the slot `{slot}` {what}, so changes have been missed")).help(
                "each job needs a slot of its own; to start again from a new snapshot, use another checkpoint folder",
            )
        };
        position_of(&mut session, slot).await?.ok_or_else(|| lost("is gone"))?;
        let copy_name = format!("cofferdam_reading_{:016x}", rand::random::<u64>());
        let copy = literal(&copy_name);
        let copying = format!("SELECT pg_copy_logical_replication_slot({}, {copy}, true)", literal(slot));
        session.execute(&copying).await.map_err(|fault| fault.during(&format!("read the slot `{slot}`")))?;
        let read_until = position_of(&mut session, &copy_name).await?.ok_or_else(|| lost("is gone"))?;
        if read_until > position.lsn {
            return Err(lost("has been moved past what this job has read").into());
        }
        Ok(Self {
            session,
            copy,
            copy_name,
            read_until,
            poll: None,
            places: Vec::new(),
            has_told_of_columns: false,
            transaction: Transaction::default(),
        })
    }

    /// Whether it has read all that the log had when it last asked.
    pub fn is_idle(&self) -> bool {
        self.poll.is_none()
    }

    /// The next changes after `position`, which it moves past them. There may be none.
    pub async fn next(&mut self, spec: &Spec, position: &mut Position) -> Reply<Changes> {
        let page = Page::new(spec.table.relation.columns.len());
        let mut gathered = Gathered { page, stamps: Vec::new(), incomplete: Vec::new() };
        if self.poll.is_none() {
            self.start_poll(spec).await?;
        }
        while let Some(poll) = self.poll.as_mut().filter(|_| gathered.page.has_room(spec.batch_rows)) {
            let Some(row) = poll.messages.try_next().await? else {
                self.end_poll(spec, position).await?;
                break;
            };
            let message = pgoutput::parse(row.try_get(0)?);
            let message = message.ok_or_else(|| Error::failed("PostgreSQL sent a change that cannot be decoded"))?;
            self.take(spec, message, position, &mut gathered);
        }
        Ok(Changes { cells: gathered.page.finish(), stamps: gathered.stamps, incomplete: gathered.incomplete })
    }

    /// Each poll makes the server read its recent log again, so there is none while the log stands still.
    async fn start_poll(&mut self, spec: &Spec) -> Reply<()> {
        let [end] = one_row(&mut self.session, "SELECT pg_current_wal_flush_lsn()").await?;
        let end = end.parse()?;
        if end <= self.read_until {
            return Ok(());
        }
        spec.slot.check_publication(&mut self.session, &spec.table).await?;
        let publication = literal(&spec.database.dialect.quote(&spec.slot.publication));
        let query = format!(
            "SELECT data FROM pg_logical_slot_get_binary_changes({}, NULL, {MESSAGES_IN_POLL}, \
             'proto_version', '1', 'publication_names', {publication})",
            self.copy
        );
        let messages = self.session.client.query_raw(&query, std::iter::empty::<i32>()).await?;
        self.poll = Some(Poll { messages: Box::pin(messages), end });
        Ok(())
    }

    /// The position also passes what other tables have logged, so that a quiet table's slot does not keep that.
    async fn end_poll(&mut self, spec: &Spec, position: &mut Position) -> Reply<()> {
        let end = self.poll.take().map(|poll| poll.end);
        let before = self.read_until;
        self.read_until = position_of(&mut self.session, &self.copy_name).await?.unwrap_or(before);
        pass(position, self.read_until);
        if self.read_until > before && Some(self.read_until) < end {
            self.start_poll(spec).await?;
        }
        Ok(())
    }

    fn take(&mut self, spec: &Spec, message: Message<'_>, position: &mut Position, out: &mut Gathered) {
        let own = spec.table.oid;
        match message {
            Message::Begin { commit, time, transaction } => {
                let is_in_snapshot = position.snapshot.as_ref().is_some_and(|seen| seen.has(transaction, commit));
                self.transaction =
                    Transaction { commit, time, is_known: commit < position.lsn || is_in_snapshot, changes: 0 };
                pass(position, commit);
            }
            Message::Commit { end } => pass(position, end),
            Message::Columns { table, names } if table == own => self.place_columns(spec, &names),
            Message::Row { table, old, new, is_whole } if table == own && self.count_change(position) => {
                self.add_row(spec, old, new, is_whole, out);
            }
            Message::Truncate { tables } if tables.contains(&own) && self.count_change(position) => {
                self.add("truncate", &[], true, out);
            }
            _ => {}
        }
    }

    /// Returns whether the change is one that has not been given.
    fn count_change(&mut self, position: &mut Position) -> bool {
        self.transaction.changes += 1;
        let is_new = !self.transaction.is_known && self.transaction.changes > position.changes;
        position.changes += u64::from(is_new);
        is_new
    }

    fn place_columns(&mut self, spec: &Spec, names: &[String]) {
        let columns = &spec.table.relation.columns;
        self.places = columns.iter().map(|column| names.iter().position(|name| *name == column.name)).collect();
        let differs = self.places.contains(&None) || names.len() != columns.len();
        if differs && !std::mem::replace(&mut self.has_told_of_columns, true) {
            let warning = format!(
                "some changes of {} have other columns than it had when the job started; those that they lack are null, \
                 and new ones are left out until the job is restarted",
                spec.table.relation.shown()
            );
            spec.database.monitor.log(LogLevel::Warn, &warning);
        }
    }

    /// An update that changes the key ends one row and starts another.
    fn add_row(&self, spec: &Spec, old: Option<Tuple<'_>>, new: Option<Tuple<'_>>, is_whole: bool, out: &mut Gathered) {
        match (old, new) {
            (Some(old), Some(mut new)) => {
                for (new, old) in new.iter_mut().zip(&old).filter(|(new, _)| **new == Cell::Unchanged && is_whole) {
                    *new = *old;
                }
                let mut key = spec.table.key.iter().filter_map(|&column| *self.places.get(column)?);
                if key.all(|place| old.get(place) == new.get(place)) {
                    self.add("update", &new, true, out);
                } else {
                    self.add("delete", &old, is_whole, out);
                    self.add("insert", &new, true, out);
                }
            }
            (Some(old), None) => self.add("delete", &old, is_whole, out),
            (None, Some(new)) => self.add(if is_whole { "insert" } else { "update" }, &new, true, out),
            (None, None) => {}
        }
    }

    fn add(&self, change: &'static str, tuple: &[Cell<'_>], is_whole: bool, out: &mut Gathered) {
        if !is_whole || tuple.contains(&Cell::Unchanged) {
            out.incomplete.push(out.stamps.len() as u32);
        }
        for column in 0..out.page.width() {
            out.page.push(match self.places.get(column).and_then(|place| tuple.get((*place)?)) {
                Some(Cell::Text(text)) => Some(text),
                _ => None,
            });
        }
        let Transaction { commit, time, changes, .. } = self.transaction;
        out.stamps.push(Stamp { change, lsn: commit, ordinal: changes, time });
    }
}

/// Notes that every transaction which commits before `lsn` has been given.
fn pass(position: &mut Position, lsn: Lsn) {
    if lsn > position.lsn {
        position.lsn = lsn;
        position.changes = 0;
        position.snapshot.take_if(|seen| seen.until <= lsn);
    }
}
