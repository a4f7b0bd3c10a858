//! A job is a pipeline that has been bound to its files and functions. It runs once, but starts again from within if a
//! record outgrows the inferred types.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use cofferdam_data::base::{Error, ErrorKind, Result, sync};

use super::bind::BoundTransform;
use super::bind_widest::{Bound, bind_widest, present};
use super::checkpoint::{self, Checkpointer, Folder};
use super::{Options, Report, Watcher, fresh_start, mistakes, rounds};
use crate::graph::Graph;
use crate::operator::{Checkpoints, LateFolder, Run};
use crate::transforms::{InferredSchemas, SharedRowSet};

/// A graph of transforms, read from YAML or built with [`apply`](Self::apply), and not yet checked. It can be run any
/// number of times.
#[derive(Clone, Default)]
pub struct Pipeline {
    pub graph: Graph,
    /// The rows that an embedding program gives and takes, which the graph names by position.
    pub tables: Vec<SharedRowSet>,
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
    pub(super) pipeline: Pipeline,
    pub(super) options: Options,
    pub(super) inferred_schemas: Arc<InferredSchemas>,
    pub(super) watcher: Watcher,
}

impl Job {
    /// Compiles the pipeline's functions, and checks every setting, field and type. It samples input files for their
    /// schemas, and writes no output. Its error tells of all the mistakes that it can find.
    pub fn new(pipeline: &Pipeline, options: &Options) -> Result<Self> {
        let inferred_schemas = Arc::default();
        let bound = bind_widest(pipeline, options, &inferred_schemas)
            .map_err(|first| mistakes::find_all(first, pipeline, &[], options, &inferred_schemas))?;
        let mut options = options.clone();
        options.checkpoint_interval = options.checkpoint_interval.or(pipeline.graph.commit_interval);
        Ok(Self {
            watcher: Watcher::of(&bound.statistics),
            bound,
            pipeline: pipeline.clone(),
            options,
            inferred_schemas,
        })
    }

    /// Whether the job reads or writes the file at `path`.
    pub fn uses(&self, path: &Path) -> bool {
        let path = crate::paths::resolved(path);
        self.bound.used_files.iter().any(|used| crate::paths::resolved(used) == path)
            || self.bound.written.iter().any(|sink| (sink.replaces)(&path))
            || self.bound.watched.iter().any(|(_, finds)| finds(&path))
    }

    pub fn registry(&self) -> Arc<crate::registry::Registry> {
        self.options.transform_types()
    }

    pub fn transforms(&self) -> &[BoundTransform] {
        &self.bound.statistics.transforms
    }

    pub fn used_secrets(&self) -> Vec<String> {
        self.bound.context.secrets.used()
    }

    /// Whether it adds to another system, where a second run would not replace the first one's rows.
    pub fn appends_elsewhere(&self) -> bool {
        self.bound.appends_elsewhere
    }

    /// Whether it could take over from the job that runs in `folder`.
    pub fn check_checkpoint(&self, folder: &Path, is_continuous: bool) -> Result<()> {
        // A job that takes over is planned by the estimates in the checkpoint.
        let mut options = self.options.clone();
        options.checkpoint_folder = Some(folder.to_owned());
        let is_planned_alike = checkpoint::saved_estimates(Some(folder)) == self.bound.estimates;
        let replanned = (!is_planned_alike).then(|| bind_widest(&self.pipeline, &options, &self.inferred_schemas));
        let replanned = replanned.transpose()?;
        checkpoint::check_fit(
            folder,
            replanned.as_ref().unwrap_or(&self.bound),
            is_continuous,
            &options.droppable_state,
        )
        .map_err(|error| self.refuse(error))
    }

    /// A handle on the job's figures, which outlives the job.
    pub fn watcher(&self) -> Watcher {
        self.watcher.clone()
    }

