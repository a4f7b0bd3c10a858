//! The snapshot and then the changes, as one stream.
//!
//! All threads read the snapshot. Changes must keep their order, so in each round only one thread gives any.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::log::LogLevel;
use cofferdam_data::window::{END_OF_TIME, NO_TIME};
use cofferdam_engine::context::wall_time;
use cofferdam_engine::operator::{Emitter, StateSignature, Stream};
use cofferdam_engine::outage::Patience;
use cofferdam_engine::state::{Records, Saver};
use cofferdam_files::read::delivery::Delivery;
use cofferdam_files::read::timing::{Front, Stopwatch, Timing};

use super::feed::Feed;
use super::position::{Lsn, Position, Seen};
use super::rows::{Changes, Stamp};
use super::setup::{Slot, Table};
use crate::database::Database;
use crate::postgres::literal;
use crate::read::parts::Partitioning;
use crate::read::scan::Scan;
use crate::session::{Fault, Purpose, Reply, Session, one_row};

const POLL_INTERVAL: Duration = Duration::from_millis(200);
const RECONNECT_INTERVAL: Duration = Duration::from_secs(1);
/// The position, the table's OID, the phase, and the latest time among the rows.
const POSITION: &str = "position";
/// It says that this job made its slot.
const OWN_SLOT: &str = "own slot";

pub struct Spec {
    pub database: Arc<Database>,
    pub table: Arc<Table>,
    pub slot: Slot,
    pub takes_snapshot: bool,
    /// Whether the slot outlives a job that has ended for good.
    pub keeps_slot: bool,
    /// A preview makes no slot, and so shows only the snapshot.
    pub is_preview: bool,
    pub batch_rows: usize,
}

pub struct ChangeStream {
    spec: Arc<Spec>,
    delivery: Delivery,
    timing: Arc<Timing>,
    newest: AtomicI64,
    state: Mutex<State>,
    advancing: Mutex<Advancing>,
}

#[derive(Clone, Copy, Default, PartialEq, serde::Serialize, serde::Deserialize)]
enum Phase {
    #[default]
    BeforeSnapshot,
    InSnapshot,
    Following,
}

#[derive(Default)]
struct State {
    /// Whether this run has taken up the slot.
    has_slot: bool,
    /// Whether this job made the slot. One that it found may be another job's, so it never drops that.
    owns_slot: bool,
    phase: Phase,
    position: Position,
    /// The snapshot, with what its rows are stamped with.
    scan: Option<(Arc<Scan>, Stamp)>,
    feed: Option<Feed>,
    next_poll: Option<Instant>,
    /// The thread that gives this round's changes.
    reader: Option<ThreadId>,
    has_ended: bool,
    stopwatch: Stopwatch,
    quiet: i64,
}

/// The job's own slot, which follows its commits.
#[derive(Default)]
struct Advancing {
    prepared: Lsn,
    reached: Lsn,
    session: Option<Box<dyn Session>>,
}

impl ChangeStream {
    pub fn new(spec: Arc<Spec>, delivery: Delivery, timing: Arc<Timing>) -> Self {
        Self { spec, delivery, timing, newest: NO_TIME.into(), state: Mutex::default(), advancing: Mutex::default() }
    }

    fn deliver(&self, changes: &Changes, out: &mut dyn Emitter) -> Result<()> {
        let relation = &self.spec.table.relation;
        let (mut batch, mut errors) = changes.decode(&relation.columns)?;
        self.timing.stamp(&mut batch, &mut errors, || changes.stamps.iter().map(|stamp| stamp.time).collect())?;
        self.timing.observe(&self.newest, (0..batch.rows).map(|row| batch.times.at(row)));
        let place = |row: u32| {
            let Stamp { change, lsn, .. } = changes.stamps[row as usize];
            (lsn.0, format!("{change} {}", changes.cells.quote(row as usize, &relation.columns)))
        };
        self.delivery.deliver(&relation.label(), batch, errors, place, out)
    }

