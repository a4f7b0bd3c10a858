//! The one transaction in which a job writes to a database.
//!
//! Rows go into it as they come, which is how the database gets to refuse single ones. It commits at the job's end, or in
//! a stream after each checkpoint. A server with default settings cannot keep a prepared transaction, so the [`Journal`]
//! stands in for that: if the connection or the process is lost, a new transaction does it all again, less what each
//! sink's [`Mark`] shows to be committed.
//!
//! A row that was taken at first can be refused then, if someone else has changed the table. Nothing commits until that
//! row is a dead letter, and a checkpoint knows it.

use std::sync::{Arc, Mutex};

use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::failure::{Failures, merge_failures};
use cofferdam_data::row::{Batch, Schema};
use cofferdam_engine::operator::Run;
use cofferdam_engine::outage::Patience;
use cofferdam_engine::state::{Records, Saver, Stored};

use super::isolate;
use super::journal::{Journal, Member, Refused};
use super::mark::Mark;
use super::options::Options;
use super::target::Target;
use crate::database::Database;
use crate::dialect::Dialect;
use crate::session::{Fault, Purpose, Reply, Session};

/// Each constraint is checked at once, while its row can still be blamed. A commit must be on disk when it returns.
const POSTGRES_BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET CONSTRAINTS ALL IMMEDIATE; \
    SELECT set_config('synchronous_commit', 'local', true) WHERE current_setting('synchronous_commit') = 'off'";
/// It follows the entries that are due.
const DUE_SAVEPOINT: &str = "SAVEPOINT cofferdam_due";

pub struct Transaction {
    database: Arc<Database>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    journal: Journal,
    /// For each of the journal's members, once it is open.
    destinations: Vec<Option<Destination>>,
    /// Whoever uses it takes it, and puts it back only if all went well.
    link: Option<Link>,
    /// Whether the next commit can be left to a later one, or to a later run.
    may_wait: bool,
    /// Whether rows have been refused since the last checkpoint, which then lacks their dead letters.
    has_new_refusals: bool,
}

struct Destination {
    target: Arc<Target>,
    mark: Option<Mark>,
}

struct Link {
    session: Box<dyn Session>,
    /// How many of the journal's entries the open transaction has, or none between transactions.
    applied: Option<usize>,
    /// The journal's `due` when the savepoint was made.
    savepoint: Option<u64>,
}

impl Transaction {
    pub fn new(database: Arc<Database>) -> Self {
        Self { database, state: Mutex::default() }
    }

    /// Adds a member, and returns its position.
    pub fn join(&self) -> usize {
        let mut state = sync::lock(&self.state);
        state.journal.members.push(Member::default());
        state.destinations.push(None);
        state.destinations.len() - 1
    }

    /// `id` names the member's mark, if it needs one. The last member to open finishes a commit that was cut short.
    pub fn open(
        &self,
        member: usize,
        options: &Options,
        id: Option<&str>,
        run: &Run,
        saved: Records<'_>,
    ) -> Result<Arc<Target>> {
        let database = &self.database;
        let mut state = sync::lock(&self.state);
        let is_resumed =
            state.journal.restore(member, &options.schema, saved, |rows| database.job.memory.store(rows))?;
        if run.is_continuous || is_resumed {
            database.outage.be_patient(if run.is_continuous { Patience::Endless } else { Patience::Bounded });
        }
        let destination = database.retry(async || {
            let mut link = state.take_link(database).await?;
            let session = link.session.as_mut();
            let target = Target::open(session, database.dialect, options).await?;
            let mark = match id {
                Some(id) => Some(Mark::open(session, database.dialect, target.table.as_ref(), id, !is_resumed).await?),
                None => None,
            };
            state.link = Some(link);
            Ok(Destination { target: Arc::new(target), mark })
        });
        let target =
            state.destinations[member].insert(destination.map_err(|error| error.at(options.span))?).target.clone();
        if options.replaces && !is_resumed {
            state.journal.push(member, None);
        }
        state.may_wait = !run.is_finished;
        if state.destinations.iter().all(Option::is_some) {
            database.retry(async || state.commit(database).await)?;
        }
        Ok(target)
    }

