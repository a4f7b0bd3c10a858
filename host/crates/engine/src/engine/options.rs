//! The settings of a run that are no part of its pipeline: threads, memory, folders, secrets and logging.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cofferdam_data::base::{Result, cache, stdout};
use cofferdam_data::log::LogLevel;
use cofferdam_data::row::Batch;
use cofferdam_sandbox::Compiler;

use super::Pipeline;
use crate::context::{Cancellation, Clock, Cluster, JobContext, LogLine, Logger, Printer, Secrets};
use crate::functions::Loader;
use crate::operator::SourceEstimates;
use crate::registry::Registry;
use crate::state::MemoryBudget;
use crate::tenancy::Tenancy;
use crate::transforms::Environment;

/// How to run a job. None of these changes which rows come out, though a sum of floats may round differently.
#[derive(Clone)]
pub struct Options {
    pub(super) threads: usize,
    pub(super) batch_rows: usize,
    pub(super) checkpoint_folder: Option<PathBuf>,
    pub(super) checkpoint_interval: Option<Duration>,
    pub(super) late_folder: PathBuf,
    pub(super) droppable_state: Vec<String>,
    /// Whether the job must leave no trace: it commits nothing, and keeps no late rows.
    pub(super) is_preview: bool,
    /// For a job within another, whose memory it shares.
    budget: Option<Arc<MemoryBudget>>,
    pub(super) cluster: Option<Arc<Cluster>>,
    /// On a cluster, the estimates that all processes plan the job's joins by.
    pub(super) planned_by: Option<SourceEstimates>,
    pub(super) memory: usize,
    temporary_folder: PathBuf,
    cache: Option<PathBuf>,
    compiler: Compiler,
    secrets: HashMap<String, String>,
    allowed_packages: Vec<String>,
    logger: Logger,
    printer: Option<Printer>,
    cancellation: Cancellation,
    tenancy: Option<Arc<Tenancy>>,
    /// On a server, the operator's cache, which is only read.
    shared_cache: Option<PathBuf>,
    registry: Option<Arc<Registry>>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            threads: 1,
            batch_rows: Batch::ROWS,
            checkpoint_folder: None,
            checkpoint_interval: None,
            late_folder: PathBuf::new(),
            droppable_state: Vec::new(),
            is_preview: false,
            budget: None,
            cluster: None,
            planned_by: None,
            memory: machine_memory() / 2,
            cache: cache::folder(),
            temporary_folder: temporary_folder(),
            compiler: Compiler::default(),
            secrets: HashMap::new(),
            allowed_packages: Vec::new(),
            logger: Arc::new(print),
            printer: Some(stdout::print),
            cancellation: Cancellation::new(),
            tenancy: None,
            shared_cache: None,
            registry: None,
        }
        .threads(std::thread::available_parallelism().map_or(1, usize::from))
    }
}

