//! Topics as a stream: their records, and the watermark that their partitions give.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Once, OnceLock};
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::log::LogLevel;
use cofferdam_data::row::{Batch, ConversionErrors, PerRow};
use cofferdam_data::window::{END_OF_TIME, NO_TIME};
use cofferdam_engine::context::Division;
use cofferdam_engine::operator::{Emitter, StateSignature, Stream};
use cofferdam_engine::splits::Readers;
use cofferdam_engine::state::{Records, Saver};
use cofferdam_files::read::delivery::{Delivery, Unreadable};
use cofferdam_files::read::timing::{Front, NOTICEABLE_QUIET, Stopwatch, Timing};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset};

use super::metadata::{Metadata, time_of};
use super::partitions::{Offsets, Partition, PartitionScanner, Place, Reader, offsets_in};
use super::payload::Payload;
use super::start::{Saved, Start};
use crate::client::{Cluster, Layout};
use crate::events::Events;

const SLICE_BYTES: usize = 4 << 20;

/// Records of one partition that came one after another.
struct Run {
    place: Place,
    /// Where the partition's latest time is noted.
    newest: Arc<AtomicI64>,
    rows: std::ops::Range<usize>,
}

pub struct ReadSpec {
    pub cluster: Cluster,
    pub payload: Payload,
    pub metadata: Metadata,
    pub start: Start,
    /// Makes it a bounded source, which ends after so many microseconds.
    pub time_limit: Option<i64>,
    pub batch_rows: usize,
}

pub struct Subscription {
    plan: ReadSpec,
    delivery: Delivery,
    timing: Arc<Timing>,
    open: OnceLock<(PartitionScanner, Arc<Reader>)>,
    /// Set where a cluster's subtasks share the partitions.
    readers: OnceLock<Arc<Readers>>,
    stopwatch: Mutex<Stopwatch>,
    time_spent: AtomicI64,
    /// Whether the last read left nothing in the client.
    has_caught_up: AtomicBool,
    has_ended: AtomicBool,
    /// Each partition's next offset, as of the commit that is running.
    prepared: Mutex<Offsets>,
    commit_warning: Once,
    tombstone_notice: Once,
}

impl Subscription {
    pub fn new(plan: ReadSpec, delivery: Delivery, timing: Arc<Timing>) -> Self {
        Self {
            plan,
            delivery,
            timing,
            open: OnceLock::default(),
            readers: OnceLock::default(),
            stopwatch: Mutex::default(),
            time_spent: AtomicI64::default(),
            has_caught_up: AtomicBool::default(),
            has_ended: AtomicBool::default(),
            prepared: Mutex::default(),
            commit_warning: Once::new(),
            tombstone_notice: Once::new(),
        }
    }

    fn reader(&self) -> Result<&Reader> {
        self.open.get().map(|(_, reader)| &**reader).ok_or_else(|| Error::internal("a topic is not open"))
    }

    /// A new client, and the topics' partitions.
    fn connect(&self) -> Result<(Arc<Reader>, Layout)> {
        let cluster = &self.plan.cluster;
        // The client needs a group's name, even if it never joins or commits.
        let group: &[_] = if cluster.config.get("group.id").is_some() { &[] } else { &[("group.id", "cofferdam")] };
        let mut consumer: BaseConsumer<Events> = cluster.client(group)?;
        let alarm = self.delivery.job.alarm.clone();
        consumer.set_nonempty_callback(move || alarm.ring());
        let layout =
            cluster.connect(consumer.client(), || while consumer.poll(Duration::from_millis(5)).is_some() {})?;
        let division = self.readers.get().map_or(Division::WHOLE, |readers| readers.division);
        Ok((Arc::new(Reader::new(cluster, consumer, &self.delivery.monitor, division)), layout))
    }

