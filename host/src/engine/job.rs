use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use super::report::Statistics;
use super::{Options, Report, Watcher, bind, rounds};
use crate::base::{Error, Result, SourceFile, sync};
use crate::graph::Graph;
use crate::operator::{JobContext, Plan};
use crate::transforms::{Environment, SharedTable};

/// A graph of transforms, read from YAML or built with [`apply`](Self::apply), and not yet checked. It can be run any
/// number of times.
#[derive(Clone, Default)]
pub struct Pipeline {
    pub(crate) graph: Graph,
    /// The rows that an embedding program gives and takes, which the graph names by position.
    pub(crate) tables: Vec<SharedTable>,
}

impl Pipeline {
    /// Checks the pipeline and runs it to its end.
    pub fn run(&self, options: &Options) -> Result<Report> {
        Job::new(self, options)?.run()
    }
}

/// A pipeline that has been checked and is ready to run once.
pub struct Job {
    pub(super) plan: Plan,
    pub(super) statistics: Arc<Statistics>,
    context: Arc<JobContext>,
    files: Vec<SourceFile>,
    used_files: Vec<PathBuf>,
    threads: usize,
}

impl Job {
    /// Compiles the pipeline's functions, and checks every setting, field and type. It samples input files for their
    /// schemas, and writes no output.
    pub fn new(pipeline: &Pipeline, options: &Options) -> Result<Self> {
        let (graph, context) = (&pipeline.graph, options.context());
        let (Environment { plan, used_files, .. }, transforms) =
            sync::on_guest_thread(|| bind::bind(pipeline, options, &context))
                .map_err(|error| present(error.before_start(), &graph.files, &context))?;
        let statistics = Arc::new(Statistics::new(&plan, transforms));
        Ok(Self { plan, statistics, context, files: graph.files.clone(), used_files, threads: options.threads })
    }

    /// Whether the job reads or writes the file at `path`.
    pub(crate) fn uses(&self, path: &Path) -> bool {
        let path = crate::io::resolved(path);
        self.used_files.iter().any(|used| crate::io::resolved(used) == path)
    }

    /// A handle on the job's figures, which outlives the job.
    pub fn watcher(&self) -> Watcher {
        Watcher(self.statistics.clone())
    }

    /// Runs the job on threads of its own, and waits for its end. Dead letters are not a failure.
    pub fn run(self) -> Result<Report> {
        let started = *self.statistics.started.get_or_init(Instant::now);
        let result = sync::catch_panic(|| rounds::run(&self.plan, &self.statistics, &self.context, self.threads));
        self.statistics.took.get_or_init(|| started.elapsed());
        result
            .map(|()| self.watcher().report())
            .map_err(|error| present(error.after_start(), &self.files, &self.context))
    }
}

fn present(error: Error, files: &[SourceFile], context: &JobContext) -> Error {
    error.locate(files).rewrite(|text| context.secrets.mask(text))
}
