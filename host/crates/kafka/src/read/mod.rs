//! `ReadFromKafka`. It takes its topics' partitions itself, or on a cluster its share of them, and its offsets live in checkpoints.

mod metadata;
mod partitions;
mod payload;
mod start;
mod stream;
mod writers;

use cofferdam_data::base::Result;
use cofferdam_data::row::TimeUnit;
use cofferdam_engine::graph::Node;
use cofferdam_engine::registry::TransformType;
use cofferdam_engine::tenancy::Access;
use cofferdam_engine::transforms::{Binder, Outputs};
use cofferdam_files::read::{self, timing::Timing};

use self::metadata::Metadata;
use self::payload::Payload;
use self::start::Start;
use self::stream::{ReadSpec, Subscription};
use super::client::{self, Cluster};
use super::format;
use super::registry::Registry;
use super::topics::Topics;

pub const READ_FROM_KAFKA: TransformType = TransformType {
    name: "ReadFromKafka",
    keys: &[
        &client::KEYS,
        &["consumer_config", "max_read_time_seconds", Topics::PATTERN_KEY],
        &Start::KEYS,
        &format::KEYS,
        &[Metadata::KEY, TimeUnit::KEY, Timing::KEY],
        &Registry::KEYS,
        &SPREADING,
    ],
    bind,
};

/// Beam's keys for spreading records over workers. Here they go to all threads anyway.
const SPREADING: [&str; 6] = [
    "num_partitions",
    "redistributed",
    "allow_duplicates",
    "redistribute_num_keys",
    "offset_deduplication",
    "redistribute_by_record_key",
];

const DEFAULTS: [(&str, &str); 9] = [
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("enable.partition.eof", "true"),
    ("isolation.level", "read_committed"),
    // Records that were deleted before they were read must not be passed over in silence.
    ("auto.offset.reset", "error"),
    ("check.crcs", "true"),
    ("fetch.queue.backoff.ms", "10"),
    // Other requests wait behind a fetch.
    ("fetch.wait.max.ms", "100"),
    // It bounds how long a job's end waits for a commit of offsets.
    ("session.timeout.ms", "6000"),
];

fn bind(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings()?;
    let cluster = Cluster::new(binder, settings, Access::Read, settings.entries("consumer_config")?, &DEFAULTS)?;

    let payload = Payload::new(binder, settings, &cluster)?;
    let metadata = Metadata::new(settings, payload.schema())?;
    let plan = ReadSpec {
        start: Start::of(settings, &cluster)?,
        time_limit: settings.read("max_read_time_seconds", Node::positive_micros)?,
        batch_rows: binder.environment.batch_rows.min(payload.schema().row_type().rows_at_once()),
        cluster,
        payload,
        metadata,
    };
    let rows = (plan.metadata.schema().clone(), plan.time_limit.is_none());
    read::add_stream(binder, settings, rows, |delivery, timing| Subscription::new(plan, delivery, timing))
}