    /// Takes the records that the client has. All of them must be emitted.
    fn poll<'a>(&self, reader: &'a Reader) -> Result<(Vec<BorrowedMessage<'a>>, Vec<Run>)> {
        let partitions = &mut reader.assignment().partitions;
        let mut records = Vec::new();
        let mut runs = Vec::<Run>::new();
        let mut bytes = 0;
        self.has_caught_up.store(false, Relaxed);
        while records.len() < self.plan.batch_rows && bytes < SLICE_BYTES {
            match reader.consumer.poll(Duration::ZERO) {
                Some(Ok(record)) => {
                    let (topic, number) = (record.topic(), record.partition());
                    let earlier = runs
                        .last()
                        .map(|run| &run.place)
                        .filter(|place| place.number == number && *place.topic == *topic);
                    let new = earlier.is_none().then(|| Place { topic: topic.into(), number });
                    let Some(partition) = earlier.or(new.as_ref()).and_then(|place| partitions.get_mut(place)) else {
                        continue;
                    };
                    (partition.next, partition.is_at_end) = (record.offset() + 1, false);
                    runs.extend(new.map(|place| Run {
                        place,
                        newest: partition.newest.clone(),
                        rows: records.len()..records.len(),
                    }));
                    runs.iter_mut().rev().take(1).for_each(|run| run.rows.end += 1);
                    bytes += record.payload_len() + record.key_len();
                    records.push(record);
                }
                Some(Err(KafkaError::PartitionEOF(number))) => note_end(reader, partitions, number),
                Some(Err(error)) => self.check(reader, error)?,
                None => {
                    self.has_caught_up.store(true, Relaxed);
                    break;
                }
            }
        }
        Ok((records, runs))
    }

    /// A record with no value has no fields to give. It is a row only if the rows can say that it is a tombstone.
    fn keeps_tombstones(&self) -> bool {
        self.plan.metadata.tells_tombstones || !matches!(self.plan.payload, Payload::Rows(_))
    }

    fn skip_tombstones(&self, records: &mut Vec<BorrowedMessage<'_>>, runs: &mut [Run]) {
        let mut kept = 0;
        for run in runs {
            let count = records[run.rows.clone()].iter().filter(|record| record.payload().is_some()).count();
            run.rows = kept..kept + count;
            kept += count;
        }
        if kept < records.len() {
            self.delivery.count("tombstones", records.len() - kept);
            let notice =
                "records with no value are counted, and give no row; to keep them, add `tombstone` to `metadata`";
            self.tombstone_notice.call_once(|| self.delivery.log(LogLevel::Warn, notice));
            records.retain(|record| record.payload().is_some());
        }
    }

    /// Gives the rows their times, and tells each partition of them.
    fn stamp(
        &self,
        batch: &mut Batch,
        records: &[BorrowedMessage<'_>],
        runs: &[Run],
        conversion_errors: &mut ConversionErrors,
    ) -> Result<()> {
        let own_time = |row: usize| time_of(&records[row]).unwrap_or(NO_TIME);
        let lacks_field = |row: usize| {
            self.plan.metadata.tells_tombstones && self.timing.has_field() && records[row].payload().is_none()
        };
        let unreadable: Vec<u32> = conversion_errors.iter().map(|(row, _)| *row).collect();
        self.timing.stamp(batch, conversion_errors, || (0..records.len()).map(own_time).collect())?;
        for Run { place, newest, rows } in runs {
            // A partition that gets nothing but dead letters must still go idle.
            if self.timing.observe(newest, rows.clone().map(|row| batch.times.at(row))) {
                self.reader()?.assignment().partitions.entry(place.clone()).and_modify(|partition| partition.quiet = 0);
            }
        }
        // A tombstone has no field to tell its time, so it gets its partition's, and moves no watermark.
        let timeless: Vec<_> = conversion_errors
            .extract_if(.., |(row, _)| lacks_field(*row as usize) && !unreadable.contains(row))
            .collect();
        if !timeless.is_empty() {
            let mut times: Vec<i64> = (0..batch.rows).map(|row| batch.times.at(row)).collect();
            for row in timeless.into_iter().map(|(row, _)| row as usize) {
                let newest = runs[runs.partition_point(|run| run.rows.end <= row)].newest.load(Relaxed);
                times[row] = if newest == NO_TIME { own_time(row) } else { newest };
            }
            batch.times = PerRow::Each(times.into());
        }
        Ok(())
    }

    /// A partition with no records holds the watermark, since its producer may only be behind. This says so, once for
    /// each partition that the others have left behind.
    fn report_quiet_partitions(&self, partitions: &mut BTreeMap<Place, Partition>) {
        let newest = partitions.values().map(|partition| partition.front().newest).max().unwrap_or(NO_TIME);
        let mut quiet = BTreeMap::<&str, Vec<String>>::new();
        for (place, partition) in partitions {
            let front = partition.front();
            let is_behind = front.newest < newest.saturating_sub(self.timing.out_of_order().max(NOTICEABLE_QUIET));
            if is_behind && front.quiet >= NOTICEABLE_QUIET && !partition.is_reported {
                partition.is_reported = true;
                quiet.entry(&place.topic).or_default().push(place.number.to_string());
            }
        }
        for (topic, numbers) in quiet {
            let noun = if numbers.len() == 1 { "partition" } else { "partitions" };
            let warning = format!(
                "the watermark, and any windows, wait for records in {noun} {} of `{topic}`; \
         to go on without a quiet partition, set `idle_timeout` in `watermark`",
                numbers.join(", ")
            );
            self.delivery.log(LogLevel::Warn, &warning);
        }
    }

    /// The client tries again by itself, after most errors.
    fn check(&self, reader: &Reader, error: KafkaError) -> Result<()> {
        let reason = || reader.consumer.context().trouble().map_or_else(|| error.to_string(), |(_, reason)| reason);
        let topics = &self.plan.cluster.topics;
        match error {
            KafkaError::MessageConsumption(Code::AutoOffsetReset | Code::OffsetOutOfRange) => {
                Err(Error::failed(format!("{topics} no longer has the records that come next: {}", reason()))
                    .help("to go on without them, set `auto.offset.reset: earliest` in `consumer_config`"))
            }
            KafkaError::MessageConsumptionFatal(_)
            | KafkaError::MessageConsumption(
                Code::BadMessage | Code::BadCompression | Code::NotImplemented | Code::TopicAuthorizationFailed,
            ) => Err(Error::failed(format!("cannot read {topics}: {}", reason()))),
            _ => Ok(()),
        }
    }
}

