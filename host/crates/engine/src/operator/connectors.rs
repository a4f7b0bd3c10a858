//! Where rows come from, and where they go. All threads share one of each.

use std::os::fd::BorrowedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::Batch;
use serde_json::Value as Json;

use super::{Emitter, Estimate, Predicate, Projection, StateSignature};
use crate::context::Cluster;
use crate::splits::{Readers, SplittableSource};
use crate::state::{Records, Saver, Stored};

/// Gives rows, a slice at a time, to any number of callers at once.
pub trait Source: SplittableSource + Send + Sync {
    /// Emits the next bounded slice. Returns false, with nothing emitted, when none is left.
    fn read(&self, out: &mut dyn Emitter) -> Result<bool>;

    /// Whether its rows have an order that means something, as a file's lines do, and a lone reader gets them in that.
    fn has_order(&self) -> bool {
        false
    }

    /// Hears, before it is read, that only some of its fields are used. Returns whether it will leave others null.
    fn narrow(&self, _projection: Projection) -> bool {
        false
    }

    /// Hears, before it is read, that only the rows for which `wanted` holds are used. It may leave out any others, unless
    /// one of those could be unreadable. Its [`position`](Self::position) must mean the same under any predicate.
    fn select(&self, _wanted: Predicate) {}

    /// How many rows it has, as far as that is known without reading them. All of a cluster's processes must agree.
    fn estimate(&self) -> Option<Estimate> {
        None
    }

    /// The bytes read so far and in all, where that is known.
    fn bytes(&self) -> Option<(u64, u64)> {
        None
    }

    /// One for each of its files, so that a restart can tell whether they have changed. It may read them all.
    fn fingerprints(&self) -> Result<Vec<Fingerprint>> {
        Ok(Vec::new())
    }

    /// Whether a later run could go on from here. While it could not, as in the middle of a database's snapshot, the job
    /// takes no checkpoint.
    fn can_be_saved(&self) -> bool {
        true
    }

    /// How far it has been read. Nobody is reading meanwhile.
    fn position(&self) -> Position;

    /// Goes on from a position of an earlier run. It fails if the input is no longer the same.
    fn seek(&self, position: &Position) -> Result<()>;

    /// What a position from checkpoint format 1 is today.
    fn upgrade_position(&self, position: Position) -> Result<Position> {
        Ok(position)
    }
}

/// Stands for one file of a bounded source.
pub struct Fingerprint {
    /// As messages give it.
    pub name: String,
    /// Tells it from the source's other files, wherever they all are.
    pub key: String,
    pub contents: u64,
}

/// A source is a row of parts, such as files, of which several may be under way.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Position {
    /// Tells this input from another.
    pub identity: String,
    /// How many parts have been begun.
    pub begun: usize,
    /// Those that are not finished, each with the bytes or rows that have been read of it.
    pub unfinished: Vec<(usize, u64)>,
}

/// A source that tells the time as it goes, and may never end.
pub trait Stream: Send + Sync {
    /// Whether it goes on until the job is stopped.
    fn is_endless(&self) -> bool;

    fn signature(&self) -> StateSignature;

    /// Whether its watermark is the present time, whatever its rows hold.
    fn follows_clock(&self) -> bool {
        false
    }

    /// Whether a run with no checkpoint to go on from would give rows that a run which ended at `time` may have had too.
    /// It is asked before [`open`](Self::open).
    fn repeats_input_of(&self, _time: SystemTime) -> Result<bool> {
        Ok(true)
    }

    /// Refuses to run here. A pipeline that is only checked is not asked.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Runs before any row is read, with what [`save`](Self::save) wrote in an earlier run.
    fn open(&self, saved: Records<'_>) -> Result<()>;

    /// Returns a watermark that holds once each thread has called [`read`](Self::read) in this round. No round follows
    /// the end of time.
    fn start_round(&self, is_draining: bool) -> Result<i64>;

    /// Emits a bounded slice of what is ready, without waiting. Returns whether more may be.
    fn read(&self, out: &mut dyn Emitter) -> Result<bool>;

    /// As [`Source::can_be_saved`].
    fn can_be_saved(&self) -> bool {
        true
    }

    fn save(&self, saver: &mut Saver) -> Result<()>;

    /// How long an idle job may go without asking it. It can end the wait early, with the job's
    /// [alarm](crate::context::Alarm) or through its [`descriptor`](Self::descriptor).
    fn idle_for(&self) -> Duration {
        Duration::from_millis(50)
    }

    /// What becomes readable when it has more to give.
    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    /// Hears that all which it has given so far is being made safe.
    fn prepare(&self) {}

    /// Hears that all which it gave before [`prepare`](Self::prepare) is safe.
    fn commit(&self) {}

    /// Hears that a run on one machine has ended, well or not, even if it was never opened. It `is_for_good` if no later
    /// run can go on from there: the job has finished, or has no checkpoints.
    fn close(&self, _is_for_good: bool) {}

    /// Whether it sets the job's clock, and plays one event in each round.
    fn is_script(&self) -> bool {
        false
    }

    /// Refuses to be read by another process than the command's own.
    fn check_on_cluster(&self) -> Result<()> {
        Ok(())
    }

    /// Whether several of a cluster's subtasks can share it. Otherwise one reads it all.
    fn is_divisible(&self) -> bool {
        false
    }

    /// Makes it read only its own part. It is then opened with the records that all readers have saved.
    fn divide(&self, _readers: Arc<Readers>) {}
}

/// How a job runs, as far as its sinks must know.
#[derive(Clone, Default)]
pub struct Run {
    /// Whether output appears at each checkpoint, and not just at the end.
    pub is_continuous: bool,
    pub checkpoints: Option<Checkpoints>,
    /// Whether an earlier run reached the end, so that only its last commit may be left to do.
    pub is_finished: bool,
    pub late_rows: LateFolder,
    /// Whether another process has made the destination ready, and will commit what this one writes.
    pub is_task: bool,
}

/// Where the late rows go that no transform reads.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct LateFolder {
    pub folder: PathBuf,
    /// Whether their files need hidden names, since the job would otherwise read them.
    pub are_hidden: bool,
    /// On a cluster, the id of the subtask that writes them, since each has a file of its own.
    pub writer: Option<String>,
}

