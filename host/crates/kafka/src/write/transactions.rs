//! Writing each record once.
//!
//! Records wait until a checkpoint has them, and only then go to Kafka, in transactions. Each transaction also commits a
//! *mark*, as the offset of a consumer group of the sink's own. The mark counts all the batches that have been sent, and
//! names the commit that the last ones belong to. After a failure or a kill, it says which batches are yet to be sent. One
//! that the checkpoint cannot account for is another copy's.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::log::LogLevel;
use cofferdam_data::row::{Batch, key};
use cofferdam_engine::monitor::Monitor;
use cofferdam_engine::state::{Backlog, MemoryBudget, Records, Saver, Stored};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::producer::Producer;
use rdkafka::{Offset, TopicPartitionList};

use super::producer::Sender;
use crate::client::{Attempt, Cluster, TIMEOUT};
use crate::events::Events;

/// So much brings the next checkpoint forward, and ends a transaction.
const TRANSACTION_BYTES: usize = 32 << 20;
const MOST_HALVINGS: u32 = 10;
/// Kafka forgets a group that is long unused, so an idle job sets its mark again this often.
const RENEWAL: Duration = Duration::from_secs(3600);
const COMMIT: &str = "commit";

pub struct Transactions {
    cluster: Cluster,
    /// The transactional id, and the group's name.
    id: String,
    allows_duplicates: bool,
    monitor: Arc<Monitor>,
    memory: Arc<MemoryBudget>,
    state: Mutex<State>,
    /// The records that have come since the last commit was prepared, and their bytes.
    new_records: Mutex<(Vec<Stored>, usize)>,
}

#[derive(Default)]
struct State {
    /// The records of the commit that has been prepared.
    waiting: Backlog,
    /// That commit's name, which is random. It is empty in checkpoint formats 1 and 2.
    commit: String,
    /// How many batches came before those that wait.
    earlier: u64,
    session: Option<Session>,
    /// Each failure halves the next transaction, since a slow cluster may not take a whole one before it times out.
    halvings: u32,
    /// How many times the broker has found the client's batches too large. Each makes them a quarter of the size.
    splits: u32,
}

struct Session {
    sender: Sender,
    group: BaseConsumer<Events>,
    /// How many batches Kafka has in all, and how many of those that wait.
    total: u64,
    sent: usize,
    /// When the mark was last set, if that was in this session.
    marked: Option<Instant>,
}

struct Mark {
    total: u64,
    /// The commit's name, a space, and how many of its batches have been sent.
    note: String,
}

impl Transactions {
    pub fn new(
        cluster: Cluster,
        job_id: &str,
        allows_duplicates: bool,
        monitor: &Arc<Monitor>,
        memory: &Arc<MemoryBudget>,
    ) -> Self {
        let prefix = cluster.config.get("transactional.id").unwrap_or("cofferdam");
        Self {
            id: format!("{prefix}-{job_id}-{:016x}", key::hash(monitor.transform.as_bytes())),
            cluster,
            allows_duplicates,
            monitor: monitor.clone(),
            memory: memory.clone(),
            state: Mutex::default(),
            new_records: Mutex::default(),
        }
    }

    /// Finishes the checkpoint's commit. Connecting also ends a transaction that a killed run left open, which readers wait for.
    pub fn resume(&self, saved: Records<'_>) -> Result<()> {
        let mut state = sync::lock(&self.state);
        for record in saved {
            match record? {
                record if record.kind == Backlog::KIND => state.waiting.push(self.memory.store(record.rows()?)?),
                record if record.kind == COMMIT => state.commit = record.note()?,
                record => state.earlier = record.note()?,
            }
        }
        drop(state);
        self.commit()
    }

    pub fn keep(&self, records: Batch) -> Result<()> {
        let bytes = records.bytes() + Batch::OVERHEAD;
        let records = self.memory.store(records)?;
        let (batches, total) = &mut *sync::lock(&self.new_records);
        batches.push(records);
        *total += bytes;
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        sync::lock(&self.new_records).1 >= TRANSACTION_BYTES
    }

    pub fn prepare(&self) {
        let (batches, _) = std::mem::take(&mut *sync::lock(&self.new_records));
        let mut state = sync::lock(&self.state);
        state.commit = format!("{:032x}", rand::random::<u128>());
        for records in batches {
            state.waiting.push(records);
        }
    }

