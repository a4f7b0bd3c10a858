//! Where a job starts to read: as its settings say, or where its checkpoint has got to.

use std::collections::BTreeMap;

use cofferdam_data::base::{Error, Result};
use cofferdam_data::log::LogLevel;
use cofferdam_data::row::Value;
use cofferdam_data::row::{Type, json};
use cofferdam_data::window::NO_TIME;
use cofferdam_engine::graph::{Node, Settings};
use rdkafka::Offset;
use rdkafka::error::KafkaResult;
use serde::{Deserialize, Serialize};

use super::partitions::{Offsets, Partition, Place, Reader};
use crate::client::{Cluster, Layout};

#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    Earliest,
    Latest,
    /// The first record from so many milliseconds after the epoch on.
    Time(i64),
}

/// By partition: its next offset, and the latest time in it.
type Positions = BTreeMap<i32, (i64, i64)>;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Saved {
    /// Checkpoint formats 1 and 2 have these, of their one topic.
    #[serde(skip_serializing)]
    partitions: Positions,
    topics: BTreeMap<String, SavedTopic>,
    pub time_spent: i64,
}

#[derive(Default, Serialize, Deserialize)]
struct SavedTopic {
    id: Option<String>,
    partitions: Positions,
}

impl Start {
    pub const KEYS: [&str; 2] = ["auto_offset_reset_config", "start_read_time"];

    pub fn of(settings: Settings<'_>, cluster: &Cluster) -> Result<Self> {
        let end =
            |node: &Node| node.choice("place to start", &[("earliest", Self::Earliest), ("latest", Self::Latest)]);
        let time = |node: &Node| match json::parse(&json::to_string(&node.to_value()), &Type::Timestamp) {
            Ok(Value::Timestamp(micros @ 0..)) if node.number().is_err() => Ok(Self::Time((micros + 999) / 1000)),
            _ => Err(node.expected("a time after 1970, such as `2026-05-01T12:00:00Z`")),
        };
        let usual = if resets_to_earliest(cluster) { Self::Earliest } else { Self::Latest };
        Ok(settings.read(Self::KEYS[1], time)?.or(settings.read(Self::KEYS[0], end)?).unwrap_or(usual))
    }

    /// For a job that has no checkpoint. A group's offsets go before the beginning or the end, but not before a time.
    pub fn offsets(self, reader: &Reader, layout: &Layout) -> KafkaResult<Offsets> {
        let places = reader.places_in(layout);
        let mut offsets =
            reader.offsets_at(&places, if self == Self::Earliest { Offset::Beginning } else { Offset::End })?;
        if let Self::Time(millis) = self {
            offsets.extend(reader.offsets_for_time(&places, Offset::Offset(millis))?);
        } else if reader.has_group() {
            offsets.extend(reader.group_offsets(&places)?);
        }
        Ok(offsets)
    }
}

/// Whether the user would rather go on from the oldest record than stop, once the next one is gone.
pub fn resets_to_earliest(cluster: &Cluster) -> bool {
    matches!(cluster.config.get("auto.offset.reset"), Some("earliest" | "smallest" | "beginning"))
}

impl Saved {
    pub fn of(reader: &Reader, time_spent: i64) -> Self {
        let assignment = reader.assignment();
        let mut topics = BTreeMap::<String, SavedTopic>::new();
        for (Place { topic, number }, partition) in &assignment.partitions {
            let saved = topics.entry(topic.to_string()).or_default();
            saved.id = assignment.topic_ids.get(&**topic).cloned();
            saved.partitions.insert(*number, (partition.next, partition.front().newest));
        }
        Self { topics, time_spent, ..Self::default() }
    }

    /// Adds what another of a cluster's readers has saved, of other partitions.
    pub fn add(&mut self, other: Self) {
        self.partitions.extend(other.partitions);
        self.time_spent = self.time_spent.max(other.time_spent);
        for (topic, more) in other.topics {
            let own = self.topics.entry(topic).or_default();
            own.id = more.id.or(own.id.take());
            own.partitions.extend(more.partitions);
        }
    }

    /// Keeps the topics that are still there and wanted, and gives the reader the ids that it could not learn.
    pub fn reconcile(&mut self, reader: &Reader, layout: &Layout) -> Result<()> {
        if let Some(topic) = reader.cluster.topics.only().filter(|_| !self.partitions.is_empty()) {
            self.topics
                .insert(topic.to_owned(), SavedTopic { id: None, partitions: std::mem::take(&mut self.partitions) });
        }
        for (topic, saved) in std::mem::take(&mut self.topics) {
            let Some(numbers) = layout.get(&topic) else {
                reader.monitor.log(LogLevel::Warn, &format!("`{topic}` is no longer read"));
                continue;
            };
            let id = reader.assignment().topic_ids.get(&topic).cloned();
            let has_other_id = id.zip(saved.id.as_ref()).is_some_and(|(now, before)| now != *before);
            if has_other_id || saved.partitions.keys().any(|number| !numbers.contains(number)) {
                start_over(reader, &topic)?;
            } else {
                reader.assignment().topic_ids.extend(saved.id.clone().map(|id| (topic.clone(), id)));
                self.topics.insert(topic, saved);
            }
        }
        Ok(())
    }

    /// A partition that has come since starts at `first`.
    pub fn partition(&self, place: &Place, first: i64) -> Partition {
        let saved = self.topics.get(&*place.topic).and_then(|topic| topic.partitions.get(&place.number));
        let (next, newest) = saved.copied().unwrap_or((first, NO_TIME));
        Partition::new(next, newest)
    }
}

/// Whether the job may go on with a topic that has been made anew. The old one's unread records are lost.
pub fn start_over(reader: &Reader, topic: &str) -> Result<()> {
    let message = format!("`{topic}` has been deleted and made anew, so it is not the topic that was being read");
    if !resets_to_earliest(&reader.cluster) {
        let help = "to read the new one from its beginning, set `auto.offset.reset: earliest` in `consumer_config`";
        return Err(Error::failed(message).help(help));
    }
    reader.monitor.log(LogLevel::Warn, &format!("{message}; it is read from its beginning"));
    Ok(())
}