    fn advance_snapshot(&self, state: &mut State) -> Result<()> {
        let Spec { database, table, .. } = &*self.spec;
        match &state.scan {
            None if state.phase == Phase::BeforeSnapshot => {
                let scan =
                    Scan::new(database, &table.relation, table.relation.columns.clone(), &Partitioning::default())?;
                // Every change that follows has a greater `_lsn`.
                let lsn = Lsn(state.position.lsn.0.saturating_sub(1));
                state.scan = Some((Arc::new(scan), Stamp { change: "snapshot", lsn, ordinal: 0, time: wall_time() }));
                state.phase = Phase::InSnapshot;
            }
            Some((scan, _)) if scan.is_finished() => {
                let [end] = database.retry(async || {
                    one_row(database.connect(Purpose::Scan).await?.as_mut(), "SELECT pg_current_wal_insert_lsn()").await
                })?;
                state.position.snapshot = Some(Seen::parse(&scan.transactions(), end.parse()?)?);
                state.scan = None;
                state.phase = Phase::Following;
                database.monitor.log(LogLevel::Info, "read the snapshot, and now follows the changes");
            }
            _ => {}
        }
        Ok(())
    }

    /// The position moves only if the changes reach the caller.
    async fn poll(&self, state: &mut State) -> Reply<Changes> {
        let mut feed = match state.feed.take() {
            Some(feed) => feed,
            None => Feed::open(&self.spec, &state.position).await?,
        };
        let started = Instant::now();
        let mut position = state.position.clone();
        let changes = feed.next(&self.spec, &mut position).await?;
        // A server that takes long to answer gets as long to rest.
        state.next_poll = feed.is_idle().then(|| Instant::now() + POLL_INTERVAL.max(started.elapsed()));
        state.position = position;
        state.feed = Some(feed);
        Ok(changes)
    }

    async fn advance_slot(&self, advancing: &mut Advancing) -> Reply<()> {
        let mut session = match advancing.session.take() {
            Some(session) => session,
            None => self.spec.database.connect(Purpose::Scan).await?,
        };
        let slot = literal(&self.spec.slot.name);
        session.execute(&format!("SELECT pg_replication_slot_advance({slot}, '{}')", advancing.prepared)).await?;
        advancing.reached = advancing.prepared;
        advancing.session = Some(session);
        Ok(())
    }
}

impl Stream for ChangeStream {
    fn is_endless(&self) -> bool {
        true
    }

    fn signature(&self) -> StateSignature {
        let signature = StateSignature::of("table", self.spec.table.relation.shown());
        signature.and("slot", format!("`{}`", self.spec.slot.name)).with(self.timing.signature())
    }

    fn repeats_input_of(&self, _: std::time::SystemTime) -> Result<bool> {
        Ok(self.spec.takes_snapshot)
    }

    fn open(&self, saved: Records<'_>) -> Result<()> {
        let Spec { database, table, slot, takes_snapshot, is_preview, .. } = &*self.spec;
        database.outage.be_patient(Patience::Endless);
        let mut state = sync::lock(&self.state);
        let mut last_position = None;
        for record in saved {
            let record = record?;
            match record.kind.as_str() {
                OWN_SLOT => state.owns_slot = true,
                POSITION => last_position = Some(record),
                _ => return Err(record.unknown()),
            }
        }
        if let Some(record) = last_position {
            let (position, oid, phase, newest): (Position, u32, Phase, i64) = record.note()?;
            if oid != table.oid || phase == Phase::InSnapshot {
                return Err(Error::invalid(
                    "the checkpoint is of another table of that name, or of a snapshot that is gone",
                )
                .help("to start again from a new snapshot, use another `slot` and checkpoint folder"));
            }
            self.newest.store(newest, Relaxed);
            state.position = position;
            state.phase = phase;
            state.has_slot = true;
            return Ok(());
        }
        if !is_preview {
            (state.position.lsn, state.owns_slot) = database.retry(async || slot.create(database, table).await)?;
            state.has_slot = true;
            if state.owns_slot && !takes_snapshot {
                let warning = "the slot is new and there is no snapshot, so nothing from before now is given";
                database.monitor.log(LogLevel::Warn, warning);
            }
        }
        state.phase = if *takes_snapshot { Phase::BeforeSnapshot } else { Phase::Following };
        Ok(())
    }