    /// Gives up the records that have been prepared, for another process to send.
    pub fn take_prepared(&self) -> Vec<Stored> {
        sync::lock(&self.state).waiting.take()
    }

    pub fn save(&self, saver: &mut Saver) -> Result<()> {
        let state = &mut *sync::lock(&self.state);
        saver.start_afresh();
        saver.note("earlier batches", state.earlier)?;
        saver.note(COMMIT, &state.commit)?;
        state.waiting.save_new(saver, ())
    }

    pub fn commit(&self) -> Result<()> {
        let state = &mut *sync::lock(&self.state);
        let total = self.cluster.outage.retry(|| {
            // After a failure, only a new session can know what became of the transaction.
            let mut session =
                match state.session.take().map_or_else(|| self.connect(state), |session| Ok(Ok(session)))? {
                    Ok(session) => session,
                    Err(cause) => return Ok(Err(cause)),
                };
            while session.sent < state.waiting.batches().len()
                || session.marked.is_none_or(|time| time.elapsed() > RENEWAL)
            {
                let sent = self.send_some(&mut session, state)?;
                if let Some(error) =
                    sent.as_ref().err().filter(|error| is_too_large(error) && self.batch_bytes(state) > 1)
                {
                    state.splits += 1;
                    return Ok(Err(error.to_string()));
                }
                if let Err(cause) = self.cluster.judge(session.sender.producer.context(), sent)? {
                    state.halvings = MOST_HALVINGS.min(state.halvings + 1);
                    return Ok(Err(cause));
                }
            }
            session.sent = 0;
            Ok(Ok(state.session.insert(session).total))
        })?;
        state.waiting = Backlog::default();
        state.earlier = total;
        state.halvings = state.halvings.saturating_sub(1);
        Ok(())
    }

    fn batch_bytes(&self, state: &State) -> u64 {
        let bytes: u64 = self.cluster.config.get("batch.size").and_then(|bytes| bytes.parse().ok()).unwrap_or(1);
        (bytes >> (2 * state.splits)).max(1)
    }

    fn connect(&self, state: &State) -> Attempt<Session> {
        let batch_bytes = self.batch_bytes(state).to_string();
        let changes = [
            ("transactional.id", &*self.id),
            ("acks", "all"),
            ("batch.size", &batch_bytes),
            // A client that starts over from its first servers waits for ever for the group's old coordinator.
            ("metadata.recovery.strategy", "none"),
        ];
        let sender = Sender::connect(&self.cluster, &changes)?;
        let mut of_group = self.cluster.clone();
        of_group.config.remove("transactional.id");
        let group: BaseConsumer<Events> = of_group.client(&[
            ("group.id", &self.id),
            ("enable.auto.commit", "false"),
            ("isolation.level", "read_committed"),
        ])?;
        // It may need a token.
        group.poll(Duration::from_millis(1));
        let mark = match sender.call(|producer| producer.init_transactions(TIMEOUT))?.map(|()| self.read_mark(&group)) {
            // Whether such a transaction was committed cannot be told from here, so it is not ended either way.
            Ok(Err(KafkaError::MetadataFetch(Code::OperationTimedOut))) => {
                return Ok(Err(format!(
                    "it does not give the offsets of the group `{}`; if that lasts, a broker has left a transaction open, \
             which `kafka-transactions.sh find-hanging` shows",
                    self.id
                )));
            }
            mark => mark.and_then(|mark| mark),
        };
        match self.cluster.judge(sender.producer.context(), mark)? {
            Ok(mark) => {
                let sent = self.sent_before(mark.as_ref(), state)?;
                // One that is missing is set at once, so that a later run can tell that it has been forgotten.
                let marked = mark.is_some().then(Instant::now);
                Ok(Ok(Session {
                    sender,
                    group,
                    total: mark.map_or(0, |mark| mark.total).max(state.earlier),
                    sent,
                    marked,
                }))
            }
            Err(cause) => Ok(Err(cause)),
        }
    }

