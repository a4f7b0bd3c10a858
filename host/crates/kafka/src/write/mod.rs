//! `WriteToKafka`. With checkpoints it writes in [`transactions`], and otherwise as rows come. A bounded dataflow's subtasks
//! hand their records to its coordinator, which writes them in transactions too.

mod admission;
mod encode;
mod producer;
mod transactions;
mod values;

use std::sync::{Arc, OnceLock};

use cofferdam_data::base::{Error, Result};
use cofferdam_data::failure::{Failures, merge_failures};
use cofferdam_data::row::Batch;
use cofferdam_engine::context::{self, JobContext};
use cofferdam_engine::graph::Node;
use cofferdam_engine::monitor::Monitor;
use cofferdam_engine::operator::{OnCluster, Run, Sink, StateSignature};
use cofferdam_engine::registry::TransformType;
use cofferdam_engine::state::{Records, Saver, Stored};
use cofferdam_engine::tenancy::Access;
use cofferdam_engine::transforms::errors::ErrorHandling;
use cofferdam_engine::transforms::{Binder, Outputs};
use rdkafka::producer::Producer;

use self::admission::Admission;
use self::encode::Encoder;
use self::producer::Sender;
use self::transactions::Transactions;
use super::client::{self, Cluster};
use super::format;
use super::registry::Registry;

pub const WRITE_TO_KAFKA: TransformType = TransformType {
    name: "WriteToKafka",
    keys: &[
        &client::KEYS,
        &format::KEYS,
        &Registry::KEYS,
        &encode::KEYS,
        &["producer_config_updates", "exactly_once", "allow_duplicates"],
    ],
    bind,
};

const DEFAULTS: [(&str, &str); 4] = [
    ("enable.idempotence", "true"),
    ("delivery.report.only.error", "true"),
    // A key goes to the partition that the Java client would pick.
    ("partitioner", "murmur2_random"),
    ("queue.buffering.max.kbytes", "65536"),
];

fn bind(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings()?;
    let input = binder.input()?;
    let cluster =
        Cluster::new(binder, settings, Access::Write, settings.entries("producer_config_updates")?, &DEFAULTS)?;
    let encoder = Encoder::new(binder, settings, &cluster, &input)?;
    let exactly_once = settings.read("exactly_once", Node::boolean)?;
    let sink = Arc::new(TopicSink {
        cluster,
        encoder,
        exactly_once,
        allows_duplicates: settings.flag("allow_duplicates")?,
        monitor: binder.monitor.clone(),
        job: binder.job.clone(),
        bounded_job_id: OnceLock::new(),
        open: OnceLock::new(),
    });
    (binder.environment.writes_at_once, binder.environment.appends_elsewhere) = (true, true);
    binder.sink(sink.clone())?;

    let errors = ErrorHandling::of_rows(binder, settings, &input)?;
    let catcher = errors.catcher.clone();
    let output = binder.stateless("", &input, input.schema.clone(), move |batch, out| {
        let (records, failures) = sink.records_of(&batch)?;
        catcher.divert_failures(&batch, &failures, out)?;
        sink.write(records)?;
        out.emit(batch.without(failures.iter().map(|(row, _)| *row))?)
    });
    errors.attach(binder, &input, &[output.outlet.step], output.into())
}

struct TopicSink {
    cluster: Cluster,
    encoder: Encoder,
    exactly_once: Option<bool>,
    allows_duplicates: bool,
    monitor: Arc<Monitor>,
    job: Arc<JobContext>,
    /// Set in a bounded dataflow, unless its subtasks may write at once.
    bounded_job_id: OnceLock<String>,
    open: OnceLock<Open>,
}

struct Open {
    method: WriteMethod,
    admission: Admission,
    /// What each value starts with.
    frame: Vec<u8>,
}

enum WriteMethod {
    AtOnce(Box<Sender>),
    InTransactions(Box<Transactions>),
}

impl TopicSink {
    fn opened(&self) -> Result<&Open> {
        self.open.get().ok_or_else(|| Error::internal("a sink is not open"))
    }

    fn method(&self) -> Result<&WriteMethod> {
        self.opened().map(|open| &open.method)
    }

    /// What its transactions are named after, if it can have any.
    fn job_id<'a>(&'a self, run: &'a Run) -> Option<&'a String> {
        run.checkpoints.as_ref().map(|checkpoints| &checkpoints.job_id).or(self.bounded_job_id.get())
    }