impl Options {
    /// The defaults that each method below states.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many threads run the job, from 1 to 128. Default: one for each core.
    /// Each thread has its own instance of each function, so memory grows with it.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: threads.clamp(1, cofferdam_data::row::key::KeyGroup::COUNT), ..self }
    }

    /// The most rows in one call to a function, from 1 to 4,096, which is the default. Fewer cost speed.
    pub fn batch_rows(self, rows: usize) -> Self {
        Self { batch_rows: rows.clamp(1, Batch::ROWS), ..self }
    }

    /// The bytes that the job may hold. Groups, shuffles, side inputs and state go to disk to stay within it.
    /// Default: half of the machine's memory. It does not cover the functions' own memory, which `limits.memory` bounds.
    pub fn memory(self, bytes: u64) -> Self {
        Self { memory: bytes.try_into().unwrap_or(usize::MAX), ..self }
    }

    /// Where rows go that do not fit in memory. Default: `$TMPDIR`, or else `/var/tmp`.
    pub fn temporary_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { temporary_folder: folder.into(), ..self }
    }

    /// Where the job keeps its checkpoints. If the folder has one, the job goes on from there. Default: it takes none.
    pub fn checkpoint_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { checkpoint_folder: Some(folder.into()), ..self }
    }

    /// The time between checkpoints, and between a stream's commits even if it takes none. Default: the pipeline's
    /// `commit_interval`, or else 5 seconds.
    pub fn checkpoint_interval(self, interval: Duration) -> Self {
        Self { checkpoint_interval: Some(interval), ..self }
    }

    /// Lets a stream that goes on from a checkpoint lose what it has saved of `transform`, where that no longer fits the
    /// pipeline. It may be given several times. Default: such a restart is refused.
    pub fn drop_state(mut self, transform: impl Into<String>) -> Self {
        self.droppable_state.push(transform.into());
        self
    }

    /// Where a job with no checkpoint folder keeps the late rows that no transform reads. Default: the working folder.
    pub fn late_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { late_folder: folder.into(), ..self }
    }

    /// Where compiled components and the interpreters for inline code are kept, or none to make them for each job,
    /// which for an interpreter takes the network and up to a minute. Default: `$COFFERDAM_CACHE_DIR`, or
    /// `cofferdam` in the user's cache folder. A folder that others can write to is not used.
    pub fn cache(self, folder: Option<PathBuf>) -> Self {
        Self { cache: folder, ..self }
    }

    /// Compiles components in this `cofferdam` binary, which must be of the same version, and takes the interpreters that
    /// are installed with it. A shared library must set it. Default: a second copy of this program compiles. Either runs
    /// under `limits.compile_timeout` and `limits.compile_memory`.
    pub fn compiler(self, binary: impl Into<PathBuf>) -> Self {
        Self { compiler: Compiler::Binary(binary.into()), ..self }
    }

    /// Compiles components in this process, where only a file's size bounds the work. It suits a process that may start no
    /// other, or that has limits of its own.
    pub fn compile_in_process(self) -> Self {
        Self { compiler: Compiler::ThisProcess, ..self }
    }

    /// Gives `{secret: NAME}` a value. A secret that is not given here is read from the environment.
    pub fn secret(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.secrets.insert(name.into(), value.into());
        self
    }

    /// Lets pip fetch the package `name`, and those that it needs, if inline Python lists it under `dependencies`. It
    /// may be given several times. Default: only the packages that are in the cache can be used.
    pub fn allow_package(mut self, name: impl Into<String>) -> Self {
        self.allowed_packages.push(name.into());
        self
    }

    /// Receives each log line, from any thread. Default: rows go to stdout and the rest to stderr.
    pub fn logger(self, logger: impl Fn(LogLine<'_>) + Send + Sync + 'static) -> Self {
        Self { logger: Arc::new(logger), printer: None, ..self }
    }

    /// For a logger that would send rows to stdout.
    #[doc(hidden)]
    pub fn printer(self, printer: Printer) -> Self {
        Self { printer: Some(printer), ..self }
    }

    /// The switch that stops or drains the job.
    pub fn cancellation(self, cancellation: Cancellation) -> Self {
        Self { cancellation, ..self }
    }

    /// The types of transform that a pipeline may name. Default: all that this build has.
    pub fn registry(self, registry: impl Into<Arc<Registry>>) -> Self {
        Self { registry: Some(registry.into()), ..self }
    }

    /// Sets the registry, unless one has been set.
    #[doc(hidden)]
    pub fn or_registry(self, default: impl FnOnce() -> Registry) -> Self {
        if self.registry.is_some() { self } else { self.registry(default()) }
    }

    pub(super) fn transform_types(&self) -> Arc<Registry> {
        self.registry.clone().unwrap_or_else(|| Registry::core().into())
    }

    #[doc(hidden)]
    pub fn for_tenant(self, tenancy: Arc<Tenancy>, shared_cache: Option<PathBuf>) -> Self {
        Self { tenancy: Some(tenancy), shared_cache, ..self }
    }

    /// Its threads and its memory are then those of each task.
    #[doc(hidden)]
    pub fn for_cluster(self) -> Self {
        Self { cluster: Some(Cluster::of_coordinator(false).into()), threads: 1, memory: 1 << 30, ..self }
    }

    /// As [`for_cluster`](Self::for_cluster), for one that runs all the stages at once.
    #[doc(hidden)]
    pub fn for_dataflow(self) -> Self {
        Self { cluster: Some(Cluster::of_coordinator(true).into()), ..self.for_cluster() }
    }

    pub(super) fn for_side_job(&self, budget: &Arc<MemoryBudget>) -> Self {
        Self { budget: Some(budget.clone()), checkpoint_folder: None, is_preview: false, threads: 1, ..self.clone() }
    }

    /// The rows of `LogForTesting` would mix with those of the preview, so they are dropped.
    pub(super) fn for_preview(&self) -> Self {
        let logger = self.logger.clone();
        Self { is_preview: true, checkpoint_folder: None, ..self.clone() }.logger(move |line| {
            if line.level != LogLevel::Row {
                logger(line);
            }
        })
    }

    #[doc(hidden)]
    pub fn context(&self) -> Arc<JobContext> {
        Arc::new(JobContext {
            secrets: Secrets::new(self.secrets.clone(), self.tenancy.is_none()),
            tenancy: self.tenancy.clone(),
            cluster: self.cluster.clone(),
            threads: self.threads,
            memory: self
                .budget
                .clone()
                .unwrap_or_else(|| MemoryBudget::new(self.memory, self.threads, self.temporary_folder.clone())),
            logger: self.logger.clone(),
            printer: self.printer,
            cancellation: self.cancellation.clone(),
            own_switch: Cancellation::new(),
            clock: Clock::default(),
            alarm: Arc::default(),
            stops_gently: false.into(),
            is_checkpointed: false.into(),
            wants_checkpoint: false.into(),
            tables_read: Default::default(),
            scratch: Default::default(),
        })
    }

    /// What functions are bound in when no pipeline has them.
    pub(crate) fn empty_environment(&self) -> Result<Environment> {
        Ok(super::bind::bind(&Pipeline::default(), self, &Arc::default(), &self.context())?.0)
    }

    #[doc(hidden)]
    pub fn loader(&self, job: &Arc<JobContext>) -> Loader {
        let distribution = self.registry.as_ref().and_then(|registry| registry.distribution);
        Loader::new(job.clone(), self.cache.clone(), self.shared_cache.clone(), self.compiler.clone(), distribution)
            .allowing_packages(&self.allowed_packages)
    }
}

/// `eprintln!` would panic when nobody reads the stream any more.
fn print(line: LogLine<'_>) {
    let _ = writeln!(std::io::stderr(), "[{}] {}: {}", line.transform, line.level.name(), line.text);
}

/// `/tmp` is often in memory, which would defeat spilling.
fn temporary_folder() -> PathBuf {
    let is_usable = rustix::fs::access("/var/tmp", rustix::fs::Access::WRITE_OK).is_ok();
    if is_usable && std::env::var_os("TMPDIR").is_none() { "/var/tmp".into() } else { std::env::temp_dir() }
}

/// The machine's memory, or its container's if that is less. Where neither can be read, 8 GiB is assumed.
fn machine_memory() -> usize {
    let first_number =
        |path| std::fs::read_to_string(path).ok()?.split_whitespace().find_map(|word| word.parse::<usize>().ok());
    let physical = first_number("/proc/meminfo").map(|kibibytes| kibibytes * 1024);
    physical.into_iter().chain(first_number("/sys/fs/cgroup/memory.max")).min().unwrap_or(8 << 30)
}