    /// How many of the waiting batches Kafka has. It fails where going on could write records twice.
    fn sent_before(&self, mark: Option<&Mark>, state: &State) -> Result<usize> {
        let waiting = state.waiting.batches().len();
        let is_unnamed = state.commit.is_empty();
        let own = mark.and_then(|mark| match mark.note.split_once(' ') {
            Some((commit, sent)) => sent.parse().ok().filter(|_| commit == state.commit),
            None => mark.total.checked_sub(state.earlier).map(|sent| sent as usize).filter(|_| is_unnamed),
        });
        let topics = &self.cluster.topics;
        let doubt = match (mark, own) {
            (_, Some(sent)) if sent <= waiting && waiting > 0 => return Ok(sent),
            (Some(mark), _) if mark.total == state.earlier => return Ok(0),
            (Some(mark), _) if mark.total > state.earlier => {
                format!(
                    "another copy of this job has written to {topics} since this checkpoint, or the checkpoint is an old copy"
                )
            }
            _ if waiting == 0 || is_unnamed && state.earlier == 0 => return Ok(0),
            _ => format!(
                "Kafka has forgotten whether the checkpoint's records were written to {topics}, as it does after some days"
            ),
        };
        // The earlier formats did not always set a mark, so its absence says little.
        if self.allows_duplicates || is_unnamed && mark.is_none() {
            self.monitor.log(LogLevel::Warn, &format!("{doubt}; some records may be written twice"));
            return Ok(0);
        }
        Err(Error::failed(doubt)
            .help("to go on, though some records may be written twice, set `allow_duplicates: true` on this sink"))
    }

    fn read_mark(&self, group: &BaseConsumer<Events>) -> KafkaResult<Option<Mark>> {
        let mut wanted = TopicPartitionList::new();
        wanted.add_partition(&self.cluster.topics.names()[0], 0);
        let marks = group.committed_offsets(wanted, TIMEOUT)?;
        let mark = marks.elements().into_iter().next().ok_or(KafkaError::OffsetFetch(Code::NoOffset))?;
        mark.error()?;
        let total = mark.offset().to_raw().and_then(|total| total.try_into().ok());
        Ok(total.map(|total| Mark { total, note: mark.metadata().to_owned() }))
    }

    fn offsets_of(&self, mark: Mark) -> KafkaResult<TopicPartitionList> {
        let mut list = TopicPartitionList::new();
        let mut entry = list.add_partition(&self.cluster.topics.names()[0], 0);
        entry.set_offset(Offset::Offset(mark.total as i64))?;
        entry.set_metadata(mark.note);
        Ok(list)
    }

    /// One transaction.
    fn send_some(&self, session: &mut Session, state: &State) -> Result<KafkaResult<()>> {
        let Session { sender, group, .. } = &*session;
        let mut result = sender.producer.begin_transaction();
        let (mut sent, mut bytes) = (session.sent, 0);
        while result.is_ok()
            && bytes < TRANSACTION_BYTES >> state.halvings
            && let Some(records) = state.waiting.batches().get(sent)
        {
            let records = records.read()?;
            (result, bytes, sent) = (sender.send(&records)?, bytes + records.bytes(), sent + 1);
        }
        let result = if result.is_ok() { sender.flush()? } else { result };
        let total = session.total + (sent - session.sent) as u64;
        let membership = group.group_metadata().ok_or(KafkaError::ConsumerCommit(Code::UnknownGroup));
        let mark = result.and_then(|()| {
            Ok((self.offsets_of(Mark { total, note: format!("{} {sent}", state.commit) })?, membership?))
        });
        let ended = sender.call(move |producer| {
            // When a transaction fails, its records only say that they were dropped. Any further call gives the cause.
            let (mark, membership) = mark.map_err(|error| match producer.begin_transaction() {
                Err(KafkaError::Transaction(cause)) if cause.txn_requires_abort() => KafkaError::Transaction(cause),
                _ => error,
            })?;
            producer.send_offsets_to_transaction(&mark, &membership, TIMEOUT)?;
            producer.commit_transaction(TIMEOUT)
        });
        Ok(ended?.map(|()| (session.total, session.sent, session.marked) = (total, sent, Some(Instant::now()))))
    }
}

fn is_too_large(error: &KafkaError) -> bool {
    matches!(error.rdkafka_error_code(), Some(Code::MessageSizeTooLarge | Code::MessageBatchTooLarge))
}
