//! Where a consumer stands in each partition, and the thread that looks for new partitions and for their ends.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::time::Duration;

use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::log::LogLevel;
use cofferdam_data::row::key;
use cofferdam_data::window::NO_TIME;
use cofferdam_engine::context::Division;
use cofferdam_engine::monitor::Monitor;
use cofferdam_files::read::timing::Front;
use rdkafka::bindings::{
    rd_kafka_commit_queue, rd_kafka_get_watermark_offsets, rd_kafka_queue_destroy, rd_kafka_queue_get_consumer,
};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};

use super::start;
use crate::admin;
use crate::client::{Cluster, Layout, TIMEOUT};
use crate::events::Events;

const SCAN_INTERVAL: Duration = Duration::from_secs(2);

/// Names a partition.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub topic: Arc<str>,
    pub number: i32,
}

pub type Offsets = BTreeMap<Place, i64>;

pub struct Partition {
    /// The offset to read next.
    pub next: i64,
    pub newest: Arc<AtomicI64>,
    /// Whether the client has met the partition's end since its last record.
    pub is_at_end: bool,
    /// How long it has had nothing to read, since its last record that had a time.
    pub quiet: i64,
    pub is_waiting: bool,
    /// Its end at the last scan.
    pub end: i64,
    /// Whether an open transaction then kept later records from being read.
    pub is_blocked: bool,
    /// Whether the user has been told that it holds the watermark by being quiet.
    pub is_reported: bool,
}

impl Partition {
    pub fn new(next: i64, newest: i64) -> Self {
        Self {
            next,
            newest: Arc::new(newest.into()),
            is_at_end: false,
            quiet: 0,
            is_waiting: false,
            end: next,
            is_blocked: false,
            is_reported: false,
        }
    }

    pub fn front(&self) -> Front {
        Front { newest: self.newest.load(Relaxed), quiet: if self.is_waiting { self.quiet } else { 0 } }
    }
}

#[derive(Default)]
pub struct Assignment {
    pub partitions: BTreeMap<Place, Partition>,
    pub topic_ids: BTreeMap<String, String>,
    /// What the scanner has found that ends the job.
    pub fault: Option<Error>,
}

pub struct Reader {
    pub cluster: Cluster,
    pub consumer: BaseConsumer<Events>,
    pub monitor: Arc<Monitor>,
    division: Division,
    assignment: Mutex<Assignment>,
}

impl Reader {
    pub fn new(cluster: &Cluster, consumer: BaseConsumer<Events>, monitor: &Arc<Monitor>, division: Division) -> Self {
        Self { cluster: cluster.clone(), consumer, monitor: monitor.clone(), division, assignment: Mutex::default() }
    }