/// What earlier runs have left at a sink's path.
pub struct EarlierOutput {
    /// The name of the newest file.
    pub name: String,
    /// When that was written.
    pub time: SystemTime,
}

#[derive(Clone)]
pub struct Checkpoints {
    /// The same in every run that uses the folder, and in no other.
    pub job_id: String,
    pub folder: PathBuf,
}

/// A sink's part in one process of a cluster.
pub enum OnCluster {
    Itself,
    Instead(Arc<dyn Sink>),
    /// The process has nothing to write or commit.
    Absent,
}

/// Makes what was written visible, in two phases with the checkpoint between them. So no output appears unless all can,
/// and none appears twice. Dropping a sink discards whatever it has not prepared for a checkpoint.
pub trait Sink: Send + Sync {
    fn signature(&self, run: &Run) -> StateSignature;

    /// Refuses a way of running that it does not suit.
    fn check(&self, _run: &Run) -> Result<()> {
        Ok(())
    }

    /// Takes its place for the length of a stream's run. It refuses one that another stream is writing to.
    fn claim(&self) -> Result<()> {
        Ok(())
    }

    /// The output that a stream would write beside. None if there is none, if the sink cannot tell, or if the pipeline
    /// allows duplicates.
    fn earlier_output(&self) -> Result<Option<EarlierOutput>> {
        Ok(None)
    }

    /// Runs before any row is read, so that a place which cannot be written costs no work. It finishes the commit that
    /// `saved` tells of, if that was cut short.
    fn open(&self, run: &Run, saved: Records<'_>) -> Result<()>;

    /// Whether so much is waiting that the next checkpoint should come at once.
    fn is_full(&self) -> bool {
        false
    }

    /// Does everything that can fail for lack of space. `is_last` says that the job has reached its end.
    fn prepare(&self, is_last: bool) -> Result<()>;

    /// Writes what a later run needs to do the commit, and to go on.
    fn save(&self, saver: &mut Saver) -> Result<()>;

    /// Whether it can take more rows between `prepare` and the end of `commit`, and keeps them for the next. The job waits
    /// for a commit unless all its sinks can.
    fn commits_in_background(&self) -> bool {
        false
    }

    fn commit(&self) -> Result<()>;

    /// Refuses a stream on a cluster, where each subtask has a copy of it, with checkpoints under an id of its own. A sink
    /// that allows it must take rows between `prepare` and `commit`, and may be prepared again before it is committed.
    fn check_shared(&self) -> Result<()> {
        Err(Error::invalid("it cannot write a stream on a cluster").help("run it without `--runner`"))
    }

    /// What stands for it in each process of a cluster's bounded job. It may refuse to run there.
    fn on_cluster(self: Arc<Self>, _cluster: &Cluster) -> Result<OnCluster> {
        Ok(OnCluster::Itself)
    }

    /// What a cluster's task gives in place of a commit, since another attempt at it may be the one that counts.
    fn task_output(&self) -> Result<Json> {
        Ok(Json::Null)
    }

    /// Makes a task's output a part of the coordinator's commit.
    fn adopt(&self, _task_output: Json) -> Result<()> {
        Ok(())
    }

    /// The rows that a subtask of a bounded dataflow has prepared, where only the coordinator can write them once.
    fn rows_for_coordinator(&self) -> Result<Vec<Stored>> {
        Ok(Vec::new())
    }

    /// Makes some of those a part of the coordinator's commit.
    fn adopt_rows(&self, _rows: Batch) -> Result<()> {
        Err(Error::internal("a sink has been handed rows that it cannot write"))
    }
}
