use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use super::settle::{Bound, present, settle};
use super::{Options, Report, Watcher, rounds};
use crate::base::{Error, Result, sync};
use crate::graph::Graph;
use crate::transforms::{Guesses, SharedTable};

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
    pub(super) bound: Bound,
    pipeline: Pipeline,
    options: Options,
    guesses: Arc<Guesses>,
    watcher: Watcher,
}

impl Job {
    /// Compiles the pipeline's functions, and checks every setting, field and type. It samples input files for their
    /// schemas, and writes no output.
    pub fn new(pipeline: &Pipeline, options: &Options) -> Result<Self> {
        let guesses = Arc::default();
        let bound = settle(pipeline, options, &guesses)?;
        Ok(Self {
            watcher: Watcher::of(&bound.statistics),
            bound,
            pipeline: pipeline.clone(),
            options: options.clone(),
            guesses,
        })
    }

    /// Whether the job reads or writes the file at `path`.
    pub(crate) fn uses(&self, path: &Path) -> bool {
        let path = crate::io::resolved(path);
        self.bound.used_files.iter().any(|used| crate::io::resolved(used) == path)
            || self.bound.written.iter().any(|sink| (sink.replaces)(&path))
    }

    /// A handle on the job's figures, which outlives the job.
    pub fn watcher(&self) -> Watcher {
        self.watcher.clone()
    }

    /// Runs the job on threads of its own, and waits for its end. Dead letters are not a failure.
    ///
    /// If a record does not fit the types that were inferred for its file, the job starts again with wider ones.
    pub fn run(mut self) -> Result<Report> {
        let started = Instant::now();
        // What is printed cannot be taken back, so such a job must know its types before it starts.
        let mut must_survey = self.bound.prints;
        loop {
            self.bound.statistics.started.get_or_init(|| started);
            let Bound { plan, statistics, context, .. } = &self.bound;
            let result = sync::catch_panic(|| match must_survey {
                true => self.guesses.update(|_, guess| guess.survey(context)),
                false => rounds::run(plan, statistics, context, self.options.threads).map(|()| false),
            });
            let is_outgrown = self.guesses.take_outgrown();
            match result {
                Ok(true) => self.rebind()?,
                Ok(false) if must_survey => {}
                Err(_) if is_outgrown && self.bound.prints => {
                    return Err(self.present(Error::failed("a file has changed while the job was reading it")));
                }
                Err(_) if is_outgrown && !context.cancellation.is_cancelled() => {
                    let surveyed =
                        sync::catch_panic(|| self.guesses.update(|_, guess| guess.survey(&self.options.context())));
                    surveyed.map_err(|error| self.present(error)).and_then(|_| self.rebind())?;
                }
                result => {
                    statistics.took.get_or_init(|| started.elapsed());
                    return result.map(|_| self.watcher.report()).map_err(|error| self.present(error));
                }
            }
            must_survey = false;
        }
    }

    fn rebind(&mut self) -> Result<()> {
        self.bound = settle(&self.pipeline, &self.options, &self.guesses).map_err(Error::after_start)?;
        self.watcher.follow(&self.bound.statistics);
        Ok(())
    }

    fn present(&self, error: Error) -> Error {
        present(error.after_start(), &self.pipeline, &self.bound.context)
    }
}