    pub fn assignment(&self) -> MutexGuard<'_, Assignment> {
        sync::lock(&self.assignment)
    }

    /// The partitions that are this reader's. A topic's are dealt out in turn, from a reader that its name picks.
    pub fn places_in(&self, layout: &Layout) -> Vec<Place> {
        let Division { index, count } = self.division;
        let mut places = Vec::new();
        for (topic, numbers) in layout {
            let first = key::hash(topic.as_bytes()) as usize % count;
            let topic = Arc::<str>::from(&**topic);
            let own = numbers.iter().filter(|&&number| (first + number as usize) % count == index);
            places.extend(own.map(|&number| Place { topic: topic.clone(), number }));
        }
        places
    }

    pub fn has_group(&self) -> bool {
        self.cluster.config.get("group.id").is_some()
    }

    /// The offsets that the group has committed, for the partitions where it has.
    pub fn group_offsets(&self, places: &[Place]) -> KafkaResult<Offsets> {
        if places.is_empty() {
            return Ok(Offsets::new());
        }
        offsets_in(
            &self.consumer.committed_offsets(list(places.iter().map(|place| (place, Offset::Invalid)))?, TIMEOUT)?,
        )
    }

    /// Leaves out the partitions that have no record so late.
    pub fn offsets_for_time(&self, places: &[Place], time: Offset) -> KafkaResult<Offsets> {
        if places.is_empty() {
            return Ok(Offsets::new());
        }
        offsets_in(&self.consumer.offsets_for_times(list(places.iter().map(|place| (place, time)))?, TIMEOUT)?)
    }

    /// The offset that `end`, which is the beginning or the end, has in each partition.
    pub fn offsets_at(&self, places: &[Place], end: Offset) -> KafkaResult<Offsets> {
        let found = self.offsets_for_time(places, end)?;
        if found.len() == places.len() {
            Ok(found)
        } else {
            Err(KafkaError::OffsetFetch(RDKafkaErrorCode::LeaderNotAvailable))
        }
    }

    /// Starts to read those partitions.
    pub fn assign(&self, new: Vec<(Place, Partition)>) -> KafkaResult<()> {
        let mut assignment = self.assignment();
        self.consumer
            .incremental_assign(&list(new.iter().map(|(place, partition)| (place, Offset::Offset(partition.next))))?)?;
        assignment.partitions.extend(new);
        Ok(())
    }

    fn forget(&self, topic: &str) -> KafkaResult<()> {
        let mut assignment = self.assignment();
        let places = assignment.partitions.keys().filter(|place| *place.topic == *topic);
        self.consumer.incremental_unassign(&list(places.map(|place| (place, Offset::Invalid)))?)?;
        assignment.partitions.retain(|place, _| *place.topic != *topic);
        assignment.topic_ids.remove(topic);
        Ok(())
    }

    /// The partition's end as of the last fetch, with the records of open transactions. It is negative before that.
    #[allow(unsafe_code)]
    pub fn high_watermark(&self, place: &Place) -> i64 {
        let client = self.consumer.client().native_ptr();
        let mut low = 0;
        let mut high = 0;
        let Ok(topic) = CString::new(&*place.topic) else { return 0 };
        // SAFETY: the client and the name outlive the call, which only writes to the two variables.
        unsafe { rd_kafka_get_watermark_offsets(client, topic.as_ptr(), place.number, &raw mut low, &raw mut high) };
        high
    }

    /// Starts to commit to the group. Unlike the crate's own way, it lets a later poll report how that went.
    #[allow(unsafe_code)]
    pub fn commit(&self, offsets: &Offsets) -> KafkaResult<()> {
        let offsets = list(offsets.iter().map(|(place, &next)| (place, Offset::Offset(next))))?;
        let client = self.consumer.client().native_ptr();
        // SAFETY: the client is a consumer with a group, and so has that queue. The call copies the offsets, and takes its
        // own reference to the queue.
        unsafe {
            let queue = rd_kafka_queue_get_consumer(client);
            rd_kafka_commit_queue(client, offsets.ptr(), queue, None, std::ptr::null_mut());
            rd_kafka_queue_destroy(queue);
        }
        Ok(())
    }

    /// Notes each topic's id, and lets go of those that are gone or have been made anew.
    pub fn follow_topics(&self, layout: &Layout) -> KafkaResult<()> {
        let mut gone: Vec<_> = self.assignment().partitions.keys().map(|place| place.topic.clone()).collect();
        gone.dedup();
        for topic in gone.iter().filter(|topic| !layout.contains_key(&***topic)) {
            self.monitor.log(LogLevel::Warn, &format!("`{topic}` has been deleted, and is no longer read"));
            self.forget(topic)?;
        }
        for (topic, id) in admin::topic_ids(self.consumer.client(), layout.keys()) {
            if self.assignment().topic_ids.get(&topic).is_some_and(|known| *known != id) {
                if let Err(fault) = start::start_over(self, &topic) {
                    self.assignment().fault = Some(fault);
                    continue;
                }
                self.forget(&topic)?;
            }
            self.assignment().topic_ids.insert(topic, id);
        }
        Ok(())
    }

    /// A partition that is added while the job runs is read from its beginning.
    fn full_scan(&self) -> KafkaResult<()> {
        let layout = self.cluster.layout(self.consumer.client(), TIMEOUT / 2).map_err(|(error, _)| error)?;
        self.follow_topics(&layout)?;
        let places = self.places_in(&layout);
        let new: Vec<_> =
            places.iter().filter(|place| !self.assignment().partitions.contains_key(place)).cloned().collect();
        if !new.is_empty() {
            let starts = self.offsets_at(&new, Offset::Beginning)?;
            self.assign(starts.into_iter().map(|(place, next)| (place, Partition::new(next, NO_TIME))).collect())?;
        }
        // These come first, so that only an open transaction can put one past the end.
        let written: BTreeMap<_, _> = places.iter().map(|place| (place, self.high_watermark(place))).collect();
        let ends = self.offsets_at(&places, Offset::End)?;
        let mut lag = Vec::new();
        for (place, partition) in &mut self.assignment().partitions {
            let written = written.get(place).copied().unwrap_or(0);
            if let Some(&end) = ends.get(place) {
                (partition.end, partition.is_blocked) = (end, written > end);
                partition.is_at_end |= partition.next == end;
            }
            let name = if self.cluster.topics.only().is_some() { place.number.to_string() } else { place.to_string() };
            lag.push((name, (partition.end.max(written) - partition.next).max(0) as u64));
        }
        self.monitor.metrics().lag = lag.into_iter().collect();
        Ok(())
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}[{}]", self.topic, self.number)
    }
}

fn list<'a>(offsets: impl IntoIterator<Item = (&'a Place, Offset)>) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for (place, offset) in offsets {
        list.add_partition(&place.topic, place.number).set_offset(offset)?;
    }
    Ok(list)
}

/// Leaves out the partitions that have no offset.
pub fn offsets_in(list: &TopicPartitionList) -> KafkaResult<Offsets> {
    let mut offsets = Offsets::new();
    for entry in list.elements() {
        entry.error()?;
        let place = Place { topic: entry.topic().into(), number: entry.partition() };
        offsets.extend(entry.offset().to_raw().filter(|&raw| raw >= 0).map(|raw| (place, raw)));
    }
    Ok(offsets)
}

/// Scans the partitions until it is dropped. It is also how an outage comes to be known.
pub struct PartitionScanner {
    stop: mpsc::Sender<()>,
    stopped: Mutex<mpsc::Receiver<()>>,
}

impl PartitionScanner {
    pub fn start(reader: Arc<Reader>) -> Result<Self> {
        let ((stop, stopping), (done, stopped)) = (mpsc::channel(), mpsc::channel());
        let work = move || {
            loop {
                let cluster = &reader.cluster;
                let events = reader.consumer.context();
                match reader.full_scan() {
                    Ok(()) => cluster.outage.end(),
                    Err(error) => {
                        cluster.outage.report(&events.trouble().map_or_else(|| error.to_string(), |(_, reason)| reason))
                    }
                }
                if stopping.recv_timeout(SCAN_INTERVAL) != Err(mpsc::RecvTimeoutError::Timeout) {
                    break;
                }
            }
            drop((reader, done));
        };
        let thread = std::thread::Builder::new().name("cofferdam-kafka".into()).spawn(work);
        thread.map_err(|error| Error::failed(format!("cannot start a thread: {error}")))?;
        Ok(Self { stop, stopped: Mutex::new(stopped) })
    }
}

impl Drop for PartitionScanner {
    /// In an outage the thread is left to end by itself.
    fn drop(&mut self) {
        let _ = self.stop.send(()).map(|()| sync::lock(&self.stopped).recv_timeout(Duration::from_secs(1)));
    }
}