/// The client says which number a partition has whose end it has met, but not which topic.
fn note_end(reader: &Reader, partitions: &mut BTreeMap<Place, Partition>, number: i32) {
    // The marks of transactions have offsets too.
    let reached = reader.consumer.position().and_then(|all| offsets_in(&all)).unwrap_or_default();
    for (place, partition) in partitions.iter_mut().filter(|(place, _)| place.number == number) {
        partition.next = reached.get(place).map_or(partition.next, |&next| next.max(partition.next));
        partition.is_at_end |=
            reader.cluster.topics.only().is_some() || (0..=partition.next).contains(&reader.high_watermark(place));
    }
}

impl Stream for Subscription {
    fn is_endless(&self) -> bool {
        self.plan.time_limit.is_none()
    }

    fn is_divisible(&self) -> bool {
        true
    }

    fn divide(&self, readers: Arc<Readers>) {
        self.readers.get_or_init(|| readers);
    }

    fn signature(&self) -> StateSignature {
        // Each of several topics has its own offsets, so they may come and go.
        let topic = self.plan.cluster.topics.only().map_or("one of several".into(), |topic| format!("`{topic}`"));
        self.timing.signature().and("topic", topic)
    }

    /// A job that starts at the end, or goes on from its group's offsets, reads only new records.
    fn repeats_input_of(&self, _: SystemTime) -> Result<bool> {
        let cluster = &self.plan.cluster;
        if self.plan.start != Start::Earliest || cluster.config.get("group.id").is_none() {
            return Ok(self.plan.start != Start::Latest);
        }
        let (reader, layout) = self.connect()?;
        let offsets = cluster
            .outage
            .retry(|| cluster.judge(reader.consumer.context(), reader.group_offsets(&reader.places_in(&layout))))?;
        Ok(offsets.is_empty())
    }

    fn open(&self, saved: Records<'_>) -> Result<()> {
        let cluster = &self.plan.cluster;
        let of_readers = saved.map(|record| record?.note()).collect::<Result<Vec<Saved>>>()?;
        let is_new = of_readers.is_empty();
        let mut saved = Saved::default();
        of_readers.into_iter().for_each(|other| saved.add(other));
        let (reader, layout) = self.connect()?;
        if layout.is_empty() {
            self.delivery.log(LogLevel::Warn, &format!("no topic matches {} yet", cluster.topics));
        }
        cluster.outage.retry(|| cluster.judge(reader.consumer.context(), reader.follow_topics(&layout)))?;
        saved.reconcile(&reader, &layout)?;
        cluster.outage.retry(|| {
            let starts = if is_new {
                self.plan.start.offsets(&reader, &layout)
            } else {
                reader.offsets_at(&reader.places_in(&layout), Offset::Beginning)
            };
            let start = |(place, first)| {
                let partition = saved.partition(&place, first);
                (place, partition)
            };
            let assigned = starts.and_then(|starts| reader.assign(starts.into_iter().map(start).collect()));
            cluster.judge(reader.consumer.context(), assigned)
        })?;
        self.time_spent.store(saved.time_spent, Relaxed);
        sync::lock(&self.stopwatch).lap();
        PartitionScanner::start(reader.clone()).map(|scanner| _ = self.open.set((scanner, reader)))
    }