    /// The records of the rows that can be sent, and the others.
    fn records_of(&self, batch: &Batch) -> Result<(Batch, Failures)> {
        let Open { admission, frame, .. } = self.opened()?;
        let (records, mut failures) = self.encoder.encode(batch, frame)?;
        merge_failures(&mut failures, admission.check(&records));
        Ok((records.without(failures.iter().map(|(row, _)| *row))?, failures))
    }

    fn write(&self, records: Batch) -> Result<()> {
        match self.method()? {
            _ if records.rows == 0 => Ok(()),
            WriteMethod::AtOnce(sender) => sender.must(sender.send(&records)?),
            WriteMethod::InTransactions(transactions) => transactions.keep(records),
        }
    }
}

impl Sink for TopicSink {
    fn signature(&self, _: &Run) -> StateSignature {
        let signature = StateSignature::of("topic", format!("`{}`", self.cluster.topics.names()[0]));
        // Under another id, it would not find how much has been committed.
        let id = self.cluster.config.get("transactional.id");
        let signature =
            id.into_iter().fold(signature, |signature, id| signature.and("`transactional.id`", format!("`{id}`")));
        signature.and("`exactly_once`", self.exactly_once.unwrap_or(true))
    }

    fn check_shared(&self) -> Result<()> {
        Ok(())
    }

    fn on_cluster(self: Arc<Self>, cluster: &context::Cluster) -> Result<OnCluster> {
        if self.exactly_once == Some(false) {
            return Ok(OnCluster::Itself);
        }
        if !cluster.is_dataflow {
            return Err(Error::invalid("on Spark, a task that is run again would send its records twice")
                .help("allow that with `exactly_once: false`, or write to files"));
        }
        self.bounded_job_id.get_or_init(|| cluster.job_id.clone());
        Ok(OnCluster::Itself)
    }

    fn check(&self, run: &Run) -> Result<()> {
        if self.job_id(run).is_none() && self.exactly_once == Some(true) {
            return Err(Error::invalid("`exactly_once` needs checkpoints").help("add `--checkpoint-dir`"));
        }
        Ok(())
    }

    fn open(&self, run: &Run, saved: Records<'_>) -> Result<()> {
        let plain = Sender::connect(&self.cluster, &[("transactional.id", ""), ("enable.idempotence", "false")])?;
        let admission = Admission::new(&self.cluster, plain.producer.client());
        drop(plain);
        let frame = self.encoder.values.frame()?;
        let mut cluster = self.cluster.clone();
        cluster.config.set("batch.size", admission.batch_bytes(&self.cluster).to_string());
        let method = match (self.job_id(run), self.exactly_once) {
            (Some(job_id), None | Some(true)) => {
                let transactions =
                    Transactions::new(cluster, job_id, self.allows_duplicates, &self.monitor, &self.job.memory);
                if !run.is_task {
                    transactions.resume(saved)?;
                }
                WriteMethod::InTransactions(transactions.into())
            }
            _ => {
                // As in the Java client, asking for fewer replicas turns idempotence off.
                let asks_all = matches!(self.cluster.config.get("acks"), None | Some("all" | "-1"));
                let changes = [("transactional.id", ""), ("message.timeout.ms", "0"), ("enable.idempotence", "false")];
                WriteMethod::AtOnce(Sender::connect(&cluster, &changes[..if asks_all { 2 } else { 3 }])?.into())
            }
        };
        self.open.get_or_init(|| Open { method, admission, frame });
        Ok(())
    }

    fn is_full(&self) -> bool {
        matches!(self.method(), Ok(WriteMethod::InTransactions(transactions)) if transactions.is_full())
    }

    fn prepare(&self, _: bool) -> Result<()> {
        match self.method()? {
            WriteMethod::AtOnce(sender) => sender.must(sender.flush()?)?,
            WriteMethod::InTransactions(transactions) => transactions.prepare(),
        }
        Ok(())
    }

    fn commits_in_background(&self) -> bool {
        true
    }

    fn save(&self, saver: &mut Saver) -> Result<()> {
        if let WriteMethod::InTransactions(transactions) = self.method()? { transactions.save(saver) } else { Ok(()) }
    }

    fn commit(&self) -> Result<()> {
        if let WriteMethod::InTransactions(transactions) = self.method()? { transactions.commit() } else { Ok(()) }
    }

    fn rows_for_coordinator(&self) -> Result<Vec<Stored>> {
        match self.method()? {
            WriteMethod::AtOnce(_) => Ok(Vec::new()),
            WriteMethod::InTransactions(transactions) => Ok(transactions.take_prepared()),
        }
    }

    fn adopt_rows(&self, records: Batch) -> Result<()> {
        self.write(records)
    }
}
