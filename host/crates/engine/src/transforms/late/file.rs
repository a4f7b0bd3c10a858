//! The sink for the late rows of one transform that nothing else takes. It makes no file until a row is late.
//!
//! Lines wait in memory, or in the spill file, until a commit appends them. A checkpoint holds the waiting lines and the
//! position at which they belong, so a commit that is done again after a crash writes each line once.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use arrow_array::LargeBinaryArray;
use arrow_array::cast::AsArray;
use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::log::LogLevel;
use cofferdam_data::row::{Batch, key};
use serde_json::Value as Json;

use crate::monitor::Monitor;
use crate::operator::{Run, Sink, StateSignature};
use crate::resolver::DeadLetterFolder;
use crate::state::{Backlog, MemoryBudget, Records, Saver, Stored};
use crate::tenancy::Tenancy;
use crate::transforms::Binder;

const POSITION: &str = "late rows";
/// The most of a transform's name that goes into a file's.
const NAME_CHARS: usize = 48;

enum Place {
    /// A file in the checkpoint folder, which all runs of the job add to. A position is an offset in it.
    Lasting(PathBuf),
    /// For a job with no checkpoints: the path, less its extension, of a file that no other run uses.
    Unique(PathBuf),
    /// On a server, the start of the paths of files among the dead letters, one for each commit, since readers of
    /// those expect a file never to change. A position is a file's number.
    DeadLetters(PathBuf),
    /// A cluster's task hands its lines to the process that commits.
    Coordinator,
}

#[derive(Default)]
struct State {
    /// The lines of the commit that has been prepared.
    waiting: Backlog,
    waiting_bytes: u64,
    position: u64,
    /// The file that the next commit writes, once it is known.
    path: Option<PathBuf>,
    has_warned: bool,
}

pub struct LateFile {
    monitor: Arc<Monitor>,
    memory: Arc<MemoryBudget>,
    /// On a server, the rows go there.
    dead_letters: Option<DeadLetterFolder>,
    place: OnceLock<Place>,
    /// On a cluster, the id in the name of this subtask's file.
    writer: OnceLock<Option<String>>,
    state: Mutex<State>,
    /// The lines that have come since, each piece with its length.
    new_lines: Mutex<Vec<(Stored, u64)>>,
}

impl LateFile {
    pub fn new(binder: &Binder<'_>) -> Self {
        Self {
            monitor: binder.monitor.clone(),
            memory: binder.job.memory.clone(),
            dead_letters: binder.resolver.dead_letter_folder(),
            place: OnceLock::new(),
            writer: OnceLock::new(),
            state: Mutex::default(),
            new_lines: Mutex::default(),
        }
    }

    pub fn add(&self, lines: Vec<u8>) -> Result<()> {
        let column = LargeBinaryArray::from_iter_values([&lines]);
        let stored = self.memory.store(Batch::new(vec![Arc::new(column)], 1))?;
        sync::lock(&self.new_lines).push((stored, lines.len() as u64));
        Ok(())
    }

    /// The state, with all the lines so far waiting for the next commit.
    fn state_with_new_lines(&self) -> MutexGuard<'_, State> {
        let mut state = sync::lock(&self.state);
        for (lines, bytes) in sync::lock(&self.new_lines).drain(..) {
            state.waiting.push(lines);
            state.waiting_bytes += bytes;
        }
        state
    }

    fn choose_place(&self, run: &Run) -> Place {
        let transform = &self.monitor.transform;
        if let Some(folder) = &self.dead_letters {
            return Place::DeadLetters(folder.path.join(dead_letter_stem(transform)));
        }
        let dot = if run.late_rows.are_hidden { "." } else { "" };
        let stem = format!("{dot}late-{}", file_name_for(transform));
        let stem = run.late_rows.writer.iter().fold(stem, |stem, writer| format!("{stem}-{writer}"));
        match run.checkpoints {
            _ if run.is_task => Place::Coordinator,
            Some(_) => Place::Lasting(run.late_rows.folder.join(format!("{stem}.jsonl"))),
            None => Place::Unique(run.late_rows.folder.join(stem)),
        }
    }

    /// Names the file in the report, and returns that name.
    fn report(&self, path: &Path) -> String {
        let name = match &self.dead_letters {
            Some(folder) => format!("{}/{}-*", folder.url, dead_letter_stem(&self.monitor.transform)),
            None => path.display().to_string(),
        };
        let name = self.writer.get().into_iter().flatten().fold(name, |name, writer| name.replace(writer, "*"));
        self.monitor.metrics().late_file = Some(name.clone());
        name
    }

    /// Writes the waiting lines at their position, in place of whatever part of them is there already.
    fn write_waiting(&self, state: &mut State) -> Result<()> {
        let Some(path) = state.path.clone().filter(|_| state.waiting_bytes > 0) else { return Ok(()) };
        let failure = |error| unwritable(&path, &error);
        let is_dead_letters = matches!(self.place.get(), Some(Place::DeadLetters(_)));
        if is_dead_letters && path.exists() {
            state.waiting.take();
            state.waiting_bytes = 0;
            return Ok(());
        }
        let unfinished = path.with_file_name(format!(".cofferdam-{}", dead_letter_stem(&self.monitor.transform)));
        let file = if is_dead_letters { File::create(&unfinished) } else { open_at(&path, state) };
        let mut file = file.map_err(failure)?;
        for stored in state.waiting.take() {
            file.write_all(lines_of(&stored.load()?)?).map_err(failure)?;
        }
        state.waiting_bytes = 0;
        file.sync_data().map_err(failure)?;
        if is_dead_letters {
            fs::rename(&unfinished, &path).map_err(failure)?;
        }
        File::open(path.with_file_name(".")).and_then(|folder| folder.sync_all()).map_err(failure)?;

        let name = self.report(&path);
        if !std::mem::replace(&mut state.has_warned, true) {
            let text = format!(
                "rows have come after their window closed, and are kept in {name}; see the source's `watermark`"
            );
            self.monitor.log(LogLevel::Warn, &text);
        }
        Ok(())
    }
}