    /// Returns the rows that were not written. Unless it `goes_on`, the job must fail if there is one.
    pub fn write(&self, member: usize, target: &Target, batch: &Batch, goes_on: bool) -> Result<Failures> {
        let database = &self.database;
        let (groups, mut failures) = target.encode(batch)?;
        if !goes_on && !failures.is_empty() {
            return Ok(failures);
        }
        let mut state = sync::lock(&self.state);
        let (mut link, refused) = database.retry(async || {
            let mut link = state.catch_up(database, u64::MAX).await?;
            let refused = isolate::write(link.session.as_mut(), &groups, goes_on).await;
            Ok((link, refused.map_err(|fault| fault.during("write the rows"))?))
        })?;
        merge_failures(&mut failures, refused);
        state
            .journal
            .push(member, Some(database.job.memory.store(batch.without(failures.iter().map(|(row, _)| *row))?)?));
        link.applied = Some(state.journal.entries.len());
        state.link = Some(link);
        Ok(failures)
    }

    /// Writes what the journal has and the transaction lacks. Returns the member's rows that were refused on the way.
    pub fn take_refused(&self, member: usize) -> Result<Vec<Refused>> {
        let mut state = sync::lock(&self.state);
        if state.link.as_ref().and_then(|link| link.applied).unwrap_or(0) < state.journal.entries.len() {
            state.link = Some(self.database.retry(async || state.catch_up(&self.database, u64::MAX).await)?);
        }
        Ok(state.journal.take_refused(member))
    }

    /// Makes all that was written part of the next commit, which `may_wait` for a later one.
    pub fn prepare(&self, may_wait: bool) -> Result<()> {
        let mut state = sync::lock(&self.state);
        state.may_wait = may_wait;
        state.has_new_refusals = state.journal.members.iter().any(|member| !member.refused.is_empty());
        if state.journal.due_count() == state.journal.entries.len() {
            return Ok(());
        }
        // The savepoint also shows that the transaction is still there.
        let mut link = self.database.retry(async || {
            let mut link = state.catch_up(&self.database, u64::MAX).await?;
            link.session.execute(DUE_SAVEPOINT).await?;
            Ok(link)
        })?;
        state.journal.make_due();
        link.savepoint = Some(state.journal.due);
        state.link = Some(link);
        state.can_commit().map(drop)
    }

    pub fn save(&self, member: usize, schema: &Schema, saver: &mut Saver) -> Result<()> {
        sync::lock(&self.state).journal.save(member, schema, saver)
    }

    /// Rolls back, by closing the connection. Returns the rows that the database had taken.
    pub fn abandon(&self) -> Vec<Stored> {
        let mut state = sync::lock(&self.state);
        state.link = None;
        state.journal.entries.drain(..).filter_map(|entry| entry.rows).collect()
    }

    /// Adds rows that the database has taken in a transaction that was abandoned.
    pub fn adopt(&self, member: usize, rows: Batch) -> Result<()> {
        let rows = self.database.job.memory.store(rows)?;
        sync::lock(&self.state).journal.push(member, Some(rows));
        Ok(())
    }

    pub fn commit(&self) -> Result<()> {
        let mut state = sync::lock(&self.state);
        self.database.retry(async || state.commit(&self.database).await)
    }
}

impl State {
    async fn take_link(&mut self, database: &Database) -> Reply<Link> {
        Ok(match self.link.take() {
            Some(link) => link,
            None => Link { session: database.connect(Purpose::Values).await?, applied: None, savepoint: None },
        })
    }

    /// A link whose open transaction has all entries with numbers below `end`.
    async fn catch_up(&mut self, database: &Database, end: u64) -> Reply<Link> {
        let mut link = self.take_link(database).await?;
        let mut applied = match link.applied {
            Some(applied) => applied,
            None => self.begin(database, link.session.as_mut()).await.map(|()| 0)?,
        };
        while self.journal.entries.get(applied).is_some_and(|entry| entry.number < end) {
            self.apply(database, link.session.as_mut(), applied).await?;
            applied += 1;
        }
        link.applied = Some(applied);
        Ok(link)
    }

