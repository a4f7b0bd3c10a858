//! When rows are committed. How is up to the method's [`WriteMethod`].

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::row::key;
use cofferdam_engine::context::Cluster;
use cofferdam_engine::operator::{OnCluster, Run, Sink, StateSignature};
use cofferdam_engine::outage::Patience;
use cofferdam_engine::state::{Records, Saver};
use cofferdam_files::write::CommitReceipt;
use serde_json::{Value as Json, json};

use super::appends::Appends;
use super::inserts::Inserts;
use super::loads::Loads;
use super::method::WriteMethod;
use super::options::{Disposition, Method, Options};
use super::routing::{Destination, Routing};
use super::tables::Tables;
use crate::grant::Grant;
use crate::name::TableName;
use crate::unique_id;

/// Whether a commit was to follow the checkpoint, and the tables that have had their disposition.
const PROGRESS: &str = "progress";

pub struct TableSink {
    pub grant: Arc<Grant>,
    pub options: Arc<Options>,
    pub routing: Routing,
    open: OnceLock<Open>,
    is_due: AtomicBool,
}

pub struct Open {
    pub tables: Tables,
    pub method: Box<dyn WriteMethod>,
    is_continuous: bool,
    committed: Mutex<Instant>,
}

impl TableSink {
    pub fn new(grant: Grant, options: Options, routing: Routing) -> Self {
        Self {
            grant: grant.into(),
            options: options.into(),
            routing,
            open: OnceLock::new(),
            is_due: AtomicBool::new(false),
        }
    }

    pub fn opened(&self) -> Result<&Open> {
        self.open.get().ok_or_else(|| Error::internal("a sink is not open"))
    }

    /// The table that can be made ready before any row. A schema's function may need side inputs, which are yet to be read.
    fn known_table(&self) -> Option<&TableName> {
        match (&self.routing.destination, &self.routing.schema_function) {
            (Destination::Fixed(name), None) => Some(name),
            _ => None,
        }
    }

    fn method(&self, run: &Run) -> Box<dyn WriteMethod> {
        let client = self.grant.client.clone();
        let options = self.options.clone();
        match options.method {
            Method::Loads => Box::new(Loads::new(self.grant.clone(), options, run.is_continuous)),
            Method::Inserts => Box::new(Inserts { client, options }),
            Method::Appends | Method::AppendsAtLeastOnce => {
                let receipt =
                    run.checkpoints.as_ref().map(|folder| CommitReceipt::of(folder, &client.monitor.transform));
                Box::new(Appends::new(client, options, receipt, run.is_task))
            }
        }
    }
}

impl Sink for TableSink {
    fn signature(&self, _: &Run) -> StateSignature {
        let table = match &self.routing.destination {
            Destination::Fixed(name) => name.to_string(),
            Destination::Computed(_) => "computed".into(),
        };
        StateSignature::of("table", table).and("method", self.options.method.name())
    }

    fn on_cluster(self: Arc<Self>, _: &Cluster) -> Result<OnCluster> {
        if matches!(self.options.method, Method::Loads | Method::Inserts) {
            return Err(Error::invalid("on a cluster, the method must be STORAGE_WRITE_API").help("leave `method` out"));
        }
        if self.options.disposition != Disposition::Append && self.known_table().is_none() {
            return Err(Error::invalid("on a cluster, a table that a function picks or describes needs WRITE_APPEND"));
        }
        Ok(OnCluster::Itself)
    }

    fn check(&self, run: &Run) -> Result<()> {
        match self.options.disposition {
            Disposition::Truncate if run.is_continuous => Err(Error::invalid("a stream cannot use WRITE_TRUNCATE")
                .help("empty the table before the job starts, and use WRITE_APPEND")),
            Disposition::Truncate if self.options.method == Method::Inserts => {
                Err(Error::invalid("STREAMING_INSERTS cannot use WRITE_TRUNCATE, since BigQuery may drop rows that are inserted soon after it")
                    .help("leave `method` out"))
            }
            _ => Ok(()),
        }
    }

    fn open(&self, run: &Run, saved: Records<'_>) -> Result<()> {
        let client = &self.grant.client;
        let of_transform = |job: &str| format!("{job}_{:016x}", key::hash(client.monitor.transform.as_bytes()));
        let id = run.checkpoints.as_ref().map_or_else(unique_id, |checkpoints| of_transform(&checkpoints.job_id));
        let tables = Tables::new(self.grant.clone(), self.options.clone(), id, run.is_continuous);
        let method = self.method(run);
        let mut was_due = false;
        for record in saved {
            match record? {
                record if record.kind == PROGRESS => {
                    let (is_due, begun) = record.note()?;
                    was_due = is_due;
                    tables.restore(begun);
                }
                record => method.restore(record)?,
            }
        }
        if run.is_continuous {
            client.outage.be_patient(Patience::Endless);
        }
        if was_due {
            method.commit(true)?;
        }
        if let Some(name) = self.known_table().filter(|_| !run.is_finished) {
            // A cluster's coordinator has seen to the disposition.
            if run.is_task {
                tables.restore([name.clone()].into());
            }
            let table = tables.get(name, || self.routing.wanted(name, None))?;
            method.expect(&table.map_err(|failure| Error::failed(failure.message))?);
        }
        self.open.get_or_init(|| Open {
            tables,
            method,
            is_continuous: run.is_continuous,
            committed: Instant::now().into(),
        });
        Ok(())
    }

    fn prepare(&self, is_last: bool) -> Result<()> {
        let open = self.opened()?;
        if is_last {
            open.method.finish()?;
        }
        let is_time = sync::lock(&open.committed).elapsed() >= self.options.interval
            || self.grant.client.job.cancellation.is_stopping();
        self.is_due.store(is_last || open.is_continuous && is_time, Relaxed);
        Ok(())
    }

    fn save(&self, saver: &mut Saver) -> Result<()> {
        let open = self.opened()?;
        let is_due = self.is_due.load(Relaxed);
        open.method.save(saver, is_due)?;
        saver.note(PROGRESS, (is_due, open.tables.begun()))
    }

    /// Only a commit that has nothing to do yet.
    fn commits_in_background(&self) -> bool {
        !self.is_due.load(Relaxed)
    }

    fn commit(&self) -> Result<()> {
        let open = self.opened()?;
        if !self.is_due.swap(false, Relaxed) {
            return Ok(());
        }
        *sync::lock(&open.committed) = Instant::now();
        open.method.commit(false)
    }

    fn task_output(&self) -> Result<Json> {
        Ok(json!(self.opened()?.method.task_output()))
    }

    fn adopt(&self, task_output: Json) -> Result<()> {
        self.opened()?.method.adopt(serde_json::from_value(task_output).map_err(Error::internal)?);
        Ok(())
    }
}