impl Sink for LateFile {
    fn signature(&self, _: &Run) -> StateSignature {
        StateSignature::default()
    }

    fn open(&self, run: &Run, saved: Records<'_>) -> Result<()> {
        self.writer.get_or_init(|| run.late_rows.writer.clone());
        let mut position = 0;
        for record in saved {
            let record = record?;
            match record.kind.as_str() {
                POSITION => position = record.note()?,
                Backlog::KIND => self.add(lines_of(&record.rows()?)?.to_vec())?,
                _ => return Err(record.unknown()),
            }
        }
        let mut state = self.state_with_new_lines();
        state.position = position;
        state.path = match self.place.get_or_init(|| self.choose_place(run)) {
            Place::Lasting(path) => Some(path.clone()),
            Place::Unique(_) | Place::Coordinator => None,
            Place::DeadLetters(stem) => Some(numbered(stem, position)),
        };
        self.write_waiting(&mut state)?;
        if let Some(path) = state.path.as_ref().filter(|path| path.exists()) {
            self.report(path);
        }
        Ok(())
    }

    fn prepare(&self, _: bool) -> Result<()> {
        let mut state = self.state_with_new_lines();
        let Some(place) = self.place.get().filter(|_| state.waiting_bytes > 0) else { return Ok(()) };
        let path = match (place, state.path.take()) {
            (Place::DeadLetters(stem), _) => {
                fs::create_dir_all(stem.with_file_name("")).map_err(|error| unwritable(stem, &error))?;
                state.position += 1;
                state.path = Some(numbered(stem, state.position));
                return Ok(());
            }
            (Place::Coordinator, _) => return Ok(()),
            (Place::Lasting(path), _) => path.clone(),
            (Place::Unique(_), Some(path)) => path,
            (Place::Unique(stem), None) => create_unique(stem)?,
        };
        // The user may have moved or emptied the file since the last commit.
        state.position = fs::metadata(&path).map_or(0, |found| found.len());
        state.path = Some(path);
        Ok(())
    }

    fn save(&self, saver: &mut Saver) -> Result<()> {
        let mut state = sync::lock(&self.state);
        saver.start_afresh();
        saver.note(POSITION, state.position)?;
        state.waiting.save_new(saver, ())
    }

    fn check_shared(&self) -> Result<()> {
        Ok(())
    }

    fn task_output(&self) -> Result<Json> {
        let mut lines = Vec::new();
        for stored in sync::lock(&self.state).waiting.take() {
            lines.extend_from_slice(lines_of(&stored.load()?)?);
        }
        Ok(String::from_utf8_lossy(&lines).into())
    }

    fn adopt(&self, task_output: Json) -> Result<()> {
        task_output.as_str().filter(|lines| !lines.is_empty()).map_or(Ok(()), |lines| self.add(lines.into()))
    }

    fn commits_in_background(&self) -> bool {
        true
    }

    fn commit(&self) -> Result<()> {
        self.write_waiting(&mut sync::lock(&self.state))
    }
}

fn lines_of(batch: &Batch) -> Result<&[u8]> {
    let column = batch.columns.first().and_then(|column| column.as_binary_opt::<i64>());
    let lines = column.and_then(|column| column.iter().next().flatten());
    lines.ok_or_else(|| Error::internal("a batch of late rows has no lines"))
}

/// Opens a file to append the waiting lines, and cuts off those of them that a run wrote before it crashed.
fn open_at(path: &Path, state: &State) -> io::Result<File> {
    let file = File::options().append(true).create(true).open(path)?;
    let length = file.metadata()?.len();
    if length > state.position && length <= state.position + state.waiting_bytes {
        file.set_len(state.position)?;
    }
    Ok(file)
}

/// Creates `STEM.jsonl`, or else the first of `STEM-2.jsonl` and so on that is not there.
fn create_unique(stem: &Path) -> Result<PathBuf> {
    let mut path = with_ending(stem, ".jsonl");
    let mut number = 1_u64;
    loop {
        match File::create_new(&path) {
            Ok(_) => return Ok(path),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
            Err(error) => return Err(unwritable(&path, &error)),
        }
        path = with_ending(stem, &format!("-{number}.jsonl"));
    }
}

fn numbered(stem: &Path, number: u64) -> PathBuf {
    with_ending(stem, &format!("-{number:08}"))
}

fn with_ending(stem: &Path, ending: &str) -> PathBuf {
    let mut path = stem.as_os_str().to_owned();
    path.push(ending);
    path.into()
}

/// A replay takes the files that start with the transform's prefix, so it leaves these alone.
fn dead_letter_stem(transform: &str) -> String {
    format!("late-{}", Tenancy::dead_letter_prefix(transform))
}

/// A name that has to be changed to suit a file gets a hash, so that no two transforms share a file.
fn file_name_for(transform: &str) -> String {
    let suited = |c: char| if c.is_alphanumeric() || c == '_' { c } else { '-' };
    let name: String = transform.chars().take(NAME_CHARS).map(suited).collect();
    if name == transform { name } else { format!("{name}-{:08x}", key::hash(transform.as_bytes()) as u32) }
}

fn unwritable(path: &Path, cause: &io::Error) -> Error {
    Error::unwritable(path, cause)
        .prefixed("late rows must be kept")
        .help("send them to a sink with `late_output`, or set `drop_late: true`")
}