    async fn begin(&mut self, database: &Database, session: &mut dyn Session) -> Reply<()> {
        session
            .execute(if database.dialect == Dialect::Postgres { POSTGRES_BEGIN } else { "START TRANSACTION" })
            .await?;
        for (member, destination) in self.destinations.iter().enumerate() {
            if let Some(Destination { mark: Some(mark), .. }) = destination {
                let committed = mark.lock(session, self.journal.members[member].committed..=self.journal.due).await?;
                self.journal.confirm(member, committed);
            }
        }
        Ok(())
    }

    async fn apply(&mut self, database: &Database, session: &mut dyn Session, position: usize) -> Reply<()> {
        let entry = &self.journal.entries[position];
        let destination =
            self.destinations[entry.member].as_ref().ok_or_else(|| Error::internal("a sink is not open"))?;
        let Some(rows) = &entry.rows else {
            // TRUNCATE would keep readers waiting until the job ends, and in MySQL it commits.
            let table = destination.target.table.as_ref().ok_or_else(|| Error::internal("a query has no table"))?;
            let deleted = session.execute(&format!("DELETE FROM {}", table.sql(database.dialect))).await;
            return deleted.map_err(|fault| fault.during(&format!("empty `{table}`")));
        };
        let rows = rows.read()?;
        let (groups, mut failures) = destination.target.encode(&rows)?;
        let refused = isolate::write(session, &groups, true).await;
        merge_failures(&mut failures, refused.map_err(|fault| fault.during("write the rows"))?);
        if !failures.is_empty() {
            let (positions, failures): (Vec<u32>, Vec<_>) = failures.into_iter().unzip();
            let kept = database.job.memory.store(rows.without(positions.iter().copied())?)?;
            self.journal.refuse(position, kept, rows.take(&positions)?, (0..).zip(failures).collect());
            self.has_new_refusals = true;
        }
        Ok(())
    }

    /// Whether the checkpoint has the dead letter of each refused row. It fails if the commit cannot wait for one.
    fn can_commit(&self) -> Result<bool> {
        let mut refused =
            self.journal.members.iter().flat_map(|member| &member.refused).flat_map(|refused| &refused.failures);
        match refused.next() {
            Some((_, failure)) if !self.may_wait => Err(Error::failed(format!(
                "the transaction was lost, and when it was done again, the database refused a row that it had taken: {}",
                failure.message
            ))
            .help("someone else has changed the table; nothing more was committed")),
            _ => Ok(!(self.has_new_refusals && self.may_wait)),
        }
    }

    async fn commit(&mut self, database: &Database) -> Reply<()> {
        let due = self.journal.due;
        if self.journal.due_count() == 0 {
            return Ok(());
        }
        // Rows that came after the checkpoint must wait for the next.
        if let Some(mut link) = self.link.take_if(|link| link.applied > Some(self.journal.due_count()))
            && link.savepoint == Some(due)
        {
            link.session.execute(&format!("ROLLBACK TO {DUE_SAVEPOINT}")).await?;
            self.link = Some(Link { applied: Some(self.journal.due_count()), ..link });
        }
        let mut link = self.catch_up(database, due).await?;
        if !self.can_commit()? {
            self.link = Some(link);
            return Ok(());
        }
        let marks =
            Vec::from_iter(self.destinations.iter().flatten().filter_map(|destination| destination.mark.as_ref()));
        for mark in &marks {
            mark.set(link.session.as_mut(), due).await?;
        }
        match link.session.execute("COMMIT").await {
            Err(Fault::Transient(cause)) if marks.is_empty() => {
                let error =
                    Error::failed(format!("the commit got no answer, so either all rows are written or none: {cause}"));
                return Err(error.help("with `--checkpoint-dir`, a job can tell which, and finishes by itself").into());
            }
            committed => committed.map_err(|fault| fault.during("commit"))?,
        }
        for member in 0..self.destinations.len() {
            self.journal.confirm(member, due);
        }
        self.link = Some(Link { applied: None, savepoint: None, ..link });
        Ok(())
    }
}