    fn start_round(&self, is_draining: bool) -> Result<i64> {
        let state = &mut *sync::lock(&self.state);
        state.reader = None;
        self.advance_snapshot(state)?;
        // A snapshot's rows come in no order, and half of one is of no use to anybody.
        if state.phase != Phase::Following {
            return Ok(NO_TIME);
        }
        if is_draining || self.spec.is_preview {
            state.has_ended = true;
            return Ok(END_OF_TIME);
        }
        let lap = state.stopwatch.lap();
        state.quiet = if state.feed.as_ref().is_some_and(Feed::is_idle) { state.quiet + lap } else { 0 };
        Ok(self.timing.watermark([Front { newest: self.newest.load(Relaxed), quiet: state.quiet }].into_iter()))
    }

    fn read(&self, out: &mut dyn Emitter) -> Result<bool> {
        let database = &self.spec.database;
        let mut state = sync::lock(&self.state);
        if let Some((scan, stamp)) = state.scan.clone() {
            drop(state);
            let Some(cells) = scan.next(self.spec.batch_rows)? else { return Ok(false) };
            self.deliver(&Changes { stamps: vec![stamp; cells.rows], cells, incomplete: Vec::new() }, out)?;
            return Ok(true);
        }
        let thread = std::thread::current().id();
        if state.has_ended
            || state.next_poll.is_some_and(|due| Instant::now() < due)
            || *state.reader.get_or_insert(thread) != thread
        {
            return Ok(false);
        }
        let changes = match database.wait(self.poll(&mut state)) {
            Ok(changes) => changes,
            // The job goes on meanwhile, and can commit what it has.
            Err(Fault::Transient(cause)) => {
                database.outage.report(&cause);
                state.next_poll = Some(Instant::now() + RECONNECT_INTERVAL);
                return Ok(false);
            }
            Err(fault) => return Err(fault.into_error()),
        };
        database.outage.end();
        let has_more = state.next_poll.is_none();
        if changes.cells.rows > 0 {
            state.quiet = 0;
            drop(state);
            self.deliver(&changes, out)?;
        }
        Ok(has_more || changes.cells.rows > 0)
    }

    fn can_be_saved(&self) -> bool {
        sync::lock(&self.state).phase != Phase::InSnapshot
    }

    fn save(&self, saver: &mut Saver) -> Result<()> {
        let state = sync::lock(&self.state);
        saver.start_afresh();
        if state.owns_slot {
            saver.note(OWN_SLOT, ())?;
        }
        saver.note(POSITION, (&state.position, self.spec.table.oid, state.phase, self.newest.load(Relaxed)))
    }

    fn idle_for(&self) -> Duration {
        let due = sync::lock(&self.state).next_poll;
        due.map_or(Duration::ZERO, |due| due.saturating_duration_since(Instant::now()))
    }

    fn prepare(&self) {
        let lsn = sync::lock(&self.state).position.lsn;
        sync::lock(&self.advancing).prepared = lsn;
    }

    /// A slot that stays behind only keeps more of the log, so a failure here is left to the next commit.
    fn commit(&self) {
        let database = &self.spec.database;
        let mut advancing = sync::lock(&self.advancing);
        if advancing.prepared > advancing.reached
            && !database.outage.is_on()
            && let Err(Fault::Fatal(error)) = database.wait(self.advance_slot(&mut advancing))
        {
            database.monitor.log(LogLevel::Warn, &format!("cannot move the slot on: {}", error.message()));
        }
    }

    fn close(&self, is_for_good: bool) {
        let Spec { database, slot, keeps_slot, .. } = &*self.spec;
        let state = sync::lock(&self.state);
        if !state.has_slot {
            return;
        }
        let name = &slot.name;
        if !is_for_good || *keeps_slot || !state.owns_slot {
            let notice = format!("the slot `{name}` stays; if no job will go on from it, {}", slot.how_to_drop());
            database.monitor.log(if is_for_good { LogLevel::Warn } else { LogLevel::Info }, &notice);
            return;
        }
        match slot.remove(database) {
            Ok(()) => database.monitor.log(LogLevel::Info, &format!("dropped the replication slot `{name}`")),
            Err(fault) => {
                let cause = fault.into_error();
                let warning = format!("cannot drop the slot `{name}`: {}; {}", cause.message(), slot.how_to_drop());
                database.monitor.log(LogLevel::Warn, &warning);
            }
        }
    }
}
