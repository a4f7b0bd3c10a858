//! Checkpoints. Between rounds no row is in flight, so one is just the sources' positions, the steps' state and
//! watermarks, and the sinks' uncommitted output.

mod barrier;
mod changes;
mod counts;
mod data;
mod discard;
mod folder;
mod manifest;
mod parts;
mod restore;
pub mod sources;

use std::collections::HashMap;
use std::path::Path;

pub use self::changes::Restart;
pub use self::discard::{StagedFiles, discard_uncommitted};
pub use self::folder::{Folder, lock_folder};
use cofferdam_data::base::{Error, Result};
use cofferdam_data::log::LogLevel;
use cofferdam_data::window::END_OF_TIME;

use self::manifest::Manifest;
pub use self::manifest::{FOLDER_TITLE, Part};
pub use self::parts::{Owner, list as list_parts};
pub use self::restore::restore_watermarks;
use super::bind_widest::Bound;

use crate::operator::{Fingerprint, Run, Source, SourceEstimates, Work};
use crate::state::Record;

fn damaged(path: &Path, cause: &str) -> Error {
    Error::invalid(format!("the checkpoint's {} is damaged: {cause}", path.display()))
        .help("put the folder back from a backup, or remove it to start the job from nothing")
}

#[derive(Clone, Copy)]
pub struct Moment {
    /// Whether the job has reached its end.
    pub is_last: bool,
    /// Whether no sink has output waiting.
    pub is_committed: bool,
}

pub fn cannot_resume(error: Error) -> Error {
    error
        .prefixed("cannot resume from the checkpoint")
        .help("run the job as it was, or drain it first; to start from nothing, use another `--checkpoint-dir`")
}

/// The estimates that a job in `folder` was planned by. A checkpoint that cannot be read is refused later, when it is opened.
pub fn saved_estimates(folder: Option<&Path>) -> Option<SourceEstimates> {
    match folder.map(folder::read_manifest) {
        Some(Ok(Some(Manifest { parts: Some(_), estimates, .. }))) => estimates,
        _ => Some(SourceEstimates::new()),
    }
}

/// Whether a plan could take over from a job that still runs in `folder`, once that is stopped.
pub fn check_fit(folder: &Path, bound: &Bound, is_continuous: bool, droppable: &[String]) -> Result<()> {
    let Some(saved) = folder::read_manifest(folder)?.and_then(|manifest| manifest.parts) else { return Ok(()) };
    let run = Run { is_continuous, ..Run::default() };
    let (mut parts, owners) = parts::list(bound, &run);
    Restart { bound, is_continuous, is_committed: true, droppable }
        .adopt(&mut parts, &owners, &saved)
        .map_err(cannot_resume)?;
    Ok(())
}

/// A folder's checkpoints, for one run of one plan.
pub struct Checkpointer<'a> {
    folder: &'a mut Folder,
    bound: &'a Bound,
    /// What each of the manifest's parts is.
    owners: Vec<Owner>,
    /// The fingerprints of each bounded source's files, by step. They are taken once in a run.
    fingerprints: HashMap<usize, Vec<Fingerprint>>,
    pub is_resumed: bool,
}

impl<'a> Checkpointer<'a> {
    /// Fails, with nothing changed, if the last checkpoint does not fit the plan or its input.
    pub fn new(folder: &'a mut Folder, bound: &'a Bound, run: &Run, droppable: &[String]) -> Result<Self> {
        let (mut parts, owners) = parts::list(bound, run);
        let Manifest { is_committed, .. } = folder.manifest;
        let is_resumed = folder.manifest.parts.is_some();
        let is_continuous = run.is_continuous;
        if is_resumed && folder.manifest.is_continuous != is_continuous {
            return Err(cannot_resume(Error::invalid("only one of the two jobs has a stream")));
        }
        let restart = Restart { bound, is_continuous, is_committed, droppable };
        let losses = match &folder.manifest.parts {
            Some(saved) => restart.adopt(&mut parts, &owners, saved).map_err(cannot_resume)?,
            // The job's id must outlive anything that a sink does under it.
            None => {
                folder.write_manifest()?;
                Vec::new()
            }
        };
        counts::restore(&folder.manifest, bound);
        for part in &mut parts {
            part.signature.conceal(&bound.context.secrets);
        }
        folder.manifest.parts = Some(parts);
        folder.manifest.is_continuous = is_continuous;
        folder.manifest.estimates = bound.estimates.clone();
        let mut checkpointer = Self { folder, bound, owners, fingerprints: HashMap::new(), is_resumed };
        for (index, step) in bound.plan.steps.iter().enumerate() {
            if let Work::Source(source) = &step.work {
                let opened = checkpointer.open_source(index, source.as_ref());
                let opened = opened.map_err(|error| bound.statistics.blame(step.transform, error));
                opened.map_err(|error| if is_resumed { cannot_resume(error) } else { error })?;
            }
        }
        if run.is_finished && checkpointer.folder.manifest.may_spell_secrets {
            checkpointer.rewrite_finished()?;
        }
        for (transform, loss) in losses {
            bound.context.log(
                &transform,
                LogLevel::Warn,
                &bound.context.secrets.mask(&format!("dropping its state, as allowed: {loss}")),
            );
        }
        Ok(checkpointer)
    }

    pub fn number(&self) -> u64 {
        self.folder.manifest.number
    }

    fn part(&self, owner: Owner) -> Option<&Part> {
        self.folder.manifest.parts.as_ref()?.get(self.owners.iter().position(|known| *known == owner)?)
    }

    fn records(&self, owner: Owner) -> impl Iterator<Item = Result<Record>> {
        self.part(owner).into_iter().flat_map(|part| &part.logs).flat_map(|log| log.records(&self.folder.path))
    }

    pub fn records_of_step(&self, step: usize) -> impl Iterator<Item = Result<Record>> {
        self.records(Owner::Step(step))
    }

    pub fn records_of_sink(&self, sink: usize) -> impl Iterator<Item = Result<Record>> {
        self.records(Owner::Sink(sink))
    }

    /// Takes the fingerprints of a bounded source's files, and moves it to where the last run left it.
    fn open_source(&mut self, step: usize, source: &dyn Source) -> Result<()> {
        let Manifest { is_continuous, is_finished, is_committed, .. } = self.folder.manifest;
        let has_ended = self.part(Owner::Step(step)).is_some_and(|part| part.watermark == END_OF_TIME);
        // A stream outlives versions of its lookup tables, and a last commit must be finished whatever came since.
        if has_ended && (is_continuous || is_finished && !is_committed) {
            return Ok(());
        }
        let files = source.fingerprints()?;
        if !has_ended || !files.is_empty() {
            sources::resume(source, &files, self.records_of_step(step))?;
        }
        self.fingerprints.insert(step, files);
        Ok(())
    }

    /// Format 1 may spell out secrets, in signatures and in the records of streams. A job's next checkpoint replaces those,
    /// but a finished job takes none. It needs no stream's records, so this writes it anew without them.
    fn rewrite_finished(&mut self) -> Result<()> {
        let file = self.folder.next_file()?;
        for (part, owner) in self.folder.manifest.parts.iter_mut().flatten().zip(&self.owners) {
            if matches!(*owner, Owner::Step(step) if matches!(self.bound.plan.steps[step].work, Work::Stream(_))) {
                part.logs.clear();
            }
            for extent in part.logs.iter_mut().flat_map(|log| &mut log.extents) {
                *extent = file.write(&extent.read(&self.folder.path)?)?;
            }
        }
        self.folder.commit(&file)
    }
}