    fn start_round(&self, is_draining: bool) -> Result<i64> {
        let lap = sync::lock(&self.stopwatch).lap();
        let is_reachable = !self.plan.cluster.outage.is_on();
        let spent = self.time_spent.fetch_add(if is_reachable { lap } else { 0 }, Relaxed);
        if is_draining || self.plan.time_limit.is_some_and(|limit| spent >= limit) {
            self.has_ended.store(true, Relaxed);
            return Ok(END_OF_TIME);
        }
        let reader = self.reader()?;
        let mut assignment = reader.assignment();
        assignment.fault.take().map_or(Ok(()), Err)?;
        let partitions = &mut assignment.partitions;
        for (place, partition) in partitions.iter_mut() {
            // The client tells of an end only after an empty fetch, and there is none while records trickle in.
            partition.is_at_end = partition.is_at_end || (0..=partition.next).contains(&reader.high_watermark(place));
            // Its records may be waiting in the client, behind those of other partitions.
            let has_nothing =
                partition.is_at_end && (partition.end <= partition.next || self.has_caught_up.load(Relaxed));
            partition.is_waiting = has_nothing && !partition.is_blocked;
            partition.quiet = if is_reachable { partition.quiet + lap * i64::from(partition.is_waiting) } else { 0 };
        }
        if !self.is_endless() {
            return Ok(NO_TIME);
        }
        if !self.timing.has_idle_timeout() {
            self.report_quiet_partitions(partitions);
        }
        let fronts = partitions.values().map(Partition::front);
        let Some(readers) = self.readers.get() else { return Ok(self.timing.watermark(fronts)) };
        let all = readers.exchange(fronts.map(|front| (front.newest, front.quiet)).collect());
        Ok(all.map_or(NO_TIME, |all| self.timing.watermark(all.iter().map(|&(newest, quiet)| Front { newest, quiet }))))
    }

    fn read(&self, out: &mut dyn Emitter) -> Result<bool> {
        if self.has_ended.load(Relaxed) {
            return Ok(false);
        }
        let (mut records, mut runs) = self.poll(self.reader()?)?;
        let has_more = !self.has_caught_up.load(Relaxed);
        if !self.keeps_tombstones() {
            self.skip_tombstones(&mut records, &mut runs);
        }
        if records.is_empty() {
            return Ok(has_more);
        }
        let (columns, mut conversion_errors) =
            self.plan.payload.decode(&records.iter().map(Message::payload).collect::<Vec<_>>())?;
        let mut batch = self.plan.metadata.add(Batch::new(columns, records.len()), &records, &mut conversion_errors)?;
        self.stamp(&mut batch, &records, &runs, &mut conversion_errors)?;
        let unreadable = conversion_errors.into_iter().map(|(row, reason)| {
            let record = &records[row as usize];
            let value = records[row as usize].payload().unwrap_or_default();
            let text = str::from_utf8(value)
                .map_or_else(|_| format!("base64:{}", BASE64_STANDARD.encode(value)), str::to_owned);
            let file = format!("{}[{}]", record.topic(), record.partition());
            Unreadable { row, file, line: record.offset() as u64, text, reason }
        });
        self.delivery.emit_unreadable(&batch, unreadable, out)?;
        Ok(has_more)
    }

    fn save(&self, saver: &mut Saver) -> Result<()> {
        saver.start_afresh();
        saver.note("offsets", Saved::of(self.reader()?, self.time_spent.load(Relaxed)))
    }

    fn idle_for(&self) -> Duration {
        if self.is_endless() { self.timing.idle_for() } else { Duration::from_millis(50) }
    }

    fn prepare(&self) {
        if let Ok(reader) = self.reader() {
            let offsets = reader
                .assignment()
                .partitions
                .iter()
                .map(|(place, partition)| (place.clone(), partition.next))
                .collect();
            *sync::lock(&self.prepared) = offsets;
        }
    }

    /// A checkpoint does not depend on the group's offsets, so a failure here waits for the next try.
    fn commit(&self) {
        let Some(reader) = self.reader().ok().filter(|reader| reader.has_group() && !reader.cluster.outage.is_on())
        else {
            return;
        };
        let offsets = std::mem::take(&mut *sync::lock(&self.prepared));
        let sent = if offsets.is_empty() { Ok(()) } else { reader.commit(&offsets) };
        if let Some(error) = sent.err().or(reader.consumer.context().failed_commit()) {
            let warning = format!(
                "cannot commit offsets to the group `{}`: {error}; it must have no members, since the job does not join it",
                reader.cluster.config.get("group.id").unwrap_or_default()
            );
            self.commit_warning.call_once(|| self.delivery.log(LogLevel::Warn, &warning));
        }
    }
}