    /// Runs the job on threads of its own, and waits for its end. Dead letters are not a failure.
    ///
    /// If a record does not fit the types that were inferred for its file, the job starts again with wider ones.
    /// A checkpoint that is damaged, or that does not fit the pipeline, is an error of the kind `Invalid`.
    pub fn run(mut self) -> Result<Report> {
        let started = Instant::now();
        self.bound.check_streams().map_err(|error| self.refuse(error))?;
        let mut folder = self.open_checkpoints().map_err(|error| self.refuse(error))?;
        // Output that cannot be taken back must wait until the types are known.
        let is_irrevocable = self.bound.writes_at_once || self.is_continuous();
        if is_irrevocable || folder.as_ref().is_some_and(|folder| folder.manifest.is_surveyed) {
            self.bound.statistics.started.get_or_init(|| started);
            self.full_scan()?;
        }
        loop {
            let bound = &self.bound;
            let is_continuous = self.is_continuous();
            bound.statistics.started.get_or_init(|| started);
            bound.statistics.is_continuous.store(is_continuous, Relaxed);
            let run = Run {
                is_continuous,
                checkpoints: folder
                    .as_ref()
                    .map(|folder| Checkpoints { job_id: folder.manifest.job_id.clone(), folder: folder.path.clone() }),
                is_finished: folder.as_ref().is_some_and(|folder| folder.manifest.is_finished),
                late_rows: self.late_folder(),
                is_task: false,
            };
            bound.each_sink(|sink| sink.check(&run)).map_err(|error| self.refuse(error))?;
            if is_continuous && !run.is_finished {
                self.claim_outputs(folder.as_ref())?;
            }
            let checkpointer =
                folder.as_mut().map(|folder| Checkpointer::new(folder, bound, &run, &self.options.droppable_state));
            let checkpointer = checkpointer.transpose().map_err(|error| self.refuse(error))?;
            let result = sync::catch_panic(|| rounds::run(bound, &self.options, &run, checkpointer));
            let is_outgrown = self.inferred_schemas.take_outgrown();
            match result {
                Err(_) if is_outgrown && is_irrevocable => {
                    return Err(self.present(InferredSchemas::betrayed()));
                }
                Err(_) if is_outgrown && !bound.context.is_cancelled_by_owner() => {
                    if let Some(folder) = &mut folder {
                        (folder.manifest.parts, folder.manifest.is_surveyed) = (None, true);
                        folder.write_manifest().map_err(|error| self.present(error))?;
                    }
                    if !self.full_scan()? {
                        self.rebind()?;
                    }
                }
                result => {
                    bound.statistics.took.get_or_init(|| started.elapsed());
                    result.map_err(|error| self.present(error))?;
                    return Ok(self.watcher.report());
                }
            }
        }
    }

    /// Whether its output appears at intervals, and not just at its end.
    pub(super) fn is_continuous(&self) -> bool {
        self.bound.is_continuous(&self.options)
    }

    /// Refuses a stream whose output another one is writing, or an earlier one has written already.
    fn claim_outputs(&self, folder: Option<&Folder>) -> Result<()> {
        let is_resumed = folder.is_some_and(|folder| folder.manifest.parts.is_some());
        let claimed = sync::catch_panic(|| {
            self.bound.each_sink(|sink| sink.claim())?;
            if is_resumed { Ok(()) } else { fresh_start::check(&self.bound, folder.is_some()) }
        });
        claimed
            .map_err(|error| if error.kind() == ErrorKind::Invalid { self.refuse(error) } else { self.present(error) })
    }

    pub(super) fn late_folder(&self) -> LateFolder {
        let folder = self.options.checkpoint_folder.as_ref().unwrap_or(&self.options.late_folder).clone();
        let example = crate::paths::resolved(&folder.join("late-rows.jsonl"));
        LateFolder { are_hidden: self.bound.watched.iter().any(|(_, finds)| finds(&example)), folder, writer: None }
    }

    fn open_checkpoints(&self) -> Result<Option<Folder>> {
        self.check_checkpoint_folder()?;
        self.options.checkpoint_folder.as_deref().map(Folder::open).transpose()
    }

    pub(super) fn check_checkpoint_folder(&self) -> Result<()> {
        let Some(path) = &self.options.checkpoint_folder else { return Ok(()) };
        let own_file = crate::paths::resolved(&path.join("checkpoint"));
        match self.bound.watched.iter().find(|(_, finds)| finds(&own_file)) {
            Some((name, _)) => {
                Err(Error::invalid(format!("`{name}` watches the checkpoint folder {}", path.display())))
            }
            None => Ok(()),
        }
    }

    /// Infers types from all records. Returns whether that made the job bind again.
    fn full_scan(&mut self) -> Result<bool> {
        let scanned = sync::catch_panic(|| {
            self.inferred_schemas.update(|_, inferred| inferred.full_scan(&self.options.context()))
        });
        let has_changed = scanned.map_err(|error| self.present(error))?;
        if has_changed {
            self.rebind()?;
        }
        Ok(has_changed)
    }

    pub(super) fn rebind(&mut self) -> Result<()> {
        self.bound = bind_widest(&self.pipeline, &self.options, &self.inferred_schemas).map_err(Error::after_start)?;
        self.watcher.follow(&self.bound.statistics);
        Ok(())
    }

    pub(super) fn refuse(&self, error: Error) -> Error {
        present(error.before_start(), &self.pipeline, &self.bound.context)
    }

    pub(super) fn present(&self, error: Error) -> Error {
        present(error.after_start(), &self.pipeline, &self.bound.context)
    }
}
